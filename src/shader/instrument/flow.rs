//! The control flow of one function: which blocks dominate which, where loops end, and where threads may
//! diverge and reconverge.

use std::collections::{HashMap, HashSet};

use spirv::Op;

use super::program::{Function, SpirvProgram};

/// The control-flow graph of a function. Blocks go by their indices in the function, and one more node after
/// them, the *exit*, stands for the return.
pub struct ControlFlow {
    successors: Vec<Vec<usize>>,
    predecessors: Vec<Vec<usize>>,
    /// Each block's immediate dominator: the nearest block that every path from the start passes before it.
    dominators: Vec<Option<usize>>,
    /// Each block's immediate post-dominator: the nearest node that every path to the exit passes after it.
    post_dominators: Vec<Option<usize>>,
    /// The successors of each block, with each loop's back edges replaced by edges to the loop's merge block.
    onward: Vec<Vec<usize>>,
    /// The merge block of each loop, by the loop's header.
    loop_merges: HashMap<usize, usize>,
}

/// The loops that a block is in, each by its header. A header is inside its own loop.
#[derive(Clone, Copy, Default)]
pub struct EnclosingLoops {
    /// The innermost loop.
    pub inside: Option<usize>,
    /// The loop around that one.
    pub around: Option<usize>,
}

/// A branch after which some threads may reach a barrier that others do not.
pub struct DivergentBranch {
    /// The block in which all the branch's paths have met again. `None` if they meet only at the function's
    /// return.
    pub reconvergence: Option<usize>,
    /// An earlier block that all the branch's sides can reach, though some path avoids it. In `if (a) { if
    /// (b) return; }`, it is the block that follows: the threads are all there unless `b` was true for one.
    pub likely_reconvergence: Option<usize>,
}

impl ControlFlow {
    pub fn new(program: &SpirvProgram, function: &Function) -> Self {
        let indices: HashMap<u32, usize> = function
            .blocks
            .iter()
            .enumerate()
            .map(|(index, block)| (block.label, index))
            .collect();
        let exit = function.blocks.len();
        let mut successors = Vec::new();
        for block in &function.blocks {
            let targets = program.targets(block.terminator());
            let mut next_blocks: Vec<usize> =
                targets.iter().filter_map(|label| indices.get(label).copied()).collect();
            next_blocks.sort_unstable();
            next_blocks.dedup();
            if targets.is_empty() && block.terminator().op != Op::Unreachable {
                next_blocks.push(exit);
            }
            successors.push(next_blocks);
        }
        successors.push(Vec::new());

        let predecessors = reversed(&successors);
        let mut flow = Self {
            dominators: dominators(&successors, &predecessors, 0),
            post_dominators: dominators(&predecessors, &successors, exit),
            onward: successors.clone(),
            loop_merges: HashMap::new(),
            successors,
            predecessors,
        };

        for (header, block) in function.blocks.iter().enumerate() {
            let merge = block.merge().filter(|merge| merge.op == Op::LoopMerge);
            let Some(&after) = merge.and_then(|merge| indices.get(&merge.operand(0))) else { continue };
            flow.loop_merges.insert(header, after);
            for latch in flow.latches(header) {
                for next in &mut flow.onward[latch] {
                    if *next == header {
                        *next = after;
                    }
                }
            }
        }
        flow
    }

    /// The node that stands for the function's return.
    fn exit(&self) -> usize {
        self.successors.len() - 1
    }

    /// Whether every path to `later` passes `earlier`. A block dominates itself.
    pub fn dominates(&self, earlier: usize, later: usize) -> bool {
        std::iter::successors(Some(later), |&block| self.dominators[block]).any(|block| block == earlier)
    }

    /// The blocks that branch back to a loop's header.
    fn latches(&self, header: usize) -> Vec<usize> {
        self.predecessors[header]
            .iter()
            .copied()
            .filter(|&block| self.dominates(header, block))
            .collect()
    }

    /// The loops around each block. A block that ends in `break` is still inside its loop, since only the threads that
    /// break in the same iteration run it together.
    pub fn innermost_loops(&self) -> Vec<EnclosingLoops> {
        let headers_by_merge: HashMap<usize, usize> =
            self.loop_merges.iter().map(|(&header, &merge)| (merge, header)).collect();
        let mut loops = vec![EnclosingLoops::default(); self.exit()];
        // SPIR-V puts each block after those that dominate it.
        for block in 0..self.exit() {
            let outer = match headers_by_merge.get(&block) {
                Some(&ended) => loops[ended].around,
                None => self.dominators[block].and_then(|dominator| loops[dominator].inside),
            };
            loops[block] = if self.loop_merges.contains_key(&block) {
                EnclosingLoops { inside: Some(block), around: outer }
            } else {
                outer.map(|header| loops[header]).unwrap_or_default()
            };
        }
        loops
    }

