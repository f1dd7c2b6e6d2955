//! The flags that choose a device, or GPUs to compile for.

use std::path::PathBuf;

use crate::plan::Queue;
use crate::stats::Targets;
use crate::{DeviceOptions, calibrate};

#[derive(clap::Args)]
#[command(next_help_heading = "Device")]
pub struct DeviceArgs {
    /// The device to use: part of its name, or its index in `vkarms devices` [default: a discrete GPU if there is one]
    #[arg(long, value_name = "NAME|INDEX")]
    pub device: Option<String>,
    /// Make every compute pipeline use this subgroup size
    #[arg(long, value_name = "N", visible_alias = "subgroup-size")]
    pub wave: Option<u32>,
    /// Turn off robust buffer access, which is on by default as in Chrome
    #[arg(long)]
    pub no_robust: bool,
    /// Run under the Khronos validation layer, with synchronization validation; any message is an error
    #[arg(long)]
    pub validate: bool,
    /// The kind of queue to run on, which can change how much shared memory there is [default: graphics]
    #[arg(long, value_enum, value_name = "KIND", ignore_case = true)]
    pub queue: Option<Queue>,
}

impl From<DeviceArgs> for DeviceOptions {
    fn from(args: DeviceArgs) -> Self {
        Self {
            device: args.device,
            wave: args.wave,
            no_robust: args.no_robust,
            validate: args.validate,
            queue: args.queue,
            ..Self::default()
        }
    }
}

#[derive(clap::Args)]
#[command(next_help_heading = "Targets")]
pub struct TargetArgs {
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
    pub device: DeviceArgs,
}

impl From<TargetArgs> for Targets {
    fn from(args: TargetArgs) -> Self {
        Self {
            names: args.names,
            icd: args.icd,
            shim: args.shim,
            timeout: args.timeout,
            jobs: args.jobs,
            device: args.device.into(),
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
