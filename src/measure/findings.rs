//! What a trial found.

use std::collections::{BTreeSet, HashMap};

use super::estimate::paired_ratio;
use super::{Entrant, Split};
use crate::Error;
use crate::plan::{Deviation, Metrics, Mismatch, Plan, Standard, Workload};
use crate::results::{Pipeline, Ratio, Verdict};

#[derive(Default)]
pub struct Findings {
    /// In the order in which they were added.
    pub arms: Vec<(Entrant, Outcome)>,
    /// The times of one tiny dispatch, if the schedule asked for them.
    pub floor_us: Vec<f64>,
    pub timer_step_us: f64,
    pub warnings: Vec<String>,
    /// The places of arms whose outputs could not be saved, and why.
    pub unsaved: Vec<(usize, Error)>,
}

pub enum Outcome {
    Ran(Box<Ran>),
    /// It cannot run here, or its reference is wrong. Neither is its own failure.
    Skipped(String),
    /// It did not compile, crashed, timed out, ran out of memory or had no reference.
    Failed(Error),
}

/// An arm that has run and been judged.
pub struct Ran {
    pub plan: Plan,
    /// The statistics of each pipeline of its timed passes.
    pub rows: Vec<Pipeline>,
    pub finding: Result<Metrics, Mismatch>,
    /// How far off its outputs are, if they are wrong.
    pub deviations: Vec<Deviation>,
    pub verdict: Verdict,
    pub checked_against: Option<String>,
    pub unchecked_because: Option<String>,
    /// The samples of each span in µs, unless it is wrong.
    pub times: HashMap<Split, Vec<Vec<f64>>>,
}

impl Outcome {
    pub fn ran(&self) -> Option<&Ran> {
        if let Self::Ran(ran) = self { Some(ran) } else { None }
    }

    pub fn is_right(&self) -> bool {
        self.ran().is_some_and(|ran| ran.finding.is_ok())
    }
}

impl Ran {
    /// What compiled its timed passes.
    pub fn compiler(&self) -> String {
        let modules = self.plan.timed.iter().flat_map(|pass| &self.plan.pipeline(pass).stages);
        let compilers = modules.map(|module| module.compiler.as_str());
        Vec::from_iter(BTreeSet::from_iter(compilers)).join(" and ")
    }

    pub fn failure(&self) -> Option<String> {
        self.finding.as_ref().err().map(ToString::to_string)
    }

    /// The samples of the whole arm, or none.
    pub fn samples(&self) -> &[f64] {
        self.times.get(&Split::Whole).map_or(&[], |spans| &spans[0])
    }
}

impl Findings {
    /// An arm's time against that of the first that was timed. `name` says what to call that one.
    pub fn ratio(&self, place: usize, name: impl Fn(&Entrant, &Ran) -> String) -> Option<Ratio> {
        let mut earlier =
            self.arms[..place].iter().filter_map(|(entrant, outcome)| Some((entrant, outcome.ran()?)));
        let (entrant, baseline) = earlier.find(|(_, ran)| !ran.samples().is_empty())?;
        paired_ratio(
            self.arms[place].1.ran()?.samples(),
            baseline.samples(),
            &name(entrant, baseline),
            self.timer_step_us,
        )
    }

    /// Takes back the verdict of each arm that passed a comparison which showed nothing, for this reason.
    pub(super) fn leave_unchecked(&mut self, cause: &str) {
        let mut has_passed = false;
        for (_, outcome) in &mut self.arms {
            if let Outcome::Ran(ran) = outcome
                && ran.finding.is_ok()
            {
                ran.verdict = Verdict::Unchecked;
                ran.checked_against = None;
                ran.unchecked_because = Some(cause.into());
                has_passed = true;
            }
        }
        self.warnings.extend(has_passed.then(|| {
            format!(
                "the arms are unchecked, since one that computes nothing would pass: {cause}; use inputs that give other \
                 outputs or a smaller tolerance, or if that output is right, give it as `expect`"
            )
        }));
    }

    /// Gives each arm its verdict, once nothing more can go wrong. `leader` is the place of the reference if it ran
    /// here, and `reference` its name if it is right. No arm keeps a result that nothing vouches for.
    pub(super) fn conclude(
        &mut self,
        workload: &dyn Workload,
        leader: Option<usize>,
        reference: Option<&str>,
    ) {
        let standard = workload.standard();
        let compared = self.arms.iter().filter(|(_, outcome)| outcome.ran().is_some()).count() > 1;
        let against = match standard {
            Standard::Oracle => Some("oracle"),
            Standard::Expect => Some("expect"),
            Standard::Reference => reference,
        };
        let (leading, outcome) = match self.arms.get(leader.unwrap_or(0)) {
            Some((entrant, outcome)) => (entrant.arm.clone(), outcome),
            None => return,
        };
        let is_wrong = leader.is_some() && outcome.ran().is_some();
        for (place, (entrant, outcome)) in self.arms.iter_mut().enumerate() {
            let Outcome::Ran(ran) = outcome else { continue };
            let leads = standard == Standard::Reference && leader == Some(place);
            ran.checked_against = against.filter(|_| !leads).map(Into::into);
            ran.verdict = match (&ran.finding, against) {
                (Err(_), _) => Verdict::Wrong,
                _ if leads && compared => Verdict::Reference,
                _ if leads => Verdict::Unchecked,
                (_, Some(_)) if workload.is_approximate(&entrant.arm) => Verdict::Approximate,
                (_, Some(_)) => Verdict::Verified,
                (_, None) if is_wrong => {
                    *outcome = Outcome::Skipped(format!(
                        "nothing checked it, because the reference `{leading}` is wrong"
                    ));
                    continue;
                }
                (_, None) => {
                    *outcome = Outcome::Failed(Error::Input(format!(
                        "nothing checked it, because the reference `{leading}` cannot run; name another with `reference = \"ARM\"`, or give the outputs `expect`"
                    )));
                    continue;
                }
            };
            if ran.verdict == Verdict::Wrong {
                ran.times.clear();
            }
        }
    }
}
