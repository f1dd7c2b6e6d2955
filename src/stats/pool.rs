//! Shares jobs among long-lived workers, and replaces those that crash or hang.

use std::sync::OnceLock;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use super::modules::outcome_of;
use super::process::{Death, Process};
use super::protocol::{Job, Outcome, Reply, Request, Work};
use super::targets::{Choice, Targets};
use crate::results::{Effort, Pipeline, Target};
use crate::{Error, Progress, Result};

/// Each worker of a live device holds a context in the GPU's memory.
const LIVE_WORKERS: usize = 8;

/// What one target made of one job.
#[derive(Default)]
pub struct Answer {
    /// By entry point.
    pub outcomes: Vec<(Option<String>, Outcome)>,
    pub applied: Vec<String>,
}

/// A target's name as given, what it is or why it did not open, and an answer for each job.
pub type Finished = (String, Result<Target, String>, Vec<Answer>);

pub struct Run {
    pub targets: Vec<Finished>,
    pub effort: Effort,
}

/// Takes a row's internal representations as they arrive.
pub type Save<'a> = &'a (dyn Fn(&Pipeline, &[(String, String)]) -> Result<()> + Sync);

struct Pool<'a> {
    jobs: &'a [Job],
    options: &'a Targets,
    timeout: Duration,
    choices: Vec<Choice>,
    opened: Vec<OnceLock<Result<Target, String>>>,
    save: Option<Save<'a>>,
    progress: &'a dyn Progress,
    /// Counts through every job of the first target, then of the second.
    next: AtomicUsize,
}

/// One thread, with the worker that it keeps for the target in hand.
struct Hand<'a> {
    pool: &'a Pool<'a>,
    target: usize,
    process: Option<Process>,
    /// The worker of the chip that stands in for it, or its own while that one is being asked.
    spare: Option<Process>,
    standing_in: Option<Choice>,
    startup: Duration,
    driver_time: Duration,
    answers: Vec<(usize, Answer)>,
}

/// With no jobs it only opens the targets.
pub fn run(jobs: &[Job], options: &Targets, save: Option<Save>, progress: &dyn Progress) -> Result<Run> {
    let (start, choices) = (Instant::now(), options.choices());
    let opened = choices.iter().map(|_| OnceLock::new()).collect();
    let pool =
        Pool { jobs, options, timeout: options.timeout()?, choices, opened, save, progress, next: 0.into() };
    let cores = std::thread::available_parallelism().map_or(1, usize::from);
    let usual = if pool.choices.contains(&Choice::Live) { cores.min(LIVE_WORKERS) } else { cores };
    let workers = options.jobs.map_or(usual, usize::from).clamp(1, pool.total());
    let hands: Vec<_> = std::thread::scope(|scope| {
        let threads: Vec<_> = (0..workers).map(|_| scope.spawn(|| Hand::work(&pool))).collect();
        threads
            .into_iter()
            .map(|thread| thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)))
            .collect()
    });

    let ms = |time: Duration| time.as_secs_f64() * 1e3;
    let startup_ms = ms(hands.iter().map(|hand| hand.startup).sum()) / workers as f64;
    let driver_ms = ms(hands.iter().map(|hand| hand.driver_time).sum());
    let effort = Effort { workers, startup_ms, wall_ms: ms(start.elapsed()) - startup_ms, driver_ms };
    let mut targets: Vec<Finished> = (pool.choices.iter().zip(&pool.opened))
        .map(|(choice, opened)| {
            let target = opened.get().cloned().unwrap_or_else(|| Err(Error::Interrupted.to_string()));
            (choice.name().into(), target, jobs.iter().map(|_| Answer::default()).collect())
        })
        .collect();
    for (index, answer) in hands.into_iter().flat_map(|hand| hand.answers) {
        targets[index / jobs.len()].2[index % jobs.len()] = answer;
    }
    Ok(Run { targets, effort })
}

impl Pool<'_> {
    fn total(&self) -> usize {
        self.choices.len() * self.jobs.len().max(1)
    }
}

impl<'a> Hand<'a> {
    fn work(pool: &'a Pool<'a>) -> Self {
        let (startup, driver_time) = (Duration::ZERO, Duration::ZERO);
        let mut hand = Self {
            pool,
            target: 0,
            process: None,
            spare: None,
            standing_in: None,
            startup,
            driver_time,
            answers: Vec::new(),
        };
        let each = pool.jobs.len().max(1);
        while let index = pool.next.fetch_add(1, Relaxed)
            && index < pool.total()
            && !pool.progress.cancelled()
        {
            if hand.target != index / each {
                (hand.target, hand.process, hand.spare) = (index / each, None, None);
            }
            if matches!(pool.opened[hand.target].get(), Some(Err(_))) {
                continue;
            }
            let opened = hand.process().is_ok();
            if let Some(job) = pool.jobs.get(index % each)
                && (opened || matches!(pool.opened[hand.target].get(), Some(Ok(_))))
            {
                pool.progress.advance(index as u64, pool.total() as u64, &job.label.path);
                let answer = hand.answer(job);
                hand.answers.push((index, answer));
            }
        }
        (hand.process, hand.spare) = (None, None);
        hand
    }

