//! Finds node, and fetches the pinned Dawn package into the cache folder on first use.

use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::Mutex;

use crate::{Error, Progress, Result, files, saving};

/// The version of the npm package `webgpu`. Tint's SPIR-V changes from one to the next.
pub const DAWN_VERSION: &str = "0.6.2";

const OLDEST_NODE: u32 = 20;

/// Held while the package is looked for and fetched. Several runners may start at once, and one fetch serves them all.
static FETCHING: Mutex<()> = Mutex::new(());

/// The embedded files for Dawn: the runner's scripts, the lock file that pins the package, and the WGSL twins of
/// the built-in kernels. Debug builds read them from the checkout instead.
#[derive(rust_embed::Embed)]
#[folder = "tools/webgpu/"]
#[include = "runner/*"]
#[include = "package*.json"]
#[include = "*.wgsl"]
#[include = "*.toml"]
#[exclude = "node_modules/*"]
pub struct RunnerFiles;

/// Writes the embedded files that `wanted` accepts under `folder`.
pub fn unpack(folder: &Path, wanted: impl Fn(&str) -> bool) -> Result<()> {
    for name in RunnerFiles::iter().filter(|name| wanted(name)) {
        if let Some(file) = RunnerFiles::get(&name) {
            saving::create(&folder.join(&*name), file.data)?;
        }
    }
    Ok(())
}

/// Finds the `node` program, by `VKARMS_NODE` or else on `PATH`, and checks its version.
pub fn node() -> Result<PathBuf> {
    let name = std::env::var_os("VKARMS_NODE")
        .filter(|name| !name.is_empty())
        .unwrap_or("node".into());
    let unusable = |problem: String| {
        Error::Environment(format!(
            "{problem}; Dawn and Tint need Node.js {OLDEST_NODE} or later on PATH, or its path in VKARMS_NODE"
        ))
    };

    let path = which::which(&name).map_err(|_| unusable(format!("cannot find `{}`", name.display())))?;
    let output = Command::new(&path)
        .arg("--version")
        .stdin(Stdio::null())
        .output()
        .map_err(Error::io(&path))?;
    let version = String::from_utf8_lossy(&output.stdout);
    let major = version.trim_start_matches('v').split('.').next();
    match major.and_then(|major| major.parse::<u32>().ok()) {
        Some(OLDEST_NODE..) => Ok(path),
        _ => Err(unusable(format!("{} gives its version as `{}`", path.display(), version.trim()))),
    }
}

/// Returns the folder of the npm package `webgpu`, after fetching the package if the cache does not have it.
pub fn package(progress: &dyn Progress) -> Result<PathBuf> {
    let cache = files::cache()?;
    let folder = cache.join(format!("webgpu-{DAWN_VERSION}"));
    let package = folder.join("node_modules/webgpu");
    let is_present = || package.join("index.js").is_file();
    let _fetching = FETCHING.lock();
    if is_present() {
        return Ok(package);
    }

    let failed = |cause: String| {
        Error::Environment(format!(
            "cannot fetch Dawn (npm package webgpu@{DAWN_VERSION}) into {}: {cause}",
            folder.display()
        ))
    };
    let unwritable = |error| failed(format!("{error}; name another folder in VKARMS_CACHE"));
    let npm = which::which("npm").map_err(|_| failed("npm is not on PATH; it comes with Node.js".into()))?;
    progress.notice(&format!(
        "Fetching Dawn (npm package webgpu@{DAWN_VERSION}, 51 MB) into {}",
        folder.display()
    ));

    // The folder gets its name only when it is complete, so a failed or a concurrent fetch does no harm.
    let staging = std::fs::create_dir_all(&cache)
        .and_then(|()| tempfile::tempdir_in(&cache))
        .map_err(unwritable)?;
    unpack(staging.path(), |name| name.starts_with("package"))?;
    let mut install = Command::new(&npm);
    install.args(["ci", "--omit=dev", "--ignore-scripts", "--no-audit", "--no-fund", "--loglevel=error"]);
    install.args(["--fetch-retries=1", "--fetch-retry-mintimeout=1000"]);
    let output = install
        .current_dir(&staging)
        .stdin(Stdio::null())
        .output()
        .map_err(Error::io(&npm))?;
    if !output.status.success() {
        let stderr = String::from_utf8_lossy(&output.stderr);
        return Err(failed(format!("npm failed; check the network and npm's settings\n{}", stderr.trim())));
    }

    // The rename fails if another process has fetched the package meanwhile, which is no error.
    match saving::create_folder(staging.path(), &folder) {
        Err(error) if !is_present() => {
            Err(failed(format!("{error}; move that folder, or name another in VKARMS_CACHE")))
        }
        _ => Ok(package),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_lock_file_pins_this_version() {
        let lock: serde_json::Value =
            serde_json::from_slice(&RunnerFiles::get("package-lock.json").unwrap().data).unwrap();
        assert_eq!(lock["packages"]["node_modules/webgpu"]["version"], DAWN_VERSION);
    }
}
