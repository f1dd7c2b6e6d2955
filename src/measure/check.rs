//! One arm's checked runs, and what it says of a wrong output that the runs differ.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::Result;
use crate::plan::{
    CheckBasis, Deviation, Executor, InitialFill, Metrics, Mismatch, Outputs, POISON, POISONS, Plan, PlanId,
    Reference, Workload,
};

/// What follows an arm's first run: the other poisons, the first again, and a run on what that one left.
const ROUND: [InitialFill; 4] = [
    InitialFill::Poisoned(POISONS[1]),
    InitialFill::Poisoned(POISONS[2]),
    InitialFill::FIRST,
    InitialFill::Carried,
];
/// A race may show only now and then, so the round is repeated while that is quick.
const MOST_ROUNDS: usize = 8;
const REPEATING: Duration = Duration::from_millis(10);
/// The further runs from each start that tell why an output is wrong.
const REPEATS: usize = 3;

pub struct Checker<'c> {
    pub executor: &'c mut dyn Executor,
    pub workload: &'c dyn Workload,
    pub arm: &'c str,
    pub plan: &'c Plan,
    pub loaded: PlanId,
    /// What its outputs must match. An arm that needs one and has none is held against its own first run.
    pub reference: Option<Reference>,
    /// Whether nothing is to be compared with it, so that its floats may vary.
    pub lone: bool,
    /// The first difference among those floats.
    pub variation: Option<Mismatch>,
    /// The last run that was right. The oracle is spared one that is the same word for word.
    pub accepted: Option<CheckedRun>,
    /// The same for the last that was wrong.
    pub rejected: Option<CheckedRun>,
}

/// One checked run.
#[derive(Clone)]
pub struct CheckedRun {
    start: InitialFill,
    pub outputs: Outputs,
    pub finding: Result<Metrics, Mismatch>,
    /// How far off its outputs are, once it is the wrong run that is reported.
    pub deviations: Vec<Deviation>,
}

/// Why runs of one arm differ.
#[derive(Clone, Copy, PartialEq)]
enum DifferenceCause {
    Race,
    Poison,
    Leftovers,
}

