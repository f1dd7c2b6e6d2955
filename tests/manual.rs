//! The manual: the tutorial's commands give what it shows, and every link leads somewhere.

mod common;

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};

use common::{Expect, Folder};

const TUTORIAL: &str = include_str!("../docs/tutorial.md");

/// The language and the text of each fenced block of a page.
fn code_blocks(page: &str) -> Vec<(&str, &str)> {
    let fenced = page.split("```").skip(1).step_by(2);
    fenced.map(|block| block.split_once('\n').unwrap()).collect()
}

/// Applies a `diff` block as a reader would. Its first line names the file, and `@@` separates its changes.
fn apply(folder: &Folder, diff: &str) {
    let (head, changes) = diff.split_once('\n').unwrap();
    let name = head.strip_prefix("--- ").unwrap();
    let mut text = folder.read(name);
    for change in changes.split("@@\n") {
        let without = |mark: char| -> String {
            let kept = change.split_inclusive('\n').filter(|line| !line.starts_with(mark));
            kept.map(|line| &line[1..]).collect()
        };
        let old = without('+');
        assert_eq!(text.matches(&old).count(), 1, "{name} should have this once:\n{old}");
        text = text.replace(&old, &without('-'));
    }
    folder.write(name, text);
}

/// What a command's output says on any device: each arm's verdict, and each hazard with its line.
fn facts(output: &str) -> Vec<String> {
    let mut facts = Vec::new();
    for line in output.lines() {
        let words: Vec<_> = line.split_whitespace().collect();
        match words[..] {
            [arm, verdict @ ("WRONG" | "unchecked" | "reference" | "verified"), ..]
                if line.contains("  ") =>
            {
                facts.push(format!("{arm} {verdict}"));
            }
            ["error:" | "-->", ..] => facts.push(words.join(" ")),
            _ => {}
        }
    }
    facts
}

/// Saves a page's files, makes its edits and runs its commands, in order. Returns the folder that this leaves.
fn follow(page: &str) -> Folder {
    let folder = Folder::with(&[]);
    for (language, block) in code_blocks(page) {
        match language {
            "diff" => apply(&folder, block),
            "console" => {
                let (command, shown) = block.split_once('\n').unwrap();
                let arguments = command.strip_prefix("$ vkarms ").unwrap();
                let exit_code = i32::from(shown.contains("WRONG"));
                let printed = folder.vkarms(arguments).exits(exit_code).stdout;
                assert!(!facts(shown).is_empty(), "the tutorial shows no verdict for {command}");
                assert_eq!(facts(&printed), facts(shown), "{command}\n{printed}");
            }
            // A file starts with a comment that names it.
            _ => {
                let name = block.split_whitespace().nth(1).unwrap().trim_end_matches(':');
                folder.write(name, block);
            }
        }
    }
    folder
}

#[test]
fn the_tutorial_gives_what_it_shows() {
    let folder = follow(TUTORIAL);
    assert!(folder.read("histogram.html").contains("per_thread"));
}

#[test]
#[should_panic(expected = "simple.wgsl:8:5")]
fn a_tutorial_that_shows_the_wrong_line_fails() {
    follow(&TUTORIAL.replace("--> simple.wgsl:8:5", "--> simple.wgsl:7:5"));
}

/// The text of a page outside its fenced blocks.
fn prose(page: &str) -> String {
    page.split("```").step_by(2).collect()
}

/// The anchors that GitHub gives a page's headings.
fn anchors(page: &str) -> BTreeSet<String> {
    let mut anchors = BTreeSet::new();
    for line in prose(page).lines().filter(|line| line.starts_with('#')) {
        let title = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
        anchors.insert(title.replace(|letter: char| !letter.is_alphanumeric() && !"-_".contains(letter), ""));
    }
    anchors
}

/// The links of the page at `path` to files or headings that do not exist.
fn broken_links(path: &Path) -> Vec<String> {
    let read = |path: &Path| std::fs::read_to_string(path).unwrap();
    let mut broken = Vec::new();
    for rest in prose(&read(path)).split("](").skip(1) {
        let link = rest.split(')').next().unwrap();
        let (file, anchor) = link.split_once('#').unwrap_or((link, ""));
        let target = if file.is_empty() { path.to_owned() } else { path.with_file_name(file) };
        let is_found = target.exists() && (anchor.is_empty() || anchors(&read(&target)).contains(anchor));
        if !is_found && !link.starts_with("https:") {
            broken.push(format!("{}: {link}", path.display()));
        }
    }
    broken
}

#[test]
fn every_link_leads_somewhere() {
    let mut pages = vec![PathBuf::from("README.md")];
    for folder in ["docs", "reports"] {
        let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
        pages.extend(files.filter(|path| path.extension().is_some_and(|extension| extension == "md")));
    }
    let broken: Vec<_> = pages.iter().flat_map(|page| broken_links(page)).collect();
    assert_eq!(broken, [""; 0]);

    let folder =
        Folder::with(&[("a.md", "# One `two`\n[right](#one-two), [wrong](a.md#three), [absent](b.md)")]);
    assert_eq!(broken_links(&folder.path().join("a.md")).len(), 2);
}
