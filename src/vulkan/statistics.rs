//! Reads a pipeline's statistics and internal representations, through `VK_KHR_pipeline_executable_properties`.

use ash::khr::pipeline_executable_properties;
use ash::vk;

use super::context::Context;
use super::failed;
use super::needs::stage_flag;
use super::queries::{self, ReportedExecutable, text};
use crate::Result;
use crate::plan::{Executable, Inspection, Stage};

/// The pipeline flags that make a driver keep its statistics, and its internal representations if those are wanted.
pub fn flags(context: &Context, representations: bool) -> vk::PipelineCreateFlags {
    let mut flags = vk::PipelineCreateFlags::empty();
    if context.statistics.is_some() {
        flags |= vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
        if representations {
            flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
        }
    }
    flags
}

/// Reads every executable of a pipeline. There are none if the driver lacks the extension.
///
/// # Safety
/// The pipeline must be alive, and have been created on this context with [`flags`] for the same
/// `with_representations`.
pub unsafe fn read(
    context: &Context,
    pipeline: vk::Pipeline,
    with_representations: bool,
) -> Result<Vec<Executable>> {
    let Some(extension) = &context.statistics else { return Ok(Vec::new()) };
    // SAFETY: the caller's promise. A context has the extension only if it has turned its feature on.
    let reported = unsafe { queries::executables(extension, pipeline) };
    let mut executables: Vec<_> =
        reported.map_err(failed("reading statistics"))?.iter().map(executable).collect();
    if !with_representations {
        return Ok(executables);
    }

    for (index, executable) in (0..).zip(&mut executables) {
        let info = vk::PipelineExecutableInfoKHR::default()
            .pipeline(pipeline)
            .executable_index(index);
        // SAFETY: the caller's promise, and the index is the driver's own.
        executable.representations = unsafe { representations(extension, &info) }?;
    }
    Ok(executables)
}

/// The note for a pipeline whose internal representations were asked for, if the driver gave none.
pub fn note_on_missing_representations(inspection: &Inspection) -> Option<String> {
    let has_texts = inspection.executables.iter().any(|found| !found.representations.is_empty());
    let has_any = has_texts || inspection.pipeline_cache.is_some();
    (!has_any).then(|| "this driver offers no internal representations to save".into())
}

/// The stages in a set of Vulkan's flags.
pub fn stages(flags: vk::ShaderStageFlags) -> impl Iterator<Item = Stage> {
    Stage::ALL.into_iter().filter(move |&stage| flags.contains(stage_flag(stage)))
}

/// Converts what the driver reported into the form that the rest of vkarms uses.
pub fn executable(reported: &ReportedExecutable) -> Executable {
    Executable {
        name: reported.name.clone(),
        stages: stages(vk::ShaderStageFlags::from_raw(reported.stages)).collect(),
        subgroup_size: reported.subgroup_size,
        statistics: reported.statistics.iter().cloned().collect(),
        representations: Vec::new(),
    }
}

/// Reads the name and text of each internal representation of an executable. Binary ones are left out.
///
/// # Safety
/// `info` must name an executable of a live pipeline of the extension's device, which captured its representations.
unsafe fn representations(
    extension: &pipeline_executable_properties::Device,
    info: &vk::PipelineExecutableInfoKHR,
) -> Result<Vec<(String, String)>> {
    // SAFETY: the caller's promise. With no buffers given, this call only tells their sizes.
    let found = unsafe { extension.get_pipeline_executable_internal_representations(info) };
    let mut found = found.map_err(failed("listing representations"))?;
    let mut buffers: Vec<Vec<std::ffi::c_char>> =
        found.iter().map(|entry| vec![0; entry.data_size]).collect();
    for (entry, buffer) in found.iter_mut().zip(&mut buffers) {
        entry.p_data = buffer.as_mut_ptr().cast();
    }

    let fill = extension.fp().get_pipeline_executable_internal_representations_khr;
    // SAFETY: the count is the array's, and each buffer has the size that its entry states.
    let code = unsafe { fill(extension.device(), info, &mut (found.len() as u32), found.as_mut_ptr()) };
    code.result().map_err(failed("reading representations"))?;
    let texts = found.iter().zip(&buffers).filter(|(entry, _)| entry.is_text == vk::TRUE);
    Ok(texts.map(|(entry, buffer)| (text(&entry.name), text(buffer))).collect())
}
