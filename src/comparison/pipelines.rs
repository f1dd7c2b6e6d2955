//! Matches the rows of statistics of two runs, and records which changed, failed, appeared or went away.

use std::borrow::Cow;
use std::collections::HashSet;

use super::changes::RowLabel;
use super::keys::{RowKey, rows_by_key};
use super::omissions::{Omissions, subject};
use super::rows::RowComparer;
use super::stats_view::StatsView;
use super::{Thresholds, renaming};
use crate::results::{Bench, Diff, MatchedRow, Pipeline, Problem, Target};

/// Compares two results of `stats`.
pub fn compare_stats(diff: &mut Diff, old: &StatsView, new: &StatsView, thresholds: &Thresholds) {
    let old = &renaming::with_new_names(old, new);
    compare_conditions(diff, old, new);

    let new_omissions = Omissions::of(new);
    let new_includes: HashSet<&String> = new.relative_includes.iter().collect();
    // The new run's problems that have been reported as the cause of a missing row, by their addresses.
    let mut reported: HashSet<*const Problem> = HashSet::new();
    compare_rows(diff, old, new, thresholds, |old_row| {
        if old_row.relative_path.as_ref().is_some_and(|path| new_includes.contains(path)) {
            return Some(
                "it had an entry point, and now has none; see that its name is spelt as before".into(),
            );
        }
        let is_live = old
            .targets
            .iter()
            .any(|target| target.name == old_row.target && !target.offline);
        let requested_target = if is_live { "live" } else { &old_row.target };
        let problem = new_omissions.explain_missing(old_row, requested_target)?;
        reported.insert(std::ptr::from_ref(problem));
        Some(problem.message.clone())
    });

    let old_omissions = Omissions::of(old);
    let is_unreported = |problem: &&Problem| !reported.contains(&std::ptr::from_ref(*problem));
    for error in new.errors.iter().filter(is_unreported) {
        // An error that the old run had too is allowed. But a target that opened in neither run fails, or else the gate
        // would pass for ever with no shader looked at.
        if error.is_of_target() || !old_omissions.covers(error) {
            let label = RowLabel { name: error_name(error), file: subject(error).into() };
            diff.fail(label, error.message.clone());
        } else {
            diff.leave_uncompared(error_name(error), format!("it fails in both runs: {}", error.message));
        }
    }
    for skip in new.skipped.iter().filter(is_unreported) {
        diff.leave_uncompared(error_name(skip), format!("it was skipped: {}", skip.message));
    }
}

/// Warns about each difference in how the two runs compiled, and about targets that cannot be compared.
fn compare_conditions(diff: &mut Diff, old: &StatsView, new: &StatsView) {
    for old_target in &old.targets {
        match new.targets.iter().find(|new_target| new_target.name == old_target.name) {
            Some(new_target) => diff.compare_devices(&old_target.device, &new_target.device),
            None => diff.warnings.push(format!("the new run has no target {}", old_target.name)),
        }
    }
    diff.warn_if_different("robust buffer access", old.robust_buffer_access, new.robust_buffer_access);
    diff.compare_subgroup_sizes(old.subgroup_size, new.subgroup_size);
    for target in new.targets.iter().filter(|target| !target.device.statistics) {
        diff.warnings
            .push(format!("{} gives no statistics to compare; use `stats` with --target", target.name));
    }
}

/// Compares the rows of statistics in two results of `bench` or `verify`.
pub fn compare_benches(diff: &mut Diff, old: &Bench, new: &Bench, thresholds: &Thresholds) {
    // Each run had one live device, so the rows for those devices match whatever the devices are called.
    let mut old_rows = old.pipelines.clone();
    for row in &mut old_rows {
        let is_for_offline_target = old.targets.iter().any(|target| target.name == row.target);
        if !is_for_offline_target {
            row.target.clone_from(&new.device.name);
        }
    }
    let mut new_rows = new.pipelines.clone();
    renaming::add_relative_paths(&mut old_rows);
    renaming::add_relative_paths(&mut new_rows);

    let as_stats = |record: &Bench, rows: Vec<Pipeline>| {
        let mut targets = record.targets.clone();
        targets.push(Target {
            name: new.device.name.clone(),
            device: record.device.clone(),
            ..Target::default()
        });
        StatsView { pipelines: rows.into_iter().map(Cow::Owned).collect(), targets, ..StatsView::default() }
    };
    let new = as_stats(new, new_rows);
    let old = renaming::with_new_names(&as_stats(old, old_rows), &new);
    for old_target in old.targets.iter().filter(|target| target.offline) {
        if let Some(new_target) = new.targets.iter().find(|target| target.name == old_target.name) {
            diff.compare_devices(&old_target.device, &new_target.device);
        }
    }
    compare_rows(diff, &old, &new, thresholds, |_| None);
}

