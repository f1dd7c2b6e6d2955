//! Finds the measurements that were made under the proposal's conditions.

use crate::results::{Bench, Cache, Case, Device, Document, Measurement, Pipeline};
use crate::suites::lights::{Admitted, Tightness};

pub const SMALL: &str = "640x360";
pub const WINDOW: &str = "1898x982";
pub const UHD: &str = "3840x2160";
pub const RESOLUTIONS: [&str; 3] = [SMALL, WINDOW, UHD];

/// A case in the proposal's scene.
#[derive(Clone, Copy)]
pub struct ProposalCase {
    pub resolution: &'static str,
    pub lights: u64,
    pub visible: &'static str,
    pub shade: bool,
}

/// The proposal's own kind of case: a visible list, and no shading.
pub fn at(resolution: &'static str, lights: u64) -> ProposalCase {
    ProposalCase { resolution, lights, visible: "list", shade: false }
}

impl ProposalCase {
    fn is(self, case: &Case) -> bool {
        in_scene(case, self.resolution, self.lights)
            && holds(case, "visible", self.visible)
            && case.get("shade").is_some() == self.shade
    }
}

fn in_scene(case: &Case, resolution: &str, lights: u64) -> bool {
    holds(case, "scene", "proposal")
        && holds(case, "resolution", resolution)
        && holds(case, "lights", lights)
        && crate::suites::lights::studies::has_the_proposals_job(case)
}

fn holds<T>(case: &Case, key: &str, value: T) -> bool
where
    serde_json::Value: PartialEq<T>,
{
    case.get(key).is_some_and(|held| *held == value)
}

/// The runs of one device, the fullest first.
pub struct DeviceRuns<'a> {
    pub device: &'a Device,
    runs: Vec<&'a Bench>,
    tightness: Vec<Admitted>,
}

fn timed(run: &Bench) -> impl Iterator<Item = &Measurement> {
    let comparable = |result: &&Measurement| result.suite == "lights" && result.compiler == "shaderc";
    run.results
        .iter()
        .filter(comparable)
        .filter(|result| result.time.p10_us.is_some())
}

impl<'a> DeviceRuns<'a> {
    /// Nothing unless a GPU timed the proposal's own ablation, as `--all` does. A CPU driver's times say nothing
    /// about it, and a plain run can test too little of it.
    pub fn gather(documents: &'a [Document]) -> Option<Self> {
        let mut runs = Vec::new();
        let mut tightness = Vec::new();
        for document in documents {
            match document {
                Document::Bench(run) => runs.push(run),
                Document::Suite(_) => {
                    tightness.extend(Tightness::of(document).into_iter().flat_map(|record| record.results));
                }
                _ => {}
            }
        }
        runs.retain(|Bench { device, conditions, .. }| {
            let usual = conditions.robust_buffer_access && conditions.subgroup_size.is_none();
            !device.is_cpu() && usual && conditions.cache == Cache::Warm
        });
        runs.sort_by_key(|run| std::cmp::Reverse(timed(run).count()));
        let is_ablation =
            |result: &Measurement| result.arm == "A0-array" && holds(&result.case, "scene", "proposal");
        let device = &runs.iter().find(|run| timed(run).any(is_ablation))?.device;
        runs.retain(|run| run.device.is_like(device));
        Some(Self { device, runs, tightness })
    }

    /// These arms from one run, so that their times can be compared.
    pub fn together<const N: usize>(
        &self,
        arms: [&str; N],
        at: ProposalCase,
    ) -> Option<[&'a Measurement; N]> {
        self.runs.iter().find_map(|run| {
            let found = arms
                .iter()
                .map(|arm| timed(run).find(|result| result.arm == *arm && at.is(&result.case)));
            found.collect::<Option<Vec<_>>>()?.try_into().ok()
        })
    }

    /// Their p10 in microseconds.
    pub fn times<const N: usize>(&self, arms: [&str; N], at: ProposalCase) -> Option<[f64; N]> {
        Some(self.together(arms, at)?.map(|result| result.time.p10_us.unwrap_or(f64::NAN)))
    }

    pub fn time(&self, arm: &str, at: ProposalCase) -> Option<f64> {
        self.times([arm], at).map(|[time]| time)
    }

    /// The summed p10 of an arm's dispatches whose kernel's name starts so, from a run with `--steps`.
    pub fn steps(&self, arm: &str, at: ProposalCase, prefix: &str) -> Option<f64> {
        let mut results = self.runs.iter().flat_map(|run| timed(run));
        let result =
            results.find(|result| result.arm == arm && at.is(&result.case) && !result.steps.is_empty())?;
        result
            .steps
            .iter()
            .filter(|step| step.name.starts_with(prefix))
            .map(|step| step.time.p10_us)
            .sum()
    }

    /// Every light count that was timed, ascending.
    pub fn light_counts(&self) -> Vec<u64> {
        let results = self.runs.iter().flat_map(|run| timed(run));
        let counts: std::collections::BTreeSet<_> =
            results.filter_map(|result| result.case.number("lights")).collect();
        counts.into_iter().collect()
    }

    pub fn pipeline(&self, kernel: &str) -> Option<&'a Pipeline> {
        let mut pipelines = self.runs.iter().flat_map(|run| &run.pipelines);
        pipelines.find(|pipeline| pipeline.name == kernel && pipeline.compiler == "shaderc")
    }

    /// What a test admits in the case of the proposal's tightness table.
    pub fn admitted(&self, test: &str) -> Option<&Admitted> {
        self.tightness
            .iter()
            .find(|row| row.test == test && in_scene(&row.case, WINDOW, 1024))
    }
}

/// What `each` gives for every item, or nothing if any is missing.
pub fn all<T, U, const N: usize>(items: [T; N], each: impl FnMut(T) -> Option<U>) -> Option<[U; N]> {
    items.into_iter().map(each).collect::<Option<Vec<_>>>()?.try_into().ok()
}

pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
