//! The hooks of every capture: pipelines, command buffers and queues.

use std::ffi::c_void;

use ash::vk::{self, Buffer, CommandBuffer, Device, Queue};

use super::super::link;
use super::super::snapshot::Launch;
use super::super::support::{guard, lock, slice, text};
use super::super::tracker::CommandTracker;
use super::call::{HookCall, hooks, marked};

type Allocator = *const c_void;
/// A struct that the layer does not read.
type Opaque = *const c_void;

/// The start of `VkDispatchIndirect2InfoKHR`, which is newer than ash.
#[repr(C)]
struct IndirectInfo {
    head: vk::BaseInStructure<'static>,
    address: u64,
}

hooks! {
    "vkCreateShaderModule" (device: Device, info: &vk::ShaderModuleCreateInfo, allocator: Allocator, made: *mut vk::ShaderModule)
        -> vk::Result => |call| call.after(|watch| watch.add_module(*made, info));
    "vkDestroyShaderModule" (device: Device, module: vk::ShaderModule, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.pipelines).modules.remove(&module));
    "vkCreateComputePipelines" (
        device: Device, cache: vk::PipelineCache, count: u32, infos: *const vk::ComputePipelineCreateInfo,
        allocator: Allocator, made: *mut vk::Pipeline
    ) -> vk::Result => |call| call.watch.create_pipelines(slice(infos, count), made, |infos| {
        (call.next)(device, cache, count, infos, allocator, made)
    });
    "vkCreateGraphicsPipelines" (
        device: Device, cache: vk::PipelineCache, count: u32, infos: *const vk::GraphicsPipelineCreateInfo,
        allocator: Allocator, made: *mut vk::Pipeline
    ) -> vk::Result => |call| call.watch.create_pipelines(slice(infos, count), made, |infos| {
        (call.next)(device, cache, count, infos, allocator, made)
    });
    // A driver may always decline to defer, and the layer needs the pipelines now.
    "vkCreateRayTracingPipelinesKHR" (
        device: Device, deferred: u64, cache: vk::PipelineCache, count: u32,
        infos: *const vk::RayTracingPipelineCreateInfoKHR, allocator: Allocator, made: *mut vk::Pipeline
    ) -> vk::Result => |call| call.watch.create_pipelines(slice(infos, count), made, |infos| {
        match (call.next)(device, 0, cache, count, infos, allocator, made) {
            vk::Result::SUCCESS if deferred != 0 => vk::Result::OPERATION_NOT_DEFERRED_KHR,
            result => result,
        }
    });
    "vkDestroyPipeline" (device: Device, pipeline: vk::Pipeline, allocator: Allocator)
        => |call| call.before(|watch| watch.remove_pipeline(pipeline));
    "vkDestroyRenderPass" (device: Device, pass: vk::RenderPass, allocator: Allocator)
        => |call| call.before(|watch| lock(&watch.pipelines).pass_names.remove(&pass));
    "vkSetDebugUtilsObjectNameEXT" (device: Device, info: &vk::DebugUtilsObjectNameInfoEXT) -> vk::Result
        => |call| call.before(|watch| watch.name(info.object_type, info.object_handle, text(info.p_object_name)));
    "vkDebugMarkerSetObjectNameEXT" (device: Device, info: &vk::DebugMarkerObjectNameInfoEXT) -> vk::Result
        => |call| call.before(|watch| watch.name(marked(info.object_type), info.object, text(info.p_object_name)));

    "vkCreateCommandPool" (device: Device, info: &vk::CommandPoolCreateInfo, allocator: Allocator, made: *mut vk::CommandPool)
        -> vk::Result => |call| call.track_after(|tracker| tracker.add_pool(*made, info));
    "vkResetCommandPool" (device: Device, pool: vk::CommandPool, flags: u32) -> vk::Result
        => |call| call.track_after(|tracker| tracker.reset_pool(pool));
    "vkDestroyCommandPool" (device: Device, pool: vk::CommandPool, allocator: Allocator)
        => |call| call.track_before(|tracker| tracker.remove_pool(pool));
    "vkAllocateCommandBuffers" (device: Device, info: &vk::CommandBufferAllocateInfo, made: *mut CommandBuffer) -> vk::Result
        => |call| call.track_after(|tracker| tracker.add_buffers(info, made));
    "vkFreeCommandBuffers" (device: Device, pool: vk::CommandPool, count: u32, buffers: *const CommandBuffer)
        => |call| call.track_before(|tracker| tracker.free_buffers(pool, slice(buffers, count)));
    "vkResetCommandBuffer" (commands: CommandBuffer, flags: u32) -> vk::Result
        => |call| call.record(commands, |_, recording| recording.restart(Default::default()));
    "vkBeginCommandBuffer" (commands: CommandBuffer, info: &vk::CommandBufferBeginInfo) -> vk::Result
        => |call| call.record(commands, |_, recording| recording.restart(info.flags));
    "vkEndCommandBuffer" (commands: CommandBuffer) -> vk::Result
        => |call| call.record(commands, |watch, recording| recording.close(watch));
    "vkCmdExecuteCommands" (commands: CommandBuffer, count: u32, buffers: *const CommandBuffer)
        => |call| execute(call.tracker, commands, slice(buffers, count), |one| (call.next)(commands, 1, one));

    "vkCmdBindPipeline" (commands: CommandBuffer, point: vk::PipelineBindPoint, pipeline: vk::Pipeline) => |call| {
        call.record(commands, |watch, recording| recording.bind(point, lock(&watch.pipelines).rows.get(&pipeline).cloned()));
    };
    "vkCmdBindShadersEXT" (commands: CommandBuffer, count: u32, stages: *const vk::ShaderStageFlags, shaders: Opaque)
        => |call| call.record(commands, |_, recording| {
            link::warn("the program uses shader objects, which have no rows");
            for &stage in slice(stages, count) {
                let is_compute = stage == vk::ShaderStageFlags::COMPUTE;
                recording.bind(if is_compute { vk::PipelineBindPoint::COMPUTE } else { vk::PipelineBindPoint::GRAPHICS }, None);
            }
        });
    "vkCmdExecuteGeneratedCommandsEXT" | "vkCmdExecuteGeneratedCommandsNV" (commands: CommandBuffer, ready: u32, info: Opaque)
        => |call| leave_out(call, "commands that the device generates");
    "vkCmdBeginDebugUtilsLabelEXT" (commands: CommandBuffer, label: &vk::DebugUtilsLabelEXT)
        => |call| call.record(commands, |_, recording| recording.open_label(text(label.p_label_name).unwrap_or_default()));
    "vkCmdEndDebugUtilsLabelEXT" (commands: CommandBuffer) => |call| call.record(commands, |_, recording| recording.close_label());

    "vkCmdDispatch" (commands: CommandBuffer, x: u32, y: u32, z: u32) => |call| launch(call, commands, Launch::Groups([0; 3], [x, y, z]));
    "vkCmdDispatchBase" | "vkCmdDispatchBaseKHR" (commands: CommandBuffer, i: u32, j: u32, k: u32, x: u32, y: u32, z: u32)
        => |call| launch(call, commands, Launch::Groups([i, j, k], [x, y, z]));
    "vkCmdDispatchIndirect" (commands: CommandBuffer, buffer: Buffer, offset: u64)
        => |call| launch(call, commands, Launch::Indirect(buffer, offset));
    "vkCmdDispatchIndirect2KHR" (commands: CommandBuffer, info: &IndirectInfo)
        => |call| launch(call, commands, Launch::IndirectAt(info.address));
    "vkCmdDispatchTileQCOM" (commands: CommandBuffer, info: Opaque) => |call| launch(call, commands, Launch::Tile);
    "vkCmdTraceRaysKHR" (commands: CommandBuffer, a: Opaque, b: Opaque, c: Opaque, d: Opaque, x: u32, y: u32, z: u32)
        => |call| launch(call, commands, Launch::Rays);
    "vkCmdTraceRaysIndirectKHR" (commands: CommandBuffer, a: Opaque, b: Opaque, c: Opaque, d: Opaque, address: u64)
        => |call| launch(call, commands, Launch::Rays);
    "vkCmdTraceRaysIndirect2KHR" (commands: CommandBuffer, address: u64) => |call| launch(call, commands, Launch::Rays);

    "vkCmdBeginRenderPass" (commands: CommandBuffer, info: &vk::RenderPassBeginInfo, contents: i32)
        => |call| call.record(commands, |watch, recording| recording.begin_pass(watch, info.render_pass, Default::default()));
    "vkCmdBeginRenderPass2" | "vkCmdBeginRenderPass2KHR" (commands: CommandBuffer, info: &vk::RenderPassBeginInfo, subpass: Opaque)
        => |call| call.record(commands, |watch, recording| recording.begin_pass(watch, info.render_pass, Default::default()));
    "vkCmdBeginRendering" | "vkCmdBeginRenderingKHR" (commands: CommandBuffer, info: &vk::RenderingInfo)
        => |call| call.record(commands, |watch, recording| recording.begin_pass(watch, Default::default(), info.flags));
    "vkCmdEndRenderPass" | "vkCmdEndRendering" | "vkCmdEndRenderingKHR" (commands: CommandBuffer) => |call| end_pass(call, commands);
    "vkCmdEndRenderPass2" | "vkCmdEndRenderPass2KHR" | "vkCmdEndRendering2KHR" | "vkCmdEndRendering2EXT"
        (commands: CommandBuffer, info: Opaque) => |call| end_pass(call, commands);

    "vkCmdDraw" (commands: CommandBuffer, a: u32, b: u32, c: u32, d: u32) => |call| draw(call, commands);
    "vkCmdDrawIndexed" (commands: CommandBuffer, a: u32, b: u32, c: u32, d: i32, e: u32) => |call| draw(call, commands);
    "vkCmdDrawMeshTasksEXT" (commands: CommandBuffer, x: u32, y: u32, z: u32) => |call| draw(call, commands);
    "vkCmdDrawMeshTasksNV" (commands: CommandBuffer, count: u32, first: u32) => |call| draw(call, commands);
    "vkCmdDrawMultiEXT" (commands: CommandBuffer, count: u32, draws: Opaque, a: u32, b: u32, stride: u32) => |call| draw(call, commands);
    "vkCmdDrawMultiIndexedEXT" (commands: CommandBuffer, count: u32, draws: Opaque, a: u32, b: u32, stride: u32, offset: Opaque)
        => |call| draw(call, commands);
    "vkCmdDrawIndirect" | "vkCmdDrawIndexedIndirect" | "vkCmdDrawMeshTasksIndirectEXT" | "vkCmdDrawMeshTasksIndirectNV"
        (commands: CommandBuffer, buffer: Buffer, offset: u64, count: u32, stride: u32) => |call| draw(call, commands);
    "vkCmdDrawIndirectCount" | "vkCmdDrawIndirectCountKHR" | "vkCmdDrawIndirectCountAMD" | "vkCmdDrawIndexedIndirectCount"
        | "vkCmdDrawIndexedIndirectCountKHR" | "vkCmdDrawIndexedIndirectCountAMD" | "vkCmdDrawMeshTasksIndirectCountEXT"
        | "vkCmdDrawMeshTasksIndirectCountNV"
        (commands: CommandBuffer, buffer: Buffer, offset: u64, counts: Buffer, at: u64, most: u32, stride: u32)
        => |call| draw(call, commands);
    "vkCmdDrawIndirectByteCountEXT" (commands: CommandBuffer, a: u32, b: u32, counts: Buffer, at: u64, c: u32, stride: u32)
        => |call| draw(call, commands);
    "vkCmdDrawIndirectByteCount2EXT" (commands: CommandBuffer, a: u32, b: u32, counts: Opaque, c: u32, stride: u32)
        => |call| draw(call, commands);
    "vkCmdDrawIndirect2KHR" | "vkCmdDrawIndexedIndirect2KHR" | "vkCmdDrawIndirectCount2KHR" | "vkCmdDrawIndexedIndirectCount2KHR"
        | "vkCmdDrawMeshTasksIndirect2EXT" | "vkCmdDrawMeshTasksIndirectCount2EXT"
        (commands: CommandBuffer, info: Opaque) => |call| draw(call, commands);
    "vkCmdDrawClusterHUAWEI" (commands: CommandBuffer, x: u32, y: u32, z: u32) => |call| draw(call, commands);
    "vkCmdDrawClusterIndirectHUAWEI" (commands: CommandBuffer, buffer: Buffer, offset: u64) => |call| draw(call, commands);

    "vkCmdDispatchGraphAMDX" | "vkCmdDispatchGraphIndirectAMDX" (commands: CommandBuffer, scratch: u64, bytes: u64, counts: Opaque)
        => |call| leave_out(call, "work graphs");
    "vkCmdDispatchGraphIndirectCountAMDX" (commands: CommandBuffer, scratch: u64, bytes: u64, counts: u64)
        => |call| leave_out(call, "work graphs");
    "vkCmdDispatchDataGraphARM" (commands: CommandBuffer, session: u64, info: Opaque) => |call| leave_out(call, "data graphs");
    "vkCmdCuLaunchKernelNVX" | "vkCmdCudaLaunchKernelNV" (commands: CommandBuffer, info: Opaque) => |call| leave_out(call, "CUDA kernels");
    "vkCmdSubpassShadingHUAWEI" (commands: CommandBuffer) => |call| leave_out(call, "subpass shaders");
    "vkCmdTraceRaysNV" (
        commands: CommandBuffer, a: Buffer, b: u64, c: Buffer, d: u64, e: u64, f: Buffer, g: u64, h: u64, i: Buffer, j: u64, k: u64,
        x: u32, y: u32, z: u32
    ) => |call| leave_out(call, "the rays of VK_NV_ray_tracing");

    "vkQueueSubmit" (queue: Queue, count: u32, batches: *const vk::SubmitInfo, fence: vk::Fence) -> vk::Result
        => |call| call.tracker.submit(queue, slice(batches, count), |batches| (call.next)(queue, count, batches, fence));
    "vkQueueSubmit2" | "vkQueueSubmit2KHR" (queue: Queue, count: u32, batches: *const vk::SubmitInfo2, fence: vk::Fence)
        -> vk::Result => |call| call.tracker.submit(queue, slice(batches, count), |batches| (call.next)(queue, count, batches, fence));
    "vkQueueWaitIdle" (queue: Queue) -> vk::Result => |call| call.track_after(|tracker| tracker.poll());
    "vkDeviceWaitIdle" (device: Device) -> vk::Result => |call| call.track_after(|tracker| tracker.poll());
    "vkGetFenceStatus" (device: Device, fence: vk::Fence) -> vk::Result => |call| call.track_after(|tracker| tracker.poll());
    "vkWaitForFences" (device: Device, count: u32, fences: Opaque, all: u32, timeout: u64) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
    "vkWaitSemaphores" | "vkWaitSemaphoresKHR" (device: Device, info: Opaque, timeout: u64) -> vk::Result
        => |call| call.track_after(|tracker| tracker.poll());
    "vkGetSemaphoreCounterValue" | "vkGetSemaphoreCounterValueKHR" (device: Device, semaphore: vk::Semaphore, value: *mut u64)
        -> vk::Result => |call| call.track_after(|tracker| tracker.poll());
}

