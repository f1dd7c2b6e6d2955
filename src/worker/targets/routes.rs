//! Finds the *routes* to an offline target: the drivers here that may compile for it, each with a DRM shim or
//! as RADV's null device.

use std::path::{Path, PathBuf};

use super::Targets;
use super::error::TargetError;
use super::table::{Driver, TargetEntry};
use crate::drivers::{self, InstalledDrivers};
use crate::hardware;
use crate::worker::environment::{MANIFEST_VARIABLES, with_home};

/// The environment variable that names the manifest of the user's own RADV.
pub const ICD_VARIABLE: &str = "VKARMS_RADV_ICD";
/// Where systems keep their drivers' manifests.
const ICD_FOLDERS: [&str; 4] = [
    "/usr/share/vulkan/icd.d",
    "/usr/local/share/vulkan/icd.d",
    "/etc/vulkan/icd.d",
    "/run/opengl-driver/share/vulkan/icd.d",
];

/// One way to open an offline target.
pub struct Route {
    /// The driver's manifest.
    pub manifest: PathBuf,
    /// The DRM shim. With `None`, the route is RADV's null device.
    pub shim: Option<PathBuf>,
    /// The chip to ask for.
    pub chip: &'static str,
}

impl Targets {
    /// The driver manifest that the user named, by `--icd` or in the environment.
    pub(crate) fn manifest(&self) -> Option<PathBuf> {
        let inherited =
            std::env::var_os(ICD_VARIABLE).filter(|_| self.place.variable(ICD_VARIABLE).is_none());
        self.icd
            .clone()
            .or(inherited.filter(|value| !value.is_empty()).map(PathBuf::from))
    }

    /// The manifests that the place gives the loader, if it gives any. They are then the only drivers of every target.
    pub(super) fn manifests_of_place(&self) -> Option<Vec<PathBuf>> {
        let list = MANIFEST_VARIABLES.iter().find_map(|name| self.place.variable(name))?;
        (!list.is_empty()).then(|| std::env::split_paths(&with_home(list)).collect())
    }

    /// The shim that the user named, if it is this driver's.
    fn own_shim(&self, driver: &Driver) -> Option<&PathBuf> {
        self.shim.as_ref().filter(|shim| shim.ends_with(&driver.shim))
    }

    /// The manifest that the user named, if it is for this driver. It is taken to be for the driver of their
    /// shim, or for RADV if they named no shim.
    pub(super) fn own_manifest(&self, driver: &Driver) -> Option<PathBuf> {
        match self.shim {
            Some(_) => self.own_shim(driver).and(self.icd.clone()),
            None => self.manifest().filter(|_| driver.is_radv()),
        }
    }

    /// The routes to a GPU of the table that was asked for by `name`, in the order in which they are tried.
    pub(super) fn routes(&self, name: &str, entry: TargetEntry) -> Result<Vec<Route>, TargetError> {
        let TargetEntry { driver, gpu } = entry;
        let installed = InstalledDrivers::find();
        let manifests = self.manifests(driver, installed.as_ref())?;
        let own_shim = self.own_shim(driver).map(|path| existing_file(path, "shim")).transpose()?;

        // Mesa has renamed some chips, and its null device aborts on a name that it does not know. So each
        // spelling is a route, and the likeliest come first.
        let mut spellings: Vec<_> = gpu
            .names()
            .filter(|name| hardware::generation_of_chip(name).is_some())
            .collect();
        let is_likely = |spelling: &str| (gpu.null && spelling == gpu.name) || spelling == name;
        spellings.sort_by_key(|spelling| !is_likely(spelling));

        let mut routes = Vec::new();
        for manifest in manifests {
            let installation = installed.as_ref().filter(|installed| installed.holds(&manifest));
            let folders = match installation {
                Some(installation) => vec![installation.libraries()],
                None => library_folders(&manifest),
            };
            let mut shims_beside = folders.into_iter().map(|folder| folder.join(&driver.shim));
            let shim = own_shim.clone().or_else(|| shims_beside.find(|path| path.is_file()));
            if shim.is_some() {
                routes.push(Route { manifest: manifest.clone(), shim, chip: &gpu.chip });
            }

            let may_have_null_device = driver.is_radv() && installation.is_none() && own_shim.is_none();
            if may_have_null_device {
                for chip in &spellings {
                    routes.push(Route { manifest: manifest.clone(), shim: None, chip });
                }
            }
        }
        Ok(routes)
    }

    /// The manifests of a driver: the user's own, what `drivers install` unpacked, and the system's. A manifest that
    /// the place names, or that `--icd` names for this driver, is the only one.
    fn manifests(
        &self,
        driver: &Driver,
        installed: Option<&InstalledDrivers>,
    ) -> Result<Vec<PathBuf>, TargetError> {
        if let Some(paths) = self.manifests_of_place() {
            return paths.iter().map(|path| existing_file(path, "driver manifest")).collect();
        }
        let mut manifests = Vec::new();
        if let Some(own) = self.own_manifest(driver) {
            manifests.push(existing_file(&own, "driver manifest")?);
            if self.icd.is_some() {
                return Ok(manifests);
            }
        }
        if let Some(installed) = installed
            && let Some(manifest) = manifest_in(&installed.manifests(), driver)
        {
            manifests.push(manifest);
        }
        if let Some(manifest) = system_manifest(driver) {
            manifests.push(manifest);
        }
        Ok(manifests)
    }

    /// The route to a GPU that the table does not have, for which the user must name both a driver and a shim.
    pub(super) fn own_route(&self, name: &str) -> Result<Route, TargetError> {
        let (Some(manifest), Some(shim)) = (&self.icd, &self.shim) else {
            return Err(TargetError::Unknown { name: name.into() });
        };
        Ok(Route {
            manifest: existing_file(manifest, "driver manifest")?,
            shim: Some(existing_file(shim, "shim")?),
            chip: "",
        })
    }
}

/// The absolute path of a file that the user named. `what` says in the error what the file was meant to be.
fn existing_file(path: &Path, what: &'static str) -> Result<PathBuf, TargetError> {
    let found = std::path::absolute(path).ok().filter(|path| path.is_file());
    found.ok_or_else(|| TargetError::MissingFile { path: path.into(), what })
}

/// A driver's manifest in a folder, by the name with this architecture or without any.
fn manifest_in(folder: &Path, driver: &Driver) -> Option<PathBuf> {
    let names =
        [format!("{}.{}.json", driver.manifest, std::env::consts::ARCH), format!("{}.json", driver.manifest)];
    names.into_iter().map(|name| folder.join(name)).find(|path| path.is_file())
}

fn system_manifest(driver: &Driver) -> Option<PathBuf> {
    ICD_FOLDERS.iter().find_map(|folder| manifest_in(Path::new(folder), driver))
}

/// Where distributions and Mesa's own install put the libraries of `PREFIX/share/vulkan/icd.d/NAME.json`.
fn library_folders(manifest: &Path) -> Vec<PathBuf> {
    let prefix = manifest
        .ancestors()
        .nth(4)
        .filter(|prefix| manifest.starts_with(prefix.join("share")));
    let Some(prefix) = prefix else { return Vec::new() };
    vec![prefix.join(drivers::multiarch_folder()), prefix.join("lib64"), prefix.join("lib")]
}
