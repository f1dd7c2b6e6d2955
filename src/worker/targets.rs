//! What shaders can be compiled for, and how a worker for each is started.

use std::path::{Path, PathBuf};

use super::{Launcher, Setup};
use crate::plan::Executor;
use crate::results::Target;
use crate::vulkan::DeviceOptions;
use crate::{Progress, Result, hardware};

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
    /// Give up on a compile or a run after this long [default: 120]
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

pub(super) type Started<'a> = (Box<dyn Executor + 'a>, Target);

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

    pub(crate) fn launcher(&self) -> Result<Launcher> {
        Launcher::new(Some(self.worker.clone().unwrap_or("vkarms".into())), self.timeout)
    }

    /// A worker that has opened its device.
    pub(super) fn start<'a>(
        &self,
        choice: &Choice,
        progress: &'a dyn Progress,
    ) -> Result<Started<'a>, String> {
        let Choice::Offline(name) = choice else {
            return self.launch(None, progress).map_err(|error| error.to_string());
        };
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
            match self.launch(Some((name, chip, &icd)), progress) {
                // A driver that ignores the request opens a real card instead, or is not RADV at all.
                Ok((_, target)) if !target.device.name.to_lowercase().contains(chip) => {
                    why = format!("it opened {}", target.device.name);
                }
                Ok(started) => return Ok(started),
                Err(error) => why = error.to_string(),
            }
        }
        Err(format!(
            "{} cannot compile for {name} without the card ({why}). That takes a RADV from Mesa 25 or older that \
             knows the chip; name its manifest with --icd. Mesa 22.3, from tools/setup-radv, knows {known}",
            icd.display()
        ))
    }

    /// `offline` is the target's name, Mesa's name for it, and RADV's manifest.
    fn launch<'a>(
        &self,
        offline: Option<(&str, &str, &Path)>,
        progress: &'a dyn Progress,
    ) -> Result<Started<'a>> {
        let (mut launcher, mut options) = (self.launcher()?, self.device.clone());
        let mut set =
            |name, value: &dyn AsRef<std::ffi::OsStr>| launcher.environment.push((name, Some(value.into())));
        // Compile times are to be uncached. RADV's null device also writes a cache that kills its next run.
        set("RADV_DEBUG", &std::env::var("RADV_DEBUG").map_or("nocache".into(), |own| own + ",nocache"));
        set("MESA_SHADER_CACHE_DISABLE", &"true");
        set("__GL_SHADER_DISK_CACHE", &"0");
        set("AMD_VK_USE_PIPELINE_CACHE", &"false");
        if let Some((_, chip, icd)) = offline {
            set("VK_DRIVER_FILES", &icd);
            set("VK_ICD_FILENAMES", &icd);
            set("RADV_FORCE_FAMILY", &chip);
            // The first is for the drm-shim of later Mesa. The rest keep the loader from filtering or adding.
            set("AMDGPU_GPU_ID", &chip);
            set("VK_LOADER_LAYERS_DISABLE", &"~implicit~");
            launcher
                .environment
                .extend([("VK_LOADER_DRIVERS_SELECT", None), ("VK_LOADER_DRIVERS_DISABLE", None)]);
            (options.device, options.queue) = (None, None);
        }
        let (executor, opened) = super::open(Setup::Vulkan(options), &launcher, progress)?;
        let target = Target {
            name: offline.map_or(opened.device.name.clone(), |(name, ..)| name.into()),
            offline: offline.is_some(),
            architecture: hardware::of(&opened.device).map(|hardware| hardware.name.into()),
            lacks: opened.lacks,
            device: opened.device,
        };
        Ok((executor, target))
    }

    /// The driver manifest that the user named.
    pub(crate) fn manifest(&self) -> Option<PathBuf> {
        self.icd
            .clone()
            .or_else(|| std::env::var_os(ICD_VARIABLE).filter(|value| !value.is_empty()).map(PathBuf::from))
    }

    /// The manifest of the RADV to use.
    fn radv(&self) -> Result<PathBuf, String> {
        let remedy = "install mesa-vulkan-drivers (Debian, Ubuntu, Fedora) or vulkan-radeon (Arch), or unpack it \
                      with `tools/setup-radv DIR` and add --icd DIR/radeon_icd.json";
        if let Some(given) = self.manifest() {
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

/// RADV's null device has no entry for some chips in its table of PCI ids and render back ends, and
/// then divides by zero in every graphics pipeline. A chip with the same shader cores stands in.
pub(super) fn stand_in(target: &Target) -> Option<&'static str> {
    let hardware = hardware::of(&target.device).filter(|_| target.offline && target.device.device_id == 0)?;
    let chips = ["vangogh", "navi10", "gfx1100", "vega10"];
    chips.into_iter().find(|&chip| hardware::chip(chip) == Some(hardware) && chip != target.name)
}
