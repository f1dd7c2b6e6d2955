//! The optional features and extensions that a device is opened with.
//!
//! Every one that a shader may declare is enabled where the device has it, so that one device
//! serves any module. The extensions' own structs are used, since they are valid from Vulkan 1.1 on.

use std::ffi::{CStr, c_char};

use ash::{amd, ext, khr, nv, vk};

use super::instance::Instance;
use super::physical::Physical;
use crate::plan::Module;
use crate::{Error, Result};

/// Extensions that have no feature struct.
const PLAIN_EXTENSIONS: &[&CStr] = &[
    khr::shader_float_controls::NAME,
    khr::spirv_1_4::NAME,
    khr::shader_non_semantic_info::NAME,
    khr::portability_subset::NAME,
    khr::create_renderpass2::NAME,
    khr::deferred_host_operations::NAME,
    khr::format_feature_flags2::NAME,
    ext::conservative_rasterization::NAME,
    ext::post_depth_coverage::NAME,
    ext::shader_stencil_export::NAME,
    ext::shader_subgroup_ballot::NAME,
    ext::shader_subgroup_vote::NAME,
    ext::shader_viewport_index_layer::NAME,
    amd::gcn_shader::NAME,
    amd::shader_ballot::NAME,
    amd::shader_explicit_vertex_parameter::NAME,
    amd::shader_fragment_mask::NAME,
    amd::shader_image_load_store_lod::NAME,
    amd::shader_trinary_minmax::NAME,
    amd::texture_gather_bias_lod::NAME,
    nv::shader_subgroup_partitioned::NAME,
];

/// Extensions that are newer than ash's headers, with the `VkStructureType` of each one's features.
const NEWER_EXTENSIONS: [(&CStr, i32); 6] = [
    (c"VK_KHR_shader_bfloat16", 1_000_141_000),
    (c"VK_NV_cooperative_vector", 1_000_491_000),
    (c"VK_KHR_shader_relaxed_extended_instruction", 1_000_558_000),
    (c"VK_EXT_shader_replicated_composites", 1_000_564_000),
    (c"VK_EXT_shader_float8", 1_000_567_000),
    (c"VK_NV_cooperative_matrix2", 1_000_593_000),
];
/// More than any of their structs takes: the largest is a header and 7 booleans.
const NEWER_STRUCT_BYTES: usize = 128;

/// A chain of feature structs, filled with what the device supports.
pub struct Features {
    pub core: vk::PhysicalDeviceFeatures,
    pub extensions: Vec<&'static CStr>,
    pub subgroup_operations: vk::SubgroupFeatureFlags,
    pub subgroup_stages: vk::ShaderStageFlags,
    /// Each holds one struct. Words keep it aligned, and the heap keeps it in place.
    structs: Vec<(vk::StructureType, Vec<u64>)>,
}

