//! Creates a ray tracing pipeline, with shader groups that hold all its stages.

use ash::{khr, vk};

use super::context::Context;
use super::pipeline::{CommonCreateInfo, CreatedPipeline, timed};
use crate::plan::{PipelineSpec, Stage};

/// The size of a hit's attributes that every device allows.
const ATTRIBUTE_BYTES: u32 = 32;

/// Creates the pipeline. Stages with no ray generation shader among them become a library, in which each is
/// compiled by itself.
pub fn create(
    context: &Context,
    pipeline: &PipelineSpec,
    stages: &[vk::PipelineShaderStageCreateInfo],
    common: &mut CommonCreateInfo,
) -> CreatedPipeline {
    let kinds: Vec<_> = pipeline.modules().map(|module| module.reflection.stage).collect();
    let groups = shader_groups(&kinds);
    let mut info = vk::RayTracingPipelineCreateInfoKHR::default()
        .stages(stages)
        .groups(&groups)
        .max_pipeline_ray_recursion_depth(1)
        .layout(common.layout);
    let payload = pipeline
        .modules()
        .map(|module| module.reflection.payload_bytes)
        .max()
        .unwrap_or(0);
    let interface = vk::RayTracingPipelineInterfaceCreateInfoKHR::default()
        .max_pipeline_ray_payload_size(payload.try_into().unwrap_or(u32::MAX))
        .max_pipeline_ray_hit_attribute_size(ATTRIBUTE_BYTES);
    if pipeline.stage(Stage::RayGeneration).is_none() {
        common.flags |= vk::PipelineCreateFlags::LIBRARY_KHR;
        info = info.library_interface(&interface);
    }
    info.flags = common.flags;
    info.p_next = common.next();
    let extension = khr::ray_tracing_pipeline::Device::new(&context.instance.raw, &context.device);
    // SAFETY: the device was checked for these stages, and each group names stages of the right kinds.
    timed(|| unsafe {
        extension.create_ray_tracing_pipelines(vk::DeferredOperationKHR::null(), common.cache, &[info], None)
    })
}

/// Puts each stage into a shader group.
///
/// The first intersection, any-hit and closest-hit shaders make one hit group, the second of each make another, and
/// so on. Every other stage gets a general group of its own.
fn shader_groups(stages: &[Stage]) -> Vec<vk::RayTracingShaderGroupCreateInfoKHR<'static>> {
    const UNUSED: u32 = vk::SHADER_UNUSED_KHR;
    let empty = vk::RayTracingShaderGroupCreateInfoKHR::default()
        .general_shader(UNUSED)
        .intersection_shader(UNUSED)
        .any_hit_shader(UNUSED)
        .closest_hit_shader(UNUSED);

    let mut groups = Vec::new();
    let mut intersections = Vec::new();
    let mut any_hits = Vec::new();
    let mut closest_hits = Vec::new();
    for (index, stage) in (0..).zip(stages) {
        match stage {
            Stage::Intersection => intersections.push(index),
            Stage::AnyHit => any_hits.push(index),
            Stage::ClosestHit => closest_hits.push(index),
            _ => groups.push(empty.ty(vk::RayTracingShaderGroupTypeKHR::GENERAL).general_shader(index)),
        }
    }

    let hit_groups = intersections.len().max(any_hits.len()).max(closest_hits.len());
    for position in 0..hit_groups {
        let shader = |shaders: &[u32]| shaders.get(position).copied().unwrap_or(UNUSED);
        let kind = if position < intersections.len() {
            vk::RayTracingShaderGroupTypeKHR::PROCEDURAL_HIT_GROUP
        } else {
            vk::RayTracingShaderGroupTypeKHR::TRIANGLES_HIT_GROUP
        };
        let group = empty
            .ty(kind)
            .intersection_shader(shader(&intersections))
            .any_hit_shader(shader(&any_hits))
            .closest_hit_shader(shader(&closest_hits));
        groups.push(group);
    }
    groups
}
