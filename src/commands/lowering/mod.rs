//! What Tint and naga add to a kernel, and what it costs: each compiler side by side, then with
//! each guard off in turn, then with each remedy that a WGSL author has.

mod builds;
mod guards;
mod options;
mod patch;
mod patcher;
mod remedies;
mod subjects;
mod timing;

use indexmap::IndexSet;

use self::builds::Lowered;
pub use self::options::Options;
use self::patcher::Patcher;
use self::subjects::{Named, Subject};
use self::timing::{Studied, Timer};
use super::bench::{Selection, Timing};
use crate::measure::{Lineup, Rig, Schedule, Split};
use crate::plan::{Planning, Subgroups};
use crate::results::{self, LoweredKernel, Lowering, Pipeline};
use crate::saving::Inputs;
use crate::worker::{Shaders, Targets, pool};
use crate::{Error, Progress, Result};

/// Enough for a narrow interval on paired samples, given how many builds there are to time.
const ITERATIONS: u32 = 50;

/// Compiles, counts and times. A kernel that does not compile goes into [`Lowering::errors`], and
/// the others are kept.
pub fn lowering(options: &Options, progress: &dyn Progress) -> Result<Lowering> {
    let schedule =
        Timing { iterations: options.iterations.or(Some(ITERATIONS)), ..Timing::default() }.schedule()?;
    let launcher = options.targets.launcher()?;
    let named = Named::new(&options.paths)?;
    if let Some(path) = &options.patch {
        patch::KIND.check(path, &Inputs::new(options.inputs()))?;
    }
    let mut record = Lowering {
        date: results::now(),
        robust_buffer_access: !options.targets.device.no_robust,
        ..Lowering::default()
    };
    let selections = options.selections(&named)?;
    let timed = options.targets.includes_live() && !options.untimed;
    // Only plans tell which kernels an arm has, and plans are made for a device.
    let planned = timed || !options.arms.is_empty() || options.runs_files(&named);
    let open = || Rig::vulkan(&options.targets.device, &launcher, progress);
    let mut rig = (planned && !selections.is_empty()).then(open).transpose()?;
    let (mut shaders, mut lineups, mut dispatched) =
        (Shaders::new(&launcher, progress), Vec::new(), Vec::new());
    if let Some(rig) = &rig {
        lineups = lineups_of(&selections, rig, &mut shaders)?;
        dispatched = subjects_of(&lineups, &Planning::new(rig.device()), &mut record);
    }
    if timed && !named.wgsl.is_empty() && !options.runs_files(&named) {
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
    let mut schedule = Some(Schedule { splits: vec![Split::Passes], ..schedule }).filter(|_| timed);
    if let Some(rig) = rig.as_mut().filter(|_| timed && record.stopped.is_none()) {
        if rig.device().is_cpu() && options.iterations.is_none() {
            schedule = None;
            record.warnings.push(
                "nothing is timed, since this is a CPU driver; add --iterations to time it anyway".into(),
            );
        } else {
            record.device = Some(rig.device().clone());
            let mut timer =
                Timer { rig, shaders: &mut shaders, schedule: schedule.as_ref(), record: &mut record };
            record.stopped = timer.run(lineups, &mut studied).err().map(|error| error.to_string());
        }
    }
    if let Some(path) = options.patch.as_ref().filter(|_| record.stopped.is_none()) {
        let (rig, schedule) = (rig.as_mut().filter(|_| !options.untimed), schedule.as_ref());
        let mut patcher = Patcher { options, selections: &selections, rig, shaders, schedule, progress };
        match patcher.run(path, &mut studied, &mut record) {
            Err(Error::Interrupted) => record.stopped = Some(Error::Interrupted.to_string()),
            ended => record.errors.extend(ended.err().map(|error| error.to_string())),
        }
    }
    if let Some(Err(error)) = rig.map(Rig::close) {
        record.stopped.get_or_insert(error.to_string());
    }
    let finish = |Studied { subject, builds, timed_in }| LoweredKernel {
        name: subject.name,
        timed_in,
        guards: builds.iter().flat_map(|built| built.guards.clone()).collect(),
        builds: builds.into_iter().map(|built| built.record).collect(),
    };
    record.kernels = studied.into_iter().map(finish).collect();
    for messages in [&mut record.errors, &mut record.warnings] {
        *messages = IndexSet::<String>::from_iter(messages.drain(..)).into_iter().collect();
    }
    Ok(record)
}

fn lineups_of(selections: &[Selection], rig: &Rig, shaders: &mut Shaders) -> Result<Vec<Lineup>> {
    let mut lineups = Vec::new();
    for selection in selections {
        lineups.extend(selection.lineups(rig.device(), shaders)?);
    }
    Ok(lineups)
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
struct Labelled<'a>(&'a str, &'a Lowered);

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
