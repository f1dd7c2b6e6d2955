//! The layer's own query pools and mapped memory, into which the device writes results for the host to read.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ash::vk;

use super::link;
use super::support::lock;

/// The number of timestamp queries in a block, a power of two. A command buffer leases whole blocks.
pub const BLOCK_QUERIES: u32 = 64;
const BLOCK_BYTES: u64 = BLOCK_QUERIES as u64 * 8;
/// The room after each lease for its mark, the word that says that the device has filled it. This much room keeps
/// the next lease on a cache line of its own.
const MARK_BYTES: u64 = 64;
/// The number of blocks that share an allocation, since a device may allow only 4,096 allocations.
const SLAB_BLOCKS: u32 = 256;

/// Hands out [`Lease`]s of host-visible memory: small blocks for timestamps, and whole buffers for lifted data.
pub struct MemoryPool {
    device: ash::Device,
    types: vk::PhysicalDeviceMemoryProperties,
    /// The timestamp blocks that are not leased.
    free_blocks: Mutex<Vec<PoolSlot>>,
    query_pools: Mutex<Vec<vk::QueryPool>>,
    /// The bytes that are leased for lifted data.
    leased_bytes: AtomicU64,
    /// The most bytes that may be leased for lifted data.
    limit: u64,
}

/// A buffer that stays mapped.
struct MappedBuffer {
    device: ash::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    /// The host address of its first byte.
    address: usize,
}

/// Where a lease's memory is.
#[derive(Clone)]
struct PoolSlot {
    mapped: Arc<MappedBuffer>,
    offset: u64,
    /// For a timestamp block, its query pool and its first query in that pool.
    queries: Option<(vk::QueryPool, u32)>,
}

/// Mapped memory, followed by a mark. Dropping a lease gives the memory back, so the lease must be kept for as long
/// as a command buffer may use it.
pub struct Lease {
    slot: PoolSlot,
    pub bytes: u64,
    owner: Arc<MemoryPool>,
}

impl MemoryPool {
    pub fn new(device: ash::Device, types: vk::PhysicalDeviceMemoryProperties, limit: u64) -> Self {
        Self {
            device,
            types,
            free_blocks: Mutex::default(),
            query_pools: Mutex::default(),
            leased_bytes: 0.into(),
            limit,
        }
    }

    /// Leases a block of timestamp queries, with memory for their results.
    pub unsafe fn lease_timestamps(self: &Arc<Self>) -> Option<Lease> {
        let mut free_blocks = lock(&self.free_blocks);
        if free_blocks.is_empty() && self.add_slab(&mut free_blocks).is_none() {
            link::warn("the device had no memory for timestamps, so some calls have no time");
        }
        Some(Lease { slot: free_blocks.pop()?, bytes: BLOCK_BYTES, owner: Arc::clone(self) })
    }

    /// Creates [`SLAB_BLOCKS`] more timestamp blocks.
    unsafe fn add_slab(&self, free_blocks: &mut Vec<PoolSlot>) -> Option<()> {
        let stride = BLOCK_BYTES + MARK_BYTES;
        let mapped = Arc::new(self.map(stride * u64::from(SLAB_BLOCKS))?);
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let pool = self
            .device
            .create_query_pool(&info.query_count(SLAB_BLOCKS * BLOCK_QUERIES), None)
            .ok()?;
        lock(&self.query_pools).push(pool);
        free_blocks.extend((0..SLAB_BLOCKS).map(|index| PoolSlot {
            mapped: Arc::clone(&mapped),
            offset: stride * u64::from(index),
            queries: Some((pool, index * BLOCK_QUERIES)),
        }));
        Some(())
    }

    /// Leases memory for lifted data. Returns `None` if that would pass the limit, or if the allocation fails.
    pub unsafe fn lease_data(self: &Arc<Self>, bytes: u64) -> Option<Lease> {
        let bytes = bytes.next_multiple_of(MARK_BYTES);
        if self.leased_bytes.load(Ordering::Relaxed) + bytes > self.limit {
            return None;
        }
        let slot = PoolSlot { mapped: self.map(bytes + MARK_BYTES)?.into(), offset: 0, queries: None };
        self.leased_bytes.fetch_add(bytes, Ordering::Relaxed);
        Some(Lease { slot, bytes, owner: Arc::clone(self) })
    }

    /// Whether there is room to spare for data that may turn out not to be wanted.
    pub fn has_spare_room(&self) -> bool {
        self.leased_bytes.load(Ordering::Relaxed) < self.limit / 4
    }

    /// Creates and maps a buffer in coherent host-visible memory, which is also cached if possible.
    unsafe fn map(&self, bytes: u64) -> Option<MappedBuffer> {
        let device = &self.device;
        // A multisampled image is read by a shader, since it cannot be copied to a buffer.
        let transfers = vk::BufferUsageFlags::TRANSFER_SRC | vk::BufferUsageFlags::TRANSFER_DST;
        let info = vk::BufferCreateInfo::default()
            .size(bytes)
            .usage(transfers | vk::BufferUsageFlags::STORAGE_BUFFER);
        let buffer = device.create_buffer(&info, None).ok()?;
        let mut mapped =
            MappedBuffer { device: device.clone(), buffer, memory: vk::DeviceMemory::null(), address: 0 };

        let requirements = device.get_buffer_memory_requirements(buffer);
        let find = |wanted: vk::MemoryPropertyFlags| {
            let mut types = (0..).zip(self.types.memory_types_as_slice());
            types.find(|(index, kind)| {
                requirements.memory_type_bits & (1 << index) != 0 && kind.property_flags.contains(wanted)
            })
        };
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        let (index, _) = find(visible | vk::MemoryPropertyFlags::HOST_CACHED).or(find(visible))?;

        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(requirements.size)
            .memory_type_index(index);
        mapped.memory = device.allocate_memory(&info, None).ok()?;
        device.bind_buffer_memory(buffer, mapped.memory, 0).ok()?;
        mapped.address = device
            .map_memory(mapped.memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::empty())
            .ok()? as usize;
        Some(mapped)
    }

