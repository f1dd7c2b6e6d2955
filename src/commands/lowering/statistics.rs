//! Has each target's driver compile each build, and keeps the driver's statistics.

use std::fmt;

use super::builds::KernelBuilds;
use crate::plan::{Module, PipelineState, SubgroupRequest};
use crate::results::{Lowering, Pipeline, Problem, RawStatistics};
use crate::worker::{Targets, pool};
use crate::{Error, Progress, Result, hardware};

/// One job for the pool of workers: a build's module, with the name of its kernel.
struct NamedBuild<'a> {
    kernel_name: &'a str,
    module: &'a Module,
}

/// Shows the kernel's name, for the progress bar.
impl fmt::Display for NamedBuild<'_> {
    fn fmt(&self, formatter: &mut fmt::Formatter<'_>) -> fmt::Result {
        formatter.write_str(self.kernel_name)
    }
}

/// Gives each build a row of statistics for each target. A build that a target cannot compile goes into the record's
/// problems, and a target that does not open is an error.
pub fn add_rows(
    targets: &Targets,
    kernels: &mut [KernelBuilds],
    record: &mut Lowering,
    progress: &dyn Progress,
) -> Result<()> {
    let mut jobs = Vec::new();
    for KernelBuilds { kernel, builds, .. } in kernels.iter() {
        jobs.extend(
            builds
                .iter()
                .map(|build| NamedBuild { kernel_name: &kernel.name, module: &build.module }),
        );
    }
    let subgroups = SubgroupRequest::default();
    let compiled = pool::run(&jobs, targets, progress, |thread, job| {
        // Other drivers count their instructions themselves, but NVIDIA's have to be listed.
        let needs_listing = thread
            .target()
            .is_some_and(|target| hardware::is_nvidias_own_driver(&target.device));
        let mut rows =
            thread.inspect(vec![job.module.clone()], subgroups, PipelineState::default(), needs_listing)?;
        let (row, _representations) = rows.swap_remove(0);
        // The raw statistics of a thousand builds would dwarf the rest of the record, and `stats` can show them.
        Ok(Pipeline { name: job.kernel_name.into(), raw: RawStatistics::default(), ..row })
    })?;

    for finished in compiled.targets {
        let target = match finished.target {
            Ok(target) => target,
            Err(_) if progress.cancelled() => continue,
            Err(error) => return Err(error.into()),
        };
        let problem = |error: Error| Problem { target: Some(target.name.clone()), ..Problem::new(error) };

        let builds = kernels.iter_mut().flat_map(|kernel| &mut kernel.builds);
        for (build, answer) in builds.zip(finished.answers) {
            match answer {
                Some(Ok(row)) => {
                    if let Some(why) = &row.listing_error {
                        let message = format!("counting instructions: {why}");
                        record.skipped.push(problem(Error::Unsupported(message)));
                    }
                    build.record.pipelines.push(row);
                }
                None | Some(Err(Error::Interrupted)) => {}
                Some(Err(error @ (Error::Crashed(_) | Error::TimedOut(_)))) => {
                    record.errors.push(problem(error));
                }
                Some(Err(error)) => record.skipped.push(problem(error)),
            }
        }
    }
    Ok(())
}
