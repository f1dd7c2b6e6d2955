//! The first half of a trial: whether the arms fit, and each arm's checks before it is timed.

use std::collections::{BTreeSet, HashMap};
use std::sync::Arc;

use indexmap::IndexSet;

use super::{Trial, guarding};
use crate::measure::check::{self, CheckedRun, Checker};
use crate::measure::hazards::HazardReport;
use crate::measure::memory::Footprint;
use crate::measure::planner::Planner;
use crate::measure::{ArmBuild, ArmRun, SecondBackendRun};
use crate::plan::{self, InitialFill, Inspection, Mismatch, Plan, PlanId, Reference};
use crate::results::{Identity, Measurement, Pipeline};
use crate::worker::ShaderCompiler;
use crate::{Error, Result, hardware};

/// An arm has at most a few capacities, and each may hide the next one's need.
const ATTEMPTS: usize = 6;

/// An arm that is on the device. It has run once, unless it has a hazard.
struct LoadedArm {
    plan: Plan,
    inspections: Vec<Inspection>,
    examination: Option<HazardReport>,
    /// Set if no size would do.
    overflow: Option<Mismatch>,
}

impl Trial<'_, '_> {
    /// Refuses arms that cannot fit in memory in this many `copies`, and compiles the rest. It frees the pipelines that
    /// neither this trial nor the last one has needed. Returns how many of the arms have a plan.
    pub fn prepare(
        &mut self,
        shaders: &mut ShaderCompiler,
        entrants: &[&ArmBuild],
        is_timed: bool,
        copies: u64,
    ) -> Result<usize> {
        let mut footprint = Footprint::default();
        for entrant in entrants {
            match self.workload.plan(&entrant.id.arm, self.planning) {
                Ok(draft) => {
                    draft.validate(&self.rig.device().limits)?;
                    footprint.add(&draft, is_timed && entrant.is_timed);
                }
                Err(error @ Error::Input(_)) => return Err(error),
                Err(_) => {}
            }
        }
        footprint.check(self.rig.device(), copies)?;
        let (planned, pipelines) = self.build(shaders, entrants);
        self.rig.compile(&pipelines);
        Ok(planned)
    }

    /// Returns how many of these arms have a plan, and all the pipelines that their checks will need.
    pub fn build(
        &mut self,
        shaders: &mut ShaderCompiler,
        entrants: &[&ArmBuild],
    ) -> (usize, Vec<Arc<plan::PipelineSpec>>) {
        let guarded: Vec<&ArmBuild> =
            entrants.iter().copied().filter(|entrant| self.guards_first(entrant)).collect();
        let planner = self.planner();
        planner.compile(shaders, entrants, &guarded);
        let plans: Vec<Plan> = entrants
            .iter()
            .filter_map(|entrant| planner.plan(shaders, entrant).ok())
            .collect();
        let mut pipelines = Vec::new();
        if let Some(guard) = &mut self.rig.guard {
            let guarded: Vec<Plan> = guarded
                .iter()
                .filter_map(|entrant| planner.plan_for_hazards(shaders, entrant).ok())
                .collect();
            pipelines = guard.prepare(&guarded, self.rig.executor.device());
        }
        pipelines.extend(plans.iter().flat_map(|plan| plan.pipelines.clone()));
        (plans.len(), pipelines)
    }

