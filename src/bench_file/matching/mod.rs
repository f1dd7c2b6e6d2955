//! Pairs the records of two lists, in any order, so that each pair is within the tolerance.
//!
//! That is a bipartite matching. A k-d tree finds each record's possible partners. Close pairs are taken first, which
//! settles most. The rest move others aside, by Pothen and Fan's searches for augmenting paths, so a pairing is found
//! whenever there is one.

mod tree;

use rayon::prelude::*;

pub use self::tree::key;
use self::tree::{KdTree, UnmatchedSet};
use crate::data::Tolerance;

/// The shares of the tolerance within which pairs are taken, in turn.
const CLOSENESS: [f64; 4] = [0.0, 1e-3, 3e-2, 1.0];
/// The most partners that are listed for one record. One with as many is *crowded*, and asks the tree for the others.
const LISTED: usize = 24;
/// How many records' partners are listed in one task.
const BATCH: usize = 1024;

/// The greatest difference within a pair, or the index of a record of ours that is left with no partner.
/// Each record has a value for each of the `columns`.
pub fn pair(ours: &[f64], theirs: &[f64], columns: &[Tolerance]) -> Result<f64, usize> {
    // Ours are put in a tree only for its order, in which one search finds in the cache what the last one read.
    let (ours, theirs) = rayon::join(|| KdTree::new(ours, columns), || KdTree::new(theirs, columns));
    let partners = MatchCandidates::list(&ours, &theirs, columns)?;
    let everything = UnmatchedSet::new(theirs.len(), partners.any_is_crowded());
    let owners = vec![0; theirs.len()];
    let mut matching = Matching { ours, theirs, columns, partners, owners, free: everything.clone() };

    let mut single: Vec<usize> = (0..matching.ours.len()).collect();
    for share in CLOSENESS {
        let close: Vec<Tolerance> = columns.iter().map(|tolerance| tolerance.scaled(share)).collect();
        single.retain(|&our| !matching.take_close_partner(our, &close));
    }
    // Within a round, no record of theirs is visited twice. Rounds read the lists in opposite directions by turns.
    let mut is_backwards = false;
    while let Some(&first) = single.first() {
        let mut unvisited = everything.clone();
        let before = single.len();
        single.retain(|&our| !matching.make_room(our, &mut unvisited, is_backwards));
        if single.len() == before {
            return Err(matching.ours.origin(first));
        }
        is_backwards = !is_backwards;
    }
    Ok(matching.greatest_difference())
}

/// For each of our records, the places of those of theirs that it fits.
struct MatchCandidates {
    places: Vec<u32>,
    /// Where each record's list starts, and then where the last one ends.
    starts: Vec<usize>,
}

impl MatchCandidates {
    /// Fails with a record that fits none.
    fn list(ours: &KdTree, theirs: &KdTree, columns: &[Tolerance]) -> Result<Self, usize> {
        let list_batch = |batch: usize| {
            let mut places = Vec::new();
            let mut ends = Vec::new();
            for our in batch * BATCH..ours.len().min((batch + 1) * BATCH) {
                let start = places.len();
                theirs.search(ours.record(our), columns, None, |place| {
                    places.push(place as u32);
                    places.len() - start == LISTED
                });
                ends.push(places.len());
            }
            (places, ends)
        };
        let batches: Vec<_> = (0..ours.len().div_ceil(BATCH)).into_par_iter().map(list_batch).collect();
        let mut all = Self { places: Vec::new(), starts: vec![0] };
        for (places, ends) in batches {
            all.starts.extend(ends.iter().map(|end| all.places.len() + end));
            all.places.extend(places);
        }
        let alone = (0..ours.len()).filter(|&our| all.of(our).is_empty());
        alone.map(|our| ours.origin(our)).min().map_or(Ok(all), Err)
    }

    fn of(&self, our: usize) -> &[u32] {
        &self.places[self.starts[our]..self.starts[our + 1]]
    }

    fn any_is_crowded(&self) -> bool {
        self.starts.windows(2).any(|ends| ends[1] - ends[0] == LISTED)
    }
}

struct Matching<'a> {
    ours: KdTree,
    theirs: KdTree,
    columns: &'a [Tolerance],
    partners: MatchCandidates,
    /// For each of their records that is not free, which of ours has it.
    owners: Vec<u32>,
    free: UnmatchedSet,
}

