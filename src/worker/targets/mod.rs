//! Targets: what shaders can be compiled for, and how a worker for each is started.
//!
//! A target is the *live* device, or an *offline* GPU that one of Mesa's drivers compiles for without the
//! card. `table` lists the offline GPUs, and `routes` finds the drivers for them.

mod error;
mod routes;
mod table;

use std::path::PathBuf;

use indexmap::IndexSet;

use self::error::DriverAdvice;
pub(super) use self::error::TargetError;
use self::routes::Route;
use self::table::TargetEntry;
use super::{ExecutorSetup, Launcher, WorkerPlace};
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
    /// The places at which each target compiles, as `--on` gives them. Default: one, with this process's environment.
    pub places: Vec<WorkerPlace>,
    /// The `vkarms` program, of this crate's version, to run as workers. `None` looks on `PATH`.
    pub worker: Option<PathBuf>,
    /// Whether RADV is to put source lines into its IR, which can change what it makes.
    pub(crate) lines: bool,
    /// The one of `places` that these options are for, once they have been split by [`Self::at`].
    pub(crate) place: WorkerPlace,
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
        if choices.is_empty() || self.names_a_device() {
            choices.insert(TargetChoice::Live);
        }
        choices.into_iter().collect()
    }

    /// Whether a live device was asked for by its name or index.
    pub(crate) fn names_a_device(&self) -> bool {
        self.device.device.is_some() || self.places.iter().any(|place| place.device.is_some())
    }

    /// Each target that was asked for at each place, with the options for that place. Ordered by target.
    pub(super) fn placed_choices(&self, progress: &dyn Progress) -> Result<Vec<(TargetChoice, Self)>> {
        let places = WorkerPlace::of_run(&self.places)?;
        let mut placed = Vec::new();
        for choice in self.choices() {
            let open =
                |place: &WorkerPlace| Some(self.at(place).start(&choice, progress).ok()?.target.device);
            for place in places.iter().flat_map(|place| place.clone().split_by_wave(open)) {
                placed.push((choice.clone(), self.at(&place)));
            }
        }
        Ok(placed)
    }

    /// These options as they apply at one place.
    fn at(&self, place: &WorkerPlace) -> Self {
        let mut options =
            Self { place: place.clone(), device: place.device_options(&self.device), ..self.clone() };
        // If another driver stood in for the one that a place names, two places could be the same without a word.
        if let Some(path) = place.variable(routes::ICD_VARIABLE).filter(|path| !path.is_empty()) {
            options.icd = Some(super::environment::with_home(path).into());
        }
        options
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

    /// The launcher of workers on this machine, in this process's environment.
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
            return Ok(self.launch(self.place.launcher(&self.launcher()?), self.device.clone(), progress)?);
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
            _ if !self.place.command.is_empty() && first_failure.is_some() => DriverAdvice::LeaveOutCommand,
            Some(entry) if self.manifests_of_place().is_some() => DriverAdvice::CheckPlace(entry.driver),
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
        let users_flags = launcher.environment.value("RADV_DEBUG").filter(|flags| !flags.is_empty());
        let radv_debug = users_flags.as_ref().map_or(flags.into(), |users| format!("{users},{flags}"));
        launcher.environment.set("RADV_DEBUG", radv_debug);
        launcher.environment.set("MESA_SHADER_CACHE_DISABLE", "true");
        launcher.environment.set("__GL_SHADER_DISK_CACHE", "0");
        launcher.environment.set("AMD_VK_USE_PIPELINE_CACHE", "false");

        let (executor, mut opened) = super::open(ExecutorSetup::Vulkan(options), &launcher, progress)?;
        // The record has the user's variables, without what was added here.
        let recorded = opened.device.variables.get_or_insert_default();
        recorded.remove("RADV_DEBUG");
        recorded.extend(users_flags.map(|flags| ("RADV_DEBUG".to_owned(), flags)));

        let target = Target {
            name: opened.device.name.clone(),
            on: self.place.label(),
            offline: false,
            architecture: hardware::generation_of(&opened.device).map(|hardware| hardware.name.into()),
            lacks: opened.lacks,
            device: opened.device,
        };
        Ok(TargetWorker { executor, target, note: None, graphics_stand_in: None })
    }

    /// The launcher of workers that see only a route's driver. `variable` tells the route's shim which chip to be.
    fn offline_launcher(&self, route: &Route, variable: Option<&'static str>) -> Result<Launcher> {
        let mut launcher = self.place.launcher(&self.launcher()?);
        let environment = &mut launcher.environment;
        environment.set("VK_DRIVER_FILES", route.manifest.to_string_lossy());
        if let Some(variable) = variable {
            environment.set(variable, route.chip);
        }
        // These keep the loader from adding layers, and from filtering the driver out.
        environment.set("VK_LOADER_LAYERS_DISABLE", "~implicit~");
        environment.unset("VK_LOADER_DRIVERS_SELECT");
        environment.unset("VK_LOADER_DRIVERS_DISABLE");

        environment.shim.clone_from(&route.shim);
        if route.shim.is_none() {
            environment.set("RADV_FORCE_FAMILY", route.chip);
        }
        Ok(launcher)
    }
}

/// Whether a route goes through this manifest.
fn uses_manifest(route: &Route, manifest: Option<PathBuf>) -> bool {
    manifest
        .and_then(|path| std::path::absolute(path).ok())
        .is_some_and(|path| path == route.manifest)
}
