//! Timestamps between the draws of a render pass.
//!
//! A query must be reset before it is written, and no command can do that inside a pass. Nor is it known, when a pass
//! begins, how many queries it will need. So these queries are reset *after* use: by the host when they are leased,
//! and then by each command buffer that has written them, once their pass has ended.

use std::sync::Arc;

use ash::vk;

use super::link;
use super::memory::BLOCK_QUERIES;
use super::readback::{Readback, ReadbackKind};
use super::state::DeviceState;
use super::steps::QuerySlot;
use crate::layer::events::{PASS_TIMESTAMP_LIMIT, Undivided};
use crate::plan::Device;

pub const TIMESTAMP_STAGE: vk::PipelineStageFlags = vk::PipelineStageFlags::BOTTOM_OF_PIPE;

/// The drivers that finish the draws of a pass in order, or can be made to. Any other may run a pass tile by tile, and
/// a timestamp inside the pass then says nothing about the draws before it.
const DRIVERS_THAT_DRAW_IN_ORDER: [vk::DriverId; 8] = [
    vk::DriverId::AMD_PROPRIETARY,
    vk::DriverId::AMD_OPEN_SOURCE,
    vk::DriverId::MESA_RADV,
    vk::DriverId::NVIDIA_PROPRIETARY,
    vk::DriverId::MESA_NVK,
    vk::DriverId::INTEL_PROPRIETARY_WINDOWS,
    vk::DriverId::INTEL_OPEN_SOURCE_MESA,
    vk::DriverId::MESA_LLVMPIPE,
];

/// Why a device gets no timestamps inside its render passes, whatever features it has.
pub fn obstacle_of(device: &Device) -> Option<Undivided> {
    if link::settings()?.whole_passes {
        return Some(Undivided::Asked);
    }
    let draws_in_order = DRIVERS_THAT_DRAW_IN_ORDER
        .iter()
        .any(|driver| device.driver_id == Some(driver.as_raw()));
    (!draws_in_order).then_some(Undivided::Tiles)
}

/// Resets the queries that secondary command buffers write in their primary's passes, before it runs again.
///
/// The primary has reset them already. But Khronos's validation layer 1.4.341 does not see that, and would report an
/// error to the program's user.
pub unsafe fn reset_continued_queries(state: &DeviceState, readbacks: &[Readback]) {
    let Ok(reset) = state.properties.reset_queries else { return };
    for readback in readbacks {
        if matches!(readback.kind, ReadbackKind::ContinuedTimes) {
            readback.lease.reset_queries(reset);
        }
    }
}

/// The queries that have been written in an open render pass.
#[derive(Default)]
pub struct PassClock {
    /// For each block of queries, its index among the readbacks and how many of its queries are written.
    blocks: Vec<QuerySlot>,
    /// Whether the last block is a secondary command buffer's, so that no more can be written into it.
    is_last_borrowed: bool,
    timestamps: usize,
    /// Whether it is the clock of a secondary command buffer that continues the pass.
    is_continued: bool,
    /// Why no timestamp may be written, if none may.
    obstacle: Option<Undivided>,
    /// Why some draws got no timestamp.
    pub failure: Option<Undivided>,
}

impl PassClock {
    pub fn new(is_continued: bool, obstacle: Option<Undivided>) -> Self {
        Self { is_continued, obstacle, ..Self::default() }
    }

    /// Records a timestamp that is taken once the draws so far have finished.
    pub unsafe fn write(
        &mut self,
        state: &DeviceState,
        commands: vk::CommandBuffer,
        readbacks: &mut Vec<Readback>,
    ) -> Option<QuerySlot> {
        let block = match self.block_with_room(state, readbacks) {
            Ok(block) => block,
            Err(reason) => {
                self.failure = Some(reason);
                return None;
            }
        };
        let slot = *block;
        // lavapipe takes a timestamp along with the draws that follow it, tile by tile. A second timestamp makes it
        // finish with the first before it starts on them.
        block.query += if state.defers_timestamps { 2 } else { 1 };
        let (pool, first) = readbacks[slot.readback as usize].lease.queries();
        for query in slot.query..block.query {
            state.raw.cmd_write_timestamp(commands, TIMESTAMP_STAGE, pool, first + query);
        }
        self.timestamps += 1;
        Some(slot)
    }

    unsafe fn block_with_room(
        &mut self,
        state: &DeviceState,
        readbacks: &mut Vec<Readback>,
    ) -> Result<&mut QuerySlot, Undivided> {
        let reset = state.properties.reset_queries?;
        if let Some(obstacle) = self.obstacle {
            return Err(obstacle);
        }
        if self.timestamps >= PASS_TIMESTAMP_LIMIT {
            return Err(Undivided::TooManyChanges);
        }
        if self.is_last_borrowed || self.blocks.last().is_none_or(|block| block.query == BLOCK_QUERIES) {
            let lease = state.memory_pool.lease_timestamps().ok_or(Undivided::TooManyChanges)?;
            lease.reset_queries(reset);
            self.blocks.push(QuerySlot { readback: readbacks.len() as u32, query: 0 });
            self.is_last_borrowed = false;
            let kind = if self.is_continued { ReadbackKind::ContinuedTimes } else { ReadbackKind::Times };
            readbacks.push(Readback { lease: Arc::new(lease), kind });
        }
        self.blocks.last_mut().ok_or(Undivided::TooManyChanges)
    }

    /// Takes over the queries of a secondary command buffer that has continued the pass. Its readbacks now start at
    /// the index `first`.
    pub fn take_over(&mut self, secondary: &Self, first: u32) {
        let moved = |block: &QuerySlot| QuerySlot { readback: first + block.readback, ..*block };
        self.blocks.extend(secondary.blocks.iter().map(moved));
        self.is_last_borrowed |= !secondary.blocks.is_empty();
        self.failure = self.failure.or(secondary.failure);
    }

    /// Records the commands that copy the timestamps and reset their queries. The pass must have ended.
    pub unsafe fn finish(self, state: &DeviceState, commands: vk::CommandBuffer, readbacks: &[Readback]) {
        for QuerySlot { readback, query: count } in self.blocks {
            let lease = &readbacks[readback as usize].lease;
            lease.copy_queries(commands, count);
            let (pool, first) = lease.queries();
            state.raw.cmd_reset_query_pool(commands, pool, first, count);
        }
    }
}
