//! The harness, through which every command runs arms. It takes a task through its trials: compiling,
//! checking, timing and concluding.

use std::collections::HashSet;

use super::conclusion::conclude;
use super::planner::Planner;
use super::profile;
use super::screening::screen;
use super::second_trial::SecondTrial;
use super::task::CheckTurn;
use super::trial::Trial;
use super::{ArmBuild, ArmResult, ArmRun, BlockExecutions, DeviceSession, Mode, Task, TaskResults};
use crate::plan::{Capacity, CaseArms, Device, Outputs, Plan, PlanContext, Reference, Workload};
use crate::results::Backend;
use crate::shader::Toolchain;
use crate::worker::ShaderCompiler;
use crate::{Error, Result, dawn};

/// Runs tasks on one device, and optionally on a second back end too.
pub struct Harness<'a> {
    pub session: DeviceSession<'a>,
    pub shaders: ShaderCompiler<'a>,
    /// What an arm may know of the device as it drafts its plan.
    context: PlanContext,
    second_backend: Option<SecondBackend<'a>>,
    /// The state that tasks hand on to each other, between [`Self::begin_series`] and [`Self::end_series`].
    series: Option<TaskSeries>,
}

/// A second back end, on which each arm runs too.
struct SecondBackend<'a> {
    backend: Backend,
    /// `None` if the back end could not start.
    session: Option<DeviceSession<'a>>,
}

/// A series of tasks for one case, each with a few of its arms. They share the inputs and outputs on the
/// device, and the reference.
#[derive(Default)]
struct TaskSeries {
    reference: Option<Reference>,
}

/// Why a task has no complete results.
pub enum TaskError {
    /// Nothing ran, because the arms do not fit in memory together, or one has no valid plan.
    Refused(Error),
    /// The run cannot go on. If the task only checks, the results are those of the arms that it had finished.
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
    pub fn new(session: DeviceSession<'a>, shaders: ShaderCompiler<'a>) -> Self {
        Self {
            context: PlanContext::new(session.device()),
            session,
            shaders,
            second_backend: None,
            series: None,
        }
    }

    pub fn device(&self) -> &Device {
        self.session.device()
    }

    /// What an arm may know of the device as it drafts its plan.
    pub fn plan_context(&self) -> &PlanContext {
        &self.context
    }

    /// Adds a second back end, on which each later arm runs too if that back end can express it. `session` is
    /// `None` if the back end could not start.
    pub fn compare_with(
        &mut self,
        backend: Backend,
        mut session: Option<DeviceSession<'a>>,
        is_same_device: bool,
    ) {
        self.session.probe_subgroup_size();
        if let Some(session) = &mut session {
            session.device_index = 1;
            session.cache = self.session.cache;
            session.probe_subgroup_size();
            // Both run one plan. On one device, the second back end's limits are the narrower.
            if is_same_device {
                self.context = PlanContext::new(session.device());
            }
        }
        self.second_backend = Some(SecondBackend { backend, session });
    }

    /// The task that runs a case's arms under these toolchains.
    pub fn task<'t>(&self, case_arms: &'t CaseArms, toolchains: &[Toolchain], mode: &'t Mode) -> Task<'t> {
        Task::for_case(case_arms, toolchains, &self.context, mode)
    }

    /// Checks the arms, times those that are correct, and checks them again. `status` is told what is under
    /// way.
    pub fn run(&mut self, task: &Task, status: &dyn Fn(&str)) -> Result<TaskResults, TaskError> {
        let results = self.run_trials(task, status);
        let has_run_any = results
            .as_ref()
            .is_ok_and(|results| results.arms.iter().any(|arm| arm.ran().is_some()));
        if self.series.is_none() {
            self.release_buffers();
        } else if has_run_any {
            // A task whose arms were all skipped says nothing of what the next will need.
            self.session.trim_buffers();
        }
        results
    }

    /// Compiles the built-in kernels of all these tasks at once. Case by case, most cores would wait for each slow one.
    pub fn precompile(&mut self, tasks: &[Task]) {
        let mut pipelines = Vec::new();
        let mut seen = HashSet::new();
        for task in tasks {
            let mut new_builds = Vec::new();
            for build in &task.arms {
                let recipes = task.workload.plan(&build.id.arm, &self.context).unwrap_or_default().pipelines;
                let is_built_in = recipes.iter().all(|recipe| recipe.kernel.is_built_in());
                if is_built_in && seen.insert((recipes, build.toolchain)) {
                    new_builds.push(build);
                }
            }
            let mut trial = Trial::new(&mut self.session, task.workload, &self.context);
            pipelines.extend(trial.compile_shaders(&mut self.shaders, &new_builds).pipelines);
        }
        self.session.compile(&pipelines);
    }

