//! One of the two paths: its executor, and the verified arms that wait on it to be timed.

use crate::bench::check::{self, Executed};
use crate::bench::estimate::{paired_ratio, summarise};
use crate::bench::stopwatch::{Entry, Stopwatch};
use crate::executor::{Executor, Outputs};
use crate::plan::{Id, Plan};
use crate::results::{Cache, PathResult};
use crate::shader::Toolchain;
use crate::suites::{Planning, Workload};
use crate::{Error, Progress, Result, probes};

pub struct Lane<E> {
    pub executor: E,
    /// The stopwatch and the floor's plan, once something has been timed.
    timer: Option<(Stopwatch, Entry)>,
    waiting: Vec<(String, Entry)>,
    /// The memory of the arms that wait.
    pub bytes: u64,
}

/// An arm that has run and been judged.
pub struct Checked {
    pub plan: Plan,
    pub outputs: Option<Outputs>,
    pub result: PathResult,
    /// Its place among the results of [`Lane::time`], if it is to be timed.
    pub place: Option<usize>,
}

impl<E: Executor> Lane<E> {
    pub fn new(executor: E) -> Self {
        Self { executor, timer: None, waiting: Vec::new(), bytes: 0 }
    }

    /// Runs an arm and asks the oracle. With a `label`, a verified arm waits to be timed under it.
    pub fn check(
        &mut self,
        workload: &mut dyn Workload,
        arm: &str,
        toolchain: &Toolchain,
        planning: &mut Planning,
        label: Option<&str>,
    ) -> Result<Checked> {
        let Executed { plan, loaded, outputs } =
            check::execute(&mut self.executor, workload, arm, toolchain, planning)?;
        let failure = match &outputs {
            Ok(outputs) => workload.check(arm, outputs)?.err(),
            Err(mismatch) => Some(mismatch.clone()),
        };
        let place = label.filter(|_| failure.is_none()).map(|label| {
            self.bytes += plan.bytes();
            self.waiting.push((label.into(), Entry::whole(loaded, plan.timed.len())));
            self.waiting.len() - 1
        });
        if place.is_none() {
            self.executor.unload(loaded);
        }
        let result = PathResult {
            verified: failure.is_none(),
            failure: failure.map(|failure| failure.0),
            ..PathResult::default()
        };
        Ok(Checked { plan, outputs: outputs.ok(), result, place })
    }

    /// Times the waiting arms and the floor against each other, frees the arms, and adds to `warnings`.
    pub fn time(
        &mut self,
        cache: Cache,
        iterations: Option<usize>,
        progress: &dyn Progress,
        warnings: &mut Vec<String>,
    ) -> Result<Vec<PathResult>> {
        let (labels, mut entries): (Vec<_>, Vec<_>) = self.waiting.drain(..).unzip();
        let Some(baseline) = labels.first() else { return Ok(Vec::new()) };
        let timer = self.timer.take().map_or_else(|| self.start_timer(cache), Ok)?;
        let (stopwatch, floor) = self.timer.insert(timer);
        entries.push(floor.clone());
        let measured = stopwatch.measure(&mut self.executor, &entries, iterations, progress)?;
        warnings.extend(measured.warnings);
        entries[..labels.len()].iter().for_each(|entry| self.executor.unload(entry.plan));
        self.bytes = 0;

        let mut samples: Vec<_> = measured.samples.into_iter().flatten().collect();
        let floor_us = samples.pop().and_then(|floor| summarise(&floor).p10_us);
        let result = |(index, own): (usize, &Vec<f64>)| PathResult {
            verified: true,
            failure: None,
            time: summarise(own),
            floor_us,
            ratio: paired_ratio(own, &samples[0], baseline).filter(|_| index > 0),
            samples_us: own.clone(),
        };
        Ok(samples.iter().enumerate().map(result).collect())
    }

    fn start_timer(&mut self, cache: Cache) -> Result<(Stopwatch, Entry)> {
        let floor = self.executor.load(&probes::chain(1), &Toolchain::default())?;
        self.executor.execute(floor)?;
        if self.executor.read(floor, Id(0), 0..1)? != [1] {
            return Err(Error::Environment("the floor's one dispatch gave a wrong output".into()));
        }
        Ok((Stopwatch::new(&mut self.executor, cache)?, Entry::whole(floor, 1)))
    }
}
