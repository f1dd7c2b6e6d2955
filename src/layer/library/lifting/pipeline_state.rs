//! Reads the fixed-function state of a graphics pipeline from its create info.
//!
//! Vulkan ignores many of a create info's pointers in some cases, and they may then point anywhere. So each is followed
//! only where the specification requires it to be valid.

use std::collections::BTreeMap;
use std::ffi::c_void;

use ash::vk::{self, DynamicState, GraphicsPipelineLibraryFlagsEXT as Parts, Handle};

use super::super::chain;
use super::super::pipelines::flags;
use super::super::state::DeviceState;
use super::super::support::{lock, slice};
use super::graphics::{AttachmentKinds, GraphicsObjects, PipelineSettings, take_parts};
use crate::layer::render_state::{
    DepthSettings, InputSettings, OutputSettings, RasterSettings, StencilSettings, TargetSettings,
    UnfollowedState, VertexAttributeLayout, VertexBindingLayout,
};

/// The `sType` of `VkPipelineViewportDepthClampControlCreateInfoEXT`, which is newer than ash.
pub const DEPTH_CLAMP_CONTROL: vk::StructureType = vk::StructureType::from_raw(1_000_582_001);

impl DeviceState {
    /// Notes the state of the graphics pipelines that a call has created. Those that it failed to create are null.
    pub unsafe fn add_graphics_pipelines(
        &self,
        infos: &[vk::GraphicsPipelineCreateInfo],
        created: *const vk::Pipeline,
    ) {
        let mut objects = lock(&self.graphics);
        for (info, &pipeline) in infos.iter().zip(slice(created, infos.len())) {
            if !pipeline.is_null() {
                let settings = PipelineSettings::read(info, &objects);
                objects.pipelines.insert(pipeline, settings.into());
            }
        }
    }
}

