//! `stats --base`: copies the rows of an earlier run in place of compiling what has not changed.
//!
//! A job has two chances. If its sources are the same, nothing is compiled. Otherwise they are compiled to SPIR-V, and
//! each pipeline whose modules are the same is spared the driver. Every run records its keys, since any may become a base.
//!
//! Two kinds of failure are copied: a target's lack of a feature, and a timeout of the driver, unless this run allows more
//! time. Any other failure may not happen again, and is tried anew.

mod base;
mod keys;

use std::collections::{BTreeSet, HashMap};
use std::sync::{Mutex, MutexGuard, PoisonError};

use indexmap::IndexSet;

use self::base::BaseRun;
use self::keys::RunKey;
use super::{JobResult, Options, StatsJob};
use crate::plan::{Module, PipelineState};
use crate::results::{JobKeys, Pipeline, PipelineKeys, ReuseKeys, Reused, Stats, Target, TargetRefusal};
use crate::shader::Purpose;
use crate::worker::pool::{InspectedRow, PoolThread};
use crate::{Error, Result};

/// Does the jobs of one run, with what its base has. All threads share one.
pub struct Reuser<'a> {
    options: &'a Options,
    /// `None` if this run can neither reuse rows nor be reused.
    run_key: Option<RunKey>,
    base: BaseRun<'a>,
    /// How long one compile may take in this run.
    timeout_ms: u64,
    tally: Mutex<ReuseTally>,
}

/// What the jobs have come to so far.
#[derive(Default)]
struct ReuseTally {
    /// The key of each target, by its name and place.
    drivers: HashMap<(String, Option<String>), String>,
    jobs: BTreeSet<JobKeys>,
    reused: Reused,
}

/// One job on one target.
struct JobOnTarget<'a> {
    job: &'a StatsJob,
    target: &'a Target,
    /// The target's key.
    driver: &'a str,
}

impl<'a> Reuser<'a> {
    pub fn new(options: &'a Options) -> Self {
        // A record has no listings to copy, and the rows of a run that lists the machine code have more in them.
        let run_key = if options.isa.is_some() { None } else { RunKey::new(&options.targets) };
        let base = options.base.as_deref().filter(|_| run_key.is_some());
        let timeout_ms = options
            .targets
            .launcher()
            .map_or(0, |launcher| launcher.timeout.as_millis() as u64);
        let base = base.map(|base| BaseRun::new(base, timeout_ms)).unwrap_or_default();
        Self { options, run_key, base, timeout_ms, tally: Mutex::default() }
    }

