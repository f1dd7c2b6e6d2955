//! Works out which files of two runs are the same, when their relative paths differ.
//!
//! A row's relative path starts from the run's *base*, the deepest folder that holds everything on the command line.
//! Two things can change the paths of files that have not moved:
//!
//! - The base moves. `stats shaders/post` has `blur.comp`, but `stats shaders/post shaders/sky` has `post/blur.comp`.
//! - The base lies above the checkout, whose name then starts the paths: `old/blur.comp` and `new/blur.comp`.

use std::collections::{BTreeMap, BTreeSet, HashMap};
use std::path::Path;

use super::stats_view::StatsView;

/// The files of one run. Each key is a relative path, and its value is the same file's path as it was typed.
type RelativePaths<'a> = BTreeMap<&'a str, &'a str>;

/// A change to the start of relative paths. Each of the two parts is empty, or ends with a slash.
#[derive(Clone, Copy, Default, PartialEq, Eq, PartialOrd, Ord)]
struct PathShift<'a> {
    remove: &'a str,
    add: &'a str,
}

impl PathShift<'_> {
    /// The changed path, or `None` if the path does not start with what is to be removed.
    fn apply(self, path: &str) -> Option<String> {
        let rest = path.strip_prefix(self.remove)?;
        Some(format!("{}{rest}", self.add))
    }
}

/// The evidence for one [`PathShift`].
#[derive(Default)]
struct ShiftEvidence {
    /// The files that match if the shift is made.
    matches: usize,
    /// How many of those matches the typed paths bear out. For `blur.comp` against `post/blur.comp`, the first must
    /// have been typed as `…/post/blur.comp`.
    confirmed: usize,
}

/// For each of the old run's files whose relative path is different in the new run, that new path.
pub fn renamed_files(old: &StatsView, new: &StatsView) -> HashMap<String, String> {
    let old = files_of(old);
    let new = files_of(new);

    let base_shift = best_base_shift(&old, &new);
    let mut new_paths = HashMap::new();
    for &path in old.keys() {
        // If the base moved down, a file outside the new base is gone, even if another file now has its relative path.
        let new_path = base_shift.apply(path).unwrap_or_else(|| format!("../{path}"));
        new_paths.insert(path.to_owned(), new_path);
    }
    follow_renamed_checkout(&mut new_paths, &old, &new);

    new_paths.retain(|old_path, new_path| old_path != new_path);
    new_paths
}

/// Every file of a run that has a row, has a problem, or is an include.
fn files_of<'a>(record: &'a StatsView) -> RelativePaths<'a> {
    let mut files = RelativePaths::new();
    for row in &record.pipelines {
        if let Some(relative) = &row.relative_path {
            files.insert(relative, &row.name);
        }
    }
    for problem in record.errors.iter().chain(&record.skipped) {
        if let Some(relative) = &problem.relative_path
            && let Some(typed) = &problem.path
        {
            files.insert(relative, typed);
        }
    }
    for (relative, typed) in record.relative_includes.iter().zip(record.includes) {
        files.insert(relative, typed);
    }
    files
}

/// The shift that best explains how the base moved, which either only removes folders or only adds them.
fn best_base_shift<'a>(old: &RelativePaths<'a>, new: &RelativePaths<'a>) -> PathShift<'a> {
    let mut evidence_by_shift = BTreeMap::<PathShift, ShiftEvidence>::new();
    for (folders, evidence) in evidence_by_prefix(new, old) {
        evidence_by_shift.insert(PathShift { remove: "", add: folders }, evidence);
    }
    for (folders, evidence) in evidence_by_prefix(old, new) {
        evidence_by_shift.insert(PathShift { remove: folders, add: "" }, evidence);
    }

    // If some files match with no shift, only the typed paths can show that those matches are by chance.
    let unshifted_matches = old.keys().filter(|path| new.contains_key(*path)).count();
    let do_all_match = unshifted_matches >= old.len().max(new.len());
    let beats_no_shift = |evidence: &ShiftEvidence| {
        unshifted_matches == 0
            || (evidence.confirmed > 0 && evidence.matches >= unshifted_matches && !do_all_match)
    };
    let best = evidence_by_shift
        .into_iter()
        .filter(|(_, evidence)| beats_no_shift(evidence))
        .max_by_key(|(_, evidence)| (evidence.confirmed, evidence.matches));
    best.map(|(shift, _)| shift).unwrap_or_default()
}

