//! The lights suite, whose job is clustered light assignment: finding the lights that reach each cell of a grid
//! over the camera's view. `docs/lights.md` defines the grid, the culling tests, the output formats and the
//! arms.
//!
//! An arm writes one of two formats. *Format A* is a list of ids for each cell. *Format B* ranks the lights by
//! depth, and has a range of ranks for each depth bin and a mask of ranks for each tile. *The proposal* is the
//! cluster light assignment proposal in meep-engine 3.50, from which the grid, the formats and most of the arms
//! come.

mod arms;
mod case;
mod constants;
mod gbuffer;
mod grid;
mod layout;
mod oracle;
mod picture;
mod port;
mod present;
mod resolution;
mod scene;
mod source;
mod studies;
mod tightness;
mod tiling;

use std::path::PathBuf;
use std::rc::Rc;

pub use resolution::{Resolution, ResolutionError};
pub use scene::SceneKind;
pub use tightness::{Admitted, Tightness, TightnessOptions, tightness};

use super::{DEFAULT_SEED, Flag, Suite};
use crate::plan::Workload;
use crate::results::Device;
use crate::saving::Inputs;
use crate::{Error, Result, paths};
use case::LightsCase;
use port::Port;
use scene::MAX_LIGHTS;
use source::{SceneOptions, SceneSource};
use tiling::Tiling;

pub(crate) const SUITE: Suite = Suite {
    flags: |options| options.lights.flags(),
    single_case_flags: "--resolution and --lights",
    own_arms_flag: "--kernels",
    own_arms: |options| port::arm_names(&options.lights.kernels),
    tolerated_metrics: &[
        ("rounded_pairs", "pair(s) lay within rounding of a boundary and went the other way than in f64"),
        ("dimmed_pixels", "pixel(s) were darkened by the cap or the light budget"),
    ],
    studies: studies::STUDIES,
    commands: &[port::COMMAND, tightness::COMMAND],
    ..Suite::new("lights", arms::list, workloads)
};

const SMALL: Resolution = Resolution { width: 640, height: 360 };
/// The browser window in which the proposal's headline figures were measured.
const WINDOW: Resolution = Resolution { width: 1898, height: 982 };
const UHD: Resolution = Resolution { width: 3840, height: 2160 };
/// The number of lights in a single case that the options leave open.
const TYPICAL_LIGHTS: u32 = 1024;
/// The decals that the varied scene gets, to check a port that assigns decals. They are enough to fill a cell.
const CHECKING_DECALS: u32 = 512;

/// Which cases of the lights suite to run.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "lights-options")]
#[command(next_help_heading = "Suite lights")]
#[non_exhaustive]
pub struct Options {
    /// Screen sizes [default: 640x360,1898x982,3840x2160; on a CPU driver 640x360]
    #[arg(long, value_name = "WxH,...", value_delimiter = ',')]
    pub resolution: Vec<Resolution>,
    /// Sides of a tile in pixels: 16, 32 or 64 [default: 32]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub tile: Vec<u32>,
    /// Slices of depth, from 2 to 64 [default: 24]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub slices: Vec<u32>,
    /// Lights in the generated scene, up to 16384 [default: 0,16,1024,4096; on a CPU driver 0,16,1024]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub lights: Vec<u32>,
    /// Decals in the generated scene; with the lights, up to 16384 [default: 0]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub decals: Vec<u32>,
    /// Kinds of generated scene [default: proposal, and without --lights one case of varied]
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', ignore_case = true)]
    pub scene: Vec<SceneKind>,
    /// The form in which the visible set arrives [default: list]
    #[arg(long, value_name = "FORM,...", value_delimiter = ',', ignore_case = true)]
    pub visible: Vec<Visible>,
    /// Also shade a ground plane from each arm's output; times build, shade and their sum
    #[arg(long)]
    pub shade: bool,
    /// The most lights that shading takes from Format B for a pixel, nearest first [default: 256]
    #[arg(long, value_name = "N", requires = "shade")]
    pub light_budget: Option<u32>,
    /// Save the first right arm's shaded image; needs a single case
    #[arg(long, value_name = "FILE.png", requires = "shade")]
    pub image: Option<PathBuf>,
    /// Save a picture of the first right arm's lights per tile; needs a single case
    #[arg(long, value_name = "FILE.png")]
    pub heat_map: Option<PathBuf>,
    /// Also run your own kernels, as an arm named after their folder; `vkarms kernels` writes one. May be repeated
    #[arg(long, value_name = "FOLDER")]
    pub kernels: Vec<PathBuf>,
}

impl Options {
    fn flags(&self) -> Vec<Flag> {
        vec![
            ("--resolution", !self.resolution.is_empty()),
            ("--tile", !self.tile.is_empty()),
            ("--slices", !self.slices.is_empty()),
            ("--lights", !self.lights.is_empty()),
            ("--decals", !self.decals.is_empty()),
            ("--scene", !self.scene.is_empty()),
            ("--visible", !self.visible.is_empty()),
            ("--shade", self.shade),
            ("--light-budget", self.light_budget.is_some()),
            ("--image", self.image.is_some()),
            ("--heat-map", self.heat_map.is_some()),
            ("--kernels", !self.kernels.is_empty()),
        ]
    }
}

