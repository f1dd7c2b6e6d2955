//! Chooses each batch of candidates from the times of the earlier batches.
//!
//! The first candidates are random. After that, a model that is trained on the known times ranks a pool of random
//! candidates and of neighbours of the fastest candidates, and the most promising of the pool make the batch.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::SearchGrid;
use super::forest::{Example, RegressionTree};

/// Candidates are drawn at random until this many have a time, or until two batches do if that is fewer.
const RANDOM_TRIALS: usize = 16;
/// The number of trees in the model.
const TREES: usize = 16;
/// The model trains on this many of the fastest candidates, and on a sample of as many of the rest. That keeps the
/// cost of training from growing with the search.
const EXAMPLES: usize = 384;
/// The number of random candidates in the pool that the model ranks.
const RANDOM_POOL_SIZE: usize = 1024;
/// The pool also has the neighbours of this many of the fastest candidates.
const FASTEST_WITH_NEIGHBOURS: usize = 16;
/// The time by which a failed candidate is ranked.
const FAILED_TIME: f64 = f64::MAX;

/// The state of one search: what has been tried, and the random numbers that choose what comes next.
pub struct Strategy<'g> {
    grid: &'g SearchGrid,
    /// The ids of the axes that have several values. Each is a feature of the model.
    varying_axes: IndexSet<usize>,
    random: ChaCha8Rng,
    /// The time of each candidate that has been tried, or `None` if the candidate was wrong or could not run.
    times: BTreeMap<usize, Option<f64>>,
}

/// A candidate that has been tried, with its time or [`FAILED_TIME`].
#[derive(Clone, Copy)]
struct TriedCandidate {
    candidate: usize,
    time: f64,
}

/// How many candidates to try at once, when `tried` have been tried and `allowed` more may be.
///
/// A larger batch keeps the cores busy, and a smaller one lets the search learn sooner.
pub fn batch_size(tried: usize, allowed: usize, cores: usize) -> usize {
    let smallest = cores.max(8);
    let usual = (tried / 4).clamp(smallest, 2 * smallest);
    // A short search still gets about eight batches.
    let limit_for_short_search = (tried.saturating_add(allowed) / 8).max(4);
    usual.min(limit_for_short_search).min(allowed)
}

impl<'g> Strategy<'g> {
    pub fn new(grid: &'g SearchGrid, seed: u64) -> Self {
        let axes = grid.0.iter().flat_map(|subspace| &subspace.axes);
        let varying_axes = axes
            .filter(|(_, value_count)| *value_count > 1)
            .map(|(axis, _)| *axis)
            .collect();
        Self { grid, varying_axes, random: ChaCha8Rng::seed_from_u64(seed), times: BTreeMap::new() }
    }

    pub fn has_tried(&self, candidate: usize) -> bool {
        self.times.contains_key(&candidate)
    }

    /// Records a candidate's time. `None` means that the candidate was wrong or could not run.
    pub fn learn(&mut self, candidate: usize, time: Option<f64>) {
        self.times.insert(candidate, time);
    }

    /// Chooses the next batch: `count` untried candidates, or all that are left.
    pub fn propose(&mut self, count: usize) -> Vec<usize> {
        // Each subspace's first candidate comes first, since a small arm beside a large one would never be drawn.
        let mut chosen: IndexSet<usize> =
            self.grid.first_candidates().filter(|&first| !self.has_tried(first)).collect();

        let ranked = self.fastest_first();
        let timed_count = ranked.partition_point(|tried| tried.time < FAILED_TIME);
        if timed_count >= (2 * count).clamp(1, RANDOM_TRIALS) {
            let trees = self.train(&ranked);
            let pool = self.draw_pool(&ranked[..timed_count.min(FASTEST_WITH_NEIGHBOURS)]);
            let mut scored: Vec<(usize, f64)> = pool
                .into_iter()
                .map(|candidate| (candidate, self.optimistic_cost(&trees, candidate)))
                .collect();
            scored.sort_by(|(_, left), (_, right)| left.total_cmp(right));
            chosen.extend(scored.into_iter().map(|(candidate, _)| candidate).take(count));
        }

        chosen.extend(self.draw_untried(count));
        chosen.into_iter().take(count).collect()
    }

