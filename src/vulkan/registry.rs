//! What Vulkan's registry says a device must have for each SPIR-V capability and extension.
//!
//! ash's headers lag behind drivers, so this comes from `vk.xml`: `tests/registry.rs` writes `registry.json`.
//! Everything is known by name: `VK_VERSION_1_2`, an extension, a feature as `Struct.member`, or a kind of subgroup
//! operation as `subgroup.BIT`.

use std::collections::{BTreeMap, HashMap};
use std::sync::LazyLock;

use serde::Deserialize;
use spirv::Capability;

pub static REGISTRY: LazyLock<Registry> =
    LazyLock::new(|| serde_json::from_str(include_str!("registry.json")).expect("a test generates it"));

/// The enablers of each capability. The registry lists some capabilities by an alias, and some under two names.
static CAPABILITIES: LazyLock<HashMap<Capability, Vec<&str>>> = LazyLock::new(|| {
    let mut capabilities = HashMap::<_, Vec<_>>::new();
    for (name, enablers) in &REGISTRY.spirv {
        if let Ok(capability) = name.parse() {
            capabilities.entry(capability).or_default().extend(enablers);
        }
    }
    capabilities
});

type NameList = Vec<&'static str>;

/// The contents of `registry.json`.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct Registry {
    /// The device extensions that affect shaders, each with all the extensions that it depends on.
    pub extensions: BTreeMap<&'static str, NameList>,
    /// The further extensions whose state a recorded pipeline may have, in the same form.
    pub archive_extensions: BTreeMap<&'static str, NameList>,
    /// The feature structs by their short names, such as `MeshShader` for `VkPhysicalDeviceMeshShaderFeaturesEXT`.
    pub structs: BTreeMap<&'static str, FeatureStruct>,
    /// SPIR-V's extensions and capabilities, each with its *enablers*: the names of which a device needs any one.
    pub spirv: BTreeMap<&'static str, NameList>,
    /// For some of Vulkan's enums and flags, by the type's name: groups of values or bit positions, each group after
    /// its enablers.
    pub values: BTreeMap<&'static str, Vec<(NameList, Vec<u32>)>>,
}

/// The layout of one `VkPhysicalDevice…Features` struct.
#[derive(Deserialize)]
#[serde(bound(deserialize = "'de: 'static"))]
pub struct FeatureStruct {
    /// Its `VkStructureType`. The features of Vulkan 1.0 have none, since they are not a link of the `pNext` chain.
    pub tag: Option<i32>,
    /// The versions and extensions that define it.
    pub from: NameList,
    /// Its members after the header, which are all booleans.
    pub features: NameList,
}

/// The names of which a device needs any one for this capability. There are none for a capability that Vulkan
/// forbids.
pub fn enablers(capability: Capability) -> &'static [&'static str] {
    CAPABILITIES.get(&capability).map_or(&[], Vec::as_slice)
}
