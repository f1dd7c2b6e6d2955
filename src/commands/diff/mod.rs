//! What changed between two saved results, and whether any of it is a regression. Needs no device.

mod keys;
mod omissions;
mod paths;
mod pipelines;
mod times;

pub use crate::results::{Change, Diff, Figure, Total};
use crate::results::{Device, Document};
use crate::{Error, Result};

/// How much worse a row may get before it is a regression.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Thresholds {
    /// Fail if a row's registers grow by more than this. Default: no limit.
    pub max_register_growth: Option<f64>,
    /// Fail if a row's code grows by more than this. Default: no limit.
    pub max_code_growth: Option<f64>,
    /// Fail if a row's scratch for each thread grows by more than this.
    pub max_scratch_growth: u64,
    /// Fail if a row spills more than this many further registers.
    pub max_spill_growth: u64,
    /// Fail if a row's occupancy falls by more than this many percentage points.
    pub max_occupancy_drop: f64,
    /// Fail on a CPU driver's times too, as giving --max-slowdown does.
    pub cpu_times: bool,
    /// Fail if an arm slows by more than this, and by more than the noise.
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
    fn compare_devices(&mut self, old: &Device, new: &Device) {
        self.warn_if_different("device", &old.name, &new.name);
        self.warn_if_different("driver", &old.driver_and_version(), &new.driver_and_version());
        if let Some((old, new)) = old.queue.zip(new.queue) {
            self.warn_if_different("queue", &old.name(), &new.name());
        }
    }

    fn warn_if_different(&mut self, what: &str, old: &dyn ToString, new: &dyn ToString) {
        let old = old.to_string();
        let new = new.to_string();
        let warning = format!("the {what} differs: {old} before, {new} now");
        if old != new && !self.warnings.contains(&warning) {
            self.warnings.push(warning);
        }
    }

    /// Counts a row that is in both. Each figure comes with whether it really changed.
    fn record(&mut self, name: String, figures: impl IntoIterator<Item = (Figure, bool)>) {
        self.compared += 1;
        let changed: Vec<_> = figures
            .into_iter()
            .filter_map(|(figure, counts)| counts.then_some(figure))
            .collect();
        if !changed.is_empty() {
            let regression = changed.iter().any(|figure| figure.regression);
            self.changes
                .push(Change { name, regression, figures: changed, error: None, is_new: false });
        }
    }

    fn add_to_totals(&mut self, figures: &[(Figure, bool)]) {
        for (figure, counts) in figures {
            let index = self
                .totals
                .iter()
                .position(|total| total.name == figure.name)
                .unwrap_or_else(|| {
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
            self.warnings
                .extend(why.as_ref().map(|why| format!("the {which} run stopped early: {why}")));
        }
        if stopped[0].is_some() && !self.added.is_empty() {
            self.fail(
                "the old run".into(),
                "it stopped early, so the added rows may not be new; run it again".into(),
            );
        }
        if stopped[1].is_some() {
            let lost = std::mem::take(&mut self.removed);
            lost.into_iter()
                .for_each(|name| self.became_error(name, "the new run stopped before it".into()));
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
