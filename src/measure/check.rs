//! Checks one arm's outputs over several runs that start from different poisons. If a run is wrong, further
//! runs tell whether the cause is a race, unwritten memory, or what earlier runs left.

use std::collections::HashMap;
use std::time::{Duration, Instant};

use crate::Result;
use crate::plan::{
    CheckBasis, Deviation, Executor, InitialFill, Metrics, Mismatch, Outputs, POISON, POISONS, Plan, PlanId,
    Reference, Workload,
};

/// The runs that follow an arm's first: from each other poison, from the first poison again, and on the
/// scratch that this last run left.
const ROUND: [InitialFill; 4] = [
    InitialFill::Poisoned(POISONS[1]),
    InitialFill::Poisoned(POISONS[2]),
    InitialFill::FIRST,
    InitialFill::Carried,
];
/// A race may show only now and then, so the round is repeated up to this many times, within
/// [`REPEAT_BUDGET`].
const MAX_ROUNDS: usize = 8;
const REPEAT_BUDGET: Duration = Duration::from_millis(10);
/// How many further runs are made from each initial fill, to tell why an output is wrong.
const DIAGNOSIS_REPEATS: usize = 3;

/// Runs one loaded arm, and has the workload judge its outputs.
pub struct Checker<'c> {
    pub executor: &'c mut dyn Executor,
    pub workload: &'c dyn Workload,
    pub arm: &'c str,
    pub plan: &'c Plan,
    pub loaded: PlanId,
    /// What the arm's outputs must match. An arm that needs a reference and has none is compared with its own
    /// first run.
    pub reference: Option<Reference>,
    /// Whether no other arm is compared with this one, in which case its floats may vary from run to run.
    pub is_alone: bool,
    /// The first difference among those floats that was let pass.
    pub variation: Option<Mismatch>,
    /// The last run that was correct. A later run with the very same words gets its finding, which spares the
    /// oracle.
    pub accepted: Option<CheckedRun>,
    /// The last run that was wrong, which is kept for the same reason.
    pub rejected: Option<CheckedRun>,
}

/// One checked run.
#[derive(Clone)]
pub struct CheckedRun {
    /// What the buffers held when the run started.
    start: InitialFill,
    pub outputs: Outputs,
    /// The workload's metrics if the outputs are correct, or else the first mismatch.
    pub finding: Result<Metrics, Mismatch>,
    /// How far off the outputs are. This is filled in only for the wrong run that is reported.
    pub deviations: Vec<Deviation>,
}

/// Why runs of one arm differ.
#[derive(Clone, Copy, PartialEq)]
enum DifferenceCause {
    /// Runs from the same initial fill differ.
    Race,
    /// Runs differ only between poisons.
    Poison,
    /// Only runs on the scratch of earlier runs are wrong.
    Leftovers,
}

