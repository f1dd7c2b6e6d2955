//! Runs jobs that need a driver's report on pipelines, for every target in turn. The jobs are shared among
//! threads, each of which has its own workers.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use indexmap::IndexSet;

use super::disassembly;
use super::targets::{TargetChoice, TargetError, TargetWorker, Targets};
use super::{Launcher, ShaderCompiler};
use crate::plan::{
    Inspection, LineTable, Module, PipelineSpec, PipelineState, RecordedKind, RecordedPipeline,
    ReplayOptions, Replayed, ReplayedStage, StageFamily, SubgroupRequest,
};
use crate::results::{Effort, Pipeline, Target};
use crate::{Error, Progress, Result, hardware, shader};

/// The most threads that are used by default with a live device, since each of its workers holds a context in
/// the GPU's memory.
const MAX_LIVE_WORKERS: usize = 8;

/// The answers of all jobs on all targets.
pub struct PoolResults<A> {
    pub targets: Vec<FinishedTarget<A>>,
    pub effort: Effort,
}

/// The answers of all jobs on one target.
pub struct FinishedTarget<A> {
    /// The target's name as it was asked for.
    pub name: String,
    /// The name of its place, if the run names its places.
    pub on: Option<String>,
    /// The target, or why it did not open.
    pub target: Result<Target, TargetError>,
    /// Each job's answer. It is `None` if the target did not open, or the run was stopped before that job.
    pub answers: Vec<Option<A>>,
}

/// One thread of the pool, with the workers that its jobs can use.
pub struct PoolThread<'a> {
    pub shaders: ShaderCompiler<'a>,
    /// A second compiler, which can work while the first does. It starts no worker until it is used.
    spare_compiler: Option<ShaderCompiler<'a>>,
    /// The options at the place of the current job.
    options: &'a Targets,
    progress: &'a dyn Progress,
    /// The target of the current job.
    current: TargetChoice,
    /// The workers for the current target, and for any chip that stands in for it.
    workers: HashMap<TargetWorkerKey, TargetWorker<'a>>,
    effort: Effort,
}

/// Tells a thread's workers apart. A driver that is to keep source lines needs a worker of its own.
#[derive(PartialEq, Eq, Hash)]
struct TargetWorkerKey {
    choice: TargetChoice,
    keeps_lines: bool,
}

/// Which worker compiles a pipeline for a target.
struct PipelineRoute {
    /// The target itself, or the chip that stands in for it.
    choice: TargetChoice,
    keeps_lines: bool,
    /// The target's own name.
    target_name: String,
    /// The notes that each of the pipeline's rows must carry.
    notes: Vec<String>,
}

/// The work that the threads share. It has a *slot* for each job on each target, ordered by target.
struct JobQueue<'a, J, A> {
    jobs: &'a [J],
    /// Each target at each place, with the options there.
    choices: &'a [(TargetChoice, Targets)],
    /// The number of jobs, but at least 1, so that the targets are opened even if there are no jobs.
    slots_per_target: usize,
    /// The first slot that no thread has taken.
    next_slot: AtomicUsize,
    /// For each target, what came of the first attempt to open it.
    opened: Vec<OnceLock<Result<Target, TargetError>>>,
    /// The answer for each slot.
    answers: Vec<OnceLock<A>>,
}

impl<'a, J: Display, A> JobQueue<'a, J, A> {
    fn new(jobs: &'a [J], choices: &'a [(TargetChoice, Targets)]) -> Self {
        let slots_per_target = jobs.len().max(1);
        Self {
            jobs,
            choices,
            slots_per_target,
            next_slot: AtomicUsize::new(0),
            opened: choices.iter().map(|_| OnceLock::new()).collect(),
            answers: (0..choices.len() * slots_per_target).map(|_| OnceLock::new()).collect(),
        }
    }

