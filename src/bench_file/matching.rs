//! Pairs the records of two lists, in any order, so that each pair is within the tolerance.
//!
//! That is a bipartite matching. A k-d tree finds each record's near neighbours. Close pairs are taken first, which
//! settles nearly all, and augmenting paths the rest, so a pairing is found whenever there is one.

use std::cmp::Ordering;
use std::collections::{HashMap, VecDeque};
use std::ops::Range;

use super::data::Check;

/// The shares of the tolerance within which pairs are taken, in turn.
const CLOSENESS: [f64; 4] = [0.0, 1e-3, 3e-2, 1.0];

/// A value as it is sorted: -0 is 0, and every NaN comes last.
pub fn key(value: f64) -> f64 {
    if value.is_nan() { value.abs() } else { value + 0.0 }
}

/// The greatest difference within a pair, or the index of an element whose record has no partner.
pub fn pair(ours: &[f64], theirs: &[f64], width: usize, check: &Check) -> Result<f64, usize> {
    let (ours, tree) = (Vec::from_iter(ours.chunks(width)), Tree::new(theirs, width));
    // For each of their records, by its place in the tree, which of ours has it.
    let mut owners = vec![None; ours.len()];
    let (mut free, mut single) = (Stock::new(ours.len()), Vec::from_iter(0..ours.len()));
    for share in CLOSENESS {
        let close =
            Check { absolute: check.absolute * share, relative: check.relative * share, ..Check::default() };
        single.retain(|&our| {
            tree.take(&mut free, ours[our], &close).map(|place| owners[place] = Some(our)).is_none()
        });
    }

    let mut unvisited = Stock::new(ours.len());
    for start in single {
        // Each of theirs that the search has reached, with the one before it on the path.
        let mut reached = HashMap::new();
        let mut queue = VecDeque::from([(start, None)]);
        let mut place = loop {
            let &(our, from) = queue.front().ok_or(start * width)?;
            if let Some(place) = tree.take(&mut free, ours[our], check) {
                reached.insert(place, from);
                break place;
            }
            while let Some(place) = tree.take(&mut unvisited, ours[our], check) {
                reached.insert(place, from);
                queue.extend(owners[place].map(|owner| (owner, Some(place))));
            }
            queue.pop_front();
        };
        while let Some(before) = reached[&place] {
            (owners[place], place) = (owners[before], before);
        }
        owners[place] = Some(start);
        reached.into_keys().for_each(|place| unvisited.set(place, true));
    }
    let pairs =
        owners.iter().flatten().zip(&tree.records).flat_map(|(&our, their)| ours[our].iter().zip(*their));
    Ok(pairs.filter_map(|(&got, &want)| check.difference(got, want)).fold(0.0, f64::max))
}

/// A k-d tree in a list: the middle of each range splits the rest of it on one column.
struct Tree<'a> {
    records: Vec<&'a [f64]>,
    columns: Vec<usize>,
}

/// Which records of a tree are still to be had, and how many of them in the range that each is the middle of.
struct Stock {
    present: Vec<bool>,
    below: Vec<u32>,
}

fn middle(range: &Range<usize>) -> usize {
    range.start.midpoint(range.end)
}

impl<'a> Tree<'a> {
    fn new(values: &'a [f64], width: usize) -> Self {
        let mut tree =
            Self { records: values.chunks(width).collect(), columns: vec![0; values.len() / width] };
        tree.split(0..tree.records.len(), 0);
        tree
    }

    /// Columns take turns, except that one on which a range does not spread is passed over.
    fn split(&mut self, range: Range<usize>, turn: usize) {
        let (at, records) = (middle(&range), &mut self.records[range.clone()]);
        let Some(&first) = records.first() else { return };
        let mut columns = (turn..turn + first.len()).map(|column| column % first.len());
        let column =
            columns.find(|&column| records.iter().any(|record| record[column] != first[column])).unwrap_or(0);
        records.select_nth_unstable_by(at - range.start, |a, b| key(a[column]).total_cmp(&key(b[column])));
        self.columns[at] = column;
        self.split(range.start..at, column + 1);
        self.split(at + 1..range.end, column + 1);
    }

