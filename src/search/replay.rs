//! The strategy on spaces that were recorded whole on a GPU. `docs/tuning.md` has the figures, and how to record one.

use indexmap::{IndexMap, IndexSet};
use rand::SeedableRng;
use rayon::prelude::*;

use super::{SearchGrid, Strategy, Subspace, batch_size};

const SEEDS: u64 = 100;
/// Those of the machine that made the records.
const CORES: usize = 16;

/// The time of every candidate.
struct RecordedSpace {
    grid: SearchGrid,
    times: Vec<Option<f64>>,
}

impl RecordedSpace {
    /// Reads what `tune -o FILE.csv` wrote. The parameters are the columns between the case's one and `fate`.
    fn read(name: &str) -> Self {
        let path = format!("{}/tests/inputs/tune/{name}.csv", env!("CARGO_MANIFEST_DIR"));
        let mut reader = csv::Reader::from_path(path).unwrap();
        let fate = reader.headers().unwrap().iter().position(|name| name == "fate").unwrap();
        let mut arms: IndexMap<String, Vec<csv::StringRecord>> = IndexMap::new();
        reader
            .records()
            .map(Result::unwrap)
            .for_each(|row| arms.entry(row[0].into()).or_default().push(row));
        let mut parts = Vec::new();
        let mut times = Vec::new();
        for rows in arms.values() {
            // The files list numbers in ascending order, and false before true.
            let values = |column: usize| {
                let mut values = IndexSet::<_>::from_iter(rows.iter().map(|row| &row[column]));
                values.sort_by_key(|value| (value.parse::<u32>().ok(), *value));
                (column, values)
            };
            let axes: Vec<_> = (2..fate).filter(|&column| !rows[0][column].is_empty()).map(values).collect();
            let mut part = Subspace::default();
            part.axes
                .extend(axes.iter().map(|(column, values)| (*column, values.len() as u32)));
            let coded = |row: &csv::StringRecord| {
                let levels = axes
                    .iter()
                    .map(|(column, values)| values.get_index_of(&row[*column]).unwrap() as u32);
                (part.code(&levels.into_iter().collect::<Vec<_>>()), row[fate + 1].parse::<f64>().ok())
            };
            let coded = std::collections::BTreeMap::from_iter(rows.iter().map(coded));
            times.extend(coded.values());
            parts.push(Subspace { codes: coded.into_keys().collect(), ..part });
        }
        Self { grid: SearchGrid(parts), times }
    }

    /// How far the best of these is behind the best of all.
    fn regret(&self, tried: impl IntoIterator<Item = usize>) -> f64 {
        let best = |times: &mut dyn Iterator<Item = Option<f64>>| times.flatten().fold(f64::MAX, f64::min);
        best(&mut tried.into_iter().map(|one| self.times[one])) / best(&mut self.times.iter().copied()) - 1.0
    }

    fn search(&self, seed: u64, trials: usize) -> Vec<usize> {
        let mut strategy = Strategy::new(&self.grid, seed);
        let mut tried = Vec::new();
        while let batch @ [_, ..] =
            &strategy.propose(batch_size(tried.len(), trials - tried.len(), CORES))[..]
        {
            batch
                .iter()
                .for_each(|&candidate| strategy.learn(candidate, self.times[candidate]));
            tried.extend(batch);
        }
        tried
    }
}

/// Over all seeds: the median and mean regret, and how many are within 5%.
#[derive(Debug)]
struct Score {
    median: f64,
    mean: f64,
    close: usize,
}

fn score(name: &str, regret: impl Fn(u64) -> f64 + Send + Sync) -> Score {
    let mut regrets: Vec<_> = (0..SEEDS).into_par_iter().map(regret).collect();
    regrets.sort_by(f64::total_cmp);
    let median = regrets[regrets.len() / 2];
    let mean = regrets.iter().sum::<f64>() / regrets.len() as f64;
    let close = regrets.iter().filter(|&&regret| regret <= 0.05).count();
    let [median_percent, mean_percent, worst] =
        [median, mean, regrets[regrets.len() - 1]].map(|regret| 100.0 * regret);
    println!(
        "{name}: median {median_percent:.2}%, mean {mean_percent:.2}%, worst {worst:.2}%, {close} within 5%"
    );
    Score { median, mean, close }
}

fn a_tenth_comes_close_and_beats_chance(name: &str) {
    let record = RecordedSpace::read(name);
    let all = record.times.len();
    let trials = record.times.len() / 10;
    assert!(all >= 2000);
    let ours =
        score(&format!("{name}, {trials} of {all}"), |seed| record.regret(record.search(seed, trials)));
    let chance = score(&format!("{name}, as many at random"), |seed| {
        record.regret(rand::seq::index::sample(
            &mut rand_chacha::ChaCha8Rng::seed_from_u64(seed),
            all,
            trials,
        ))
    });
    assert!(ours.median <= 0.02 && ours.close >= 90, "{ours:?}");
    assert!(ours.median < chance.median && ours.mean < chance.mean / 2.0, "{ours:?} against {chance:?}");
}

#[test]
fn on_the_matrix_multiply() {
    a_tenth_comes_close_and_beats_chance("matmul");
}

#[test]
fn on_a_kernel_that_it_was_not_adjusted_on() {
    a_tenth_comes_close_and_beats_chance("convolution");
}

#[test]
fn every_candidate_is_tried_once_though_most_fail() {
    let part =
        |count: u32| Subspace { axes: vec![(0, count), (1, 5)], codes: (0..5 * count).step_by(2).collect() };
    let grid = SearchGrid(vec![Subspace { axes: Vec::new(), codes: vec![0] }, part(0), part(40)]);
    let times = (0..grid.len())
        .map(|candidate| (candidate % 3 == 0).then_some(1.0 + candidate as f64))
        .collect();
    let record = RecordedSpace { grid, times };
    let mut tried = record.search(1, usize::MAX);
    assert_eq!(tried, record.search(1, usize::MAX));
    tried.sort_unstable();
    assert_eq!(tried, (0..101).collect::<Vec<_>>());
}
