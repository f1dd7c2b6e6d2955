//! Splits counters into groups, since hardware can count only a few things in one run.

use crate::Result;

/// Puts each counter into the first group that still `fits` one run with it. A counter that does not fit even alone is
/// left out.
pub fn split<T: Clone>(counters: &[T], mut fits: impl FnMut(&[T]) -> Result<bool>) -> Result<Vec<Vec<T>>> {
    let mut groups: Vec<Vec<T>> = Vec::new();
    'counters: for counter in counters {
        if !fits(std::slice::from_ref(counter))? {
            continue;
        }
        for group in &mut groups {
            group.push(counter.clone());
            if fits(group)? {
                continue 'counters;
            }
            group.pop();
        }
        groups.push(vec![counter.clone()]);
    }
    Ok(groups)
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..ProptestConfig::default() })]

        #[test]
        fn every_counter_that_fits_is_in_one_group_that_fits(sizes in prop::collection::vec(1..12u32, 0..20)) {
            let fits = |group: &[u32]| group.iter().sum::<u32>() <= 8;
            let groups = split(&sizes, |group| Ok(fits(group))).unwrap();
            prop_assert!(groups.iter().all(|group| fits(group)));
            for (index, group) in groups.iter().enumerate() {
                let had_room = |earlier: &Vec<u32>| fits(&[&earlier[..], &group[..1]].concat());
                prop_assert!(!groups[..index].iter().any(had_room));
            }

            let mut placed = groups.concat();
            placed.sort_unstable();
            let mut expected: Vec<u32> = sizes.into_iter().filter(|&size| size <= 8).collect();
            expected.sort_unstable();
            prop_assert_eq!(placed, expected);
        }
    }
}
