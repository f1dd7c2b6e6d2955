//! The layer's own queries and memory, into which the device writes what the host then reads.

use std::sync::atomic::{AtomicU32, AtomicU64, Ordering};
use std::sync::{Arc, Mutex};

use ash::vk;

use super::link;
use super::support::lock;

/// The timestamps in one block, a power of two. A command buffer takes whole blocks.
pub const BLOCK_QUERIES: u32 = 64;
const BLOCK_BYTES: u64 = BLOCK_QUERIES as u64 * 8;
/// A lease ends in the word that marks it as written. This much keeps the next on a cache line of its own.
const MARK_BYTES: u64 = 64;
/// Blocks are made this many at a time, since a device may allow only 4,096 allocations.
const SLAB_BLOCKS: u32 = 256;

pub struct MemoryPool {
    device: ash::Device,
    types: vk::PhysicalDeviceMemoryProperties,
    free: Mutex<Vec<PoolSlot>>,
    pools: Mutex<Vec<vk::QueryPool>>,
    /// The bytes that are leased for lifted data, and the most that may be.
    held: AtomicU64,
    limit: u64,
}

/// A buffer that stays mapped.
struct MappedBuffer {
    device: ash::Device,
    buffer: vk::Buffer,
    memory: vk::DeviceMemory,
    address: usize,
}

#[derive(Clone)]
struct PoolSlot {
    mapped: Arc<MappedBuffer>,
    offset: u64,
    /// A block's pool, and its first query there.
    queries: Option<(vk::QueryPool, u32)>,
}

/// Memory that goes back when it is dropped, so whatever may still use it must hold it.
pub struct Lease {
    place: PoolSlot,
    pub bytes: u64,
    stock: Arc<MemoryPool>,
}

impl MemoryPool {
    pub fn new(device: ash::Device, types: vk::PhysicalDeviceMemoryProperties, limit: u64) -> Self {
        Self { device, types, free: Mutex::default(), pools: Mutex::default(), held: 0.into(), limit }
    }

    /// Timestamps, and room for their values.
    pub unsafe fn block(self: &Arc<Self>) -> Option<Lease> {
        let mut free = lock(&self.free);
        if free.is_empty() && self.add_slab(&mut free).is_none() {
            link::warn("the device had no memory for timestamps, so some calls have no time");
        }
        Some(Lease { place: free.pop()?, bytes: BLOCK_BYTES, stock: Arc::clone(self) })
    }

    unsafe fn add_slab(&self, free: &mut Vec<PoolSlot>) -> Option<()> {
        let stride = BLOCK_BYTES + MARK_BYTES;
        let mapped = Arc::new(self.map(stride * u64::from(SLAB_BLOCKS))?);
        let info = vk::QueryPoolCreateInfo::default().query_type(vk::QueryType::TIMESTAMP);
        let pool = self
            .device
            .create_query_pool(&info.query_count(SLAB_BLOCKS * BLOCK_QUERIES), None)
            .ok()?;
        lock(&self.pools).push(pool);
        free.extend((0..SLAB_BLOCKS).map(|index| PoolSlot {
            mapped: Arc::clone(&mapped),
            offset: stride * u64::from(index),
            queries: Some((pool, index * BLOCK_QUERIES)),
        }));
        Some(())
    }

    /// Room for lifted data.
    pub unsafe fn room(self: &Arc<Self>, bytes: u64) -> Option<Lease> {
        let bytes = bytes.next_multiple_of(MARK_BYTES);
        if self.held.load(Ordering::Relaxed) + bytes > self.limit {
            return None;
        }
        let place = PoolSlot { mapped: self.map(bytes + MARK_BYTES)?.into(), offset: 0, queries: None };
        self.held.fetch_add(bytes, Ordering::Relaxed);
        Some(Lease { place, bytes, stock: Arc::clone(self) })
    }

    /// Whether there is room to spare for data that may not be needed.
    pub fn is_ample(&self) -> bool {
        self.held.load(Ordering::Relaxed) < self.limit / 4
    }

