//! The hooks that every capture has. They follow pipelines, command buffers and queues, to count and time calls.

use std::ffi::c_char;
use std::sync::Arc;

use ash::vk::{self, Buffer, CommandBuffer, Device, Queue};

use super::super::launch::{IndirectInfo, Launch};
use super::super::next::HookLevel;
use super::super::recording::PassStart;
use super::super::state::DeviceState;
use super::super::support::{guard, lock, slice, text};
use super::super::tracker::CommandTracker;
use super::super::{chain, link};
use super::call::{Allocator, HookCall, Opaque, hooks, object_type};
use crate::layer::events::{DeviceEvent, LabelPlace};

const LEVEL: HookLevel = HookLevel::Timing;

hooks! {
    "vkCreateShaderModule" (
        device: Device, info: &vk::ShaderModuleCreateInfo, allocator: Allocator, created: *mut vk::ShaderModule
    ) -> vk::Result
        => |call| call.after(|state| state.add_module(*created, info));
    "vkDestroyShaderModule" (device: Device, module: vk::ShaderModule, allocator: Allocator)
        => |call| call.before(|state| lock(&state.pipelines).modules.remove(&module));
    "vkCreateComputePipelines" (
        device: Device, cache: vk::PipelineCache, count: u32, infos: *const vk::ComputePipelineCreateInfo,
        allocator: Allocator, created: *mut vk::Pipeline
    ) -> vk::Result
        => |call| call.state.create_pipelines(slice(infos, count), created, |infos| {
            (call.next)(device, cache, count, infos, allocator, created)
        });
    "vkCreateGraphicsPipelines" (
        device: Device, cache: vk::PipelineCache, count: u32, infos: *const vk::GraphicsPipelineCreateInfo,
        allocator: Allocator, created: *mut vk::Pipeline
    ) -> vk::Result
        => |call| call.state.create_pipelines(slice(infos, count), created, |infos| {
            (call.next)(device, cache, count, infos, allocator, created)
        });
    // The layer needs the pipelines at once, so it passes no deferred operation. A driver may always decline to defer.
    "vkCreateRayTracingPipelinesKHR" (
        device: Device, deferred: u64, cache: vk::PipelineCache, count: u32,
        infos: *const vk::RayTracingPipelineCreateInfoKHR, allocator: Allocator, created: *mut vk::Pipeline
    ) -> vk::Result
        => |call| call.state.create_pipelines(slice(infos, count), created, |infos| {
            match (call.next)(device, 0, cache, count, infos, allocator, created) {
                vk::Result::SUCCESS if deferred != 0 => vk::Result::OPERATION_NOT_DEFERRED_KHR,
                result => result,
            }
        });
    "vkDestroyPipeline" (device: Device, pipeline: vk::Pipeline, allocator: Allocator)
        => |call| call.before(|state| state.remove_pipeline(pipeline));
    "vkCreateRenderPass" (
        device: Device, info: &vk::RenderPassCreateInfo, allocator: Allocator, created: *mut vk::RenderPass
    ) -> vk::Result
        => |call| call.after(|state| {
            let views = chain::find::<vk::RenderPassMultiviewCreateInfo>(info.p_next);
            let masks = views.map_or(&[][..], |views| slice(views.p_view_masks, views.subpass_count));
            note_views(state, *created, masks.iter().copied());
        });
    "vkCreateRenderPass2" | "vkCreateRenderPass2KHR" (
        device: Device, info: &vk::RenderPassCreateInfo2, allocator: Allocator, created: *mut vk::RenderPass
    ) -> vk::Result
        => |call| call.after(|state| {
            let subpasses = slice(info.p_subpasses, info.subpass_count);
            note_views(state, *created, subpasses.iter().map(|subpass| subpass.view_mask));
        });
    "vkDestroyRenderPass" (device: Device, pass: vk::RenderPass, allocator: Allocator)
        => |call| call.before(|state| {
            let mut pipelines = lock(&state.pipelines);
            pipelines.pass_names.remove(&pass);
            pipelines.multiview_passes.remove(&pass);
        });
    "vkCreateSwapchainKHR" (
        device: Device, info: &vk::SwapchainCreateInfoKHR, allocator: Allocator, created: *mut vk::SwapchainKHR
    ) -> vk::Result
        => |call| call.track_after(|tracker| lock(&tracker.surfaces).insert(*created, info.surface));
    "vkDestroySwapchainKHR" (device: Device, swapchain: vk::SwapchainKHR, allocator: Allocator)
        => |call| call.track_before(|tracker| lock(&tracker.surfaces).remove(&swapchain));
    "vkSetDebugUtilsObjectNameEXT" (device: Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> vk::Result
        => |call| call.before(|state| {
            state.set_debug_name(info.object_type, info.object_handle, text(info.p_object_name))
        });
    "vkDebugMarkerSetObjectNameEXT" (device: Device, info: &vk::DebugMarkerObjectNameInfoEXT) -> vk::Result
        => |call| call.before(|state| {
            state.set_debug_name(object_type(info.object_type), info.object, text(info.p_object_name))
        });

    "vkCreateCommandPool" (
        device: Device, info: &vk::CommandPoolCreateInfo, allocator: Allocator, created: *mut vk::CommandPool
    ) -> vk::Result
        => |call| call.track_after(|tracker| tracker.add_pool(*created, info));
    "vkResetCommandPool" (device: Device, pool: vk::CommandPool, flags: u32) -> vk::Result
        => |call| call.track_after(|tracker| tracker.reset_pool(pool));
    "vkDestroyCommandPool" (device: Device, pool: vk::CommandPool, allocator: Allocator)
        => |call| call.track_before(|tracker| tracker.remove_pool(pool));
    "vkAllocateCommandBuffers"
        (device: Device, info: &vk::CommandBufferAllocateInfo, created: *mut CommandBuffer) -> vk::Result
        => |call| call.track_after(|tracker| tracker.add_buffers(info, created));
    "vkFreeCommandBuffers" (device: Device, pool: vk::CommandPool, count: u32, buffers: *const CommandBuffer)
        => |call| call.track_before(|tracker| tracker.free_buffers(pool, slice(buffers, count)));
    "vkResetCommandBuffer" (commands: CommandBuffer, flags: u32) -> vk::Result
        => |call| call.record(commands, |_, recording| recording.restart(vk::CommandBufferUsageFlags::empty()));
    "vkBeginCommandBuffer" (commands: CommandBuffer, info: &vk::CommandBufferBeginInfo) -> vk::Result
        => |call| call.record(commands, |state, recording| {
            recording.restart(info.flags);
            if recording.continues_pass() {
                recording.continue_pass(state, &inherited_pass(&*info.p_inheritance_info));
            }
        });
    "vkEndCommandBuffer" (commands: CommandBuffer) -> vk::Result
        => |call| call.record(commands, |_, recording| recording.close());
    "vkCmdExecuteCommands" (commands: CommandBuffer, count: u32, buffers: *const CommandBuffer)
        => |call| execute(call.tracker, commands, slice(buffers, count), |buffer| (call.next)(commands, 1, buffer));

    "vkCmdBindPipeline" (commands: CommandBuffer, point: vk::PipelineBindPoint, pipeline: vk::Pipeline)
        => |call| call.record(commands, |state, recording| {
            recording.bind(point, lock(&state.pipelines).rows.get(&pipeline).cloned());
        });
    "vkCmdBindShadersEXT"
        (commands: CommandBuffer, count: u32, stages: *const vk::ShaderStageFlags, shaders: Opaque)
        => |call| call.record(commands, |_, recording| {
            link::warn("the program uses shader objects, which have no rows");
            for &stage in slice(stages, count) {
                let is_compute = stage == vk::ShaderStageFlags::COMPUTE;
                let point = if is_compute { vk::PipelineBindPoint::COMPUTE } else { vk::PipelineBindPoint::GRAPHICS };
                recording.bind(point, None);
            }
        });
    "vkCmdExecuteGeneratedCommandsEXT" | "vkCmdExecuteGeneratedCommandsNV"
        (commands: CommandBuffer, ready: u32, info: Opaque)
        => |call| leave_out(call, "commands that the device generates");
    "vkCmdBeginDebugUtilsLabelEXT" (commands: CommandBuffer, label: &vk::DebugUtilsLabelEXT)
        => |call| call.record(commands, |_, recording| recording.open_label(label_text(label.p_label_name)));
    "vkCmdDebugMarkerBeginEXT" (commands: CommandBuffer, marker: &vk::DebugMarkerMarkerInfoEXT)
        => |call| call.record(commands, |_, recording| recording.open_label(label_text(marker.p_marker_name)));
    "vkCmdEndDebugUtilsLabelEXT" | "vkCmdDebugMarkerEndEXT" (commands: CommandBuffer)
        => |call| call.record(commands, |_, recording| recording.close_label());
    "vkCmdInsertDebugUtilsLabelEXT" (commands: CommandBuffer, label: &vk::DebugUtilsLabelEXT)
        => |call| call.record(commands, |_, recording| recording.insert_label(label_text(label.p_label_name)));
    "vkCmdDebugMarkerInsertEXT" (commands: CommandBuffer, marker: &vk::DebugMarkerMarkerInfoEXT)
        => |call| call.record(commands, |_, recording| recording.insert_label(label_text(marker.p_marker_name)));
    "vkQueueBeginDebugUtilsLabelEXT" (queue: Queue, label: &vk::DebugUtilsLabelEXT)
        => |call| call.track_before(|tracker| {
            tracker.add_label(queue, &DeviceEvent::OpenLabel(LabelPlace::Queue, label_text(label.p_label_name)));
        });
    "vkQueueEndDebugUtilsLabelEXT" (queue: Queue)
        => |call| call.track_before(|tracker| tracker.add_label(queue, &DeviceEvent::CloseLabel(LabelPlace::Queue)));
    "vkQueueInsertDebugUtilsLabelEXT" (queue: Queue, label: &vk::DebugUtilsLabelEXT)
        => |call| call.track_before(|tracker| {
            tracker.add_label(queue, &DeviceEvent::InsertLabel(label_text(label.p_label_name)));
        });

    "vkCmdDispatch" (commands: CommandBuffer, x: u32, y: u32, z: u32)
        => |call| launch(call, commands, Launch::Groups { base: [0; 3], counts: [x, y, z] });
    "vkCmdDispatchBase" | "vkCmdDispatchBaseKHR"
        (commands: CommandBuffer, base_x: u32, base_y: u32, base_z: u32, x: u32, y: u32, z: u32)
        => |call| launch(call, commands, Launch::Groups { base: [base_x, base_y, base_z], counts: [x, y, z] });
    "vkCmdDispatchIndirect" (commands: CommandBuffer, buffer: Buffer, offset: u64)
        => |call| launch(call, commands, Launch::Indirect { buffer, offset });
    "vkCmdDispatchIndirect2KHR" (commands: CommandBuffer, info: &IndirectInfo)
        => |call| launch(call, commands, Launch::IndirectAt { address: info.address });
    "vkCmdDispatchTileQCOM" (commands: CommandBuffer, info: Opaque)
        => |call| launch(call, commands, Launch::Tile);
    "vkCmdTraceRaysKHR" (
        commands: CommandBuffer, raygen: Opaque, miss: Opaque, hit: Opaque, callable: Opaque, x: u32, y: u32,
        z: u32
    )
        => |call| launch(call, commands, Launch::Rays);
    "vkCmdTraceRaysIndirectKHR"
        (commands: CommandBuffer, raygen: Opaque, miss: Opaque, hit: Opaque, callable: Opaque, address: u64)
        => |call| launch(call, commands, Launch::Rays);
    "vkCmdTraceRaysIndirect2KHR" (commands: CommandBuffer, address: u64)
        => |call| launch(call, commands, Launch::Rays);

    "vkCmdBeginRenderPass" (commands: CommandBuffer, info: &vk::RenderPassBeginInfo, contents: i32)
        => |call| call.record(commands, |state, recording| recording.begin_pass(state, &pass_with_handle(info)));
    "vkCmdBeginRenderPass2" | "vkCmdBeginRenderPass2KHR"
        (commands: CommandBuffer, info: &vk::RenderPassBeginInfo, subpass: Opaque)
        => |call| call.record(commands, |state, recording| recording.begin_pass(state, &pass_with_handle(info)));
    "vkCmdBeginRendering" | "vkCmdBeginRenderingKHR" (commands: CommandBuffer, info: &vk::RenderingInfo)
        => |call| call.record(commands, |state, recording| {
            let vk::RenderingInfo { render_area, flags, view_mask, .. } = *info;
            recording.begin_pass(state, &PassStart { area: render_area.extent, flags, view_mask, ..PassStart::default() });
        });
    "vkCmdEndRenderPass" | "vkCmdEndRendering" | "vkCmdEndRenderingKHR" (commands: CommandBuffer)
        => |call| end_pass(call, commands);
    "vkCmdEndRenderPass2" | "vkCmdEndRenderPass2KHR" | "vkCmdEndRendering2KHR" | "vkCmdEndRendering2EXT"
        (commands: CommandBuffer, info: Opaque)
        => |call| end_pass(call, commands);

    "vkCmdDraw" (commands: CommandBuffer, vertices: u32, instances: u32, first_vertex: u32, first_instance: u32)
        => |call| draw(call, commands);
    "vkCmdDrawIndexed" (
        commands: CommandBuffer, indices: u32, instances: u32, first_index: u32, vertex_offset: i32,
        first_instance: u32
    )
        => |call| draw(call, commands);
    "vkCmdDrawMeshTasksEXT" (commands: CommandBuffer, x: u32, y: u32, z: u32)
        => |call| draw(call, commands);
    "vkCmdDrawMeshTasksNV" (commands: CommandBuffer, count: u32, first: u32)
        => |call| draw(call, commands);
    "vkCmdDrawMultiEXT"
        (commands: CommandBuffer, count: u32, draws: Opaque, instances: u32, first_instance: u32, stride: u32)
        => |call| draw(call, commands);
    "vkCmdDrawMultiIndexedEXT" (
        commands: CommandBuffer, count: u32, draws: Opaque, instances: u32, first_instance: u32, stride: u32,
        offset: Opaque
    )
        => |call| draw(call, commands);
    "vkCmdDrawIndirect" | "vkCmdDrawIndexedIndirect" | "vkCmdDrawMeshTasksIndirectEXT"
    | "vkCmdDrawMeshTasksIndirectNV" (commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32)
        => |call| draw(call, commands);
    "vkCmdDrawIndirectCount" | "vkCmdDrawIndirectCountKHR" | "vkCmdDrawIndirectCountAMD"
    | "vkCmdDrawIndexedIndirectCount" | "vkCmdDrawIndexedIndirectCountKHR" | "vkCmdDrawIndexedIndirectCountAMD"
    | "vkCmdDrawMeshTasksIndirectCountEXT" | "vkCmdDrawMeshTasksIndirectCountNV" (
        commands: CommandBuffer, buffer: Buffer, offset: u64, counts: Buffer, counts_offset: u64, max_draws: u32,
        stride: u32
    )
        => |call| draw(call, commands);
    "vkCmdDrawIndirectByteCountEXT" (
        commands: CommandBuffer, instances: u32, first_instance: u32, counts: Buffer, counts_offset: u64,
        counter_offset: u32, stride: u32
    )
        => |call| draw(call, commands);
    "vkCmdDrawIndirectByteCount2EXT" (
        commands: CommandBuffer, instances: u32, first_instance: u32, counts: Opaque, counter_offset: u32,
        stride: u32
    )
        => |call| draw(call, commands);
    "vkCmdDrawIndirect2KHR" | "vkCmdDrawIndexedIndirect2KHR" | "vkCmdDrawIndirectCount2KHR"
    | "vkCmdDrawIndexedIndirectCount2KHR" | "vkCmdDrawMeshTasksIndirect2EXT"
    | "vkCmdDrawMeshTasksIndirectCount2EXT" (commands: CommandBuffer, info: Opaque)
        => |call| draw(call, commands);
    "vkCmdDrawClusterHUAWEI" (commands: CommandBuffer, x: u32, y: u32, z: u32)
        => |call| draw(call, commands);
    "vkCmdDrawClusterIndirectHUAWEI" (commands: CommandBuffer, buffer: Buffer, offset: u64)
        => |call| draw(call, commands);

    "vkCmdDispatchGraphAMDX" | "vkCmdDispatchGraphIndirectAMDX"
        (commands: CommandBuffer, scratch: u64, bytes: u64, counts: Opaque)
        => |call| leave_out(call, "work graphs");
    "vkCmdDispatchGraphIndirectCountAMDX" (commands: CommandBuffer, scratch: u64, bytes: u64, counts: u64)
        => |call| leave_out(call, "work graphs");
    "vkCmdDispatchDataGraphARM" (commands: CommandBuffer, session: u64, info: Opaque)
        => |call| leave_out(call, "data graphs");
    "vkCmdCuLaunchKernelNVX" | "vkCmdCudaLaunchKernelNV" (commands: CommandBuffer, info: Opaque)
        => |call| leave_out(call, "CUDA kernels");
    "vkCmdSubpassShadingHUAWEI" (commands: CommandBuffer)
        => |call| leave_out(call, "subpass shaders");
    "vkCmdTraceRaysNV" (
        commands: CommandBuffer, raygen: Buffer, raygen_offset: u64, miss: Buffer, miss_offset: u64,
        miss_stride: u64, hit: Buffer, hit_offset: u64, hit_stride: u64, callable: Buffer, callable_offset: u64,
        callable_stride: u64, x: u32, y: u32, z: u32
    )
        => |call| leave_out(call, "the rays of VK_NV_ray_tracing");

    "vkQueueSubmit" (queue: Queue, count: u32, batches: *const vk::SubmitInfo, fence: vk::Fence) -> vk::Result
        => |call| call.tracker.submit(queue, slice(batches, count), |batches| {
            (call.next)(queue, count, batches, fence)
        });
    "vkQueueSubmit2" | "vkQueueSubmit2KHR"
        (queue: Queue, count: u32, batches: *const vk::SubmitInfo2, fence: vk::Fence) -> vk::Result
        => |call| call.tracker.submit(queue, slice(batches, count), |batches| {
            (call.next)(queue, count, batches, fence)
        });
    "vkQueuePresentKHR" (queue: Queue, info: &vk::PresentInfoKHR) -> vk::Result
        => |call| call.track_before(|tracker| {
            tracker.add_present(queue, slice(info.p_swapchains, info.swapchain_count));
        });
    // After each of these calls some submission may have finished, so the layer looks for results.
    "vkQueueWaitIdle" (queue: Queue) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
    "vkDeviceWaitIdle" (device: Device) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
    "vkGetFenceStatus" (device: Device, fence: vk::Fence) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
    "vkWaitForFences" (device: Device, count: u32, fences: Opaque, all: u32, timeout: u64) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
    "vkWaitSemaphores" | "vkWaitSemaphoresKHR" (device: Device, info: Opaque, timeout: u64) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
    "vkGetSemaphoreCounterValue" | "vkGetSemaphoreCounterValueKHR"
        (device: Device, semaphore: vk::Semaphore, value: *mut u64) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
}

/// Passes on a dispatch or a tracing of rays, with the layer's timestamps and copies around it.
unsafe fn launch<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, launch: Launch) {
    let HookCall { tracker, state, forward, .. } = call;
    let Some(recording) = guard(|| tracker.recording(commands)) else { return forward() };
    let mut recording = lock(&recording);

    let open_launch = guard(|| recording.begin_launch(state, launch));
    forward();
    guard(|| {
        recording.end_launch(state, open_launch?);
        Some(())
    });
}

