//! Compares the rows of statistics that match, and adds them to the changes and the totals.

use std::collections::HashSet;

use indexmap::IndexMap;

use super::Thresholds;
use super::changes::{ComparedFigure, RowLabel, RowShare};
use super::figures::compare_figures;
use super::statistics::{ComparedStatistic, PairedStatistics, StatisticReader, TargetTally};
use super::uniform::UniformChanges;
use crate::hardware;
use crate::results::{Diff, Pipeline, SameFigures, Target, add_new};

/// What is kept for the rows of one target.
#[derive(Default)]
struct TargetRows {
    /// The old and the new run's `VkDriverId`. The statistics of two drivers mean other things even where names agree.
    drivers: [Option<i32>; 2],
    /// Whether the new driver gives no statistics at all.
    lacks_statistics: bool,
    uniform: UniformChanges,
    tally: TargetTally,
}

/// Compares the matching rows of two runs, one pair after another.
pub struct RowComparer<'a> {
    thresholds: &'a Thresholds,
    reader: StatisticReader<'a>,
    targets: IndexMap<&'a str, TargetRows>,
    old_executables: MergedExecutables<'a>,
    new_executables: MergedExecutables<'a>,
}

impl<'a> RowComparer<'a> {
    /// Looks through all the pairs of an old and a new row once, for the figures that moved alike in each.
    pub fn new(
        old_targets: &[Target],
        new_targets: &'a [Target],
        thresholds: &'a Thresholds,
        pairs: impl Iterator<Item = [&'a Pipeline; 2]>,
    ) -> Self {
        let mut comparer = Self {
            thresholds,
            reader: StatisticReader::default(),
            targets: IndexMap::new(),
            old_executables: MergedExecutables::default(),
            new_executables: MergedExecutables::default(),
        };
        for Target { name, device, .. } in new_targets {
            let old_target = old_targets.iter().find(|target| target.name == *name);
            let rows = TargetRows {
                drivers: [
                    old_target.map_or(device.driver_id, |target| target.device.driver_id),
                    device.driver_id,
                ],
                lacks_statistics: !device.statistics,
                ..TargetRows::default()
            };
            comparer.targets.insert(name, rows);
        }

        for [old, new] in pairs {
            let (figures, statistics) = comparer.figures_of(old, new);
            let is_only_edited = has_module_changed(old, new) && old.driver == new.driver;
            comparer
                .target_of(new)
                .uniform
                .observe(&figures, &statistics.both, is_only_edited);
        }
        comparer
    }

    fn target_of(&mut self, row: &'a Pipeline) -> &mut TargetRows {
        self.targets.entry(&row.target).or_default()
    }

    fn figures_of(
        &mut self,
        old: &'a Pipeline,
        new: &'a Pipeline,
    ) -> (Vec<ComparedFigure>, PairedStatistics) {
        let [old_driver, new_driver] = self.target_of(new).drivers;
        let statistics =
            if old_driver == new_driver { self.reader.pair(old, new) } else { PairedStatistics::default() };
        (compare_figures(old, new, self.thresholds), statistics)
    }

    /// Compares one pair of rows.
    pub fn compare(&mut self, diff: &mut Diff, label: RowLabel, old: &'a Pipeline, new: &'a Pipeline) {
        let (mut figures, mut statistics) = self.figures_of(old, new);
        self.target_of(new).uniform.mark(&mut figures, &mut statistics.both);
        let changed_statistics: Vec<_> =
            statistics.both.iter().filter_map(ComparedStatistic::to_change).collect();

        let share = RowShare {
            adds_old: self.old_executables.count(old),
            adds_new: self.new_executables.count(new),
            has_changed: !changed_statistics.is_empty() || figures.iter().any(ComparedFigure::is_listed),
        };
        let target = self.target_of(new);
        if !target.lacks_statistics {
            add_new(&mut diff.drivers, target.drivers);
        }
        if share.adds_old || share.adds_new {
            diff.add_to_totals(&figures, share);
            target.tally.add(&statistics, share);
        }

        let module_changed = has_module_changed(old, new);
        if figures.is_empty() && statistics.both.is_empty() {
            if module_changed {
                diff.leave_uncompared(
                    label.name.clone(),
                    "its module changed, but it has no statistics".into(),
                );
            } else if !target.lacks_statistics {
                diff.leave_uncompared(label.name.clone(), "it has no statistics".into());
            }
        } else if !share.has_changed && (module_changed || has_code_changed(old, new)) {
            let RowLabel { name, file } = label.clone();
            let default_constants = new.default_constants.clone();
            diff.same_figures
                .push(SameFigures { name, file, module_changed, default_constants });
        }
        diff.add_compared_row(label, figures, changed_statistics, share);
    }

    /// Writes what concerns whole targets into the comparison.
    pub fn finish(self, diff: &mut Diff) {
        for (name, target) in self.targets {
            diff.in_every_row.extend(target.uniform.list(name));
            target.tally.finish(diff, name);
        }
    }
}

fn has_module_changed(old: &Pipeline, new: &Pipeline) -> bool {
    old.module_hash
        .as_ref()
        .zip(new.module_hash.as_ref())
        .is_some_and(|(old, new)| old != new)
}

/// Whether the driver's checksum of the machine code differs. Only RADV gives one.
fn has_code_changed(old: &Pipeline, new: &Pipeline) -> bool {
    let name = hardware::CODE_HASH_NAME;
    old.raw.get(name).zip(new.raw.get(name)).is_some_and(|(old, new)| old != new)
}

/// The executables of one run that hold several stages, and have been counted. Each such stage has a row with the whole
/// executable's figures, which must go into the totals only once.
#[derive(Default)]
struct MergedExecutables<'a>(HashSet<ExecutableKey<'a>>);

/// What the rows of one merged executable have in common.
#[derive(PartialEq, Eq, Hash)]
struct ExecutableKey<'a> {
    target: &'a str,
    variant: Option<&'a str>,
    name: Option<&'a str>,
    /// The bits of the compile time, which tell one pipeline from another of the same variant.
    compile_ms: Option<u64>,
}

impl<'a> MergedExecutables<'a> {
    /// Notes a row, and returns whether it is the first row for its machine code.
    fn count(&mut self, row: &'a Pipeline) -> bool {
        let is_merged = row.notes.iter().any(|note| note.starts_with(hardware::MERGED_NOTE_PREFIX));
        if !is_merged {
            return true;
        }
        self.0.insert(ExecutableKey {
            target: &row.target,
            variant: row.variant.as_deref(),
            name: row.executable.as_deref(),
            compile_ms: row.compile_ms.map(f64::to_bits),
        })
    }
}
