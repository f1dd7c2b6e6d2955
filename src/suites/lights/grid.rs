//! The grid of cells over a camera's view, in f64. View space has x right, y up and z the depth.

use glam::{DMat3, DVec2, DVec3, UVec2, UVec3, Vec3};

use super::resolution::Resolution;
use super::scene::{Camera, SLICE_OFFSET};

pub const TILE_PIXELS: u32 = 32;
pub const SLICES: u32 = 24;
pub const LAST_SLICE: u32 = SLICES - 1;
/// Slices in each doubling of depth, far from the eye.
const SLICES_PER_OCTAVE: f64 = 4.06;

#[derive(Clone, Debug)]
pub struct Grid {
    pub resolution: Resolution,
    /// Columns, rows and slices. Row 0 is at the bottom.
    pub size: UVec3,
    pub eye: DVec3,
    /// Its columns are the camera's right, up and forward directions in the world.
    pub axes: DMat3,
    /// The slopes x/z and y/z of the screen's right and upper edges.
    pub half_extent: DVec2,
    pub slice_start: f64,
    pub slice_scale: f64,
    pub far: f64,
}

impl Grid {
    pub fn new(camera: &Camera, resolution: Resolution) -> Self {
        let forward = camera.forward.as_dvec3().normalize();
        let right = forward.cross(camera.up.as_dvec3()).normalize();
        let pixels = resolution.pixels().as_dvec2();
        let (slice_start, far) = (f64::from(camera.near) + SLICE_OFFSET, f64::from(camera.far));
        Self {
            resolution,
            size: resolution.pixels().map(|side| side.div_ceil(TILE_PIXELS)).extend(SLICES),
            eye: camera.position.as_dvec3(),
            axes: DMat3::from_cols(right, right.cross(forward), forward),
            half_extent: pixels / pixels.y * (f64::from(camera.fov_y_degrees).to_radians() / 2.0).tan(),
            slice_start,
            slice_scale: ((f64::from(LAST_SLICE) / SLICES_PER_OCTAVE).exp2() - 1.0) / (far - slice_start),
            far,
        }
    }

    pub fn tile_count(&self) -> usize {
        (self.size.x * self.size.y) as usize
    }

    pub fn cell_count(&self) -> usize {
        self.size.element_product() as usize
    }

    pub fn index(&self, at: UVec3) -> usize {
        (at.x + self.size.x * (at.y + self.size.y * at.z)) as usize
    }

    pub fn position(&self, index: usize) -> UVec3 {
        let (index, row) = (index as u32, index as u32 / self.size.x);
        UVec3::new(index % self.size.x, row % self.size.y, row / self.size.y)
    }

    /// Names a cell in a message.
    pub fn describe(&self, index: usize) -> String {
        let UVec3 { x, y, z } = self.position(index);
        format!("cell {index} (column {x}, row {y}, slice {z})")
    }

    pub fn view_direction(&self, world: DVec3) -> DVec3 {
        self.axes.transpose() * world
    }

    pub fn view_position(&self, world: Vec3) -> DVec3 {
        self.view_direction(world.as_dvec3() - self.eye)
    }

    /// The slopes of the ray through a point of the screen, in pixels from its lower left corner.
    pub fn slopes(&self, pixel: DVec2) -> DVec2 {
        (2.0 * pixel / self.resolution.pixels().as_dvec2() - 1.0) * self.half_extent
    }

    /// The inverse of [`Self::slopes`].
    pub fn pixel(&self, slopes: DVec2) -> DVec2 {
        (slopes / self.half_extent + 1.0) / 2.0 * self.resolution.pixels().as_dvec2()
    }

    /// The slopes of a column's left edge and a row's lower edge. The last ones overhang the screen.
    pub fn edge(&self, tile: UVec2) -> DVec2 {
        self.slopes((tile * TILE_PIXELS).as_dvec2())
    }

    /// The depth at which a slice begins; infinite after the last.
    pub fn depth(&self, slice: u32) -> f64 {
        match slice {
            0 => 0.0,
            SLICES.. => f64::INFINITY,
            _ => self.slice_start + ((f64::from(slice) / SLICES_PER_OCTAVE).exp2() - 1.0) / self.slice_scale,
        }
    }

    pub fn slice(&self, depth: f64) -> u32 {
        let octaves = (1.0 + self.slice_scale * (depth - self.slice_start).max(0.0)).log2();
        ((SLICES_PER_OCTAVE * octaves) as u32).min(LAST_SLICE)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_camera_has_the_engines_slices_and_cells() {
        let grid = Grid::new(&Camera::default(), "1898x982".parse().unwrap());
        assert_eq!(grid.cell_count(), 44_640);
        let starts = [0.0, 7.78, 16.66, 27.19, 39.68, 54.50, 72.08, 92.92, 117.65];
        for (slice, start) in (0..).zip(starts) {
            assert!((grid.depth(slice) - start).abs() < 0.005, "slice {slice}");
            assert_eq!(grid.slice(start + 0.01), slice);
        }
        assert!((grid.depth(LAST_SLICE) - 2000.0).abs() < 1e-9);
        assert_eq!(grid.slice(1e9), LAST_SLICE);
        assert_eq!(grid.view_position(Vec3::new(1.0, 2.0, -3.0)), DVec3::new(1.0, 2.0, 3.0));
    }

    #[test]
    fn resolutions_parse_as_people_type_them() {
        for text in ["640x360", "640X360", "640×360", "640 x 360"] {
            assert_eq!(text.parse::<Resolution>().unwrap().to_string(), "640x360");
        }
        for text in ["0x360", "640", "640x", "-1x5", "16385x1", "1x2x3"] {
            assert!(text.parse::<Resolution>().is_err(), "{text}");
        }
    }
}
