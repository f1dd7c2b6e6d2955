//! Targets: what shaders can be compiled for, and how a worker for each is started.
//!
//! A target is the *live* device, or an *offline* GPU that one of Mesa's drivers compiles for without the
//! card. `table` lists the offline GPUs, and `routes` finds the drivers for them.

mod error;
mod routes;
mod table;

use std::path::{Path, PathBuf};

use indexmap::IndexSet;

use self::error::DriverAdvice;
pub(super) use self::error::TargetError;
use self::routes::Route;
use self::table::TargetEntry;
use super::{ExecutorSetup, Launcher};
use crate::drivers::InstalledDrivers;
use crate::plan::Executor;
use crate::results::Target;
use crate::vulkan::DeviceOptions;
use crate::{Error, Progress, Result, hardware};

/// The chips that may compile graphics pipelines in place of one that RADV's null device has none for.
const GRAPHICS_STAND_INS: [&str; 4] = ["vangogh", "navi10", "gfx1100", "vega10"];

/// What to compile for.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Targets {
    /// What to compile for: `live` (the device here), GPUs that are not here, such as gfx1201, steamdeck, nvk-ampere,
    /// adreno750 or apple-m1, or `all` that `vkarms devices` lists. Default: live.
    pub names: Vec<String>,
    /// The manifest of your own RADV, or of the driver for --shim. Default: $VKARMS_RADV_ICD, then the drivers of
    /// `vkarms drivers install`, then the system's.
    pub icd: Option<PathBuf>,
    /// Your own DRM shim. With --icd too, a target may have any name.
    pub shim: Option<PathBuf>,
    /// Give up on a compile or a run after this long. Default: 120.
    pub timeout: Option<f64>,
    /// Modules to compile at once. Default: one for each core.
    pub jobs: Option<u16>,
    /// The live device, and the options that every target is opened with.
    pub device: DeviceOptions,
    /// The `vkarms` program, of this crate's version, to run as workers. `None` looks on `PATH`.
    pub worker: Option<PathBuf>,
    /// Whether RADV is to put source lines into its IR, which can change what it makes.
    pub(crate) lines: bool,
}

/// One target that the user asked for.
#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum TargetChoice {
    /// The device that is here.
    Live,
    /// A GPU that need not be here, by the name that the user gave.
    Offline(String),
}

impl TargetChoice {
    pub fn name(&self) -> &str {
        match self {
            Self::Live => "live",
            Self::Offline(name) => name,
        }
    }
}

/// A worker that has opened its device.
pub(super) struct TargetWorker<'a> {
    pub executor: Box<dyn Executor + 'a>,
    pub target: Target,
    /// A note that each of the target's rows of statistics must carry.
    pub note: Option<String>,
    /// The target that must compile this one's graphics pipelines, if it cannot itself.
    pub graphics_stand_in: Option<&'static str>,
}

impl Targets {
    /// The targets that were asked for, in order and each once. The live device is among them if none was named,
    /// or if a device was.
    pub(super) fn choices(&self) -> Vec<TargetChoice> {
        let mut choices = IndexSet::new();
        for name in &self.names {
            let name = name.trim().to_ascii_lowercase();
            match name.as_str() {
                "" => {}
                "live" => {
                    choices.insert(TargetChoice::Live);
                }
                "all" => {
                    choices.extend(self.all().into_iter().map(|name| TargetChoice::Offline(name.into())));
                }
                _ => {
                    choices.insert(TargetChoice::Offline(name));
                }
            }
        }
        if choices.is_empty() || self.device.device.is_some() {
            choices.insert(TargetChoice::Live);
        }
        choices.into_iter().collect()
    }

