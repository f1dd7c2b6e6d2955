//! One cell: its text, and what lies behind it.

use serde::Serialize;

use super::figure;

#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Cell {
    /// Empty for an unknown value.
    pub text: String,
    /// The number that the text spells, for sorting and for CSV.
    pub value: Option<f64>,
    /// Where text that is more than a number sorts, such as an interval.
    pub order: Option<f64>,
    pub tone: Option<Tone>,
}

/// Why a cell stands out. Its text says so too, for readers without colour.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Good,
    Poor,
    Wrong,
}

impl Cell {
    /// A number with its own spelling, or an empty cell.
    pub fn number(value: Option<f64>, spell: impl FnOnce(f64) -> String) -> Self {
        Self { text: value.map(spell).unwrap_or_default(), value, ..Self::default() }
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

    /// Text that sorts by a number.
    pub fn ordered(text: impl Into<String>, order: f64) -> Self {
        Self { text: text.into(), order: Some(order), ..Self::default() }
    }

    /// Text that may be a number.
    pub fn parsed(text: String) -> Self {
        Self { value: text.parse().ok().filter(|value: &f64| value.is_finite()), text, ..Self::default() }
    }

    pub fn toned(self, tone: Tone, applies: bool) -> Self {
        Self { tone: applies.then_some(tone).or(self.tone), ..self }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
