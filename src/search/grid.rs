//! The candidates of a search, in four bytes each.

/// The allowed combinations of some axes. A combination's *levels* are the places of its values in their lists.
#[derive(Clone, Debug, Default)]
pub struct Subspace {
    /// For each axis, its number among those of all parts, and how many values it has.
    pub axes: Vec<(usize, u32)>,
    /// Each combination's levels as the digits of one number, in ascending order. The last axis changes fastest.
    pub codes: Vec<u32>,
}

/// Several parts, such as the arms of a file. A candidate is known by its place among all their combinations.
#[derive(Clone, Debug, Default)]
pub struct SearchGrid(pub Vec<Subspace>);

impl Subspace {
    pub fn levels(&self, mut code: u32) -> Vec<u32> {
        let mut levels = vec![0; self.axes.len()];
        for (level, (_, count)) in levels.iter_mut().zip(&self.axes).rev() {
            (*level, code) = (code % count, code / count);
        }
        levels
    }

    pub fn code(&self, levels: &[u32]) -> u32 {
        levels
            .iter()
            .zip(&self.axes)
            .fold(0, |code, (level, (_, count))| code * count + level)
    }
}

impl SearchGrid {
    pub fn len(&self) -> usize {
        self.start(self.0.len())
    }

    /// The first candidate of a part.
    fn start(&self, part: usize) -> usize {
        self.0[..part].iter().map(|part| part.codes.len()).sum()
    }

    /// A candidate's part, and its levels there.
    pub fn locate(&self, mut candidate: usize) -> (usize, Vec<u32>) {
        for (index, part) in self.0.iter().enumerate() {
            match part.codes.get(candidate) {
                Some(&code) => return (index, part.levels(code)),
                None => candidate -= part.codes.len(),
            }
        }
        unreachable!("a candidate is less than the length")
    }

    /// The candidate with these levels, if they are allowed.
    pub fn find(&self, part: usize, levels: &[u32]) -> Option<usize> {
        let place = self.0[part].codes.binary_search(&self.0[part].code(levels)).ok()?;
        Some(self.start(part) + place)
    }

    /// The first candidate of each part that has any.
    pub fn firsts(&self) -> impl Iterator<Item = usize> {
        (0..self.0.len())
            .filter(|&part| !self.0[part].codes.is_empty())
            .map(|part| self.start(part))
    }

    /// The candidates that differ from this one on one axis.
    pub fn neighbours(&self, candidate: usize) -> Vec<usize> {
        let (part, own) = self.locate(candidate);
        let mut found = Vec::new();
        for (axis, &(_, count)) in self.0[part].axes.iter().enumerate() {
            let mut levels = own.clone();
            for level in (0..count).filter(|&level| level != own[axis]) {
                levels[axis] = level;
                found.extend(self.find(part, &levels));
            }
        }
        found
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
            let part = |codes| Subspace { axes: vec![(0, 2), (1, 4), (2, 3)], codes: Vec::from_iter(codes) };
            let grid = SearchGrid(allowed.into_iter().map(part).collect());
            for candidate in 0..grid.len() {
                let (part, levels) = grid.locate(candidate);
                prop_assert_eq!(grid.find(part, &levels), Some(candidate));
                let is_near = |&other: &usize| {
                    let (its_part, its_levels) = grid.locate(other);
                    its_part == part && levels.iter().zip(its_levels).filter(|(a, b)| *a != b).count() == 1
                };
                let mut neighbours = grid.neighbours(candidate);
                neighbours.sort_unstable();
                prop_assert_eq!(neighbours, Vec::from_iter((0..grid.len()).filter(is_near)));
            }
        }
    }
}
