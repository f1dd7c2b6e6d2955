//! The ways in which an offline target can be opened here: which driver, and with a shim or as RADV's null device.

use std::path::{Path, PathBuf};

use super::Targets;
use super::table::{Driver, TargetEntry};
use crate::drivers::{self, InstalledDrivers};
use crate::hardware;

pub const ICD_VARIABLE: &str = "VKARMS_RADV_ICD";
const ICD_FOLDERS: [&str; 4] = [
    "/usr/share/vulkan/icd.d",
    "/usr/local/share/vulkan/icd.d",
    "/etc/vulkan/icd.d",
    "/run/opengl-driver/share/vulkan/icd.d",
];

pub struct Route {
    pub manifest: PathBuf,
    /// With none, it is RADV's null device.
    pub shim: Option<PathBuf>,
    /// The chip to ask for.
    pub chip: &'static str,
}

impl Targets {
    /// The driver manifest that the user named.
    pub(crate) fn manifest(&self) -> Option<PathBuf> {
        self.icd.clone().or_else(|| {
            std::env::var_os(ICD_VARIABLE)
                .filter(|value| !value.is_empty())
                .map(PathBuf::from)
        })
    }

    /// The shim that the user named, if it is this driver's.
    fn own_shim(&self, driver: &Driver) -> Option<&PathBuf> {
        self.shim.as_ref().filter(|shim| shim.ends_with(&driver.shim))
    }

    /// The manifest that the user named, if it is for this driver: that of their shim, or else RADV.
    pub(super) fn own_manifest(&self, driver: &Driver) -> Option<PathBuf> {
        match self.shim {
            Some(_) => self.own_shim(driver).and(self.icd.clone()),
            None => self.manifest().filter(|_| driver.is_radv()),
        }
    }

    /// In the order in which they are tried: the user's own, what `drivers install` unpacked, and the system's.
    pub(super) fn routes(&self, name: &str, (driver, gpu): TargetEntry) -> Result<Vec<Route>, String> {
        let own = self
            .own_manifest(driver)
            .map(|path| existing(&path, "driver manifest"))
            .transpose()?;
        let is_only = own.is_some() && self.icd.is_some();
        let installed = InstalledDrivers::find();
        let found =
            [installed.as_ref().and_then(|it| manifest_in(&it.manifests(), driver)), system_manifest(driver)];
        let own_shim = self.own_shim(driver).map(|path| existing(path, "shim")).transpose()?;

        // Mesa has renamed some chips, and its null device aborts on a name that it does not know.
        let mut spellings: Vec<_> = gpu.names().filter(|name| hardware::chip(name).is_some()).collect();
        spellings.sort_by_key(|spelling| !(gpu.null && *spelling == gpu.name) && *spelling != name);
        let mut routes = Vec::new();
        for manifest in own.into_iter().chain(found.into_iter().flatten().filter(|_| !is_only)) {
            let unpacked = installed.as_ref().filter(|installed| installed.holds(&manifest));
            let folders = unpacked.map_or_else(|| library_folders(&manifest), |it| vec![it.libraries()]);
            let mut beside = folders.into_iter().map(|folder| folder.join(&driver.shim));
            let shim = own_shim.clone().or_else(|| beside.find(|path| path.is_file()));
            routes.extend(shim.map(|shim| Route {
                manifest: manifest.clone(),
                shim: Some(shim),
                chip: &gpu.chip,
            }));
            if driver.is_radv() && unpacked.is_none() && own_shim.is_none() {
                routes.extend(spellings.iter().map(|chip| Route {
                    manifest: manifest.clone(),
                    shim: None,
                    chip,
                }));
            }
        }
        Ok(routes)
    }

    /// The route to a GPU that the table does not have, if the user named both a driver and a shim.
    pub(super) fn own_route(&self) -> Option<Result<Route, String>> {
        let (manifest, shim) = self.icd.as_ref().zip(self.shim.as_ref())?;
        let route = || {
            Ok(Route {
                manifest: existing(manifest, "driver manifest")?,
                shim: Some(existing(shim, "shim")?),
                chip: "",
            })
        };
        Some(route())
    }
}

/// How to get a driver.
pub fn remedy(driver: &Driver) -> String {
    match driver.unpackaged {
        true => format!("run `{}`, build Mesa's {} and name it with --shim", drivers::COMMAND, driver.shim),
        false => format!("run `{}`", drivers::COMMAND),
    }
}

fn existing(path: &Path, what: &str) -> Result<PathBuf, String> {
    let found = std::path::absolute(path).ok().filter(|path| path.is_file());
    found.ok_or_else(|| {
        format!(
            "{}: no such {what}; correct its path, or leave it out and run `{}`",
            path.display(),
            drivers::COMMAND
        )
    })
}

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
    let folders = [drivers::multiarch_folder(), "lib64".into(), "lib".into()];
    prefix
        .into_iter()
        .flat_map(|prefix| folders.iter().map(|folder| prefix.join(folder)))
        .collect()
}