impl Checker<'_> {
    /// Judges the run that has just ended, from [`InitialFill::FIRST`], and then several more. Returns the first that
    /// is wrong, or else the first of all.
    pub fn before_timing(&mut self) -> Result<CheckedRun> {
        let began = Instant::now();
        let first = self.judge(InitialFill::FIRST)?;
        if first.finding.is_err() {
            return self.explained(first);
        }
        if self.workload.standard() == CheckBasis::Reference && self.reference.is_none() {
            self.reference =
                Some(Reference { arm: self.arm.into(), outputs: first.outputs.clone(), is_own: true });
        }
        for _ in (0..MOST_ROUNDS).take_while(|&round| round == 0 || began.elapsed() < REPEATING) {
            for start in ROUND {
                if let Some(wrong) = self.again(start)? {
                    return Ok(wrong);
                }
            }
        }
        Ok(first)
    }

    /// Runs it once more, and returns that run if it is wrong.
    pub fn again(&mut self, start: InitialFill) -> Result<Option<CheckedRun>> {
        let run = self.run(start)?;
        if run.finding.is_ok() {
            return Ok(None);
        }
        Ok(Some(self.explained(run)?).filter(|run| run.finding.is_err()))
    }

    fn run(&mut self, start: InitialFill) -> Result<CheckedRun> {
        self.executor.execute(self.loaded, start)?;
        self.judge(start)
    }

    fn judge(&mut self, start: InitialFill) -> Result<CheckedRun> {
        let outputs = outputs(self.executor, self.plan, self.loaded, start.poison())?;
        let finding = match &self.accepted {
            Some(accepted) if accepted.outputs.by_name == outputs.by_name => accepted.finding.clone(),
            _ if let Some(rejected) =
                self.rejected.as_ref().filter(|run| run.outputs.by_name == outputs.by_name) =>
            {
                rejected.finding.clone()
            }
            // Nothing bounds its error, so each later run is held against its first.
            Some(first) if self.workload.is_approximate(self.arm) => self
                .workload
                .compare(self.arm, &outputs, &first.outputs)
                .and(first.finding.clone()),
            _ if self.variation.is_some() && self.only_floats_differ(&outputs) => {
                self.workload.check(self.arm, &outputs, None)
            }
            _ => self.workload.check(self.arm, &outputs, self.reference.as_ref()),
        };
        let run = CheckedRun { start, outputs, finding, deviations: Vec::new() };
        if run.finding.is_err() {
            self.rejected = Some(run.clone());
        } else if !(self.accepted.is_some() && self.workload.is_approximate(self.arm)) {
            self.accepted = Some(run.clone());
        }
        Ok(run)
    }

    fn only_floats_differ(&self, outputs: &Outputs) -> bool {
        let own = self.reference.as_ref().filter(|reference| reference.is_own);
        own.is_some_and(|first| self.workload.only_floats_differ(outputs, &first.outputs))
    }

    /// A wrong run with its cause and its errors added, or forgiven if it is only a lone arm's floats that vary.
    fn explained(&mut self, wrong: CheckedRun) -> Result<CheckedRun> {
        let mut run = self.with_cause(wrong)?;
        if let Err(Mismatch(problem)) = &mut run.finding
            && !self.workload.is_approximate(self.arm)
        {
            run.deviations = self.workload.deviations(&run.outputs, self.reference.as_ref());
            problem.extend(run.deviations.iter().map(|deviation| format!(". {deviation}")));
        }
        Ok(run)
    }

    fn with_cause(&mut self, mut wrong: CheckedRun) -> Result<CheckedRun> {
        let (Some(cause), Err(mismatch)) = (self.cause(&wrong)?, wrong.finding.clone()) else {
            return Ok(wrong);
        };
        let floats = cause == DifferenceCause::Race && self.only_floats_differ(&wrong.outputs);
        if floats && self.lone && self.variation.is_none() {
            self.variation = Some(mismatch);
            self.rejected = None;
            wrong.finding = self.workload.check(self.arm, &wrong.outputs, None);
            return Ok(wrong);
        }
        let why = match cause {
            DifferenceCause::Race if floats => {
                "It changes from run to run, so it has a race. If it only adds floats in a varying order, give the output a tolerance"
            }
            DifferenceCause::Race => "It changes from run to run, so it has a race",
            DifferenceCause::Poison => {
                "It depends on the poison that buffers start with, so it reads memory that nobody wrote, or leaves some unwritten"
            }
            DifferenceCause::Leftovers => {
                "It is right on fresh scratch buffers, but not on what its earlier runs left in them"
            }
        };
        wrong.finding = Err(Mismatch(format!("{mismatch}. {why}")));
        Ok(wrong)
    }

    /// Runs that differ from one start have a race, and those that differ only between starts depend on the start.
    fn cause(&mut self, wrong: &CheckedRun) -> Result<Option<DifferenceCause>> {
        let mut firsts = HashMap::new();
        let mut recurs = false;
        if wrong.start == InitialFill::Carried {
            for _ in 0..REPEATS {
                recurs |= self.run(InitialFill::Carried)?.finding.is_err();
            }
        } else {
            firsts.insert(wrong.start, wrong.clone());
        }
        for start in POISONS.map(InitialFill::Poisoned).repeat(REPEATS) {
            let run = self.run(start)?;
            if self.differ(&run, firsts.entry(start).or_insert_with(|| run.clone())) {
                return Ok(Some(DifferenceCause::Race));
            }
        }
        Ok(if firsts.values().any(|run| self.differ(run, &firsts[&InitialFill::FIRST])) {
            Some(DifferenceCause::Poison)
        } else if wrong.start == InitialFill::Carried {
            Some(if recurs { DifferenceCause::Leftovers } else { DifferenceCause::Race })
        } else {
            None
        })
    }

    /// By the oracle and not by bytes, since lists are allocated by atomics and have unused tails.
    fn differ(&self, left: &CheckedRun, right: &CheckedRun) -> bool {
        match (&left.finding, &right.finding) {
            (Ok(_), Ok(_)) => false,
            (Err(one), Err(other)) => {
                one != other && self.workload.compare(self.arm, &left.outputs, &right.outputs).is_err()
            }
            _ => true,
        }
    }
}

/// Reads the outputs of a run that started from this poison.
pub fn outputs(executor: &mut dyn Executor, plan: &Plan, loaded: PlanId, poison: u32) -> Result<Outputs> {
    let mut outputs = Outputs { poison, ..Outputs::default() };
    for (id, resource) in plan.entries().filter(|(_, resource)| resource.output) {
        let words = executor.read(loaded, id, 0..resource.shape.bytes() / 4)?;
        outputs.by_name.insert(resource.name.clone(), words);
    }
    Ok(outputs)
}

/// The capacities that a run from [`InitialFill::FIRST`] found too small, with what each needed.
pub fn overflows(
    executor: &mut dyn Executor,
    plan: &Plan,
    loaded: PlanId,
) -> Result<Result<Vec<(String, u32)>, Mismatch>> {
    let mut needs = Vec::new();
    for capacity in &plan.capacities {
        let needed = executor.read(loaded, capacity.buffer, capacity.word..capacity.word + 1)?[0];
        // A counter that was never reset has counted on from the poison, and soon wraps.
        if needed >= POISON {
            return Ok(Err(Mismatch(format!("the counter of `{}` still holds poison", capacity.name))));
        }
        if needed > capacity.available {
            needs.push((capacity.name.clone(), needed));
        }
    }
    Ok(Ok(needs))
}
