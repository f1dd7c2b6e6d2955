//! What a built tree must satisfy, whichever way it was built.

use bytemuck::Pod;
use glam::Vec3;

use super::layout::{self, Aabb, Hit, RAYS};
use crate::plan::{Mismatch, Outputs};
use crate::suites::sort::{INDEX_BITS, MAX_COUNT};

const CODE_BITS: u32 = u32::BITS - INDEX_BITS;
/// The bits of a Morton code that come from each axis. From the top, they go x, y, z, x and so on.
const AXIS_BITS: [u32; 3] = [6, 5, 5];

/// The outputs of one build.
pub struct Built<'a> {
    /// By node number; the first is unused.
    pub nodes: &'a [Aabb],
    pub keys: &'a [u32],
    pub hits: &'a [Hit],
}

impl<'a> Built<'a> {
    pub fn new(outputs: &'a Outputs, count: usize) -> Result<Self, Mismatch> {
        fn first<'a, T: Pod>(outputs: &'a Outputs, name: &str, count: usize) -> Result<&'a [T], Mismatch> {
            let all = bytemuck::try_cast_slice(outputs.words(name)).unwrap_or_default();
            all.get(..count).ok_or_else(|| Mismatch(format!("`{name}` has fewer than {count} elements")))
        }
        Ok(Self {
            nodes: first(outputs, "nodes", 2 * layout::leaves(count))?,
            keys: first(outputs, "keys", count)?,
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
        for (node, leaf) in self.numbered().skip(self.leaves() - 1).filter(|(_, leaf)| **leaf != Aabb::EMPTY)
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

    /// The leaves follow the keys, each key has its instance's Morton code, and the keys ascend. With
    /// no sort, their indices do.
    pub fn check_keys(&self, boxes: &[Aabb], sorted: bool) -> Result<(), Mismatch> {
        let scene = Aabb::around(boxes);
        for (at, (&key, leaf)) in self.keys.iter().zip(&self.nodes[self.leaves()..]).enumerate() {
            let fault = |why: String| Err(Mismatch(format!("key {at}, {key:#010x}, {why}")));
            let Some(instance) = boxes.get((key % MAX_COUNT) as usize).filter(|each| *each == leaf) else {
                return fault(format!("does not name the instance in leaf node {}", self.leaves() + at));
            };
            if !code_fits(key >> INDEX_BITS, instance.centre(), &scene) {
                return fault(format!(
                    "should have the Morton code {:#06x}",
                    morton_code(instance.centre(), &scene)
                ));
            }
            let in_order =
                if sorted { at == 0 || self.keys[at - 1] < key } else { leaf.instance as usize == at };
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

/// The cell along one axis that holds a coordinate. A boundary belongs to the lower cell.
fn cell(coordinate: f64, axis: usize, scene: &Aabb) -> u32 {
    let (low, high, cells) = (f64::from(scene.low[axis]), f64::from(scene.high[axis]), 1 << AXIS_BITS[axis]);
    // A flat axis gives NaN or an infinity here, which the cast takes to one end.
    (((coordinate - low) / (high - low) * f64::from(cells)).ceil() as u32).clamp(1, cells) - 1
}

pub fn morton_code(centre: Vec3, scene: &Aabb) -> u32 {
    let cells = [0, 1, 2].map(|axis| cell(centre[axis].into(), axis, scene));
    let bit = |rank: u32| {
        let axis = rank as usize % 3;
        cells[axis] >> (AXIS_BITS[axis] - 1 - rank / 3) & 1
    };
    (0..CODE_BITS).fold(0, |code, rank| 2 * code + bit(rank))
}

/// Whether the code's cell holds the centre, allowing for the rounding of f32 at its boundaries.
fn code_fits(code: u32, centre: Vec3, scene: &Aabb) -> bool {
    const ROUNDINGS: f32 = 8.0;
    let slack = (scene.low.abs().max(scene.high.abs()) * f32::EPSILON + f32::MIN_POSITIVE) * ROUNDINGS;
    (0..3).all(|axis| {
        let ranks = (axis as u32..CODE_BITS).step_by(3);
        let found = ranks.fold(0, |cell, rank| 2 * cell + (code >> (CODE_BITS - 1 - rank) & 1));
        let nudged = |sign: f32| cell(f64::from(centre[axis]) + f64::from(sign * slack[axis]), axis, scene);
        (nudged(-1.0)..=nudged(1.0)).contains(&found)
    })
}

#[cfg(test)]
mod tests {
    use glam::vec3;
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;
    use crate::suites::lbvh::layout::NONE;

    const UNIT: Aabb = Aabb::new(Vec3::ZERO, Vec3::ONE, NONE);

    /// The verdict on a right tree over three boxes, after some damage.
    fn verdict(damage: impl FnOnce(&mut [Aabb], &mut [u32])) -> Result<(), Mismatch> {
        let boxes = [0, 1, 2].map(|at| Aabb::new(Vec3::splat(at as f32), Vec3::splat(at as f32 + 0.3), at));
        let scene = Aabb::around(&boxes);
        let mut keys = boxes.map(|each| morton_code(each.centre(), &scene) << INDEX_BITS | each.instance);
        let [left, right] = [&boxes[..2], &boxes[2..]].map(Aabb::around);
        let mut nodes = [Aabb::EMPTY, scene, left, right, boxes[0], boxes[1], boxes[2], Aabb::EMPTY];
        damage(&mut nodes, &mut keys);
        let built = Built { nodes: &nodes, keys: &keys, hits: &[] };
        built.check_leaves(&boxes).and(built.check_parents()).and(built.check_keys(&boxes, true))
    }

    #[test]
    fn each_kind_of_damage_is_named() {
        assert_eq!(verdict(|_, _| ()), Ok(()));
        let swap = |nodes: &mut [Aabb], keys: &mut [u32]| {
            nodes.swap(4, 5);
            keys.swap(0, 1);
        };
        let faults = [
            (verdict(|nodes, _| nodes[5] = Aabb::EMPTY), "1 of 3 instances are missing"),
            (verdict(|nodes, _| nodes[7] = nodes[6]), "instance 2 is in both"),
            (verdict(|nodes, _| nodes[7].low.x = f32::NAN), "neither an instance nor empty"),
            (verdict(|nodes, _| nodes[4].high.y = 0.2), "but its instance 0"),
            (verdict(|nodes, _| nodes[1].high.z = nodes[1].high.z.next_up()), "node 1 is"),
            (verdict(|nodes, _| nodes.swap(4, 5)), "does not name the instance"),
            (verdict(|_, keys| keys[1] ^= 1 << INDEX_BITS), "should have the Morton code"),
            (verdict(swap), "out of order"),
        ];
        for (found, phrase) in faults {
            assert!(found.as_ref().unwrap_err().0.contains(phrase), "{found:?}");
        }
    }

    #[test]
    fn codes_interleave_x_y_z_from_the_top() {
        let codes = [Vec3::X, Vec3::Y, Vec3::Z, vec3(0.51, 0.0, 0.0)].map(|at| morton_code(at, &UNIT));
        assert_eq!(codes, [0x9249, 0x4924, 0x2492, 0x8000]);
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), failure_persistence: None, ..ProptestConfig::default() })]

        #[test]
        fn only_a_points_own_code_fits_it(point in [0.0..1.0_f32, 0.0..1.0, 0.0..1.0], bit in 0..CODE_BITS) {
            let code = morton_code(point.into(), &UNIT);
            prop_assert!(code_fits(code, point.into(), &UNIT));
            prop_assert!(!code_fits(code ^ 1 << bit, point.into(), &UNIT));
        }
    }
}
