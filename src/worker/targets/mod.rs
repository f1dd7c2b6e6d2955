//! What shaders can be compiled for, and how a worker for each is started.

mod routes;
mod table;

use std::ffi::OsStr;
use std::path::PathBuf;

use indexmap::IndexSet;

use self::routes::Route;
use self::table::TargetEntry;
use super::{ExecutorSetup, Launcher};
use crate::drivers::InstalledDrivers;
use crate::plan::Executor;
use crate::results::Target;
use crate::vulkan::DeviceOptions;
use crate::{Error, Progress, Result, hardware};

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

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum TargetChoice {
    Live,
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
    /// What each of its rows must say.
    pub note: Option<String>,
    /// The target that must compile its graphics pipelines.
    pub graphics_stand_in: Option<&'static str>,
}

impl Targets {
    pub(super) fn choices(&self) -> Vec<TargetChoice> {
        let mut choices = IndexSet::new();
        let names = self.names.iter().map(|name| name.trim().to_ascii_lowercase());
        for name in names.filter(|name| !name.is_empty()) {
            match name.as_str() {
                "live" => choices.extend([TargetChoice::Live]),
                "all" => {
                    choices.extend(self.all().into_iter().map(|name| TargetChoice::Offline(name.into())));
                }
                _ => choices.extend([TargetChoice::Offline(name)]),
            }
        }
        if choices.is_empty() || self.device.device.is_some() {
            choices.insert(TargetChoice::Live);
        }
        choices.into_iter().collect()
    }

