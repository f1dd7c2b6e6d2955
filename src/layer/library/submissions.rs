//! Keeps track of submitted command buffers until their results have been read.
//!
//! The layer never waits for the device. Each command buffer ends by setting a *mark*, which is a word in mapped
//! memory, and the layer looks at the marks whenever the program submits work or has waited for something.
//!
//! A command buffer writes to the same memory on every run. If it is submitted again before its last results have
//! been read, the layer submits a [`ResultsBackup`] ahead of it.

use std::collections::{HashMap, VecDeque};
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk;

use super::link;
use super::memory::Lease;
use super::properties::QueueFamily;
use super::readback::{Readback, ReadbackKind, TimedCall};
use super::recording::{CallCount, Recording};
use super::state::DeviceState;
use crate::layer::protocol::Counter;

/// The most backups that may be pending. A run that would need one more loses its results.
const BACKUP_LIMIT: usize = 1024;
/// How long to wait for pending backups when the device is being destroyed.
const LAST_WAIT_NS: u64 = 1_000_000_000;

/// The submissions of one device whose results have not been read.
#[derive(Default)]
pub struct Submissions {
    /// Each queue's submissions in order. The layer's barriers make that the order of completion too.
    queues: HashMap<vk::Queue, VecDeque<Submission>>,
    /// The backups that have been submitted, and whose fences have not been seen to be signalled.
    pending_backups: VecDeque<ResultsBackup>,
    /// Finished backups, whose command buffers and fences can be used again.
    spare_backups: Vec<ResultsBackup>,
}

/// One run of one command buffer.
struct Submission {
    /// The [`Recording::identity`] of the command buffer, for as long as another run would overwrite these
    /// readbacks.
    identity: Option<Arc<()>>,
    /// The readbacks, each with the number of the call whose data it holds, or with 0 if it holds timestamps.
    readbacks: Vec<(Readback, u64)>,
    /// The lease whose mark is set once all the readbacks are filled. `None` if the results have been given up.
    marker: Option<Arc<Lease>>,
    timestamp_bits: u32,
}

/// One of the layer's own command buffers. It copies a run's results aside before the next run overwrites them.
pub struct ResultsBackup {
    family: u32,
    pool: vk::CommandPool,
    pub commands: vk::CommandBuffer,
    pub fence: vk::Fence,
    /// The memory that the copies read and write.
    leases: Vec<Arc<Lease>>,
}

impl Submissions {
    /// Registers a command buffer that is about to be submitted, and counts its calls.
    ///
    /// Returns a backup if one must be submitted ahead of the command buffer.
    pub unsafe fn start(
        &mut self,
        state: &DeviceState,
        queue: vk::Queue,
        recording: &mut Recording,
        can_back_up: bool,
    ) -> Option<ResultsBackup> {
        let wanted = wanted_readbacks(recording);
        count_calls(recording);
        if let Some(lifting) = &mut recording.lifting {
            lifting.submitted();
        }

        let readbacks = &recording.readbacks[..recording.marked];
        let marker = Arc::clone(&readbacks.last()?.lease);
        let has_unread_run = Arc::strong_count(&recording.identity) > 1;
        let backup = if has_unread_run { self.back_up(state, queue, recording, can_back_up) } else { None };
        // With a backup, the device clears the mark instead, after the earlier run has set it.
        if backup.is_none() {
            marker.mark().store(0, Ordering::Release);
        }

        self.queues.entry(queue).or_default().push_back(Submission {
            identity: Some(Arc::clone(&recording.identity)),
            readbacks: wanted,
            marker: Some(marker),
            timestamp_bits: recording.family.timestamp_bits,
        });
        backup
    }

