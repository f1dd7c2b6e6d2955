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

use super::event_log::EventLog;
use super::memory::Lease;
use super::properties::QueueFamily;
use super::readback::{Readback, ReadbackKind};
use super::recording::Recording;
use super::state::DeviceState;
use super::steps::{CommandStep, DeviceClock, FinishedRun};
use super::{link, pass_clock};
use crate::layer::events::DeviceEvent;
use crate::layer::protocol::Counter;

/// The most backups that may be pending. A run that would need one more loses its results.
const BACKUP_LIMIT: usize = 1024;
/// How long to wait for pending backups when the device is being destroyed.
const LAST_WAIT_NS: u64 = 1_000_000_000;

/// The submissions of one device whose results have not been read.
pub struct Submissions {
    reporter: RunReporter,
    /// Each queue's submissions in order. The layer's barriers make that the order of completion too.
    queues: HashMap<vk::Queue, VecDeque<Submission>>,
    /// The backups that have been submitted, and whose fences have not been seen to be signalled.
    pending_backups: VecDeque<ResultsBackup>,
    /// Finished backups, whose command buffers and fences can be used again.
    spare_backups: Vec<ResultsBackup>,
}

/// Numbers what the program submits to a device, and logs it once it has finished.
struct RunReporter {
    log: Option<EventLog>,
    clock: DeviceClock,
    /// How many command buffers, presents and labels have been submitted.
    submitted: u64,
    /// The queues, in the order of their first use.
    queues: Vec<vk::Queue>,
}

/// One run of one command buffer.
struct Submission {
    number: u64,
    steps: Arc<Vec<CommandStep>>,
    /// The number of each dispatch among its row's calls.
    calls: Vec<u64>,
    /// The [`Recording::identity`] of the command buffer, for as long as another run would overwrite these
    /// readbacks.
    identity: Option<Arc<()>>,
    /// The readbacks, each with the number of the call whose data it holds, or with 0 if it holds timestamps. Those that
    /// are not wanted are `None`.
    readbacks: Vec<Option<(Readback, u64)>>,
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
    pub fn new(state: &DeviceState) -> Self {
        let reporter = RunReporter {
            log: EventLog::open(state.number),
            clock: DeviceClock::new(state.picoseconds_per_tick),
            submitted: 0,
            queues: Vec::new(),
        };
        Self { reporter, queues: HashMap::new(), pending_backups: VecDeque::new(), spare_backups: Vec::new() }
    }

    /// Logs a present or a queue's label.
    pub fn add_event(&mut self, queue: vk::Queue, event: &DeviceEvent) {
        let number = self.reporter.next_number();
        self.reporter.begin(number, queue, false);
        if let Some(log) = &mut self.reporter.log {
            log.add(event);
        }
    }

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
        let steps = recording.steps_to_submit();
        if steps.is_empty() {
            return None;
        }
        let readbacks = wanted_readbacks(recording);
        let mut submission = Submission {
            number: self.reporter.next_number(),
            calls: count_calls(&steps, recording.family),
            steps,
            identity: None,
            readbacks,
            marker: None,
            timestamp_bits: recording.family.timestamp_bits,
        };
        if let Some(lifting) = &mut recording.lifting {
            lifting.submitted();
        }

        let Some(last) = recording.readbacks[..recording.marked].last() else {
            // With nothing to read, there is nothing to wait for.
            self.reporter.report(queue, &submission, false);
            return None;
        };
        let marker = Arc::clone(&last.lease);
        let has_unread_run = Arc::strong_count(&recording.identity) > 1;
        if !has_unread_run {
            pass_clock::reset_continued_queries(state, &recording.readbacks);
        }
        let backup = if has_unread_run { self.back_up(state, queue, recording, can_back_up) } else { None };
        // With a backup, the device clears the mark instead, after the earlier run has set it.
        if backup.is_none() {
            marker.mark().store(0, Ordering::Release);
        }

