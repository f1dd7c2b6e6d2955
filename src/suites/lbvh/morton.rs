//! Morton codes on the CPU, for the oracle and the generated scenes. From the most significant bit down, the bits
//! of a code halve the scene's box along x, y, z, x and so on.

use glam::Vec3;

use super::layout::Aabb;
use crate::suites::sort::{INDEX_BITS, MAX_INDEXED_COUNT};
use crate::{Error, Result};

/// The Morton encoding with codes of one length.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Morton {
    pub bits: u32,
}

impl Morton {
    /// Codes of 16 bits, which leave room in a 32-bit key for an index.
    pub const SHORT: Self = Self { bits: u32::BITS - INDEX_BITS };
    /// Codes of 10 bits for each axis.
    pub const LONG: Self = Self { bits: 30 };

    /// The encoding that a value of `--morton-bits` asks for.
    pub fn new(bits: u32) -> Result<Self> {
        let morton = Self { bits };
        if morton != Self::SHORT && morton != Self::LONG {
            return Err(Error::Input(format!("--morton-bits {bits}: give 16, 30 or 16,30")));
        }
        Ok(morton)
    }

    /// The encoding that a scene of `count` instances gets unless another is asked for.
    pub fn default_for(count: u32) -> Self {
        if count <= MAX_INDEXED_COUNT { Self::SHORT } else { Self::LONG }
    }

    /// Whether a key has room below its code for the index of any of `count` instances. If it has not, the indices
    /// are sorted as values.
    pub fn leaves_room_for_indices(self, count: u32) -> bool {
        self == Self::SHORT && count <= MAX_INDEXED_COUNT
    }

    /// The code of the point `centre` within the box `scene`.
    pub fn code(self, centre: Vec3, scene: &Aabb) -> u32 {
        let cells = [0, 1, 2].map(|axis| self.cell(centre[axis].into(), axis, scene));
        let mut code = 0;
        // A bit's rank is its place in the code, counted from the most significant.
        for rank in 0..self.bits {
            let axis = rank as usize % 3;
            let shift = self.axis_bits(axis) - 1 - rank / 3;
            code = 2 * code + (cells[axis] >> shift & 1);
        }
        code
    }

    /// Whether the cell of `code` holds `centre`, allowing for the rounding of f32 at the cell's boundaries.
    pub fn fits(self, code: u32, centre: Vec3, scene: &Aabb) -> bool {
        const ROUNDINGS: f32 = 8.0;
        let magnitude = scene.low.abs().max(scene.high.abs());
        let slack = (magnitude * f32::EPSILON + f32::MIN_POSITIVE) * ROUNDINGS;
        let fits_along = |axis: usize| {
            let coordinate = f64::from(centre[axis]);
            let lowest_cell = self.cell(coordinate - f64::from(slack[axis]), axis, scene);
            let highest_cell = self.cell(coordinate + f64::from(slack[axis]), axis, scene);
            (lowest_cell..=highest_cell).contains(&self.decode_cell(code, axis))
        };
        code >> self.bits == 0 && (0..3).all(fits_along)
    }

    /// The cell along one axis that a code names: every third bit of the code.
    fn decode_cell(self, code: u32, axis: usize) -> u32 {
        let mut cell = 0;
        for rank in (axis as u32..self.bits).step_by(3) {
            cell = 2 * cell + (code >> (self.bits - 1 - rank) & 1);
        }
        cell
    }

    /// How many bits of a code belong to one axis. Of 16 bits, x has 6, and y and z have 5 each.
    fn axis_bits(self, axis: usize) -> u32 {
        (self.bits - axis as u32).div_ceil(3)
    }

    /// The cell along one axis that holds a coordinate. A boundary belongs to the lower cell.
    fn cell(self, coordinate: f64, axis: usize, scene: &Aabb) -> u32 {
        let low = f64::from(scene.low[axis]);
        let high = f64::from(scene.high[axis]);
        let cell_count = 1 << self.axis_bits(axis);
        // A flat axis gives NaN or an infinity here, which the cast takes to one end.
        let in_cells = (coordinate - low) / (high - low) * f64::from(cell_count);
        (in_cells.ceil() as u32).clamp(1, cell_count) - 1
    }
}

#[cfg(test)]
mod tests {
    use glam::vec3;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::suites::lbvh::layout::NO_INSTANCE;

    const UNIT: Aabb = Aabb::new(Vec3::ZERO, Vec3::ONE, NO_INSTANCE);

    #[test]
    fn codes_interleave_x_y_z_from_the_top() {
        let codes = |morton: Morton| {
            [Vec3::X, Vec3::Y, Vec3::Z, vec3(0.5001, 0.0, 0.0)].map(|point| morton.code(point, &UNIT))
        };
        assert_eq!(codes(Morton::SHORT), [0x9249, 0x4924, 0x2492, 0x8000]);
        assert_eq!(codes(Morton::LONG), [0o44444_44444, 0o22222_22222, 0o11111_11111, 0o40000_00000]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_a_points_own_code_fits_it(point in [0.0..1.0_f32, 0.0..1.0, 0.0..1.0], bit in 0..u32::BITS) {
            for morton in [Morton::SHORT, Morton::LONG] {
                let code = morton.code(point.into(), &UNIT);
                prop_assert!(morton.fits(code, point.into(), &UNIT));
                prop_assert!(!morton.fits(code ^ 1 << bit, point.into(), &UNIT));
            }
        }
    }
}
