//! The geometry of the grid of cells over a camera's view, in f64. View space has x right, y up and z the depth
//! in front of the eye.

use glam::{DMat3, DVec2, DVec3, UVec2, UVec3, Vec3, Vec3Swizzles};

use super::resolution::Resolution;
use super::scene::{Camera, Projection, SLICE_OFFSET};
use super::tiling::{DEFAULT_SLICES, Tiling};

/// How many doublings of depth the slices divide among them. The proposal has 4.06 of its slices in each.
const OCTAVES: f64 = (DEFAULT_SLICES - 1) as f64 / 4.06;

/// A camera's view, divided into cells. A cell is one tile of the screen in one slice of depth.
///
/// A place on the screen is given by *screen coordinates*: x/z and y/z in a perspective view, and x and y in an
/// orthographic one.
#[derive(Clone, Debug)]
pub struct Grid {
    pub resolution: Resolution,
    /// The side of a tile, in pixels.
    pub tile: u32,
    /// The number of columns, rows and slices. Row 0 is at the bottom.
    pub size: UVec3,
    /// The camera's position in the world.
    pub eye: DVec3,
    /// The camera's right, up and forward directions in the world, as columns.
    pub axes: DMat3,
    pub is_orthographic: bool,
    /// The screen coordinates of the screen's right and upper edges.
    pub half_extent: DVec2,
    /// The depth at which the slices' exponential curve starts. Slice 0 itself begins at the eye.
    pub slice_start: f64,
    /// The factor on the depth beyond `slice_start` that makes the last slice begin at `far`.
    pub slice_scale: f64,
    /// The number of slices in each doubling of depth, far from the eye.
    pub slices_per_octave: f64,
    /// The depth at which the last slice begins. That slice has no end.
    pub far: f64,
}

impl Grid {
    pub fn new(camera: &Camera, tiling: Tiling) -> Self {
        let forward = camera.forward.as_dvec3().normalize();
        let right = forward.cross(camera.up.as_dvec3()).normalize();
        let pixels = tiling.resolution.pixels().as_dvec2();
        let slice_start = f64::from(camera.near) + SLICE_OFFSET;
        let far = f64::from(camera.far);
        let (is_orthographic, half_height) = match camera.projection {
            Projection::Perspective { fov_y_degrees } => {
                (false, (f64::from(fov_y_degrees).to_radians() / 2.0).tan())
            }
            Projection::Orthographic { height } => (true, f64::from(height) / 2.0),
        };
        Self {
            resolution: tiling.resolution,
            tile: tiling.tile,
            size: tiling.size(),
            eye: camera.position.as_dvec3(),
            axes: DMat3::from_cols(right, right.cross(forward), forward),
            is_orthographic,
            half_extent: pixels / pixels.y * half_height,
            slice_start,
            slice_scale: (OCTAVES.exp2() - 1.0) / (far - slice_start),
            slices_per_octave: f64::from(tiling.slices - 1) / OCTAVES,
            far,
        }
    }

    pub fn tile_count(&self) -> usize {
        (self.size.x * self.size.y) as usize
    }

    pub fn cell_count(&self) -> usize {
        self.size.element_product() as usize
    }

    /// The index of the cell at a column, row and slice. In slice 0, it is also the index of the tile.
    pub fn cell_index(&self, position: UVec3) -> usize {
        (position.x + self.size.x * (position.y + self.size.y * position.z)) as usize
    }

    /// The column, row and slice of the cell with this index.
    pub fn cell_position(&self, index: usize) -> UVec3 {
        let index = index as u32;
        let row = index / self.size.x;
        UVec3::new(index % self.size.x, row % self.size.y, row / self.size.y)
    }

    /// Names a cell in a message.
    pub fn describe_cell(&self, index: usize) -> String {
        let UVec3 { x, y, z } = self.cell_position(index);
        format!("cell {index} (column {x}, row {y}, slice {z})")
    }

    /// Turns a direction from world space into view space.
    pub fn view_direction(&self, world: DVec3) -> DVec3 {
        self.axes.transpose() * world
    }

    /// Moves a point from world space into view space.
    pub fn view_position(&self, world: Vec3) -> DVec3 {
        self.view_direction(world.as_dvec3() - self.eye)
    }

    /// The screen coordinates of a point that is given in pixels from the lower left corner.
    pub fn screen_coordinates(&self, pixel: DVec2) -> DVec2 {
        (2.0 * pixel / self.resolution.pixels().as_dvec2() - 1.0) * self.half_extent
    }

