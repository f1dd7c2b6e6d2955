//! The input buffers that every arm of a case is given: the keys, and perhaps a value for each.

use super::SENTINEL;
use super::job::SortBuffers;
use crate::plan::{Contents, Draft, Init, ResourceShape};

/// The multiplier that scrambles a position into a value. It is odd, so the multiplication can be undone.
const MIXER: u32 = 0x9E37_79B1;
/// The inverse of [`MIXER`] modulo 2³².
const UNMIXER: u32 = 0x0E8B_2F51;

/// The value of the key that starts at this position. It looks random, so a sort must carry it and cannot make it up.
pub fn value_at(position: u32) -> u32 {
    let mixed = (!position).wrapping_mul(MIXER);
    (mixed ^ mixed >> 16).wrapping_mul(MIXER)
}

/// Undoes [`value_at`].
pub fn position_of(value: u32) -> u32 {
    let mixed = value.wrapping_mul(UNMIXER);
    !(mixed ^ mixed >> 16).wrapping_mul(UNMIXER)
}

/// The contents of a case's input buffers. Every plan of the case shares these bytes.
pub struct SortInput {
    pub count: u32,
    /// The number of keys that buffers and dispatches are sized for, which is at least `count`.
    pub capacity: u32,
    /// The keys, padded with the sentinel to [`padded_length`].
    keys: Contents,
    values: Option<Contents>,
}

impl SortInput {
    pub fn new(keys: &[u32], has_values: bool, capacity: Option<u32>) -> Self {
        let count = keys.len() as u32;
        let padding = vec![SENTINEL; (padded_length(count) - count) as usize];
        let keys = [keys, &padding].map(bytemuck::cast_slice::<_, u8>).concat().into();
        let make_values = move || (0..count).map(value_at).flat_map(u32::to_le_bytes).collect();
        Self {
            count,
            capacity: capacity.unwrap_or(count),
            keys,
            values: has_values.then(|| Contents::lazy(make_values)),
        }
    }

    pub fn has_values(&self) -> bool {
        self.values.is_some()
    }

    /// Adds the input buffers to a plan. Between the padding and the capacity they hold zeros, which would come
    /// first if an arm sorted them by mistake.
    pub fn add_to(&self, plan: &mut Draft) -> SortBuffers {
        let shape = ResourceShape::Buffer { bytes: u64::from(padded_length(self.capacity)) * 4 };
        let mut add_buffer = |name, contents: &Contents| plan.add(name, shape, Init::Data(contents.clone()));
        SortBuffers {
            keys: add_buffer("unsorted", &self.keys),
            values: self.values.as_ref().map(|values| add_buffer("unsorted_values", values)),
        }
    }
}

/// The number of words that `sort/rank` reads for `count` keys: a multiple of four, and at least four.
fn padded_length(count: u32) -> u32 {
    count.max(1).next_multiple_of(4)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_value_tells_its_position_and_uses_every_bit() {
        let positions = (0..crate::suites::sort::MAX_KEYS).step_by(4099);
        assert!(positions.clone().all(|position| position_of(value_at(position)) == position));
        for bit in 0..u32::BITS {
            let set = positions.clone().filter(|&position| value_at(position) >> bit & 1 == 1).count();
            assert!((1900..2200).contains(&set), "bit {bit}: {set}");
        }
    }
}
