//! The harness, through which every command runs arms. It takes a task through its trials: compiling,
//! checking, timing and concluding.

use std::collections::HashSet;

use super::conclusion::conclude;
use super::places::{self, LostPlace};
use super::planner::Planner;
use super::profile;
use super::screening::screen;
use super::second_trial::SecondTrial;
use super::task_trials::TaskTrials;
use super::trial::Trial;
use super::{ArmBuild, BlockExecutions, DeviceSession, Mode, Task, TaskError, TaskResults};
use crate::plan::{Capacity, CaseArms, Device, Plan, PlanContext, Reference, Workload};
use crate::results::Backend;
use crate::shader::Toolchain;
use crate::worker::ShaderCompiler;
use crate::{Error, Result, WorkerPlace};

/// Runs tasks on one device, and optionally at other places or on a second back end too.
pub struct Harness<'a> {
    /// The device of the first place.
    pub session: DeviceSession<'a>,
    pub shaders: ShaderCompiler<'a>,
    /// What an arm may know of the device as it drafts its plan.
    context: PlanContext,
    /// The devices of the later places, each with what an arm may know of it.
    later_places: Vec<(DeviceSession<'a>, PlanContext)>,
    lost_places: Vec<LostPlace>,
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

impl<'a> Harness<'a> {
    pub fn new(session: DeviceSession<'a>, shaders: ShaderCompiler<'a>) -> Self {
        Self {
            context: PlanContext::new(session.device()),
            session,
            shaders,
            later_places: Vec::new(),
            lost_places: Vec::new(),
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

    /// The device of each place that opened, in the order of the places.
    pub fn sessions(&self) -> impl Iterator<Item = &DeviceSession<'a>> {
        std::iter::once(&self.session).chain(self.later_places.iter().map(|(session, _)| session))
    }

    /// Whether the run has more than one place, even if only one of them opened.
    pub fn has_several_places(&self) -> bool {
        !self.later_places.is_empty() || !self.lost_places.is_empty()
    }

    /// Adds a place, at which each later arm runs too.
    pub fn add_place(&mut self, mut session: DeviceSession<'a>) {
        session.device_index = self.sessions().count();
        let context = PlanContext::new(session.device());
        self.later_places.push((session, context));
    }

    /// Adds a place that did not open, at which each later arm fails with that error.
    pub fn add_lost_place(&mut self, place: WorkerPlace, error: Error) {
        self.lost_places.push(LostPlace { place, cause: error.into() });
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
        let results = if self.has_several_places() {
            let open =
                open_places(&mut self.session, &self.context, &mut self.later_places, &self.lost_places);
            let trials = open
                .into_iter()
                .map(|(session, context)| Trial::new(session, task.workload, context));
            places::run(trials.collect(), &mut self.lost_places, &mut self.shaders, task, status)
        } else {
            self.run_trials(task, status)
        };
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
        for (session, context) in
            open_places(&mut self.session, &self.context, &mut self.later_places, &self.lost_places)
        {
            let mut pipelines = Vec::new();
            let mut seen = HashSet::new();
            for task in tasks {
                let mut new_builds = Vec::new();
                for build in &task.arms {
                    let recipes = task.workload.plan(&build.id.arm, context).unwrap_or_default().pipelines;
                    let is_built_in = recipes.iter().all(|recipe| recipe.kernel.is_built_in());
                    if is_built_in && seen.insert((recipes, build.toolchain)) {
                        new_builds.push(build);
                    }
                }
                let mut trial = Trial::new(session, task.workload, context);
                pipelines.extend(trial.compile_shaders(&mut self.shaders, &new_builds).pipelines);
            }
            session.compile(&pipelines);
        }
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
        for (session, _) in self.later_places {
            session.close()?;
        }
        self.session.close()
    }

    fn release_buffers(&mut self) {
        self.session.release_buffers();
        for (session, _) in &mut self.later_places {
            session.release_buffers();
        }
        if let Some(SecondBackend { session: Some(session), .. }) = &mut self.second_backend {
            session.release_buffers();
        }
    }

    /// Runs a task on each back end, and leaves the shared buffers on the device.
    fn run_trials(&mut self, task: &Task, status: &dyn Fn(&str)) -> Result<TaskResults, TaskError> {
        let workload = task.workload;
        let mut subject = workload.name();
        let shaders = &mut self.shaders;
        let mut trials = TaskTrials::new(Trial::new(&mut self.session, workload, &self.context), task);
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
        let copies = if trials.second.is_some() { 2 } else { 1 };
        status("compiling");
        let plan_count = trials.prepare(shaders, &turns, copies).map_err(TaskError::Refused)?;
        trials.first.reference.is_alone = plan_count == 1 && self.series.is_none();
        let checked = turns.iter().try_for_each(|turn| trials.check(shaders, turn, status));

        let TaskTrials { mut first, second, .. } = trials;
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

/// The first place and the later ones, without those that have been lost.
fn open_places<'t, 'a>(
    first: &'t mut DeviceSession<'a>,
    first_context: &'t PlanContext,
    later: &'t mut [(DeviceSession<'a>, PlanContext)],
    lost: &[LostPlace],
) -> Vec<(&'t mut DeviceSession<'a>, &'t PlanContext)> {
    let mut places = vec![(first, first_context)];
    places.extend(later.iter_mut().map(|(session, context)| (session, &*context)));
    places.retain(|(session, _)| lost.iter().all(|lost| lost.place != session.place));
    places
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
