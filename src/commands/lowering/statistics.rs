//! What each target's driver makes of each build.

use super::builds::CompiledKernel;
use super::timing::KernelBuilds;
use crate::plan::SubgroupRequest;
use crate::results::{Lowering, Pipeline, Problem};
use crate::worker::{Targets, pool};
use crate::{Error, Progress, Result};

/// Adds each target's row to each build.
pub fn add(
    targets: &Targets,
    studied: &mut [KernelBuilds],
    record: &mut Lowering,
    progress: &dyn Progress,
) -> Result<()> {
    let builds = studied
        .iter()
        .flat_map(|kernel| kernel.builds.iter().map(|built| NamedBuild(&kernel.subject.name, built)));
    let subgroups = SubgroupRequest::default().or_size(targets.device.wave);
    let run = pool::run(
        &builds.into_iter().collect::<Vec<_>>(),
        targets,
        progress,
        |station, NamedBuild(name, built)| {
            let (row, _) = station
                .inspect(vec![built.module.clone()], subgroups, Default::default(), false)?
                .swap_remove(0);
            // The raw statistics of a thousand builds would dwarf the rest, and `stats` has them.
            Ok(Pipeline { name: name.to_string(), raw: Default::default(), ..row })
        },
    )?;
    for pool::FinishedTarget { target, answers, .. } in run.targets {
        let target = match target {
            Err(_) if progress.cancelled() => continue,
            target => target.map_err(Error::Environment)?,
        };
        for (built, answer) in studied.iter_mut().flat_map(|kernel| &mut kernel.builds).zip(answers) {
            let lacking = |error: Error| Problem { target: Some(target.name.clone()), ..Problem::new(error) };
            match answer {
                Some(Ok(row)) => built.record.pipelines.push(row),
                None | Some(Err(Error::Interrupted)) => {}
                Some(Err(error @ (Error::Crashed(_) | Error::TimedOut(_)))) => {
                    record.errors.push(lacking(error));
                }
                Some(Err(error)) => record.skipped.push(lacking(error)),
            }
        }
    }
    Ok(())
}

/// One build of the kernel of this name.
struct NamedBuild<'a>(&'a str, &'a CompiledKernel);

impl std::fmt::Display for NamedBuild<'_> {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(self.0)
    }
}
