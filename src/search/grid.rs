//! Numbers the candidates of a search, and stores each in four bytes.
//!
//! An *axis* is a parameter with a list of values, and a *level* is an index into that list. A combination has one
//! level for each axis. Its *code* has those levels as the digits of one mixed-radix number: on axes of 2, 4 and 3
//! values, the levels `[1, 2, 0]` have the code (1 × 4 + 2) × 3 + 0 = 18.

/// The allowed combinations of some axes, such as the parameters of one arm.
#[derive(Clone, Debug, Default)]
pub struct Subspace {
    /// For each axis, an id that is the same in every subspace that has the axis, and then its number of values.
    pub axes: Vec<(usize, u32)>,
    /// The code of each allowed combination, in ascending order. The last axis changes fastest.
    pub codes: Vec<u32>,
}

/// A whole search space, made of several subspaces, such as one for each arm of a bench file.
///
/// A candidate is known by its index among the combinations of all the subspaces, taken in order.
#[derive(Clone, Debug, Default)]
pub struct SearchGrid(pub Vec<Subspace>);

impl Subspace {
    /// Decodes a combination into its level on each axis.
    pub fn levels(&self, mut code: u32) -> Vec<u32> {
        let mut levels = vec![0; self.axes.len()];
        for (level, (_, value_count)) in levels.iter_mut().zip(&self.axes).rev() {
            *level = code % value_count;
            code /= value_count;
        }
        levels
    }

    /// Encodes the combination that has these levels.
    pub fn code(&self, levels: &[u32]) -> u32 {
        let mut code = 0;
        for (level, (_, value_count)) in levels.iter().zip(&self.axes) {
            code = code * value_count + level;
        }
        code
    }
}

impl SearchGrid {
    /// The number of candidates.
    pub fn len(&self) -> usize {
        self.offset(self.0.len())
    }

    /// The number of candidates that come before the subspace with this index.
    fn offset(&self, subspace: usize) -> usize {
        self.0[..subspace].iter().map(|earlier| earlier.codes.len()).sum()
    }

    /// The index of a candidate's subspace, and the candidate's levels on that subspace's axes.
    pub fn locate(&self, mut candidate: usize) -> (usize, Vec<u32>) {
        for (index, subspace) in self.0.iter().enumerate() {
            match subspace.codes.get(candidate) {
                Some(&code) => return (index, subspace.levels(code)),
                None => candidate -= subspace.codes.len(),
            }
        }
        unreachable!("a candidate is less than the length")
    }

    /// The candidate with these levels in this subspace, if that combination is allowed.
    pub fn find(&self, subspace: usize, levels: &[u32]) -> Option<usize> {
        let code = self.0[subspace].code(levels);
        let index = self.0[subspace].codes.binary_search(&code).ok()?;
        Some(self.offset(subspace) + index)
    }

    /// The first candidate of each subspace that has any.
    pub fn first_candidates(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len())
            .filter(|&subspace| !self.0[subspace].codes.is_empty())
            .map(|subspace| self.offset(subspace))
    }

    /// The candidates that differ from `candidate` on exactly one axis.
    pub fn neighbours(&self, candidate: usize) -> Vec<usize> {
        let (subspace, own_levels) = self.locate(candidate);
        let mut neighbours = Vec::new();
        for (axis, &(_, value_count)) in self.0[subspace].axes.iter().enumerate() {
            let mut levels = own_levels.clone();
            for level in (0..value_count).filter(|&level| level != own_levels[axis]) {
                levels[axis] = level;
                if let Some(neighbour) = self.find(subspace, &levels) {
                    neighbours.push(neighbour);
                }
            }
        }
        neighbours
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn candidates_are_found_again_and_neighbours_differ_on_one_axis(
            allowed in prop::collection::vec(prop::collection::btree_set(0..24u32, 0..24), 1..4),
        ) {
            let subspaces = allowed.into_iter().map(|codes| Subspace {
                axes: vec![(0, 2), (1, 4), (2, 3)],
                codes: codes.into_iter().collect(),
            });
            let grid = SearchGrid(subspaces.collect());
            for candidate in 0..grid.len() {
                let (subspace, levels) = grid.locate(candidate);
                prop_assert_eq!(grid.find(subspace, &levels), Some(candidate));

                let is_neighbour = |&other: &usize| {
                    let (other_subspace, other_levels) = grid.locate(other);
                    let differences = levels.iter().zip(&other_levels).filter(|(own, other)| own != other).count();
                    other_subspace == subspace && differences == 1
                };
                let expected: Vec<usize> = (0..grid.len()).filter(is_neighbour).collect();
                let mut neighbours = grid.neighbours(candidate);
                neighbours.sort_unstable();
                prop_assert_eq!(neighbours, expected);
            }
        }
    }
}
