//! The oracle's checks of a tree's structure, which hold whichever way the tree was built.

use bytemuck::Pod;

use super::layout::{self, Aabb, Hit, RAY_COUNT};
use super::morton::Morton;
use crate::plan::{Mismatch, Outputs};
use crate::suites::sort::{INDEX_BITS, MAX_INDEXED_COUNT};

/// The outputs of one build, cut to the lengths that the scene calls for.
pub struct BuiltTree<'a> {
    /// The nodes by number. Node 0 is unused, node 1 is the root, and node n has the children 2n and 2n + 1.
    pub nodes: &'a [Aabb],
    /// The keys, in the order of the leaves.
    pub keys: &'a [u32],
    /// The instance of each key, if the sort carried the instances as values. Otherwise each key holds its
    /// instance below its Morton code.
    pub instances: Option<&'a [u32]>,
    pub morton: Morton,
    pub hits: &'a [Hit],
}

/// The first `count` elements of the output buffer `name`.
fn leading_elements<'a, T: Pod>(outputs: &'a Outputs, name: &str, count: usize) -> Result<&'a [T], Mismatch> {
    let elements = bytemuck::try_cast_slice(outputs.words(name)).unwrap_or_default();
    elements
        .get(..count)
        .ok_or_else(|| Mismatch(format!("`{name}` has fewer than {count} elements")))
}

impl<'a> BuiltTree<'a> {
    /// Reads the outputs of a build over `count` instances.
    pub fn new(outputs: &'a Outputs, count: usize, morton: Morton) -> Result<Self, Mismatch> {
        let nodes = leading_elements(outputs, "nodes", 2 * layout::leaf_count(count))?;
        let keys = leading_elements(outputs, "keys", count)?;
        let instances = if morton.leaves_room_for_indices(count as u32) {
            None
        } else {
            Some(leading_elements(outputs, "instances", count)?)
        };
        let hits = leading_elements(outputs, "hits", RAY_COUNT)?;
        Ok(Self { nodes, keys, instances, morton, hits })
    }

    /// The number of leaves, which is also the node number of the first leaf.
    pub fn leaf_count(&self) -> usize {
        self.nodes.len() / 2
    }

    /// Every node with its number, from the root on.
    pub fn numbered_nodes(&self) -> impl Iterator<Item = (usize, &Aabb)> {
        self.nodes.iter().enumerate().skip(1)
    }

    /// Checks that each instance is a leaf exactly once, with its own box, and that the other leaves are empty.
    pub fn check_leaves(&self, boxes: &[Aabb]) -> Result<(), Mismatch> {
        let mut leaf_of_instance = vec![None; boxes.len()];
        for (node, leaf) in self.nodes.iter().enumerate().skip(self.leaf_count()) {
            if *leaf == Aabb::EMPTY {
                continue;
            }
            let instance = leaf.instance as usize;
            let Some(expected) = boxes.get(instance) else {
                return Err(Mismatch(format!(
                    "leaf node {node} is {leaf}, and is neither an instance nor empty"
                )));
            };
            if leaf != expected {
                return Err(Mismatch(format!(
                    "leaf node {node} is {leaf}, but its instance {instance} is {expected}"
                )));
            }
            if let Some(other) = leaf_of_instance[instance] {
                return Err(Mismatch(format!(
                    "instance {instance} is in both leaf nodes {other} and {node}"
                )));
            }
            leaf_of_instance[instance] = Some(node);
        }

        let Some(first_missing) = leaf_of_instance.iter().position(Option::is_none) else { return Ok(()) };
        let missing = leaf_of_instance.iter().filter(|leaf| leaf.is_none()).count();
        Err(Mismatch(format!(
            "{missing} of {} instances are missing from the leaves, the first being {first_missing}",
            boxes.len()
        )))
    }

    /// Checks that each parent is exactly the union of its children. Of several wrong nodes, it reports the deepest.
    pub fn check_parents(&self) -> Result<(), Mismatch> {
        for node in (1..self.leaf_count()).rev() {
            let parent = self.nodes[node];
            let union = Aabb::union_of(&self.nodes[2 * node..][..2]);
            if parent != union {
                return Err(Mismatch(format!(
                    "node {node} is {parent}, but its children's union is {union}"
                )));
            }
        }
        Ok(())
    }

    /// The Morton code and the instance of the key at this position.
    fn code_and_instance(&self, position: usize) -> (u32, u32) {
        let key = self.keys[position];
        match self.instances {
            Some(instances) => (key, instances[position]),
            None => (key >> INDEX_BITS, key % MAX_INDEXED_COUNT),
        }
    }

