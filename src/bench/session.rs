//! Takes an executor through a list of cases, and fills in the record.

use std::ops::Range;

use super::check::{self, Executed};
use super::estimate::{paired_ratio, summarise};
use super::selection::{Job, Selection};
use super::stopwatch::{Entry, Stopwatch};
use super::{Timing, bandwidth};
use crate::executor::{Executor, Loaded};
use crate::results::{self, ArmResult, Bench, Conditions, Part, SkippedArm};
use crate::shader::Toolchain;
use crate::suites::{Planning, Workload};
use crate::{Error, Progress, Result};

struct Session<'a> {
    executor: &'a mut dyn Executor,
    selection: &'a Selection,
    /// `None` for a run that only verifies.
    timing: Option<(&'a Timing, Stopwatch)>,
    progress: &'a dyn Progress,
    record: Bench,
}

/// A verified arm that is still loaded, waiting to be timed.
struct Contender {
    /// Its place among the case's results.
    result: usize,
    loaded: Loaded,
    bytes: u64,
    phases: Parts,
    steps: Parts,
}

/// Named runs of timed steps.
type Parts = Vec<(String, Range<usize>)>;

/// Runs every job. Trouble after the first finished case ends the run but keeps its record.
pub fn run(
    executor: &mut dyn Executor,
    selection: &Selection,
    jobs: Vec<Job>,
    timing: Option<&Timing>,
    progress: &dyn Progress,
) -> Result<Bench> {
    let conditions = Conditions {
        robust_buffer_access: !selection.device.no_robust,
        cache: timing.map(|timing| timing.cache).unwrap_or_default(),
        subgroup_size: selection.device.wave,
        bandwidth_gb_per_s: None,
    };
    let timing =
        timing.map(|timing| Ok::<_, Error>((timing, Stopwatch::new(executor, timing.cache)?))).transpose()?;
    let record =
        Bench { date: results::now(), device: executor.device().clone(), conditions, ..Bench::default() };
    let mut session = Session { executor, selection, timing, progress, record };
    let total = jobs.len() as u64;
    for (done, job) in (0..).zip(jobs) {
        let name = format!("{} {}", job.workload.suite(), job.workload.case());
        let status = |doing: &str| progress.advance(done, total, &format!("{name}: {doing}"));
        match session.case(job, &status) {
            Ok(warnings) => {
                session.record.warnings.extend(warnings.iter().map(|warning| format!("{name}: {warning}")))
            }
            Err(error) if session.record.results.is_empty() => return Err(error),
            Err(error) => {
                session.record.stopped = Some(format!("{name}: {error}"));
                break;
            }
        }
    }
    let Session { executor, timing, record, .. } = session;
    timing.into_iter().for_each(|(_, stopwatch)| stopwatch.release(executor));
    match record.skipped.first() {
        Some(SkippedArm { arm, message, .. }) if record.results.is_empty() => {
            Err(Error::Input(format!("no arm can run; {arm}: {message}")))
        }
        _ => Ok(record),
    }
}