        submission.identity = Some(Arc::clone(&recording.identity));
        submission.marker = Some(marker);
        self.queues.entry(queue).or_default().push_back(submission);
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
            for entry in readbacks {
                earlier.readbacks.push(entry.and_then(|(Readback { lease, kind }, call)| {
                    let copy = Arc::new(lease.record_copy(backup.commands)?);
                    backup.leases.extend([lease, Arc::clone(&copy)]);
                    Some((Readback { lease: copy, kind }, call))
                }));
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
    pub unsafe fn give_up(&mut self, queue: vk::Queue) {
        for mut submission in self.queues.remove(&queue).unwrap_or_default() {
            submission.marker = None;
            submission.read(queue, &mut self.reporter);
        }
    }

    /// Reads the results of every submission that has finished, and recycles the backups that have.
    pub unsafe fn poll(&mut self, state: &DeviceState) {
        for (&queue, submissions) in &mut self.queues {
            while let Some(submission) = submissions.pop_front_if(|submission| submission.is_over()) {
                submission.read(queue, &mut self.reporter);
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

        self.queues.clear();
        if let Some(log) = self.reporter.log.take() {
            log.close();
        }
        for backup in self.pending_backups.drain(..).chain(self.spare_backups.drain(..)) {
            backup.destroy(state);
        }
    }
}

/// The readbacks that are to be read after the next run of a command buffer, as [`Submission::readbacks`] has them.
///
/// The run's calls must not have been counted yet.
fn wanted_readbacks(recording: &Recording) -> Vec<Option<(Readback, u64)>> {
    let number_of = |readback: &Readback| match &readback.kind {
        ReadbackKind::Times | ReadbackKind::ContinuedTimes => Some(0),
        ReadbackKind::Data { call, position } => call.number_if_wanted(*position),
    };
    let readbacks = recording.readbacks[..recording.marked].iter();
    readbacks
        .map(|readback| number_of(readback).map(|number| (readback.clone(), number)))
        .collect()
}

/// Adds a command buffer's calls to the counters of their rows. Returns the number of each dispatch.
fn count_calls(steps: &[CommandStep], family: QueueFamily) -> Vec<u64> {
    let mut numbers = Vec::new();
    for step in steps {
        match *step {
            CommandStep::Dispatch { row, .. } => {
                numbers.push(link::add(row, Counter::Calls, 1));
                if !family.draws {
                    link::add(row, Counter::OnComputeQueue, 1);
                }
            }
            CommandStep::Draws { row, count, .. } => _ = link::add(row, Counter::Calls, count),
            _ => {}
        }
    }
    numbers
}

impl RunReporter {
    fn next_number(&mut self) -> u64 {
        self.submitted += 1;
        self.submitted - 1
    }

    /// Logs the event that starts a submission.
    fn begin(&mut self, number: u64, queue: vk::Queue, is_lost: bool) {
        let index = self.queues.iter().position(|&known| known == queue).unwrap_or_else(|| {
            self.queues.push(queue);
            self.queues.len() - 1
        });
        if let Some(log) = &mut self.log {
            log.add(&DeviceEvent::Submission { number, queue: index as u32, is_lost });
        }
    }

    /// Logs a run. A lost one has no times, but its labels and calls may still end a frame.
    unsafe fn report(&mut self, queue: vk::Queue, run: &Submission, is_lost: bool) {
        self.begin(run.number, queue, is_lost);
        let Some(log) = &mut self.log else { return };
        let finished = FinishedRun {
            steps: &run.steps,
            calls: &run.calls,
            readbacks: if is_lost { &[] } else { &run.readbacks },
            timestamp_bits: run.timestamp_bits,
            clock: &mut self.clock,
        };
        finished.events(|event| {
            match *event {
                DeviceEvent::Dispatch { row, .. } if !is_lost => _ = link::add(row, Counter::Timed, 1),
                DeviceEvent::Draws { row, count, .. } if !is_lost => {
                    link::add(row, Counter::Timed, count);
                }
                _ => {}
            }
            log.add(event);
        });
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

    /// Logs the run, and sends its lifted data to the command.
    unsafe fn read(&self, queue: vk::Queue, reporter: &mut RunReporter) {
        let is_lost = self.marker.is_none();
        reporter.report(queue, self, is_lost);
        if is_lost {
            return;
        }
        for (Readback { lease, kind }, call) in self.readbacks.iter().flatten() {
            if let ReadbackKind::Data { call: copied, .. } = kind {
                copied.send(*call, lease.contents());
            }
        }
    }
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
