//! The pictures that can be saved from an arm's output.

use std::path::Path;

use glam::{UVec2, Vec3};
use rayon::prelude::*;

use super::grid::Grid;
use super::oracle::{Decoded, image};
use crate::plan::Outputs;
use crate::saving::OutputKind;
use crate::{Error, Result};

pub const KIND: OutputKind = OutputKind { name: "a picture from vkarms", recognises: is_picture };

/// Five even steps of Matplotlib's viridis, which brightens steadily, so it reads without telling hues apart.
const RAMP: [[u8; 3]; 5] = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

/// Ours are 8-bit RGB, and their pixels follow the header at once. Cameras and editors put other chunks between.
fn is_picture(bytes: &[u8]) -> bool {
    const FIRST_CHUNK_AFTER_HEADER: std::ops::Range<usize> = 37..41;
    let mut decoder = png::Decoder::new(std::io::Cursor::new(bytes));
    let is_rgb = decoder
        .read_header_info()
        .is_ok_and(|info| info.color_type == png::ColorType::Rgb && info.bit_depth == png::BitDepth::Eight);
    is_rgb && bytes.get(FIRST_CHUNK_AFTER_HEADER) == Some(b"IDAT")
}

/// For each tile, how many different lights and decals its cells hold.
pub fn lights_per_tile(grid: &Grid, decoded: &Decoded) -> Vec<usize> {
    let count = |tile| {
        let cells = (0..grid.size.z as usize).map(|slice| tile + slice * grid.tile_count());
        let mut slots: Vec<_> = cells.flat_map(|cell| decoded.slots(cell)).collect();
        slots.sort_unstable();
        slots.dedup();
        slots.len()
    };
    (0..grid.tile_count()).into_par_iter().map(count).collect()
}

/// Dark purple is no light, and yellow is the fullest tile.
pub fn save_heat_map(path: &Path, grid: &Grid, counts: &[usize]) -> Result<()> {
    let most = counts.iter().copied().max().unwrap_or(0).max(1);
    save(path, grid, |pixel| {
        let share = counts[grid.index((pixel / grid.tile).extend(0))] as f32 / most as f32;
        let position = share * (RAMP.len() - 1) as f32;
        let [below, above] =
            [position.floor(), position.ceil()].map(|step| Vec3::from(RAMP[step as usize].map(f32::from)));
        below.lerp(above, position.fract()) / 255.0
    })
}

/// Compresses the shaded image's range, and applies a display's gamma.
pub fn save_image(path: &Path, grid: &Grid, outputs: &Outputs) -> Result<()> {
    let pixels = image::pixels(outputs);
    save(path, grid, |pixel| {
        let radiance = image::colour(pixels[(pixel.x + pixel.y * grid.resolution.width) as usize]);
        (radiance / (1.0 + radiance)).powf(1.0 / 2.2)
    })
}

/// `colour` gives channels from 0 to 1 for a pixel counted from the lower left.
fn save(path: &Path, grid: &Grid, colour: impl Fn(UVec2) -> Vec3) -> Result<()> {
    let UVec2 { x: width, y: height } = grid.resolution.pixels();
    let pixels = (0..height).rev().flat_map(|y| (0..width).map(move |x| UVec2::new(x, y)));
    let channels: Vec<_> = pixels
        .flat_map(|pixel| (colour(pixel) * 255.0).round().to_array().map(|c| c as u8))
        .collect();
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    (encoder.write_header().and_then(|mut writer| writer.write_image_data(&channels)))
        .map_err(|error| Error::Environment(format!("{}: {error}", path.display())))?;
    KIND.write(path, bytes)
}
