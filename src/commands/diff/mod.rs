//! What changed between two saved results, and whether any of it is a regression. Needs no device.

mod keys;
mod omissions;
mod paths;
mod pipelines;
mod tables;
mod times;

use clap::builder::ArgPredicate;
use serde::Serialize;

use crate::report::table::terminal::Screen;
use crate::results::{self, Device, Document};
use crate::{Error, Result};

/// How much worse a row may get before it is a regression.
#[derive(Clone, Debug, clap::Args)]
#[command(next_help_heading = "Thresholds")]
#[non_exhaustive]
pub struct Thresholds {
    /// Fail if a row's registers grow by more than this [default: no limit]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub max_register_growth: Option<f64>,
    /// Fail if a row's code grows by more than this [default: no limit]
    #[arg(long, value_name = "PERCENT", value_parser = percent)]
    pub max_code_growth: Option<f64>,
    /// Fail if a row's scratch for each thread grows by more than this
    #[arg(long, value_name = "BYTES", default_value_t = 0)]
    pub max_scratch_growth: u64,
    /// Fail if a row spills more than this many further registers
    #[arg(long, value_name = "N", default_value_t = 0)]
    pub max_spill_growth: u64,
    /// Fail if a row's occupancy falls by more than this many percentage points
    #[arg(long, value_name = "POINTS", value_parser = percent, default_value_t = 0.0)]
    pub max_occupancy_drop: f64,
    /// Fail on a CPU driver's times too, as giving --max-slowdown does
    #[arg(long, default_value_if("max_slowdown", ArgPredicate::IsPresent, "true"))]
    pub cpu_times: bool,
    /// Fail if an arm slows by more than this, and by more than the noise
    #[arg(long, value_name = "PERCENT", value_parser = percent, default_value_t = Self::default().max_slowdown)]
    pub max_slowdown: f64,
}

impl Default for Thresholds {
    fn default() -> Self {
        Self {
            max_register_growth: None,
            max_code_growth: None,
            max_scratch_growth: 0,
            max_spill_growth: 0,
            max_occupancy_drop: 0.0,
            cpu_times: false,
            // Clocks and temperature differ between two runs, which neither run's samples can show.
            max_slowdown: 5.0,
        }
    }
}

fn percent(text: &str) -> Result<f64, &'static str> {
    let value = text.trim().trim_end_matches('%').parse().ok();
    value
        .filter(|value: &f64| value.is_finite() && *value >= 0.0)
        .ok_or("give a percentage from 0 up, such as 2.5")
}

/// The differences between two results.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Diff {
    /// The pipelines and arms that are in both.
    pub compared: usize,
    /// Those of them that changed, and whatever else fails the gate. Regressions come first.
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

/// One pipeline or arm that changed.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Change {
    /// The row.
    pub name: String,
    /// Whether any of it is past a threshold.
    pub regression: bool,
    /// The figures that changed.
    pub figures: Vec<Figure>,
    /// Why it fails with no figures to show, as when it became an error.
    pub error: Option<String>,
    /// Whether that error is of something that the old result has no row for.
    #[serde(skip)]
    is_new: bool,
}

/// One figure of one row, before and after.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Figure {
    /// Its name in the results' JSON, or `spills`.
    pub name: &'static str,
    /// Before.
    pub old: f64,
    /// After.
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

/// Compares two results of `stats`, two of `capture`, or two of `bench` or `verify`.
pub fn diff(old: &Document, new: &Document, thresholds: &Thresholds) -> Result<Diff> {
    use Document::{Bench, Capture, Stats, Verify};
    let mut diff = Diff::default();
    let stopped = match (old, new) {
        (Stats(old), Stats(new)) => {
            pipelines::compare_stats(&mut diff, old, new, thresholds);
            [&old.stopped, &new.stopped]
        }
        (Capture(old), Capture(new)) => {
            pipelines::compare_stats(&mut diff, &old.stats(), &new.stats(), thresholds);
            [&old.stopped, &new.stopped]
        }
        (Bench(old) | Verify(old), Bench(new) | Verify(new)) => {
            diff.compare_devices(&old.device, &new.device);
            times::compare(&mut diff, old, new, thresholds);
            pipelines::compare_benches(&mut diff, old, new, thresholds);
            [&old.stopped, &new.stopped]
        }
        _ => {
            return Err(Error::Input(
                "only two results of `stats`, two of `bench` or two of `capture` can be compared".into(),
            ));
        }
    };
    diff.check_completeness(stopped);
    diff.changes.sort_by_key(|change| !change.regression);
    Ok(diff)
}

