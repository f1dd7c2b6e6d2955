//! Renders an outline as GitHub-flavoured Markdown, with its plots as SVG files in a folder beside the page.

use std::collections::HashMap;
use std::path::Path;

use crate::report::figures::Plot;
use crate::report::outline::{Chapter, ContentsEntry, Outline, OutlineBlock};
use crate::report::overview;
use crate::report::source::{LinkedFinding, SourceView};
use crate::saving::{Inputs, OutputKind, PlotFolder};
use crate::table::{markdown, printable};
use crate::words::joined;
use crate::{Result, files};

pub const KIND: OutputKind = OutputKind { name: "a page from vkarms", recognises: is_page };

/// The link from the page to each plot's file, by the plot's name.
type PlotLinks<'a> = HashMap<&'a str, String>;

/// Whether a file is a page from vkarms, which may be replaced. Such a page has a title, then its answers in bold or
/// a list of contents, and further down each run's summary.
fn is_page(bytes: &[u8]) -> bool {
    let text = files::decode(bytes);
    let mut lines = text.lines().filter(|line| !line.is_empty()).peekable();
    let has_title = lines.next().is_some_and(|line| line.starts_with("# "));
    let opens_like_ours = lines
        .peek()
        .is_some_and(|line| line.starts_with("**") || line.starts_with("- [") || overview::is_summary(line));
    has_title && opens_like_ours && lines.any(overview::is_summary)
}

/// Writes the plots and then the page, and removes the plots that an earlier page left.
pub fn write(outline: &Outline, path: &Path) -> Result<()> {
    KIND.check(path, &Inputs::default())?;

    let folder_name = format!("{}-plots", path.file_stem().unwrap_or_default().to_string_lossy());
    let mut folder = PlotFolder::new(&path.with_file_name(&folder_name));
    let mut links = PlotLinks::new();
    for block in outline.chapters.iter().flat_map(|chapter| &chapter.blocks) {
        let OutlineBlock::Gallery { gallery, .. } = block else { continue };
        for plot in &gallery.figures {
            let file_name = folder.write(&plot.name, &plot.svg)?;
            links.insert(&plot.name, format!("{}/{file_name}", percent_encode(&folder_name)));
        }
    }

    KIND.write(path, render(outline, &links))?;
    folder.remove_stale()
}

fn render(outline: &Outline, links: &PlotLinks) -> String {
    let mut paragraphs = vec![format!("# {}", markdown(&outline.title))];
    if outline.is_single {
        paragraphs.extend(outline.chapters.iter().flat_map(bold_answers));
    } else {
        paragraphs.push(joined(outline.contents.iter().map(contents_item), "\n"));
    }
    if let Some(glossary) = outline.glossary {
        paragraphs.push(markdown(glossary));
    }

    for (index, chapter) in outline.chapters.iter().enumerate() {
        if index > 0 || !outline.is_single {
            paragraphs.push(format!("<a id=\"{}\"></a>\n\n## {}", chapter.id, markdown(&chapter.title)));
            paragraphs.extend(bold_answers(chapter));
        }
        paragraphs.push(markdown(&chapter.summary));
        paragraphs.extend(chapter.errors.iter().map(|error| fenced_error(error)));
        paragraphs.extend(chapter.blocks.iter().flat_map(|block| block_paragraphs(block, links)));
    }
    paragraphs.retain(|paragraph| !paragraph.is_empty());
    paragraphs.join("\n\n") + "\n"
}

fn contents_item(entry: &ContentsEntry) -> String {
    let link = format!("- [{}](#{})", markdown(&entry.title), entry.id);
    if entry.answer.is_empty() { link } else { format!("{link}: {}", markdown(&entry.answer)) }
}

fn bold_answers(chapter: &Chapter) -> impl Iterator<Item = String> {
    chapter.answers.iter().map(|answer| format!("**{}**", markdown(answer.trim())))
}

fn heading(title: &str) -> String {
    if title.is_empty() { String::new() } else { format!("### {}", markdown(title)) }
}

