//! Formats measurements, and chooses the unit in which readers see them.

use serde::Serialize;

use super::Table;

/// A unit in which measurements are stored. They may be shown in a larger one.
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

    /// The unit's own name, and then the names of larger units, each 1,000 times the one before.
    fn names(self) -> &'static [&'static str] {
        match self {
            Self::Microseconds => &["µs", "ms", "s"],
            // Bandwidth is quoted in GB/s, however large.
            Self::GigabytesPerSecond => &["GB/s"],
            Self::MegaitemsPerSecond => &["M items/s", "G items/s", "T items/s"],
            Self::GigaflopsPerSecond => &["GFLOP/s", "TFLOP/s", "PFLOP/s"],
        }
    }

    /// Chooses the unit that suits the geometric middle of the positive values. Returns its name, and its size in
    /// this unit: microseconds around 2,500 give `("ms", 1000.0)`.
    pub fn suiting(self, values: impl IntoIterator<Item = f64>) -> (&'static str, f64) {
        let exponents: Vec<f64> = values.into_iter().filter(|value| *value > 0.0).map(f64::log10).collect();
        let lowest = exponents.iter().copied().reduce(f64::min).unwrap_or(0.0);
        let highest = exponents.iter().copied().reduce(f64::max).unwrap_or(0.0);

        let thousands = (lowest.midpoint(highest) / 3.0) as usize;
        let index = thousands.min(self.names().len() - 1);
        (self.names()[index], 1000f64.powi(index as i32))
    }
}

/// Formats a measurement to three significant digits, or as a whole number if it has more digits than that.
pub fn figure(value: f64) -> String {
    let decimals = if value == 0.0 { 0.0 } else { 2.0 - value.abs().log10().floor() };
    if decimals > 6.0 { format!("{value:.2e}") } else { format!("{value:.*}", decimals.max(0.0) as usize) }
}

/// Formats a share as a whole percentage: 0.25 gives `25%`.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}

/// Shows each column of measurements in a unit that suits it. All the columns of one quantity get the same unit, so
/// that they can be compared. Only headings and texts change, not the cells' values.
pub(super) fn rescale(table: &mut Table) {
    for unit in Unit::ALL {
        let indices: Vec<usize> = (0..table.columns.len())
            .filter(|&index| table.columns[index].unit == Some(unit))
            .collect();
        let values = indices
            .iter()
            .flat_map(|&index| table.cells(index))
            .filter_map(|cell| cell.value);
        let (unit_name, unit_size) = unit.suiting(values);

        for index in indices {
            let column = &mut table.columns[index];
            if let Some(quantity) = column.name.strip_suffix(unit.names()[0]) {
                column.name = format!("{quantity}{unit_name}");
            }
            for row in &mut table.rows {
                let cell = &mut row[index];
                cell.text = cell.value.map(|value| figure(value / unit_size)).unwrap_or_default();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::table::{ColumnRole, markdown};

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
        let page = table.for_page().markdown_grid(markdown);
        assert!(page.starts_with("| p10 ms | TFLOP/s |") && page.contains("| 2.50 | 40.0 |"), "{page}");
        assert!(table.to_csv().starts_with("p10 µs,GFLOP/s\n2500,40000\n"));
        assert_eq!(Unit::Microseconds.suiting([5.0, 12_000.0]).0, "µs");
    }
}
