//! Matches and compares drivers' statistics.

use std::collections::{HashMap, HashSet};

use super::keys::{RowKey, keyed};
use super::omissions::{Omissions, subject};
use super::{Diff, Figure, Thresholds, paths};
use crate::hardware;
use crate::results::{Bench, Pipeline, Stats};
use crate::shader::builtin;

/// Keeps a change of exactly the threshold from failing on rounding.
const SLACK: f64 = 1e-9;

pub fn compare_stats(diff: &mut Diff, old: &Stats, new: &Stats, thresholds: &Thresholds) {
    let old = &in_the_names_of(old, new);
    for before in &old.targets {
        match new.targets.iter().find(|now| now.name == before.name) {
            Some(now) => diff.compare_devices(&before.device, &now.device),
            None => diff.warnings.push(format!("the new run has no target {}", before.name)),
        }
    }
    diff.warn_if_different("robust buffer access", &old.robust_buffer_access, &new.robust_buffer_access);
    diff.compare_subgroup_sizes([old.subgroup_size, new.subgroup_size]);
    for target in new.targets.iter().filter(|target| !target.device.statistics) {
        diff.warnings
            .push(format!("{} gives no statistics to compare; use `stats` with --target", target.name));
    }

    let before = Omissions::of(old);
    let now = Omissions::of(new);
    let is_live = |name: &str| old.targets.iter().any(|target| target.name == name && !target.offline);
    let mut explained = HashSet::new();
    let includes: HashSet<_> = new.relative_includes.iter().collect();
    compare(diff, [&old.pipelines, &new.pipelines], thresholds, |row| {
        if row.relative_path.as_ref().is_some_and(|path| includes.contains(path)) {
            return Some(
                "it had an entry point, and now has none; see that its name is spelt as before".into(),
            );
        }
        let error = now.in_place_of(row, if is_live(&row.target) { "live" } else { &row.target })?;
        explained.insert(std::ptr::from_ref(error));
        Some(error.message.clone())
    });
    for error in new
        .errors
        .iter()
        .filter(|&error| !explained.contains(&std::ptr::from_ref(error)))
    {
        let is_of_target = error.is_of_target();
        // A target that opened in neither run would otherwise pass for ever, with no shader looked at.
        if is_of_target || !before.had(error) {
            let details = [&error.entry, &error.variant, &error.target]
                .map(|detail| detail.as_deref().filter(|_| !is_of_target));
            diff.fail(name([Some(subject(error))].into_iter().chain(details)), error.message.clone());
        }
    }
}

/// The old record with the new one's names for its files, and for a target that another has replaced.
fn in_the_names_of(old: &Stats, new: &Stats) -> Stats {
    let only_in = |one: &Stats, other: &Stats| -> Vec<String> {
        let failed = |name| other.errors.iter().any(|error| error.target.as_ref() == Some(name));
        let known = |name: &String| other.targets.iter().any(|target| target.name == *name);
        one.targets
            .iter()
            .map(|target| &target.name)
            .filter(|name| !known(name) && !failed(name))
            .cloned()
            .collect()
    };
    let mut before = only_in(old, new);
    let mut now = only_in(new, old);
    // A GPU has several names, and one card may take the place of another.
    let device = |record: &Stats, name: &str| {
        Some(record.targets.iter().find(|it| it.name == name)?.device.name.clone())
    };
    let mut targets = HashMap::new();
    before.retain(|name| match now.iter().position(|other| device(new, other) == device(old, name)) {
        Some(place) => targets.insert(name.clone(), now.remove(place)).is_some(),
        None => true,
    });
    if let ([before], [now]) = (&before[..], &now[..]) {
        targets.insert(before.clone(), now.clone());
    }
    let files = paths::renamed(old, new);
    let mut old = old.clone();
    let rename = |names: &HashMap<String, String>, name: Option<&mut String>| {
        name.into_iter()
            .for_each(|name| *name = names.get(name).unwrap_or(name).clone());
    };
    old.targets
        .iter_mut()
        .for_each(|target| rename(&targets, Some(&mut target.name)));
    for row in &mut old.pipelines {
        rename(&files, row.relative_path.as_mut());
        rename(&targets, Some(&mut row.target));
    }
    for omission in old.envelope.errors.iter_mut().chain(&mut old.envelope.skipped) {
        rename(&files, omission.relative_path.as_mut());
        rename(&targets, omission.target.as_mut());
    }
    old
}

