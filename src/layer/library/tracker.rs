//! Follows a device's command buffers, from their pools to the queues.

use std::collections::{HashMap, HashSet};
use std::ffi::c_void;
use std::sync::{Arc, Mutex};

use ash::vk;

use super::flights::{ResultsBackup, Submissions};
use super::recording::Recording;
use super::support::{guard, lock, slice};
use super::traits::QueueFamily;
use super::watch::DeviceState;
use super::{chain, link};

pub struct CommandTracker {
    pub watch: DeviceState,
    families: Vec<QueueFamily>,
    /// Those whose command buffers can run shaders and take the layer's commands.
    pools: Mutex<HashMap<vk::CommandPool, CommandPool>>,
    recordings: Mutex<HashMap<vk::CommandBuffer, Arc<Mutex<Recording>>>>,
    flights: Mutex<Submissions>,
}

struct CommandPool {
    family: QueueFamily,
    buffers: HashSet<vk::CommandBuffer>,
}

/// `VkSubmitInfo` or `VkSubmitInfo2`.
pub trait SubmitBatch: Copy {
    type Item: Copy;

    fn item(commands: vk::CommandBuffer) -> Self::Item;
    fn commands(item: Self::Item) -> vk::CommandBuffer;
    fn parts(&mut self) -> (*const c_void, &mut *const Self::Item, &mut u32);
}

impl SubmitBatch for vk::SubmitInfo<'_> {
    type Item = vk::CommandBuffer;

    fn item(commands: vk::CommandBuffer) -> Self::Item {
        commands
    }

    fn commands(item: Self::Item) -> vk::CommandBuffer {
        item
    }

    fn parts(&mut self) -> (*const c_void, &mut *const Self::Item, &mut u32) {
        (self.p_next, &mut self.p_command_buffers, &mut self.command_buffer_count)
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

    fn parts(&mut self) -> (*const c_void, &mut *const Self::Item, &mut u32) {
        (self.p_next, &mut self.p_command_buffer_infos, &mut self.command_buffer_info_count)
    }
}

impl CommandTracker {
    pub fn new(watch: DeviceState, families: Vec<QueueFamily>) -> Self {
        Self {
            watch,
            families,
            pools: Default::default(),
            recordings: Default::default(),
            flights: Default::default(),
        }
    }

    pub fn recording(&self, commands: vk::CommandBuffer) -> Option<Arc<Mutex<Recording>>> {
        lock(&self.recordings).get(&commands).cloned()
    }

    /// Does something with a command buffer that the layer follows.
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
            lock(&self.pools).insert(pool, CommandPool { family, buffers: Default::default() });
        }
    }

    pub unsafe fn add_buffers(&self, info: &vk::CommandBufferAllocateInfo, made: *const vk::CommandBuffer) {
        let mut pools = lock(&self.pools);
        let Some(pool) = pools.get_mut(&info.command_pool) else { return };
        for &commands in slice(made, info.command_buffer_count) {
            let recording =
                Recording::new(commands, pool.family, info.level == vk::CommandBufferLevel::PRIMARY);
            pool.buffers.insert(commands);
            lock(&self.recordings).insert(commands, Mutex::new(recording).into());
        }
    }

    pub fn free_buffers(&self, pool: vk::CommandPool, buffers: &[vk::CommandBuffer]) {
        let mut pools = lock(&self.pools);
        let Some(pool) = pools.get_mut(&pool) else { return };
        buffers
            .iter()
            .filter(|commands| pool.buffers.remove(commands))
            .for_each(|commands| {
                lock(&self.recordings).remove(commands);
            });
    }

    pub fn reset_pool(&self, pool: vk::CommandPool) {
        for &commands in lock(&self.pools).get(&pool).into_iter().flat_map(|pool| &pool.buffers) {
            self.record(commands, |recording| recording.restart(Default::default()));
        }
    }

    pub fn remove_pool(&self, pool: vk::CommandPool) {
        for commands in lock(&self.pools).remove(&pool).into_iter().flat_map(|pool| pool.buffers) {
            lock(&self.recordings).remove(&commands);
        }
    }

    pub unsafe fn submit<B: SubmitBatch>(
        &self,
        queue: vk::Queue,
        given: &[B],
        submit: impl FnOnce(*const B) -> vk::Result,
    ) -> vk::Result {
        let mut lists = Vec::new();
        let mut rescues = Vec::new();
        let batches = guard(|| {
            self.poll();
            Some(
                given
                    .iter()
                    .map(|&batch| self.take_off(queue, batch, &mut lists, &mut rescues))
                    .collect::<Vec<_>>(),
            )
        });
        let result = submit(batches.as_deref().unwrap_or(given).as_ptr());
        guard(|| {
            for rescue in rescues {
                _ = self.watch.raw.queue_submit(queue, &[], rescue.fence);
                lock(&self.flights).await_rescue(rescue);
            }
            // Marks that will never be set would hold up every later one.
            (result != vk::Result::SUCCESS).then(|| lock(&self.flights).give_up(queue))
        });
        result
    }

    /// The batch with any rescues in it. `lists` keeps what it points to.
    unsafe fn take_off<B: SubmitBatch>(
        &self,
        queue: vk::Queue,
        mut batch: B,
        lists: &mut Vec<Vec<B::Item>>,
        rescues: &mut Vec<ResultsBackup>,
    ) -> B {
        let (next, items, count) = batch.parts();
        let list = lists.push_mut(Vec::new());
        // A batch for a group of devices has a mask for each command buffer.
        let can_grow = chain::find::<vk::DeviceGroupSubmitInfo>(next).is_none();
        for &item in slice(*items, *count) {
            let start = |recording: &mut Recording| {
                lock(&self.flights).start(&self.watch, queue, recording, can_grow)
            };
            if let Some(rescue) = self.record(B::commands(item), start).flatten() {
                list.push(B::item(rescues.push_mut(rescue).commands));
            }
            list.push(item);
        }
        (*items, *count) = (list.as_ptr(), list.len() as u32);
        batch
    }

    pub unsafe fn poll(&self) {
        lock(&self.flights).poll(&self.watch);
    }

    /// Reads the last results, and destroys all that the layer made.
    pub unsafe fn finish(&self) {
        lock(&self.flights).finish(&self.watch);
        lock(&self.recordings).clear();
        self.watch.stock.clear();
    }
}
