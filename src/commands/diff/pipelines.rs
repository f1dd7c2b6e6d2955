//! Matches and compares drivers' statistics.

use std::collections::{HashMap, HashSet};

use indexmap::IndexMap;

use super::{Diff, Figure, Thresholds};
use crate::results::{Bench, Omission, Pipeline, Stats, Target};

/// Keeps a change of exactly the threshold from failing on rounding.
const SLACK: f64 = 1e-9;

pub fn compare_stats(diff: &mut Diff, old: &Stats, new: &Stats, thresholds: &Thresholds) {
    let only_in = |one: &'_ Stats, other: &Stats| -> Vec<Target> {
        let failed = |name| other.errors.iter().any(|error| error.target.as_ref() == Some(name));
        let known = |name: &String| other.targets.iter().any(|target| target.name == *name);
        one.targets.iter().filter(|target| !known(&target.name) && !failed(&target.name)).cloned().collect()
    };
    // One target that took the place of another, such as a new card, is compared with it.
    let replaced = match (&only_in(old, new)[..], &only_in(new, old)[..]) {
        ([before], [now]) => Some((before.name.clone(), now.name.clone())),
        _ => None,
    };
    let successor = |name: &str| {
        replaced.as_ref().filter(|(before, _)| before == name).map_or(name, |(_, now)| now).to_owned()
    };
    for before in &old.targets {
        if let Some(now) = new.targets.iter().find(|now| now.name == successor(&before.name)) {
            diff.compare_devices(&before.device, &now.device);
        }
    }
    diff.warn_if_different("robust buffer access", &old.robust_buffer_access, &new.robust_buffer_access);

    let mut errors = HashMap::<&str, Vec<&Omission>>::new();
    for error in &new.errors {
        errors.entry(error.relative_path.as_ref().unwrap_or(&error.path)).or_default().push(error);
    }
    let live = |name: &str| old.targets.iter().any(|target| target.name == name && !target.offline);
    let mut explained = HashSet::new();
    let error_of = |row: &Pipeline| {
        let target = successor(&row.target);
        let concerns = |error: &&&Omission| {
            error.entry.as_ref().is_none_or(|entry| *entry == row.entry)
                && (error.variant.is_none() || error.variant == row.variant)
                && error.target.as_ref().is_none_or(|name| *name == target || *name == error.path)
        };
        // An error may be the file's, its target's, or that of the folder or list that named it.
        let own = [path(row), if live(&row.target) { "live" } else { &target }];
        let mut candidates = own.into_iter().filter_map(|key| errors.get(key)).flatten();
        let unread =
            || new.errors.iter().find(|error| error.relative_path.is_none() && error.target.is_none());
        let error = candidates.find(concerns).copied().or_else(unread)?;
        explained.insert(error.to_string());
        Some(error.message.clone())
    };
    compare(diff, [&old.pipelines, &new.pipelines], thresholds, successor, error_of);
    let before: HashSet<_> = old.errors.iter().map(subject).collect();
    let fresh = new.errors.iter().filter(|error| !before.contains(&subject(error)));
    let others = fresh.map(Omission::to_string).filter(|error| !explained.contains(error));
    diff.warnings
        .extend(others.map(|error| format!("the new run has an error where the old has no row: {error}")));
}

/// Each bench ran on one device, so its name is no part of a match.
pub fn compare_benches(diff: &mut Diff, old: &Bench, new: &Bench, thresholds: &Thresholds) {
    let target = new.pipelines.first().map(|row| row.target.clone()).unwrap_or_default();
    compare(diff, [&old.pipelines, &new.pipelines], thresholds, |_| target.clone(), |_| None);
}

/// What an error is about, in the same words in any checkout.
fn subject(error: &Omission) -> (&String, [&Option<String>; 3]) {
    (error.relative_path.as_ref().unwrap_or(&error.path), [&error.entry, &error.variant, &error.target])
}

fn path(row: &Pipeline) -> &str {
    row.relative_path.as_ref().unwrap_or(&row.name)
}

/// The path, entry point, variant and target, and what else it takes to tell rows apart.
type Key = (String, String, Option<String>, String, String);

