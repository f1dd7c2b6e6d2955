//! A k-d tree of records, which finds those that are within a tolerance of a given record.

use std::cmp::Ordering;
use std::ops::Range;

use crate::data::Tolerance;

/// Maps a value so that `total_cmp` treats -0 as 0, and puts every NaN last.
pub fn sort_key(value: f64) -> f64 {
    if value.is_nan() { value.abs() } else { value + 0.0 }
}

/// The number of records of a subtree that are sampled to choose the column that splits it.
const SPREAD_SAMPLE: usize = 16;
/// A subtree with fewer records than this is built on one core.
const PARALLEL_FROM: usize = 4096;

/// A k-d tree stored in a flat list. Each subtree is a range of the list, whose middle record splits the rest
/// on one column.
///
/// A record's *position* is its index in that list, so records that are close in value are mostly close in
/// position.
pub struct KdTree {
    /// The values of the records, in the order of their positions.
    values: Vec<f64>,
    /// The number of values in a record.
    width: usize,
    nodes: Vec<KdNode>,
}

#[derive(Clone, Copy)]
struct KdNode {
    /// The record's index in the list that the tree was built from.
    input_index: u32,
    /// The column on which this record splits its subtree.
    column: u32,
}

/// A set of a tree's positions, which starts full and only shrinks.
#[derive(Clone)]
pub struct UnmatchedSet {
    present: Vec<bool>,
    /// For each position, how many positions of its subtree are present. With these, a search skips empty
    /// subtrees.
    subtree_counts: Option<Vec<u32>>,
}

fn middle(range: &Range<usize>) -> usize {
    range.start.midpoint(range.end)
}