/// How an engine's cull pass hands over the visible lights.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, clap::ValueEnum)]
#[non_exhaustive]
pub enum Visible {
    /// A list in no order, which takes three dispatches to sort.
    #[default]
    List,
    /// A bit for each light, which takes one.
    Bits,
}

fn workloads(all_options: &super::Options, device: &Device) -> Result<Vec<Box<dyn Workload>>> {
    let options = &all_options.lights;
    let seed = all_options.seed.unwrap_or(DEFAULT_SEED);
    let ports: Rc<[Port]> = port::read_all(&options.kernels)?.into();

    let mut cases = Vec::new();
    for (source, tiling) in choose_scenes(all_options, device, &ports)? {
        for &visible in given_or(&options.visible, &[Visible::List]) {
            cases.push(LightsCase::new(source.clone(), tiling, Rc::clone(&ports), seed, visible, options));
        }
    }
    check_picture_paths(all_options, cases.len())?;
    Ok(cases.into_iter().map(|case| Box::new(case) as Box<dyn Workload>).collect())
}

/// Each scene to run with its tiling: those that the options ask for, or else the defaults for this device.
fn choose_scenes(
    all_options: &super::Options,
    device: &Device,
    ports: &[Port],
) -> Result<Vec<(SceneSource, Tiling)>> {
    let options = &all_options.lights;
    let saves_picture = options.image.is_some() || options.heat_map.is_some();
    let (default_resolutions, default_counts): (&[Resolution], &[u32]) = if saves_picture {
        (&[WINDOW], &[TYPICAL_LIGHTS])
    } else if device.is_cpu() {
        (&[SMALL], &[0, 16, TYPICAL_LIGHTS])
    } else if all_options.all {
        (&[SMALL, WINDOW, UHD], &[0, 16, 64, 256, TYPICAL_LIGHTS, 4096, MAX_LIGHTS])
    } else {
        (&[SMALL, WINDOW, UHD], &[0, 16, TYPICAL_LIGHTS, 4096])
    };

    // A default count of lights must leave room for the decals. The smallest is kept in any case.
    let most_decals = options.decals.iter().copied().max().unwrap_or(0);
    let room_for_lights = MAX_LIGHTS.saturating_sub(most_decals);
    let fitting_counts = default_counts.partition_point(|&count| count <= room_for_lights);
    let default_counts = &default_counts[..fitting_counts.max(1)];

    let scene_options = SceneOptions {
        input: all_options.input.as_deref(),
        scenes: &options.scene,
        resolutions: &options.resolution,
        tiles: &options.tile,
        slices: &options.slices,
        lights: &options.lights,
        decals: &options.decals,
    };
    let mut scenes = scene_options.resolve(default_resolutions, default_counts)?;

    // The proposal's scene has a camera at the origin and only plain lights, so many wrong kernels pass on it.
    // A run with the default scenes therefore includes the varied scene, on the first tiling.
    let has_default_scenes =
        all_options.input.is_none() && options.scene.is_empty() && options.lights.is_empty();
    if has_default_scenes && !saves_picture {
        let (_, tiling) = scenes[0];
        let lights = TYPICAL_LIGHTS.min(room_for_lights);
        let default_decals: &[u32] =
            if ports.iter().any(Port::assigns_decals) { &[0, CHECKING_DECALS] } else { &[0] };
        for &decals in given_or(&options.decals, default_decals) {
            scenes.push((SceneSource::Generated { kind: SceneKind::Varied, lights, decals }, tiling));
        }
    }
    Ok(scenes)
}

/// Checks, before anything runs, that the pictures of `--image` and `--heat-map` can be saved.
fn check_picture_paths(all_options: &super::Options, case_count: usize) -> Result<()> {
    let image = all_options.lights.image.as_deref();
    let heat_map = all_options.lights.heat_map.as_deref();
    if let Some(image) = image
        && let Some(heat_map) = heat_map
        && paths::absolute(image) == paths::absolute(heat_map)
    {
        let name = image.display();
        return Err(Error::Input(format!("{name}: --image and --heat-map both name it; give each its own")));
    }

    for path in [image, heat_map].into_iter().flatten() {
        let name = path.display();
        if case_count > 1 {
            return Err(Error::Input(format!(
                "{name} can show only one case, and these options give {case_count}; give each of them one value"
            )));
        }
        if !paths::has_ending(path, "png") {
            return Err(Error::Input(format!("{name}: pictures are saved as PNG; end the name in .png")));
        }
        picture::OUTPUT_KIND.check(path, &Inputs::new(&all_options.input))?;
    }
    Ok(())
}

/// The values that the user gave for a list option, or `default` if there are none.
fn given_or<'a, T>(given: &'a [T], default: &'a [T]) -> &'a [T] {
    if given.is_empty() { default } else { given }
}

/// The name of an enum's value, as it is typed on the command line.
fn value_name(value: &impl clap::ValueEnum) -> String {
    value
        .to_possible_value()
        .map(|possible| possible.get_name().to_owned())
        .unwrap_or_default()
}