impl Matching<'_> {
    /// A place in the stock that is among a record's partners.
    fn find(&self, our: usize, stock: &UnmatchedSet, is_backwards: bool) -> Option<usize> {
        let mut listed = self
            .partners
            .of(our)
            .iter()
            .map(|&place| place as usize)
            .filter(|&place| stock.has(place));
        let found = if is_backwards { listed.next_back() } else { listed.next() };
        found.or_else(|| self.find_unlisted(our, stock, self.columns))
    }

    fn find_unlisted(&self, our: usize, stock: &UnmatchedSet, columns: &[Tolerance]) -> Option<usize> {
        let mut found = None;
        if self.partners.of(our).len() == LISTED {
            self.theirs.search(self.ours.record(our), columns, Some(stock), |place| {
                found = Some(place);
                true
            });
        }
        found
    }

    /// Pairs a record with a free one that is within these tolerances of it, if there is one.
    fn take_close_partner(&mut self, our: usize, close: &[Tolerance]) -> bool {
        let mut listed = self.partners.of(our).iter().map(|&place| place as usize);
        let found = listed
            .find(|&place| self.free.has(place) && self.theirs.fits(place, self.ours.record(our), close));
        let Some(place) = found.or_else(|| self.find_unlisted(our, &self.free, close)) else { return false };
        self.free.remove(place);
        self.owners[place] = our as u32;
        true
    }

    /// Pairs a record by passing partners along a chain that ends in a free one, if there is such a chain.
    fn make_room(&mut self, start: usize, unvisited: &mut UnmatchedSet, is_backwards: bool) -> bool {
        // `start` would take the first of these from its owner, that owner the second, and so on.
        let mut chain: Vec<usize> = Vec::new();
        let mut is_new = true;
        loop {
            let our = chain.last().map_or(start, |&place| self.owners[place] as usize);
            if let Some(place) = is_new.then(|| self.find(our, &self.free, is_backwards)).flatten() {
                self.free.remove(place);
                unvisited.remove(place);
                chain.push(place);
                break;
            }
            let next = self.find(our, unvisited, is_backwards);
            is_new = next.is_some();
            match next {
                Some(place) => {
                    unvisited.remove(place);
                    chain.push(place);
                }
                None if chain.pop().is_none() => return false,
                None => {}
            }
        }
        let mut taker = start as u32;
        for place in chain {
            taker = std::mem::replace(&mut self.owners[place], taker);
        }
        true
    }

    fn greatest_difference(&self) -> f64 {
        let mut greatest = 0f64;
        for (place, &our) in self.owners.iter().enumerate() {
            let values = self.ours.record(our as usize).iter().zip(self.theirs.record(place));
            for ((&got, &want), tolerance) in values.zip(self.columns) {
                greatest = greatest.max(tolerance.difference(got, want).unwrap_or(0.0));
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
    fn can_pair(ours: &[[f64; 2]], theirs: &[[f64; 2]], check: Tolerance) -> bool {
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
            let check = Tolerance { absolute, relative };
            let theirs = Vec::from_iter(moved.iter().map(|(record, _)| *record));
            let ours = Vec::from_iter(moved.iter().rev().map(|(record, by)| [0, 1].map(|i| record[i] + f64::from(by[i]))));
            let found = pair(ours.as_flattened(), theirs.as_flattened(), &[check; 2]);
            prop_assert_eq!(found.is_ok(), can_pair(&ours, &theirs, check));
        }

        /// On a line, sorted lists pair up in order if they pair up at all.
        #[test]
        fn crowded_records_are_paired_exactly_when_they_can_be(values in prop::collection::vec((0..5, 0..5), 60..120)) {
            let check = Tolerance { absolute: 1.0, relative: 0.0 };
            let (mut ours, mut theirs): (Vec<f64>, Vec<f64>) =
                values.iter().map(|&(our, their)| (f64::from(our), f64::from(their) * 1.2)).unzip();
            let found = pair(&ours, &theirs, &[check]);
            ours.sort_by(f64::total_cmp);
            theirs.sort_by(f64::total_cmp);
            let in_order = ours.iter().zip(&theirs).all(|(&got, &want)| check.difference(got, want).is_some());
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
        let columns = [Tolerance { absolute: 1.0, relative: 0.0 }; 2];
        assert_eq!(pair(&list(1.0), &list(0.0), &columns), Ok(1.0));
        assert!(pair(&list(1.5), &list(0.0), &columns).is_err());
    }
}
