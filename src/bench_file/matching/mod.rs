//! Pairs the records of two lists, in any order, so that each pair is within the tolerance. *Ours* are the
//! records of an arm's output, and *theirs* are the wanted records.
//!
//! This is a bipartite matching. A k-d tree finds each record's candidate partners. A greedy phase takes the
//! closest pairs first, which matches most records. The rest are matched by Pothen and Fan's search for
//! augmenting paths, so a complete pairing is found whenever one exists.

mod tree;

use rayon::prelude::*;

pub use self::tree::sort_key;
use self::tree::{KdTree, UnmatchedSet};
use crate::data::Tolerance;

/// The fractions of the tolerance within which the greedy phase takes pairs, one after another.
const GREEDY_FRACTIONS: [f64; 4] = [0.0, 1e-3, 3e-2, 1.0];
/// The most candidates that are listed for one record. A record with this many is *crowded*: it may have
/// more, which are searched for in the tree when they are needed.
const CANDIDATE_LIMIT: usize = 24;
/// The number of records whose candidates one parallel task lists.
const BATCH: usize = 1024;

/// Pairs two flat lists of records, each of which has one value for each of the `tolerances`.
///
/// Returns the greatest difference within any pair. The error is the index of a record of ours that has no partner.
pub fn pair_records(ours: &[f64], theirs: &[f64], tolerances: &[Tolerance]) -> Result<f64, usize> {
    // Ours go into a tree only for its order, in which each search finds in the CPU's cache what the last one read.
    let (ours, theirs) = rayon::join(|| KdTree::new(ours, tolerances), || KdTree::new(theirs, tolerances));
    let candidates = MatchCandidates::list(&ours, &theirs, tolerances)?;
    let all_theirs = UnmatchedSet::new(theirs.len(), candidates.any_is_crowded());
    let owners = vec![0; theirs.len()];
    let mut matching = Matching { ours, theirs, tolerances, candidates, owners, free: all_theirs.clone() };

    let mut unmatched: Vec<usize> = (0..matching.ours.len()).collect();
    for fraction in GREEDY_FRACTIONS {
        let tight: Vec<Tolerance> = tolerances.iter().map(|tolerance| tolerance.scaled(fraction)).collect();
        unmatched.retain(|&our| !matching.match_greedily(our, &tight));
    }

    // Within a round, no record of theirs is visited twice. Rounds alternate the direction in which they read the
    // lists of candidates.
    let mut is_backwards = false;
    while let Some(&first) = unmatched.first() {
        let mut unvisited = all_theirs.clone();
        let count_before = unmatched.len();
        unmatched.retain(|&our| !matching.augment(our, &mut unvisited, is_backwards));
        if unmatched.len() == count_before {
            return Err(matching.ours.input_index(first));
        }
        is_backwards = !is_backwards;
    }
    Ok(matching.greatest_difference())
}

/// For each of our records, the positions of their records that are within the tolerance, up to
/// [`CANDIDATE_LIMIT`].
struct MatchCandidates {
    /// All the lists, one after another.
    positions: Vec<u32>,
    /// Where each record's list starts, and then where the last one ends.
    starts: Vec<usize>,
}

impl MatchCandidates {
    /// Lists the candidates in parallel. The error is the index of our first record that has none.
    fn list(ours: &KdTree, theirs: &KdTree, tolerances: &[Tolerance]) -> Result<Self, usize> {
        let list_batch = |batch: usize| {
            let mut positions = Vec::new();
            let mut ends = Vec::new();
            for our in batch * BATCH..ours.len().min((batch + 1) * BATCH) {
                let start = positions.len();
                theirs.search(ours.record(our), tolerances, None, |position| {
                    positions.push(position as u32);
                    positions.len() - start == CANDIDATE_LIMIT
                });
                ends.push(positions.len());
            }
            (positions, ends)
        };
        let batches: Vec<_> = (0..ours.len().div_ceil(BATCH)).into_par_iter().map(list_batch).collect();
        let mut all = Self { positions: Vec::new(), starts: vec![0] };
        for (positions, ends) in batches {
            all.starts.extend(ends.iter().map(|end| all.positions.len() + end));
            all.positions.extend(positions);
        }

        let without_candidates = (0..ours.len()).filter(|&our| all.of(our).is_empty());
        match without_candidates.map(|our| ours.input_index(our)).min() {
            Some(index) => Err(index),
            None => Ok(all),
        }
    }

    fn of(&self, our: usize) -> &[u32] {
        &self.positions[self.starts[our]..self.starts[our + 1]]
    }

    fn any_is_crowded(&self) -> bool {
        self.starts.windows(2).any(|ends| ends[1] - ends[0] == CANDIDATE_LIMIT)
    }
}

/// A matching in progress. Records are known by their positions in the two trees.
struct Matching<'a> {
    ours: KdTree,
    theirs: KdTree,
    tolerances: &'a [Tolerance],
    candidates: MatchCandidates,
    /// For each of their records that is not free, the record of ours that it is matched with.
    owners: Vec<u32>,
    /// Their records that are not yet matched.
    free: UnmatchedSet,
}