/// Finds each run of leading folders whose removal turns a path of `longer` into a path of `shorter`.
fn evidence_by_prefix<'a>(
    longer: &RelativePaths<'a>,
    shorter: &RelativePaths<'a>,
) -> BTreeMap<&'a str, ShiftEvidence> {
    let mut evidence_by_prefix = BTreeMap::<&str, ShiftEvidence>::new();
    for &path in longer.keys() {
        for (slash, _) in path.match_indices('/') {
            let (folders, rest) = path.split_at(slash + 1);
            let Some(typed) = shorter.get(rest) else { continue };

            let evidence = evidence_by_prefix.entry(folders).or_default();
            evidence.matches += 1;
            let last_folder = folders.split_inclusive('/').next_back().unwrap_or_default();
            if Path::new(typed).ends_with(format!("{last_folder}{rest}")) {
                evidence.confirmed += 1;
            }
        }
    }
    evidence_by_prefix
}

/// If each run has exactly one top folder that the other lacks, takes those for two checkouts of the same files, and
/// moves the paths in `new_paths` from the old checkout to the new one.
fn follow_renamed_checkout(
    new_paths: &mut HashMap<String, String>,
    old: &RelativePaths,
    new: &RelativePaths,
) {
    let old_folders = top_folders(new_paths.values().map(String::as_str));
    let new_folders = top_folders(new.keys().copied());
    let only_in_old: Vec<&String> = old_folders.difference(&new_folders).collect();
    let only_in_new: Vec<&String> = new_folders.difference(&old_folders).collect();
    let ([old_checkout], [new_checkout]) = (&only_in_old[..], &only_in_new[..]) else { return };

    // Only a folder whose name was typed can be a checkout, and both runs must have been typed with the same base.
    if !was_typed(old_checkout, old) || !was_typed(new_checkout, new) || typed_bases(old) != typed_bases(new)
    {
        return;
    }
    let shift = PathShift { remove: old_checkout, add: new_checkout };
    for path in new_paths.values_mut() {
        if let Some(shifted) = shift.apply(path)
            && new.contains_key(shifted.as_str())
        {
            *path = shifted;
        }
    }
}

/// The first folder of each path that has one, with its slash.
fn top_folders<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    paths.filter_map(|path| Some(path[..=path.find('/')?].to_owned())).collect()
}

/// Whether some file under this top folder was typed with the folder's name in its path.
fn was_typed(top_folder: &str, files: &RelativePaths) -> bool {
    files
        .iter()
        .any(|(relative, typed)| relative.starts_with(top_folder) && typed.ends_with(relative))
}

/// The parts of the typed paths that come before the relative paths.
fn typed_bases<'a>(files: &RelativePaths<'a>) -> BTreeSet<&'a str> {
    files
        .iter()
        .filter_map(|(relative, typed)| typed.strip_suffix(relative))
        .collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Pipeline;

    /// A run with a row for each word, which is a typed path with a colon where the relative path starts.
    fn run(files: &str) -> StatsView<'static> {
        let row = |file: &str| {
            let relative_path = file.rsplit(':').next().map(Into::into);
            Pipeline { name: file.replace(':', ""), relative_path, ..Pipeline::default() }
        };
        StatsView {
            pipelines: files.split(' ').map(row).map(std::borrow::Cow::Owned).collect(),
            ..StatsView::default()
        }
    }

    #[test]
    fn files_are_found_when_the_common_folder_moves_and_not_by_chance() {
        for (old, new, wanted) in [
            ("old/:x old/:a/y", "new/:x new/:a/y new/:b/x", ""),
            ("old/a/:x", "new/:a/x new/:b/x", "x>a/x"),
            ("old/a/:x", "new/:a/x new/:x", "x>a/x"),
            ("old/:a/x old/:x", "new/a/:x", "a/x>x x>../x"),
            ("old/:x", "new/x lib/y", "x>new/x"),
            ("old/x old/y lib/x", "new/x lib/x", "old/x>new/x"),
            ("old/:m old/:n", "new/:m new/:sub/m new/:sub/n", ""),
            ("old/:a/m old/:k", "new/:b/m new/:k", ""),
            ("a/:x a/:a/x", "a/:x a/:a/x", ""),
        ] {
            let renamed = renamed_files(&run(old), &run(new));
            let mut found: Vec<String> = renamed.iter().map(|(from, to)| format!("{from}>{to}")).collect();
            found.sort();
            assert_eq!(found.join(" "), wanted, "{old} | {new}");
        }
    }
}
