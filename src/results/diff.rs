//! What `diff` finds.

use std::collections::BTreeMap;
use std::sync::Arc;

use serde::Serialize;

use super::SavedListing;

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
    /// The names of the old and the new place, if two places of one result were compared.
    pub places: Option<[String; 2]>,
    /// Each of the driver's own statistics, summed over the rows of each target as `totals` are.
    pub statistics: Vec<StatisticTotal>,
    /// The statistics that have no sum or direction, such as the subgroup size, if they differ in any row.
    pub unsummed: Vec<UnsummedStatistic>,
    /// The statistics that only the old or only the new driver gives.
    pub one_sided: Vec<OneSidedStatistic>,
    /// The figures that moved alike in every row of a target. They are left out of `changes`, unless they regressed.
    pub in_every_row: Vec<UniformChange>,
    /// The rows whose module or machine code changed, while their figures did not.
    pub same_figures: Vec<SameFigures>,
    /// What has no figures to compare, and does not fail the comparison.
    pub uncompared: Vec<Uncompared>,
    /// The `VkDriverId` of each driver whose figures were compared. Two drivers may mean different things by one name.
    #[serde(skip)]
    pub(crate) drivers: Vec<Option<i32>>,
    /// Every row of statistics that both results have.
    #[serde(skip)]
    pub(crate) matched: Vec<MatchedRow>,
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
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The name of the row.
    pub name: String,
    /// The row's file or built-in kernel. For an arm, it is the suite and the arm.
    pub file: String,
    /// Whether the change fails the comparison.
    pub regression: bool,
    /// The figures that changed, in units common to all drivers.
    pub figures: Vec<Figure>,
    /// The driver's own statistics that changed.
    pub statistics: Vec<StatisticChange>,
    /// Why it fails with no figures to show, as when it became an error.
    pub error: Option<String>,
    /// Whether the error concerns something that the old result has no row for.
    #[serde(skip)]
    pub(crate) is_new: bool,
    /// Whether an earlier row has the same figures, since the driver merged the two stages.
    #[serde(skip)]
    pub(crate) is_repeat: bool,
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
    /// Its sums, which read as the total's own fields.
    #[serde(flatten)]
    pub sums: Sums,
}

super::reads_as!(Total, sums: Sums);

/// The sums of one figure or statistic, and the rows in which it moved.
#[derive(Clone, Copy, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Sums {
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
    /// How many of `rows` changed in any figure.
    pub changed_rows: usize,
    /// Its sum before, over those rows.
    pub changed_old: f64,
    /// Its sum after, over those rows.
    pub changed_new: f64,
    /// Whether it moved in a way that [`Diff::in_every_row`] does not cover.
    #[serde(skip)]
    pub(crate) has_own_moves: bool,
}

impl Sums {
    /// Adds the sums of other rows.
    pub(crate) fn add(&mut self, other: &Self) {
        self.rows += other.rows;
        self.old += other.old;
        self.new += other.new;
        self.helped += other.helped;
        self.hurt += other.hurt;
        self.changed_rows += other.changed_rows;
        self.changed_old += other.changed_old;
        self.changed_new += other.changed_new;
        self.has_own_moves |= other.has_own_moves;
    }
}

/// Which way a statistic improves.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub enum Better {
    /// As for instructions.
    Less,
    /// As for resident waves.
    More,
}

/// One of the driver's own statistics of one row, before and after.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatisticChange {
    /// The new driver's name for it.
    pub name: Arc<str>,
    /// The value in the old result.
    pub old: f64,
    /// The value in the new result.
    pub new: f64,
    /// Whether it got worse, if it has a direction.
    pub hurt: Option<bool>,
    /// As in [`StatisticTotal::figure`].
    #[serde(skip)]
    pub(crate) figure: Option<&'static str>,
}

/// One of the driver's own statistics over the rows of one target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct StatisticTotal {
    /// The target.
    pub target: String,
    /// The new driver's name for the statistic.
    pub name: String,
    /// Which way it improves.
    pub better: Better,
    /// The name of the [`Figure`] that is made from it, if any is.
    pub figure: Option<&'static str>,
    /// Its sums, which read as the total's own fields.
    #[serde(flatten)]
    pub sums: Sums,
}

super::reads_as!(StatisticTotal, sums: Sums);

/// A statistic with no sum or direction, which differs in some rows of one target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UnsummedStatistic {
    /// The target.
    pub target: String,
    /// The new driver's name for the statistic.
    pub name: String,
    /// The rows in which it differs.
    pub rows: usize,
}

/// A statistic that some rows of one target have in only one of the results.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct OneSidedStatistic {
    /// The target.
    pub target: String,
    /// The driver's name for the statistic.
    pub name: String,
    /// Whether the result that has it is the new one.
    pub is_new: bool,
    /// Its sum over those rows, unless it has no direction.
    pub sum: Option<f64>,
}

/// A figure or statistic that moved by the same amount in every row of one target.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct UniformChange {
    /// The target.
    pub target: String,
    /// The driver's name for it, or else as in [`Figure::name`].
    pub name: String,
    /// The new value less the old.
    pub difference: f64,
    /// The old value, if that is the same in every row too.
    pub old: Option<f64>,
}

/// A row whose figures stayed as they were, although its code changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct SameFigures {
    /// The name of the row.
    pub name: String,
    /// As in [`Change::file`].
    pub file: String,
    /// Whether the SPIR-V changed. If not, the driver made other machine code from the same module.
    pub module_changed: bool,
    /// The constants that the new run left at their defaults. Other values may reach the code that changed.
    pub default_constants: BTreeMap<String, String>,
}

/// A shader or arm that has no figures to compare.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Uncompared {
    /// The name of the row.
    pub name: String,
    /// Why it has none.
    pub reason: String,
}

/// A row that both results have, with what is needed to find its machine code.
#[derive(Clone, Debug)]
pub(crate) struct MatchedRow {
    pub name: String,
    pub target: String,
    /// The shader's path as each run was given it, the old one first.
    pub paths: [String; 2],
    /// The listings that each run saved, the old ones first.
    pub listings: [Vec<SavedListing>; 2],
}
