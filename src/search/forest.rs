//! A model of time from parameters: extremely randomised trees (Geurts, Ernst and Wehenkel, 2006).
//!
//! Trees suit kernels, whose times jump where a limit is passed. They differ where little has been tried, which is
//! what makes a search explore.

use rand::RngExt;
use rand_chacha::ChaCha8Rng;

/// How many random cuts a node chooses among, and how many it may draw to find that many that part its examples.
const CUTS: usize = 5;
const DRAWS: usize = 20;

/// What was tried, and what came of it. Less is better.
pub struct Example {
    pub features: Vec<i32>,
    pub cost: f64,
}

/// A threshold on one feature, or on the sum or difference of two. Lists of sizes mostly double from value to value,
/// so those stand for products and ratios, such as a tile's area.
#[derive(Clone, Copy)]
struct Threshold {
    features: [usize; 2],
    sign: i32,
    threshold: f64,
}

impl Threshold {
    fn value(self, features: &[i32]) -> f64 {
        f64::from(features[self.features[0]] + self.sign * features[self.features[1]])
    }

    fn is_below(self, features: &[i32]) -> bool {
        self.value(features) < self.threshold
    }
}

enum ForestNode {
    Leaf(f64),
    Fork(Threshold, Box<[ForestNode; 2]>),
}

pub struct RegressionTree(ForestNode);

impl RegressionTree {
    /// There is at least one example.
    pub fn grow(examples: &[Example], random: &mut ChaCha8Rng) -> Self {
        Self(grow(examples.iter().collect::<Vec<_>>(), random))
    }

    pub fn predict(&self, features: &[i32]) -> f64 {
        let mut node = &self.0;
        loop {
            match node {
                ForestNode::Leaf(cost) => return *cost,
                ForestNode::Fork(cut, sides) => node = &sides[usize::from(!cut.is_below(features))],
            }
        }
    }
}

fn grow(examples: Vec<&Example>, random: &mut ChaCha8Rng) -> ForestNode {
    let total: f64 = examples.iter().map(|example| example.cost).sum();
    let cuts = (0..DRAWS)
        .take_while(|_| examples.len() > 1)
        .filter_map(|_| any_cut(&examples, random));
    let scored = cuts.take(CUTS).map(|cut| (separation(cut, &examples, total), cut));
    let Some((_, cut)) = scored.max_by(|a, b| a.0.total_cmp(&b.0)) else {
        return ForestNode::Leaf(total / examples.len() as f64);
    };
    let (below, above) = examples.into_iter().partition(|example| cut.is_below(&example.features));
    ForestNode::Fork(cut, Box::new([grow(below, random), grow(above, random)]))
}

/// A random cut, unless all the examples lie on one side of any such cut.
fn any_cut(examples: &[&Example], random: &mut ChaCha8Rng) -> Option<Threshold> {
    let features = [(); 2].map(|()| random.random_range(0..examples[0].features.len()));
    let cut = Threshold { features, sign: [0, 0, 1, -1][random.random_range(0..4)], threshold: 0.0 };
    let values = examples.iter().map(|example| cut.value(&example.features));
    let (least, most) = values.fold((f64::MAX, f64::MIN), |(least, most), x| (least.min(x), most.max(x)));
    (least < most).then(|| Threshold { threshold: random.random_range(least + 0.01..most), ..cut })
}

/// How much of the costs' variance a cut explains, up to a constant.
fn separation(cut: Threshold, examples: &[&Example], total: f64) -> f64 {
    let below = examples.iter().filter(|example| cut.is_below(&example.features));
    let (count, sum) = below.fold((0.0, 0.0), |(count, sum), example| (count + 1.0, sum + example.cost));
    sum * sum / count + (total - sum).powi(2) / (examples.len() as f64 - count)
}
