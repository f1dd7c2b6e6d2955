//! Writes a comparison as a comment for a pull request: one line for each changed file, with its details folded.

use indexmap::IndexMap;

use super::figures::{FigureVerdict, MovedFigure, first_line, shortened, shown_figures, uses_drivers_names};
use super::rows::error_label;
use super::sentences::{self, at_most, defaults_caveat};
use super::{DiffView, RANKING_FIGURES, TITLE};
use crate::report::grouped;
use crate::results::{Change, Diff};
use crate::table::{Cell, Table, markdown, printable};
use crate::words::{counted, joined, span};

// GitHub takes 65,536 characters. Each part of the comment has a share of that in bytes, of which there are no fewer.
const OPENING_BYTES: usize = 10_000;
/// The share of the files that have their details.
const FOLDED_FILES_BYTES: usize = 30_000;
/// The share of the further files, which have only their line.
const PLAIN_FILES_BYTES: usize = 8_000;
/// The share of each of the three lists of rows without figures, and of the totals.
const LIST_BYTES: usize = 4_000;

const MAX_SENTENCES: usize = 6;
const MAX_ROWS_OF_FILE: usize = 20;
const MAX_OTHER_FIGURES: usize = 5;
const MAX_TOTALS: usize = 30;
/// A list of more items than this is folded.
const MAX_OPEN_ITEMS: usize = 4;
const MAX_NAME_WIDTH: usize = 120;
const MAX_MESSAGE_WIDTH: usize = 240;

/// The bytes that are left for one part of the comment.
struct ByteBudget(usize);

impl ByteBudget {
    /// Takes blocks from the start for as long as they fit.
    fn take(mut self, blocks: impl IntoIterator<Item = String>) -> Vec<String> {
        let fits = |block: &String| {
            // A blank line follows each block.
            let left = self.0.checked_sub(block.len() + 2);
            self.0 = left.unwrap_or(0);
            left.is_some()
        };
        blocks.into_iter().take_while(fits).collect()
    }
}

pub fn write(view: &DiffView) -> String {
    let diff = view.diff;
    let mut blocks = vec![format!("## {TITLE}")];
    blocks.extend(ByteBudget(OPENING_BYTES).take(opening(view)));
    blocks.extend(changed_files(diff));
    blocks.extend(edited_files(diff));

    let uncompared = diff
        .uncompared
        .iter()
        .map(|row| (&row.name, first_line(&row.reason).to_owned()));
    blocks.extend(list(uncompared, |count| format!("{} could not be compared", counted(count, "row"))));
    let mut unmatched = Vec::new();
    for (what, names) in [("fixed", &diff.fixed), ("added", &diff.added), ("removed", &diff.removed)] {
        unmatched.extend(names.iter().map(|name| (name, what.to_owned())));
    }
    blocks.extend(list(unmatched.into_iter(), |count| {
        format!("{} added, removed or fixed", counted(count, "row"))
    }));

    let totals = view.totals_table(MAX_TOTALS);
    if !totals.rows.is_empty() {
        blocks.extend(ByteBudget(LIST_BYTES).take([fold("Totals", &grid(totals))]));
    }
    blocks.join("\n\n") + "\n"
}

fn opening(view: &DiffView) -> Vec<String> {
    let sentences = sentences::all(view);
    let mut lines = sentences.answers;
    lines.extend(at_most(&sentences.warnings, MAX_SENTENCES, "warning"));
    lines.extend(at_most(&sentences.uniform, MAX_SENTENCES, "uniform change"));
    let mut blocks: Vec<String> = lines.iter().map(|line| inert(line)).collect();
    if view.diff.regressions() > 0 {
        blocks[0] = format!("**{}**", blocks[0]);
    }
    blocks
}

