//! The hooks that follow a command buffer's dynamic state, for lifting draws.

use ash::vk::{self, CommandBuffer, DynamicState as State, StencilFaceFlags as Faces, StructureType as Kind};

use super::super::lifting::pipeline_state::{
    DEPTH_CLAMP_CONTROL, binding_layout, equation_numbers, viewport_numbers,
};
use super::super::next::HookLevel;
use super::super::support::slice;
use super::call::{HookCall, hooks};
use crate::layer::render_state::{
    RenderState, StencilSettings, TargetSettings, UnfollowedState, VertexAttributeLayout,
};

const LEVEL: HookLevel = HookLevel::Lifting;
/// `VK_DYNAMIC_STATE_DEPTH_CLAMP_RANGE_EXT`, which is newer than ash.
const DEPTH_CLAMP_RANGE: State = State::from_raw(1_000_582_000);

hooks! {
    "vkCmdSetViewport" (commands: CommandBuffer, first: u32, count: u32, viewports: *const vk::Viewport)
        => |call| set_viewport(call, commands, slice(viewports, if first == 0 { count } else { 0 }));
    "vkCmdSetViewportWithCount" | "vkCmdSetViewportWithCountEXT"
        (commands: CommandBuffer, count: u32, viewports: *const vk::Viewport)
        => |call| set_viewport(call, commands, slice(viewports, count));
    "vkCmdSetScissor" (commands: CommandBuffer, first: u32, count: u32, scissors: *const vk::Rect2D)
        => |call| set_scissor(call, commands, slice(scissors, if first == 0 { count } else { 0 }));
    "vkCmdSetScissorWithCount" | "vkCmdSetScissorWithCountEXT"
        (commands: CommandBuffer, count: u32, scissors: *const vk::Rect2D)
        => |call| set_scissor(call, commands, slice(scissors, count));

    "vkCmdSetVertexInputEXT" (
        commands: CommandBuffer, binding_count: u32, bindings: *const vk::VertexInputBindingDescription2EXT,
        attribute_count: u32, attributes: *const vk::VertexInputAttributeDescription2EXT
    )
        => |call| set_vertex_input(call, commands, slice(bindings, binding_count), slice(attributes, attribute_count));
    "vkCmdSetPrimitiveTopology" | "vkCmdSetPrimitiveTopologyEXT" (commands: CommandBuffer, topology: i32)
        => |call| set(call, commands, State::PRIMITIVE_TOPOLOGY, move |state| state.input.topology = topology);
    "vkCmdSetPrimitiveRestartEnable" | "vkCmdSetPrimitiveRestartEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::PRIMITIVE_RESTART_ENABLE, move |state| state.input.restarts = on != 0);

    "vkCmdSetRasterizerDiscardEnable" | "vkCmdSetRasterizerDiscardEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::RASTERIZER_DISCARD_ENABLE, move |state| {
            state.raster.discards_all = on != 0;
        });
    "vkCmdSetDepthClampEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DEPTH_CLAMP_ENABLE_EXT, move |state| state.raster.clamps_depth = on != 0);
    "vkCmdSetDepthClipEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DEPTH_CLIP_ENABLE_EXT, move |state| {
            state.raster.clips_depth = Some(on != 0);
        });
    "vkCmdSetDepthClipNegativeOneToOneEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DEPTH_CLIP_NEGATIVE_ONE_TO_ONE_EXT, move |state| {
            state.raster.has_negative_depth = on != 0;
        });
    "vkCmdSetPolygonModeEXT" (commands: CommandBuffer, mode: i32)
        => |call| set(call, commands, State::POLYGON_MODE_EXT, move |state| state.raster.polygon_mode = mode);
    "vkCmdSetCullMode" | "vkCmdSetCullModeEXT" (commands: CommandBuffer, mode: u32)
        => |call| set(call, commands, State::CULL_MODE, move |state| state.raster.cull_mode = mode);
    "vkCmdSetFrontFace" | "vkCmdSetFrontFaceEXT" (commands: CommandBuffer, face: i32)
        => |call| set(call, commands, State::FRONT_FACE, move |state| state.raster.front_face = face);
    "vkCmdSetDepthBiasEnable" | "vkCmdSetDepthBiasEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DEPTH_BIAS_ENABLE, move |state| state.raster.has_depth_bias = on != 0);
    "vkCmdSetDepthBias" (commands: CommandBuffer, constant: f32, clamp: f32, slope: f32)
        => |call| set(call, commands, State::DEPTH_BIAS, move |state| {
            state.raster.depth_bias = [constant, clamp, slope];
        });
    "vkCmdSetDepthBias2EXT" (commands: CommandBuffer, info: &vk::DepthBiasInfoEXT)
        => |call| {
            let bias = [info.depth_bias_constant_factor, info.depth_bias_clamp, info.depth_bias_slope_factor];
            set(call, commands, State::DEPTH_BIAS, move |state| state.raster.depth_bias = bias);
        };
    "vkCmdSetLineWidth" (commands: CommandBuffer, width: f32)
        => |call| set(call, commands, State::LINE_WIDTH, move |state| state.raster.line_width = width);
    "vkCmdSetLineRasterizationModeEXT" (commands: CommandBuffer, mode: i32)
        => |call| set(call, commands, State::LINE_RASTERIZATION_MODE_EXT, move |state| state.raster.line_mode = mode);
    "vkCmdSetLineStippleEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::LINE_STIPPLE_ENABLE_EXT, move |state| {
            state.raster.stipples_lines = on != 0;
        });
    "vkCmdSetConservativeRasterizationModeEXT" (commands: CommandBuffer, mode: i32)
        => |call| set(call, commands, State::CONSERVATIVE_RASTERIZATION_MODE_EXT, move |state| {
            state.raster.is_conservative = mode != 0;
        });
    "vkCmdSetProvokingVertexModeEXT" (commands: CommandBuffer, mode: i32)
        => |call| set(call, commands, State::PROVOKING_VERTEX_MODE_EXT, move |state| {
            state.raster.provokes_last = mode != 0;
        });

    "vkCmdSetDepthTestEnable" | "vkCmdSetDepthTestEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DEPTH_TEST_ENABLE, move |state| state.depth.tests = on != 0);
    "vkCmdSetDepthWriteEnable" | "vkCmdSetDepthWriteEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DEPTH_WRITE_ENABLE, move |state| state.depth.writes = on != 0);
    "vkCmdSetDepthCompareOp" | "vkCmdSetDepthCompareOpEXT" (commands: CommandBuffer, compare: i32)
        => |call| set(call, commands, State::DEPTH_COMPARE_OP, move |state| state.depth.compare = compare);
    "vkCmdSetDepthBoundsTestEnable" | "vkCmdSetDepthBoundsTestEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DEPTH_BOUNDS_TEST_ENABLE, move |state| state.depth.tests_bounds = on != 0);
    "vkCmdSetStencilTestEnable" | "vkCmdSetStencilTestEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::STENCIL_TEST_ENABLE, move |state| state.depth.tests_stencil = on != 0);
    "vkCmdSetStencilOp" | "vkCmdSetStencilOpEXT"
        (commands: CommandBuffer, faces: Faces, fail: i32, pass: i32, depth_fail: i32, compare: i32)
        => |call| set_faces(call, commands, State::STENCIL_OP, faces, move |face| {
            face.operations = [fail, pass, depth_fail];
            face.compare = compare;
        });
    "vkCmdSetStencilCompareMask" (commands: CommandBuffer, faces: Faces, mask: u32)
        => |call| set_faces(call, commands, State::STENCIL_COMPARE_MASK, faces, move |face| face.read_mask = mask);
    "vkCmdSetStencilWriteMask" (commands: CommandBuffer, faces: Faces, mask: u32)
        => |call| set_faces(call, commands, State::STENCIL_WRITE_MASK, faces, move |face| face.write_mask = mask);
    "vkCmdSetStencilReference" (commands: CommandBuffer, faces: Faces, value: u32)
        => |call| set_faces(call, commands, State::STENCIL_REFERENCE, faces, move |face| face.reference = value);

    "vkCmdSetBlendConstants" (commands: CommandBuffer, given: &[f32; 4])
        => |call| {
            let colour = *given;
            set(call, commands, State::BLEND_CONSTANTS, move |state| state.output.blend_constant = colour);
        };
    "vkCmdSetLogicOpEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::LOGIC_OP_ENABLE_EXT, move |state| state.output.has_logic_op = on != 0);
    "vkCmdSetSampleMaskEXT" (commands: CommandBuffer, samples: u32, given: &u32)
        => |call| {
            let mask = *given;
            set(call, commands, State::SAMPLE_MASK_EXT, move |state| state.output.sample_mask = Some(mask));
        };
    "vkCmdSetAlphaToCoverageEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::ALPHA_TO_COVERAGE_ENABLE_EXT, move |state| {
            state.output.alpha_to_coverage = on != 0;
        });
    "vkCmdSetAlphaToOneEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::ALPHA_TO_ONE_ENABLE_EXT, move |state| state.output.alpha_to_one = on != 0);
    "vkCmdSetColorBlendEnableEXT" (commands: CommandBuffer, first: u32, count: u32, values: *const u32)
        => |call| set_targets(call, commands, State::COLOR_BLEND_ENABLE_EXT, first, slice(values, count), |target, on| {
            target.blends = on != 0;
        });
    "vkCmdSetColorBlendEquationEXT"
        (commands: CommandBuffer, first: u32, count: u32, values: *const vk::ColorBlendEquationEXT)
        => |call| set_targets(call, commands, State::COLOR_BLEND_EQUATION_EXT, first, slice(values, count), |target, given| {
            target.equations = equation_numbers(&given);
        });
    "vkCmdSetColorBlendAdvancedEXT" (commands: CommandBuffer, first: u32, count: u32, values: *const vk::ColorBlendAdvancedEXT)
        => |call| set_targets(call, commands, State::COLOR_BLEND_ADVANCED_EXT, first, slice(values, count), |target, given| {
            target.equations = [[0, 0, given.advanced_blend_op.as_raw()]; 2];
        });
    "vkCmdSetColorWriteMaskEXT" (commands: CommandBuffer, first: u32, count: u32, values: *const u32)
        => |call| set_targets(call, commands, State::COLOR_WRITE_MASK_EXT, first, slice(values, count), |target, mask| {
            target.write_mask = mask;
        });
    "vkCmdSetColorWriteEnableEXT" (commands: CommandBuffer, count: u32, values: *const u32)
        => |call| set_targets(call, commands, State::COLOR_WRITE_ENABLE_EXT, 0, slice(values, count), |target, on| {
            target.is_off = on == 0;
        });

    "vkCmdSetSampleLocationsEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::SAMPLE_LOCATIONS_ENABLE_EXT, move |state| {
            note(&mut state.output.extensions, Kind::PIPELINE_SAMPLE_LOCATIONS_STATE_CREATE_INFO_EXT, on != 0);
        });
    "vkCmdSetDiscardRectangleEnableEXT" (commands: CommandBuffer, on: u32)
        => |call| set(call, commands, State::DISCARD_RECTANGLE_ENABLE_EXT, move |state| {
            note(&mut state.raster.extensions, Kind::PIPELINE_DISCARD_RECTANGLE_STATE_CREATE_INFO_EXT, on != 0);
        });
    "vkCmdSetFragmentShadingRateKHR" (commands: CommandBuffer, size: &vk::Extent2D, combiners: *const i32)
        => |call| {
            let is_coarse = size.width > 1 || size.height > 1;
            set(call, commands, State::FRAGMENT_SHADING_RATE_KHR, move |state| {
                note(&mut state.raster.extensions, Kind::PIPELINE_FRAGMENT_SHADING_RATE_STATE_CREATE_INFO_KHR, is_coarse);
            });
        };
    "vkCmdSetDepthClampRangeEXT" (commands: CommandBuffer, mode: i32, range: *const f32)
        => |call| set(call, commands, DEPTH_CLAMP_RANGE, move |state| {
            note(&mut state.raster.extensions, DEPTH_CLAMP_CONTROL, mode != 0);
        });
}

