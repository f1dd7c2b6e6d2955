//! Follows a device's command buffers, from their allocation to their submission.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use ash::vk::{self, Handle};

use super::properties::QueueFamily;
use super::recording::Recording;
use super::state::DeviceState;
use super::submissions::{ResultsBackup, Submissions};
use super::support::{guard, lock, slice};
use super::{chain, link};
use crate::layer::events::DeviceEvent;

/// A captured device's state, with its command buffers and the submissions whose results are still unread.
pub struct CommandTracker {
    pub state: DeviceState,
    families: Vec<QueueFamily>,
    /// The pools whose command buffers can run shaders and may take the layer's commands.
    pools: Mutex<HashMap<vk::CommandPool, CommandPool>>,
    recordings: Mutex<HashMap<vk::CommandBuffer, Arc<Mutex<Recording>>>>,
    submissions: Mutex<Submissions>,
    /// The window of each swapchain. A window keeps its surface when its swapchain is replaced.
    pub surfaces: Mutex<HashMap<vk::SwapchainKHR, vk::SurfaceKHR>>,
}

struct CommandPool {
    family: QueueFamily,
    buffers: HashSet<vk::CommandBuffer>,
}

/// `VkSubmitInfo` or `VkSubmitInfo2`.
pub trait SubmitBatch: Copy {
    /// How the batch lists a command buffer.
    type Item: Copy;

    fn item(commands: vk::CommandBuffer) -> Self::Item;
    fn commands(item: Self::Item) -> vk::CommandBuffer;
    fn chain(&self) -> *const c_void;
    /// The pointer and the count of the batch's list of command buffers.
    fn list_mut(&mut self) -> (&mut *const Self::Item, &mut u32);
}

impl SubmitBatch for vk::SubmitInfo<'_> {
    type Item = vk::CommandBuffer;

    fn item(commands: vk::CommandBuffer) -> Self::Item {
        commands
    }

    fn commands(item: Self::Item) -> vk::CommandBuffer {
        item
    }

    fn chain(&self) -> *const c_void {
        self.p_next
    }

    fn list_mut(&mut self) -> (&mut *const Self::Item, &mut u32) {
        (&mut self.p_command_buffers, &mut self.command_buffer_count)
    }
}

impl<'a> SubmitBatch for vk::SubmitInfo2<'a> {
    type Item = vk::CommandBufferSubmitInfo<'a>;

    fn item(commands: vk::CommandBuffer) -> Self::Item {
        Self::Item::default().command_buffer(commands)
    }

    fn commands(item: Self::Item) -> vk::CommandBuffer {
        item.command_buffer
    }

    fn chain(&self) -> *const c_void {
        self.p_next
    }

    fn list_mut(&mut self) -> (&mut *const Self::Item, &mut u32) {
        (&mut self.p_command_buffer_infos, &mut self.command_buffer_info_count)
    }
}

impl CommandTracker {
    pub fn new(state: DeviceState, families: Vec<QueueFamily>) -> Self {
        Self {
            submissions: Submissions::new(&state).into(),
            state,
            families,
            pools: Mutex::default(),
            recordings: Mutex::default(),
            surfaces: Mutex::default(),
        }
    }

    pub fn recording(&self, commands: vk::CommandBuffer) -> Option<Arc<Mutex<Recording>>> {
        lock(&self.recordings).get(&commands).cloned()
    }

    /// Runs `work` on a command buffer's recording. Returns `None` if the layer does not follow that command
    /// buffer.
    pub fn record<T>(
        &self,
        commands: vk::CommandBuffer,
        work: impl FnOnce(&mut Recording) -> T,
    ) -> Option<T> {
        Some(work(&mut lock(&*self.recording(commands)?)))
    }

    pub fn add_pool(&self, pool: vk::CommandPool, info: &vk::CommandPoolCreateInfo) {
        let family = self.families[info.queue_family_index as usize];
        if info.flags.contains(vk::CommandPoolCreateFlags::PROTECTED) {
            link::warn("protected command buffers were left out, since nothing may time them");
        } else if family.runs_shaders {
            lock(&self.pools).insert(pool, CommandPool { family, buffers: HashSet::new() });
        }
    }

    pub unsafe fn add_buffers(
        &self,
        info: &vk::CommandBufferAllocateInfo,
        created: *const vk::CommandBuffer,
    ) {
        let mut pools = lock(&self.pools);
        let Some(pool) = pools.get_mut(&info.command_pool) else { return };
        for &commands in slice(created, info.command_buffer_count) {
            let recording =
                Recording::new(commands, pool.family, info.level == vk::CommandBufferLevel::PRIMARY);
            pool.buffers.insert(commands);
            lock(&self.recordings).insert(commands, Mutex::new(recording).into());
        }
    }

