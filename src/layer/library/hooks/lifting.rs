//! The hooks that only a capture with `--lift` has. They follow resources, descriptors and what is bound.

use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, CommandBuffer, Device, PipelineLayout};

use super::super::chain::{self, ChainCopy};
use super::super::lifting::bindings::Bindings;
use super::super::lifting::descriptors::Descriptors;
use super::super::lifting::keep_alive::KeepAlive;
use super::super::lifting::resources::{TexelView, copyable_buffer};
use super::super::lifting::samples::SetBind;
use super::super::next::HookLevel;
use super::super::recording::Recording;
use super::super::support::{guard, lock, slice};
use super::call::{Allocator, HookCall, hooks, on_success};

const LEVEL: HookLevel = HookLevel::Lifting;

type Callbacks = vk::AllocationCallbacks<'static>;
type TemplateHandle = vk::DescriptorUpdateTemplate;

hooks! {
    "vkCreateBuffer" (
        device: Device, info: *const vk::BufferCreateInfo, allocator: Allocator, created: *mut vk::Buffer
    ) -> vk::Result
        => |call| {
            let mut copies = ChainCopy::default();
            let info = copyable_buffer(*info, &mut copies);
            let result = (call.next)(device, &info, allocator, created);
            on_success(result, || lock(&call.state.resources).add_buffer(*created, &info))
        };
    "vkGetDeviceBufferMemoryRequirements" | "vkGetDeviceBufferMemoryRequirementsKHR"
        (device: Device, query: *const vk::DeviceBufferMemoryRequirements, requirements: *mut c_void)
        => |call| {
            let mut copies = ChainCopy::default();
            let info = copyable_buffer(*(*query).p_create_info, &mut copies);
            (call.next)(device, &(*query).create_info(&info), requirements);
        };
    "vkDestroyBuffer" (device: Device, buffer: vk::Buffer, allocator: Option<&Callbacks>)
        => |call| {
            let keep_alive = guard(|| lock(&call.state.resources).remove_buffer(buffer));
            destroy(keep_alive, call.next, device, buffer, allocator);
        };
    "vkFreeMemory" (device: Device, memory: vk::DeviceMemory, allocator: Option<&Callbacks>)
        => |call| {
            let keep_alive = guard(|| lock(&call.state.resources).remove_memory(memory));
            destroy(keep_alive, call.next, device, memory, allocator);
        };
    "vkBindBufferMemory" (device: Device, buffer: vk::Buffer, memory: vk::DeviceMemory, offset: u64) -> vk::Result
        => |call| call.after(|state| lock(&state.resources).bind_memory(buffer, memory, offset));
    "vkBindBufferMemory2" | "vkBindBufferMemory2KHR"
        (device: Device, count: u32, infos: *const vk::BindBufferMemoryInfo) -> vk::Result
        => |call| call.after(|state| for info in slice(infos, count) {
            lock(&state.resources).bind_memory(info.buffer, info.memory, info.memory_offset);
        });
    "vkGetBufferDeviceAddress" | "vkGetBufferDeviceAddressKHR" | "vkGetBufferDeviceAddressEXT"
        (device: Device, info: &vk::BufferDeviceAddressInfo) -> u64
        => |call| {
            let address = (call.forward)();
            on_success((), || lock(&call.state.resources).set_address(info.buffer, address));
            address
        };
    "vkCreateBufferView" (
        device: Device, info: &vk::BufferViewCreateInfo, allocator: Allocator, created: *mut vk::BufferView
    ) -> vk::Result
        => |call| call.after(|state| {
            let view = TexelView { buffer: info.buffer, offset: info.offset, range: info.range, format: info.format };
            lock(&state.resources).texel_views.insert(*created, view);
        });
    "vkDestroyBufferView" (device: Device, view: vk::BufferView, allocator: Allocator)
        => |call| call.before(|state| lock(&state.resources).texel_views.remove(&view));

    "vkCreateImage" (
        device: Device, given: *const vk::ImageCreateInfo, allocator: Allocator, created: *mut vk::Image
    ) -> vk::Result
        => |call| {
            let info = call.state.copyable_image(*given);
            let result = (call.next)(device, &info, allocator, created);
            on_success(result, || lock(&call.state.resources).add_image(*created, &info, call.state.lasting((*given).usage)))
        };
    "vkGetDeviceImageMemoryRequirements" | "vkGetDeviceImageMemoryRequirementsKHR"
        (device: Device, query: *const vk::DeviceImageMemoryRequirements, requirements: *mut c_void)
        => |call| {
            let info = call.state.copyable_image(*(*query).p_create_info);
            (call.next)(device, &(*query).create_info(&info), requirements);
        };
    "vkDestroyImage" (device: Device, image: vk::Image, allocator: Allocator)
        => |call| call.before(|state| lock(&state.resources).images.remove(&image));
    // A view would inherit the usage that the layer added to its image. It is given the program's original usage
    // instead, because an imageless framebuffer has to match that.
    "vkCreateImageView" (
        device: Device, given: *const vk::ImageViewCreateInfo, allocator: Allocator, created: *mut vk::ImageView
    ) -> vk::Result
        => |call| {
            let mut info = *given;
            let mut usage_info = vk::ImageViewUsageCreateInfo::default();
            let mut copies = ChainCopy::default();
            copies.edit(&mut info.p_next, |own: &mut vk::ImageViewUsageCreateInfo| {
                own.usage = call.state.lasting(own.usage);
            });
            let original_usage = guard(|| lock(&call.state.resources).original_usage(info.image));
            if let Some(original_usage) = original_usage
                && chain::find::<vk::ImageViewUsageCreateInfo>(info.p_next).is_none()
            {
                usage_info.usage = original_usage;
                usage_info.p_next = info.p_next;
                info.p_next = (&raw const usage_info).cast();
            }
            let result = (call.next)(device, &info, allocator, created);
            on_success(result, || lock(&call.state.resources).add_view(*created, &info))
        };
    "vkDestroyImageView" (device: Device, view: vk::ImageView, allocator: Allocator)
        => |call| call.before(|state| lock(&state.resources).views.remove(&view));
    "vkCreateSampler" (
        device: Device, info: &vk::SamplerCreateInfo, allocator: Allocator, created: *mut vk::Sampler
    ) -> vk::Result
        => |call| call.after(|state| lock(&state.resources).add_sampler(*created, info));
    "vkDestroySampler" (device: Device, sampler: vk::Sampler, allocator: Allocator)
        => |call| call.before(|state| lock(&state.resources).samplers.remove(&sampler));

    "vkCreateDescriptorSetLayout" (
        device: Device, info: &vk::DescriptorSetLayoutCreateInfo, allocator: Allocator,
        created: *mut vk::DescriptorSetLayout
    ) -> vk::Result
        => |call| call.after(|state| lock(&state.descriptors).add_layout(*created, info));
    "vkDestroyDescriptorSetLayout" (device: Device, layout: vk::DescriptorSetLayout, allocator: Allocator)
        => |call| call.before(|state| lock(&state.descriptors).layouts.remove(&layout));
    "vkCreatePipelineLayout" (
        device: Device, info: &vk::PipelineLayoutCreateInfo, allocator: Allocator, created: *mut PipelineLayout
    ) -> vk::Result
        => |call| call.after(|state| lock(&state.descriptors).add_pipeline_layout(*created, info));
    "vkDestroyPipelineLayout" (device: Device, layout: PipelineLayout, allocator: Allocator)
        => |call| call.before(|state| lock(&state.descriptors).pipeline_layouts.remove(&layout));
    "vkCreateDescriptorUpdateTemplate" | "vkCreateDescriptorUpdateTemplateKHR" (
        device: Device, info: &vk::DescriptorUpdateTemplateCreateInfo, allocator: Allocator,
        created: *mut TemplateHandle
    ) -> vk::Result
        => |call| call.after(|state| lock(&state.descriptors).add_template(*created, info));
    "vkDestroyDescriptorUpdateTemplate" | "vkDestroyDescriptorUpdateTemplateKHR"
        (device: Device, template: TemplateHandle, allocator: Allocator)
        => |call| call.before(|state| lock(&state.descriptors).templates.remove(&template));
    "vkAllocateDescriptorSets"
        (device: Device, info: &vk::DescriptorSetAllocateInfo, created: *mut vk::DescriptorSet) -> vk::Result
        => |call| call.after(|state| lock(&state.descriptors).add_sets(info, created));
    "vkFreeDescriptorSets"
        (device: Device, pool: vk::DescriptorPool, count: u32, sets: *const vk::DescriptorSet) -> vk::Result
        => |call| call.before(|state| lock(&state.descriptors).free_sets(pool, slice(sets, count)));
    "vkResetDescriptorPool" (device: Device, pool: vk::DescriptorPool, flags: u32) -> vk::Result
        => |call| call.before(|state| lock(&state.descriptors).empty_pool(pool));
    "vkDestroyDescriptorPool" (device: Device, pool: vk::DescriptorPool, allocator: Allocator)
        => |call| call.before(|state| lock(&state.descriptors).empty_pool(pool));
    "vkUpdateDescriptorSets" (
        device: Device, write_count: u32, writes: *const vk::WriteDescriptorSet, copy_count: u32,
        copies: *const vk::CopyDescriptorSet
    )
        => |call| call.after(|state| {
            lock(&state.descriptors).update(slice(writes, write_count), slice(copies, copy_count));
        });
    "vkUpdateDescriptorSetWithTemplate" | "vkUpdateDescriptorSetWithTemplateKHR"
        (device: Device, set: vk::DescriptorSet, template: TemplateHandle, data: *const c_void)
        => |call| call.after(|state| lock(&state.descriptors).update_with_template(set, template, data));

    "vkCmdBindDescriptorSets" (
        commands: CommandBuffer, point: vk::PipelineBindPoint, layout: PipelineLayout, first: u32, count: u32,
        sets: *const vk::DescriptorSet, offset_count: u32, offsets: *const u32
    )
        => |call| bind_sets(call, commands, stages_at(point), SetBind {
            layout,
            first,
            sets: slice(sets, count).into(),
            offsets: slice(offsets, offset_count).into(),
        });
    "vkCmdBindDescriptorSets2" | "vkCmdBindDescriptorSets2KHR"
        (commands: CommandBuffer, info: &vk::BindDescriptorSetsInfoKHR)
        => |call| bind_sets(call, commands, info.stage_flags, SetBind {
            layout: info.layout,
            first: info.first_set,
            sets: slice(info.p_descriptor_sets, info.descriptor_set_count).into(),
            offsets: slice(info.p_dynamic_offsets, info.dynamic_offset_count).into(),
        });
    "vkCmdBindDescriptorBuffersEXT" (commands: CommandBuffer, count: u32, infos: *const c_void)
        => |call| call.follow(commands, |_, lifting| lifting.compute_binds.is_incomplete = true);
    "vkCmdBindResourceHeapEXT" | "vkCmdBindSamplerHeapEXT" (commands: CommandBuffer, info: *const c_void)
        => |call| call.follow(commands, |_, lifting| lifting.compute_binds.is_incomplete = true);
    "vkCmdPushDescriptorSet" | "vkCmdPushDescriptorSetKHR" (
        commands: CommandBuffer, point: vk::PipelineBindPoint, layout: PipelineLayout, set: u32, count: u32,
        writes: *const vk::WriteDescriptorSet
    )
        => |call| bind(call, commands, stages_at(point), |bindings, descriptors| {
            bindings.push(descriptors, layout, set, slice(writes, count));
        });
    "vkCmdPushDescriptorSet2" | "vkCmdPushDescriptorSet2KHR"
        (commands: CommandBuffer, info: &vk::PushDescriptorSetInfoKHR)
        => |call| bind(call, commands, info.stage_flags, |bindings, descriptors| {
            let writes = slice(info.p_descriptor_writes, info.descriptor_write_count);
            bindings.push(descriptors, info.layout, info.set, writes);
        });
    "vkCmdPushDescriptorSetWithTemplate" | "vkCmdPushDescriptorSetWithTemplateKHR"
        (commands: CommandBuffer, template: TemplateHandle, layout: PipelineLayout, set: u32, data: *const c_void)
        => |call| push_template(call, commands, template, layout, set, data);
    "vkCmdPushDescriptorSetWithTemplate2" | "vkCmdPushDescriptorSetWithTemplate2KHR"
        (commands: CommandBuffer, info: &vk::PushDescriptorSetWithTemplateInfoKHR)
        => |call| push_template(call, commands, info.descriptor_update_template, info.layout, info.set, info.p_data);
    "vkCmdPushConstants" (
        commands: CommandBuffer, layout: PipelineLayout, stages: vk::ShaderStageFlags, offset: u32, size: u32,
        values: *const u8
    )
        => |call| bind(call, commands, stages, |bindings, _| {
            bindings.set_push_constants(offset, slice(values, size));
        });
    "vkCmdPushConstants2" | "vkCmdPushConstants2KHR" (commands: CommandBuffer, info: &vk::PushConstantsInfoKHR)
        => |call| bind(call, commands, info.stage_flags, |bindings, _| {
            bindings.set_push_constants(info.offset, slice(info.p_values.cast(), info.size));
        });
}