    /// The worker, started if need be.
    fn process(&mut self) -> Result<&mut Process, String> {
        let (pool, start) = (self.pool, Instant::now());
        let process = match self.process.take() {
            Some(process) => process,
            None => {
                let choice = self.standing_in.as_ref().unwrap_or(&pool.choices[self.target]);
                let started = pool.options.start(choice, pool.save.is_some(), pool.progress);
                self.startup += start.elapsed();
                let target = started.as_ref().map(|(_, target)| target.clone()).map_err(Clone::clone);
                pool.opened[self.target].get_or_init(|| target);
                started?.0
            }
        };
        Ok(self.process.insert(process))
    }

    fn answer(&mut self, job: &Job) -> Answer {
        let mut answer = if job.needs_node() { self.ask_compiled(job) } else { self.ask(job) };
        for (_, outcome) in &mut answer.outcomes {
            let Outcome::Row(inspection) = outcome else { continue };
            let row = &mut inspection.row;
            if let Some(Ok(target)) = self.pool.opened[self.target].get() {
                row.target.clone_from(&target.name);
            }
            row.relative_path.clone_from(&job.label.relative_path);
            row.variant.clone_from(&job.label.variant);
            self.driver_time += inspection.driver_time;
            let representations = std::mem::take(&mut inspection.representations);
            if let Some(Err(error)) = self.pool.save.map(|save| save(row, &representations)) {
                *outcome = Outcome::Refused(error.to_string());
            }
        }
        answer
    }

    /// Compiles to SPIR-V here: a worker's environment hides the devices that Dawn needs.
    fn ask_compiled(&mut self, job: &Job) -> Answer {
        let units = job.units();
        let mut answer = Answer { applied: units.applied, ..Answer::default() };
        for unit in units.units {
            let mut outcome = match &unit.module {
                Ok(module) => {
                    let ready = Job { work: Work::Ready(module.into()), ..job.clone() };
                    let Some((_, outcome)) = self.ask(&ready).outcomes.pop() else { break };
                    outcome
                }
                Err(error) => outcome_of(error),
            };
            if let Outcome::Row(inspection) = &mut outcome {
                unit.annotate(&mut inspection.row);
            }
            answer.outcomes.push((unit.entry, outcome));
        }
        answer
    }

    /// Asks the target, and then its stand-in for whatever it deferred.
    fn ask(&mut self, job: &Job) -> Answer {
        let mut answer = self.persist(job);
        let deferred = |(_, outcome): &(_, Outcome)| match outcome {
            Outcome::Deferred(chip) => Some(chip.clone()),
            _ => None,
        };
        let Some(chip) = answer.outcomes.iter().find_map(deferred) else { return answer };
        self.standing_in = Some(Choice::Offline(chip.clone()));
        std::mem::swap(&mut self.process, &mut self.spare);
        let second = self.persist(job);
        std::mem::swap(&mut self.process, &mut self.spare);
        self.standing_in = None;
        let pairs = answer.outcomes.iter_mut().zip(second.outcomes);
        for ((_, outcome), (_, mut instead)) in pairs.filter(|(own, _)| deferred(own).is_some()) {
            let target = self.pool.choices[self.target].name();
            match &mut instead {
                Outcome::Row(inspection) => inspection.row.notes.push(format!(
                    "this RADV has no graphics pipelines for {target}, so {chip}, with the same shader cores, stood in"
                )),
                Outcome::Deferred(_) => {
                    instead = Outcome::Refused(format!("{}: this RADV has no graphics pipelines for it", job.label.path));
                }
                _ => {}
            }
            *outcome = instead;
        }
        answer
    }

    /// After a death, a new worker goes on from the next entry point.
    fn persist(&mut self, job: &Job) -> Answer {
        let (path, mut answer) = (&job.label.path, Answer::default());
        let mut entries = Vec::new();
        while let Err(death) = self.converse(job, &mut entries, &mut answer) {
            self.process = None;
            let entry = entries.get(answer.outcomes.len());
            let culprit = if entry.is_some() { "the driver" } else { "the shader compiler" };
            let message = match death {
                Death::Cancelled => break,
                Death::Crashed(how) => {
                    format!("{path}: {culprit} crashed ({how}); see whether spirv-val accepts it")
                }
                Death::TimedOut => {
                    format!(
                        "{path}: {culprit} timed out after {} s; raise --timeout",
                        self.pool.timeout.as_secs_f64()
                    )
                }
            };
            answer.outcomes.push((entry.cloned().flatten(), Outcome::Died(message)));
            if answer.outcomes.len() >= entries.len() {
                break;
            }
        }
        answer
    }

    fn converse(
        &mut self,
        job: &Job,
        entries: &mut Vec<Option<String>>,
        answer: &mut Answer,
    ) -> Result<(), Death> {
        let Pool { timeout, progress, .. } = *self.pool;
        let Ok(request) = serde_json::to_string(&Request { job, skip: answer.outcomes.len() }) else {
            let message = format!("{}: its path is not valid Unicode; rename it", job.label.path);
            answer.outcomes.push((None, Outcome::Invalid(message)));
            return Ok(());
        };
        let process = self.process().map_err(Death::Crashed)?;
        process.send(&request);
        loop {
            match process.receive(timeout, progress)? {
                Reply::Entries { entries: names, applied } => (*entries, answer.applied) = (names, applied),
                Reply::Outcome(outcome) => {
                    answer.outcomes.push((entries.get(answer.outcomes.len()).cloned().flatten(), outcome));
                }
                Reply::Opened(_) => continue,
            }
            if answer.outcomes.len() >= entries.len() {
                return Ok(());
            }
        }
    }
}
