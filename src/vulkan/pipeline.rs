//! Compute pipelines, with layouts from reflection, and the driver's statistics for them.

use std::ffi::CString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;

use super::context::{Context, Owned};
use super::needs::stage_flag;
use super::physical::Physical;
use super::{failed, text};
use crate::resources::{self, Executable};
use crate::shader::Module;
use crate::shader::reflect::{Descriptor, DescriptorKind, Reflection};
use crate::{Error, Result, results};

pub struct Pipeline {
    pub handle: Owned<vk::Pipeline>,
    pub layout: Layout,
    pub module: Module,
    /// What the driver made of this very pipeline.
    pub row: results::Pipeline,
}

pub struct Layout {
    pub handle: Owned<vk::PipelineLayout>,
    /// One for every set up to the last that is used; a gap gets an empty one.
    pub sets: Vec<Owned<vk::DescriptorSetLayout>>,
    pub push_constant_bytes: u32,
}

impl Pipeline {
    pub fn new(context: &Arc<Context>, module: Module, subgroup_size: Option<u32>) -> Result<Self> {
        let reflection = &module.reflection;
        context.features.check(&context.physical, &module)?;
        check_limits(&context.physical, &module)?;
        if used_descriptors(reflection).iter().any(|descriptor| descriptor.count != Some(1)) {
            let name = &module.name;
            return Err(Error::Unsupported(format!(
                "{name} has an array of descriptors, which an arm cannot bind"
            )));
        }
        let required = required_subgroup_size(&context.physical, &module, subgroup_size)?;
        let layout = Layout::new(context, reflection)?;
        let flags = capture_flags(context);
        let (handle, time) =
            with_stage(context, &module, required, |stage| Ok(compute(context, stage, &layout, flags)))?;
        let executable =
            statistics(context, handle.raw, vk::ShaderStageFlags::COMPUTE)?.map(|(_, found)| found);
        let compile_ms = time.as_secs_f64() * 1e3;
        let row = resources::describe(
            &context.physical.info,
            &module,
            executable.as_ref(),
            subgroup_size,
            compile_ms,
        );
        Ok(Self { handle, layout, module, row })
    }
}

impl Layout {
    fn new(context: &Arc<Context>, reflection: &Reflection) -> Result<Self> {
        let descriptors = used_descriptors(reflection);
        let sets = (0..descriptors.last().map_or(0, |last| last.set + 1)).map(|set| {
            let bindings = descriptors.iter().filter(|descriptor| descriptor.set == set).map(|descriptor| {
                vk::DescriptorSetLayoutBinding::default()
                    .binding(descriptor.binding)
                    .descriptor_type(descriptor_type(descriptor.kind))
                    .descriptor_count(1)
                    .stage_flags(vk::ShaderStageFlags::COMPUTE)
            });
            bindings.collect()
        });
        Self::of_sets(
            context,
            &sets.collect::<Vec<_>>(),
            vk::ShaderStageFlags::COMPUTE,
            push_constant_bytes(reflection),
        )
    }

    pub fn of_sets(
        context: &Arc<Context>,
        sets: &[Vec<vk::DescriptorSetLayoutBinding>],
        stage: vk::ShaderStageFlags,
        push_constant_bytes: u32,
    ) -> Result<Self> {
        let device = &context.device;
        let sets = sets.iter().map(|bindings| {
            let info = vk::DescriptorSetLayoutCreateInfo::default().bindings(bindings);
            // SAFETY: the binding numbers are distinct.
            let created = unsafe { device.create_descriptor_set_layout(&info, None) };
            context.own("a set layout", created, ash::Device::destroy_descriptor_set_layout)
        });
        let sets = sets.collect::<Result<Vec<_>>>()?;
        let raw_sets: Vec<_> = sets.iter().map(|set| set.raw).collect();
        let range = vk::PushConstantRange::default().stage_flags(stage).size(push_constant_bytes);
        let ranges = Vec::from_iter((push_constant_bytes > 0).then_some(range));
        let info =
            vk::PipelineLayoutCreateInfo::default().set_layouts(&raw_sets).push_constant_ranges(&ranges);
        // SAFETY: the set layouts are alive, and the counts were checked against the limits.
        let created = unsafe { device.create_pipeline_layout(&info, None) };
        let handle = context.own("a pipeline layout", created, ash::Device::destroy_pipeline_layout)?;
        Ok(Self { handle, sets, push_constant_bytes })
    }
}