    /// The targets that `all` stands for: those that there is a driver for, or that the user's own driver serves if
    /// they named one. If there are none it is every target, so that each can say what it needs.
    fn all(&self) -> Vec<&'static str> {
        let has_own_driver = self.shim.is_none() && self.manifest().is_some();
        let is_served = |entry: &TargetEntry| {
            let routes = self.routes(&entry.gpu.name, *entry).unwrap_or_default();
            let mut routes = routes
                .iter()
                .filter(|route| !has_own_driver || uses_manifest(route, self.manifest()));
            routes.any(|route| route.shim.is_some() || entry.gpu.null)
        };
        let (served, others): (Vec<_>, Vec<_>) = table::listed().partition(is_served);
        let entries = if served.is_empty() { others } else { served };
        entries.into_iter().map(|entry| entry.gpu.name.as_str()).collect()
    }

    /// The name of each target that `all` leaves out, with advice on how to get it.
    pub(crate) fn absent(&self) -> Vec<(String, String)> {
        let included = self.all();
        let has_own_driver = self.shim.is_none() && self.manifest().is_some();
        let mut absent = Vec::new();
        for TargetEntry { driver, gpu } in table::listed() {
            if included.contains(&gpu.name.as_str()) {
                continue;
            }
            let install = DriverAdvice::Install(driver);
            let advice = if has_own_driver {
                format!("leave out --icd and {}, and {install}", routes::ICD_VARIABLE)
            } else {
                install.to_string()
            };
            absent.push((gpu.name.clone(), advice));
        }
        absent
    }

    /// The names of the chosen offline targets.
    pub(crate) fn offline_names(&self) -> Vec<String> {
        let offline = self.choices().into_iter().filter(|choice| *choice != TargetChoice::Live);
        offline.map(|choice| choice.name().to_owned()).collect()
    }

    pub(crate) fn includes_live(&self) -> bool {
        self.choices().contains(&TargetChoice::Live)
    }

    /// The launcher of workers for the live device.
    pub(crate) fn launcher(&self) -> Result<Launcher> {
        Launcher::new(Some(self.worker.clone().unwrap_or("vkarms".into())), self.timeout)
    }

    /// Starts a worker for a target. For an offline target, each route is tried until one opens.
    pub(super) fn start<'a>(
        &self,
        choice: &TargetChoice,
        progress: &'a dyn Progress,
    ) -> Result<TargetWorker<'a>, TargetError> {
        let TargetChoice::Offline(name) = choice else {
            return Ok(self.launch(self.launcher()?, self.device.clone(), progress)?);
        };
        let entry = table::find(name);
        let routes = match entry {
            Some(entry) => self.routes(name, entry)?,
            None => vec![self.own_route(name)?],
        };

        let mut first_failure = None;
        for route in routes {
            match self.start_offline(name, entry, &route, progress) {
                Ok(worker) => return Ok(worker),
                Err(error) if first_failure.is_none() => first_failure = Some((route.manifest, error)),
                Err(_) => {}
            }
        }

        let advice = match entry {
            Some(entry) if self.icd.is_some() => DriverAdvice::ReplaceOwn(entry.driver),
            Some(entry) => DriverAdvice::Install(entry.driver),
            None => DriverAdvice::CheckOwnShim,
        };
        Err(match first_failure {
            Some((manifest, error)) => {
                TargetError::DriverFailed { manifest, name: name.clone(), cause: Box::new(error), advice }
            }
            None => TargetError::NoDriver { advice },
        })
    }

    /// Opens an offline target by one route. `entry` is `None` for a GPU that the table does not have.
    fn start_offline<'a>(
        &self,
        name: &str,
        entry: Option<TargetEntry>,
        route: &Route,
        progress: &'a dyn Progress,
    ) -> Result<TargetWorker<'a>> {
        let variable = entry.and_then(|entry| entry.driver.variable.as_deref());
        let options = DeviceOptions { device: None, queue: None, ..self.device.clone() };
        let mut worker = self.launch(self.offline_launcher(route, variable)?, options, progress)?;
        let Target { device, architecture, .. } = &mut worker.target;

        // A driver that ignores the request opens a real card instead, and a manifest may be another driver's.
        let is_asked_for = |TargetEntry { driver, .. }| {
            device.driver_id == Some(driver.id)
                && (!driver.is_radv() || device.name.to_lowercase().contains(route.chip))
        };
        if !entry.is_none_or(is_asked_for) || device.is_cpu() {
            return Err(Error::Environment(format!("it opened {}", device.name)));
        }

        if let Some((card, id)) = entry.and_then(|entry| entry.gpu.card.clone()) {
            device.name = card;
            device.device_id = id;
        }
        let hardware = hardware::generation_of(device);
        *architecture = hardware.map(|hardware| hardware.name.into());

        if route.shim.is_some() && entry.is_some_and(|entry| entry.gpu.stands_in) {
            worker.note =
                Some(format!("Mesa's shim has no {name}, so {}, its nearest relative, stood in", route.chip));
        }

        // RADV's null device has no entry for some chips in its table of PCI ids and render back ends, and
        // then divides by zero in every graphics pipeline.
        if route.shim.is_none() && device.device_id == 0 {
            let generation = hardware.map(|hardware| hardware.name);
            let is_alike = |chip: &&str| {
                *chip != name && hardware::generation_of_chip(chip).map(|other| other.name) == generation
            };
            worker.graphics_stand_in = GRAPHICS_STAND_INS.into_iter().find(is_alike);
        }
        worker.target.name = name.into();
        worker.target.offline = true;
        Ok(worker)
    }

    /// Starts a worker with the drivers' shader caches turned off, and has it open its device.
    fn launch<'a>(
        &self,
        mut launcher: Launcher,
        options: DeviceOptions,
        progress: &'a dyn Progress,
    ) -> Result<TargetWorker<'a>> {
        // Compile times are to be uncached. RADV's null device also writes a cache that kills its next run.
        let flags = if self.lines { "nocache,nirdebuginfo" } else { "nocache" };
        let radv_debug = match std::env::var("RADV_DEBUG") {
            Ok(inherited) => format!("{inherited},{flags}"),
            Err(_) => flags.into(),
        };
        launcher.set("RADV_DEBUG", radv_debug);
        launcher.set("MESA_SHADER_CACHE_DISABLE", "true");
        launcher.set("__GL_SHADER_DISK_CACHE", "0");
        launcher.set("AMD_VK_USE_PIPELINE_CACHE", "false");

        let (executor, opened) = super::open(ExecutorSetup::Vulkan(options), &launcher, progress)?;
        let target = Target {
            name: opened.device.name.clone(),
            offline: false,
            architecture: hardware::generation_of(&opened.device).map(|hardware| hardware.name.into()),
            lacks: opened.lacks,
            device: opened.device,
        };
        Ok(TargetWorker { executor, target, note: None, graphics_stand_in: None })
    }

    /// The launcher of workers that see only a route's driver. `variable` tells the route's shim which chip to be.
    fn offline_launcher(&self, route: &Route, variable: Option<&'static str>) -> Result<Launcher> {
        let mut launcher = self.launcher()?;
        launcher.set("VK_DRIVER_FILES", &route.manifest);
        launcher.set("VK_ICD_FILENAMES", &route.manifest);
        if let Some(variable) = variable {
            launcher.set(variable, route.chip);
        }
        // These keep the loader from adding layers, and from filtering the driver out.
        launcher.set("VK_LOADER_LAYERS_DISABLE", "~implicit~");
        launcher.unset("VK_LOADER_DRIVERS_SELECT");
        launcher.unset("VK_LOADER_DRIVERS_DISABLE");

        match &route.shim {
            Some(shim) => preload_shim(&mut launcher, shim, &route.manifest)?,
            None => launcher.set("RADV_FORCE_FAMILY", route.chip),
        }
        Ok(launcher)
    }
}