unsafe fn launch<N>(
    HookCall { tracker, watch, pass, .. }: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    launch: Launch,
) {
    let Some(recording) = guard(|| tracker.recording(commands)) else { return pass() };
    let mut recording = lock(&recording);
    let launched = guard(|| recording.begin_launch(watch, launch));
    pass();
    guard(|| launched.map(|launched| recording.end_launch(watch, launched)));
}

fn draw<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer) {
    call.record(commands, |_, recording| recording.draw());
}

/// For work that runs no pipeline of a kind that the layer follows.
fn leave_out<N>(call: HookCall<N, impl FnOnce()>, what: &str) {
    call.before(|_| link::warn(format!("{what} are not counted")));
}

unsafe fn end_pass<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer) {
    call.track_after(|tracker| tracker.record(commands, |recording| recording.end_pass(&tracker.watch)));
}

/// Executes them one at a time, so that each one's results can be moved aside before it runs again.
unsafe fn execute(
    tracker: &CommandTracker,
    commands: CommandBuffer,
    buffers: &[CommandBuffer],
    pass: impl Fn(&CommandBuffer),
) {
    for buffer in buffers {
        guard(|| {
            tracker.record(commands, |primary| {
                tracker.record(*buffer, |secondary| primary.make_way(&tracker.watch, secondary))
            })
        });
        pass(buffer);
        guard(|| {
            tracker.record(commands, |primary| tracker.record(*buffer, |secondary| primary.absorb(secondary)))
        });
    }
}
