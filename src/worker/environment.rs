//! The environment of a worker, and the command that starts a worker in it.
//!
//! A path in a variable is a path on the worker's machine. So a worker behind a command such as `ssh` is sent its
//! [`WorkerEnvironment`], and then starts itself again with it.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::process::Command;

use serde::{Deserialize, Serialize};

use crate::drivers::{self, InstalledDrivers};
use crate::{Error, Result};

/// The variables that list the manifests of the drivers to load. Loaders before 1.3.207 know only the second, and later
/// ones ignore it if the first is set.
pub const MANIFEST_VARIABLES: [&str; 2] = ["VK_DRIVER_FILES", "VK_ICD_FILENAMES"];

/// How a worker's environment differs from that of the process that starts it.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub struct WorkerEnvironment {
    /// The variables to set or, where the value is `None`, to remove.
    variables: BTreeMap<String, Option<String>>,
    /// A DRM shim to preload.
    pub shim: Option<PathBuf>,
    /// Whether the only driver is to be the lavapipe of `drivers install`.
    pub uses_installed_lavapipe: bool,
}

impl WorkerEnvironment {
    /// Sets a variable. Either name for the drivers' manifests sets both.
    pub fn set(&mut self, name: &str, value: impl Into<String>) {
        let value = value.into();
        let names = if MANIFEST_VARIABLES.contains(&name) { &MANIFEST_VARIABLES[..] } else { &[name] };
        for &name in names {
            self.variables.insert(name.into(), Some(value.clone()));
        }
    }

    pub fn unset(&mut self, name: &str) {
        self.variables.insert(name.into(), None);
    }

    /// The value that a worker on this machine would see.
    pub fn value(&self, name: &str) -> Option<String> {
        match self.variables.get(name) {
            Some(value) => value.as_deref().map(with_home),
            None => std::env::var(name).ok(),
        }
    }

    /// Whether this process has the environment already.
    pub fn is_current(&self) -> bool {
        let is_set = |name: &String| self.value(name) == std::env::var(name).ok();
        let names_a_driver =
            self.uses_installed_lavapipe || self.variables.contains_key(MANIFEST_VARIABLES[0]);
        !names_a_driver && self.shim.is_none() && self.variables.keys().all(is_set)
    }

    /// The command that runs `program` on this machine, in this environment. A driver from `drivers install` is started
    /// through the dynamic linker that came with it.
    pub fn command(&self, program: &Path) -> Result<Command> {
        let mut environment = self.clone();
        if self.uses_installed_lavapipe {
            let manifest = InstalledDrivers::find().and_then(|installed| installed.lavapipe()).ok_or_else(|| {
                Error::Environment(format!(
                    "`--device lavapipe` is the one that `{}` unpacks; run that, or give `--device llvmpipe` for the system's",
                    drivers::COMMAND
                ))
            })?;
            environment.set(MANIFEST_VARIABLES[0], manifest.to_string_lossy());
        }
        let manifests = environment.manifests()?;
        let installed =
            InstalledDrivers::find().filter(|installed| manifests.iter().any(|path| installed.holds(path)));

        // The dynamic linker splits its list of preloads at spaces, so the shim is found by its name alone.
        let shim_name = self.shim.as_deref().and_then(Path::file_name);
        let mut command = Command::new(installed.as_ref().map_or(program.into(), InstalledDrivers::linker));
        for name in environment.variables.keys() {
            match environment.value(name) {
                Some(value) => command.env(name, value),
                None => command.env_remove(name),
            };
        }
        if let Some(installed) = &installed {
            command.arg("--library-path").arg(self.library_path(Some(installed))?);
            if let Some(shim_name) = shim_name {
                command.arg("--preload").arg(shim_name);
            }
            // The linker does not search the PATH.
            command.arg(which::which(program).unwrap_or(program.into()));
        } else if let Some(shim_name) = shim_name {
            command
                .env("LD_LIBRARY_PATH", self.library_path(None)?)
                .env("LD_PRELOAD", shim_name);
        }
        Ok(command)
    }

    /// The manifests that the worker's loader is told to use. It would pass over a missing one in silence, so one that
    /// was set for this worker is refused here.
    fn manifests(&self) -> Result<Vec<PathBuf>> {
        let Some(list) = MANIFEST_VARIABLES.iter().find_map(|name| self.value(name)) else {
            return Ok(Vec::new());
        };
        let is_own = self.variables.contains_key(MANIFEST_VARIABLES[0]);
        let mut manifests = Vec::new();
        for path in std::env::split_paths(&list).filter(|path| !path.as_os_str().is_empty()) {
            // The loader looks for a bare name in its own folders.
            let is_bare = path.components().count() == 1;
            if is_own && !is_bare && !path.exists() {
                return Err(Error::Input(format!(
                    "{}: no such driver manifest; correct the path in {}",
                    path.display(),
                    MANIFEST_VARIABLES[0]
                )));
            }
            manifests.push(path);
        }
        Ok(manifests)
    }

    /// The folders of the installed drivers, of the shim and of the usual library path, as one list.
    fn library_path(&self, installed: Option<&InstalledDrivers>) -> Result<std::ffi::OsString> {
        let mut folders = Vec::new();
        folders.extend(installed.map(InstalledDrivers::libraries));
        folders.extend(self.shim.as_deref().and_then(Path::parent).map(PathBuf::from));
        if let Some(usual) = self.value("LD_LIBRARY_PATH").filter(|list| !list.is_empty()) {
            folders.extend(std::env::split_paths(&usual));
        }
        std::env::join_paths(folders).map_err(|_| {
            Error::Input(
                "the dynamic linker cannot use a folder with a `:` in its name; move the driver and its shim to another".into(),
            )
        })
    }
}

/// Puts the home folder in place of a `~` at the start of a word, or of any path in a list, as a shell does.
pub fn with_home(value: &str) -> String {
    let Some(home) = dirs::home_dir() else { return value.into() };
    let expand = |path: &str| match path.strip_prefix("~/") {
        Some(rest) => home.join(rest).to_string_lossy().into_owned(),
        None => path.into(),
    };
    let paths: Vec<String> = value.split(':').map(expand).collect();
    paths.join(":")
}