impl Diff {
    /// The rows that got worse by more than a threshold, and the other reasons to fail the gate.
    pub fn regressions(&self) -> usize {
        self.changes.iter().filter(|change| change.regression).count()
    }

    /// The JSON that `--json` prints.
    pub fn to_json(&self) -> String {
        results::to_json(self)
    }

    /// Tables for a terminal.
    pub fn to_text(&self) -> String {
        self.on(Screen::default())
    }

    pub(crate) fn on(&self, screen: Screen) -> String {
        screen.tables(&tables::of(self))
    }

    /// The same as Markdown, as for a pull request.
    pub fn to_markdown(&self) -> String {
        tables::of(self).iter().map(|table| table.to_markdown()).collect::<Vec<_>>().join("\n")
    }

    fn compare_devices(&mut self, old: &Device, new: &Device) {
        self.warn_if_different("device", &old.name, &new.name);
        self.warn_if_different("driver", &old.driver_and_version(), &new.driver_and_version());
        if let Some((old, new)) = old.queue.zip(new.queue) {
            self.warn_if_different("queue", &old.name(), &new.name());
        }
    }

    fn warn_if_different(&mut self, what: &str, old: &dyn ToString, new: &dyn ToString) {
        let (old, new) = (old.to_string(), new.to_string());
        let warning = format!("the {what} differs: {old} before, {new} now");
        if old != new && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Counts a row that is in both. Each figure comes with whether it really changed.
    fn record(&mut self, name: String, figures: impl IntoIterator<Item = (Figure, bool)>) {
        self.compared += 1;
        let changed: Vec<_> =
            figures.into_iter().filter_map(|(figure, counts)| counts.then_some(figure)).collect();
        if !changed.is_empty() {
            let regression = changed.iter().any(|figure| figure.regression);
            self.changes.push(Change { name, regression, figures: changed, error: None, is_new: false });
        }
    }

    fn add_to_totals(&mut self, figures: &[(Figure, bool)]) {
        for (figure, counts) in figures {
            let index = self.totals.iter().position(|total| total.name == figure.name).unwrap_or_else(|| {
                self.totals.push(Total { name: figure.name, ..Total::default() });
                self.totals.len() - 1
            });
            let total = &mut self.totals[index];
            total.rows += 1;
            total.old += figure.old;
            total.new += figure.new;
            if *counts {
                *(if figure.hurt { &mut total.hurt } else { &mut total.helped }) += 1;
            }
        }
    }

    fn became_error(&mut self, name: String, error: String) {
        self.compared += 1;
        self.fail(name, error).is_new = false;
    }

    fn fail(&mut self, name: String, error: String) -> &mut Change {
        self.changes.push_mut(Change {
            name,
            regression: true,
            figures: Vec::new(),
            error: Some(error),
            is_new: true,
        })
    }

    /// Fails what could pass only by accident. `stopped` says why the old and the new run ended early.
    fn check_completeness(&mut self, stopped: [&Option<String>; 2]) {
        for (which, why) in ["old", "new"].into_iter().zip(stopped) {
            self.warnings.extend(why.as_ref().map(|why| format!("the {which} run stopped early: {why}")));
        }
        if stopped[0].is_some() && !self.added.is_empty() {
            self.fail(
                "the old run".into(),
                "it stopped early, so the added rows may not be new; run it again".into(),
            );
        }
        if stopped[1].is_some() {
            let lost = std::mem::take(&mut self.removed);
            lost.into_iter().for_each(|name| self.became_error(name, "the new run stopped before it".into()));
            self.fail("the new run".into(), "it stopped early; run it again".into());
        }
        if self.compared == 0 {
            let nothing = "no row is in both results, so nothing was compared";
            self.warnings.push(nothing.into());
            self.fail(
                "the comparison".into(),
                format!("{nothing}; give both runs the same paths and targets"),
            );
        }
    }

    fn compare_subgroup_sizes(&mut self, sizes: [Option<u32>; 2]) {
        let [old, new] = sizes.map(|size| size.map_or("the default".into(), |size| size.to_string()));
        self.warn_if_different("subgroup size (--wave)", &old, &new);
    }
}
