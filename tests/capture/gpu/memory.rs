//! Buffers and images, with their memory.

use ash::vk;

use super::Gpu;

#[derive(Clone, Copy)]
pub struct Buffer {
    pub raw: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: usize,
    count: usize,
}

impl Buffer {
    pub fn words(self) -> Vec<u32> {
        unsafe { std::slice::from_raw_parts(self.mapped as *const u32, self.count) }.to_vec()
    }

    pub fn part(self, offset: u64, range: u64) -> vk::DescriptorBufferInfo {
        vk::DescriptorBufferInfo { buffer: self.raw, offset, range }
    }

    pub fn whole(self) -> vk::DescriptorBufferInfo {
        self.part(0, vk::WHOLE_SIZE)
    }
}

impl Gpu {
    fn allocate(&self, needs: vk::MemoryRequirements, wanted: vk::MemoryPropertyFlags) -> vk::DeviceMemory {
        let suits = |&index: &u32| {
            needs.memory_type_bits & (1 << index) != 0
                && self.types.memory_types[index as usize].property_flags.contains(wanted)
        };
        let mut flags = vk::MemoryAllocateFlagsInfo::default().flags(vk::MemoryAllocateFlags::DEVICE_ADDRESS);
        let info = vk::MemoryAllocateInfo::default()
            .allocation_size(needs.size)
            .memory_type_index((0..32).find(suits).unwrap());
        self.keep(
            unsafe { self.device.allocate_memory(&info.push_next(&mut flags), None) },
            ash::Device::free_memory,
        )
    }

    /// It cannot be copied from.
    fn unbound(&self, count: usize) -> vk::Buffer {
        use vk::BufferUsageFlags as Usage;
        let usage = Usage::STORAGE_BUFFER
            | Usage::UNIFORM_BUFFER
            | Usage::UNIFORM_TEXEL_BUFFER
            | Usage::INDIRECT_BUFFER
            | Usage::VERTEX_BUFFER
            | Usage::INDEX_BUFFER
            | Usage::TRANSFER_DST
            | Usage::SHADER_DEVICE_ADDRESS;
        let info = vk::BufferCreateInfo::default().size(4 * count as u64).usage(usage);
        self.keep(unsafe { self.device.create_buffer(&info, None) }, ash::Device::destroy_buffer)
    }

    pub fn buffer(&self, words: impl IntoIterator<Item = u32>) -> Buffer {
        let words: Vec<_> = words.into_iter().collect();
        let raw = self.unbound(words.len());
        let visible = vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT;
        unsafe {
            let memory = self.allocate(self.device.get_buffer_memory_requirements(raw), visible);
            self.device.bind_buffer_memory(raw, memory, 0).unwrap();
            let mapped = self
                .device
                .map_memory(memory, 0, vk::WHOLE_SIZE, vk::MemoryMapFlags::default())
                .unwrap()
                .cast::<u32>();
            mapped.copy_from(words.as_ptr(), words.len());
            Buffer { raw, memory, mapped: mapped as usize, count: words.len() }
        }
    }

    /// Another buffer over some of its words.
    pub fn alias(&self, of: Buffer, first: usize, count: usize) -> Buffer {
        let raw = self.unbound(count);
        let info = vk::BindBufferMemoryInfo::default()
            .buffer(raw)
            .memory(of.memory)
            .memory_offset(4 * first as u64);
        unsafe { self.device.bind_buffer_memory2(&[info]) }.unwrap();
        Buffer { raw, mapped: of.mapped + 4 * first, count, ..of }
    }

    pub fn address(&self, buffer: Buffer) -> u64 {
        unsafe {
            self.device
                .get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer.raw))
        }
    }

    /// With memory of its own.
    pub fn image(&self, info: &vk::ImageCreateInfo) -> vk::Image {
        unsafe {
            let image = self.keep(self.device.create_image(info, None), ash::Device::destroy_image);
            let memory = self.allocate(
                self.device.get_image_memory_requirements(image),
                vk::MemoryPropertyFlags::default(),
            );
            self.device.bind_image_memory(image, memory, 0).unwrap();
            image
        }
    }
}
