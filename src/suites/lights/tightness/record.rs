//! The record that `vkarms tightness` prints and saves.

use serde::{Deserialize, Serialize};

use crate::results::{Case, Envelope};

/// One run of `tightness`. Its figures are counted on the CPU, in f64.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Tightness {
    /// The run's date and its problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// For each case, a row for each test and then a row for the exact count.
    pub results: Vec<Admitted>,
}

crate::results::reads_as!(Tightness, envelope: Envelope);

impl Tightness {
    /// Whether every test admitted every pair that is known to be lit.
    pub fn nothing_missed(&self) -> bool {
        self.results.iter().all(|row| row.missed_pairs == 0)
    }
}

/// The pairs of a light and a cell that one test admits, with Format A's cap. Figures are medians
/// over the case's scenes, each taken by itself, so points and spots need not add up to `pairs`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Admitted {
    /// The case, which names the scenes and their grid.
    pub case: Case,
    /// The first arm that uses the test, or `exact`.
    pub test: String,
    /// The test in a few words.
    pub description: String,
    /// Pairs with a point light.
    pub point_pairs: f64,
    /// Pairs with a spot light.
    pub spot_pairs: f64,
    /// All pairs.
    pub pairs: f64,
    /// The fewest and the most pairs in any scene.
    pub pairs_range: [f64; 2],
    /// `pairs` as a multiple of the exact count, if anything is lit.
    pub times_exact: Option<f64>,
    /// The lights in the cell of the average pixel of a ground plane, if the camera sees it.
    pub lights_per_pixel: Option<f64>,
    /// Lit pairs that the test rejects, summed over the scenes. Anything but 0 is a fault.
    pub missed_pairs: u64,
}

impl Admitted {
    /// The `test` of the row that counts the pairs which are really lit.
    pub(crate) const EXACT: &str = "exact";
}
