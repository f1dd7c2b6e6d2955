//! What `diff` finds.

use serde::Serialize;

/// The differences between two results.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The number of rows, which are pipelines and arms, that both results have.
    pub compared: usize,
    /// The rows that changed, and anything else that fails the comparison. Regressions come first.
    pub changes: Vec<Change>,
    /// The arms that were wrong or failed in the old result, and pass their checks in the new.
    pub fixed: Vec<String>,
    /// Each figure summed over the rows that have it in both. Stages that share their machine code count once.
    pub totals: Vec<Total>,
    /// Rows that only the new result has.
    pub added: Vec<String>,
    /// Rows that only the old result has.
    pub removed: Vec<String>,
    /// Differences of device, driver or options, which may be the cause of any change.
    pub warnings: Vec<String>,
}

impl Diff {
    /// Counts the rows that got worse by more than a threshold, and the other reasons to fail the comparison.
    pub fn regressions(&self) -> usize {
        self.changes.iter().filter(|change| change.regression).count()
    }

    /// The JSON that `--json` prints.
    pub fn to_json(&self) -> String {
        super::to_json(self)
    }
}

/// One pipeline or arm that changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The name of the row.
    pub name: String,
    /// Whether the change fails the comparison.
    pub regression: bool,
    /// The figures that changed.
    pub figures: Vec<Figure>,
    /// Why it fails with no figures to show, as when it became an error.
    pub error: Option<String>,
    /// Whether the error concerns something that the old result has no row for.
    #[serde(skip)]
    pub(crate) is_new: bool,
}

/// One figure of one row, before and after.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Figure {
    /// Its name in the results' JSON, or `spills`.
    pub name: &'static str,
    /// The value in the old result.
    pub old: f64,
    /// The value in the new result.
    pub new: f64,
    /// Whether it got worse.
    pub hurt: bool,
    /// Whether it got worse by more than its threshold.
    pub regression: bool,
}

/// One figure over all rows.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Total {
    /// As in [`Figure::name`].
    pub name: &'static str,
    /// The rows that have it in both results.
    pub rows: usize,
    /// Its sum before.
    pub old: f64,
    /// Its sum after.
    pub new: f64,
    /// The rows in which it got better.
    pub helped: usize,
    /// The rows in which it got worse.
    pub hurt: usize,
}
