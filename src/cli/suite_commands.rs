//! Defines and runs the commands that built-in suites add to the command line.

use clap::{ArgMatches, Args};

use super::CommandStatus;
use super::output::{Destination, WrongCount, print};
use super::progress::TerminalProgress;
use crate::Result;
use crate::results::Document;
use crate::suites::{RecordingCommand, SUITES, SuiteAction, SuiteCommand, parse_arguments};

fn registered() -> impl Iterator<Item = &'static SuiteCommand> {
    SUITES.iter().flat_map(|suite| suite.commands)
}

/// The definition of each command. One that makes a record also gets the output flags.
pub fn all() -> impl Iterator<Item = clap::Command> {
    registered().map(|command| {
        let mut definition = (command.add_arguments)(clap::Command::new(command.name));
        if matches!(command.action, SuiteAction::Record(_)) {
            definition = Destination::augment_args(definition);
        }
        definition.about(command.about)
    })
}

/// Runs the command that was typed if a suite added it, and otherwise returns `None`.
pub fn run(command_line: &ArgMatches) -> Option<Result<CommandStatus>> {
    let (name, matches) = command_line.subcommand()?;
    let command = registered().find(|command| command.name == name)?;
    Some(match &command.action {
        SuiteAction::Print(run) => {
            run(matches).and_then(|text| print(&text)).map(|()| CommandStatus::Success)
        }
        SuiteAction::Record(recording) => run_and_emit(recording, matches),
    })
}

fn run_and_emit(recording: &RecordingCommand, matches: &ArgMatches) -> Result<CommandStatus> {
    let output: Destination = parse_arguments(matches);
    output.check(|| (recording.inputs)(matches))?;
    let record = (recording.run)(matches, &TerminalProgress::start())?;
    let (count, description) = (recording.present)(&record)?.wrong;
    output.emit(&Document::Suite(record), WrongCount { count, message: format!("{count} {description}") })
}
