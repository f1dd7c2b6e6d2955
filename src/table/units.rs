//! Figures, in units that suit their size.

use serde::Serialize;

use super::Table;

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
pub enum Unit {
    Microseconds,
    GigabytesPerSecond,
    MegaitemsPerSecond,
    GigaflopsPerSecond,
}

impl Unit {
    const ALL: [Self; 4] =
        [Self::Microseconds, Self::GigabytesPerSecond, Self::MegaitemsPerSecond, Self::GigaflopsPerSecond];

    /// Its own name, and then names that are each 1,000 times larger.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Microseconds => &["µs", "ms", "s"],
            // Bandwidth is quoted in GB/s, however large.
            Self::GigabytesPerSecond => &["GB/s"],
            Self::MegaitemsPerSecond => &["M items/s", "G items/s", "T items/s"],
            Self::GigaflopsPerSecond => &["GFLOP/s", "TFLOP/s", "PFLOP/s"],
        }
    }

    /// The name and size of the unit that suits the middle of these values.
    pub fn suiting(self, values: impl IntoIterator<Item = f64>) -> (&'static str, f64) {
        let powers: Vec<_> = values.into_iter().filter(|value| *value > 0.0).map(f64::log10).collect();
        let ends = [f64::min, f64::max].map(|end| powers.iter().copied().reduce(end).unwrap_or(0.0));
        let step = ((ends[0].midpoint(ends[1]) / 3.0) as usize).min(self.names().len() - 1);
        (self.names()[step], 1000f64.powi(step as i32))
    }
}

/// A measurement to three significant digits, or to the unit if it has more.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    if decimals > 6.0 { format!("{value:.2e}") } else { format!("{value:.*}", decimals.max(0.0) as usize) }
}

/// Gives all the columns of one kind the same unit, so that they can be compared.
pub(super) fn rescale(table: &mut Table) {
    for unit in Unit::ALL {
        let columns = (0..table.columns.len()).filter(|&index| table.columns[index].unit == Some(unit));
        let columns: Vec<_> = columns.into_iter().collect();
        let values = columns
            .iter()
            .flat_map(|&index| table.cells(index))
            .filter_map(|cell| cell.value);
        let (name, size) = unit.suiting(values);
        for index in columns {
            let column = &mut table.columns[index];
            if let Some(quantity) = column.name.strip_suffix(unit.names()[0]) {
                column.name = format!("{quantity}{name}");
            }
            for cell in table.rows.iter_mut().map(|row| &mut row[index]) {
                cell.text = cell.value.map(|value| figure(value / size)).unwrap_or_default();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::ColumnRole;

    #[test]
    fn figures_keep_three_digits() {
        assert_eq!(
            [0.0, 0.01234, 9.876, 98.76, 98765.4].map(figure),
            ["0", "0.0123", "9.88", "98.8", "98765"]
        );
    }

    #[test]
    fn readers_get_units_that_suit_and_spreadsheets_always_the_same() {
        let mut table = Table::over("", &[2500.0, 41_000.0]);
        table.measure(ColumnRole::Answer, "p10 µs", Unit::Microseconds, |&time| Some(time));
        table.measure(ColumnRole::Answer, "GFLOP/s", Unit::GigaflopsPerSecond, |&time| Some(1e8 / time));
        let table = table.finish();
        let page = table.for_page().to_markdown();
        assert!(page.starts_with("| p10 ms | TFLOP/s |") && page.contains("| 2.50 | 40.0 |"), "{page}");
        assert!(table.to_csv().starts_with("p10 µs,GFLOP/s\n2500,40000\n"));
        assert_eq!(Unit::Microseconds.suiting([5.0, 12_000.0]).0, "µs");
    }
}
