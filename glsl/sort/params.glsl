// The parameters of `rank`, `merge` and the single-workgroup sorts. The host's copy is `SortParams` in
// src/suites/sort/layout.rs.
layout(binding = 0) uniform Params {
    uint count;
    uint run;    // `fast`: the length of a sorted run, a power of two
    uint passes; // radix: how many digits to sort by
    uint trace;  // radix: whether to record scans and moves
} params;
