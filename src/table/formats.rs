//! A table as Markdown and as CSV, and how text stays text in each format.

use super::{Cell, Column, Diagnostic, FailedArm, Table};
use crate::table::terminal::Screen;

/// Indented, so that nothing in a shader's line can end it.
fn code_block(diagnostic: &Diagnostic) -> String {
    textwrap::indent(&diagnostic.render(Screen::default()), "    ")
}

impl Table {
    pub fn to_markdown(&self) -> String {
        let title = (!self.title.is_empty()).then(|| format!("## {}", markdown(&self.title)));
        let blocks = title.into_iter().chain(self.markdown_blocks(|grid| grid));
        blocks.into_iter().collect::<Vec<_>>().join("\n\n") + "\n"
    }

    /// Everything below the title. `frame` may put something around the rows.
    pub fn markdown_blocks(&self, frame: impl FnOnce(String) -> String) -> Vec<String> {
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let mut blocks: Vec<_> = self.lead.iter().map(|text| markdown(text)).collect();
        if !self.rows.is_empty() {
            let rule = |column: &Column| if column.numeric { "---:" } else { "---" }.to_owned();
            let mut lines = vec![
                line(self.columns.iter().map(|column| markdown(&column.name)).collect()),
                line(self.columns.iter().map(rule).collect()),
            ];
            lines.extend(
                self.rows
                    .iter()
                    .map(|row| line(row.iter().map(|cell| markdown(&cell.text)).collect())),
            );
            blocks.push(frame(lines.join("\n")));
        }
        for FailedArm { text, diagnostics, command } in &self.failures {
            blocks.extend(text.lines().map(markdown));
            blocks.extend(diagnostics.iter().map(code_block));
            blocks.extend(
                command
                    .iter()
                    .map(|command| format!("Reproduce it with: {}", markdown(command))),
            );
        }
        blocks.extend(self.diagnostics.iter().map(code_block));
        blocks.extend(self.snippets.iter().map(|(what, text)| markdown(&format!("{what}: {text}"))));
        blocks.extend(self.notes.iter().map(|text| markdown(text)));
        blocks
    }

    /// The header and rows alone, with numbers in full.
    pub fn to_csv(&self) -> String {
        let field = |cell: &Cell| cell.value.map_or_else(|| inert(&cell.text), |value| value.to_string());
        let mut writer = csv::Writer::from_writer(Vec::new());
        let header = self.columns.iter().map(|column| inert(&column.name)).collect();
        for record in [header]
            .into_iter()
            .chain(self.rows.iter().map(|row| row.iter().map(field).collect::<Vec<_>>()))
        {
            writer.write_record(record).expect("every row has a cell for each column");
        }
        String::from_utf8_lossy(&writer.into_inner().expect("writing to memory cannot fail")).into_owned()
    }
}

/// Spells out control characters, which a terminal would obey.
pub fn printable(text: &str) -> String {
    let spell = |c: char| if c.is_control() { c.escape_default().to_string() } else { c.to_string() };
    text.chars().map(spell).collect()
}

/// Escapes what Markdown would take for markup.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for (index, c) in printable(text).chars().enumerate() {
        if r"\`*_[]<>|&~$".contains(c) || (index == 0 && "#+-".contains(c)) {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Keeps a spreadsheet from running text as a formula.
fn inert(text: &str) -> String {
    let formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if formula { format!("'{text}") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::terminal::Screen;

    fn holding(text: &str) -> Table {
        let mut table = Table::new("", &["name", ">time"]);
        table.rows.push(vec![text.into(), Cell::figure(Some(1.23456))]);
        table
    }

    #[test]
    fn names_stay_text_in_every_format() {
        assert_eq!(holding("=cmd(),\"x\"").to_csv(), "name,time\n\"'=cmd(),\"\"x\"\"\",1.23456\n");
        assert!(holding("a|<b>*c*\nd").to_markdown().contains(r"| a\|\<b\>\*c\*\\nd | 1.23 |"));
        assert!(!Screen::default().tables(&[holding("\x1b[2J")]).contains('\x1b'));
    }
}
