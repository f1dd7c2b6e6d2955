//! The flags that choose a device, or GPUs to compile for.

use std::path::PathBuf;

use crate::plan::Queue;
use crate::stats::Targets;
use crate::worker::PlaceAxes;
use crate::{DeviceOptions, Wave, WorkerPlace, calibrate};

/// The flags that say where a command works.
pub trait WhereArgs: clap::Args {
    /// The options that apply at every place, and the places.
    fn into_options(self) -> (DeviceOptions, Vec<WorkerPlace>);
}

// The flags of a command that works on one device of this machine.
#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// The device to use: part of its name, its index in `vkarms devices`, or `lavapipe` for the CPU driver of `vkarms
    /// drivers install` [default: a discrete GPU if there is one]
    #[arg(long, value_name = "NAME|INDEX")]
    pub device: Option<String>,
    /// Make every compute pipeline use this subgroup size. lavapipe has 4, 8 and 16
    #[arg(long, value_name = "N", visible_alias = "subgroup-size")]
    pub wave: Option<u32>,
    #[command(flatten)]
    opening: OpeningArgs,
}

// The flags of a command that can compare places.
#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct PlaceArgs {
    /// A place to work at, written 'NAME=[VAR=VALUE...] [COMMAND...]': a worker with those variables, behind that command.
    /// Repeat it to compare places with the first, as in --on base= --on w32=RADV_PERFTEST=cswave32 --on 'deck=ssh deck'
    #[arg(long, value_name = "PLACE")]
    on: Vec<WorkerPlace>,
    /// The device to use, or several to compare: part of its name, its index in `vkarms devices`, or `lavapipe` for the CPU
    /// driver of `vkarms drivers install` [default: a discrete GPU if there is one]
    #[arg(long, value_name = "NAME|INDEX,...")]
    device: Option<String>,
    /// Make every compute pipeline use this subgroup size, or compare several, or `all`. lavapipe has 4, 8 and 16
    #[arg(long, value_name = "N,...|all", value_delimiter = ',', visible_alias = "subgroup-size")]
    wave: Vec<Wave>,
    #[command(flatten)]
    opening: OpeningArgs,
}

#[derive(clap::Args)]
struct OpeningArgs {
    /// Turn off robust buffer access, which is on by default as in Chrome
    #[arg(long)]
    no_robust: bool,
    /// Run under the Khronos validation layer, with synchronization validation; any message is an error
    #[arg(long)]
    validate: bool,
    /// The kind of queue to run on, which can change how much shared memory there is [default: graphics]
    #[arg(long, value_enum, value_name = "KIND", ignore_case = true)]
    queue: Option<Queue>,
}

impl From<OpeningArgs> for DeviceOptions {
    fn from(args: OpeningArgs) -> Self {
        Self { no_robust: args.no_robust, validate: args.validate, queue: args.queue, ..Self::default() }
    }
}

impl From<DeviceArgs> for DeviceOptions {
    fn from(args: DeviceArgs) -> Self {
        Self { device: args.device, wave: args.wave, ..args.opening.into() }
    }
}

impl WhereArgs for DeviceArgs {
    fn into_options(self) -> (DeviceOptions, Vec<WorkerPlace>) {
        (self.into(), Vec::new())
    }
}

impl WhereArgs for PlaceArgs {
    fn into_options(self) -> (DeviceOptions, Vec<WorkerPlace>) {
        let mut options = DeviceOptions::from(self.opening);
        let axes = PlaceAxes { on: self.on, devices: self.device, waves: self.wave };
        let places = axes.into_places(&mut options);
        (options, places)
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Targets")]
pub struct TargetArgs<W: WhereArgs = PlaceArgs> {
    /// What to compile for: `live` for this machine's device; offline targets, which need no GPU, such as gfx1201, steamdeck,
    /// nvk-ampere, adreno750 or apple-m1; or `all` for every target that `vkarms devices` lists [default: live]
    #[arg(long = "target", value_name = "NAME,...", value_delimiter = ',')]
    pub names: Vec<String>,
    /// The ICD manifest of your own build of RADV, or of the driver that goes with --shim [default: $VKARMS_RADV_ICD, then the
    /// drivers of `vkarms drivers install`, then the system's]
    #[arg(long, value_name = "FILE.json")]
    pub icd: Option<PathBuf>,
    /// Your own DRM shim: the library that lets a Mesa driver start without its GPU. Together with --icd, it allows
    /// any name for --target
    #[arg(long, value_name = "FILE.so")]
    pub shim: Option<PathBuf>,
    /// Give up on a compile or a run after this long [default: 120]
    #[arg(long, value_name = "SECONDS")]
    pub timeout: Option<f64>,
    /// How many shaders to compile in parallel [default: one for each core]
    #[arg(short, long, value_name = "N", value_parser = clap::value_parser!(u16).range(1..=256))]
    pub jobs: Option<u16>,
    #[command(flatten)]
    pub device: W,
}

impl<W: WhereArgs> From<TargetArgs<W>> for Targets {
    fn from(args: TargetArgs<W>) -> Self {
        let (device, places) = args.device.into_options();
        Self {
            names: args.names,
            icd: args.icd,
            shim: args.shim,
            timeout: args.timeout,
            jobs: args.jobs,
            device,
            places,
            ..Self::default()
        }
    }
}

#[derive(clap::Args)]
pub struct CalibrateArgs {
    #[command(flatten)]
    pub device: DeviceArgs,
}

impl From<CalibrateArgs> for calibrate::Options {
    fn from(args: CalibrateArgs) -> Self {
        Self { device: args.device.into() }
    }
}