/// Has a launcher's workers load a DRM shim. A driver from `drivers install` is started through the dynamic linker
/// that came with it.
fn preload_shim(launcher: &mut Launcher, shim: &Path, manifest: &Path) -> Result<()> {
    // The dynamic linker splits its list of preloads at spaces, so the shim is found by its name alone.
    let shim_name = shim.file_name().unwrap_or_default();
    let installed = InstalledDrivers::find().filter(|installed| installed.holds(manifest));

    let mut folders = Vec::new();
    if let Some(installed) = &installed {
        folders.push(installed.libraries());
    }
    folders.push(shim.parent().unwrap_or(shim).into());
    if let Some(inherited) = std::env::var_os("LD_LIBRARY_PATH")
        && !inherited.is_empty()
    {
        folders.extend(std::env::split_paths(&inherited));
    }
    let library_path = std::env::join_paths(folders).map_err(|_| {
Error::Input("the dynamic linker cannot use a folder with a `:` in its name; move the driver and its shim to another".into())
})?;

    if let Some(installed) = installed {
        launcher.wrapper = vec![
            installed.linker().into(),
            "--library-path".into(),
            library_path,
            "--preload".into(),
            shim_name.into(),
        ];
    } else {
        launcher.set("LD_LIBRARY_PATH", library_path);
        launcher.set("LD_PRELOAD", shim_name);
    }
    Ok(())
}

/// Whether a route goes through this manifest.
fn uses_manifest(route: &Route, manifest: Option<PathBuf>) -> bool {
    manifest
        .and_then(|path| std::path::absolute(path).ok())
        .is_some_and(|path| path == route.manifest)
}
