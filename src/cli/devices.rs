//! `vkarms devices`, which lists the live devices and the offline targets.

use std::path::PathBuf;

use super::output::print;
use super::progress::TerminalProgress;
use super::screen::ScreenArgs;
use super::{CommandStatus, worker_program};
use crate::report::tables;
use crate::stats::{Targets, devices};
use crate::{Result, results};

#[derive(clap::Args)]
pub struct DevicesArgs {
    /// The ICD manifest of your own build of RADV, or of the driver that goes with --shim
    #[arg(long, value_name = "FILE.json")]
    icd: Option<PathBuf>,
    /// Your own DRM shim: the library that lets a Mesa driver start without its GPU
    #[arg(long, value_name = "FILE.so")]
    shim: Option<PathBuf>,
    /// Print one JSON document instead of tables
    #[arg(long)]
    json: bool,
    #[command(flatten)]
    screen: ScreenArgs,
}

pub fn run(args: DevicesArgs) -> Result<CommandStatus> {
    let options = Targets { icd: args.icd, shim: args.shim, worker: worker_program(), ..Targets::default() };
    let record = devices(&options, &TerminalProgress::start())?;
    if args.json {
        print(&results::to_json(&record))?;
    } else {
        let tables = tables::devices::tables(&record.targets, &record.unavailable);
        print(&args.screen.stdout().tables(&tables))?;
    }
    Ok(if record.targets.is_empty() { CommandStatus::Error } else { CommandStatus::Success })
}
