//! The oracle's test of a tree in use: rays for the device to trace through the tree, and the instances that
//! brute force on the CPU says they hit.

use glam::{DVec3, Vec3};
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;
use rayon::prelude::*;

use super::layout::{Aabb, Hit, NO_INSTANCE, RAY_COUNT, Ray};
use super::morton::Morton;
use super::scene::random_unit_point;
use crate::plan::Mismatch;
use crate::suites::DEFAULT_SEED;

/// The smallest magnitude of a component of a ray's direction, which keeps its reciprocal finite.
const MIN_COMPONENT: f32 = 1e-3;
/// A bound on the error of an f32 slab test, relative to the coordinates that go into it.
const RELATIVE_ERROR: f64 = 4.0 * f32::EPSILON as f64;
/// How many neighbouring boxes make a [`BoxBundle`].
const BUNDLE_SIZE: usize = 256;

/// A ray, and what the CPU knows about its hit.
pub struct Probe {
    pub ray: Ray,
    /// The nearest instance that the ray hits however a device rounds, if there is any.
    certain_hit: Option<CertainHit>,
}

/// An instance that a ray hits however a device rounds.
#[derive(Clone, Copy)]
struct CertainHit {
    instance: u32,
    /// The greatest distance at which a device could find the hit.
    max_distance: f64,
}

/// Neighbouring boxes, which brute force can skip with one test of the box around them.
struct BoxBundle<'a> {
    bounds: Aabb,
    boxes: &'a [Aabb],
}

/// Which way a slab test assumes that every rounding error goes.
#[derive(Clone, Copy)]
enum RoundingBias {
    TowardsHit,
    TowardsMiss,
}

/// Makes a scene's rays, which start outside it. Every second ray is aimed at an instance, and the rest at any point
/// of the scene's box.
pub fn probes(boxes: &[Aabb]) -> Vec<Probe> {
    let random = &mut ChaCha8Rng::seed_from_u64(DEFAULT_SEED);
    let scene =
        if boxes.is_empty() { Aabb::new(Vec3::ZERO, Vec3::ONE, NO_INSTANCE) } else { Aabb::union_of(boxes) };
    let longest_side = (scene.high - scene.low).max_element();
    let start_distance = if longest_side > 0.0 { 2.0 * longest_side } else { 1.0 };

    let mut rays = Vec::with_capacity(RAY_COUNT);
    for index in 0..RAY_COUNT {
        let target = if index.is_multiple_of(2) && !boxes.is_empty() {
            let instance = random.random_range(0..boxes.len() as u32);
            &boxes[instance as usize]
        } else {
            &scene
        };
        rays.push(random_ray_through(target, start_distance, random));
    }

    // Morton order only makes the bundles tight. The hits are the same in any order, so the check does not depend
    // on Morton codes being right.
    let mut boxes = boxes.to_vec();
    boxes.par_sort_by_cached_key(|aabb| Morton::LONG.code(aabb.centre(), &scene));
    let bundles = bundles(&boxes);
    rays.into_par_iter().map(|ray| Probe::new(ray, &bundles)).collect()
}

/// Draws a ray that passes through a point of `target`, and starts `start_distance` before that point.
fn random_ray_through(target: &Aabb, start_distance: f32, random: &mut ChaCha8Rng) -> Ray {
    let point = target.low + (target.high - target.low) * random_unit_point(random);
    let direction = (random_unit_point(random) - 0.5).normalize_or(Vec3::X);
    let direction = direction.abs().max(Vec3::splat(MIN_COMPONENT)).copysign(direction);
    Ray::new(point - direction * start_distance, direction)
}

/// Splits the boxes, in their given order, into bundles.
fn bundles(boxes: &[Aabb]) -> Vec<BoxBundle<'_>> {
    boxes
        .chunks(BUNDLE_SIZE)
        .map(|boxes| BoxBundle { bounds: Aabb::union_of(boxes), boxes })
        .collect()
}

impl Probe {
    /// Finds the ray's nearest certain hit by testing every box. It skips only the bundles that no rounding could
    /// put nearer than the nearest hit so far.
    fn new(ray: Ray, bundles: &[BoxBundle]) -> Self {
        let mut nearest: Option<CertainHit> = None;
        for bundle in bundles {
            let Some(bundle_distance) = entry_distance(&ray, &bundle.bounds, RoundingBias::TowardsHit) else {
                continue;
            };
            if nearest.is_some_and(|hit| bundle_distance >= hit.max_distance) {
                continue;
            }
            for aabb in bundle.boxes {
                if let Some(distance) = entry_distance(&ray, aabb, RoundingBias::TowardsMiss)
                    && nearest.is_none_or(|hit| distance.total_cmp(&hit.max_distance).is_lt())
                {
                    nearest = Some(CertainHit { instance: aabb.instance, max_distance: distance });
                }
            }
        }
        Self { ray, certain_hit: nearest }
    }

