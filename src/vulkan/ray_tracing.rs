//! A ray-tracing pipeline that holds a shader group for each of its stages.

use ash::{khr, vk};

use super::context::Context;
use super::pipeline::{CommonCreateInfo, CreatedPipeline, timed};
use crate::plan::{PipelineSpec, Stage};

/// The size of a hit's attributes that every device allows.
const ATTRIBUTE_BYTES: u32 = 32;

/// Stages that have no ray generation shader among them become a library, in which each is compiled by itself.
pub fn create(
    context: &Context,
    pipeline: &PipelineSpec,
    stages: &[vk::PipelineShaderStageCreateInfo],
    basis: &mut CommonCreateInfo,
) -> CreatedPipeline {
    let groups = groups(&pipeline.modules().map(|module| module.reflection.stage).collect::<Vec<_>>());
    let mut info = vk::RayTracingPipelineCreateInfoKHR::default()
        .stages(stages)
        .groups(&groups)
        .max_pipeline_ray_recursion_depth(1)
        .layout(basis.layout);
    let payload = pipeline
        .modules()
        .map(|module| module.reflection.payload_bytes)
        .max()
        .unwrap_or(0);
    let interface = vk::RayTracingPipelineInterfaceCreateInfoKHR::default()
        .max_pipeline_ray_payload_size(payload.try_into().unwrap_or(u32::MAX))
        .max_pipeline_ray_hit_attribute_size(ATTRIBUTE_BYTES);
    if pipeline.stage(Stage::RayGeneration).is_none() {
        basis.flags |= vk::PipelineCreateFlags::LIBRARY_KHR;
        info = info.library_interface(&interface);
    }
    (info.flags, info.p_next) = (basis.flags, basis.next());
    let extension = khr::ray_tracing_pipeline::Device::new(&context.instance.raw, &context.device);
    // SAFETY: the device was checked for these stages, and each group names stages of the right kinds.
    timed(|| unsafe {
        extension.create_ray_tracing_pipelines(Default::default(), Default::default(), &[info], None)
    })
}

/// The first intersection, any-hit and closest-hit shaders make one hit group, the second of each another, and so on.
fn groups(stages: &[Stage]) -> Vec<vk::RayTracingShaderGroupCreateInfoKHR<'static>> {
    use vk::RayTracingShaderGroupTypeKHR as Kind;
    const NONE: u32 = vk::SHADER_UNUSED_KHR;
    let group = |kind, general, [intersection, any_hit, closest_hit]: [u32; 3]| {
        vk::RayTracingShaderGroupCreateInfoKHR::default()
            .ty(kind)
            .general_shader(general)
            .intersection_shader(intersection)
            .any_hit_shader(any_hit)
            .closest_hit_shader(closest_hit)
    };
    let mut groups = Vec::new();
    let mut hits = [const { Vec::new() }; 3];
    for (index, stage) in (0..).zip(stages) {
        match [Stage::Intersection, Stage::AnyHit, Stage::ClosestHit]
            .iter()
            .position(|hit| hit == stage)
        {
            Some(part) => hits[part].push(index),
            None => groups.push(group(Kind::GENERAL, index, [NONE; 3])),
        }
    }
    for place in 0..hits.iter().map(Vec::len).max().unwrap_or(0) {
        let parts = hits.each_ref().map(|shaders| shaders.get(place).copied().unwrap_or(NONE));
        let kind = if parts[0] == NONE { Kind::TRIANGLES_HIT_GROUP } else { Kind::PROCEDURAL_HIT_GROUP };
        groups.push(group(kind, NONE, parts));
    }
    groups
}
