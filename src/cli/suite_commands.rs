//! The commands that suites add.

use clap::{ArgMatches, Args};

use super::Outcome;
use super::output::{Destination, Wrong, print};
use super::terminal::Terminal;
use crate::Result;
use crate::results::Document;
use crate::suites::{Action, Command, Recording, SUITES, parsed};

fn registered() -> impl Iterator<Item = &'static Command> {
    SUITES.iter().flat_map(|suite| suite.commands)
}

pub fn all() -> impl Iterator<Item = clap::Command> {
    registered().map(|command| {
        let mut defined = (command.add_arguments)(clap::Command::new(command.name));
        if matches!(command.action, Action::Record(_)) {
            defined = Destination::augment_args(defined);
        }
        defined.about(command.about)
    })
}

/// `None` if the command that was typed is none of these.
pub fn run(program: &ArgMatches) -> Option<Result<Outcome>> {
    let (name, matches) = program.subcommand()?;
    Some(match &registered().find(|command| command.name == name)?.action {
        Action::Print(run) => run(matches).and_then(|text| print(&text)).map(|()| Outcome::Fine),
        Action::Record(recording) => record(recording, matches),
    })
}

fn record(recording: &Recording, matches: &ArgMatches) -> Result<Outcome> {
    let output: Destination = parsed(matches);
    output.check(|| (recording.inputs)(matches))?;
    let record = (recording.run)(matches, &Terminal::start())?;
    let (count, what) = (recording.present)(&record)?.wrong;
    output.emit(&Document::Suite(record), Wrong(count, what))
}
