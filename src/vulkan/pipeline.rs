//! Compiles a [`PipelineSpec`] into a Vulkan pipeline, after checking that the device supports its shaders.

use std::ffi::CString;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;
use spirv::Capability;

use super::context::{Context, Owned};
use super::layout::PipelineLayout;
use super::needs::stage_flag;
use super::physical::PhysicalDevice;
use super::subgroups::{SubgroupSettings, SubgroupSupport};
use super::{graphics, matrices, pipeline_cache, ray_tracing, statistics};
use crate::plan::reflection::{DescriptorKind, Reflection};
use crate::plan::{Inspection, Module, PipelineSpec, StageFamily, SubgroupRequest};
use crate::shader::adapt;
use crate::{Error, Result};

/// `VK_PIPELINE_CREATE_2_DESCRIPTOR_HEAP_BIT_EXT`, which is newer than ash.
const DESCRIPTOR_HEAP_BIT: u64 = 1 << 36;

/// Validation rules that apply only because of a feature that vkarms enables, and that the shader's own program
/// need not.
pub const POINTS_NEED_SIZES: [&str; 2] = [
    "VUID-VkGraphicsPipelineCreateInfo-shaderTessellationAndGeometryPointSize-08776",
    "VUID-VkGraphicsPipelineCreateInfo-TessellationEvaluation-07723",
];

/// A Vulkan pipeline with its layout.
pub struct CompiledPipeline {
    pub handle: Owned<vk::Pipeline>,
    pub layout: PipelineLayout,
    /// What the driver reported about this very pipeline.
    pub inspection: Inspection,
    /// Whether its shader is one of vkarms's own.
    pub is_built_in: bool,
}

/// What the driver returned for a pipeline, and the time that it took.
pub type CreatedPipeline = (ash::prelude::VkResult<vk::Pipeline>, Duration);

impl CompiledPipeline {
    /// Compiles a pipeline. `representations` also asks for the driver's internal representations of its code.
    ///
    /// The errors do not name the shader, so the caller should.
    pub fn new(context: &Arc<Context>, pipeline: &PipelineSpec, representations: bool) -> Result<Self> {
        let start = Instant::now();
        let module = pipeline.module();
        let mut pipeline = pipeline.clone();
        for module in &mut pipeline.stages {
            adapt::remove_troublesome_debugging(
                module,
                context.features.has_spirv(adapt::FORWARD_REFERENCES),
            )?;
        }

        // The built-in GLSL asks for maximal reconvergence, but can do without. A user's shader that asks for it is
        // taken at its word.
        let is_built_in_glsl = module.kernel.is_built_in() && module.compiler == "shaderc";
        let reconvergence_note =
            if is_built_in_glsl { drop_reconvergence(context, &mut pipeline.stages)? } else { None };
        let pipeline = &pipeline;
        for module in pipeline.modules() {
            context.features.check(&context.physical, module)?;
            check_limits(&context.physical, module)?;
            matrices::check(context, module)?;
        }

        let mut notes = Vec::new();
        let subgroups = choose_subgroups(context, &module.reflection, pipeline.subgroups, &mut notes)?;
        if let Some(note) = reconvergence_note {
            notes.push(note);
        }

        let layout = PipelineLayout::new(context, pipeline)?;
        let mut common =
            CommonCreateInfo::new(pipeline, &layout, statistics::flags(context, representations))?;
        let cache = if representations { pipeline_cache::create_on_nvidia(context)? } else { None };
        common.cache = cache.as_ref().map_or(vk::PipelineCache::null(), |cache| cache.raw);

        let shaders = pipeline
            .modules()
            .map(|module| StageInfo::new(context, module))
            .collect::<Result<Vec<_>>>()?;
        let constants: Vec<_> = shaders.iter().map(StageInfo::constants).collect();
        let mut stages: Vec<_> = shaders
            .iter()
            .zip(&constants)
            .map(|(shader, constants)| shader.stage(constants))
            .collect();
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        stages[0].flags = subgroups.flags;
        if let Some(required) = subgroups.required {
            size.required_subgroup_size = required;
            stages[0] = stages[0].push_next(&mut size);
        }

        let (created, time) = match module.reflection.stage.family() {
            StageFamily::Compute => create_compute(context, stages[0], &mut common),
            StageFamily::Graphics => graphics::create(context, pipeline, &stages, &mut common)?,
            StageFamily::RayTracing => ray_tracing::create(context, pipeline, &stages, &mut common),
        };
        if created.is_err()
            && let Some(cause) = pipeline
                .modules()
                .find_map(|module| matrices::likely_cause_of_failure(context, module))
        {
            return Err(cause);
        }

        // SAFETY: it has just been created.
        let handle =
            unsafe { context.own(&format!("compiling {pipeline}"), created, ash::Device::destroy_pipeline) }?;
        // SAFETY: `handle` keeps it alive, and the flags of `common` came from `statistics::flags` for these
        // representations.
        let executables = unsafe { statistics::read(context, handle.raw, representations) }?;
        let inspection = Inspection {
            executables,
            subgroup_size: subgroups.size,
            required_subgroup_size: subgroups.required,
            full_subgroups: subgroups.is_full(),
            compile_ms: time.as_secs_f64() * 1e3,
            driver_ms: start.elapsed().as_secs_f64() * 1e3,
            notes,
            pipeline_cache: cache.map(|cache| pipeline_cache::read(context, &cache)).transpose()?,
        };
        Ok(Self { handle, layout, inspection, is_built_in: module.kernel.is_built_in() })
    }
}

