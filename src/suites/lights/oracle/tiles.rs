//! Reads and checks Format B.

use std::ops::RangeInclusive;

use glam::UVec2;
use rayon::prelude::*;

use super::criteria::{CellBounds, ViewLight};
use super::{LightsOracle, reach};
use crate::plan::{Mismatch, Outputs};
use crate::results::Metrics;
use crate::suites::lights::constants::{BINS, DEPTH_STEPS, LEAST_RANGE};
use crate::suites::lights::layout::{self, ORDER_HEADER};

/// An order that holds each visible light once, with bins and masks of the right size.
pub struct DecodedTiles<'a> {
    /// The visible lights, by rank.
    ranked: Vec<ViewLight>,
    range: f64,
    bins: &'a [[u32; 2]],
    masks: &'a [u32],
    words: usize,
    tile_count: usize,
    /// For each slice, a mask of the ranks within any bin that it overlaps.
    slices: Vec<Vec<u32>>,
}

impl<'a> DecodedTiles<'a> {
    pub fn decode(oracle: &LightsOracle, outputs: &'a Outputs) -> Result<Self, Mismatch> {
        let order = outputs.words("order");
        let bins = outputs.words("bins").as_chunks().0;
        let masks = outputs.words("tiles");
        let count = oracle.lights.len();
        let tile_count = oracle.grid.tile_count();
        let words = count.div_ceil(32);
        if order.len() < ORDER_HEADER + count || bins.len() != BINS || masks.len() < tile_count * words {
            return Err(Mismatch("the order, the bins or the tiles are missing".into()));
        }
        if [order[0], order[1]] != [count as u32, words as u32] {
            return Err(Mismatch(format!(
                "the order counts {} lights and {} words a tile, not {count} and {words}",
                order[0], order[1]
            )));
        }
        let range = f64::from(f32::from_bits(order[2]));
        let [least, greatest] = [-1.0, 1.0].map(|side| {
            let ends = oracle
                .lights
                .iter()
                .map(|light| light.centre.z + light.radius + side * light.margin);
            ends.fold(LEAST_RANGE, f64::max).min(oracle.grid.far) * (1.0 + side * f64::from(f32::EPSILON))
        });
        if !(least..=greatest).contains(&range) {
            return Err(Mismatch(format!("the bins' range is {range}, not {:.4}", least.midpoint(greatest))));
        }

        let mut seen = vec![false; oracle.scene.lights().len()];
        let rank = |(rank, &entry): (usize, &u32)| {
            let light = layout::slot_of(&oracle.scene, entry).and_then(|slot| oracle.light(slot));
            light
                .filter(|light| !std::mem::replace(&mut seen[light.slot], true))
                .copied()
                .ok_or_else(|| {
                    Mismatch(format!(
                        "rank {rank} holds {entry:#x}, which is no visible light, or one already ranked"
                    ))
                })
        };
        let ranked = order[ORDER_HEADER..][..count]
            .iter()
            .enumerate()
            .map(rank)
            .collect::<Result<_, _>>()?;
        if let Some(bin) = bins
            .iter()
            .position(|&[least, greatest]| least <= greatest && greatest as usize >= count)
        {
            return Err(Mismatch(format!(
                "bin {bin} holds ranks {:?}, but there are {count} lights",
                bins[bin]
            )));
        }

        let mut tiles = Self { ranked, range, bins, masks, words, tile_count, slices: Vec::new() };
        let slice_mask = |slice| {
            let mut mask = vec![0; words];
            let overlapped =
                tiles.bin(oracle.grid.depth(slice))..=tiles.bin(oracle.grid.depth(slice + 1).next_down());
            for rank in overlapped.flat_map(|bin| tiles.ranks(bin)) {
                mask[rank / 32] |= 1 << (rank % 32);
            }
            mask
        };
        tiles.slices = (0..oracle.grid.size.z).map(slice_mask).collect();
        Ok(tiles)
    }

