//! The first half of a trial: whether the arms fit, and each arm's checks before it is timed.

use std::collections::{BTreeSet, HashMap};

use indexmap::IndexSet;

use super::Trial;
use crate::measure::check::{self, Checker, Run};
use crate::measure::memory::Footprint;
use crate::measure::planner::Planner;
use crate::measure::{Counterpart, Entrant, Ran};
use crate::plan::{Inspection, Loaded, Mismatch, Plan, Planning, Reference, Start};
use crate::results::{Identity, Measurement, Pipeline};
use crate::shader::Purpose;
use crate::worker::Shaders;
use crate::{Error, Result, hardware};

/// An arm has at most a few capacities, and each may hide the next one's need.
const ATTEMPTS: usize = 6;

/// An arm that is on the device, and has run once.
struct Started {
    plan: Plan,
    inspections: Vec<Inspection>,
    /// With the sizes that the arm asked for.
    planning: Planning,
    /// Set if no size would do.
    overflow: Option<Mismatch>,
}

impl Trial<'_, '_> {
    /// Refuses arms that cannot fit in memory in this many `copies`, and compiles the rest. It frees the pipelines that
    /// neither this trial nor the last one has needed. Returns how many of the arms have a plan.
    pub fn prepare(
        &mut self,
        shaders: &mut Shaders,
        entrants: &[&Entrant],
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
        footprint.check(self.rig.device(), copies + u64::from(self.rig.sanitizer.is_some()))?;
        let plans = self.planner().plans(shaders, entrants);
        let pipelines: Vec<_> = plans.into_iter().flatten().map(|plan| plan.pipelines).collect();
        let progress = self.rig.progress;
        self.rig.executor.age();
        self.rig.executor.prepare(&pipelines.concat(), &|| !progress.cancelled());
        Ok(pipelines.len())
    }

    /// Loads an arm, and makes every check that comes before timing.
    pub(super) fn check(
        &mut self,
        shaders: &mut Shaders,
        entrant: &Entrant,
        identity: &Identity,
        loaded: Loaded,
    ) -> Result<Ran> {
        let Started { plan, inspections, planning, overflow } = self.start(shaders, entrant, loaded)?;
        let identity = Identity { compiler: compilers_of(&plan), ..identity.clone() };
        let mut ran = Ran {
            measurement: Measurement { identity, ..Measurement::default() },
            rows: self.rows(&plan, &inspections),
            plan,
            times: HashMap::new(),
            outputs: None,
            rough_us: None,
            is_dropped: false,
            counterpart: Counterpart::default(),
        };
        if let Some(Mismatch(problem)) = overflow {
            ran.measurement.failure = Some(problem);
        } else {
            let reference = self.reference.outputs.clone();
            let Run { finding, deviations, outputs, .. } =
                self.with_checker(&entrant.id.arm, &ran.plan, loaded, reference, Checker::before_timing)?;
            ran.outputs = Some(outputs);
            ran.measurement.deviations = deviations;
            match finding {
                Ok(metrics) => ran.measurement.metrics = metrics,
                Err(Mismatch(problem)) => ran.measurement.failure = Some(problem),
            }
        }
        if let Some(overrun) = self.sanitize(shaders, entrant, &planning)? {
            ran.measurement.failure = Some(match &ran.measurement.failure {
                Some(other) => format!("{overrun}. Also, {other}"),
                None => overrun,
            });
        }
        Ok(ran)
    }

    /// Loads an arm and runs it once, planning again until nothing overflows.
    fn start(&mut self, shaders: &mut Shaders, entrant: &Entrant, loaded: Loaded) -> Result<Started> {
        let mut planning = self.planning.clone();
        let mut attempt = 1;
        loop {
            let planner = Planner { planning: &planning, ..self.planner() };
            let plan = planner.plan(shaders, entrant, Purpose::Driver)?;
            let executor = &mut *self.rig.executor;
            let (plan, inspections) = self.rig.shared.load(executor, loaded, plan)?;
            executor.execute(loaded, Start::FIRST)?;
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
            return Ok(Started { plan, inspections, planning, overflow });
        }
    }

    pub(super) fn with_checker<'c, T>(
        &'c mut self,
        arm: &'c str,
        plan: &'c Plan,
        loaded: Loaded,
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

    /// Runs it once more where accesses out of bounds are watched for, if the rig has such a place.
    fn sanitize(
        &mut self,
        shaders: &mut Shaders,
        entrant: &Entrant,
        planning: &Planning,
    ) -> Result<Option<String>> {
        let planner = Planner { planning, ..self.planner() };
        let Some((executor, shared)) = &mut self.rig.sanitizer else { return Ok(None) };
        let plan = planner.plan(shaders, entrant, Purpose::Sanitizer)?;
        let loaded = Loaded::unused();
        let overrun =
            shared.load(&mut **executor, loaded, plan).and_then(|_| executor.execute(loaded, Start::FIRST));
        executor.unload(loaded);
        overrun.map_err(|error| match error {
            Error::Crashed(how) => Error::Crashed(format!(
                "{how}, but only under --sanitize; lavapipe 26.2 cannot run some kernels there, so try 26.1 or a GPU"
            )),
            other => other,
        })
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
