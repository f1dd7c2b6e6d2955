//! The structs that the host shares with glsl/lbvh.

use bytemuck::{Pod, Zeroable};
use glam::Vec3;

/// The rays that are traced through each tree.
pub const RAYS: usize = 256;

/// The instance of a node that is not an instance's leaf, and of a ray that hits nothing.
pub const NONE: u32 = u32::MAX;
/// Beyond every coordinate.
const FAR: f32 = 1e38;

#[repr(C)]
#[derive(Clone, Copy, Pod, Zeroable)]
pub struct LbvhParams {
    pub count: u32,
    pub leaves: u32,
    pub parts: u32,
    pub rays: u32,
}

/// An instance or a node: `Box` in the kernels.
#[repr(C)]
#[derive(Clone, Copy, Debug, PartialEq, Pod, Zeroable)]
pub struct Aabb {
    pub low: Vec3,
    pub instance: u32,
    pub high: Vec3,
    unused: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Ray {
    pub origin: Vec3,
    unused: u32,
    pub reciprocal: Vec3,
    also_unused: u32,
}

#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct Hit {
    pub instance: u32,
    pub visited: u32,
}

/// The leaves of the tree over this many instances. The first of them has this number, too.
pub fn leaves(count: usize) -> usize {
    count.next_power_of_two()
}

impl Aabb {
    pub const EMPTY: Self = Self::new(Vec3::splat(FAR), Vec3::splat(-FAR), NONE);

    pub const fn new(low: Vec3, high: Vec3, instance: u32) -> Self {
        Self { low, instance, high, unused: 0 }
    }

    pub fn around(boxes: &[Self]) -> Self {
        boxes
            .iter()
            .fold(Self::EMPTY, |all, each| Self::new(all.low.min(each.low), all.high.max(each.high), NONE))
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
        let vector = |at: usize| vec![at, at + 4, at + 8];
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
