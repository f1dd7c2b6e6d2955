//! `diff --show ROW`: finds the row that the user means, and the old and the new listing of its code.

use std::collections::HashSet;
use std::path::{Path, PathBuf};
use std::sync::{Mutex, PoisonError};

use super::sides::SIDE_NAMES;
use super::{Diff, Sides, Thresholds};
use crate::commands::stats::{JobResult, Options, StatsJob, run_jobs};
use crate::files::{self, quote};
use crate::hardware::listings::{align, is_assembly};
use crate::report::comparison::listings::ComparedListings;
use crate::results::{Document, MatchedRow, SavedListing, Stats};
use crate::words::{counted, joined};
use crate::{Error, Progress, Result};

/// The largest listing that is read.
const LISTING_LIMIT: u64 = 256 * files::MIB;
/// The most rows that an error offers to choose from.
const MAX_OFFERED_ROWS: usize = 8;
/// If more jobs than this may hold the row, they are first compiled without listings, to see which does.
const MAX_LISTED_JOBS: usize = 16;

/// The listings of a row of saved results, from the files that `stats --isa` wrote.
pub fn saved_listings(sides: &Sides, places: Option<[&str; 2]>, pattern: &str) -> Result<ComparedListings> {
    if !sides.documents.iter().all(|document| matches!(document, Document::Stats(_))) {
        return Err(Error::Input(
            "--show needs results of `stats --isa FOLDER`, or the shaders themselves, as in `vkarms diff OLD NEW \
             --target navi21 --show ROW`"
                .into(),
        ));
    }
    let diff = sides.compare(places, &Thresholds::default())?;
    let row = find_row(&diff, pattern)?;
    let results = [&sides.paths[0], &sides.paths[sides.paths.len() - 1]];
    for ((listings, result), side) in row.listings.iter().zip(results).zip(SIDE_NAMES) {
        if listings.is_empty() {
            return Err(Error::Input(advise_isa(row, result, side, &diff)));
        }
    }
    read_listings(&diff, row, results.map(|result| result.parent()))
}

/// Says what to run to get the listing that a saved result lacks.
fn advise_isa(row: &MatchedRow, result: &Path, side: &str, diff: &Diff) -> String {
    let result = result.display();
    let mut advice = format!(
        "{result} has no listing of {}; repeat the `vkarms stats` command that wrote it, with `--isa isa-{side}` added",
        row.name
    );
    let [old_path, new_path] = row.paths.each_ref().map(|path| quote(path));
    if diff.places.is_none() && old_path != new_path {
        let target = quote(&row.target);
        let name = quote(
            row.name
                .rsplit('/')
                .next()
                .unwrap_or_default()
                .trim_end_matches(&format!(", {}", row.target)),
        );
        advice += &format!(
            ". Or compile only that row, with any other flags of that command: `vkarms diff {old_path} {new_path} \
             --target {target} --show {name}`"
        );
    }
    advice
}

/// Compiles what may hold the row that `pattern` names, and nothing else, and returns that row's listings.
pub fn compile_listings(
    options: &Options,
    places: Option<[&str; 2]>,
    pattern: &str,
    progress: &dyn Progress,
) -> Result<ComparedListings> {
    let temporary = tempfile::tempdir().map_err(Error::io(&std::env::temp_dir()))?;
    let isa = options.isa.clone().unwrap_or_else(|| temporary.path().into());
    let options = Options { isa: Some(isa), ..options.clone() };
    let compare = |pattern: &str, max_listed_jobs| {
        let sides = Sides::compile(&options, |options| {
            compile_matching(options, pattern, max_listed_jobs, progress)
        })?;
        sides.compare(places, &Thresholds::default())
    };

    let mut diff = compare(pattern, MAX_LISTED_JOBS)?;
    let row = find_row(&diff, pattern)?;
    let name = row.name.clone();
    if row.listings.iter().any(Vec::is_empty) {
        diff = compare(&name, usize::MAX)?;
    }
    read_listings(&diff, find_row(&diff, &name)?, [None; 2])
}

/// Does what `stats` does, for only the jobs whose names fit `pattern` best.
fn compile_matching(
    options: &Options,
    pattern: &str,
    max_listed_jobs: usize,
    progress: &dyn Progress,
) -> Result<Stats> {
    let nothing = || (Vec::new(), JobResult::default());
    let names = Mutex::new(HashSet::new());
    run_jobs(options, progress, |_, job| {
        names.lock().unwrap_or_else(PoisonError::into_inner).insert(job_name(job));
        nothing()
    })?;
    let chosen = best_jobs(names.into_inner().unwrap_or_else(PoisonError::into_inner), pattern);

    let (record, _) = run_jobs(options, progress, |thread, job| {
        if !chosen.contains(&job_name(job)) {
            return nothing();
        }
        let result = job.run(thread, chosen.len() <= max_listed_jobs);
        (vec![(); result.rows.len()], result)
    })?;
    Ok(record)
}

/// The parts of its rows' names that are known before a job is compiled: its files and its variant.
fn job_name(job: &StatsJob) -> String {
    let mut parts = Vec::new();
    for source in &job.sources {
        parts.push(
            source
                .relative_path
                .clone()
                .unwrap_or_else(|| source.request.kernel.to_string()),
        );
    }
    parts.extend(job.archived.as_ref().map(|pipeline| pipeline.relative_path().into()));
    parts.extend(job.variant.clone());
    parts.join(", ")
}

