//! Shares jobs among threads, each with its own workers, for every target in turn.

use std::collections::hash_map::{Entry, HashMap};
use std::fmt::Display;
use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::Instant;

use indexmap::IndexSet;

use super::ShaderCompiler;
use super::targets::{TargetChoice, TargetWorker, Targets};
use crate::plan::{Module, PipelineState, StageFamily, SubgroupRequest};
use crate::results::{Effort, Pipeline, Target};
use crate::{Error, Progress, Result, hardware, shader};

/// Each worker of a live device holds a context in the GPU's memory.
const LIVE_WORKERS: usize = 8;

pub struct PoolResults<A> {
    pub targets: Vec<FinishedTarget<A>>,
    pub effort: Effort,
}

pub struct FinishedTarget<A> {
    /// As it was given.
    pub name: String,
    /// Or why it did not open.
    pub target: Result<Target, String>,
    /// One for each job, unless the run was stopped before it.
    pub answers: Vec<Option<A>>,
}

/// What one thread has to work with.
pub struct PoolThread<'a> {
    pub shaders: ShaderCompiler<'a>,
    /// For what is compiled meanwhile. It starts no worker until then.
    second: Option<ShaderCompiler<'a>>,
    options: &'a Targets,
    progress: &'a dyn Progress,
    in_hand: TargetChoice,
    /// That target and any chip that stands in for it, each also as it is opened to give source lines.
    open: HashMap<(TargetChoice, bool), TargetWorker<'a>>,
    effort: Effort,
}

/// Has `work` do each job for each target. With no jobs it only opens the targets.
pub fn run<J: Display + Sync, A: Send + Sync>(
    jobs: &[J],
    options: &Targets,
    progress: &dyn Progress,
    work: impl Fn(&mut PoolThread, &J) -> A + Sync,
) -> Result<PoolResults<A>> {
    let start = Instant::now();
    let choices = options.choices();
    let launcher = options.launcher()?;
    let each = jobs.len().max(1);
    let next = AtomicUsize::new(0);
    let total = choices.len() * each;
    let opened: Vec<_> = choices.iter().map(|_| OnceLock::<Result<Target, String>>::new()).collect();
    let answers: Vec<_> = (0..total).map(|_| OnceLock::new()).collect();
    let thread = || {
        let shaders = ShaderCompiler::new(&launcher, progress);
        let second = Some(ShaderCompiler::new(&launcher, progress));
        let mut station = PoolThread {
            shaders,
            second,
            options,
            progress,
            in_hand: TargetChoice::Live,
            open: HashMap::new(),
            effort: Effort::default(),
        };
        let mut in_hand = None;
        while let index = next.fetch_add(1, Relaxed)
            && index < total
            && !progress.cancelled()
        {
            let target = index / each;
            if matches!(opened[target].get(), Some(Err(_))) {
                continue;
            } else if in_hand.replace(target) != Some(target) {
                station.open.clear();
                station.in_hand = choices[target].clone();
                _ = opened[target].set(station.started(&choices[target], false).map(|it| it.target.clone()));
            }
            if let Some(job) = jobs.get(index % each).filter(|_| matches!(opened[target].get(), Some(Ok(_))))
            {
                progress.advance(index as u64, total as u64, &job.to_string());
                _ = answers[index].set(work(&mut station, job));
            }
        }
        station.effort
    };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let usual = if choices.contains(&TargetChoice::Live) { cores.min(LIVE_WORKERS) } else { cores };
    let mut effort =
        Effort { workers: options.jobs.map_or(usual, usize::from).clamp(1, total), ..Effort::default() };
    std::thread::scope(|scope| {
        for thread in (0..effort.workers).map(|_| scope.spawn(thread)).collect::<Vec<_>>() {
            let own = thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic));
            effort.startup_ms += own.startup_ms / effort.workers as f64;
            effort.driver_ms += own.driver_ms;
        }
    });
    effort.wall_ms = start.elapsed().as_secs_f64() * 1e3 - effort.startup_ms;

    let mut answers = answers.into_iter().map(OnceLock::into_inner);
    let finish = |(choice, opened): (&TargetChoice, OnceLock<_>)| FinishedTarget {
        name: choice.name().into(),
        target: opened.into_inner().unwrap_or_else(|| Err(Error::Interrupted.to_string())),
        answers: answers.by_ref().take(each).collect(),
    };
    Ok(PoolResults { targets: choices.iter().zip(opened).map(finish).collect(), effort })
}

