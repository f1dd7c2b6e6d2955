//! What the arms of a case are given: its keys, and perhaps values.

use super::SENTINEL;
use super::job::SortBuffers;
use crate::plan::{Contents, Draft, Init, ResourceShape};

// Odd, so that multiplying by them can be undone.
const MIXER: u32 = 0x9E37_79B1;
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

/// Every plan of the case shares these bytes.
pub struct SortInput {
    pub count: u32,
    pub capacity: u32,
    keys: Contents,
    values: Option<Contents>,
}

impl SortInput {
    pub fn new(keys: &[u32], has_values: bool, capacity: Option<u32>) -> Self {
        let count = keys.len() as u32;
        let padding = vec![SENTINEL; (in_quads(count) - count) as usize];
        let keys = [keys, &padding].map(bytemuck::cast_slice::<_, u8>).concat().into();
        let values = move || (0..count).map(value_at).flat_map(u32::to_le_bytes).collect();
        Self {
            count,
            capacity: capacity.unwrap_or(count),
            keys,
            values: has_values.then(|| Contents::later(values)),
        }
    }

    pub fn has_values(&self) -> bool {
        self.values.is_some()
    }

    /// Between the padding and the capacity lie zeros, which would come first if they were sorted.
    pub fn add_to(&self, plan: &mut Draft) -> SortBuffers {
        let shape = ResourceShape::Buffer { bytes: u64::from(in_quads(self.capacity)) * 4 };
        let mut list = |name, contents: &Contents| plan.add(name, shape, Init::Data(contents.clone()));
        SortBuffers {
            keys: list("unsorted", &self.keys),
            values: self.values.as_ref().map(|values| list("unsorted_values", values)),
        }
    }
}

/// The words that sort/rank reads: a whole number of quads, and at least one.
fn in_quads(count: u32) -> u32 {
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
