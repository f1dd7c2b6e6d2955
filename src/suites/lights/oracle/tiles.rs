//! Reads and checks an output in Format B: the lights ranked by depth, a range of ranks for each depth bin, and a mask
//! of ranks for each tile.

use std::ops::{Range, RangeInclusive};

use glam::UVec2;
use rayon::prelude::*;

use super::criteria::{CellBounds, ViewLight};
use super::{LightsOracle, reach};
use crate::plan::{Mismatch, Outputs};
use crate::results::Metrics;
use crate::suites::lights::constants::{BINS, DEPTH_STEPS, LEAST_RANGE};
use crate::suites::lights::grid::Grid;
use crate::suites::lights::layout::{self, ORDER_HEADER};

/// An output in Format B that ranks each visible light once, and whose bins and masks have the right sizes.
pub struct DecodedTiles<'a> {
    /// The visible lights, by rank.
    ranked: Vec<ViewLight>,
    /// The bins divide the depths from 0 to this one evenly.
    depth_range: f64,
    /// The least and the greatest rank in each bin. In an empty bin, the least is the greater.
    bins: &'a [[u32; 2]],
    /// Each tile's mask, with a bit for each rank.
    masks: &'a [u32],
    words_per_mask: usize,
    tile_count: usize,
    /// For each slice, a mask of the ranks within any bin that the slice overlaps.
    slice_masks: Vec<Vec<u32>>,
}

/// For 32 ranks, which of them pass the side planes of one column or one row.
#[derive(Clone, Copy, Default)]
struct ExpectedWord {
    /// The ranks that pass, or fail by less than the rounding margin.
    may_pass: u32,
    passes_in_f64: u32,
    /// The ranks that pass by more than the margin.
    must_pass: u32,
}

impl<'a> DecodedTiles<'a> {
    /// Checks the structure of an output.
    pub fn decode(oracle: &LightsOracle, outputs: &'a Outputs) -> Result<Self, Mismatch> {
        let order = outputs.words("order");
        let (bins, _) = outputs.words("bins").as_chunks();
        let masks = outputs.words("tiles");
        let count = oracle.lights.len();
        let tile_count = oracle.grid.tile_count();
        let words_per_mask = count.div_ceil(32);
        if order.len() < ORDER_HEADER + count
            || bins.len() != BINS
            || masks.len() < tile_count * words_per_mask
        {
            return Err(Mismatch("the order, the bins or the tiles are missing".into()));
        }

        let stored_count = order[0];
        let stored_words = order[1];
        if stored_count != count as u32 || stored_words != words_per_mask as u32 {
            return Err(Mismatch(format!(
                "the order counts {stored_count} lights and {stored_words} words a tile, not {count} and \
                 {words_per_mask}"
            )));
        }
        let depth_range = f64::from(f32::from_bits(order[2]));
        check_depth_range(oracle, depth_range)?;
        let ranked = decode_ranks(oracle, &order[ORDER_HEADER..][..count])?;

        let has_unknown_rank =
            |&[least, greatest]: &[u32; 2]| least <= greatest && greatest as usize >= count;
        if let Some(bin) = bins.iter().position(has_unknown_rank) {
            return Err(Mismatch(format!(
                "bin {bin} holds ranks {:?}, but there are {count} lights",
                bins[bin]
            )));
        }

        let mut tiles =
            Self { ranked, depth_range, bins, masks, words_per_mask, tile_count, slice_masks: Vec::new() };
        tiles.slice_masks = (0..oracle.grid.size.z)
            .map(|slice| tiles.slice_mask(&oracle.grid, slice))
            .collect();
        Ok(tiles)
    }

    /// Computes the mask of the ranks within any bin that a slice overlaps.
    fn slice_mask(&self, grid: &Grid, slice: u32) -> Vec<u32> {
        let first_bin = self.bin_at(grid.slice_depth(slice));
        let last_bin = self.bin_at(grid.slice_depth(slice + 1).next_down());
        let mut mask = vec![0; self.words_per_mask];
        for rank in (first_bin..=last_bin).flat_map(|bin| self.ranks_in_bin(bin)) {
            mask[rank / 32] |= 1 << (rank % 32);
        }
        mask
    }

