//! A bench's results by suite and case, with each arm's name taken apart.

use indexmap::{IndexMap, IndexSet};

use super::grouped;
use super::ranking::{Runner, leaders};
use crate::results::{ArmResult, Bench, Case, Verdict};

/// The results of one suite.
pub struct Suite<'a> {
    pub name: &'a str,
    pub entries: Vec<Entry<'a>>,
    /// The axes that have several values.
    varying: IndexSet<&'a str>,
}

/// One arm in one case.
pub struct Entry<'a> {
    pub result: &'a ArmResult,
    /// The arm without its settings. It names the compiler if the arm had several, and is numbered if it ran twice.
    pub family: String,
    /// Those of its settings that are swept, such as `tile=16`.
    pub setting: String,
    /// Whether it is the fastest of its case or ties with it.
    pub leads: bool,
    pub baseline_leads: bool,
}

/// `tiled:tile=16:unroll=2` as `tiled` and its settings. Only a value may hold a colon.
pub fn take_apart(arm: &str) -> (&str, IndexMap<&str, &str>) {
    let is_setting = |rest: &str| {
        rest.split_once('=').is_some_and(|(name, _)| name.chars().all(|c| c.is_alphanumeric() || c == '_'))
    };
    let starts = arm.match_indices(':').map(|(at, _)| at).filter(|at| is_setting(&arm[at + 1..]));
    let bounds = Vec::from_iter(starts.chain([arm.len()]));
    let settings = bounds.windows(2).filter_map(|ends| arm[ends[0] + 1..ends[1]].split_once('='));
    (&arm[..bounds[0]], settings.collect())
}

/// The axes on which these cases differ.
pub fn varying_axes<'a>(cases: impl Iterator<Item = &'a Case> + Clone) -> IndexSet<&'a str> {
    let all: IndexMap<_, _> = cases.clone().flat_map(Case::iter).collect();
    let varying =
        all.into_iter().filter(|&(axis, value)| cases.clone().any(|case| case.get(axis) != Some(value)));
    varying.map(|(axis, _)| axis).collect()
}

/// Every suite with a result or an error.
pub fn suites(record: &Bench) -> Vec<Suite<'_>> {
    let mut suites = grouped(&record.results, |&result| result.suite.as_str());
    record.errors.iter().for_each(|error| _ = suites.entry(&error.suite).or_default());
    let step = record.conditions.timer_step_ns;
    suites.into_iter().map(|(name, results)| Suite::new(name, &results, step)).collect()
}

impl<'a> Suite<'a> {
    fn new(name: &'a str, results: &[&'a ArmResult], timer_step_ns: Option<f64>) -> Self {
        let mut compilers: IndexMap<&str, IndexSet<&str>> = IndexMap::new();
        let mut values: IndexMap<(&str, &str), IndexSet<&str>> = IndexMap::new();
        for result in results {
            compilers.entry(&result.arm).or_default().insert(&result.compiler);
            let (base, settings) = take_apart(&result.arm);
            settings
                .into_iter()
                .for_each(|(name, value)| _ = values.entry((base, name)).or_default().insert(value));
        }
        let mut entries = Vec::new();
        for case in results.chunk_by(|a, b| a.case == b.case) {
            let timed = case.iter().filter(|result| result.time.p10_us.is_some());
            let runners = timed.map(|result| Runner::of(result));
            let leads = leaders(&Vec::from_iter(runners), timer_step_ns);
            let (baseline_leads, mut leads) = (leads.first() == Some(&true), leads.into_iter());
            let mut copies: IndexMap<_, usize> = IndexMap::new();
            for &result in case {
                let (base, mut settings) = take_apart(&result.arm);
                settings.retain(|name, _| values[&(base, *name)].len() > 1);
                let mut family = base.to_owned();
                if compilers[result.arm.as_str()].len() > 1 {
                    family += &format!(" from {}", result.compiler);
                }
                let copy =
                    copies.entry((&result.arm, &result.compiler)).and_modify(|copy| *copy += 1).or_insert(1);
                if *copy > 1 {
                    family += &format!(" #{copy}");
                }
                let setting =
                    Vec::from_iter(settings.iter().map(|(name, value)| format!("{name}={value}"))).join(" ");
                let leads = result.time.p10_us.is_some() && leads.next() == Some(true);
                entries.push(Entry { result, family, setting, leads, baseline_leads });
            }
        }
        Self { name, entries, varying: varying_axes(results.iter().map(|result| &result.case)) }
    }

    pub fn cases(&self) -> impl Iterator<Item = &[Entry<'a>]> {
        self.entries.chunk_by(|a, b| a.result.case == b.result.case)
    }

    /// What tells a case from the suite's others. It is empty for the only one.
    pub fn place(&self, case: &Case) -> String {
        case.only(|axis| self.varying.contains(axis)).to_string()
    }
}

impl Entry<'_> {
    /// Such as `tiled (tile=16)`.
    pub fn label(&self) -> String {
        if self.setting.is_empty() {
            self.family.clone()
        } else {
            format!("{} ({})", self.family, self.setting)
        }
    }

    pub fn verdict(&self) -> Verdict {
        let before_verdicts = if self.result.verified { Verdict::Verified } else { Verdict::Wrong };
        self.result.verdict.unwrap_or(before_verdicts)
    }

    /// Its time as a multiple of the baseline's, if it was timed.
    pub fn relative(&self) -> Option<f64> {
        self.result.time.p10_us.map(|_| Runner::of(self.result).relative())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_name_comes_apart_at_its_settings_only() {
        let (base, settings) = take_apart("tiled:file=c:/a=b.comp:n=2");
        assert_eq!((base, Vec::from_iter(settings)), ("tiled", vec![("file", "c:/a=b.comp"), ("n", "2")]));
        assert_eq!(take_apart("A0"), ("A0", IndexMap::new()));
    }
}
