//! The flags of `capture`.

use std::ffi::OsString;
use std::path::PathBuf;

use crate::capture;

#[derive(clap::Args)]
pub struct CaptureArgs {
    /// The program to run, and its arguments
    #[arg(value_name = "COMMAND", last = true, required = true)]
    pub command: Vec<OsString>,
    /// Name pipelines after the .spv files under this folder that have their code; may be repeated
    #[arg(long, value_name = "DIR")]
    pub names: Vec<PathBuf>,
    /// Save every pipeline's SPIR-V modules in this folder, with a variants.toml for `stats` and `explain`
    #[arg(long, value_name = "DIR")]
    pub save: Option<PathBuf>,
    /// Extract a dispatch or a draw, with its data, as the bench file DIR/NAME/bench.toml. NAME is a pipeline's costliest
    /// call, NAME#3 its third, and `all` the first of every pipeline. DIR is that of --save, or `captured`. May be repeated
    #[arg(long, value_name = "NAME[#CALL]|all")]
    pub lift: Vec<String>,
    /// The most data that --lift may copy, over all calls
    #[arg(long, value_name = "MIB", default_value_t = capture::Options::default().lift_limit)]
    pub lift_limit: u32,
    /// End a frame after each call of this pipeline, or at the end of each debug label with this text. Without it, a
    /// present ends a frame. To see the frames on a timeline, add `-o FILE.pftrace` and open that at ui.perfetto.dev
    #[arg(long, value_name = "NAME")]
    pub frame_ends_at: Option<String>,
    /// Time each render pass only as a whole. The timestamps that divide it among its pipelines slow a pass that changes
    /// pipeline between very small draws
    #[arg(long)]
    pub whole_passes: bool,
}

impl From<CaptureArgs> for capture::Options {
    fn from(args: CaptureArgs) -> Self {
        Self {
            command: args.command,
            names: args.names,
            worker: None,
            save: args.save,
            lift: args.lift,
            lift_limit: args.lift_limit,
            frame_ends_at: args.frame_ends_at,
            timeline: false,
            whole_passes: args.whole_passes,
        }
    }
}
