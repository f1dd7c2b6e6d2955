//! Follows shader modules, pipelines and render passes. It asks the driver for each pipeline's statistics, and
//! reports each object to the command.

use std::ffi::c_void;
use std::sync::Arc;
use std::time::Instant;

use ash::vk::{self, Handle, PipelineCreateFlags2KHR};

use super::chain::{self, ChainCopy};
use super::link;
use super::objects::{Pipelines, TrackedModule};
use super::state::DeviceState;
use super::support::{guard, lock, slice, text};
use crate::layer::protocol::{
    Counter, LayerRequest, PassKey, PipelineDescription, RowAssignment, StageDescription,
};
use crate::vulkan::queries;

/// `VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT`, which is newer than ash.
const DESCRIPTOR_HEAP: PipelineCreateFlags2KHR = PipelineCreateFlags2KHR::from_raw(1 << 36);
/// `VK_PIPELINE_CREATE_2_CAPTURE_DATA_BIT_KHR`, which is newer than ash.
const CAPTURE_DATA: PipelineCreateFlags2KHR = PipelineCreateFlags2KHR::from_raw(1 << 31);
/// The `sType` of `VkPipelineBinaryInfoKHR`, which is newer than ash.
const BINARY_INFO: vk::StructureType = vk::StructureType::from_raw(1_000_483_002);
/// The most distinct labels of render passes. Later ones are ignored, since a program may put frame numbers in its
/// labels.
const LABEL_LIMIT: usize = 4096;

/// The start of `VkPipelineBinaryInfoKHR`.
#[repr(C)]
struct BinaryInfo {
    head: vk::BaseInStructure<'static>,
    count: u32,
}