/// Notes whether a draw has state that a bench file lacks.
fn note(unfollowed: &mut UnfollowedState, kind: Kind, is_on: bool) {
    if is_on {
        unfollowed.insert(kind.as_raw());
    } else {
        unfollowed.remove(&kind.as_raw());
    }
}

/// Notes what a command does to a draw's state, and passes the command on.
fn set<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    state: State,
    apply: impl Fn(&mut RenderState) + Send + 'static,
) {
    call.follow(commands, |_, lifting| lifting.drawing.set(state, 0, apply));
}

/// Like [`set`], for a command that has a value for each colour attachment from the `first` on.
fn set_targets<N, T: Copy + Send + 'static>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    state: State,
    first: u32,
    values: &[T],
    apply: fn(&mut TargetSettings, T),
) {
    call.follow(commands, |_, lifting| {
        for (location, &value) in (first..).zip(values) {
            lifting.drawing.set(state, location, move |state| {
                apply(state.output.targets.entry(location).or_default(), value);
            });
        }
    });
}

/// Like [`set`], for a command that changes the stencil test of front faces, back faces or both.
fn set_faces<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    state: State,
    faces: Faces,
    apply: impl Fn(&mut StencilSettings) + Copy + Send + 'static,
) {
    call.follow(commands, |_, lifting| {
        for (index, face) in (0..).zip([Faces::FRONT, Faces::BACK]) {
            if faces.contains(face) {
                lifting
                    .drawing
                    .set(state, index, move |state| apply(&mut state.depth.stencil[index as usize]));
            }
        }
    });
}

