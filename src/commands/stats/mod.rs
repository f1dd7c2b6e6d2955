//! Reports the registers, scratch and occupancy of any shader, on a live device or on an offline target, which is a GPU
//! that a driver can compile for without the hardware. `docs/statistics.md` describes the command.
//!
//! Drivers and compilers can crash or hang on a module, so they run in worker processes, which are the `vkarms` program
//! itself: see [`Targets::worker`].

// `inputs` turns paths into jobs, and `jobs` compiles one job for one target. `run` shares the jobs among
// the workers and merges their results into the record. `reuse` spares the jobs what an earlier run has compiled.
// `archives` has the jobs that come from Fossilize archives.
mod archives;
mod devices;
mod includes;
mod inputs;
mod isa;
mod jobs;
mod reuse;
mod run;
mod settings;

use std::cmp::Ordering;
use std::path::PathBuf;
use std::sync::Arc;

pub use self::devices::{Devices, devices};
pub(super) use self::jobs::{JobResult, StatsJob};
use self::reuse::Reuser;
pub(super) use self::run::run_jobs;
pub(super) use self::settings::parse_settings;
use crate::plan::{Language, Stage};
use crate::results::{Pipeline, Stats};
use crate::shader::Toolchain;
pub use crate::worker::Targets;
use crate::{Progress, Result};

/// Which shaders to compile, how, and for what.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Shader files, folders, Fossilize archives (.foz), lists of variants or bench files (.toml), or the starts of
    /// built-in kernels' names. Default: every built-in kernel.
    pub paths: Vec<PathBuf>,
    /// Leave out the files and folders whose name or path matches one of these glob patterns.
    pub exclude: Vec<String>,
    /// Search these folders for includes and imports.
    pub includes: Vec<PathBuf>,
    /// Definitions for the preprocessor, as NAME or NAME=VALUE. They apply to WGSL too.
    pub defines: Vec<String>,
    /// Values of specialization constants or WGSL overrides, as ID=VALUE or NAME=VALUE.
    pub constants: Vec<String>,
    /// Replace the values of a bench file's parameter, as in tile=8,16.
    pub params: Vec<String>,
    /// The stage of GLSL and HLSL. Default: from the file's name or text.
    pub stage: Option<Stage>,
    /// Compile only this entry point. Default: all.
    pub entry: Option<String>,
    /// Of the pipelines in archives, compile only those whose hashes start with one of these. Default: all.
    pub pipelines: Vec<String>,
    /// The language. Default: from the file's name.
    pub language: Option<Language>,
    /// Compile what this command prints for each file, whose path replaces {} or is appended.
    pub preprocess: Option<String>,
    /// The compilers of WGSL and the built-in kernels: shaderc, tint or naga, with any switches.
    pub compilers: Vec<Toolchain>,
    /// Order the rows, worst first. Default: as the paths were given.
    pub sort: Option<Order>,
    /// Save the driver's internal representations, such as its assembly, under this folder.
    pub isa: Option<PathBuf>,
    /// An earlier run, whose rows are copied for whatever has the same source or module, settings and driver.
    /// [`Stats::reused`] counts them. Only [`stats`] reads this.
    pub base: Option<Arc<Stats>>,
    /// The live device or the offline targets to compile for.
    pub targets: Targets,
}

/// An order for the rows of `stats`. Each variant says which rows come first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum Order {
    /// Spills, then scratch, then low occupancy, then registers.
    Worst,
    /// Lowest occupancy.
    Occupancy,
    /// Most registers.
    Registers,
    /// Most scratch.
    Scratch,
    /// Most shared memory.
    Shared,
    /// Largest code.
    Code,
    /// Slowest to compile.
    CompileTime,
    /// By name.
    Name,
}

impl Order {
    fn compare(self, left: &Pipeline, right: &Pipeline) -> Ordering {
        let largest_first = |figure: fn(&Pipeline) -> Option<u64>| figure(right).cmp(&figure(left));
        let occupancy = |row: &Pipeline| row.occupancy.unwrap_or(f64::MAX);
        let compile_ms = |row: &Pipeline| row.compile_ms.unwrap_or(0.0);
        match self {
            Self::Worst => left.worst_first(right),
            Self::Occupancy => occupancy(left).total_cmp(&occupancy(right)),
            Self::Registers => largest_first(|row| row.registers),
            Self::Scratch => largest_first(|row| row.scratch_bytes),
            Self::Shared => largest_first(|row| row.shared_bytes.or(row.declared_shared_bytes)),
            Self::Code => largest_first(|row| row.code_bytes),
            Self::CompileTime => compile_ms(right).total_cmp(&compile_ms(left)),
            Self::Name => left.name.cmp(&right.name),
        }
    }
}

/// Compiles every shader for every target. A failure is listed in the record's `errors`, and the rest goes on.
pub fn stats(options: &Options, progress: &dyn Progress) -> Result<Stats> {
    let reuser = Reuser::new(options);
    let (mut record, _) = run_jobs(options, progress, |thread, job| {
        let result = reuser.run(thread, job);
        let no_extras = vec![(); result.rows.len()];
        (no_extras, result)
    })?;
    reuser.finish(&mut record);
    Ok(record)
}
