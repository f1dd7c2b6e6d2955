//! Loads Vulkan, creates the instance, and collects the validation layer's messages.

use std::ffi::{CStr, CString, c_void};
use std::sync::{Arc, Mutex, PoisonError};

use ash::{ext, khr, vk};

use super::queries::NEWEST_API;
use super::{DeviceOptions, failed};
use crate::plan::RecordedApplication;
use crate::{Error, Result};

const VALIDATION_LAYER: &CStr = c"VK_LAYER_KHRONOS_validation";

/// The validation layer's settings that `--validate` turns on. The second makes synchronization validation see what
/// shaders read and write.
const VALIDATION_SETTINGS: [&CStr; 2] = [c"validate_sync", c"syncval_shader_accesses_heuristic"];

/// The rules that a validation layer cites when a device is opened, if the driver has features that are newer than
/// the layer.
pub const UNKNOWN_TO_THE_LAYER: [&str; 5] = [
    "VUID-VkDeviceCreateInfo-pNext-pNext",
    "VUID-VkPhysicalDeviceFeatures2-pNext-pNext",
    "VUID_Undefined",
    "WARNING-CreateDevice-extension-not-found",
    "UNASSIGNED-GeneralParameterError-UnrecognizedValue",
];
/// The first version of the validation layer that reads `VkLayerSettingsCreateInfoEXT`.
const FIRST_LAYER_WITH_SETTINGS: u32 = vk::make_api_version(0, 1, 3, 272);

/// A warning or an error from the validation layer.
struct ValidationMessage {
    /// The name of the rule.
    id: String,
    text: String,
}

/// A Vulkan instance, with a log of validation messages if `--validate` was given.
pub struct Instance {
    pub raw: ash::Instance,
    messenger: Option<(ext::debug_utils::Instance, vk::DebugUtilsMessengerEXT)>,
    log: Arc<Mutex<Vec<ValidationMessage>>>,
    /// The loader. Holding it keeps its library mapped.
    pub entry: ash::Entry,
}

impl Instance {
    /// Creates an instance under the names of a recorded application, or else under the name `vkarms`.
    pub fn new(options: &DeviceOptions, recorded: Option<&RecordedApplication>) -> Result<Arc<Self>> {
        // SAFETY: the library is the system's Vulkan loader, and outlives every call into it.
        let entry = unsafe { ash::Entry::load() }.map_err(|error| {
            Error::Environment(format!(
                "no Vulkan loader ({error}); install your GPU's driver, or the package libvulkan1 or vulkan-loader"
            ))
        })?;
        let raw = create(&entry, options, recorded)?;
        let mut instance = Self { raw, messenger: None, log: Arc::default(), entry: entry.clone() };
        if options.validate {
            let info = vk::DebugUtilsMessengerCreateInfoEXT::default()
                .message_severity(
                    vk::DebugUtilsMessageSeverityFlagsEXT::WARNING
                        | vk::DebugUtilsMessageSeverityFlagsEXT::ERROR,
                )
                .message_type(
                    vk::DebugUtilsMessageTypeFlagsEXT::VALIDATION
                        | vk::DebugUtilsMessageTypeFlagsEXT::PERFORMANCE,
                )
                .pfn_user_callback(Some(log_message))
                .user_data(Arc::as_ptr(&instance.log).cast_mut().cast());
            let utils = ext::debug_utils::Instance::new(&entry, &instance.raw);
            // SAFETY: the extension is enabled, and `drop` destroys the messenger before the log.
            let messenger = unsafe { utils.create_debug_utils_messenger(&info, None) };
            instance.messenger = Some((utils, messenger.map_err(failed("starting validation"))?));
        }
        Ok(Arc::new(instance))
    }

    /// Drops the logged validation messages that cite these rules.
    pub fn forget(&self, rules: &[&str]) {
        self.log
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .retain(|message| !rules.contains(&&*message.id));
    }

    /// Empties the log of validation messages, and fails if it had any.
    pub fn check_log(&self) -> Result<()> {
        let messages = std::mem::take(&mut *self.log.lock().unwrap_or_else(PoisonError::into_inner));
        let Some(ValidationMessage { text: first, .. }) = messages.first() else { return Ok(()) };
        let count = messages.len();
        Err(Error::Environment(format!("the validation layer gave {count} message(s); the first: {first}")))
    }
}

