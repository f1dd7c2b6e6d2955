//! The structure that `docs/architecture.md` describes. Each rule is also shown a crate that breaks it.

#[path = "common/imports.rs"]
mod imports;

use std::collections::{BTreeMap, BTreeSet};

use imports::{Crate, ModulePath, source_files};

type Files = BTreeMap<String, String>;

/// The parts in which no two files may import each other, directly or through others.
const WITHOUT_CIRCLES: [&str; 11] = [
    "data",
    "toml_file",
    "bench_file",
    "counters",
    "measure",
    "layer",
    "commands::bench",
    "commands::capture",
    "commands::cross",
    "commands::tune",
    "experiment",
];

fn toy(files: &[(&str, &str)]) -> Files {
    files.iter().map(|(name, text)| (name.to_string(), text.to_string())).collect()
}

/// The parts of the library, in the order in which `lib.rs` declares them.
fn parts(files: &Files) -> Vec<&str> {
    let lines = files["lib.rs"].lines();
    lines
        .filter_map(|line| line.trim_start_matches("pub ").strip_prefix("mod ")?.strip_suffix(';'))
        .collect()
}

/// Each module with the other parts that it uses.
fn parts_used(files: &Files) -> Vec<(ModulePath, String)> {
    let library = Crate::parse(files);
    let mut pairs = Vec::new();
    for user in library.modules.keys().filter(|user| !user.is_empty()) {
        let used = library.used_by(user).into_iter().filter_map(|owner| owner.first().cloned());
        let others: BTreeSet<String> = used.filter(|part| *part != user[0]).collect();
        pairs.extend(others.into_iter().map(|part| (user.clone(), part)));
    }
    pairs
}

fn imports_from_later_parts(files: &Files) -> Vec<String> {
    let parts = parts(files);
    let place = |name: &str| parts.iter().position(|part| *part == name).unwrap();
    let wrong = parts_used(files)
        .into_iter()
        .filter(|(user, used)| place(used) > place(&user[0]));
    wrong.map(|(user, used)| format!("{} uses {used}", user.join("::"))).collect()
}

#[test]
fn no_part_imports_from_a_later_one() {
    let files = source_files();
    assert!(parts(&files).len() > 10);
    assert_eq!(imports_from_later_parts(&files), [""; 0]);
}

#[test]
fn a_re_export_hides_no_import() {
    let root = "mod low;\nmod high;\npub use high::Thing as Renamed;\npub use high::*;";
    for code in [
        "use crate::Renamed;",
        "use crate::{low::{self}, Thing};",
        "fn f() { super::Renamed::new(); }",
        "fn f() { println!(\"{}\", crate::Thing::NAME); }",
    ] {
        let files = toy(&[("lib.rs", root), ("low.rs", code), ("high.rs", "pub struct Thing;")]);
        assert_eq!(imports_from_later_parts(&files), ["low uses high"], "{code}");
    }
}

#[test]
fn workloads_know_nothing_of_what_runs_them() {
    let runners = ["counters", "vulkan", "dawn", "layer", "worker"];
    let wrong: Vec<_> = parts_used(&source_files())
        .into_iter()
        .filter(|(user, used)| match user[0].as_str() {
            "bench_file" => runners.contains(&used.as_str()) || used == "measure",
            "suites" => runners.contains(&used.as_str()) || used == "bench_file",
            _ => false,
        })
        .collect();
    assert_eq!(wrong, []);
}

/// For each module under `part` that comes back to itself, the shortest way round.
fn circles(files: &Files, part: &str) -> Vec<String> {
    let library = Crate::parse(files);
    let prefix: ModulePath = part.split("::").map(String::from).collect();
    let is_inside = |module: &ModulePath| module.starts_with(&prefix);
    let uses: BTreeMap<&ModulePath, Vec<ModulePath>> =
        (library.modules.keys().filter(|user| is_inside(user)))
            .map(|user| (user, library.used_by(user).into_iter().filter(is_inside).collect()))
            .collect();
    assert!(!uses.is_empty(), "there is no {part}");
    let mut circles = Vec::new();
    for &start in uses.keys() {
        let mut ways = std::collections::VecDeque::from([vec![start]]);
        let mut seen = BTreeSet::new();
        while let Some(way) = ways.pop_front() {
            let next = &uses[way[way.len() - 1]];
            if next.contains(start) {
                circles.push(way.iter().map(|module| module.join("::")).collect::<Vec<_>>().join(" -> "));
                break;
            }
            ways.extend(
                next.iter()
                    .filter(|next| seen.insert(*next))
                    .map(|next| [&way[..], &[next]].concat()),
            );
        }
    }
    circles
}