    /// The candidates that have been tried, in order of time. The failed ones come last.
    fn fastest_first(&self) -> Vec<TriedCandidate> {
        let mut ranked: Vec<TriedCandidate> = self
            .times
            .iter()
            .map(|(&candidate, time)| TriedCandidate { candidate, time: time.unwrap_or(FAILED_TIME) })
            .collect();
        ranked.sort_by(|left, right| left.time.total_cmp(&right.time));
        ranked
    }

    /// The untried candidates for the model to rank: some at random, and the neighbours of the `fastest`.
    fn draw_pool(&mut self, fastest: &[TriedCandidate]) -> IndexSet<usize> {
        let mut pool: IndexSet<usize> = self.draw_untried(RANDOM_POOL_SIZE).into_iter().collect();
        let neighbours = fastest.iter().flat_map(|tried| self.grid.neighbours(tried.candidate));
        pool.extend(neighbours.filter(|&candidate| !self.has_tried(candidate)));
        pool
    }

    /// Draws `count` untried candidates at random, or all that are left.
    fn draw_untried(&mut self, count: usize) -> Vec<usize> {
        let total = self.grid.len();
        // This is enough even if every tried candidate is among those drawn.
        let draws = total.min(count + self.times.len());
        let drawn = rand::seq::index::sample(&mut self.random, total, draws);
        drawn
            .into_iter()
            .filter(|&candidate| !self.has_tried(candidate))
            .take(count)
            .collect()
    }

    /// Trains the model on the tried candidates, which are given fastest first.
    ///
    /// A candidate's cost is the share of the best speed that it loses: 0 for the fastest, and 0.5 for one that takes
    /// twice as long. So all slow candidates look alike, and a failed one counts as infinitely slow, with a cost of 1.
    fn train(&mut self, ranked: &[TriedCandidate]) -> Vec<RegressionTree> {
        let (fastest, rest) = ranked.split_at(EXAMPLES.min(ranked.len()));
        let sample_of_rest = rest.sample(&mut self.random, EXAMPLES);

        let best_time = ranked[0].time;
        let examples: Vec<Example> = fastest
            .iter()
            .chain(sample_of_rest)
            .map(|tried| Example {
                features: self.features(tried.candidate),
                cost: 1.0 - best_time / tried.time,
            })
            .collect();
        (0..TREES).map(|_| RegressionTree::grow(&examples, &mut self.random)).collect()
    }

    /// The trees' mean prediction of a candidate's cost, less one standard deviation. That favours candidates on which
    /// the trees disagree.
    fn optimistic_cost(&self, trees: &[RegressionTree], candidate: usize) -> f64 {
        let features = self.features(candidate);
        let costs: Vec<f64> = trees.iter().map(|tree| tree.predict(&features)).collect();
        let mean = costs.iter().sum::<f64>() / costs.len() as f64;
        let variance = costs.iter().map(|cost| (cost - mean).powi(2)).sum::<f64>() / costs.len() as f64;
        mean - variance.sqrt()
    }

    /// What the model sees of a candidate: its level on each varying axis, and then the index of its subspace.
    fn features(&self, candidate: usize) -> Vec<i32> {
        let (subspace, levels) = self.grid.locate(candidate);
        let mut features = vec![0; self.varying_axes.len()];
        for ((axis, _), level) in self.grid.0[subspace].axes.iter().zip(levels) {
            if let Some(feature) = self.varying_axes.get_index_of(axis) {
                features[feature] = level as i32;
            }
        }
        features.push(subspace as i32);
        features
    }
}