    /// Destroys the timestamp blocks and their query pools. Every lease must have been dropped.
    pub unsafe fn clear(&self) {
        lock(&self.free_blocks).clear();
        for query_pool in lock(&self.query_pools).drain(..) {
            self.device.destroy_query_pool(query_pool, None);
        }
    }
}

impl Lease {
    /// The lease's buffer, and its offset in that buffer.
    pub fn buffer(&self) -> (vk::Buffer, u64) {
        (self.slot.mapped.buffer, self.slot.offset)
    }

    /// A timestamp block's query pool, and its first query in that pool.
    pub fn queries(&self) -> (vk::QueryPool, u32) {
        self.slot.queries.unwrap_or_default()
    }

    /// Resets a timestamp block's queries from the host. No command buffer that uses them may be running.
    pub unsafe fn reset_queries(&self, reset: vk::PFN_vkResetQueryPool) {
        let (pool, first) = self.queries();
        reset(self.owner.device.handle(), pool, first, BLOCK_QUERIES);
    }

    /// Records a copy of a timestamp block's first `count` queries into its memory.
    pub unsafe fn copy_queries(&self, commands: vk::CommandBuffer, count: u32) {
        let (pool, first) = self.queries();
        let (buffer, offset) = self.buffer();
        let flags = vk::QueryResultFlags::TYPE_64 | vk::QueryResultFlags::WAIT;
        // No barrier is needed first, since whatever last used this memory ended in one.
        self.owner
            .device
            .cmd_copy_query_pool_results(commands, pool, first, count, buffer, offset, 8, flags);
    }

    fn start(&self) -> *mut u8 {
        (self.slot.mapped.address + self.slot.offset as usize) as *mut u8
    }

    /// The lease's bytes. The device must have finished writing them.
    pub unsafe fn contents(&self) -> &[u8] {
        std::slice::from_raw_parts(self.start(), self.bytes as usize)
    }

    /// The word after the lease's bytes, which the commands of [`Self::write_mark`] set.
    pub fn mark(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, and mapped for as long as the lease.
        unsafe { AtomicU32::from_ptr(self.start().add(self.bytes as usize).cast()) }
    }

    /// Records commands that set the mark to `value`, once all earlier transfers are visible to the host.
    pub unsafe fn write_mark(&self, commands: vk::CommandBuffer, value: u32) {
        let device = &self.owner.device;
        let (buffer, offset) = self.buffer();
        let make_visible = || {
            let stages = vk::PipelineStageFlags::TRANSFER;
            let access = vk::AccessFlags::TRANSFER_WRITE;
            let barrier = vk::MemoryBarrier::default()
                .src_access_mask(access)
                .dst_access_mask(access | vk::AccessFlags::HOST_READ);
            let after = stages | vk::PipelineStageFlags::HOST;
            device.cmd_pipeline_barrier(
                commands,
                stages,
                after,
                vk::DependencyFlags::empty(),
                &[barrier],
                &[],
                &[],
            );
        };
        make_visible();
        device.cmd_fill_buffer(commands, buffer, offset + self.bytes, 4, value);
        make_visible();
    }

    /// Records a copy of the contents into a new lease, to save them before something overwrites them.
    pub unsafe fn record_copy(&self, commands: vk::CommandBuffer) -> Option<Self> {
        let device = &self.owner.device;
        let is_timestamp_block = self.slot.queries.is_some();
        let copy = if is_timestamp_block {
            self.owner.lease_timestamps()?
        } else {
            self.owner.lease_data(self.bytes)?
        };

        let (source, src_offset) = self.buffer();
        let (target, dst_offset) = copy.buffer();
        let region = vk::BufferCopy { src_offset, dst_offset, size: self.bytes };
        barrier(device, commands, &[]);
        device.cmd_copy_buffer(commands, source, target, &[region]);
        barrier(device, commands, &[]);
        Some(copy)
    }
}

/// Records a barrier that makes every later command wait for every earlier one, and see what it wrote.
pub unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier]) {
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    let written = vk::AccessFlags::MEMORY_WRITE;
    let memory = vk::MemoryBarrier::default()
        .src_access_mask(written)
        .dst_access_mask(written | vk::AccessFlags::MEMORY_READ);
    device.cmd_pipeline_barrier(commands, all, all, vk::DependencyFlags::empty(), &[memory], &[], images);
}

impl Drop for Lease {
    fn drop(&mut self) {
        if self.slot.queries.is_some() {
            lock(&self.owner.free_blocks).push(self.slot.clone());
        } else {
            self.owner.leased_bytes.fetch_sub(self.bytes, Ordering::Relaxed);
        }
    }
}

impl Drop for MappedBuffer {
    fn drop(&mut self) {
        // SAFETY: no lease is left, so no command buffer that can still run uses them.
        unsafe {
            self.device.destroy_buffer(self.buffer, None);
            self.device.free_memory(self.memory, None);
        }
    }
}
