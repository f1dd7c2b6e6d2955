//! The optional features and extensions that a device is opened with.
//!
//! Every feature that a shader may declare is enabled if the device has it, so that one open device serves any
//! module. The chain uses the extensions' own feature structs, since those are valid from Vulkan 1.1 on.

use std::collections::{BTreeSet, HashSet};
use std::ffi::{CString, c_char};

use ash::vk;

use super::DeviceOptions;
use super::instance::Instance;
use super::physical::PhysicalDevice;
use super::registry::{FeatureStruct, REGISTRY};
use crate::plan::RecordedApplication;

const ROBUSTNESS: &str = "VK_EXT_robustness2";
/// Features whose names contain one of these stay off. They are for capture tools, device groups and queries, and
/// can constrain the driver.
const UNWANTED: [&str; 3] = ["CaptureReplay", "MultiDevice", "meshShaderQueries"];
/// Parts of the names of two groups of features that exclude each other. A device is opened with one of the groups.
const SHADING_RATES: [&str; 1] = ["FragmentShadingRate"];
const DENSITY_MAPS: [&str; 2] = ["FragmentDensityMap", "ShadingRateImage"];
/// How the names of the features start that change a driver's code for pipelines that make no use of them. For a
/// recorded pipeline, these are off unless its application had them on.
const ONLY_IF_RECORDED: [&str; 9] = [
    "robustBufferAccess",
    "robustImageAccess",
    "nullDescriptor",
    "descriptorBuffer",
    "primitivesGeneratedQuery",
    "image2DViewOf3D",
    "sampler2DViewOf3D",
    "shaderObject",
    "maintenance8",
];
/// The size of the `sType` and `pNext` with which every feature struct starts.
const HEADER_BYTES: usize = size_of::<vk::BaseOutStructure>();

/// The features and extensions to enable on one device, and the `pNext` chain that asks for them.
pub struct Features {
    /// Everything that is enabled, by the names that `registry` uses.
    names: HashSet<String>,
    /// The stages that support subgroup operations.
    pub subgroup_stages: vk::ShaderStageFlags,
    core: vk::PhysicalDeviceFeatures,
    extensions: Vec<CString>,
    /// The structs of the chain. Storing each as `u64`s keeps it aligned, and the heap keeps it in place.
    structs: Vec<Vec<u64>>,
}

impl Features {
    /// Finds what the device supports, and keeps all that is wanted of it.
    ///
    /// To replay an `application`'s pipelines, the extensions for render state are added, and the features that change a
    /// driver's code are as the application had them.
    pub fn query(
        instance: &Instance,
        physical: &PhysicalDevice,
        options: &DeviceOptions,
        application: Option<&RecordedApplication>,
    ) -> Self {
        let robust = !options.no_robust;
        let mut subgroup = vk::PhysicalDeviceSubgroupProperties::default();
        let mut properties = vk::PhysicalDeviceProperties2::default().push_next(&mut subgroup);
        // SAFETY: every Vulkan 1.1 device knows this struct.
        unsafe { instance.raw.get_physical_device_properties2(physical.handle, &mut properties) };

        let extensions = wanted_extensions(physical, robust, application.is_some());
        let versions = (0..=vk::api_version_minor(physical.api)).map(|minor| format!("VK_VERSION_1_{minor}"));
        let operations = (0..32).filter(|bit| subgroup.supported_operations.as_raw() & (1 << bit) != 0);
        let mut this = Self {
            names: versions.chain(operations.map(|bit| format!("subgroup.{bit}"))).collect(),
            subgroup_stages: subgroup.supported_stages,
            core: vk::PhysicalDeviceFeatures::default(),
            extensions: extensions.iter().filter_map(|&name| CString::new(name).ok()).collect(),
            structs: Vec::new(),
        };
        this.names.extend(extensions.into_iter().map(String::from));

        // Chain every feature struct that the device knows, and have the driver fill them in.
        let is_defined = |(_, layout): &(_, &FeatureStruct)| layout.from.iter().any(|name| this.has(name));
        let defined: Vec<_> = REGISTRY.structs.iter().filter(is_defined).collect();
        for (_, layout) in &defined {
            this.link(layout);
        }

        let mut head = this.head();
        // SAFETY: the chain holds only structs that the device knows, all owned by `this`.
        unsafe { instance.raw.get_physical_device_features2(physical.handle, &mut head) };
        this.core = head.features.robust_buffer_access(robust);

        // Turn off the features that are not wanted, and note the names of the others.
        let excluded: &[_] = if options.density_maps { &SHADING_RATES } else { &DENSITY_MAPS };
        let mut linked = this.structs.iter_mut();
        for (name, layout) in defined {
            let values: &mut [vk::Bool32] = match layout.tag.and_then(|_| linked.next()) {
                Some(words) => &mut bytemuck::cast_slice_mut(words)[HEADER_BYTES / 4..],
                None => booleans(&mut this.core),
            };
            for (feature, value) in layout.features.iter().zip(values) {
                let recorded = application.and_then(|application| recorded_setting(application, feature));
                let feature = format!("{name}.{feature}");
                let is_unwanted = UNWANTED.iter().chain(excluded).any(|part| feature.contains(part));
                if !recorded.unwrap_or(!is_unwanted) {
                    *value = vk::FALSE;
                }
                if *value == vk::TRUE {
                    this.names.insert(feature);
                }
            }
        }
        this
    }

