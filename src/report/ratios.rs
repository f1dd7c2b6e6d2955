//! Table cells that show the ratio between two arms' times.

use crate::measure::ties::is_decisive;
use crate::results::Ratio;
use crate::table::{Cell, Tone, figure};

/// Compares a timed arm with the baseline in words, such as `2.50× faster`. The baseline itself has no ratio.
pub fn comparison_cell(ratio: Option<&Ratio>) -> Cell {
    let Some(ratio) = ratio else { return Cell::ordered("baseline", 1.0) };
    let text = if ratio.interval.is_none() {
        "too few samples".into()
    } else if !is_decisive(ratio) {
        "tie".into()
    } else if ratio.value < 1.0 {
        format!("{}× faster", figure(1.0 / ratio.value))
    } else {
        format!("{}× slower", figure(ratio.value))
    };
    let is_slower = is_decisive(ratio) && ratio.value > 1.0;
    Cell::ordered(text, ratio.value).toned(Tone::Poor, is_slower)
}

/// The ratio as a number.
pub fn ratio_cell(ratio: Option<&Ratio>) -> Cell {
    Cell::number(ratio.map(|ratio| ratio.value), format_ratio)
}

/// The ratio's 95% interval, such as `0.392–0.408`.
pub fn interval_cell(ratio: Option<&Ratio>) -> Cell {
    match ratio.and_then(|ratio| ratio.interval) {
        Some([low, high]) => Cell::ordered(format!("{}–{}", format_ratio(low), format_ratio(high)), low),
        None => Cell::default(),
    }
}

fn format_ratio(ratio: f64) -> String {
    if (0.1..10.0).contains(&ratio) { format!("{ratio:.3}") } else { figure(ratio) }
}
