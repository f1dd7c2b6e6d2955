//! Refuses a flag that would do nothing.
//!
//! Each flag that chooses cases belongs to some jobs only: to particular built-in suites, to all of them, or to bench
//! files. Any other job would ignore the flag, and the user would not know.

use crate::suites::{self, SUITES, Suite};
use crate::words::listed;
use crate::{Error, Result, bench_file};

/// The jobs that a command is about to run.
pub struct RequestedJobs<'a> {
    pub suites: &'a [&'static Suite],
    pub has_bench_file: bool,
}

/// The jobs that use a flag.
enum FlagOwner {
    EverySuite,
    /// The built-in suites with these names.
    Suites(Vec<&'static str>),
    BenchFiles,
}

impl FlagOwner {
    fn is_among(&self, jobs: &RequestedJobs) -> bool {
        match self {
            Self::EverySuite => !jobs.suites.is_empty(),
            Self::Suites(names) => jobs.suites.iter().any(|suite| names.contains(&suite.name)),
            Self::BenchFiles => jobs.has_bench_file,
        }
    }

    /// The jobs in words, to follow "is only for".
    fn describe(self) -> String {
        match self {
            Self::EverySuite => "the built-in suites".into(),
            Self::Suites(names) => {
                let noun = if names.len() > 1 { "suites" } else { "suite" };
                format!("the {} {noun}", listed(names))
            }
            Self::BenchFiles => "bench files".into(),
        }
    }
}

/// Each flag for cases that was given, with the jobs that use it.
fn given_flags(cases: &suites::Options, file: &bench_file::Options) -> Vec<(&'static str, FlagOwner)> {
    let mut given = Vec::new();
    if cases.input.is_some() {
        given.push(("--input", FlagOwner::EverySuite));
    }
    if cases.all {
        given.push(("--all", FlagOwner::EverySuite));
    }
    if !file.params.is_empty() {
        given.push(("--param", FlagOwner::BenchFiles));
    }
    if file.save_outputs.is_some() {
        given.push(("--save-outputs", FlagOwner::BenchFiles));
    }

    for suite in SUITES {
        for (flag, is_given) in (suite.flags)(cases) {
            if is_given {
                let borrowers = SUITES.iter().filter(|other| other.borrowed_flags.contains(&flag));
                let mut names = vec![suite.name];
                names.extend(borrowers.map(|borrower| borrower.name));
                given.push((flag, FlagOwner::Suites(names)));
            }
        }
    }
    given
}

/// Whether any flag for cases was given.
pub fn any_is_given(cases: &suites::Options, file: &bench_file::Options) -> bool {
    !given_flags(cases, file).is_empty()
}

/// Fails if a flag was given that none of the `jobs` uses.
pub fn check(cases: &suites::Options, file: &bench_file::Options, jobs: &RequestedJobs) -> Result<()> {
    for (flag, owner) in given_flags(cases, file) {
        if !owner.is_among(jobs) {
            let remedy = if jobs.has_bench_file {
                "leave it out, and set a bench file's sizes with --param NAME=VALUES"
            } else if flag == "--save-outputs" {
                "leave it out, and save a suite's output with `vkarms run SUITE --arm NAME -o FILE.json`"
            } else {
                "leave it out"
            };
            return Err(Error::Input(format!("{flag} is only for {}; {remedy}", owner.describe())));
        }
    }
    Ok(())
}
