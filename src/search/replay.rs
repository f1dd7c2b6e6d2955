//! Tests the strategy on spaces in which every candidate's time was recorded on a GPU.
//!
//! `docs/findings.md` has the resulting figures, and says how to record a space.

use std::collections::BTreeMap;

use csv::StringRecord;
use indexmap::{IndexMap, IndexSet};
use rand::SeedableRng;
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::{SearchGrid, Strategy, Subspace, batch_size};

const SEEDS: u64 = 100;
/// The cores of the machine that recorded the spaces. They decide the batch size.
const CORES: usize = 16;
/// In a recording, the arm's name and the case's one parameter come before the tuning parameters.
const FIRST_PARAMETER_COLUMN: usize = 2;

/// A space, with the time of every candidate that has one.
struct RecordedSpace {
    grid: SearchGrid,
    times: Vec<Option<f64>>,
}

impl RecordedSpace {
    /// Reads a file that `tune -o FILE.csv` wrote.
    fn read(name: &str) -> Self {
        let path = format!("{}/tests/inputs/tune/{name}.csv", env!("CARGO_MANIFEST_DIR"));
        let mut reader = csv::Reader::from_path(path).unwrap();
        let fate_column = reader.headers().unwrap().iter().position(|name| name == "fate").unwrap();

        let mut rows_by_arm: IndexMap<String, Vec<StringRecord>> = IndexMap::new();
        for row in reader.records() {
            let row = row.unwrap();
            rows_by_arm.entry(row[0].into()).or_default().push(row);
        }

        let mut subspaces = Vec::new();
        let mut times = Vec::new();
        for rows in rows_by_arm.values() {
            let (subspace, arm_times) = read_arm(rows, fate_column);
            subspaces.push(subspace);
            times.extend(arm_times);
        }
        Self { grid: SearchGrid(subspaces), times }
    }

    /// How much slower the best of the `tried` candidates is than the best of the whole space: 0.05 for 5%.
    fn regret(&self, tried: impl IntoIterator<Item = usize>) -> f64 {
        let best_tried = tried
            .into_iter()
            .filter_map(|candidate| self.times[candidate])
            .fold(f64::MAX, f64::min);
        let best_of_all = self.times.iter().copied().flatten().fold(f64::MAX, f64::min);
        best_tried / best_of_all - 1.0
    }

    /// Runs the strategy for up to `trials` candidates, and returns them in the order in which it tried them.
    fn search(&self, seed: u64, trials: usize) -> Vec<usize> {
        let mut strategy = Strategy::new(&self.grid, seed);
        let mut tried = Vec::new();
        loop {
            let batch = strategy.propose(batch_size(tried.len(), trials - tried.len(), CORES));
            if batch.is_empty() {
                return tried;
            }
            for candidate in batch {
                strategy.learn(candidate, self.times[candidate]);
                tried.push(candidate);
            }
        }
    }
}

/// Turns one arm's rows into a subspace, and the time of each of its combinations. The parameters' columns end at
/// `fate_column`, and the time follows that column.
fn read_arm(rows: &[StringRecord], fate_column: usize) -> (Subspace, Vec<Option<f64>>) {
    let mut subspace = Subspace::default();
    let mut values_by_column = Vec::new();
    for column in (FIRST_PARAMETER_COLUMN..fate_column).filter(|&column| !rows[0][column].is_empty()) {
        let mut values: IndexSet<&str> = rows.iter().map(|row| &row[column]).collect();
        // The bench files list numbers in ascending order, and false before true.
        values.sort_by_key(|value| (value.parse::<u32>().ok(), *value));
        subspace.axes.push((column, values.len() as u32));
        values_by_column.push((column, values));
    }

    let mut time_by_code = BTreeMap::new();
    for row in rows {
        let levels: Vec<u32> = values_by_column
            .iter()
            .map(|(column, values)| values.get_index_of(&row[*column]).unwrap() as u32)
            .collect();
        time_by_code.insert(subspace.code(&levels), row[fate_column + 1].parse::<f64>().ok());
    }
    subspace.codes = time_by_code.keys().copied().collect();
    (subspace, time_by_code.into_values().collect())
}

/// The regrets of one way of searching, summarised over all seeds.
#[derive(Debug)]
struct Score {
    median: f64,
    mean: f64,
    within_5_percent: usize,
}

/// Works out the regret for every seed, and prints the summary.
fn score(name: &str, regret_for_seed: impl Fn(u64) -> f64 + Send + Sync) -> Score {
    let mut regrets: Vec<f64> = (0..SEEDS).into_par_iter().map(regret_for_seed).collect();
    regrets.sort_by(f64::total_cmp);

    let median = regrets[regrets.len() / 2];
    let mean = regrets.iter().sum::<f64>() / regrets.len() as f64;
    let worst = regrets[regrets.len() - 1];
    let within_5_percent = regrets.iter().filter(|&&regret| regret <= 0.05).count();
    println!(
        "{name}: median {:.2}%, mean {:.2}%, worst {:.2}%, {within_5_percent} within 5%",
        100.0 * median,
        100.0 * mean,
        100.0 * worst
    );
    Score { median, mean, within_5_percent }
}

fn assert_a_tenth_comes_close_and_beats_chance(name: &str) {
    let space = RecordedSpace::read(name);
    let total = space.times.len();
    let trials = total / 10;
    assert!(total >= 2000);

    let ours =
        score(&format!("{name}, {trials} of {total}"), |seed| space.regret(space.search(seed, trials)));
    let chance = score(&format!("{name}, as many at random"), |seed| {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        space.regret(rand::seq::index::sample(&mut random, total, trials))
    });
    assert!(ours.median <= 0.02 && ours.within_5_percent >= 90, "{ours:?}");
    assert!(ours.median < chance.median && ours.mean < chance.mean / 2.0, "{ours:?} against {chance:?}");
}

#[test]
fn on_the_matrix_multiply() {
    assert_a_tenth_comes_close_and_beats_chance("matmul");
}

#[test]
fn on_a_kernel_that_it_was_not_adjusted_on() {
    assert_a_tenth_comes_close_and_beats_chance("convolution");
}

#[test]
fn every_candidate_is_tried_once_though_most_fail() {
    let subspace =
        |count: u32| Subspace { axes: vec![(0, count), (1, 5)], codes: (0..5 * count).step_by(2).collect() };
    let grid = SearchGrid(vec![Subspace { axes: Vec::new(), codes: vec![0] }, subspace(0), subspace(40)]);
    let times = (0..grid.len())
        .map(|candidate| (candidate % 3 == 0).then_some(1.0 + candidate as f64))
        .collect();
    let space = RecordedSpace { grid, times };

    let mut tried = space.search(1, usize::MAX);
    assert_eq!(tried, space.search(1, usize::MAX));
    tried.sort_unstable();
    assert_eq!(tried, (0..101).collect::<Vec<_>>());
}
