//! The keys to sort: generated, or from a file.

use std::path::Path;

use rand::RngExt;
use rand::seq::SliceRandom;

use super::{Distribution, Generated, INDEX_BITS, Source};
use crate::{Error, Result, files};

const FILE_LIMIT: u64 = 16 * files::MIB;

const CODES: u32 = 1 << 16;
/// The codes that a tight cluster covers: 4 cells on each axis.
const CLUSTER: u32 = 64;
/// The bits of a code that come from y.
const Y_BITS: u32 = 0b0100_1001_0010_0100;

/// A JSON array of u32.
pub fn read(path: &Path) -> Result<Vec<u32>> {
    let keys: Vec<u32> = serde_json::from_str(&files::read_text(path, FILE_LIMIT)?).map_err(|error| {
        Error::Input(format!(
            "{}: {error}; give a JSON array of whole numbers from 0 to {}, such as [3, 1, 2]",
            path.display(),
            u32::MAX
        ))
    })?;
    Source::check_count(path, keys.len(), "keys")?;
    Ok(keys)
}

pub fn generate(case: &Generated) -> Vec<u32> {
    let (count, mut random) = (case.count, case.random());
    let even = (0..count).map(|index| index * CODES / count);
    let mut within = |low: u32, width: u32| -> Vec<u32> {
        (0..count).map(|_| low + random.random_range(0..width)).collect()
    };
    let beside = |mut cluster: Vec<u32>, outlier: u32| {
        if let Some(last) = cluster.last_mut() {
            *last = outlier;
        }
        cluster
    };
    let codes = match case.distribution {
        Distribution::Random | Distribution::Empty => within(0, CODES),
        Distribution::Uniform => {
            let mut codes: Vec<_> = even.collect();
            codes.shuffle(&mut random);
            codes
        }
        Distribution::OneBucket => within(CODES / 3, 1),
        Distribution::OutlierLow => beside(within(CODES - CLUSTER, CLUSTER), 0),
        Distribution::OutlierHigh => beside(within(0, CLUSTER), CODES - 1),
        Distribution::Sorted => even.collect(),
        Distribution::Reversed => even.rev().collect(),
        Distribution::Flat => within(0, CODES).into_iter().map(|code| code & !Y_BITS).collect(),
        Distribution::Moving => {
            let outlier = (1.0 - case.angle().cos()) / 2.0 * (CODES - 1) as f32;
            beside(within(CODES / 2, CLUSTER), outlier as u32)
        }
    };
    codes.into_iter().zip(0..).map(|(code, index)| code << INDEX_BITS | index).collect()
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suites::sort::MAX_COUNT;

    fn codes(distribution: Distribution, count: u32) -> Vec<u32> {
        let keys = generate(&Generated { distribution, count, frame: 0, seed: 1 });
        assert!(keys.iter().map(|key| key % MAX_COUNT).eq(0..count));
        keys.into_iter().map(|key| key >> INDEX_BITS).collect()
    }

    #[test]
    fn each_distribution_is_what_its_name_says() {
        assert!(codes(Distribution::Sorted, MAX_COUNT).into_iter().eq(0..CODES));
        assert!(codes(Distribution::Reversed, 1011).is_sorted_by(|a, b| a > b));
        assert!(codes(Distribution::OneBucket, 1011).is_sorted_by(|a, b| a == b));

        let mut uniform = codes(Distribution::Uniform, 1024);
        assert!(!uniform.is_sorted());
        uniform.sort();
        assert!(uniform.into_iter().eq((0..CODES).step_by(64)));

        let high = |distribution| codes(distribution, 1011).iter().filter(|&&code| code > CODES / 2).count();
        assert_eq!([high(Distribution::OutlierLow), high(Distribution::OutlierHigh)], [1010, 1]);
    }
}
