//! A finding in a shader's source, in the form of a compiler's diagnostic.

use annotate_snippets::{AnnotationKind, Group, Level, Renderer, Snippet};
use serde::{Serialize, Serializer};

use super::printable;
use super::terminal::Screen;

/// The columns that a margin and a word such as `warning` may take.
pub const MARGIN: usize = 14;

#[derive(Clone, Debug, PartialEq)]
pub struct Diagnostic {
    pub severity: Severity,
    pub title: String,
    /// The first is the main one.
    pub quotes: Vec<Quote>,
    pub help: String,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum Severity {
    Error,
    Warning,
    Note,
}

/// A place in a shader, and what to say of it.
#[derive(Clone, Debug, PartialEq)]
pub struct Quote {
    /// How it is named if it cannot be quoted.
    pub place: String,
    /// Its file, its line's number, and that line.
    pub line: Option<(String, usize, String)>,
    pub label: String,
}

/// A line of source as it can be printed.
pub fn shown(text: &str) -> String {
    printable(&text.trim_end().replace('\t', "    "))
}

/// Text with `…` for what follows this many characters.
pub fn cut(text: &str, length: usize) -> String {
    text.char_indices()
        .nth(length)
        .map_or(text.into(), |(at, _)| format!("{}…", &text[..at]))
}

impl Screen {
    pub fn renderer(self) -> Renderer {
        if self.colour { Renderer::styled() } else { Renderer::plain() }.term_width(self.width())
    }

    /// A title or a note of a diagnostic, wrapped to fit beside its margin.
    pub fn beside_margin(self, text: &str) -> String {
        Screen { columns: Some(self.width() - MARGIN), ..Screen::default() }
            .text(&printable(text))
            .trim_end()
            .into()
    }
}

impl Diagnostic {
    /// With no line break at its end.
    pub fn render(&self, screen: Screen) -> String {
        let level = match self.severity {
            Severity::Error => Level::ERROR,
            Severity::Warning => Level::WARNING,
            Severity::Note => Level::NOTE,
        };
        let mut group = Group::with_title(level.secondary_title(screen.beside_margin(&self.title)));
        let mut quoted: Vec<(usize, &(String, usize, String))> = self
            .quotes
            .iter()
            .enumerate()
            .filter_map(|(index, quote)| Some((index, quote.line.as_ref()?)))
            .collect();
        quoted.sort_by_key(|(_, (file, number, _))| (file, number));
        let mut unsaid = Vec::new();
        for in_file in quoted.chunk_by(|(_, a), (_, b)| a.0 == b.0) {
            let (file, first, _) = in_file[0].1;
            let room = screen.width() - MARGIN;
            let mut source = String::new();
            let mut annotations = Vec::new();
            let mut next = *first;
            let mut span = 0..0;
            for &(index, (_, number, text)) in in_file {
                let label = printable(&self.quotes[index].label);
                let text = cut(&shown(text), room);
                let indent = text.len() - text.trim_start().len();
                // The renderer does not wrap a label, so one that is too long becomes a note.
                let length = label.chars().count();
                let fits = indent + length < room;
                if let Some(between) = number.checked_sub(next) {
                    // Lines that are not known must be folded away, which the renderer does only for more than one.
                    source += &if between == 1 { "…\n".into() } else { "\n".repeat(between.min(1 << 20)) };
                    let underlined = if fits { room - length } else { room };
                    let end = text.char_indices().nth(underlined).map_or(text.len(), |(at, _)| at);
                    span = source.len() + indent..source.len() + end;
                    source += &format!("{text}\n");
                    next = number + 1;
                }
                let kind = if index == 0 { AnnotationKind::Primary } else { AnnotationKind::Context };
                if fits {
                    annotations.push(kind.span(span.clone()).label(label));
                } else {
                    annotations.push(kind.span(span.clone()));
                    unsaid.push(format!("line {number}: {label}"));
                }
            }
            group = group.element(
                Snippet::source(source)
                    .path(printable(file))
                    .line_start(*first)
                    .annotations(annotations),
            );
        }
        let unquoted = self.quotes.iter().filter(|quote| quote.line.is_none());
        unsaid.extend(unquoted.map(|quote| format!("{}: {}", quote.place, quote.label)));
        group = group.elements(unsaid.iter().map(|note| Level::NOTE.message(screen.beside_margin(note))));
        screen
            .renderer()
            .render(&[group.element(Level::HELP.message(screen.beside_margin(&self.help)))])
    }
}

/// A page shows the text.
impl Serialize for Diagnostic {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.render(Screen::default()))
    }
}