/// Destroys an object at once, or defers that until its [`KeepAlive`] is dropped.
unsafe fn destroy<T: Copy + Send + Sync + 'static>(
    keep_alive: Option<Arc<KeepAlive>>,
    next: unsafe extern "system" fn(Device, T, Option<&Callbacks>),
    device: Device,
    object: T,
    allocator: Option<&Callbacks>,
) {
    let allocator = allocator.copied();
    let destroy = move || next(device, object, allocator.as_ref());
    match keep_alive {
        Some(keep_alive) => keep_alive.when_dropped(destroy),
        None => destroy(),
    }
}

/// The stages that run from a bind point, as far as they can be lifted.
fn stages_at(point: vk::PipelineBindPoint) -> vk::ShaderStageFlags {
    match point {
        vk::PipelineBindPoint::COMPUTE => vk::ShaderStageFlags::COMPUTE,
        vk::PipelineBindPoint::GRAPHICS => vk::ShaderStageFlags::ALL_GRAPHICS,
        _ => vk::ShaderStageFlags::empty(),
    }
}

/// Runs `work` on a command buffer's bindings at each bind point that has one of `stages`, and passes the command on.
fn bind<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    stages: vk::ShaderStageFlags,
    work: impl Fn(&mut Bindings, &Descriptors),
) {
    call.follow(commands, |state, lifting| {
        let descriptors = lock(&state.descriptors);
        if stages.contains(vk::ShaderStageFlags::COMPUTE) {
            work(&mut lifting.compute, &descriptors);
            lifting.compute_binds.is_incomplete |= lifting.compute.has_pushed_set();
        }
        if stages.intersects(vk::ShaderStageFlags::ALL_GRAPHICS) {
            work(&mut lifting.graphics, &descriptors);
        }
    });
}

/// Like [`bind`], for descriptor sets.
fn bind_sets<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    stages: vk::ShaderStageFlags,
    given: SetBind,
) {
    if stages.contains(vk::ShaderStageFlags::COMPUTE) {
        let remember = |recording: &mut Recording| {
            recording.lifting.get_or_insert_default().compute_binds.add(given.clone());
        };
        guard(|| call.tracker.record(commands, remember));
    }
    bind(call, commands, stages, |bindings, descriptors| {
        bindings.bind(descriptors, given.first, &given.sets, &given.offsets);
    });
}

/// Follows descriptors that are pushed with a template, which has the bind point.
unsafe fn push_template<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    template: TemplateHandle,
    layout: PipelineLayout,
    set: u32,
    data: *const c_void,
) {
    let point = guard(|| Some(lock(&call.state.descriptors).templates.get(&template)?.bind_point));
    bind(call, commands, point.map(stages_at).unwrap_or_default(), |bindings, descriptors| {
        bindings.push_template(descriptors, template, layout, set, data);
    });
}
