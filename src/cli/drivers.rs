//! `vkarms drivers`, which installs the Mesa drivers that compile for offline targets.

use std::path::PathBuf;

use super::CommandStatus;
use super::output::print;
use super::progress::TerminalProgress;
use super::screen::ScreenArgs;
use crate::drivers::{Options, install};
use crate::{Result, results};

#[derive(clap::Subcommand)]
pub enum DriversCommand {
    /// Install or update Debian's Mesa drivers and DRM shims in vkarms's cache folder. This does not need root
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
    let installed = install(&options.into(), &TerminalProgress::start())?;
    if json {
        print(&results::to_json(&installed))?;
    } else {
        let state = if installed.downloaded_bytes == 0 { "is current" } else { "is installed" };
        let version = &installed.version;
        let folder = installed.folder.display();
        let text = format!(
            "Mesa {version} {state} in {folder}\n`vkarms devices` lists the GPUs that it compiles for."
        );
        print(&ScreenArgs::default().stdout().text(&text))?;
    }
    Ok(CommandStatus::Success)
}
