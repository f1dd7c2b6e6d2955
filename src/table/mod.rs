//! A table with the sentences around it, independent of any output format.
//!
//! Reports fill a [`Table`], row by row or through a [`TableBuilder`]. [`terminal`] prints it, and `formats` writes it
//! as Markdown or CSV. Every format escapes the cells, so that a user's names cannot become markup or commands.

mod cell;
pub mod diagnostic;
mod fit;
mod formats;
pub mod terminal;
mod units;

use serde::Serialize;

pub use self::cell::{Cell, Tone};
pub use self::diagnostic::{Diagnostic, Quote, QuotedLine, Severity};
pub use self::formats::{markdown, printable};
pub use self::units::{Unit, figure, percent};

/// Rows and columns, with what is said above and below them. A table may have only sentences, and no rows.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Table {
    pub title: String,
    /// Sentences above the table: the device, the method, or an answer.
    pub lead: Vec<String>,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// The indices of the rows that start a new group, such as the next case, in ascending order.
    pub breaks: Vec<usize>,
    /// The wrong arms, which are described below the rows.
    pub failures: Vec<FailedArm>,
    /// Findings in shaders that make no arm wrong, such as accepted hazards. An HTML page shows them in its views of
    /// source instead.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
    /// Pairs of a label and some text to paste into a shell or a build.
    pub snippets: Vec<(String, String)>,
    /// Sentences below the table.
    pub notes: Vec<String>,
    /// Further notes, which only pages and `--wide` show.
    pub fine_print: Vec<String>,
    pub weight: Weight,
}

/// How much a reader needs a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Weight {
    /// The table holds the conclusion or the advice, so a page never folds it.
    Main,
    /// A terminal prints the table, and a page folds it if it is long.
    #[default]
    Usual,
    /// The table is for looking things up, so a terminal shows it only with `--wide`.
    Reference,
}

/// The heading of a column, and how its cells are shown.
#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Column {
    pub name: String,
    /// Whether the cells are numbers, which are aligned to the right.
    pub numeric: bool,
    pub role: ColumnRole,
    /// The unit of its values, if a larger one may take its place.
    pub unit: Option<Unit>,
}

/// The purpose of a column, which decides where it is shown. The variants go from most to least important.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnRole {
    /// The first column, which stays in view.
    Name,
    /// What the reader came for.
    Answer,
    /// A column that tells apart rows of the same name. A value that all rows share is said once above the table.
    Key,
    /// Shown on a terminal if it varies and there is room. Earlier columns get the room first.
    Detail,
    /// Shown on a terminal only with `--wide`.
    Extra,
}

/// The description of an arm that gave a wrong output or failed.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FailedArm {
    pub text: String,
    /// The hazards behind the failure, with their source lines. An HTML page shows them in its views of source instead.
    #[serde(skip)]
    pub diagnostics: Vec<Diagnostic>,
    /// A line that stands before the diagnostics, if they are only the first few.
    #[serde(skip)]
    pub diagnostics_lead: Option<String>,
    /// A link name of the view of source that has the hazards.
    pub link: Option<String>,
    /// A command that reproduces the failure.
    pub command: Option<String>,
}

impl Column {
    /// A `>` before the name, as in `>registers`, marks a column of numbers. It is not shown.
    pub fn new(role: ColumnRole, name: &str) -> Self {
        let unmarked = name.strip_prefix('>');
        Self { name: unmarked.unwrap_or(name).into(), numeric: unmarked.is_some(), role, unit: None }
    }
}

impl Table {
    /// A table to be filled row by row. Its first column has the role `Name`, and the others `Answer`. A `>` before a
    /// column's name marks it as numeric.
    pub fn new(title: impl Into<String>, column_names: &[impl AsRef<str>]) -> Self {
        let mut columns = Vec::new();
        for name in column_names {
            let role = if columns.is_empty() { ColumnRole::Name } else { ColumnRole::Answer };
            columns.push(Column::new(role, name.as_ref()));
        }
        Self { title: title.into(), columns, ..Self::default() }
    }