    /// Takes from the stock some record that `ours` is within the tolerance of, and returns its place.
    fn take(&self, stock: &mut Stock, ours: &[f64], check: &Check) -> Option<usize> {
        let place = self.find(stock, 0..self.records.len(), ours, check)?;
        stock.set(place, false);
        Some(place)
    }

    fn find(&self, stock: &Stock, range: Range<usize>, ours: &[f64], check: &Check) -> Option<usize> {
        let at = middle(&range);
        if range.is_empty() || stock.below[at] == 0 {
            return None;
        }
        let record = self.records[at];
        if stock.present[at]
            && ours.iter().zip(record).all(|(&got, &want)| check.difference(got, want).is_some())
        {
            return Some(at);
        }
        let (got, pivot) = (key(ours[self.columns[at]]), key(record[self.columns[at]]));
        let (lower, upper, order) = (range.start..at, at + 1..range.end, got.total_cmp(&pivot));
        let (near, far) = if order == Ordering::Less { (lower, upper) } else { (upper, lower) };
        // A relative tolerance is a share of the wanted value, which may be larger than ours by that share.
        let reach = if check.relative < 1.0 {
            check.allowed(got) / (1.0 - check.relative) * (1.0 + 1e-6)
        } else {
            f64::INFINITY
        };
        let both = order == Ordering::Equal || (got.is_finite() && (got - pivot).abs() <= reach);
        self.find(stock, near, ours, check).or_else(|| both.then(|| self.find(stock, far, ours, check))?)
    }
}

impl Stock {
    fn new(count: usize) -> Self {
        let mut stock = Self { present: vec![false; count], below: vec![0; count] };
        (0..count).for_each(|place| stock.set(place, true));
        stock
    }

    fn set(&mut self, place: usize, present: bool) {
        if std::mem::replace(&mut self.present[place], present) == present {
            return;
        }
        let mut range = 0..self.present.len();
        loop {
            let at = middle(&range);
            self.below[at] = if present { self.below[at] + 1 } else { self.below[at] - 1 };
            match place.cmp(&at) {
                Ordering::Less => range.end = at,
                Ordering::Greater => range.start = at + 1,
                Ordering::Equal => return,
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Tries every pairing.
    fn can_pair(ours: &[[f64; 2]], theirs: &[[f64; 2]], check: &Check) -> bool {
        let Some((first, rest)) = ours.split_first() else { return true };
        (0..theirs.len()).any(|index| {
            let fits = (0..2).all(|column| check.difference(first[column], theirs[index][column]).is_some());
            fits && can_pair(rest, &[&theirs[..index], &theirs[index + 1..]].concat(), check)
        })
    }

    fn record() -> impl Strategy<Value = [f64; 2]> {
        let value =
            || prop_oneof![20 => (-2..3).prop_map(f64::from), 1 => Just(f64::NAN), 1 => Just(f64::INFINITY)];
        [value(), value()]
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 3000, rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_pairing_is_found_exactly_when_there_is_one(
            moved in prop::collection::vec((record(), [-1..2, -2..3]), 1..8),
            absolute in prop::sample::select(&[0.0, 1.0, 2.0]),
            relative in prop::sample::select(&[0.0, 0.5, 1.0]),
        ) {
            let check = Check { absolute, relative, ..Check::default() };
            let theirs = Vec::from_iter(moved.iter().map(|(record, _)| *record));
            let ours = Vec::from_iter(moved.iter().rev().map(|(record, by)| [0, 1].map(|i| record[i] + f64::from(by[i]))));
            let found = pair(ours.as_flattened(), theirs.as_flattened(), 2, &check);
            prop_assert_eq!(found.is_ok(), can_pair(&ours, &theirs, &check));
        }
    }

    /// Each record is nearest to its neighbour's partner, so the last is placed only by moving all the others.
    #[test]
    fn a_long_chain_of_near_ties_is_paired() {
        let list = |shift: f64| Vec::from_iter((0..50_000).flat_map(|index| [7.0, f64::from(index) + shift]));
        let check = Check { absolute: 1.0, ..Check::default() };
        assert_eq!(pair(&list(1.0), &list(0.0), 2, &check), Ok(1.0));
        assert!(pair(&list(1.5), &list(0.0), 2, &check).is_err());
    }
}
