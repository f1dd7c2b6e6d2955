//! Tables and sentences as lines that fit a terminal.

use anstyle::{AnsiColor, Style};
use textwrap::core::{Word, display_width};
use textwrap::{WordSeparator, WordSplitter};

use super::fit::{GAP, Panel, fit};
use super::{Cell, ColumnRole, Diagnostic, FailedArm, Table, Tone, Weight, printable};
use crate::files::quote;

/// A terminal narrower than this is taken to be this wide.
const NARROWEST: usize = 40;
/// The width of output that has none, such as a file's.
const ENDLESS: usize = 1 << 20;

/// In a sentence a path stays whole, so that it can be copied. In a cell it may break after a folder or an underscore.
const WITHIN_NAMES: WordSeparator =
    WordSeparator::Custom(|line| Box::new(line.split_inclusive([' ', '/', '_']).map(Word::from)));

const PLAIN: Style = Style::new();
const BOLD: Style = Style::new().bold();
const HEADING: Style = Style::new().underline();
const FAINT: Style = Style::new().dimmed();

/// Where text is printed. The default is a file: endless, and without colour.
#[derive(Clone, Copy, Debug, Default)]
pub struct Screen {
    pub columns: Option<usize>,
    pub colour: bool,
    /// Whether to show every table, column and note, however wide the tables become.
    pub wide: bool,
}

impl Screen {
    pub fn tables(self, tables: &[Table]) -> String {
        let (shown, passed): (Vec<_>, Vec<_>) =
            tables.iter().partition(|table| self.wide || table.weight != Weight::Reference);
        let mut blocks: Vec<_> = shown.into_iter().map(|table| self.table(table)).collect();
        if !passed.is_empty() {
            let titles: Vec<_> = passed.iter().map(|table| format!("\"{}\"", table.title)).collect();
            blocks.push(self.styled(&format!("--wide adds the tables {}.", titles.join(", ")), FAINT));
        }
        blocks.retain(|block| !block.is_empty());
        blocks.join("\n")
    }

    /// Text of any number of lines, each wrapped.
    pub fn text(self, text: &str) -> String {
        self.styled(text, PLAIN)
    }

    pub fn emphasis(self, text: &str) -> String {
        self.styled(text, BOLD)
    }

    pub fn width(self) -> usize {
        self.columns.map_or(ENDLESS, |columns| columns.clamp(NARROWEST, ENDLESS))
    }

    fn paint(self, text: &str, style: Style) -> String {
        if self.colour && !text.is_empty() { format!("{style}{text}{style:#}") } else { text.into() }
    }

    fn styled(self, text: &str, style: Style) -> String {
        let lines = text
            .lines()
            .flat_map(|line| wrap(line, self.width(), WordSeparator::AsciiSpace));
        lines.map(|line| self.paint(&line, style) + "\n").collect()
    }

    fn table(self, table: &Table) -> String {
        // In a single row, every detail is shared.
        let said_once: &[_] = match table.rows.len() {
            _ if self.wide => &[],
            1 => &[ColumnRole::Key],
            _ => &[ColumnRole::Key, ColumnRole::Detail],
        };
        let table = table.for_reading(said_once);
        let mut above = self.emphasis(&printable(&table.title));
        above.extend(table.lead.iter().map(|line| self.text(&printable(line))));

        let numbers = table.rows.len().to_string().len();
        let fit = fit(&table, if self.wide { ENDLESS } else { self.width() }, numbers, self.wide);
        let numbers = (fit.panels.len() > 1).then_some(numbers);
        let panels = fit.panels.iter().filter(|panel| !panel.is_empty());
        let panels: Vec<_> = panels.map(|panel| self.panel(&table, panel, numbers)).collect();

        let mut below: String = table.failures.iter().map(|failure| self.failure(failure)).collect();
        below += &self.diagnostics(&table.diagnostics);
        below.extend(
            table
                .snippets
                .iter()
                .map(|(what, text)| self.command(&format!("{what}: "), text)),
        );
        let notes = table.notes.iter().chain(table.fine_print.iter().filter(|_| self.wide));
        below.extend(notes.map(|note| self.text(&printable(note))));
        let crowded_out = fit.left_out.iter().map(|&index| &table.columns[index]);
        let names: Vec<_> = crowded_out.map(|column| printable(&column.name)).collect();
        if !names.is_empty() {
            below += &self.styled(&format!("--wide adds {}.", names.join(", ")), FAINT);
        }
        let blocks = [above + &panels.join("\n"), below];
        blocks
            .into_iter()
            .filter(|block| !block.is_empty())
            .collect::<Vec<_>>()
            .join("\n")
    }