    fn tally(&self) -> MutexGuard<'_, ReuseTally> {
        self.tally.lock().unwrap_or_else(PoisonError::into_inner)
    }

    /// Gives what [`StatsJob::run`] would, and compiles only what the base lacks.
    pub fn run(&self, thread: &mut PoolThread, job: &StatsJob) -> JobResult {
        let Some((target, driver)) = self.target_with_key(thread) else {
            return job.run(thread, self.options.isa.is_some());
        };
        let work = JobOnTarget { job, target: &target, driver: &driver };
        if let Some(archived) = &job.archived {
            return self.replay_job(thread, &work, keys::of_archived(archived, &driver));
        }

        let source_key = keys::of_sources(job, &driver, &mut thread.shaders);
        if let Some(known) = source_key.as_ref().and_then(|key| self.base.job(key))
            && let Some(result) = self.copy_job(&work, known)
        {
            let mut tally = self.tally();
            tally.reused.rows += result.rows.len();
            tally.reused.unchanged_sources += result.rows.len();
            tally.jobs.insert(known.clone());
            return result;
        }
        self.compile_job(thread, &work, source_key)
    }

    /// Gives the rows of a pipeline from an archive, from the base or from the driver. Its refusals are not copied, since
    /// they take no compile.
    fn replay_job(&self, thread: &mut PoolThread, work: &JobOnTarget, key: String) -> JobResult {
        let JobOnTarget { job, target, .. } = work;
        let mut result = JobResult::default();
        if let Some(rows) = self.base.pipeline(&key).and_then(|known| self.base.rows_of(known)) {
            self.tally().reused.rows += rows.len();
            result.rows.extend(
                rows.into_iter()
                    .map(|(row, _)| (Pipeline { on: target.on.clone(), ..row }, Vec::new())),
            );
            job.name_rows(&mut result, Some(&target.name));
        } else {
            result = job.run(thread, false);
        }

        if !result.rows.is_empty() {
            let rows = result.rows.iter().map(|(row, _)| (keys::of_row(row), 0)).collect();
            let pipelines = vec![PipelineKeys { key, rows, ..PipelineKeys::default() }];
            self.tally().jobs.insert(JobKeys { pipelines, ..JobKeys::default() });
        }
        result
    }

    /// The thread's target and its key, if it has one.
    fn target_with_key(&self, thread: &PoolThread) -> Option<(Target, String)> {
        let target = thread.target()?.clone();
        let name = (target.name.clone(), target.on.clone());
        if let Some(key) = self.tally().drivers.get(&name) {
            return Some((target, key.clone()));
        }
        let key = self.run_key.as_ref()?.driver(&target, &thread.options().device)?;
        self.tally().drivers.insert(name, key.clone());
        Some((target, key))
    }

    /// The result of a job whose sources are unchanged. It is `None` if the base has lost a part of that.
    fn copy_job(&self, work: &JobOnTarget, known: &JobKeys) -> Option<JobResult> {
        let JobOnTarget { job, target, .. } = work;
        let mut result =
            JobResult { applied_constants: known.applied_constants.clone(), ..JobResult::default() };
        for pipeline in &known.pipelines {
            let name_of = |&source: &usize| Some(job.sources.get(source)?.request.kernel.to_string());
            let names: Vec<String> = pipeline.sources.iter().map(name_of).collect::<Option<_>>()?;
            for (row, module) in self.base.rows_of(pipeline)? {
                let row = Pipeline { name: names.get(module)?.clone(), on: target.on.clone(), ..row };
                result.rows.push((row, Vec::new()));
            }
            if let Some(refusal) = &pipeline.refusal {
                let error = refusal_error(refusal, &names);
                result
                    .errors
                    .extend(job.problems(refusal.entry.as_deref(), Some(&target.name), &error));
            }
        }
        job.name_rows(&mut result, Some(&target.name));
        Some(result)
    }

    /// Compiles a job to SPIR-V, has the driver compile the pipelines that the base lacks, and records the job's keys.
    fn compile_job(
        &self,
        thread: &mut PoolThread,
        work: &JobOnTarget,
        source_key: Option<String>,
    ) -> JobResult {
        let job = work.job;
        let built = job.build(&mut thread.shaders, Purpose::Driver);
        // If a file was saved in the meantime, nobody knows which of its versions was compiled.
        let mut source = source_key.filter(|key| {
            built.is_complete()
                && keys::of_sources(job, work.driver, &mut thread.shaders).as_ref() == Some(key)
        });

        let mut pipelines = Vec::new();
        let result = job.inspect_with(thread, built, |thread, modules| {
            let (outcome, pipeline_keys) = self.inspect(thread, work, modules);
            match pipeline_keys {
                Some(pipeline_keys) => pipelines.push(pipeline_keys),
                None => source = None,
            }
            outcome
        });

        if !pipelines.is_empty() {
            let applied_constants = result.applied_constants.clone();
            self.tally().jobs.insert(JobKeys { source, applied_constants, pipelines });
        }
        result
    }

    /// Gives one pipeline's rows, from the base or from the driver. The keys are `None` if a later run must try again.
    fn inspect(
        &self,
        thread: &mut PoolThread,
        work: &JobOnTarget,
        modules: Vec<Module>,
    ) -> (Result<Vec<InspectedRow>>, Option<PipelineKeys>) {
        let key = keys::of_pipeline(work.job, work.driver, &modules);
        // A timeout that is copied keeps the limit that it was found with.
        let copied_refusal = self.base.pipeline(&key).and_then(|known| known.refusal.as_ref());
        let timeout_ms = copied_refusal.and_then(|refusal| refusal.timeout_ms).unwrap_or(self.timeout_ms);
        let outcome = self.copy_pipeline(work, &key, &modules).unwrap_or_else(|| {
            thread.inspect(modules.clone(), work.job.subgroups, PipelineState::default(), false)
        });
        let pipeline_keys = describe_outcome(work.job, key, &modules, &outcome, timeout_ms);
        (outcome, pipeline_keys)
    }

    /// What came of the same pipeline in the base.
    fn copy_pipeline(
        &self,
        work: &JobOnTarget,
        key: &str,
        modules: &[Module],
    ) -> Option<Result<Vec<InspectedRow>>> {
        let known = self.base.pipeline(key)?;
        if let Some(refusal) = &known.refusal {
            return Some(Err(refusal_error(refusal, &names_of(modules))));
        }
        let mut rows = Vec::new();
        for (mut row, module) in self.base.rows_of(known)? {
            keys::relabel(&mut row, modules.get(module)?);
            row.on.clone_from(&work.target.on);
            rows.push((row, Vec::new()));
        }
        self.tally().reused.rows += rows.len();
        Some(Ok(rows))
    }

    /// Adds the run's keys to its record, and says what was reused or why nothing could be.
    pub fn finish(self, record: &mut Stats) {
        let ReuseTally { drivers, jobs, reused } =
            self.tally.into_inner().unwrap_or_else(PoisonError::into_inner);
        let driver_of = |target: &Target| drivers.get(&(target.name.clone(), target.on.clone()));
        record.reuse_keys = self.run_key.map(|run_key| ReuseKeys {
            program: run_key.program,
            drivers: record.targets.iter().filter_map(driver_of).cloned().collect(),
            jobs: jobs.into_iter().collect(),
        });

        let Some(base) = &self.options.base else { return };
        record.reused = Some(reused);
        let targets: Vec<_> = record.targets.iter().map(|target| (target, driver_of(target))).collect();
        let warnings = match &record.reuse_keys {
            Some(new_keys) => base::warnings(base, new_keys, &targets),
            None if self.options.isa.is_some() => {
                vec!["No rows were reused, since --isa needs the driver to compile every shader".into()]
            }
            None => vec![
                "No rows were reused, since the vkarms program could not be read to tell its build".into(),
            ],
        };
        record.warnings.extend(warnings);
    }
}

