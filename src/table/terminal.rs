//! Prints tables, sentences and commands as lines that fit a terminal, in colour if it takes colour.

use anstyle::{AnsiColor, Style};
use textwrap::core::{Word, display_width};
use textwrap::{WordSeparator, WordSplitter};

use super::fit::{GAP, Panel, fit};
use super::{Cell, ColumnRole, Diagnostic, FailedArm, Table, Tone, Weight, printable};
use crate::files::quote;

/// A terminal narrower than this is taken to be this wide.
const MIN_WIDTH: usize = 40;
/// The width that stands for no limit, as when the output is a file.
const UNLIMITED_WIDTH: usize = 1 << 20;

/// Where a cell may wrap: after a space, a folder or an underscore. A sentence wraps only at spaces, so that a path in
/// it can be copied.
const CELL_SEPARATOR: WordSeparator =
    WordSeparator::Custom(|line| Box::new(line.split_inclusive([' ', '/', '_']).map(Word::from)));

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const HEADING: Style = Style::new().underline();
const FAINT: Style = Style::new().dimmed();

/// The properties of the place where text is printed. The default is a file, which has no width limit and no colour.
///
/// Its methods return text that ends with a line break, unless they say otherwise.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    /// The width in characters, if there is a limit.
    pub columns: Option<usize>,
    pub colour: bool,
    /// Whether to show every table, column and note, however wide the tables become.
    pub wide: bool,
}

/// A cell, broken into lines that fit its column.
struct WrappedCell {
    lines: Vec<String>,
    width: usize,
    is_right_aligned: bool,
    style: Style,
}

/// Where the lines of a short cell go in a row that a longer cell has made tall.
#[derive(Clone, Copy)]
enum VerticalAlignment {
    Top,
    Bottom,
}

impl Screen {
    /// Renders tables with blank lines between them, and names those that only `--wide` shows.
    pub fn tables(self, tables: &[Table]) -> String {
        let (shown, hidden): (Vec<_>, Vec<_>) =
            tables.iter().partition(|table| self.wide || table.weight != Weight::Reference);
        let mut blocks: Vec<_> = shown.into_iter().map(|table| self.table(table)).collect();
        if !hidden.is_empty() {
            let titles: Vec<_> = hidden.iter().map(|table| format!("\"{}\"", table.title)).collect();
            blocks.push(self.styled(&format!("--wide adds the tables {}.", titles.join(", ")), FAINT));
        }
        join_blocks(blocks)
    }

    /// Wraps each line of some text.
    pub fn text(self, text: &str) -> String {
        self.styled(text, PLAIN)
    }

    /// Like [`text`](Self::text), in bold.
    pub fn emphasis(self, text: &str) -> String {
        self.styled(text, BOLD)
    }

    /// The width at which lines wrap.
    pub fn width(self) -> usize {
        self.columns
            .map_or(UNLIMITED_WIDTH, |columns| columns.clamp(MIN_WIDTH, UNLIMITED_WIDTH))
    }

