// The constants that the kernels share with the host. Generated from src/suites/sort/constants.rs.

// Onesweep: the bits of a digit.
const DIGIT_BITS: u32 = 8;
// Onesweep: the values that a digit can have.
const BINS: u32 = 1 << DIGIT_BITS;
// Onesweep: the digits of a key.
const DIGITS: u32 = 32 / DIGIT_BITS;
// Onesweep: the narrowest subgroup that it can run in.
const NARROWEST_TEAM: u32 = 4;
// Onesweep: the keys that a thread of `starts` loads at once.
const STARTS_ITEMS: u32 = 16;
// Onesweep: the threads of a workgroup of `sweep`.
const SWEEP_THREADS: u32 = 256;
// Onesweep: the keys that each takes. It is the most whose tile leaves `sweep` within 16 KiB of shared memory.
const SWEEP_ITEMS: u32 = 14;
// Onesweep: the threads of `sweep.wide`.
const WIDE_SWEEP_THREADS: u32 = 512;
// Onesweep: the keys that each takes. It is the most that lets two workgroups share 48 KiB.
const WIDE_SWEEP_ITEMS: u32 = 11;
// The plain radix sort of many workgroups: the bits of a digit.
const TILED_BITS: u32 = 4;
// The values that its digit can have.
const TILED_BINS: u32 = 1 << TILED_BITS;
// The threads of each of its workgroups, which is the most that every device allows.
const TILED_THREADS: u32 = 128;
// The keys that each takes.
const TILED_ITEMS: u32 = 16;