impl Matching<'_> {
    /// Finds a candidate of our record among the `available` records of theirs.
    fn find(&self, our: usize, available: &UnmatchedSet, is_backwards: bool) -> Option<usize> {
        let mut listed = self
            .candidates
            .of(our)
            .iter()
            .map(|&position| position as usize)
            .filter(|&position| available.contains(position));
        let found = if is_backwards { listed.next_back() } else { listed.next() };
        found.or_else(|| self.find_unlisted(our, available, self.tolerances))
    }

    /// Searches the tree for an available candidate, if our record is crowded and so may have unlisted ones.
    fn find_unlisted(&self, our: usize, available: &UnmatchedSet, tolerances: &[Tolerance]) -> Option<usize> {
        let mut found = None;
        if self.candidates.of(our).len() == CANDIDATE_LIMIT {
            self.theirs
                .search(self.ours.record(our), tolerances, Some(available), |position| {
                    found = Some(position);
                    true
                });
        }
        found
    }

    /// Matches our record with a free record that is within the `tight` tolerances. Returns whether there was one.
    fn match_greedily(&mut self, our: usize, tight: &[Tolerance]) -> bool {
        let record = self.ours.record(our);
        let mut listed = self.candidates.of(our).iter().map(|&position| position as usize);
        let found = listed
            .find(|&position| self.free.contains(position) && self.theirs.fits(position, record, tight));
        let Some(position) = found.or_else(|| self.find_unlisted(our, &self.free, tight)) else {
            return false;
        };

        self.free.remove(position);
        self.owners[position] = our as u32;
        true
    }

    /// Matches our record `start` through an augmenting path, found by depth-first search. Returns whether there
    /// was one.
    fn augment(&mut self, start: usize, unvisited: &mut UnmatchedSet, is_backwards: bool) -> bool {
        // Their records on the path. `start` would take the first from its owner, that owner the second, and so on.
        let mut path: Vec<usize> = Vec::new();
        let mut has_just_advanced = true;
        loop {
            let our = path.last().map_or(start, |&position| self.owners[position] as usize);
            // On first reaching a record of ours, look ahead for a free partner, which ends the path.
            if has_just_advanced && let Some(position) = self.find(our, &self.free, is_backwards) {
                self.free.remove(position);
                unvisited.remove(position);
                path.push(position);
                break;
            }

            if let Some(position) = self.find(our, unvisited, is_backwards) {
                unvisited.remove(position);
                path.push(position);
                has_just_advanced = true;
            } else if path.is_empty() {
                return false;
            } else {
                path.pop();
                has_just_advanced = false;
            }
        }

        let mut taker = start as u32;
        for position in path {
            taker = std::mem::replace(&mut self.owners[position], taker);
        }
        true
    }

    /// The greatest difference between two paired values, once every record is matched.
    fn greatest_difference(&self) -> f64 {
        let mut greatest = 0f64;
        for (position, &our) in self.owners.iter().enumerate() {
            let values = self.ours.record(our as usize).iter().zip(self.theirs.record(position));
            for ((&got, &want), tolerance) in values.zip(self.tolerances) {
                greatest = greatest.max(tolerance.difference_within(got, want).unwrap_or(0.0));
            }
        }
        greatest
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    /// Tries every pairing.
    fn can_pair(ours: &[[f64; 2]], theirs: &[[f64; 2]], tolerance: Tolerance) -> bool {
        let Some((first, rest)) = ours.split_first() else { return true };
        (0..theirs.len()).any(|index| {
            let fits = (0..2)
                .all(|column| tolerance.difference_within(first[column], theirs[index][column]).is_some());
            fits && can_pair(rest, &[&theirs[..index], &theirs[index + 1..]].concat(), tolerance)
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
            let tolerance = Tolerance { absolute, relative };
            let theirs: Vec<_> = moved.iter().map(|(record, _)| *record).collect();
            let shift = |(record, by): &([f64; 2], [i32; 2])| [0, 1].map(|i| record[i] + f64::from(by[i]));
            let ours: Vec<_> = moved.iter().rev().map(shift).collect();
            let found = pair_records(ours.as_flattened(), theirs.as_flattened(), &[tolerance; 2]);
            prop_assert_eq!(found.is_ok(), can_pair(&ours, &theirs, tolerance));
        }

        /// On a line, sorted lists pair up in order if they pair up at all.
        #[test]
        fn crowded_records_are_paired_exactly_when_they_can_be(values in prop::collection::vec((0..5, 0..5), 60..120)) {
            let tolerance = Tolerance { absolute: 1.0, relative: 0.0 };
            let (mut ours, mut theirs): (Vec<f64>, Vec<f64>) =
                values.iter().map(|&(our, their)| (f64::from(our), f64::from(their) * 1.2)).unzip();
            let found = pair_records(&ours, &theirs, &[tolerance]);
            ours.sort_by(f64::total_cmp);
            theirs.sort_by(f64::total_cmp);
            let fits = |(&got, &want): (&f64, &f64)| tolerance.difference_within(got, want).is_some();
            let in_order = ours.iter().zip(&theirs).all(fits);
            prop_assert_eq!(found.is_ok(), in_order);
        }
    }

    /// Each record is nearest to its neighbour's partner, so the last is placed only by moving all the others.
    #[test]
    fn a_long_chain_of_near_ties_is_paired() {
        let list = |shift: f64| {
            (0..50_000)
                .flat_map(|index| [7.0, f64::from(index) + shift])
                .collect::<Vec<_>>()
        };
        let tolerances = [Tolerance { absolute: 1.0, relative: 0.0 }; 2];
        assert_eq!(pair_records(&list(1.0), &list(0.0), &tolerances), Ok(1.0));
        assert!(pair_records(&list(1.5), &list(0.0), &tolerances).is_err());
    }
}
