//! Just enough of a Vulkan program to be captured.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use std::ffi::{CStr, CString};
use std::io::Write;
use std::process::{Command, Stdio};
use std::sync::Mutex;

use ash::{ext, khr, vk};

pub const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;
pub const STORAGE: vk::DescriptorType = vk::DescriptorType::STORAGE_BUFFER;

const COMPUTE_HEAD: &str = "#extension GL_EXT_buffer_reference : enable\nlayout(local_size_x = 64) in;\n";
const EXTENSIONS: [&CStr; 5] = [
    khr::push_descriptor::NAME,
    khr::pipeline_library::NAME,
    ext::graphics_pipeline_library::NAME,
    ext::image_sliced_view_of_3d::NAME,
    ext::pipeline_robustness::NAME,
];

#[derive(Default)]
pub struct Extras {
    pub is_robust: bool,
    pub has_address_commands: bool,
}

/// `VkPhysicalDeviceDeviceAddressCommandsFeaturesKHR`, which is newer than ash.
#[repr(C)]
struct AddressCommands {
    head: vk::BaseInStructure<'static>,
    is_enabled: vk::Bool32,
}

type Cleanup = Box<dyn FnOnce(&ash::Device) + Send>;

pub struct Gpu {
    pub device: ash::Device,
    pub queue: Mutex<vk::Queue>,
    pub push: khr::push_descriptor::Device,
    pub subgroup_size: u32,
    names: ext::debug_utils::Device,
    types: vk::PhysicalDeviceMemoryProperties,
    cleanups: Mutex<Vec<Cleanup>>,
    instance: ash::Instance,
    _entry: ash::Entry,
}

#[derive(Clone, Copy)]
pub struct Buffer {
    pub raw: vk::Buffer,
    memory: vk::DeviceMemory,
    mapped: usize,
    count: usize,
}

#[derive(Clone)]
pub struct Kernel {
    pub raw: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSetLayout>,
}

/// What a kernel has beside its source. Its set 0 is pushed.
#[derive(Default)]
pub struct Recipe<'a> {
    pub sets: &'a [&'a [vk::DescriptorSetLayoutBinding<'a>]],
    pub flags: vk::DescriptorBindingFlags,
    /// By id from 0.
    pub constants: &'a [u32],
    pub subgroup_size: Option<u32>,
    pub stage_flags: vk::PipelineShaderStageCreateFlags,
    pub robustness: vk::PipelineRobustnessBufferBehaviorEXT,
}