impl Checker<'_> {
    /// Judges the run that has just ended, which started from [`InitialFill::FIRST`], and then several more.
    /// Returns the first wrong run, or the very first run if none is wrong.
    pub fn check_before_timing(&mut self) -> Result<CheckedRun> {
        let began = Instant::now();
        let first = self.judge(InitialFill::FIRST)?;
        if first.finding.is_err() {
            return self.explain(first);
        }
        if self.workload.check_basis() == CheckBasis::Reference && self.reference.is_none() {
            self.reference = Some(Reference {
                arm: self.arm.into(),
                on: None,
                outputs: first.outputs.clone(),
                is_own: true,
            });
        }

        for round in 0..MAX_ROUNDS {
            if round > 0 && began.elapsed() >= REPEAT_BUDGET {
                break;
            }
            for start in ROUND {
                if let Some(wrong) = self.check_again(start)? {
                    return Ok(wrong);
                }
            }
        }
        Ok(first)
    }

    /// Runs the arm once more, and returns that run if it is wrong.
    pub fn check_again(&mut self, start: InitialFill) -> Result<Option<CheckedRun>> {
        let run = self.run(start)?;
        if run.finding.is_ok() {
            return Ok(None);
        }
        // A lone arm whose floats vary is forgiven here.
        let run = self.explain(run)?;
        Ok(run.finding.is_err().then_some(run))
    }

    fn run(&mut self, start: InitialFill) -> Result<CheckedRun> {
        self.executor.execute(self.loaded, start)?;
        self.judge(start)
    }

    /// Reads and judges the outputs of the run that has just ended, and remembers the finding.
    fn judge(&mut self, start: InitialFill) -> Result<CheckedRun> {
        let outputs = read_outputs(self.executor, self.plan, self.loaded, start.poison())?;
        let finding = self.finding_for(&outputs);
        let run = CheckedRun { start, outputs, finding, deviations: Vec::new() };
        if run.finding.is_err() {
            self.rejected = Some(run.clone());
        } else if self.accepted.is_none() || !self.workload.is_approximate(self.arm) {
            // An approximate arm keeps its first run here, for later runs to be compared with.
            self.accepted = Some(run.clone());
        }
        Ok(run)
    }

    /// Whether these outputs are correct, with their metrics if they are.
    fn finding_for(&self, outputs: &Outputs) -> Result<Metrics, Mismatch> {
        for known in [&self.accepted, &self.rejected] {
            if let Some(known) = known
                && known.outputs.by_name == outputs.by_name
            {
                return known.finding.clone();
            }
        }
        // Nothing bounds an approximate arm's error, so each later run is compared with its first.
        if let Some(first) = &self.accepted
            && self.workload.is_approximate(self.arm)
        {
            self.workload.compare(self.arm, outputs, &first.outputs)?;
            return first.finding.clone();
        }
        if self.variation.is_some() && self.only_floats_differ(outputs) {
            return self.workload.check(self.arm, outputs, None);
        }
        self.workload.check(self.arm, outputs, self.reference.as_ref())
    }

    /// Whether the arm is its own reference, and these outputs differ from its first run's only in floats.
    fn only_floats_differ(&self, outputs: &Outputs) -> bool {
        let own = self.reference.as_ref().filter(|reference| reference.is_own);
        own.is_some_and(|first| self.workload.only_floats_differ(outputs, &first.outputs))
    }

    /// Adds the cause and the size of the errors to a wrong run. The run is forgiven instead if the arm is
    /// alone and only its floats vary.
    fn explain(&mut self, wrong: CheckedRun) -> Result<CheckedRun> {
        let mut run = self.add_cause(wrong)?;
        if let Err(Mismatch(problem)) = &mut run.finding
            && !self.workload.is_approximate(self.arm)
        {
            run.deviations = self.workload.deviations(&run.outputs, self.reference.as_ref());
            for deviation in &run.deviations {
                *problem += &format!(". {deviation}");
            }
        }
        Ok(run)
    }

    /// Adds a sentence on the cause to a wrong run's mismatch, or forgives a lone arm's varying floats.
    fn add_cause(&mut self, mut wrong: CheckedRun) -> Result<CheckedRun> {
        let Some(cause) = self.find_cause(&wrong)? else { return Ok(wrong) };
        let Err(mismatch) = wrong.finding.clone() else { return Ok(wrong) };

        let only_floats_vary = cause == DifferenceCause::Race && self.only_floats_differ(&wrong.outputs);
        if only_floats_vary && self.is_alone && self.variation.is_none() {
            self.variation = Some(mismatch);
            self.rejected = None;
            wrong.finding = self.workload.check(self.arm, &wrong.outputs, None);
            return Ok(wrong);
        }

        let why = match cause {
            DifferenceCause::Race if only_floats_vary => {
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

    /// Makes further runs to find why a run was wrong. Runs that differ from the same initial fill have a
    /// race, and runs that differ only between fills depend on the fill. Returns `None` if all runs are
    /// alike.
    fn find_cause(&mut self, wrong: &CheckedRun) -> Result<Option<DifferenceCause>> {
        let mut first_runs = HashMap::new();
        let mut recurs = false;
        if wrong.start == InitialFill::Carried {
            for _ in 0..DIAGNOSIS_REPEATS {
                recurs |= self.run(InitialFill::Carried)?.finding.is_err();
            }
        } else {
            first_runs.insert(wrong.start, wrong.clone());
        }

        for start in POISONS.map(InitialFill::Poisoned).repeat(DIAGNOSIS_REPEATS) {
            let run = self.run(start)?;
            let first = first_runs.entry(start).or_insert_with(|| run.clone());
            if self.differ(&run, first) {
                return Ok(Some(DifferenceCause::Race));
            }
        }

        let from_first_poison = &first_runs[&InitialFill::FIRST];
        if first_runs.values().any(|run| self.differ(run, from_first_poison)) {
            return Ok(Some(DifferenceCause::Poison));
        }
        if wrong.start != InitialFill::Carried {
            return Ok(None);
        }
        Ok(Some(if recurs { DifferenceCause::Leftovers } else { DifferenceCause::Race }))
    }

    /// Whether two runs differ in meaning. Their bytes would not tell, since lists are allocated by atomics
    /// and have unused tails.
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
pub fn read_outputs(
    executor: &mut dyn Executor,
    plan: &Plan,
    loaded: PlanId,
    poison: u32,
) -> Result<Outputs> {
    let mut outputs = Outputs { poison, ..Outputs::default() };
    for (id, resource) in plan.resources_with_ids().filter(|(_, resource)| resource.output) {
        let words = executor.read(loaded, id, 0..resource.shape.bytes() / 4)?;
        outputs.by_name.insert(resource.name.clone(), words);
    }
    Ok(outputs)
}

/// Reads the counters of a run from [`InitialFill::FIRST`], and returns the name of each capacity that was
/// too small, with the size that it needed. The inner error says that a counter was never reset.
pub fn find_overflows(
    executor: &mut dyn Executor,
    plan: &Plan,
    loaded: PlanId,
) -> Result<Result<Vec<(String, u32)>, Mismatch>> {
    let mut needs = Vec::new();
    for capacity in &plan.capacities {
        let needed = executor.read(loaded, capacity.buffer, capacity.word..capacity.word + 1)?[0];
        // A counter that was never reset has counted on from the poison, and soon wraps.
        if needed >= POISON {
            return Ok(Err(Mismatch(format!(
                "the counter of `{}` still holds poison; set it to zero at the start of each run",
                capacity.name
            ))));
        }
        if needed > capacity.available {
            needs.push((capacity.name.clone(), needed));
        }
    }
    Ok(Ok(needs))
}