/// A line for each file that has changed rows. Files with regressions come first, as their rows do.
fn changed_files(diff: &Diff) -> Vec<String> {
    let files = grouped(&diff.changes, |change| &change.file);
    let line = |(file, changes): (&&String, &Vec<&Change>)| file_line(file, changes, diff);
    let folded = files.iter().map(|file| fold(&line(file), &file_details(file.1, diff)));
    let mut blocks = ByteBudget(FOLDED_FILES_BYTES).take(folded);

    // As one block of HTML, these lines are not read as Markdown.
    let further = files.iter().skip(blocks.len()).map(|file| format!("<li>{}</li>", line(file)));
    let further = ByteBudget(PLAIN_FILES_BYTES).take(further);
    let left_out: Vec<&Vec<&Change>> = files.values().skip(blocks.len() + further.len()).collect();
    if !further.is_empty() {
        blocks.push(format!("<ul>\n{}\n</ul>", further.join("\n")));
    }
    if !left_out.is_empty() {
        let regressions = left_out.iter().copied().flatten().filter(|change| change.regression).count();
        blocks.push(format!(
            "And {}, with {}. `vkarms diff --wide` lists them all.",
            counted(left_out.len(), "more changed file"),
            counted(regressions, "regression")
        ));
    }
    blocks
}

/// One file's line in HTML, such as `blur.comp: REGRESSION in 2 of 5 changed rows, spills 0 → 3; instructions +2.0%`.
fn file_line(file: &str, changes: &[&Change], diff: &Diff) -> String {
    let figures_of = |change| shown_figures(change, uses_drivers_names(diff));
    let rows = counted(changes.len(), "changed row");
    let regressions = changes.iter().filter(|change| change.regression).count();
    let mut parts = Vec::new();
    if regressions > 0 {
        let scope = if changes.len() > 1 { format!(" in {regressions} of {rows}") } else { String::new() };
        let cause = figures_of(changes[0])
            .first()
            .map_or(error_label(changes[0]).into(), MovedFigure::phrase);
        parts.push(format!("<b>REGRESSION</b>{scope}, {}", html(&cause)));
    } else if changes.len() > 1 {
        parts.push(rows);
    }

    let figures: Vec<MovedFigure> = changes.iter().flat_map(|change| figures_of(change)).collect();
    let passing = figures.iter().filter(|figure| figure.verdict != FigureVerdict::Regression);
    let mut by_id: IndexMap<_, Vec<&MovedFigure>> = grouped(passing, |figure| figure.id);
    by_id.sort_by_cached_key(|_, figures| importance(figures[0]));
    parts.extend(by_id.values().take(2).map(|figures| html(&range_phrase(figures))));
    format!("<code>{}</code>: {}", html(&shortened(file, MAX_NAME_WIDTH)), parts.join("; "))
}

/// Sorts regressions first, and then the figures by which rows are ranked.
fn importance(figure: &MovedFigure) -> (bool, usize) {
    let rank = RANKING_FIGURES.iter().position(|&name| Some(name) == figure.id.common());
    (figure.verdict != FigureVerdict::Regression, rank.unwrap_or(usize::MAX))
}

/// How one figure moved in some rows, as in `instructions -2.0% to +3.1%`.
fn range_phrase(figures: &[&MovedFigure]) -> String {
    let first = figures[0];
    if figures.len() == 1 || figures.iter().any(|figure| figure.old == 0.0) {
        return first.phrase();
    }
    let percents = figures.iter().map(|figure| (figure.new / figure.old - 1.0) * 100.0);
    format!("{} {}", first.id.label(), span(percents, |percent| format!("{percent:+.1}%")))
}

