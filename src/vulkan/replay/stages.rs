//! The shader stages of a recorded pipeline: reflecting them, checking them against the device and the layout, and
//! building their create infos.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk;
use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::builder::{CreatedLayout, InfoBuilder};
use super::fields::{RecordedFields, check_length, invalid, not_replayed};
use crate::plan::{Module, RecordedId, RecordedKind, RecordedPipeline, Stage, StageFamily};
use crate::shader::recorded::{self, RecordedStage, StageReflector};
use crate::vulkan::context::{Context, Owned};
use crate::vulkan::needs::stage_flag;
use crate::vulkan::pipeline::check_limits;
use crate::vulkan::subgroups::{self, SubgroupSupport};
use crate::vulkan::{matrices, statistics};
use crate::{Error, Result};

/// One stage of a pipeline, which has been read and reflected.
pub struct PreparedStage<'a> {
    pub module: Arc<Module>,
    /// The SHA-256 of the module as it was recorded.
    pub digest: &'a str,
    pub flags: vk::PipelineShaderStageCreateFlags,
    pub required_subgroup_size: Option<u32>,
    fields: RecordedFields<'a>,
    constants: Vec<vk::SpecializationMapEntry>,
    constant_data: Vec<u8>,
}

/// The stages of a pipeline and of each of its libraries, by the pipeline's or library's hash.
pub type StagesByPipeline<'a> = HashMap<u64, Vec<PreparedStage<'a>>>;

/// Reads and reflects every stage, and checks it against the device. With `wants_lines`, each gets a line table.
pub fn prepare<'a>(
    context: &Context,
    pipeline: &'a RecordedPipeline,
    reflector: &mut StageReflector,
    wants_lines: bool,
) -> Result<StagesByPipeline<'a>> {
    let modules: HashMap<u64, _> = pipeline.modules.iter().map(|module| (module.hash, module)).collect();
    let mut prepare_stage = |fields: RecordedFields<'a>, family: StageFamily| {
        let id = fields.reference("module", RecordedKind::Module)?;
        let recorded = *super::builder::find(&modules, id)?;
        let (constants, constant_data) = specialization(fields)?;
        let bytes_of = |entry: &vk::SpecializationMapEntry| {
            constant_data[entry.offset as usize..][..entry.size].to_vec()
        };
        let wanted = RecordedStage {
            stage: stage_of(fields, family)?,
            entry: fields.read("name", |name| name.as_str())?.into(),
            specialization: constants.iter().map(|entry| (entry.constant_id, bytes_of(entry))).collect(),
        };

        let mut module = reflector.reflect(recorded, wanted).map_err(|error| error.about(id))?;
        context.features.check(&context.physical, &module)?;
        check_limits(&context.physical, &module)?;
        matrices::check(context, &module)?;
        if wants_lines {
            module = Arc::new(recorded::with_line_table(&module, &pipeline.archive)?);
        }
        Ok(PreparedStage {
            module,
            digest: &recorded.digest,
            flags: vk::PipelineShaderStageCreateFlags::from_raw(fields.unsigned("flags")?),
            required_subgroup_size: required_subgroup_size(fields)?,
            fields,
            constants,
            constant_data,
        })
    };

    let mut stages_by_pipeline = HashMap::new();
    for (RecordedId { kind, hash }, info) in &pipeline.objects {
        let fields = RecordedFields(info);
        let stages = match kind {
            RecordedKind::ComputePipeline => {
                vec![prepare_stage(fields.object("stage")?, StageFamily::Compute)?]
            }
            RecordedKind::GraphicsPipeline => {
                fields.each("stages", |stage| prepare_stage(stage, StageFamily::Graphics))?
            }
            RecordedKind::RayTracingPipeline => {
                fields.each("stages", |stage| prepare_stage(stage, StageFamily::RayTracing))?
            }
            _ => continue,
        };
        stages_by_pipeline.insert(*hash, stages);
    }
    Ok(stages_by_pipeline)
}

fn stage_of(fields: RecordedFields, family: StageFamily) -> Result<Stage> {
    let flags = vk::ShaderStageFlags::from_raw(fields.unsigned("stage")?);
    let stage =
        statistics::stages(flags).find(|&stage| stage_flag(stage) == flags && stage.family() == family);
    stage.ok_or_else(|| invalid(format!("such a pipeline has no stage {:#x}", flags.as_raw())))
}

/// A stage's specialization constants, and the data that they lie within.
fn specialization(stage: RecordedFields) -> Result<(Vec<vk::SpecializationMapEntry>, Vec<u8>)> {
    let Some(fields) = stage.optional("specializationInfo")? else { return Ok((Vec::new(), Vec::new())) };
    let data = fields.read("data", |text| BASE64_STANDARD.decode(text.as_str()?).ok())?;
    check_length("bytes of constants", data.len(), fields.unsigned("dataSize")? as usize)?;

    let entries = fields.each("mapEntries", |entry| {
        let constant_id = entry.unsigned("constantID")?;
        let offset = entry.unsigned("offset")?;
        let size = entry.unsigned("size")?;
        if u64::from(offset) + u64::from(size) > data.len() as u64 {
            return Err(invalid(format!(
                "constant {constant_id} lies outside its {} bytes of data",
                data.len()
            )));
        } else if size > u64::BITS / 8 {
            return Err(invalid(format!("constant {constant_id} has {size} bytes")));
        }
        Ok(vk::SpecializationMapEntry { constant_id, offset, size: size as usize })
    })?;
    Ok((entries, data))
}