    /// Puts a style's escape codes around text, if the screen takes colour. It adds no line break.
    pub fn paint(self, text: &str, style: Style) -> String {
        if self.colour && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.into() }
    }

    fn styled(self, text: &str, style: Style) -> String {
        let lines = text
            .lines()
            .flat_map(|line| wrap(line, self.width(), WordSeparator::AsciiSpace));
        lines.map(|line| self.paint(&line, style) + "\n").collect()
    }

    fn table(self, table: &Table) -> String {
        let said_once: &[ColumnRole] = if self.wide {
            &[]
        } else if table.rows.len() == 1 {
            // Every detail of a single row would count as shared, and leave the table.
            &[ColumnRole::Key]
        } else {
            &[ColumnRole::Key, ColumnRole::Detail]
        };
        let table = table.for_reading(said_once);
        let mut above = self.emphasis(&printable(&table.title));
        above.extend(table.lead.iter().map(|line| self.text(&printable(line))));

        let room = if self.wide { UNLIMITED_WIDTH } else { self.width() };
        let number_width = table.rows.len().to_string().len();
        let fit = fit(&table, room, number_width, self.wide);
        // Rows are numbered only if they continue in a second panel.
        let number_width = (fit.panels.len() > 1).then_some(number_width);
        let panels = fit.panels.iter().filter(|panel| !panel.is_empty());
        let panels: Vec<_> = panels.map(|panel| self.panel(&table, panel, number_width)).collect();

        let below = self.text_below(&table, &fit.left_out);
        join_blocks(vec![above + &panels.join("\n"), below])
    }

    /// Renders what follows a table's rows. `left_out` has the indices of the columns that were not shown.
    fn text_below(self, table: &Table, left_out: &[usize]) -> String {
        let mut text: String = table.failures.iter().map(|failure| self.failure(failure)).collect();
        text += &self.diagnostics(&table.diagnostics);
        for (label, snippet) in &table.snippets {
            text += &self.command(&format!("{label}: "), snippet);
        }

        let fine_print = if self.wide { table.fine_print.as_slice() } else { &[] };
        for note in table.notes.iter().chain(fine_print) {
            text += &self.text(&printable(note));
        }
        if !left_out.is_empty() {
            let names: Vec<_> = left_out.iter().map(|&index| printable(&table.columns[index].name)).collect();
            text += &self.styled(&format!("--wide adds {}.", names.join(", ")), FAINT);
        }
        text
    }

    /// Renders the headings and rows of some columns. With a `number_width`, each row starts with its number.
    fn panel(self, table: &Table, panel: &Panel, number_width: Option<usize>) -> String {
        let wrap_row = |number: String, cells: &[Cell], style_of: fn(&Cell) -> Style| {
            let mut row = Vec::new();
            if let Some(width) = number_width {
                row.push(WrappedCell { lines: vec![number], width, is_right_aligned: true, style: FAINT });
            }
            for column in panel {
                let cell = &cells[column.index];
                row.push(WrappedCell {
                    lines: wrap(&cell.text, column.width, CELL_SEPARATOR),
                    width: column.width,
                    is_right_aligned: table.columns[column.index].numeric,
                    style: style_of(cell),
                });
            }
            row
        };

        let headings: Vec<_> = table.columns.iter().map(|column| Cell::from(&column.name)).collect();
        let mut text = self.row(&wrap_row("#".into(), &headings, |_| HEADING), VerticalAlignment::Bottom);

        // If every row is a group of its own, blank lines between the groups would show nothing.
        let has_groups = table.breaks.len() + 1 < table.rows.len();
        for (index, cells) in table.rows.iter().enumerate() {
            if has_groups && table.breaks.binary_search(&index).is_ok() {
                text.push('\n');
            }
            text += &self.row(&wrap_row((index + 1).to_string(), cells, cell_style), VerticalAlignment::Top);
        }
        text
    }

    /// Sets cells side by side, on as many lines as the tallest needs.
    fn row(self, cells: &[WrappedCell], alignment: VerticalAlignment) -> String {
        let height = cells.iter().map(|cell| cell.lines.len()).max().unwrap_or(0);
        let mut text = String::new();
        for line_index in 0..height {
            let mut line = String::new();
            for cell in cells {
                let blank_lines_above = match alignment {
                    VerticalAlignment::Top => 0,
                    VerticalAlignment::Bottom => height - cell.lines.len(),
                };
                let own_index = line_index.checked_sub(blank_lines_above);
                let piece = own_index.and_then(|index| cell.lines.get(index)).map_or("", String::as_str);
                let padding = " ".repeat(cell.width.saturating_sub(display_width(piece)));
                let piece = self.paint(piece, cell.style);
                line += &if cell.is_right_aligned { padding + &piece } else { piece + &padding };
                line += &" ".repeat(GAP);
            }
            text += line.trim_end_matches(' ');
            text.push('\n');
        }
        text
    }

    fn failure(self, failure: &FailedArm) -> String {
        let mut text = self.styled(&failure.text, AnsiColor::Red.on_default());
        if let Some(lead) = &failure.diagnostics_lead {
            text += &self.styled(lead, AnsiColor::Red.on_default());
        }
        text += &self.diagnostics(&failure.diagnostics);
        if let Some(command) = &failure.command {
            text += &self.command("Reproduce it with: ", command);
        }
        if !failure.diagnostics.is_empty() {
            text.push('\n');
        }
        text
    }

    fn diagnostics(self, diagnostics: &[Diagnostic]) -> String {
        diagnostics.iter().map(|diagnostic| diagnostic.render(self) + "\n").collect()
    }

    /// Renders a command after its label. A long one is wrapped with backslashes, so that it can still be pasted into
    /// a shell.
    fn command(self, label: &str, command: &str) -> String {
        let one_line = printable(&format!("{label}{command}"));
        if display_width(&one_line) <= self.width() {
            return self.text(&one_line);
        }
        let Some(words) = shlex::split(&printable(command)) else {
            return self.text(&one_line);
        };

        let room = self.width() - r" \".len();
        let mut lines = vec![String::new()];
        for word in words {
            let line = lines.last_mut().expect("there is a line");
            let quoted = quote(&word);
            if display_width(line) + display_width(&quoted) < room {
                *line += &format!("{quoted} ");
                continue;
            }

            // The word starts a new line, and is cut into pieces if it is longer than a line. The shell joins the
            // pieces again, since no space separates them.
            let mut piece = String::new();
            for c in word.chars() {
                if display_width(&quote(&format!("{piece}{c}"))) > room {
                    lines.push(quote(&piece));
                    piece.clear();
                }
                piece.push(c);
            }
            lines.push(quote(&piece) + " ");
        }
        format!("{}\n{}\n", label.trim_end(), lines.join("\\\n").trim_end())
    }
}

