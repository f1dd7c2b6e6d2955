//! The hooks that follow render passes, graphics pipelines and vertex buffers, for lifting draws.

use ash::vk::{self, Buffer, CommandBuffer, Device, QueryPool};

use super::super::lifting::drawing::{BoundRange, DrawingState};
use super::super::lifting::open_pass::{RenderingAttachments, ResumablePass};
use super::super::next::HookLevel;
use super::super::support::{guard, lock, slice};
use super::call::{Allocator, HookCall, Opaque, hooks, on_success};
use crate::layer::refusal::PassObstacle;

const LEVEL: HookLevel = HookLevel::Lifting;

hooks! {
    "vkCreateGraphicsPipelines" (
        device: Device, cache: vk::PipelineCache, count: u32, infos: *const vk::GraphicsPipelineCreateInfo,
        allocator: Allocator, created: *mut vk::Pipeline
    ) -> vk::Result
        => |call| {
            // A call that fails may still create some of its pipelines.
            let result = (call.forward)();
            on_success((), || call.state.add_graphics_pipelines(slice(infos, count), created));
            result
        };
    "vkDestroyPipeline" (device: Device, pipeline: vk::Pipeline, allocator: Allocator)
        => |call| call.before(|state| lock(&state.graphics).pipelines.remove(&pipeline));
    "vkCreateRenderPass" (
        device: Device, given: *const vk::RenderPassCreateInfo, allocator: Allocator, created: *mut vk::RenderPass
    ) -> vk::Result
        => |call| call.state.create_render_pass(*given, created, |info, pass| (call.next)(device, info, allocator, pass));
    "vkCreateRenderPass2" | "vkCreateRenderPass2KHR" (
        device: Device, given: *const vk::RenderPassCreateInfo2, allocator: Allocator, created: *mut vk::RenderPass
    ) -> vk::Result
        => |call| call.state.create_render_pass(*given, created, |info, pass| (call.next)(device, info, allocator, pass));
    "vkDestroyRenderPass" (device: Device, pass: vk::RenderPass, allocator: Allocator)
        => |call| {
            if let Some(twin) = guard(|| lock(&call.state.graphics).passes.remove(&pass)?.twin.ok()) {
                (call.next)(device, twin, allocator);
            }
            (call.forward)();
        };
    "vkCreateFramebuffer" (
        device: Device, info: &vk::FramebufferCreateInfo, allocator: Allocator, created: *mut vk::Framebuffer
    ) -> vk::Result
        => |call| {
            let result = call.state.create_framebuffer(*info, |info| {
                (call.next)(device, &*std::ptr::from_ref(info).cast(), allocator, created)
            });
            on_success(result, || call.state.add_framebuffer(*created, info))
        };
    "vkDestroyFramebuffer" (device: Device, framebuffer: vk::Framebuffer, allocator: Allocator)
        => |call| call.before(|state| lock(&state.graphics).framebuffers.remove(&framebuffer));

    "vkCreateSwapchainKHR" (
        device: Device, given: *const vk::SwapchainCreateInfoKHR, allocator: Allocator, created: *mut vk::SwapchainKHR
    ) -> vk::Result
        => |call| {
            let info = call.state.copyable_swapchain(*given);
            let result = (call.next)(device, &info, allocator, created);
            on_success(result, || lock(&call.state.resources).add_swapchain(*created, &info, (*given).image_usage))
        };
    "vkGetSwapchainImagesKHR"
        (device: Device, swapchain: vk::SwapchainKHR, count: *mut u32, images: *mut vk::Image) -> vk::Result
        => |call| call.after(|state| lock(&state.resources).add_swapchain_images(swapchain, slice(images, *count)));
    "vkDestroySwapchainKHR" (device: Device, swapchain: vk::SwapchainKHR, allocator: Allocator)
        => |call| call.before(|state| lock(&state.resources).remove_swapchain(swapchain));

    "vkCmdBeginRenderPass" (commands: CommandBuffer, info: &vk::RenderPassBeginInfo, contents: vk::SubpassContents)
        => |call| call.follow(commands, |state, lifting| {
            lifting.drawing.begin_pass(ResumablePass::of_object(state, info, contents));
        });
    "vkCmdBeginRenderPass2" | "vkCmdBeginRenderPass2KHR"
        (commands: CommandBuffer, info: &vk::RenderPassBeginInfo, subpass: &vk::SubpassBeginInfo)
        => |call| call.follow(commands, |state, lifting| {
            lifting.drawing.begin_pass(ResumablePass::of_object(state, info, subpass.contents));
        });
    "vkCmdBeginRendering" | "vkCmdBeginRenderingKHR" (commands: CommandBuffer, info: *const vk::RenderingInfo)
        => |call| {
            let given = &*info.cast::<vk::RenderingInfo<'static>>();
            let attachments = RenderingAttachments::storing(given);
            let HookCall { tracker, state, next, .. } = call;
            let forward = || next(commands, std::ptr::from_ref(&attachments.put_in(*given)).cast());
            HookCall { tracker, state, next, forward }.follow(commands, |_, lifting| {
                lifting.drawing.begin_pass(ResumablePass::of_dynamic_rendering(given, attachments.clone()));
            });
        };
    "vkCmdSetRenderingAttachmentLocations" | "vkCmdSetRenderingAttachmentLocationsKHR"
    | "vkCmdSetRenderingInputAttachmentIndices" | "vkCmdSetRenderingInputAttachmentIndicesKHR"
        (commands: CommandBuffer, info: Opaque)
        => |call| draws(call, commands, |drawing| drawing.begin_pass(Err(PassObstacle::Subpasses)));

    "vkCmdBeginQuery" (commands: CommandBuffer, pool: QueryPool, query: u32, flags: u32)
        => |call| begin_query(call, commands, (pool, query));
    "vkCmdBeginQueryIndexedEXT" (commands: CommandBuffer, pool: QueryPool, query: u32, flags: u32, index: u32)
        => |call| begin_query(call, commands, (pool, query));
    "vkCmdEndQuery" (commands: CommandBuffer, pool: QueryPool, query: u32)
        => |call| end_query(call, commands, (pool, query));
    "vkCmdEndQueryIndexedEXT" (commands: CommandBuffer, pool: QueryPool, query: u32, index: u32)
        => |call| end_query(call, commands, (pool, query));
    "vkCmdBeginConditionalRenderingEXT" | "vkCmdBeginConditionalRendering2EXT"
        (commands: CommandBuffer, info: Opaque)
        => |call| draws(call, commands, |drawing| drawing.is_conditional = true);
    "vkCmdEndConditionalRenderingEXT" (commands: CommandBuffer)
        => |call| draws(call, commands, |drawing| drawing.is_conditional = false);
    "vkCmdBeginTransformFeedback2EXT" (commands: CommandBuffer, first: u32, count: u32, infos: Opaque)
        => |call| draws(call, commands, |drawing| drawing.has_transform_feedback = true);
    "vkCmdEndTransformFeedback2EXT" (commands: CommandBuffer, first: u32, count: u32, infos: Opaque)
        => |call| draws(call, commands, |drawing| drawing.has_transform_feedback = false);
    "vkCmdBeginTransformFeedbackEXT"
        (commands: CommandBuffer, first: u32, count: u32, buffers: *const Buffer, offsets: *const u64)
        => |call| draws(call, commands, |drawing| drawing.has_transform_feedback = true);
    "vkCmdEndTransformFeedbackEXT"
        (commands: CommandBuffer, first: u32, count: u32, buffers: *const Buffer, offsets: *const u64)
        => |call| draws(call, commands, |drawing| drawing.has_transform_feedback = false);

    "vkCmdBindPipeline" (commands: CommandBuffer, point: vk::PipelineBindPoint, pipeline: vk::Pipeline)
        => |call| call.follow(commands, |state, lifting| {
            if point == vk::PipelineBindPoint::GRAPHICS {
                lifting.drawing.pipeline = lock(&state.graphics).pipelines.get(&pipeline).cloned();
            } else if point == vk::PipelineBindPoint::COMPUTE {
                lifting.compute_binds.pipeline = Some(pipeline);
            }
        });
    "vkCmdBindShadersEXT" (commands: CommandBuffer, count: u32, stages: *const vk::ShaderStageFlags, shaders: Opaque)
        => |call| call.follow(commands, |_, lifting| {
            lifting.compute_binds.is_incomplete |= slice(stages, count).contains(&vk::ShaderStageFlags::COMPUTE);
        });
    // The layer does not follow buffers that are bound by their addresses, nor an index of restart that is not the greatest.
    "vkCmdBindVertexBuffers3KHR" (commands: CommandBuffer, first: u32, count: u32, infos: Opaque)
        => |call| draws(call, commands, |drawing| {
            drawing.vertex_buffers.retain(|number, _| !(first..first + count).contains(number));
        });
    "vkCmdBindIndexBuffer3KHR" (commands: CommandBuffer, info: Opaque)
        => |call| draws(call, commands, |drawing| drawing.indices = None);
    "vkCmdSetPrimitiveRestartIndexEXT" (commands: CommandBuffer, index: u32)
        => |call| draws(call, commands, |drawing| drawing.indices = None);
    "vkCmdBindVertexBuffers"
        (commands: CommandBuffer, first: u32, count: u32, buffers: *const Buffer, offsets: *const u64)
        => |call| draws(call, commands, |drawing| {
            bind_vertex_buffers(drawing, first, slice(buffers, count), slice(offsets, count), &[]);
        });
    "vkCmdBindVertexBuffers2" | "vkCmdBindVertexBuffers2EXT" (
        commands: CommandBuffer, first: u32, count: u32, buffers: *const Buffer, offsets: *const u64,
        sizes: *const u64, strides: *const u64
    )
        => |call| draws(call, commands, |drawing| {
            bind_vertex_buffers(drawing, first, slice(buffers, count), slice(offsets, count), slice(sizes, count));
            for (number, &stride) in (first..).zip(slice(strides, count)) {
                drawing.set(vk::DynamicState::VERTEX_INPUT_BINDING_STRIDE, number, move |state| {
                    state.input.bindings.entry(number).or_default().stride = stride as u32;
                });
            }
        });
    "vkCmdBindIndexBuffer" (commands: CommandBuffer, buffer: Buffer, offset: u64, kind: vk::IndexType)
        => |call| draws(call, commands, |drawing| {
            drawing.indices = Some((BoundRange { buffer, offset, bytes: vk::WHOLE_SIZE }, kind));
        });
    "vkCmdBindIndexBuffer2" | "vkCmdBindIndexBuffer2KHR"
        (commands: CommandBuffer, buffer: Buffer, offset: u64, bytes: u64, kind: vk::IndexType)
        => |call| draws(call, commands, |drawing| drawing.indices = Some((BoundRange { buffer, offset, bytes }, kind)));
}

/// Runs `work` on what a command buffer has set for its draws, and passes the command on.
fn draws<N, T>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    work: impl FnOnce(&mut DrawingState) -> T,
) {
    call.follow(commands, |_, lifting| work(&mut lifting.drawing));
}

fn begin_query<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, query: (QueryPool, u32)) {
    call.follow(commands, |_, lifting| {
        lifting.drawing.open_queries.insert(query);
        lifting.compute_binds.open_queries.insert(query);
    });
}

fn end_query<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, query: (QueryPool, u32)) {
    call.follow(commands, |_, lifting| {
        lifting.drawing.open_queries.remove(&query);
        lifting.compute_binds.open_queries.remove(&query);
    });
}

/// `sizes` is empty if the program gives none.
fn bind_vertex_buffers(
    drawing: &mut DrawingState,
    first: u32,
    buffers: &[Buffer],
    offsets: &[u64],
    sizes: &[u64],
) {
    for (index, (&buffer, &offset)) in buffers.iter().zip(offsets).enumerate() {
        let bytes = sizes.get(index).copied().unwrap_or(vk::WHOLE_SIZE);
        drawing
            .vertex_buffers
            .insert(first + index as u32, BoundRange { buffer, offset, bytes });
    }
}
