//! The keys to sort: generated, or from a file.

use std::path::Path;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::{Distribution, GeneratedKeys, INDEX_BITS, KEYS, MOST_INDEXED, file};
use crate::data::ElementType;
use crate::{Error, Result, files};

/// Room for the most keys, each on an indented line.
const JSON_LIMIT: u64 = 320 * files::MIB;

/// A tight cluster covers one in this many codes: 4 cells on each axis, of a 16-bit code's.
const CLUSTERS: u32 = 1024;
/// The bits of a 32-bit Morton code that come from y.
const Y_BITS: u32 = 0x4924_9249;
/// The different keys of `few-distinct`.
pub const FEW: usize = 16;

/// A JSON array of u32, or a file of their bytes.
pub fn read(path: &Path) -> Result<Vec<u32>> {
    if let Some(keys) = file::read(path, ElementType::U32, &[], KEYS)? {
        return Ok(keys);
    }
    let keys: Vec<u32> = serde_json::from_str(&files::read_text(path, JSON_LIMIT)?).map_err(|error| {
        Error::Input(format!(
            "{}: {error}; give a JSON array of whole numbers from 0 to {}, such as [3, 1, 2]. {}",
            path.display(),
            u32::MAX,
            file::OTHER_FORMS
        ))
    })?;
    file::check_count(path, keys.len(), KEYS)?;
    Ok(keys)
}

/// The AND of four random words, in which a bit has 0.34 bits of entropy.
pub fn sparse_word(random: &mut ChaCha8Rng) -> u32 {
    random.random::<[u32; 4]>().into_iter().fold(u32::MAX, |all, word| all & word)
}

/// Morton codes, each with its index below it if the count leaves room. Keys that are meant to repeat never have one.
pub fn generate(case: &GeneratedKeys) -> Vec<u32> {
    let repeats = matches!(case.distribution, Distribution::FewDistinct | Distribution::LowEntropy);
    if repeats || case.count > MOST_INDEXED {
        return codes(case, u32::BITS);
    }
    let codes = codes(case, u32::BITS - INDEX_BITS);
    codes
        .into_iter()
        .zip(0..)
        .map(|(code, index)| code << INDEX_BITS | index)
        .collect()
}

fn codes(case: &GeneratedKeys, bits: u32) -> Vec<u32> {
    let count = case.count;
    let mut random = case.random();
    let last = u32::MAX >> (u32::BITS - bits);
    let cluster = last / CLUSTERS;
    let even = (0..count).map(|index| ((u64::from(index) << bits) / u64::from(count)) as u32);
    let mut within = |low: u32, spread: u32| -> Vec<u32> {
        (0..count).map(|_| low + random.random_range(0..=spread)).collect()
    };
    let beside = |mut cluster: Vec<u32>, outlier: u32| {
        if let Some(last) = cluster.last_mut() {
            *last = outlier;
        }
        cluster
    };
    match case.distribution {
        Distribution::Random | Distribution::Empty => within(0, last),
        Distribution::Uniform => {
            let mut codes: Vec<_> = even.collect();
            codes.shuffle(&mut random);
            codes
        }
        Distribution::OneBucket => within(last / 3, 0),
        Distribution::OutlierLow => beside(within(last - cluster, cluster), 0),
        Distribution::OutlierHigh => beside(within(0, cluster), last),
        Distribution::Sorted => even.collect(),
        Distribution::Reversed => even.rev().collect(),
        Distribution::Flat => within(0, last)
            .into_iter()
            .map(|code| code & !(Y_BITS >> (u32::BITS - bits)))
            .collect(),
        Distribution::Moving => {
            let outlier = (1.0 - case.angle().cos()) / 2.0 * last as f32;
            beside(within(last / 2 + 1, cluster), outlier as u32)
        }
        Distribution::FewDistinct => {
            let few: [u32; FEW] = random.random();
            (0..count).map(|_| few[random.random_range(0..FEW as u32) as usize]).collect()
        }
        Distribution::LowEntropy => (0..count).map(|_| sparse_word(&mut random)).collect(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    const CODES: u32 = 1 << 16;

    fn keys(distribution: Distribution, count: u32) -> Vec<u32> {
        generate(&GeneratedKeys { distribution, count, frame: 0, seed: 1 })
    }

    fn codes(distribution: Distribution, count: u32) -> Vec<u32> {
        let keys = keys(distribution, count);
        assert!(keys.iter().map(|key| key % MOST_INDEXED).eq(0..count));
        keys.into_iter().map(|key| key >> INDEX_BITS).collect()
    }

    #[test]
    fn each_distribution_is_what_its_name_says() {
        assert!(codes(Distribution::Sorted, MOST_INDEXED).into_iter().eq(0..CODES));
        assert!(codes(Distribution::Reversed, 1011).is_sorted_by(|a, b| a > b));
        assert!(codes(Distribution::OneBucket, 1011).is_sorted_by(|a, b| a == b));

        let mut uniform = codes(Distribution::Uniform, 1024);
        assert!(!uniform.is_sorted());
        uniform.sort();
        assert!(uniform.into_iter().eq((0..CODES).step_by(64)));

        let high = |distribution| codes(distribution, 1011).iter().filter(|&&code| code > CODES / 2).count();
        assert_eq!([high(Distribution::OutlierLow), high(Distribution::OutlierHigh)], [1010, 1]);
    }

    #[test]
    fn longer_lists_use_every_bit_and_some_distributions_repeat() {
        let count = MOST_INDEXED + 1;
        let share = |distribution, bit: u32| {
            let set = keys(distribution, count).iter().filter(|&key| key >> bit & 1 == 1).count();
            (set as f64 / f64::from(count) * 16.0).round()
        };
        for bit in [0, 15, 16, 31] {
            assert_eq!([share(Distribution::Random, bit), share(Distribution::LowEntropy, bit)], [8.0, 1.0]);
        }
        let distinct =
            |distribution, count| std::collections::BTreeSet::from_iter(keys(distribution, count)).len();
        assert_eq!(
            [distinct(Distribution::FewDistinct, 1011), distinct(Distribution::OneBucket, count)],
            [FEW, 1]
        );
        let sorted = keys(Distribution::Sorted, count);
        assert!(sorted.is_sorted_by(|a, b| a < b) && sorted[count as usize - 1] >= u32::MAX - CODES);
    }

    /// Saved results name their keys by count and distribution alone.
    #[test]
    fn the_keys_of_released_cases_stay() {
        use Distribution::*;
        let released = [Random, Uniform, OneBucket, OutlierLow, OutlierHigh, Sorted, Reversed, Flat, Moving];
        let all = [1011, MOST_INDEXED]
            .map(|count| released.map(|each| keys(each, count)).concat())
            .concat();
        assert_eq!(
            files::digest(bytemuck::cast_slice::<_, u8>(&all)),
            "d7fc3f3e3edb0f4cf14a9bad760e43e0a34022fb3a507abe767653fe98e6c9be"
        );
    }
}