    /// Takes slots and does their jobs on one thread, until none is left or the run is cancelled.
    fn work_through(&self, thread: &mut PoolThread<'a>, work: impl Fn(&mut PoolThread, &J) -> A) {
        let slot_count = self.answers.len();
        let mut current_target = None;
        loop {
            let slot = self.next_slot.fetch_add(1, Relaxed);
            if slot >= slot_count || thread.progress.cancelled() {
                return;
            }
            let target = slot / self.slots_per_target;
            let opened = &self.opened[target];
            if matches!(opened.get(), Some(Err(_))) {
                continue;
            }
            if current_target != Some(target) {
                current_target = Some(target);
                // Another thread may have opened the target first, and then its result stands.
                let (choice, options) = &self.choices[target];
                _ = opened.set(thread.switch_to(choice, options));
            }

            let is_open = matches!(opened.get(), Some(Ok(_)));
            if is_open && let Some(job) = self.jobs.get(slot % self.slots_per_target) {
                thread.progress.advance(slot as u64, slot_count as u64, &job.to_string());
                _ = self.answers[slot].set(work(thread, job));
            }
        }
    }

    /// Groups the answers by target.
    fn finish(self) -> Vec<FinishedTarget<A>> {
        let mut answers = self.answers.into_iter().map(OnceLock::into_inner);
        let mut targets = Vec::new();
        for ((choice, options), opened) in self.choices.iter().zip(self.opened) {
            let target = opened.into_inner().unwrap_or(Err(TargetError::Worker(Error::Interrupted)));
            targets.push(FinishedTarget {
                name: choice.name().into(),
                on: options.place.label(),
                target,
                answers: answers.by_ref().take(self.slots_per_target).collect(),
            });
        }
        targets
    }
}

/// Has `work` do each job on each target. With no jobs, this only opens the targets.
pub fn run<J: Display + Sync, A: Send + Sync>(
    jobs: &[J],
    options: &Targets,
    progress: &dyn Progress,
    work: impl Fn(&mut PoolThread, &J) -> A + Sync,
) -> Result<PoolResults<A>> {
    let start = Instant::now();
    let choices = options.placed_choices(progress)?;
    let launcher = options.launcher()?;
    let queue = JobQueue::new(jobs, &choices);

    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let has_live = choices.iter().any(|(choice, _)| *choice == TargetChoice::Live);
    let default_count = if has_live { cores.min(MAX_LIVE_WORKERS) } else { cores };
    let thread_count = options.jobs.map_or(default_count, usize::from).clamp(1, queue.answers.len());

    let run_thread = || {
        let mut thread = PoolThread::new(options, &launcher, progress);
        queue.work_through(&mut thread, &work);
        thread.effort
    };
    let mut effort = Effort { workers: thread_count, ..Effort::default() };
    std::thread::scope(|scope| {
        let handles: Vec<_> = (0..thread_count).map(|_| scope.spawn(run_thread)).collect();
        for handle in handles {
            let thread_effort = handle.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            effort.startup_ms += thread_effort.startup_ms / thread_count as f64;
            effort.driver_ms += thread_effort.driver_ms;
        }
    });
    effort.wall_ms = start.elapsed().as_secs_f64() * 1e3 - effort.startup_ms;
    Ok(PoolResults { targets: queue.finish(), effort })
}

/// A row of statistics, and the name and text of each of the driver's internal representations for it, if those
/// were wanted.
pub type InspectedRow = (Pipeline, Vec<(String, String)>);

impl<'a> PoolThread<'a> {
    fn new(options: &'a Targets, launcher: &Launcher, progress: &'a dyn Progress) -> Self {
        Self {
            shaders: ShaderCompiler::new(launcher, progress),
            spare_compiler: Some(ShaderCompiler::new(launcher, progress)),
            options,
            progress,
            current: TargetChoice::Live,
            workers: HashMap::new(),
            effort: Effort::default(),
        }
    }

