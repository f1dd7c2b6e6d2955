//! One case of an experiment, as a command asks for it.

use std::collections::{HashMap, HashSet};

use super::Schedule;
use crate::plan::{ArmId, CaseArms, Module, PipelineRecipe, PlanContext, Workload};
use crate::shader::Toolchain;

pub struct Task<'a> {
    pub workload: &'a dyn Workload,
    /// In the order of their results. The first that is timed is the baseline.
    pub arms: Vec<ArmBuild>,
    /// The arms that may be the reference, in order. The first that can run is. One that is not among `arms` runs only
    /// if it is that one, and then its result comes first.
    pub references: Vec<ArmBuild>,
    pub mode: &'a Mode,
    /// Whether each arm's outputs are to be kept in its findings.
    pub keeps_outputs: bool,
}

/// What is done with the arms that are right.
#[derive(Clone, Debug)]
pub enum Mode {
    /// Nothing.
    Check,
    /// They are timed against each other.
    Time(Schedule),
    /// They get a few samples, and more only if they may be the fastest of a search.
    Screen(Screening),
}

/// What a search knows before one batch of its candidates.
#[derive(Clone, Copy, Debug)]
pub struct Screening {
    /// The best time so far.
    pub best_us: f64,
    /// An arm of the task that was timed before, by its place in [`Task::arms`], and that time. All times are scaled so
    /// that its own stays the same, which cancels what clocks and temperature do over a long search.
    pub yardstick: Option<(usize, f64)>,
    /// With `None`, every arm is checked for hazards before it runs. Otherwise only one that could harm others is, and
    /// afterwards the fastest, if it takes less than this multiple of the best time so far.
    pub hazards_below: Option<f64>,
}

/// One arm, built one way.
#[derive(Clone, Debug)]
pub struct ArmBuild {
    pub id: ArmId,
    pub toolchain: Toolchain,
    /// Modules that run in some recipes' places.
    pub swaps: Vec<(PipelineRecipe, Module)>,
    /// Whether it is timed, if anything is.
    pub is_timed: bool,
}

/// An entrant, when its turn comes to be checked.
pub(super) struct CheckTurn<'a> {
    pub entrant: &'a ArmBuild,
    /// Its place in [`Task::arms`], if it has one.
    pub place: Option<usize>,
    pub may_be_reference: bool,
}

impl ArmBuild {
    pub fn new(id: &ArmId, toolchain: Toolchain) -> Self {
        Self { id: id.clone(), toolchain, swaps: Vec::new(), is_timed: true }
    }

    /// The module that runs in a stage's place, if any does.
    pub(super) fn swap(&self, stage: &PipelineRecipe) -> Option<&Module> {
        self.swaps
            .iter()
            .find(|(swapped, _)| swapped.is_code_of(stage))
            .map(|(_, module)| module)
    }
}

impl<'a> Task<'a> {
    /// One with no arms yet.
    pub fn new(workload: &'a dyn Workload, mode: &'a Mode) -> Self {
        Self { workload, arms: Vec::new(), references: Vec::new(), mode, keeps_outputs: false }
    }

    /// Each arm of a lineup under each toolchain that gives it different code: a user's GLSL is the same under all.
    /// The reference comes first, and so is the baseline.
    pub(super) fn of(
        lineup: &'a CaseArms,
        toolchains: &[Toolchain],
        planning: &PlanContext,
        mode: &'a Mode,
    ) -> Self {
        let mut task = Self::new(&*lineup.workload, mode);
        let mut chosen: HashSet<&String> = lineup.arms.iter().map(|id| &id.arm).collect();
        let mut moved_first = HashSet::new();
        for id in &lineup.references {
            let builds = task.builds_of(id, toolchains, planning);
            if chosen.remove(&id.arm) {
                moved_first.insert(&id.arm);
                task.arms.extend(builds.clone());
            }
            task.references.extend(builds);
        }
        // An arm that was chosen twice runs twice.
        for id in lineup.arms.iter().filter(|id| !moved_first.remove(&id.arm)) {
            let builds = task.builds_of(id, toolchains, planning);
            task.arms.extend(builds);
        }
        task
    }

    fn builds_of(&self, id: &ArmId, toolchains: &[Toolchain], planning: &PlanContext) -> Vec<ArmBuild> {
        let mut distinct = toolchains.to_vec();
        if toolchains.len() > 1
            && let Ok(draft) = self.workload.plan(&id.arm, planning)
        {
            let mut seen = HashSet::new();
            distinct.retain(|toolchain| {
                let stages = draft.pipelines.iter().flat_map(PipelineRecipe::stages);
                seen.insert(stages.map(|stage| toolchain.for_kernel(&stage.kernel)).collect::<Vec<_>>())
            });
        }
        distinct.into_iter().map(|toolchain| ArmBuild::new(id, toolchain)).collect()
    }

    /// The order in which arms are checked: whatever may be the reference, and then the rest.
    pub(super) fn turns(&self) -> Vec<CheckTurn<'_>> {
        let mut places = HashMap::new();
        for (place, entrant) in self.arms.iter().enumerate().filter(|(_, entrant)| entrant.swaps.is_empty()) {
            places.entry((&entrant.id.arm, entrant.toolchain)).or_insert(place);
        }
        let mut turns = Vec::new();
        for reference in &self.references {
            let place = places.remove(&(&reference.id.arm, reference.toolchain));
            let entrant = place.map_or(reference, |place| &self.arms[place]);
            turns.push(CheckTurn { entrant, place, may_be_reference: true });
        }
        let taken: HashSet<usize> = turns.iter().filter_map(|turn| turn.place).collect();
        for (place, entrant) in self.arms.iter().enumerate().filter(|(place, _)| !taken.contains(place)) {
            turns.push(CheckTurn { entrant, place: Some(place), may_be_reference: false });
        }
        turns
    }
}

impl Mode {
    pub fn is_timed(&self) -> bool {
        !matches!(self, Self::Check)
    }
}
