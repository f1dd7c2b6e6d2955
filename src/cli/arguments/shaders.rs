//! The flags of the commands that compile shaders.

use std::path::PathBuf;
use std::sync::Arc;

use super::device::{DeviceArgs, TargetArgs};
use super::running::BenchFileArgs;
use crate::results::Document;
use crate::stats::Order;
use crate::{Error, Language, Result, Stage, Toolchain, explain, lowering, stats, suites};

/// Replaces the help of `--target` for `explain`, which learns more from some drivers than from others.
const EXPLAIN_TARGET_HELP: &str = "What to compile for: offline AMD targets, such as gfx1201 or steamdeck, or `live` if \
    this machine's driver is RADV. On NVIDIA's driver, `live` gives the machine code instead of registers by line. \
    Other targets give only statistics [default: gfx1201]";

#[derive(clap::Args)]
pub struct StatsArgs {
    /// Shader files, folders, Fossilize archives (.foz), lists of variants or bench files (.toml), or built-in kernels
    /// such as `sort` and `sort/radix` [default: every built-in kernel]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Skip files and folders whose name or path matches; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Search this folder for includes and imports; may be repeated
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    pub includes: Vec<PathBuf>,
    /// Define a preprocessor macro, which works for WGSL too; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Set a specialization constant or WGSL override, by id or by name; may be repeated
    #[arg(long = "spec", value_name = "NAME=VALUE,...", value_delimiter = ',')]
    pub constants: Vec<String>,
    /// Replace the values of a bench file's parameter, as in tile=8,16; may be repeated
    #[arg(long = "param", short = 'p', value_name = "NAME=VALUES")]
    pub params: Vec<String>,
    /// The shader stage of GLSL and HLSL files [default: from the file's name or text]
    #[arg(long, value_enum, ignore_case = true)]
    pub stage: Option<Stage>,
    /// Compile only this entry point [default: all]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Of the pipelines in archives, compile only those whose hashes start so [default: all]
    #[arg(long = "pipeline", value_name = "HASH,...", value_delimiter = ',')]
    pub pipelines: Vec<String>,
    /// The language of the files [default: from the file's name]
    #[arg(long, value_enum, ignore_case = true)]
    pub language: Option<Language>,
    /// Run this command on each file and compile what it prints. The file's path replaces {}, or else is appended
    #[arg(long, value_name = "CMD")]
    pub preprocess: Option<String>,
    /// The compilers for WGSL and the built-in kernels: shaderc, tint or naga. A suffix turns off checks that the
    /// compiler adds, as in tint-no-loops or naga-unguarded
    #[arg(long = "compiler", value_name = "NAME,...", value_delimiter = ',')]
    pub compilers: Vec<Toolchain>,
    /// Sort the rows, with the worst first [default: as the paths were given]
    #[arg(long, value_enum, value_name = "BY", num_args = 0..=1, default_missing_value = "worst")]
    pub sort: Option<Order>,
    /// Save the driver's internal representations, such as its assembly, under this folder. NVIDIA's
    /// machine code needs nvdisasm
    #[arg(long, value_name = "FOLDER")]
    pub isa: Option<PathBuf>,
    #[command(flatten)]
    pub targets: TargetArgs,
}

impl From<StatsArgs> for stats::Options {
    fn from(args: StatsArgs) -> Self {
        Self {
            paths: args.paths,
            exclude: args.exclude,
            includes: args.includes,
            defines: args.defines,
            constants: args.constants,
            params: args.params,
            stage: args.stage,
            entry: args.entry,
            pipelines: args.pipelines,
            language: args.language,
            preprocess: args.preprocess,
            compilers: args.compilers,
            sort: args.sort,
            isa: args.isa,
            base: None,
            targets: args.targets.into(),
        }
    }
}

// The flags that `stats` shares with `explain`, and its own.
#[derive(clap::Args)]
pub struct StatsCommandArgs {
    /// An earlier result of `stats`. Its rows are copied for shaders whose source or module, settings and driver have
    /// not changed, and only the rest is compiled
    #[arg(long, value_name = "FILE.json")]
    pub base: Option<PathBuf>,
    #[command(flatten)]
    pub shaders: StatsArgs,
}

impl TryFrom<StatsCommandArgs> for stats::Options {
    type Error = Error;

    fn try_from(args: StatsCommandArgs) -> Result<Self> {
        let mut options = Self::from(args.shaders);
        if let Some(path) = &args.base {
            let document = Document::load(path)?;
            let Document::Stats(base) = document else {
                let why =
                    format!("it is a result of `{}`; give --base a result of `stats`", document.command());
                return Err(Error::Input(why).about(path.display()));
            };
            options.base = Some(Arc::new(base));
        }
        Ok(options)
    }
}

#[derive(clap::Args)]
#[command(mut_arg("names", |target| target.help(EXPLAIN_TARGET_HELP)))]
pub struct ExplainArgs {
    #[command(flatten)]
    pub shaders: StatsArgs,
}

impl From<ExplainArgs> for explain::Options {
    fn from(args: ExplainArgs) -> Self {
        Self { shaders: args.shaders.into() }
    }
}

#[derive(clap::Args)]
pub struct LoweringArgs {
    /// WGSL files or folders, GLSL versions of them to compare with, a bench file, or prefixes of built-in kernels'
    /// names [default: every built-in kernel]
    #[arg(value_name = "PATH|KERNEL")]
    pub paths: Vec<PathBuf>,
    /// Compile only this entry point of each WGSL file
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Define a preprocessor macro; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Look for imports in this folder too; may be repeated
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    pub includes: Vec<PathBuf>,
    /// Set a WGSL override; may be repeated
    #[arg(long = "spec", value_name = "NAME=VALUE")]
    pub constants: Vec<String>,
    /// Write the changes to the WGSL that lowered the cost to this file, as a unified diff
    #[arg(long, value_name = "FILE")]
    pub patch: Option<PathBuf>,
    /// Use only the kernels of these arms [default: compile all kernels, and time those of the main arms]
    #[arg(long, value_delimiter = ',', value_name = "A,B", help_heading = "Timing")]
    pub arms: Vec<String>,
    /// How many times to time each build of a kernel [default: 50; a CPU driver is timed only if this is given]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub iterations: Option<u32>,
    /// Compile the kernels, without running them
    #[arg(long, conflicts_with = "iterations", help_heading = "Timing")]
    pub untimed: bool,
    #[command(flatten)]
    pub cases: suites::Options,
    #[command(flatten)]
    pub file: BenchFileArgs,
    #[command(flatten)]
    pub targets: TargetArgs<DeviceArgs>,
}

impl From<LoweringArgs> for lowering::Options {
    fn from(args: LoweringArgs) -> Self {
        Self {
            paths: args.paths,
            entry: args.entry,
            defines: args.defines,
            includes: args.includes,
            constants: args.constants,
            patch: args.patch,
            arms: args.arms,
            iterations: args.iterations,
            untimed: args.untimed,
            cases: args.cases,
            file: args.file.into(),
            targets: args.targets.into(),
        }
    }
}