    /// The bin that holds a depth. The first bin and the last are unbounded.
    pub fn bin_at(&self, depth: f64) -> usize {
        self.quantize(depth, BINS)
    }

    /// Which of `steps` equal parts of the depth range holds a depth. A depth outside the range gets the nearest part.
    fn quantize(&self, depth: f64, steps: usize) -> usize {
        ((depth / self.depth_range * steps as f64) as usize).min(steps - 1)
    }

    fn ranks_in_bin(&self, bin: usize) -> RangeInclusive<usize> {
        let [least, greatest] = self.bins[bin];
        least as usize..=greatest as usize
    }

    fn tile_mask(&self, tile: usize) -> &[u32] {
        &self.masks[tile * self.words_per_mask..][..self.words_per_mask]
    }

    /// The words of a cell's mask of ranks: those of its tile ANDed with those of its slice.
    fn cell_mask(&self, cell: usize) -> impl Iterator<Item = u32> {
        let tile_mask = self.tile_mask(cell % self.tile_count);
        let slice_mask = &self.slice_masks[cell / self.tile_count];
        tile_mask
            .iter()
            .zip(slice_mask)
            .map(|(tile_word, slice_word)| tile_word & slice_word)
    }

    /// The slots of a cell's lights, by rank.
    pub fn slots(&self, cell: usize) -> impl Iterator<Item = usize> {
        set_bits(self.cell_mask(cell)).map(|rank| self.ranked[rank].slot)
    }

    /// The lights that the shading pass loops over for a pixel in this tile and bin, nearest first.
    pub fn lights_to_shade(&self, tile: usize, bin: usize) -> impl Iterator<Item = &ViewLight> {
        self.ranks_in_bin(bin)
            .filter(move |&rank| has_bit(self.tile_mask(tile), rank))
            .map(|rank| &self.ranked[rank])
    }

    /// Checks the order, the bins and the masks, and returns the output's metrics.
    pub fn check(&self, oracle: &LightsOracle) -> Result<Metrics, Mismatch> {
        self.check_order(oracle)?;
        self.check_bins(oracle)?;
        self.check_nothing_lost(oracle)?;
        let rounded_pairs = self.check_masks(oracle)?;

        let pairs_in_cell = |cell| u64::from(self.cell_mask(cell).map(u32::count_ones).sum::<u32>());
        let pairs: u64 = (0..oracle.grid.cell_count()).into_par_iter().map(pairs_in_cell).sum();
        let mask_words = self.tile_count * self.words_per_mask;
        let tile_bits: u64 = self.masks[..mask_words].iter().map(|word| u64::from(word.count_ones())).sum();
        let output_words = ORDER_HEADER + self.ranked.len() + 2 * BINS + mask_words;
        let counts = [
            ("pairs", pairs),
            ("tile_bits", tile_bits),
            ("output_bytes", 4 * output_words as u64),
            ("rounded_pairs", rounded_pairs),
        ];
        Ok(counts.into_iter().map(|(name, count)| (name.into(), count as f64)).collect())
    }

    /// Checks that the lights are ranked by quantized depth, and then by slot. Each depth may round either way within
    /// its margin, so the check gives each light the least step that keeps the order, and fails if that is too great.
    fn check_order(&self, oracle: &LightsOracle) -> Result<(), Mismatch> {
        let mut least_step = 0;
        for (rank, light) in self.ranked.iter().enumerate() {
            let previous = &self.ranked[rank.saturating_sub(1)];
            // Within one step the slots ascend, so a smaller slot must be in a later step.
            if light.slot < previous.slot {
                least_step += 1;
            }
            let nearest_step = self.quantize(light.centre.z - light.margin, DEPTH_STEPS);
            let farthest_step = self.quantize(light.centre.z + light.margin, DEPTH_STEPS);
            least_step = least_step.max(nearest_step);
            if least_step > farthest_step {
                return Err(Mismatch(format!(
                    "rank {rank} is {}, which should come before {}",
                    oracle.scene.identify(light.slot),
                    oracle.scene.identify(previous.slot)
                )));
            }
        }
        Ok(())
    }

