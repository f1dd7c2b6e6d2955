//! Checks that a device has what a SPIR-V module declares. A driver may crash on a module that asks for more.

use ash::vk;
use rspirv::spirv::Capability;

use super::features::Features;
use super::physical::PhysicalDevice;
use super::registry::{self, REGISTRY};
use crate::plan::reflection::Reflection;
use crate::plan::{Module, Stage, StageFamily};
use crate::shader::adapt::RECONVERGENCE;
use crate::{Error, Result};

/// SPIR-V extensions that drivers accept, whatever the registry requires for them.
const ALWAYS_ACCEPTED: [&str; 4] = [
    // A module that really uses it also declares a capability, which is checked.
    "SPV_EXT_physical_storage_buffer",
    // DXC's annotations for reflection.
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
];
/// Pairs of a SPIR-V extension and a further Vulkan extension that allows it. Compilers declare the first for code
/// that needs only the second.
const ALSO_SERVED_BY: [(&str, &str); 3] = [
    ("SPV_KHR_ray_tracing", "VK_KHR_ray_query"),
    ("SPV_NV_fragment_shader_barycentric", "VK_KHR_fragment_shader_barycentric"),
    ("SPV_KHR_compute_shader_derivatives", "VK_NV_compute_shader_derivatives"),
];

/// The capabilities that `vkarms devices` mentions when a target lacks them.
const NOTABLE: [(&str, Capability); 11] = [
    ("16-bit floats", Capability::Float16),
    ("64-bit floats", Capability::Float64),
    ("64-bit integers", Capability::Int64),
    ("float atomics", Capability::AtomicFloat32AddEXT),
    ("buffer addresses", Capability::PhysicalStorageBufferAddresses),
    ("descriptor indexing", Capability::RuntimeDescriptorArray),
    ("barycentrics", Capability::FragmentBarycentricKHR),
    ("ray queries", Capability::RayQueryKHR),
    ("ray tracing", Capability::RayTracingKHR),
    ("mesh shaders", Capability::MeshShadingEXT),
    ("cooperative matrices", Capability::CooperativeMatrixKHR),
];

impl Features {
    /// The notable shader features that the device does not have.
    pub fn lacks(&self) -> Vec<String> {
        let mut lacked = Vec::new();
        for (name, capability) in NOTABLE {
            if !self.has_capability(capability) {
                lacked.push(name.into());
            }
        }
        if !self.has_spirv(RECONVERGENCE) {
            lacked.push("maximal reconvergence".into());
        }
        lacked
    }

    /// Refuses a module that needs what the device was not opened with.
    pub fn check(&self, physical: &PhysicalDevice, module: &Module) -> Result<()> {
        if module.relies_on_robustness && !self.has("Robustness2.robustBufferAccess2") {
            return Err(Error::Unsupported(
                "Tint's code needs robustBufferAccess2, which is off or absent; use --compiler tint-clamped"
                    .into(),
            ));
        }
        match self.first_unmet(physical, &module.reflection) {
            Some(what) => Err(super::lacking(&what)),
            None => Ok(()),
        }
    }