    unsafe fn map(&self, bytes: u64) -> Option<MappedBuffer> {
        use vk::{BufferUsageFlags as Usage, MemoryPropertyFlags as Has};
        let device = &self.device;
        let info = vk::BufferCreateInfo::default()
            .size(bytes)
            .usage(Usage::TRANSFER_SRC | Usage::TRANSFER_DST);
        let buffer = device.create_buffer(&info, None).ok()?;
        let mut mapped =
            MappedBuffer { device: device.clone(), buffer, memory: vk::DeviceMemory::null(), address: 0 };
        let needs = device.get_buffer_memory_requirements(buffer);
        let find = |wanted: Has| {
            let mut types = (0..).zip(self.types.memory_types_as_slice());
            types.find(|(index, kind)| {
                needs.memory_type_bits & (1 << index) != 0 && kind.property_flags.contains(wanted)
            })
        };
        let visible = Has::HOST_VISIBLE | Has::HOST_COHERENT;
        let (index, _) = find(visible | Has::HOST_CACHED).or(find(visible))?;
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index(index);
        mapped.memory = device.allocate_memory(&info, None).ok()?;
        device.bind_buffer_memory(buffer, mapped.memory, 0).ok()?;
        mapped.address =
            device.map_memory(mapped.memory, 0, vk::WHOLE_SIZE, Default::default()).ok()? as usize;
        Some(mapped)
    }

    /// Every lease must have come back.
    pub unsafe fn clear(&self) {
        lock(&self.free).clear();
        lock(&self.pools)
            .drain(..)
            .for_each(|pool| self.device.destroy_query_pool(pool, None));
    }
}

impl Lease {
    /// Its buffer, and where it starts there.
    pub fn buffer(&self) -> (vk::Buffer, u64) {
        (self.place.mapped.buffer, self.place.offset)
    }

    /// A block's pool, and its first query there.
    pub fn queries(&self) -> (vk::QueryPool, u32) {
        self.place.queries.unwrap_or_default()
    }

    fn start(&self) -> *mut u8 {
        (self.place.mapped.address + self.place.offset as usize) as *mut u8
    }

    /// The device must have finished with it.
    pub unsafe fn contents(&self) -> &[u8] {
        std::slice::from_raw_parts(self.start(), self.bytes as usize)
    }

    /// Zero until the device has passed [`Self::write_mark`].
    pub fn mark(&self) -> &AtomicU32 {
        // SAFETY: the word is aligned, and mapped for as long as the lease.
        unsafe { AtomicU32::from_ptr(self.start().add(self.bytes as usize).cast()) }
    }

    /// Has the device set the mark, once the host can see all that it wrote before.
    pub unsafe fn write_mark(&self, commands: vk::CommandBuffer, value: u32) {
        let device = &self.stock.device;
        let (buffer, offset) = self.buffer();
        let show = || {
            let stages = vk::PipelineStageFlags::TRANSFER;
            let access = vk::AccessFlags::TRANSFER_WRITE;
            let barrier = vk::MemoryBarrier::default()
                .src_access_mask(access)
                .dst_access_mask(access | vk::AccessFlags::HOST_READ);
            let after = stages | vk::PipelineStageFlags::HOST;
            device.cmd_pipeline_barrier(commands, stages, after, Default::default(), &[barrier], &[], &[]);
        };
        show();
        device.cmd_fill_buffer(commands, buffer, offset + self.bytes, 4, value);
        show();
    }

    /// Has the device copy it to a new lease, before something writes it again.
    pub unsafe fn twin(&self, commands: vk::CommandBuffer) -> Option<Self> {
        let stock = &self.stock;
        let device = &self.stock.device;
        let twin = if self.place.queries.is_some() { stock.block() } else { stock.room(self.bytes) }?;
        let [(from, src_offset), (to, dst_offset)] = [self.buffer(), twin.buffer()];
        barrier(device, commands, &[]);
        device.cmd_copy_buffer(
            commands,
            from,
            to,
            &[vk::BufferCopy { src_offset, dst_offset, size: self.bytes }],
        );
        barrier(device, commands, &[]);
        Some(twin)
    }
}

/// Makes every later command wait for every earlier one, and see what it wrote.
pub unsafe fn barrier(device: &ash::Device, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier]) {
    let all = vk::PipelineStageFlags::ALL_COMMANDS;
    let written = vk::AccessFlags::MEMORY_WRITE;
    let memory = vk::MemoryBarrier::default()
        .src_access_mask(written)
        .dst_access_mask(written | vk::AccessFlags::MEMORY_READ);
    device.cmd_pipeline_barrier(commands, all, all, Default::default(), &[memory], &[], images);
}

impl Drop for Lease {
    fn drop(&mut self) {
        match self.place.queries {
            Some(_) => lock(&self.stock.free).push(self.place.clone()),
            None => _ = self.stock.held.fetch_sub(self.bytes, Ordering::Relaxed),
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
