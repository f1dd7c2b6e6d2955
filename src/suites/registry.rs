//! The interface between a suite and the rest of vkarms. Commands and reports reach a suite only through its
//! [`Suite`], so they never name one.

use std::path::PathBuf;

use clap::ArgMatches;

use super::{Options, SUITES};
use crate::plan::{Device, Workload};
use crate::results::{Document, SuiteRecord};
use crate::table::Table;
use crate::{Error, Progress, Result};

/// A built-in job: its arms, its cases, and what it adds to the command line and to report pages.
pub struct Suite {
    pub name: &'static str,
    /// Lists every arm. The first is the baseline.
    pub arms: fn() -> Vec<Arm>,
    /// Makes the cases that the options ask for, with defaults that suit the device. It checks all input before
    /// anything runs, but generates large data only when a workload is used.
    pub workloads: Workloads,
    /// Lists each flag of the suite's own `Options`, with whether it was given. Other jobs refuse these flags.
    pub flags: fn(&Options) -> Vec<Flag>,
    /// The flags of another suite that this suite also accepts.
    pub borrowed_flags: &'static [&'static str],
    /// The flags that need one value each to select a single case, as a phrase for `run`'s error message.
    pub single_case_flags: &'static str,
    /// The flag by which users add arms of their own to the suite, or an empty string if it has none.
    pub own_arms_flag: &'static str,
    /// Lists the names of the arms that the user added with that flag.
    pub own_arms: fn(&Options) -> Vec<String>,
    /// The metrics that count the deviations which the oracle tolerates. Each comes with the words that follow
    /// its total in a sentence, as in "12 pixel(s) were darkened by the cap".
    pub tolerated_metrics: &'static [(&'static str, &'static str)],
    /// The sections that the suite adds to a report page.
    pub studies: &'static [Study],
    /// The commands that the suite adds to the program.
    pub commands: &'static [SuiteCommand],
}

/// A function that turns the options into one workload for each case.
type Workloads = fn(&Options, &Device) -> Result<Vec<Box<dyn Workload>>>;

impl Suite {
    /// A suite with no flags, studies or commands.
    pub const fn new(name: &'static str, arms: fn() -> Vec<Arm>, workloads: Workloads) -> Self {
        Self {
            name,
            arms,
            workloads,
            flags: |_| Vec::new(),
            borrowed_flags: &[],
            single_case_flags: "its flags",
            own_arms_flag: "",
            own_arms: |_| Vec::new(),
            tolerated_metrics: &[],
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
    /// Builds the study's tables. It returns none if the documents have no data for the study.
    pub tables: fn(&[Document]) -> Vec<Table>,
}

/// A command that a suite adds to the program.
pub struct SuiteCommand {
    pub name: &'static str,
    /// The command's line in `--help`.
    pub about: &'static str,
    pub add_arguments: fn(clap::Command) -> clap::Command,
    pub action: SuiteAction,
}

/// Extracts the arguments that a command declared with `T::augment_args`.
pub fn parse_arguments<T: clap::FromArgMatches>(matches: &ArgMatches) -> T {
    T::from_arg_matches(matches).expect("clap has checked the arguments")
}

/// What a suite's command does when it is run.
pub enum SuiteAction {
    /// The command does its work, and returns the text to print.
    Print(fn(&ArgMatches) -> Result<String>),
    /// The command makes a record, which is printed and saved as any other record is.
    Record(RecordingCommand),
}

/// A suite's command whose result is a record: how to run it, and how to show its record.
pub struct RecordingCommand {
    /// Lists the files that the command will read, so that its output does not replace one of them.
    pub inputs: fn(&ArgMatches) -> Vec<PathBuf>,
    pub run: fn(&ArgMatches, &dyn Progress) -> Result<SuiteRecord>,
    /// Turns a record into tables and an answer. It fails if a saved record is damaged.
    pub present: fn(&SuiteRecord) -> Result<Presentation>,
    /// The title of a page that shows this command's record.
    pub title: &'static str,
    /// A phrase that tells this command's record from the other results on a page.
    pub summary: &'static str,
    /// Columns that the record's first table always has, by which a saved CSV file is recognised.
    pub identifying_columns: &'static [&'static str],
}

/// A suite's record in the form in which a terminal or a page shows it.
#[derive(Default)]
pub struct Presentation {
    pub tables: Vec<Table>,
    /// The sentence that answers the command's question.
    pub answer: String,
    /// How many of the results are wrong, and the words that follow that number in a sentence.
    pub wrong: (usize, &'static str),
}

/// One way to do a suite's job.
#[derive(Clone, Debug, serde::Serialize)]
#[non_exhaustive]
pub struct Arm {
    /// The name of the arm's suite.
    pub suite: &'static str,
    /// The arm's name. Letter case is ignored when choosing an arm.
    pub name: &'static str,
    /// The arm's method, in one line.
    pub summary: &'static str,
    /// When the arm runs without being named.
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
    /// Never: the arm is wrong on purpose, as a negative control.
    Control,
}

/// The arms of one suite, or of all of them.
pub fn arms(suite: Option<&str>) -> Result<Vec<Arm>> {
    let suites = select(suite)?;
    Ok(suites.into_iter().flat_map(|suite| (suite.arms)()).collect())
}

/// The name of every suite.
pub fn names() -> Vec<&'static str> {
    SUITES.iter().map(|suite| suite.name).collect()
}

/// Finds the suite with this name, in any letter case. With no name, it returns every suite.
pub fn select(name: Option<&str>) -> Result<Vec<&'static Suite>> {
    let Some(name) = name else { return Ok(SUITES.to_vec()) };
    match SUITES.iter().find(|suite| suite.name.eq_ignore_ascii_case(name)) {
        Some(&suite) => Ok(vec![suite]),
        None => Err(Error::Input(format!("unknown suite `{name}`; the suites are {}", names().join(", ")))),
    }
}

/// Each of the suites' commands that makes a record, with its name.
pub fn recording_commands() -> impl Iterator<Item = (&'static str, &'static RecordingCommand)> {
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
        let suite_flags = command
            .get_arguments()
            .filter(|flag| !["input", "seed", "all"].contains(&flag.get_id().as_str()));
        for flag in suite_flags {
            let name = format!("--{}", flag.get_long().unwrap());
            let possible_values = flag.get_possible_values();
            let mut words = vec!["test", &name];
            if name == "--resolution" {
                words.push("8x8");
            } else if flag.get_action().takes_values() {
                words.push(possible_values.first().map_or("1", |value| value.get_name()));
            }
            // Some flags require `--shade`.
            let adds_shade = name != "--shade";
            if adds_shade {
                words.push("--shade");
            }

            let options = Options::from_arg_matches(&command.clone().get_matches_from(words)).unwrap();
            let flags = SUITES.iter().flat_map(|suite| (suite.flags)(&options));
            let given: Vec<&str> = flags.filter(|(_, is_given)| *is_given).map(|(name, _)| name).collect();
            assert_eq!(given.iter().filter(|given| **given == name).count(), 1, "{name}");
            assert_eq!(given.len(), 1 + usize::from(adds_shade), "{name}: {given:?}");
        }
    }
}
