//! Unpacks the layer that the program carries, and enables it for one command.

use std::ffi::{OsStr, OsString};
use std::path::Path;
use std::process::Command;

use super::protocol::FOLDER_VARIABLE;
use crate::{Result, saving, vulkan};

const NAME: &str = "VK_LAYER_VKARMS_capture";
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));

/// The first loader that reads `VK_ADD_LAYER_PATH`.
const OLDEST_LOADER: u32 = ash::vk::make_api_version(0, 1, 3, 207);

/// Why the system's loader cannot have found the layer, if its age is the cause.
pub fn old_loader() -> Option<String> {
    let version = vulkan::loader_version().filter(|_| std::env::var_os("VK_LAYER_PATH").is_none())?;
    (version < OLDEST_LOADER).then(|| {
        let [found, oldest] = [version, OLDEST_LOADER].map(vulkan::queries::version);
        format!(
            "the Vulkan loader is {found}, and one before {oldest} cannot be given a further layer; \
             install a newer one, or set VK_LAYER_PATH to the folder of your other layers"
        )
    })
}

/// `folder` must be an absolute path, and last as long as the command runs.
pub fn enable(command: &mut Command, folder: &Path) -> Result<()> {
    let manifest = serde_json::json!({
        "file_format_version": "1.2.1",
        "layer": {
            "name": NAME,
            "type": "GLOBAL",
            "library_path": "./layer.so",
            "library_arch": usize::BITS.to_string(),
            // It passes on what it does not know, and the loader warns of a layer that is older than the program.
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "vkarms capture",
        },
    });
    saving::create(&folder.join("layer.so"), LIBRARY)?;
    saving::create(&folder.join("layer.json"), manifest.to_string())?;
    // The loader ignores the second variable when the first is set.
    let is_set = std::env::var_os("VK_LAYER_PATH").is_some();
    prepend(command, if is_set { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" }, folder.as_os_str());
    // The first is nearest to the program, so a validation layer also checks what ours adds.
    prepend(command, "VK_INSTANCE_LAYERS", NAME.as_ref());
    // If one of these names a single file, ncnn opens that driver itself, past the loader and every layer. It leaves a
    // list to the loader.
    for variable in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"] {
        if let Some(mut files) = std::env::var_os(variable).filter(|files| !files.is_empty()) {
            files.push(":");
            command.env(variable, files);
        }
    }
    command.env(FOLDER_VARIABLE, folder);
    Ok(())
}

fn prepend(command: &mut Command, variable: &str, first: &OsStr) {
    let rest = std::env::var_os(variable).filter(|rest| !rest.is_empty());
    command
        .env(variable, Vec::<OsString>::from_iter([first.into()].into_iter().chain(rest)).join(":".as_ref()));
}