/// The jobs whose names have the most words of `pattern`, and those whose names the pattern has in full. The other
/// words may be an entry point, a stage or a target.
fn best_jobs(mut names: HashSet<String>, pattern: &str) -> HashSet<String> {
    let wanted: Vec<&str> = words(pattern).collect();
    let score = |name: &str| wanted.iter().filter(|&word| name.contains(word)).count();
    let best = names.iter().map(|name| score(name)).max().unwrap_or(0);
    names.retain(|name| score(name) == best || words(name).all(|word| wanted.contains(&word)));
    names
}

/// The words of a row's name. A table puts `…` for the middle of a very long one.
fn words(name: &str) -> impl Iterator<Item = &str> {
    name.split([',', ' ', '…']).filter(|word| !word.is_empty())
}

/// Whether `short` is `name`, but for what each `…` in it stands for.
fn is_shortened_to(name: &str, short: &str) -> bool {
    let Some((start, others)) = short.split_once('…') else { return name == short };
    let (middle, end) = others.rsplit_once('…').unwrap_or(("", others));
    let between = name.strip_prefix(start).and_then(|rest| rest.strip_suffix(end));
    between.is_some_and(|between| middle.split('…').all(|piece| between.contains(piece)))
}

/// The one row that has `pattern` as its name, or else has its words among its own, or else has them anywhere.
fn find_row<'a>(diff: &'a Diff, pattern: &str) -> Result<&'a MatchedRow> {
    let tests: [&dyn Fn(&str) -> bool; 3] = [
        &|name| is_shortened_to(name, pattern),
        &|name| words(pattern).all(|wanted| words(name).any(|word| word == wanted)),
        &|name| words(pattern).all(|wanted| name.contains(wanted)),
    ];
    for fits in tests {
        let rows: Vec<&MatchedRow> = diff.matched.iter().filter(|row| fits(&row.name)).collect();
        match rows[..] {
            [] => {}
            [row] => return Ok(row),
            _ => {
                let offered = rows
                    .iter()
                    .take(MAX_OFFERED_ROWS)
                    .map(|row| format!("\n  --show {}", quote(&row.name)));
                let rows = counted(rows.len(), "row");
                return Err(Error::Input(format!(
                    "--show {pattern}: {rows} have that in their names; choose one, as with{}",
                    joined(offered, "")
                )));
            }
        }
    }

    let has_words = |name: &str| words(pattern).all(|wanted| name.contains(wanted));
    let failed = diff
        .changes
        .iter()
        .find(|change| change.error.is_some() && has_words(&change.name));
    let cause = match failed {
        Some(change) => {
            format!("{} did not compile: {}", change.name, change.error.as_deref().unwrap_or_default())
        }
        None => "no row that both sides have is called so; give a name that `diff` prints, or a part of one"
            .into(),
    };
    Err(Error::Input(format!("--show {pattern}: {cause}")))
}

/// Reads and aligns the best kind of listing that both sides have. `folders` are those of the saved results.
fn read_listings(diff: &Diff, row: &MatchedRow, folders: [Option<&Path>; 2]) -> Result<ComparedListings> {
    let [old_listings, new_listings] = &row.listings;
    let partner =
        |old: &SavedListing| new_listings.iter().find(|new| new.kind.eq_ignore_ascii_case(&old.kind));
    let pairs = old_listings.iter().filter_map(|old| Some([old, partner(old)?]));
    let Some([old, new]) = pairs.max_by_key(|[old, _]| is_assembly(&old.kind)) else {
        return Err(Error::Input(format!(
            "{}: the two sides have no listing of the same kind. RADV, NVK and Turnip give listings, and NVIDIA's own \
             driver does if nvdisasm is installed; choose such a driver with --target",
            row.name
        )));
    };

    let old_text = read_listing(old, folders[0])?;
    let new_text = read_listing(new, folders[1])?;
    Ok(ComparedListings {
        row: row.name.clone(),
        kind: new.kind.clone(),
        sides: diff.places.clone().unwrap_or(SIDE_NAMES.map(String::from)),
        change: diff.changes.iter().find(|change| change.name == row.name).cloned(),
        lines: align(&old_text, &new_text),
    })
}

/// Reads a listing from where `stats` put it. If the result has been moved, the listing may have moved with it.
fn read_listing(listing: &SavedListing, result_folder: Option<&Path>) -> Result<String> {
    let beside_result = result_folder.map(|folder| folder.join(&listing.file));
    let mut cause = "it is not there; run `diff` in the folder where `stats` ran";
    for path in [PathBuf::from(&listing.file)]
        .into_iter()
        .chain(beside_result)
        .filter(|path| path.is_file())
    {
        let bytes = files::read(&path, LISTING_LIMIT)?;
        if files::digest(&bytes) == listing.sha256 {
            return Ok(files::decode(&bytes).into_owned());
        }
        cause =
            "it has changed since `stats` wrote it; repeat both runs, each with an --isa folder of its own";
    }
    Err(Error::Input(format!("{}: {cause}", listing.file)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_is_found_by_the_short_name_that_a_table_prints() {
        let names =
            ["games/shadows.1.foz, 18af, geometry", "games/shadows.1.foz, 18af, vertex, vertex + geometry"];
        let row = |name: &str| MatchedRow {
            name: name.into(),
            target: String::new(),
            paths: [String::new(), String::new()],
            listings: [Vec::new(), Vec::new()],
        };
        let diff = Diff { matched: names.map(row).into(), ..Diff::default() };
        assert_eq!(find_row(&diff, "…/shad…, 18af, geometry").unwrap().name, names[0]);
        assert_eq!(find_row(&diff, "18a vertex").unwrap().name, names[1]);
        assert!(find_row(&diff, "18af").unwrap_err().to_string().contains("2 rows"));
    }
}
