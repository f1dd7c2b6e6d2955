//! What Tint and naga add to a kernel, and what it costs: each compiler side by side, then with
//! each guard off in turn, then with each remedy that a WGSL author has.

mod builds;
mod remedies;
mod subjects;
mod timing;

use std::path::PathBuf;

use indexmap::IndexSet;

use self::subjects::{Named, Subject};
use self::timing::{Studied, Timer};
use super::bench::{Selection, Timing};
use super::stats;
use crate::measure::{Lineup, Rig, Schedule, Split};
use crate::plan::{Planning, Source, Subgroups};
use crate::results::{self, LoweredKernel, Lowering, Pipeline};
use crate::suites;
use crate::suites::sort::Distribution;
use crate::worker::{Shaders, Targets, pool};
use crate::{Error, Progress, Result, bench_file};

/// Enough for a narrow interval on paired samples, given how many builds there are to time.
const ITERATIONS: u32 = 50;

/// Which kernels to compile, for which targets, and where to time them.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "lowering")]
#[non_exhaustive]
pub struct Options {
    /// WGSL files or folders, their GLSL twins, a bench file, or the starts of built-in kernels'
    /// names [default: every built-in kernel]
    #[arg(value_name = "PATH|KERNEL")]
    pub paths: Vec<PathBuf>,
    /// Only this entry point of each WGSL file
    #[arg(long, value_name = "NAME")]
    pub entry: Option<String>,
    /// Define a name for the preprocessor; may be repeated
    #[arg(short = 'D', long = "define", value_name = "NAME[=VALUE]")]
    pub defines: Vec<String>,
    /// Look for imports in this folder too; may be repeated
    #[arg(short = 'I', long = "include", value_name = "FOLDER")]
    pub includes: Vec<PathBuf>,
    /// Set a WGSL override; may be repeated
    #[arg(long = "spec", value_name = "NAME=VALUE")]
    pub constants: Vec<String>,
    /// Only the kernels of these arms [default: all kernels, and the main arms' are timed]
    #[arg(long, value_delimiter = ',', value_name = "A,B", help_heading = "Timing")]
    pub arms: Vec<String>,
    /// Samples of each build [default: 50; a CPU driver is timed only if this is given]
    #[arg(long, value_name = "N", help_heading = "Timing")]
    pub iterations: Option<u32>,
    /// Compile only
    #[arg(long, conflicts_with = "iterations", help_heading = "Timing")]
    pub untimed: bool,
    /// The cases in which built-in kernels are timed.
    #[command(flatten)]
    pub cases: suites::Options,
    /// The cases of a bench file.
    #[command(flatten)]
    pub file: bench_file::Options,
    /// What to compile for. Kernels are timed if the live device is among them.
    #[command(flatten)]
    pub targets: Targets,
}

