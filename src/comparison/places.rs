//! Cuts runs into one part for each place, and decides which parts of two runs are compared.

use std::ops::Deref;

use indexmap::IndexSet;

use super::stats_view::StatsView;
use super::{Thresholds, pipelines, times};
use crate::results::{Bench, Diff, Envelope, Problem, add_new};

/// A kind of record that can be compared with another of its kind.
pub trait ComparableRun: Deref<Target = Envelope> + Sized {
    /// The names of its places, in the order in which they were given. A run without `--on` has none.
    fn named_places(&self) -> Vec<&str>;

    /// A copy with only what ran in one place, and the problems that concern all places.
    fn part_on(&self, place: Option<&str>) -> Self;

    /// Compares two runs, each of which is in one place.
    fn compare(old: &Self, new: &Self, thresholds: &Thresholds) -> Diff;
}

impl ComparableRun for StatsView<'_> {
    fn named_places(&self) -> Vec<&str> {
        let of_targets = self.targets.iter().map(|target| target.on.as_deref());
        let of_rows = self.pipelines.iter().map(|row| row.on.as_deref());
        distinct_places(of_targets.chain(of_rows), &self.envelope)
    }

    fn part_on(&self, place: Option<&str>) -> Self {
        Self {
            envelope: envelope_on(&self.envelope, place),
            targets: copies_of(&self.targets, |target| target.on.as_deref() == place),
            pipelines: copies_of(&self.pipelines, |row| row.on.as_deref() == place),
            ..*self
        }
    }

    fn compare(old: &Self, new: &Self, thresholds: &Thresholds) -> Diff {
        let mut diff = Diff::default();
        pipelines::compare_stats(&mut diff, old, new, thresholds);
        diff
    }
}

impl ComparableRun for Bench {
    fn named_places(&self) -> Vec<&str> {
        distinct_places(self.results.iter().map(|result| result.on.as_deref()), &self.envelope)
    }

    fn part_on(&self, place: Option<&str>) -> Self {
        let results = copies_of(&self.results, |result| result.on.as_deref() == place);
        let device = results.first().map_or(&self.device, |result| self.device_of(result));
        Self {
            device: device.clone(),
            envelope: envelope_on(&self.envelope, place),
            conditions: self.conditions.clone(),
            results,
            targets: copies_of(&self.targets, |target| target.on.as_deref() == place),
            pipelines: copies_of(&self.pipelines, |row| row.on.as_deref() == place),
            ..Self::default()
        }
    }

    fn compare(old: &Self, new: &Self, thresholds: &Thresholds) -> Diff {
        let mut diff = Diff::default();
        diff.compare_devices(&old.device, &new.device);
        times::compare_arms(&mut diff, old, new, thresholds);
        pipelines::compare_benches(&mut diff, old, new, thresholds);
        diff
    }
}

/// The places that have results, and then those that have only problems.
fn distinct_places<'a>(
    with_results: impl Iterator<Item = Option<&'a str>>,
    envelope: &'a Envelope,
) -> Vec<&'a str> {
    let with_problems = envelope.errors.iter().chain(&envelope.skipped).map(Problem::place);
    let places: IndexSet<&str> = with_results.chain(with_problems).flatten().collect();
    places.into_iter().collect()
}

fn copies_of<T: Clone>(items: &[T], is_wanted: impl Fn(&&T) -> bool) -> Vec<T> {
    items.iter().filter(is_wanted).cloned().collect()
}

fn envelope_on(envelope: &Envelope, place: Option<&str>) -> Envelope {
    let concerns_place = |problem: &&Problem| problem.place().is_none() || problem.place() == place;
    Envelope {
        errors: copies_of(&envelope.errors, concerns_place),
        skipped: copies_of(&envelope.skipped, concerns_place),
        ..Envelope::default()
    }
}

/// Compares two runs place by place.
pub fn compare_runs<Run: ComparableRun>(old: &Run, new: &Run, thresholds: &Thresholds) -> Diff {
    let old_places = old.named_places();
    let new_places = new.named_places();
    if old_places.len() <= 1 && new_places.len() <= 1 {
        return Run::compare(old, new, thresholds);
    }

    let mut diff = Diff::default();
    let mut pairs: Vec<[Option<&str>; 2]> = Vec::new();
    for &place in new_places.iter().filter(|place| old_places.contains(place)) {
        pairs.push([Some(place); 2]);
    }
    // A run in one place, which the other run does not name, is compared with the other's first.
    if pairs.is_empty() && old_places.len().min(new_places.len()) <= 1 {
        pairs.push([old_places.first().copied(), new_places.first().copied()]);
    }

    for &[old_place, new_place] in &pairs {
        let part = Run::compare(&old.part_on(old_place), &new.part_on(new_place), thresholds);
        add_part(&mut diff, part, new_place.or(old_place).unwrap_or_default());
    }
    for (side, run, places) in [(0, "old", old_places), (1, "new", new_places)] {
        for place in places
            .into_iter()
            .filter(|&place| pairs.iter().all(|pair| pair[side] != Some(place)))
        {
            diff.warn(format!("only the {run} run has the place {place}, so its rows were not compared"));
            diff.leave_uncompared(format!("the place {place}"), format!("only the {run} run has it"));
        }
    }
    diff
}

/// Adds the comparison of one place to that of the whole runs. The place's name goes after each row's and target's.
fn add_part(diff: &mut Diff, mut part: Diff, place: &str) {
    let mut names: Vec<&mut String> = Vec::new();
    names.extend(part.changes.iter_mut().map(|change| &mut change.name));
    names.extend(part.fixed.iter_mut().chain(&mut part.added).chain(&mut part.removed));
    names.extend(part.same_figures.iter_mut().map(|row| &mut row.name));
    names.extend(part.uncompared.iter_mut().map(|row| &mut row.name));
    names.extend(part.matched.iter_mut().map(|row| &mut row.name));
    names.extend(part.statistics.iter_mut().map(|total| &mut total.target));
    names.extend(part.unsummed.iter_mut().map(|statistic| &mut statistic.target));
    names.extend(part.one_sided.iter_mut().map(|statistic| &mut statistic.target));
    names.extend(part.in_every_row.iter_mut().map(|change| &mut change.target));
    for name in names {
        *name += &format!(", on {place}");
    }

    diff.compared += part.compared;
    for total in &part.totals {
        diff.total_mut(total.name).add(total);
    }
    diff.warnings
        .extend(part.warnings.iter().map(|warning| format!("on {place}, {warning}")));
    add_new(&mut diff.drivers, part.drivers);
    diff.changes.append(&mut part.changes);
    diff.fixed.append(&mut part.fixed);
    diff.added.append(&mut part.added);
    diff.removed.append(&mut part.removed);
    diff.same_figures.append(&mut part.same_figures);
    diff.uncompared.append(&mut part.uncompared);
    diff.matched.append(&mut part.matched);
    diff.statistics.append(&mut part.statistics);
    diff.unsummed.append(&mut part.unsummed);
    diff.one_sided.append(&mut part.one_sided);
    diff.in_every_row.append(&mut part.in_every_row);
}
