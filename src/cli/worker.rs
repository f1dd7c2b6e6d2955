//! `vkarms worker`.

use super::Outcome;
use crate::Result;

#[derive(clap::Args)]
pub struct Args {}

pub fn run(_args: Args) -> Result<Outcome> {
    crate::stats::worker::serve(std::io::stdin().lock(), std::io::stdout()).map(|()| Outcome::Fine)
}