/// Compiles, counts and times. A kernel that does not compile goes into [`Lowering::errors`], and
/// the others are kept.
pub fn lowering(options: &Options, progress: &dyn Progress) -> Result<Lowering> {
    let schedule =
        Timing { iterations: options.iterations.or(Some(ITERATIONS)), ..Timing::default() }.schedule()?;
    let launcher = options.targets.launcher()?;
    let named = Named::new(&options.paths)?;
    let mut record = Lowering {
        date: results::now(),
        robust_buffer_access: !options.targets.device.no_robust,
        ..Lowering::default()
    };
    let selections = options.selections(&named)?;
    let timed = options.targets.includes_live() && !options.untimed;
    // Only plans tell which kernels an arm has, and plans are made for a device.
    let planned = timed || !options.arms.is_empty() || named.bench_file.is_some();
    let open = || Rig::vulkan(&options.targets.device, &launcher, progress);
    let mut rig = (planned && !selections.is_empty()).then(open).transpose()?;
    let (mut shaders, mut lineups, mut dispatched) =
        (Shaders::new(&launcher, progress), Vec::new(), Vec::new());
    if let Some(rig) = &rig {
        for selection in &selections {
            lineups.extend(selection.lineups(rig.device(), &mut shaders)?);
        }
        dispatched = subjects_of(&lineups, &Planning::new(rig.device()), &mut record);
    }
    if timed && !named.wgsl.is_empty() && named.bench_file.is_none() {
        record.warnings.push(
            "a WGSL file alone has no inputs, so it is not timed; give a bench file that runs it".into(),
        );
    }
    let subjects = options.subjects(&named, &dispatched, &mut record)?;
    let (builds, errors) = builds::compile_all(&subjects, &launcher, progress);
    errors.into_iter().for_each(|error| note(&mut record, error));
    let studied =
        subjects.into_iter().zip(builds).map(|(subject, builds)| Studied { subject, builds, timed_in: None });
    let mut studied: Vec<_> = studied.filter(|kernel| !kernel.builds.is_empty()).collect();
    statistics(&options.targets, &mut studied, &mut record, progress)?;

    record.stopped = progress.cancelled().then(|| Error::Interrupted.to_string());
    if let Some(rig) = rig.as_mut().filter(|_| timed && record.stopped.is_none()) {
        if rig.device().is_cpu() && options.iterations.is_none() {
            record.warnings.push(
                "nothing is timed, since this is a CPU driver; add --iterations to time it anyway".into(),
            );
        } else {
            record.device = Some(rig.device().clone());
            let schedule = Schedule { splits: vec![Split::Passes], ..schedule };
            let ended = Timer { rig, shaders, schedule, record: &mut record }.run(lineups, &mut studied);
            record.stopped = ended.err().map(|error| error.to_string());
        }
    }
    if let Some(Err(error)) = rig.map(Rig::close) {
        record.stopped.get_or_insert(error.to_string());
    }
    let finish = |Studied { subject, builds, timed_in }| LoweredKernel {
        name: subject.name,
        timed_in,
        builds: builds.into_iter().map(|built| built.record).collect(),
    };
    record.kernels = studied.into_iter().map(finish).collect();
    for messages in [&mut record.errors, &mut record.warnings] {
        *messages = IndexSet::<String>::from_iter(messages.drain(..)).into_iter().collect();
    }
    Ok(record)
}

/// Adds each target's row to each build.
fn statistics(
    targets: &Targets,
    studied: &mut [Studied],
    record: &mut Lowering,
    progress: &dyn Progress,
) -> Result<()> {
    let builds = studied
        .iter()
        .flat_map(|kernel| kernel.builds.iter().map(|built| Labelled(&kernel.subject.name, built)));
    let subgroups = Subgroups::default().or_size(targets.device.wave);
    let run = pool::run(&Vec::from_iter(builds), targets, progress, |station, Labelled(name, built)| {
        let (row, _) =
            station.inspect(vec![built.module.clone()], subgroups, Default::default(), false)?.swap_remove(0);
        // The raw statistics of a thousand builds would dwarf the rest, and `stats` has them.
        Ok(Pipeline { name: name.to_string(), raw: Default::default(), ..row })
    })?;
    for pool::Finished { target, answers, .. } in run.targets {
        let target = match target {
            Err(_) if progress.cancelled() => continue,
            target => target.map_err(Error::Environment)?,
        };
        for (built, answer) in studied.iter_mut().flat_map(|kernel| &mut kernel.builds).zip(answers) {
            let lacking = |error| format!("no row for {}: {error}", target.name);
            match answer {
                Some(Ok(row)) => built.record.pipelines.push(row),
                None | Some(Err(Error::Interrupted)) => {}
                Some(Err(error @ (Error::Crashed(_) | Error::TimedOut(_)))) => {
                    record.errors.push(lacking(error))
                }
                Some(Err(error)) => record.warnings.push(lacking(error)),
            }
        }
    }
    Ok(())
}

/// One build of the kernel of this name.
struct Labelled<'a>(&'a str, &'a builds::Lowered);

impl std::fmt::Display for Labelled<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}

