//! Times every build of a kernel against the others, inside an arm that dispatches it.

use super::builds::{BuildConfig, CompiledKernel, SourceChange};
use super::subjects::WgslKernel;
use crate::Result;
use crate::commands::recorder::Warnings;
use crate::measure::estimate::{paired_ratio, summarise};
use crate::measure::{ArmBuild, ArmOutcome, ArmRun, Harness, Mode, Task, TimestampSplit};
use crate::plan::{ArmId, CaseArms, Draft};
use crate::results::{Identity, Lowering, Measurement, Problem, TimedIn};
use crate::shader::{Compiler, Toolchain};

/// A subject with its builds, and where they were timed.
pub struct KernelBuilds {
    pub subject: WgslKernel,
    pub builds: Vec<CompiledKernel>,
    pub timed_in: Option<TimedIn>,
}

impl KernelBuilds {
    pub fn build(&self, way: BuildConfig) -> Option<&CompiledKernel> {
        self.builds.iter().find(|built| built.way == way)
    }

    fn samples(&self, way: BuildConfig) -> &[f64] {
        let measurement = self.build(way).and_then(|built| built.record.measurement.as_ref());
        measurement.map_or(&[], |measurement| &measurement.samples_us)
    }

    /// Gives each timed build its ratios.
    fn add_ratios(&mut self, step_us: f64) {
        for index in 0..self.builds.len() {
            let way = self.builds[index].way;
            let ratio_to = |base: BuildConfig| {
                let ratio =
                    paired_ratio(self.samples(way), self.samples(base), &base.toolchain.to_string(), step_us);
                ratio.filter(|_| way != base)
            };
            let to_shaderc = ratio_to(Compiler::Shaderc.into());
            let to_default = ratio_to(way.plain());
            self.builds[index].record.to_shaderc = to_shaderc;
            self.builds[index].record.to_default = to_default;
        }
    }

    fn runs_in(&self, draft: &Draft) -> bool {
        draft.timed.iter().any(|pass| draft.pipeline(pass).runs(&self.subject.recipe))
    }

    /// Records a run of `draft` with this kernel built one way. Its time is that of its own passes.
    fn add_run(&mut self, way: BuildConfig, draft: &Draft, ran: &ArmRun) {
        let Some(built) = self.builds.iter_mut().find(|built| built.way == way) else { return };
        let is_own = |index: &usize| draft.pipeline(&draft.timed[*index]).runs(&self.subject.recipe);
        let own_passes: Vec<usize> = (0..draft.timed.len()).filter(is_own).collect();
        let mut totals = Vec::new();
        if let Some(times) = ran.times.get(&TimestampSplit::Passes) {
            for &pass in &own_passes {
                totals.resize(times[pass].len(), 0.0);
                totals.iter_mut().zip(&times[pass]).for_each(|(total, sample)| *total += sample);
            }
        }
        // The arm's work and its other steps are not this kernel's.
        built.record.measurement = Some(Measurement {
            time: summarise(&totals),
            samples_us: totals,
            dispatches: own_passes.len(),
            bytes: None,
            items: None,
            flops: None,
            steps: Vec::new(),
            ..ran.measurement.clone()
        });
    }
}

pub struct BuildTimer<'t, 'a> {
    pub harness: &'t mut Harness<'a>,
    pub mode: &'t Mode,
    pub record: &'t mut Lowering,
    pub warnings: &'t mut Warnings,
}

impl BuildTimer<'_, '_> {
    /// Times each kernel in the first arm that dispatches it, in the last case where one does:
    /// cases grow, and the largest is least hidden by the cost of a dispatch.
    pub fn run(&mut self, lineups: Vec<CaseArms>, studied: &mut [KernelBuilds]) -> Result<()> {
        let total = studied.len() as u64;
        for lineup in lineups.into_iter().rev() {
            for id in &lineup.arms {
                let Ok(draft) = lineup.workload.plan(&id.arm, self.harness.planning()) else { continue };
                let done = studied.iter().filter(|kernel| kernel.timed_in.is_some()).count() as u64;
                let doing = format!("timing {} {}", lineup.workload.suite(), id.arm);
                self.harness.rig.progress.advance(done, total, &doing);
                let is_due = |kernel: &&mut KernelBuilds| kernel.timed_in.is_none() && kernel.runs_in(&draft);
                let mut kernels: Vec<_> = studied.iter_mut().filter(is_due).collect();
                if !kernels.is_empty() {
                    self.time_in_arm(&lineup, id, &draft, &mut kernels)?;
                }
            }
        }
        Ok(())
    }

    /// One task, whose arms are all this one: each with the kernels built another way.
    fn time_in_arm(
        &mut self,
        lineup: &CaseArms,
        id: &ArmId,
        draft: &Draft,
        kernels: &mut [&mut KernelBuilds],
    ) -> Result<()> {
        let workload = &*lineup.workload;
        let mut task = Task::new(workload, self.mode);
        // A bench file's reference, as it is written, is what every build is held against.
        for reference in &lineup.references {
            task.references
                .push(ArmBuild { is_timed: false, ..ArmBuild::new(reference, Toolchain::default()) });
        }
        let mut ways = Vec::new();
        for way in BuildConfig::all().into_iter().chain([BuildConfig::after(SourceChange::Patch)]) {
            let swap = |kernel: &&mut KernelBuilds| {
                Some((kernel.subject.recipe.clone(), kernel.build(way)?.module.clone()))
            };
            let swaps: Vec<_> = kernels.iter().filter_map(swap).collect();
            if swaps
                .iter()
                .any(|(_, module)| self.record.robust_buffer_access || !module.relies_on_robustness)
            {
                ways.push(way);
                task.arms.push(ArmBuild { swaps, ..ArmBuild::new(id, Toolchain::default()) });
            }
        }

        let findings = self.harness.run(&task, &|_| ())?;
        for (_, warning) in &findings.warnings {
            self.warnings.add_at(&id.arm, warning);
        }
        self.record.errors.extend(findings.errors);
        for tried in findings.arms {
            let way = tried.place.map(|place| ways[place]);
            let compiler = way.map_or(Toolchain::default(), |way| way.toolchain).to_string();
            let identity = Identity { compiler: compiler.clone(), ..tried.identity };
            let untimed =
                |why: String| Problem::of_arm(&identity, format!("it is not timed under {compiler}: {why}"));
            match (tried.outcome, way) {
                (ArmOutcome::Ran(ran), Some(way)) => {
                    kernels.iter_mut().for_each(|kernel| kernel.add_run(way, draft, &ran));
                }
                (ArmOutcome::Ran(ran), None) => {
                    if let Some(why) = ran.measurement.failure {
                        self.record
                            .errors
                            .push(Problem::of_arm(&identity, format!("the reference is wrong: {why}")));
                    }
                }
                (ArmOutcome::Skipped(why), _) => self.record.skipped.push(untimed(why)),
                (ArmOutcome::Failed(error), _) => self.record.errors.push(untimed(error.to_string())),
            }
        }
        for kernel in kernels {
            kernel.add_ratios(findings.timer_step_us);
            kernel.timed_in =
                Some(TimedIn { suite: workload.suite().into(), arm: id.arm.clone(), case: workload.case() });
        }
        Ok(())
    }
}
