//! Creates a recorded ray tracing pipeline or library.

use ash::{khr, vk};

use super::builder::InfoBuilder;
use super::common::PipelineParts;
use super::fields::{RecordedFields, invalid, not_replayed};
use crate::Result;
use crate::plan::RecordedKind;
use crate::vulkan::check_needs;
use crate::vulkan::pipeline::{CreatedPipeline, timed};

/// Reads a shader group, and checks that it names stages of the right kinds.
fn shader_group(
    fields: RecordedFields,
    stages: &[vk::PipelineShaderStageCreateInfo],
) -> Result<vk::RayTracingShaderGroupCreateInfoKHR<'static>> {
    use vk::{RayTracingShaderGroupTypeKHR as Kind, ShaderStageFlags as Stages};

    fields.refuse_chain()?;
    let kind = Kind::from_raw(fields.signed("type")?);
    if ![Kind::GENERAL, Kind::TRIANGLES_HIT_GROUP, Kind::PROCEDURAL_HIT_GROUP].contains(&kind) {
        return Err(invalid(format!("a shader group has the type {}", kind.as_raw())));
    }
    let is_general = kind == Kind::GENERAL;
    let is_procedural = kind == Kind::PROCEDURAL_HIT_GROUP;

    // A field that this kind of group does not use is ignored, and programs leave 0 in it.
    let shader = |name: &str, allowed: Stages, is_used: bool| {
        let index = if is_used { fields.unsigned(name)? } else { vk::SHADER_UNUSED_KHR };
        let is_optional = allowed.intersects(Stages::ANY_HIT_KHR | Stages::CLOSEST_HIT_KHR);
        let is_valid = match stages.get(index as usize) {
            Some(stage) => allowed.contains(stage.stage),
            None => index == vk::SHADER_UNUSED_KHR && (is_optional || !is_used),
        };
        if is_valid {
            Ok(index)
        } else {
            Err(invalid(format!("a group's `{name}` is no stage of that kind")))
        }
    };
    Ok(vk::RayTracingShaderGroupCreateInfoKHR::default()
        .ty(kind)
        .general_shader(shader(
            "generalShader",
            Stages::RAYGEN_KHR | Stages::MISS_KHR | Stages::CALLABLE_KHR,
            is_general,
        )?)
        .closest_hit_shader(shader("closestHitShader", Stages::CLOSEST_HIT_KHR, !is_general)?)
        .any_hit_shader(shader("anyHitShader", Stages::ANY_HIT_KHR, !is_general)?)
        .intersection_shader(shader("intersectionShader", Stages::INTERSECTION_KHR, is_procedural)?))
}

impl<'a> InfoBuilder<'a> {
    pub fn create_ray_tracing(self, parts: &PipelineParts<'a, '_>) -> Result<CreatedPipeline> {
        self.need(&["RayTracingPipeline.rayTracingPipeline"])?;
        let fields = parts.fields;
        let depth = fields.unsigned("maxPipelineRayRecursionDepth")?;
        let limits: vk::PhysicalDeviceRayTracingPipelinePropertiesKHR = self.properties();
        check_needs([("levels of ray recursion", depth.into(), limits.max_ray_recursion_depth)])?;

        let mut info = vk::RayTracingPipelineCreateInfoKHR::default()
            .flags(parts.narrow_flags())
            .stages(parts.stages)
            .groups(self.keep_all(fields.each("groups", |group| shader_group(group, parts.stages))?))
            .max_pipeline_ray_recursion_depth(depth)
            .layout(parts.layout)
            .base_pipeline_index(-1);
        if let Some(flags) = self.wide_flags(parts)? {
            info = info.push_next(flags);
        }
        let dynamic = self.dynamic_states(fields)?;
        if !dynamic.is_empty() {
            info = info.dynamic_state(
                self.keep(vk::PipelineDynamicStateCreateInfo::default().dynamic_states(dynamic)),
            );
        }

        let mut needs_interface = parts.flags.contains(vk::PipelineCreateFlags2KHR::LIBRARY);
        if fields.has("libraryInfo") {
            let libraries = self.libraries(RecordedKind::RayTracingPipeline, parts)?;
            needs_interface |= libraries.library_count > 0;
            info = info.library_info(libraries);
        }
        if needs_interface || fields.has("libraryInterface") {
            let interface = fields.object("libraryInterface")?;
            interface.refuse_chain()?;
            let interface = vk::RayTracingPipelineInterfaceCreateInfoKHR::default()
                .max_pipeline_ray_payload_size(interface.unsigned("maxPipelineRayPayloadSize")?)
                .max_pipeline_ray_hit_attribute_size(interface.unsigned("maxPipelineRayHitAttributeSize")?);
            info = info.library_interface(self.keep(interface));
        }

        for (struct_type, next) in fields.chain()? {
            info = match struct_type {
                vk::StructureType::PIPELINE_CREATE_FLAGS_2_CREATE_INFO_KHR => info,
                vk::StructureType::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT => {
                    info.push_next(self.robustness(next)?)
                }
                other => return Err(not_replayed(other)),
            };
        }
        let extension =
            khr::ray_tracing_pipeline::Device::new(&self.context.instance.raw, &self.context.device);
        // SAFETY: the device has the feature, the stages were checked against it and the layout, each group names
        // stages of the right kinds, and all that the info points to is alive.
        Ok(timed(|| unsafe {
            extension.create_ray_tracing_pipelines(
                vk::DeferredOperationKHR::null(),
                parts.cache,
                &[info],
                None,
            )
        }))
    }
}