pub fn binding(number: u32, kind: vk::DescriptorType, count: u32) -> vk::DescriptorSetLayoutBinding<'static> {
    let binding = vk::DescriptorSetLayoutBinding::default().binding(number).descriptor_type(kind);
    binding.descriptor_count(count).stage_flags(vk::ShaderStageFlags::COMPUTE)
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
    pub fn open() -> Self {
        Self::open_with(Extras::default())
    }

    pub fn open_with(extras: Extras) -> Self {
        unsafe {
            let entry = ash::Entry::load().unwrap();
            let (application, extensions) = (
                vk::ApplicationInfo::default().api_version(vk::API_VERSION_1_3),
                [ext::debug_utils::NAME.as_ptr()],
            );
            let info = vk::InstanceCreateInfo::default()
                .application_info(&application)
                .enabled_extension_names(&extensions);
            let instance = entry.create_instance(&info, None).unwrap();
            let physical = instance.enumerate_physical_devices().unwrap()[0];
            let mut subgroups = vk::PhysicalDeviceSubgroupProperties::default();
            instance.get_physical_device_properties2(
                physical,
                &mut vk::PhysicalDeviceProperties2::default().push_next(&mut subgroups),
            );
            let (mut newer, mut newest) = (
                vk::PhysicalDeviceVulkan12Features::default(),
                vk::PhysicalDeviceVulkan13Features::default(),
            );
            let mut libraries = vk::PhysicalDeviceGraphicsPipelineLibraryFeaturesEXT::default();
            let mut slices = vk::PhysicalDeviceImageSlicedViewOf3DFeaturesEXT::default();
            let mut robustness = vk::PhysicalDevicePipelineRobustnessFeaturesEXT::default();
            let mut features = vk::PhysicalDeviceFeatures2::default()
                .push_next(&mut slices)
                .push_next(&mut robustness)
                .push_next(&mut libraries)
                .push_next(&mut newer)
                .push_next(&mut newest);
            instance.get_physical_device_features2(physical, &mut features);
            features.features.robust_buffer_access = extras.is_robust.into();
            let queues = [vk::DeviceQueueCreateInfo::default().queue_priorities(&[1.0])];
            let mut extensions = EXTENSIONS.map(CStr::as_ptr).to_vec();
            let mut info =
                vk::DeviceCreateInfo { p_next: (&raw const features).cast(), ..Default::default() };
            let s_type = vk::StructureType::from_raw(1_000_318_006);
            let head = vk::BaseInStructure { s_type, p_next: info.p_next.cast(), ..Default::default() };
            let address_commands = AddressCommands { head, is_enabled: vk::TRUE };
            if extras.has_address_commands {
                extensions.push(c"VK_KHR_device_address_commands".as_ptr());
                info.p_next = (&raw const address_commands).cast();
            }
            let device = instance
                .create_device(
                    physical,
                    &info.queue_create_infos(&queues).enabled_extension_names(&extensions),
                    None,
                )
                .unwrap();
            Self {
                queue: device.get_device_queue(0, 0).into(),
                push: khr::push_descriptor::Device::new(&instance, &device),
                subgroup_size: subgroups.subgroup_size,
                names: ext::debug_utils::Device::new(&instance, &device),
                types: instance.get_physical_device_memory_properties(physical),
                cleanups: Mutex::default(),
                device,
                instance,
                _entry: entry,
            }
        }
    }

    pub fn function(&self, name: &CStr) -> unsafe extern "system" fn() {
        unsafe { self.instance.get_device_proc_addr(self.device.handle(), name.as_ptr()) }.unwrap()
    }

    /// Destroys it with the device.
    pub fn keep<T: Copy + Send + 'static>(
        &self,
        made: ash::prelude::VkResult<T>,
        destroy: unsafe fn(&ash::Device, T, Option<&vk::AllocationCallbacks<'_>>),
    ) -> T {
        let made = made.unwrap();
        self.cleanups.lock().unwrap().push(Box::new(move |device| unsafe { destroy(device, made, None) }));
        made
    }

    pub fn allocate(
        &self,
        needs: vk::MemoryRequirements,
        wanted: vk::MemoryPropertyFlags,
    ) -> vk::DeviceMemory {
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
            | Usage::SHADER_DEVICE_ADDRESS;
        let info = vk::BufferCreateInfo::default().size(4 * count as u64).usage(usage);
        self.keep(unsafe { self.device.create_buffer(&info, None) }, ash::Device::destroy_buffer)
    }

    pub fn buffer(&self, words: impl IntoIterator<Item = u32>) -> Buffer {
        let words = Vec::from_iter(words);
        let (raw, visible) = (
            self.unbound(words.len()),
            vk::MemoryPropertyFlags::HOST_VISIBLE | vk::MemoryPropertyFlags::HOST_COHERENT,
        );
        unsafe {
            let memory = self.allocate(self.device.get_buffer_memory_requirements(raw), visible);
            self.device.bind_buffer_memory(raw, memory, 0).unwrap();
            let mapped =
                self.device.map_memory(memory, 0, vk::WHOLE_SIZE, Default::default()).unwrap().cast::<u32>();
            mapped.copy_from(words.as_ptr(), words.len());
            Buffer { raw, memory, mapped: mapped as usize, count: words.len() }
        }
    }

    /// Another buffer over some of its words.
    pub fn alias(&self, of: Buffer, first: usize, count: usize) -> Buffer {
        let raw = self.unbound(count);
        let info =
            vk::BindBufferMemoryInfo::default().buffer(raw).memory(of.memory).memory_offset(4 * first as u64);
        unsafe { self.device.bind_buffer_memory2(&[info]) }.unwrap();
        Buffer { raw, mapped: of.mapped + 4 * first, count, ..of }
    }

    pub fn address(&self, buffer: Buffer) -> u64 {
        unsafe {
            self.device.get_buffer_device_address(&vk::BufferDeviceAddressInfo::default().buffer(buffer.raw))
        }
    }

    /// `source` is GLSL with workgroups of 64.
    pub fn kernel(&self, name: &str, source: &str, recipe: Recipe) -> Kernel {
        let set = |(number, bindings): (usize, &&[vk::DescriptorSetLayoutBinding])| {
            let flags = vec![if number == 0 { Default::default() } else { recipe.flags }; bindings.len()];
            let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
            let pushed = if number == 0 {
                vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR
            } else {
                Default::default()
            };
            let info = vk::DescriptorSetLayoutCreateInfo::default()
                .flags(pushed)
                .bindings(bindings)
                .push_next(&mut flags);
            self.keep(
                unsafe { self.device.create_descriptor_set_layout(&info, None) },
                ash::Device::destroy_descriptor_set_layout,
            )
        };
        let sets = Vec::from_iter(recipe.sets.iter().enumerate().map(set));
        let ranges = [vk::PushConstantRange::default().stage_flags(vk::ShaderStageFlags::COMPUTE).size(128)];
        let info = vk::PipelineLayoutCreateInfo::default().set_layouts(&sets).push_constant_ranges(&ranges);
        let layout = self.keep(
            unsafe { self.device.create_pipeline_layout(&info, None) },
            ash::Device::destroy_pipeline_layout,
        );
        let entries = (0..recipe.constants.len() as u32).map(|constant_id| vk::SpecializationMapEntry {
            constant_id,
            offset: 4 * constant_id,
            size: 4,
        });
        let (entries, code) = (Vec::from_iter(entries), compile("compute", &[COMPUTE_HEAD, source].concat()));
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::cast_slice(recipe.constants));
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        unsafe {
            let module = self
                .device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
                .unwrap();
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let mut stage = stage.specialization_info(&constants).flags(recipe.stage_flags);
            if let Some(required) = recipe.subgroup_size {
                size.required_subgroup_size = required;
                stage = stage.push_next(&mut size);
            }
            let mut robustness = vk::PipelineRobustnessCreateInfoEXT::default()
                .storage_buffers(recipe.robustness)
                .uniform_buffers(recipe.robustness);
            let made = self.device.create_compute_pipelines(
                Default::default(),
                &[vk::ComputePipelineCreateInfo::default()
                    .stage(stage)
                    .layout(layout)
                    .push_next(&mut robustness)],
                None,
            );
            let raw = self.keep(Ok(made.unwrap()[0]), ash::Device::destroy_pipeline);
            self.device.destroy_shader_module(module, None);
            self.name(raw, &CString::new(name).unwrap());
            Kernel { raw, layout, sets }
        }
    }

    pub fn name(&self, object: impl vk::Handle, name: &CStr) {
        let info = vk::DebugUtilsObjectNameInfoEXT::default().object_handle(object).object_name(name);
        unsafe { self.names.set_debug_utils_object_name(&info) }.unwrap();
    }

    /// Adds its constant to each word of one buffer.
    pub fn adder(&self, name: &str, step: u32) -> Kernel {
        let source = "layout(constant_id = 0) const uint STEP = 0;
            layout(binding = 0) buffer Words { uint words[]; };
            void main() { words[gl_GlobalInvocationID.x] += STEP; }";
        self.kernel(
            name,
            source,
            Recipe { sets: &[&[binding(0, STORAGE, 1)]], constants: &[step], ..Recipe::default() },
        )
    }

    pub fn set(&self, layout: vk::DescriptorSetLayout) -> vk::DescriptorSet {
        let kinds =
            (0..10).map(vk::DescriptorType::from_raw).chain([vk::DescriptorType::INLINE_UNIFORM_BLOCK]);
        let sizes = Vec::from_iter(kinds.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 64 }));
        let mut inline =
            vk::DescriptorPoolInlineUniformBlockCreateInfo::default().max_inline_uniform_block_bindings(1);
        let info =
            vk::DescriptorPoolCreateInfo::default().max_sets(1).pool_sizes(&sizes).push_next(&mut inline);
        let pool = self.keep(
            unsafe { self.device.create_descriptor_pool(&info, None) },
            ash::Device::destroy_descriptor_pool,
        );
        unsafe {
            self.device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default().descriptor_pool(pool).set_layouts(&[layout]),
            )
        }
        .unwrap()[0]
    }

    /// With a pool of its own.
    pub fn commands(&self, level: vk::CommandBufferLevel) -> vk::CommandBuffer {
        let info =
            vk::CommandPoolCreateInfo::default().flags(vk::CommandPoolCreateFlags::RESET_COMMAND_BUFFER);
        let pool = self
            .keep(unsafe { self.device.create_command_pool(&info, None) }, ash::Device::destroy_command_pool);
        let info =
            vk::CommandBufferAllocateInfo::default().command_pool(pool).level(level).command_buffer_count(1);
        unsafe { self.device.allocate_command_buffers(&info) }.unwrap()[0]
    }

    pub fn record(
        &self,
        commands: vk::CommandBuffer,
        usage: vk::CommandBufferUsageFlags,
        fill: impl FnOnce(vk::CommandBuffer),
    ) -> vk::CommandBuffer {
        let inherited = vk::CommandBufferInheritanceInfo::default();
        unsafe {
            self.device
                .begin_command_buffer(
                    commands,
                    &vk::CommandBufferBeginInfo::default().flags(usage).inheritance_info(&inherited),
                )
                .unwrap();
            fill(commands);
            self.device.end_command_buffer(commands).unwrap();
        }
        commands
    }

    /// Binds it, and pushes these storage buffers from binding 0 on.
    pub fn bind(&self, commands: vk::CommandBuffer, kernel: &Kernel, buffers: &[vk::DescriptorBufferInfo]) {
        unsafe { self.device.cmd_bind_pipeline(commands, COMPUTE, kernel.raw) };
        for (number, buffer) in (0..).zip(buffers.chunks(1)) {
            let write = vk::WriteDescriptorSet::default()
                .dst_binding(number)
                .descriptor_type(STORAGE)
                .buffer_info(buffer);
            unsafe { self.push.cmd_push_descriptor_set(commands, COMPUTE, kernel.layout, 0, &[write]) };
        }
    }

    pub fn barrier(&self, commands: vk::CommandBuffer, images: &[vk::ImageMemoryBarrier]) {
        let (all, written) = (vk::PipelineStageFlags::ALL_COMMANDS, vk::AccessFlags::MEMORY_WRITE);
        let memory = vk::MemoryBarrier::default()
            .src_access_mask(written)
            .dst_access_mask(written | vk::AccessFlags::MEMORY_READ);
        unsafe {
            self.device.cmd_pipeline_barrier(
                commands,
                all,
                all | vk::PipelineStageFlags::HOST,
                Default::default(),
                &[memory],
                &[],
                images,
            )
        };
    }

    /// One workgroup, and then a barrier.
    pub fn dispatch(&self, commands: vk::CommandBuffer) {
        unsafe { self.device.cmd_dispatch(commands, 1, 1, 1) };
        self.barrier(commands, &[]);
    }

    pub fn submit(&self, buffers: &[vk::CommandBuffer]) {
        unsafe {
            self.device.queue_submit(
                *self.queue.lock().unwrap(),
                &[vk::SubmitInfo::default().command_buffers(buffers)],
                Default::default(),
            )
        }
        .unwrap();
    }

    pub fn wait(&self) {
        unsafe { self.device.queue_wait_idle(*self.queue.lock().unwrap()) }.unwrap();
    }

    /// Records, submits and waits.
    pub fn run(&self, fill: impl FnOnce(vk::CommandBuffer)) {
        self.submit(&[self.record(
            self.commands(vk::CommandBufferLevel::PRIMARY),
            vk::CommandBufferUsageFlags::ONE_TIME_SUBMIT,
            fill,
        )]);
        self.wait();
    }

    /// Runs an adder so many times, and returns its buffer.
    pub fn add(&self, name: &str, step: u32, times: u32) -> Buffer {
        let (kernel, words) = (self.adder(name, step), self.buffer([0; 64]));
        self.run(|commands| {
            self.bind(commands, &kernel, &[words.whole()]);
            (0..times).for_each(|_| self.dispatch(commands));
        });
        words
    }
}

impl Drop for Gpu {
    fn drop(&mut self) {
        self.cleanups.get_mut().unwrap().drain(..).rev().for_each(|cleanup| cleanup(&self.device));
        unsafe {
            self.device.destroy_device(None);
            self.instance.destroy_instance(None);
        }
    }
}

pub fn compile(stage: &str, source: &str) -> Vec<u32> {
    let mut glslc = Command::new("glslc");
    glslc.args([&format!("-fshader-stage={stage}"), "--target-env=vulkan1.2", "-", "-o", "-"]);
    let glslc = glslc.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    glslc.stdin.as_ref().unwrap().write_all(["#version 460\n", source].concat().as_bytes()).unwrap();
    let output = glslc.wait_with_output().unwrap();
    assert!(output.status.success());
    bytemuck::pod_collect_to_vec(&output.stdout)
}