impl PipelineSettings {
    unsafe fn read(info: &vk::GraphicsPipelineCreateInfo, objects: &GraphicsObjects) -> Self {
        let mut settings = Self::default();
        let linked = chain::find::<vk::PipelineLibraryCreateInfoKHR>(info.p_next);
        let libraries = linked.map_or(&[][..], |linked| slice(linked.p_libraries, linked.library_count));
        for library in libraries.iter().filter_map(|handle| objects.pipelines.get(handle)) {
            settings.link(library);
        }

        let is_library = flags(*info).contains(vk::PipelineCreateFlags2KHR::LIBRARY);
        let own_parts = match chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next) {
            Some(library) => library.flags,
            None if is_library || !libraries.is_empty() => Parts::empty(),
            None => Parts::from_raw(0b1111),
        };
        if !own_parts.is_empty() {
            let has_output = own_parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE);
            settings.read_parts(info, own_parts, attachment_kinds(info, objects, has_output));
        }
        settings
    }

    fn link(&mut self, library: &Self) {
        for (parts, _) in &library.dynamic {
            take_parts(&mut self.fixed, *parts, library.fixed.clone());
        }
        self.dynamic.extend_from_slice(&library.dynamic);
    }

    /// Whether the create info that is being read leaves a state dynamic.
    fn is_dynamic(&self, state: DynamicState) -> bool {
        self.dynamic.last().is_some_and(|(_, states)| states.contains(&state))
    }

    unsafe fn read_parts(
        &mut self,
        info: &vk::GraphicsPipelineCreateInfo,
        parts: Parts,
        kinds: AttachmentKinds,
    ) {
        let listed = info.p_dynamic_state.as_ref().copied().unwrap_or_default();
        let states =
            slice(listed.p_dynamic_states, listed.dynamic_state_count)
                .iter()
                .map(|&state| match state {
                    DynamicState::VIEWPORT_WITH_COUNT => DynamicState::VIEWPORT,
                    DynamicState::SCISSOR_WITH_COUNT => DynamicState::SCISSOR,
                    other => other,
                });
        self.dynamic.push((parts, states.collect()));

        let mut has_mesh_shader = false;
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            let stages = slice(info.p_stages, info.stage_count);
            has_mesh_shader = stages.iter().any(|stage| stage.stage == vk::ShaderStageFlags::MESH_EXT);
            self.fixed.raster = info
                .p_rasterization_state
                .as_ref()
                .map(|given| read_raster(given))
                .unwrap_or_default();
        }
        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS) {
            self.fixed.raster.extensions.extend(unfollowed(info.p_next));
        }
        if parts.contains(Parts::VERTEX_INPUT_INTERFACE) && !has_mesh_shader {
            self.fixed.input = self.read_input(info);
        }
        let may_draw = self
            .dynamic
            .iter()
            .any(|(_, states)| states.contains(&DynamicState::RASTERIZER_DISCARD_ENABLE));
        if self.fixed.raster.discards_all && !may_draw {
            return;
        }

        if parts.contains(Parts::PRE_RASTERIZATION_SHADERS)
            && let Some(viewports) = info.p_viewport_state.as_ref()
        {
            self.read_viewport(viewports);
        }
        // A library with only the fragment shader, for dynamic rendering, cannot know its attachments.
        let may_have_depth = kinds.depth_or_stencil
            || (info.render_pass == vk::RenderPass::null()
                && !parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE));
        if parts.contains(Parts::FRAGMENT_SHADER) && may_have_depth {
            self.fixed.depth = info.p_depth_stencil_state.as_ref().map(read_depth).unwrap_or_default();
        }
        if parts.contains(Parts::FRAGMENT_OUTPUT_INTERFACE) {
            self.fixed.output = self.read_output(info, kinds);
        }
    }

    unsafe fn read_input(&self, info: &vk::GraphicsPipelineCreateInfo) -> InputSettings {
        let assembly = info.p_input_assembly_state.as_ref().copied().unwrap_or_default();
        let mut input = InputSettings {
            topology: assembly.topology.as_raw(),
            restarts: assembly.primitive_restart_enable != 0,
            ..InputSettings::default()
        };
        if self.is_dynamic(DynamicState::VERTEX_INPUT_EXT) {
            return input;
        }
        let Some(given) = info.p_vertex_input_state.as_ref() else { return input };

        let divisors = read_divisors(given.p_next);
        for binding in slice(given.p_vertex_binding_descriptions, given.vertex_binding_description_count) {
            let divisor = divisors.get(&binding.binding).copied().unwrap_or(1);
            input
                .bindings
                .insert(binding.binding, binding_layout(binding.stride, binding.input_rate, divisor));
        }
        for attribute in
            slice(given.p_vertex_attribute_descriptions, given.vertex_attribute_description_count)
        {
            let &vk::VertexInputAttributeDescription { location, binding, format, offset } = attribute;
            input.attributes.push(VertexAttributeLayout {
                location,
                binding,
                format: format.as_raw(),
                offset,
            });
        }
        input
    }

    unsafe fn read_viewport(&mut self, given: &vk::PipelineViewportStateCreateInfo) {
        let has_viewport = !self.is_dynamic(DynamicState::VIEWPORT);
        let has_scissor = !self.is_dynamic(DynamicState::SCISSOR);
        let raster = &mut self.fixed.raster;
        if has_viewport && let Some(viewport) = slice(given.p_viewports, given.viewport_count).first() {
            raster.viewport = viewport_numbers(viewport);
        }
        if has_scissor && let Some(&scissor) = slice(given.p_scissors, given.scissor_count).first() {
            raster.scissor = scissor.into();
        }
        raster.extensions.extend(unfollowed(given.p_next));
        let control = chain::find::<vk::PipelineViewportDepthClipControlCreateInfoEXT>(given.p_next);
        raster.has_negative_depth = control.is_some_and(|control| control.negative_one_to_one != 0);
    }

    unsafe fn read_output(
        &self,
        info: &vk::GraphicsPipelineCreateInfo,
        kinds: AttachmentKinds,
    ) -> OutputSettings {
        let mut output = OutputSettings::default();
        if let Some(given) = info.p_multisample_state.as_ref() {
            if !self.is_dynamic(DynamicState::SAMPLE_MASK_EXT) {
                output.sample_mask = given.p_sample_mask.as_ref().copied();
            }
            output.sample_shading = (given.sample_shading_enable != 0).then_some(given.min_sample_shading);
            output.alpha_to_coverage = given.alpha_to_coverage_enable != 0;
            output.alpha_to_one = given.alpha_to_one_enable != 0;
            output.extensions = unfollowed(given.p_next);
        }
        if !kinds.colour {
            return output;
        }
        let Some(given) = info.p_color_blend_state.as_ref() else { return output };

        output.has_logic_op = given.logic_op_enable != 0;
        output.blend_constant = given.blend_constants;
        let per_target = [
            DynamicState::COLOR_BLEND_ENABLE_EXT,
            DynamicState::COLOR_BLEND_EQUATION_EXT,
            DynamicState::COLOR_WRITE_MASK_EXT,
        ];
        if !per_target.iter().all(|&state| self.is_dynamic(state)) {
            let targets = slice(given.p_attachments, given.attachment_count);
            output.targets = (0..).zip(targets.iter().map(read_target)).collect();
        }
        if let Some(switches) = chain::find::<vk::PipelineColorWriteCreateInfoEXT>(given.p_next) {
            for (location, &is_on) in
                (0..).zip(slice(switches.p_color_write_enables, switches.attachment_count))
            {
                output.targets.entry(location).or_default().is_off = is_on == 0;
            }
        }
        output
    }
}