    /// Names the first thing that a module declares and the device lacks.
    fn first_unmet(&self, physical: &PhysicalDevice, reflection: &Reflection) -> Option<String> {
        // The newest version of SPIR-V that each version of Vulkan takes.
        let newest = match vk::api_version_minor(physical.api) {
            1 if self.has("VK_KHR_spirv_1_4") => (1, 4),
            1 => (1, 3),
            2 => (1, 5),
            _ => (1, 6),
        };
        if reflection.version > newest {
            return Some(format!("SPIR-V {}.{}", reflection.version.0, reflection.version.1));
        }

        if !self.has_stage(reflection.stage) {
            return Some(format!("{} shaders", reflection.stage.prose_name()));
        }

        // Only the driver can judge an extension that is newer than the registry.
        let mut known = reflection
            .extensions
            .iter()
            .filter(|name| REGISTRY.spirv.contains_key(name.as_str()));
        if let Some(extension) = known.find(|name| !self.has_spirv(name)) {
            return Some(format!("the extension {extension}"));
        }

        if let Some(capability) = reflection.capabilities.iter().find(|&&needed| !self.has_capability(needed))
        {
            return Some(format!("the capability {capability:?}"));
        }

        let uses_subgroups = reflection.capabilities.contains(&Capability::GroupNonUniform);
        if uses_subgroups && !self.subgroup_stages.contains(stage_flag(reflection.stage)) {
            return Some("subgroup operations in its stage".into());
        }

        let can_store = match reflection.stage {
            Stage::Vertex => self.core().vertex_pipeline_stores_and_atomics,
            Stage::Fragment => self.core().fragment_stores_and_atomics,
            _ => vk::TRUE,
        };
        if can_store == vk::FALSE
            && reflection
                .descriptors
                .iter()
                .any(|descriptor| descriptor.used && descriptor.writable)
        {
            return Some("stores in its stage".into());
        }

        let can_zero = self.has("ZeroInitializeWorkgroupMemory.shaderZeroInitializeWorkgroupMemory");
        (reflection.zeroes_shared_memory && !can_zero).then(|| "zero-initialised workgroup memory".into())
    }

    fn has_stage(&self, stage: Stage) -> bool {
        match stage {
            Stage::Geometry => self.has_capability(Capability::Geometry),
            Stage::TessellationControl | Stage::TessellationEvaluation => {
                self.has_capability(Capability::Tessellation)
            }
            Stage::Task => self.has("MeshShader.taskShader") || self.has("MeshShaderNV.taskShader"),
            Stage::Mesh => self.has("MeshShader.meshShader") || self.has("MeshShaderNV.meshShader"),
            _ => stage.family() != StageFamily::RayTracing || self.has_capability(Capability::RayTracingKHR),
        }
    }

    /// Whether a module may declare this SPIR-V extension.
    pub fn has_spirv(&self, extension: &str) -> bool {
        let listed = REGISTRY.spirv.get(extension).into_iter().flatten();
        let others = ALSO_SERVED_BY
            .iter()
            .filter(|(spirv, _)| *spirv == extension)
            .map(|(_, vulkan)| vulkan);
        ALWAYS_ACCEPTED.contains(&extension) || listed.chain(others).any(|name| self.has(name))
    }

    fn has_capability(&self, capability: Capability) -> bool {
        registry::enablers(capability).iter().any(|name| self.has(name))
    }
}

pub fn stage_flag(stage: Stage) -> vk::ShaderStageFlags {
    match stage {
        Stage::Compute => vk::ShaderStageFlags::COMPUTE,
        Stage::Vertex => vk::ShaderStageFlags::VERTEX,
        Stage::Fragment => vk::ShaderStageFlags::FRAGMENT,
        Stage::Geometry => vk::ShaderStageFlags::GEOMETRY,
        Stage::TessellationControl => vk::ShaderStageFlags::TESSELLATION_CONTROL,
        Stage::TessellationEvaluation => vk::ShaderStageFlags::TESSELLATION_EVALUATION,
        Stage::Task => vk::ShaderStageFlags::TASK_EXT,
        Stage::Mesh => vk::ShaderStageFlags::MESH_EXT,
        Stage::RayGeneration => vk::ShaderStageFlags::RAYGEN_KHR,
        Stage::Intersection => vk::ShaderStageFlags::INTERSECTION_KHR,
        Stage::AnyHit => vk::ShaderStageFlags::ANY_HIT_KHR,
        Stage::ClosestHit => vk::ShaderStageFlags::CLOSEST_HIT_KHR,
        Stage::Miss => vk::ShaderStageFlags::MISS_KHR,
        Stage::Callable => vk::ShaderStageFlags::CALLABLE_KHR,
    }
}