    /// A table with a row for each of `items`, to be filled column by column.
    pub fn over<T>(title: impl Into<String>, items: &[T]) -> TableBuilder<'_, T> {
        let rows = vec![Vec::new(); items.len()];
        TableBuilder { items, table: Self { title: title.into(), rows, ..Self::default() } }
    }

    /// Removes the columns that have nothing in any row, except those named in `keep`.
    pub fn drop_empty_columns(&mut self, keep: &[&str]) {
        let is_wanted = |&index: &usize| {
            keep.contains(&self.columns[index].name.as_str())
                || self.cells(index).any(|cell| !cell.text.is_empty())
        };
        let wanted: Vec<usize> = (0..self.columns.len()).filter(is_wanted).collect();
        self.select_columns(&wanted);
    }

    /// A copy for people to read, with no empty columns and in units that suit the figures. A column that has one of
    /// the roles `said_once`, and the same text in every row, is replaced by a sentence above the table.
    fn for_reading(&self, said_once: &[ColumnRole]) -> Self {
        let mut table = self.clone();
        table.drop_empty_columns(&[]);
        units::rescale(&mut table);

        let mut shared_values = Vec::new();
        let mut kept = Vec::new();
        for (index, column) in table.columns.iter().enumerate() {
            // A table with no rows has no columns left, so there is a first row.
            let first = &table.rows[0][index].text;
            if said_once.contains(&column.role) && table.cells(index).all(|cell| cell.text == *first) {
                shared_values.push(format!("{}={first}", column.name));
            } else {
                kept.push(index);
            }
        }

        if !shared_values.is_empty() {
            let opening = if table.rows.len() > 1 { "Every row has" } else { "With" };
            table.lead.push(format!("{opening} {}.", shared_values.join(", ")));
        }
        table.select_columns(&kept);
        table
    }

    /// A copy for a page, with its columns in the order of their roles and its fine print among the notes.
    pub fn for_page(&self) -> Self {
        let mut table = self.for_reading(&[ColumnRole::Key]);
        let mut order: Vec<_> = (0..table.columns.len()).collect();
        order.sort_by_key(|&index| table.columns[index].role);
        table.select_columns(&order);
        table.notes.append(&mut table.fine_print);
        table
    }

    /// The cells of one column, from the top.
    fn cells(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| &row[column])
    }

    /// Keeps the columns with these indices, in this order.
    fn select_columns(&mut self, columns: &[usize]) {
        self.columns = columns.iter().map(|&index| self.columns[index].clone()).collect();
        for row in &mut self.rows {
            *row = columns.iter().map(|&index| std::mem::take(&mut row[index])).collect();
        }
    }
}

/// Fills a table column by column. Each column is a function from an item to its cell.
pub struct TableBuilder<'a, T> {
    items: &'a [T],
    table: Table,
}

impl<'a, T> TableBuilder<'a, T> {
    /// The items, one for each row.
    pub fn items(&self) -> &'a [T] {
        self.items
    }

    /// Adds a column. A `>` before its name marks it as numeric.
    pub fn column<C: Into<Cell>>(&mut self, role: ColumnRole, name: &str, cell: impl Fn(&'a T) -> C) {
        self.push(Column::new(role, name), self.items.iter().map(|item| cell(item).into()));
    }

    /// Adds a column of measurements in `unit`. Readers may be shown them in a larger unit.
    pub fn measure(
        &mut self,
        role: ColumnRole,
        name: &str,
        unit: Unit,
        value: impl Fn(&'a T) -> Option<f64>,
    ) {
        let column = Column { name: name.into(), numeric: true, role, unit: Some(unit) };
        self.push(column, self.items.iter().map(value).map(Cell::figure));
    }

    /// Adds a column for one parameter. It is numeric if every value is a number.
    pub fn parameter(&mut self, role: ColumnRole, name: &str, value: impl Fn(&'a T) -> Option<String>) {
        let cells: Vec<_> = self
            .items
            .iter()
            .map(|item| value(item).map(Cell::parsed).unwrap_or_default())
            .collect();
        let numeric = cells.iter().all(|cell| cell.value.is_some() || cell.text.is_empty());
        self.push(Column { name: name.into(), numeric, role, unit: None }, cells);
    }

    fn push(&mut self, column: Column, cells: impl IntoIterator<Item = Cell>) {
        self.table.columns.push(column);
        for (row, cell) in self.table.rows.iter_mut().zip(cells) {
            row.push(cell);
        }
    }

    /// Starts a new group of rows wherever two adjacent items are not `together`.
    pub fn group(&mut self, together: impl Fn(&T, &T) -> bool) {
        let starts = (1..self.items.len()).filter(|&row| !together(&self.items[row - 1], &self.items[row]));
        self.table.breaks = starts.collect();
    }

    pub fn finish(self) -> Table {
        self.table
    }
}
