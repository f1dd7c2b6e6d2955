//! Rays for the device to trace through a tree, and what brute force says that they hit.

use glam::{DVec3, Vec3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::layout::{Aabb, Hit, NONE, RAYS, Ray};
use super::morton::Morton;
use super::scene::unit_point;
use crate::plan::Mismatch;
use crate::suites::DEFAULT_SEED;

/// Keeps a direction's reciprocal finite.
const LEAST_COMPONENT: f32 = 1e-3;
/// A bound on the error of an f32 slab test, relative to the coordinates that go into it.
const ROUNDING: f64 = 4.0 * f32::EPSILON as f64;

/// The neighbouring boxes that a ray can pass by with one test.
const BUNDLE: usize = 256;

/// A ray, and the nearest instance that it hits however a device rounds.
pub struct Probe {
    pub ray: Ray,
    /// That instance, and the furthest that a device could find it to be.
    sure: Option<(u32, f64)>,
}

/// Rays from outside the scene. Every other one is aimed at an instance, and the rest anywhere in it.
pub fn probes(boxes: &[Aabb]) -> Vec<Probe> {
    let random = &mut ChaCha8Rng::seed_from_u64(DEFAULT_SEED);
    let scene = if boxes.is_empty() { Aabb::new(Vec3::ZERO, Vec3::ONE, NONE) } else { Aabb::around(boxes) };
    let reach = Some(2.0 * (scene.high - scene.low).max_element())
        .filter(|&reach| reach > 0.0)
        .unwrap_or(1.0);
    let ray = |index: usize| {
        let aimed = index.is_multiple_of(2) && !boxes.is_empty();
        let target = if aimed { &boxes[random.random_range(0..boxes.len() as u32) as usize] } else { &scene };
        let point = target.low + (target.high - target.low) * unit_point(random);
        let direction = (unit_point(random) - 0.5).normalize_or(Vec3::X);
        let direction = direction.abs().max(Vec3::splat(LEAST_COMPONENT)).copysign(direction);
        Ray::new(point - direction * reach, direction)
    };
    let rays: Vec<_> = (0..RAYS).map(ray).collect();
    // The order only makes the bundles tight. The hits are the same in any, so they owe nothing to Morton codes.
    let mut boxes = boxes.to_vec();
    boxes.par_sort_by_cached_key(|each| Morton::LONG.code(each.centre(), &scene));
    let bundles = bundles(&boxes);
    rays.into_par_iter().map(|ray| Probe::new(ray, &bundles)).collect()
}

/// Each run of boxes, with the box around it.
fn bundles(boxes: &[Aabb]) -> Vec<(Aabb, &[Aabb])> {
    boxes.chunks(BUNDLE).map(|run| (Aabb::around(run), run)).collect()
}

impl Probe {
    /// Tests every box, but for the bundles that no rounding could put nearer than the best so far.
    fn new(ray: Ray, bundles: &[(Aabb, &[Aabb])]) -> Self {
        let mut sure: Option<(u32, f64)> = None;
        for (around, boxes) in bundles {
            if entry(&ray, around, 1.0).is_some_and(|near| sure.is_none_or(|(_, best)| near < best)) {
                let hits = boxes.iter().filter_map(|each| Some((each.instance, entry(&ray, each, -1.0)?)));
                sure = sure.into_iter().chain(hits).min_by(|a, b| a.1.total_cmp(&b.1));
            }
        }
        Self { ray, sure }
    }
}

/// Where the ray enters the box, with every rounding for a hit (`favour` 1) or against one (-1).
fn entry(ray: &Ray, aabb: &Aabb, favour: f64) -> Option<f64> {
    let [origin, reciprocal, low, high] = [ray.origin, ray.reciprocal, aabb.low, aabb.high].map(DVec3::from);
    let error = (low.abs().max(high.abs()) + origin.abs()) * ROUNDING + f64::from(f32::MIN_POSITIVE);
    let slack = error * reciprocal.abs() * favour;
    let a = (low - origin) * reciprocal;
    let b = (high - origin) * reciprocal;
    let near = a.min(b) - slack;
    let far = a.max(b) + slack;
    // An axis is not held against itself: a flat box is entered and left at the very same distance.
    let hit = near.x <= far.y.min(far.z) && near.y <= far.x.min(far.z) && near.z <= far.x.min(far.y);
    (hit && far.min_element() >= 0.0).then(|| near.max_element().max(0.0))
}

/// Checks each ray's hit, and gives the mean number of nodes that a ray visited.
pub fn check(probes: &[Probe], hits: &[Hit], boxes: &[Aabb]) -> Result<f64, Mismatch> {
    for (index, (probe, hit)) in probes.iter().zip(hits).enumerate() {
        let distance = match boxes.get(hit.instance as usize) {
            Some(instance) => entry(&probe.ray, instance, 1.0),
            None => (hit.instance == NONE).then_some(f64::INFINITY),
        };
        if !distance.is_some_and(|distance| probe.sure.is_none_or(|(_, limit)| distance <= limit)) {
            let name =
                |instance| if instance == NONE { "nothing".into() } else { format!("instance {instance}") };
            let expected = name(probe.sure.map_or(NONE, |(instance, _)| instance));
            return Err(Mismatch(format!(
                "ray {index} hit {}, but by brute force it hits {expected}",
                name(hit.instance)
            )));
        }
    }
    Ok(hits.iter().map(|hit| f64::from(hit.visited)).sum::<f64>() / hits.len() as f64)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suites::lbvh::scene::generate;
    use crate::suites::sort::{Distribution, GeneratedKeys};

    #[test]
    fn only_the_nearest_hit_is_accepted() {
        let cube = |at: Vec3, instance| Aabb::new(at - 1.0, at + 1.0, instance);
        let boxes = [cube(Vec3::splat(9.0), 0), cube(Vec3::splat(4.0), 1), cube(Vec3::X * 3.0, 2)];
        let accepted = |direction: Vec3| {
            let probe = [Probe::new(Ray::new(Vec3::ZERO, direction), &bundles(&boxes))];
            [0, 1, 2, 3, NONE].map(|instance| check(&probe, &[Hit { instance, visited: 1 }], &boxes).is_ok())
        };
        assert_eq!(accepted(Vec3::ONE), [false, true, false, false, false]);
        assert_eq!(accepted(-Vec3::ONE), [false, false, false, false, true]);
    }

    #[test]
    fn passing_bundles_by_changes_no_distance() {
        for distribution in Distribution::STILL {
            let boxes = generate(&GeneratedKeys { distribution, count: 3000, frame: 0, seed: 2 });
            for Probe { ray, sure } in probes(&boxes) {
                let nearest = boxes.iter().filter_map(|each| entry(&ray, each, -1.0)).reduce(f64::min);
                assert_eq!(sure.map(|(_, distance)| distance), nearest, "{distribution:?}");
            }
        }
    }

    #[test]
    fn about_half_the_rays_are_sure_to_hit_in_every_scene() {
        for distribution in Distribution::STILL.into_iter().filter(|&each| each != Distribution::Empty) {
            let probes = probes(&generate(&GeneratedKeys { distribution, count: 200, frame: 0, seed: 1 }));
            let sure = probes.iter().filter(|probe| probe.sure.is_some()).count();
            assert!(sure > RAYS * 2 / 5, "{distribution:?}: {sure}");
        }
    }
}
