//! Checks the image of `--shade` against the image that shading with every light gives, in f64.

use glam::{DVec3, UVec2, Vec3};
use half::f16;
use rayon::prelude::*;

use super::criteria::{RELATIVE_MARGIN, ViewLight};
use super::{Decoded, LightsOracle};
use crate::plan::{Contents, Mismatch, Outputs};
use crate::results::Metrics;
use crate::suites::lights::constants::LEAST_SQUARED_DISTANCE;
use crate::suites::lights::{gbuffer, layout};

/// A channel may be off by this share of its value, which covers f16, plus this share of one light's full strength.
const TOLERANCE: f32 = 2e-3;
/// How many pixels of a row share one culled list of lights.
const SPAN_PIXELS: usize = 64;

/// The G-buffer of a case, and the image that it should give.
pub struct Shading {
    /// The G-buffer, as the kernels read it: an f32 depth for each pixel.
    pub depths: Contents,
    /// Each pixel's colour under every light, in rows from the bottom.
    expected: Vec<Vec3>,
    /// The colour of the light in each slot.
    colours: Vec<DVec3>,
    /// The ground plane's normal, in view space.
    ground_normal: DVec3,
}

/// The pixels of an arm's image, in rows from the bottom.
pub fn pixels(outputs: &Outputs) -> &[[f16; 4]] {
    let (word_pairs, _) = outputs.words("image").as_chunks::<2>();
    bytemuck::cast_slice(word_pairs)
}

/// A pixel's red, green and blue.
pub fn colour(pixel: [f16; 4]) -> Vec3 {
    Vec3::new(pixel[0].into(), pixel[1].into(), pixel[2].into())
}

impl Shading {
    pub fn new(oracle: &LightsOracle) -> Self {
        let depths = bytemuck::cast_slice(&gbuffer::depths(&oracle.grid)).to_vec().into();
        let colours = (0..oracle.scene.lights().len())
            .map(|slot| layout::colour(slot).as_dvec3())
            .collect();
        let ground_normal = oracle.grid.view_direction(DVec3::Y);
        let mut shading = Self { depths, expected: Vec::new(), colours, ground_normal };
        shading.expected = shading.shade_image(oracle);
        shading
    }

    /// Shades every pixel with every light that reaches it.
    fn shade_image(&self, oracle: &LightsOracle) -> Vec<Vec3> {
        let reaches_ground = |light: &&ViewLight| {
            let height = light.apex.dot(self.ground_normal) + gbuffer::EYE_HEIGHT;
            height.abs() < light.reach
        };
        let lights: Vec<&ViewLight> = oracle.lights.iter().filter(reaches_ground).collect();

        let width = oracle.grid.resolution.width as usize;
        let mut image = vec![Vec3::ZERO; self.depths.len() / size_of::<f32>()];
        image.par_chunks_mut(width).enumerate().for_each(|(y, row)| {
            for (span, pixels) in row.chunks_mut(SPAN_PIXELS).enumerate() {
                self.shade_span(oracle, &lights, y * width + span * SPAN_PIXELS, pixels);
            }
        });
        image
    }

    /// Shades neighbouring pixels of one row, of which the first has the index `first_pixel`. It leaves the sky alone.
    fn shade_span(
        &self,
        oracle: &LightsOracle,
        lights: &[&ViewLight],
        first_pixel: usize,
        pixels: &mut [Vec3],
    ) {
        let points: Vec<Option<DVec3>> = (first_pixel..first_pixel + pixels.len())
            .map(|index| self.ground_point(oracle, index))
            .collect();

        // A row of pixels meets the ground in a line, so the box of the line's two ends holds all its points.
        let mut ground_points = points.iter().flatten();
        let Some(&start) = ground_points.next() else { return };
        let end = *ground_points.next_back().unwrap_or(&start);
        let box_min = start.min(end);
        let box_max = start.max(end);
        let reaches_span =
            |light: &&ViewLight| light.apex.distance(light.apex.clamp(box_min, box_max)) < light.reach;
        let nearby_lights: Vec<&ViewLight> = lights.iter().copied().filter(reaches_span).collect();

        for (pixel, point) in pixels.iter_mut().zip(points) {
            if let Some(point) = point {
                *pixel = self.shade_point(point, &nearby_lights);
            }
        }
    }

    /// The point of the ground that a pixel shows, in view space, or `None` for sky.
    fn ground_point(&self, oracle: &LightsOracle, index: usize) -> Option<DVec3> {
        let depth: f32 = bytemuck::pod_read_unaligned(&self.depths[4 * index..][..4]);
        (depth > 0.0)
            .then(|| gbuffer::pixel_ray(&oracle.grid, pixel_position(oracle, index)).at(depth.into()))
    }