/// One descriptor for each binding that the entry point uses, in order.
pub fn used_descriptors(reflection: &Reflection) -> Vec<&Descriptor> {
    let mut used: Vec<_> = reflection.descriptors.iter().filter(|descriptor| descriptor.used).collect();
    used.dedup_by_key(|descriptor| (descriptor.set, descriptor.binding));
    used
}

pub fn push_constant_bytes(reflection: &Reflection) -> u32 {
    reflection
        .push_constants
        .as_ref()
        .map_or(0, |block| block.min_bytes.min(1 << 31).next_multiple_of(4) as u32)
}

pub fn check_limits(physical: &Physical, module: &Module) -> Result<()> {
    let (limits, reflection) = (&physical.info.limits, &module.reflection);
    let size = reflection.workgroup_size.map(u64::from);
    let descriptors = used_descriptors(reflection);
    let buffers = descriptors.iter().filter(|descriptor| descriptor.kind == DescriptorKind::StorageBuffer);
    let needs = [
        ("threads in a workgroup", size.into_iter().fold(1, u64::saturating_mul), limits.threads),
        ("threads in x", size[0], limits.workgroup_size[0]),
        ("threads in y", size[1], limits.workgroup_size[1]),
        ("threads in z", size[2], limits.workgroup_size[2]),
        ("bytes of shared memory", reflection.shared_bytes, limits.shared_bytes),
        ("bytes of push constants", push_constant_bytes(reflection).into(), limits.push_constant_bytes),
        ("storage buffers", buffers.count() as u64, limits.storage_buffers),
        ("descriptor sets", descriptors.last().map_or(0, |last| u64::from(last.set) + 1), physical.max_sets),
    ];
    let name = &module.name;
    if let Some((what, need, limit)) = needs.into_iter().find(|&(_, need, limit)| need > limit.into()) {
        return Err(Error::Unsupported(format!("{name} needs {need} {what}; this device allows {limit}")));
    }
    Ok(())
}

/// The size to put in the pipeline, if the device has a choice of sizes.
pub fn required_subgroup_size(
    physical: &Physical,
    module: &Module,
    wanted: Option<u32>,
) -> Result<Option<u32>> {
    let Some(size) = wanted else { return Ok(None) };
    let limits = &physical.info.limits;
    let [least, most] = limits.subgroup_sizes.unwrap_or([limits.subgroup_size; 2]);
    if !size.is_power_of_two() || !(least..=most).contains(&size) {
        let offered = if least == most {
            format!("only {least}")
        } else {
            format!("powers of two from {least} to {most}")
        };
        return Err(Error::Unsupported(format!(
            "subgroup size {size} was asked for; this device has {offered}"
        )));
    }
    if least == most {
        return Ok(None);
    }
    let threads = module.reflection.workgroup_size.into_iter().fold(1, u32::saturating_mul);
    if threads.div_ceil(size) > physical.max_subgroups {
        let (name, most) = (&module.name, physical.max_subgroups);
        return Err(Error::Unsupported(format!("{name} would have more than {most} subgroups of {size}")));
    }
    Ok(Some(size))
}

/// What the driver returned for a pipeline, and the time that it took.
pub type Created = (ash::prelude::VkResult<vk::Pipeline>, Duration);

pub fn timed(create: impl FnOnce() -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>) -> Created {
    let start = Instant::now();
    (create().map(|pipelines| pipelines[0]).map_err(|(_, code)| code), start.elapsed())
}

pub fn capture_flags(context: &Context) -> vk::PipelineCreateFlags {
    match context.statistics {
        Some(_) => vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR,
        None => vk::PipelineCreateFlags::empty(),
    }
}

/// Has `create` make a pipeline around the stage of a module whose needs and limits were checked.
pub fn with_stage(
    context: &Arc<Context>,
    module: &Module,
    subgroup_size: Option<u32>,
    create: impl FnOnce(vk::PipelineShaderStageCreateInfo) -> Result<Created>,
) -> Result<(Owned<vk::Pipeline>, Duration)> {
    let reflection = &module.reflection;
    let shader = shader_module(context, &module.name, &module.words)?;
    let entry = CString::new(reflection.entry.as_str()).unwrap_or_default();
    let (entries, data) = specialization(reflection);
    let constants = vk::SpecializationInfo::default().map_entries(&entries).data(&data);
    let mut stage = vk::PipelineShaderStageCreateInfo::default()
        .stage(stage_flag(reflection.stage))
        .module(shader.raw)
        .name(&entry)
        .specialization_info(&constants);
    let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
    if let Some(required) = subgroup_size {
        size.required_subgroup_size = required;
        stage = stage.push_next(&mut size);
    }
    let (created, time) = create(stage)?;
    Ok((context.own(&format!("compiling {}", module.name), created, ash::Device::destroy_pipeline)?, time))
}