/// A table with a line for each of a file's changed rows: its most important figure, and then some others.
fn file_details(changes: &[&Change], diff: &Diff) -> String {
    let mut table = Table::new("", &["row", "figure", ">old", ">new", ">change", "verdict", "also"]);
    for change in changes.iter().take(MAX_ROWS_OF_FILE) {
        let mut figures = shown_figures(change, uses_drivers_names(diff));
        figures.sort_by_key(importance);
        let mut row = vec![Cell::from(shortened(&change.name, MAX_NAME_WIDTH))];
        if let [first, others @ ..] = &figures[..] {
            let mut phrases: Vec<String> =
                others.iter().take(MAX_OTHER_FIGURES).map(MovedFigure::phrase).collect();
            if others.len() > MAX_OTHER_FIGURES {
                phrases.push(format!("and {} more", others.len() - MAX_OTHER_FIGURES));
            }
            row.push(first.id.label().into());
            row.extend(first.cells());
            row.extend([first.verdict.cell(), phrases.join(", ").into()]);
        } else {
            let message =
                shortened(first_line(change.error.as_deref().unwrap_or_default()), MAX_MESSAGE_WIDTH);
            row.extend([error_label(change), "", "", "", "REGRESSION", &message].map(Cell::from));
        }
        table.rows.push(row);
    }
    if changes.len() > MAX_ROWS_OF_FILE {
        table
            .notes
            .push(format!("And {}.", counted(changes.len() - MAX_ROWS_OF_FILE, "more row")));
    }
    grid(table)
}

/// The files that have rows whose module changed while their figures did not.
fn edited_files(diff: &Diff) -> Option<String> {
    let edited = diff.same_figures.iter().filter(|row| row.module_changed);
    let files = grouped(edited, |row| &row.file);
    let items = files.iter().map(|(&file, rows)| {
        let caveat = defaults_caveat(rows).map_or(String::new(), |caveat| format!(" {caveat}"));
        (file, format!("{}.{caveat}", counted(rows.len(), "row")))
    });
    list(items, |count| format!("The module changed, but no figure did, in {}", counted(count, "file")))
}

/// A list of names, each with a remark. A long one is folded, and a very long one is also cut short.
fn list<'a>(
    items: impl ExactSizeIterator<Item = (&'a String, String)>,
    title: impl Fn(usize) -> String,
) -> Option<String> {
    let count = items.len();
    let item = |(name, remark): (&String, String)| {
        let name = escape_all(&shortened(name, MAX_NAME_WIDTH));
        format!("- <code>{name}</code>: {}", inert(&shortened(&remark, MAX_MESSAGE_WIDTH)))
    };
    let mut lines = ByteBudget(LIST_BYTES).take(items.map(item));
    if lines.len() < count {
        lines.push(format!("- and {} more", count - lines.len()));
    }
    match count {
        0 => None,
        1..=MAX_OPEN_ITEMS => Some(format!("{}:\n{}", title(count), lines.join("\n"))),
        _ => Some(fold(&title(count), &lines.join("\n"))),
    }
}

/// Hides Markdown behind a line of HTML that the reader can click.
fn fold(summary: &str, body: &str) -> String {
    format!("<details><summary>{summary}</summary>\n\n{body}\n\n</details>")
}

/// A table's rows and notes, without its empty columns.
fn grid(mut table: Table) -> String {
    table.drop_empty_columns(&[]);
    let mut blocks = vec![table.markdown_grid(inert)];
    blocks.extend(table.notes.iter().map(|note| inert(note)));
    blocks.join("\n\n")
}

/// Escapes text for Markdown, and keeps GitHub from making anything of it. A compiler's `@group` would otherwise notify
/// the user of that name, and a row's `#2` would link to an issue. GitHub leaves code alone.
fn inert(text: &str) -> String {
    let is_live = |word: &str| {
        word.contains(['@', '#']) || word.contains("://") || word.contains("www.") || word.starts_with(':')
    };
    let escape_word = |(index, word): (usize, &str)| {
        if is_live(word) {
            return format!("<code>{}</code>", escape_all(word));
        }
        let escaped = markdown(word);
        // A sign means nothing to Markdown after the start of a line.
        if index > 0 && word.starts_with(['+', '-']) { escaped[1..].into() } else { escaped }
    };
    joined(text.split(' ').enumerate().map(escape_word), " ")
}

/// Escapes text for Markdown, including what would make a web address a link.
fn escape_all(text: &str) -> String {
    markdown(text).replace(':', r"\:").replace("www.", r"www\.")
}

/// Escapes text for a block of HTML.
fn html(text: &str) -> String {
    printable(text).replace('&', "&amp;").replace('<', "&lt;").replace('>', "&gt;")
}
