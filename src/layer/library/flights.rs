//! Submitted work, until its results have been read.
//!
//! The layer never waits. It looks at the marks whenever the program submits or has waited for something.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk;

use super::link;
use super::memory::Lease;
use super::receipts::{Readback, ReadbackKind};
use super::recording::{CallCount, Recording};
use super::traits::QueueFamily;
use super::watch::DeviceState;
use crate::layer::protocol::{Counter, LayerRequest};

/// The most rescues that may be under way. A run that would need one more has no time.
const RESCUE_LIMIT: usize = 1024;
/// How long a device that is being destroyed is given to finish them.
const LAST_WAIT_NS: u64 = 1_000_000_000;

#[derive(Default)]
pub struct Submissions {
    /// In the order of submission, which the layer's barriers make the order of completion.
    queues: HashMap<vk::Queue, VecDeque<Submission>>,
    rescues: VecDeque<ResultsBackup>,
    spare: Vec<ResultsBackup>,
}

/// One run of one command buffer.
struct Submission {
    /// That of its recording, for as long as another run would write over its receipts.
    identity: Option<Arc<()>>,
    /// Each with the call that its data is of.
    receipts: Vec<(Readback, u64)>,
    /// Marked when they have all been filled. `None` once it has been given up.
    marker: Option<Arc<Lease>>,
    timestamp_bits: u32,
}

/// A command buffer of the layer's that moves a run's results aside, before the next run of the same commands.
pub struct ResultsBackup {
    family: u32,
    pool: vk::CommandPool,
    pub commands: vk::CommandBuffer,
    pub fence: vk::Fence,
    leases: Vec<Arc<Lease>>,
}

impl Submissions {
    /// Counts a command buffer's calls. Returns a rescue if one must be submitted before it.
    pub unsafe fn start(
        &mut self,
        watch: &DeviceState,
        queue: vk::Queue,
        recording: &mut Recording,
        can_rescue: bool,
    ) -> Option<ResultsBackup> {
        let receipts = &recording.receipts[..recording.marked];
        let mut lifted = HashMap::new();
        for &(CallCount { row, count }, data) in &recording.calls {
            let call = link::add(row, Counter::Calls, count);
            lifted.extend(data.map(|index| (index, call)));
            if !recording.family.draws {
                link::add(row, Counter::OnComputeQueue, count);
            }
        }
        recording.lookout.release();
        let marker = Arc::clone(&receipts.last()?.lease);
        let wanted = |(index, receipt): (usize, &Readback)| match &receipt.holds {
            ReadbackKind::Times(_) => Some((receipt.clone(), 0)),
            ReadbackKind::Data { row, .. } => lifted
                .get(&index)
                .filter(|call| row.wanted.contains(call))
                .map(|&call| (receipt.clone(), call)),
        };
        let is_running = Arc::strong_count(&recording.identity) > 1;
        let rescue = is_running.then(|| self.rescue(watch, queue, recording, can_rescue)).flatten();
        if rescue.is_none() {
            marker.mark().store(0, Ordering::Release);
        }
        self.queues.entry(queue).or_default().push_back(Submission {
            identity: Some(Arc::clone(&recording.identity)),
            receipts: receipts.iter().enumerate().filter_map(wanted).collect(),
            marker: Some(marker),
            timestamp_bits: recording.family.timestamp_bits,
        });
        rescue
    }

    /// Gives the unread run of these commands receipts of its own, or else gives it up.
    unsafe fn rescue(
        &mut self,
        watch: &DeviceState,
        queue: vk::Queue,
        recording: &Recording,
        can_rescue: bool,
    ) -> Option<ResultsBackup> {
        let is_earlier = |flight: &&mut Submission| {
            flight
                .identity
                .as_ref()
                .is_some_and(|own| Arc::ptr_eq(own, &recording.identity))
        };
        let mut runs = self
            .queues
            .iter_mut()
            .map(|(on, flights)| Some((*on, flights.iter_mut().rfind(is_earlier)?)));
        let (on, earlier) = runs.find_map(|run| run)?;
        earlier.identity = None;
        let old_marker = earlier.marker.take()?;
        let receipts = std::mem::take(&mut earlier.receipts);
        if !can_rescue || recording.resumes || on != queue || self.rescues.len() >= RESCUE_LIMIT {
            return None;
        }
        let marker = Arc::new(watch.stock.block()?);
        let spare = self.spare.iter().position(|rescue| rescue.family == recording.family.index);
        let mut rescue = spare
            .map(|index| self.spare.swap_remove(index))
            .or_else(|| ResultsBackup::new(watch, recording.family))?;
        if watch.raw.begin_command_buffer(rescue.commands, &Default::default()).is_ok() {
            for (Readback { lease, holds }, call) in receipts {
                let Some(twin) = lease.twin(rescue.commands).map(Arc::new) else { continue };
                rescue.leases.extend([lease, Arc::clone(&twin)]);
                earlier.receipts.push((Readback { lease: twin, holds }, call));
            }
            // The next run is not looked at until this one has been read, by when its mark is clear.
            old_marker.write_mark(rescue.commands, 0);
            marker.mark().store(0, Ordering::Release);
            marker.write_mark(rescue.commands, 1);
            rescue.leases.extend([old_marker, Arc::clone(&marker)]);
            if watch.raw.end_command_buffer(rescue.commands).is_ok() {
                earlier.marker = Some(marker);
                return Some(rescue);
            }
        }
        rescue.destroy(watch);
        None
    }