fn compare(
    diff: &mut Diff,
    [old, new]: [&[Pipeline]; 2],
    thresholds: &Thresholds,
    successor: impl Fn(&str) -> String,
    mut error_of: impl FnMut(&Pipeline) -> Option<String>,
) {
    let plain = |row: &Pipeline, target| {
        // Older results of `bench` have Tint's name for an entry point.
        (
            path(row).to_owned(),
            row.entry.replace("dawn_entry_point", "main"),
            row.variant.clone(),
            target,
            String::new(),
        )
    };
    let sides: [Vec<(Key, &Pipeline)>; 2] = [
        old.iter().map(|row| (plain(row, successor(&row.target)), row)).collect(),
        new.iter().map(|row| (plain(row, row.target.clone()), row)).collect(),
    ];
    let mut repeated = HashSet::new();
    for side in &sides {
        let mut seen = HashSet::new();
        repeated.extend(side.iter().filter(|(key, _)| !seen.insert(key)).map(|(key, _)| key.clone()));
    }
    let [old, mut new] = sides.map(|side| {
        let mut rows = IndexMap::new();
        for (mut key, row) in side {
            if repeated.contains(&key) {
                let settings =
                    row.defines.iter().chain(&row.constants).map(|(name, value)| format!(" {name}={value}"));
                let wave = row.subgroup_size.map(|size| format!(" wave{size}"));
                key.4 = row.compiler.clone() + &settings.chain(wave).collect::<String>();
            }
            rows.insert(key, Some(row));
        }
        rows
    });
    let targets: HashSet<_> = old.keys().chain(new.keys()).map(|key| key.3.clone()).collect();
    let name = |(path, entry, variant, target, rest): &Key| {
        let entry = Some(entry).filter(|entry| !["main", "dawn_entry_point"].contains(&entry.as_str()));
        let words = [Some(path), entry, variant.as_ref(), Some(rest), (targets.len() > 1).then_some(target)];
        words.into_iter().flatten().filter(|word| !word.is_empty()).cloned().collect::<Vec<_>>().join(", ")
    };
    for (key, before) in old.iter().filter_map(|(key, row)| Some((key, (*row)?))) {
        match new.get_mut(key).and_then(Option::take) {
            Some(now) => diff.record(name(key), figures(before, now, thresholds)),
            None => match error_of(before) {
                Some(error) => diff.became_error(name(key), error),
                None => diff.removed.push(name(key)),
            },
        }
    }
    diff.added.extend(new.iter().filter(|(_, unmatched)| unmatched.is_some()).map(|(key, _)| name(key)));
}

fn figures(old: &Pipeline, new: &Pipeline, limits: &Thresholds) -> impl Iterator<Item = (Figure, bool)> {
    let counts = |field: fn(&Pipeline) -> Option<u64>| {
        field(old).zip(field(new)).map(|(old, new)| [old as f64, new as f64])
    };
    // How much each may rise, if it has a limit.
    let share = |values: Option<[f64; 2]>, percent: Option<f64>| {
        (values, values.zip(percent).map(|([old, _], percent)| old * percent / 100.0))
    };
    let costs = [
        ("registers", share(counts(|row| row.registers), limits.max_register_growth)),
        ("scalar_registers", (counts(|row| row.scalar_registers), None)),
        ("spills", (counts(Pipeline::spills), Some(limits.max_spill_growth as f64))),
        ("scratch_bytes", (counts(|row| row.scratch_bytes), Some(limits.max_scratch_growth as f64))),
        ("shared_bytes", (counts(|row| row.shared_bytes), None)),
        ("code_bytes", share(counts(|row| row.code_bytes), limits.max_code_growth)),
        ("instructions", (counts(|row| row.instructions), None)),
    ];
    let costs = costs.into_iter().filter_map(|(name, (values, allowance))| {
        let [old, new] = values?;
        let regression = allowance.is_some_and(|allowance| new - old > allowance + SLACK);
        Some(Figure { name, old, new, hurt: new > old, regression })
    });
    let occupancy = old.occupancy.zip(new.occupancy).map(|(old, new)| {
        let regression = (old - new) * 100.0 > limits.max_occupancy_drop + SLACK;
        Figure { name: "occupancy", old, new, hurt: new < old, regression }
    });
    costs.chain(occupancy).map(|figure| (figure.clone(), figure.old != figure.new))
}
