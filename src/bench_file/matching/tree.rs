//! Finds the records that are within a tolerance of a given one.

use std::cmp::Ordering;
use std::ops::Range;

use crate::data::Tolerance;

/// A value as it is sorted: -0 is 0, and every NaN comes last.
pub fn key(value: f64) -> f64 {
    if value.is_nan() { value.abs() } else { value + 0.0 }
}

/// How many records of a range are looked at to choose the column that splits it.
const SAMPLE: usize = 16;
/// A range of fewer records is split on one core.
const SHARED_FROM: usize = 4096;

/// A k-d tree in a list: the middle of each range splits the rest of it on one column. A record's *place* is its index
/// in that list, so records that are near in value are mostly near in place.
pub struct KdTree {
    values: Vec<f64>,
    width: usize,
    nodes: Vec<KdNode>,
}

#[derive(Clone, Copy)]
struct KdNode {
    /// The record's index among those that were given.
    origin: u32,
    column: u32,
}

/// Which places of a tree are still to be had.
#[derive(Clone)]
pub struct UnmatchedSet {
    present: Vec<bool>,
    /// For each place, how many are present in the range that it is the middle of. Only a search needs these.
    below: Option<Vec<u32>>,
}

fn middle(range: &Range<usize>) -> usize {
    range.start.midpoint(range.end)
}

impl KdTree {
    /// Each record has a value for each of the `columns`.
    pub fn new(values: &[f64], columns: &[Tolerance]) -> Self {
        let width = columns.len();
        let count = (values.len() / width) as u32;
        let mut nodes: Vec<KdNode> = (0..count).map(|origin| KdNode { origin, column: 0 }).collect();
        split(&mut nodes, values, columns);
        let sorted = nodes.iter().flat_map(|node| &values[node.origin as usize * width..][..width]);
        Self { values: sorted.copied().collect(), width, nodes }
    }

    pub fn len(&self) -> usize {
        self.nodes.len()
    }

    pub fn record(&self, place: usize) -> &[f64] {
        &self.values[place * self.width..][..self.width]
    }

    /// The index that the record at this place was given under.
    pub fn origin(&self, place: usize) -> usize {
        self.nodes[place].origin as usize
    }

    /// Whether `ours` is within the tolerance of the record at this place.
    pub fn fits(&self, place: usize, ours: &[f64], columns: &[Tolerance]) -> bool {
        let theirs = self.record(place);
        (0..self.width).all(|column| columns[column].difference(ours[column], theirs[column]).is_some())
    }

    /// Gives `is_enough` each place that `ours` fits, of those in the stock if there is one, until it says true.
    pub fn search(
        &self,
        ours: &[f64],
        columns: &[Tolerance],
        stock: Option<&UnmatchedSet>,
        mut is_enough: impl FnMut(usize) -> bool,
    ) {
        let mut pending = Vec::with_capacity(32);
        pending.push(0..self.len());
        while let Some(mut range) = pending.pop() {
            while !range.is_empty() {
                let at = middle(&range);
                if stock.is_some_and(|stock| stock.is_spent(at)) {
                    break;
                }
                let column = self.nodes[at].column as usize;
                let got = key(ours[column]);
                let pivot = key(self.record(at)[column]);
                let order = got.total_cmp(&pivot);
                let lower = range.start..at;
                let upper = at + 1..range.end;
                let (near, far) = if order == Ordering::Less { (lower, upper) } else { (upper, lower) };
                if order == Ordering::Equal
                    || got.is_finite() && (got - pivot).abs() <= reach(columns[column], got)
                {
                    let is_wanted = stock.is_none_or(|stock| stock.has(at));
                    if is_wanted && self.fits(at, ours, columns) && is_enough(at) {
                        return;
                    }
                    pending.push(far);
                }
                range = near;
            }
        }
    }
}

/// How far from one of our values a value of theirs can be, and still have it within the tolerance.
fn reach(tolerance: Tolerance, got: f64) -> f64 {
    // A relative tolerance is a share of the wanted value, which may be larger than ours by that share.
    if tolerance.relative < 1.0 {
        tolerance.allowed(got) / (1.0 - tolerance.relative) * (1.0 + 1e-6)
    } else {
        f64::INFINITY
    }
}

fn split(nodes: &mut [KdNode], values: &[f64], columns: &[Tolerance]) {
    if nodes.len() < 2 {
        return;
    }
    let value = |node: &KdNode, column: usize| key(values[node.origin as usize * columns.len() + column]);
    // The column that spreads over the most tolerances parts the records best.
    let spread = |column: usize| {
        let sample = nodes
            .iter()
            .step_by(nodes.len().div_ceil(SAMPLE))
            .map(|node| value(node, column));
        let least = sample.clone().min_by(f64::total_cmp).unwrap_or_default();
        let greatest = sample.max_by(f64::total_cmp).unwrap_or_default();
        if least.total_cmp(&greatest).is_eq() {
            return 0.0;
        }
        let ratio = (greatest - least) / columns[column].allowed(least.abs().min(greatest.abs()));
        if ratio.is_nan() { f64::INFINITY } else { ratio }
    };
    let spreads = (0..columns.len()).map(|column| (column, spread(column)));
    let (column, _) = spreads.max_by(|a, b| a.1.total_cmp(&b.1)).unwrap_or_default();

    let is_large = nodes.len() >= SHARED_FROM;
    let by_column = |a: &KdNode, b: &KdNode| value(a, column).total_cmp(&value(b, column));
    let (lower, node, upper) = nodes.select_nth_unstable_by(nodes.len() / 2, by_column);
    node.column = column as u32;
    if is_large {
        rayon::join(|| split(lower, values, columns), || split(upper, values, columns));
    } else {
        split(lower, values, columns);
        split(upper, values, columns);
    }
}

impl UnmatchedSet {
    /// Every one of so many places. Only a stock that `is_searched` can be given to [`KdTree::search`].
    pub fn new(count: usize, is_searched: bool) -> Self {
        fn fill(below: &mut [u32]) {
            let total = below.len();
            if total > 0 {
                let (lower, rest) = below.split_at_mut(total / 2);
                rest[0] = total as u32;
                fill(lower);
                fill(&mut rest[1..]);
            }
        }
        let mut below = is_searched.then(|| vec![0; count]);
        if let Some(below) = &mut below {
            fill(below);
        }
        Self { present: vec![true; count], below }
    }

    pub fn has(&self, place: usize) -> bool {
        self.present[place]
    }

    /// Whether nothing is left in the range that this place is the middle of.
    fn is_spent(&self, place: usize) -> bool {
        self.below.as_ref().is_some_and(|below| below[place] == 0)
    }

    pub fn remove(&mut self, place: usize) {
        if !std::mem::replace(&mut self.present[place], false) {
            return;
        }
        let Some(below) = &mut self.below else { return };
        let mut range = 0..below.len();
        loop {
            let at = middle(&range);
            below[at] -= 1;
            match place.cmp(&at) {
                Ordering::Less => range.end = at,
                Ordering::Greater => range.start = at + 1,
                Ordering::Equal => return,
            }
        }
    }
}