    /// Whether some rounding could make `instance` the ray's nearest hit. [`NO_INSTANCE`] stands for a miss.
    fn allows(&self, instance: u32, boxes: &[Aabb]) -> bool {
        let min_distance = match boxes.get(instance as usize) {
            Some(aabb) => entry_distance(&self.ray, aabb, RoundingBias::TowardsHit),
            None if instance == NO_INSTANCE => Some(f64::INFINITY),
            None => None,
        };
        let Some(min_distance) = min_distance else { return false };
        self.certain_hit.is_none_or(|hit| min_distance <= hit.max_distance)
    }
}

/// The distance at which a ray enters a box, or `None` if it misses. It is a slab test in f64, with each slab widened
/// or narrowed by the most that f32 could round.
fn entry_distance(ray: &Ray, aabb: &Aabb, bias: RoundingBias) -> Option<f64> {
    let origin = DVec3::from(ray.origin);
    let reciprocal = DVec3::from(ray.reciprocal);
    let low = DVec3::from(aabb.low);
    let high = DVec3::from(aabb.high);

    let error = (low.abs().max(high.abs()) + origin.abs()) * RELATIVE_ERROR + f64::from(f32::MIN_POSITIVE);
    let slack = match bias {
        RoundingBias::TowardsHit => error * reciprocal.abs(),
        RoundingBias::TowardsMiss => -(error * reciprocal.abs()),
    };
    let to_low = (low - origin) * reciprocal;
    let to_high = (high - origin) * reciprocal;
    let near = to_low.min(to_high) - slack;
    let far = to_low.max(to_high) + slack;

    // An axis's entry is not compared with its own exit: a flat box is entered and left at the very same distance.
    let slabs_overlap =
        near.x <= far.y.min(far.z) && near.y <= far.x.min(far.z) && near.z <= far.x.min(far.y);
    if slabs_overlap && far.min_element() >= 0.0 { Some(near.max_element().max(0.0)) } else { None }
}

/// Checks the hit that the device reports for each ray, and returns the mean number of nodes that a ray visited.
pub fn check(probes: &[Probe], hits: &[Hit], boxes: &[Aabb]) -> Result<f64, Mismatch> {
    for (index, (probe, hit)) in probes.iter().zip(hits).enumerate() {
        if !probe.allows(hit.instance, boxes) {
            let expected = probe.certain_hit.map_or(NO_INSTANCE, |certain| certain.instance);
            return Err(Mismatch(format!(
                "ray {index} hit {}, but by brute force it hits {}",
                describe_instance(hit.instance),
                describe_instance(expected)
            )));
        }
    }
    let visited: f64 = hits.iter().map(|hit| f64::from(hit.visited)).sum();
    Ok(visited / hits.len() as f64)
}

fn describe_instance(instance: u32) -> String {
    if instance == NO_INSTANCE { "nothing".into() } else { format!("instance {instance}") }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::suites::lbvh::scene::generate;
    use crate::suites::sort::{Distribution, GeneratorParams};

    #[test]
    fn only_the_nearest_hit_is_accepted() {
        let cube = |centre: Vec3, instance| Aabb::new(centre - 1.0, centre + 1.0, instance);
        let boxes = [cube(Vec3::splat(9.0), 0), cube(Vec3::splat(4.0), 1), cube(Vec3::X * 3.0, 2)];
        let accepted = |direction: Vec3| {
            let probe = [Probe::new(Ray::new(Vec3::ZERO, direction), &bundles(&boxes))];
            [0, 1, 2, 3, NO_INSTANCE]
                .map(|instance| check(&probe, &[Hit { instance, visited: 1 }], &boxes).is_ok())
        };
        assert_eq!(accepted(Vec3::ONE), [false, true, false, false, false]);
        assert_eq!(accepted(-Vec3::ONE), [false, false, false, false, true]);
    }

    #[test]
    fn passing_bundles_by_changes_no_distance() {
        for distribution in Distribution::WITHOUT_FRAMES {
            let boxes = generate(&GeneratorParams { distribution, count: 3000, frame: 0, seed: 2 });
            for Probe { ray, certain_hit } in probes(&boxes) {
                let nearest = boxes
                    .iter()
                    .filter_map(|aabb| entry_distance(&ray, aabb, RoundingBias::TowardsMiss))
                    .reduce(f64::min);
                assert_eq!(certain_hit.map(|hit| hit.max_distance), nearest, "{distribution:?}");
            }
        }
    }

    #[test]
    fn about_half_the_rays_are_sure_to_hit_in_every_scene() {
        for distribution in Distribution::WITHOUT_FRAMES
            .into_iter()
            .filter(|&kind| kind != Distribution::Empty)
        {
            let probes = probes(&generate(&GeneratorParams { distribution, count: 200, frame: 0, seed: 1 }));
            let sure = probes.iter().filter(|probe| probe.certain_hit.is_some()).count();
            assert!(sure > RAY_COUNT * 2 / 5, "{distribution:?}: {sure}");
        }
    }
}
