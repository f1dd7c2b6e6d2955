//! Renders a finding in a shader's source as a compiler would: a title, the lines underlined and labelled, and advice.

use std::ops::Range;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Renderer, Snippet};
use serde::Serialize;

use super::printable;
use super::terminal::Screen;

/// The width that is kept free for a diagnostic's margin and a word such as `warning`.
pub const MARGIN: usize = 14;
/// The most blank lines that stand in for unknown source. It bounds the memory that an absurd line number takes.
const MAX_SKIPPED_LINES: usize = 1 << 20;

/// One finding, such as a race, with the places in the source that it concerns.
#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub title: String,
    /// The places. The first is the primary one.
    pub quotes: Vec<Quote>,
    /// What to do about the finding.
    pub help: String,
}

/// How much a finding matters. The variants go from most to least.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A place in a shader, with its label.
#[derive(Clone, Debug, PartialEq)]
pub struct Quote {
    /// The name of the place, which is shown if its source line is not known.
    pub place: String,
    pub line: Option<QuotedLine>,
    pub label: String,
}

/// One line of a source file.
#[derive(Clone, Debug, PartialEq)]
pub struct QuotedLine {
    pub file: String,
    /// The line's number, from 1.
    pub number: usize,
    pub text: String,
}

/// A quote whose source line is known.
struct LabelledLine<'a> {
    line: &'a QuotedLine,
    label: &'a str,
    kind: AnnotationKind,
}

/// Makes a line of source printable, with tabs as spaces and no trailing space.
pub fn printable_source(line: &str) -> String {
    printable(&line.trim_end().replace('\t', "    "))
}

/// Cuts text after `length` characters, and puts `…` in place of the rest.
pub fn truncate(text: &str, length: usize) -> String {
    match text.char_indices().nth(length) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The bytes of indentation at the start of a line.
pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start().len()
}

/// Appends a line to a snippet's source. Returns the bytes to underline: from the end of the line's indentation, up to
/// its character `underline_end` at most.
pub fn append_line(source: &mut String, line: &str, underline_end: usize) -> Range<usize> {
    let line_start = source.len();
    let end = line.char_indices().nth(underline_end).map_or(line.len(), |(offset, _)| offset);
    source.push_str(line);
    source.push('\n');
    line_start + indent_of(line)..line_start + end
}

impl Screen {
    /// A renderer of diagnostics with this screen's width and colour.
    pub fn renderer(self) -> Renderer {
        let renderer = if self.colour { Renderer::styled() } else { Renderer::plain() };
        renderer.term_width(self.width())
    }

    /// Wraps a diagnostic's title or note to fit beside the margin. The result has no final line break.
    pub fn wrap_beside_margin(self, text: &str) -> String {
        let narrower = Screen { columns: Some(self.width() - MARGIN), ..Screen::default() };
        narrower.text(&printable(text)).trim_end().into()
    }
}

impl Diagnostic {
    /// Renders the diagnostic, with no final line break.
    pub fn render(&self, screen: Screen) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut group = Group::with_title(level.secondary_title(screen.wrap_beside_margin(&self.title)));

        let mut notes = Vec::new();
        for lines in self.labelled_lines().chunk_by(|a, b| a.line.file == b.line.file) {
            group = group.element(snippet(lines, screen.width() - MARGIN, &mut notes));
        }
        for quote in self.quotes.iter().filter(|quote| quote.line.is_none()) {
            notes.push(format!("{}: {}", quote.place, quote.label));
        }

        group = group.elements(notes.iter().map(|note| Level::NOTE.message(screen.wrap_beside_margin(note))));
        group = group.element(Level::HELP.message(screen.wrap_beside_margin(&self.help)));
        screen.renderer().render(&[group])
    }

    /// The quotes whose source is known, ordered by file and line.
    fn labelled_lines(&self) -> Vec<LabelledLine<'_>> {
        let mut lines = Vec::new();
        for (index, quote) in self.quotes.iter().enumerate() {
            let Some(line) = &quote.line else { continue };
            let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
            lines.push(LabelledLine { line, label: &quote.label, kind });
        }
        lines.sort_by_key(|labelled| (&labelled.line.file, labelled.line.number));
        lines
    }
}

/// Quotes lines of one file, which are in ascending order, in `room` characters. The renderer does not wrap a label, so
/// a label that is too long goes into `notes` instead.
fn snippet<'a>(lines: &[LabelledLine], room: usize, notes: &mut Vec<String>) -> Snippet<'a, Annotation<'a>> {
    let first = lines[0].line;
    let mut source = String::new();
    let mut annotations = Vec::new();
    let mut next_number = first.number;
    let mut underline = 0..0;
    for labelled in lines {
        let number = labelled.line.number;
        let text = truncate(&printable_source(&labelled.line.text), room);
        let label = printable(labelled.label);
        let label_width = label.chars().count();
        let label_fits = indent_of(&text) + label_width < room;

        // A second label on the same line shares the first one's underline.
        if number >= next_number {
            // The lines in between are not known. The renderer folds several blank lines away, but not a single one.
            match number - next_number {
                1 => source += "…\n",
                skipped => source += &"\n".repeat(skipped.min(MAX_SKIPPED_LINES)),
            }
            let underline_end = if label_fits { room - label_width } else { room };
            underline = append_line(&mut source, &text, underline_end);
            next_number = number + 1;
        }

        let annotation = labelled.kind.span(underline.clone());
        if label_fits {
            annotations.push(annotation.label(label));
        } else {
            annotations.push(annotation);
            notes.push(format!("line {number}: {label}"));
        }
    }
    Snippet::source(source)
        .path(printable(&first.file))
        .line_start(first.number)
        .annotations(annotations)
}