    /// The diffuse light at a point of the ground. Each light fades to nothing at the edge of its sphere or sector.
    fn shade_point(&self, point: DVec3, lights: &[&ViewLight]) -> Vec3 {
        let radiance = |light: &&ViewLight| {
            let offset = light.apex - point;
            let squared_distance = offset.length_squared().max(LEAST_SQUARED_DISTANCE);
            let squared_reach = light.reach * light.reach;
            if squared_distance >= squared_reach {
                return DVec3::ZERO;
            }
            let to_light = offset / squared_distance.sqrt();
            let cone_falloff = light.cone.map_or(1.0, |cone| {
                let ramp = f64::from(layout::inner_cosine(cone.cosine as f32)) - cone.cosine;
                ((-to_light.dot(cone.direction) - cone.cosine) / ramp).clamp(0.0, 1.0)
            });
            let falloff = (1.0 - squared_distance / squared_reach) * cone_falloff;
            self.colours[light.slot] * (falloff * falloff * to_light.dot(self.ground_normal).max(0.0))
        };
        lights.iter().map(radiance).sum::<DVec3>().as_vec3()
    }

    /// Checks an arm's image. A pixel may differ from the expected one only where Format A's cap was hit, or by the
    /// lights that Format B's `budget` leaves out. The metric counts such pixels.
    pub fn check(
        &self,
        oracle: &LightsOracle,
        decoded: &Decoded,
        outputs: &Outputs,
        budget: u32,
    ) -> Result<Metrics, Mismatch> {
        let image = pixels(outputs);
        if image.len() != self.expected.len() {
            return Err(Mismatch("the image is missing".into()));
        }

        // A pixel counts 1 if it is dimmed. A wrong pixel gives its index, and the reduction keeps the first of those.
        let count_dimmed = |(index, &pixel): (usize, &[f16; 4])| {
            let found = colour(pixel);
            if is_close(found, self.expected[index]) {
                Ok(0)
            } else if self.is_dimmed_by_limit(oracle, decoded, budget, index, found) {
                Ok(1)
            } else {
                Err(index)
            }
        };
        let counts = image.par_iter().enumerate().map(count_dimmed);
        let dimmed_pixels: Result<u64, usize> = counts.reduce(|| Ok(0), |left, right| Ok(left? + right?));

        match dimmed_pixels {
            Ok(count) => Ok(Metrics::from([("dimmed_pixels".into(), count as f64)])),
            Err(index) => {
                let pixel = pixel_position(oracle, index);
                let found = colour(image[index]);
                let expected = self.expected[index];
                Err(Mismatch(format!(
                    "pixel {pixel} from the lower left is {found:.4}, but all lights give {expected:.4}"
                )))
            }
        }
    }

    /// Whether Format A's cap or Format B's budget explains the colour `found` at the pixel with this index.
    fn is_dimmed_by_limit(
        &self,
        oracle: &LightsOracle,
        decoded: &Decoded,
        budget: u32,
        index: usize,
        found: Vec3,
    ) -> bool {
        let grid = &oracle.grid;
        let Some(point) = self.ground_point(oracle, index) else { return false };
        let tile = pixel_position(oracle, index) / grid.tile;
        let is_explained_at = |depth: f64| match decoded {
            Decoded::Lists(lists) => {
                let brightest = (self.expected[index] + 1.0) * (1.0 + TOLERANCE) - 1.0;
                let cell = grid.cell_index(tile.extend(grid.slice_at(depth)));
                found.cmple(brightest).all() && lists.is_full_of_lights(cell)
            }
            Decoded::Tiles(tiles) => {
                let lights = tiles.lights_to_shade(grid.cell_index(tile.extend(0)), tiles.bin_at(depth));
                let within_budget: Vec<&ViewLight> = lights.take(budget as usize).collect();
                within_budget.len() == budget as usize
                    && is_close(found, self.shade_point(point, &within_budget))
            }
        };
        // Rounding may put a point near a boundary into the slice or bin on either side.
        is_explained_at(point.z * (1.0 - RELATIVE_MARGIN))
            || is_explained_at(point.z * (1.0 + RELATIVE_MARGIN))
    }
}

fn is_close(found: Vec3, expected: Vec3) -> bool {
    (found - expected).abs().cmple((expected + 1.0) * TOLERANCE).all()
}

/// The column and row of the pixel with this index, from the lower left.
fn pixel_position(oracle: &LightsOracle, index: usize) -> UVec2 {
    let width = oracle.grid.resolution.width;
    UVec2::new(index as u32 % width, index as u32 / width)
}