/// The colour formats count only for a create info that `has_output`, the part of a pipeline that writes fragments.
unsafe fn attachment_kinds(
    info: &vk::GraphicsPipelineCreateInfo,
    objects: &GraphicsObjects,
    has_output: bool,
) -> AttachmentKinds {
    if let Some(pass) = objects.passes.get(&info.render_pass) {
        return pass.kinds.get(info.subpass as usize).copied().unwrap_or_default();
    }
    let rendering = chain::find::<vk::PipelineRenderingCreateInfo>(info.p_next)
        .copied()
        .unwrap_or_default();
    let formats = [rendering.depth_attachment_format, rendering.stencil_attachment_format];
    let colours = slice(
        rendering.p_color_attachment_formats,
        if has_output { rendering.color_attachment_count } else { 0 },
    );
    AttachmentKinds {
        colour: colours.iter().any(|&format| format != vk::Format::UNDEFINED),
        depth_or_stencil: formats != [vk::Format::UNDEFINED; 2],
    }
}

/// The structs in a chain that change where a draw's fragments fall or what depth they get, and that the layer does not
/// read.
unsafe fn unfollowed(first: *const c_void) -> UnfollowedState {
    use vk::StructureType as Kind;
    let has_effect = |link: &*const vk::BaseInStructure| match (**link).s_type {
        Kind::PIPELINE_SAMPLE_LOCATIONS_STATE_CREATE_INFO_EXT => {
            (*link.cast::<vk::PipelineSampleLocationsStateCreateInfoEXT>()).sample_locations_enable != 0
        }
        Kind::PIPELINE_FRAGMENT_SHADING_RATE_STATE_CREATE_INFO_KHR => {
            let size = (*link.cast::<vk::PipelineFragmentShadingRateStateCreateInfoKHR>()).fragment_size;
            size.width > 1 || size.height > 1
        }
        Kind::PIPELINE_DISCARD_RECTANGLE_STATE_CREATE_INFO_EXT
        | Kind::PIPELINE_FRAGMENT_SHADING_RATE_ENUM_STATE_CREATE_INFO_NV
        | Kind::PIPELINE_VIEWPORT_SWIZZLE_STATE_CREATE_INFO_NV
        | Kind::PIPELINE_VIEWPORT_W_SCALING_STATE_CREATE_INFO_NV
        | Kind::PIPELINE_VIEWPORT_EXCLUSIVE_SCISSOR_STATE_CREATE_INFO_NV
        | Kind::DEPTH_BIAS_REPRESENTATION_INFO_EXT => true,
        other => other == DEPTH_CLAMP_CONTROL,
    };
    chain::links(first)
        .filter(has_effect)
        .map(|link| (*link).s_type.as_raw())
        .collect()
}

/// The instance divisors in a vertex input state's chain, by binding number.
unsafe fn read_divisors(chain: *const c_void) -> BTreeMap<u32, u32> {
    let given = chain::find::<vk::PipelineVertexInputDivisorStateCreateInfoKHR>(chain)
        .copied()
        .unwrap_or_default();
    let divisors = slice(given.p_vertex_binding_divisors, given.vertex_binding_divisor_count);
    divisors.iter().map(|entry| (entry.binding, entry.divisor)).collect()
}