fn note(record: &mut Lowering, error: Error) {
    match error {
        Error::Interrupted => {}
        Error::Unsupported(why) => record.warnings.push(why),
        other => record.errors.push(other.to_string()),
    }
}

/// The kernels with WGSL that the arms dispatch inside their time.
fn subjects_of(lineups: &[Lineup], planning: &Planning, record: &mut Lowering) -> Vec<Subject> {
    let mut subjects = Vec::new();
    for (lineup, arm) in lineups.iter().flat_map(|lineup| lineup.arms.iter().map(move |arm| (lineup, arm))) {
        match lineup.workload.plan(arm, planning) {
            Ok(draft) => subjects.extend(
                draft.timed.iter().flat_map(|pass| draft.pipeline(pass).stages()).filter_map(Subject::of),
            ),
            Err(error @ (Error::Crashed(_) | Error::TimedOut(_))) => note(record, error),
            Err(_) => {}
        }
    }
    subjects
}

impl Options {
    /// What could run the named kernels: their suites, and the bench file.
    fn selections(&self, named: &Named) -> Result<Vec<Selection>> {
        let mut cases = self.cases.clone();
        // The last of all the distributions is the empty one.
        if cases.input.is_none() && cases.sort.distribution.is_empty() && cases.sort.frames.is_none() {
            cases.sort.distribution.push(Distribution::Random);
        }
        let selection = |suite: String| Selection {
            suite: Some(suite),
            arms: self.arms.clone(),
            cases: cases.clone(),
            file: self.file.clone(),
            device: self.targets.device.clone(),
            ..Selection::default()
        };
        if let Some(path) = &named.bench_file {
            return Ok(vec![selection(path.display().to_string())]);
        }
        if named.builtins.is_empty() && !self.arms.is_empty() {
            return Err(Error::Input("--arms needs a bench file or built-in kernels; leave it out".into()));
        }
        Selection { suite: None, ..selection(String::new()) }.check_names()?;
        let mut selections = Vec::new();
        for suite in suites::SUITES {
            let mut own = selection(suite.name.into());
            own.arms
                .retain(|name| (suite.arms)().iter().any(|arm| arm.name.eq_ignore_ascii_case(name.trim())));
            let wanted = named.builtins.iter().any(|kernel| subjects::suite_of(kernel) == suite.name);
            selections.extend((wanted && own.arms.is_empty() == self.arms.is_empty()).then_some(own));
        }
        Ok(selections)
    }

    fn subjects(&self, named: &Named, dispatched: &[Subject], record: &mut Lowering) -> Result<Vec<Subject>> {
        let mut subjects: Vec<_> = named.builtins.iter().map(|name| Subject::builtin(name)).collect();
        if named.bench_file.is_some() {
            subjects.extend_from_slice(dispatched);
        } else if !self.arms.is_empty() {
            subjects.retain(|subject| {
                dispatched.iter().any(|other| other.recipe.kernel == subject.recipe.kernel)
            });
        }
        let (defines, constants) = (
            stats::settings(&self.defines, "-D", Some(""))?,
            stats::settings(&self.constants, "--spec", None)?,
        );
        for path in &named.wgsl {
            let source = Source {
                path: path.clone(),
                entry: self.entry.clone(),
                defines: defines.clone(),
                includes: self.includes.clone(),
                ..Default::default()
            };
            match subjects::entry_points(&source, &constants) {
                // In a folder, such a file is an import.
                Ok(found) if found.is_empty() && self.paths.contains(path) => {
                    record.errors.push(format!("{}: it has no entry point", path.display()));
                }
                Ok(found) => subjects.extend(found),
                Err(error) => note(record, error),
            }
        }
        let mut seen = std::collections::HashSet::new();
        subjects.retain(|subject| seen.insert(subject.name.clone()));
        subjects::pair(&mut subjects, &named.glsl)?;
        if subjects.is_empty() && record.errors.is_empty() {
            return Err(Error::Input("found no WGSL entry point among these files, kernels and arms".into()));
        }
        Ok(subjects)
    }
}
