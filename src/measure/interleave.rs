//! Times plans on one device or on several. The devices take turns, so that only one works at a time, and whatever
//! drifts during the run falls on all of them alike.

use std::ops::Range;
use std::time::{Duration, Instant};

use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;

use super::stopwatch::{RawSamples, RelocatedPlans, SampleCollector};
use super::timed_plan::TimedPlan;
use super::{DeviceSession, Schedule, schedule};
use crate::{Error, Result};

/// A turn has about this much work on the slowest device. Much shorter turns would be mostly waiting for the worker,
/// during which a GPU lowers its clock.
const TURN_US: f64 = 20e3;
/// A device that has waited this long for its turn is warmed up again.
const MAX_IDLE: Duration = Duration::from_millis(100);

/// The plans to time on one device.
pub struct DevicePlans<'s, 'a> {
    /// The number by which an error names this device.
    pub place: usize,
    pub session: &'s mut DeviceSession<'a>,
    pub plans: Vec<TimedPlan>,
    pub relocated: RelocatedPlans,
}

/// An error, and the place whose work caused it.
pub struct PlaceError {
    pub place: usize,
    pub error: Error,
}

impl PlaceError {
    /// For `map_err`: blames a place.
    pub fn at(place: usize) -> impl Fn(Error) -> Self {
        move |error| Self { place, error }
    }
}

/// A device while it is being timed.
struct TimedDevice<'s, 'a> {
    place: usize,
    session: &'s mut DeviceSession<'a>,
    collector: SampleCollector,
    idle_since: Instant,
}

/// Times the plans of every device, and returns each device's samples. All get the same number of iterations. If the
/// schedule asks for the time of one tiny dispatch, its samples come after those of a device's plans.
pub fn measure(devices: Vec<DevicePlans>, schedule: &Schedule) -> Result<Vec<RawSamples>, PlaceError> {
    let mut timed = Vec::new();
    for DevicePlans { place, session, plans, relocated } in devices {
        let collector = session
            .begin_timing(plans, relocated, schedule.times_floor)
            .map_err(PlaceError::at(place))?;
        timed.push(TimedDevice { place, session, collector, idle_since: Instant::now() });
    }
    let by_cost = timed
        .iter()
        .map(|device| schedule::iterations(device.session.device(), device.collector.iteration_us()));
    let iterations = schedule.iterations.or(by_cost.min()).unwrap_or_default();
    let slowest_us = timed.iter().map(|device| device.collector.iteration_us()).fold(0.0, f64::max);

    let count = timed.len();
    let mut turn = 0;
    let mut random = ChaCha8Rng::seed_from_u64(iterations as u64);
    for round in schedule::rounds(iterations) {
        let length = turn_length(count, round.len(), slowest_us);
        for start in round.clone().step_by(length) {
            for index in schedule::order(count, turn) {
                let device = &mut timed[index];
                let blame = PlaceError::at(device.place);
                if start == round.start && start > 0 {
                    device
                        .collector
                        .relocate(&mut *device.session.executor, &mut random)
                        .map_err(&blame)?;
                }
                device
                    .take_turn(start..round.end.min(start + length), count > 1)
                    .map_err(&blame)?;
            }
            turn += 1;
        }
    }
    Ok(timed
        .into_iter()
        .map(|device| device.collector.finish(device.session.device()))
        .collect())
}

/// How many iterations a device runs before the next has its turn. Several devices have at least two turns in a round,
/// if it has that many iterations.
fn turn_length(device_count: usize, round_length: usize, iteration_us: f64) -> usize {
    if device_count == 1 {
        return round_length;
    }
    ((TURN_US / iteration_us) as usize).clamp(1, round_length.div_ceil(2))
}

impl TimedDevice<'_, '_> {
    fn take_turn(&mut self, iterations: Range<usize>, has_waited: bool) -> Result<()> {
        if has_waited && !self.session.device().is_cpu() && self.idle_since.elapsed() > MAX_IDLE {
            self.session.warm_up()?;
        }
        self.collector
            .run(&mut *self.session.executor, iterations, self.session.progress)?;
        self.idle_since = Instant::now();
        Ok(())
    }
}
