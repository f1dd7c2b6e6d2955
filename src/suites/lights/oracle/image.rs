//! Checks a shaded image against shading with every light, in f64.

use glam::{DVec3, UVec2, Vec3};
use half::f16;
use rayon::prelude::*;

use super::criteria::{MARGIN, ViewLight};
use super::{Decoded, LightsOracle};
use crate::plan::{Contents, Mismatch, Outputs};
use crate::results::Metrics;
use crate::suites::lights::constants::LEAST_SQUARED_DISTANCE;
use crate::suites::lights::{gbuffer, layout};

/// A channel may be off by this share of its value, which covers f16, plus this share of one light's full strength.
const TOLERANCE: f32 = 2e-3;
/// Pixels of a row that share one culled list of lights.
const SPAN: usize = 64;

/// The G-buffer, and what it looks like under every light.
pub struct Shading {
    pub depths: Contents,
    expected: Vec<Vec3>,
    /// Each slot's colour.
    colours: Vec<DVec3>,
}

/// An image's pixels, in rows from the bottom.
pub fn pixels(outputs: &Outputs) -> &[[f16; 4]] {
    bytemuck::cast_slice(outputs.words("image").as_chunks::<2>().0)
}

pub fn colour(pixel: [f16; 4]) -> Vec3 {
    Vec3::new(pixel[0].into(), pixel[1].into(), pixel[2].into())
}

impl Shading {
    pub fn new(oracle: &LightsOracle) -> Self {
        let depths = bytemuck::cast_slice(&gbuffer::depths(&oracle.grid)).to_vec().into();
        let colours = (0..oracle.scene.lights().len())
            .map(|slot| layout::colour(slot).as_dvec3())
            .collect();
        let mut shading = Self { depths, expected: Vec::new(), colours };

        let up = oracle.grid.view_direction(DVec3::Y);
        let near_ground = |light: &&ViewLight| (light.apex.dot(up) + gbuffer::EYE_HEIGHT).abs() < light.reach;
        let lights: Vec<_> = oracle.lights.iter().filter(near_ground).collect();
        let mut expected = vec![Vec3::ZERO; shading.depths.len() / 4];
        let rows = expected.par_chunks_mut(oracle.grid.resolution.width as usize).enumerate();
        rows.for_each(|(y, row)| {
            let width = row.len();
            for (span, pixels) in row.chunks_mut(SPAN).enumerate() {
                let first = y * width + span * SPAN;
                let points: Vec<_> = (first..first + pixels.len())
                    .map(|index| shading.point(oracle, index))
                    .collect();
                // A row meets the ground in a line, so its ends bound it.
                let mut ground = points.iter().flatten();
                let Some(&start) = ground.next() else { continue };
                let end = *ground.next_back().unwrap_or(&start);
                let least = start.min(end);
                let greatest = start.max(end);
                let near =
                    |light: &&ViewLight| light.apex.distance(light.apex.clamp(least, greatest)) < light.reach;
                let lights: Vec<_> = lights.iter().copied().filter(near).collect();
                for (pixel, point) in pixels.iter_mut().zip(points) {
                    *pixel =
                        point.map_or(Vec3::ZERO, |point| shading.shade(point, up, lights.iter().copied()));
                }
            }
        });
        shading.expected = expected;
        shading
    }

    /// What a pixel shows, in view space.
    fn point(&self, oracle: &LightsOracle, index: usize) -> Option<DVec3> {
        let depth: f32 = bytemuck::pod_read_unaligned(&self.depths[4 * index..][..4]);
        (depth > 0.0).then(|| gbuffer::ray(&oracle.grid, position(oracle, index)).at(depth.into()))
    }

    /// Diffuse light that fades to nothing at the edge of each light's sphere or sector.
    fn shade<'a>(&self, point: DVec3, normal: DVec3, lights: impl Iterator<Item = &'a ViewLight>) -> Vec3 {
        let radiance = |light: &ViewLight| {
            let offset = light.apex - point;
            let squared = offset.length_squared().max(LEAST_SQUARED_DISTANCE);
            if squared >= light.reach * light.reach {
                return DVec3::ZERO;
            }
            let towards = offset / squared.sqrt();
            let in_cone = light.cone.map_or(1.0, |cone| {
                let ramp = f64::from(layout::inner_cosine(cone.cosine as f32)) - cone.cosine;
                ((-towards.dot(cone.direction) - cone.cosine) / ramp).clamp(0.0, 1.0)
            });
            let window = (1.0 - squared / (light.reach * light.reach)) * in_cone;
            self.colours[light.slot] * (window * window * towards.dot(normal).max(0.0))
        };
        lights.map(radiance).sum::<DVec3>().as_vec3()
    }

    /// A pixel may differ only where Format A's cap was hit, or by what Format B's budget leaves out.
    pub fn check(
        &self,
        oracle: &LightsOracle,
        decoded: &Decoded,
        outputs: &Outputs,
        budget: u32,
    ) -> Result<Metrics, Mismatch> {
        let grid = &oracle.grid;
        let image = pixels(outputs);
        if image.len() != self.expected.len() {
            return Err(Mismatch("the image is missing".into()));
        }
        let close =
            |got: Vec3, expected: Vec3| (got - expected).abs().cmple((expected + 1.0) * TOLERANCE).all();
        let limited = |index: usize, got: Vec3| {
            let Some(point) = self.point(oracle, index) else { return false };
            let tile = position(oracle, index) / grid.tile;
            [1.0 - MARGIN, 1.0 + MARGIN]
                .map(|share| point.z * share)
                .into_iter()
                .any(|depth| match decoded {
                    Decoded::Lists(lists) => {
                        let dimmer = got.cmple((self.expected[index] + 1.0) * (1.0 + TOLERANCE) - 1.0).all();
                        dimmer && lists.is_full_of_lights(grid.index(tile.extend(grid.slice(depth))))
                    }
                    Decoded::Tiles(tiles) => {
                        let nearest =
                            tiles.shaded(grid.index(tile.extend(0)), tiles.bin(depth)).take(budget as usize);
                        let kept: Vec<_> = nearest.collect();
                        kept.len() == budget as usize
                            && close(got, self.shade(point, grid.view_direction(DVec3::Y), kept.into_iter()))
                    }
                })
        };
        let dimmed =
            image.par_iter().zip(&self.expected).enumerate().map(
                |(index, (&pixel, &expected))| match colour(pixel) {
                    got if close(got, expected) => Ok(0),
                    got if limited(index, got) => Ok(1),
                    _ => Err(index),
                },
            );
        let dimmed: u64 = dimmed.reduce(|| Ok(0), |left, right| Ok(left? + right?)).map_err(|index| {
            let got = colour(image[index]);
            let expected = self.expected[index];
            let pixel = position(oracle, index);
            Mismatch(format!(
                "pixel {pixel} from the lower left is {got:.4}, but all lights give {expected:.4}"
            ))
        })?;
        Ok([("dimmed_pixels".into(), dimmed as f64)].into())
    }
}

fn position(oracle: &LightsOracle, index: usize) -> UVec2 {
    let width = oracle.grid.resolution.width;
    UVec2::new(index as u32 % width, index as u32 / width)
}
