//! The loader, the instance and the validation layer.

use std::ffi::{CStr, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use ash::{ext, khr, vk};

use super::queries::NEWEST_API;
use super::{DeviceOptions, failed};
use crate::{Error, Result};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The layer's settings for `--validate`. The second makes synchronization validation see what shaders read and write.
const VALIDATING: &[(&CStr, bool)] =
    &[(c"validate_sync", true), (c"syncval_shader_accesses_heuristic", true)];

/// The rules that a layer cites, as a device opens, when the driver is newer than itself.
pub const UNKNOWN_TO_THE_LAYER: [&str; 5] = [
    "VUID-VkDeviceCreateInfo-pNext-pNext",
    "VUID-VkPhysicalDeviceFeatures2-pNext-pNext",
    "VUID_Undefined",
    "WARNING-CreateDevice-extension-not-found",
    "UNASSIGNED-GeneralParameterError-UnrecognizedValue",
];
/// The first layer that reads settings.
const READS_SETTINGS: u32 = vk::make_api_version(0, 1, 3, 272);

/// What the validation layer said.
struct ValidationMessage {
    /// The name of the rule.
    id: String,
    text: String,
}

pub struct Instance {
    pub raw: ash::Instance,
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    log: Arc<Mutex<Vec<ValidationMessage>>>,
    /// The loader, whose library it keeps mapped.
    pub entry: ash::Entry,
}

impl Instance {
    pub fn new(options: &DeviceOptions) -> Result<Arc<Self>> {
        // SAFETY: the library is the system's Vulkan loader, and outlives every call into it.
        let entry = unsafe { ash::Entry::load() }.map_err(|error| {
            Error::Environment(format!(
                "no Vulkan loader ({error}); install your GPU's driver, or the package libvulkan1 or vulkan-loader"
            ))
        })?;
        let raw = create(&entry, options)?;
        let mut instance = Self { raw, messenger: None, log: Arc::default(), entry: entry.clone() };
        if options.validate {
            use vk::{DebugUtilsMessageSeverityFlagsEXT as Severity, DebugUtilsMessageTypeFlagsEXT as Kind};
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(Severity::WARNING | Severity::ERROR)
                .message_type(Kind::VALIDATION | Kind::PERFORMANCE)
                .pfn_user_callback(Some(record))
                .user_data(Arc::as_ptr(&instance.log).cast_mut().cast());
            let utils = ext::debug_utils::Instance::new(&entry, &instance.raw);
            // SAFETY: the extension is enabled, and `drop` destroys the messenger before the log.
            let messenger = unsafe { utils.create_debug_utils_messenger(&info, None) };
            instance.messenger = Some((utils, messenger.map_err(failed("starting validation"))?));
        }
        Ok(Arc::new(instance))
    }

    /// Drops what it has said under these rules.
    pub fn forget(&self, rules: &[&str]) {
        self.log
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|message| !rules.contains(&&*message.id));
    }

    /// Fails if it has said anything against our use of Vulkan.
    pub fn check_log(&self) -> Result<()> {
        let messages = std::mem::take(&mut *self.log.lock().unwrap_or_else(PoisonError::into_inner));
        let Some(ValidationMessage { text: first, .. }) = messages.first() else { return Ok(()) };
        let count = messages.len();
        Err(Error::Environment(format!("the validation layer gave {count} message(s); the first: {first}")))
    }
}

fn create(entry: &ash::Entry, options: &DeviceOptions) -> Result<ash::Instance> {
    // SAFETY: a query with no preconditions.
    let available = unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
    let mut extensions = Vec::new();
    let mut flags = vk::InstanceCreateFlags::empty();
    // Without this the loader hides MoltenVK.
    if available
        .iter()
        .any(|e| e.extension_name_as_c_str() == Ok(khr::portability_enumeration::NAME))
    {
        extensions.push(khr::portability_enumeration::NAME.as_ptr());
        flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
    }
    let settings: Vec<_> = VALIDATING
        .iter()
        .map(|&(name, on)| vk::LayerSettingEXT {
            value_count: 1,
            p_values: std::ptr::from_ref(if on { &vk::TRUE } else { &vk::FALSE }).cast(),
            ..vk::LayerSettingEXT::default()
                .layer_name(VALIDATION_LAYER)
                .setting_name(name)
                .ty(vk::LayerSettingTypeEXT::BOOL32)
        })
        .collect();
    let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
    let mut older_settings = vk::ValidationFeaturesEXT::default()
        .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION]);
    let layers = [VALIDATION_LAYER.as_ptr()];
    let application = vk::ApplicationInfo::default()
        .application_name(c"vkarms")
        .api_version(NEWEST_API);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application).flags(flags);
    if options.validate {
        extensions.push(ext::debug_utils::NAME.as_ptr());
        info = info.enabled_layer_names(&layers);
        // SAFETY: a query with no preconditions.
        let found = unsafe { entry.enumerate_instance_layer_properties() }.unwrap_or_default();
        info = match found.iter().find(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER)) {
            Some(layer) if layer.spec_version < READS_SETTINGS => info.push_next(&mut older_settings),
            _ => info.push_next(&mut settings),
        };
    }
    // SAFETY: everything that `info` points to lives until the call returns.
    unsafe { entry.create_instance(&info.enabled_extension_names(&extensions), None) }.map_err(|code| {
        match code {
            vk::Result::ERROR_LAYER_NOT_PRESENT => Error::Environment(
"--validate needs the Khronos validation layer; install vulkan-validationlayers or the Vulkan SDK".into()),
            vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device(),
            _ => failed("creating an instance")(code),
        }
    })
}

/// `None` if the system has no loader.
pub fn loader_version() -> Option<u32> {
    // SAFETY: the library is the system's Vulkan loader, and the query has no preconditions.
    let version = unsafe { ash::Entry::load().ok()?.try_enumerate_instance_version() };
    Some(version.ok()?.unwrap_or(vk::API_VERSION_1_0))
}

pub fn no_device() -> Error {
    Error::Environment(
        "no Vulkan 1.1 device; install your GPU's driver, or lavapipe (mesa-vulkan-drivers) to run on the CPU".into(),
    )
}

unsafe extern "system" fn record(
    _severity: vk::DebugUtilsMessageSeverityFlagsEXT,
    _kind: vk::DebugUtilsMessageTypeFlagsEXT,
    data: *const vk::DebugUtilsMessengerCallbackDataEXT<'_>,
    log: *mut c_void,
) -> vk::Bool32 {
    // SAFETY: the layer passes valid data, and `log` is the pointer that `Instance::new` gave it.
    let (data, log) = unsafe { (&*data, &*log.cast::<Mutex<Vec<ValidationMessage>>>()) };
    // SAFETY: its strings end in NULs, and live until this call returns.
    let texts = unsafe { [data.message_id_name_as_c_str(), data.message_as_c_str()] };
    let [id, text] = texts.map(|text| text.unwrap_or_default().to_string_lossy().into_owned());
    log.lock()
        .unwrap_or_else(PoisonError::into_inner)
        .push(ValidationMessage { id, text });
    vk::FALSE
}

impl Drop for Instance {
    fn drop(&mut self) {
        // SAFETY: every device holds an `Arc` of its instance, so none is left.
        unsafe {
            if let Some((utils, messenger)) = &self.messenger {
                utils.destroy_debug_utils_messenger(*messenger, None);
            }
            self.raw.destroy_instance(None);
        }
    }
}