/// Creates the instance, with the validation layer if `options` ask for it.
fn create(
    entry: &ash::Entry,
    options: &DeviceOptions,
    recorded: Option<&RecordedApplication>,
) -> Result<ash::Instance> {
    // SAFETY: a query with no preconditions.
    let available = unsafe { entry.enumerate_instance_extension_properties(None) }.unwrap_or_default();
    let mut extensions = Vec::new();
    let mut flags = vk::InstanceCreateFlags::empty();
    // Without this the loader hides MoltenVK.
    if available
        .iter()
        .any(|extension| extension.extension_name_as_c_str() == Ok(khr::portability_enumeration::NAME))
    {
        extensions.push(khr::portability_enumeration::NAME.as_ptr());
        flags |= vk::InstanceCreateFlags::ENUMERATE_PORTABILITY_KHR;
    }

    let settings = VALIDATION_SETTINGS.map(|name| vk::LayerSettingEXT {
        value_count: 1,
        // A reference to a constant is `'static`, so this pointer outlives the closure.
        p_values: std::ptr::from_ref::<vk::Bool32>(&vk::TRUE).cast(),
        ..vk::LayerSettingEXT::default()
            .layer_name(VALIDATION_LAYER)
            .setting_name(name)
            .ty(vk::LayerSettingTypeEXT::BOOL32)
    });
    let mut settings = vk::LayerSettingsCreateInfoEXT::default().settings(&settings);
    let mut older_settings = vk::ValidationFeaturesEXT::default()
        .enabled_validation_features(&[vk::ValidationFeatureEnableEXT::SYNCHRONIZATION_VALIDATION]);
    let layers = [VALIDATION_LAYER.as_ptr()];
    let c_string = |name: &Option<String>| CString::new(name.as_deref()?).ok();
    let name = recorded.and_then(|recorded| c_string(&recorded.name));
    let engine = recorded.and_then(|recorded| c_string(&recorded.engine)).unwrap_or_default();
    let application = vk::ApplicationInfo::default()
        .application_name(name.as_deref().unwrap_or(c"vkarms"))
        .application_version(recorded.map_or(0, |recorded| recorded.version))
        .engine_name(&engine)
        .engine_version(recorded.map_or(0, |recorded| recorded.engine_version))
        .api_version(NEWEST_API);
    let mut info = vk::InstanceCreateInfo::default().application_info(&application).flags(flags);
    if options.validate {
        extensions.push(ext::debug_utils::NAME.as_ptr());
        info = info.enabled_layer_names(&layers);
        // SAFETY: a query with no preconditions.
        let found = unsafe { entry.enumerate_instance_layer_properties() }.unwrap_or_default();
        info = match found.iter().find(|layer| layer.layer_name_as_c_str() == Ok(VALIDATION_LAYER)) {
            Some(layer) if layer.spec_version < FIRST_LAYER_WITH_SETTINGS => {
                info.push_next(&mut older_settings)
            }
            _ => info.push_next(&mut settings),
        };
    }

    let info = info.enabled_extension_names(&extensions);

    // SAFETY: everything that `info` points to lives until the call returns.
    let created = unsafe { entry.create_instance(&info, None) };
    created.map_err(|code| match code {
        vk::Result::ERROR_LAYER_NOT_PRESENT => Error::Environment(
            "--validate needs the Khronos validation layer; install vulkan-validationlayers or the Vulkan SDK".into(),
        ),
        vk::Result::ERROR_INCOMPATIBLE_DRIVER => no_device(),
        _ => failed("creating an instance")(code),
    })
}

/// The version of the system's Vulkan loader, or `None` if it has none.
pub fn loader_version() -> Option<u32> {
    // SAFETY: the library is the system's Vulkan loader, and the query has no preconditions.
    let version = unsafe { ash::Entry::load().ok()?.try_enumerate_instance_version() };
    Some(version.ok()?.unwrap_or(vk::API_VERSION_1_0))
}

/// The error for a machine with no usable Vulkan device.
pub fn no_device() -> Error {
    Error::Environment(
        "no Vulkan 1.1 device; install your GPU's driver, or to run on the CPU, lavapipe (mesa-vulkan-drivers, or `vkarms drivers install` and then `--device lavapipe`)".into(),
    )
}

/// The debug messenger's callback, which adds a message to the instance's log.
unsafe extern "system" fn log_message(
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
