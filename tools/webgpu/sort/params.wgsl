// The parameters of `rank`, `merge` and the single-workgroup sorts. The host's copy is `SortParams` in
// src/suites/sort/layout.rs.
struct Params {
    count: u32,
    run: u32,    // `fast`: the length of a sorted run, a power of two
    passes: u32, // radix: how many digits to sort by
    trace: u32,  // radix: whether to record scans and moves
}

@group(0) @binding(0) var<uniform> params: Params;