impl Features {
    pub fn query(instance: &Instance, physical: &Physical, robust: bool) -> Self {
        let extensions = PLAIN_EXTENSIONS.iter().copied().filter(|name| physical.has(name)).collect();
        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup);
        // SAFETY: every Vulkan 1.1 device knows this struct.
        unsafe { instance.raw.get_physical_device_properties2(physical.handle, &mut properties) };
        let mut this = Self {
            core: Default::default(),
            extensions,
            subgroup_operations: subgroup.supported_operations,
            subgroup_stages: subgroup.supported_stages,
            structs: Vec::new(),
        };
        this.add::<vk::PhysicalDevice16BitStorageFeatures>();
        this.add::<vk::PhysicalDeviceVariablePointersFeatures>();
        this.add::<vk::PhysicalDeviceShaderDrawParametersFeatures>();
        this.add::<vk::PhysicalDeviceMultiviewFeatures>();
        macro_rules! optional {
            ($($extension:expr => $features:ident,)*) => {$(
                if physical.has($extension) {
                    this.extensions.push($extension);
                    this.add::<vk::$features>();
                }
            )*};
        }
        optional! {
            khr::pipeline_executable_properties::NAME => PhysicalDevicePipelineExecutablePropertiesFeaturesKHR,
            ext::subgroup_size_control::NAME => PhysicalDeviceSubgroupSizeControlFeatures,
            khr::_8bit_storage::NAME => PhysicalDevice8BitStorageFeatures,
            khr::buffer_device_address::NAME => PhysicalDeviceBufferDeviceAddressFeatures,
            khr::maintenance4::NAME => PhysicalDeviceMaintenance4Features,
            khr::shader_atomic_int64::NAME => PhysicalDeviceShaderAtomicInt64Features,
            khr::shader_clock::NAME => PhysicalDeviceShaderClockFeaturesKHR,
            khr::shader_float16_int8::NAME => PhysicalDeviceShaderFloat16Int8Features,
            khr::shader_integer_dot_product::NAME => PhysicalDeviceShaderIntegerDotProductFeatures,
            khr::shader_maximal_reconvergence::NAME => PhysicalDeviceShaderMaximalReconvergenceFeaturesKHR,
            khr::shader_subgroup_extended_types::NAME => PhysicalDeviceShaderSubgroupExtendedTypesFeatures,
            khr::shader_subgroup_uniform_control_flow::NAME => PhysicalDeviceShaderSubgroupUniformControlFlowFeaturesKHR,
            khr::shader_terminate_invocation::NAME => PhysicalDeviceShaderTerminateInvocationFeatures,
            khr::uniform_buffer_standard_layout::NAME => PhysicalDeviceUniformBufferStandardLayoutFeatures,
            khr::vulkan_memory_model::NAME => PhysicalDeviceVulkanMemoryModelFeatures,
            khr::zero_initialize_workgroup_memory::NAME => PhysicalDeviceZeroInitializeWorkgroupMemoryFeatures,
            ext::descriptor_indexing::NAME => PhysicalDeviceDescriptorIndexingFeatures,
            ext::scalar_block_layout::NAME => PhysicalDeviceScalarBlockLayoutFeatures,
            ext::shader_atomic_float::NAME => PhysicalDeviceShaderAtomicFloatFeaturesEXT,
            ext::shader_demote_to_helper_invocation::NAME => PhysicalDeviceShaderDemoteToHelperInvocationFeatures,
            nv::shader_sm_builtins::NAME => PhysicalDeviceShaderSMBuiltinsFeaturesNV,
            khr::acceleration_structure::NAME => PhysicalDeviceAccelerationStructureFeaturesKHR,
            khr::cooperative_matrix::NAME => PhysicalDeviceCooperativeMatrixFeaturesKHR,
            khr::fragment_shader_barycentric::NAME => PhysicalDeviceFragmentShaderBarycentricFeaturesKHR,
            khr::fragment_shading_rate::NAME => PhysicalDeviceFragmentShadingRateFeaturesKHR,
            khr::ray_query::NAME => PhysicalDeviceRayQueryFeaturesKHR,
            khr::ray_tracing_maintenance1::NAME => PhysicalDeviceRayTracingMaintenance1FeaturesKHR,
            khr::ray_tracing_position_fetch::NAME => PhysicalDeviceRayTracingPositionFetchFeaturesKHR,
            khr::shader_expect_assume::NAME => PhysicalDeviceShaderExpectAssumeFeaturesKHR,
            khr::shader_float_controls2::NAME => PhysicalDeviceShaderFloatControls2FeaturesKHR,
            khr::shader_quad_control::NAME => PhysicalDeviceShaderQuadControlFeaturesKHR,
            khr::shader_subgroup_rotate::NAME => PhysicalDeviceShaderSubgroupRotateFeaturesKHR,
            khr::workgroup_memory_explicit_layout::NAME => PhysicalDeviceWorkgroupMemoryExplicitLayoutFeaturesKHR,
            ext::fragment_shader_interlock::NAME => PhysicalDeviceFragmentShaderInterlockFeaturesEXT,
            ext::shader_atomic_float2::NAME => PhysicalDeviceShaderAtomicFloat2FeaturesEXT,
            ext::shader_image_atomic_int64::NAME => PhysicalDeviceShaderImageAtomicInt64FeaturesEXT,
            nv::compute_shader_derivatives::NAME => PhysicalDeviceComputeShaderDerivativesFeaturesNV,
            nv::cooperative_matrix::NAME => PhysicalDeviceCooperativeMatrixFeaturesNV,
            nv::shader_atomic_float16_vector::NAME => PhysicalDeviceShaderAtomicFloat16VectorFeaturesNV,
            nv::shader_image_footprint::NAME => PhysicalDeviceShaderImageFootprintFeaturesNV,
        }
        for (name, kind) in NEWER_EXTENSIONS.into_iter().filter(|(name, _)| physical.has(name)) {
            this.extensions.push(name);
            this.add_tagged(vk::StructureType::from_raw(kind), NEWER_STRUCT_BYTES);
        }
        if robust {
            optional! { ext::robustness2::NAME => PhysicalDeviceRobustness2FeaturesEXT, }
        }
        let mut head = this.head();
        // SAFETY: the chain holds only structs that the device knows, all owned by `this`.
        unsafe { instance.raw.get_physical_device_features2(physical.handle, &mut head) };
        this.core = head.features;
        this.core.robust_buffer_access = robust.into();
        // These are for capture tools and device groups, and can constrain the driver's allocator.
        if let Some(address) = this.get_mut::<vk::PhysicalDeviceBufferDeviceAddressFeatures>() {
            address.buffer_device_address_capture_replay = vk::FALSE;
            address.buffer_device_address_multi_device = vk::FALSE;
        }
        if let Some(structures) = this.get_mut::<vk::PhysicalDeviceAccelerationStructureFeaturesKHR>() {
            structures.acceleration_structure_capture_replay = vk::FALSE;
        }
        this
    }

    /// The start of the chain, which points into `self`.
    pub fn head(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let last = self.structs.last_mut().map(|(_, words)| words.as_mut_ptr().cast());
        vk::PhysicalDeviceFeatures2 {
            p_next: last.unwrap_or(std::ptr::null_mut()),
            features: self.core,
            ..Default::default()
        }
    }

    pub fn extension_pointers(&self) -> Vec<*const c_char> {
        self.extensions.iter().map(|name| name.as_ptr()).collect()
    }

    /// Adds a zeroed struct to the front of the chain.
    fn add<T: vk::TaggedStructure + vk::ExtendsPhysicalDeviceFeatures2>(&mut self) {
        self.add_tagged(T::STRUCTURE_TYPE, size_of::<T>());
    }

    fn add_tagged(&mut self, kind: vk::StructureType, bytes: usize) {
        let mut words = vec![0; bytes.div_ceil(8)];
        let header =
            vk::BaseOutStructure { s_type: kind, p_next: self.head().p_next.cast(), ..Default::default() };
        // SAFETY: every Vulkan struct starts with this header, and `words` is aligned and as large.
        unsafe { words.as_mut_ptr().cast::<vk::BaseOutStructure>().write(header) };
        self.structs.push((kind, words));
    }

    pub fn get<T: vk::TaggedStructure>(&self) -> Option<&T> {
        let (_, words) = self.structs.iter().find(|(kind, _)| *kind == T::STRUCTURE_TYPE)?;
        // SAFETY: `add` made these words for the one type with this tag: a header and booleans.
        Some(unsafe { &*words.as_ptr().cast() })
    }

    fn get_mut<T: vk::TaggedStructure>(&mut self) -> Option<&mut T> {
        let (_, words) = self.structs.iter_mut().find(|(kind, _)| *kind == T::STRUCTURE_TYPE)?;
        // SAFETY: as in `get`.
        Some(unsafe { &mut *words.as_mut_ptr().cast() })
    }

    /// Refuses a module that needs what the device was not opened with. With `guarded`, the validation layer
    /// stands in for robust buffer access.
    pub fn check(&self, physical: &Physical, module: &Module, guarded: bool) -> Result<()> {
        let lacking = |what: &str| Err(Error::Unsupported(format!("it needs {what}")));
        let robustness = self.get::<vk::PhysicalDeviceRobustness2FeaturesEXT>();
        if module.relies_on_robustness
            && !guarded
            && robustness.is_none_or(|r| r.robust_buffer_access2 == vk::FALSE)
        {
            return lacking("robustBufferAccess2, which is off or absent");
        }
        match self.first_unmet(physical, &module.reflection) {
            Some(what) => lacking(&format!("{what}, which this device lacks")),
            None => Ok(()),
        }
    }
}
