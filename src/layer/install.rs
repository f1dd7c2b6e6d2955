//! Unpacks the layer that is embedded in vkarms, and enables it for the program that is to be captured.

use std::ffi::OsStr;
use std::path::Path;
use std::process::Command;

use super::protocol::FOLDER_VARIABLE;
use crate::{Result, saving, vulkan};

const NAME: &str = "VK_LAYER_VKARMS_capture";
const LIBRARY: &[u8] = include_bytes!(concat!(env!("OUT_DIR"), "/layer.so"));

/// The first loader that reads `VK_ADD_LAYER_PATH`.
const OLDEST_LOADER: u32 = ash::vk::make_api_version(0, 1, 3, 207);

/// The system's Vulkan loader is too old to find a layer through `VK_ADD_LAYER_PATH`.
#[derive(Debug, thiserror::Error)]
#[error(
    "the Vulkan loader is {}, and one before {} cannot be given a further layer; \
     install a newer one, or set VK_LAYER_PATH to the folder of your other layers",
    vulkan::queries::version(*.version),
    vulkan::queries::version(OLDEST_LOADER)
)]
pub struct LoaderTooOld {
    version: u32,
}

/// Checks whether the loader's age explains why a program ran without the layer.
pub fn check_loader() -> Result<(), LoaderTooOld> {
    match vulkan::loader_version() {
        Some(version) if version < OLDEST_LOADER && std::env::var_os("VK_LAYER_PATH").is_none() => {
            Err(LoaderTooOld { version })
        }
        _ => Ok(()),
    }
}

/// Writes the layer and its manifest into `folder`, and sets the environment variables that make `command` load it.
///
/// `folder` must be an absolute path, and must exist for as long as the command runs.
pub fn enable(command: &mut Command, folder: &Path) -> Result<()> {
    let manifest = serde_json::json!({
        "file_format_version": "1.2.1",
        "layer": {
            "name": NAME,
            "type": "GLOBAL",
            "library_path": "./layer.so",
            "library_arch": usize::BITS.to_string(),
            // The layer passes on calls that it does not know, so it can claim a new version. The loader warns of a
            // layer that is older than the program.
            "api_version": "1.4.0",
            "implementation_version": "1",
            "description": "vkarms capture",
        },
    });
    saving::create(&folder.join("layer.so"), LIBRARY)?;
    saving::create(&folder.join("layer.json"), manifest.to_string())?;

    // The loader ignores `VK_ADD_LAYER_PATH` when `VK_LAYER_PATH` is set.
    let has_layer_path = std::env::var_os("VK_LAYER_PATH").is_some();
    let path_variable = if has_layer_path { "VK_LAYER_PATH" } else { "VK_ADD_LAYER_PATH" };
    prepend(command, path_variable, folder.as_os_str());
    // The first layer in the list is nearest to the program, so a validation layer also checks what this one adds.
    prepend(command, "VK_INSTANCE_LAYERS", NAME.as_ref());

    // If one of these variables names a single file, ncnn opens that driver itself, bypassing the loader and every
    // layer. A trailing colon makes the value a list, which ncnn leaves to the loader.
    for variable in ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"] {
        if let Some(mut files) = std::env::var_os(variable).filter(|files| !files.is_empty()) {
            files.push(":");
            command.env(variable, files);
        }
    }
    command.env(FOLDER_VARIABLE, folder);
    Ok(())
}

/// Puts `first` at the front of the colon-separated list that `command` would inherit in `variable`.
fn prepend(command: &mut Command, variable: &str, first: &OsStr) {
    let mut list = first.to_owned();
    if let Some(rest) = std::env::var_os(variable).filter(|rest| !rest.is_empty()) {
        list.push(":");
        list.push(rest);
    }
    command.env(variable, list);
}
