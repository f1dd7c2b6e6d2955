//! Tells which files of two runs are the same.
//!
//! A row's path starts from the deepest folder that holds everything on the command line. A shader that is added
//! elsewhere moves that folder up, and may take it above the checkout, whose own name then starts each path.

use std::collections::{BTreeMap, BTreeSet, HashMap};

use crate::results::Stats;

/// Each file's path from that folder, with its path as it was typed.
type RelativePaths<'a> = BTreeMap<&'a str, &'a str>;

/// The new run's name for each of the old run's files that has another.
pub fn renamed(old: &Stats, new: &Stats) -> HashMap<String, String> {
    let old = files(old);
    let new = files(new);
    let shifted =
        |path: &str, (from, to): (&str, &str)| path.strip_prefix(from).map(|rest| format!("{to}{rest}"));
    let shift = best_shift(&old, &new);
    let mut names = HashMap::<_, _>::from_iter(old.keys().map(|&path| {
        // What lies outside a folder that moved down is gone, whatever has its name now.
        (path.to_owned(), shifted(path, shift).unwrap_or_else(|| format!("../{path}")))
    }));
    let [before, now] = [top_folders(names.values().map(String::as_str)), top_folders(new.keys().copied())];
    if let ([from], [to]) =
        (&before.difference(&now).collect::<Vec<_>>()[..], &now.difference(&before).collect::<Vec<_>>()[..])
    {
        // Only a folder that was typed can be a checkout.
        let is_typed = |files: &RelativePaths, folder: &str| {
            files
                .iter()
                .any(|(path, typed)| path.starts_with(folder) && typed.ends_with(path))
        };
        if is_typed(&old, from) && is_typed(&new, to) && roots(&old) == roots(&new) {
            for name in names.values_mut() {
                *name = shifted(name, (from, to))
                    .filter(|path| new.contains_key(path.as_str()))
                    .unwrap_or(name.clone());
            }
        }
    }
    names.retain(|old, new| old != new);
    names
}

fn files(record: &Stats) -> RelativePaths<'_> {
    let rows = record.pipelines.iter().map(|row| (&row.relative_path, &row.name));
    let omitted = record
        .errors
        .iter()
        .chain(&record.skipped)
        .filter_map(|error| Some((&error.relative_path, error.path.as_ref()?)));
    let named = rows
        .chain(omitted)
        .filter_map(|(relative, typed)| Some((relative.as_ref()?, typed)));
    let includes = record.relative_includes.iter().zip(&record.includes);
    named
        .chain(includes)
        .map(|(relative, typed)| (relative.as_str(), typed.as_str()))
        .collect()
}

/// What was typed before the paths.
fn roots<'a>(files: &RelativePaths<'a>) -> BTreeSet<&'a str> {
    files.iter().filter_map(|(path, typed)| typed.strip_suffix(path)).collect()
}

fn top_folders<'a>(paths: impl Iterator<Item = &'a str>) -> BTreeSet<String> {
    paths.filter_map(|path| Some(path[..=path.find('/')?].to_owned())).collect()
}

/// The folders to take from the start of each old path, and to put there, so that most are found. One of them is empty.
fn best_shift<'a>(old: &RelativePaths<'a>, new: &RelativePaths<'a>) -> (&'a str, &'a str) {
    // For each shift: the files that it finds, and how many of those were also typed with the folder that it adds.
    let mut votes = BTreeMap::<_, [usize; 2]>::new();
    for (longer, shorter, is_old) in [(new, old, false), (old, new, true)] {
        for path in longer.keys() {
            for (folders, rest) in path.match_indices('/').map(|(at, _)| path.split_at(at + 1)) {
                let Some(typed) = shorter.get(rest) else { continue };
                let last = folders.split_inclusive('/').next_back().unwrap_or_default();
                let vote = votes.entry(if is_old { (folders, "") } else { ("", folders) }).or_default();
                vote[0] += 1;
                vote[1] += usize::from(std::path::Path::new(typed).ends_with(format!("{last}{rest}")));
            }
        }
    }
    let unmoved = old.keys().filter(|path| new.contains_key(*path)).count();
    // Where files match as they are, only what was typed can show that this is chance.
    let is_better = |[found, typed]: [usize; 2]| {
        unmoved == 0 || typed > 0 && found >= unmoved && unmoved < old.len().max(new.len())
    };
    let best = votes
        .into_iter()
        .filter(|(_, vote)| is_better(*vote))
        .max_by_key(|(_, [found, typed])| (*typed, *found));
    best.map_or(("", ""), |(shift, _)| shift)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::Pipeline;

    /// Each word is a typed path, with a colon where its relative path starts.
    fn run(files: &str) -> Stats {
        let row = |file: &str| {
            let relative_path = file.rsplit(':').next().map(Into::into);
            Pipeline { name: file.replace(':', ""), relative_path, ..Pipeline::default() }
        };
        Stats { pipelines: files.split(' ').map(row).collect(), ..Stats::default() }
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
            let found: BTreeSet<_> = renamed(&run(old), &run(new))
                .into_iter()
                .map(|(a, b)| format!("{a}>{b}"))
                .collect();
            assert_eq!(found.into_iter().collect::<Vec<_>>().join(" "), wanted, "{old} | {new}");
        }
    }
}
