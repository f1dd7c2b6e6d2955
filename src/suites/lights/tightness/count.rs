//! How many pairs each test admits, against those that are really lit. It needs no device.

use std::path::PathBuf;

use glam::{DVec3, UVec2};
use rayon::prelude::*;

use super::record::{Admitted, Tightness};
use crate::results::{Case, Envelope};
use crate::suites::DEFAULT_SEED;
use crate::suites::lights::constants::CAP;
use crate::suites::lights::grid::Grid;
use crate::suites::lights::oracle::criteria::{CellBounds, ViewLight};
use crate::suites::lights::oracle::reach::{self, Frustum};
use crate::suites::lights::oracle::{CullingTest, LightsOracle, reference};
use crate::suites::lights::origin::{SceneOptions, SceneSource};
use crate::suites::lights::{Resolution, SceneKind, TYPICAL_LIGHTS, WINDOW, gbuffer};
use crate::{Error, Progress, Result};

const DEFAULT_SEEDS: u32 = 20;
const MOST_SEEDS: u32 = 10_000;
/// A cell is sampled for a spot at this many points on each axis, its faces included.
const SAMPLES: u32 = 7;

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

/// What one test admits in one scene.
struct PairCount {
    /// Points and spots.
    pairs: [f64; 2],
    per_pixel: Option<f64>,
    missed: u64,
}

/// Counts the pairs of a light and a cell that each test admits, and those that are really lit.
pub fn tightness(options: &TightnessOptions, progress: &dyn Progress) -> Result<Tightness> {
    let choice = SceneOptions {
        input: options.input.as_deref(),
        scenes: &options.scene,
        resolutions: &options.resolution,
        tiles: &options.tile,
        slices: &options.slices,
        lights: &options.lights,
        decals: &[],
    };
    let chosen = choice.resolve(&[WINDOW], &[TYPICAL_LIGHTS])?;
    let single = options.seed.is_some() || options.input.is_some();
    let seeds = options.seeds.unwrap_or(if single { 1 } else { DEFAULT_SEEDS });
    if !(1..=MOST_SEEDS).contains(&seeds) {
        return Err(Error::Input(format!("--seeds is {seeds}; give 1 to {MOST_SEEDS}")));
    }
    let first_seed = options.seed.unwrap_or(DEFAULT_SEED);
    chosen[0].0.notices().iter().for_each(|notice| progress.notice(notice));

    let mut record = Tightness { envelope: Envelope::new([]), ..Tightness::default() };
    let total = chosen.len() as u64 * u64::from(seeds);
    for (before, (origin, tiling)) in (0..).step_by(seeds as usize).zip(&chosen) {
        let mut case = origin.case(*tiling);
        if let SceneSource::Generated { .. } = origin {
            case = case.with("seed", first_seed).with("seeds", seeds);
        }
        let mut scenes = Vec::new();
        for offset in 0..u64::from(seeds) {
            if progress.cancelled() {
                record.stopped = Some(format!("{case}: {}", Error::Interrupted));
                return if record.results.is_empty() { Err(Error::Interrupted) } else { Ok(record) };
            }
            progress.advance(before + offset, total, &case.to_string());
            let scene = origin.scene(tiling.resolution, first_seed.wrapping_add(offset));
            scenes.push(count_scene(&LightsOracle::new(scene, *tiling)));
        }
        record.results.extend(summarise(&case, &scenes));
    }
    Ok(record)
}

/// A count for each of [`CullingTest::ALL`], and then the exact one. All are capped as Format A is.
fn count_scene(oracle: &LightsOracle) -> Vec<PairCount> {
    let pixels = ground_pixels(&oracle.grid);
    let ground: u64 = pixels.iter().sum();
    let count = |cells: &[[usize; 2]], missed| {
        let evaluations: u64 = cells
            .iter()
            .zip(&pixels)
            .map(|([points, spots], pixels)| (points + spots) as u64 * pixels)
            .sum();
        PairCount {
            pairs: [0, 1].map(|kind| cells.iter().map(|cell| cell[kind]).sum::<usize>() as f64),
            per_pixel: (ground > 0).then(|| evaluations as f64 / ground as f64),
            missed,
        }
    };
    let (exact, missed) = exact_cells(oracle);
    let admitted = CullingTest::ALL.into_iter().zip(missed).map(|(test, missed)| {
        let tally = |list: &Vec<reference::Candidate>| {
            let passing = || list.iter().filter(|candidate| candidate.passes());
            let points = passing()
                .filter(|candidate| candidate.slot() < oracle.scene.point_count())
                .count();
            [points, passing().count() - points].map(|count| count.min(CAP))
        };
        count(&reference::admitted(oracle, test).iter().map(tally).collect::<Vec<_>>(), missed)
    });
    admitted.chain([count(&exact, 0)]).collect()
}

