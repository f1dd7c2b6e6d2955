//! Registers, scratch and occupancy for any shader, on a live device or on AMD GPUs that are absent.
//!
//! Drivers and compilers can crash or hang on one module, so they run in worker processes, which
//! are the `vkarms` program itself: see [`Targets::worker`].

mod inputs;
mod modules;
mod pool;
mod process;
mod protocol;
mod targets;
mod trial;
mod variants;
pub(crate) mod worker;

use std::cmp::Ordering;
use std::collections::HashSet;
use std::path::{Path, PathBuf};

pub(crate) use self::inputs::settings;
use self::protocol::{Job, Label, Outcome, Work};
pub use self::targets::{Devices, Targets, devices};
pub(crate) use self::trial::try_binaries;
use crate::plan::{Language, Stage};
use crate::results::{self, Omission, Pipeline, Stats, Target};
use crate::shader::{Module, Toolchain};
use crate::{Error, Progress, Result, files};

/// Which shaders to compile, how, and for what.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "stats")]
#[non_exhaustive]
pub struct Options {
    /// Shader files, folders, lists of variants or bench files (.toml), or built-in kernels such as
    /// `sort` and `sort/radix` [default: every built-in kernel]
    #[arg(value_name = "PATH")]
    pub paths: Vec<PathBuf>,
    /// Pass over files and folders that match, by name or by path; may be repeated
    #[arg(long, value_name = "GLOB")]
    pub exclude: Vec<String>,
    /// Search this folder for includes and imports; may be repeated
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    pub includes: Vec<PathBuf>,
    /// Define a name for the preprocessor, in WGSL too; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Set a specialization constant or WGSL override, by id or by name; may be repeated
    #[arg(long = "spec", value_name = "NAME=VALUE,...", value_delimiter = ',')]
    pub constants: Vec<String>,
    /// The stage of GLSL and HLSL [default: from the file's name or text]
    #[arg(long, value_enum, ignore_case = true)]
    pub stage: Option<Stage>,
    /// Compile only this entry point [default: all]
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// The language [default: from the file's name]
    #[arg(long, value_enum, ignore_case = true)]
    pub language: Option<Language>,
    /// Compile what this command prints for each file, whose path replaces {} or is appended
    #[arg(long, value_name = "CMD")]
    pub preprocess: Option<String>,
    /// What compiles WGSL and the built-in kernels: shaderc, tint or naga, with any switches
    #[arg(long = "compiler", value_name = "NAME,...", value_delimiter = ',')]
    pub compilers: Vec<Toolchain>,
    /// Order the rows, worst first [default: as the paths were given]
    #[arg(long, value_enum, value_name = "BY", num_args = 0..=1, default_missing_value = "worst")]
    pub sort: Option<Order>,
    /// Save the driver's internal representations, such as its assembly, under this folder
    #[arg(long, value_name = "FOLDER")]
    pub isa: Option<PathBuf>,
    /// What to compile for.
    #[command(flatten)]
    pub targets: Targets,
}

/// An order of rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, clap::ValueEnum)]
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
            Self::Worst => [Self::Scratch, Self::Occupancy, Self::Registers]
                .into_iter()
                .fold(most(|row| row.spills().filter(|&spills| spills > 0)), |so_far, next| {
                    so_far.then(next.compare(a, b))
                }),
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