#[test]
fn no_files_import_each_other() {
    let files = source_files();
    let found: Vec<String> = WITHOUT_CIRCLES.iter().flat_map(|part| circles(&files, part)).collect();
    assert!(found.is_empty(), "{}", found.join("\n"));

    let tangled = toy(&[
        ("lib.rs", "mod a;"),
        ("a/mod.rs", "mod b; mod c; pub use self::c::C; pub struct A; fn f() { b::run(); }"),
        ("a/b.rs", "use super::{A, C};"),
        ("a/c.rs", "pub struct C;"),
    ]);
    assert_eq!(circles(&tangled, "a"), ["a -> a::b", "a::b -> a"]);
}

/// The modules that have a path which starts with this name, but for those of these parts.
fn users_outside(files: &Files, name: &str, allowed: &[&str]) -> Vec<String> {
    let mut users = Vec::new();
    for (path, module) in Crate::parse(files).modules {
        let is_allowed = path.first().is_some_and(|part| allowed.contains(&part.as_str()));
        if !is_allowed && module.paths.iter().flatten().any(|word| word == name) {
            users.push(path.join("::"));
        }
    }
    users
}

#[test]
fn only_the_command_line_and_the_suites_use_clap() {
    assert_eq!(users_outside(&source_files(), "clap", &["cli", "suites"]), [""; 0]);
    let files =
        toy(&[("plan.rs", "#[derive(Clone, clap::ValueEnum)] enum E {}"), ("cli.rs", "use clap::Args;")]);
    assert_eq!(users_outside(&files, "clap", &["cli"]), ["plan"]);
}

#[test]
fn only_the_harness_drives_a_trial() {
    let files = source_files();
    assert_eq!(users_outside(&files, "Trial", &["measure"]), [""; 0]);
    let constructs = |(_, text): &(&String, &String)| text.contains("Trial::new(");
    let places: Vec<&String> = files.iter().filter(constructs).map(|(name, _)| name).collect();
    assert_eq!(places, ["measure/harness.rs"]);
}

/// The lines outside `suites` and `cli` that name a suite: in a path, in a string or in a comment.
fn lines_that_name_a_suite(files: &Files) -> Vec<String> {
    let folders = files
        .keys()
        .filter_map(|name| name.strip_prefix("suites/")?.strip_suffix("/mod.rs"));
    let mut spellings = Vec::new();
    for suite in folders.filter(|folder| !folder.contains('/')) {
        for (before, after) in [("\"", "\""), ("\"", "/"), ("`", "`"), ("`", "/"), ("::", ""), ("", "::")] {
            spellings.push(format!("{before}{suite}{after}"));
        }
        spellings.extend([format!("cases.{suite}"), format!("bench {suite}"), format!("{suite} suite")]);
    }
    let mut found = Vec::new();
    for (name, text) in files
        .iter()
        .filter(|(name, _)| !name.starts_with("suites/") && !name.starts_with("cli/"))
    {
        let naming = text
            .lines()
            .filter(|line| spellings.iter().any(|spelling| has_word(line, spelling)));
        found.extend(naming.map(|line| format!("{name}: {}", line.trim())));
    }
    found
}

/// Whether a line has this text, and not as part of a longer word.
fn has_word(line: &str, text: &str) -> bool {
    let is_in_word = |c: char| c.is_alphanumeric() || c == '_';
    line.match_indices(text).any(|(start, _)| {
        let runs_on = text.ends_with(is_in_word) && line[start + text.len()..].starts_with(is_in_word);
        let began_earlier = text.starts_with(is_in_word) && line[..start].ends_with(is_in_word);
        !runs_on && !began_earlier
    })
}

#[test]
fn the_engine_names_no_suite() {
    assert_eq!(lines_that_name_a_suite(&source_files()), [""; 0]);
    let files = toy(&[("suites/sort/mod.rs", ""), ("a.rs", "keys.sort();\nif suite == \"sort\" {}")]);
    assert_eq!(lines_that_name_a_suite(&files), ["a.rs: if suite == \"sort\" {}"]);
}