/// Joins the blocks that are not empty. Each ends with a line break, so a blank line separates them.
fn join_blocks(mut blocks: Vec<String>) -> String {
    blocks.retain(|block| !block.is_empty());
    blocks.join("\n")
}

fn cell_style(cell: &Cell) -> Style {
    match cell.tone {
        None => PLAIN,
        Some(Tone::Good) => AnsiColor::Green.on_default().bold(),
        Some(Tone::Poor) => AnsiColor::Yellow.on_default(),
        Some(Tone::Muted) => PLAIN.dimmed(),
        Some(Tone::Wrong) => AnsiColor::Red.on_default().bold(),
    }
}

/// Makes text printable and breaks it into lines. A word is cut only if it is longer than a line.
fn wrap(text: &str, width: usize, separator: WordSeparator) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .word_separator(separator)
        .word_splitter(WordSplitter::NoHyphenation);
    textwrap::wrap(&printable(text), options).into_iter().map(Into::into).collect()
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const ROLES: [ColumnRole; 4] =
        [ColumnRole::Answer, ColumnRole::Key, ColumnRole::Detail, ColumnRole::Extra];

    fn screen(columns: usize) -> Screen {
        Screen { columns: Some(columns), ..Screen::default() }
    }

    #[test]
    fn shared_values_stand_above_and_details_give_way() {
        let mut table = Table::over("job", &[1u32, 22]);
        table.column(ColumnRole::Name, "arm", |_| "tree");
        table.column(ColumnRole::Answer, ">time", |&size| Cell::count(Some(size)));
        table.column(ColumnRole::Key, "tile", |_| "16");
        table.column(ColumnRole::Detail, "nothing", |_| "");
        table.column(ColumnRole::Detail, "first", |size| format!("{size:x>20}"));
        table.column(ColumnRole::Detail, "second", |size| format!("{size:y>20}"));
        table.column(ColumnRole::Extra, "mean", |size| size.to_string());
        let table = [table.finish()];
        let expected = "job\nEvery row has tile=16.\narm   time  first\ntree     1  xxxxxxxxxxxxxxxxxxx1\n\
                        tree    22  xxxxxxxxxxxxxxxxxx22\n\n--wide adds second, mean.\n";
        assert_eq!(screen(40).tables(&table), expected);
        let wide = Screen { wide: true, ..screen(40) }.tables(&table);
        assert!(
            ["tile", "second", "mean"]
                .iter()
                .all(|name| wide.lines().nth(1).unwrap().contains(name))
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        /// Only the cells that must be shown have upper-case letters, so counting those shows whether any was lost.
        #[test]
        fn any_table_fits_and_loses_no_name_answer_or_key(
            columns in prop::collection::vec((0..4usize, "[a-z ]{1,40}", ["[A-Z漢/ ]{0,70}", "[A-Z]{1,9}"]), 1..20),
            width in 40..130usize,
        ) {
            let mut table = Table::over("", &[0, 1]);
            let mut letters = 0;
            for (index, (role, name, cells)) in columns.iter().enumerate() {
                let role = if index == 0 { ColumnRole::Name } else { ROLES[*role] };
                let cells = cells.clone().map(|cell| if role <= ColumnRole::Key { cell } else { cell.to_lowercase() });
                prop_assume!(cells[0] != cells[1]);
                letters += cells.concat().matches(char::is_uppercase).count();
                table.column(role, name, |&row| cells[row].clone());
            }
            let printed = screen(width).tables(&[table.finish()]);
            prop_assert!(printed.lines().all(|line| display_width(line) <= width), "{printed}");
            prop_assert_eq!(printed.matches(char::is_uppercase).count(), letters);
        }

        #[test]
        fn a_wrapped_command_means_the_same(words in prop::collection::vec("[a-z:= '$]{1,90}", 1..8)) {
            let quoted: Vec<_> = words.iter().map(|word| quote(word)).collect();
            let command = quoted.join(" ");
            let printed = screen(50).command("", &command);
            prop_assert!(printed.lines().all(|line| line.len() <= 50), "{printed}");
            prop_assert_eq!(shlex::split(&printed), Some(words));
        }
    }
}
