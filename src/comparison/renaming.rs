//! Rewrites the old run in the new run's names for targets and files, so that rows can be matched by name.

use std::collections::{HashMap, HashSet};
use std::path::Path;

use super::paths;
use super::stats_view::StatsView;
use crate::archive;
use crate::paths::has_ending;
use crate::results::{DuplicatePipeline, Pipeline};
use crate::shader::builtin;

/// A copy of the old record, in which each file and each target has the name that it has in the new record.
pub fn with_new_names<'a>(old: &StatsView<'a>, new: &StatsView) -> StatsView<'a> {
    let target_names = renamed_targets(old, new);
    let file_names = paths::renamed_files(old, new);

    let archived = moved_pipelines(old, new, &file_names);
    let rename_shader =
        |path: &mut Option<String>, variant: &mut Option<String>, duplicates: &[DuplicatePipeline]| {
            let Some(path) = path else { return };
            let mut hashes = variant.iter().chain(duplicates.iter().map(|duplicate| &duplicate.variant));
            let moved_to = hashes.find_map(|hash| archived.moved_to.get(hash.as_str()));
            let has_stayed = |hash: &String| archived.stayed.contains(&(path.as_str(), hash.as_str()));
            match moved_to.filter(|_| is_archive(path) && !variant.as_ref().is_some_and(has_stayed)) {
                Some(&(archive, hash)) => {
                    *path = archive.into();
                    *variant = Some(hash.into());
                }
                None => rename(path, &file_names),
            }
        };

    let mut renamed = old.clone();
    for target in &mut renamed.targets {
        rename(&mut target.name, &target_names);
    }
    for row in &mut renamed.pipelines {
        let mut relative_path = row.relative_path.clone();
        let mut variant = row.variant.clone();
        rename_shader(&mut relative_path, &mut variant, &row.duplicates);
        if relative_path != row.relative_path
            || variant != row.variant
            || target_names.contains_key(&row.target)
        {
            let row = row.to_mut();
            row.relative_path = relative_path;
            row.variant = variant;
            rename(&mut row.target, &target_names);
        }
    }
    for problem in renamed.envelope.errors.iter_mut().chain(&mut renamed.envelope.skipped) {
        rename_shader(&mut problem.relative_path, &mut problem.variant, &[]);
        if let Some(target) = &mut problem.target {
            rename(target, &target_names);
        }
    }
    renamed
}

fn is_archive(path: &str) -> bool {
    has_ending(Path::new(path), archive::ENDING)
}

/// An archive's relative path, and a pipeline's hash in it.
type ArchivedName<'a> = (&'a str, &'a str);

/// Where the new run has the pipelines of the old run's archives.
struct PipelineMoves<'a> {
    /// The old run's pipelines that the new run has under the same hash in the same archive.
    stayed: HashSet<ArchivedName<'a>>,
    /// The new run's other pipelines, by their own hashes and by those of identical pipelines.
    moved_to: HashMap<&'a str, ArchivedName<'a>>,
}

/// Follows pipelines from one archive to another. A pipeline is looked for in its own archive first, since two programs
/// with different features can each have a row for the same hash.
fn moved_pipelines<'a>(
    old: &'a StatsView,
    new: &'a StatsView,
    file_names: &'a HashMap<String, String>,
) -> PipelineMoves<'a> {
    let new_name =
        |(archive, hash): ArchivedName<'a>| (file_names.get(archive).map_or(archive, String::as_str), hash);
    let new_names: HashSet<ArchivedName> = archived_pipelines(new).map(|(name, _)| name).collect();
    let old_names = archived_pipelines(old).map(|(name, _)| name);
    let stayed: HashSet<ArchivedName> =
        old_names.filter(|&name| new_names.contains(&new_name(name))).collect();

    let taken: HashSet<ArchivedName> = stayed.iter().copied().map(new_name).collect();
    let mut moved_to = HashMap::new();
    for (name, duplicates) in archived_pipelines(new).filter(|(name, _)| !taken.contains(name)) {
        moved_to.insert(name.1, name);
        moved_to.extend(duplicates.iter().map(|duplicate| (duplicate.variant.as_str(), name)));
    }
    PipelineMoves { stayed, moved_to }
}

