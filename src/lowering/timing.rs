//! Times every build of a kernel against the others, inside an arm that dispatches it.

use std::path::Path;

use super::builds::{Compiled, Way};
use super::subjects::Subject;
use super::swapped::Swapped;
use crate::bench::check::{self, Executed};
use crate::bench::estimate::{paired_ratio, summarise};
use crate::bench::selection::Job;
use crate::bench::stopwatch::{Entry, Stopwatch};
use crate::executor::{Executor, Outputs};
use crate::results::{Cache, TimedIn};
use crate::shader::{Compiler, Toolchain};
use crate::suites::{Mismatch, Planning, Workload};
use crate::{Error, Progress, Result};

/// A subject with its builds, and where they were timed.
pub struct Studied {
    pub subject: Subject,
    pub builds: Vec<Compiled>,
    pub timed_in: Option<TimedIn>,
}

impl Studied {
    fn build(&self, way: Way) -> Option<&Compiled> {
        self.builds.iter().find(|built| built.way == way)
    }

    /// The ratios of each timed build.
    fn compare(&mut self) {
        let samples = |way| self.build(way).map(|built| built.record.samples_us.clone()).unwrap_or_default();
        let ratio = |built: &Compiled, base: Way| {
            paired_ratio(&built.record.samples_us, &samples(base), &base.toolchain.to_string())
                .filter(|_| built.way != base)
        };
        let shaderc = Way { toolchain: Compiler::Shaderc.into(), remedy: None };
        let ratios: Vec<_> = self
            .builds
            .iter()
            .map(|built| (ratio(built, shaderc), ratio(built, built.way.plain())))
            .collect();
        for (built, ratios) in self.builds.iter_mut().zip(ratios) {
            (built.record.to_shaderc, built.record.to_default) = ratios;
        }
    }
}

pub struct Timer<'a> {
    pub executor: &'a mut dyn Executor,
    pub iterations: usize,
    /// Whether the device checks buffer accesses, without which some builds may not run.
    pub robust: bool,
    /// Where builds are written, for plans to name.
    pub folder: &'a Path,
    pub progress: &'a dyn Progress,
    pub warnings: &'a mut Vec<String>,
}

