//! The first half of a trial: checking that the arms fit in memory, compiling them, and checking each one
//! before it is timed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Trial, hazard_checks};
use crate::measure::check::{self, CheckedRun, Checker};
use crate::measure::hazards::HazardReport;
use crate::measure::memory::Footprint;
use crate::measure::planner::Planner;
use crate::measure::{ArmBuild, ArmRun, SecondBackendRun};
use crate::plan::{self, InitialFill, Inspection, Mismatch, Plan, PlanContext, PlanId, Reference};
use crate::results::{Identity, Measurement, Pipeline};
use crate::worker::ShaderCompiler;
use crate::{Error, Result, hardware};

/// How often an arm is planned with more room before it counts as wrong. An arm has at most a few capacities,
/// and an overflow of each may hide the next one's need.
const MAX_ATTEMPTS: usize = 6;

/// An arm that is on the device. It has run once, unless it has a hazard.
struct LoadedArm {
    plan: Plan,
    /// What the arm knew as it drafted that plan.
    context: PlanContext,
    inspections: Vec<Inspection>,
    /// The hazard report, unless that check is off or deferred.
    report: Option<HazardReport>,
    /// Why the arm is wrong, if it overflowed every size or never reset a counter.
    overflow: Option<Mismatch>,
}

/// The result of compiling some arms' shaders.
pub struct CompiledArms {
    /// How many of the arms have a plan.
    plan_count: usize,
    /// Every pipeline that the arms, their checks for hazards and their profiles will need.
    pub pipelines: Vec<Arc<plan::PipelineSpec>>,
}

impl Trial<'_, '_> {
    /// Refuses the arms unless `copies` of them fit in memory, and then compiles their shaders and pipelines.
    /// Frees the pipelines that neither this trial nor the last one has needed. Returns how many of the arms
    /// have a plan.
    pub fn prepare(
        &mut self,
        shaders: &mut ShaderCompiler,
        builds: &[&ArmBuild],
        is_timed: bool,
        copies: u64,
    ) -> Result<usize> {
        let mut footprint = Footprint::default();
        for build in builds {
            match self.workload.plan(&build.id.arm, self.context) {
                Ok(draft) => {
                    draft.validate(&self.session.device().limits)?;
                    footprint.add(&draft, is_timed && build.is_timed);
                }
                Err(error @ Error::Input(_)) => return Err(error),
                // Any other error is reported when the arm's turn comes.
                Err(_) => {}
            }
        }
        footprint.check(self.session.device(), copies)?;

        let compiled = self.compile_shaders(shaders, builds);
        self.session.compile(&compiled.pipelines);
        Ok(compiled.plan_count)
    }

    /// Compiles and instruments the shaders of these arms. The driver does not see them yet.
    pub fn compile_shaders(&mut self, shaders: &mut ShaderCompiler, builds: &[&ArmBuild]) -> CompiledArms {
        let hazard_builds: Vec<&ArmBuild> = builds
            .iter()
            .copied()
            .filter(|build| self.checks_hazards_first(build))
            .collect();
        let planner = self.planner();
        let counted_builds = if self.session.profiler.is_some() { builds } else { &[] };
        planner.compile(shaders, builds, &hazard_builds, counted_builds);
        let plans: Vec<Plan> = builds.iter().filter_map(|build| planner.plan(shaders, build).ok()).collect();

        let mut pipelines = Vec::new();
        if let Some(hazard_checker) = &mut self.session.hazard_checker {
            let hazard_plans: Vec<Plan> = hazard_builds
                .iter()
                .filter_map(|build| planner.plan_for_hazards(shaders, build).ok())
                .collect();
            pipelines = hazard_checker.prepare(&hazard_plans, self.session.executor.device());
        }
        if let Some(profiler) = &mut self.session.profiler {
            let counting_plans: Vec<Plan> = builds
                .iter()
                .filter_map(|build| planner.plan_for_counting(shaders, build).ok())
                .collect();
            pipelines.extend(profiler.instrumenter.prepare(&counting_plans, self.session.executor.device()));
        }
        pipelines.extend(plans.iter().flat_map(|plan| plan.pipelines.clone()));
        CompiledArms { plan_count: plans.len(), pipelines }
    }