/// Matches the old rows with the new, and records each as compared, failed, removed or added.
///
/// `why_missing` is asked about each old row that the new run lacks. If it gives a reason, the row has become an error.
/// Otherwise the row was removed.
fn compare_rows<'a>(
    diff: &mut Diff,
    old_run: &'a StatsView,
    new_run: &'a StatsView,
    thresholds: &'a Thresholds,
    mut why_missing: impl FnMut(&'a Pipeline) -> Option<String>,
) {
    let (old_rows, new_rows) = rows_by_key(&old_run.pipelines, &new_run.pipelines);
    let targets: HashSet<&String> = old_rows.keys().chain(new_rows.keys()).map(|key| &key.target).collect();
    let name = |key: &RowKey| row_name(key, targets.len() > 1);

    let pairs = old_rows.iter().filter_map(|(key, &old)| Some([old, *new_rows.get(key)?]));
    let mut comparer = RowComparer::new(&old_run.targets, &new_run.targets, thresholds, pairs);
    for (key, &old) in &old_rows {
        let label = RowLabel { name: name(key), file: key.path.clone() };
        let Some(&new) = new_rows.get(key) else {
            match why_missing(old) {
                Some(error) => diff.fail_old_row(label, error),
                None => diff.removed.push(label.name),
            }
            continue;
        };
        diff.matched.push(MatchedRow {
            name: label.name.clone(),
            target: new.target.clone(),
            paths: [old, new].map(|row| row.name.clone()),
            listings: [old, new].map(|row| row.listings.clone()),
        });
        if old.registers.is_some() && new.registers.is_none() {
            diff.fail_old_row(label, "the new run has no statistics for it".into());
            continue;
        }
        diff.warn_if_different("compiler", compiler_version(old), compiler_version(new));
        comparer.compare(diff, label, old, new);
    }
    comparer.finish(diff);
    diff.added
        .extend(new_rows.keys().filter(|key| !old_rows.contains_key(*key)).map(name));
}

/// The name and version of a row's compiler. Its flags are cut off, since they depend on the shader.
fn compiler_version(row: &Pipeline) -> &str {
    let options = &row.compiler_options;
    let flags_start = [", ", " -"].iter().filter_map(|separator| options.find(separator)).min();
    let version = &options[..flags_start.unwrap_or(options.len())];
    if version.is_empty() { &row.compiler } else { version }
}

/// The name under which a row is shown, such as `blur.wgsl, horizontal, gfx1201`.
fn row_name(key: &RowKey, shows_target: bool) -> String {
    let mut words = vec![key.path.as_str(), &key.entry, key.variant.as_deref().unwrap_or_default()];
    words.extend(key.qualifiers.iter().map(String::as_str));
    if shows_target {
        words.push(&key.target);
    }
    join_name(words)
}

/// The name under which an error that took no old row's place is shown.
fn error_name(error: &Problem) -> String {
    let mut words = vec![subject(error)];
    if !error.is_of_target() {
        for detail in [&error.entry, &error.variant, &error.target] {
            words.push(detail.as_deref().unwrap_or_default());
        }
    }
    join_name(words)
}

/// Joins the words of a name, without the empty ones and without `main`, which goes without saying.
fn join_name(mut words: Vec<&str>) -> String {
    words.retain(|word| !word.is_empty() && *word != "main");
    words.join(", ")
}