/// `viewports` start at viewport 0.
fn set_viewport<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, viewports: &[vk::Viewport]) {
    match viewports.first().map(viewport_numbers) {
        Some(viewport) => set(call, commands, State::VIEWPORT, move |state| state.raster.viewport = viewport),
        None => (call.forward)(),
    }
}

/// `scissors` start at scissor 0.
fn set_scissor<N>(call: HookCall<N, impl FnOnce()>, commands: CommandBuffer, scissors: &[vk::Rect2D]) {
    match scissors.first() {
        Some(&scissor) => {
            set(call, commands, State::SCISSOR, move |state| state.raster.scissor = scissor.into());
        }
        None => (call.forward)(),
    }
}

fn set_vertex_input<N>(
    call: HookCall<N, impl FnOnce()>,
    commands: CommandBuffer,
    bindings: &[vk::VertexInputBindingDescription2EXT],
    attributes: &[vk::VertexInputAttributeDescription2EXT],
) {
    let bindings: Vec<_> = bindings
        .iter()
        .map(|given| (given.binding, binding_layout(given.stride, given.input_rate, given.divisor)))
        .collect();
    let attributes: Vec<_> = attributes
        .iter()
        .map(|&vk::VertexInputAttributeDescription2EXT { location, binding, format, offset, .. }| {
            VertexAttributeLayout { location, binding, format: format.as_raw(), offset }
        })
        .collect();
    set(call, commands, State::VERTEX_INPUT_EXT, move |state| {
        state.input.bindings = bindings.iter().copied().collect();
        state.input.attributes.clone_from(&attributes);
    });
}
