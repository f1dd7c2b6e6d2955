//! The data that the host shares with the kernels: the structs that `glsl/lights` declares, and the contents of
//! the input buffers.

use bytemuck::{Pod, Zeroable};
use glam::{UVec2, Vec3};
use rand::SeedableRng;
use rand::seq::SliceRandom;
use rand_chacha::ChaCha8Rng;

use super::constants::{DECAL_BIT, SPOT_BIT};
use super::grid::Grid;
use super::scene::{Decal, Light, LightId, LightKind, MAX_LIGHTS, Scene};

/// The number of words in Format B's `order` before its entries: the count of lights, the words in a tile's
/// mask, the bins' range, and a spare.
pub const ORDER_HEADER: usize = 4;
/// The number of words in the mask of visible lights, however few lights there are.
pub const MASK_WORDS: usize = MAX_LIGHTS as usize / 32;

/// The kernels' uniform block: `Grid` in `grid.glsl`. `docs/engines.md` defines each member.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct GridUniform {
    pub eye: [f32; 3],
    pub slice_start: f32,
    pub right: [f32; 3],
    pub slice_scale: f32,
    pub up: [f32; 3],
    pub far: f32,
    pub forward: [f32; 3],
    pub cell_count: u32,
    pub size: [u32; 3],
    pub light_count: u32,
    pub first_edge: [f32; 2],
    pub edge_step: [f32; 2],
    pub resolution: [u32; 2],
    pub point_count: u32,
    pub decal_count: u32,
    pub slices_per_octave: f32,
    pub tile: u32,
    pub orthographic: u32,
    pub mask_words: u32,
}

/// A row of the table of point lights: `PointRow` in `tables.glsl`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct PointRow {
    pub position: [f32; 3],
    pub range: f32,
    pub colour: [f32; 3],
    pub intensity: f32,
    pub source_radius: f32,
    pub reserved: [u32; 3],
}

/// A row of the table of spot lights: `SpotRow` in `tables.glsl`.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct SpotRow {
    pub point: PointRow,
    pub direction: [f32; 3],
    pub cosine: f32,
    pub inner_cosine: f32,
}

/// A row of the table of decals: `DecalRow` in `decal.glsl`. Each vector's fourth number is padding.
#[repr(C)]
#[derive(Clone, Copy, Debug, Pod, Zeroable)]
pub struct DecalRow {
    pub position: [f32; 4],
    pub half_axes: [[f32; 4]; 3],
}

/// The room for one `Light` of `light.glsl`, which only kernels read and write.
pub type LightRecord = [u32; 16];

impl GridUniform {
    pub fn new(grid: &Grid, scene: &Scene) -> Self {
        let first_edge = grid.tile_corner(UVec2::ZERO);
        Self {
            eye: grid.eye.as_vec3().into(),
            slice_start: grid.slice_start as f32,
            right: grid.axes.x_axis.as_vec3().into(),
            slice_scale: grid.slice_scale as f32,
            up: grid.axes.y_axis.as_vec3().into(),
            far: grid.far as f32,
            forward: grid.axes.z_axis.as_vec3().into(),
            cell_count: grid.cell_count() as u32,
            size: grid.size.into(),
            light_count: scene.lights().len() as u32,
            first_edge: first_edge.as_vec2().into(),
            edge_step: (grid.tile_corner(UVec2::ONE) - first_edge).as_vec2().into(),
            resolution: grid.resolution.pixels().into(),
            point_count: scene.point_count() as u32,
            decal_count: scene.decals().len() as u32,
            slices_per_octave: grid.slices_per_octave as f32,
            tile: grid.tile,
            orthographic: grid.is_orthographic.into(),
            mask_words: mask_words(scene),
        }
    }
}

/// The number of words that hold a bit for each row of the longest table. It is at least 1.
pub fn mask_words(scene: &Scene) -> u32 {
    let table_lengths = LightKind::ALL.map(|kind| scene.slots(kind).len() as u32);
    let longest = table_lengths.into_iter().fold(1, u32::max);
    longest.div_ceil(32)
}

/// The colour of the light in a slot. Each light has its own, so that shading with the wrong light shows.
pub fn colour(slot: usize) -> Vec3 {
    const GOLDEN_ANGLE: f64 = 2.399_963_229_728_653;
    // The three channels are a third of a turn apart on the colour wheel.
    let hue = slot as f64 * GOLDEN_ANGLE;
    let channel = |third: f64| 0.6 + 0.4 * (hue + third * std::f64::consts::TAU / 3.0).cos();
    Vec3::from([0.0, 1.0, 2.0].map(|third| channel(third) as f32))
}

/// The cosine of the angle within which a spot has its full strength, given the cosine of its half-angle. The
/// ramp between the two is never so steep that rounding shows.
pub fn inner_cosine(cosine: f32) -> f32 {
    cosine + (0.5 * (1.0 - cosine)).max(0.01)
}

