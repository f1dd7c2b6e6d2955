//! Installs Mesa's drivers and DRM shims into the cache folder, and finds them there. A shim makes a driver see a
//! GPU that the machine does not have, so that it can compile for that GPU.

#[cfg(target_os = "linux")]
mod debian;

use std::path::{Path, PathBuf};

use serde::Serialize;

use crate::{Progress, Result, files};

/// The command that installs the drivers, which every error about a missing driver names.
pub(crate) const COMMAND: &str = "vkarms drivers install";
/// The drivers' folder in the cache.
const FOLDER: &str = "mesa";
/// Where the drivers' Vulkan manifests are in that folder.
const MANIFESTS: &str = "usr/share/vulkan/icd.d";

/// Where to get the drivers.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// A Debian mirror: the URL or folder that holds `dists` and `pool`. Default: from apt's sources.
    pub mirror: Option<String>,
    /// The keys that sign Debian's archive. Default: the system's debian-archive-keyring.gpg.
    pub keyring: Option<PathBuf>,
}

/// What [`install`] did.
#[derive(Clone, Debug, Serialize)]
#[non_exhaustive]
pub struct Installation {
    /// Where the drivers are.
    pub folder: PathBuf,
    /// The version of Debian's package of Mesa.
    pub version: String,
    /// The bytes of the packages that were fetched: none if the folder was current.
    pub downloaded_bytes: u64,
}

/// Unpacks Debian's newest Mesa with its shims and all that they need, after checking the archive's signature.
/// The drivers that were there stay until the new ones are complete.
#[cfg_attr(not(target_os = "linux"), expect(unused_variables, reason = "there is nothing to install"))]
pub fn install(options: &Options, progress: &dyn Progress) -> Result<Installation> {
    #[cfg(target_os = "linux")]
    return debian::install(options, progress);
    #[cfg(not(target_os = "linux"))]
    Err(crate::Error::Environment("Mesa's shims need Linux; use WSL or a Linux container".into()))
}

/// The tree that [`install`] unpacked.
pub(crate) struct InstalledDrivers(PathBuf);

impl InstalledDrivers {
    /// Finds the installed drivers, if there are any.
    pub fn find() -> Option<Self> {
        let installed = Self(files::cache().ok()?.join(FOLDER));
        installed.manifests().is_dir().then_some(installed)
    }

    /// Whether a path lies inside the installed tree.
    pub fn holds(&self, path: &Path) -> bool {
        let real = |path: &Path| path.canonicalize().unwrap_or(path.into());
        real(path).starts_with(real(&self.0))
    }

    /// The manifest of the CPU driver.
    pub fn lavapipe(&self) -> Option<PathBuf> {
        Some(self.manifests().join("lvp_icd.json")).filter(|path| path.is_file())
    }

    /// The folder of the drivers' Vulkan manifests.
    pub fn manifests(&self) -> PathBuf {
        self.0.join(MANIFESTS)
    }

    /// The folder of the drivers, the shims and the libraries that they need.
    pub fn libraries(&self) -> PathBuf {
        self.0.join("usr").join(multiarch_folder())
    }

    /// The tree's own dynamic linker. A worker is started through it, since the drivers may need a newer C library
    /// than the system's.
    pub fn linker(&self) -> PathBuf {
        let name =
            if cfg!(target_arch = "aarch64") { "ld-linux-aarch64.so.1" } else { "ld-linux-x86-64.so.2" };
        self.libraries().join(name)
    }
}

/// Where Debian keeps this processor's libraries, under a prefix.
pub(crate) fn multiarch_folder() -> String {
    format!("lib/{}-linux-gnu", std::env::consts::ARCH)
}
