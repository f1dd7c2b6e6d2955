//! Whether a device has what a SPIR-V module declares, after the Vulkan specification's appendix
//! "Vulkan Environment for SPIR-V". A driver may crash on a module that asks for more.

use ash::vk;
use rspirv::spirv::Capability;

use super::features::Features;
use super::physical::Physical;
use crate::plan::Stage;
use crate::plan::reflection::Reflection;
use crate::shader::adapt::RECONVERGENCE;

/// SPIR-V extensions that every Vulkan 1.1 device accepts, or that a capability stands guard for.
const ALWAYS: [&str; 13] = [
    "SPV_KHR_storage_buffer_storage_class",
    "SPV_KHR_variable_pointers",
    "SPV_KHR_16bit_storage",
    "SPV_KHR_multiview",
    "SPV_KHR_device_group",
    "SPV_KHR_shader_draw_parameters",
    "SPV_EXT_shader_atomic_float_add",
    "SPV_EXT_shader_atomic_float_min_max",
    "SPV_EXT_shader_atomic_float16_add",
    "SPV_EXT_physical_storage_buffer",
    // DXC's annotations for reflection, which drivers pass over.
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
];

/// Those whose Vulkan extension is not `VK_X_name` or `VK_X_shader_name`.
const RENAMED: [(&str, &str); 13] = [
    ("SPV_KHR_physical_storage_buffer", "VK_KHR_buffer_device_address"),
    ("SPV_KHR_shader_ballot", "VK_EXT_shader_subgroup_ballot"),
    ("SPV_KHR_subgroup_vote", "VK_EXT_shader_subgroup_vote"),
    ("SPV_KHR_post_depth_coverage", "VK_EXT_post_depth_coverage"),
    ("SPV_KHR_ray_tracing", "VK_KHR_ray_query"),
    ("SPV_KHR_ray_cull_mask", "VK_KHR_ray_tracing_maintenance1"),
    ("SPV_EXT_shader_image_int64", "VK_EXT_shader_image_atomic_int64"),
    ("SPV_EXT_fragment_invocation_density", "VK_EXT_fragment_density_map"),
    ("SPV_EXT_fragment_fully_covered", "VK_EXT_conservative_rasterization"),
    ("SPV_NV_fragment_shader_barycentric", "VK_KHR_fragment_shader_barycentric"),
    ("SPV_KHR_compute_shader_derivatives", "VK_NV_compute_shader_derivatives"),
    ("SPV_NV_tensor_addressing", "VK_NV_cooperative_matrix2"),
    ("SPV_NV_shader_atomic_fp16_vector", "VK_NV_shader_atomic_float16_vector"),
];

/// What `devices` says that a target lacks.
const NOTABLE: [(&str, Capability); 9] = [
    ("16-bit floats", Capability::Float16),
    ("64-bit floats", Capability::Float64),
    ("64-bit integers", Capability::Int64),
    ("float atomics", Capability::AtomicFloat32AddEXT),
    ("buffer addresses", Capability::PhysicalStorageBufferAddresses),
    ("descriptor indexing", Capability::RuntimeDescriptorArray),
    ("barycentrics", Capability::FragmentBarycentricKHR),
    ("ray queries", Capability::RayQueryKHR),
    ("cooperative matrices", Capability::CooperativeMatrixKHR),
];

impl Features {
    /// The notable shader features that the device does not have.
    pub fn lacks(&self) -> Vec<String> {
        let capabilities = NOTABLE.into_iter().filter(|&(_, capability)| !self.has_capability(capability));
        let reconvergence = (!self.has_spirv_extension(RECONVERGENCE)).then_some("maximal reconvergence");
        capabilities.map(|(name, _)| name).chain(reconvergence).map(Into::into).collect()
    }

