//! Runs `vkarms tightness`: counts the pairs in each scene of each case, and takes medians over the scenes.

use std::path::PathBuf;

use super::count::{PairCount, SceneCounts, count_scene};
use super::record::{Admitted, Tightness};
use crate::results::{Case, Envelope};
use crate::suites::DEFAULT_SEED;
use crate::suites::lights::oracle::{CullingTest, LightsOracle};
use crate::suites::lights::source::{SceneOptions, SceneSource};
use crate::suites::lights::{Resolution, SceneKind, TYPICAL_LIGHTS, WINDOW};
use crate::{Error, Progress, Result};

const DEFAULT_SEEDS: u32 = 20;
const MAX_SEEDS: u32 = 10_000;

/// Which scenes [`tightness`] counts.
#[derive(Clone, Debug, Default, clap::Args)]
#[non_exhaustive]
pub struct TightnessOptions {
    /// Screen sizes [default: 1898x982]
    #[arg(long, value_name = "WxH,...", value_delimiter = ',')]
    pub resolution: Vec<Resolution>,
    /// Sides of a tile in pixels: 16, 32 or 64 [default: 32]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub tile: Vec<u32>,
    /// Slices of depth, from 2 to 64 [default: 24]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub slices: Vec<u32>,
    /// Lights in the generated scene, up to 16384 [default: 1024]
    #[arg(long, value_name = "N,...", value_delimiter = ',')]
    pub lights: Vec<u32>,
    /// Kinds of generated scene [default: proposal]
    #[arg(long, value_name = "KIND,...", value_delimiter = ',', ignore_case = true)]
    pub scene: Vec<SceneKind>,
    /// Your own scene instead of generated ones
    #[arg(long, value_name = "FILE")]
    pub input: Option<PathBuf>,
    /// The first scene's seed [default: 1]
    #[arg(long, value_name = "N")]
    pub seed: Option<u64>,
    /// How many scenes to take the median over [default: 20, or 1 when --seed is given]
    #[arg(long, value_name = "N", conflicts_with = "input")]
    pub seeds: Option<u32>,
}

impl TightnessOptions {
    /// How many scenes each case has, if that is in range.
    fn checked_seeds(&self) -> Result<u32> {
        let names_one_scene = self.seed.is_some() || self.input.is_some();
        let seeds = self.seeds.unwrap_or(if names_one_scene { 1 } else { DEFAULT_SEEDS });
        if !(1..=MAX_SEEDS).contains(&seeds) {
            return Err(Error::Input(format!("--seeds is {seeds}; give 1 to {MAX_SEEDS}")));
        }
        Ok(seeds)
    }
}

/// Counts the pairs of a light and a cell that each test admits, and those that are really lit. It needs no device.
pub fn tightness(options: &TightnessOptions, progress: &dyn Progress) -> Result<Tightness> {
    let scene_options = SceneOptions {
        input: options.input.as_deref(),
        scenes: &options.scene,
        resolutions: &options.resolution,
        tiles: &options.tile,
        slices: &options.slices,
        lights: &options.lights,
        decals: &[],
    };
    let cases = scene_options.resolve(&[WINDOW], &[TYPICAL_LIGHTS])?;
    let seeds = options.checked_seeds()?;
    let first_seed = options.seed.unwrap_or(DEFAULT_SEED);

    // Only a file has notices, and then every case has that file.
    let (first_source, _) = &cases[0];
    for notice in first_source.notices() {
        progress.notice(notice);
    }

    let mut record = Tightness { envelope: Envelope::new([]), ..Tightness::default() };
    let total_scenes = cases.len() as u64 * u64::from(seeds);
    let mut scenes_done = 0;
    for (source, tiling) in &cases {
        let mut case = source.case(*tiling);
        if let SceneSource::Generated { .. } = source {
            case = case.with("seed", first_seed).with("seeds", seeds);
        }

        let mut scenes = Vec::new();
        for offset in 0..u64::from(seeds) {
            if progress.cancelled() {
                record.stopped = Some(format!("{case}: {}", Error::Interrupted));
                return if record.results.is_empty() { Err(Error::Interrupted) } else { Ok(record) };
            }
            progress.advance(scenes_done, total_scenes, &case.to_string());
            let scene = source.scene(tiling.resolution, first_seed.wrapping_add(offset));
            scenes.push(count_scene(&LightsOracle::new(scene, *tiling)));
            scenes_done += 1;
        }
        record.results.extend(summarise_case(&case, &scenes));
    }
    Ok(record)
}

/// The rows of one case: one for each test, and then one for the exact count.
fn summarise_case(case: &Case, scenes: &[SceneCounts]) -> Vec<Admitted> {
    let mut rows = Vec::new();
    for (index, test) in CullingTest::ALL.into_iter().enumerate() {
        let (name, description) = name_and_description(test);
        rows.push(summarise_row(case, name, description, scenes, |scene| &scene.by_test[index]));
    }
    let description = "exact distance for points; 7x7x7 samples for spots";
    rows.push(summarise_row(case, Admitted::EXACT, description, scenes, |scene| &scene.exact));
    rows
}

/// Takes the medians, over at least one scene, of the count that `select` picks from each.
fn summarise_row(
    case: &Case,
    name: &str,
    description: &str,
    scenes: &[SceneCounts],
    select: impl Fn(&SceneCounts) -> &PairCount,
) -> Admitted {
    let counts = || scenes.iter().map(&select);
    let totals = || counts().map(PairCount::total);
    let multiples_of_exact = scenes
        .iter()
        .filter(|scene| scene.exact.total() > 0.0)
        .map(|scene| select(scene).total() / scene.exact.total());
    Admitted {
        case: case.clone(),
        test: name.into(),
        description: description.into(),
        point_pairs: median(counts().map(|count| count.point_pairs)).unwrap_or_default(),
        spot_pairs: median(counts().map(|count| count.spot_pairs)).unwrap_or_default(),
        pairs: median(totals()).unwrap_or_default(),
        pairs_range: [totals().fold(f64::INFINITY, f64::min), totals().fold(0.0, f64::max)],
        times_exact: median(multiples_of_exact),
        lights_per_pixel: median(counts().filter_map(|count| count.lights_per_pixel)),
        missed_pairs: counts().map(|count| count.missed_pairs).sum(),
    }
}

/// How the record names and describes a test. A test goes by the name of the first arm that uses it.
fn name_and_description(test: CullingTest) -> (&'static str, &'static str) {
    match test {
        CullingTest::Shipped => ("A0", "as A0fix, but the last slice takes every spot"),
        CullingTest::Cone => ("A0fix", "points: planes; spots: cone against the cell's sphere"),
        CullingTest::Boxes => ("UE", "range sphere against the cell's box; spots: cone plane too"),
        CullingTest::PlanesAndCone => ("A1", "planes; spots: cone too"),
        CullingTest::ConePlane => ("A2-cone", "planes; spots: cone and cone plane too"),
    }
}

/// The middle value, or the mean of the two middle values. It is `None` if there are no values.
fn median(values: impl Iterator<Item = f64>) -> Option<f64> {
    let mut sorted: Vec<f64> = values.collect();
    sorted.sort_by(f64::total_cmp);
    let upper_middle = *sorted.get(sorted.len() / 2)?;
    let lower_middle = sorted[(sorted.len() - 1) / 2];
    Some(upper_middle.midpoint(lower_middle))
}
