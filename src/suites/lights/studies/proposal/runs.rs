//! Finds, among saved results, the measurements that were made under the proposal's conditions.

use std::collections::BTreeSet;

use crate::results::{Bench, Cache, Case, Device, Document, Measurement, Pipeline};
use crate::suites::lights::studies::has_proposal_grid_and_no_decals;
use crate::suites::lights::{Admitted, Tightness};

pub const SMALL: &str = "640x360";
pub const WINDOW: &str = "1898x982";
pub const UHD: &str = "3840x2160";
/// The resolutions at which the proposal measured, as a case spells them.
pub const RESOLUTIONS: [&str; 3] = [SMALL, WINDOW, UHD];

/// A case to look for, in the proposal's scene and on its grid.
#[derive(Clone, Copy)]
pub struct ProposalCase {
    pub resolution: &'static str,
    pub lights: u64,
    /// The value of `--visible`.
    pub visible: &'static str,
    pub shade: bool,
}

/// A case as the proposal itself measured it: with the visible set as a list, and no shading.
pub fn plain_case(resolution: &'static str, lights: u64) -> ProposalCase {
    ProposalCase { resolution, lights, visible: "list", shade: false }
}

impl ProposalCase {
    fn matches(self, case: &Case) -> bool {
        is_proposal_scene(case, self.resolution, self.lights)
            && has_axis_value(case, "visible", self.visible)
            && case.get("shade").is_some() == self.shade
    }
}

/// Whether a case is the proposal's scene on the proposal's grid, at this resolution and with this many lights.
fn is_proposal_scene(case: &Case, resolution: &str, lights: u64) -> bool {
    has_axis_value(case, "scene", "proposal")
        && has_axis_value(case, "resolution", resolution)
        && has_axis_value(case, "lights", lights)
        && has_proposal_grid_and_no_decals(case)
}

fn has_axis_value<T>(case: &Case, axis: &str, value: T) -> bool
where
    serde_json::Value: PartialEq<T>,
{
    case.get(axis).is_some_and(|actual| *actual == value)
}

/// The saved results that the study draws on: the `bench` runs of one GPU, and any results of `tightness`.
pub struct DeviceRuns<'a> {
    pub device: &'a Device,
    /// The runs with the most timed results come first, so a lookup prefers them.
    runs: Vec<&'a Bench>,
    tightness: Vec<Admitted>,
}

/// A run's timed results of this suite, from shaderc's code.
fn timed_results(run: &Bench) -> impl Iterator<Item = &Measurement> {
    run.results.iter().filter(|result| {
        result.suite == "lights" && result.compiler == "shaderc" && result.time.p10_us.is_some()
    })
}

/// Whether a run was on one GPU, with warm caches, robust buffer access, and the driver's own subgroup size.
fn has_usual_conditions(run: &Bench) -> bool {
    let Bench { device, conditions, .. } = run;
    !device.is_cpu()
        && !run.has_several_places()
        && conditions.robust_buffer_access
        && conditions.subgroup_size.is_none()
        && conditions.cache == Cache::Warm
}

impl<'a> DeviceRuns<'a> {
    /// Collects the runs of a GPU that timed the proposal's own ablation, as `--all` does, or returns `None` if no GPU
    /// did. A CPU driver's times say nothing about the proposal, and a plain run can test too little of it.
    pub fn gather(documents: &'a [Document]) -> Option<Self> {
        let mut runs = Vec::new();
        let mut tightness = Vec::new();
        for document in documents {
            if let Document::Bench(run) = document
                && has_usual_conditions(run)
            {
                runs.push(run);
            }
            if let Some(record) = Tightness::of(document) {
                tightness.extend(record.results);
            }
        }
        runs.sort_by_key(|run| std::cmp::Reverse(timed_results(run).count()));

        let is_ablation = |result: &Measurement| {
            result.arm == "A0-array" && has_axis_value(&result.case, "scene", "proposal")
        };
        let device = &runs.iter().find(|run| timed_results(run).any(is_ablation))?.device;
        runs.retain(|run| run.device.is_like(device));
        Some(Self { device, runs, tightness })
    }

    fn all_results(&self) -> impl Iterator<Item = &'a Measurement> {
        self.runs.iter().flat_map(|run| timed_results(run))
    }

    /// The results of these arms in a case, from the first run that has them all, so that their times can be compared.
    pub fn results_from_one_run<const N: usize>(
        &self,
        arms: [&str; N],
        case: ProposalCase,
    ) -> Option<[&'a Measurement; N]> {
        self.runs.iter().find_map(|run| {
            try_map(arms, |arm| {
                timed_results(run).find(|result| result.arm == arm && case.matches(&result.case))
            })
        })
    }

    /// The p10 in µs of each of these arms in a case, all from one run.
    pub fn times<const N: usize>(&self, arms: [&str; N], case: ProposalCase) -> Option<[f64; N]> {
        let results = self.results_from_one_run(arms, case)?;
        try_map(results, |result| result.time.p10_us)
    }

    /// The p10 in µs of one arm in a case.
    pub fn time(&self, arm: &str, case: ProposalCase) -> Option<f64> {
        self.times([arm], case).map(|[time]| time)
    }

    /// The summed p10 in µs of an arm's dispatches whose kernel's name starts with `prefix`, from a run with `--steps`.
    pub fn step_time(&self, arm: &str, case: ProposalCase, prefix: &str) -> Option<f64> {
        let result = self
            .all_results()
            .find(|result| result.arm == arm && case.matches(&result.case) && !result.steps.is_empty())?;
        result
            .steps
            .iter()
            .filter(|step| step.name.starts_with(prefix))
            .map(|step| step.time.p10_us)
            .sum()
    }

    /// Every number of lights that was timed, in ascending order.
    pub fn light_counts(&self) -> Vec<u64> {
        let counts: BTreeSet<u64> =
            self.all_results().filter_map(|result| result.case.number("lights")).collect();
        counts.into_iter().collect()
    }

    /// The driver's statistics for a kernel, as shaderc compiled it.
    pub fn pipeline(&self, kernel: &str) -> Option<&'a Pipeline> {
        let mut pipelines = self.runs.iter().flat_map(|run| &run.pipelines);
        pipelines.find(|pipeline| pipeline.name == kernel && pipeline.compiler == "shaderc")
    }

    /// What a test admits in the case of the proposal's tightness table.
    pub fn admitted(&self, test: &str) -> Option<&Admitted> {
        self.tightness
            .iter()
            .find(|row| row.test == test && is_proposal_scene(&row.case, WINDOW, 1024))
    }
}

/// Maps each item of an array, or returns `None` if `convert` does so for any of them.
pub fn try_map<T, U, const N: usize>(items: [T; N], convert: impl FnMut(T) -> Option<U>) -> Option<[U; N]> {
    let converted: Vec<U> = items.into_iter().map(convert).collect::<Option<_>>()?;
    converted.try_into().ok()
}

/// Spells a share as a whole percentage.
pub fn percent(share: f64) -> String {
    format!("{:.0}%", share * 100.0)
}