/// How many pixels of the ground plane fall in each cell.
fn ground_pixels(grid: &Grid) -> Vec<u64> {
    let mut pixels = vec![0; grid.cell_count()];
    for (index, depth) in (0..).zip(gbuffer::depths(grid)).filter(|&(_, depth)| depth > 0.0) {
        let tile = UVec2::new(index % grid.resolution.width, index / grid.resolution.width) / grid.tile;
        pixels[grid.index(tile.extend(grid.slice(depth.into())))] += 1;
    }
    pixels
}

/// The points and spots that light each cell, and how many of those pairs each test rejects.
fn exact_cells(oracle: &LightsOracle) -> (Vec<[usize; 2]>, [u64; CullingTest::ALL.len()]) {
    let grid = &oracle.grid;
    let mut cells = vec![[0; 2]; grid.cell_count()];
    let missed = cells
        .par_chunks_mut(grid.tile_count())
        .zip(0..grid.size.z)
        .map(|(cells, slice)| {
            let mut missed = [0; CullingTest::ALL.len()];
            for light in &oracle.lights {
                for tile in reach::tiles_near(grid, slice, light.apex, light.reach) {
                    let count = &mut cells[grid.index(tile.extend(0))][usize::from(light.cone.is_some())];
                    if *count < CAP && lights_cell(grid, tile, slice, light) {
                        *count += 1;
                        let cell = CellBounds::spanning(grid, tile, tile + 1, slice);
                        for (missed, test) in missed.iter_mut().zip(CullingTest::ALL) {
                            *missed += u64::from(test.clearance(&cell, light) < 0.0);
                        }
                    }
                }
            }
            missed
        });
    let missed = missed.reduce(Default::default, |a, b| std::array::from_fn(|test| a[test] + b[test]));
    (cells, missed)
}

/// Exact for a point. For a spot it samples the cell, so it can miss a graze.
fn lights_cell(grid: &Grid, tile: UVec2, slice: u32, light: &ViewLight) -> bool {
    let near = grid.depth(slice);
    let far = Some(grid.depth(slice + 1))
        .filter(|far| far.is_finite())
        .unwrap_or(near.max(light.apex.z + light.reach));
    let frustum = Frustum::new(grid, tile, [near, far]);
    let shares = |index: u32| {
        DVec3::from([1, SAMPLES, SAMPLES.pow(2)].map(|step| f64::from(index / step % SAMPLES)))
            / f64::from(SAMPLES - 1)
    };
    let sampled =
        || (0..SAMPLES.pow(3)).any(|index| reach::lights_point(light, frustum.point(shares(index))));
    frustum.distance(light.apex) < light.reach && (light.cone.is_none() || sampled())
}

fn summarise(case: &Case, scenes: &[Vec<PairCount>]) -> Vec<Admitted> {
    let names = CullingTest::ALL
        .map(label)
        .into_iter()
        .chain([(Admitted::EXACT, "exact distance for points; 7x7x7 samples for spots")]);
    let total = |count: &PairCount| count.pairs[0] + count.pairs[1];
    let rows = names.enumerate().map(|(row, (test, description))| {
        let over_scenes = |figure: &dyn Fn(&PairCount, &PairCount) -> Option<f64>| {
            let mut values: Vec<_> = scenes
                .iter()
                .filter_map(|counts| figure(&counts[row], counts.last()?))
                .collect();
            values.sort_by(f64::total_cmp);
            values
        };
        let totals = over_scenes(&|count, _| Some(total(count)));
        let [point_pairs, spot_pairs] =
            [0, 1].map(|kind| median(&over_scenes(&|count, _| Some(count.pairs[kind]))));
        Admitted {
            case: case.clone(),
            test: test.into(),
            description: description.into(),
            point_pairs: point_pairs.unwrap_or_default(),
            spot_pairs: spot_pairs.unwrap_or_default(),
            pairs: median(&totals).unwrap_or_default(),
            pairs_range: [totals[0], totals[totals.len() - 1]],
            times_exact: median(&over_scenes(&|count, exact| {
                (total(exact) > 0.0).then(|| total(count) / total(exact))
            })),
            lights_per_pixel: median(&over_scenes(&|count, _| count.per_pixel)),
            missed_pairs: scenes.iter().map(|counts| counts[row].missed).sum(),
        }
    });
    rows.collect()
}

/// A test goes by the name of the first arm that uses it.
fn label(test: CullingTest) -> (&'static str, &'static str) {
    match test {
        CullingTest::Shipped => ("A0", "as A0fix, but the last slice takes every spot"),
        CullingTest::Cone => ("A0fix", "points: planes; spots: cone against the cell's sphere"),
        CullingTest::Boxes => ("UE", "range sphere against the cell's box; spots: cone plane too"),
        CullingTest::PlanesAndCone => ("A1", "planes; spots: cone too"),
        CullingTest::ConePlane => ("A2-cone", "planes; spots: cone and cone plane too"),
    }
}

fn median(sorted: &[f64]) -> Option<f64> {
    Some(sorted.get(sorted.len() / 2)?.midpoint(sorted[(sorted.len() - 1) / 2]))
}
