//! Counts, in one scene, the pairs that each culling test admits and the pairs that are really lit.

use glam::{DVec3, UVec2};
use rayon::prelude::*;

use crate::suites::lights::constants::CAP;
use crate::suites::lights::gbuffer;
use crate::suites::lights::grid::Grid;
use crate::suites::lights::oracle::criteria::{CellBounds, ViewLight};
use crate::suites::lights::oracle::reach::{self, Frustum};
use crate::suites::lights::oracle::reference::{self, Candidate};
use crate::suites::lights::oracle::{CullingTest, LightsOracle};

/// A cell is sampled for a spot at this many points on each axis, its faces included.
const SAMPLES_PER_AXIS: u32 = 7;

/// How many points and how many spots one cell has.
type CellTally = [usize; 2];
/// For each of [`CullingTest::ALL`], how many lit pairs it rejects.
type MissesByTest = [u64; CullingTest::ALL.len()];

/// The counts of one scene. All are capped as Format A is.
pub struct SceneCounts {
    /// What each of [`CullingTest::ALL`] admits.
    pub by_test: Vec<PairCount>,
    /// What is really lit.
    pub exact: PairCount,
}

/// The size of one set of pairs of a light and a cell.
pub struct PairCount {
    pub point_pairs: f64,
    pub spot_pairs: f64,
    /// The lights in the cell of the average pixel of the ground plane, if the camera sees that plane.
    pub lights_per_pixel: Option<f64>,
    /// The lit pairs that the set lacks.
    pub missed_pairs: u64,
}

impl PairCount {
    /// Sums the tally of each cell. `ground_pixels` says how many pixels of the ground plane fall in each.
    fn new(tallies: &[CellTally], ground_pixels: &[u64], missed_pairs: u64) -> Self {
        let mut point_pairs = 0;
        let mut spot_pairs = 0;
        let mut total_pixels = 0;
        let mut lights_shaded = 0;
        for (&[points, spots], &pixels) in tallies.iter().zip(ground_pixels) {
            point_pairs += points;
            spot_pairs += spots;
            total_pixels += pixels;
            lights_shaded += (points + spots) as u64 * pixels;
        }
        Self {
            point_pairs: point_pairs as f64,
            spot_pairs: spot_pairs as f64,
            lights_per_pixel: (total_pixels > 0).then(|| lights_shaded as f64 / total_pixels as f64),
            missed_pairs,
        }
    }

    pub fn total(&self) -> f64 {
        self.point_pairs + self.spot_pairs
    }
}

pub fn count_scene(oracle: &LightsOracle) -> SceneCounts {
    let ground_pixels = ground_pixels_by_cell(&oracle.grid);
    let (lit_tallies, misses) = tally_lit_pairs(oracle);

    let mut by_test = Vec::new();
    for (test, missed_pairs) in CullingTest::ALL.into_iter().zip(misses) {
        let tallies: Vec<CellTally> = reference::admitted(oracle, test)
            .iter()
            .map(|candidates| tally_passing(oracle, candidates))
            .collect();
        by_test.push(PairCount::new(&tallies, &ground_pixels, missed_pairs));
    }
    SceneCounts { by_test, exact: PairCount::new(&lit_tallies, &ground_pixels, 0) }
}

/// Counts the candidates of one cell that pass in f64, up to the cap.
fn tally_passing(oracle: &LightsOracle, candidates: &[Candidate]) -> CellTally {
    let passing = || candidates.iter().filter(|candidate| candidate.passes());
    let points = passing()
        .filter(|candidate| candidate.slot() < oracle.scene.point_count())
        .count();
    let spots = passing().count() - points;
    [points.min(CAP), spots.min(CAP)]
}

/// How many pixels of the ground plane fall in each cell.
fn ground_pixels_by_cell(grid: &Grid) -> Vec<u64> {
    let width = grid.resolution.width;
    let mut pixels = vec![0; grid.cell_count()];
    for (index, depth) in (0..).zip(gbuffer::depths(grid)) {
        if depth > 0.0 {
            let tile = UVec2::new(index % width, index / width) / grid.tile;
            let slice = grid.slice_at(depth.into());
            pixels[grid.cell_index(tile.extend(slice))] += 1;
        }
    }
    pixels
}

/// Counts the lights that really light each cell, and how many of those pairs each test rejects.
fn tally_lit_pairs(oracle: &LightsOracle) -> (Vec<CellTally>, MissesByTest) {
    let grid = &oracle.grid;
    let mut tallies = vec![[0; 2]; grid.cell_count()];
    let misses = tallies
        .par_chunks_mut(grid.tile_count())
        .zip(0..grid.size.z)
        .map(|(slice_tallies, slice)| tally_lit_pairs_in_slice(oracle, slice, slice_tallies))
        .reduce(MissesByTest::default, |left, right| std::array::from_fn(|test| left[test] + right[test]));
    (tallies, misses)
}

/// Fills in the tally of each tile in one slice, and returns how many of those pairs each test rejects.
fn tally_lit_pairs_in_slice(oracle: &LightsOracle, slice: u32, tallies: &mut [CellTally]) -> MissesByTest {
    let grid = &oracle.grid;
    let mut misses = MissesByTest::default();
    for light in &oracle.lights {
        for tile in reach::tiles_near(grid, slice, light.apex, light.reach) {
            let count = &mut tallies[grid.cell_index(tile.extend(0))][light.kind() as usize];
            if *count < CAP && illuminates_cell(grid, tile, slice, light) {
                *count += 1;
                let cell = CellBounds::spanning(grid, tile, tile + 1, slice);
                for (test_misses, test) in misses.iter_mut().zip(CullingTest::ALL) {
                    *test_misses += u64::from(test.clearance(&cell, light) < 0.0);
                }
            }
        }
    }
    misses
}

/// Whether a light lights any part of a cell. The answer is exact for a point. For a spot it samples the cell, so it
/// can miss a graze.
fn illuminates_cell(grid: &Grid, tile: UVec2, slice: u32, light: &ViewLight) -> bool {
    let near = grid.slice_depth(slice);
    let slice_end = grid.slice_depth(slice + 1);
    // The last slice has no end, so it is sampled only as far as the light reaches.
    let far = if slice_end.is_finite() { slice_end } else { near.max(light.apex.z + light.reach) };
    let frustum = Frustum::new(grid, tile, near, far);

    let is_sample_lit = |sample: u32| reach::illuminates_point(light, frustum.point(sample_shares(sample)));
    let is_within_reach = frustum.distance(light.apex) < light.reach;
    is_within_reach && (light.cone.is_none() || (0..SAMPLES_PER_AXIS.pow(3)).any(is_sample_lit))
}

/// The shares of a cell's width, height and depth at which the sample with this index lies.
fn sample_shares(sample: u32) -> DVec3 {
    let x = sample % SAMPLES_PER_AXIS;
    let y = sample / SAMPLES_PER_AXIS % SAMPLES_PER_AXIS;
    let z = sample / SAMPLES_PER_AXIS.pow(2);
    DVec3::new(x.into(), y.into(), z.into()) / f64::from(SAMPLES_PER_AXIS - 1)
}
