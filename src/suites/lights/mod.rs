//! Clustered light assignment: which lights reach each cell of a grid over the camera's view.
//!
//! `docs/lights.md` defines the grid, the tests, the output formats and the arms.

mod arms;
mod case;
mod constants;
mod gbuffer;
mod grid;
mod layout;
mod oracle;
mod origin;
mod picture;
mod port;
mod present;
mod resolution;
mod scene;
mod studies;
mod tightness;
mod tiling;

use std::path::PathBuf;
use std::rc::Rc;

pub use resolution::Resolution;
pub use scene::SceneKind;
pub use tightness::{Admitted, Tightness, TightnessOptions, tightness};

use super::{DEFAULT_SEED, Flag, Suite};
use crate::plan::Workload;
use crate::results::Device;
use crate::saving::Inputs;
use crate::{Error, Result, paths};
use case::LightsCase;
use origin::{SceneOptions, SceneSource};
use scene::MAX_LIGHTS;

pub(crate) const SUITE: Suite = Suite {
    flags: |options| options.lights.flags(),
    flags_of_a_case: "--resolution and --lights",
    flag_of_own_arms: "--kernels",
    own_arms: |options| port::names(&options.lights.kernels),
    allowances: &[
        ("rounded_pairs", "pair(s) lay within rounding of a boundary and went the other way than in f64"),
        ("dimmed_pixels", "pixel(s) were darkened by the cap or the light budget"),
    ],
    studies: studies::STUDIES,
    commands: &[port::COMMAND, tightness::COMMAND],
    ..Suite::new("lights", arms::listed, workloads)
};

const SMALL: Resolution = Resolution { width: 640, height: 360 };
/// The browser window in which the proposal's headline figures were measured.
const WINDOW: Resolution = Resolution { width: 1898, height: 982 };
const UHD: Resolution = Resolution { width: 3840, height: 2160 };
const TYPICAL_LIGHTS: u32 = 1024;
/// Enough to fill a cell of the varied scene.
const CHECKING_DECALS: u32 = 512;

/// Which cases to run.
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
    let pictures: Vec<_> = options.image.iter().chain(&options.heat_map).collect();
    let (resolutions, counts): (&[_], &[_]) = match (device.is_cpu(), all_options.all) {
        _ if !pictures.is_empty() => (&[WINDOW], &[TYPICAL_LIGHTS]),
        (true, _) => (&[SMALL], &[0, 16, TYPICAL_LIGHTS]),
        (false, false) => (&[SMALL, WINDOW, UHD], &[0, 16, TYPICAL_LIGHTS, 4096]),
        (false, true) => (&[SMALL, WINDOW, UHD], &[0, 16, 64, 256, TYPICAL_LIGHTS, 4096, MAX_LIGHTS]),
    };
    // A count that the user did not ask for must leave room for the decals.
    let room = MAX_LIGHTS.saturating_sub(options.decals.iter().copied().max().unwrap_or(0));
    let counts = &counts[..counts.partition_point(|&count| count <= room).max(1)];
    let seed = all_options.seed.unwrap_or(DEFAULT_SEED);

    let choice = SceneOptions {
        input: all_options.input.as_deref(),
        scenes: &options.scene,
        resolutions: &options.resolution,
        tiles: &options.tile,
        slices: &options.slices,
        lights: &options.lights,
        decals: &options.decals,
    };
    let ports = Rc::<[_]>::from(port::read_all(&options.kernels)?);
    let mut cases = Vec::new();
    let mut scenes = choice.resolve(resolutions, counts)?;
    let is_default = choice.input.is_none() && options.scene.is_empty() && options.lights.is_empty();
    if is_default && pictures.is_empty() {
        // The proposal's scene has a camera at the origin and only plain lights, so many wrong kernels pass on it.
        let decals =
            if ports.iter().any(port::Port::assigns_decals) { &[0, CHECKING_DECALS][..] } else { &[0] };
        let origins = given_or(&options.decals, decals).iter().map(|&decals| SceneSource::Generated {
            kind: SceneKind::Varied,
            lights: TYPICAL_LIGHTS.min(room),
            decals,
        });
        let (_, tiling) = scenes[0];
        scenes.extend(origins.map(|origin| (origin, tiling)));
    }
    for (origin, tiling) in scenes {
        for &visible in given_or(&options.visible, &[Visible::List]) {
            cases.push(LightsCase::new(origin.clone(), tiling, ports.clone(), seed, visible, options));
        }
    }

    if let [image, heat_map] = pictures[..]
        && paths::absolute(image) == paths::absolute(heat_map)
    {
        let name = image.display();
        return Err(Error::Input(format!("{name}: --image and --heat-map both name it; give each its own")));
    }
    for path in pictures {
        let name = path.display();
        if cases.len() > 1 {
            return Err(Error::Input(format!(
                "{name} can show only one case, and these options give {}; give each of them one value",
                cases.len()
            )));
        }
        if !paths::has_ending(path, "png") {
            return Err(Error::Input(format!("{name}: pictures are saved as PNG; end the name in .png")));
        }
        picture::KIND.check(path, &Inputs::new(&all_options.input))?;
    }
    Ok(cases.into_iter().map(|case| Box::new(case) as _).collect())
}

fn given_or<'a, T>(given: &'a [T], default: &'a [T]) -> &'a [T] {
    if given.is_empty() { default } else { given }
}

/// A choice as it is typed on the command line.
fn spelling(choice: &impl clap::ValueEnum) -> String {
    choice
        .to_possible_value()
        .map(|value| value.get_name().to_owned())
        .unwrap_or_default()
}