fn required_subgroup_size(stage: RecordedFields) -> Result<Option<u32>> {
    let wanted = vk::StructureType::PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO;
    let found = stage.chain()?.into_iter().find(|(struct_type, _)| *struct_type == wanted);
    found.map(|(_, next)| next.unsigned("requiredSubgroupSize")).transpose()
}

impl PreparedStage<'_> {
    pub fn stage(&self) -> Stage {
        self.module.reflection.stage
    }

    /// Refuses a stage that uses a binding which the layout lacks, since a driver would look it up all the same.
    fn check_layout(&self, layout: &CreatedLayout) -> Result<()> {
        for descriptor in self.module.reflection.used_descriptors() {
            let bindings = layout.sets.get(descriptor.set as usize);
            if bindings.is_none_or(|bindings| bindings.binary_search(&descriptor.binding).is_err()) {
                return Err(invalid(format!(
                    "its {} shader uses set {}, binding {}, which its layout lacks",
                    self.stage().prose_name(),
                    descriptor.set,
                    descriptor.binding
                )));
            }
        }
        Ok(())
    }
}

impl<'a> InfoBuilder<'a> {
    /// Builds a stage's create info. Its shader module is created and added to `modules`.
    pub fn stage(
        self,
        stage: &'a PreparedStage,
        layout: &CreatedLayout,
        modules: &mut Vec<Owned<vk::ShaderModule>>,
    ) -> Result<vk::PipelineShaderStageCreateInfo<'a>> {
        stage.check_layout(layout)?;
        if stage
            .flags
            .contains(vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE)
        {
            self.need(&["SubgroupSizeControl.subgroupSizeControl"])?;
        }
        if stage.flags.contains(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS) {
            self.need(&["SubgroupSizeControl.computeFullSubgroups"])?;
        }

        let name = self.keep_all([stage.module.entry.as_bytes(), &[0]].concat());
        let name = std::ffi::CStr::from_bytes_until_nul(name).expect("it ends with a NUL");
        let mut info = vk::PipelineShaderStageCreateInfo::default()
            .flags(stage.flags)
            .stage(stage_flag(stage.stage()))
            .name(name);
        if !stage.constants.is_empty() {
            let constants = vk::SpecializationInfo::default()
                .map_entries(&stage.constants)
                .data(&stage.constant_data);
            info = info.specialization_info(self.keep(constants));
        }
        if let Some(size) = stage.required_subgroup_size
            && self.must_require(stage, size)?
        {
            let size =
                vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default().required_subgroup_size(size);
            info = info.push_next(self.keep(size));
        }
        for (struct_type, next) in stage.fields.chain()? {
            info = match struct_type {
                vk::StructureType::PIPELINE_SHADER_STAGE_REQUIRED_SUBGROUP_SIZE_CREATE_INFO => info,
                vk::StructureType::PIPELINE_ROBUSTNESS_CREATE_INFO_EXT => {
                    info.push_next(self.robustness(next)?)
                }
                other => return Err(not_replayed(other)),
            };
        }

        let code = vk::ShaderModuleCreateInfo::default().code(&stage.module.words);
        // SAFETY: the words parsed as SPIR-V. Beyond that, a driver has to trust the shader's author.
        let module = unsafe {
            let created = self.context.device.create_shader_module(&code, None);
            self.context.own("a shader module", created, ash::Device::destroy_shader_module)
        }?;
        info.module = module.raw;
        modules.push(module);
        Ok(info)
    }

    /// Checks that a stage can have a subgroup size. Returns false if the device has no other size anyway.
    fn must_require(self, stage: &PreparedStage, size: u32) -> Result<bool> {
        let support = SubgroupSupport::of(self.context);
        if subgroups::required_size(&support, &stage.module.reflection, size)?.is_none() {
            return Ok(false);
        }
        let control: vk::PhysicalDeviceSubgroupSizeControlProperties = self.properties();
        if !control.required_subgroup_size_stages.contains(stage_flag(stage.stage())) {
            return Err(Error::Unsupported(format!(
                "its {} shader requires a subgroup size, which this device does not allow in that stage",
                stage.stage().prose_name()
            )));
        }
        Ok(true)
    }

    /// The robustness that a pipeline or a stage asks for, in place of the device's.
    pub fn robustness(
        self,
        fields: RecordedFields,
    ) -> Result<&'a mut vk::PipelineRobustnessCreateInfoEXT<'a>> {
        self.need(&["PipelineRobustness.pipelineRobustness"])?;
        let buffers = |name| fields.signed(name).map(vk::PipelineRobustnessBufferBehaviorEXT::from_raw);
        let robustness = vk::PipelineRobustnessCreateInfoEXT::default()
            .storage_buffers(buffers("storageBuffers")?)
            .uniform_buffers(buffers("uniformBuffers")?)
            .vertex_inputs(buffers("vertexInputs")?)
            .images(vk::PipelineRobustnessImageBehaviorEXT::from_raw(fields.signed("images")?));
        Ok(self.keep(robustness))
    }
}