/// Compiles every shader for every target. What fails is listed in [`Stats::errors`], and the rest goes on.
pub fn stats(options: &Options, progress: &dyn Progress) -> Result<Stats> {
    let robust_buffer_access = !options.targets.device.no_robust;
    let mut record = Stats { date: results::now(), robust_buffer_access, ..Stats::default() };
    let jobs = inputs::jobs(options, &mut record.errors)?;
    if let Some(folder) = &options.isa {
        files::check_writable(&folder.join("representation"))?;
    }
    let save = |row: &Pipeline, texts: &[(String, String)]| match &options.isa {
        Some(folder) => {
            texts.iter().try_for_each(|(kind, text)| files::write(&isa_path(folder, row, kind), text))
        }
        None => Ok(()),
    };
    let run = pool::run(&jobs, &options.targets, options.isa.is_some().then_some(&save), progress)?;
    record.effort = run.effort;
    record.stopped = progress.cancelled().then(|| Error::Interrupted.to_string());

    let mut opened = Vec::new();
    for (name, target, answers) in run.targets {
        match target {
            Ok(target) => {
                opened.push((target.name.clone(), answers));
                record.targets.push(target);
            }
            Err(message) => {
                record.errors.push(Omission::of_target(name, message));
            }
        }
    }
    let (mut applied, mut said) = (HashSet::new(), HashSet::new());
    for (index, job) in jobs.iter().enumerate() {
        for (target, answers) in &mut opened {
            let answer = std::mem::take(&mut answers[index]);
            applied.extend(answer.applied);
            for (entry, outcome) in answer.outcomes {
                let (list, target, message) = match outcome {
                    Outcome::Row(inspection) => {
                        record.pipelines.push(inspection.row);
                        continue;
                    }
                    Outcome::Deferred(_) => continue,
                    Outcome::Skipped(message) => (&mut record.skipped, None, message),
                    Outcome::Invalid(message) => (&mut record.errors, None, message),
                    Outcome::Refused(message) | Outcome::Died(message) => {
                        (&mut record.errors, Some(target.clone()), message)
                    }
                };
                // A fault in the source is the same for every target and compiler.
                let Label { path, relative_path, variant } = job.label.clone();
                if said.insert((
                    path.clone(),
                    variant.clone(),
                    entry.clone(),
                    target.clone(),
                    message.clone(),
                )) {
                    list.push(Omission { path, relative_path, entry, variant, target, message });
                }
            }
        }
    }
    if record.errors.is_empty() && record.stopped.is_none() {
        record.errors = inputs::unused(options, &applied, &record);
    }
    if let Some(order) = options.sort {
        record.pipelines.sort_by(|a, b| order.compare(a, b));
    }
    Ok(record)
}

/// A target, and for each module its row or why it has none.
pub(crate) type Inspected = (Target, Vec<Result<Pipeline, String>>);

/// Compiles ready modules for each target.
pub(crate) fn inspect(
    modules: &[Module],
    targets: &Targets,
    progress: &dyn Progress,
) -> Result<Vec<Inspected>> {
    let job = |module: &Module| Job {
        label: Label { path: module.name.clone(), ..Label::default() },
        work: Work::Ready(module.into()),
        subgroup_size: targets.device.wave,
    };
    let run = pool::run(&modules.iter().map(job).collect::<Vec<_>>(), targets, None, progress)?;
    if progress.cancelled() {
        return Err(Error::Interrupted);
    }
    let row = |mut answer: pool::Answer| match answer.outcomes.pop().map(|(_, outcome)| outcome) {
        Some(Outcome::Row(inspection)) => Ok(inspection.row),
        Some(Outcome::Skipped(why) | Outcome::Invalid(why) | Outcome::Refused(why) | Outcome::Died(why)) => {
            Err(why)
        }
        Some(Outcome::Deferred(_)) | None => Err("it was not compiled".into()),
    };
    let inspected = |(_, target, answers): pool::Finished| {
        Ok((target.map_err(Error::Environment)?, answers.into_iter().map(row).collect()))
    };
    run.targets.into_iter().map(inspected).collect()
}

/// `FOLDER/target/path.entry[.variant].compiler.kind.txt`, which no name can lead out of the folder.
fn isa_path(folder: &Path, row: &Pipeline, kind: &str) -> PathBuf {
    let safe = |text: &str| {
        let text = text.replace(|c: char| !c.is_alphanumeric() && !".-=".contains(c), "_");
        if text.chars().all(|c| c == '.') { "_".into() } else { text }
    };
    let shader =
        row.relative_path.as_ref().unwrap_or(&row.name).split('/').map(safe).collect::<Vec<_>>().join("/");
    let kind = kind.to_lowercase().replace("(s)", "");
    let parts = [Some(&row.entry), row.variant.as_ref(), Some(&row.compiler), Some(&kind)];
    let parts: Vec<_> = parts.into_iter().flatten().map(|part| safe(part)).collect();
    folder.join(safe(&row.target)).join(format!("{shader}.{}.txt", parts.join(".")))
}
