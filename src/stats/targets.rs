//! What shaders can be compiled for, and how a worker for each is started.

use std::path::{Path, PathBuf};
use std::process::Command;
use std::time::Duration;

use serde::Serialize;

use super::pool;
use super::process::{Death, Process};
use super::protocol::{Reply, Setup};
use crate::resources::hardware;
use crate::results::{Omission, Target};
use crate::vulkan::{self, DeviceOptions};
use crate::{Error, Progress, Result};

/// The offline targets that RADV 22.3 knows, a few of each generation.
const OFFLINE: [&str; 9] =
    ["polaris10", "vega10", "navi10", "navi21", "navi23", "vangogh", "rembrandt", "gfx1036", "gfx1100"];
/// Other names for them, from LLVM and from later releases of Mesa.
const ALIASES: [(&str, &str); 9] = [
    ("gfx803", "polaris10"),
    ("gfx900", "vega10"),
    ("gfx1010", "navi10"),
    ("gfx1030", "navi21"),
    ("gfx1032", "navi23"),
    ("gfx1033", "vangogh"),
    ("gfx1035", "rembrandt"),
    ("raphael_mendocino", "gfx1036"),
    ("navi31", "gfx1100"),
];
const ICD_VARIABLE: &str = "VKARMS_RADV_ICD";
const ICD_FOLDERS: [&str; 4] = [
    "/usr/share/vulkan/icd.d",
    "/usr/local/share/vulkan/icd.d",
    "/etc/vulkan/icd.d",
    "/run/opengl-driver/share/vulkan/icd.d",
];
/// A slow compile is no hang: some real kernels take most of a minute.
const DEFAULT_TIMEOUT_S: f64 = 120.0;
const OPENING_TIMEOUT: Duration = Duration::from_secs(60);

/// What to compile for.
#[derive(Clone, Debug, Default, clap::Args)]
#[command(next_help_heading = "Targets")]
#[non_exhaustive]
pub struct Targets {
    /// What to compile for: `live` (the device here), AMD GPUs that are not here, such as gfx1036, or
    /// `all` of those that `vkarms devices` lists [default: live]
    #[arg(long = "target", value_name = "NAME,...", value_delimiter = ',')]
    pub names: Vec<String>,
    /// The manifest of the RADV that compiles for absent GPUs [default: $VKARMS_RADV_ICD, or the system's]
    #[arg(long, value_name = "FILE.json")]
    pub icd: Option<PathBuf>,
    /// Give up on a module after this long [default: 120]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<f64>,
    /// Modules to compile at once [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub jobs: Option<u16>,
    /// The live device, and the options that every target is opened with.
    #[command(flatten)]
    pub device: DeviceOptions,
    /// The `vkarms` program, of this crate's version, to run as workers. `None` looks on `PATH`.
    #[arg(skip)]
    pub worker: Option<PathBuf>,
}

#[derive(Clone, Debug, PartialEq, Eq, Hash)]
pub(super) enum Choice {
    Live,
    Offline(String),
}

impl Choice {
    pub fn name(&self) -> &str {
        match self {
            Self::Live => "live",
            Self::Offline(name) => name,
        }
    }
}

impl Targets {
    pub(super) fn choices(&self) -> Vec<Choice> {
        let mut choices = indexmap::IndexSet::new();
        let names = self.names.iter().map(|name| name.trim().to_ascii_lowercase());
        for name in names.filter(|name| !name.is_empty()) {
            match name.as_str() {
                "live" => choices.extend([Choice::Live]),
                "all" => choices.extend(OFFLINE.map(|name| Choice::Offline(name.into()))),
                _ => choices.extend([Choice::Offline(name)]),
            }
        }
        if choices.is_empty() || self.device.device.is_some() {
            choices.insert(Choice::Live);
        }
        choices.into_iter().collect()
    }

    pub(crate) fn includes_live(&self) -> bool {
        self.choices().contains(&Choice::Live)
    }

    pub(super) fn timeout(&self) -> Result<Duration> {
        let seconds = self.timeout.unwrap_or(DEFAULT_TIMEOUT_S);
        let timeout = Duration::try_from_secs_f64(seconds).ok().filter(|timeout| !timeout.is_zero());
        timeout
            .ok_or_else(|| Error::Input(format!("--timeout is {seconds}; give a positive number of seconds")))
    }

    /// A worker that has opened its device.
    pub(super) fn start(
        &self,
        choice: &Choice,
        representations: bool,
        progress: &dyn Progress,
    ) -> Result<(Process, Target), String> {
        let Choice::Offline(name) = choice else { return self.launch(None, representations, progress) };
        // Mesa has renamed some chips, and aborts on a name that it does not know.
        let other =
            |&(a, b): &(&'static str, &'static str)| (a == name).then_some(b).or((b == name).then_some(a));
        let spellings = [name.as_str()].into_iter().chain(ALIASES.iter().filter_map(other));
        let mut spellings: Vec<_> = spellings.filter(|spelling| hardware::chip(spelling).is_some()).collect();
        spellings.sort_by_key(|spelling| !OFFLINE.contains(spelling));
        let known = OFFLINE.join(", ");
        if spellings.is_empty() {
            return Err(format!("unknown target `{name}`; the targets are {known}, all and live"));
        }
        let icd = self.radv()?;
        let mut why = String::new();
        for chip in spellings {
            match self.launch(Some((name, chip, &icd)), representations, progress) {
                // A driver that ignores the request opens a real card instead, or is not RADV at all.
                Ok((_, target)) if !target.device.name.to_lowercase().contains(chip) => {
                    why = format!("it opened {}", target.device.name);
                }
                Ok(started) => return Ok(started),
                Err(error) => why = error,
            }
        }
        Err(format!(
            "{} cannot compile for {name} without the card ({why}). That takes a RADV from Mesa 25 or older that \
             knows the chip; name its manifest with --icd. Mesa 22.3, from tools/setup-radv, knows {known}",
            icd.display()
        ))
    }