/// What the create infos of compute, graphics and ray tracing pipelines have in common.
pub trait PipelineCreateInfo: Copy {
    fn chain(&self) -> *const c_void;
    fn chain_mut(&mut self) -> &mut *const c_void;
    /// The `flags` field, which Vulkan ignores if the chain has [`WideFlags`].
    fn narrow_flags(&mut self) -> &mut vk::PipelineCreateFlags;
    unsafe fn stages(&self) -> &[vk::PipelineShaderStageCreateInfo<'_>];
    unsafe fn libraries(&self) -> Option<&vk::PipelineLibraryCreateInfoKHR<'_>>;
}

/// Implements [`PipelineCreateInfo`], given expressions for a create info's stages and its libraries.
macro_rules! impl_create_info {
    ($name:ident, |$info:ident| $stages:expr, $libraries:expr) => {
        impl PipelineCreateInfo for vk::$name<'_> {
            fn chain(&self) -> *const c_void {
                self.p_next
            }

            fn chain_mut(&mut self) -> &mut *const c_void {
                &mut self.p_next
            }

            fn narrow_flags(&mut self) -> &mut vk::PipelineCreateFlags {
                &mut self.flags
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

impl_create_info!(
    ComputePipelineCreateInfo,
    |info| std::slice::from_ref(&info.stage),
    chain::find(info.p_next)
);
impl_create_info!(GraphicsPipelineCreateInfo, |info| graphics_stages(info), chain::find(info.p_next));
impl_create_info!(
    RayTracingPipelineCreateInfoKHR,
    |info| slice(info.p_stages, info.stage_count),
    info.p_library_info.as_ref()
);

/// The stages of a graphics pipeline. For a pipeline library without shaders, Vulkan ignores `pStages`, which may
/// then point anywhere.
unsafe fn graphics_stages<'a>(
    info: &'a vk::GraphicsPipelineCreateInfo,
) -> &'a [vk::PipelineShaderStageCreateInfo<'a>] {
    let parts_with_shaders = vk::GraphicsPipelineLibraryFlagsEXT::PRE_RASTERIZATION_SHADERS
        | vk::GraphicsPipelineLibraryFlagsEXT::FRAGMENT_SHADER;
    let has_shaders = match chain::find::<vk::GraphicsPipelineLibraryCreateInfoEXT>(info.p_next) {
        Some(parts) => parts.flags.intersects(parts_with_shaders),
        None => {
            !flags(*info).contains(PipelineCreateFlags2KHR::LIBRARY)
                && info.libraries().is_none_or(|linked| linked.library_count == 0)
        }
    };
    slice(info.p_stages, if has_shaders { info.stage_count } else { 0 })
}

/// The struct that gives a pipeline's flags in 64 bits.
type WideFlags = vk::PipelineCreateFlags2CreateInfoKHR<'static>;

/// The flags that apply to a pipeline, from its chain or else from its `flags` field.
pub unsafe fn flags(mut info: impl PipelineCreateInfo) -> PipelineCreateFlags2KHR {
    match chain::find::<WideFlags>(info.chain()) {
        Some(wide) => wide.flags,
        None => PipelineCreateFlags2KHR::from_raw(info.narrow_flags().as_raw().into()),
    }
}

/// Whether a pipeline is created from pipeline binaries, or in order to produce them.
///
/// Vulkan requires both pipelines to have matching create infos, so the layer changes neither.
unsafe fn involves_binaries(info: impl PipelineCreateInfo) -> bool {
    let has_binaries = chain::links(info.chain())
        .any(|link| (*link).s_type == BINARY_INFO && (*link.cast::<BinaryInfo>()).count > 0);
    has_binaries || flags(info).contains(CAPTURE_DATA)
}

/// Returns `info` with the flag that captures statistics. The result may point into `copies`.
unsafe fn ask_for_statistics<I: PipelineCreateInfo>(mut info: I, copies: &mut ChainCopy) -> I {
    if involves_binaries(info) {
        link::warn("pipelines that are made from binaries, or to give them, have no statistics");
        return info;
    }
    let add_flag = |wide: &mut WideFlags| wide.flags |= PipelineCreateFlags2KHR::CAPTURE_STATISTICS;
    if chain::find::<WideFlags>(info.chain()).is_none() {
        *info.narrow_flags() |= vk::PipelineCreateFlags::CAPTURE_STATISTICS_KHR;
    } else if !copies.edit(info.chain_mut(), add_flag) {
        link::warn(
            "some pipelines have no statistics, since their flags follow a struct that the layer does not know; \
             use --save, and give the saved list to `stats`",
        );
    }
    info
}

/// Sends a module's code to the command, and returns the module's number.
unsafe fn send_module(info: &vk::ShaderModuleCreateInfo) -> Option<u32> {
    link::ask(&LayerRequest::Module, slice(info.p_code.cast(), info.code_size))
}

/// The id and the bytes of each specialization constant of a stage. An entry that lies outside the data is left out.
unsafe fn specialization_constants(stage: &vk::PipelineShaderStageCreateInfo) -> Vec<(u32, Vec<u8>)> {
    let Some(info) = stage.p_specialization_info.as_ref() else { return Vec::new() };
    let data = slice(info.p_data.cast::<u8>(), info.data_size);
    let read = |entry: &vk::SpecializationMapEntry| {
        let bytes = data.get(entry.offset as usize..)?.get(..entry.size)?;
        Some((entry.constant_id, bytes.to_vec()))
    };
    slice(info.p_map_entries, info.map_entry_count)
        .iter()
        .filter_map(read)
        .collect()
}

impl DeviceState {
    pub unsafe fn add_module(&self, module: vk::ShaderModule, info: &vk::ShaderModuleCreateInfo) {
        if let Some(number) = send_module(info) {
            lock(&self.pipelines)
                .modules
                .insert(module, TrackedModule { number, debug_name: None });
        }
    }

    /// Creates pipelines by calling `create` with create infos that ask for statistics, and reports them to the
    /// command.
    pub unsafe fn create_pipelines<I: PipelineCreateInfo>(
        &self,
        given: &[I],
        created: *mut vk::Pipeline,
        create: impl FnOnce(*const I) -> vk::Result,
    ) -> vk::Result {
        let mut copies = ChainCopy::default();
        let changed: Option<Vec<I>> = guard(|| {
            self.statistics.as_ref()?;
            Some(given.iter().map(|&info| ask_for_statistics(info, &mut copies)).collect())
        });
        let infos = changed.as_deref().unwrap_or(given);

        let start = Instant::now();
        let result = create(infos.as_ptr());
        let compile_ms = (infos.len() == 1).then(|| start.elapsed().as_secs_f64() * 1e3);

        // A call that fails may still create some of its pipelines. The others are null.
        for (info, &pipeline) in infos.iter().zip(slice(created, infos.len())) {
            if !pipeline.is_null() {
                guard(|| self.add_pipeline(pipeline, info, compile_ms));
            }
        }
        result
    }

    /// Reports a new pipeline to the command, and remembers its row. A library gets no row, but its stages are kept.
    unsafe fn add_pipeline(
        &self,
        pipeline: vk::Pipeline,
        info: &impl PipelineCreateInfo,
        compile_ms: Option<f64>,
    ) -> Option<()> {
        let flags = flags(*info);
        let robustness = chain::find(info.chain());
        let mut stages: Vec<_> = info
            .stages()
            .iter()
            .map(|stage| self.describe_stage(stage, robustness))
            .collect();

        let mut known = lock(&self.pipelines);
        if let Some(linked) = info.libraries() {
            for library in slice(linked.p_libraries, linked.library_count) {
                if let Some(library_stages) = known.libraries.get(library) {
                    stages.extend_from_slice(library_stages);
                }
            }
        }

        if flags.contains(PipelineCreateFlags2KHR::LIBRARY) {
            known.libraries.insert(pipeline, stages);
            return None;
        }

        let label = info
            .stages()
            .iter()
            .rev()
            .find_map(|stage| known.modules.get(&stage.module)?.debug_name.clone());
        drop(known);
        let extension = self
            .statistics
            .as_ref()
            .filter(|_| flags.contains(PipelineCreateFlags2KHR::CAPTURE_STATISTICS));
        let executables = extension.and_then(|extension| queries::executables(extension, pipeline).ok());
        let description = PipelineDescription {
            device: self.number,
            stages,
            executables: executables.unwrap_or_default(),
            label,
            compile_ms,
            uses_sets: !flags.intersects(PipelineCreateFlags2KHR::DESCRIPTOR_BUFFER_EXT | DESCRIPTOR_HEAP),
        };
        let row: RowAssignment = link::ask(&LayerRequest::Pipeline(description), &[])?;
        lock(&self.pipelines).rows.insert(pipeline, row.into());
        Some(())
    }

    /// Describes one stage of a pipeline. `robustness` is the pipeline's setting, which the stage's own overrides.
    unsafe fn describe_stage(
        &self,
        info: &vk::PipelineShaderStageCreateInfo,
        robustness: Option<&vk::PipelineRobustnessCreateInfoEXT>,
    ) -> StageDescription {
        let robustness = chain::find(info.p_next).or(robustness).copied().unwrap_or_default();
        let is_robust = |behaviour| match behaviour {
            vk::PipelineRobustnessBufferBehaviorEXT::DEVICE_DEFAULT => self.properties.is_robust,
            vk::PipelineRobustnessBufferBehaviorEXT::DISABLED => false,
            _ => true,
        };

        let known_module = lock(&self.pipelines).modules.get(&info.module).map(|module| module.number);
        // A stage may have its code in its chain, in place of a `VkShaderModule`.
        let module = known_module.or_else(|| send_module(chain::find(info.p_next)?));
        let required = chain::find::<vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo>(info.p_next);
        StageDescription {
            stage: info.stage.as_raw(),
            module,
            entry: text(info.p_name).unwrap_or_default(),
            constants: specialization_constants(info),
            subgroup_size: required.map(|required| required.required_subgroup_size),
            full_subgroups: info.flags.contains(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS),
            varying_subgroups: info
                .flags
                .contains(vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE),
            is_robust: is_robust(robustness.storage_buffers) || is_robust(robustness.uniform_buffers),
        }
    }

    pub fn remove_pipeline(&self, pipeline: vk::Pipeline) {
        let mut known = lock(&self.pipelines);
        known.rows.remove(&pipeline);
        known.libraries.remove(&pipeline);
    }

    /// Notes an object's debug name. Naming a pipeline moves it to another row.
    pub fn set_debug_name(&self, kind: vk::ObjectType, handle: u64, name: Option<String>) -> Option<()> {
        let name = name.filter(|name| !name.is_empty())?;
        let mut known = lock(&self.pipelines);
        match kind {
            vk::ObjectType::SHADER_MODULE => {
                known.modules.get_mut(&Handle::from_raw(handle))?.debug_name = Some(name);
            }
            vk::ObjectType::RENDER_PASS => {
                known.pass_names.insert(Handle::from_raw(handle), name);
            }
            vk::ObjectType::PIPELINE => {
                let row = known.rows.get_mut(&Handle::from_raw(handle))?;
                let was_used = link::read(row.number, Counter::Calls) > 0;
                *row = Arc::new(link::ask(&LayerRequest::Name { row: row.number, name, was_used }, &[])?);
            }
            _ => {}
        }
        Some(())
    }

    /// Returns the row of a render pass that drew with the pipelines of these rows.
    ///
    /// The command is asked only if the pass is new, or has a pipeline that it did not have before.
    pub fn pass_row(&self, label: Option<String>, pipelines: Vec<u32>) -> Option<u32> {
        // wgpu gives an empty label to a pass that has none.
        let mut label = label.filter(|label| !label.trim().is_empty());
        let Pipelines { passes, single_pipeline_labels, other_labels, .. } = &mut *lock(&self.pipelines);
        let labels = if pipelines.len() == 1 { single_pipeline_labels } else { other_labels };
        if let Some(text) = &label
            && !labels.contains(text)
        {
            if labels.len() < LABEL_LIMIT {
                labels.insert(text.clone());
            } else {
                label = None;
            }
        }

        let key = if let [only] = pipelines[..] {
            PassKey::Alone(label, only)
        } else if let Some(label) = label {
            PassKey::Label(label)
        } else {
            PassKey::OldestPipeline(pipelines.iter().min().copied())
        };

        let is_new = !passes.contains_key(&key);
        let reported = passes.entry(key.clone()).or_default();
        if is_new || !pipelines.iter().all(|pipeline| reported.pipelines.contains(pipeline)) {
            reported.pipelines.extend(&pipelines);
            reported.row = link::ask(&LayerRequest::Pass { key, pipelines }, &[]);
        }
        reported.row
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
            unsafe { flags(ask_for_statistics(info, &mut copies)) }
                .contains(PipelineCreateFlags2KHR::CAPTURE_STATISTICS)
        };
        assert!(asks(std::ptr::from_ref(&binaries(0)).cast()));
        assert!(!asks(std::ptr::from_ref(&binaries(1)).cast()));
        assert!(!asks(std::ptr::from_ref(&WideFlags::default().flags(CAPTURE_DATA)).cast()));
    }
}
