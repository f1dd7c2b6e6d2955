//! Modules and pipelines: asking the driver for their statistics, and telling the command of them.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

use ash::vk::{self, Handle, PipelineCreateFlags2KHR as Flags};

use super::chain::{self, ChainCopy};
use super::link;
use super::objects::Pipelines;
use super::support::{guard, lock, slice, text};
use super::watch::DeviceState;
use crate::layer::protocol::{
    Counter, LayerRequest, PassKey, PipelineDescription, RowAssignment, StageDescription,
};
use crate::vulkan::queries;

/// `VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT`, which is newer than ash.
const DESCRIPTOR_HEAP: Flags = Flags::from_raw(1 << 36);
/// `VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR` and the tag of `VkPipelineBinaryInfoKHR`, which are too.
const CAPTURE_DATA: Flags = Flags::from_raw(1 << 31);
const BINARY_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_002);
/// Past this many labels of passes, a new one is ignored, since a program may number its frames there.
const LABEL_LIMIT: usize = 4096;

/// The start of `VkPipelineBinaryInfoKHR`.
#[repr(C)]
struct BinaryInfo {
    head: vk::BaseInStructure<'static>,
    count: u32,
}

/// What the descriptions of every kind of pipeline have.
pub trait PipelineCreateInfo: Copy {
    fn head(&mut self) -> (&mut *const c_void, &mut vk::PipelineCreateFlags);
    unsafe fn stages(&self) -> &[vk::PipelineShaderStageCreateInfo<'_>];
    unsafe fn libraries(&self) -> Option<&vk::PipelineLibraryCreateInfoKHR<'_>>;
}

macro_rules! info {
    ($name:ident, |$info:ident| $stages:expr, $libraries:expr) => {
        impl PipelineCreateInfo for vk::$name<'_> {
            fn head(&mut self) -> (&mut *const c_void, &mut vk::PipelineCreateFlags) {
                (&mut self.p_next, &mut self.flags)
            }

            unsafe fn stages(&self) -> &[vk::PipelineShaderStageCreateInfo<'_>] {
                let $info = self;
                $stages
            }

            unsafe fn libraries(&self) -> Option<&vk::PipelineLibraryCreateInfoKHR<'_>> {
                let $info = self;
                $libraries
            }
        }
    };
}

info!(ComputePipelineCreateInfo, |info| std::slice::from_ref(&info.stage), chain::find(info.p_next));
info!(GraphicsPipelineCreateInfo, |info| graphics_stages(info), chain::find(info.p_next));
info!(
    RayTracingPipelineCreateInfoKHR,
    |info| slice(info.p_stages, info.stage_count),
    info.p_library_info.as_ref()
);

/// A part of a pipeline that has no shaders ignores its list of them, which may then point anywhere.
unsafe fn graphics_stages<'a>(
    info: &'a vk::GraphicsPipelineCreateInfo,
) -> &'a [vk::PipelineShaderStageCreateInfo<'a>] {
    use vk::GraphicsPipelineLibraryFlagsEXT as Part;
    let has_shaders = match chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next) {
        Some(parts) => parts.flags.intersects(Part::PRE_RASTERIZATION_SHADERS | Part::FRAGMENT_SHADER),
        None => {
            !flags(*info).contains(Flags::LIBRARY)
                && info.libraries().is_none_or(|linked| linked.library_count == 0)
        }
    };
    slice(info.p_stages, if has_shaders { info.stage_count } else { 0 })
}

type WideFlags = vk::PipelineCreateFlags2CreateInfoKHR<'static>;

unsafe fn flags(mut info: impl PipelineCreateInfo) -> Flags {
    let (next, narrow) = info.head();
    chain::find::<WideFlags>(*next).map_or(Flags::from_raw(narrow.as_raw().into()), |wide| wide.flags)
}

/// Whether a pipeline is made from binaries, or to give some. Vulkan wants the two to be described alike.
unsafe fn involves_binaries(mut info: impl PipelineCreateInfo) -> bool {
    let mut links = chain::links(*info.head().0);
    let has_some = links.any(|link| (*link).s_type == BINARY_INFO && (*link.cast::<BinaryInfo>()).count > 0);
    has_some || flags(info).contains(CAPTURE_DATA)
}

