//! A ratio between two arms, as the cells of a table.

use crate::measure::ties::is_decisive;
use crate::results::Ratio;
use crate::table::{Cell, Tone, figure};

/// A timed arm against the baseline, in words.
pub fn comparison(ratio: Option<&Ratio>) -> Cell {
    let Some(ratio) = ratio else { return Cell::ordered("baseline", 1.0) };
    let text = match ratio.value {
        _ if ratio.interval.is_none() => "too few samples".into(),
        _ if !is_decisive(ratio) => "tie".into(),
        value if value < 1.0 => format!("{}× faster", figure(1.0 / value)),
        value => format!("{}× slower", figure(value)),
    };
    Cell::ordered(text, ratio.value).toned(Tone::Poor, is_decisive(ratio) && ratio.value > 1.0)
}

pub fn ratio_cell(ratio: Option<&Ratio>) -> Cell {
    Cell::number(ratio.map(|ratio| ratio.value), ratio_text)
}

pub fn interval_cell(ratio: Option<&Ratio>) -> Cell {
    let ends = ratio.and_then(|ratio| ratio.interval);
    ends.map(|ends| Cell::ordered(ends.map(ratio_text).join("–"), ends[0]))
        .unwrap_or_default()
}

fn ratio_text(ratio: f64) -> String {
    if (0.1..10.0).contains(&ratio) { format!("{ratio:.3}") } else { figure(ratio) }
}
