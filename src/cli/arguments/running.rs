//! The flags of the commands that run arms.

use std::path::PathBuf;
use std::time::Duration;

use super::device::{DeviceArgs, PlaceArgs, WhereArgs};
use crate::bench::{Selection, Timing};
use crate::results::Cache;
use crate::{Toolchain, bench_file, cross, suites, tune};

#[derive(clap::Args)]
#[command(next_help_heading = "Bench files")]
pub struct BenchFileArgs {
    /// Replace a parameter's values, as in n=1024,4096; may be repeated
    #[arg(long = "param", short = 'p', value_name = "NAME=VALUES")]
    pub params: Vec<String>,
    /// Save every arm's outputs, right or wrong, as .npy or .png files under this folder
    #[arg(long, value_name = "FOLDER")]
    pub save_outputs: Option<PathBuf>,
}

impl From<BenchFileArgs> for bench_file::Options {
    fn from(args: BenchFileArgs) -> Self {
        Self { params: args.params, save_outputs: args.save_outputs }
    }
}

#[derive(clap::Args)]
pub struct SelectionArgs<W: WhereArgs = PlaceArgs> {
    #[arg(
        value_name = "SUITE|FILE.toml",
        help = format!("A suite ({}) or a bench file [default: every suite]", suites::names().join(", "))
    )]
    pub suite: Option<String>,
    /// The arms to run. The others are timed against the first, or against a bench file's reference arm [default: a
    /// suite's main arms, or all of a bench file's]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub arms: Vec<String>,
    /// Run each arm once for each compiler: shaderc, tint, naga [default: shaderc, and naga for your WGSL]
    #[arg(long = "compiler", value_delimiter = ',', value_name = "NAMES")]
    pub compilers: Vec<Toolchain>,
    #[command(flatten)]
    pub cases: suites::Options,
    #[command(flatten)]
    pub file: BenchFileArgs,
    #[command(flatten)]
    pub device: W,
    /// Look for data races in every workgroup, instead of in a sample of them
    #[arg(long, help_heading = "Device")]
    pub sanitize: bool,
    /// Give up on an arm if one compile or one run of it takes this long [default: 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Device")]
    pub timeout: Option<f64>,
}