    /// Loads an arm, and makes every check that comes before timing.
    pub(super) fn check(
        &mut self,
        shaders: &mut ShaderCompiler,
        entrant: &ArmBuild,
        identity: &Identity,
        loaded: PlanId,
    ) -> Result<ArmRun> {
        let LoadedArm { plan, inspections, mut examination, overflow } =
            self.start(shaders, entrant, loaded)?;
        let identity = Identity { compiler: compilers_of(&plan), ..identity.clone() };
        let mut ran = ArmRun {
            measurement: Measurement { identity, ..Measurement::default() },
            rows: self.rows(&plan, &inspections),
            plan,
            fills: Vec::new(),
            times: HashMap::new(),
            outputs: None,
            rough_us: None,
            is_dropped: false,
            counterpart: SecondBackendRun::default(),
        };
        if let Some(Mismatch(problem)) = overflow {
            ran.measurement.failure = Some(problem);
        } else if let Some(examination) = examination.as_mut().filter(|examination| examination.is_wrong()) {
            ran.outputs = examination.outputs.take();
            let judge = |outputs| {
                self.workload
                    .check(&entrant.id.arm, outputs, self.reference.outputs.as_ref())
                    .err()
            };
            ran.measurement.failure = ran.outputs.as_ref().and_then(judge).map(|Mismatch(problem)| problem);
        } else {
            let reference = self.reference.outputs.clone();
            let CheckedRun { finding, deviations, outputs, .. } =
                self.with_checker(&entrant.id.arm, &ran.plan, loaded, reference, Checker::before_timing)?;
            ran.outputs = Some(outputs);
            ran.measurement.deviations = deviations;
            match finding {
                Ok(metrics) => ran.measurement.metrics = metrics,
                Err(Mismatch(problem)) => ran.measurement.failure = Some(problem),
            }
        }
        if let Some(examination) = examination {
            guarding::record(&mut ran, examination);
        }
        Ok(ran)
    }

    /// Checks an arm for hazards, loads it and runs it once, planning again until nothing overflows.
    fn start(
        &mut self,
        shaders: &mut ShaderCompiler,
        entrant: &ArmBuild,
        loaded: PlanId,
    ) -> Result<LoadedArm> {
        let mut planning = self.planning.clone();
        let mut attempt = 1;
        loop {
            let planner = Planner { planning: &planning, ..self.planner() };
            let plan = planner.plan(shaders, entrant)?;
            let examination = self
                .guards_first(entrant)
                .then(|| self.examine(shaders, entrant, &planning))
                .transpose()?;
            let executor = &mut *self.rig.executor;
            let (plan, inspections) = self.rig.shared.load(executor, loaded, plan)?;
            if examination.as_ref().is_some_and(HazardReport::is_wrong) {
                return Ok(LoadedArm { plan, inspections, examination, overflow: None });
            }
            executor.execute(loaded, InitialFill::FIRST)?;
            let overflow = match check::overflows(executor, &plan, loaded)? {
                Ok(needs) if needs.is_empty() => None,
                Ok(needs) if attempt < ATTEMPTS => {
                    planning.needed.extend(needs);
                    executor.unload(loaded);
                    attempt += 1;
                    continue;
                }
                Ok(needs) => {
                    Some(Mismatch(format!("`{}` overflowed every size that it asked for", needs[0].0)))
                }
                Err(mismatch) => Some(mismatch),
            };
            return Ok(LoadedArm { plan, inspections, examination, overflow });
        }
    }

    pub(super) fn with_checker<'c, T>(
        &'c mut self,
        arm: &'c str,
        plan: &'c Plan,
        loaded: PlanId,
        reference: Option<Reference>,
        check: impl FnOnce(&mut Checker<'c>) -> Result<T>,
    ) -> Result<T> {
        let mut checker = Checker {
            executor: &mut *self.rig.executor,
            workload: self.workload,
            arm,
            plan,
            loaded,
            reference,
            lone: self.reference.is_alone,
            variation: self.reference.variation.take(),
            accepted: None,
            rejected: None,
        };
        let checked = check(&mut checker);
        self.reference.variation = checker.variation;
        checked
    }

    fn rows(&self, plan: &Plan, inspections: &[Inspection]) -> Vec<Pipeline> {
        let timed: IndexSet<usize> = plan.timed.iter().map(|pass| pass.pipeline).collect();
        let mut rows = Vec::new();
        for index in timed {
            if let Some(inspection) = inspections.get(index) {
                rows.extend(hardware::describe(self.rig.device(), &plan.pipelines[index], inspection));
            }
        }
        rows
    }
}

/// What compiled a plan's timed passes.
fn compilers_of(plan: &Plan) -> String {
    let modules = plan.timed.iter().flat_map(|pass| &plan.pipeline(pass).stages);
    let compilers: BTreeSet<&str> = modules.map(|module| module.compiler.as_str()).collect();
    compilers.into_iter().collect::<Vec<_>>().join(" and ")
}