    /// Starts a series: until [`Self::end_series`], every task is for the same case. A task with no
    /// references of its own is checked against the last reference that was correct.
    pub fn begin_series(&mut self) {
        self.series = Some(TaskSeries::default());
    }

    /// Ends the series, and frees the buffers that its tasks shared.
    pub fn end_series(&mut self) {
        self.series = None;
        self.release_buffers();
    }

    /// Why a comparison with the series's reference cannot fail, if it cannot. The workload must have its
    /// reference arm.
    pub fn why_unchecked(&self, workload: &dyn Workload) -> Option<String> {
        workload.why_check_is_vacuous(self.series.as_ref().and_then(|series| series.reference.as_ref()))
    }

    /// Compiles the shaders of these arms on every core, for [`Self::plan`] to find ready.
    pub fn compile(&mut self, workload: &dyn Workload, builds: &[ArmBuild]) {
        let planner = Planner {
            workload,
            context: &self.context,
            forced_subgroup_size: self.session.forced_subgroup_size,
        };
        let builds: Vec<&ArmBuild> = builds.iter().collect();
        planner.compile(&mut self.shaders, &builds, &[], &[]);
    }

    /// Builds an arm's plan without loading it.
    pub fn plan(&mut self, workload: &dyn Workload, build: &ArmBuild) -> Result<Plan> {
        self.plan_with_room(workload, build, &[])
    }

    /// Like [`Self::plan`], but gives the arm's buffers the capacities that they had in an earlier run.
    pub fn plan_with_room(
        &mut self,
        workload: &dyn Workload,
        build: &ArmBuild,
        capacities: &[Capacity],
    ) -> Result<Plan> {
        let mut context = self.context.clone();
        for capacity in capacities {
            context.needed.insert(capacity.name.clone(), capacity.available);
        }
        let planner =
            Planner { workload, context: &context, forced_subgroup_size: self.session.forced_subgroup_size };
        planner.plan(&mut self.shaders, build)
    }

    /// Runs a plan once, with kernels that count their work. Returns for each of its pipelines how often threads ran each
    /// block of the pipeline's first stage, in the timed passes.
    pub fn count_blocks(&mut self, plan: &Plan) -> Result<Vec<BlockExecutions>> {
        let counted = profile::count_blocks(&mut *self.session.executor, &mut self.session.shared, plan);
        if self.series.is_none() {
            self.release_buffers();
        }
        counted
    }

    /// Closes the device, and fails if the validation layer objects to how that went.
    pub fn close(mut self) -> Result<()> {
        self.release_buffers();
        self.session.close()
    }

    fn release_buffers(&mut self) {
        self.session.release_buffers();
        if let Some(SecondBackend { session: Some(session), .. }) = &mut self.second_backend {
            session.release_buffers();
        }
    }

    /// Runs a task on each back end, and leaves the shared buffers on the device.
    fn run_trials(&mut self, task: &Task, status: &dyn Fn(&str)) -> Result<TaskResults, TaskError> {
        let workload = task.workload;
        let mut subject = workload.name();
        let mut trials = TaskTrials {
            first: Trial::new(&mut self.session, workload, &self.context),
            second: None,
            second_backend: None,
            shaders: &mut self.shaders,
            task,
        };
        if let Some(SecondBackend { backend, session }) = &mut self.second_backend {
            if let Some(session) = session
                && session.executor.is_usable()
            {
                trials.second = Some(SecondTrial::new(Trial::new(session, workload, &self.context)));
            }
            trials.second_backend = Some(*backend);
            subject = format!("{subject}, {}", trials.first.session.backend.adverb());
        }
        if let Some(series) = &self.series
            && task.references.is_empty()
        {
            trials.first.reference.outputs.clone_from(&series.reference);
        }
        trials.first.defers_hazards =
            matches!(task.mode, Mode::Screen(screening) if screening.hazards_below.is_some());

        let turns = task.check_order();
        status("compiling");
        let plan_count = trials.prepare(&turns).map_err(TaskError::Refused)?;
        trials.first.reference.is_alone = plan_count == 1 && self.series.is_none();
        let checked = turns.iter().try_for_each(|turn| trials.check(turn, status));

        let TaskTrials { mut first, second, shaders, .. } = trials;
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

        let mut results = conclude(first, subject);
        if let Some(second) = second {
            second.finish(task.mode, &mut results)?;
        }
        results.arms.sort_by_key(|result| result.task_index);
        match stopped {
            Some(error) => Err(TaskError::Stopped(error, results.into())),
            None => Ok(results),
        }
    }
}