/// The pipeline of each problem and row that is from an archive, with the pipelines that are identical to it.
fn archived_pipelines<'a>(
    record: &'a StatsView,
) -> impl Iterator<Item = (ArchivedName<'a>, &'a [DuplicatePipeline])> {
    let problems = record.errors.iter().chain(&record.skipped);
    let of_problems = problems.map(|problem| (&problem.relative_path, &problem.variant, &[][..]));
    let of_rows = record
        .pipelines
        .iter()
        .map(|row| (&row.relative_path, &row.variant, &row.duplicates[..]));
    of_problems.chain(of_rows).filter_map(|(path, hash, duplicates)| {
        let archive = path.as_deref().filter(|path| is_archive(path))?;
        Some(((archive, hash.as_deref()?), duplicates))
    })
}

fn rename(name: &mut String, new_names: &HashMap<String, String>) {
    if let Some(new_name) = new_names.get(name) {
        name.clone_from(new_name);
    }
}

/// For each old target that the new run has under another name, or has replaced, the new target's name.
fn renamed_targets(old: &StatsView, new: &StatsView) -> HashMap<String, String> {
    let mut new_names = HashMap::new();
    let mut unmatched_old = Vec::new();
    let mut unmatched_new = targets_only_in(new, old);

    // One GPU can have several names, such as `steamdeck` and `vangogh`.
    for old_name in targets_only_in(old, new) {
        let device = device_name(old, old_name);
        match unmatched_new.iter().position(|new_name| device_name(new, new_name) == device) {
            Some(index) => {
                new_names.insert(old_name.into(), unmatched_new.remove(index).into());
            }
            None => unmatched_old.push(old_name),
        }
    }

    // If one target is left on each side, the new one has taken the old one's place.
    if let ([old_name], [new_name]) = (&unmatched_old[..], &unmatched_new[..]) {
        new_names.insert(old_name.to_string(), new_name.to_string());
    }
    new_names
}

/// The names of the targets of `record` that `other` neither has nor has an error about.
fn targets_only_in<'a>(record: &'a StatsView, other: &StatsView) -> Vec<&'a str> {
    let is_in_other = |name: &str| {
        other.targets.iter().any(|target| target.name == name)
            || other.errors.iter().any(|error| error.target.as_deref() == Some(name))
    };
    record
        .targets
        .iter()
        .map(|target| target.name.as_str())
        .filter(|name| !is_in_other(name))
        .collect()
}

/// The name that the driver gives to the device of one of a record's targets.
fn device_name<'a>(record: &'a StatsView, target_name: &str) -> Option<&'a str> {
    let target = record.targets.iter().find(|target| target.name == target_name)?;
    Some(&target.device.name)
}

/// Gives each row of a user's file a path relative to the deepest folder that holds all such files, as `stats` does.
///
/// The rows of `bench` need this, since they have only the paths as they were typed, which differ between checkouts.
pub fn add_relative_paths(rows: &mut [Pipeline]) {
    let built_in: HashSet<String> = builtin::names().into_iter().collect();
    let users_rows: Vec<&mut Pipeline> =
        rows.iter_mut().filter(|row| !built_in.contains(&row.name)).collect();
    let Some(first_path) = users_rows.first().map(|row| row.name.clone()) else { return };

    let mut folders_deepest_first =
        first_path.rmatch_indices(['/', '\\']).map(|(end, _)| &first_path[..=end]);
    let common_folder = folders_deepest_first
        .find(|folder| users_rows.iter().all(|row| row.name.starts_with(folder)))
        .unwrap_or_default();
    for row in users_rows {
        row.relative_path = Some(row.name[common_folder.len()..].replace('\\', "/"));
    }
}