impl Session<'_> {
    /// Checks, then times, the arms of one case, and returns its warnings.
    fn case(&mut self, Job { mut workload, arms }: Job, status: &dyn Fn(&str)) -> Result<Vec<String>> {
        for notice in workload.notices() {
            if !self.record.warnings.contains(&notice) {
                self.record.warnings.push(notice);
            }
        }
        let (mut results, mut contenders) = (Vec::<ArmResult>::new(), Vec::<Contender>::new());
        for arm in &arms {
            let mut planning = Planning { limits: self.record.device.limits.clone(), ..Planning::default() };
            for toolchain in self.distinct_toolchains(&*workload, arm, &planning) {
                if self.progress.cancelled() {
                    return Err(Error::Interrupted);
                }
                status(&format!("checking {arm}"));
                let executed = match check::execute(self.executor, &*workload, arm, &toolchain, &mut planning)
                {
                    Err(Error::Unsupported(message)) => {
                        let (suite, case) = (workload.suite().into(), workload.case());
                        let compiler = toolchain.to_string();
                        self.record.skipped.push(SkippedArm {
                            suite,
                            arm: arm.clone(),
                            compiler,
                            case,
                            message,
                        });
                        continue;
                    }
                    other => other?,
                };
                let result = self.judge(&mut *workload, arm, &toolchain, &executed)?;
                if result.verified && self.timing.is_some() {
                    contenders.push(Contender::new(results.len(), &executed));
                    self.record.device.limits.check_memory(contenders.iter().map(|c| c.bytes).sum())?;
                } else {
                    self.executor.unload(executed.loaded);
                }
                results.push(result);
            }
        }
        // The oracle's reference data can be large, and is not needed while timing.
        drop(workload);
        status("timing");
        let warnings = self.time(&contenders, &mut results)?;
        contenders.iter().for_each(|contender| self.executor.unload(contender.loaded));
        let moves_bytes = results.iter().any(|result| result.bytes.is_some() && result.time.p10_us.is_some());
        self.record.results.extend(results);
        if moves_bytes && self.record.conditions.bandwidth_gb_per_s.is_none() {
            self.record.conditions.bandwidth_gb_per_s = Some(bandwidth(self.executor, self.progress)?);
        }
        Ok(warnings)
    }

    /// The toolchains that give an arm different code: a user's GLSL is the same under all of them.
    fn distinct_toolchains(&self, workload: &dyn Workload, arm: &str, planning: &Planning) -> Vec<Toolchain> {
        let mut toolchains = self.selection.toolchains();
        if toolchains.len() > 1
            && let Ok(plan) = workload.plan(arm, planning)
        {
            let mut seen = std::collections::HashSet::new();
            toolchains.retain(|toolchain| seen.insert(self.executor.compiler(&plan, toolchain)));
        }
        toolchains
    }

    /// Asks the oracle, and records the arm's pipelines.
    fn judge(
        &mut self,
        workload: &mut dyn Workload,
        arm: &str,
        toolchain: &Toolchain,
        executed: &Executed,
    ) -> Result<ArmResult> {
        let verdict = match &executed.outputs {
            Ok(outputs) => workload.check(arm, outputs)?,
            Err(mismatch) => Err(mismatch.clone()),
        };
        let known = &mut self.record.pipelines;
        let pipelines = self.executor.pipelines(executed.loaded).into_iter().map(|row| {
            known.iter().position(|other| *other == row).unwrap_or_else(|| {
                known.push(row);
                known.len() - 1
            })
        });
        let work = workload.work();
        Ok(ArmResult {
            suite: workload.suite().into(),
            arm: arm.into(),
            compiler: self.executor.compiler(&executed.plan, toolchain),
            case: workload.case(),
            verified: verdict.is_ok(),
            failure: verdict.as_ref().err().map(ToString::to_string),
            reproduce: verdict.is_err().then(|| self.selection.reproduce(workload, arm, toolchain)),
            metrics: verdict.unwrap_or_default(),
            dispatches: executed.plan.timed.len(),
            bytes: work.bytes,
            items: work.items,
            pipelines: pipelines.collect(),
            ..ArmResult::default()
        })
    }

    fn time(&mut self, contenders: &[Contender], results: &mut [ArmResult]) -> Result<Vec<String>> {
        let (Some((timing, stopwatch)), Some(first)) = (&mut self.timing, contenders.first()) else {
            return Ok(Vec::new());
        };
        let iterations = timing.iterations.map(|count| count as usize);
        let mut measure =
            |entries: Vec<Entry>| stopwatch.measure(self.executor, &entries, iterations, self.progress);

        let totals = measure(contenders.iter().map(|c| Entry::whole(c.loaded, c.steps.len())).collect())?;
        let baseline = match self.selection.compilers.len() {
            0 | 1 => results[first.result].arm.clone(),
            _ => format!("{} ({})", results[first.result].arm, results[first.result].compiler),
        };
        for (index, (contender, spans)) in contenders.iter().zip(&totals.samples).enumerate() {
            let result = &mut results[contender.result];
            result.time = summarise(&spans[0]);
            result.ratio = paired_ratio(&spans[0], &totals.samples[0][0], &baseline).filter(|_| index > 0);
            result.samples_us.clone_from(&spans[0]);
        }

        // Timestamps inside an arm slow it, so its parts are timed in runs of their own.
        let mut time_parts = |parts: fn(&Contender) -> &Parts,
                              field: fn(&mut ArmResult) -> &mut Vec<Part>| {
            let divided: Vec<_> =
                contenders.iter().filter(|contender| !parts(contender).is_empty()).collect();
            if divided.is_empty() {
                return Ok::<_, Error>(());
            }
            let entry = |c: &&Contender| Entry {
                plan: c.loaded,
                spans: parts(c).iter().map(|part| part.1.clone()).collect(),
            };
            for (contender, spans) in
                divided.iter().zip(measure(divided.iter().map(entry).collect())?.samples)
            {
                let named = parts(contender).iter().zip(spans);
                let timed =
                    named.map(|((name, _), samples)| Part { name: name.clone(), time: summarise(&samples) });
                *field(&mut results[contender.result]) = timed.collect();
            }
            Ok(())
        };
        time_parts(|contender| &contender.phases, |result| &mut result.phases)?;
        if timing.steps {
            time_parts(|contender| &contender.steps, |result| &mut result.steps)?;
        }
        Ok(totals.warnings)
    }
}

impl Contender {
    fn new(result: usize, Executed { plan, loaded, .. }: &Executed) -> Self {
        let steps =
            plan.timed.iter().enumerate().map(|(i, dispatch)| (dispatch.kernel.to_string(), i..i + 1));
        Self { result, loaded: *loaded, bytes: plan.bytes(), phases: plan.phases(), steps: steps.collect() }
    }
}
