//! Pipelines that are compiled only for their statistics, from a module of any stage.

mod graphics;
mod layout;
mod partner;

use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;
use rspirv::spirv::{ExecutionMode, Op};

use super::context::Context;
use super::needs::{RECONVERGENCE, stage_flag};
use super::{failed, pipeline, text};
use crate::plan::Stage;
use crate::results::Pipeline;
use crate::shader::{Module, reflect};
use crate::{Result, resources};

/// What a driver made of a module.
#[derive(Debug, serde::Serialize, serde::Deserialize)]
pub struct Inspection {
    pub row: Pipeline,
    /// The driver's internal representations, by name.
    pub representations: Vec<(String, String)>,
    /// The time inside all the driver's calls.
    pub driver_time: Duration,
}

pub fn inspect(
    context: &Arc<Context>,
    mut module: Module,
    mut subgroup_size: Option<u32>,
    with_representations: bool,
) -> Result<Inspection> {
    let mut notes = Vec::new();
    if !context.features.has_spirv_extension(RECONVERGENCE) && remove_reconvergence(&mut module)? {
        notes.push("compiled without MaximallyReconvergesKHR, which this driver lacks".into());
    }
    if layout::separate_clashes(&mut module)? {
        notes.push("descriptors of different types shared a binding, and were moved apart".into());
    }
    let stage = module.reflection.stage;
    if stage != Stage::Compute && subgroup_size.take().is_some() {
        notes.push("the driver chose the subgroup size: one is required only of compute shaders".into());
    }
    context.features.check(&context.physical, &module)?;
    pipeline::check_limits(&context.physical, &module)?;
    let required = pipeline::required_subgroup_size(&context.physical, &module, subgroup_size)?;

    let mut flags = pipeline::capture_flags(context);
    if with_representations && !flags.is_empty() {
        flags |= vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR;
    }
    let start = Instant::now();
    let (mut executable, compile_time) = compile(context, &module, required, flags)?;
    let driver_time = start.elapsed();
    context.instance.check_log()?;

    let compile_ms = compile_time.as_secs_f64() * 1e3;
    let mut row =
        resources::describe(&context.physical.info, &module, executable.as_ref(), subgroup_size, compile_ms);
    row.notes.extend(notes);
    let representations = executable.take().map(|executable| executable.representations).unwrap_or_default();
    if with_representations && representations.is_empty() {
        row.notes.push("this driver offers no internal representations to save".into());
    }
    Ok(Inspection { row, representations, driver_time })
}

/// The statistics of the module's stage, and the time that the pipeline took to create.
fn compile(
    context: &Arc<Context>,
    module: &Module,
    subgroup_size: Option<u32>,
    flags: vk::PipelineCreateFlags,
) -> Result<(Option<resources::Executable>, Duration)> {
    let layout = layout::create(context, module)?;
    let (handle, time) =
        pipeline::with_stage(context, module, subgroup_size, |stage| match module.reflection.stage {
            Stage::Compute => Ok(pipeline::compute(context, stage, &layout, flags)),
            _ => graphics::create(context, module, stage, layout.handle.raw, flags),
        })?;
    let Some((index, mut executable)) =
        pipeline::statistics(context, handle.raw, stage_flag(module.reflection.stage))?
    else {
        return Ok((None, time));
    };
    if flags.contains(vk::PipelineCreateFlags::CAPTURE_INTERNAL_REPRESENTATIONS_KHR) {
        executable.representations = representations(context, handle.raw, index)?;
    }
    Ok((Some(executable), time))
}

fn representations(context: &Context, pipeline: vk::Pipeline, index: u32) -> Result<Vec<(String, String)>> {
    let Some(extension) = &context.statistics else { return Ok(Vec::new()) };
    let info = vk::PipelineExecutableInfoKHR::default().pipeline(pipeline).executable_index(index);
    // SAFETY: the pipeline captured them. With no buffers given, this call only tells their sizes.
    let found = unsafe { extension.get_pipeline_executable_internal_representations(&info) };
    let mut found = found.map_err(failed("listing representations"))?;
    let mut buffers: Vec<Vec<std::ffi::c_char>> = found.iter().map(|one| vec![0; one.data_size]).collect();
    for (one, buffer) in found.iter_mut().zip(&mut buffers) {
        one.p_data = buffer.as_mut_ptr().cast();
    }
    let fill = extension.fp().get_pipeline_executable_internal_representations_khr;
    // SAFETY: the count is the array's, and each buffer has the size that its entry states.
    let code = unsafe { fill(extension.device(), &info, &mut (found.len() as u32), found.as_mut_ptr()) };
    code.result().map_err(failed("reading representations"))?;
    let texts = found.iter().zip(&buffers).filter(|(one, _)| one.is_text == vk::TRUE);
    Ok(texts.map(|(one, buffer)| (text(&one.name), text(buffer))).collect())
}

/// Removes Tint's reconvergence mode, which changes no arithmetic, and says whether it was there.
fn remove_reconvergence(module: &mut Module) -> Result<bool> {
    if !module.reflection.extensions.iter().any(|name| name == RECONVERGENCE) {
        return Ok(false);
    }
    let mut words = module.words[..reflect::HEADER_WORDS].to_vec();
    for instruction in reflect::instructions(&module.words)? {
        let name = || text(bytemuck::cast_slice(&instruction[1..]));
        match (reflect::opcode(instruction), instruction) {
            (Some(Op::Extension), _) if name() == RECONVERGENCE => {}
            (Some(Op::ExecutionMode), [_, _, mode])
                if *mode == ExecutionMode::MaximallyReconvergesKHR as u32 => {}
            _ => words.extend(instruction),
        }
    }
    module.words = words;
    module.reflection.extensions.retain(|name| name != RECONVERGENCE);
    Ok(true)
}