    /// `numbers` is the width of a column of row numbers, if there is one.
    fn panel(self, table: &Table, panel: &Panel, numbers: Option<usize>) -> String {
        let row = |number: &str, cells: &[Cell], is_heading: bool| {
            let mut columns: Vec<_> = numbers
                .map(|width| (vec![number.to_owned()], width, true, FAINT))
                .into_iter()
                .collect();
            for &(index, width) in panel {
                let style = if is_heading { HEADING } else { style(cells[index].tone) };
                columns.push((
                    wrap(&cells[index].text, width, WITHIN_NAMES),
                    width,
                    table.columns[index].numeric,
                    style,
                ));
            }
            let height = columns.iter().map(|(lines, ..)| lines.len()).max().unwrap_or(0);
            let mut text = String::new();
            for line in 0..height {
                for (lines, width, right, style) in &columns {
                    // A heading sits on its column, and a cell hangs from its row.
                    let at = line.checked_sub(if is_heading { height - lines.len() } else { 0 });
                    let piece = at.and_then(|at| lines.get(at)).map_or("", String::as_str);
                    let padding = " ".repeat(width.saturating_sub(display_width(piece)));
                    let piece = self.paint(piece, *style);
                    text += &if *right { padding + &piece } else { piece + &padding };
                    text += &" ".repeat(GAP);
                }
                text.truncate(text.trim_end_matches(' ').len());
                text.push('\n');
            }
            text
        };
        let headings: Vec<_> = table.columns.iter().map(|column| Cell::from(&column.name)).collect();
        let mut text = row("#", &headings, true);
        let has_groups = table.breaks.len() + 1 < table.rows.len();
        for (index, cells) in table.rows.iter().enumerate() {
            if has_groups && table.breaks.binary_search(&index).is_ok() {
                text.push('\n');
            }
            text += &row(&(index + 1).to_string(), cells, false);
        }
        text
    }

    fn failure(self, FailedArm { text, diagnostics, command }: &FailedArm) -> String {
        let command = command.iter().map(|command| self.command("Reproduce it with: ", command));
        let opening = self.styled(text, AnsiColor::Red.on_default());
        let end = if diagnostics.is_empty() { "" } else { "\n" };
        opening + &self.diagnostics(diagnostics) + &command.into_iter().collect::<String>() + end
    }

    fn diagnostics(self, diagnostics: &[Diagnostic]) -> String {
        diagnostics.iter().map(|diagnostic| diagnostic.render(self) + "\n").collect()
    }

    /// A command that can still be pasted into a shell after it is wrapped.
    fn command(self, opening: &str, command: &str) -> String {
        let whole = printable(&format!("{opening}{command}"));
        let Some(words) = shlex::split(&printable(command)).filter(|_| display_width(&whole) > self.width())
        else {
            return self.text(&whole);
        };
        let room = self.width() - r" \".len();
        let mut lines = vec![opening.trim_end().to_owned(), String::new()];
        for word in words {
            let line = lines.last_mut().expect("there is a line");
            let quoted = quote(&word);
            if display_width(line) + display_width(&quoted) < room {
                *line += &format!("{quoted} ");
                continue;
            }
            // The shell joins the pieces of a word, since no space parts them.
            let mut piece = String::new();
            for c in word.chars() {
                if display_width(&quote(&format!("{piece}{c}"))) > room {
                    lines.push(quote(&std::mem::take(&mut piece)));
                }
                piece.push(c);
            }
            lines.push(quote(&piece) + " ");
        }
        format!("{}\n{}\n", lines[0], lines[1..].join("\\\n").trim_end())
    }
}

fn style(tone: Option<Tone>) -> Style {
    match tone {
        None => PLAIN,
        Some(Tone::Good) => AnsiColor::Green.on_default().bold(),
        Some(Tone::Poor) => AnsiColor::Yellow.on_default(),
        Some(Tone::Wrong) => AnsiColor::Red.on_default().bold(),
    }
}

/// Printable lines, broken between words where that is enough.
fn wrap(text: &str, width: usize, words: WordSeparator) -> Vec<String> {
    let options = textwrap::Options::new(width)
        .word_separator(words)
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

        /// Cells are upper-case, and everything else is not.
        #[test]
        fn any_table_fits_and_loses_no_name_answer_or_key(
            columns in prop::collection::vec((0..4usize, "[a-z ]{1,40}", ["[A-Z漢/ ]{0,70}", "[A-Z]{1,9}"]), 1..20),
            width in 40..130usize,
        ) {
            let (mut table, mut letters) = (Table::over("", &[0, 1]), 0);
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
            let command = Vec::from_iter(words.iter().map(|word| quote(word))).join(" ");
            let printed = screen(50).command("", &command);
            prop_assert!(printed.lines().all(|line| line.len() <= 50), "{printed}");
            prop_assert_eq!(shlex::split(&printed), Some(words));
        }
    }
}