impl<W: WhereArgs> From<SelectionArgs<W>> for Selection {
    fn from(args: SelectionArgs<W>) -> Self {
        let (device, places) = args.device.into_options();
        Self {
            suite: args.suite,
            arms: args.arms,
            compilers: args.compilers,
            cases: args.cases,
            file: args.file.into(),
            device,
            places,
            sanitize: args.sanitize,
            timeout: args.timeout,
            ..Self::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Timing")]
pub struct TimingArgs {
    /// How many times to time each arm [default: 20 to 500 on a GPU, fewer for slower cases]
    #[arg(long, value_name = "N")]
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample
    #[arg(long, value_enum, value_name = "STATE", default_value_t)]
    pub cache: Cache,
    /// Also time each dispatch of an arm, in a separate run
    #[arg(long)]
    pub steps: bool,
    /// Also compile each arm for these offline targets, as `stats` does, and show its statistics beside its time
    #[arg(long = "target", value_name = "NAME,...", value_delimiter = ',', help_heading = "Targets")]
    pub targets: Vec<String>,
    /// The ICD manifest of your own build of RADV, or of the driver that goes with --shim
    #[arg(long, value_name = "FILE.json", help_heading = "Targets", requires = "targets")]
    pub icd: Option<PathBuf>,
    /// Your own DRM shim: the library that lets a Mesa driver start without its GPU
    #[arg(long, value_name = "FILE.so", help_heading = "Targets", requires = "targets")]
    pub shim: Option<PathBuf>,
}

impl From<TimingArgs> for Timing {
    fn from(args: TimingArgs) -> Self {
        Self {
            iterations: args.iterations,
            cache: args.cache,
            steps: args.steps,
            targets: args.targets,
            icd: args.icd,
            shim: args.shim,
        }
    }
}

#[derive(clap::Args)]
pub struct CrossArgs {
    #[command(flatten)]
    pub selection: SelectionArgs<DeviceArgs>,
    /// How many times to time each arm, both natively and in Dawn [default: 20 to 500 on a GPU, fewer for slower cases]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample
    #[arg(long, value_enum, value_name = "STATE", default_value_t, help_heading = "Timing")]
    pub cache: Cache,
    /// Compare the outputs, without timing
    #[arg(long, conflicts_with = "iterations", help_heading = "Timing")]
    pub untimed: bool,
    /// Make Dawn use your own WGSL for each built-in kernel that has a file in this folder, such as DIR/lights/NAME.wgsl
    #[arg(long, value_name = "DIR", help_heading = "Dawn")]
    pub twins: Option<PathBuf>,
    /// Turn on Dawn toggles, such as disable_robustness
    #[arg(long = "enable-toggle", value_delimiter = ',', value_name = "NAMES", help_heading = "Dawn")]
    pub enable_toggles: Vec<String>,
    /// Turn off Dawn toggles
    #[arg(long = "disable-toggle", value_delimiter = ',', value_name = "NAMES", help_heading = "Dawn")]
    pub disable_toggles: Vec<String>,
}

impl From<CrossArgs> for cross::Options {
    fn from(args: CrossArgs) -> Self {
        Self {
            selection: args.selection.into(),
            iterations: args.iterations,
            cache: args.cache,
            untimed: args.untimed,
            twins: args.twins,
            enable_toggles: args.enable_toggles,
            disable_toggles: args.disable_toggles,
        }
    }
}

#[derive(clap::Args)]
pub struct TuneArgs {
    /// The bench file. Each combination of its parameters' values is a candidate
    #[arg(value_name = "FILE.toml")]
    pub file: PathBuf,
    /// Stop after this long, such as 90s or 10m [default: 60s, unless --trials is given]
    #[arg(long, value_name = "DURATION", value_parser = parse_duration)]
    pub budget: Option<Duration>,
    /// Stop after trying this many candidates, over all cases
    #[arg(long, value_name = "N")]
    pub trials: Option<u64>,
    /// The configuration to compare the winner with, such as the one you use today: ARM or ARM:NAME=VALUE,... [default:
    /// the reference arm, or the first]
    #[arg(long, value_name = "CONFIGURATION", allow_hyphen_values = true)]
    pub baseline: Option<String>,
    /// Continue a search that was saved with -o FILE.json
    #[arg(long, value_name = "FILE.json")]
    pub resume: Option<PathBuf>,
    /// The seed of the search and of the random data [default: 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// The arms to search [default: all that are not approximate]
    #[arg(long, value_delimiter = ',', value_name = "A,B")]
    pub arms: Vec<String>,
    /// Replace a parameter's values, as in tile=8,16,32; may be repeated
    #[arg(long = "param", short = 'p', value_name = "NAME=VALUES")]
    pub params: Vec<String>,
    /// The compiler for WGSL: naga or tint [default: naga]
    #[arg(long, value_name = "NAME")]
    pub compiler: Option<Toolchain>,
    /// How many times to time each of the best candidates after the search [default: 20 to 500 on a GPU, fewer for slower cases]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub iterations: Option<u32>,
    /// The state of the caches at the start of each sample
    #[arg(long, value_enum, value_name = "STATE", default_value_t, help_heading = "Timing")]
    pub cache: Cache,
    #[command(flatten)]
    pub device: DeviceArgs,
    /// Check every candidate for hazards such as out-of-bounds accesses, and look for data races in every workgroup
    #[arg(long, help_heading = "Device")]
    pub sanitize: bool,
    /// Give up on a candidate if one compile or one run of it takes this long [default: a quarter of the budget,
    /// from 10 to 120]
    #[arg(long, value_name = "SECONDS", help_heading = "Device")]
    pub timeout: Option<f64>,
}

impl From<TuneArgs> for tune::Options {
    fn from(args: TuneArgs) -> Self {
        Self {
            file: args.file,
            budget: args.budget,
            trials: args.trials,
            baseline: args.baseline,
            resume: args.resume,
            seed: args.seed,
            arms: args.arms,
            params: args.params,
            compiler: args.compiler,
            iterations: args.iterations,
            cache: args.cache,
            device: args.device.into(),
            sanitize: args.sanitize,
            timeout: args.timeout,
            ..Self::default()
        }
    }
}

/// The error for a duration that cannot be parsed. clap adds the flag and the value.
#[derive(Debug, thiserror::Error)]
#[error("write it as 90s, 10m or 1h30m")]
struct InvalidDuration;

/// Parses a duration such as `1h30m`. A bare number is seconds, as for `--timeout`.
fn parse_duration(text: &str) -> Result<Duration, InvalidDuration> {
    if let Ok(seconds) = text.parse()
        && let Ok(duration) = Duration::try_from_secs_f64(seconds)
    {
        return Ok(duration);
    }
    humantime::parse_duration(text).map_err(|_| InvalidDuration)
}
