//! One case on one rig: add arms, each of which is checked; then time the right ones, check them again, and drop them.

mod building;
mod timing;

use std::collections::{BTreeMap, HashMap};

use super::check::{self, Checker};
use super::shared::Shared;
use super::{Entrant, Findings, Outcome, Ran, Rig, Role, Schedule};
use crate::plan::{
    Inspection, Loaded, Mismatch, Outputs, Plan, Planning, Reference, Standard, Start, Workload,
};
use crate::results::{Pipeline, Verdict};
use crate::shader::Purpose;
use crate::worker::Shaders;
use crate::{Error, Result, hardware};

/// An arm has at most a few capacities, and each may hide the next one's need.
const ATTEMPTS: usize = 6;

/// What one trial leaves to the next of the same case: the inputs and outputs on the device, and the reference's outputs.
#[derive(Default)]
pub struct Legacy {
    shared: [Shared; 2],
    pub reference: Option<Reference>,
}

pub struct Trial<'t, 'a> {
    rig: &'t mut Rig<'a>,
    workload: &'t dyn Workload,
    /// `None` for a trial that only checks.
    schedule: Option<&'t Schedule>,
    /// What arms may know, before any has overflowed.
    pub planning: Planning,
    /// The reference's outputs, if it has run and is right.
    pub reference: Option<Reference>,
    /// The place of the arm that became the reference, right or wrong.
    leader: Option<usize>,
    /// Whether only one arm can run, and the first difference that this has let pass among its floats.
    lone: bool,
    variation: Option<Mismatch>,
    /// Whether other trials have more arms for this case.
    has_sequel: bool,
    /// The right arms that wait on the device to be timed, by their places in the findings.
    contenders: BTreeMap<usize, Loaded>,
    /// On the rig's executor, and on its sanitizer.
    shared: [Shared; 2],
    findings: Findings,
}

impl<'t, 'a> Trial<'t, 'a> {
    pub fn new(rig: &'t mut Rig<'a>, workload: &'t dyn Workload, schedule: Option<&'t Schedule>) -> Self {
        let (reference, leader, lone, variation, contenders, shared, findings) = Default::default();
        let planning = Planning::new(rig.device());
        Self {
            rig,
            workload,
            schedule,
            planning,
            reference,
            leader,
            lone,
            variation,
            has_sequel: false,
            contenders,
            shared,
            findings,
        }
    }

    /// A trial that goes on from an earlier one of the same case. More arms are to come, so none is alone.
    pub fn after(
        rig: &'t mut Rig<'a>,
        workload: &'t dyn Workload,
        schedule: Option<&'t Schedule>,
        legacy: Legacy,
    ) -> Self {
        let mut trial = Self::new(rig, workload, schedule);
        (trial.shared, trial.reference, trial.has_sequel) = (legacy.shared, legacy.reference, true);
        trial
    }

    /// Drops every arm, and hands on what the next trial of the case need not make again.
    pub fn bequeath(&mut self) -> Legacy {
        Vec::from_iter(self.contenders.keys().copied()).into_iter().for_each(|place| self.unload(place));
        // A trial whose arms were all skipped says nothing of what the next will need.
        if self.findings.arms.iter().any(|(_, outcome)| outcome.ran().is_some()) {
            self.shared[0].trim(&mut *self.rig.executor);
            self.rig.sanitizer.iter_mut().for_each(|sanitizer| self.shared[1].trim(&mut **sanitizer));
        }
        let reference = self.reference.clone().filter(|_| self.leader_holds());
        Legacy { shared: std::mem::take(&mut self.shared), reference }
    }

    fn leader_holds(&self) -> bool {
        self.leader.is_none_or(|leader| self.findings.arms[leader].1.is_right())
    }

