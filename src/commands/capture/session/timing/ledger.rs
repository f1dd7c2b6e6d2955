//! Keeps the times of each pipeline and render pass, and estimates their cost in a way that warm-up does not move.

use indexmap::IndexMap;

use super::histogram::TimeHistogram;
use crate::layer::events::Undivided;
use crate::results::{CallShape, Cost};

/// The most workgroup counts that are kept apart for one pipeline, and for all pipelines together.
const PIPELINE_SHAPE_LIMIT: usize = 512;
const SHAPE_LIMIT: usize = 1 << 15;
/// Work that stops within the first of this many parts of the frames belongs to the start, and not to a frame.
const START_PARTS: u64 = 10;

/// What a time is booked to. The numbers are rows.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub enum TimeOwner {
    Pipeline(u32),
    /// A render pass whose time belongs to no pipeline.
    WholePass(u32),
    /// A render pass whose time is divided among its pipelines.
    SplitPass(u32),
    /// One pipeline's part of such a pass.
    Part {
        pass: u32,
        pipeline: u32,
    },
}

impl TimeOwner {
    /// Whether its time counts towards the program's. The others repeat time that pipelines have.
    pub fn adds_to_total(self) -> bool {
        matches!(self, Self::Pipeline(_) | Self::WholePass(_))
    }
}

/// Tells apart the calls of one owner that do different amounts of work, so that each kind gets its own median.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
pub enum WorkSize {
    /// Dispatches with these workgroup counts, or indirect ones.
    Groups(Option<[u32; 3]>),
    /// Dispatches past the limits on shapes, by the logarithm of their number of workgroups.
    Merged(Option<u32>),
    /// Work in a render pass, by the pass's row and the logarithms of its pixels and draws.
    InPass { row: u32, pixels: Option<u32>, draws: Option<u32> },
}

impl WorkSize {
    pub fn in_pass(row: u32, pixels: u64, draws: u64) -> Self {
        Self::InPass { row, pixels: pixels.checked_ilog2(), draws: draws.checked_ilog2() }
    }
}

/// The times of one owner's work of one size.
#[derive(Default)]
struct SizeTimes {
    times: TimeHistogram,
    /// The calls that the times cover. One time may cover several draws.
    calls: u64,
    /// The number and the workgroup counts of the first dispatch.
    first: Option<(u64, Option<[u32; 3]>)>,
}

impl SizeTimes {
    fn steady_us(&self) -> f64 {
        self.times.median().unwrap_or(0.0) * self.times.count as f64
    }
}

/// All the times of one owner.
#[derive(Default)]
pub struct TimeAccount {
    sizes: IndexMap<WorkSize, SizeTimes>,
    /// Its time in each frame in which it ran.
    frames: TimeHistogram,
    /// The highest number among those frames.
    last_frame: u64,
    /// The runs of a pass that have no time.
    pub untimed_calls: u64,
    /// Why a pass was not divided.
    pub undivided: Option<Undivided>,
}

#[derive(Default)]
pub struct TimeLedger {
    pub accounts: IndexMap<TimeOwner, TimeAccount>,
    /// The time of each timed frame, on any device.
    pub frames: TimeHistogram,
    /// The highest number among those frames.
    last_frame: u64,
    /// How many workgroup counts are being kept apart.
    shapes: usize,
}

impl TimeLedger {
    pub fn account(&mut self, owner: TimeOwner) -> &mut TimeAccount {
        self.accounts.entry(owner).or_default()
    }

    /// Books the time of a render pass, or of some draws in one.
    pub fn add(&mut self, owner: TimeOwner, size: WorkSize, calls: u64, time_us: f64) {
        let times = self.account(owner).sizes.entry(size).or_default();
        times.times.add(time_us);
        times.calls += calls;
    }

    /// Books the time of a dispatch, which is this `call` of its row.
    pub fn add_dispatch(&mut self, row: u32, groups: Option<[u32; 3]>, call: u64, time_us: f64) {
        let sizes = &mut self.accounts.entry(TimeOwner::Pipeline(row)).or_default().sizes;
        let mut size = WorkSize::Groups(groups);
        if let Some(counts) = groups
            && !sizes.contains_key(&size)
        {
            if sizes.len() < PIPELINE_SHAPE_LIMIT && self.shapes < SHAPE_LIMIT {
                self.shapes += 1;
            } else {
                size = WorkSize::Merged(counts.map(u128::from).iter().product::<u128>().checked_ilog2());
            }
        }

        let times = sizes.entry(size).or_default();
        times.times.add(time_us);
        times.calls += 1;
        // The logs of several devices arrive in any order.
        if times.first.is_none_or(|(first, _)| call < first) {
            times.first = Some((call, groups));
        }
    }

    /// Books a frame that has ended, with its whole time and each owner's.
    pub fn add_frame(&mut self, number: u64, total_us: f64, times: &IndexMap<TimeOwner, f64>) {
        self.frames.add(total_us);
        self.last_frame = self.last_frame.max(number);
        for (&owner, &time_us) in times {
            let account = self.account(owner);
            account.frames.add(time_us);
            account.last_frame = account.last_frame.max(number);
        }
    }

    /// An owner's cost, without its share. It has no times if none came back.
    pub fn cost(&self, owner: TimeOwner) -> Cost {
        let Some(account) = self.accounts.get(&owner) else { return Cost::default() };
        let timed_calls = account.sizes.values().map(|size| size.calls).sum();
        let untimed = Cost { calls: timed_calls + account.untimed_calls, ..Cost::default() };
        if timed_calls == 0 {
            return untimed;
        }

        let has_frames = self.frames.count > 0;
        Cost {
            timed_calls,
            total_us: Some(account.sizes.values().map(|size| size.times.total).sum()),
            steady_us: Some(account.sizes.values().map(SizeTimes::steady_us).sum()),
            frame_us: has_frames.then(|| self.time_in_a_frame(account)),
            frames: has_frames.then_some(account.frames.count),
            ..untimed
        }
    }

    fn time_in_a_frame(&self, account: &TimeAccount) -> f64 {
        let ran_only_at_start =
            self.last_frame > 1 && account.last_frame <= self.last_frame.div_ceil(START_PARTS);
        if ran_only_at_start {
            return 0.0;
        }
        let part_of_frames = account.frames.count as f64 / self.frames.count as f64;
        account.frames.median().unwrap_or(0.0) * part_of_frames
    }

    /// The shapes of a pipeline's dispatches, costliest first.
    pub fn shapes(&self, row: u32) -> Vec<CallShape> {
        let Some(account) = self.accounts.get(&TimeOwner::Pipeline(row)) else { return Vec::new() };
        let pipeline_us: f64 = account.sizes.values().map(SizeTimes::steady_us).sum();
        let mut shapes = Vec::new();
        for (size, times) in &account.sizes {
            let Some((first_call, groups)) = times.first else { continue };
            let cost = Cost {
                calls: times.calls,
                timed_calls: times.calls,
                total_us: Some(times.times.total),
                steady_us: Some(times.steady_us()),
                share: (pipeline_us > 0.0).then(|| times.steady_us() / pipeline_us),
                ..Cost::default()
            };
            shapes.push(CallShape { groups, merged: matches!(size, WorkSize::Merged(_)), first_call, cost });
        }
        shapes.sort_by(|a, b| Cost::costliest_first(&a.cost, &b.cost));
        shapes
    }
}
