//! Samples the device's counters while some work runs.

use std::time::{Duration, Instant};

use super::calls::{self, Handle};
use super::chip::{Chip, Configuration};
use crate::{Error, Result};

/// How many samples the longest pass is to take. Each one costs time to decode.
const SAMPLES_IN_A_PASS: u32 = 8;
/// The bounds of the time between samples. The upper one keeps the hardware's counters from wrapping round.
const INTERVALS: [Duration; 2] = [Duration::from_micros(200), Duration::from_millis(4)];
/// The room for one sample in the hardware's buffer.
const SAMPLE_BYTES: usize = 64 << 10;
/// The room, in samples, for the time in which the sampler is started and stopped.
const SPARE_SAMPLES: usize = 128;

/// The values of `CUpti_PmSampling_TriggerMode`.
const BY_SYSTEM_CLOCK: u32 = 0;
const BY_TIME: u32 = 1;
/// The slowest that a GPU's system clock is taken to run, in cycles a second, and by what factor it may be faster.
const SLOWEST_SYSTEM_CLOCK: f64 = 3e8;
const SYSTEM_CLOCK_RANGE: usize = 10;

/// How often the hardware takes a sample.
#[derive(Clone, Copy)]
pub struct SamplingRate {
    /// The longest time between two samples.
    interval: Duration,
    /// Whether the chip has no timer for samples, and counts the cycles of its system clock instead.
    counts_cycles: bool,
    longest_pass: Duration,
}

impl SamplingRate {
    pub fn new(chip: &Chip, longest_pass: Duration) -> Self {
        let [shortest, longest] = INTERVALS;
        let name = chip.name.to_bytes();
        Self {
            interval: (longest_pass / SAMPLES_IN_A_PASS).clamp(shortest, longest),
            counts_cycles: name.starts_with(b"TU") || name == b"GA100",
            longest_pass,
        }
    }

    /// The most samples that can be taken in this time.
    fn most_samples(self, time: Duration) -> usize {
        let intervals = time.div_duration_f64(self.interval) as usize + 2;
        if self.counts_cycles { intervals * SYSTEM_CLOCK_RANGE } else { intervals }
    }

    /// Waits until a sample has surely ended.
    fn wait(self) {
        std::thread::sleep(self.interval.mul_f64(1.25));
    }
}

/// The device's sampling hardware. Only one program can have it at a time.
pub struct CounterSampler<'a> {
    chip: &'a Chip,
    configuration: &'a Configuration<'a>,
    rate: SamplingRate,
    raw: Handle,
}

impl<'a> CounterSampler<'a> {
    /// Takes the hardware, and sets it up for one group of metrics.
    pub fn new(chip: &'a Chip, configuration: &'a Configuration<'a>, rate: SamplingRate) -> Result<Self> {
        // SAFETY: the call takes no pointer.
        let raw =
            unsafe { chip.cupti.call(calls::Enable { device: chip.device, ..Default::default() }) }?.sampler;
        let sampler = Self { chip, configuration, rate, raw };

        let mut parameters = calls::SetConfig {
            sampler: raw,
            bytes: configuration.image.len(),
            config: configuration.image.as_ptr(),
            buffer_bytes: (rate.most_samples(4 * rate.longest_pass) + SPARE_SAMPLES) * SAMPLE_BYTES,
            interval: rate.interval.as_nanos() as u64,
            trigger: BY_TIME,
            ..Default::default()
        };
        if rate.counts_cycles {
            parameters.interval = (rate.interval.as_secs_f64() * SLOWEST_SYSTEM_CLOCK) as u64;
            parameters.trigger = BY_SYSTEM_CLOCK;
        }
        // SAFETY: the sampler is alive, and the settings outlive it.
        unsafe { chip.cupti.call(parameters) }?;
        Ok(sampler)
    }

    /// Does some work, and returns the samples that cover it. Each has a value for each metric.
    pub fn sample(&self, work: impl FnOnce() -> Result<()>) -> Result<Vec<Vec<f64>>> {
        let cupti = &self.chip.cupti;
        let start = Instant::now();
        // SAFETY: the sampler is alive.
        unsafe { cupti.call(calls::Start { sampler: self.raw }) }?;
        // The counters run on while the sampler is stopped, so the first sample has all earlier work in it. That sample
        // must end before this work starts, and is dropped.
        self.rate.wait();
        let done = work();
        // Stopping loses the sample that is under way.
        self.rate.wait();
        // SAFETY: the sampler is alive.
        let stopped = unsafe { cupti.call(calls::Stop { sampler: self.raw }) };
        done?;
        stopped?;
        self.decode(self.rate.most_samples(start.elapsed()))
    }

    /// Takes the samples out of the hardware's buffer, and returns all but the first.
    fn decode(&self, most_samples: usize) -> Result<Vec<Vec<f64>>> {
        let cupti = &self.chip.cupti;
        let sampler = self.raw;
        let metrics = &self.configuration.metrics;
        let size = calls::GetDataSize {
            sampler,
            names: metrics.as_ptr(),
            count: metrics.count(),
            most_samples: most_samples as u32,
            bytes: 0,
        };
        // SAFETY: the sampler is alive, the buffer has the size that CUPTI asked for, and only complete samples are read.
        unsafe {
            let bytes = cupti.call(size)?.bytes;
            let mut buffer = vec![0; bytes];
            let data = buffer.as_mut_ptr();
            cupti.call(calls::InitializeData { sampler, bytes, data })?;
            let decoded = cupti.call(calls::Decode { sampler, data, bytes, ..Default::default() })?;
            let completed = cupti.call(calls::GetDataInfo { data, bytes, ..Default::default() })?.completed;
            if decoded.overflow != 0 || completed >= most_samples {
                return Err(Error::Unsupported(
                    "some samples of the counters were lost; try again while the machine is less busy".into(),
                ));
            }
            (1..completed)
                .map(|index| self.configuration.evaluate(&buffer, index))
                .collect()
        }
    }
}

impl Drop for CounterSampler<'_> {
    fn drop(&mut self) {
        // SAFETY: this is the sampler's only owner.
        _ = unsafe { self.chip.cupti.call(calls::Disable { sampler: self.raw }) };
    }
}