    /// The headers of the loops whose first iteration a block can start.
    pub fn loops_entered_from(&self, block: usize) -> impl Iterator<Item = usize> {
        let successors = self.successors[block].iter().copied();
        successors.filter(move |&next| self.loop_merges.contains_key(&next) && !self.dominates(next, block))
    }

    /// An earlier block that every thread runs exactly as often as this one, as the header of an `if` is for the block
    /// after it.
    pub fn runs_with(&self, block: usize) -> Option<usize> {
        let earlier =
            self.dominators[block].filter(|&earlier| self.post_dominators[earlier] == Some(block))?;
        // Neither may be on a cycle that avoids the other.
        let between = reachable(&self.successors, self.successors[earlier].clone(), Some(block));
        let leading_here = reachable(&self.predecessors, self.predecessors[block].clone(), Some(earlier));
        (!between.contains(&earlier) && !leading_here.contains(&block)).then_some(earlier)
    }

    /// Each block that chooses between leaving its loop and staying, with the block to which it leaves.
    pub fn loop_exits(&self) -> HashMap<usize, usize> {
        let mut exits = HashMap::new();
        // An inner loop's header comes after the outer one's, so the inner loop decides for the blocks that
        // it has.
        for header in 0..self.exit() {
            let latches = self.latches(header);
            if latches.is_empty() {
                continue;
            }
            let mut body = reachable(&self.predecessors, latches, Some(header));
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

    /// Where the paths from the branch that ends a block meet again, if that branch decides whether one of
    /// the `barrier_blocks` runs.
    pub fn divergence(&self, block: usize, barrier_blocks: &HashSet<usize>) -> Option<DivergentBranch> {
        let sides = &self.successors[block];
        if sides.len() < 2 {
            return None;
        }
        let reconvergence = self.post_dominators[block].filter(|&reconvergence| reconvergence != self.exit());
        let between = reachable(&self.successors, sides.clone(), reconvergence);
        if between.is_disjoint(barrier_blocks) {
            return None;
        }

        let onward = self.onward[block]
            .iter()
            .map(|&side| reachable(&self.onward, vec![side], reconvergence));
        let common = onward.reduce(|common, side| &common & &side).unwrap_or_default();
        // All that the sides have in common follows from where they first meet.
        let followers: HashSet<usize> =
            common.iter().flat_map(|&block| &self.onward[block]).copied().collect();
        let likely_reconvergence = common
            .difference(&followers)
            .copied()
            .filter(|&block| block != self.exit())
            .min();
        Some(DivergentBranch { reconvergence, likely_reconvergence })
    }
}

/// The same graph with every edge reversed.
fn reversed(edges: &[Vec<usize>]) -> Vec<Vec<usize>> {
    let mut reversed = vec![Vec::new(); edges.len()];
    for (from, targets) in edges.iter().enumerate() {
        for &to in targets {
            reversed[to].push(from);
        }
    }
    reversed
}

/// The nodes that can be reached from `pending` without entering `stop`.
fn reachable(edges: &[Vec<usize>], mut pending: Vec<usize>, stop: Option<usize>) -> HashSet<usize> {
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
        if let Some(&next) = rest.find(|&&next| !seen.contains(&next)) {
            seen.insert(next);
            stack.push((next, edges[next].iter()));
        } else {
            order.push(*node);
            stack.pop();
        }
    }
    order
}

/// Each node's immediate dominator, by the iteration of Cooper, Harvey and Kennedy. The root has none.
fn dominators(forward: &[Vec<usize>], backward: &[Vec<usize>], root: usize) -> Vec<Option<usize>> {
    let order = post_order(forward, root);
    let mut rank = vec![0; forward.len()];
    for (index, &node) in order.iter().enumerate() {
        rank[node] = index;
    }

    let mut parents = vec![None; forward.len()];
    let mut has_changed = true;
    while has_changed {
        has_changed = false;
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
            has_changed |= parents[node] != parent;
            parents[node] = parent;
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
            for node in reachable(&edges, vec![0], None) {
                let found: HashSet<usize> = std::iter::successors(Some(node), |&node| parents[node]).collect();
                let wanted = (0..8).filter(|&cut| !reachable(&edges, vec![0], Some(cut)).contains(&node)).collect();
                prop_assert_eq!(found, wanted);
            }
        }
    }
}