    /// Loads an arm, and makes every check that comes before timing.
    pub(super) fn check(
        &mut self,
        shaders: &mut ShaderCompiler,
        build: &ArmBuild,
        identity: &Identity,
        loaded: PlanId,
    ) -> Result<ArmRun> {
        let LoadedArm { plan, context, inspections, mut report, overflow } =
            self.load_and_run(shaders, build, loaded)?;
        let identity = Identity { compiler: compilers_of(&plan), ..identity.clone() };
        let mut run = ArmRun {
            measurement: Measurement { identity, ..Measurement::default() },
            pipeline_statistics: self.pipeline_statistics(&plan, &inspections),
            plan,
            context,
            fills: Vec::new(),
            times: HashMap::new(),
            outputs: None,
            screened_us: None,
            is_dropped: false,
            second_backend: SecondBackendRun::default(),
        };

        if let Some(Mismatch(problem)) = overflow {
            run.measurement.failure = Some(problem);
        } else if let Some(report) = &mut report
            && report.is_wrong()
        {
            // The arm never runs as it is, so the outputs of its instrumented run are judged instead.
            run.outputs = report.outputs.take();
            if let Some(outputs) = &run.outputs {
                let finding = self.workload.check(&build.id.arm, outputs, self.reference.outputs.as_ref());
                run.measurement.failure = finding.err().map(|Mismatch(problem)| problem);
            }
        } else {
            let reference = self.reference.outputs.clone();
            let CheckedRun { finding, deviations, outputs, .. } =
                self.with_checker(&build.id.arm, &run.plan, loaded, reference, Checker::check_before_timing)?;
            run.outputs = Some(outputs);
            run.measurement.deviations = deviations;
            match finding {
                Ok(metrics) => run.measurement.metrics = metrics,
                Err(Mismatch(problem)) => run.measurement.failure = Some(problem),
            }
        }

        if let Some(report) = report {
            hazard_checks::add_report(&mut run, report);
        }
        Ok(run)
    }

    /// Checks an arm for hazards, loads it and runs it once. If a buffer overflows, the arm is planned again
    /// with the room that it asked for.
    fn load_and_run(
        &mut self,
        shaders: &mut ShaderCompiler,
        build: &ArmBuild,
        loaded: PlanId,
    ) -> Result<LoadedArm> {
        let mut context = self.context.clone();
        let mut attempt = 1;
        loop {
            let planner = Planner { context: &context, ..self.planner() };
            let plan = planner.plan(shaders, build)?;
            let mut report = None;
            if self.checks_hazards_first(build) {
                report = Some(self.check_hazards(shaders, build, &context)?);
            }

            let executor = &mut *self.session.executor;
            let (plan, inspections) = self.session.shared.load(executor, loaded, plan)?;
            if report.as_ref().is_some_and(HazardReport::is_wrong) {
                return Ok(LoadedArm { plan, context, inspections, report, overflow: None });
            }

            executor.execute(loaded, InitialFill::FIRST)?;
            let overflow = match check::find_overflows(executor, &plan, loaded)? {
                Ok(needs) if needs.is_empty() => None,
                Ok(needs) if attempt < MAX_ATTEMPTS => {
                    context.needed.extend(needs);
                    executor.unload(loaded);
                    attempt += 1;
                    continue;
                }
                Ok(needs) => {
                    let (capacity, _) = &needs[0];
                    Some(Mismatch(format!(
                        "`{capacity}` overflowed every size that it asked for; see that its counter holds the whole size that is needed"
                    )))
                }
                Err(mismatch) => Some(mismatch),
            };
            return Ok(LoadedArm { plan, context, inspections, report, overflow });
        }
    }

    /// Calls `check` with a checker for a loaded arm, and keeps any variation of floats that the checker lets
    /// pass.
    pub(super) fn with_checker<'c, T>(
        &'c mut self,
        arm: &'c str,
        plan: &'c Plan,
        loaded: PlanId,
        reference: Option<Reference>,
        check: impl FnOnce(&mut Checker<'c>) -> Result<T>,
    ) -> Result<T> {
        let mut checker = Checker {
            executor: &mut *self.session.executor,
            workload: self.workload,
            arm,
            plan,
            loaded,
            reference,
            is_alone: self.reference.is_alone,
            variation: self.reference.variation.take(),
            accepted: None,
            rejected: None,
        };
        let checked = check(&mut checker);
        self.reference.variation = checker.variation;
        checked
    }

    /// The statistics of each pipeline that a plan's timed passes use.
    fn pipeline_statistics(&self, plan: &Plan, inspections: &[Inspection]) -> Vec<Pipeline> {
        let timed: IndexSet<usize> = plan.timed.iter().map(|pass| pass.pipeline).collect();
        let mut rows = Vec::new();
        for index in timed {
            if let Some(inspection) = inspections.get(index) {
                rows.extend(hardware::describe(self.session.device(), &plan.pipelines[index], inspection));
            }
        }
        for row in &mut rows {
            row.on = self.session.place.label();
        }
        rows
    }
}

/// Names the compilers of a plan's timed passes, such as `naga and shaderc`.
fn compilers_of(plan: &Plan) -> String {
    let modules = plan.timed.iter().flat_map(|pass| &plan.pipeline(pass).stages);
    let compilers: BTreeSet<&str> = modules.map(|module| module.compiler.as_str()).collect();
    let compilers: Vec<&str> = compilers.into_iter().collect();
    compilers.join(" and ")
}
