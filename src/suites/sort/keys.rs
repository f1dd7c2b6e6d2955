//! The keys to sort: generated, or read from a file.

use std::path::Path;

use rand::RngExt;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::{Distribution, GeneratorParams, INDEX_BITS, KEYS, MAX_INDEXED_COUNT, file};
use crate::data::ElementType;
use crate::{Error, Result, files};

/// The largest JSON file. It has room for the most keys, each on an indented line.
const JSON_LIMIT: u64 = 320 * files::MIB;

/// A tight cluster covers one in this many codes. Of a 16-bit code's cells, that is 4 on each axis.
const CLUSTER_DIVISOR: u32 = 1024;
/// The bits of a 32-bit Morton code that come from y.
const Y_BITS: u32 = 0x4924_9249;
/// The number of different keys or centres in the distribution `few-distinct`.
pub const FEW_DISTINCT_COUNT: usize = 16;

/// Reads a JSON array of u32, or a binary file of them.
pub fn read(path: &Path) -> Result<Vec<u32>> {
    if let Some(keys) = file::read_binary(path, ElementType::U32, &[], KEYS)? {
        return Ok(keys);
    }

    let text = files::read_text(path, JSON_LIMIT)?;
    let keys: Vec<u32> = serde_json::from_str(&text).map_err(|error| {
        Error::Input(format!(
            "{}: {error}; give a JSON array of whole numbers from 0 to {}, such as [3, 1, 2]. {}",
            path.display(),
            u32::MAX,
            file::BINARY_FORMATS_HINT
        ))
    })?;
    file::check_count(path, keys.len(), KEYS)?;
    Ok(keys)
}

/// Draws the AND of four random words. Each bit is set once in 16 times, so it has 0.34 bits of entropy.
pub fn sparse_word(random: &mut ChaCha8Rng) -> u32 {
    random.random::<[u32; 4]>().into_iter().fold(u32::MAX, |and, word| and & word)
}

/// Generates the keys of one case. A key is a 16-bit Morton code above the key's index, if the count leaves room for
/// the index. Otherwise it is a code of 32 bits, as it is in the distributions whose keys are meant to repeat.
pub fn generate(params: &GeneratorParams) -> Vec<u32> {
    let keys_repeat = matches!(params.distribution, Distribution::FewDistinct | Distribution::LowEntropy);
    if keys_repeat || params.count > MAX_INDEXED_COUNT {
        return generate_codes(params, u32::BITS);
    }
    generate_codes(params, u32::BITS - INDEX_BITS)
        .into_iter()
        .zip(0..)
        .map(|(code, index)| code << INDEX_BITS | index)
        .collect()
}

/// Generates Morton codes that are `bits` long.
fn generate_codes(params: &GeneratorParams, bits: u32) -> Vec<u32> {
    let count = params.count;
    let random = &mut params.seeded_rng();
    let max_code = u32::MAX >> (u32::BITS - bits);
    let cluster_width = max_code / CLUSTER_DIVISOR;
    let evenly_spaced = (0..count).map(|index| ((u64::from(index) << bits) / u64::from(count)) as u32);

    match params.distribution {
        Distribution::Random | Distribution::Empty => random_codes(count, 0, max_code, random),
        Distribution::Uniform => {
            let mut codes: Vec<_> = evenly_spaced.collect();
            codes.shuffle(random);
            codes
        }
        Distribution::OneBucket => random_codes(count, max_code / 3, 0, random),
        Distribution::OutlierLow => {
            let cluster = random_codes(count, max_code - cluster_width, cluster_width, random);
            with_outlier(cluster, 0)
        }
        Distribution::OutlierHigh => {
            let cluster = random_codes(count, 0, cluster_width, random);
            with_outlier(cluster, max_code)
        }
        Distribution::Sorted => evenly_spaced.collect(),
        Distribution::Reversed => evenly_spaced.rev().collect(),
        Distribution::Flat => {
            let y_mask = Y_BITS >> (u32::BITS - bits);
            let codes = random_codes(count, 0, max_code, random);
            codes.into_iter().map(|code| code & !y_mask).collect()
        }
        Distribution::Moving => {
            let outlier = (1.0 - params.orbit_angle().cos()) / 2.0 * max_code as f32;
            let cluster = random_codes(count, max_code / 2 + 1, cluster_width, random);
            with_outlier(cluster, outlier as u32)
        }
        Distribution::FewDistinct => {
            let choices: [u32; FEW_DISTINCT_COUNT] = random.random();
            (0..count)
                .map(|_| choices[random.random_range(0..FEW_DISTINCT_COUNT as u32) as usize])
                .collect()
        }
        Distribution::LowEntropy => (0..count).map(|_| sparse_word(random)).collect(),
    }
}

/// Draws `count` codes from `lowest` to `lowest + spread`, both included.
fn random_codes(count: u32, lowest: u32, spread: u32, random: &mut ChaCha8Rng) -> Vec<u32> {
    (0..count).map(|_| lowest + random.random_range(0..=spread)).collect()
}

/// Replaces the last code of a cluster by `outlier`.
fn with_outlier(mut cluster: Vec<u32>, outlier: u32) -> Vec<u32> {
    if let Some(last) = cluster.last_mut() {
        *last = outlier;
    }
    cluster
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use super::*;

    const CODES: u32 = 1 << 16;

    fn keys(distribution: Distribution, count: u32) -> Vec<u32> {
        generate(&GeneratorParams { distribution, count, frame: 0, seed: 1 })
    }

    fn codes(distribution: Distribution, count: u32) -> Vec<u32> {
        let keys = keys(distribution, count);
        assert!(keys.iter().map(|key| key % MAX_INDEXED_COUNT).eq(0..count));
        keys.into_iter().map(|key| key >> INDEX_BITS).collect()
    }

    #[test]
    fn each_distribution_is_what_its_name_says() {
        assert!(codes(Distribution::Sorted, MAX_INDEXED_COUNT).into_iter().eq(0..CODES));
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
        let count = MAX_INDEXED_COUNT + 1;
        let share = |distribution, bit: u32| {
            let set = keys(distribution, count).iter().filter(|&key| key >> bit & 1 == 1).count();
            (set as f64 / f64::from(count) * 16.0).round()
        };
        for bit in [0, 15, 16, 31] {
            assert_eq!([share(Distribution::Random, bit), share(Distribution::LowEntropy, bit)], [8.0, 1.0]);
        }
        let distinct =
            |distribution, count| keys(distribution, count).into_iter().collect::<BTreeSet<_>>().len();
        assert_eq!(
            [distinct(Distribution::FewDistinct, 1011), distinct(Distribution::OneBucket, count)],
            [FEW_DISTINCT_COUNT, 1]
        );
        let sorted = keys(Distribution::Sorted, count);
        assert!(sorted.is_sorted_by(|a, b| a < b) && sorted[count as usize - 1] >= u32::MAX - CODES);
    }

    /// Saved results name their keys by count and distribution alone, so the generator must not change.
    #[test]
    fn the_keys_of_released_cases_stay() {
        use Distribution::*;
        let released = [Random, Uniform, OneBucket, OutlierLow, OutlierHigh, Sorted, Reversed, Flat, Moving];
        let all = [1011, MAX_INDEXED_COUNT]
            .map(|count| released.map(|distribution| keys(distribution, count)).concat())
            .concat();
        assert_eq!(
            files::digest(bytemuck::cast_slice::<_, u8>(&all)),
            "d7fc3f3e3edb0f4cf14a9bad760e43e0a34022fb3a507abe767653fe98e6c9be"
        );
    }
}