    /// Checks an arm. If it is needed at all, returns its place in the findings, and any outputs.
    pub fn add(
        &mut self,
        shaders: &mut Shaders,
        entrant: Entrant,
    ) -> Result<Option<(usize, Option<Outputs>)>> {
        let leading = self.leader.map(|leader| &self.findings.arms[leader].0.arm);
        if self.rig.progress.cancelled() {
            return Err(Error::Interrupted);
        } else if entrant.role == Role::Reserve && leading.is_some_and(|leading| *leading != entrant.arm) {
            return Ok(None);
        }
        let (place, loaded) = (self.findings.arms.len(), Loaded::unused());
        self.contenders.insert(place, loaded);
        let (outcome, outputs) = match self.check(shaders, &entrant, loaded) {
            Ok((ran, outputs)) => (Outcome::Ran(ran.into()), outputs),
            Err(Error::Unsupported(why)) => (Outcome::Skipped(why), None),
            Err(error) => (Outcome::Failed(self.survive(error, &entrant.arm)?), None),
        };
        if let Some(Err(error)) =
            outputs.as_ref().map(|outputs| self.workload.save(&entrant.arm, outputs, outcome.is_right()))
        {
            self.findings.unsaved.push((place, error));
        }
        if entrant.role != Role::Rival && self.leader.is_none() && outcome.ran().is_some() {
            self.leader = Some(place);
            let right = outputs.clone().filter(|_| outcome.is_right());
            self.reference =
                right.map(|outputs| Reference { arm: entrant.arm.clone(), outputs, is_own: false });
        }
        if self.schedule.is_none() || entrant.untimed || !outcome.is_right() || !self.can_vouch() {
            self.unload(place);
        }
        self.findings.arms.push((entrant, outcome));
        Ok(Some((place, outputs)))
    }

    /// Whether there is something to hold an arm's outputs against.
    pub fn can_vouch(&self) -> bool {
        self.workload.standard() != Standard::Reference || self.reference.is_some()
    }

    /// Gives back an error that costs only this arm, and fails with one that ends the run.
    fn survive(&self, error: Error, arm: &str) -> Result<Error> {
        match error {
            Error::Interrupted => Err(error),
            _ if self.rig.executor.is_usable() => Ok(error),
            Error::DeviceLost(kernels) => Err(Error::DeviceLost(format!("arm {arm} ({kernels})"))),
            _ => Err(error),
        }
    }

    /// Loads an arm, planning again until nothing overflows, and makes every check that comes before timing.
    fn check(
        &mut self,
        shaders: &mut Shaders,
        entrant: &Entrant,
        loaded: Loaded,
    ) -> Result<(Ran, Option<Outputs>)> {
        let (mut planning, mut attempts) = (self.planning.clone(), 1..);
        let (plan, inspections, overflow) = loop {
            let plan = self.build(shaders, entrant, &planning, Purpose::Driver)?;
            let executor = &mut *self.rig.executor;
            let (plan, inspections) = self.shared[0].load(executor, loaded, plan)?;
            executor.execute(loaded, Start::FIRST)?;
            match check::overflows(executor, &plan, loaded)? {
                Ok(needs) if needs.is_empty() => break (plan, inspections, None),
                Ok(needs) if attempts.next() < Some(ATTEMPTS) => planning.needed.extend(needs),
                Ok(needs) => {
                    break (
                        plan,
                        inspections,
                        Some(Mismatch(format!("`{}` overflowed every size that it asked for", needs[0].0))),
                    );
                }
                Err(mismatch) => break (plan, inspections, Some(mismatch)),
            }
            executor.unload(loaded);
        };
        let (mut finding, deviations, outputs) = match overflow {
            Some(mismatch) => (Err(mismatch), Vec::new(), None),
            None => {
                let run = self.with_checker(
                    &entrant.arm,
                    &plan,
                    loaded,
                    self.reference.clone(),
                    Checker::before_timing,
                )?;
                (run.finding, run.deviations, Some(run.outputs))
            }
        };
        if let Some(overrun) = self.sanitize(shaders, entrant, &planning)? {
            finding = Err(Mismatch(
                overrun + &finding.err().map(|also| format!(". Also, {also}")).unwrap_or_default(),
            ));
        }
        let rows = self.rows(&plan, &inspections);
        Ok((
            Ran {
                plan,
                rows,
                finding,
                deviations,
                verdict: Verdict::Wrong,
                checked_against: None,
                unchecked_because: None,
                times: HashMap::new(),
            },
            outputs,
        ))
    }

