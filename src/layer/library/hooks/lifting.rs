//! The hooks that only a capture with `--lift` has: resources, descriptors and what is bound.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, CommandBuffer, Device, PipelineLayout};

use super::super::bindings::Bindings;
use super::super::chain::{self, ChainCopy};
use super::super::descriptors::Descriptors;
use super::super::holds::KeepAlive;
use super::super::resources::copyable_buffer;
use super::super::support::{guard, lock, slice};
use super::call::{HookCall, hooks, then};

type Allocator = *const c_void;
type Callbacks = vk::AllocationCallbacks<'static>;
type TemplateHandle = vk::DescriptorUpdateTemplate;

const COMPUTE: vk::PipelineBindPoint = vk::PipelineBindPoint::COMPUTE;

hooks! {
    "vkCreateBuffer" (device: Device, info: *const vk::BufferCreateInfo, allocator: Allocator, made: *mut vk::Buffer)
        -> vk::Result => |call| {
        let mut copies = ChainCopy::default();
        let info = copyable_buffer(*info, &mut copies);
        then((call.next)(device, &info, allocator, made), || lock(&call.watch.resources).add_buffer(*made, &info))
    };
    "vkGetDeviceBufferMemoryRequirements" | "vkGetDeviceBufferMemoryRequirementsKHR"
        (device: Device, query: *const vk::DeviceBufferMemoryRequirements, needs: *mut c_void) => |call| {
        let mut copies = ChainCopy::default();
        (call.next)(device, &(*query).create_info(&copyable_buffer(*(*query).p_create_info, &mut copies)), needs);
    };
    "vkDestroyBuffer" (device: Device, buffer: vk::Buffer, allocator: Option<&Callbacks>) => |call| {
        let hold = guard(|| lock(&call.watch.resources).remove_buffer(buffer));
        destroy(hold, call.next, device, buffer, allocator);
    };
    "vkFreeMemory" (device: Device, memory: vk::DeviceMemory, allocator: Option<&Callbacks>) => |call| {
        let hold = guard(|| lock(&call.watch.resources).remove_memory(memory));
        destroy(hold, call.next, device, memory, allocator);
    };
    "vkBindBufferMemory" (device: Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) -> vk::Result
        => |call| call.after(|watch| lock(&watch.resources).bind_memory(buffer, memory, offset));
    "vkBindBufferMemory2" | "vkBindBufferMemory2KHR" (device: Device, count: u32, infos: *const vk::BindBufferMemoryInfo)
        -> vk::Result => |call| call.after(|watch| for info in slice(infos, count) {
            lock(&watch.resources).bind_memory(info.buffer, info.memory, info.memory_offset);
        });
    "vkGetBufferDeviceAddress" | "vkGetBufferDeviceAddressKHR" | "vkGetBufferDeviceAddressEXT"
        (device: Device, info: &vk::BufferDeviceAddressInfo) -> u64 => |call| {
        let address = (call.pass)();
        then((), || lock(&call.watch.resources).set_address(info.buffer, address));
        address
    };
    "vkCreateBufferView" (device: Device, info: &vk::BufferViewCreateInfo, allocator: Allocator, made: *mut vk::BufferView)
        -> vk::Result
        => |call| call.after(|watch| lock(&watch.resources).texels.insert(*made, (info.buffer, info.offset, info.range, info.format)));
    "vkDestroyBufferView" (device: Device, view: vk::BufferView, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.resources).texels.remove(&view));

    "vkCreateImage" (device: Device, given: *const vk::ImageCreateInfo, allocator: Allocator, made: *mut vk::Image)
        -> vk::Result => |call| {
        let info = call.watch.copyable_image(*given);
        then((call.next)(device, &info, allocator, made), || lock(&call.watch.resources).add_image(*made, &info, (*given).usage))
    };
    "vkGetDeviceImageMemoryRequirements" | "vkGetDeviceImageMemoryRequirementsKHR"
        (device: Device, query: *const vk::DeviceImageMemoryRequirements, needs: *mut c_void)
        => |call| (call.next)(device, &(*query).create_info(&call.watch.copyable_image(*(*query).p_create_info)), needs);
    "vkDestroyImage" (device: Device, image: vk::Image, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.resources).images.remove(&image));
    // A view keeps the usage that the program expects of it, which a framebuffer with no images has to match.
    "vkCreateImageView" (device: Device, given: *const vk::ImageViewCreateInfo, allocator: Allocator, made: *mut vk::ImageView)
        -> vk::Result => |call| {
        let (mut info, mut usage) = (*given, vk::ImageViewUsageCreateInfo::default());
        let own = guard(|| lock(&call.watch.resources).own_usage(info.image));
        if let Some(own) = own.filter(|_| chain::find::<vk::ImageViewUsageCreateInfo>(info.p_next).is_none()) {
            (usage.usage, usage.p_next) = (own, info.p_next);
            info.p_next = (&raw const usage).cast();
        }
        then((call.next)(device, &info, allocator, made), || lock(&call.watch.resources).add_view(*made, &info))
    };
    "vkDestroyImageView" (device: Device, view: vk::ImageView, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.resources).views.remove(&view));
    "vkCreateSampler" (device: Device, info: &vk::SamplerCreateInfo, allocator: Allocator, made: *mut vk::Sampler) -> vk::Result
        => |call| call.after(|watch| lock(&watch.resources).add_sampler(*made, info));
    "vkDestroySampler" (device: Device, sampler: vk::Sampler, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.resources).samplers.remove(&sampler));

    "vkCreateDescriptorSetLayout"
        (device: Device, info: &vk::DescriptorSetLayoutCreateInfo, allocator: Allocator, made: *mut vk::DescriptorSetLayout)
        -> vk::Result => |call| call.after(|watch| lock(&watch.descriptors).add_layout(*made, info));
    "vkDestroyDescriptorSetLayout" (device: Device, layout: vk::DescriptorSetLayout, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.descriptors).layouts.remove(&layout));
    "vkCreatePipelineLayout" (device: Device, info: &vk::PipelineLayoutCreateInfo, allocator: Allocator, made: *mut PipelineLayout)
        -> vk::Result => |call| call.after(|watch| lock(&watch.descriptors).add_pipeline_layout(*made, info));
    "vkDestroyPipelineLayout" (device: Device, layout: PipelineLayout, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.descriptors).pipeline_layouts.remove(&layout));
    "vkCreateDescriptorUpdateTemplate" | "vkCreateDescriptorUpdateTemplateKHR"
        (device: Device, info: &vk::DescriptorUpdateTemplateCreateInfo, allocator: Allocator, made: *mut TemplateHandle)
        -> vk::Result => |call| call.after(|watch| lock(&watch.descriptors).add_template(*made, info));
    "vkDestroyDescriptorUpdateTemplate" | "vkDestroyDescriptorUpdateTemplateKHR" (device: Device, template: TemplateHandle, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.descriptors).templates.remove(&template));
    "vkAllocateDescriptorSets" (device: Device, info: &vk::DescriptorSetAllocateInfo, made: *mut vk::DescriptorSet) -> vk::Result
        => |call| call.after(|watch| lock(&watch.descriptors).add_sets(info, made));
    "vkFreeDescriptorSets" (device: Device, pool: vk::DescriptorPool, count: u32, sets: *const vk::DescriptorSet) -> vk::Result
        => |call| call.before(|watch| lock(&watch.descriptors).free_sets(pool, slice(sets, count)));
    "vkResetDescriptorPool" (device: Device, pool: vk::DescriptorPool, flags: u32) -> vk::Result
        => |call| call.before(|watch| lock(&watch.descriptors).empty_pool(pool));
    "vkDestroyDescriptorPool" (device: Device, pool: vk::DescriptorPool, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.descriptors).empty_pool(pool));
    "vkUpdateDescriptorSets"
        (device: Device, written: u32, writes: *const vk::WriteDescriptorSet, copied: u32, copies: *const vk::CopyDescriptorSet)
        => |call| call.after(|watch| lock(&watch.descriptors).update(slice(writes, written), slice(copies, copied)));
    "vkUpdateDescriptorSetWithTemplate" | "vkUpdateDescriptorSetWithTemplateKHR"
        (device: Device, set: vk::DescriptorSet, template: TemplateHandle, data: *const c_void)
        => |call| call.after(|watch| lock(&watch.descriptors).apply(set, template, data));

    "vkCmdBindDescriptorSets" (
        commands: CommandBuffer, point: vk::PipelineBindPoint, layout: PipelineLayout, first: u32, count: u32,
        sets: *const vk::DescriptorSet, moved: u32, offsets: *const u32
    ) => |call| bind(call, commands, point == COMPUTE, |bound, known| {
        bound.bind(known, first, slice(sets, count), slice(offsets, moved));
    });
    "vkCmdBindDescriptorSets2" | "vkCmdBindDescriptorSets2KHR" (commands: CommandBuffer, info: &vk::BindDescriptorSetsInfoKHR)
        => |call| bind(call, commands, has_compute(info.stage_flags), |bound, known| {
            let offsets = slice(info.p_dynamic_offsets, info.dynamic_offset_count);
            bound.bind(known, info.first_set, slice(info.p_descriptor_sets, info.descriptor_set_count), offsets);
        });
    "vkCmdPushDescriptorSet" | "vkCmdPushDescriptorSetKHR" (
        commands: CommandBuffer, point: vk::PipelineBindPoint, layout: PipelineLayout, set: u32, count: u32,
        writes: *const vk::WriteDescriptorSet
    ) => |call| bind(call, commands, point == COMPUTE, |bound, known| bound.push(known, layout, set, slice(writes, count)));
    "vkCmdPushDescriptorSet2" | "vkCmdPushDescriptorSet2KHR" (commands: CommandBuffer, info: &vk::PushDescriptorSetInfoKHR)
        => |call| bind(call, commands, has_compute(info.stage_flags), |bound, known| {
            bound.push(known, info.layout, info.set, slice(info.p_descriptor_writes, info.descriptor_write_count));
        });
    "vkCmdPushDescriptorSetWithTemplate" | "vkCmdPushDescriptorSetWithTemplateKHR"
        (commands: CommandBuffer, template: TemplateHandle, layout: PipelineLayout, set: u32, data: *const c_void)
        => |call| bind(call, commands, true, |bound, known| bound.push_template(known, template, (layout, set), data));
    "vkCmdPushDescriptorSetWithTemplate2" | "vkCmdPushDescriptorSetWithTemplate2KHR"
        (commands: CommandBuffer, info: &vk::PushDescriptorSetWithTemplateInfoKHR)
        => |call| bind(call, commands, true, |bound, known| {
            bound.push_template(known, info.descriptor_update_template, (info.layout, info.set), info.p_data);
        });
    "vkCmdPushConstants"
        (commands: CommandBuffer, layout: PipelineLayout, stages: vk::ShaderStageFlags, offset: u32, size: u32, values: *const u8)
        => |call| bind(call, commands, has_compute(stages), |bound, _| bound.set_push_constants(offset, slice(values, size)));
    "vkCmdPushConstants2" | "vkCmdPushConstants2KHR" (commands: CommandBuffer, info: &vk::PushConstantsInfoKHR)
        => |call| bind(call, commands, has_compute(info.stage_flags), |bound, _| {
            bound.set_push_constants(info.offset, slice(info.p_values.cast(), info.size));
        });
}

/// Destroys an object now, or else when its hold ends.
unsafe fn destroy<T: Copy + Send + Sync + 'static>(
    hold: Option<Arc<KeepAlive>>,
    next: unsafe extern "system" fn(Device, T, Option<&Callbacks>),
    device: Device,
    object: T,
    allocator: Option<&Callbacks>,
) {
    let allocator = allocator.copied();
    let destroy = move || next(device, object, allocator.as_ref());
    match hold {
        Some(hold) => hold.when_dropped(destroy),
        None => destroy(),
    }
}

fn has_compute(stages: vk::ShaderStageFlags) -> bool {
    stages.contains(vk::ShaderStageFlags::COMPUTE)
}

fn bind<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    is_for_dispatches: bool,
    work: impl FnOnce(&mut Bindings, &Descriptors),
) {
    call.record(commands, |watch, recording| {
        is_for_dispatches.then(|| work(&mut recording.bindings, &lock(&watch.descriptors)))
    });
}