    /// Ends the last target's workers, and opens the next target.
    fn switch_to(&mut self, choice: &TargetChoice, options: &'a Targets) -> Result<Target, TargetError> {
        self.options = options;
        self.workers.clear();
        self.current = choice.clone();
        Ok(self.worker_for(choice, false)?.target.clone())
    }

    /// This thread's worker for a target, which is started on its first use.
    fn worker_for(
        &mut self,
        choice: &TargetChoice,
        keeps_lines: bool,
    ) -> Result<&mut TargetWorker<'a>, TargetError> {
        match self.workers.entry(TargetWorkerKey { choice: choice.clone(), keeps_lines }) {
            Entry::Occupied(entry) => Ok(entry.into_mut()),
            Entry::Vacant(entry) => {
                let start = Instant::now();
                let options = Targets { lines: keeps_lines, ..self.options.clone() };
                let started = options.start(choice, self.progress);
                self.effort.startup_ms += start.elapsed().as_secs_f64() * 1e3;
                Ok(entry.insert(started?))
            }
        }
    }

    /// Runs `foreground` on this thread, while `background` compiles on another with the spare compiler.
    pub fn with_background_compile<A: Send, B>(
        &mut self,
        background: impl FnOnce(&mut ShaderCompiler) -> A + Send,
        foreground: impl FnOnce(&mut Self) -> B,
    ) -> (A, B) {
        let mut spare_compiler = self.spare_compiler.take().expect("no caller nests");
        let both = std::thread::scope(|scope| {
            let thread = scope.spawn(|| background(&mut spare_compiler));
            let foreground = foreground(self);
            (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), foreground)
        });
        self.spare_compiler = Some(spare_compiler);
        both
    }

    /// The options at the place of the current job.
    pub fn options(&self) -> &Targets {
        self.options
    }

    /// The current target, unless it did not open.
    pub fn target(&self) -> Option<&Target> {
        let key = TargetWorkerKey { choice: self.current.clone(), keeps_lines: false };
        self.workers.get(&key).map(|worker| &worker.target)
    }

    /// Has the current target compile one pipeline of these modules, and returns its rows of statistics. Each
    /// module has at least one row. Modules with a line table go to a driver that keeps their lines.
    pub fn inspect(
        &mut self,
        modules: Vec<Module>,
        subgroups: SubgroupRequest,
        state: PipelineState,
        representations: bool,
    ) -> Result<Vec<InspectedRow>> {
        let kernels: IndexSet<String> = modules.iter().map(|module| module.kernel.to_string()).collect();
        let kernels: Vec<String> = kernels.into_iter().collect();
        let name = kernels.join(" + ");
        self.compile(modules, subgroups, state, representations)
            .map_err(|error| match error {
                Error::Environment(why) => Error::Environment(format!("{name}: {why}")),
                other => other.about(name),
            })
    }

    /// Does the work of [`Self::inspect`]. Its errors do not name the kernels yet.
    fn compile(
        &mut self,
        modules: Vec<Module>,
        subgroups: SubgroupRequest,
        state: PipelineState,
        representations: bool,
    ) -> Result<Vec<InspectedRow>> {
        let pipeline = shader::pipeline(modules, subgroups.or_size(self.options.device.wave), state)?;
        let keeps_lines = pipeline.module().line_table.is_some();
        let is_graphics = pipeline.module().reflection.stage.family() == StageFamily::Graphics;

        let route = self.route(is_graphics, keeps_lines)?;
        let inspection = self
            .worker_for(&route.choice, keeps_lines)?
            .executor
            .inspect(&pipeline, representations)?;
        self.rows(&route, &pipeline, inspection)
    }

    /// Has the current target compile a pipeline from an archive. Returns its rows, of which each stage has at least one,
    /// and with `wants_lines` its modules' line tables.
    pub fn replay(
        &mut self,
        recorded: &RecordedPipeline,
        wants_lines: bool,
        representations: bool,
    ) -> Result<(Vec<InspectedRow>, Vec<LineTable>)> {
        let is_graphics = recorded
            .objects
            .iter()
            .any(|object| object.id.kind == RecordedKind::GraphicsPipeline);
        let route = self.route(is_graphics, wants_lines)?;
        let options =
            ReplayOptions { representations, lines: wants_lines, subgroup_size: self.options.device.wave };
        let Replayed { stages, inspection } = self
            .worker_for(&route.choice, wants_lines)?
            .executor
            .replay(recorded, options)?;

        let mut modules = Vec::new();
        let mut line_tables = Vec::new();
        let mut digests = HashMap::new();
        for ReplayedStage { mut module, digest } in stages {
            digests.insert((module.reflection.stage.name(), module.entry.clone()), digest);
            line_tables.extend(module.line_table.take());
            modules.push(module);
        }
        let pipeline = PipelineSpec {
            stages: modules,
            partners: Vec::new(),
            subgroups: SubgroupRequest::default(),
            state: PipelineState::default(),
        };

        // The modules came back without their words, from which a row's hash is otherwise taken.
        let mut rows = self.rows(&route, &pipeline, inspection)?;
        for (row, _) in &mut rows {
            row.module_hash = digests.get(&(row.stage.as_str(), row.entry.clone())).cloned();
        }
        Ok((rows, line_tables))
    }

    /// Finds the worker that is to compile a pipeline for the current target.
    fn route(&mut self, is_graphics: bool, keeps_lines: bool) -> Result<PipelineRoute> {
        let mut choice = self.current.clone();
        let asked_for = self.worker_for(&choice, keeps_lines)?;
        let target_name = asked_for.target.name.clone();
        let stand_in = if is_graphics { asked_for.graphics_stand_in } else { None };
        if let Some(chip) = stand_in {
            choice = TargetChoice::Offline(chip.into());
        }
        let worker = self.worker_for(&choice, keeps_lines)?;
        if stand_in.is_some() && worker.graphics_stand_in.is_some() {
            return Err(Error::Unsupported("this RADV has no graphics pipelines for it".into()));
        }

        let mut notes: Vec<String> = worker.note.iter().cloned().collect();
        if let Some(chip) = stand_in {
            notes.push(format!(
                "this RADV has no graphics pipelines for {target_name}, so {chip}, with the same shader cores, stood in"
            ));
        }
        Ok(PipelineRoute { choice, keeps_lines, target_name, notes })
    }

    /// Makes the rows for what a driver reported of a pipeline.
    fn rows(
        &mut self,
        route: &PipelineRoute,
        pipeline: &PipelineSpec,
        mut inspection: Inspection,
    ) -> Result<Vec<InspectedRow>> {
        inspection.notes.extend(route.notes.iter().cloned());
        let worker = self.worker_for(&route.choice, route.keeps_lines)?;
        let rows = hardware::describe(&worker.target.device, pipeline, &inspection);
        self.effort.driver_ms += inspection.driver_ms;

        let mut inspected = Vec::new();
        for (mut row, (_, executable)) in rows
            .into_iter()
            .zip(hardware::match_executables(pipeline, &inspection.executables))
        {
            let mut texts = executable
                .map(|executable| executable.representations.clone())
                .unwrap_or_default();
            if let (Some(cache), Some(executable)) = (&inspection.pipeline_cache, executable)
                && let Some(listing) = disassembly::list(&mut row, cache, executable)
            {
                texts.push((hardware::ASSEMBLY_NAME.into(), listing));
            }
            inspected.push((
                Pipeline { target: route.target_name.clone(), on: self.options.place.label(), ..row },
                texts,
            ));
        }
        // Ctrl-C also ends the disassembler, whose failure is then not worth reporting.
        if inspection.pipeline_cache.is_some() && self.progress.cancelled() {
            return Err(Error::Interrupted);
        }
        Ok(inspected)
    }
}
