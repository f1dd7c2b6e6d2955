//! Groups the results of a `bench` or `verify` run by suite and case, labels each arm, and marks the fastest.
//! Tables, plots and answers all start from this grouping.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::grouped;
use super::places::PlaceComparison;
use crate::measure::ties::{RankedArm, leaders};
use crate::results::{Bench, Case, Measurement};

/// The results of one suite or bench file.
pub struct SuiteResults<'a> {
    pub name: &'a str,
    /// The entries of one case are adjacent.
    pub entries: Vec<ArmEntry<'a>>,
    /// The axes on which the suite's cases differ.
    varying_axes: IndexSet<&'a str>,
}

/// One arm's result in one case, with its label and its rank.
pub struct ArmEntry<'a> {
    pub result: &'a Measurement,
    /// The arm's name without its parameters. It names the compiler if the arm ran under several (`tree from naga`),
    /// is numbered if the arm ran twice (`tree #2`), and names the place if the suite has several (`tree on old`).
    pub family: String,
    /// Whether the arm ran more than once at one place, under several compilers or the same.
    pub is_repeated: bool,
    /// The arm's swept parameters, such as `tile=16`. It is empty if none is swept.
    pub setting: String,
    /// Whether the arm is the fastest of its case, or ties with the fastest.
    pub leads: bool,
    /// Whether the baseline of the same case leads.
    pub baseline_leads: bool,
    /// How its time compares with its own at the first place, if this is a later one.
    pub against_first_place: Option<PlaceComparison<'a>>,
}

/// The axes on which these cases differ.
pub fn varying_axes<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> IndexSet<&'a str> {
    let last_values: IndexMap<_, _> = cases.clone().flat_map(Case::iter).collect();
    let mut varying = IndexSet::new();
    for (axis, value) in last_values {
        if cases.clone().any(|case| case.get(axis) != Some(value)) {
            varying.insert(axis);
        }
    }
    varying
}

/// Splits a record by suite. A suite that has only errors is included, with no entries.
pub fn suites(record: &Bench) -> Vec<SuiteResults<'_>> {
    let mut by_suite = grouped(&record.results, |&result| result.suite.as_str());
    for arm in record.failed_arms() {
        by_suite.entry(&arm.suite).or_default();
    }

    let timer_step_ns = record.conditions.timer_step_ns;
    by_suite
        .into_iter()
        .map(|(name, results)| SuiteResults::new(name, &results, timer_step_ns))
        .collect()
}

impl<'a> SuiteResults<'a> {
    pub fn new(name: &'a str, results: &[&'a Measurement], timer_step_ns: Option<f64>) -> Self {
        let mut compilers_by_arm: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
        // The key is an arm's name and one of its parameters.
        let mut parameter_values: IndexMap<(&str, &str), IndexSet<&Value>> = IndexMap::new();
        for result in results {
            compilers_by_arm.entry(&result.arm).or_default().insert(&result.compiler);
            for (parameter, value) in result.params.iter() {
                parameter_values.entry((&result.name, parameter)).or_default().insert(value);
            }
        }

        let has_several_places = results.iter().any(|result| result.on != results[0].on);
        let mut entries = Vec::new();
        for case in results.chunk_by(|a, b| a.case == b.case) {
            let timed = case.iter().filter(|result| result.time.p10_us.is_some());
            let ranked: Vec<_> = timed.map(|result| RankedArm::of(result)).collect();
            // There is one flag for each timed arm, and the first is the baseline's.
            let leader_flags = leaders(&ranked, timer_step_ns);
            let baseline_leads = leader_flags.first() == Some(&true);
            let mut leader_flags = leader_flags.into_iter();

            let mut run_counts: IndexMap<_, usize> = IndexMap::new();
            for (index, &result) in case.iter().enumerate() {
                let mut family = result.name.clone();
                if compilers_by_arm[result.arm.as_str()].len() > 1 {
                    family += &format!(" from {}", result.compiler);
                }
                let run_count = run_counts.entry((&result.arm, &result.compiler, &result.on)).or_default();
                *run_count += 1;
                if *run_count > 1 {
                    family += &format!(" #{run_count}");
                }
                let is_repeated = family != result.name;
                if let Some(place) = result.on.as_ref().filter(|_| has_several_places) {
                    family += &format!(" on {place}");
                }

                let is_swept =
                    |parameter: &str| parameter_values[&(result.name.as_str(), parameter)].len() > 1;
                let setting = result.params.only(is_swept).to_string();
                let leads = result.time.p10_us.is_some() && leader_flags.next() == Some(true);
                let against_first_place = PlaceComparison::of(result, &case[..index], timer_step_ns);
                entries.push(ArmEntry {
                    result,
                    family,
                    is_repeated,
                    setting,
                    leads,
                    baseline_leads,
                    against_first_place,
                });
            }
        }

        let varying_axes = varying_axes(results.iter().map(|result| &result.case));
        Self { name, entries, varying_axes }
    }

    /// The entries of each case in turn.
    pub fn cases(&self) -> impl Iterator<Item = &[ArmEntry<'a>]> {
        self.entries.chunk_by(|a, b| a.result.case == b.result.case)
    }

    /// The values that tell a case from the suite's other cases, such as `n=1024`. It is empty if there is one case.
    pub fn case_label(&self, case: &Case) -> String {
        case.only(|axis| self.varying_axes.contains(axis)).to_string()
    }
}

impl ArmEntry<'_> {
    /// The arm's name with its swept parameters, such as `tiled (tile=16)`.
    pub fn label(&self) -> String {
        if self.setting.is_empty() {
            self.family.clone()
        } else {
            format!("{} ({})", self.family, self.setting)
        }
    }

    pub fn is_timed(&self) -> bool {
        self.result.time.p10_us.is_some()
    }

    /// The arm's time as a multiple of the baseline's, if it was timed.
    pub fn relative_time(&self) -> Option<f64> {
        self.is_timed().then(|| RankedArm::of(self.result).relative())
    }
}
