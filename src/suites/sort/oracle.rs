//! The sort suite's oracle: an arm's output must equal that of a stable sort on the CPU, bit for bit.

use std::collections::HashSet;

use rayon::prelude::*;

use super::input::{position_of, value_at};
use super::{ALL_PASSES, GROUP_DIGIT_BITS, SENTINEL};
use crate::plan::{Mismatch, Outputs, POISON};

/// The words that must follow an arm's keys and values: its padding, or the poison that was there before it ran.
#[derive(Clone, Copy)]
pub struct ExpectedTail {
    pub word: u32,
    pub length: usize,
}

/// The right output of a case.
pub struct ExpectedSort {
    keys: Vec<u32>,
    values: Option<Vec<u32>>,
}

impl ExpectedSort {
    /// Sorts `keys` stably by their lowest `passes` digits.
    pub fn new(keys: &[u32], passes: u32, has_values: bool) -> Self {
        let ignored_high_bits = (ALL_PASSES - passes) * GROUP_DIGIT_BITS;
        // With its position below it, no key equals another, so an unstable sort gives the stable order.
        let with_position =
            |(key, position): (&u32, u64)| u64::from(key << ignored_high_bits) << u32::BITS | position;
        let mut order: Vec<u64> = keys.iter().zip(0..).map(with_position).collect();
        order.par_sort_unstable();

        let positions = order.par_iter().map(|&key_and_position| key_and_position as u32);
        Self {
            keys: positions.clone().map(|position| keys[position as usize]).collect(),
            values: has_values.then(|| positions.map(value_at).collect()),
        }
    }

    /// Checks an arm's keys, and then its values if the case has any.
    pub fn check(&self, tail: ExpectedTail, outputs: &Outputs) -> Result<(), Mismatch> {
        self.check_keys(tail, outputs.words("keys"))?;
        if let Some(values) = &self.values {
            self.check_values(values, tail, outputs.words("values"))?;
        }
        Ok(())
    }

    fn check_keys(&self, tail: ExpectedTail, output: &[u32]) -> Result<(), Mismatch> {
        let keys = &self.keys;
        let Some(position) = first_wrong_position(keys, tail, output)? else { return Ok(()) };
        let found = output[position];
        let mut message = match keys.get(position) {
            None => format!("position {position}, after the last key, holds {found:#010x}"),
            Some(_) if found == POISON => format!("position {position} was never written"),
            Some(expected) => {
                format!("position {position} holds {found:#010x} where the CPU's sort has {expected:#010x}")
            }
        };

        // A radix sort that is not stable shuffles the highest keys into the padding.
        if tail.word == SENTINEL {
            let padding = &output[keys.len()..][..tail.length];
            let in_padding: HashSet<_> = padding.iter().filter(|&&word| word != SENTINEL).collect();
            let lost = keys.iter().filter(|key| in_padding.contains(key)).count();
            if lost > 0 {
                message += &format!("; {lost} of {} keys are lost behind the padding", keys.len());
            }
        }
        Err(Mismatch(message))
    }

    /// Checks the values, given that the keys are right.
    fn check_values(&self, values: &[u32], tail: ExpectedTail, output: &[u32]) -> Result<(), Mismatch> {
        let Some(position) = first_wrong_position(values, tail, output)? else { return Ok(()) };
        let found = output[position];
        let Some(&expected) = values.get(position) else {
            return Err(Mismatch(format!("position {position}, after the last value, holds {found:#010x}")));
        };

        let belongs_at = values.iter().position(|&value| value == found);
        let fault = match belongs_at {
            Some(other) if other > position && self.keys[other] == self.keys[position] => format!(
                "the sort is not stable: at position {position}, the key from {} has overtaken its equal from {}",
                position_of(found),
                position_of(expected)
            ),
            Some(_) => format!(
                "position {position} has the value of the key from {}, and should have that from {}",
                position_of(found),
                position_of(expected)
            ),
            None if found == POISON => format!("the value at position {position} was never written"),
            None => format!("position {position} has the value {found:#010x}, which no key had"),
        };
        Err(Mismatch(format!("the keys are right, but {fault}")))
    }
}

/// The first position at which `output` differs from `expected` followed by `tail`. It fails if `output` is too short.
fn first_wrong_position(
    expected: &[u32],
    tail: ExpectedTail,
    output: &[u32],
) -> Result<Option<usize>, Mismatch> {
    let length = expected.len() + tail.length;
    let Some(output_tail) = output.get(expected.len()..length) else {
        return Err(Mismatch(format!("the output has {} words instead of {length}", output.len())));
    };
    if let Some(position) = first_difference(output, expected) {
        return Ok(Some(position));
    }
    let offset_in_tail = output_tail.iter().position(|&word| word != tail.word);
    Ok(offset_in_tail.map(|offset| expected.len() + offset))
}

/// Checks that two runs gave the same list. `noun` is what the message calls an element: "key" or "value".
pub fn check_same(noun: &str, left: &[u32], right: &[u32]) -> Result<(), Mismatch> {
    if let Some(index) = first_difference(left, right) {
        return Err(Mismatch(format!(
            "{noun} {index} is {:#010x} against {:#010x}",
            left[index], right[index]
        )));
    }
    if left.len() != right.len() {
        return Err(Mismatch(format!("{} {noun}s against {}", left.len(), right.len())));
    }
    Ok(())
}

fn first_difference(left: &[u32], right: &[u32]) -> Option<usize> {
    left.iter().zip(right).position(|(left, right)| left != right)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    const PADDING: ExpectedTail = ExpectedTail { word: SENTINEL, length: 2 };

    fn check(keys: &[u32], passes: u32, output: &[u32]) -> Result<(), Mismatch> {
        ExpectedSort::new(keys, passes, false).check_keys(PADDING, output)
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
            let tail = ExpectedTail { word: POISON, length: 1 };
            ExpectedSort::new(&[7, 3, 7], ALL_PASSES, true).check(tail, &Outputs { by_name, poison: POISON })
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
            let mut pairs: Vec<_> = keys.iter().copied().zip((0..).map(value_at)).collect();
            pairs.sort_by_key(|&(key, _)| key);
            let sorted = ExpectedSort::new(&keys, ALL_PASSES, true);
            prop_assert_eq!((sorted.keys, sorted.values.unwrap()), pairs.into_iter().unzip());
        }
    }
}
