//! The harness's input: one case of an experiment, as a command asks for it.

use std::collections::{HashMap, HashSet};

use super::Schedule;
use crate::WorkerPlace;
use crate::plan::{ArmId, CaseArms, Module, PipelineRecipe, PlanContext, Workload};
use crate::results::{Backend, Identity};
use crate::shader::Toolchain;

/// A workload, the arms to run on it, and what to do with those that are correct.
pub struct Task<'a> {
    pub workload: &'a dyn Workload,
    /// The arms, in the order of their results. The first that is timed is the baseline.
    pub arms: Vec<ArmBuild>,
    /// The arms that may be the reference, in order. The first that can run becomes the reference. A
    /// candidate that is not among `arms` runs only while no other arm has become the reference, and its
    /// result comes first.
    pub references: Vec<ArmBuild>,
    pub mode: &'a Mode,
    /// Whether each arm's outputs are kept in its result.
    pub keeps_outputs: bool,
}

/// What is done with the arms that pass their checks.
#[derive(Clone, Debug)]
pub enum Mode {
    /// Nothing more is done.
    Check,
    /// The arms are timed against each other.
    Time(Schedule),
    /// The arms get a few samples each, and more only if they may be the fastest of a search.
    Screen(Screening),
}

/// What a search knows before one batch of its candidates.
#[derive(Clone, Copy, Debug)]
pub struct Screening {
    /// The best time so far.
    pub best_us: f64,
    /// The *yardstick* is an arm of the task that was timed before. This is its index in [`Task::arms`] and
    /// that earlier time. All times are scaled so that the yardstick's stays the same, which cancels what
    /// clocks and temperature do over a long search.
    pub yardstick: Option<(usize, f64)>,
    /// With `None`, every arm is checked for hazards before it runs. Otherwise only an arm that could harm
    /// others is checked first. The fastest arm is then checked after timing, if it takes less than this
    /// multiple of the best time so far.
    pub hazards_below: Option<f64>,
}

/// One arm, built one way.
#[derive(Clone, Debug)]
pub struct ArmBuild {
    pub id: ArmId,
    pub toolchain: Toolchain,
    /// Ready-made modules, each of which runs in place of the module that its recipe would compile to.
    pub swaps: Vec<(PipelineRecipe, Module)>,
    /// Whether this build is timed, in a task that times any.
    pub is_timed: bool,
}

/// A build's turn in the order of checking.
pub(super) struct CheckTurn<'a> {
    pub build: &'a ArmBuild,
    /// The build's index in [`Task::arms`]. A reference that is not among them has none.
    pub task_index: Option<usize>,
    pub may_be_reference: bool,
}

impl ArmBuild {
    pub fn new(id: &ArmId, toolchain: Toolchain) -> Self {
        Self { id: id.clone(), toolchain, swaps: Vec::new(), is_timed: true }
    }

    /// Names this build's run in a case, on no device yet.
    pub(super) fn identity(
        &self,
        workload: &dyn Workload,
        backend: Backend,
        place: &WorkerPlace,
    ) -> Identity {
        Identity {
            suite: workload.suite().into(),
            case: workload.case(),
            arm: self.id.arm.clone(),
            name: self.id.name.clone(),
            params: self.id.params.clone(),
            compiler: self.toolchain.to_string(),
            backend: Some(backend),
            on: place.label(),
            device_index: None,
        }
    }

    /// The module that replaces this stage's own, if any does.
    pub(super) fn swapped_module(&self, stage: &PipelineRecipe) -> Option<&Module> {
        self.swaps
            .iter()
            .find(|(swapped, _)| swapped.has_same_module(stage))
            .map(|(_, module)| module)
    }
}

impl<'a> Task<'a> {
    /// A task with no arms yet.
    pub fn new(workload: &'a dyn Workload, mode: &'a Mode) -> Self {
        Self { workload, arms: Vec::new(), references: Vec::new(), mode, keeps_outputs: false }
    }

    /// The task that runs each arm of a case under each toolchain that gives it different code. A user's
    /// GLSL, for example, is the same under all. A reference that was chosen comes first, and so is the
    /// baseline.
    pub(super) fn for_case(
        case_arms: &'a CaseArms,
        toolchains: &[Toolchain],
        context: &PlanContext,
        mode: &'a Mode,
    ) -> Self {
        let mut task = Self::new(&*case_arms.workload, mode);
        let mut chosen: HashSet<&String> = case_arms.arms.iter().map(|id| &id.arm).collect();
        let mut moved_first = HashSet::new();

        for id in &case_arms.references {
            let builds = task.distinct_builds(id, toolchains, context);
            if chosen.remove(&id.arm) {
                moved_first.insert(&id.arm);
                task.arms.extend(builds.clone());
            }
            task.references.extend(builds);
        }

        // Only the first mention of a reference was moved. An arm that was chosen twice runs twice.
        for id in &case_arms.arms {
            if moved_first.remove(&id.arm) {
                continue;
            }
            let builds = task.distinct_builds(id, toolchains, context);
            task.arms.extend(builds);
        }
        task
    }

    /// One build of an arm for each toolchain, without those that would compile its stages as an earlier one
    /// does.
    fn distinct_builds(&self, id: &ArmId, toolchains: &[Toolchain], context: &PlanContext) -> Vec<ArmBuild> {
        let mut distinct = toolchains.to_vec();
        if toolchains.len() > 1
            && let Ok(draft) = self.workload.plan(&id.arm, context)
        {
            let mut seen = HashSet::new();
            distinct.retain(|toolchain| {
                let stages = draft.pipelines.iter().flat_map(PipelineRecipe::stages);
                let used: Vec<Toolchain> = stages.map(|stage| toolchain.for_kernel(&stage.kernel)).collect();
                seen.insert(used)
            });
        }
        distinct.into_iter().map(|toolchain| ArmBuild::new(id, toolchain)).collect()
    }

    /// The order in which builds are checked: those that may be the reference, and then the rest.
    pub(super) fn check_order(&self) -> Vec<CheckTurn<'_>> {
        let mut task_indices = HashMap::new();
        for (task_index, build) in self.arms.iter().enumerate().filter(|(_, build)| build.swaps.is_empty()) {
            task_indices.entry((&build.id.arm, build.toolchain)).or_insert(task_index);
        }

        let mut turns = Vec::new();
        for reference in &self.references {
            let task_index = task_indices.remove(&(&reference.id.arm, reference.toolchain));
            let build = task_index.map_or(reference, |task_index| &self.arms[task_index]);
            turns.push(CheckTurn { build, task_index, may_be_reference: true });
        }

        let taken: HashSet<usize> = turns.iter().filter_map(|turn| turn.task_index).collect();
        for (task_index, build) in self
            .arms
            .iter()
            .enumerate()
            .filter(|(task_index, _)| !taken.contains(task_index))
        {
            turns.push(CheckTurn { build, task_index: Some(task_index), may_be_reference: false });
        }
        turns
    }
}

impl Mode {
    pub fn is_timed(&self) -> bool {
        !matches!(self, Self::Check)
    }
}
