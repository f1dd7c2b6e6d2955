//! The constants that the host and the radix sorts of many workgroups must agree on.
//!
//! The doc comments below are copied into the generated `constants.glsl` and `constants.wgsl`.

use crate::suites::shared::shared_constants;

shared_constants! {
    "sort";

    /// Onesweep: the bits of a digit.
    DIGIT_BITS: u32 = 8;
    /// Onesweep: the values that a digit can have.
    BINS: u32 = 1 << DIGIT_BITS;
    /// Onesweep: the digits of a key.
    DIGITS: u32 = 32 / DIGIT_BITS;
    /// Onesweep: the narrowest subgroup that it can run in.
    NARROWEST_TEAM: u32 = 4;
    /// Onesweep: the keys that a thread of `starts` loads at once.
    STARTS_ITEMS: u32 = 16;
    /// Onesweep: the threads of a workgroup of `sweep`.
    SWEEP_THREADS: u32 = 256;
    /// Onesweep: the keys that each takes. It is the most whose tile leaves `sweep` within 16 KiB of shared memory.
    SWEEP_ITEMS: u32 = 14;
    /// Onesweep: the threads of `sweep.wide`.
    WIDE_SWEEP_THREADS: u32 = 512;
    /// Onesweep: the keys that each takes. It is the most that lets two workgroups share 48 KiB.
    WIDE_SWEEP_ITEMS: u32 = 11;

    /// The plain radix sort of many workgroups: the bits of a digit.
    TILED_BITS: u32 = 4;
    /// The values that its digit can have.
    TILED_BINS: u32 = 1 << TILED_BITS;
    /// The threads of each of its workgroups, which is the most that every device allows.
    TILED_THREADS: u32 = 128;
    /// The keys that each takes.
    TILED_ITEMS: u32 = 16;
}
