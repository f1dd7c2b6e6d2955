// What the radix sorts of many workgroups are told. The count has a block to itself, so that an
// earlier dispatch can write it once for all of theirs.
struct Size {
    count: u32,
}

// Which digit a dispatch sorts by, from 0 for the lowest.
struct Stage {
    index: u32,
}

@group(0) @binding(0) var<uniform> size: Size;
@group(0) @binding(1) var<uniform> stage: Stage;
