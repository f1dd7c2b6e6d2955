//! `vkarms devices`.

use std::path::PathBuf;

use super::output::print;
use super::screen::ScreenArgs;
use super::terminal::TerminalProgress;
use super::{CommandStatus, this_program};
use crate::report::tables;
use crate::stats::{Targets, devices};
use crate::{Result, results};

#[derive(clap::Args)]
pub struct DevicesArgs {
    /// The manifest of your own RADV, or of the driver for --shim
    #[arg(long, value_name = "FILE.json")]
    icd: Option<PathBuf>,
    /// Your own DRM shim
    #[arg(long, value_name = "FILE.so")]
    shim: Option<PathBuf>,
    /// Print one JSON document instead of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    layout: ScreenArgs,
}

pub fn run(args: DevicesArgs) -> Result<CommandStatus> {
    let options = Targets { icd: args.icd, shim: args.shim, worker: this_program(), ..Targets::default() };
    let record = devices(&options, &TerminalProgress::start())?;
    if args.json {
        print(&results::to_json(&record))?;
    } else {
        print(
            &args
                .layout
                .stdout()
                .tables(&tables::devices::tables(&record.targets, &record.unavailable)),
        )?;
    }
    Ok(if record.targets.is_empty() { CommandStatus::Trouble } else { CommandStatus::Fine })
}