/// Times the correct arms, as the mode asks.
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
        Mode::Time(schedule) => {
            trial.time(schedule)?;
            trial.profile(shaders, schedule, status)
        }
        Mode::Screen(screening) => screen(trial, shaders, *screening),
    }
}

/// The trials of one task, while its arms are being checked.
struct TaskTrials<'t, 'a> {
    first: Trial<'t, 'a>,
    second: Option<SecondTrial<'t, 'a>>,
    /// The kind of the second back end, which is known even if it could not start.
    second_backend: Option<Backend>,
    shaders: &'t mut ShaderCompiler<'a>,
    task: &'t Task<'t>,
}

impl TaskTrials<'_, '_> {
    /// Checks that the arms fit in memory, and compiles them. Returns how many arms have a plan.
    fn prepare(&mut self, turns: &[CheckTurn]) -> Result<usize> {
        // Of the references that were not chosen, only the first is likely to run.
        let likely = turns
            .iter()
            .enumerate()
            .filter(|(index, turn)| *index == 0 || turn.task_index.is_some());
        let builds: Vec<&ArmBuild> = likely.map(|(_, turn)| turn.build).collect();
        let copies = if self.second.is_some() { 2 } else { 1 };
        self.first.prepare(self.shaders, &builds, self.task.mode.is_timed(), copies)
    }

    /// Checks one build on the first back end, and then on the second if it can run there.
    fn check(&mut self, turn: &CheckTurn, status: &dyn Fn(&str)) -> Result<()> {
        let arm = &turn.build.id.arm;
        let has_other_reference =
            self.first.reference_arm().is_some_and(|result| result.identity.arm != *arm);
        // A candidate for the reference that was not chosen itself need not run once another arm is the
        // reference.
        if turn.task_index.is_none() && has_other_reference {
            return Ok(());
        }

        status(&format!("checking {arm}"));
        // An arm that the second back end cannot run is still checked, since it may be the reference.
        let exemption = self.exemption(arm);
        let is_timed = self.task.mode.is_timed() && turn.build.is_timed && exemption.is_none();
        let outputs = self.first.add(self.shaders, turn, is_timed)?;

        let last_run = self.first.arms.last().and_then(ArmResult::ran);
        let has_hazards = last_run.is_some_and(ArmRun::has_hazards);
        if let Some(second) = &mut self.second
            && let Some(outputs) = &outputs
            && exemption.is_none()
            && !has_hazards
        {
            second.follow(&mut self.first, self.shaders, turn, outputs, is_timed)?;
        }

        let kept = outputs
            .filter(|_| self.task.keeps_outputs)
            .map(|outputs| self.share_equal_outputs(outputs));
        if let Some(run) = self.first.arms.last_mut().and_then(ArmResult::ran_mut) {
            run.second_backend.exemption = exemption;
            run.outputs = kept;
        }
        Ok(())
    }

    /// Why the second back end can never run an arm, if it cannot.
    fn exemption(&self, arm: &str) -> Option<String> {
        let Planner { workload, context, .. } = self.first.planner();
        match self.second_backend? {
            Backend::Dawn => dawn::exemption(&workload.plan(arm, context).ok()?),
            Backend::Vulkan => None,
        }
    }

    /// Makes each output that equals the first arm's share its memory. Most arms of a sweep give the very
    /// same words as the first.
    fn share_equal_outputs(&self, mut outputs: Outputs) -> Outputs {
        let earlier = self.first.arms.iter().find_map(|result| result.ran()?.outputs.as_ref());
        for (name, words) in &mut outputs.by_name {
            let earlier_words = earlier.and_then(|earlier| earlier.by_name.get(name));
            if let Some(same) = earlier_words
                && same == words
            {
                words.clone_from(same);
            }
        }
        outputs
    }
}
