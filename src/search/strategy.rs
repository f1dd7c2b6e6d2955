//! Chooses each batch of candidates from what the earlier ones took: a model ranks some random candidates, and the
//! neighbours of the fastest.

use std::collections::BTreeMap;

use indexmap::IndexSet;
use rand::SeedableRng;
use rand::seq::IndexedRandom;
use rand_chacha::ChaCha8Rng;

use super::SearchGrid;
use super::forest::{Example, RegressionTree};

/// Until this many have a time, or two batches if that is fewer, candidates are drawn at random.
const BLIND: usize = 16;
const TREES: usize = 16;
/// The model learns from this many of the fastest, and as many of the rest, so its cost stops growing.
const EXAMPLES: usize = 384;
/// It is asked about this many random candidates, and the neighbours of this many of the fastest.
const POOL: usize = 1024;
const PARENTS: usize = 16;

pub struct Strategy<'g> {
    grid: &'g SearchGrid,
    /// The axes that have several values.
    varying: IndexSet<usize>,
    random: ChaCha8Rng,
    /// The time of each candidate that was tried, if it was right.
    seen: BTreeMap<usize, Option<f64>>,
}

/// How many candidates to try at once. More keep the cores busy, and fewer let the search learn sooner.
pub fn batch_size(tried: usize, allowed: usize, cores: usize) -> usize {
    let least = cores.max(8);
    (tried / 4)
        .clamp(least, 2 * least)
        .min((tried.saturating_add(allowed) / 8).max(4))
        .min(allowed)
}

impl<'g> Strategy<'g> {
    pub fn new(grid: &'g SearchGrid, seed: u64) -> Self {
        let axes = grid.0.iter().flat_map(|part| &part.axes);
        let varying = axes.filter(|(_, count)| *count > 1).map(|(axis, _)| *axis).collect();
        Self { grid, varying, random: ChaCha8Rng::seed_from_u64(seed), seen: BTreeMap::new() }
    }

    pub fn has_seen(&self, candidate: usize) -> bool {
        self.seen.contains_key(&candidate)
    }

    pub fn learn(&mut self, candidate: usize, time: Option<f64>) {
        self.seen.insert(candidate, time);
    }

    /// That many untried candidates, or all that are left.
    pub fn propose(&mut self, count: usize) -> Vec<usize> {
        let mut ranked: Vec<_> =
            self.seen.iter().map(|(&one, time)| (one, time.unwrap_or(f64::MAX))).collect();
        ranked.sort_by(|a, b| a.1.total_cmp(&b.1));
        let timed = ranked.partition_point(|(_, time)| *time < f64::MAX);
        // A small arm beside a large one would never be drawn.
        let mut chosen = IndexSet::<_>::from_iter(self.grid.firsts().filter(|&first| !self.has_seen(first)));
        if timed >= (2 * count).clamp(1, BLIND) {
            let trees = self.model(&ranked);
            let mut pool = IndexSet::<_>::from_iter(self.draw(POOL));
            let near = ranked[..timed.min(PARENTS)]
                .iter()
                .flat_map(|&(parent, _)| self.grid.neighbours(parent));
            pool.extend(near.filter(|&candidate| !self.has_seen(candidate)));
            let mut scored: Vec<_> = pool.into_iter().map(|one| (one, self.promise(&trees, one))).collect();
            scored.sort_by(|a, b| a.1.total_cmp(&b.1));
            chosen.extend(scored.into_iter().map(|(candidate, _)| candidate).take(count));
        }
        chosen.extend(self.draw(count));
        chosen.into_iter().take(count).collect()
    }

    /// That many untried candidates at random, or all that are left.
    fn draw(&mut self, count: usize) -> Vec<usize> {
        let all = self.grid.len();
        let drawn = rand::seq::index::sample(&mut self.random, all, all.min(count + self.seen.len()));
        drawn
            .into_iter()
            .filter(|&candidate| !self.has_seen(candidate))
            .take(count)
            .collect()
    }

    /// It learns the share of the best speed that a candidate loses. So the slow all look alike, and one that failed
    /// is only infinitely slow.
    fn model(&mut self, ranked: &[(usize, f64)]) -> Vec<RegressionTree> {
        let places: Vec<_> = (0..ranked.len()).collect();
        let (fastest, rest) = places.split_at(EXAMPLES.min(places.len()));
        let places: Vec<_> = fastest.iter().chain(rest.sample(&mut self.random, EXAMPLES)).collect();
        let example = |&place: &usize| Example {
            features: self.features(ranked[place].0),
            cost: 1.0 - ranked[0].1 / ranked[place].1,
        };
        let examples: Vec<_> = places.into_iter().map(example).collect();
        (0..TREES).map(|_| RegressionTree::grow(&examples, &mut self.random)).collect()
    }

    /// The cost that the trees expect, less their doubt.
    fn promise(&self, trees: &[RegressionTree], candidate: usize) -> f64 {
        let features = self.features(candidate);
        let costs: Vec<_> = trees.iter().map(|tree| tree.predict(&features)).collect();
        let mean = costs.iter().sum::<f64>() / costs.len() as f64;
        let variance = costs.iter().map(|cost| (cost - mean).powi(2)).sum::<f64>() / costs.len() as f64;
        mean - variance.sqrt()
    }

    /// Its level on each varying axis, and its part.
    fn features(&self, candidate: usize) -> Vec<i32> {
        let (part, levels) = self.grid.locate(candidate);
        let mut features = vec![0; self.varying.len()];
        for ((axis, _), level) in self.grid.0[part].axes.iter().zip(levels) {
            self.varying
                .get_index_of(axis)
                .into_iter()
                .for_each(|place| features[place] = level as i32);
        }
        features.push(part as i32);
        features
    }
}
