//! Times the harness's own plans, from which a device's fixed costs and its bandwidth follow.

use super::estimate::quantile;
use super::interleave::{self, DevicePlans};
use super::stopwatch::RelocatedPlans;
use super::timed_plan::TimedPlan;
use super::{DeviceSession, Schedule, probes};
use crate::plan::Draft;
use crate::{Error, Result};

/// What one of the harness's own plans gave.
#[derive(Clone, Copy)]
pub struct ProbeResult {
    pub p10_us: f64,
    /// The last word of the plan's first output, by which the caller can tell that it did its work.
    pub last_word: u32,
}

impl DeviceSession<'_> {
    /// Times plans from [`probes`] against each other. With no `iterations`, their cost decides how many.
    pub fn time_probes<const N: usize>(
        &mut self,
        drafts: &[Draft; N],
        iterations: Option<usize>,
    ) -> Result<[ProbeResult; N]> {
        let mut plans = Vec::new();
        for draft in drafts {
            plans.push(TimedPlan::load_probe(&mut *self.executor, draft)?);
        }
        let mut last_words = Vec::new();
        for (draft, probe) in drafts.iter().zip(&plans) {
            let (id, output) = draft
                .resources_with_ids()
                .find(|(_, resource)| resource.output)
                .expect("a probe has an output");
            let words = output.shape.bytes() / 4;
            last_words.push(self.executor.read(probe.plan, id, words - 1..words)?[0]);
        }

        let device = DevicePlans {
            place: 0,
            session: self,
            plans: plans.clone(),
            relocated: RelocatedPlans::default(),
        };
        let schedule = Schedule { iterations, ..Schedule::default() };
        let measured = interleave::measure(vec![device], &schedule)
            .map_err(|failure| failure.error)?
            .remove(0);
        for warning in &measured.warnings {
            self.progress.notice(warning);
        }
        for probe in &plans {
            self.executor.unload(probe.plan);
        }
        Ok(std::array::from_fn(|index| {
            let p10_us = quantile(&measured.samples[index][0], 0.1).unwrap_or(f64::NAN);
            ProbeResult { p10_us, last_word: last_words[index] }
        }))
    }

    /// Measures the memory bandwidth in GB/s: the bytes read plus written by a copy far larger than the
    /// caches, over its p10 time.
    pub fn measure_bandwidth(&mut self) -> Result<f64> {
        let copy = [probes::copy(self.device())];
        match self.time_probes(&copy, None)? {
            [ProbeResult { p10_us, last_word: probes::STREAM_WORD }] => Ok(copy[0].bytes() as f64 / p10_us / 1e3),
            _ => Err(Error::Environment("the driver got the bandwidth probe's copy wrong; update the driver, or choose another device with --device".into())),
        }
    }
}