    /// The bin of a depth. The first and the last are unbounded.
    pub fn bin(&self, depth: f64) -> usize {
        self.step(depth, BINS)
    }

    fn step(&self, depth: f64, steps: usize) -> usize {
        ((depth / self.range * steps as f64) as usize).min(steps - 1)
    }

    fn ranks(&self, bin: usize) -> RangeInclusive<usize> {
        self.bins[bin][0] as usize..=self.bins[bin][1] as usize
    }

    fn mask(&self, tile: usize) -> &[u32] {
        &self.masks[tile * self.words..][..self.words]
    }

    /// A cell's mask of ranks.
    fn cell(&self, cell: usize) -> impl Iterator<Item = u32> {
        let slice = &self.slices[cell / self.tile_count];
        self.mask(cell % self.tile_count)
            .iter()
            .zip(slice)
            .map(|(tile, slice)| tile & slice)
    }

    pub fn slots(&self, cell: usize) -> impl Iterator<Item = usize> {
        set_bits(self.cell(cell)).map(|rank| self.ranked[rank].slot)
    }

    /// The lights that shading meets in a tile and a bin, nearest first.
    pub fn shaded(&self, tile: usize, bin: usize) -> impl Iterator<Item = &ViewLight> {
        self.ranks(bin)
            .filter(move |&rank| has_bit(self.mask(tile), rank))
            .map(|rank| &self.ranked[rank])
    }

    pub fn check(&self, oracle: &LightsOracle) -> Result<Metrics, Mismatch> {
        self.check_order(oracle)?;
        self.check_bins(oracle)?;
        self.check_nothing_lost(oracle)?;
        let rounded = self.check_masks(oracle)?;
        let cells = (0..oracle.grid.cell_count()).into_par_iter();
        let pairs: u64 = cells
            .map(|cell| u64::from(self.cell(cell).map(u32::count_ones).sum::<u32>()))
            .sum();
        let bits: u64 = self.masks[..self.tile_count * self.words]
            .iter()
            .map(|word| u64::from(word.count_ones()))
            .sum();
        let bytes = 4 * (ORDER_HEADER + self.ranked.len() + 2 * BINS + self.tile_count * self.words) as u64;
        let metrics =
            [("pairs", pairs), ("tile_bits", bits), ("output_bytes", bytes), ("rounded_pairs", rounded)];
        Ok(metrics.into_iter().map(|(name, count)| (name.into(), count as f64)).collect())
    }

    /// There must be a rounding of each depth, within its margin, under which the keys ascend.
    fn check_order(&self, oracle: &LightsOracle) -> Result<(), Mismatch> {
        let mut least_step = 0;
        for (rank, light) in self.ranked.iter().enumerate() {
            let before = &self.ranked[rank.saturating_sub(1)];
            let [low, high] =
                [-1.0, 1.0].map(|side| self.step(light.centre.z + side * light.margin, DEPTH_STEPS));
            least_step = low.max(least_step + usize::from(light.slot < before.slot));
            if least_step > high {
                let [light, before] = [light, before].map(|light| oracle.scene.describe(light.slot));
                return Err(Mismatch(format!("rank {rank} is {light}, which should come before {before}")));
            }
        }
        Ok(())
    }

    fn check_bins(&self, oracle: &LightsOracle) -> Result<(), Mismatch> {
        // The bins that a bound touches, when it is shrunk or grown by its margin.
        let touched = |light: &ViewLight, side: f64| {
            let radius = light.radius + side * light.margin;
            let end = if light.centre.z + radius > 0.0 { self.bin(light.centre.z + radius) + 1 } else { 0 };
            self.bin(light.centre.z - radius)..end
        };
        let wrong = |bin: usize, rank: usize, problem: &str| {
            let light = oracle.scene.describe(self.ranked[rank].slot);
            Mismatch(format!(
                "bin {bin} holds ranks {:?}, but rank {rank} ({light}) {problem}",
                self.bins[bin]
            ))
        };
        for (rank, light) in self.ranked.iter().enumerate() {
            if let Some(bin) = touched(light, -1.0).find(|&bin| !self.ranks(bin).contains(&rank)) {
                return Err(wrong(bin, rank, "touches it"));
            }
        }
        for bin in (0..BINS).filter(|&bin| !self.ranks(bin).is_empty()) {
            let ends = self.bins[bin].map(|rank| rank as usize);
            if let Some(&rank) = ends.iter().find(|&&rank| !touched(&self.ranked[rank], 1.0).contains(&bin)) {
                return Err(wrong(bin, rank, "does not touch it"));
            }
        }
        Ok(())
    }

