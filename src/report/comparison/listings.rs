//! Prints the old and the new listing of one row side by side, with the unchanged stretches folded.

use anstyle::{AnsiColor, Style};
use textwrap::core::display_width;

use super::figures::{MovedFigure, shown_figures};
use crate::hardware::listings::{LinePair, NumberedLine};
use crate::results::Change;
use crate::table::printable;
use crate::table::terminal::Screen;
use crate::words::{counted, joined};

/// The unchanged lines that are shown before and after each change.
const CONTEXT_LINES: usize = 3;
/// The widest that a side's code is, where the output has no width of its own. Longer lines wrap.
const MAX_CODE_WIDTH: usize = 72;
/// The room between the two sides, which holds the mark of a change.
const MARK_WIDTH: usize = 3;

const OLD_STYLE: Style = AnsiColor::Red.on_default();
const NEW_STYLE: Style = AnsiColor::Green.on_default();
const FAINT: Style = Style::new().dimmed();

/// The two listings of one row, line by line.
pub struct ComparedListings {
    /// The row's name.
    pub row: String,
    /// The driver's name for this kind of listing.
    pub kind: String,
    /// What the old and the new side are called.
    pub sides: [String; 2],
    /// The row's figures that changed, if any did.
    pub change: Option<Change>,
    pub lines: Vec<LinePair>,
}

/// The widths of one side's columns.
#[derive(Clone, Copy)]
struct SideWidths {
    number: usize,
    code: usize,
}

impl ComparedListings {
    /// The listings as text. A `wide` screen gets the unchanged stretches too.
    pub fn render(&self, screen: Screen) -> String {
        let mut text = screen.emphasis(&printable(&format!("{}: {}", self.row, self.kind)));
        if let Some(change) = &self.change {
            let figures = joined(shown_figures(change, true).iter().map(MovedFigure::phrase), ", ");
            text += &screen.text(&format!("{figures}."));
        }
        text += &screen.text(&self.counts());
        if !screen.wide && !self.lines.iter().any(|pair| pair.has_changed) {
            return text;
        }

        let is_shown = self.shown_lines(screen.wide);
        let widths = self.widths(screen, &is_shown);
        let heading = |name: &String| Some(NumberedLine { number: 0, text: name.clone() });
        let headings =
            LinePair { old: heading(&self.sides[0]), new: heading(&self.sides[1]), has_changed: false };
        text += &format!("\n{}", render_pair(&headings, widths, screen));

        let mut start = 0;
        for stretch in is_shown.chunk_by(|left, right| left == right) {
            if stretch[0] {
                text.extend(
                    self.lines[start..][..stretch.len()]
                        .iter()
                        .map(|pair| render_pair(pair, widths, screen)),
                );
            } else {
                let fold =
                    format!("{:1$} ⋯ {2}", "", widths.number, counted(stretch.len(), "unchanged line"));
                text += &format!("{}\n", screen.paint(&fold, FAINT));
            }
            start += stretch.len();
        }
        text
    }

    fn counts(&self) -> String {
        let count = |has_old: bool, has_new: bool| {
            let is_such = |pair: &&LinePair| pair.old.is_some() == has_old && pair.new.is_some() == has_new;
            self.lines.iter().filter(|pair| pair.has_changed).filter(is_such).count()
        };
        let unchanged = self.lines.iter().filter(|pair| !pair.has_changed).count();
        let ignored = "registers' names, addresses, labels' numbers and encodings";
        if unchanged == self.lines.len() {
            return format!("All {} are the same, but for {ignored}.", counted(unchanged, "line"));
        }
        format!(
            "{} changed (|), {} removed (<), {} added (>), and {unchanged} the same but for {ignored}.",
            counted(count(true, true), "line"),
            count(true, false),
            count(false, true)
        )
    }

    /// For each pair of lines, whether it is shown. A fold must hide more than the one line that it takes.
    fn shown_lines(&self, shows_all: bool) -> Vec<bool> {
        let is_near_change = |index: usize| {
            let end = (index + CONTEXT_LINES + 1).min(self.lines.len());
            self.lines[index.saturating_sub(CONTEXT_LINES)..end]
                .iter()
                .any(|pair| pair.has_changed)
        };
        let is_near: Vec<bool> =
            (0..self.lines.len()).map(|index| shows_all || is_near_change(index)).collect();
        let stretches = is_near.chunk_by(|left, right| left == right);
        stretches
            .flat_map(|stretch| vec![stretch[0] || stretch.len() == 1; stretch.len()])
            .collect()
    }

    fn widths(&self, screen: Screen, is_shown: &[bool]) -> SideWidths {
        let shown = self.lines.iter().zip(is_shown).filter(|(_, is_shown)| **is_shown);
        let lines: Vec<&NumberedLine> =
            shown.flat_map(|(pair, _)| [&pair.old, &pair.new]).flatten().collect();
        let number = lines.iter().map(|line| line.number).max().unwrap_or(0).to_string().len();
        let longest = lines.iter().map(|line| display_width(&line.text)).max().unwrap_or(0);

        let on_screen = ((screen.width() - MARK_WIDTH) / 2).saturating_sub(number + 1);
        let room = if screen.columns.is_some() { on_screen } else { MAX_CODE_WIDTH };
        SideWidths { number, code: longest.min(room).max(1) }
    }
}

/// Renders an old and a new line side by side, on as many lines as the longer needs.
fn render_pair(pair: &LinePair, widths: SideWidths, screen: Screen) -> String {
    let mark = match (pair.has_changed, &pair.old, &pair.new) {
        (false, ..) => ' ',
        (true, Some(_), Some(_)) => '|',
        (true, Some(_), None) => '<',
        (true, None, _) => '>',
    };
    let old = side_lines(pair.old.as_ref(), widths);
    let new = side_lines(pair.new.as_ref(), widths);

    let mut text = String::new();
    for index in 0..old.len().max(new.len()) {
        let left = old.get(index).map_or("", String::as_str);
        let right = new.get(index).map_or("", String::as_str);
        let padding = " ".repeat((widths.number + 1 + widths.code).saturating_sub(display_width(left)));
        let paint =
            |side: &str, style| if pair.has_changed { screen.paint(side, style) } else { side.into() };
        let line = format!("{}{padding} {mark} {}", paint(left, OLD_STYLE), paint(right, NEW_STYLE));
        text += &format!("{}\n", line.trim_end());
    }
    text
}

/// One side's line with its number, wrapped to its column. The number 0 stands for a heading, which has none.
fn side_lines(line: Option<&NumberedLine>, widths: SideWidths) -> Vec<String> {
    let Some(line) = line else { return Vec::new() };
    let number = if line.number == 0 { String::new() } else { line.number.to_string() };
    let first_indent = format!("{number:>0$} ", widths.number);
    let later_indent = " ".repeat(widths.number + 3);
    let options = textwrap::Options::new(widths.number + 1 + widths.code)
        .word_separator(textwrap::WordSeparator::AsciiSpace)
        .initial_indent(&first_indent)
        .subsequent_indent(&later_indent);
    textwrap::wrap(&printable(&line.text), options)
        .into_iter()
        .map(Into::into)
        .collect()
}