impl Timer<'_> {
    /// Times each kernel in the first arm that dispatches it, in the last case where one does:
    /// cases grow, and the largest is least hidden by the cost of a dispatch.
    pub fn run(&mut self, jobs: Vec<Job>, studied: &mut [Studied]) -> Result<()> {
        let mut stopwatch = Stopwatch::new(self.executor, Cache::Warm)?;
        for Job { mut workload, arms } in jobs.into_iter().rev() {
            for (index, arm) in arms.iter().enumerate() {
                let mut planning =
                    Planning { limits: self.executor.device().limits.clone(), ..Planning::default() };
                let Ok(plan) = workload.plan(arm, &planning) else { continue };
                let done = studied.iter().filter(|kernel| kernel.timed_in.is_some()).count() as u64;
                self.progress.advance(
                    done,
                    studied.len() as u64,
                    &format!("timing {} {arm}", workload.suite()),
                );
                let fresh = |kernel: &&mut Studied| {
                    kernel.timed_in.is_none() && plan.timed.iter().any(|step| kernel.subject.runs_in(step))
                };
                let mut kernels: Vec<_> = studied.iter_mut().filter(fresh).collect();
                if index == 0 && crate::suites::select(Some(workload.suite())).is_err() {
                    self.set_reference(&mut *workload, arm, &mut planning)?;
                }
                if !kernels.is_empty() {
                    self.arm(&mut stopwatch, &mut *workload, arm, &mut planning, &mut kernels)?;
                }
            }
        }
        Ok(())
    }

    /// A bench file's first arm, as it is written, is what everything else is held against.
    fn set_reference(
        &mut self,
        workload: &mut dyn Workload,
        arm: &str,
        planning: &mut Planning,
    ) -> Result<()> {
        let executed = check::execute(self.executor, workload, arm, &Toolchain::default(), planning)?;
        self.executor.unload(executed.loaded);
        judge(workload, arm, executed.outputs, &mut None)?;
        Ok(())
    }

    fn arm(
        &mut self,
        stopwatch: &mut Stopwatch,
        workload: &mut dyn Workload,
        arm: &str,
        planning: &mut Planning,
        kernels: &mut [&mut Studied],
    ) -> Result<()> {
        let (mut ways, mut entries, mut bytes, mut accepted) = (Vec::new(), Vec::new(), 0, None);
        for way in Way::all() {
            if self.progress.cancelled() {
                return Err(Error::Interrupted);
            } else if !kernels.iter().any(|kernel| {
                kernel.build(way).is_some_and(|built| self.robust || !built.module.relies_on_robustness)
            }) {
                continue;
            }
            let mut swapped = Swapped::new(workload, self.folder);
            for (kernel, built) in kernels.iter().filter_map(|kernel| Some((kernel, kernel.build(way)?))) {
                swapped.swap(&kernel.subject, built)?;
            }
            let Executed { plan, loaded, outputs } =
                match check::execute(self.executor, &swapped, arm, &Toolchain::default(), planning) {
                    Err(error @ (Error::Unsupported(_) | Error::Input(_))) => {
                        self.warnings.push(format!("{arm} is not timed under {}: {error}", way.toolchain));
                        continue;
                    }
                    other => other?,
                };
            let failure = judge(workload, arm, outputs, &mut accepted)?;
            for built in
                kernels.iter_mut().flat_map(|kernel| &mut kernel.builds).filter(|built| built.way == way)
            {
                (built.record.verified, built.record.failure) = (Some(failure.is_none()), failure.clone());
            }
            if failure.is_some() {
                self.executor.unload(loaded);
                continue;
            }
            bytes += plan.bytes();
            planning.limits.check_memory(bytes)?;
            entries.push(Entry {
                plan: loaded,
                spans: (0..plan.timed.len()).map(|step| step..step + 1).collect(),
            });
            ways.push(way);
        }
        let measured = stopwatch.measure(self.executor, &entries, Some(self.iterations), self.progress)?;
        entries.iter().for_each(|entry| self.executor.unload(entry.plan));
        self.warnings.extend(measured.warnings.iter().map(|warning| format!("{arm}: {warning}")));

        let steps = workload.plan(arm, planning)?.timed;
        for kernel in kernels {
            for (way, spans) in ways.iter().zip(&measured.samples) {
                let own: Vec<_> =
                    steps.iter().zip(spans).filter(|(step, _)| kernel.subject.runs_in(step)).collect();
                if let Some(built) = kernel.builds.iter_mut().find(|built| built.way == *way) {
                    let total = |iteration: usize| own.iter().map(|(_, samples)| samples[iteration]).sum();
                    built.record.samples_us = (0..self.iterations).map(total).collect();
                    built.record.time = summarise(&built.record.samples_us);
                }
            }
            kernel.compare();
            kernel.timed_in =
                Some(TimedIn { suite: workload.suite().into(), arm: arm.into(), case: workload.case() });
        }
        Ok(())
    }
}

/// What is wrong with an output. The oracle is spared one that it has already accepted word for word.
fn judge(
    workload: &mut dyn Workload,
    arm: &str,
    outputs: Result<Outputs, Mismatch>,
    accepted: &mut Option<Outputs>,
) -> Result<Option<String>> {
    Ok(match outputs {
        Ok(outputs) if accepted.as_ref().is_some_and(|known| known.0 == outputs.0) => None,
        Ok(outputs) => workload.check(arm, &outputs)?.map(|_| *accepted = Some(outputs)).err(),
        Err(mismatch) => Some(mismatch),
    }
    .map(|mismatch| mismatch.0))
}