    /// Whether a version, extension or feature is enabled, by the registry's name.
    pub fn has(&self, name: &str) -> bool {
        self.names.contains(name)
    }

    /// Whether a feature is enabled, by its name without its struct's.
    pub fn has_member(&self, member: &str) -> bool {
        self.names
            .iter()
            .any(|name| name.split_once('.').is_some_and(|(_, own)| own == member))
    }

    /// Whether the device has a part of Vulkan that only a portability driver, such as MoltenVK, may lack.
    pub fn has_portable(&self, member: &str) -> bool {
        !self.has("VK_KHR_portability_subset") || self.has(&format!("PortabilitySubset.{member}"))
    }

    /// The enabled features of Vulkan 1.0.
    pub fn core(&self) -> &vk::PhysicalDeviceFeatures {
        &self.core
    }

    /// The start of the chain, which points into `self`.
    pub fn head(&mut self) -> vk::PhysicalDeviceFeatures2<'_> {
        let last = self.structs.last_mut().map(|words| words.as_mut_ptr().cast());
        vk::PhysicalDeviceFeatures2 {
            p_next: last.unwrap_or(std::ptr::null_mut()),
            features: self.core,
            ..Default::default()
        }
    }

    /// The names of the extensions to enable, as pointers into `self`.
    pub fn extension_pointers(&self) -> Vec<*const c_char> {
        self.extensions.iter().map(|name| name.as_ptr()).collect()
    }

    /// Adds a zeroed struct to the front of the chain.
    fn link(&mut self, layout: &FeatureStruct) {
        let Some(s_type) = layout.tag.map(vk::StructureType::from_raw) else { return };
        let mut words = vec![0; (HEADER_BYTES + 4 * layout.features.len()).div_ceil(8)];
        let header = vk::BaseOutStructure { s_type, p_next: self.head().p_next.cast(), ..Default::default() };
        // SAFETY: every Vulkan struct starts with this header, and `words` is aligned and as large.
        unsafe { words.as_mut_ptr().cast::<vk::BaseOutStructure>().write(header) };
        self.structs.push(words);
    }
}

/// Whether a feature is to be on for an application's pipelines, or `None` if the application has no say in that.
fn recorded_setting(application: &RecordedApplication, feature: &str) -> Option<bool> {
    let unrecorded = ONLY_IF_RECORDED.iter().any(|start| feature.starts_with(start)).then_some(false);
    application.features.get(feature).copied().or(unrecorded)
}

/// The registry's extensions that the device has, and those that they depend on.
fn wanted_extensions(physical: &PhysicalDevice, robust: bool, for_archives: bool) -> BTreeSet<&'static str> {
    let is_usable = |name: &str| physical.extensions.contains(name) && (robust || name != ROBUSTNESS);
    let mut wanted = BTreeSet::new();
    let further = REGISTRY.archive_extensions.iter().filter(|_| for_archives);
    for (&name, dependencies) in REGISTRY.extensions.iter().chain(further) {
        if is_usable(name) {
            wanted.insert(name);
            wanted.extend(dependencies.iter().copied().filter(|dependency| is_usable(dependency)));
        }
    }
    wanted
}

/// The features of Vulkan 1.0 as an array, in the order of their declaration.
fn booleans(core: &mut vk::PhysicalDeviceFeatures) -> &mut [vk::Bool32] {
    // SAFETY: it is a C struct of nothing but `VkBool32`s.
    unsafe { std::slice::from_raw_parts_mut(std::ptr::from_mut(core).cast(), size_of_val(core) / 4) }
}