    /// Where a point in front of the eye appears on the screen, in tiles from the lower left corner.
    pub fn project_to_tiles(&self, point: DVec3) -> DVec2 {
        let on_screen = if self.is_orthographic { point.xy() } else { point.xy() / point.z };
        (on_screen / self.half_extent + 1.0) / 2.0 * self.resolution.pixels().as_dvec2()
            / f64::from(self.tile)
    }

    /// The screen coordinates of a tile's lower left corner. For one past the last column or row, they may lie
    /// beyond the screen, since the last tiles can overhang it.
    pub fn tile_corner(&self, tile: UVec2) -> DVec2 {
        self.screen_coordinates((tile * self.tile).as_dvec2())
    }

    /// The line of the points that appear at these screen coordinates.
    pub fn ray(&self, on_screen: DVec2) -> ViewRay {
        if self.is_orthographic {
            ViewRay { start: on_screen, slopes: DVec2::ZERO }
        } else {
            ViewRay { start: DVec2::ZERO, slopes: on_screen }
        }
    }

    /// The depth at which a slice begins. It is infinite for a slice past the last.
    pub fn slice_depth(&self, slice: u32) -> f64 {
        match slice {
            0 => 0.0,
            _ if slice >= self.size.z => f64::INFINITY,
            _ => {
                let octaves = f64::from(slice) / self.slices_per_octave;
                self.slice_start + (octaves.exp2() - 1.0) / self.slice_scale
            }
        }
    }

    /// The slice that holds a depth.
    pub fn slice_at(&self, depth: f64) -> u32 {
        let octaves = (1.0 + self.slice_scale * (depth - self.slice_start).max(0.0)).log2();
        ((self.slices_per_octave * octaves) as u32).min(self.size.z - 1)
    }

    /// The tile in which a point of view space appears, if it is in front of the eye and on the grid.
    pub fn tile_of(&self, point: DVec3) -> Option<UVec2> {
        let tile = self.project_to_tiles(point);
        let is_on_grid =
            point.z > 0.0 && tile.min_element() >= 0.0 && tile.cmplt(self.size.xy().as_dvec2()).all();
        is_on_grid.then(|| tile.as_uvec2())
    }

    /// The index of the cell that holds a point of view space, if any does.
    pub fn cell_of(&self, point: DVec3) -> Option<usize> {
        let tile = self.tile_of(point)?;
        Some(self.cell_index(tile.extend(self.slice_at(point.z))))
    }
}

/// A line of sight in view space.
#[derive(Clone, Copy, Debug)]
pub struct ViewRay {
    /// The line's x and y at depth 0.
    pub start: DVec2,
    /// What its x and y gain with each metre of depth.
    pub slopes: DVec2,
}

impl ViewRay {
    /// The point of the line at a depth.
    pub fn at(self, depth: f64) -> DVec3 {
        (self.start + self.slopes * depth).extend(depth)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_camera_has_the_engines_slices_and_cells() {
        let grid = Grid::new(&Camera::default(), "1898x982".parse::<Resolution>().unwrap().into());
        assert_eq!(grid.cell_count(), 44_640);
        let starts = [0.0, 7.78, 16.66, 27.19, 39.68, 54.50, 72.08, 92.92, 117.65];
        for (slice, start) in (0..).zip(starts) {
            assert!((grid.slice_depth(slice) - start).abs() < 0.005, "slice {slice}");
            assert_eq!(grid.slice_at(start + 0.01), slice);
        }
        assert!((grid.slice_depth(23) - 2000.0).abs() < 1e-9);
        assert_eq!(grid.slice_at(1e9), 23);
        assert_eq!(grid.view_position(Vec3::new(1.0, 2.0, -3.0)), DVec3::new(1.0, 2.0, 3.0));
    }

    #[test]
    fn the_last_slice_begins_at_far_however_many_there_are() {
        for slices in 2..=64 {
            let grid =
                Grid::new(&Camera::default(), Tiling::new("64x64".parse().unwrap(), 16, slices).unwrap());
            assert!((grid.slices_per_octave - 4.06 * f64::from(slices - 1) / 23.0).abs() < 1e-12);
            assert!(
                (grid.slice_depth(slices - 1) - 2000.0).abs() < 1e-9
                    && grid.slice_depth(slices).is_infinite()
            );
            assert_eq!([1999.0, 2001.0, 1e9].map(|depth| slices - grid.slice_at(depth)), [2, 1, 1]);
        }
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