    /// The first thing that a module declares and the device lacks.
    pub fn first_unmet(&self, physical: &Physical, reflection: &Reflection) -> Option<String> {
        let newest = match vk::api_version_minor(physical.api) {
            1 if self.enabled("VK_KHR_spirv_1_4") => (1, 4),
            1 => (1, 3),
            2 => (1, 5),
            _ => (1, 6),
        };
        if reflection.version > newest {
            return Some(format!("SPIR-V {}.{}", reflection.version.0, reflection.version.1));
        }
        if let Some(capability) = reflection.capabilities.iter().find(|&&needed| !self.has_capability(needed))
        {
            return Some(format!("the capability {capability:?}"));
        }
        if let Some(extension) = reflection.extensions.iter().find(|name| !self.has_spirv_extension(name)) {
            return Some(format!("the extension {extension}"));
        }
        let subgroups = reflection.capabilities.contains(&Capability::GroupNonUniform);
        if subgroups && !self.subgroup_stages.contains(stage_flag(reflection.stage)) {
            return Some("subgroup operations in its stage".into());
        }
        let zeroing = self.get::<vk::PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures>();
        let zeroing = zeroing.is_some_and(|it| it.shader_zero_initialize_workgroup_memory == vk::TRUE);
        (reflection.zeroes_shared_memory && !zeroing).then(|| "zero-initialised workgroup memory".into())
    }

    fn enabled(&self, extension: &str) -> bool {
        self.extensions.iter().any(|name| name.to_bytes() == extension.as_bytes())
    }

    pub fn has_spirv_extension(&self, name: &str) -> bool {
        let renamed = RENAMED.iter().any(|&(spirv, vulkan)| spirv == name && self.enabled(vulkan));
        let alike =
            name.strip_prefix("SPV_").and_then(|rest| rest.split_once('_')).is_some_and(|(vendor, rest)| {
                ["", "shader_"].iter().any(|infix| self.enabled(&format!("VK_{vendor}_{infix}{rest}")))
            });
        ALWAYS.contains(&name) || renamed || alike
    }