    /// The bins that a light's bound touches, once `growth` is added to its radius. A bound that is wholly behind the
    /// eye touches none.
    fn bins_touched(&self, light: &ViewLight, growth: f64) -> Range<usize> {
        let radius = light.radius + growth;
        let far_side = light.centre.z + radius;
        let end = if far_side > 0.0 { self.bin_at(far_side) + 1 } else { 0 };
        self.bin_at(light.centre.z - radius)..end
    }

    /// Checks that each bin's range holds every light that surely touches the bin, and that the lights at both ends
    /// of the range may touch it.
    fn check_bins(&self, oracle: &LightsOracle) -> Result<(), Mismatch> {
        let wrong_bin = |bin: usize, rank: usize, problem: &str| {
            let light = oracle.scene.identify(self.ranked[rank].slot);
            Mismatch(format!(
                "bin {bin} holds ranks {:?}, but rank {rank} ({light}) {problem}",
                self.bins[bin]
            ))
        };
        for (rank, light) in self.ranked.iter().enumerate() {
            for bin in self.bins_touched(light, -light.margin) {
                if !self.ranks_in_bin(bin).contains(&rank) {
                    return Err(wrong_bin(bin, rank, "touches it"));
                }
            }
        }
        for bin in (0..BINS).filter(|&bin| !self.ranks_in_bin(bin).is_empty()) {
            for rank in self.bins[bin].map(|rank| rank as usize) {
                let light = &self.ranked[rank];
                if !self.bins_touched(light, light.margin).contains(&bin) {
                    return Err(wrong_bin(bin, rank, "does not touch it"));
                }
            }
        }
        Ok(())
    }

    /// Checks that every cell holds each light that is known to reach it.
    fn check_nothing_lost(&self, oracle: &LightsOracle) -> Result<(), Mismatch> {
        let grid = &oracle.grid;
        let first_loss = (0..self.ranked.len())
            .into_par_iter()
            .find_map_first(|rank| Some((rank, self.first_cell_that_loses(grid, rank)?)));
        match first_loss {
            None => Ok(()),
            Some((rank, cell)) => Err(Mismatch(format!(
                "{} lacks {}, which reaches it",
                grid.describe_cell(cell),
                oracle.scene.identify(self.ranked[rank].slot)
            ))),
        }
    }

    /// The first cell that the light of this rank reaches, and whose mask lacks that rank.
    fn first_cell_that_loses(&self, grid: &Grid, rank: usize) -> Option<usize> {
        let light = &self.ranked[rank];
        let first_slice = grid.slice_at(light.apex.z - light.reach);
        let last_slice = grid.slice_at(light.apex.z + light.reach);
        let mut losing_tiles = Vec::new();
        for slice in first_slice..=last_slice {
            let is_in_slice = has_bit(&self.slice_masks[slice as usize], rank);
            let lacks_light =
                |tile: UVec2| !is_in_slice || !has_bit(self.tile_mask(grid.cell_index(tile.extend(0))), rank);
            reach::find_reached_tiles(grid, slice, light, lacks_light, &mut losing_tiles);
            if let Some(tile) = losing_tiles.first() {
                return Some(grid.cell_index(tile.extend(slice)));
            }
        }
        None
    }

    /// Checks each bit of each tile's mask against the side planes, and returns how many bits went the other way than
    /// in f64, within the margin. The side planes separate by axis, so a tile's mask is its column's AND its row's.
    fn check_masks(&self, oracle: &LightsOracle) -> Result<u64, Mismatch> {
        let columns = self.expected_line_masks(&oracle.grid, 0);
        let rows = self.expected_line_masks(&oracle.grid, 1);
        let mut rounded_bits = 0;
        for tile in 0..self.tile_count {
            let x = tile % columns.len();
            let y = tile / columns.len();
            for (word, &bits) in self.tile_mask(tile).iter().enumerate() {
                let column = columns[x][word];
                let row = rows[y][word];
                let wrongly_set = bits & !(column.may_pass & row.may_pass);
                let wrongly_clear = !bits & column.must_pass & row.must_pass;
                let wrong_bits = wrongly_set | wrongly_clear;
                if wrong_bits != 0 {
                    let rank = 32 * word + wrong_bits.trailing_zeros() as usize;
                    let light = match self.ranked.get(rank) {
                        Some(light) => oracle.scene.identify(light.slot).to_string(),
                        None => "no light".into(),
                    };
                    let state = if has_bit(self.tile_mask(tile), rank) { "set" } else { "clear" };
                    return Err(Mismatch(format!(
                        "tile {tile} (column {x}, row {y}) wrongly has the bit of rank {rank} ({light}) {state}"
                    )));
                }
                let exact_bits = column.passes_in_f64 & row.passes_in_f64;
                rounded_bits += u64::from((bits ^ exact_bits).count_ones());
            }
        }
        Ok(rounded_bits)
    }