pub fn compute(
    context: &Context,
    stage: vk::PipelineShaderStageCreateInfo,
    layout: &Layout,
    flags: vk::PipelineCreateFlags,
) -> Created {
    let info = vk::ComputePipelineCreateInfo::default().flags(flags).stage(stage).layout(layout.handle.raw);
    // SAFETY: the stage comes from `with_stage`, and the layout is its module's own.
    timed(|| unsafe { context.device.create_compute_pipelines(vk::PipelineCache::null(), &[info], None) })
}

pub fn shader_module(context: &Arc<Context>, name: &str, words: &[u32]) -> Result<Owned<vk::ShaderModule>> {
    let info = vk::ShaderModuleCreateInfo::default().code(words);
    // SAFETY: the words parsed as SPIR-V. Beyond that, a driver has to trust the shader's author.
    let created = unsafe { context.device.create_shader_module(&info, None) };
    context.own(name, created, ash::Device::destroy_shader_module)
}

/// The map and the data of a `VkSpecializationInfo`.
fn specialization(reflection: &Reflection) -> (Vec<vk::SpecializationMapEntry>, Vec<u8>) {
    let (mut entries, mut data) = (Vec::new(), Vec::new());
    for (constant_id, bytes) in &reflection.specialization {
        let offset = data.len() as u32;
        entries.push(vk::SpecializationMapEntry { constant_id: *constant_id, offset, size: bytes.len() });
        data.extend(bytes);
    }
    (entries, data)
}

pub fn descriptor_type(kind: DescriptorKind) -> vk::DescriptorType {
    match kind {
        DescriptorKind::Sampler => vk::DescriptorType::SAMPLER,
        DescriptorKind::CombinedImageSampler => vk::DescriptorType::COMBINED_IMAGE_SAMPLER,
        DescriptorKind::SampledImage => vk::DescriptorType::SAMPLED_IMAGE,
        DescriptorKind::StorageImage => vk::DescriptorType::STORAGE_IMAGE,
        DescriptorKind::UniformTexelBuffer => vk::DescriptorType::UNIFORM_TEXEL_BUFFER,
        DescriptorKind::StorageTexelBuffer => vk::DescriptorType::STORAGE_TEXEL_BUFFER,
        DescriptorKind::UniformBuffer => vk::DescriptorType::UNIFORM_BUFFER,
        DescriptorKind::StorageBuffer => vk::DescriptorType::STORAGE_BUFFER,
        DescriptorKind::InputAttachment => vk::DescriptorType::INPUT_ATTACHMENT,
        DescriptorKind::AccelerationStructure => vk::DescriptorType::ACCELERATION_STRUCTURE_KHR,
    }
}

/// The index and statistics of a stage's executable, in a pipeline that was created to capture them.
pub fn statistics(
    context: &Context,
    pipeline: vk::Pipeline,
    stage: vk::ShaderStageFlags,
) -> Result<Option<(u32, Executable)>> {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    let Some(extension) = &context.statistics else { return Ok(None) };
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: the pipeline is alive, and the feature is enabled.
    let executables = unsafe { extension.get_pipeline_executable_properties(&info) };
    let executables = executables.map_err(failed("listing executables"))?;
    let Some(index) = executables.iter().position(|executable| executable.stages.contains(stage)) else {
        return Ok(None);
    };
    let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index as u32);
    // SAFETY: the index is the driver's own, and the pipeline captured its statistics.
    let found = unsafe { extension.get_pipeline_executable_statistics(&info) }
        .map_err(failed("reading statistics"))?;
    let value = |statistic: &vk::PipelineExecutableStatisticKHR| -> serde_json::Value {
        // SAFETY: the format names the union's live field.
        unsafe {
            match statistic.format {
                Format::BOOL32 => (statistic.value.b32 != vk::FALSE).into(),
                Format::INT64 => statistic.value.i64.into(),
                Format::FLOAT64 => statistic.value.f64.into(),
                _ => statistic.value.u64.into(),
            }
        }
    };
    let executable = Executable {
        subgroup_size: executables[index].subgroup_size,
        statistics: found.iter().map(|statistic| (text(&statistic.name), value(statistic))).collect(),
        ..Executable::default()
    };
    Ok(Some((index as u32, executable)))
}