    /// Checks that each key names the instance in the leaf at its position, and has that instance's Morton code.
    /// If `is_sorted`, the keys must ascend by code and then by instance. Otherwise the instances must keep their
    /// original order.
    pub fn check_keys(&self, boxes: &[Aabb], is_sorted: bool) -> Result<(), Mismatch> {
        let scene = Aabb::union_of(boxes);
        let leaves = &self.nodes[self.leaf_count()..];
        for (position, (&key, leaf)) in self.keys.iter().zip(leaves).enumerate() {
            let wrong_key = |problem: &str| Mismatch(format!("key {position}, {key:#010x}, {problem}"));
            let (code, instance) = self.code_and_instance(position);

            if boxes.get(instance as usize) != Some(leaf) {
                let node = self.leaf_count() + position;
                return Err(wrong_key(&format!("does not name the instance in leaf node {node}")));
            }
            if !self.morton.fits(code, leaf.centre(), &scene) {
                let expected = self.morton.code(leaf.centre(), &scene);
                return Err(wrong_key(&format!("should have the Morton code {expected:#06x}")));
            }
            let is_in_order = if is_sorted {
                position == 0 || self.code_and_instance(position - 1) < (code, instance)
            } else {
                instance as usize == position
            };
            if !is_in_order {
                return Err(wrong_key("is out of order"));
            }
        }
        Ok(())
    }

    /// Checks that two runs built the same tree.
    pub fn check_same_nodes(&self, other: &Self) -> Result<(), Mismatch> {
        for ((node, left), (_, right)) in self.numbered_nodes().zip(other.numbered_nodes()) {
            if left != right {
                return Err(Mismatch(format!("node {node} is {left} against {right}")));
            }
        }
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;

    /// The verdict on a right tree over three boxes, after some damage to its nodes, codes and instances.
    fn verdict(morton: Morton, damage: impl FnOnce(&mut [Aabb], &mut [(u32, u32)])) -> Result<(), Mismatch> {
        let cube = |centre: f32, half: f32, instance| {
            Aabb::new(Vec3::splat(centre - half), Vec3::splat(centre + half), instance)
        };
        let boxes = [cube(0.0, 0.25, 0), cube(0.0, 0.5, 1), cube(2.0, 0.3, 2)];
        let scene = Aabb::union_of(&boxes);
        let mut entries = boxes.map(|aabb| (morton.code(aabb.centre(), &scene), aabb.instance));
        let [left, right] = [&boxes[..2], &boxes[2..]].map(Aabb::union_of);
        let mut nodes = [Aabb::EMPTY, scene, left, right, boxes[0], boxes[1], boxes[2], Aabb::EMPTY];
        damage(&mut nodes, &mut entries);
        let is_packed = morton.leaves_room_for_indices(3);
        let keys =
            entries.map(|(code, instance)| if is_packed { code << INDEX_BITS | instance } else { code });
        let instances = entries.map(|(_, instance)| instance);
        let built = BuiltTree {
            nodes: &nodes,
            keys: &keys,
            instances: (!is_packed).then_some(&instances),
            morton,
            hits: &[],
        };
        built
            .check_leaves(&boxes)
            .and(built.check_parents())
            .and(built.check_keys(&boxes, true))
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        for morton in [Morton::SHORT, Morton::LONG] {
            assert_eq!(verdict(morton, |_, _| ()), Ok(()));
            // The first two boxes have the same code, so swapping them is what an unstable sort does.
            let swap = |nodes: &mut [Aabb], entries: &mut [(u32, u32)]| {
                nodes.swap(4, 5);
                entries.swap(0, 1);
            };
            let faults = [
                (verdict(morton, |nodes, _| nodes[5] = Aabb::EMPTY), "1 of 3 instances are missing"),
                (verdict(morton, |nodes, _| nodes[7] = nodes[6]), "instance 2 is in both"),
                (verdict(morton, |nodes, _| nodes[7].low.x = f32::NAN), "neither an instance nor empty"),
                (verdict(morton, |nodes, _| nodes[4].high.y = 0.2), "but its instance 0"),
                (verdict(morton, |nodes, _| nodes[1].high.z = nodes[1].high.z.next_up()), "node 1 is"),
                (verdict(morton, |nodes, _| nodes.swap(4, 5)), "does not name the instance"),
                (verdict(morton, |_, entries| entries[2].0 ^= 1), "should have the Morton code"),
                (verdict(morton, swap), "out of order"),
            ];
            for (found, phrase) in faults {
                assert!(found.as_ref().unwrap_err().0.contains(phrase), "{found:?}");
            }
        }
    }
}
