//! All that the engine knows of a suite.

use std::path::PathBuf;

use clap::ArgMatches;

use super::{Options, SUITES};
use crate::plan::{Device, Workload};
use crate::results::{Document, SuiteRecord};
use crate::table::Table;
use crate::{Error, Progress, Result};

pub struct Suite {
    pub name: &'static str,
    /// Every arm. The first is the baseline.
    pub arms: fn() -> Vec<Arm>,
    /// The cases that the options ask for; what they leave open is sized to the device. All input
    /// is checked here, before anything runs, but large data waits until its workload is used.
    pub workloads: Workloads,
    /// Each flag of its own `Options`. Any other job refuses them.
    pub flags: fn(&Options) -> Vec<Flag>,
    /// The flags of another suite that it heeds too.
    pub borrowed_flags: &'static [&'static str],
    /// The flags that need one value each, for there to be one case.
    pub flags_of_a_case: &'static str,
    /// The flag by which users add arms of their own to it, and the names of those arms.
    pub flag_of_own_arms: &'static str,
    pub own_arms: fn(&Options) -> Vec<String>,
    /// The metrics that count what its oracle lets pass, each with the words that follow its total in a sentence.
    pub allowances: &'static [(&'static str, &'static str)],
    pub studies: &'static [Study],
    pub commands: &'static [SuiteCommand],
}

type Workloads = fn(&Options, &Device) -> Result<Vec<Box<dyn Workload>>>;

impl Suite {
    /// One with no flags, studies or commands.
    pub const fn new(name: &'static str, arms: fn() -> Vec<Arm>, workloads: Workloads) -> Self {
        Self {
            name,
            arms,
            workloads,
            flags: |_| Vec::new(),
            borrowed_flags: &[],
            flags_of_a_case: "its flags",
            flag_of_own_arms: "",
            own_arms: |_| Vec::new(),
            allowances: &[],
            studies: &[],
            commands: &[],
        }
    }
}

/// A flag's name, and whether it was given.
pub type Flag = (&'static str, bool);

/// A question that a page answers from several saved results.
pub struct Study {
    pub title: &'static str,
    /// There are none if the results have no data for it.
    pub tables: fn(&[Document]) -> Vec<Table>,
}

/// A command that a suite adds to the program.
pub struct SuiteCommand {
    pub name: &'static str,
    pub about: &'static str,
    pub add_arguments: fn(clap::Command) -> clap::Command,
    pub action: SuiteAction,
}

/// The arguments that a command added with `T::augment_args`.
pub fn parsed<T: clap::FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).expect("clap has checked them")
}

pub enum SuiteAction {
    /// It does its work, and returns what to print.
    Print(fn(&ArgMatches) -> Result<String>),
    /// It makes a record, which is printed and saved as any other is.
    Record(RecordingCommand),
}

pub struct RecordingCommand {
    /// The files that it will read.
    pub inputs: fn(&ArgMatches) -> Vec<PathBuf>,
    pub run: fn(&ArgMatches, &dyn Progress) -> Result<SuiteRecord>,
    /// Fails if a saved record is damaged.
    pub present: fn(&SuiteRecord) -> Result<Presentation>,
    /// What a page of it is called, and the line that tells it from other results.
    pub title: &'static str,
    pub summary: &'static str,
    /// Columns that its first table always has, by which a saved CSV file is known.
    pub telling_columns: &'static [&'static str],
}

#[derive(Default)]
pub struct Presentation {
    pub tables: Vec<Table>,
    /// The sentence that answers the command's question.
    pub answer: String,
    /// How many of its results are wrong, and what to call them.
    pub wrong: (usize, &'static str),
}

/// One way to do a suite's job.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Arm {
    /// The suite.
    pub suite: &'static str,
    /// Its name. Letter case is ignored when choosing it.
    pub name: &'static str,
    /// Its idea, in one line.
    pub summary: &'static str,
    /// When it runs without being named.
    pub set: ArmSet,
}

/// When an arm runs without being named.
#[derive(Clone, Copy, Debug, PartialEq, Eq, serde::Serialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum ArmSet {
    /// Always.
    Default,
    /// With `--all`.
    All,
    /// Never: it is wrong on purpose.
    Control,
}

/// The arms of one suite, or of all of them.
pub fn arms(suite: Option<&str>) -> Result<Vec<Arm>> {
    Ok(select(suite)?.into_iter().flat_map(|suite| (suite.arms)()).collect())
}

pub fn names() -> Vec<&'static str> {
    SUITES.iter().map(|suite| suite.name).collect()
}

/// The suite of that name, or all of them.
pub fn select(name: Option<&str>) -> Result<Vec<&'static Suite>> {
    let Some(name) = name else { return Ok(SUITES.to_vec()) };
    match SUITES.iter().find(|suite| suite.name.eq_ignore_ascii_case(name)) {
        Some(&suite) => Ok(vec![suite]),
        None => Err(Error::Input(format!("unknown suite `{name}`; the suites are {}", names().join(", ")))),
    }
}

/// Each of the suites' commands that makes a record, with its name.
pub fn recordings() -> impl Iterator<Item = (&'static str, &'static RecordingCommand)> {
    let commands = SUITES.iter().flat_map(|suite| suite.commands);
    commands.filter_map(|command| match &command.action {
        SuiteAction::Record(recording) => Some((command.name, recording)),
        SuiteAction::Print(_) => None,
    })
}

#[cfg(test)]
mod tests {
    use clap::{Args, FromArgMatches};

    use super::*;

    /// A flag that its suite forgot to list would be ignored by other jobs, and not refused.
    #[test]
    fn each_flag_is_listed_by_one_suite_which_sees_when_it_is_given() {
        let command = Options::augment_args(clap::Command::new("test"));
        let own = command
            .get_arguments()
            .filter(|flag| !["input", "seed", "all"].contains(&flag.get_id().as_str()));
        for flag in own {
            let name = format!("--{}", flag.get_long().unwrap());
            let values = flag.get_possible_values();
            let value = match values.first() {
                _ if name == "--resolution" => Some("8x8"),
                _ if !flag.get_action().takes_values() => None,
                listed => Some(listed.map_or("1", |value| value.get_name())),
            };
            // Some flags need this one.
            let shade = (name != "--shade").then_some("--shade");
            let words = ["test", &name].into_iter().chain(value).chain(shade);
            let options = Options::from_arg_matches(&command.clone().get_matches_from(words)).unwrap();
            let flags = SUITES.iter().flat_map(|suite| (suite.flags)(&options));
            let given: Vec<&str> = flags.filter(|(_, is_given)| *is_given).map(|(name, _)| name).collect();
            assert_eq!(given.iter().filter(|given| **given == name).count(), 1, "{name}");
            assert_eq!(given.len(), 1 + shade.iter().count(), "{name}: {given:?}");
        }
    }
}
