//! Writes a table as Markdown and as CSV, and escapes text for each format.

use super::{Cell, Diagnostic, Table};
use crate::table::terminal::Screen;

impl Table {
    /// The paragraphs of Markdown below the title. `wrap_grid` can put something around the rows, such as a fold.
    pub fn markdown_blocks(&self, wrap_grid: impl FnOnce(String) -> String) -> Vec<String> {
        let mut blocks: Vec<_> = self.lead.iter().map(|text| markdown(text)).collect();
        if !self.rows.is_empty() {
            blocks.push(wrap_grid(self.markdown_grid(markdown)));
        }

        for failure in &self.failures {
            blocks.extend(failure.text.lines().map(markdown));
            blocks.extend(failure.diagnostics_lead.as_deref().map(markdown));
            blocks.extend(failure.diagnostics.iter().map(code_block));
            if let Some(command) = &failure.command {
                blocks.push(format!("Reproduce it with: {}", markdown(command)));
            }
        }
        blocks.extend(self.diagnostics.iter().map(code_block));
        blocks.extend(self.snippets.iter().map(|(label, text)| markdown(&format!("{label}: {text}"))));
        blocks.extend(self.notes.iter().map(|text| markdown(text)));
        blocks
    }

    /// The headings and rows alone. `escape` makes a cell's text safe for Markdown.
    pub fn markdown_grid(&self, escape: fn(&str) -> String) -> String {
        let headings: Vec<_> = self.columns.iter().map(|column| escape(&column.name)).collect();
        let alignments: Vec<_> = self
            .columns
            .iter()
            .map(|column| if column.numeric { "---:" } else { "---" })
            .collect();

        let mut lines =
            vec![format!("| {} |", headings.join(" | ")), format!("| {} |", alignments.join(" | "))];
        for row in &self.rows {
            let cells: Vec<_> = row.iter().map(|cell| escape(&cell.text)).collect();
            lines.push(format!("| {} |", cells.join(" | ")));
        }
        lines.join("\n")
    }

    /// The headings and rows alone, with numbers at full precision.
    pub fn to_csv(&self) -> String {
        let mut writer = csv::Writer::from_writer(Vec::new());
        let headings = self.columns.iter().map(|column| escape_formula(&column.name));
        writer.write_record(headings).expect("writing to memory cannot fail");
        for row in &self.rows {
            writer
                .write_record(row.iter().map(csv_field))
                .expect("every row has a cell for each column");
        }

        let bytes = writer.into_inner().expect("writing to memory cannot fail");
        String::from_utf8_lossy(&bytes).into_owned()
    }
}

/// A diagnostic as a block of Markdown code. It is indented and not fenced, so that no line of a shader can end it.
fn code_block(diagnostic: &Diagnostic) -> String {
    textwrap::indent(&diagnostic.render(Screen::default()), "    ")
}

fn csv_field(cell: &Cell) -> String {
    match cell.value {
        Some(value) => value.to_string(),
        None => escape_formula(&cell.text),
    }
}

/// Escapes control characters, which a terminal would obey: a line break becomes `\n`.
pub fn printable(text: &str) -> String {
    let mut escaped = String::new();
    for c in text.chars() {
        if c.is_control() {
            escaped.extend(c.escape_default());
        } else {
            escaped.push(c);
        }
    }
    escaped
}

/// Escapes what Markdown would take for markup.
pub fn markdown(text: &str) -> String {
    let mut escaped = String::new();
    for (index, c) in printable(text).chars().enumerate() {
        let is_inline_markup = r"\`*_[]<>|&~$".contains(c);
        let starts_heading_or_list = index == 0 && "#+-".contains(c);
        if is_inline_markup || starts_heading_or_list {
            escaped.push('\\');
        }
        escaped.push(c);
    }
    escaped
}

/// Puts an apostrophe before text that a spreadsheet would run as a formula.
fn escape_formula(text: &str) -> String {
    let is_formula = text.starts_with(['=', '+', '-', '@', '\t', '\r']);
    if is_formula { format!("'{text}") } else { text.to_owned() }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::terminal::Screen;

    fn table_with_name(text: &str) -> Table {
        let mut table = Table::new("", &["name", ">time"]);
        table.rows.push(vec![text.into(), Cell::figure(Some(1.23456))]);
        table
    }

    #[test]
    fn names_stay_text_in_every_format() {
        assert_eq!(table_with_name("=cmd(),\"x\"").to_csv(), "name,time\n\"'=cmd(),\"\"x\"\"\",1.23456\n");
        assert!(
            table_with_name("a|<b>*c*\nd")
                .markdown_grid(markdown)
                .contains(r"| a\|\<b\>\*c\*\\nd | 1.23 |")
        );
        assert!(!Screen::default().tables(&[table_with_name("\x1b[2J")]).contains('\x1b'));
    }
}
