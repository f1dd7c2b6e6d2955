//! What a built tree must satisfy, whichever way it was built.

use bytemuck::Pod;

use super::layout::{self, Aabb, Hit, RAYS};
use super::morton::Morton;
use crate::plan::{Mismatch, Outputs};
use crate::suites::sort::{INDEX_BITS, MOST_INDEXED};

/// The outputs of one build.
pub struct BuiltTree<'a> {
    /// By node number; the first is unused.
    pub nodes: &'a [Aabb],
    pub keys: &'a [u32],
    /// The sort's values. With none, each key has its instance below its code.
    pub instances: Option<&'a [u32]>,
    pub morton: Morton,
    pub hits: &'a [Hit],
}

impl<'a> BuiltTree<'a> {
    pub fn new(outputs: &'a Outputs, count: usize, morton: Morton) -> Result<Self, Mismatch> {
        fn first<'a, T: Pod>(outputs: &'a Outputs, name: &str, count: usize) -> Result<&'a [T], Mismatch> {
            let all = bytemuck::try_cast_slice(outputs.words(name)).unwrap_or_default();
            all.get(..count)
                .ok_or_else(|| Mismatch(format!("`{name}` has fewer than {count} elements")))
        }
        Ok(Self {
            nodes: first(outputs, "nodes", 2 * layout::leaves(count))?,
            keys: first(outputs, "keys", count)?,
            instances: (!morton.has_room_for(count as u32))
                .then(|| first(outputs, "instances", count))
                .transpose()?,
            morton,
            hits: first(outputs, "hits", RAYS)?,
        })
    }

    pub fn leaves(&self) -> usize {
        self.nodes.len() / 2
    }

    pub fn numbered(&self) -> impl DoubleEndedIterator<Item = (usize, &Aabb)> {
        self.nodes.iter().enumerate().skip(1)
    }

    /// Each instance is a leaf exactly once, with its own box, and the other leaves are empty.
    pub fn check_leaves(&self, boxes: &[Aabb]) -> Result<(), Mismatch> {
        let mut homes = vec![None; boxes.len()];
        for (node, leaf) in self
            .numbered()
            .skip(self.leaves() - 1)
            .filter(|(_, leaf)| **leaf != Aabb::EMPTY)
        {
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
            if let Some(other) = homes[instance].replace(node) {
                return Err(Mismatch(format!(
                    "instance {instance} is in both leaf nodes {other} and {node}"
                )));
            }
        }
        let Some(first) = homes.iter().position(Option::is_none) else { return Ok(()) };
        let missing = homes.iter().filter(|home| home.is_none()).count();
        Err(Mismatch(format!(
            "{missing} of {} instances are missing from the leaves, the first being {first}",
            boxes.len()
        )))
    }

    /// Each parent is exactly its children's union. The lowest fault is the one reported.
    pub fn check_parents(&self) -> Result<(), Mismatch> {
        for (node, parent) in self.numbered().rev().skip(self.leaves()) {
            let union = Aabb::around(&self.nodes[2 * node..][..2]);
            if *parent != union {
                return Err(Mismatch(format!(
                    "node {node} is {parent}, but its children's union is {union}"
                )));
            }
        }
        Ok(())
    }

    /// The code and the instance of the key at this position.
    fn entry(&self, at: usize) -> (u32, u32) {
        let key = self.keys[at];
        self.instances
            .map_or((key >> INDEX_BITS, key % MOST_INDEXED), |instances| (key, instances[at]))
    }

    /// The leaves follow the keys, each key has its instance's Morton code, and they ascend by code and then by
    /// instance. With no sort, their instances do.
    pub fn check_keys(&self, boxes: &[Aabb], sorted: bool) -> Result<(), Mismatch> {
        let scene = Aabb::around(boxes);
        for (at, (&key, leaf)) in self.keys.iter().zip(&self.nodes[self.leaves()..]).enumerate() {
            let fault = |why: String| Err(Mismatch(format!("key {at}, {key:#010x}, {why}")));
            let (code, instance) = self.entry(at);
            if boxes.get(instance as usize) != Some(leaf) {
                return fault(format!("does not name the instance in leaf node {}", self.leaves() + at));
            }
            if !self.morton.fits(code, leaf.centre(), &scene) {
                let right = self.morton.code(leaf.centre(), &scene);
                return fault(format!("should have the Morton code {right:#06x}"));
            }
            let in_order = if sorted {
                at == 0 || self.entry(at - 1) < (code, instance)
            } else {
                instance as usize == at
            };
            if !in_order {
                return fault("is out of order".into());
            }
        }
        Ok(())
    }

    pub fn same_tree(&self, other: &Self) -> Result<(), Mismatch> {
        let Some(((node, left), (_, right))) =
            self.numbered().zip(other.numbered()).find(|(left, right)| left != right)
        else {
            return Ok(());
        };
        Err(Mismatch(format!("node {node} is {left} against {right}")))
    }
}

#[cfg(test)]
mod tests {
    use glam::Vec3;

    use super::*;

    /// The verdict on a right tree over three boxes, after some damage to its nodes, codes and instances.
    fn verdict(morton: Morton, damage: impl FnOnce(&mut [Aabb], &mut [(u32, u32)])) -> Result<(), Mismatch> {
        let cube = |centre: f32, half: f32, at| {
            Aabb::new(Vec3::splat(centre - half), Vec3::splat(centre + half), at)
        };
        let boxes = [cube(0.0, 0.25, 0), cube(0.0, 0.5, 1), cube(2.0, 0.3, 2)];
        let scene = Aabb::around(&boxes);
        let mut entries = boxes.map(|each| (morton.code(each.centre(), &scene), each.instance));
        let [left, right] = [&boxes[..2], &boxes[2..]].map(Aabb::around);
        let mut nodes = [Aabb::EMPTY, scene, left, right, boxes[0], boxes[1], boxes[2], Aabb::EMPTY];
        damage(&mut nodes, &mut entries);
        let is_packed = morton.has_room_for(3);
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
            // The two have one code, so this is what an unstable sort does.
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
