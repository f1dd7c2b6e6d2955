//! The flags that choose cases are each for some jobs. Given to another job a flag would do nothing, so it is refused.

use crate::suites::{self, SUITES, Suite};
use crate::words::listed;
use crate::{Error, Result, bench_file};

/// What a command is about to run.
pub struct RequestedJobs<'a> {
    pub suites: &'a [&'static Suite],
    pub has_bench_file: bool,
}

enum FlagOwner {
    EverySuite,
    Suites(Vec<&'static str>),
    BenchFiles,
}

/// Each flag that was given, with the jobs that heed it.
fn given(cases: &suites::Options, file: &bench_file::Options) -> Vec<(&'static str, FlagOwner)> {
    let common = [
        ("--input", cases.input.is_some(), FlagOwner::EverySuite),
        ("--all", cases.all, FlagOwner::EverySuite),
        ("--param", !file.params.is_empty(), FlagOwner::BenchFiles),
        ("--save-outputs", file.save_outputs.is_some(), FlagOwner::BenchFiles),
    ];
    let mut given: Vec<_> = common
        .into_iter()
        .filter(|(_, is_given, _)| *is_given)
        .map(|(flag, _, owner)| (flag, owner))
        .collect();
    for suite in SUITES {
        for (flag, _) in (suite.flags)(cases).into_iter().filter(|(_, is_given)| *is_given) {
            let borrowers = SUITES.iter().filter(|other| other.borrowed_flags.contains(&flag));
            let names = [suite].into_iter().chain(borrowers).map(|suite| suite.name);
            given.push((flag, FlagOwner::Suites(names.collect())));
        }
    }
    given
}

pub fn any_is_given(cases: &suites::Options, file: &bench_file::Options) -> bool {
    !given(cases, file).is_empty()
}

pub fn check(cases: &suites::Options, file: &bench_file::Options, jobs: &RequestedJobs) -> Result<()> {
    for (flag, owner) in given(cases, file) {
        let (is_heeded, owners) = match owner {
            FlagOwner::EverySuite => (!jobs.suites.is_empty(), "the built-in suites".into()),
            FlagOwner::BenchFiles => (jobs.has_bench_file, "bench files".into()),
            FlagOwner::Suites(names) => {
                let noun = if names.len() > 1 { "suites" } else { "suite" };
                let is_heeded = jobs.suites.iter().any(|suite| names.contains(&suite.name));
                (is_heeded, format!("the {} {noun}", listed(names)))
            }
        };
        if !is_heeded {
            let remedy = match jobs.has_bench_file {
                true => "leave it out, and set a bench file's sizes with --param NAME=VALUES",
                false => "leave it out",
            };
            return Err(Error::Input(format!("{flag} is only for {owners}; {remedy}")));
        }
    }
    Ok(())
}