    fn check_nothing_lost(&self, oracle: &LightsOracle) -> Result<(), Mismatch> {
        let grid = &oracle.grid;
        let lost = self.ranked.par_iter().enumerate().find_map_first(|(rank, light)| {
            let slices = grid.slice(light.apex.z - light.reach)..=grid.slice(light.apex.z + light.reach);
            slices.into_iter().find_map(|slice| {
                let in_slice = has_bit(&self.slices[slice as usize], rank);
                let lacks = |tile: UVec2| !(in_slice && has_bit(self.mask(grid.index(tile.extend(0))), rank));
                let mut found = Vec::new();
                reach::find(grid, slice, light, lacks, &mut found);
                found.first().map(|tile| (grid.index(tile.extend(slice)), light.slot))
            })
        });
        lost.map_or(Ok(()), |(cell, slot)| {
            Err(Mismatch(format!(
                "{} lacks {}, which reaches it",
                grid.describe(cell),
                oracle.scene.describe(slot)
            )))
        })
    }

    /// The side planes separate by axis, so a tile's mask is its column's and its row's together.
    /// Returns how many bits went the other way than in f64, within the margin.
    fn check_masks(&self, oracle: &LightsOracle) -> Result<u64, Mismatch> {
        let grid = &oracle.grid;
        // For each column or row: the ranks that may pass, that do in f64, and that must.
        let [columns, rows] = [0, 1].map(|axis| {
            let line = |line| {
                let cell = CellBounds::spanning(grid, UVec2::splat(line), UVec2::splat(line + 1), 0);
                let mut masks = vec![[0u32; 3]; self.words];
                for (rank, light) in self.ranked.iter().enumerate() {
                    let clearance = cell.sides(light)[axis];
                    for (mask, threshold) in masks[rank / 32].iter_mut().zip([-1.0, 0.0, 1.0]) {
                        *mask |= u32::from(clearance > threshold) << (rank % 32);
                    }
                }
                masks
            };
            (0..grid.size[axis]).into_par_iter().map(line).collect::<Vec<_>>()
        });
        let mut rounded = 0;
        for tile in 0..self.tile_count {
            let x = tile % columns.len();
            let y = tile / columns.len();
            for (word, &bits) in self.mask(tile).iter().enumerate() {
                let [may, does, must] = [0, 1, 2].map(|level| columns[x][word][level] & rows[y][word][level]);
                let wrong = (bits & !may) | (must & !bits);
                if wrong != 0 {
                    let rank = 32 * word + wrong.trailing_zeros() as usize;
                    let light = self
                        .ranked
                        .get(rank)
                        .map_or("no light".into(), |light| oracle.scene.describe(light.slot));
                    let state = if has_bit(self.mask(tile), rank) { "set" } else { "clear" };
                    return Err(Mismatch(format!(
                        "tile {tile} (column {x}, row {y}) wrongly has the bit of rank {rank} ({light}) {state}"
                    )));
                }
                rounded += u64::from((bits ^ does).count_ones());
            }
        }
        Ok(rounded)
    }
}

fn has_bit(words: &[u32], bit: usize) -> bool {
    words[bit / 32] >> (bit % 32) & 1 == 1
}

fn set_bits(words: impl Iterator<Item = u32>) -> impl Iterator<Item = usize> {
    let words = words.enumerate().filter(|&(_, bits)| bits != 0);
    words.flat_map(|(word, bits)| {
        (0..32).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| 32 * word + bit)
    })
}
