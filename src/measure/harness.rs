//! The one way to run arms.

use std::collections::HashSet;

use super::conclusion::conclude;
use super::planner::Planner;
use super::screening::screen;
use super::second::SecondTrial;
use super::task::CheckTurn;
use super::trial::Trial;
use super::{ArmBuild, ArmRun, DeviceSession, Mode, Task, TaskResults};
use crate::plan::{CaseArms, Device, Outputs, Plan, PlanContext, Reference, Workload};
use crate::results::Backend;
use crate::shader::Toolchain;
use crate::worker::ShaderCompiler;
use crate::{Error, Result, dawn};

pub struct Harness<'a> {
    pub rig: DeviceSession<'a>,
    pub shaders: ShaderCompiler<'a>,
    /// What every plan is made for.
    planning: PlanContext,
    comparison: Option<SecondBackend<'a>>,
    series: Option<TaskSeries>,
}

/// A second back end, on which each arm runs too.
struct SecondBackend<'a> {
    backend: Backend,
    /// `None` if it could not start.
    rig: Option<DeviceSession<'a>>,
}

/// Tasks of one case, each with a few of its arms. They share the inputs and outputs on the device, and the reference.
#[derive(Default)]
struct TaskSeries {
    reference: Option<Reference>,
}

/// Why a task has no whole findings.
pub enum TaskError {
    /// Nothing ran, since the arms do not fit in memory together, or one has no valid plan.
    Refused(Error),
    /// The run cannot go on. If it only checks, these are the findings of the arms that it had finished.
    Stopped(Error, Box<TaskResults>),
}

impl From<Error> for TaskError {
    fn from(error: Error) -> Self {
        Self::Stopped(error, Box::default())
    }
}

impl From<TaskError> for Error {
    fn from(failure: TaskError) -> Self {
        let (TaskError::Refused(error) | TaskError::Stopped(error, _)) = failure;
        error
    }
}

impl<'a> Harness<'a> {
    pub fn new(rig: DeviceSession<'a>, shaders: ShaderCompiler<'a>) -> Self {
        Self { planning: PlanContext::new(rig.device()), rig, shaders, comparison: None, series: None }
    }

    pub fn device(&self) -> &Device {
        self.rig.device()
    }

    pub fn planning(&self) -> &PlanContext {
        &self.planning
    }

    /// From now on each arm runs on this back end too, if it has started and can express the arm.
    pub fn compare_with(
        &mut self,
        backend: Backend,
        mut rig: Option<DeviceSession<'a>>,
        is_same_device: bool,
    ) {
        self.rig.probe_subgroup_size();
        if let Some(rig) = &mut rig {
            rig.device_index = 1;
            rig.cache = self.rig.cache;
            rig.probe_subgroup_size();
            // Both run one plan. On one device, the second back end's limits are the narrower.
            if is_same_device {
                self.planning = PlanContext::new(rig.device());
            }
        }
        self.comparison = Some(SecondBackend { backend, rig });
    }

    /// The task of running a lineup's arms under these toolchains.
    pub fn task<'t>(&self, lineup: &'t CaseArms, toolchains: &[Toolchain], mode: &'t Mode) -> Task<'t> {
        Task::of(lineup, toolchains, &self.planning, mode)
    }

    /// Checks the arms, times those that are right, and checks them again. `status` is told what is under way.
    pub fn run(&mut self, task: &Task, status: &dyn Fn(&str)) -> Result<TaskResults, TaskError> {
        let findings = self.run_trials(task, status);
        if self.series.is_none() {
            self.release_buffers();
        } else if findings
            .as_ref()
            .is_ok_and(|findings| findings.arms.iter().any(|arm| arm.ran().is_some()))
        {
            // A task whose arms were all skipped says nothing of what the next will need.
            self.rig.trim_buffers();
        }
        findings
    }

