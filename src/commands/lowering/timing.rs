//! Checks and times every build of a kernel against the others, inside an arm that dispatches the kernel.
//!
//! The harness gets the same arm many times over, each time with the modules of another configuration swapped in.

use super::builds::KernelBuilds;
use super::config::{BuildConfig, SourceChange};
use super::executions::{self, VerifiedArm};
use crate::commands::recorder::Warnings;
use crate::measure::estimate::{paired_ratio, summarise};
use crate::measure::{ArmBuild, ArmOutcome, ArmResult, ArmRun, Harness, Mode, Task, TimestampSplit};
use crate::plan::{ArmId, Capacity, CaseArms, Draft};
use crate::results::{Identity, Lowering, Measurement, Problem, Ratio, TimedIn};
use crate::shader::{Compiler, Toolchain};
use crate::{Error, Result};

/// Runs kernels' builds on a harness. Their measurements go into the builds, and any problems into the record.
pub struct BuildTimer<'t, 'a> {
    pub harness: &'t mut Harness<'a>,
    /// Whether the builds are timed, or only checked.
    pub mode: &'t Mode,
    /// Whether one more run then counts how often Tint's guards run.
    pub counts_guards: bool,
    pub record: &'t mut Lowering,
    pub warnings: &'t mut Warnings,
}

impl BuildTimer<'_, '_> {
    /// Times each kernel in the last case that dispatches it, in the first such arm. The cases grow in size, and in the
    /// largest the kernel's time is least hidden by the fixed cost of a dispatch.
    pub fn run(&mut self, cases: Vec<CaseArms>, kernels: &mut [KernelBuilds]) -> Result<()> {
        let total = kernels.len() as u64;
        for case in cases.into_iter().rev() {
            for id in &case.arms {
                let Ok(draft) = case.workload.plan(&id.arm, self.harness.plan_context()) else { continue };
                let done = kernels.iter().filter(|kernel| kernel.timed_in.is_some()).count() as u64;
                let doing = format!("timing {} {}", case.workload.suite(), id.arm);
                self.harness.session.progress.advance(done, total, &doing);

                let mut in_this_arm: Vec<&mut KernelBuilds> = kernels
                    .iter_mut()
                    .filter(|kernel| kernel.timed_in.is_none() && !passes_of(kernel, &draft).is_empty())
                    .collect();
                if in_this_arm.is_empty() {
                    continue;
                }
                let capacities = self.time_in_arm(&case, id, &draft, &mut in_this_arm)?;
                if let Some(capacities) = capacities.as_deref().filter(|_| self.counts_guards) {
                    let arm = VerifiedArm { workload: &*case.workload, id, draft: &draft, capacities };
                    self.count_guards(&arm, &mut in_this_arm)?;
                }
            }
        }
        Ok(())
    }

    /// Times these kernels in one arm, whose plan is `draft`. That takes one task, with a copy of the arm for each
    /// configuration in which any of the kernels has a build.
    ///
    /// Returns the capacities with which the arm ran under plain Tint, unless it did not run or was wrong.
    fn time_in_arm(
        &mut self,
        case: &CaseArms,
        id: &ArmId,
        draft: &Draft,
        kernels: &mut [&mut KernelBuilds],
    ) -> Result<Option<Vec<Capacity>>> {
        let workload = &*case.workload;
        let mut task = Task::new(workload, self.mode);
        // Every build's output is compared with that of a bench file's reference, built as it is written.
        for reference in &case.references {
            task.references
                .push(ArmBuild { is_timed: false, ..ArmBuild::new(reference, Toolchain::default()) });
        }

        // The configuration of each of the task's arms.
        let mut configs = Vec::new();
        for config in BuildConfig::all()
            .into_iter()
            .chain([BuildConfig::tint_after(SourceChange::Patch)])
        {
            let mut swaps = Vec::new();
            for kernel in kernels.iter() {
                if let Some(build) = kernel.build(config) {
                    swaps.push((kernel.kernel.recipe.clone(), build.module.clone()));
                }
            }
            let can_run_any = swaps
                .iter()
                .any(|(_, module)| self.record.robust_buffer_access || !module.relies_on_robustness);
            if can_run_any {
                configs.push(config);
                task.arms.push(ArmBuild { swaps, ..ArmBuild::new(id, Toolchain::default()) });
            }
        }

        let results = self.harness.run(&task, &|_| ())?;
        for (_, warning) in &results.warnings {
            self.warnings.add_at(&id.arm, warning);
        }
        self.record.errors.extend(results.errors);
        let mut capacities = None;
        for result in results.arms {
            let config = result.task_index.map(|index| configs[index]);
            if config == Some(BuildConfig::plain(Compiler::Tint)) {
                let run = result.ran().filter(|run| !run.measurement.is_wrong());
                capacities = run.map(|run| run.plan.capacities.clone());
            }
            self.add_result(result, config, draft, kernels);
        }

        for kernel in kernels {
            add_ratios(kernel, results.timer_step_us);
            kernel.timed_in =
                Some(TimedIn { suite: workload.suite().into(), arm: id.arm.clone(), case: workload.case() });
        }
        Ok(capacities)
    }

