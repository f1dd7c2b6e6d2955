//! Bit equality with a stable CPU sort.

use std::collections::HashSet;

use rayon::prelude::*;

use super::input::{position_of, value_at};
use super::{ALL_PASSES, DIGIT_BITS, SENTINEL};
use crate::plan::{Mismatch, Outputs, POISON};

/// What an arm leaves after its keys and values: padding, or the poison that was there.
#[derive(Clone, Copy)]
pub struct Tail {
    pub word: u32,
    pub length: usize,
}

/// The right output.
pub struct Sorted {
    keys: Vec<u32>,
    values: Option<Vec<u32>>,
}

impl Sorted {
    /// A stable sort of `keys` by their lowest `passes` digits.
    pub fn of(keys: &[u32], passes: u32, has_values: bool) -> Self {
        let unsorted_bits = (ALL_PASSES - passes) * DIGIT_BITS;
        // With its position below it, no key equals another.
        let numbered = |(key, position): (&u32, u64)| u64::from(key << unsorted_bits) << u32::BITS | position;
        let mut order: Vec<_> = keys.iter().zip(0..).map(numbered).collect();
        order.par_sort_unstable();
        let positions = order.par_iter().map(|&numbered| numbered as u32);
        Self {
            keys: positions.clone().map(|position| keys[position as usize]).collect(),
            values: has_values.then(|| positions.map(value_at).collect()),
        }
    }

    pub fn check(&self, tail: Tail, outputs: &Outputs) -> Result<(), Mismatch> {
        self.check_keys(tail, outputs.words("keys"))?;
        self.values
            .as_ref()
            .map_or(Ok(()), |values| self.check_values(values, tail, outputs.words("values")))
    }

    fn check_keys(&self, tail: Tail, output: &[u32]) -> Result<(), Mismatch> {
        let keys = &self.keys;
        let Some(at) = first_fault(keys, tail, output)? else { return Ok(()) };
        let mut message = match output[at] {
            found if at >= keys.len() => format!("position {at}, after the last key, holds {found:#010x}"),
            POISON => format!("position {at} was never written"),
            found => format!("position {at} holds {found:#010x} where the CPU's sort has {:#010x}", keys[at]),
        };
        if tail.word == SENTINEL {
            let padding = &output[keys.len()..][..tail.length];
            let behind: HashSet<_> = padding.iter().filter(|&&word| word != SENTINEL).collect();
            let lost = keys.iter().filter(|key| behind.contains(key)).count();
            if lost > 0 {
                message += &format!("; {lost} of {} keys are lost behind the padding", keys.len());
            }
        }
        Err(Mismatch(message))
    }

    fn check_values(&self, values: &[u32], tail: Tail, output: &[u32]) -> Result<(), Mismatch> {
        let Some(at) = first_fault(values, tail, output)? else { return Ok(()) };
        let found = output[at];
        let Some(&right) = values.get(at) else {
            return Err(Mismatch(format!("position {at}, after the last value, holds {found:#010x}")));
        };
        let fault = match values.iter().position(|&value| value == found) {
            Some(owner) if owner > at && self.keys[owner] == self.keys[at] => format!(
                "the sort is not stable: at position {at}, the key from {} has overtaken its equal from {}",
                position_of(found),
                position_of(right)
            ),
            Some(_) => format!(
                "position {at} has the value of the key from {}, and should have that from {}",
                position_of(found),
                position_of(right)
            ),
            None if found == POISON => format!("the value at position {at} was never written"),
            None => format!("position {at} has the value {found:#010x}, which no key had"),
        };
        Err(Mismatch(format!("the keys are right, but {fault}")))
    }
}

/// Where `output` first differs from `expected` and then the tail.
fn first_fault(expected: &[u32], tail: Tail, output: &[u32]) -> Result<Option<usize>, Mismatch> {
    let length = expected.len() + tail.length;
    let Some(after) = output.get(expected.len()..length) else {
        return Err(Mismatch(format!("the output has {} words instead of {length}", output.len())));
    };
    let in_tail = || Some(expected.len() + after.iter().position(|&word| word != tail.word)?);
    Ok(first_difference(output, expected).or_else(in_tail))
}