    fn with_checker<'c, T>(
        &'c mut self,
        arm: &'c str,
        plan: &'c Plan,
        loaded: Loaded,
        reference: Option<Reference>,
        check: impl FnOnce(&mut Checker<'c>) -> Result<T>,
    ) -> Result<T> {
        let Self { workload, lone, .. } = *self;
        let (executor, variation) = (&mut *self.rig.executor, self.variation.take());
        let mut checker = Checker {
            executor,
            workload,
            arm,
            plan,
            loaded,
            reference,
            lone,
            variation,
            accepted: None,
            rejected: None,
        };
        let checked = check(&mut checker);
        self.variation = checker.variation;
        checked
    }

    /// Runs it once more where accesses out of bounds are watched for, if the rig has such a place.
    fn sanitize(
        &mut self,
        shaders: &mut Shaders,
        entrant: &Entrant,
        planning: &Planning,
    ) -> Result<Option<String>> {
        let plan =
            self.rig.sanitizer.is_some().then(|| self.build(shaders, entrant, planning, Purpose::Sanitizer));
        let Some((plan, sanitizer)) = plan.zip(self.rig.sanitizer.as_deref_mut()) else { return Ok(None) };
        let loaded = Loaded::unused();
        let overrun = self.shared[1]
            .load(sanitizer, loaded, plan?)
            .and_then(|_| sanitizer.execute(loaded, Start::FIRST));
        sanitizer.unload(loaded);
        overrun.map_err(|error| match error {
            Error::Crashed(how) => Error::Crashed(format!(
                "{how}, but only under --sanitize; lavapipe 26.2 cannot run some kernels there, so try 26.1 or a GPU"
            )),
            other => other,
        })
    }

    fn rows(&self, plan: &Plan, inspections: &[Inspection]) -> Vec<Pipeline> {
        let timed: indexmap::IndexSet<_> = plan.timed.iter().map(|pass| pass.pipeline).collect();
        let row = |index: usize| {
            Some(hardware::describe(self.rig.device(), &plan.pipelines[index], inspections.get(index)?))
        };
        timed.into_iter().filter_map(row).flatten().collect()
    }

    /// Takes an arm off the device. It keeps the times that it has, and gets no more.
    pub fn unload(&mut self, place: usize) {
        self.contenders.remove(&place).into_iter().for_each(|loaded| self.rig.executor.unload(loaded));
    }

    /// The arms so far, which have no verdicts yet.
    pub fn arms(&self) -> &[(Entrant, Outcome)] {
        &self.findings.arms
    }

    /// What has been found, without timing anything more.
    pub fn so_far(mut self) -> Findings {
        let (holds, mut findings) = (self.leader_holds(), std::mem::take(&mut self.findings));
        let reference = self.reference.take().filter(|_| holds);
        if let Some(Reference { arm, outputs, .. }) = reference.as_ref().filter(|_| self.leader.is_some()) {
            let varies = self.variation.iter().map(|first| {
                format!("its floats vary from run to run ({first}), from a race or the order of additions; if that is meant, give the output a tolerance")
            });
            findings.warnings.extend(
                varies.chain(self.workload.doubts(outputs)).map(|doubt| format!("arm {arm}: {doubt}")),
            );
        }
        findings.conclude(self.workload, self.leader, reference.as_ref().map(|reference| &*reference.arm));
        if let Some(cause) = self.workload.blindness(reference.as_ref()) {
            findings.leave_unchecked(&cause);
        }
        findings
    }
}

impl Drop for Trial<'_, '_> {
    fn drop(&mut self) {
        self.contenders.values().for_each(|&loaded| self.rig.executor.unload(loaded));
        self.shared[0].release(&mut *self.rig.executor);
        self.rig.sanitizer.iter_mut().for_each(|sanitizer| self.shared[1].release(&mut **sanitizer));
    }
}
