//! Compute pipelines from GLSL, and their descriptor sets.

use std::ffi::CString;
use std::io::Write;
use std::process::{Command, Stdio};

use ash::vk;

use super::{Gpu, STORAGE};

const COMPUTE_HEAD: &str = "#extension GL_EXT_buffer_reference : enable\nlayout(local_size_x = 64) in;\n";

#[derive(Clone)]
pub struct Kernel {
    pub raw: vk::Pipeline,
    pub layout: vk::PipelineLayout,
    pub sets: Vec<vk::DescriptorSetLayout>,
}

/// What a kernel has beside its source. Its set 0 is pushed.
#[derive(Default)]
pub struct Recipe<'a> {
    pub sets: &'a [&'a [vk::DescriptorSetLayoutBinding<'a>]],
    pub flags: vk::DescriptorBindingFlags,
    /// By id from 0.
    pub constants: &'a [u32],
    pub subgroup_size: Option<u32>,
    pub stage_flags: vk::PipelineShaderStageCreateFlags,
    pub robustness: vk::PipelineRobustnessBufferBehaviorEXT,
}

pub fn binding(number: u32, kind: vk::DescriptorType, count: u32) -> vk::DescriptorSetLayoutBinding<'static> {
    let binding = vk::DescriptorSetLayoutBinding::default().binding(number).descriptor_type(kind);
    binding.descriptor_count(count).stage_flags(vk::ShaderStageFlags::COMPUTE)
}

impl Gpu {
    /// Set 0 is pushed, and the others take the recipe's flags.
    fn set_layout(
        &self,
        number: usize,
        bindings: &[vk::DescriptorSetLayoutBinding],
        recipe: &Recipe,
    ) -> vk::DescriptorSetLayout {
        let flags = vec![
            if number == 0 { vk::DescriptorBindingFlags::default() } else { recipe.flags };
            bindings.len()
        ];
        let mut flags = vk::DescriptorSetLayoutBindingFlagsCreateInfo::default().binding_flags(&flags);
        let pushed = if number == 0 {
            vk::DescriptorSetLayoutCreateFlags::PUSH_DESCRIPTOR_KHR
        } else {
            vk::DescriptorSetLayoutCreateFlags::default()
        };
        let info = vk::DescriptorSetLayoutCreateInfo::default()
            .flags(pushed)
            .bindings(bindings)
            .push_next(&mut flags);
        self.keep(
            unsafe { self.device.create_descriptor_set_layout(&info, None) },
            ash::Device::destroy_descriptor_set_layout,
        )
    }

    /// `source` is GLSL with workgroups of 64.
    pub fn kernel(&self, name: &str, source: &str, recipe: Recipe) -> Kernel {
        let sets: Vec<_> = recipe
            .sets
            .iter()
            .enumerate()
            .map(|(number, bindings)| self.set_layout(number, bindings, &recipe))
            .collect();
        let ranges = [vk::PushConstantRange::default()
            .stage_flags(vk::ShaderStageFlags::COMPUTE)
            .size(128)];
        let info = vk::PipelineLayoutCreateInfo::default()
            .set_layouts(&sets)
            .push_constant_ranges(&ranges);
        let layout = self.keep(
            unsafe { self.device.create_pipeline_layout(&info, None) },
            ash::Device::destroy_pipeline_layout,
        );
        let entries = (0..recipe.constants.len() as u32).map(|constant_id| vk::SpecializationMapEntry {
            constant_id,
            offset: 4 * constant_id,
            size: 4,
        });
        let entries: Vec<_> = entries.into_iter().collect();
        let code = compile("compute", &[COMPUTE_HEAD, source].concat());
        let constants = vk::SpecializationInfo::default()
            .map_entries(&entries)
            .data(bytemuck::cast_slice(recipe.constants));
        let mut size = vk::PipelineShaderStageRequiredSubgroupSizeCreateInfo::default();
        unsafe {
            let module = self
                .device
                .create_shader_module(&vk::ShaderModuleCreateInfo::default().code(&code), None)
                .unwrap();
            let stage = vk::PipelineShaderStageCreateInfo::default()
                .stage(vk::ShaderStageFlags::COMPUTE)
                .module(module)
                .name(c"main");
            let mut stage = stage.specialization_info(&constants).flags(recipe.stage_flags);
            if let Some(required) = recipe.subgroup_size {
                size.required_subgroup_size = required;
                stage = stage.push_next(&mut size);
            }
            let mut robustness = vk::PipelineRobustnessCreateInfoEXT::default()
                .storage_buffers(recipe.robustness)
                .uniform_buffers(recipe.robustness);
            let made = self.device.create_compute_pipelines(
                vk::PipelineCache::default(),
                &[vk::ComputePipelineCreateInfo::default()
                    .stage(stage)
                    .layout(layout)
                    .push_next(&mut robustness)],
                None,
            );
            let raw = self.keep(Ok(made.unwrap()[0]), ash::Device::destroy_pipeline);
            self.device.destroy_shader_module(module, None);
            self.name(raw, &CString::new(name).unwrap());
            Kernel { raw, layout, sets }
        }
    }

    /// Adds its constant to each word of one buffer.
    pub fn adder(&self, name: &str, step: u32) -> Kernel {
        let source = "layout(constant_id = 0) const uint STEP = 0;
            layout(binding = 0) buffer Words { uint words[]; };
            void main() { words[gl_GlobalInvocationID.x] += STEP; }";
        self.kernel(
            name,
            source,
            Recipe { sets: &[&[binding(0, STORAGE, 1)]], constants: &[step], ..Recipe::default() },
        )
    }

    pub fn set(&self, layout: vk::DescriptorSetLayout) -> vk::DescriptorSet {
        let kinds = (0..10)
            .map(vk::DescriptorType::from_raw)
            .chain([vk::DescriptorType::INLINE_UNIFORM_BLOCK]);
        let sizes: Vec<_> = kinds.map(|ty| vk::DescriptorPoolSize { ty, descriptor_count: 64 }).collect();
        let mut inline =
            vk::DescriptorPoolInlineUniformBlockCreateInfo::default().max_inline_uniform_block_bindings(1);
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(1)
            .pool_sizes(&sizes)
            .push_next(&mut inline);
        let pool = self.keep(
            unsafe { self.device.create_descriptor_pool(&info, None) },
            ash::Device::destroy_descriptor_pool,
        );
        unsafe {
            self.device.allocate_descriptor_sets(
                &vk::DescriptorSetAllocateInfo::default()
                    .descriptor_pool(pool)
                    .set_layouts(&[layout]),
            )
        }
        .unwrap()[0]
    }
}

pub fn compile(stage: &str, source: &str) -> Vec<u32> {
    let mut glslc = Command::new("glslc");
    glslc.args([&format!("-fshader-stage={stage}"), "--target-env=vulkan1.2", "-", "-o", "-"]);
    let glslc = glslc.stdin(Stdio::piped()).stdout(Stdio::piped()).spawn().unwrap();
    glslc
        .stdin
        .as_ref()
        .unwrap()
        .write_all(["#version 460\n", source].concat().as_bytes())
        .unwrap();
    let output = glslc.wait_with_output().unwrap();
    assert!(output.status.success());
    bytemuck::pod_collect_to_vec(&output.stdout)
}