/// Each bench ran on one device, so that one's name is no part of a match.
pub fn compare_benches(diff: &mut Diff, old: &Bench, new: &Bench, thresholds: &Thresholds) {
    let mut before = old.pipelines.clone();
    for row in before
        .iter_mut()
        .filter(|row| old.targets.iter().all(|target| target.name != row.target))
    {
        row.target.clone_from(&new.device.name);
    }
    // A bench file's kernels go by their paths as typed, which start with the checkout's.
    let mut now = new.pipelines.clone();
    [&mut before, &mut now]
        .into_iter()
        .for_each(|rows| name_from_their_folder(rows));
    let stats = |pipelines| Stats { pipelines, ..Stats::default() };
    let now = stats(now);
    let before = in_the_names_of(&stats(before), &now);
    compare(diff, [&before.pipelines, &now.pipelines], thresholds, |_| None);
}

/// Gives the rows of users' files their paths from the deepest folder that holds them all.
fn name_from_their_folder(rows: &mut [Pipeline]) {
    let built_in = HashSet::<_>::from_iter(builtin::names());
    let mut own: Vec<_> = rows.iter_mut().filter(|row| !built_in.contains(&row.name)).collect();
    let first = own.first().map(|row| row.name.clone()).unwrap_or_default();
    let mut folders = first.rmatch_indices(['/', '\\']).map(|(at, _)| &first[..=at]);
    let folder = folders
        .find(|folder| own.iter().all(|row| row.name.starts_with(folder)))
        .unwrap_or_default();
    own.iter_mut()
        .for_each(|row| row.relative_path = Some(row.name[folder.len()..].replace('\\', "/")));
}

/// The words that are there, without those that go without saying.
fn name<'a>(words: impl IntoIterator<Item = Option<&'a str>>) -> String {
    words
        .into_iter()
        .flatten()
        .filter(|word| !["", "main"].contains(word))
        .collect::<Vec<_>>()
        .join(", ")
}

fn compare(
    diff: &mut Diff,
    sides: [&[Pipeline]; 2],
    thresholds: &Thresholds,
    mut error_of: impl FnMut(&Pipeline) -> Option<String>,
) {
    let [old, new] = keyed(sides);
    let several = HashSet::<_>::from_iter(old.keys().chain(new.keys()).map(|key| &key.target)).len() > 1;
    let name = |key: &RowKey| {
        let words = [Some(&key.path), Some(&key.entry), key.variant.as_ref()].into_iter();
        name(
            words
                .chain(key.further.iter().map(Some))
                .chain([several.then_some(&key.target)])
                .map(|word| word.map(String::as_str)),
        )
    };
    let mut executables = [HashSet::new(), HashSet::new()];
    for (key, before) in &old {
        match new.get(key) {
            Some(now) if before.registers.is_some() && now.registers.is_none() => {
                diff.became_error(name(key), "the new run has no statistics for it".into());
            }
            Some(now) => {
                let [was, is] = [before, now].map(|row| compiler(row));
                diff.warn_if_different("compiler", &was, &is);
                let [seen_before, seen_now] = &mut executables;
                let was_counted = merged_executable(before).is_some_and(|one| !seen_before.insert(one));
                let is_counted = merged_executable(now).is_some_and(|one| !seen_now.insert(one));
                let figures: Vec<_> = figures(before, now, thresholds).collect();
                if !(was_counted && is_counted) {
                    diff.add_to_totals(&figures);
                }
                diff.record(name(key), figures);
            }
            None => match error_of(before) {
                Some(error) => diff.became_error(name(key), error),
                None => diff.removed.push(name(key)),
            },
        }
    }
    diff.added.extend(new.keys().filter(|key| !old.contains_key(*key)).map(name));
}

/// What the rows of stages that the driver merged have in common. `None` for a row with its own machine code.
fn merged_executable(row: &Pipeline) -> Option<impl Eq + std::hash::Hash> {
    // The time to compile tells one pipeline from another of the same variant.
    let identity = (&row.target, &row.variant, &row.executable, row.compile_ms.map(f64::to_bits));
    row.notes
        .iter()
        .any(|note| note.starts_with(hardware::MERGED))
        .then_some(identity)
}

/// Its name and version, without the flags, which follow the shader.
fn compiler(row: &Pipeline) -> &str {
    let options = &row.compiler_options;
    let end = [", ", " -"].iter().filter_map(|mark| options.find(mark)).min();
    Some(&options[..end.unwrap_or(options.len())])
        .filter(|version| !version.is_empty())
        .unwrap_or(&row.compiler)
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
        // Adreno's driver tells only of the stores, each of which moves at least a word.
        ("scratch_stores", (counts(|row| row.scratch_stores), Some((limits.max_scratch_growth / 4) as f64))),
        ("shared_bytes", (counts(|row| row.shared_bytes), None)),
        ("code_bytes", share(counts(|row| row.code_bytes), limits.max_code_growth)),
        ("instructions", (counts(|row| row.instructions), None)),
        ("cycles", (counts(|row| row.cycles), None)),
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
