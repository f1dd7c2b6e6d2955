//! Reports the registers, scratch and occupancy of any shader, on a live device or on an offline target, which is a GPU
//! that a driver can compile for without the hardware. `docs/statistics.md` describes the command.
//!
//! Drivers and compilers can crash or hang on a module, so they run in worker processes, which are the `vkarms` program
//! itself: see [`Targets::worker`].

// `inputs` turns paths into jobs, and `jobs` compiles one job for one target. `run_jobs`, below, shares the jobs among
// the workers and merges their results into the record.
mod devices;
mod includes;
mod inputs;
mod isa;
mod jobs;
mod settings;

use std::cmp::Ordering;
use std::collections::HashSet;
use std::path::PathBuf;

use indexmap::IndexSet;

pub use self::devices::{Devices, devices};
use self::isa::IsaWriter;
pub(super) use self::jobs::{JobResult, StatsJob};
pub(super) use self::settings::parse_settings;
use crate::plan::{Language, Stage};
use crate::results::{Envelope, Pipeline, Problem, Stats};
use crate::shader::Toolchain;
pub use crate::worker::Targets;
use crate::worker::pool::{self, FinishedTarget, PoolThread};
use crate::{Error, Progress, Result};

/// Which shaders to compile, how, and for what.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// Shader files, folders, lists of variants or bench files (.toml), or the starts of built-in kernels' names.
    /// Default: every built-in kernel.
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
    let (record, _) = run_jobs(options, progress, |thread, job| {
        let result = job.run(thread, options.isa.is_some());
        let no_extras = vec![(); result.rows.len()];
        (no_extras, result)
    })?;
    Ok(record)
}

/// Does what [`stats`] does, but has `work` compile each job, so that a caller can find out more about each row.
///
/// `work` returns one extra value for each row of the job's result. Those values are returned in the order of the
/// record's rows.
pub(super) fn run_jobs<Extra: Send + Sync>(
    options: &Options,
    progress: &dyn Progress,
    work: impl Fn(&mut PoolThread, &StatsJob) -> (Vec<Extra>, JobResult) + Sync,
) -> Result<(Stats, Vec<Extra>)> {
    let mut record = Stats {
        envelope: Envelope::new([]),
        robust_buffer_access: !options.targets.device.no_robust,
        subgroup_size: options.targets.device.wave,
        ..Stats::default()
    };
    let jobs = inputs::list_jobs(options, &mut record)?;
    let isa_writer = match &options.isa {
        Some(folder) => Some(IsaWriter::open(folder, &jobs, &options.targets)?),
        None => None,
    };

    let finished = pool::run(&jobs, &options.targets, progress, |thread, job| {
        let (extras, mut result) = work(thread, job);
        job.flush_representations(&mut result, isa_writer.as_ref());
        (extras, result)
    })?;
    record.effort = finished.effort;
    record.stopped = progress.cancelled().then(|| Error::Interrupted.to_string());

    let mut results_by_target = Vec::new();
    for FinishedTarget { name, target, answers } in finished.targets {
        match target {
            Ok(target) => record.targets.push(target),
            Err(error) => record.errors.push(Problem::of_target(name, error.to_string())),
        }
        results_by_target.push(answers.into_iter());
    }
    // The record lists each job's rows for all the targets together.
    let mut results = Vec::new();
    for _ in &jobs {
        for target_results in &mut results_by_target {
            if let Some(result) = target_results.next().flatten() {
                results.push(result);
            }
        }
    }
    let mut extras = add_results(&mut record, results, &jobs, options);

    if let Some(order) = options.sort {
        let mut rows: Vec<(Pipeline, Extra)> = record.pipelines.into_iter().zip(extras).collect();
        rows.sort_by(|(left, _), (right, _)| order.compare(left, right));
        (record.pipelines, extras) = rows.into_iter().unzip();
    }
    Ok((record, extras))
}

/// Adds the jobs' rows, problems and includes to the record, and returns the rows' extra values.
fn add_results<Extra>(
    record: &mut Stats,
    results: Vec<(Vec<Extra>, JobResult)>,
    jobs: &[StatsJob],
    options: &Options,
) -> Vec<Extra> {
    let mut extras = Vec::new();
    let mut applied_constants = HashSet::new();
    let mut possible_includes = IndexSet::new();
    // A mistake in the source gives the same problem for every target and compiler, and is reported once.
    let mut reported = HashSet::new();
    let mut is_new = |problem: &Problem| reported.insert((problem.path.clone(), problem.to_string()));

    for (job_extras, result) in results {
        extras.extend(job_extras);
        record.pipelines.extend(result.rows.into_iter().map(|(row, _)| row));
        applied_constants.extend(result.applied_constants);
        if let Some(file) = result.possible_include {
            possible_includes.insert(file);
        }
        for problem in result.skipped {
            if is_new(&problem) {
                record.skipped.push(problem);
            }
        }
        for problem in result.errors {
            if is_new(&problem) {
                record.errors.push(problem);
            }
        }
    }

    includes::add_to_record(possible_includes, jobs, record);
    if record.errors.is_empty() && record.stopped.is_none() {
        record.errors = inputs::problems_with_unused_options(options, &applied_constants, record);
    }
    extras
}
