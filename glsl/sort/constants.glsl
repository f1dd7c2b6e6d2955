// The constants that the kernels share with the host. Generated from src/suites/sort/constants.rs.
#ifndef CONSTANTS_GLSL
#define CONSTANTS_GLSL

// Onesweep: the bits of a digit.
const uint DIGIT_BITS = 8;
// Onesweep: the values that a digit can have.
const uint BINS = 1 << DIGIT_BITS;
// Onesweep: the digits of a key.
const uint DIGITS = 32 / DIGIT_BITS;
// Onesweep: the narrowest subgroup that it can run in.
const uint NARROWEST_TEAM = 4;
// Onesweep: the keys that a thread of `starts` loads at once.
const uint STARTS_ITEMS = 16;
// Onesweep: the threads of a workgroup of `sweep`.
const uint SWEEP_THREADS = 256;
// Onesweep: the keys that each takes. It is the most whose tile leaves `sweep` within 16 KiB of shared memory.
const uint SWEEP_ITEMS = 14;
// Onesweep: the threads of `sweep.wide`.
const uint WIDE_SWEEP_THREADS = 512;
// Onesweep: the keys that each takes. It is the most that lets two workgroups share 48 KiB.
const uint WIDE_SWEEP_ITEMS = 11;
// The plain radix sort of many workgroups: the bits of a digit.
const uint TILED_BITS = 4;
// The values that its digit can have.
const uint TILED_BINS = 1 << TILED_BITS;
// The threads of each of its workgroups, which is the most that every device allows.
const uint TILED_THREADS = 128;
// The keys that each takes.
const uint TILED_ITEMS = 16;

#endif