/// Checks that two runs gave the same list of keys or values. `thing` names one.
pub fn same(thing: &str, left: &[u32], right: &[u32]) -> Result<(), Mismatch> {
    match first_difference(left, right) {
        Some(at) => Err(Mismatch(format!("{thing} {at} is {:#010x} against {:#010x}", left[at], right[at]))),
        None if left.len() != right.len() => {
            Err(Mismatch(format!("{} {thing}s against {}", left.len(), right.len())))
        }
        None => Ok(()),
    }
}

fn first_difference(left: &[u32], right: &[u32]) -> Option<usize> {
    left.iter().zip(right).position(|(left, right)| left != right)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PADDING: Tail = Tail { word: SENTINEL, length: 2 };

    fn check(keys: &[u32], passes: u32, output: &[u32]) -> Result<(), Mismatch> {
        Sorted::of(keys, passes, false).check_keys(PADDING, output)
    }

    #[test]
    fn a_partial_sort_must_be_stable() {
        let keys = [0x21, 0x30, 0x11];
        assert_eq!(check(&keys, 1, &[0x30, 0x21, 0x11, SENTINEL, SENTINEL]), Ok(()));
        assert!(check(&keys, 1, &[0x30, 0x11, 0x21, SENTINEL, SENTINEL]).is_err());
    }

    #[test]
    fn messages_name_the_fault() {
        let message = |output: &[u32]| check(&[2, 1], ALL_PASSES, output).unwrap_err().0;
        assert!(message(&[1, SENTINEL, SENTINEL, 2]).ends_with("1 of 2 keys are lost behind the padding"));
        assert_eq!(message(&[1, POISON, SENTINEL, SENTINEL]), "position 1 was never written");
        assert_eq!(message(&[1]), "the output has 1 words instead of 4");
    }

    #[test]
    fn each_fault_of_the_values_is_named() {
        let verdict = |values: [u32; 4]| {
            let lists = [("keys", vec![3, 7, 7, POISON]), ("values", values.into())];
            let by_name = lists.map(|(name, words)| (name.into(), words.into())).into();
            let tail = Tail { word: POISON, length: 1 };
            Sorted::of(&[7, 3, 7], ALL_PASSES, true).check(tail, &Outputs { by_name, poison: POISON })
        };
        let [a, b, c] = [0, 1, 2].map(value_at);
        assert_eq!(verdict([b, a, c, POISON]), Ok(()));
        for (values, phrase) in [
            ([b, c, a, POISON], "not stable: at position 1, the key from 2 has overtaken its equal from 0"),
            ([a, b, c, POISON], "position 0 has the value of the key from 0, and should have that from 1"),
            ([1, 0, 2, POISON], "which no key had"),
            ([b, a, POISON, POISON], "position 2 was never written"),
            ([b, a, c, c], "after the last value"),
        ] {
            assert!(verdict(values).unwrap_err().0.contains(phrase), "{:?}", verdict(values));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_flipped_bit_is_rejected(keys: Vec<u32>, at: prop::sample::Index, bit in 0..u32::BITS) {
            let mut output = [&keys[..], &[SENTINEL; 2]].concat();
            output.sort();
            prop_assert_eq!(check(&keys, ALL_PASSES, &output), Ok(()));
            let at = at.index(output.len());
            output[at] ^= 1_u32 << bit;
            prop_assert!(check(&keys, ALL_PASSES, &output).is_err());
        }

        #[test]
        fn values_go_as_in_the_standard_stable_sort(keys in prop::collection::vec(0..9_u32, 0..200)) {
            let mut pairs = Vec::from_iter(keys.iter().copied().zip((0..).map(value_at)));
            pairs.sort_by_key(|&(key, _)| key);
            let sorted = Sorted::of(&keys, ALL_PASSES, true);
            prop_assert_eq!((sorted.keys, sorted.values.unwrap()), pairs.into_iter().unzip());
        }
    }
}
