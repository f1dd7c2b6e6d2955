//! One case on one rig: add arms, each of which is checked; then time the right ones, and drop them.

use std::collections::HashMap;
use std::sync::Arc;

use super::lineup::{Entrant, Role};
use super::stopwatch::Entry;
use super::{Rig, Schedule, Split, check};
use crate::plan::{
    Inspection, Loaded, Metrics, Mismatch, Outputs, Plan, Planning, Reference, Standard, Workload,
};
use crate::shader::{self, Request};
use crate::worker::Shaders;
use crate::{Error, Result, hardware, results};

/// An arm has at most a few capacities, and each may hide the next one's need.
const ATTEMPTS: usize = 6;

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
    findings: Findings,
}

#[derive(Default)]
pub struct Findings {
    /// In the order in which they were added.
    pub arms: Vec<(Entrant, Outcome)>,
    /// The times of one tiny dispatch, if the schedule asked for them.
    pub floor_us: Vec<f64>,
    pub warnings: Vec<String>,
}

pub enum Outcome {
    Ran(Box<Ran>),
    /// It cannot run here, which is no failure.
    Skipped(String),
    /// It did not compile, crashed, timed out or ran out of memory.
    Failed(Error),
}

/// An arm that has run and been judged.
pub struct Ran {
    pub plan: Plan,
    /// The statistics of each pipeline of its timed passes.
    pub rows: Vec<results::Pipeline>,
    pub finding: Result<Metrics, Mismatch>,
    /// The samples of each span in µs, unless it is wrong.
    pub times: HashMap<Split, Vec<Vec<f64>>>,
    /// While it is on the device.
    loaded: Option<Loaded>,
}

impl Ran {
    /// What compiled its timed passes.
    pub fn compiler(&self) -> String {
        let compilers =
            self.plan.timed.iter().map(|pass| self.plan.pipeline(pass).module().compiler.as_str());
        Vec::from_iter(std::collections::BTreeSet::from_iter(compilers)).join(" and ")
    }

    pub fn failure(&self) -> Option<String> {
        self.finding.as_ref().err().map(ToString::to_string)
    }

    /// The samples of the whole arm, or none.
    pub fn samples(&self) -> &[f64] {
        self.times.get(&Split::Whole).map_or(&[], |spans| &spans[0])
    }
}

impl<'t, 'a> Trial<'t, 'a> {
    pub fn new(rig: &'t mut Rig<'a>, workload: &'t dyn Workload, schedule: Option<&'t Schedule>) -> Self {
        let planning = Planning::new(rig.device());
        Self {
            rig,
            workload,
            schedule,
            planning,
            reference: None,
            leader: None,
            findings: Findings::default(),
        }
    }

