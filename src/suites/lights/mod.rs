//! Clustered light assignment: which lights reach each cell of a grid over the camera's view.
//!
//! `docs/lights.md` defines the grid, the tests, the output formats and the arms.

mod arms;
mod case;
mod gbuffer;
mod grid;
mod layout;
mod oracle;
mod origin;
mod picture;
mod present;
mod resolution;
mod scene;
mod tightness;

use std::path::PathBuf;

pub use resolution::Resolution;
pub use scene::SceneKind;
pub use tightness::{TightnessOptions, tightness};

use super::{DEFAULT_SEED, Suite};
use crate::plan::Workload;
use crate::results::Device;
use crate::{Error, Result, files};
use case::LightsCase;
use origin::Choice;
use scene::MAX_LIGHTS;

pub(crate) const SUITE: Suite = Suite { name: "lights", arms: arms::listed, workloads };

const SMALL: Resolution = Resolution { width: 640, height: 360 };
/// The browser window in which the proposal's headline figures were measured.
const WINDOW: Resolution = Resolution { width: 1898, height: 982 };
const UHD: Resolution = Resolution { width: 3840, height: 2160 };
const TYPICAL_LIGHTS: u32 = 1024;

/// Which cases to run.
#[derive(Clone, Debug, Default, clap::Args)]
#[group(id = "lights-options")]
#[command(next_help_heading = "Suite lights")]
#[non_exhaustive]
pub struct Options {
    /// Screen sizes [default: 640x360,1898x982,3840x2160; on a CPU driver 640x360]
    #[arg(long, value_name = "WxH,...", value_delimiter = ',')]
    pub resolution: Vec<Resolution>,
    /// Lights in the generated scene, up to 16384 [default: 0,16,1024,4096; on a CPU driver 0,16,1024]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub lights: Vec<u32>,
    /// Kinds of generated scene [default: proposal]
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
    let seed = all_options.seed.unwrap_or(DEFAULT_SEED);

    let choice = Choice {
        input: all_options.input.as_deref(),
        scenes: &options.scene,
        resolutions: &options.resolution,
        counts: &options.lights,
    };
    let mut cases = Vec::new();
    for (origin, resolution) in choice.resolve(resolutions, counts)? {
        for &visible in given_or(&options.visible, &[Visible::List]) {
            cases.push(LightsCase::new(origin.clone(), resolution, seed, visible, options));
        }
    }

    for path in pictures {
        let name = path.display();
        if cases.len() > 1 {
            return Err(Error::Input(format!(
                "{name} can show only one case, and these options give {}; give each of them one value",
                cases.len()
            )));
        }
        if !path.extension().is_some_and(|extension| extension.eq_ignore_ascii_case("png")) {
            return Err(Error::Input(format!("{name}: pictures are saved as PNG; end the name in .png")));
        }
        files::check_writable(path)?;
    }
    Ok(cases.into_iter().map(|case| Box::new(case) as _).collect())
}

fn given_or<'a, T>(given: &'a [T], default: &'a [T]) -> &'a [T] {
    if given.is_empty() { default } else { given }
}

/// A choice as it is typed on the command line.
fn spelling(choice: &impl clap::ValueEnum) -> String {
    choice.to_possible_value().map(|value| value.get_name().to_owned()).unwrap_or_default()
}
