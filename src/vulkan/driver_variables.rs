//! The environment variables that change what a driver compiles, or how fast it runs.
//!
//! Results are shared, and an environment may hold secrets. So a whole prefix counts only if nothing but a driver uses
//! it: `LP_DEBUG` is recorded, and `LP_PASSWORD` is not.

use std::collections::BTreeMap;

/// Every variable that starts with one of these belongs to a driver. The lower-case ones override Mesa's `drirc`.
const PREFIXES: [&str; 21] = [
    "ACO_",
    "ANV_",
    "GALLIUM_",
    "GALLIVM_",
    "IR3_",
    "LVP_",
    "MESA_SPIRV_",
    "MVK_CONFIG_",
    "NAK_",
    "NIR_",
    "NVK_",
    "PANVK_",
    "RADV_",
    "V3DV_",
    "__GL_",
    "anv_",
    "hk_",
    "nvk_",
    "radv_",
    "tu_",
    "vk_",
];

/// The variables of drivers whose prefixes other programs use too.
const NAMES: [&str; 37] = [
    "AGX_MESA_DEBUG",
    "AMD_CU_MASK",
    "AMD_DEBUG",
    "AMD_IMAGE_OPCODES",
    "ASAHI_MESA_DEBUG",
    "BIFROST_MESA_DEBUG",
    "DRIRC_CONFIGDIR",
    "FD_DEV_FEATURES",
    "HK_PERFTEST",
    "HK_SYSMEM",
    "INTEL_DEBUG",
    "INTEL_LOWER_DPAS",
    "INTEL_NO_HW",
    "INTEL_PRECISE_TRIG",
    "INTEL_SHADER_ASM_READ_PATH",
    "INTEL_SIMD_DEBUG",
    "INTEL_SIMD_OPTIMISTIC",
    "LP_DEBUG",
    "LP_NATIVE_VECTOR_WIDTH",
    "LP_NO_RAST",
    "LP_NUM_THREADS",
    "LP_PERF",
    "MESA_DEBUG",
    "MESA_DRICONF_EXECUTABLE_OVERRIDE",
    "MESA_VK_ENABLE_SUBMIT_THREAD",
    "MESA_VK_TRACE",
    "MESA_VK_VERSION_OVERRIDE",
    "NOUVEAU_WS_DEBUG",
    "PAN_MESA_DEBUG",
    "TU_AUTOTUNE_ALGO",
    "TU_AUTOTUNE_FLAGS",
    "TU_DEBUG",
    "TU_GMEM",
    "V3D_DEBUG",
    "VK_INSTANCE_LAYERS",
    "VK_LOADER_LAYERS_ENABLE",
    "VN_PERF",
];

/// Whether a variable can change a driver's code or speed.
pub fn is_drivers(name: &str) -> bool {
    // The device's name says which chip was forced, and where NVIDIA keeps its cache changes nothing.
    let is_harmless = name == "RADV_FORCE_FAMILY" || name.starts_with("__GL_SHADER_DISK_CACHE");
    let is_known = NAMES.contains(&name) || PREFIXES.iter().any(|prefix| name.starts_with(prefix));
    is_known && !is_harmless
}

/// The drivers' variables that have a value in this process.
pub fn of_this_process() -> BTreeMap<String, String> {
    let mut variables = BTreeMap::new();
    for (name, value) in std::env::vars_os() {
        let name = name.to_string_lossy();
        if is_drivers(&name) && !value.is_empty() {
            variables.insert(name.into(), value.to_string_lossy().into());
        }
    }
    variables
}