unsafe fn ask_for_statistics<I: PipelineCreateInfo>(mut info: I, copies: &mut ChainCopy) -> I {
    if involves_binaries(info) {
        link::warn("pipelines that are made from binaries, or to give them, have no statistics");
        return info;
    }
    let (next, narrow) = info.head();
    if chain::find::<WideFlags>(*next).is_none() {
        *narrow |= vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
    } else if !copies.edit(next, |wide: &mut WideFlags| wide.flags |= Flags::CAPTURE_STATISTICS) {
        link::warn(
            "some pipelines have no statistics, since their flags follow a struct that the layer does not know",
        );
    }
    info
}

unsafe fn send_module(info: &vk::ShaderModuleCreateInfo) -> Option<u32> {
    link::ask(&LayerRequest::Module, slice(info.p_code.cast(), info.code_size))
}

impl DeviceState {
    pub unsafe fn add_module(&self, module: vk::ShaderModule, info: &vk::ShaderModuleCreateInfo) {
        if let Some(number) = send_module(info) {
            lock(&self.pipelines).modules.insert(module, (number, None));
        }
    }

    pub unsafe fn create_pipelines<I: PipelineCreateInfo>(
        &self,
        given: &[I],
        made: *mut vk::Pipeline,
        create: impl FnOnce(*const I) -> vk::Result,
    ) -> vk::Result {
        let mut copies = ChainCopy::default();
        let asking = |_| {
            given
                .iter()
                .map(|&info| ask_for_statistics(info, &mut copies))
                .collect::<Vec<_>>()
        };
        let changed = guard(|| self.statistics.as_ref().map(asking));
        let infos = changed.as_deref().unwrap_or(given);
        let start = Instant::now();
        let result = create(infos.as_ptr());
        let compile_ms = (infos.len() == 1).then(|| start.elapsed().as_secs_f64() * 1e3);
        // Whatever the result, those that failed are null.
        for (info, &pipeline) in
            infos.iter().zip(slice(made, infos.len())).filter(|(_, made)| !made.is_null())
        {
            guard(|| self.add_pipeline(pipeline, info, compile_ms));
        }
        result
    }

    unsafe fn add_pipeline(
        &self,
        pipeline: vk::Pipeline,
        info: &impl PipelineCreateInfo,
        compile_ms: Option<f64>,
    ) -> Option<()> {
        let flags = flags(*info);
        let robustness = chain::find(*{ *info }.head().0);
        let mut stages: Vec<_> = info.stages().iter().map(|stage| self.stage(stage, robustness)).collect();
        let mut known = lock(&self.pipelines);
        let linked = info
            .libraries()
            .map_or(&[][..], |linked| slice(linked.p_libraries, linked.library_count));
        stages.extend(
            linked
                .iter()
                .filter_map(|library| known.libraries.get(library))
                .flatten()
                .cloned(),
        );
        if flags.contains(Flags::LIBRARY) {
            known.libraries.insert(pipeline, stages);
            return None;
        }
        let label = info
            .stages()
            .iter()
            .rev()
            .find_map(|stage| known.modules.get(&stage.module)?.1.clone());
        drop(known);
        let extension = self.statistics.as_ref().filter(|_| flags.contains(Flags::CAPTURE_STATISTICS));
        let executables = extension.and_then(|extension| queries::executables(extension, pipeline).ok());
        let description = PipelineDescription {
            device: self.number,
            stages,
            executables: executables.unwrap_or_default(),
            label,
            compile_ms,
            uses_sets: !flags.intersects(Flags::DESCRIPTOR_BUFFER_EXT | DESCRIPTOR_HEAP),
        };
        let row: RowAssignment = link::ask(&LayerRequest::Pipeline(description), &[])?;
        lock(&self.pipelines).rows.insert(pipeline, row.into());
        Some(())
    }