    /// Compiles the built-in kernels of all these tasks at once. Case by case, most cores would wait for each slow one.
    pub fn look_ahead(&mut self, tasks: &[Task]) {
        let mut pipelines = Vec::new();
        let mut seen = HashSet::new();
        for task in tasks {
            let has_new_kernels = |entrant: &&ArmBuild| {
                let recipes = task
                    .workload
                    .plan(&entrant.id.arm, &self.planning)
                    .unwrap_or_default()
                    .pipelines;
                let is_built_in = recipes.iter().all(|recipe| recipe.kernel.is_built_in());
                is_built_in && seen.insert((recipes, entrant.toolchain))
            };
            let entrants: Vec<&ArmBuild> = task.arms.iter().filter(has_new_kernels).collect();
            let mut trial = Trial::new(&mut self.rig, task.workload, &self.planning);
            pipelines.extend(trial.build(&mut self.shaders, &entrants).1);
        }
        self.rig.compile(&pipelines);
    }

    /// Until [`Self::end_series`], every task is of one case. One with no references is held against the last reference
    /// that was right.
    pub fn begin_series(&mut self) {
        self.series = Some(TaskSeries::default());
    }

    pub fn end_series(&mut self) {
        self.series = None;
        self.release_buffers();
    }

    /// Why comparing the outputs of the series shows nothing, if it does not. The workload must have its reference arm.
    pub fn why_unchecked(&self, workload: &dyn Workload) -> Option<String> {
        workload.blindness(self.series.as_ref().and_then(|series| series.reference.as_ref()))
    }

    /// Compiles the shaders of these arms on every core, for [`Self::plan`] to find ready.
    pub fn compile(&mut self, workload: &dyn Workload, entrants: &[ArmBuild]) {
        let planner = Planner { workload, planning: &self.planning, wave: self.rig.wave };
        planner.compile(&mut self.shaders, &entrants.iter().collect::<Vec<_>>(), &[]);
    }

    /// An arm's plan as it is before it is loaded.
    pub fn plan(&mut self, workload: &dyn Workload, entrant: &ArmBuild) -> Result<Plan> {
        let planner = Planner { workload, planning: &self.planning, wave: self.rig.wave };
        planner.plan(&mut self.shaders, entrant)
    }

    /// Closes the device, and fails if the validation layer objects to how that went.
    pub fn close(mut self) -> Result<()> {
        self.release_buffers();
        self.rig.close()
    }

    fn release_buffers(&mut self) {
        self.rig.release_buffers();
        if let Some(SecondBackend { rig: Some(rig), .. }) = &mut self.comparison {
            rig.release_buffers();
        }
    }

    fn run_trials(&mut self, task: &Task, status: &dyn Fn(&str)) -> Result<TaskResults, TaskError> {
        let workload = task.workload;
        let mut place = workload.name();
        let mut run = TaskTrials {
            first: Trial::new(&mut self.rig, workload, &self.planning),
            second: None,
            second_backend: None,
            shaders: &mut self.shaders,
            task,
        };
        if let Some(SecondBackend { backend, rig }) = &mut self.comparison {
            let usable = rig.as_mut().filter(|rig| rig.executor.is_usable());
            run.second = usable.map(|rig| SecondTrial::new(Trial::new(rig, workload, &self.planning)));
            run.second_backend = Some(*backend);
            place = format!("{place}, {}", run.first.rig.backend.adverb());
        }
        if let Some(series) = self.series.as_ref().filter(|_| task.references.is_empty()) {
            run.first.reference.outputs.clone_from(&series.reference);
        }

        run.first.defers_hazards =
            matches!(task.mode, Mode::Screen(screening) if screening.hazards_below.is_some());

        let turns = task.turns();
        status("compiling");
        let planned = run.prepare(&turns).map_err(TaskError::Refused)?;
        run.first.reference.is_alone = planned == 1 && self.series.is_none();
        let checked = turns.iter().try_for_each(|turn| run.check(turn, status));
        let TaskTrials { mut first, second, shaders, .. } = run;
        let stopped = match checked {
            Ok(()) => {
                take_times(&mut first, shaders, task.mode, status)?;
                None
            }
            Err(error) if task.mode.is_timed() => return Err(error.into()),
            // With no timing to come, the arms that were checked before the error are finished.
            Err(error) => Some(error),
        };
        if let Some(series) = &mut self.series {
            series.reference = first.trusted_reference().cloned();
        }

        let mut findings = conclude(first, place);
        if let Some(second) = second {
            second.finish(task.mode, &mut findings)?;
        }
        findings.arms.sort_by_key(|tried| tried.place);
        match stopped {
            Some(error) => Err(TaskError::Stopped(error, findings.into())),
            None => Ok(findings),
        }
    }
}

