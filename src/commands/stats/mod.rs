//! Registers, scratch and occupancy for any shader, on a live device or on GPUs that are absent.
//!
//! Drivers and compilers can crash or hang on one module, so they run in worker processes, which
//! are the `vkarms` program itself: see [`Targets::worker`].

mod devices;
mod includes;
mod inputs;
mod isa;
mod jobs;

use std::cmp::Ordering;
use std::collections::HashSet;
use std::path::PathBuf;

pub use self::devices::{Devices, devices};
pub(crate) use self::inputs::settings;
use self::isa::IsaWriter;
pub(super) use self::jobs::{JobResult, StatsJob};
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
    /// Pass over files and folders that match, by name or by path.
    pub exclude: Vec<String>,
    /// Search this folder for includes and imports.
    pub includes: Vec<PathBuf>,
    /// Define a name for the preprocessor, in WGSL too.
    pub defines: Vec<String>,
    /// Set a specialization constant or WGSL override, by id or by name.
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
    /// What compiles WGSL and the built-in kernels: shaderc, tint or naga, with any switches.
    pub compilers: Vec<Toolchain>,
    /// Order the rows, worst first. Default: as the paths were given.
    pub sort: Option<Order>,
    /// Save the driver's internal representations, such as its assembly, under this folder.
    pub isa: Option<PathBuf>,
    /// What to compile for.
    pub targets: Targets,
}

/// An order of rows.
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
    fn compare(self, a: &Pipeline, b: &Pipeline) -> Ordering {
        let most = |figure: fn(&Pipeline) -> Option<u64>| figure(b).cmp(&figure(a));
        match self {
            Self::Worst => a.worst_first(b),
            Self::Occupancy => a.occupancy.unwrap_or(f64::MAX).total_cmp(&b.occupancy.unwrap_or(f64::MAX)),
            Self::Registers => most(|row| row.registers),
            Self::Scratch => most(|row| row.scratch_bytes),
            Self::Shared => most(|row| row.shared_bytes.or(row.declared_shared_bytes)),
            Self::Code => most(|row| row.code_bytes),
            Self::CompileTime => b.compile_ms.unwrap_or(0.0).total_cmp(&a.compile_ms.unwrap_or(0.0)),
            Self::Name => a.name.cmp(&b.name),
        }
    }
}

/// Compiles every shader for every target. What fails is listed in the record's `errors`, and the rest goes on.
pub fn stats(options: &Options, progress: &dyn Progress) -> Result<Stats> {
    let work = |station: &mut PoolThread, job: &StatsJob| {
        let answer = job.answer(station, options.isa.is_some());
        (vec![(); answer.rows.len()], answer)
    };
    Ok(survey(options, progress, work)?.0)
}

/// The same, with what else `work` finds out about each row.
pub(super) fn survey<T: Send + Sync>(
    options: &Options,
    progress: &dyn Progress,
    work: impl Fn(&mut PoolThread, &StatsJob) -> (Vec<T>, JobResult) + Sync,
) -> Result<(Stats, Vec<T>)> {
    let robust_buffer_access = !options.targets.device.no_robust;
    let subgroup_size = options.targets.device.wave;
    let mut record =
        Stats { envelope: Envelope::new([]), robust_buffer_access, subgroup_size, ..Stats::default() };
    let jobs = inputs::jobs(options, &mut record)?;
    let isa = options
        .isa
        .as_deref()
        .map(|folder| IsaWriter::open(folder, &jobs, &options.targets))
        .transpose()?;
    let run = pool::run(&jobs, &options.targets, progress, |station, job| {
        let (extras, mut answer) = work(station, job);
        job.save(&mut answer, isa.as_ref());
        (extras, answer)
    })?;
    record.effort = run.effort;
    record.stopped = progress.cancelled().then(|| Error::Interrupted.to_string());

    let mut opened = Vec::new();
    for FinishedTarget { name, target, answers } in run.targets {
        match target {
            Ok(target) => record.targets.push(target),
            Err(message) => record.errors.push(Problem::of_target(name, message)),
        }
        opened.push(answers.into_iter());
    }
    let mut applied = HashSet::new();
    let mut said = HashSet::new();
    let mut includes = indexmap::IndexSet::new();
    let mut extras = Vec::new();
    for _ in &jobs {
        for (more, answer) in opened.iter_mut().filter_map(|answers| answers.next()?) {
            extras.extend(more);
            applied.extend(answer.applied);
            record.pipelines.extend(answer.rows.into_iter().map(|(row, _)| row));
            includes.extend(answer.include);
            // A fault in the source is the same for every target and compiler.
            let mut is_new = |omission: &Problem| said.insert((omission.path.clone(), omission.to_string()));
            record.skipped.extend(answer.skipped.into_iter().filter(&mut is_new));
            record.errors.extend(answer.errors.into_iter().filter(is_new));
        }
    }
    includes::record(includes, &jobs, &mut record);
    if record.errors.is_empty() && record.stopped.is_none() {
        record.errors = inputs::unused(options, &applied, &record);
    }
    if let Some(order) = options.sort {
        let mut rows: Vec<_> = record.pipelines.into_iter().zip(extras).collect();
        rows.sort_by(|a, b| order.compare(&a.0, &b.0));
        (record.pipelines, extras) = rows.into_iter().unzip();
    }
    Ok((record, extras))
}