    /// `robustness` is its pipeline's.
    unsafe fn stage(
        &self,
        info: &vk::PipelineShaderStageCreateInfo,
        robustness: Option<&vk::PipelineRobustnessCreateInfoEXT>,
    ) -> StageDescription {
        use vk::PipelineRobustnessBufferBehaviorEXT as Behaviour;
        let robustness = chain::find(info.p_next).or(robustness).copied().unwrap_or_default();
        let is_robust = |behaviour| match behaviour {
            Behaviour::DEVICE_DEFAULT => self.traits.is_robust,
            other => other != Behaviour::DISABLED,
        };
        use vk::PipelineShaderStageCreateFlags as Asks;
        let known = lock(&self.pipelines).modules.get(&info.module).map(|(number, _)| *number);
        let constants = info.p_specialization_info.as_ref().into_iter().flat_map(|given| {
            let data = slice(given.p_data.cast::<u8>(), given.data_size);
            slice(given.p_map_entries, given.map_entry_count)
                .iter()
                .filter_map(move |entry| {
                    Some((entry.constant_id, data.get(entry.offset as usize..)?.get(..entry.size)?.to_vec()))
                })
        });
        let required = chain::find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(info.p_next);
        StageDescription {
            stage: info.stage.as_raw(),
            module: known.or_else(|| send_module(chain::find(info.p_next)?)),
            entry: text(info.p_name).unwrap_or_default(),
            constants: constants.collect(),
            subgroup_size: required.map(|required| required.required_subgroup_size),
            full_subgroups: info.flags.contains(Asks::REQUIRE_FULL_SUBGROUPS),
            varying_subgroups: info.flags.contains(Asks::ALLOW_VARYING_SUBGROUP_SIZE),
            is_robust: is_robust(robustness.storage_buffers) || is_robust(robustness.uniform_buffers),
        }
    }

    pub fn remove_pipeline(&self, pipeline: vk::Pipeline) {
        let mut known = lock(&self.pipelines);
        known.rows.remove(&pipeline);
        known.libraries.remove(&pipeline);
    }

    pub fn name(&self, kind: vk::ObjectType, handle: u64, name: Option<String>) -> Option<()> {
        let name = name.filter(|name| !name.is_empty())?;
        let mut known = lock(&self.pipelines);
        match kind {
            vk::ObjectType::SHADER_MODULE => known.modules.get_mut(&Handle::from_raw(handle))?.1 = Some(name),
            vk::ObjectType::RENDER_PASS => _ = known.pass_names.insert(Handle::from_raw(handle), name),
            vk::ObjectType::PIPELINE => {
                let row = known.rows.get_mut(&Handle::from_raw(handle))?;
                let was_used = link::read(row.number, Counter::Calls) > 0;
                *row = Arc::new(link::ask(&LayerRequest::Name { row: row.number, name, was_used }, &[])?);
            }
            _ => {}
        }
        Some(())
    }

    /// The row of a render pass that drew with these pipelines. The command is asked only about what is new.
    pub fn pass_row(&self, label: Option<String>, pipelines: Vec<u32>) -> Option<u32> {
        let Pipelines { passes, labels_of_lone, labels_of_others, .. } = &mut *lock(&self.pipelines);
        let labels = if pipelines.len() == 1 { labels_of_lone } else { labels_of_others };
        let label = label.filter(|label| {
            labels.contains(label) || labels.len() < LABEL_LIMIT && labels.insert(label.clone())
        });
        let key = match (label, &pipelines[..]) {
            (label, &[only]) => PassKey::Alone(label, only),
            (Some(label), _) => PassKey::Label(label),
            (None, all) => PassKey::OldestPipeline(all.iter().min().copied()),
        };
        let is_new = !passes.contains_key(&key);
        let (row, known) = passes.entry(key.clone()).or_default();
        if is_new || !pipelines.iter().all(|pipeline| known.contains(pipeline)) {
            known.extend(&pipelines);
            *row = link::ask(&LayerRequest::Pass { key, pipelines }, &[]);
        }
        *row
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_pipeline_from_binaries_or_for_them_keeps_its_flags() {
        let binaries = |count| BinaryInfo {
            head: vk::BaseInStructure { s_type: BINARY_INFO, ..Default::default() },
            count,
        };
        let asks = |p_next: *const c_void| {
            let mut copies = ChainCopy::default();
            let info = vk::ComputePipelineCreateInfo { p_next, ..Default::default() };
            // SAFETY: the chain is valid, and outlives its use.
            unsafe { flags(ask_for_statistics(info, &mut copies)) }.contains(Flags::CAPTURE_STATISTICS)
        };
        assert!(asks(std::ptr::from_ref(&binaries(0)).cast()));
        assert!(!asks(std::ptr::from_ref(&binaries(1)).cast()));
        assert!(!asks(std::ptr::from_ref(&WideFlags::default().flags(CAPTURE_DATA)).cast()));
    }
}