/// Times the arms that are right, as the mode asks.
fn take_times(
    trial: &mut Trial,
    shaders: &mut ShaderCompiler,
    mode: &Mode,
    status: &dyn Fn(&str),
) -> Result<()> {
    if mode.is_timed() {
        status("timing");
    }
    match mode {
        Mode::Check => Ok(()),
        Mode::Time(schedule) => trial.time(schedule),
        Mode::Screen(screening) => screen(trial, shaders, *screening),
    }
}

/// The trials of one task, while its arms are being checked.
struct TaskTrials<'t, 'a> {
    first: Trial<'t, 'a>,
    second: Option<SecondTrial<'t, 'a>>,
    /// Known even if that back end could not start.
    second_backend: Option<Backend>,
    shaders: &'t mut ShaderCompiler<'a>,
    task: &'t Task<'t>,
}

impl TaskTrials<'_, '_> {
    /// Returns how many arms have a plan.
    fn prepare(&mut self, turns: &[CheckTurn]) -> Result<usize> {
        // Of the references that were not chosen, only the first is likely to run.
        let likely = turns
            .iter()
            .enumerate()
            .filter(|(index, turn)| *index == 0 || turn.place.is_some());
        let entrants: Vec<&ArmBuild> = likely.map(|(_, turn)| turn.entrant).collect();
        let copies = 1 + u64::from(self.second.is_some());
        self.first.prepare(self.shaders, &entrants, self.task.mode.is_timed(), copies)
    }

    fn check(&mut self, turn: &CheckTurn, status: &dyn Fn(&str)) -> Result<()> {
        let arm = &turn.entrant.id.arm;
        let has_other_reference = self.first.reference_arm().is_some_and(|tried| tried.identity.arm != *arm);
        if turn.place.is_none() && has_other_reference {
            return Ok(());
        }
        status(&format!("checking {arm}"));
        // An arm that the second back end cannot run is still checked, since it may be the reference.
        let exemption = self.exemption(arm);
        let is_timed = self.task.mode.is_timed() && turn.entrant.is_timed && exemption.is_none();
        let outputs = self.first.add(self.shaders, turn, is_timed)?;
        let has_hazards = self
            .first
            .arms
            .last()
            .and_then(|tried| tried.ran())
            .is_some_and(ArmRun::has_hazards);
        if let (Some(second), Some(outputs), None, false) =
            (&mut self.second, &outputs, &exemption, has_hazards)
        {
            second.follow(&mut self.first, self.shaders, turn, outputs, is_timed)?;
        }
        let kept = outputs
            .filter(|_| self.task.keeps_outputs)
            .map(|outputs| self.without_copies(outputs));
        if let Some(ran) = self.first.arms.last_mut().and_then(|tried| tried.ran_mut()) {
            ran.counterpart.exemption = exemption;
            ran.outputs = kept;
        }
        Ok(())
    }

    /// Why the second back end can never run an arm, if it cannot.
    fn exemption(&self, arm: &str) -> Option<String> {
        let Planner { workload, planning, .. } = self.first.planner();
        match self.second_backend? {
            Backend::Dawn => dawn::exemption(&workload.plan(arm, planning).ok()?),
            Backend::Vulkan => None,
        }
    }

    /// Most arms of a sweep give the very same words as the first, and need no memory for them.
    fn without_copies(&self, mut outputs: Outputs) -> Outputs {
        let earlier = self.first.arms.iter().find_map(|tried| tried.ran()?.outputs.as_ref());
        for (name, words) in &mut outputs.by_name {
            if let Some(same) = earlier
                .and_then(|earlier| earlier.by_name.get(name))
                .filter(|same| *same == words)
            {
                words.clone_from(same);
            }
        }
        outputs
    }
}