    /// `offline` is the target's name, Mesa's name for it, and RADV's manifest.
    fn launch(
        &self,
        offline: Option<(&str, &str, &Path)>,
        representations: bool,
        progress: &dyn Progress,
    ) -> Result<(Process, Target), String> {
        let program = self.worker.as_deref().unwrap_or(Path::new("vkarms"));
        let mut command = Command::new(program);
        // Compile times are to be uncached. RADV's null device also writes a cache that kills its next run.
        let radv_debug = std::env::var("RADV_DEBUG").map_or("nocache".into(), |own| own + ",nocache");
        command.arg("worker").env("RADV_DEBUG", radv_debug).env("MESA_SHADER_CACHE_DISABLE", "true");
        command.env("__GL_SHADER_DISK_CACHE", "0").env("AMD_VK_USE_PIPELINE_CACHE", "false");
        if let Some((_, chip, icd)) = offline {
            command.env("VK_DRIVER_FILES", icd).env("VK_ICD_FILENAMES", icd).env("RADV_FORCE_FAMILY", chip);
            // The first is for the drm-shim of later Mesa. The rest keep the loader from filtering or adding.
            command.env("AMDGPU_GPU_ID", chip).env("VK_LOADER_LAYERS_DISABLE", "~implicit~");
            command.env_remove("VK_LOADER_DRIVERS_SELECT").env_remove("VK_LOADER_DRIVERS_DISABLE");
        }
        let setup = Setup {
            version: env!("CARGO_PKG_VERSION").into(),
            offline: offline.map(|(name, ..)| name.into()),
            device: self.device.device.clone().filter(|_| offline.is_none()),
            no_robust: self.device.no_robust,
            validate: self.device.validate,
            representations,
        };
        let mut process = Process::start(command)
            .map_err(|error| format!("cannot start the worker {}: {error}", program.display()))?;
        process.send(&serde_json::to_string(&setup).map_err(|error| error.to_string())?);
        match process.receive(OPENING_TIMEOUT, progress) {
            Ok(Reply::Opened(opened)) => opened.map(|target| (process, *target)),
            Ok(_) => Err(format!("{} is not a vkarms worker", program.display())),
            Err(Death::Crashed(how)) => Err(format!("the driver crashed as it opened: {how}")),
            Err(Death::TimedOut) => {
                Err(format!("the driver did not open in {} s", OPENING_TIMEOUT.as_secs()))
            }
            Err(Death::Cancelled) => Err(Error::Interrupted.to_string()),
        }
    }

    /// The manifest of the RADV to use.
    fn radv(&self) -> Result<PathBuf, String> {
        let remedy = "install mesa-vulkan-drivers (Debian, Ubuntu, Fedora) or vulkan-radeon (Arch), or unpack it \
                      with `tools/setup-radv DIR` and add --icd DIR/radeon_icd.json";
        let variable = || std::env::var_os(ICD_VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from);
        if let Some(given) = self.icd.clone().or_else(variable) {
            let found = std::path::absolute(&given).ok().filter(|path| path.is_file());
            return found.ok_or_else(|| format!("{}: no such driver manifest; {remedy}", given.display()));
        }
        let names = [format!("radeon_icd.{}.json", std::env::consts::ARCH), "radeon_icd.json".into()];
        let mut candidates =
            ICD_FOLDERS.iter().flat_map(|folder| names.iter().map(move |name| Path::new(folder).join(name)));
        candidates
            .find(|path| path.is_file())
            .ok_or_else(|| format!("offline AMD targets need Mesa's RADV driver; {remedy}"))
    }
}

/// The devices here, and the AMD GPUs that can be compiled for without being here.
#[derive(Clone, Debug, Default, Serialize)]
#[non_exhaustive]
pub struct Devices {
    /// Live devices, in the order of the indices that `--device` takes.
    pub devices: Vec<crate::results::Device>,
    /// The same as targets of `stats`, and then the offline ones.
    pub targets: Vec<Target>,
    /// What could not be opened, and the remedy.
    pub unavailable: Vec<Omission>,
}

/// Opens every live device, and every offline target or those that `options` names.
pub fn devices(options: &Targets, progress: &dyn Progress) -> Result<Devices> {
    let mut record = Devices::default();
    let mut finished = Vec::new();
    match vulkan::devices() {
        Ok(devices) => record.devices = devices,
        Err(error) => finished.push(("live".into(), Err(error.to_string()), Vec::new())),
    }
    for index in 0..record.devices.len() {
        let mut live = Targets { names: Vec::new(), ..options.clone() };
        live.device.device = Some(index.to_string());
        finished.extend(pool::run(&[], &live, None, progress)?.targets);
    }
    let mut offline = options.clone();
    offline.device.device = None;
    offline.names.extend(options.names.is_empty().then(|| "all".into()));
    finished.extend(pool::run(&[], &offline, None, progress)?.targets);
    for (name, target, _) in finished {
        match target {
            Ok(target) => record.targets.push(target),
            Err(message) => record.unavailable.push(Omission::of_target(name, message)),
        }
    }
    Ok(record)
}