    fn has_capability(&self, capability: Capability) -> bool {
        use Capability as C;
        use vk::SubgroupFeatureFlags as Operations;
        macro_rules! on {
            ($features:ident.$field:ident) => {
                self.get::<vk::$features>().is_some_and(|features| features.$field == vk::TRUE)
            };
            ($field:ident) => {
                self.core.$field == vk::TRUE
            };
        }
        let subgroup = |operations| self.subgroup_operations.contains(operations);
        match capability {
            C::Kernel | C::Addresses | C::Linkage | C::GenericPointer | C::AtomicStorage => false,
            C::ImageRect | C::SampledRect | C::RayQueryProvisionalKHR => false,
            C::Geometry => on!(geometry_shader),
            C::Tessellation => on!(tessellation_shader),
            C::Float64 => on!(shader_float64),
            C::Int64 => on!(shader_int64),
            C::Int16 => on!(shader_int16),
            C::ImageGatherExtended => on!(shader_image_gather_extended),
            C::StorageImageMultisample | C::ImageMSArray => on!(shader_storage_image_multisample),
            C::ClipDistance => on!(shader_clip_distance),
            C::CullDistance => on!(shader_cull_distance),
            C::ImageCubeArray | C::SampledCubeArray => on!(image_cube_array),
            C::SampleRateShading | C::InterpolationFunction => on!(sample_rate_shading),
            C::SparseResidency => on!(shader_resource_residency),
            C::MinLod => on!(shader_resource_min_lod),
            C::MultiViewport => on!(multi_viewport),
            C::GroupNonUniform => subgroup(Operations::BASIC),
            C::GroupNonUniformVote => subgroup(Operations::VOTE),
            C::GroupNonUniformArithmetic => subgroup(Operations::ARITHMETIC),
            C::GroupNonUniformBallot => subgroup(Operations::BALLOT),
            C::GroupNonUniformShuffle => subgroup(Operations::SHUFFLE),
            C::GroupNonUniformShuffleRelative => subgroup(Operations::SHUFFLE_RELATIVE),
            C::GroupNonUniformClustered => subgroup(Operations::CLUSTERED),
            C::GroupNonUniformQuad => subgroup(Operations::QUAD),
            C::Float16 => on!(PhysicalDeviceShaderFloat16Int8Features.shader_float16),
            C::Int8 => on!(PhysicalDeviceShaderFloat16Int8Features.shader_int8),
            C::Int64Atomics => on!(PhysicalDeviceShaderAtomicInt64Features.shader_buffer_int64_atomics),
            C::StorageBuffer16BitAccess => {
                on!(PhysicalDevice16BitStorageFeatures.storage_buffer16_bit_access)
            }
            C::StoragePushConstant16 => on!(PhysicalDevice16BitStorageFeatures.storage_push_constant16),
            C::StorageInputOutput16 => on!(PhysicalDevice16BitStorageFeatures.storage_input_output16),
            C::StorageBuffer8BitAccess => on!(PhysicalDevice8BitStorageFeatures.storage_buffer8_bit_access),
            C::StoragePushConstant8 => on!(PhysicalDevice8BitStorageFeatures.storage_push_constant8),
            C::VariablePointers => on!(PhysicalDeviceVariablePointersFeatures.variable_pointers),
            C::DrawParameters => on!(PhysicalDeviceShaderDrawParametersFeatures.shader_draw_parameters),
            C::RuntimeDescriptorArray => {
                on!(PhysicalDeviceDescriptorIndexingFeatures.runtime_descriptor_array)
            }
            C::ShaderNonUniform => self.enabled("VK_EXT_descriptor_indexing"),
            C::VulkanMemoryModel => on!(PhysicalDeviceVulkanMemoryModelFeatures.vulkan_memory_model),
            C::VulkanMemoryModelDeviceScope => {
                on!(PhysicalDeviceVulkanMemoryModelFeatures.vulkan_memory_model_device_scope)
            }
            C::PhysicalStorageBufferAddresses => {
                on!(PhysicalDeviceBufferDeviceAddressFeatures.buffer_device_address)
            }
            C::AtomicFloat32AddEXT => {
                on!(PhysicalDeviceShaderAtomicFloatFeaturesEXT.shader_buffer_float32_atomic_add)
                    || on!(PhysicalDeviceShaderAtomicFloatFeaturesEXT.shader_shared_float32_atomic_add)
            }
            C::AtomicFloat64AddEXT => {
                on!(PhysicalDeviceShaderAtomicFloatFeaturesEXT.shader_buffer_float64_atomic_add)
            }
            C::AtomicFloat16AddEXT => {
                on!(PhysicalDeviceShaderAtomicFloat2FeaturesEXT.shader_buffer_float16_atomic_add)
            }
            C::AtomicFloat16MinMaxEXT => {
                on!(PhysicalDeviceShaderAtomicFloat2FeaturesEXT.shader_buffer_float16_atomic_min_max)
            }
            C::AtomicFloat32MinMaxEXT => {
                on!(PhysicalDeviceShaderAtomicFloat2FeaturesEXT.shader_shared_float32_atomic_min_max)
            }
            C::AtomicFloat64MinMaxEXT => {
                on!(PhysicalDeviceShaderAtomicFloat2FeaturesEXT.shader_shared_float64_atomic_min_max)
            }
            C::RayQueryKHR => on!(PhysicalDeviceRayQueryFeaturesKHR.ray_query),
            C::CooperativeMatrixKHR => on!(PhysicalDeviceCooperativeMatrixFeaturesKHR.cooperative_matrix),
            C::FragmentBarycentricKHR => {
                on!(PhysicalDeviceFragmentShaderBarycentricFeaturesKHR.fragment_shader_barycentric)
            }
            // The rest are in every Vulkan 1.1 device, or come with an extension that is checked by name.
            _ => true,
        }
    }
}

pub fn stage_flag(stage: Stage) -> vk::ShaderStageFlags {
    match stage {
        Stage::Compute => vk::ShaderStageFlags::COMPUTE,
        Stage::Vertex => vk::ShaderStageFlags::VERTEX,
        Stage::Fragment => vk::ShaderStageFlags::FRAGMENT,
    }
}
