//! GitHub-flavoured Markdown, with its plots as SVG files in a folder beside it.

use std::collections::HashSet;
use std::path::Path;

use crate::report::figures::Figure;
use crate::report::outline::{Block, Outline};
use crate::report::table::{Table, markdown};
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
    let mut blocks = vec!["# vkarms report".to_owned()];
    let contents = outline.chapters.iter().map(|chapter| {
        let colon = if chapter.summary.is_empty() { "" } else { ": " };
        format!("- [{}](#{}){colon}{}", markdown(&chapter.title), chapter.id, markdown(&chapter.summary))
    });
    blocks.push(contents.collect::<Vec<_>>().join("\n"));
    for chapter in &outline.chapters {
        blocks.push(format!("<a id=\"{}\"></a>\n\n## {}", chapter.id, markdown(&chapter.title)));
        blocks.push(markdown(&chapter.summary));
        for block in &chapter.blocks {
            match block {
                Block::Table { table, folded } => {
                    let rows = Table {
                        columns: table.columns.clone(),
                        rows: table.rows.clone(),
                        ..Table::default()
                    };
                    let rows = rows.to_markdown().trim_end().to_owned();
                    blocks
                        .extend((!table.title.is_empty()).then(|| format!("### {}", markdown(&table.title))));
                    blocks.extend(table.lead.iter().map(|line| markdown(line)));
                    blocks.push(if *folded {
                        fold(&format!("Show {} rows", table.rows.len()), &rows)
                    } else {
                        rows
                    });
                    blocks.extend(table.notes.iter().map(|line| markdown(line)));
                }
                Block::Gallery { gallery, open } => {
                    let (shown, rest) = gallery.figures.split_at(gallery.figures.len().min(*open));
                    blocks.extend([format!("### {}", markdown(&gallery.title)), markdown(&gallery.lead)]);
                    blocks.push(images(shown, folder));
                    blocks.extend(
                        (!rest.is_empty())
                            .then(|| fold(&format!("Show {} more", rest.len()), &images(rest, folder))),
                    );
                }
            }
        }
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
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