    /// Takes back a rescue that has been submitted, with its fence.
    pub fn await_rescue(&mut self, rescue: ResultsBackup) {
        self.rescues.push_back(rescue);
    }

    /// Stops waiting for all that was submitted to a queue.
    pub fn give_up(&mut self, queue: vk::Queue) {
        self.queues.remove(&queue);
    }

    pub unsafe fn poll(&mut self, watch: &DeviceState) {
        let has_landed = |flight: &mut Submission| {
            flight
                .marker
                .as_ref()
                .is_none_or(|lease| lease.mark().load(Ordering::Acquire) != 0)
        };
        for flights in self.queues.values_mut() {
            while let Some(flight) = flights.pop_front_if(has_landed) {
                flight.read(watch);
            }
        }
        while let Some(mut rescue) = self
            .rescues
            .pop_front_if(|rescue| watch.raw.get_fence_status(rescue.fence) == Ok(true))
        {
            match watch
                .raw
                .reset_fences(&[rescue.fence])
                .and(watch.raw.reset_command_pool(rescue.pool, Default::default()))
            {
                Ok(()) => {
                    rescue.leases.clear();
                    self.spare.push(rescue);
                }
                Err(_) => rescue.destroy(watch),
            }
        }
    }

    pub unsafe fn finish(&mut self, watch: &DeviceState) {
        let fences: Vec<_> = self.rescues.iter().map(|rescue| rescue.fence).collect();
        if !fences.is_empty() {
            _ = watch.raw.wait_for_fences(&fences, true, LAST_WAIT_NS);
        }
        self.poll(watch);
        let Self { rescues, spare, .. } = std::mem::take(self);
        rescues.into_iter().chain(spare).for_each(|rescue| rescue.destroy(watch));
    }
}

impl Submission {
    unsafe fn read(&self, watch: &DeviceState) {
        for (Readback { lease, holds }, call) in self.receipts.iter().filter(|_| self.marker.is_some()) {
            match holds {
                ReadbackKind::Data { dispatch, .. } => {
                    link::tell(
                        &LayerRequest::Lifted(Box::new((**dispatch).clone()), *call),
                        lease.contents(),
                    );
                }
                ReadbackKind::Times(spans) => {
                    for (timed, pair) in spans.iter().zip(lease.contents().as_chunks().0.as_chunks().0) {
                        let [start, end] = pair.map(u64::from_ne_bytes);
                        let Some((timed, ticks)) = timed.zip(ticks(start, end, self.timestamp_bits)) else {
                            continue;
                        };
                        let picoseconds = ticks as f64 * watch.picoseconds_per_tick;
                        link::add(timed.row, Counter::Picoseconds, picoseconds as u64);
                        link::add(timed.row, Counter::Timed, 1);
                        if timed.draws > 0 {
                            link::add(timed.row, Counter::TimedDraws, timed.draws);
                        }
                    }
                }
            }
        }
    }
}

/// The time between two readings of a counter that wraps. `None` if they are the wrong way round, as when two queues
/// ran one command buffer at once.
fn ticks(start: u64, end: u64, bits: u32) -> Option<u64> {
    let mask = u64::MAX >> (64 - bits.clamp(1, 64));
    Some(end.wrapping_sub(start) & mask).filter(|&ticks| ticks <= mask / 2)
}

impl ResultsBackup {
    unsafe fn new(watch: &DeviceState, family: QueueFamily) -> Option<Self> {
        let device = &watch.raw;
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family.index);
        let pool = device.create_command_pool(&info, None).ok()?;
        let mut rescue = Self {
            family: family.index,
            pool,
            commands: Default::default(),
            fence: Default::default(),
            leases: Vec::new(),
        };
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(pool)
            .command_buffer_count(1);
        let made = device.allocate_command_buffers(&info).and_then(|buffers| {
            (rescue.commands, rescue.fence) = (buffers[0], device.create_fence(&Default::default(), None)?);
            (watch.adopt)(device.handle(), rescue.commands).result()
        });
        if made.is_err() {
            rescue.destroy(watch);
            return None;
        }
        Some(rescue)
    }

    unsafe fn destroy(self, watch: &DeviceState) {
        watch.raw.destroy_fence(self.fence, None);
        watch.raw.destroy_command_pool(self.pool, None);
    }
}

#[cfg(test)]
mod tests {
    use super::ticks;

    #[test]
    fn a_counter_may_wrap_but_not_run_backwards() {
        assert_eq!(
            [ticks(7, 10, 64), ticks((1 << 36) - 1, 2, 36), ticks(10, 7, 64)],
            [Some(3), Some(3), None]
        );
    }
}
