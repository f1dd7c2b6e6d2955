//! What a command buffer does, in order, and how one run of it becomes events with times.

use ash::vk;

use super::readback::Readback;
use crate::layer::events::{DeviceEvent, GpuInterval, Undivided};

/// Where a timestamp arrives: in which of a command buffer's readbacks, and at which `u64` of that.
#[derive(Clone, Copy)]
pub struct QuerySlot {
    pub readback: u32,
    pub query: u32,
}

/// One thing that a command buffer does. A dispatch or a pass ends at the timestamp that follows its `start`.
#[derive(Clone)]
pub enum CommandStep {
    Dispatch {
        row: u32,
        groups: Option<[u32; 3]>,
        start: Option<QuerySlot>,
    },
    BeginPass {
        row: Option<u32>,
        area: vk::Extent2D,
        start: Option<QuerySlot>,
        undivided: Option<Undivided>,
    },
    /// Draws with one pipeline. They end where the next draws start. The first in a pass start with the pass.
    Draws {
        row: u32,
        count: u64,
        start: Option<QuerySlot>,
    },
    EndPass,
    /// A debug label is opened, closed or inserted.
    Label(DeviceEvent),
}

impl CommandStep {
    /// The same step in a primary command buffer, where its secondary's readbacks start at `first`, or are lost.
    pub fn in_primary(&self, first: Option<u32>) -> Self {
        let mut step = self.clone();
        if let Self::Dispatch { start, .. } | Self::BeginPass { start, .. } | Self::Draws { start, .. } =
            &mut step
        {
            *start = start
                .zip(first)
                .map(|(slot, first)| QuerySlot { readback: first + slot.readback, ..slot });
        }
        step
    }
}

/// Turns a device's timestamps, which may wrap, into picoseconds from the first that was read.
pub struct DeviceClock {
    picoseconds_per_tick: f64,
    /// The last reading, and the ticks from the first to it.
    last: Option<(u64, i64)>,
}

impl DeviceClock {
    pub fn new(picoseconds_per_tick: f64) -> Self {
        Self { picoseconds_per_tick, last: None }
    }

    /// The time of a reading that has `bits` valid bits. Of the times that it could mean, this is the one nearest to
    /// the last reading.
    fn time_of(&mut self, reading: u64, bits: u32) -> i64 {
        let unused_bits = 64 - bits.clamp(1, 64);
        let (last_reading, last_ticks) = self.last.unwrap_or((reading, 0));
        let elapsed = (reading.wrapping_sub(last_reading) << unused_bits).cast_signed() >> unused_bits;
        let ticks = last_ticks.wrapping_add(elapsed);
        self.last = Some((reading, ticks));
        (ticks as f64 * self.picoseconds_per_tick) as i64
    }
}

/// The results of one run of a command buffer.
pub struct FinishedRun<'a> {
    pub steps: &'a [CommandStep],
    /// The number of each dispatch among its row's calls.
    pub calls: &'a [u64],
    /// The readbacks that the device has filled, by their index in the command buffer.
    pub readbacks: &'a [Option<(Readback, u64)>],
    pub timestamp_bits: u32,
    pub clock: &'a mut DeviceClock,
}

impl FinishedRun<'_> {
    /// Calls `log` with an event for each step.
    pub unsafe fn events(mut self, mut log: impl FnMut(&DeviceEvent)) {
        let mut calls = self.calls.iter();
        // The part of the open pass that no draws have taken yet, if its draws have times.
        let mut rest_of_pass = None;
        for (index, step) in self.steps.iter().enumerate() {
            match *step {
                CommandStep::Dispatch { row, groups, start } => {
                    let call = calls.next().copied().unwrap_or_default();
                    log(&DeviceEvent::Dispatch { row, groups, call, time: self.interval(start) });
                }
                CommandStep::BeginPass { row, area, start, undivided } => {
                    let time = self.interval(start);
                    rest_of_pass = time.filter(|_| undivided.is_none());
                    let pixels = u64::from(area.width) * u64::from(area.height);
                    log(&DeviceEvent::BeginPass { row, pixels, time, undivided });
                }
                CommandStep::Draws { row, count, .. } => {
                    let time = rest_of_pass.and_then(|rest| self.draws_within(rest, index));
                    rest_of_pass = rest_of_pass
                        .zip(time)
                        .map(|(rest, time)| GpuInterval { start: time.end, ..rest });
                    log(&DeviceEvent::Draws { row, count, time });
                }
                CommandStep::EndPass => log(&DeviceEvent::EndPass),
                CommandStep::Label(ref event) => log(event),
            }
        }
    }

    unsafe fn time_at(&mut self, slot: QuerySlot) -> Option<i64> {
        let (readback, _) = self.readbacks.get(slot.readback as usize)?.as_ref()?;
        let (timestamps, _) = readback.lease.contents().as_chunks::<8>();
        let reading = u64::from_ne_bytes(*timestamps.get(slot.query as usize)?);
        Some(self.clock.time_of(reading, self.timestamp_bits))
    }

    /// The time between a timestamp and the next. It is `None` if they are the wrong way round, as when two queues ran
    /// one command buffer at once.
    unsafe fn interval(&mut self, slot: Option<QuerySlot>) -> Option<GpuInterval> {
        let slot = slot?;
        let start = self.time_at(slot)?;
        let end = self.time_at(QuerySlot { query: slot.query + 1, ..slot })?;
        (start <= end).then_some(GpuInterval { start, end })
    }

    /// The time of the draws of the step at `index`, which start the `rest` of their pass.
    unsafe fn draws_within(&mut self, rest: GpuInterval, index: usize) -> Option<GpuInterval> {
        let ends_them =
            |step: &&CommandStep| matches!(step, CommandStep::Draws { .. } | CommandStep::EndPass);
        match *self.steps[index + 1..].iter().find(ends_them)? {
            CommandStep::Draws { start, .. } => {
                Some(GpuInterval { end: self.time_at(start?)?.clamp(rest.start, rest.end), ..rest })
            }
            _ => Some(rest),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::DeviceClock;

    #[test]
    fn a_clock_follows_its_counter_forwards_and_backwards_over_a_wrap() {
        let mut clock = DeviceClock::new(1000.0);
        let top = (1 << 36) - 1;
        assert_eq!([top - 1, 2, top, 10].map(|reading| clock.time_of(reading, 36)), [0, 4000, 1000, 12_000]);
        let mut clock = DeviceClock::new(0.5);
        assert_eq!([u64::MAX - 1, 2, 0].map(|reading| clock.time_of(reading, 64)), [0, 2, 1]);
    }
}
