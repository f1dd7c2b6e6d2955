//! The commands that suites add.

use clap::{ArgMatches, Args};

use super::CommandStatus;
use super::output::{Destination, WrongCount, print};
use super::terminal::TerminalProgress;
use crate::Result;
use crate::results::Document;
use crate::suites::{RecordingCommand, SUITES, SuiteAction, SuiteCommand, parsed};

fn registered() -> impl Iterator<Item = &'static SuiteCommand> {
    SUITES.iter().flat_map(|suite| suite.commands)
}

pub fn all() -> impl Iterator<Item = clap::Command> {
    registered().map(|command| {
        let mut defined = (command.add_arguments)(clap::Command::new(command.name));
        if matches!(command.action, SuiteAction::Record(_)) {
            defined = Destination::augment_args(defined);
        }
        defined.about(command.about)
    })
}

/// `None` if the command that was typed is none of these.
pub fn run(program: &ArgMatches) -> Option<Result<CommandStatus>> {
    let (name, matches) = program.subcommand()?;
    Some(match &registered().find(|command| command.name == name)?.action {
        SuiteAction::Print(run) => run(matches).and_then(|text| print(&text)).map(|()| CommandStatus::Fine),
        SuiteAction::Record(recording) => record(recording, matches),
    })
}

fn record(recording: &RecordingCommand, matches: &ArgMatches) -> Result<CommandStatus> {
    let output: Destination = parsed(matches);
    output.check(|| (recording.inputs)(matches))?;
    let record = (recording.run)(matches, &TerminalProgress::start())?;
    let (count, what) = (recording.present)(&record)?.wrong;
    output.emit(&Document::Suite(record), WrongCount(count, what))
}
