//! The comment for a pull request, and the other files that `diff` saves.

use serde_json::{Value, json};

use super::{edited, save};
use crate::common::Expect;
use crate::{Folder, only, sample};

/// A shader whose loop of `taps` steps runs only if a constant is set.
fn optional_filter(taps: u32) -> String {
    format!(
        "#version 450
        layout(local_size_x = 64) in;
        layout(constant_id = 0) const bool FILTERS = false;
        layout(binding = 0) buffer Samples {{ float samples[]; }};
        void main() {{
            float sum = 1.0;
            if (FILTERS) for (uint tap = 0; tap < {taps}; tap++) sum += samples[gl_GlobalInvocationID.x + tap];
            samples[gl_GlobalInvocationID.x] = sum;
        }}"
    )
}

#[test]
fn a_change_behind_a_default_constant_and_rows_without_figures_are_named() {
    let broken = "#version 450\nvoid main() { no }";
    let folder = Folder::with(&[
        ("old/filter.comp", &optional_filter(3)),
        ("new/filter.comp", &optional_filter(9)),
        ("old/same.comp", &optional_filter(3)),
        ("new/same.comp", &optional_filter(3)),
        ("old/never.comp", broken),
        ("new/never.comp", broken),
    ]);
    let text = folder.vkarms("diff old new --target navi21 -o d.md -o d.json").exits(0).stdout;
    for said in [text, folder.read("d.md")] {
        for part in [
            "0 changed",
            "module changed",
            "filter.comp",
            "only at default constants (FILTERS=false)",
            "never.comp",
        ] {
            assert!(said.contains(part), "{part}\n{said}");
        }
        assert!(!said.contains("same.comp"), "{said}");
    }
    let diff: Value = serde_json::from_str(&folder.read("d.json")).unwrap();
    only(&diff, "uncompared", &[("name", "never.comp"), ("reason", "fails in both runs")]);

    let set = folder
        .vkarms("diff old new --target navi21 --spec FILTERS=true --json")
        .exits(0)
        .json();
    only(&set, "changes", &[("name", "filter.comp")]);
    assert_eq!(set["same_figures"], json!([]));
}

#[test]
fn three_changed_shaders_on_five_targets_fit_one_screen() {
    let folder = Folder::with(&[]);
    for index in 0..4 {
        folder.write(format!("old/{index}.comp"), sample("linked_list.comp"));
        let new = if index < 3 { "private_list.comp" } else { "linked_list.comp" };
        folder.write(format!("new/{index}.comp"), sample(new));
    }
    let targets = "--target gfx1201,steamdeck,nvk-ampere,adreno750,apple-m1";
    let comment = folder.vkarms(&format!("diff old new {targets} --markdown")).exits(1).stdout;
    assert_eq!(comment.matches("<details><summary><code>").count(), 3, "{comment}");
    assert!(comment.lines().count() <= 60 && !comment.contains("3.comp"), "{comment}");
}

#[test]
fn a_users_text_stays_text_in_the_comment_and_the_page() {
    let folder = Folder::with(&[("a.comp", &sample("linked_list.comp"))]);
    save(&folder, "a.comp --target navi21", "old");
    let hostile = "<img src=x> *bold* | @someone #12 https://example.com\n# heading";
    let add_error = |record: &mut Value| {
        record["errors"] = json!([{"path": hostile, "relative_path": hostile, "message": hostile}]);
    };
    edited(&folder, add_error, "-o d.md -o d.html", 1);

    assert!(!folder.read("d.html").contains("<img"));
    let comment = folder.read("d.md");
    let (html, markdown): (Vec<&str>, Vec<&str>) =
        comment.lines().partition(|line| line.starts_with("<details>"));
    assert!(html[0].contains("<code>&lt;img src=x&gt; *bold* | @someone"), "{comment}");
    let markdown = markdown.join("\n");
    for live in [" <img", " *bold*", " @someone", " #12", "https://", "\n# heading"] {
        assert!(!markdown.contains(live), "{live}\n{comment}");
    }
}

#[test]
fn files_of_the_first_release_and_of_this_one_are_replaced() {
    let counts = "1 compared, 0 changed, 0 regressed, 0 added, 0 removed.";
    let folder = Folder::with(&[
        ("a.comp", &sample("linked_list.comp")),
        ("d.md", &format!("## Changes\n\nREGRESSION in a.comp.\n\n{counts}\n\n## Totals\n")),
        ("d.txt", &format!("Changes\n{counts}\n")),
        ("d.json", r#"{"format":2,"version":"0.1.0","compared":1,"changes":[]}"#),
        ("mine.html", "<html>mine</html>"),
    ]);
    save(&folder, "a.comp --target navi21", "old");
    for _ in 0..2 {
        let spill = |record: &mut Value| record["pipelines"][0]["spilled_registers"] = json!(7);
        edited(&folder, spill, "-o d.md -o d.txt -o d.json -o d.html", 1);
    }
    for name in ["d.md", "d.txt", "d.json", "d.html"] {
        assert!(folder.read(name).contains("spills"), "{name}");
    }
    folder
        .vkarms("diff old.json new.json -o mine.html")
        .exits(2)
        .complains_of(&["not replaced"]);
}