    /// Counts how often the guards of these kernels run in one arm. A failure costs only the counts.
    fn count_guards(&mut self, arm: &VerifiedArm, kernels: &mut [&mut KernelBuilds]) -> Result<()> {
        match executions::count(self.harness, arm, kernels) {
            Err(error @ Error::Interrupted) => return Err(error),
            Err(error) => self
                .warnings
                .add_at(&arm.id.arm, &format!("its guards are not counted: {error}")),
            Ok(()) => {}
        }
        Ok(())
    }

    /// Records the outcome of one of the task's arms. `config` is `None` for the reference.
    fn add_result(
        &mut self,
        result: ArmResult,
        config: Option<BuildConfig>,
        draft: &Draft,
        kernels: &mut [&mut KernelBuilds],
    ) {
        let compiler = config.map_or(Toolchain::default(), |config| config.toolchain).to_string();
        let identity = Identity { compiler: compiler.clone(), ..result.identity };
        let untimed =
            |why: String| Problem::of_arm(&identity, format!("it is not timed under {compiler}: {why}"));

        match result.outcome {
            ArmOutcome::Ran(run) => {
                if let Some(config) = config {
                    for kernel in kernels {
                        add_measurement(kernel, config, draft, &run);
                    }
                } else if let Some(why) = run.measurement.failure {
                    self.record
                        .errors
                        .push(Problem::of_arm(&identity, format!("the reference is wrong: {why}")));
                }
            }
            ArmOutcome::Skipped(why) => self.record.skipped.push(untimed(why)),
            ArmOutcome::Failed(error) => self.record.errors.push(untimed(error.to_string())),
        }
    }
}

/// The indices of the draft's timed passes that run this kernel.
fn passes_of(kernel: &KernelBuilds, draft: &Draft) -> Vec<usize> {
    let runs_kernel = |index: &usize| draft.pipeline(&draft.timed[*index]).runs(&kernel.kernel.recipe);
    (0..draft.timed.len()).filter(runs_kernel).collect()
}

/// Gives the kernel's build in `config`, if it has one, its measurement from a run of the arm. Each of the build's
/// samples is the sum of the kernel's own passes.
fn add_measurement(kernel: &mut KernelBuilds, config: BuildConfig, draft: &Draft, run: &ArmRun) {
    let passes = passes_of(kernel, draft);
    let Some(build) = kernel.builds.iter_mut().find(|build| build.config == config) else { return };

    let mut samples_us = Vec::new();
    if let Some(samples_by_pass) = run.times.get(&TimestampSplit::Passes) {
        for &pass in &passes {
            samples_us.resize(samples_by_pass[pass].len(), 0.0);
            for (sum, sample) in samples_us.iter_mut().zip(&samples_by_pass[pass]) {
                *sum += sample;
            }
        }
    }

    build.record.measurement = Some(Measurement {
        time: summarise(&samples_us),
        samples_us,
        dispatches: passes.len(),
        // The amounts of work and the steps belong to the whole arm, and not to this kernel.
        bytes: None,
        items: None,
        flops: None,
        steps: Vec::new(),
        ..run.measurement.clone()
    });
}

/// Gives each of a kernel's timed builds its ratios to shaderc's build and to its own compiler's plain build.
fn add_ratios(kernel: &mut KernelBuilds, timer_step_us: f64) {
    for index in 0..kernel.builds.len() {
        let config = kernel.builds[index].config;
        let to_shaderc = ratio(kernel, config, BuildConfig::plain(Compiler::Shaderc), timer_step_us);
        let to_default = ratio(kernel, config, config.to_plain(), timer_step_us);

        let record = &mut kernel.builds[index].record;
        record.to_shaderc = to_shaderc;
        record.to_default = to_default;
    }
}

/// A kernel's time in `config` as a multiple of its time in `baseline`, if those are two builds that both have samples.
fn ratio(
    kernel: &KernelBuilds,
    config: BuildConfig,
    baseline: BuildConfig,
    timer_step_us: f64,
) -> Option<Ratio> {
    if config == baseline {
        return None;
    }
    let baseline_name = baseline.toolchain.to_string();
    paired_ratio(samples(kernel, config), samples(kernel, baseline), &baseline_name, timer_step_us)
}

/// The samples of a kernel's build in `config`. There are none if there is no such build, or if it was not timed.
fn samples(kernel: &KernelBuilds, config: BuildConfig) -> &[f64] {
    let measurement = kernel.build(config).and_then(|build| build.record.measurement.as_ref());
    measurement.map_or(&[], |measurement| &measurement.samples_us)
}