    /// Records a backup that moves the results of the command buffer's unread run into new memory.
    ///
    /// If that is not possible, those results are given up, since the next run will overwrite them.
    unsafe fn back_up(
        &mut self,
        state: &DeviceState,
        queue: vk::Queue,
        recording: &Recording,
        can_back_up: bool,
    ) -> Option<ResultsBackup> {
        let (earlier_queue, earlier) = self.queues.iter_mut().find_map(|(queue, submissions)| {
            let run = submissions.iter_mut().rfind(|submission| submission.is_run_of(recording))?;
            Some((*queue, run))
        })?;

        // Without its marker, the earlier run counts as given up. It gets a new one only if all below succeeds.
        earlier.identity = None;
        let old_marker = earlier.marker.take()?;
        let readbacks = std::mem::take(&mut earlier.readbacks);
        if !can_back_up
            || recording.resumes
            || earlier_queue != queue
            || self.pending_backups.len() >= BACKUP_LIMIT
        {
            return None;
        }

        let marker = Arc::new(state.memory_pool.lease_timestamps()?);
        let spare = self
            .spare_backups
            .iter()
            .position(|backup| backup.family == recording.family.index);
        let mut backup = match spare {
            Some(index) => self.spare_backups.swap_remove(index),
            None => ResultsBackup::new(state, recording.family)?,
        };

        if state
            .raw
            .begin_command_buffer(backup.commands, &vk::CommandBufferBeginInfo::default())
            .is_ok()
        {
            for (Readback { lease, kind }, call) in readbacks {
                let Some(copy) = lease.record_copy(backup.commands).map(Arc::new) else { continue };
                backup.leases.extend([lease, Arc::clone(&copy)]);
                earlier.readbacks.push((Readback { lease: copy, kind }, call));
            }
            // The next run's mark is not looked at until the earlier run has been read, and by then it is cleared.
            old_marker.write_mark(backup.commands, 0);
            marker.mark().store(0, Ordering::Release);
            marker.write_mark(backup.commands, 1);
            backup.leases.extend([old_marker, Arc::clone(&marker)]);
            if state.raw.end_command_buffer(backup.commands).is_ok() {
                earlier.marker = Some(marker);
                return Some(backup);
            }
        }
        backup.destroy(state);
        None
    }

    /// Keeps a backup that has been submitted, until its fence is signalled.
    pub fn add_pending_backup(&mut self, backup: ResultsBackup) {
        self.pending_backups.push_back(backup);
    }

    /// Gives up the results of everything that was submitted to a queue.
    pub fn give_up(&mut self, queue: vk::Queue) {
        self.queues.remove(&queue);
    }

    /// Reads the results of every submission that has finished, and recycles the backups that have.
    pub unsafe fn poll(&mut self, state: &DeviceState) {
        for submissions in self.queues.values_mut() {
            while let Some(submission) = submissions.pop_front_if(|submission| submission.is_over()) {
                submission.read(state);
            }
        }

        let has_finished = |backup: &mut ResultsBackup| state.raw.get_fence_status(backup.fence) == Ok(true);
        while let Some(mut backup) = self.pending_backups.pop_front_if(has_finished) {
            let fence_reset = state.raw.reset_fences(&[backup.fence]);
            let pool_reset = state.raw.reset_command_pool(backup.pool, vk::CommandPoolResetFlags::empty());
            if fence_reset.is_ok() && pool_reset.is_ok() {
                backup.leases.clear();
                self.spare_backups.push(backup);
            } else {
                backup.destroy(state);
            }
        }
    }

    /// Reads the last results, and destroys the backups.
    pub unsafe fn finish(&mut self, state: &DeviceState) {
        let fences: Vec<_> = self.pending_backups.iter().map(|backup| backup.fence).collect();
        if !fences.is_empty() {
            _ = state.raw.wait_for_fences(&fences, true, LAST_WAIT_NS);
        }
        self.poll(state);

        let Self { pending_backups, spare_backups, .. } = std::mem::take(self);
        for backup in pending_backups.into_iter().chain(spare_backups) {
            backup.destroy(state);
        }
    }
}

/// The readbacks that are to be read after the next run of a command buffer, as [`Submission::readbacks`] has them.
///
/// The run's calls must not have been counted yet.
fn wanted_readbacks(recording: &Recording) -> Vec<(Readback, u64)> {
    let number_of = |readback: &Readback| match &readback.kind {
        ReadbackKind::Times(_) => Some(0),
        ReadbackKind::Data { call, position } => call.number_if_wanted(*position),
    };
    let readbacks = recording.readbacks[..recording.marked].iter();
    readbacks
        .filter_map(|readback| number_of(readback).map(|number| (readback.clone(), number)))
        .collect()
}

