//! NVIDIA's counters, through the "PM sampling" of CUPTI, a library that the user has and vkarms loads at run time.
//!
//! The hardware samples the whole device at a fixed interval, whoever's work is running. So each pass is submitted
//! alone, and the sampler is started before it and stopped after it.

mod calls;
mod chip;
mod cuda;
mod cupti;
mod metrics;
mod sampler;
mod search;

use std::time::{Duration, Instant};

use self::chip::{Chip, Configuration};
use self::cupti::{Cupti, MetricNames};
use self::metrics::Metric;
use self::sampler::{CounterSampler, SamplingRate};
use super::busy;
use super::rounds;
use super::runner::{PassRunner, run_in_steps};
use crate::plan::Counters;
use crate::{Error, Result};

/// The counters of one NVIDIA device.
pub struct NvidiaCounters {
    chip: Chip,
    /// The metrics to read, in groups that each take one run.
    groups: Vec<Vec<Metric>>,
}

impl NvidiaCounters {
    /// Loads CUPTI, and chooses the metrics for the device that has this Vulkan `deviceUUID`. The plan keeps the device
    /// busy meanwhile.
    pub fn open(uuid: [u8; 16], runner: &mut dyn PassRunner) -> Result<Self> {
        let device = cuda::find_device(uuid)?;
        let cupti = Cupti::find(device.driver_major)?;
        busy::while_running(runner, || Self::for_chip(Chip::open(cupti, device.index)?))
    }

    fn for_chip(chip: Chip) -> Result<Self> {
        let groups = metrics::choose(&chip.metric_names()?, |group| Ok(configure(&chip, group)?.runs == 1))?;
        if groups.is_empty() {
            let name = chip.name.to_string_lossy();
            return Err(chip
                .cupti
                .outdated(&format!("has no metric that vkarms knows for the chip {name}")));
        }
        Ok(Self { chip, groups })
    }

    /// Runs a plan once or more for each group of metrics, and returns the figures of one run of each pass.
    pub fn read(&self, runner: &mut dyn PassRunner) -> Result<Vec<Counters>> {
        let mut totals = vec![Vec::new(); runner.passes()];
        let rate = SamplingRate::new(&self.chip, longest_pass(runner)?);
        for group in &self.groups {
            let configuration = configure(&self.chip, group)?;
            let sampler =
                busy::while_running(runner, || CounterSampler::new(&self.chip, &configuration, rate))?;
            let run = rounds::median_run(self.groups.len(), || {
                run_in_steps(runner, None, |run_pass| Ok(metrics::total(group, &sampler.sample(run_pass)?)))
            })?;
            busy::while_running(runner, || {
                drop(sampler);
                Ok(())
            })?;
            for (pass, values) in totals.iter_mut().zip(run) {
                pass.push(values);
            }
        }

        let passes: Vec<Counters> =
            totals.iter().map(|pass| metrics::interpret(&self.groups, pass)).collect();
        if passes.iter().all(|pass| pass.cycles == Some(0)) {
            return Err(Error::Unsupported("the GPU's counters saw no shader run".into()));
        }
        Ok(passes)
    }
}

fn configure<'a>(chip: &'a Chip, group: &[Metric]) -> Result<Configuration<'a>> {
    chip.configure(MetricNames::new(group.iter().map(|metric| metric.name.as_str())))
}

/// Runs the plan once, and returns roughly how long its longest pass takes.
fn longest_pass(runner: &mut dyn PassRunner) -> Result<Duration> {
    let times = run_in_steps(runner, None, |run_pass| {
        let start = Instant::now();
        run_pass()?;
        Ok(start.elapsed())
    })?;
    Ok(times.into_iter().max().unwrap_or_default())
}