/// A row, and the driver's internal representations for it by name, if they were wanted.
pub type InspectedRow = (Pipeline, Vec<(String, String)>);

impl<'a> PoolThread<'a> {
    fn started(&mut self, choice: &TargetChoice, lines: bool) -> Result<&mut TargetWorker<'a>, String> {
        Ok(match self.open.entry((choice.clone(), lines)) {
            Entry::Occupied(open) => open.into_mut(),
            Entry::Vacant(place) => {
                let start = Instant::now();
                let started = Targets { lines, ..self.options.clone() }.start(choice, self.progress);
                self.effort.startup_ms += start.elapsed().as_secs_f64() * 1e3;
                place.insert(started?)
            }
        })
    }

    /// Does `own`, while another worker compiles for `aside`.
    pub fn beside<A: Send, B>(
        &mut self,
        aside: impl FnOnce(&mut ShaderCompiler) -> A + Send,
        own: impl FnOnce(&mut Self) -> B,
    ) -> (A, B) {
        let mut second = self.second.take().expect("no caller nests");
        let both = std::thread::scope(|scope| {
            let thread = scope.spawn(|| aside(&mut second));
            let own = own(self);
            (thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)), own)
        });
        self.second = Some(second);
        both
    }

    /// The target in hand, unless it did not open.
    pub fn target(&self) -> Option<&Target> {
        self.open.get(&(self.in_hand.clone(), false)).map(|started| &started.target)
    }

    /// The rows of one pipeline of these modules on the target in hand. Each module has at least one.
    /// Modules with a trace go to a driver that keeps their lines.
    pub fn inspect(
        &mut self,
        modules: Vec<Module>,
        subgroups: SubgroupRequest,
        state: PipelineState,
        representations: bool,
    ) -> Result<Vec<InspectedRow>> {
        let names = IndexSet::<_>::from_iter(modules.iter().map(|module| module.kernel.to_string()));
        let name = names.into_iter().collect::<Vec<_>>().join(" + ");
        self.compile(modules, subgroups, state, representations)
            .map_err(|error| match error {
                Error::Environment(why) => Error::Environment(format!("{name}: {why}")),
                other => other.about(name),
            })
    }

    fn compile(
        &mut self,
        modules: Vec<Module>,
        subgroups: SubgroupRequest,
        state: PipelineState,
        representations: bool,
    ) -> Result<Vec<InspectedRow>> {
        let pipeline = shader::pipeline(modules, subgroups, state)?;
        let choice = self.in_hand.clone();
        let lines = pipeline.module().trace.is_some();
        let own = self.started(&choice, lines).map_err(Error::Environment)?;
        let stand_in = own
            .graphics_stand_in
            .filter(|_| pipeline.module().reflection.stage.family() == StageFamily::Graphics);
        let name = own.target.name.clone();
        let choice = stand_in.map_or(choice, |chip| TargetChoice::Offline(chip.into()));
        let used = self.started(&choice, lines).map_err(Error::Environment)?;
        if stand_in.and(used.graphics_stand_in).is_some() {
            return Err(Error::Unsupported("this RADV has no graphics pipelines for it".into()));
        }
        let mut inspection = used.executor.inspect(&pipeline, representations)?;
        inspection.notes.extend(used.note.clone());
        inspection.notes.extend(stand_in.map(|chip| {
            format!("this RADV has no graphics pipelines for {name}, so {chip}, with the same shader cores, stood in")
        }));
        let rows = hardware::describe(&used.target.device, &pipeline, &inspection);
        self.effort.driver_ms += inspection.driver_ms;
        let texts = hardware::parts(&pipeline, &inspection.executables).into_iter();
        let texts = texts
            .map(|(_, executable)| executable.map(|one| one.representations.clone()).unwrap_or_default());
        Ok(rows
            .into_iter()
            .map(|row| Pipeline { target: name.clone(), ..row })
            .zip(texts)
            .collect())
    }
}