impl KdTree {
    /// Builds a tree from a flat list of records. Each record has one value for each of the `tolerances`.
    pub fn new(values: &[f64], tolerances: &[Tolerance]) -> Self {
        let width = tolerances.len();
        let count = (values.len() / width) as u32;
        let mut nodes: Vec<KdNode> =
            (0..count).map(|input_index| KdNode { input_index, column: 0 }).collect();
        build_subtree(&mut nodes, values, tolerances);
        let sorted = nodes
            .iter()
            .flat_map(|node| &values[node.input_index as usize * width..][..width]);
        Self { values: sorted.copied().collect(), width, nodes }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn record(&self, position: usize) -> &[f64] {
        &self.values[position * self.width..][..self.width]
    }

    /// The index of the record at this position in the list that the tree was built from.
    pub fn input_index(&self, position: usize) -> usize {
        self.nodes[position].input_index as usize
    }

    /// Whether `query` is within the tolerances of the record at this position.
    pub fn fits(&self, position: usize, query: &[f64], tolerances: &[Tolerance]) -> bool {
        let record = self.record(position);
        (0..self.width)
            .all(|column| tolerances[column].difference_within(query[column], record[column]).is_some())
    }

    /// Calls `visit` with the position of each record that `query` fits, until `visit` returns true. If
    /// `available` is given, only its positions are visited.
    pub fn search(
        &self,
        query: &[f64],
        tolerances: &[Tolerance],
        available: Option<&UnmatchedSet>,
        mut visit: impl FnMut(usize) -> bool,
    ) {
        let mut pending = Vec::with_capacity(32);
        pending.push(0..self.len());
        while let Some(mut range) = pending.pop() {
            while !range.is_empty() {
                let node = middle(&range);
                if available.is_some_and(|available| available.is_subtree_empty(node)) {
                    break;
                }

                let column = self.nodes[node].column as usize;
                let got = sort_key(query[column]);
                let pivot = sort_key(self.record(node)[column]);
                let order = got.total_cmp(&pivot);
                let lower = range.start..node;
                let upper = node + 1..range.end;
                let (near, far) = if order == Ordering::Less { (lower, upper) } else { (upper, lower) };
                // If the pivot is out of reach, then so is everything beyond it.
                let is_pivot_in_reach = order == Ordering::Equal
                    || (got.is_finite() && (got - pivot).abs() <= search_radius(tolerances[column], got));
                if is_pivot_in_reach {
                    let is_wanted = available.is_none_or(|available| available.contains(node));
                    if is_wanted && self.fits(node, query, tolerances) && visit(node) {
                        return;
                    }
                    pending.push(far);
                }
                range = near;
            }
        }
    }
}

/// The furthest that a wanted value can be from `got`, while `got` is within its tolerance.
fn search_radius(tolerance: Tolerance, got: f64) -> f64 {
    // A relative tolerance is a share of the wanted value, which may exceed `got` by that share.
    if tolerance.relative < 1.0 {
        tolerance.allowed_difference(got) / (1.0 - tolerance.relative) * (1.0 + 1e-6)
    } else {
        f64::INFINITY
    }
}

/// Orders `nodes` as a k-d tree: the median on the best column goes to the middle, with a subtree on each
/// side.
fn build_subtree(nodes: &mut [KdNode], values: &[f64], tolerances: &[Tolerance]) {
    if nodes.len() < 2 {
        return;
    }
    let value = |node: &KdNode, column: usize| {
        sort_key(values[node.input_index as usize * tolerances.len() + column])
    };
    // The best column to split on is the one whose values span the most multiples of its tolerance.
    let spread = |column: usize| {
        let sample = nodes
            .iter()
            .step_by(nodes.len().div_ceil(SPREAD_SAMPLE))
            .map(|node| value(node, column));
        let least = sample.clone().min_by(f64::total_cmp).unwrap_or_default();
        let greatest = sample.max_by(f64::total_cmp).unwrap_or_default();
        if least.total_cmp(&greatest).is_eq() {
            return 0.0;
        }
        let ratio =
            (greatest - least) / tolerances[column].allowed_difference(least.abs().min(greatest.abs()));
        if ratio.is_nan() { f64::INFINITY } else { ratio }
    };
    let spreads = (0..tolerances.len()).map(|column| (column, spread(column)));
    let (column, _) = spreads
        .max_by(|(_, left), (_, right)| left.total_cmp(right))
        .unwrap_or_default();

    let is_large = nodes.len() >= PARALLEL_FROM;
    let by_column = |a: &KdNode, b: &KdNode| value(a, column).total_cmp(&value(b, column));
    let (lower, node, upper) = nodes.select_nth_unstable_by(nodes.len() / 2, by_column);
    node.column = column as u32;
    if is_large {
        rayon::join(|| build_subtree(lower, values, tolerances), || build_subtree(upper, values, tolerances));
    } else {
        build_subtree(lower, values, tolerances);
        build_subtree(upper, values, tolerances);
    }
}

impl UnmatchedSet {
    /// The set of all `count` positions. With `is_searched` it also counts each subtree, which
    /// [`KdTree::search`] needs in order to be fast.
    pub fn new(count: usize, is_searched: bool) -> Self {
        fn count_subtrees(subtree_counts: &mut [u32]) {
            let total = subtree_counts.len();
            if total > 0 {
                let (lower, rest) = subtree_counts.split_at_mut(total / 2);
                rest[0] = total as u32;
                count_subtrees(lower);
                count_subtrees(&mut rest[1..]);
            }
        }
        let mut subtree_counts = is_searched.then(|| vec![0; count]);
        if let Some(subtree_counts) = &mut subtree_counts {
            count_subtrees(subtree_counts);
        }
        Self { present: vec![true; count], subtree_counts }
    }

    pub fn contains(&self, position: usize) -> bool {
        self.present[position]
    }

    /// Whether the subtree at this position is known to have no positions left.
    fn is_subtree_empty(&self, position: usize) -> bool {
        self.subtree_counts
            .as_ref()
            .is_some_and(|subtree_counts| subtree_counts[position] == 0)
    }

    pub fn remove(&mut self, position: usize) {
        if !self.present[position] {
            return;
        }
        self.present[position] = false;

        // Walk down from the root, and count the position out of each subtree that holds it.
        let Some(subtree_counts) = &mut self.subtree_counts else { return };
        let mut range = 0..subtree_counts.len();
        loop {
            let node = middle(&range);
            subtree_counts[node] -= 1;
            match position.cmp(&node) {
                Ordering::Less => range.end = node,
                Ordering::Greater => range.start = node + 1,
                Ordering::Equal => return,
            }
        }
    }
}