    /// Has the driver compile these arms' pipelines on every core, which [`Self::add`] would do on one.
    pub fn prepare<'e>(&mut self, shaders: &mut Shaders, entrants: impl Iterator<Item = &'e Entrant>) {
        let wanted = entrants
            .filter(|entrant| entrant.role != Role::Reserve)
            .take_while(|_| !self.rig.progress.cancelled());
        let plans = wanted.filter_map(|entrant| self.build(shaders, entrant, &self.planning).ok());
        let pipelines = Vec::from_iter(plans.flat_map(|plan| plan.pipelines));
        self.rig.executor.prepare(&pipelines);
    }

    /// Checks an arm. If it is needed at all, returns its place in the findings, and any outputs.
    pub fn add(
        &mut self,
        shaders: &mut Shaders,
        entrant: Entrant,
    ) -> Result<Option<(usize, Option<Outputs>)>> {
        let place = self.findings.arms.len();
        if self.rig.progress.cancelled() {
            return Err(Error::Interrupted);
        } else if entrant.role == Role::Reserve
            && self.leader.is_some_and(|leader| self.findings.arms[leader].0.arm != entrant.arm)
        {
            return Ok(None);
        }
        let (outcome, outputs) = match self.check(shaders, &entrant)? {
            Ok((ran, outputs)) => (Outcome::Ran(ran.into()), outputs),
            Err(Error::Unsupported(why)) => (Outcome::Skipped(why), None),
            Err(Error::Interrupted) => return Err(Error::Interrupted),
            Err(error) if self.rig.executor.is_usable() => (Outcome::Failed(error), None),
            Err(Error::DeviceLost(kernels)) => {
                return Err(Error::DeviceLost(format!("arm {} ({kernels})", entrant.arm)));
            }
            Err(error) => return Err(error),
        };
        if let (Outcome::Ran(ran), Some(outputs)) = (&outcome, &outputs) {
            self.workload.save(&entrant.arm, outputs, ran.finding.is_ok())?;
        }
        if let (Outcome::Ran(ran), None) =
            (&outcome, self.leader.or((entrant.role == Role::Rival).then_some(0)))
        {
            self.leader = Some(place);
            let right = outputs.clone().filter(|_| ran.finding.is_ok());
            self.reference = right.map(|outputs| Reference { arm: entrant.arm.clone(), outputs });
        }
        let unchecked = self.workload.standard() == Standard::Reference && self.reference.is_none();
        let timed = self.schedule.is_some() && !entrant.untimed && !unchecked;
        self.findings.arms.push((entrant, outcome));
        if !timed || self.contenders().last() != Some(&place) {
            self.unload(place);
        }
        let loaded = self.contenders().into_iter().filter_map(|place| self.findings.arms[place].1.ran());
        self.rig.device().limits.check_memory(loaded.map(|ran| ran.plan.bytes()).sum())?;
        Ok(Some((place, outputs)))
    }

    fn build(&self, shaders: &mut Shaders, entrant: &Entrant, planning: &Planning) -> Result<Plan> {
        self.workload.plan(&entrant.arm, planning)?.build(|recipe| {
            let subgroups = recipe.subgroups.or_size(self.rig.wave);
            match entrant.swaps.iter().find(|(swapped, _)| swapped.is_code_of(recipe)) {
                Some((_, module)) => shader::pipeline(module.clone(), subgroups).map(Arc::new),
                None => shaders.pipeline(Request::new(recipe, entrant.toolchain), subgroups),
            }
        })
    }

    /// The inner error is the arm's own. The outer is the case's.
    fn check(&mut self, shaders: &mut Shaders, entrant: &Entrant) -> Result<Result<(Ran, Option<Outputs>)>> {
        match self.workload.plan(&entrant.arm, &self.planning) {
            Err(error @ Error::Input(_)) => return Err(error),
            Ok(draft) => draft.validate(&self.rig.device().limits)?,
            Err(_) => {}
        }
        let loaded = Loaded::unused();
        let ran = self.run(shaders, entrant, loaded);
        if ran.is_err() {
            self.rig.executor.unload(loaded);
        }
        Ok(ran)
    }

    /// Runs an arm, planning again until nothing overflows, and asks the oracle.
    fn run(
        &mut self,
        shaders: &mut Shaders,
        entrant: &Entrant,
        loaded: Loaded,
    ) -> Result<(Ran, Option<Outputs>)> {
        let (mut planning, mut attempts) = (self.planning.clone(), 1..);
        let (plan, inspections, outputs) = loop {
            let plan = self.build(shaders, entrant, &planning)?;
            let executor = &mut *self.rig.executor;
            let inspections = executor.load(loaded, &plan)?;
            (0..1 + usize::from(plan.carries_state())).try_for_each(|_| executor.execute(loaded))?;
            let outputs = match check::overflows(executor, &plan, loaded)? {
                Ok(needs) if needs.is_empty() => Ok(check::read_outputs(executor, &plan, loaded)?),
                Ok(needs) if attempts.next() < Some(ATTEMPTS) => {
                    planning.needed.extend(needs);
                    executor.unload(loaded);
                    continue;
                }
                Ok(needs) => {
                    Err(Mismatch(format!("`{}` overflowed every size that it asked for", needs[0].0)))
                }
                Err(mismatch) => Err(mismatch),
            };
            break (plan, inspections, outputs);
        };
        let check = |outputs| self.workload.check(&entrant.arm, outputs, self.reference.as_ref());
        let finding = outputs.as_ref().map_err(Clone::clone).and_then(check);
        let rows = self.rows(&plan, &inspections);
        Ok((Ran { plan, rows, finding, times: HashMap::new(), loaded: Some(loaded) }, outputs.ok()))
    }

    fn rows(&self, plan: &Plan, inspections: &[Inspection]) -> Vec<results::Pipeline> {
        let timed: indexmap::IndexSet<_> = plan.timed.iter().map(|pass| pass.pipeline).collect();
        let row = |index: usize| {
            Some(hardware::describe(self.rig.device(), &plan.pipelines[index], inspections.get(index)?))
        };
        timed.into_iter().filter_map(row).collect()
    }

    /// The places of the right arms that are on the device.
    fn contenders(&self) -> Vec<usize> {
        let contends =
            |outcome: &Outcome| outcome.ran().is_some_and(|ran| ran.loaded.is_some() && ran.finding.is_ok());
        (0..self.findings.arms.len()).filter(|&place| contends(&self.findings.arms[place].1)).collect()
    }

    fn unload(&mut self, place: usize) {
        if let Outcome::Ran(ran) = &mut self.findings.arms[place].1 {
            ran.loaded.take().into_iter().for_each(|loaded| self.rig.executor.unload(loaded));
        }
    }

    /// Times the arms that are right.
    pub fn finish(mut self) -> Result<Findings> {
        if let Some(schedule) = self.schedule {
            schedule.splits.iter().try_for_each(|&split| self.time(&self.contenders(), split, schedule))?;
        }
        (0..self.findings.arms.len()).for_each(|place| self.unload(place));
        Ok(std::mem::take(&mut self.findings))
    }

    fn time(&mut self, places: &[usize], split: Split, schedule: &Schedule) -> Result<()> {
        let entry = |&place: &usize| {
            let ran = self.findings.arms[place].1.ran()?;
            let entry =
                Entry::new(ran.loaded?, &ran.plan, split.spans(&ran.plan).into_iter().map(|(_, span)| span));
            (!entry.spans.is_empty()).then_some((place, entry))
        };
        let (places, entries): (Vec<_>, Vec<_>) = places.iter().filter_map(entry).unzip();
        if entries.is_empty() {
            return Ok(());
        }
        let mut measured = self.rig.measure(entries, schedule.floor, schedule.iterations)?;
        self.findings.floor_us = measured.samples.split_off(places.len()).concat().concat();
        if split == schedule.splits[0] {
            self.findings.warnings.extend(measured.warnings);
        }
        for (place, samples) in places.into_iter().zip(measured.samples) {
            if let Outcome::Ran(ran) = &mut self.findings.arms[place].1 {
                ran.times.insert(split, samples);
            }
        }
        Ok(())
    }
}

impl Drop for Trial<'_, '_> {
    fn drop(&mut self) {
        (0..self.findings.arms.len()).for_each(|place| self.unload(place));
    }
}

impl Outcome {
    pub fn ran(&self) -> Option<&Ran> {
        if let Self::Ran(ran) = self { Some(ran) } else { None }
    }
}
