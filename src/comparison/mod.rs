//! Compares two results, or two places of one, and decides whether any change is a regression. It needs no device.
//! `docs/gate.md` has the rules.

// A row is one compiled shader, or one arm in one case. `places` cuts each run into the parts that are compared.
// `pipelines` matches their rows of statistics, and `times` their arms. Before that, `renaming` and `paths` work out
// which targets and files of the two runs are the same, and `keys` what matches a row to a row. `rows` compares two
// rows that match, with `figures`, `statistics` and `uniform`. All of them write into the `Diff` through the methods in
// `changes`.
mod changes;
mod figures;
mod keys;
mod omissions;
mod paths;
mod pipelines;
mod places;
mod renaming;
mod rows;
mod statistics;
mod stats_view;
mod times;
mod uniform;

use self::places::ComparableRun;
use self::stats_view::StatsView;
use crate::results::{Diff, Document, Stats};
use crate::words::listed;
use crate::{Error, Result};

/// How much worse a row may get before it is a regression.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Thresholds {
    /// Fail if a row's registers grow by more than this percentage. Default: no limit.
    pub max_register_growth: Option<f64>,
    /// Fail if a row's code grows by more than this percentage. Default: no limit.
    pub max_code_growth: Option<f64>,
    /// Fail if a row's scratch for each thread grows by more than this many bytes.
    pub max_scratch_growth: u64,
    /// Fail if a row spills more than this many further registers.
    pub max_spill_growth: u64,
    /// Fail if a row's occupancy falls by more than this many percentage points.
    pub max_occupancy_drop: f64,
    /// Fail on a CPU driver's times too, as giving --max-slowdown does.
    pub cpu_times: bool,
    /// Fail if an arm slows by more than this percentage, and by more than the noise.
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

/// Compares two results of `stats`, two of `capture`, or two of `bench`, `verify` or `profile`.
pub fn diff(old: &Document, new: &Document, thresholds: &Thresholds) -> Result<Diff> {
    use Document::{Bench, Capture, Profile, Stats, Verify};

    let diff = match (old, new) {
        (Stats(old), Stats(new)) => {
            places::compare_runs(&StatsView::of(old), &StatsView::of(new), thresholds)
        }
        (Capture(old), Capture(new)) => {
            places::compare_runs(&StatsView::of(&old.stats()), &StatsView::of(&new.stats()), thresholds)
        }
        (Bench(old) | Verify(old) | Profile(old), Bench(new) | Verify(new) | Profile(new)) => {
            places::compare_runs(old, new, thresholds)
        }
        _ => {
            return Err(Error::Input(
                "only two results of `stats`, two of `bench` or two of `capture` can be compared".into(),
            ));
        }
    };
    Ok(finish(diff, old.envelope().stopped.as_deref(), new.envelope().stopped.as_deref()))
}

/// Compares two places of one result of `stats`, `bench` or `verify`. `names` has the old place and then the new, and
/// is needed only if the result has more than two.
pub fn diff_places(run: &Document, names: Option<[&str; 2]>, thresholds: &Thresholds) -> Result<Diff> {
    match run {
        Document::Stats(record) => compare_chosen_places(&StatsView::of(record), names, thresholds),
        Document::Bench(record) | Document::Verify(record) | Document::Profile(record) => {
            compare_chosen_places(record, names, thresholds)
        }
        _ => Err(Error::Input(format!("a result of `{}` has no places to compare", run.command()))),
    }
}

/// Compares each later place of a run with its first. A run in one place has no comparisons.
pub fn with_first_place(record: &Stats) -> Vec<Diff> {
    let record = &StatsView::of(record);
    let places = record.named_places();
    let Some((first, later)) = places.split_first() else { return Vec::new() };
    let thresholds = Thresholds::default();
    later
        .iter()
        .map(|place| compare_places(record, [first, place], &thresholds))
        .collect()
}

fn compare_chosen_places(
    run: &impl ComparableRun,
    names: Option<[&str; 2]>,
    thresholds: &Thresholds,
) -> Result<Diff> {
    let places = run.named_places();
    let complaint = match (names, &places[..]) {
        (_, [] | [_]) => {
            "it ran in one place, so there is nothing to compare; give an old and a new result, or \
                          two places with --on"
                .into()
        }
        (None, &[old, new]) => return Ok(compare_places(run, [old, new], thresholds)),
        (None, [first, second, ..]) => {
            format!("it has the places {}; choose two, as in --places {first},{second}", listed(&places))
        }
        (Some(names), _) => match names.iter().find(|name| !places.contains(name)) {
            Some(unknown) => format!("it has no place `{unknown}`; its places are {}", listed(&places)),
            None => return Ok(compare_places(run, names, thresholds)),
        },
    };
    Err(Error::Input(complaint))
}

fn compare_places<Run: ComparableRun>(run: &Run, [old, new]: [&str; 2], thresholds: &Thresholds) -> Diff {
    let mut diff = Run::compare(&run.part_on(Some(old)), &run.part_on(Some(new)), thresholds);
    diff.places = Some([old.into(), new.into()]);
    let stopped = run.stopped.as_deref();
    finish(diff, stopped, stopped)
}

/// Fails an incomplete comparison, and puts first what a reader must not miss.
fn finish(mut diff: Diff, old_stopped: Option<&str>, new_stopped: Option<&str>) -> Diff {
    diff.check_completeness(old_stopped, new_stopped);
    diff.changes.sort_by_key(|change| !change.regression);
    diff.warnings
        .sort_by_key(|warning| !warning.contains(changes::VARIABLES_WARNING));
    diff
}