/// The subgroup settings for a request. If the device cannot meet an optional request, the pipeline gets the default
/// settings and a note.
fn choose_subgroups(
    context: &Context,
    reflection: &Reflection,
    request: SubgroupRequest,
    notes: &mut Vec<String>,
) -> Result<SubgroupSettings> {
    let support = SubgroupSupport::of(context);
    match SubgroupSettings::new(&support, reflection, request) {
        Err(error) if request.optional => {
            notes.push(format!("{error}, so it has the usual subgroups"));
            SubgroupSettings::new(&support, reflection, SubgroupRequest::default())
        }
        settings => settings,
    }
}

fn create_compute(
    context: &Context,
    stage: vk::PipelineShaderStageCreateInfo,
    common: &mut CommonCreateInfo,
) -> CreatedPipeline {
    let mut info = vk::ComputePipelineCreateInfo::default()
        .flags(common.flags)
        .stage(stage)
        .layout(common.layout);
    info.p_next = common.next();
    // SAFETY: the module's needs and limits were checked, and the layout is its own.
    timed(|| unsafe { context.device.create_compute_pipelines(common.cache, &[info], None) })
}

/// Removes the modules' request for maximal reconvergence if the device lacks that. Returns a note if it did.
pub fn drop_reconvergence(context: &Context, modules: &mut [Module]) -> Result<Option<String>> {
    let is_dropped =
        !context.features.has_spirv(adapt::RECONVERGENCE) && adapt::remove_reconvergence(modules)?;
    Ok(is_dropped.then(|| "compiled without MaximallyReconvergesKHR, which this driver lacks".into()))
}

/// What the create infos of compute, graphics and ray tracing pipelines have in common.
pub struct CommonCreateInfo {
    pub flags: vk::PipelineCreateFlags,
    pub layout: vk::PipelineLayout,
    /// The cache to compile into, or null.
    pub cache: vk::PipelineCache,
    /// The flags in 64 bits with the descriptor heap bit, for shaders that read descriptor heaps and so have no
    /// layout.
    heap_flags: Option<vk::PipelineCreateFlags2CreateInfoKHR<'static>>,
}

impl CommonCreateInfo {
    fn new(pipeline: &PipelineSpec, layout: &PipelineLayout, flags: vk::PipelineCreateFlags) -> Result<Self> {
        let cache = vk::PipelineCache::null();
        if !pipeline.declares(Capability::DescriptorHeapEXT) {
            return Ok(Self { flags, layout: layout.handle.raw, cache, heap_flags: None });
        } else if !layout.sets.is_empty() {
            return Err(Error::Unsupported(
                "it has both heaps and bindings, and only its program knows how they map".into(),
            ));
        }
        let heap_flags = Some(vk::PipelineCreateFlags2CreateInfoKHR::default());
        Ok(Self { flags, layout: vk::PipelineLayout::null(), cache, heap_flags })
    }

