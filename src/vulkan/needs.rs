//! Whether a device has what a SPIR-V module declares. A driver may crash on a module that asks for more.

use ash::vk;
use rspirv::spirv::Capability;

use super::features::Features;
use super::physical::PhysicalDevice;
use super::registry::{self, REGISTRY};
use crate::plan::reflection::Reflection;
use crate::plan::{Module, Stage, StageFamily};
use crate::shader::adapt::RECONVERGENCE;
use crate::{Error, Result};

/// SPIR-V extensions that drivers accept, whatever the registry asks for them.
const ALWAYS: [&str; 4] = [
    // Its capability stands guard.
    "SPV_EXT_physical_storage_buffer",
    // DXC's annotations for reflection.
    "SPV_GOOGLE_decorate_string",
    "SPV_GOOGLE_hlsl_functionality1",
    "SPV_GOOGLE_user_type",
];
/// Compilers declare the first of each pair for code that the second Vulkan extension serves as well.
const ALSO_SERVED_BY: [(&str, &str); 3] = [
    ("SPV_KHR_ray_tracing", "VK_KHR_ray_query"),
    ("SPV_NV_fragment_shader_barycentric", "VK_KHR_fragment_shader_barycentric"),
    ("SPV_KHR_compute_shader_derivatives", "VK_NV_compute_shader_derivatives"),
];

/// What `devices` says that a target lacks.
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
        let capabilities = NOTABLE.into_iter().filter(|&(_, capability)| !self.has_capability(capability));
        let reconvergence = (!self.has_spirv(RECONVERGENCE)).then_some("maximal reconvergence");
        capabilities
            .map(|(name, _)| name)
            .chain(reconvergence)
            .map(Into::into)
            .collect()
    }

    /// Refuses a module that needs what the device was not opened with.
    pub fn check(&self, physical: &PhysicalDevice, module: &Module) -> Result<()> {
        if module.relies_on_robustness && !self.has("Robustness2.robustBufferAccess2") {
            return Err(Error::Unsupported("it needs robustBufferAccess2, which is off or absent".into()));
        }
        self.first_unmet(physical, &module.reflection)
            .map_or(Ok(()), |what| Err(super::lacking(&what)))
    }

    /// The first thing that a module declares and the device lacks.
    fn first_unmet(&self, physical: &PhysicalDevice, reflection: &Reflection) -> Option<String> {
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
            return Some(format!("{} shaders", reflection.stage.words()));
        }
        // Only the driver can judge an extension that is newer than our registry.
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
        let subgroups = reflection.capabilities.contains(&Capability::GroupNonUniform);
        if subgroups && !self.subgroup_stages.contains(stage_flag(reflection.stage)) {
            return Some("subgroup operations in its stage".into());
        }
        let can_store = match reflection.stage {
            Stage::Vertex => self.core().vertex_pipeline_stores_and_atomics,
            Stage::Fragment => self.core().fragment_stores_and_atomics,
            _ => vk::TRUE,
        };
        if can_store == vk::FALSE && reflection.descriptors.iter().any(|one| one.used && one.writable) {
            return Some("stores in its stage".into());
        }
        let zeroing = self.has("ZeroInitializeWorkgroupMemory.shaderZeroInitializeWorkgroupMemory");
        (reflection.zeroes_shared_memory && !zeroing).then(|| "zero-initialised workgroup memory".into())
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

    pub fn has_spirv(&self, extension: &str) -> bool {
        let listed = REGISTRY.spirv.get(extension).into_iter().flatten();
        let others = ALSO_SERVED_BY
            .iter()
            .filter(|(spirv, _)| *spirv == extension)
            .map(|(_, vulkan)| vulkan);
        ALWAYS.contains(&extension) || listed.chain(others).any(|name| self.has(name))
    }

    fn has_capability(&self, capability: Capability) -> bool {
        registry::enablers(capability).iter().any(|name| self.has(name))
    }
}

pub fn stage_flag(stage: Stage) -> vk::ShaderStageFlags {
    use vk::ShaderStageFlags as Flags;
    match stage {
        Stage::Compute => Flags::COMPUTE,
        Stage::Vertex => Flags::VERTEX,
        Stage::Fragment => Flags::FRAGMENT,
        Stage::Geometry => Flags::GEOMETRY,
        Stage::TessellationControl => Flags::TESSELLATION_CONTROL,
        Stage::TessellationEvaluation => Flags::TESSELLATION_EVALUATION,
        Stage::Task => Flags::TASK_EXT,
        Stage::Mesh => Flags::MESH_EXT,
        Stage::RayGeneration => Flags::RAYGEN_KHR,
        Stage::Intersection => Flags::INTERSECTION_KHR,
        Stage::AnyHit => Flags::ANY_HIT_KHR,
        Stage::ClosestHit => Flags::CLOSEST_HIT_KHR,
        Stage::Miss => Flags::MISS_KHR,
        Stage::Callable => Flags::CALLABLE_KHR,
    }
}
