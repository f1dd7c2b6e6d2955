//! One cell of a table, and the ways to make one from a number.

use serde::Serialize;

use super::{figure, percent};

/// The text of a cell, with the number behind it. The default cell is empty.
#[derive(Clone, Debug, Default, PartialEq, Serialize)]
pub struct Cell {
    /// What the reader sees. It is empty for an unknown value.
    pub text: String,
    /// The exact number that the text shows, for sorting and for CSV.
    pub value: Option<f64>,
    /// The key by which a page sorts a cell that is not a plain number, such as an interval. CSV gets the text.
    pub order: Option<f64>,
    pub tone: Option<Tone>,
    /// A link name of the view of source to which an HTML page links the cell.
    pub link: Option<String>,
}

/// Why a cell stands out. Its text says so too, for readers without colour.
#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Tone {
    Good,
    Poor,
    Wrong,
    /// The cell only says why it has no figure, and must not hide the cells that have one.
    Muted,
}

impl Cell {
    /// A number in the given format, or an empty cell for `None`.
    pub fn number(value: Option<f64>, format: impl FnOnce(f64) -> String) -> Self {
        Self { text: value.map(format).unwrap_or_default(), value, ..Self::default() }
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
        Self::number(value, percent)
    }

    /// Text that sorts by a number.
    pub fn ordered(text: impl Into<String>, order: f64) -> Self {
        Self { text: text.into(), order: Some(order), ..Self::default() }
    }

    /// Text that may be a number.
    pub fn parsed(text: String) -> Self {
        let value = text.parse().ok().filter(|value: &f64| value.is_finite());
        Self { value, text, ..Self::default() }
    }

    /// Gives the cell a tone if `applies` is true, and otherwise leaves it as it is.
    pub fn toned(self, tone: Tone, applies: bool) -> Self {
        if applies { Self { tone: Some(tone), ..self } } else { self }
    }
}

impl<T: Into<String>> From<T> for Cell {
    fn from(text: T) -> Self {
        Self { text: text.into(), ..Self::default() }
    }
}