pub fn binding_layout(stride: u32, rate: vk::VertexInputRate, divisor: u32) -> VertexBindingLayout {
    VertexBindingLayout {
        stride,
        instance_divisor: (rate == vk::VertexInputRate::INSTANCE).then_some(divisor),
    }
}

pub fn viewport_numbers(given: &vk::Viewport) -> [f32; 6] {
    [given.x, given.y, given.width, given.height, given.min_depth, given.max_depth]
}

unsafe fn read_raster(given: &vk::PipelineRasterizationStateCreateInfo) -> RasterSettings {
    let clip = chain::find::<vk::PipelineRasterizationDepthClipStateCreateInfoEXT>(given.p_next);
    let lines = chain::find::<vk::PipelineRasterizationLineStateCreateInfoKHR>(given.p_next);
    let conservative = chain::find::<vk::PipelineRasterizationConservativeStateCreateInfoEXT>(given.p_next);
    let provoking = chain::find::<vk::PipelineRasterizationProvokingVertexStateCreateInfoEXT>(given.p_next);
    RasterSettings {
        discards_all: given.rasterizer_discard_enable != 0,
        clamps_depth: given.depth_clamp_enable != 0,
        clips_depth: clip.map(|clip| clip.depth_clip_enable != 0),
        polygon_mode: given.polygon_mode.as_raw(),
        cull_mode: given.cull_mode.as_raw(),
        front_face: given.front_face.as_raw(),
        has_depth_bias: given.depth_bias_enable != 0,
        depth_bias: [given.depth_bias_constant_factor, given.depth_bias_clamp, given.depth_bias_slope_factor],
        line_width: given.line_width,
        line_mode: lines.map_or(0, |lines| lines.line_rasterization_mode.as_raw()),
        stipples_lines: lines.is_some_and(|lines| lines.stippled_line_enable != 0),
        is_conservative: conservative
            .is_some_and(|given| given.conservative_rasterization_mode.as_raw() != 0),
        provokes_last: provoking.is_some_and(|given| given.provoking_vertex_mode.as_raw() != 0),
        extensions: unfollowed(given.p_next),
        ..RasterSettings::default()
    }
}

fn read_depth(given: &vk::PipelineDepthStencilStateCreateInfo) -> DepthSettings {
    DepthSettings {
        tests: given.depth_test_enable != 0,
        writes: given.depth_write_enable != 0,
        compare: given.depth_compare_op.as_raw(),
        tests_bounds: given.depth_bounds_test_enable != 0,
        tests_stencil: given.stencil_test_enable != 0,
        stencil: [given.front, given.back].map(|face| StencilSettings {
            operations: [face.fail_op, face.pass_op, face.depth_fail_op].map(vk::StencilOp::as_raw),
            compare: face.compare_op.as_raw(),
            read_mask: face.compare_mask,
            write_mask: face.write_mask,
            reference: face.reference,
        }),
    }
}

fn read_target(given: &vk::PipelineColorBlendAttachmentState) -> TargetSettings {
    let equation = vk::ColorBlendEquationEXT {
        src_color_blend_factor: given.src_color_blend_factor,
        dst_color_blend_factor: given.dst_color_blend_factor,
        color_blend_op: given.color_blend_op,
        src_alpha_blend_factor: given.src_alpha_blend_factor,
        dst_alpha_blend_factor: given.dst_alpha_blend_factor,
        alpha_blend_op: given.alpha_blend_op,
    };
    TargetSettings {
        write_mask: given.color_write_mask.as_raw(),
        is_off: false,
        blends: given.blend_enable != 0,
        equations: equation_numbers(&equation),
    }
}

pub fn equation_numbers(given: &vk::ColorBlendEquationEXT) -> [[i32; 3]; 2] {
    [
        [
            given.src_color_blend_factor.as_raw(),
            given.dst_color_blend_factor.as_raw(),
            given.color_blend_op.as_raw(),
        ],
        [
            given.src_alpha_blend_factor.as_raw(),
            given.dst_alpha_blend_factor.as_raw(),
            given.alpha_blend_op.as_raw(),
        ],
    ]
}