unsafe fn draw<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer) {
    call.record(commands, |state, recording| recording.draw(state));
}

unsafe fn label_text(pointer: *const c_char) -> Arc<str> {
    text(pointer).unwrap_or_default().into()
}

/// Remembers a new render pass if any of its subpasses has a view mask.
fn note_views(state: &DeviceState, pass: vk::RenderPass, mut masks: impl Iterator<Item = u32>) {
    if masks.any(|mask| mask != 0) {
        lock(&state.pipelines).multiview_passes.insert(pass);
    }
}

fn pass_with_handle(info: &vk::RenderPassBeginInfo) -> PassStart {
    PassStart { handle: info.render_pass, area: info.render_area.extent, ..PassStart::default() }
}

/// The render pass that a secondary command buffer continues.
unsafe fn inherited_pass(info: &vk::CommandBufferInheritanceInfo) -> PassStart {
    let rendering = chain::find::<vk::CommandBufferInheritanceRenderingInfo>(info.p_next);
    match rendering.filter(|_| info.render_pass == vk::RenderPass::null()) {
        Some(rendering) => {
            PassStart { flags: rendering.flags, view_mask: rendering.view_mask, ..PassStart::default() }
        }
        None => PassStart { handle: info.render_pass, ..PassStart::default() },
    }
}

/// Passes on work that the layer cannot attribute to a pipeline, and warns that it is not counted.
fn leave_out<N>(call: HookCall<N, impl FnOnce()>, what: &str) {
    call.before(|_| link::warn(format!("{what} are not counted")));
}

unsafe fn end_pass<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer) {
    call.track_after(|tracker| tracker.record(commands, |recording| recording.end_pass(&tracker.state)));
}

/// Executes secondary command buffers one at a time, so that the results of each can be copied aside before it runs
/// again. `forward` has the next layer execute one of them.
unsafe fn execute(
    tracker: &CommandTracker,
    commands: CommandBuffer,
    buffers: &[CommandBuffer],
    forward: impl Fn(&CommandBuffer),
) {
    for buffer in buffers {
        guard(|| {
            tracker.record(commands, |primary| {
                tracker.record(*buffer, |secondary| primary.before_secondary(secondary))
            })
        });
        forward(buffer);
        guard(|| {
            tracker.record(commands, |primary| {
                tracker.record(*buffer, |secondary| primary.after_secondary(secondary))
            })
        });
    }
}