/// The paragraphs of one block. Some may be empty.
fn block_paragraphs(block: &OutlineBlock, links: &PlotLinks) -> Vec<String> {
    match block {
        OutlineBlock::Table { table, folded, .. } => {
            let fold_rows = |grid: String| {
                if *folded { fold(&format!("Show {} rows", table.rows.len()), &grid) } else { grid }
            };
            let mut paragraphs = vec![heading(&table.title)];
            paragraphs.extend(table.markdown_blocks(fold_rows));
            paragraphs
        }
        OutlineBlock::Gallery { gallery, open } => {
            let (shown, hidden) = gallery.figures.split_at(gallery.figures.len().min(*open));
            let mut paragraphs = vec![heading(&gallery.title), markdown(&gallery.lead), images(shown, links)];
            if !hidden.is_empty() {
                paragraphs.push(fold(&format!("Show {} more", hidden.len()), &images(hidden, links)));
            }
            paragraphs
        }
        OutlineBlock::Errors { summary, errors } => {
            vec![fold(summary, &joined(errors.iter().map(|error| fenced_error(error)), "\n\n"))]
        }
        OutlineBlock::Sources(sources) => {
            let views = sources.listed.iter().chain(&sources.others);
            // A view without figures has only what the tables' diagnostics already quote.
            views
                .filter(|view| !view.columns.is_empty() || view.machine_code.is_some())
                .flat_map(view_paragraphs)
                .collect()
        }
    }
}

/// A view of source: its findings as lists, and its files as plain text.
fn view_paragraphs(view: &SourceView) -> Vec<String> {
    let mut paragraphs = vec![heading(&view.title)];
    paragraphs.extend(view.lead.iter().map(|sentence| markdown(sentence)));
    paragraphs.extend(view.findings.iter().flat_map(finding_paragraphs));

    let mut files = Vec::new();
    for file in &view.files {
        files.push(markdown(&file.name));
        files.push(fenced(&file.to_text(&view.columns)));
    }
    if view.is_open {
        paragraphs.extend(files);
    } else if !files.is_empty() {
        paragraphs.push(fold("Source", &files.join("\n\n")));
    }
    paragraphs.push(markdown(&view.key.join(" ")));
    if let Some(code) = &view.machine_code {
        paragraphs.push(fold("Machine code", &fenced(code)));
    }
    paragraphs
}

fn finding_paragraphs(finding: &LinkedFinding) -> [String; 3] {
    let mut items = Vec::new();
    for link in finding.links.iter().chain(&finding.more_links) {
        items.push(format!("- {}: {}", markdown(&link.place), markdown(&link.label)));
    }
    [markdown(&finding.title), items.join("\n"), markdown(&finding.help)]
}

fn fenced_error(error: &str) -> String {
    fenced(&format!("error: {error}"))
}

/// Puts text, such as a compiler's output, in a code block whose fence is longer than any run of backticks in it.
fn fenced(text: &str) -> String {
    let longest_run = text.split(|c| c != '`').map(str::len).max().unwrap_or(0);
    let fence = "`".repeat(longest_run.max(2) + 1);
    format!("{fence}text\n{}\n{fence}", joined(text.lines().map(printable), "\n"))
}

/// Links to plots, each with its key. They share a paragraph, so that they stand side by side where there is room.
fn images(plots: &[Plot], links: &PlotLinks) -> String {
    let image_with_key = |plot: &Plot| {
        let image = format!("![{}]({})", markdown(&plot.description), links[plot.name.as_str()]);
        if plot.key.is_empty() {
            return image;
        }
        let key_lines = (1..)
            .zip(&plot.key)
            .map(|(number, line)| format!("{number}. {}", markdown(line)));
        format!("{image}\n\n{}\n", fold("Key", &joined(key_lines, "\n")))
    };
    joined(plots.iter().map(image_with_key), "\n").trim_end().into()
}

/// Hides `body` behind a line that the reader can click.
fn fold(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{body}\n\n</details>")
}

/// Encodes a file's name for use as a link's target.
fn percent_encode(name: &str) -> String {
    let is_safe = |byte: u8| byte.is_ascii_alphanumeric() || b"-_.".contains(&byte);
    name.bytes()
        .map(|byte| if is_safe(byte) { char::from(byte).into() } else { format!("%{byte:02X}") })
        .collect()
}