/// The world-space tables of points and of spots.
pub fn light_tables(scene: &Scene) -> (Vec<PointRow>, Vec<SpotRow>) {
    let mut points = Vec::new();
    let mut spots = Vec::new();
    for (slot, &Light { position, range, source_radius, cone, .. }) in scene.lights().iter().enumerate() {
        let position = position.into();
        let colour = colour(slot).into();
        let point = PointRow { position, range, colour, intensity: 1.0, source_radius, reserved: [0; 3] };
        match cone {
            None => points.push(point),
            Some(cone) => spots.push(SpotRow {
                point,
                direction: cone.direction.as_dvec3().normalize().as_vec3().into(),
                cosine: cone.cosine(),
                inner_cosine: inner_cosine(cone.cosine()),
            }),
        }
    }
    (points, spots)
}

/// The world-space table of decals.
pub fn decal_table(scene: &Scene) -> Vec<DecalRow> {
    let row = |decal: &Decal| DecalRow {
        position: decal.position.extend(0.0).into(),
        half_axes: [0, 1, 2].map(|axis| decal.half_axes().col(axis).as_vec3().extend(0.0).into()),
    };
    scene.decals().iter().map(row).collect()
}

/// The *entry* of a slot, which is how the kernels name a light or a decal: its id, with a bit for its kind.
pub fn entry_of(scene: &Scene, slot: usize) -> u32 {
    let LightId { kind, id } = scene.identify(slot);
    match kind {
        LightKind::Point => id as u32,
        LightKind::Spot => id as u32 | SPOT_BIT,
        LightKind::Decal => id as u32 | DECAL_BIT,
    }
}

/// The slot of the light that an entry names, if the scene has that light. It undoes [`entry_of`] for lights.
pub fn slot_of(scene: &Scene, entry: u32) -> Option<usize> {
    let (kind, id) =
        if entry >= SPOT_BIT { (LightKind::Spot, entry - SPOT_BIT) } else { (LightKind::Point, entry) };
    let slots = scene.slots(kind);
    let slot = slots.start + id as usize;
    slots.contains(&slot).then_some(slot)
}

/// The visible set as a list: the count, and then the entries in a seeded random order, as a cull pass's
/// atomics would leave them.
pub fn visible_list(scene: &Scene, seed: u64) -> Vec<u32> {
    let mut entries: Vec<_> = scene.visible_slots().map(|slot| entry_of(scene, slot)).collect();
    entries.shuffle(&mut ChaCha8Rng::seed_from_u64(seed));
    entries.insert(0, entries.len() as u32);
    // WebGPU refuses to bind a buffer that lacks room for one element of its array.
    entries.resize(entries.len().max(2), 0);
    entries
}

/// The visible set as a mask with a bit for each slot.
pub fn visible_bits(scene: &Scene) -> Vec<u32> {
    let mut words = vec![0; MASK_WORDS];
    for slot in scene.visible_slots() {
        words[slot / 32] |= 1 << (slot % 32);
    }
    words
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::plan::BindingSlot;
    use crate::shader::builtin;

    /// The offsets of a binding's members in the committed SPIR-V, and where the last one ends.
    fn reflected_in(kernel: &str, binding: &str) -> (Vec<usize>, usize) {
        let module = builtin::module(kernel).unwrap();
        let placement = module
            .placements
            .iter()
            .find(|placement| placement.answers_to(&BindingSlot::Name(binding.into())));
        let place = placement.unwrap().actual.unwrap();
        let descriptor = module
            .reflection
            .descriptors
            .iter()
            .find(|found| [found.set, found.binding] == place);
        let block = descriptor.unwrap().block.as_ref().unwrap();
        (block.members.iter().map(|member| member.offset as usize).collect(), block.min_bytes as usize)
    }

    macro_rules! offsets {
        ($type:ty: $($field:ident)*) => { vec![$(offset_of!($type, $field)),*] };
    }

    #[test]
    fn host_structs_match_the_kernels() {
        let reflected = |binding| reflected_in("lights/prepass_bits", binding);
        let decal = offsets!(DecalRow: position half_axes);
        let (offsets, end) = reflected_in("lights/mask_lines.decals", "decals");
        assert_eq!((offsets, end.next_multiple_of(16)), (decal, size_of::<DecalRow>()));
        let grid = offsets!(GridUniform: eye slice_start right slice_scale up far forward cell_count size
            light_count first_edge edge_step resolution point_count decal_count slices_per_octave tile orthographic mask_words);
        assert_eq!(reflected("grid"), (grid, size_of::<GridUniform>()));
        let point = offsets!(PointRow: position range colour intensity source_radius reserved);
        assert_eq!(reflected("points"), (point.clone(), size_of::<PointRow>()));
        let spot = [point, offsets!(SpotRow: direction cosine inner_cosine)].concat();
        assert_eq!(reflected("spots"), (spot, size_of::<SpotRow>()));
        assert_eq!(reflected("lights").1.next_multiple_of(16), size_of::<LightRecord>());
        assert_eq!([size_of::<PointRow>(), size_of::<SpotRow>()], [12 * 4, 17 * 4]);
    }
}