    pub fn free_buffers(&self, pool: vk::CommandPool, buffers: &[vk::CommandBuffer]) {
        let mut pools = lock(&self.pools);
        let Some(pool) = pools.get_mut(&pool) else { return };
        for commands in buffers {
            if pool.buffers.remove(commands) {
                lock(&self.recordings).remove(commands);
            }
        }
    }

    pub fn reset_pool(&self, pool: vk::CommandPool) {
        let pools = lock(&self.pools);
        let Some(pool) = pools.get(&pool) else { return };
        for &commands in &pool.buffers {
            self.record(commands, |recording| recording.restart(vk::CommandBufferUsageFlags::empty()));
        }
    }

    pub fn remove_pool(&self, pool: vk::CommandPool) {
        let mut pools = lock(&self.pools);
        let Some(pool) = pools.remove(&pool) else { return };
        for commands in pool.buffers {
            lock(&self.recordings).remove(&commands);
        }
    }

    /// Submits the program's batches by calling `submit`, after counting their calls and inserting any backups.
    pub unsafe fn submit<B: SubmitBatch>(
        &self,
        queue: vk::Queue,
        given: &[B],
        submit: impl FnOnce(*const B) -> vk::Result,
    ) -> vk::Result {
        let mut lists = Vec::new();
        let mut backups = Vec::new();
        let batches = guard(|| {
            self.poll();
            let mut batches = Vec::with_capacity(given.len());
            for &batch in given {
                batches.push(self.prepare_batch(queue, batch, &mut lists, &mut backups));
            }
            Some(batches)
        });

        let result = submit(batches.as_deref().unwrap_or(given).as_ptr());

        guard(|| {
            for backup in backups {
                // An empty submission signals the fence once all earlier work on the queue has finished.
                _ = self.state.raw.queue_submit(queue, &[], backup.fence);
                lock(&self.submissions).add_pending_backup(backup);
            }
            if result != vk::Result::SUCCESS {
                // A mark that will never be set would hold up the reading of every later submission.
                lock(&self.submissions).give_up(queue);
            }
            Some(())
        });
        result
    }

    /// Registers each command buffer of a batch as submitted, and returns the batch with any backups inserted.
    ///
    /// The new batch points to a list that is added to `lists`. The inserted backups are added to `backups`.
    unsafe fn prepare_batch<B: SubmitBatch>(
        &self,
        queue: vk::Queue,
        mut batch: B,
        lists: &mut Vec<Vec<B::Item>>,
        backups: &mut Vec<ResultsBackup>,
    ) -> B {
        // A batch for a device group has a mask for each command buffer, so no command buffer can be added to it.
        let can_grow = chain::find::<vk::DeviceGroupSubmitInfo>(batch.chain()).is_none();
        let (items, count) = batch.list_mut();
        let list = lists.push_mut(Vec::new());
        for &item in slice(*items, *count) {
            let start = |recording: &mut Recording| {
                lock(&self.submissions).start(&self.state, queue, recording, can_grow)
            };
            if let Some(backup) = self.record(B::commands(item), start).flatten() {
                list.push(B::item(backup.commands));
                backups.push(backup);
            }
            list.push(item);
        }
        *items = list.as_ptr();
        *count = list.len() as u32;
        batch
    }

    /// Logs a label that the program gives a queue.
    pub fn add_label(&self, queue: vk::Queue, event: &DeviceEvent) {
        lock(&self.submissions).add_event(queue, event);
    }

    /// Logs a present. One that goes to several windows counts as a present to one of them.
    pub fn add_present(&self, queue: vk::Queue, swapchains: &[vk::SwapchainKHR]) {
        let window = |swapchain: &vk::SwapchainKHR| {
            lock(&self.surfaces)
                .get(swapchain)
                .map_or(swapchain.as_raw(), |surface| surface.as_raw())
        };
        if let Some(surface) = swapchains.iter().map(window).min() {
            lock(&self.submissions).add_event(queue, &DeviceEvent::Present { surface });
        }
    }

    /// Reads the results of every submission that has finished.
    pub unsafe fn poll(&self) {
        lock(&self.submissions).poll(&self.state);
    }

    /// Reads the last results, and destroys every Vulkan object that the layer created.
    pub unsafe fn finish(&self) {
        lock(&self.submissions).finish(&self.state);
        lock(&self.recordings).clear();
        self.state.memory_pool.clear();
    }
}
