//! GitHub-flavoured Markdown, with its plots as SVG files in a folder beside it.

use std::collections::HashMap;
use std::path::Path;

use crate::report::figures::Plot;
use crate::report::listing::ListingFile;
use crate::report::outline::{Chapter, Outline, OutlineBlock};
use crate::report::overview;
use crate::saving::{Inputs, OutputKind, PlotFolder};
use crate::table::{markdown, printable};
use crate::{Result, files};

pub const KIND: OutputKind = OutputKind { name: "a page from vkarms", recognises: is_page };

/// Where each figure is, from the page, by its name.
type PlotLinks<'a> = HashMap<&'a str, String>;

/// A page has a title, then its answers in bold or an index of them, and further down each run's summary.
fn is_page(bytes: &[u8]) -> bool {
    let text = files::decode(bytes);
    let mut lines = text.lines().filter(|line| !line.is_empty());
    let has_title = lines.next().is_some_and(|line| line.starts_with("# "));
    let mut rest = lines.peekable();
    let opens_like_ours = rest
        .peek()
        .is_some_and(|line| line.starts_with("**") || line.starts_with("- [") || overview::is_summary(line));
    has_title && opens_like_ours && rest.any(overview::is_summary)
}

pub fn write(outline: &Outline, path: &Path) -> Result<()> {
    KIND.check(path, &Inputs::default())?;
    let folder = format!("{}-plots", path.file_stem().unwrap_or_default().to_string_lossy());
    let mut plots = PlotFolder::new(&path.with_file_name(&folder));
    let mut links = PlotLinks::new();
    for block in outline.chapters.iter().flat_map(|chapter| &chapter.blocks) {
        let OutlineBlock::Gallery { gallery, .. } = block else { continue };
        for figure in &gallery.figures {
            let file = plots.write(&figure.name, &figure.svg)?;
            links.insert(&figure.name, format!("{}/{file}", link(&folder)));
        }
    }
    KIND.write(path, text(outline, &links))?;
    plots.remove_stale()
}

fn text(outline: &Outline, links: &PlotLinks) -> String {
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
        blocks.push(runs.into_iter().chain(others).map(entry).collect::<Vec<_>>().join("\n"));
    }
    blocks.extend(outline.glossary.map(markdown));
    for (index, chapter) in outline.chapters.iter().enumerate() {
        if index > 0 || !outline.is_single {
            blocks.push(format!("<a id=\"{}\"></a>\n\n## {}", chapter.id, markdown(&chapter.title)));
            blocks.extend(answers(chapter));
        }
        blocks.push(markdown(&chapter.summary));
        blocks.extend(chapter.errors.iter().map(|error| fenced(&format!("error: {error}"))));
        blocks.extend(chapter.blocks.iter().flat_map(|block| paragraphs(block, links)));
    }
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n\n") + "\n"
}

fn answers(chapter: &Chapter) -> impl Iterator<Item = String> {
    chapter.answers.iter().map(|answer| format!("**{}**", markdown(answer.trim())))
}

fn paragraphs(block: &OutlineBlock, links: &PlotLinks) -> Vec<String> {
    let heading =
        |title: &str| if title.is_empty() { String::new() } else { format!("### {}", markdown(title)) };
    match block {
        OutlineBlock::Table { table, folded, .. } => {
            let frame = |grid: String| {
                if *folded { fold(&format!("Show {} rows", table.rows.len()), &grid) } else { grid }
            };
            [heading(&table.title)]
                .into_iter()
                .chain(table.markdown_blocks(frame))
                .collect()
        }
        OutlineBlock::Gallery { gallery, open } => {
            let (shown, rest) = gallery.figures.split_at(gallery.figures.len().min(*open));
            let rest =
                (!rest.is_empty()).then(|| fold(&format!("Show {} more", rest.len()), &images(rest, links)));
            [heading(&gallery.title), markdown(&gallery.lead), images(shown, links)]
                .into_iter()
                .chain(rest)
                .collect()
        }
        OutlineBlock::Listing { listing, folded } => {
            let mut blocks = vec![heading(&listing.title)];
            blocks.extend(listing.held.markdown_blocks(|grid| grid));
            let file =
                |file: &ListingFile| format!("{}\n\n{}", markdown(&file.name), fenced(&file.to_text()));
            let files = listing.files.iter().map(file).collect::<Vec<_>>().join("\n\n");
            blocks.push(if *folded { fold("Source", &files) } else { files });
            blocks.extend(listing.machine_code.iter().map(|code| fold("Machine code", &fenced(code))));
            blocks
        }
    }
}

/// Lines as they are, such as a compiler's. No run of backticks in them can end the block.
fn fenced(text: &str) -> String {
    let fence = "`".repeat(text.split(|c| c != '`').map(str::len).max().unwrap_or(0).max(2) + 1);
    format!("{fence}text\n{}\n{fence}", text.lines().map(printable).collect::<Vec<_>>().join("\n"))
}

/// Images in one paragraph stand side by side where there is room.
fn images(figures: &[Plot], links: &PlotLinks) -> String {
    let image = |figure: &Plot| {
        let image = format!("![{}]({})", markdown(&figure.description), links[figure.name.as_str()]);
        let key: Vec<_> = (1..)
            .zip(&figure.key)
            .map(|(number, line)| format!("{number}. {}", markdown(line)))
            .collect();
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
