//! `vkarms lowering`.

use super::output::Destination;
use super::terminal::Terminal;
use super::{Outcome, this_program};
use crate::Result;
use crate::lowering::{Options, lowering};
use crate::results::Document;

#[derive(clap::Args)]
pub struct Args {
    #[command(flatten)]
    options: Options,
    #[command(flatten)]
    output: Destination,
}

pub fn run(mut args: Args) -> Result<Outcome> {
    args.output.check()?;
    args.options.targets.worker = this_program();
    let record = lowering(&args.options, &Terminal::start())?;
    let troubles: Vec<_> = record.errors.iter().chain(&record.stopped).cloned().collect();
    let builds = record.kernels.iter().flat_map(|kernel| &kernel.builds);
    let wrong = builds.filter(|build| build.verified == Some(false)).count();
    args.output.emit(&Document::Lowering(record))?;
    Ok(Outcome::announce(&troubles, wrong, "build(s) gave a wrong output"))
}
