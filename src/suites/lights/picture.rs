//! The PNG pictures that `--image` and `--heat-map` save from an arm's output.

use std::path::Path;

use glam::{UVec2, Vec3};
use rayon::prelude::*;

use super::grid::Grid;
use super::oracle::{Decoded, image};
use crate::plan::Outputs;
use crate::saving::OutputKind;
use crate::{Error, Result};

/// How to recognise a picture that vkarms saved, and so may replace.
pub const OUTPUT_KIND: OutputKind = OutputKind { name: "a picture from vkarms", recognises: is_picture };

/// The heat map's colours: five even steps of Matplotlib's viridis. It brightens steadily, so a reader need not
/// tell hues apart.
const RAMP: [[u8; 3]; 5] = [[68, 1, 84], [59, 82, 139], [33, 145, 140], [94, 201, 98], [253, 231, 37]];

/// Whether a file looks like a picture from vkarms: an 8-bit RGB PNG whose pixels follow its header at once.
/// Cameras and editors put other chunks in between.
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
    let count_in_tile = |tile| {
        let cells = (0..grid.size.z as usize).map(|slice| tile + slice * grid.tile_count());
        let mut slots: Vec<_> = cells.flat_map(|cell| decoded.slots(cell)).collect();
        slots.sort_unstable();
        slots.dedup();
        slots.len()
    };
    (0..grid.tile_count()).into_par_iter().map(count_in_tile).collect()
}

/// Saves a picture of each tile's count, from dark purple for none to yellow for the fullest tile.
pub fn save_heat_map(path: &Path, grid: &Grid, counts: &[usize]) -> Result<()> {
    let fullest = counts.iter().copied().max().unwrap_or(0).max(1);
    save(path, grid, |pixel| {
        let tile = grid.cell_index((pixel / grid.tile).extend(0));
        let share = counts[tile] as f32 / fullest as f32;
        let position = share * (RAMP.len() - 1) as f32;
        let [below, above] =
            [position.floor(), position.ceil()].map(|step| Vec3::from(RAMP[step as usize].map(f32::from)));
        below.lerp(above, position.fract()) / 255.0
    })
}

/// Saves the shaded image, with its range compressed and a display's gamma applied.
pub fn save_image(path: &Path, grid: &Grid, outputs: &Outputs) -> Result<()> {
    let pixels = image::pixels(outputs);
    save(path, grid, |pixel| {
        let index = pixel.x + pixel.y * grid.resolution.width;
        let radiance = image::colour(pixels[index as usize]);
        (radiance / (1.0 + radiance)).powf(1.0 / 2.2)
    })
}

/// Saves a picture of the whole screen. `colour` gives the channels, from 0 to 1, of a pixel that is counted from
/// the lower left.
fn save(path: &Path, grid: &Grid, colour: impl Fn(UVec2) -> Vec3) -> Result<()> {
    let UVec2 { x: width, y: height } = grid.resolution.pixels();
    let mut channels = Vec::new();
    // A PNG's rows run from the top.
    for y in (0..height).rev() {
        for x in 0..width {
            let levels = (colour(UVec2::new(x, y)) * 255.0).round();
            channels.extend(levels.to_array().map(|level| level as u8));
        }
    }
    let bytes = encode_png(width, height, &channels)
        .map_err(|error| Error::Environment(format!("{}: {error}", path.display())))?;
    OUTPUT_KIND.write(path, bytes)
}

fn encode_png(width: u32, height: u32, channels: &[u8]) -> Result<Vec<u8>, png::EncodingError> {
    let mut bytes = Vec::new();
    let mut encoder = png::Encoder::new(&mut bytes, width, height);
    encoder.set_color(png::ColorType::Rgb);
    encoder.write_header()?.write_image_data(channels)?;
    Ok(bytes)
}
