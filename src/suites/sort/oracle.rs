//! Bit equality with a CPU sort.

use std::collections::HashSet;

use super::{ALL_PASSES, DIGIT_BITS, SENTINEL};
use crate::plan::{Mismatch, POISON};

/// What an arm leaves after its keys: padding, or the poison that was there.
#[derive(Clone, Copy)]
pub struct Tail {
    pub word: u32,
    pub length: usize,
}

/// Checks `output` against a stable sort of `keys` by their lowest `passes` digits.
pub fn check(keys: &[u32], passes: u32, tail: Tail, output: &[u32]) -> Result<(), Mismatch> {
    let mut expected = keys.to_vec();
    expected.sort_by_key(|key| key << ((ALL_PASSES - passes) * DIGIT_BITS));
    expected.resize(keys.len() + tail.length, tail.word);
    let Some(output) = output.get(..expected.len()) else {
        return Err(Mismatch(format!("the output has {} words instead of {}", output.len(), expected.len())));
    };
    let Some(at) = first_difference(output, &expected) else { return Ok(()) };

    let mut message = match output[at] {
        _ if at >= keys.len() => format!("position {at}, after the last key, holds {:#010x}", output[at]),
        POISON => format!("position {at} was never written"),
        found => format!("position {at} holds {found:#010x} where the CPU's sort has {:#010x}", expected[at]),
    };
    let behind: HashSet<_> = output[keys.len()..].iter().filter(|&&word| word != SENTINEL).collect();
    let lost = keys.iter().filter(|key| behind.contains(key)).count();
    if tail.word == SENTINEL && lost > 0 {
        message += &format!("; {lost} of {} keys are lost behind the padding", keys.len());
    }
    Err(Mismatch(message))
}

/// Checks that two runs gave the same keys.
pub fn same_keys(left: &[u32], right: &[u32]) -> Result<(), Mismatch> {
    match first_difference(left, right) {
        Some(at) => Err(Mismatch(format!("key {at} is {:#010x} against {:#010x}", left[at], right[at]))),
        None if left.len() != right.len() => {
            Err(Mismatch(format!("{} keys against {}", left.len(), right.len())))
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

    #[test]
    fn a_partial_sort_must_be_stable() {
        let keys = [0x21, 0x30, 0x11];
        assert_eq!(check(&keys, 1, PADDING, &[0x30, 0x21, 0x11, SENTINEL, SENTINEL]), Ok(()));
        assert!(check(&keys, 1, PADDING, &[0x30, 0x11, 0x21, SENTINEL, SENTINEL]).is_err());
    }

    #[test]
    fn messages_name_the_fault() {
        let message = |output: &[u32]| check(&[2, 1], ALL_PASSES, PADDING, output).unwrap_err().0;
        assert!(message(&[1, SENTINEL, SENTINEL, 2]).ends_with("1 of 2 keys are lost behind the padding"));
        assert_eq!(message(&[1, POISON, SENTINEL, SENTINEL]), "position 1 was never written");
        assert_eq!(message(&[1]), "the output has 1 words instead of 4");
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn any_flipped_bit_is_rejected(keys: Vec<u32>, at: prop::sample::Index, bit in 0..u32::BITS) {
            let mut output = [&keys[..], &[SENTINEL; 2]].concat();
            output.sort();
            prop_assert_eq!(check(&keys, ALL_PASSES, PADDING, &output), Ok(()));
            let at = at.index(output.len());
            output[at] ^= 1_u32 << bit;
            prop_assert!(check(&keys, ALL_PASSES, PADDING, &output).is_err());
        }
    }
}
