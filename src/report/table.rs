//! A table that every output format can show. Its cells are text, and stay text in each format.

use comfy_table::CellAlignment;

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Table {
    pub title: String,
    /// Sentences above the table: the device, the method, or an answer.
    pub lead: Vec<String>,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// Sentences below it.
    pub notes: Vec<String>,
}

#[derive(Clone, Debug, PartialEq, serde::Serialize)]
pub struct Column {
    pub name: String,
    pub numeric: bool,
}

#[derive(Clone, Debug, Default, PartialEq, serde::Serialize)]
pub struct Cell {
    /// Empty for an unknown value.
    pub text: String,
    /// The number behind the text, for sorting and for CSV.
    pub value: Option<f64>,
}

impl Cell {
    /// A number with its own spelling, or an empty cell.
    pub fn number(value: Option<f64>, spell: impl FnOnce(f64) -> String) -> Self {
        Self { text: value.map(spell).unwrap_or_default(), value }
    }

    /// A whole number.
    pub fn count(value: Option<impl Into<u64>>) -> Self {
        Self::number(value.map(|value| value.into() as f64), |value| format!("{value:.0}"))
    }

    /// A measurement, to about three significant digits.
    pub fn figure(value: Option<f64>) -> Self {
        Self::number(value, figure)
    }

    /// A fraction as a percentage.
    pub fn percent(value: Option<f64>) -> Self {
        Self::number(value, |value| format!("{:.0}%", value * 100.0))
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), value: None }
    }
}

/// A measurement to three significant digits, or to the unit if it has more.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    format!("{value:.*}", decimals.clamp(0.0, 6.0) as usize)
}

impl Table {
    /// A column whose name starts with `>` holds numbers, and is aligned to the right.
    pub fn new(title: impl Into<String>, columns: &[impl AsRef<str>]) -> Self {
        let column = |name: &str| Column {
            name: name.strip_prefix('>').unwrap_or(name).into(),
            numeric: name.starts_with('>'),
        };
        let columns = columns.iter().map(|name| column(name.as_ref())).collect();
        Self { title: title.into(), columns, ..Self::default() }
    }

    /// Removes the columns that have nothing in any row, except those named in `keep`.
    pub fn drop_empty_columns(&mut self, keep: &[&str]) {
        for index in (0..self.columns.len()).rev() {
            let empty = self.rows.iter().all(|row| row[index].text.is_empty());
            if empty && !keep.contains(&self.columns[index].name.as_str()) {
                self.columns.remove(index);
                self.rows.iter_mut().for_each(|row| drop(row.remove(index)));
            }
        }
    }

    pub fn to_terminal(&self) -> String {
        let mut lines: Vec<_> =
            [&self.title].into_iter().chain(&self.lead).map(|line| printable(line)).collect();
        if !self.rows.is_empty() {
            let mut table = comfy_table::Table::new();
            table.load_style(comfy_table::presets::NOTHING);
            table.set_header(self.columns.iter().map(|column| printable(&column.name)));
            table.add_rows(self.rows.iter().map(|row| row.iter().map(|cell| printable(&cell.text))));
            for (shown, column) in table.column_iter_mut().zip(&self.columns) {
                shown.set_padding((0, 2));
                if column.numeric {
                    shown.set_cell_alignment(CellAlignment::Right);
                }
            }
            lines.extend([String::new(), table.trim_fmt()]);
        }
        if !self.notes.is_empty() {
            lines.push(String::new());
            lines.extend(self.notes.iter().map(|note| printable(note)));
        }
        lines.join("\n").trim_start_matches('\n').to_owned() + "\n"
    }

    pub fn to_markdown(&self) -> String {
        let line = |cells: Vec<String>| format!("| {} |", cells.join(" | "));
        let mut blocks =
            Vec::from_iter((!self.title.is_empty()).then(|| format!("## {}", markdown(&self.title))));
        blocks.extend(self.lead.iter().map(|text| markdown(text)));
        if !self.rows.is_empty() {
            let rule = |column: &Column| if column.numeric { "---:" } else { "---" }.to_owned();
            let mut lines = vec![
                line(self.columns.iter().map(|column| markdown(&column.name)).collect()),
                line(self.columns.iter().map(rule).collect()),
            ];
            lines.extend(
                self.rows.iter().map(|row| line(row.iter().map(|cell| markdown(&cell.text)).collect())),
            );
            blocks.push(lines.join("\n"));
        }
        blocks.extend(self.notes.iter().map(|text| markdown(text)));
        blocks.join("\n\n") + "\n"
    }

    /// The header and rows alone, with numbers in full.
    pub fn to_csv(&self) -> String {
        let field = |cell: &Cell| cell.value.map_or_else(|| inert(&cell.text), |value| value.to_string());
        let mut writer = csv::Writer::from_writer(Vec::new());
        let header = self.columns.iter().map(|column| inert(&column.name)).collect();
        for record in
            [header].into_iter().chain(self.rows.iter().map(|row| row.iter().map(field).collect::<Vec<_>>()))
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

    fn holding(text: &str) -> Table {
        let mut table = Table::new("", &["name", ">time"]);
        table.rows.push(vec![text.into(), Cell::figure(Some(1.23456))]);
        table
    }

    #[test]
    fn names_stay_text_in_every_format() {
        assert_eq!(holding("=cmd(),\"x\"").to_csv(), "name,time\n\"'=cmd(),\"\"x\"\"\",1.23456\n");
        assert!(holding("a|<b>*c*\nd").to_markdown().contains(r"| a\|\<b\>\*c\*\\nd | 1.23 |"));
        assert!(!holding("\x1b[2J").to_terminal().contains('\x1b'));
    }

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(
            [0.0, 0.01234, 9.876, 98.76, 98765.4].map(figure),
            ["0", "0.0123", "9.88", "98.8", "98765"]
        );
    }
}
