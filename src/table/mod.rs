//! A table that every output format can show. Its cells are text, and stay text in each format.

mod cell;
pub mod diagnostic;
mod fit;
mod formats;
pub mod terminal;
mod units;

use serde::Serialize;

pub use self::cell::{Cell, Tone};
pub use self::diagnostic::{Diagnostic, Quote, Severity};
pub use self::formats::{markdown, printable};
pub use self::units::{Unit, figure};

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Table {
    pub title: String,
    /// Sentences above the table: the device, the method, or an answer.
    pub lead: Vec<String>,
    pub columns: Vec<Column>,
    pub rows: Vec<Vec<Cell>>,
    /// The rows that start a new group, such as the next case.
    pub breaks: Vec<usize>,
    pub failures: Vec<FailedArm>,
    /// Findings in shaders that are no failure.
    pub diagnostics: Vec<Diagnostic>,
    /// Text to paste into a shell or a build, each with what it is.
    pub snippets: Vec<(String, String)>,
    /// Sentences below it.
    pub notes: Vec<String>,
    /// More of them, for pages and `--wide`.
    pub fine_print: Vec<String>,
    pub weight: Weight,
}

/// How much a reader needs a table.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize)]
pub enum Weight {
    /// It holds the conclusion or the advice, so a page never folds it.
    Main,
    #[default]
    Usual,
    /// It is for looking things up, so a terminal shows it only with `--wide`.
    Reference,
}

#[derive(Clone, Debug, PartialEq, Serialize)]
pub struct Column {
    pub name: String,
    pub numeric: bool,
    pub role: ColumnRole,
    /// The unit of its values, if a larger one may take its place.
    pub unit: Option<Unit>,
}

/// What a column is to its table, which decides where it is shown.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum ColumnRole {
    /// The first column, which stays in view.
    Name,
    /// What the reader came for.
    Answer,
    /// It tells apart the rows of one name. If they all share it, it is said once above the table.
    Key,
    /// Shown on a terminal if it varies and there is room. The first have the first claim.
    Detail,
    /// Shown on a terminal only with `--wide`.
    Extra,
}

/// A wrong arm.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct FailedArm {
    pub text: String,
    /// The lines that it comes from.
    pub diagnostics: Vec<Diagnostic>,
    /// A command that shows it again.
    pub command: Option<String>,
}

impl Column {
    /// A name that starts with `>` is that of a column of numbers, which is aligned to the right.
    fn new(role: ColumnRole, name: &str) -> Self {
        let bare = name.strip_prefix('>');
        Self { name: bare.unwrap_or(name).into(), numeric: bare.is_some(), role, unit: None }
    }
}

impl Table {
    /// A table to be filled row by row. Its first column is the name, and the others are answers.
    pub fn new(title: impl Into<String>, columns: &[impl AsRef<str>]) -> Self {
        let roles = [ColumnRole::Name].into_iter().chain(std::iter::repeat(ColumnRole::Answer));
        let columns = roles
            .zip(columns)
            .map(|(role, name)| Column::new(role, name.as_ref()))
            .collect();
        Self { title: title.into(), columns, ..Self::default() }
    }

    /// A table with a row for each of `items`, to be filled column by column.
    pub fn over<T>(title: impl Into<String>, items: &[T]) -> TableBuilder<'_, T> {
        let rows = vec![Vec::new(); items.len()];
        TableBuilder { items, table: Self { title: title.into(), rows, ..Self::default() } }
    }

    /// Removes the columns that have nothing in any row, except those named in `keep`.
    pub fn drop_empty_columns(&mut self, keep: &[&str]) {
        let wanted = |&index: &usize| {
            keep.contains(&self.columns[index].name.as_str())
                || self.cells(index).any(|cell| !cell.text.is_empty())
        };
        self.select(&(0..self.columns.len()).filter(wanted).collect::<Vec<_>>());
    }

    /// As a person reads it: in units that suit its figures, and with no empty column. What every row shares in
    /// the columns of these roles is said once above it.
    pub fn for_reading(&self, said_once: &[ColumnRole]) -> Self {
        let mut table = self.clone();
        table.drop_empty_columns(&[]);
        units::rescale(&mut table);
        let (shared, varying): (Vec<_>, Vec<_>) = (0..table.columns.len()).partition(|&index| {
            said_once.contains(&table.columns[index].role)
                && table.cells(index).all(|cell| cell.text == table.rows[0][index].text)
        });
        let pair = |&index: &usize| format!("{}={}", table.columns[index].name, table.rows[0][index].text);
        let pairs = shared.iter().map(pair).collect::<Vec<_>>().join(", ");
        let opening = if table.rows.len() > 1 { "Every row has" } else { "With" };
        table.lead.extend((!shared.is_empty()).then(|| format!("{opening} {pairs}.")));
        table.select(&varying);
        table
    }

    /// As a page shows it: with the answers beside the name, and the fine print among the notes.
    pub fn for_page(&self) -> Self {
        let mut table = self.for_reading(&[ColumnRole::Key]);
        let mut order: Vec<_> = (0..table.columns.len()).collect();
        order.sort_by_key(|&index| table.columns[index].role);
        table.select(&order);
        table.notes.append(&mut table.fine_print);
        table
    }

    fn cells(&self, column: usize) -> impl Iterator<Item = &Cell> {
        self.rows.iter().map(move |row| &row[column])
    }

    /// Keeps these columns, in this order.
    fn select(&mut self, columns: &[usize]) {
        self.columns = columns.iter().map(|&index| self.columns[index].clone()).collect();
        for row in &mut self.rows {
            *row = columns.iter().map(|&index| std::mem::take(&mut row[index])).collect();
        }
    }
}

pub struct TableBuilder<'a, T> {
    items: &'a [T],
    table: Table,
}

impl<'a, T> TableBuilder<'a, T> {
    pub fn items(&self) -> &'a [T] {
        self.items
    }

    pub fn column<C: Into<Cell>>(&mut self, role: ColumnRole, name: &str, cell: impl Fn(&'a T) -> C) {
        self.push(Column::new(role, name), self.items.iter().map(|item| cell(item).into()));
    }

    /// A column of measurements in `unit`.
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

    /// A column for one parameter, which holds numbers if every value is one.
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
        self.table.rows.iter_mut().zip(cells).for_each(|(row, cell)| row.push(cell));
    }

    /// Starts a new group of rows wherever two neighbours are not `together`.
    pub fn group(&mut self, together: impl Fn(&T, &T) -> bool) {
        let starts = (1..self.items.len()).filter(|&row| !together(&self.items[row - 1], &self.items[row]));
        self.table.breaks = starts.collect();
    }

    pub fn finish(self) -> Table {
        self.table
    }
}
