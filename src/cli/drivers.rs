//! `vkarms drivers`.

use super::Outcome;
use super::output::print;
use super::screen;
use super::terminal::Terminal;
use crate::drivers::{Options, install};
use crate::{Result, results};

#[derive(clap::Subcommand)]
pub enum Action {
    /// Unpack current Mesa and its shims into the cache folder, or bring them up to date. Needs no root
    Install {
        #[command(flatten)]
        options: Options,
        /// Print one JSON document instead of text
        #[arg(long)]
        json: bool,
    },
}

pub fn run(Action::Install { options, json }: Action) -> Result<Outcome> {
    let done = install(&options, &Terminal::start())?;
    let state = if done.downloaded_bytes == 0 { "is current" } else { "is installed" };
    let (version, folder) = (&done.version, done.folder.display());
    let text =
        format!("Mesa {version} {state} in {folder}\n`vkarms devices` lists the GPUs that it compiles for.");
    print(&if json { results::to_json(&done) } else { screen::Layout::default().stdout().text(&text) })?;
    Ok(Outcome::Fine)
}
