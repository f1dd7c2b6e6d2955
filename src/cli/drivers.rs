//! `vkarms drivers`.

use std::path::PathBuf;

use super::CommandStatus;
use super::output::print;
use super::screen;
use super::terminal::TerminalProgress;
use crate::drivers::{Options, install};
use crate::{Result, results};

#[derive(clap::Subcommand)]
pub enum DriversCommand {
    /// Unpack current Mesa and its shims into the cache folder, or bring them up to date. Needs no root
    Install {
        #[command(flatten)]
        options: MirrorArgs,
        /// Print one JSON document instead of text
        #[arg(long)]
        json: bool,
    },
}

#[derive(clap::Args)]
pub struct MirrorArgs {
    /// A Debian mirror: the URL or folder that holds `dists` and `pool` [default: from apt's sources]
    #[arg(long, value_name = "URL")]
    pub mirror: Option<String>,
    /// The keys that sign Debian's archive [default: the system's debian-archive-keyring.gpg]
    #[arg(long, value_name = "FILE")]
    pub keyring: Option<PathBuf>,
}

impl From<MirrorArgs> for Options {
    fn from(args: MirrorArgs) -> Self {
        Self { mirror: args.mirror, keyring: args.keyring }
    }
}

pub fn run(DriversCommand::Install { options, json }: DriversCommand) -> Result<CommandStatus> {
    let done = install(&options.into(), &TerminalProgress::start())?;
    let state = if done.downloaded_bytes == 0 { "is current" } else { "is installed" };
    let version = &done.version;
    let folder = done.folder.display();
    let text =
        format!("Mesa {version} {state} in {folder}\n`vkarms devices` lists the GPUs that it compiles for.");
    print(&if json { results::to_json(&done) } else { screen::ScreenArgs::default().stdout().text(&text) })?;
    Ok(CommandStatus::Fine)
}
