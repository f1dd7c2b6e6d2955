//! Predicts a candidate's cost from its parameters, with extremely randomised trees (Geurts, Ernst and Wehenkel, 2006).
//!
//! Trees suit kernels, whose times jump where a hardware limit is passed. The trees disagree where little has been
//! tried, and the search uses that disagreement to explore.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// A node splits its examples by the best of this many random thresholds.
const THRESHOLDS_PER_NODE: usize = 5;
/// The most random draws that a node makes to find those thresholds. A draw fails if it cannot split the examples.
const MAX_DRAWS: usize = 20;
/// The choices for [`Threshold::sign`]. Half of all thresholds test a single feature.
const SIGNS: [i32; 4] = [0, 0, 1, -1];

/// A training example: the features of a candidate that was tried, and its cost. A lower cost is better.
pub struct Example {
    pub features: Vec<i32>,
    pub cost: f64,
}

/// The test at a tree's inner node: a threshold on one feature, or on the sum or difference of two.
///
/// A feature is a value's index in its list, and lists of sizes mostly double from value to value. So sums and
/// differences stand for products and ratios, such as a tile's area.
#[derive(Clone, Copy)]
struct Threshold {
    /// The indices of the two features.
    features: [usize; 2],
    /// The second feature's factor: 0 ignores that feature, 1 adds it, and -1 subtracts it.
    sign: i32,
    limit: f64,
}

impl Threshold {
    /// The quantity that is compared with the limit.
    fn value(self, features: &[i32]) -> f64 {
        let [first, second] = self.features;
        f64::from(features[first] + self.sign * features[second])
    }

    fn is_below(self, features: &[i32]) -> bool {
        self.value(features) < self.limit
    }
}

enum ForestNode {
    /// The mean cost of the examples that reach this leaf.
    Leaf(f64),
    /// A test, with the subtree for features below the threshold and then the subtree for the rest.
    Split(Threshold, Box<[ForestNode; 2]>),
}

/// One randomised tree of the model.
pub struct RegressionTree(ForestNode);

impl RegressionTree {
    /// Trains a tree. There must be at least one example.
    pub fn grow(examples: &[Example], random: &mut ChaCha8Rng) -> Self {
        Self(grow_node(examples.iter().collect(), random))
    }

    /// The cost that the tree expects of a candidate with these features.
    pub fn predict(&self, features: &[i32]) -> f64 {
        let mut node = &self.0;
        loop {
            match node {
                ForestNode::Leaf(cost) => return *cost,
                ForestNode::Split(threshold, children) => {
                    let [below, above] = &**children;
                    node = if threshold.is_below(features) { below } else { above };
                }
            }
        }
    }
}

/// Splits the examples again and again, until no threshold is found that separates them.
fn grow_node(examples: Vec<&Example>, random: &mut ChaCha8Rng) -> ForestNode {
    let total_cost: f64 = examples.iter().map(|example| example.cost).sum();
    let Some(threshold) = best_threshold(&examples, total_cost, random) else {
        return ForestNode::Leaf(total_cost / examples.len() as f64);
    };

    let (below, above) = examples.into_iter().partition(|example| threshold.is_below(&example.features));
    ForestNode::Split(threshold, Box::new([grow_node(below, random), grow_node(above, random)]))
}

/// Draws a few random thresholds, and returns the one that best separates low costs from high ones.
fn best_threshold(examples: &[&Example], total_cost: f64, random: &mut ChaCha8Rng) -> Option<Threshold> {
    if examples.len() <= 1 {
        return None;
    }
    let drawn = (0..MAX_DRAWS)
        .filter_map(|_| random_threshold(examples, random))
        .take(THRESHOLDS_PER_NODE);
    let scored = drawn.map(|threshold| (explained_variance(threshold, examples, total_cost), threshold));
    let (_, best) = scored.max_by(|(left, _), (right, _)| left.total_cmp(right))?;
    Some(best)
}

/// Draws a threshold that has examples on both sides. Returns `None` if the drawn features give every example the
/// same value.
fn random_threshold(examples: &[&Example], random: &mut ChaCha8Rng) -> Option<Threshold> {
    let feature_count = examples[0].features.len();
    let features = [random.random_range(0..feature_count), random.random_range(0..feature_count)];
    let sign = SIGNS[random.random_range(0..SIGNS.len())];
    let mut threshold = Threshold { features, sign, limit: 0.0 };

    let mut lowest = f64::MAX;
    let mut highest = f64::MIN;
    for example in examples {
        let value = threshold.value(&example.features);
        lowest = lowest.min(value);
        highest = highest.max(value);
    }
    if lowest >= highest {
        return None;
    }

    threshold.limit = random.random_range(lowest + 0.01..highest);
    Some(threshold)
}

/// How much of the variance of the examples' costs a threshold explains, up to a constant.
fn explained_variance(threshold: Threshold, examples: &[&Example], total_cost: f64) -> f64 {
    let mut count_below = 0.0;
    let mut cost_below = 0.0;
    for example in examples.iter().filter(|example| threshold.is_below(&example.features)) {
        count_below += 1.0;
        cost_below += example.cost;
    }

    let count_above = examples.len() as f64 - count_below;
    let cost_above = total_cost - cost_below;
    cost_below * cost_below / count_below + cost_above.powi(2) / count_above
}