    /// The targets that there is a driver for: only the user's own, if they named one.
    /// With none it is all of them, so that each can say what it needs.
    fn all(&self) -> Vec<&'static str> {
        let is_own = self.shim.is_none() && self.manifest().is_some();
        let is_served = |&(driver, gpu): &TargetEntry| {
            let routes = self.routes(&gpu.name, (driver, gpu)).unwrap_or_default();
            let mut routes = routes.iter().filter(|route| !is_own || is_named(route, self.manifest()));
            routes.any(|route| route.shim.is_some() || gpu.null)
        };
        let (served, others): (Vec<_>, Vec<_>) =
            table::all().filter(|(_, gpu)| gpu.is_listed()).partition(is_served);
        let entries = if served.is_empty() { others } else { served };
        entries.into_iter().map(|(_, gpu)| gpu.name.as_str()).collect()
    }

    /// The targets that `all` leaves out, each with how to get it.
    pub(crate) fn absent(&self) -> Vec<(String, String)> {
        let all = self.all();
        let own = self.manifest().filter(|_| self.shim.is_none());
        let absent = table::all().filter(|(_, gpu)| gpu.is_listed() && !all.contains(&gpu.name.as_str()));
        let why = |driver| match &own {
            Some(_) => {
                format!("leave out --icd and {}, and {}", routes::ICD_VARIABLE, routes::remedy(driver))
            }
            None => routes::remedy(driver),
        };
        absent.map(|(driver, gpu)| (gpu.name.clone(), why(driver))).collect()
    }

    /// The names of the chosen targets that are not here.
    pub(crate) fn offline_names(&self) -> Vec<String> {
        let offline = self.choices().into_iter().filter(|choice| *choice != TargetChoice::Live);
        offline.map(|choice| choice.name().to_owned()).collect()
    }

    pub(crate) fn includes_live(&self) -> bool {
        self.choices().contains(&TargetChoice::Live)
    }

    pub(crate) fn launcher(&self) -> Result<Launcher> {
        Launcher::new(Some(self.worker.clone().unwrap_or("vkarms".into())), self.timeout)
    }

    pub(super) fn start<'a>(
        &self,
        choice: &TargetChoice,
        progress: &'a dyn Progress,
    ) -> Result<TargetWorker<'a>, String> {
        let TargetChoice::Offline(name) = choice else {
            let launcher = self.launcher().map_err(|error| error.to_string())?;
            return self
                .launch(launcher, self.device.clone(), progress)
                .map_err(|error| error.to_string());
        };
        let entry = table::find(name);
        let routes = match entry {
            Some(entry) => self.routes(name, entry)?,
            None => vec![self.own_route().ok_or_else(|| unknown(name))??],
        };
        let mut failure = None;
        for route in &routes {
            match self.start_offline(name, entry, route, progress) {
                Ok(started) => return Ok(started),
                Err(why) => _ = failure.get_or_insert((route.manifest.display(), why)),
            }
        }
        let remedy = match entry {
            Some((driver, _)) if self.icd.is_some() => {
                format!("leave out --icd and {}", routes::remedy(driver))
            }
            Some((driver, _)) => routes::remedy(driver),
            None => "see that the shim is that driver's, and set the variable that chooses its chip".into(),
        };
        Err(match failure {
            Some((manifest, why)) => {
                format!("{manifest} cannot compile for {name} without the card ({why}); {remedy}")
            }
            None => format!("no driver here compiles for this GPU without the card; {remedy}"),
        })
    }

    fn start_offline<'a>(
        &self,
        name: &str,
        entry: Option<TargetEntry>,
        route: &Route,
        progress: &'a dyn Progress,
    ) -> Result<TargetWorker<'a>> {
        let variable = entry.and_then(|(driver, _)| driver.variable.as_deref());
        let options = DeviceOptions { device: None, queue: None, ..self.device.clone() };
        let mut started = self.launch(self.offline_launcher(route, variable)?, options, progress)?;
        let Target { device, architecture, .. } = &mut started.target;
        // A driver that ignores the request opens a real card instead, and a manifest may be another driver's.
        let is_asked_for = |(driver, _): TargetEntry| {
            device.driver_id == Some(driver.id)
                && (!driver.is_radv() || device.name.to_lowercase().contains(route.chip))
        };
        if !entry.is_none_or(is_asked_for) || device.is_cpu() {
            return Err(Error::Environment(format!("it opened {}", device.name)));
        }
        if let Some((card, id)) = entry.and_then(|(_, gpu)| gpu.card.clone()) {
            (device.name, device.device_id) = (card, id);
        }
        let hardware = hardware::of(device);
        *architecture = hardware.map(|hardware| hardware.name.into());
        if route.shim.is_some() && entry.is_some_and(|(_, gpu)| gpu.stands_in) {
            started.note =
                Some(format!("Mesa's shim has no {name}, so {}, its nearest relative, stood in", route.chip));
        }
        // RADV's null device has no entry for some chips in its table of PCI ids and render back ends, and
        // then divides by zero in every graphics pipeline.
        if route.shim.is_none() && device.device_id == 0 {
            let is_alike = |chip: &&str| {
                hardware::chip(chip).map(|it| it.name) == hardware.map(|it| it.name) && *chip != name
            };
            started.graphics_stand_in = ["vangogh", "navi10", "gfx1100", "vega10"].into_iter().find(is_alike);
        }
        (started.target.name, started.target.offline) = (name.into(), true);
        Ok(started)
    }

    fn launch<'a>(
        &self,
        mut launcher: Launcher,
        options: DeviceOptions,
        progress: &'a dyn Progress,
    ) -> Result<TargetWorker<'a>> {
        // Compile times are to be uncached. RADV's null device also writes a cache that kills its next run.
        let flags = if self.lines { "nocache,nirdebuginfo" } else { "nocache" };
        launcher.set(
            "RADV_DEBUG",
            std::env::var("RADV_DEBUG").map_or(flags.into(), |own| format!("{own},{flags}")),
        );
        launcher.set("MESA_SHADER_CACHE_DISABLE", "true");
        launcher.set("__GL_SHADER_DISK_CACHE", "0");
        launcher.set("AMD_VK_USE_PIPELINE_CACHE", "false");
        let (executor, opened) = super::open(ExecutorSetup::Vulkan(options), &launcher, progress)?;
        let target = Target {
            name: opened.device.name.clone(),
            offline: false,
            architecture: hardware::of(&opened.device).map(|hardware| hardware.name.into()),
            lacks: opened.lacks,
            device: opened.device,
        };
        Ok(TargetWorker { executor, target, note: None, graphics_stand_in: None })
    }

    /// `variable` tells the route's shim which chip to be.
    fn offline_launcher(&self, route: &Route, variable: Option<&'static str>) -> Result<Launcher> {
        let mut launcher = self.launcher()?;
        launcher.set("VK_DRIVER_FILES", &route.manifest);
        launcher.set("VK_ICD_FILENAMES", &route.manifest);
        variable.into_iter().for_each(|variable| launcher.set(variable, route.chip));
        // These keep the loader from filtering or adding.
        launcher.set("VK_LOADER_LAYERS_DISABLE", "~implicit~");
        launcher
            .environment
            .extend(["VK_LOADER_DRIVERS_SELECT", "VK_LOADER_DRIVERS_DISABLE"].map(|name| (name, None)));
        let Some(shim) = &route.shim else {
            launcher.set("RADV_FORCE_FAMILY", route.chip);
            return Ok(launcher);
        };
        // The dynamic linker splits its list of preloads at spaces, so the shim is found by its name alone.
        let folder = shim.parent().unwrap_or(shim);
        let file = shim.file_name().unwrap_or_default();
        let installed = InstalledDrivers::find().filter(|installed| installed.holds(&route.manifest));
        let inherited = std::env::var_os("LD_LIBRARY_PATH").filter(|path| !path.is_empty());
        let folders = installed.iter().map(InstalledDrivers::libraries).chain([folder.into()]);
        let path = std::env::join_paths(folders.chain(inherited.iter().flat_map(std::env::split_paths)))
            .map_err(|_| {
                Error::Input("the dynamic linker cannot use a folder with a `:` in its name".into())
            })?;
        match installed {
            Some(installed) => {
                let linker = installed.linker();
                let words =
                    [linker.as_os_str(), OsStr::new("--library-path"), &path, OsStr::new("--preload"), file];
                launcher.wrapper = words.map(Into::into).into();
            }
            None => [("LD_LIBRARY_PATH", &*path), ("LD_PRELOAD", file)]
                .into_iter()
                .for_each(|(name, value)| launcher.set(name, value)),
        }
        Ok(launcher)
    }
}

fn is_named(route: &Route, manifest: Option<PathBuf>) -> bool {
    manifest
        .and_then(|path| std::path::absolute(path).ok())
        .is_some_and(|path| path == route.manifest)
}

fn unknown(name: &str) -> String {
    let guess = table::nearest(name)
        .map(|known| format!(" (is it `{known}`?)"))
        .unwrap_or_default();
    let listed = table::all()
        .filter(|(_, gpu)| gpu.is_listed())
        .map(|(_, gpu)| gpu.name.as_str());
    format!(
        "unknown target `{name}`{guess}; the targets are {}, all and live",
        listed.into_iter().collect::<Vec<_>>().join(", ")
    )
}
