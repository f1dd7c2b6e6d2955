//! Morton codes. From the top, their bits halve the scene along x, y, z, x and so on.

use glam::Vec3;

use super::layout::Aabb;
use crate::suites::sort::{INDEX_BITS, MOST_INDEXED};
use crate::{Error, Result};

/// A length of code.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct Morton {
    pub bits: u32,
}

impl Morton {
    pub const SHORT: Self = Self { bits: u32::BITS - INDEX_BITS };
    pub const LONG: Self = Self { bits: 30 };

    pub fn new(bits: u32) -> Result<Self> {
        let known = [Self::SHORT, Self::LONG].into_iter().find(|known| known.bits == bits);
        known.ok_or_else(|| Error::Input(format!("--morton-bits {bits}: give 16, 30 or 16,30")))
    }

    /// What this many instances get unless another is asked for.
    pub fn usual(count: u32) -> Self {
        if count <= MOST_INDEXED { Self::SHORT } else { Self::LONG }
    }

    /// Whether each of this many indices fits in a key below its code. If not, they are sorted as values.
    pub fn has_room_for(self, count: u32) -> bool {
        self == Self::SHORT && count <= MOST_INDEXED
    }

    pub fn code(self, centre: Vec3, scene: &Aabb) -> u32 {
        let cells = [0, 1, 2].map(|axis| self.cell(centre[axis].into(), axis, scene));
        let bit = |rank: u32| {
            let axis = rank as usize % 3;
            cells[axis] >> (self.axis_bits(axis) - 1 - rank / 3) & 1
        };
        (0..self.bits).fold(0, |code, rank| 2 * code + bit(rank))
    }

    /// Whether the code's cell holds the centre, allowing for the rounding of f32 at its boundaries.
    pub fn fits(self, code: u32, centre: Vec3, scene: &Aabb) -> bool {
        const ROUNDINGS: f32 = 8.0;
        let slack = (scene.low.abs().max(scene.high.abs()) * f32::EPSILON + f32::MIN_POSITIVE) * ROUNDINGS;
        let fits_along = |axis: usize| {
            let ranks = (axis as u32..self.bits).step_by(3);
            let found = ranks.fold(0, |cell, rank| 2 * cell + (code >> (self.bits - 1 - rank) & 1));
            let nudged =
                |sign: f32| self.cell(f64::from(centre[axis]) + f64::from(sign * slack[axis]), axis, scene);
            (nudged(-1.0)..=nudged(1.0)).contains(&found)
        };
        code >> self.bits == 0 && (0..3).all(fits_along)
    }

    fn axis_bits(self, axis: usize) -> u32 {
        (self.bits - axis as u32).div_ceil(3)
    }

    /// The cell along one axis that holds a coordinate. A boundary belongs to the lower cell.
    fn cell(self, coordinate: f64, axis: usize, scene: &Aabb) -> u32 {
        let low = f64::from(scene.low[axis]);
        let high = f64::from(scene.high[axis]);
        let cells = 1 << self.axis_bits(axis);
        // A flat axis gives NaN or an infinity here, which the cast takes to one end.
        (((coordinate - low) / (high - low) * f64::from(cells)).ceil() as u32).clamp(1, cells) - 1
    }
}

#[cfg(test)]
mod tests {
    use glam::vec3;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::suites::lbvh::layout::NONE;

    const UNIT: Aabb = Aabb::new(Vec3::ZERO, Vec3::ONE, NONE);

    #[test]
    fn codes_interleave_x_y_z_from_the_top() {
        let codes = |morton: Morton| {
            [Vec3::X, Vec3::Y, Vec3::Z, vec3(0.5001, 0.0, 0.0)].map(|at| morton.code(at, &UNIT))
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
