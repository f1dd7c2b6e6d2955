//! The structs and constants that the host shares with the kernels in `glsl/lbvh`.

use bytemuck::{Pod, Zeroable};
use glam::Vec3;

/// How many rays are traced through each tree.
pub const RAY_COUNT: usize = 256;

/// The `instance` of a node that is not an instance's leaf, and of a ray that hits nothing: `NONE` in the
/// kernels.
pub const NO_INSTANCE: u32 = u32::MAX;
/// A value beyond every coordinate. It is finite because shaders need not honour infinities.
const FAR: f32 = 1e38;

/// The kernels' uniform block: `Params` in `box.glsl`.
#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct LbvhParams {
    /// The number of instances.
    pub count: u32,
    /// The number of leaves, which is a power of two.
    pub leaves: u32,
    /// The number of boxes that `lbvh/keys` unites to get the scene's box.
    pub parts: u32,
    /// The number of rays.
    pub rays: u32,
}

/// The axis-aligned box of an instance or of a node: `Box` in the kernels.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Aabb {
    pub low: Vec3,
    pub instance: u32,
    pub high: Vec3,
    unused: u32,
}

/// A ray as `lbvh/trace` reads it.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Ray {
    pub origin: Vec3,
    unused: u32,
    /// The reciprocal of each component of the direction, which is what a slab test needs.
    pub reciprocal: Vec3,
    also_unused: u32,
}

/// What `lbvh/trace` reports for one ray.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Hit {
    pub instance: u32,
    /// How many nodes' boxes the ray was tested against.
    pub visited: u32,
}

/// The number of leaves in a tree over `count` instances. It is also the node number of the first leaf.
pub fn leaf_count(count: usize) -> usize {
    count.next_power_of_two()
}

impl Aabb {
    /// The inverted box, which changes no union and which no ray hits.
    pub const EMPTY: Self = Self::new(Vec3::splat(FAR), Vec3::splat(-FAR), NO_INSTANCE);

    pub const fn new(low: Vec3, high: Vec3, instance: u32) -> Self {
        Self { low, instance, high, unused: 0 }
    }

    /// The smallest box that contains all of `boxes`.
    pub fn union_of(boxes: &[Self]) -> Self {
        let mut union = Self::EMPTY;
        for aabb in boxes {
            union.low = union.low.min(aabb.low);
            union.high = union.high.max(aabb.high);
        }
        union
    }

    pub fn is_empty(&self) -> bool {
        self.low.x > self.high.x
    }

    pub fn centre(&self) -> Vec3 {
        (self.low + self.high) * 0.5
    }
}

impl std::fmt::Display for Aabb {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        if *self == Self::EMPTY { f.write_str("empty") } else { write!(f, "{} to {}", self.low, self.high) }
    }
}

impl Ray {
    pub fn new(origin: Vec3, direction: Vec3) -> Self {
        Self { origin, reciprocal: direction.recip(), unused: 0, also_unused: 0 }
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::suites::sort::offsets;

    #[test]
    fn host_structs_match_the_kernels() {
        let vector = |offset: usize| vec![offset, offset + 4, offset + 8];
        let params = [
            offset_of!(LbvhParams, count),
            offset_of!(LbvhParams, leaves),
            offset_of!(LbvhParams, parts),
            offset_of!(LbvhParams, rays),
        ];
        let aabb = [
            vector(offset_of!(Aabb, low)),
            vec![offset_of!(Aabb, instance)],
            vector(offset_of!(Aabb, high)),
            vec![offset_of!(Aabb, unused)],
        ];
        let ray = [vector(offset_of!(Ray, origin)), vector(offset_of!(Ray, reciprocal))];
        assert_eq!(offsets("lbvh/trace", "params"), params);
        assert_eq!(offsets("lbvh/trace", "nodes"), aabb.concat());
        assert_eq!(offsets("lbvh/trace", "rays"), ray.concat());
        assert_eq!(offsets("lbvh/trace", "hits"), [offset_of!(Hit, instance), offset_of!(Hit, visited)]);
    }
}
