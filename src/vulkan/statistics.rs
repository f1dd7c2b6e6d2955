//! What a driver says of a pipeline, through `VK_KHR_pipeline_executable_properties`.

use ash::vk;
use clap::ValueEnum;

use super::context::Context;
use super::needs::stage_flag;
use super::{failed, text};
use crate::Result;
use crate::plan::{Executable, Stage};

/// What makes a driver keep its statistics, and perhaps its internal representations.
pub fn flags(context: &Context, representations: bool) -> vk::PipelineCreateFlags {
    use vk::PipelineCreateFlags as Flags;
    match (&context.statistics, representations) {
        (None, _) => Flags::empty(),
        (_, false) => Flags::CAPTURE_STATISTICS_KHR,
        (_, true) => Flags::CAPTURE_STATISTICS_KHR | Flags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR,
    }
}

/// Every executable of a pipeline that was created with [`flags`].
pub fn read(
    context: &Context,
    pipeline: vk::Pipeline,
    with_representations: bool,
) -> Result<Vec<Executable>> {
    let Some(extension) = &context.statistics else { return Ok(Vec::new()) };
    let info = vk::PipelineInfoKHR::default().pipeline(pipeline);
    // SAFETY: the pipeline is alive, and the feature is enabled.
    let listed = unsafe { extension.get_pipeline_executable_properties(&info) };
    let mut executables = Vec::new();
    for (index, properties) in (0..).zip(listed.map_err(failed("listing executables"))?) {
        let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
        // SAFETY: the index is the driver's own, and the pipeline captured its statistics.
        let found = unsafe { extension.get_pipeline_executable_statistics(&info) };
        let found = found.map_err(failed("reading statistics"))?;
        let stages = Stage::value_variants().iter().copied();
        executables.push(Executable {
            name: text(&properties.name),
            stages: stages.filter(|&stage| properties.stages.contains(stage_flag(stage))).collect(),
            subgroup_size: properties.subgroup_size,
            statistics: found.iter().map(|statistic| (text(&statistic.name), value(statistic))).collect(),
            representations: if with_representations { representations(context, &info)? } else { Vec::new() },
        });
    }
    Ok(executables)
}

fn value(statistic: &vk::PipelineExecutableStatisticKHR) -> serde_json::Value {
    use vk::PipelineExecutableStatisticFormatKHR as Format;
    // SAFETY: the format names the union's live field.
    unsafe {
        match statistic.format {
            Format::BOOL32 => (statistic.value.b32 != vk::FALSE).into(),
            Format::INT64 => statistic.value.i64.into(),
            Format::FLOAT64 => statistic.value.f64.into(),
            _ => statistic.value.u64.into(),
        }
    }
}

fn representations(context: &Context, info: &vk::PipelineExecutableInfoKHR) -> Result<Vec<(String, String)>> {
    let Some(extension) = &context.statistics else { return Ok(Vec::new()) };
    // SAFETY: the pipeline captured them. With no buffers given, this call only tells their sizes.
    let found = unsafe { extension.get_pipeline_executable_internal_representations(info) };
    let mut found = found.map_err(failed("listing representations"))?;
    let mut buffers: Vec<Vec<std::ffi::c_char>> = found.iter().map(|one| vec![0; one.data_size]).collect();
    for (one, buffer) in found.iter_mut().zip(&mut buffers) {
        one.p_data = buffer.as_mut_ptr().cast();
    }
    let fill = extension.fp().get_pipeline_executable_internal_representations_khr;
    // SAFETY: the count is the array's, and each buffer has the size that its entry states.
    let code = unsafe { fill(extension.device(), info, &mut (found.len() as u32), found.as_mut_ptr()) };
    code.result().map_err(failed("reading representations"))?;
    let texts = found.iter().zip(&buffers).filter(|(one, _)| one.is_text == vk::TRUE);
    Ok(texts.map(|(one, buffer)| (text(&one.name), text(buffer))).collect())
}
