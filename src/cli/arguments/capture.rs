//! The flags of `capture`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::capture;

#[derive(clap::Args)]
pub struct CaptureArgs {
    /// The program and its arguments
    #[arg(value_name = "COMMAND", last = true, required = true)]
    pub command: Vec<OsString>,
    /// Write every pipeline's modules there, with a variants.toml for `stats` and `explain`
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Write a dispatch as DIR/NAME/bench.toml: a pipeline's first or numbered call, or with `all` the first of each;
    /// may be repeated [default DIR: captured]
    #[arg(long, value_name = "NAME[#CALL]|all")]
    pub lift: Vec<String>,
    /// The most data to lift, in all
    #[arg(long, value_name = "MIB", default_value_t = capture::Options::default().lift_limit)]
    pub lift_limit: u32,
}

impl From<CaptureArgs> for capture::Options {
    fn from(args: CaptureArgs) -> Self {
        Self { command: args.command, save: args.save, lift: args.lift, lift_limit: args.lift_limit }
    }
}
