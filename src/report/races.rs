//! A bench's results by suite and case.

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use super::grouped;
use crate::measure::ties::{RankedArm, leaders};
use crate::results::{Bench, Case, Measurement};

/// The results of one suite.
pub struct SuiteResults<'a> {
    pub name: &'a str,
    pub entries: Vec<ArmEntry<'a>>,
    /// The axes that have several values.
    varying: IndexSet<&'a str>,
}

/// One arm in one case.
pub struct ArmEntry<'a> {
    pub result: &'a Measurement,
    /// The arm without its settings. It names the compiler if the arm had several, and is numbered if it ran twice.
    pub family: String,
    /// Those of its settings that are swept, such as `tile=16`.
    pub setting: String,
    /// Whether it is the fastest of its case or ties with it.
    pub leads: bool,
    pub baseline_leads: bool,
}

/// The axes on which these cases differ.
pub fn varying_axes<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> IndexSet<&'a str> {
    let all: IndexMap<_, _> = cases.clone().flat_map(Case::iter).collect();
    let varying = all
        .into_iter()
        .filter(|&(axis, value)| cases.clone().any(|case| case.get(axis) != Some(value)));
    varying.map(|(axis, _)| axis).collect()
}

/// Every suite with a result or an error.
pub fn suites(record: &Bench) -> Vec<SuiteResults<'_>> {
    let mut suites = grouped(&record.results, |&result| result.suite.as_str());
    for arm in record.failed_arms() {
        suites.entry(&arm.suite).or_default();
    }
    let step = record.conditions.timer_step_ns;
    suites
        .into_iter()
        .map(|(name, results)| SuiteResults::new(name, &results, step))
        .collect()
}

impl<'a> SuiteResults<'a> {
    fn new(name: &'a str, results: &[&'a Measurement], timer_step_ns: Option<f64>) -> Self {
        let mut compilers: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
        let mut values: IndexMap<(&str, &str), IndexSet<&Value>> = IndexMap::new();
        for result in results {
            compilers.entry(&result.arm).or_default().insert(&result.compiler);
            for (parameter, value) in result.params.iter() {
                values.entry((&result.name, parameter)).or_default().insert(value);
            }
        }
        let mut entries = Vec::new();
        for case in results.chunk_by(|a, b| a.case == b.case) {
            let timed = case.iter().filter(|result| result.time.p10_us.is_some());
            let runners = timed.map(|result| RankedArm::of(result));
            let leads = leaders(&runners.into_iter().collect::<Vec<_>>(), timer_step_ns);
            let baseline_leads = leads.first() == Some(&true);
            let mut leads = leads.into_iter();
            let mut copies: IndexMap<_, usize> = IndexMap::new();
            for &result in case {
                let mut family = result.name.clone();
                if compilers[result.arm.as_str()].len() > 1 {
                    family += &format!(" from {}", result.compiler);
                }
                let copy = copies
                    .entry((&result.arm, &result.compiler))
                    .and_modify(|copy| *copy += 1)
                    .or_insert(1);
                if *copy > 1 {
                    family += &format!(" #{copy}");
                }
                let varies = |parameter: &str| values[&(result.name.as_str(), parameter)].len() > 1;
                let setting = result.params.only(varies).to_string();
                let leads = result.time.p10_us.is_some() && leads.next() == Some(true);
                entries.push(ArmEntry { result, family, setting, leads, baseline_leads });
            }
        }
        Self { name, entries, varying: varying_axes(results.iter().map(|result| &result.case)) }
    }

    pub fn cases(&self) -> impl Iterator<Item = &[ArmEntry<'a>]> {
        self.entries.chunk_by(|a, b| a.result.case == b.result.case)
    }

    /// What tells a case from the suite's others. It is empty for the only one.
    pub fn place(&self, case: &Case) -> String {
        case.only(|axis| self.varying.contains(axis)).to_string()
    }
}

impl ArmEntry<'_> {
    /// Such as `tiled (tile=16)`.
    pub fn label(&self) -> String {
        if self.setting.is_empty() {
            self.family.clone()
        } else {
            format!("{} ({})", self.family, self.setting)
        }
    }

    /// Its time as a multiple of the baseline's, if it was timed.
    pub fn relative(&self) -> Option<f64> {
        self.result.time.p10_us.map(|_| RankedArm::of(self.result).relative())
    }
}
