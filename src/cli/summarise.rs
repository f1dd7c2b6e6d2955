//! `vkarms summarise`.

use std::path::PathBuf;

use super::{Outcome, output};
use crate::Result;
use crate::report::summary::drop_samples;
use crate::results::Document;

#[derive(clap::Args)]
pub struct Args {
    /// A saved result
    #[arg(value_name = "FILE.json")]
    result: PathBuf,
}

pub fn run(args: Args) -> Result<Outcome> {
    let mut document = Document::load(args.result)?;
    drop_samples(&mut document);
    output::print(&document.to_json()).map(|()| Outcome::Fine)
}
