//! How far a wrong output is from the right one.

use serde::{Deserialize, Serialize};

/// An error above this share of the largest right value is more than rounding gives, even in 16-bit floats.
const MOST_ROUNDING_ERROR: f64 = 0.1;

/// The errors of one wrong output of floats or colours, or of anything that a draw writes. The largest errors are taken over the elements that are finite
/// in both the output and the right answer.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Deviation {
    /// The name of the buffer or image.
    pub output: String,
    /// The largest difference from a right value.
    pub max_absolute_error: f64,
    /// The largest difference as a fraction of the right value, where that is not 0.
    pub max_relative_error: f64,
    /// The largest difference in units in the last place. Colours have none.
    pub max_ulp_error: Option<u64>,
    /// The largest magnitude among the right values.
    pub max_wanted: f64,
    /// The failing element that is furthest off, such as `y[3, 17]`. A NaN or an infinity comes before any number.
    pub worst: String,
    /// The worst element's place in the output's shape, as NumPy orders the axes.
    pub coordinates: Vec<u64>,
    /// The value that the arm gave for the worst element. It is text, since JSON has no NaN.
    pub got: String,
    /// The right value of the worst element.
    pub wanted: String,
    /// A `tolerance` with which this output would pass, if there is one.
    pub tolerance: Option<f64>,
    /// A `relative_tolerance` with which alone this output would pass, if there is one.
    pub relative_tolerance: Option<f64>,
    /// For the output of a draw: how many texels would be wrong if nothing were drawn.
    pub drawn: Option<u64>,
    /// For the output of a draw: the `outliers` with which `tolerance` lets it pass.
    pub outliers: Option<u64>,
    /// For the output of a draw: those two keys, as a line for the bench file.
    pub keys: Option<String>,
}

impl Deviation {
    /// Writes the sentences for the output of a draw that changes `drawn` texels.
    fn describe_draw(&self, f: &mut std::fmt::Formatter<'_>, drawn: u64) -> std::fmt::Result {
        let Self { output, worst, got, wanted, .. } = self;
        write!(f, "The worst element of `{output}` is {worst}, which is {got} and should be {wanted}. ")?;
        match &self.keys {
            Some(keys) => write!(
                f,
                "Drawing changes `{output}` in {drawn} places, and two drivers can differ that much. It would pass \
                 with `{keys}`"
            ),
            None => write!(
                f,
                "`{output}` is simply wrong: a tolerance that passed it would hardly tell it from drawing nothing"
            ),
        }
    }
}

/// Writes two or three sentences, without the last full stop.
impl std::fmt::Display for Deviation {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if let Some(drawn) = self.drawn {
            return self.describe_draw(f, drawn);
        }
        let Self { output, max_absolute_error, max_relative_error, worst, got, wanted, .. } = self;
        // If the worst element is an integer, unwritten or not finite, the errors of the others are beside the point.
        if self.tolerance.is_none() {
            write!(f, "The worst element of `{output}`")?;
        } else {
            write!(f, "The largest errors in `{output}` are {max_absolute_error:.2e} absolute")?;
            match self.max_ulp_error {
                Some(ulps) => write!(f, ", {max_relative_error:.2e} relative and {ulps} ULP")?,
                None => write!(f, " and {max_relative_error:.2e} relative")?,
            }
            write!(f, ", and its worst element")?;
        }
        write!(f, " is {worst}, which is {got} and should be {wanted}. ")?;
        if self.tolerance.is_some() && *max_absolute_error > MOST_ROUNDING_ERROR * self.max_wanted {
            write!(f, "That is too far off for rounding, so look for a mistake first. ")?;
        }
        match (self.tolerance, self.relative_tolerance) {
            (Some(absolute), Some(relative)) => {
                write!(
                    f,
                    "It would pass with `tolerance = {absolute:e}` or `relative_tolerance = {relative:e}`"
                )
            }
            (Some(absolute), None) => write!(f, "It would pass with `tolerance = {absolute:e}`"),
            (None, _) => write!(f, "No tolerance would pass that"),
        }
    }
}
