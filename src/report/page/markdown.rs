//! GitHub-flavoured Markdown, with its plots as SVG files in a folder beside it.

use std::collections::HashSet;
use std::path::Path;

use crate::report::figures::Figure;
use crate::report::listing::File;
use crate::report::outline::{Block, Chapter, Outline};
use crate::report::table::{markdown, printable};
use crate::{Error, Result, files};

/// Starts every plot, so that only our own stale files are ever removed.
const SIGNATURE: &str = "<!-- Drawn by vkarms report. -->\n";
const PLOT_LIMIT: u64 = 16 * files::MIB;

pub fn write(outline: &Outline, path: &Path) -> Result<()> {
    let name = format!("{}-plots", path.file_stem().unwrap_or_default().to_string_lossy());
    let folder = path.with_file_name(&name);
    files::check_writable(path)?;
    let mut current = HashSet::new();
    for block in outline.chapters.iter().flat_map(|chapter| &chapter.blocks) {
        let Block::Gallery { gallery, .. } = block else { continue };
        for figure in &gallery.figures {
            let plot = folder.join(format!("{}.svg", figure.name));
            files::write(&plot, format!("{SIGNATURE}{}", figure.svg))?;
            current.insert(plot);
        }
    }
    files::write(path, text(outline, &link(&name)))?;
    for entry in folder.read_dir().into_iter().flatten().flatten().map(|entry| entry.path()) {
        let ours =
            || files::read(&entry, PLOT_LIMIT).is_ok_and(|bytes| bytes.starts_with(SIGNATURE.as_bytes()));
        if !current.contains(&entry) && entry.is_file() && ours() {
            std::fs::remove_file(&entry).map_err(Error::io(&entry))?;
        }
    }
    Ok(())
}

fn text(outline: &Outline, folder: &str) -> String {
    let mut blocks = vec![format!("# {}", markdown(&outline.title))];
    let (runs, others): (Vec<_>, Vec<_>) =
        outline.chapters.iter().partition(|chapter| !chapter.answers.is_empty());
    let entry = |chapter: &Chapter| {
        let colon = if chapter.answers.is_empty() { "" } else { ": " };
        format!(
            "- [{}](#{}){colon}{}",
            markdown(&chapter.title),
            chapter.id,
            markdown(&chapter.answers.join(" "))
        )
    };
    if outline.is_single {
        blocks.extend(runs.into_iter().flat_map(answers));
    } else {
        blocks.push(Vec::from_iter(runs.into_iter().chain(others).map(entry)).join("\n"));
    }
    blocks.extend(outline.glossary.map(markdown));
    for (index, chapter) in outline.chapters.iter().enumerate() {
        if index > 0 || !outline.is_single {
            blocks.push(format!("<a id=\"{}\"></a>\n\n## {}", chapter.id, markdown(&chapter.title)));
            blocks.extend(answers(chapter));
        }
        blocks.push(markdown(&chapter.summary));
        blocks.extend(chapter.errors.iter().map(|error| fenced(&format!("error: {error}"))));
        blocks.extend(chapter.blocks.iter().flat_map(|block| paragraphs(block, folder)));
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn answers(chapter: &Chapter) -> impl Iterator<Item = String> {
    chapter.answers.iter().map(|answer| format!("**{}**", markdown(answer.trim())))
}

fn paragraphs(block: &Block, folder: &str) -> Vec<String> {
    let heading =
        |title: &str| if title.is_empty() { String::new() } else { format!("### {}", markdown(title)) };
    match block {
        Block::Table { table, folded, .. } => {
            let frame = |grid: String| {
                if *folded { fold(&format!("Show {} rows", table.rows.len()), &grid) } else { grid }
            };
            [heading(&table.title)].into_iter().chain(table.markdown_blocks(frame)).collect()
        }
        Block::Gallery { gallery, open } => {
            let (shown, rest) = gallery.figures.split_at(gallery.figures.len().min(*open));
            let rest =
                (!rest.is_empty()).then(|| fold(&format!("Show {} more", rest.len()), &images(rest, folder)));
            [heading(&gallery.title), markdown(&gallery.lead), images(shown, folder)]
                .into_iter()
                .chain(rest)
                .collect()
        }
        Block::Listing { listing, folded } => {
            let mut blocks = vec![heading(&listing.title)];
            blocks.extend(listing.held.markdown_blocks(|grid| grid));
            let file = |file: &File| format!("{}\n\n{}", markdown(&file.name), fenced(&file.to_text()));
            let files = Vec::from_iter(listing.files.iter().map(file)).join("\n\n");
            blocks.push(if *folded { fold("Source", &files) } else { files });
            blocks.extend(listing.machine_code.iter().map(|code| fold("Machine code", &fenced(code))));
            blocks
        }
    }
}

/// Lines as they are, such as a compiler's. No run of backticks in them can end the block.
fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", Vec::from_iter(text.lines().map(printable)).join("\n"))
}

/// Images in one paragraph stand side by side where there is room.
fn images(figures: &[Figure], folder: &str) -> String {
    let image = |figure: &Figure| {
        let image = format!("![{}]({folder}/{}.svg)", markdown(&figure.description), figure.name);
        let key: Vec<_> =
            (1..).zip(&figure.key).map(|(number, line)| format!("{number}. {}", markdown(line))).collect();
        if key.is_empty() { image } else { format!("{image}\n\n{}\n", fold("Key", &key.join("\n"))) }
    };
    figures.iter().map(image).collect::<Vec<_>>().join("\n").trim_end().into()
}

fn fold(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{body}\n\n</details>")
}

/// A file's name as a link's target.
fn link(name: &str) -> String {
    let plain = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    name.bytes()
        .map(|byte| if plain(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}