    /// Computes the expected mask of each column, for `axis` 0, or of each row, for `axis` 1.
    fn expected_line_masks(&self, grid: &Grid, axis: usize) -> Vec<Vec<ExpectedWord>> {
        let mask_of_line = |line: u32| {
            // This tile on the diagonal has the side planes of both the column and the row of that number.
            let bounds = CellBounds::spanning(grid, UVec2::splat(line), UVec2::splat(line + 1), 0);
            let mut mask = vec![ExpectedWord::default(); self.words_per_mask];
            for (rank, light) in self.ranked.iter().enumerate() {
                let clearance = bounds.side_clearances(light)[axis];
                let word = &mut mask[rank / 32];
                word.may_pass |= u32::from(clearance > -1.0) << (rank % 32);
                word.passes_in_f64 |= u32::from(clearance > 0.0) << (rank % 32);
                word.must_pass |= u32::from(clearance > 1.0) << (rank % 32);
            }
            mask
        };
        (0..grid.size[axis]).into_par_iter().map(mask_of_line).collect()
    }
}

/// Checks that the bins' range is the greatest depth of any visible bound, or `far` if that is less.
fn check_depth_range(oracle: &LightsOracle, range: f64) -> Result<(), Mismatch> {
    // The range when every rounding goes down, for a `sign` of −1, or up, for 1.
    let rounded_range = |sign: f64| {
        let far_sides = oracle
            .lights
            .iter()
            .map(|light| light.centre.z + light.radius + sign * light.margin);
        let farthest = far_sides.fold(LEAST_RANGE, f64::max);
        farthest.min(oracle.grid.far) * (1.0 + sign * f64::from(f32::EPSILON))
    };
    let least = rounded_range(-1.0);
    let greatest = rounded_range(1.0);
    if !(least..=greatest).contains(&range) {
        return Err(Mismatch(format!("the bins' range is {range}, not {:.4}", least.midpoint(greatest))));
    }
    Ok(())
}

/// Looks up the light of each entry of `order`, and checks that each is visible and comes only once.
fn decode_ranks(oracle: &LightsOracle, entries: &[u32]) -> Result<Vec<ViewLight>, Mismatch> {
    let mut is_ranked = vec![false; oracle.scene.lights().len()];
    let mut ranked = Vec::with_capacity(entries.len());
    for (rank, &entry) in entries.iter().enumerate() {
        let light = layout::slot_of(&oracle.scene, entry).and_then(|slot| oracle.visible_light(slot));
        let Some(light) = light.filter(|light| !is_ranked[light.slot]) else {
            return Err(Mismatch(format!(
                "rank {rank} holds {entry:#x}, which is no visible light, or one already ranked"
            )));
        };
        is_ranked[light.slot] = true;
        ranked.push(*light);
    }
    Ok(ranked)
}

fn has_bit(words: &[u32], bit: usize) -> bool {
    words[bit / 32] >> (bit % 32) & 1 == 1
}

/// The index of each set bit in a mask, in ascending order.
fn set_bits(words: impl Iterator<Item = u32>) -> impl Iterator<Item = usize> {
    let words = words.enumerate().filter(|&(_, bits)| bits != 0);
    words.flat_map(|(word, bits)| {
        (0..32).filter(move |bit| bits >> bit & 1 == 1).map(move |bit| 32 * word + bit)
    })
}
