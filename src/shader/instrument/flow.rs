//! The control flow of one function: what dominates what, where loops end, and where threads may part.

use std::collections::{HashMap, HashSet};

use spirv::Op;

use super::program::{Function, SpirvProgram};

/// Blocks go by their places in the function.
pub struct ControlFlow {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    /// The nearest block that every path from the start passes before each.
    dominators: Vec<Option<usize>>,
    /// The nearest that every path to a return passes after each. The return itself comes after all the blocks.
    post_dominators: Vec<Option<usize>>,
    /// The successors of each without the edges that repeat a loop. In their place, the loop is left.
    onward: Vec<Vec<usize>>,
}

/// A branch after which some threads may reach a barrier that others do not.
pub struct DivergentBranch {
    /// Where all its paths have met again, unless that is only at the function's return.
    pub meeting: Option<usize>,
    /// An earlier block that all its sides can reach, though some path avoids it. In `if (a) { if (b) return; }`, that is
    /// what follows: the threads are all there unless `b` was true for one.
    pub likely_meeting: Option<usize>,
}

impl ControlFlow {
    pub fn new(program: &SpirvProgram, function: &Function) -> Self {
        let places: HashMap<u32, usize> = function
            .blocks
            .iter()
            .enumerate()
            .map(|(place, block)| (block.label, place))
            .collect();
        let exit = function.blocks.len();
        let mut successors = Vec::new();
        for block in &function.blocks {
            let targets = program.targets(block.end());
            let mut own: Vec<usize> = targets.iter().filter_map(|label| places.get(label).copied()).collect();
            own.sort_unstable();
            own.dedup();
            if targets.is_empty() && block.end().op != Op::Unreachable {
                own.push(exit);
            }
            successors.push(own);
        }
        successors.push(Vec::new());
        let predecessors = reversed(&successors);
        let mut flow = Self {
            dominators: dominators(&successors, &predecessors, 0),
            post_dominators: dominators(&predecessors, &successors, exit),
            onward: successors.clone(),
            successors,
            predecessors,
        };
        for (header, block) in function.blocks.iter().enumerate() {
            let merge = block.merge().filter(|merge| merge.op == Op::LoopMerge);
            let Some(&after) = merge.and_then(|merge| places.get(&merge.operand(0))) else { continue };
            for latch in flow.latches(header) {
                flow.onward[latch]
                    .iter_mut()
                    .filter(|next| **next == header)
                    .for_each(|next| *next = after);
            }
        }
        flow
    }

    fn exit(&self) -> usize {
        self.successors.len() - 1
    }

    pub fn dominates(&self, earlier: usize, later: usize) -> bool {
        std::iter::successors(Some(later), |&block| self.dominators[block]).any(|block| block == earlier)
    }

    /// The blocks that branch back to this one.
    fn latches(&self, header: usize) -> Vec<usize> {
        self.predecessors[header]
            .iter()
            .copied()
            .filter(|&block| self.dominates(header, block))
            .collect()
    }

    /// Each block that chooses between leaving its loop and staying, with the block to which it leaves.
    pub fn loop_exits(&self) -> HashMap<usize, usize> {
        let mut exits = HashMap::new();
        // An inner loop's header comes after the outer one's, and so has the last word.
        for header in 0..self.exit() {
            let latches = self.latches(header);
            if latches.is_empty() {
                continue;
            }
            let mut body = reach(&self.predecessors, latches, Some(header));
            body.insert(header);
            for &block in &body {
                exits.remove(&block);
                if let [first, second] = self.successors[block][..]
                    && body.contains(&first) != body.contains(&second)
                {
                    exits.insert(block, if body.contains(&first) { second } else { first });
                }
            }
        }
        exits
    }

    /// What follows from the branch that ends a block, if it decides whether one of the `barriers` blocks runs.
    pub fn parting(&self, block: usize, barriers: &HashSet<usize>) -> Option<DivergentBranch> {
        let sides = Some(&self.successors[block]).filter(|sides| sides.len() > 1)?;
        let meeting = self.post_dominators[block].filter(|&meeting| meeting != self.exit());
        let between = reach(&self.successors, sides.clone(), meeting);
        if between.is_disjoint(barriers) {
            return None;
        }
        let onward = self.onward[block].iter().map(|&side| reach(&self.onward, vec![side], meeting));
        let common = onward.reduce(|common, side| &common & &side).unwrap_or_default();
        // All that the sides have in common follows from where they first meet.
        let followers: HashSet<usize> =
            common.iter().flat_map(|&block| &self.onward[block]).copied().collect();
        let likely_meeting = common
            .difference(&followers)
            .copied()
            .filter(|&block| block != self.exit())
            .min();
        Some(DivergentBranch { meeting, likely_meeting })
    }
}

fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        targets.iter().for_each(|&to| reversed[to].push(from));
    }
    reversed
}

/// The nodes that can be reached from `pending` without entering `stop`.
fn reach(edges: &[Vec<usize>], mut pending: Vec<usize>, stop: Option<usize>) -> HashSet<usize> {
    let mut seen = HashSet::new();
    while let Some(node) = pending.pop() {
        if Some(node) != stop && seen.insert(node) {
            pending.extend(&edges[node]);
        }
    }
    seen
}

/// The nodes that can be reached from `root`, each after all that a depth-first walk found through it.
fn post_order(edges: &[Vec<usize>], root: usize) -> Vec<usize> {
    let mut order = Vec::new();
    let mut seen = HashSet::from([root]);
    let mut stack = vec![(root, edges[root].iter())];
    while let Some((node, rest)) = stack.last_mut() {
        match rest.find(|&&next| seen.insert(next)) {
            Some(&next) => stack.push((next, edges[next].iter())),
            None => {
                order.push(*node);
                stack.pop();
            }
        }
    }
    order
}

/// Each node's immediate dominator, by the iteration of Cooper, Harvey and Kennedy. The root has none.
fn dominators(forward: &[Vec<usize>], backward: &[Vec<usize>], root: usize) -> Vec<Option<usize>> {
    let order = post_order(forward, root);
    let mut rank = vec![0; forward.len()];
    order.iter().enumerate().for_each(|(place, &node)| rank[node] = place);
    let mut parents = vec![None; forward.len()];
    let mut has_changed = true;
    while std::mem::take(&mut has_changed) {
        for &node in order.iter().rev().skip(1) {
            let common_ancestor = |mut left: usize, mut right: usize| {
                while left != right {
                    let lower = if rank[left] < rank[right] { &mut left } else { &mut right };
                    *lower = parents[*lower].unwrap_or(root);
                }
                left
            };
            let known = backward[node]
                .iter()
                .copied()
                .filter(|&other| other == root || parents[other].is_some());
            let parent = known.reduce(common_ancestor);
            has_changed |= std::mem::replace(&mut parents[node], parent) != parent;
        }
    }
    parents
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(5), failure_persistence: None, ..Default::default() })]
        #[test]
        fn a_node_is_cut_off_by_removing_exactly_its_dominators(
            edges in prop::collection::vec(prop::collection::vec(0..8usize, 0..3), 8),
        ) {
            let parents = dominators(&edges, &reversed(&edges), 0);
            for node in reach(&edges, vec![0], None) {
                let found: HashSet<usize> = std::iter::successors(Some(node), |&node| parents[node]).collect();
                let wanted = (0..8).filter(|&cut| !reach(&edges, vec![0], Some(cut)).contains(&node)).collect();
                prop_assert_eq!(found, wanted);
            }
        }
    }
}
