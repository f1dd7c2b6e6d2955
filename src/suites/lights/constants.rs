//! The constants that the host and the light kernels must agree on.
//!
//! The doc comments below are copied into the generated `constants.glsl` and `constants.wgsl`.

use crate::suites::shared::shared_constants;

shared_constants! {
    "lights";

    /// An entry names a light or a decal: its id, plus this for a spot.
    SPOT_BIT: u32 = 1 << 24;
    /// The same for a decal.
    DECAL_BIT: u32 = 1 << 25;
    /// Below this cosine a cone is so wide that the sphere about its apex bounds it better.
    NARROW_COSINE: f32 = 0.7;

    /// A cell of Format A keeps this many lights of each type: those with the smallest ids.
    CAP: usize = 128;
    /// It keeps this many decals: those with the largest ids.
    DECAL_CAP: usize = 32;

    /// The depth bins of Format B.
    BINS: usize = 1024;
    /// The bins' range when no bound ends farther in front of the eye than this, in metres.
    LEAST_RANGE: f64 = 1e-3;
    /// The steps to which Format B rounds depths, to sort by them.
    DEPTH_STEPS: usize = 1 << 18;

    /// Keeps shading's direction to a light finite at the light itself, in square metres.
    LEAST_SQUARED_DISTANCE: f64 = 1e-4;

    /// A3: the cells on each side of a coarse cell.
    COARSE_SIDE: u32 = 4;
    /// Z1 and Z2: the keys that one workgroup sorts, in 16 KiB of shared memory.
    RUN: u32 = 4096;

    /// M1: the neighbouring columns, rows or slices that make a band. A block is a square of cells with this side.
    BAND: u32 = 4;
    /// M1: the bands that a workgroup of `mask_lines` takes.
    BANDS_PER_GROUP: u32 = 4;
    /// M1: the most slices that a workgroup of `mask_cells` can take, with 32 lanes to count each.
    SLICES_PER_GROUP: u32 = 8;
    /// M1: the lanes that count a slice in the deep build, which takes so many more slices.
    DEEP_SQUAD: u32 = 16;

    /// Z3: the lights that a workgroup of `mask_rank` ranks.
    RANKS_PER_GROUP: u32 = 16;
    /// Z3: the side of the square of tiles that a workgroup of `mask_tiles` takes.
    PATCH: u32 = 16;
    /// Z3: the words that it takes of each tile. They are 32 bytes, the least that memory writes whole.
    PATCH_WORDS: u32 = 8;
    /// Z3: the bins that it takes instead, which fill one vector.
    BINS_PER_GROUP: u32 = 4;
}