/// Adds a command buffer's calls to the counters of their rows.
fn count_calls(recording: &Recording) {
    for &CallCount { row, count } in &recording.calls {
        link::add(row, Counter::Calls, count);
        if !recording.family.draws {
            link::add(row, Counter::OnComputeQueue, count);
        }
    }
}

impl Submission {
    fn is_run_of(&self, recording: &Recording) -> bool {
        self.identity
            .as_ref()
            .is_some_and(|identity| Arc::ptr_eq(identity, &recording.identity))
    }

    /// Whether there is nothing more to wait for: the device has set the mark, or the results were given up.
    fn is_over(&self) -> bool {
        self.marker
            .as_ref()
            .is_none_or(|lease| lease.mark().load(Ordering::Acquire) != 0)
    }

    /// Adds the run's times to the counters, and sends its lifted data to the command.
    unsafe fn read(&self, state: &DeviceState) {
        if self.marker.is_none() {
            return;
        }
        for (Readback { lease, kind }, call) in &self.readbacks {
            match kind {
                ReadbackKind::Data { call: copied, .. } => copied.send(*call, lease.contents()),
                ReadbackKind::Times(calls) => self.add_times(state, calls, lease.contents()),
            }
        }
    }

    /// Adds the times of `calls` to the counters. `bytes` holds two `u64` timestamps for each call.
    fn add_times(&self, state: &DeviceState, calls: &[Option<TimedCall>], bytes: &[u8]) {
        let (timestamps, _) = bytes.as_chunks::<8>();
        let (pairs, _) = timestamps.as_chunks::<2>();
        for (call, pair) in calls.iter().zip(pairs) {
            let Some(call) = call else { continue };
            let [start, end] = pair.map(u64::from_ne_bytes);
            let Some(ticks) = ticks(start, end, self.timestamp_bits) else { continue };

            let picoseconds = ticks as f64 * state.picoseconds_per_tick;
            link::add(call.row, Counter::Picoseconds, picoseconds as u64);
            link::add(call.row, Counter::Timed, 1);
            if call.draws > 0 {
                link::add(call.row, Counter::TimedDraws, call.draws);
            }
        }
    }
}

/// The ticks between two readings of a counter of `bits` bits, which may have wrapped.
///
/// Returns `None` if the readings are the wrong way round, as when two queues ran one command buffer at once.
fn ticks(start: u64, end: u64, bits: u32) -> Option<u64> {
    let mask = u64::MAX >> (64 - bits.clamp(1, 64));
    let elapsed = end.wrapping_sub(start) & mask;
    (elapsed <= mask / 2).then_some(elapsed)
}

impl ResultsBackup {
    unsafe fn new(state: &DeviceState, family: QueueFamily) -> Option<Self> {
        let device = &state.raw;
        let info = vk::CommandPoolCreateInfo::default().queue_family_index(family.index);
        let pool = device.create_command_pool(&info, None).ok()?;
        let mut backup = Self {
            family: family.index,
            pool,
            commands: vk::CommandBuffer::null(),
            fence: vk::Fence::null(),
            leases: Vec::new(),
        };
        if backup.create_handles(state).is_err() {
            backup.destroy(state);
            return None;
        }
        Some(backup)
    }

    /// Creates the command buffer and the fence.
    unsafe fn create_handles(&mut self, state: &DeviceState) -> ash::prelude::VkResult<()> {
        let device = &state.raw;
        let info = vk::CommandBufferAllocateInfo::default()
            .command_pool(self.pool)
            .command_buffer_count(1);
        self.commands = device.allocate_command_buffers(&info)?[0];
        self.fence = device.create_fence(&vk::FenceCreateInfo::default(), None)?;
        (state.set_loader_data)(device.handle(), self.commands).result()
    }

    unsafe fn destroy(self, state: &DeviceState) {
        state.raw.destroy_fence(self.fence, None);
        state.raw.destroy_command_pool(self.pool, None);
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