/// The keys under which a later run finds what came of a pipeline, or `None` if it is not to be copied.
fn describe_outcome(
    job: &StatsJob,
    key: String,
    modules: &[Module],
    outcome: &Result<Vec<InspectedRow>>,
    timeout_ms: u64,
) -> Option<PipelineKeys> {
    let source_of =
        |module: &Module| job.sources.iter().position(|source| source.request.kernel == module.kernel);
    let sources = modules.iter().map(source_of).collect::<Option<_>>()?;
    let mut pipeline = PipelineKeys { key, sources, ..PipelineKeys::default() };

    let names = names_of(modules);
    let entry = job.linked_entries.is_none().then(|| modules[0].entry.clone());
    match outcome {
        Ok(rows) => {
            for (row, _) in rows {
                let is_of_row = |(module, name): (&Module, &String)| {
                    *name == row.name
                        && module.entry == row.entry
                        && module.reflection.stage.name() == row.stage
                };
                pipeline
                    .rows
                    .push((keys::of_row(row), modules.iter().zip(&names).position(is_of_row)?));
            }
        }
        Err(Error::Unsupported(message)) => {
            let why = message.strip_prefix(&format!("{}: ", pipeline_name(&names)))?;
            // A path in the rest of the message would be wrong in another checkout.
            if names.iter().any(|name| why.contains(name)) {
                return None;
            }
            pipeline.refusal = Some(TargetRefusal { entry, why: why.into(), timeout_ms: None });
        }
        Err(Error::TimedOut(_)) => {
            let seconds = timeout_ms as f64 / 1e3;
            let why = format!(
                "the driver timed out after {seconds} s in an earlier run; raise --timeout to try again"
            );
            pipeline.refusal = Some(TargetRefusal { entry, why, timeout_ms: Some(timeout_ms) });
        }
        Err(_) => return None,
    }
    Some(pipeline)
}

/// The file or built-in kernel of each module.
fn names_of(modules: &[Module]) -> Vec<String> {
    modules.iter().map(|module| module.kernel.to_string()).collect()
}

/// What an error calls the pipeline whose modules have these names.
fn pipeline_name(names: &[String]) -> String {
    let distinct: IndexSet<&str> = names.iter().map(String::as_str).collect();
    let distinct: Vec<&str> = distinct.into_iter().collect();
    distinct.join(" + ")
}

/// The error that a target gave in the base, for the modules with these names.
fn refusal_error(refusal: &TargetRefusal, names: &[String]) -> Error {
    let message = format!("{}: {}", pipeline_name(names), refusal.why);
    if refusal.timeout_ms.is_some() { Error::TimedOut(message) } else { Error::Unsupported(message) }
}