    /// The create info's `pNext`, which points into `self`. Call this after the last change to `flags`.
    pub fn next(&mut self) -> *const std::ffi::c_void {
        let Some(wide) = &mut self.heap_flags else { return std::ptr::null() };
        wide.flags =
            vk::PipelineCreateFlags2KHR::from_raw(u64::from(self.flags.as_raw()) | DESCRIPTOR_HEAP_BIT);
        std::ptr::from_ref(wide).cast()
    }
}

/// Times a call that creates one pipeline.
pub fn timed(
    create: impl FnOnce() -> Result<Vec<vk::Pipeline>, (Vec<vk::Pipeline>, vk::Result)>,
) -> CreatedPipeline {
    let start = Instant::now();
    let created = create().map(|pipelines| pipelines[0]).map_err(|(_, code)| code);
    (created, start.elapsed())
}

/// Owns what one stage's `VkPipelineShaderStageCreateInfo` points to.
struct StageInfo<'a> {
    reflection: &'a Reflection,
    handle: Owned<vk::ShaderModule>,
    entry: CString,
    /// Where each specialization constant is in `data`.
    map: Vec<vk::SpecializationMapEntry>,
    data: Vec<u8>,
}

impl<'a> StageInfo<'a> {
    fn new(context: &Arc<Context>, Module { words, reflection, .. }: &'a Module) -> Result<Self> {
        let info = vk::ShaderModuleCreateInfo::default().code(words);
        // SAFETY: the words parsed as SPIR-V. Beyond that, a driver has to trust the shader's author.
        let handle = unsafe {
            context.own(
                "a shader module",
                context.device.create_shader_module(&info, None),
                ash::Device::destroy_shader_module,
            )
        }?;
        let mut map = Vec::new();
        let mut data = Vec::new();
        for (constant_id, bytes) in &reflection.specialization {
            map.push(vk::SpecializationMapEntry {
                constant_id: *constant_id,
                offset: data.len() as u32,
                size: bytes.len(),
            });
            data.extend(bytes);
        }
        Ok(Self {
            reflection,
            handle,
            entry: CString::new(reflection.entry.as_str()).unwrap_or_default(),
            map,
            data,
        })
    }

    fn constants(&self) -> vk::SpecializationInfo<'_> {
        vk::SpecializationInfo::default().map_entries(&self.map).data(&self.data)
    }

    fn stage(&'a self, constants: &'a vk::SpecializationInfo) -> vk::PipelineShaderStageCreateInfo<'a> {
        vk::PipelineShaderStageCreateInfo::default()
            .stage(stage_flag(self.reflection.stage))
            .module(self.handle.raw)
            .name(&self.entry)
            .specialization_info(constants)
    }
}

/// Refuses a module that passes one of the device's limits on workgroups and resources.
pub fn check_limits(physical: &PhysicalDevice, module: &Module) -> Result<()> {
    let limits = &physical.info.limits;
    let reflection = &module.reflection;
    // Task and mesh shaders have limits of their own, which no device sets above these.
    let size = reflection.workgroup_size.map(u64::from);
    let descriptors = reflection.used_descriptors();
    let buffers = descriptors
        .iter()
        .filter(|descriptor| descriptor.kind == DescriptorKind::StorageBuffer);
    super::check_needs([
        ("threads in a workgroup", size.into_iter().fold(1, u64::saturating_mul), limits.threads),
        ("threads in x", size[0], limits.workgroup_size[0]),
        ("threads in y", size[1], limits.workgroup_size[1]),
        ("threads in z", size[2], limits.workgroup_size[2]),
        ("bytes of shared memory", reflection.shared_bytes, limits.shared_bytes),
        ("bytes of push constants", reflection.push_constant_bytes().into(), limits.push_constant_bytes),
        ("storage buffers", buffers.count() as u64, limits.storage_buffers),
        (
            "descriptor sets",
            descriptors.last().map_or(0, |last| u64::from(last.set) + 1),
            physical.limits.max_bound_descriptor_sets,
        ),
    ])
}
