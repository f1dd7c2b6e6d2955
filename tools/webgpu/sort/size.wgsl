// The parameters of the radix sorts that use many workgroups. The count has a uniform block to itself, so that
// an earlier dispatch can write it once for all the dispatches of a sort.
struct Size {
    count: u32,
}

// Which digit a dispatch sorts by, from 0 for the lowest.
struct Stage {
    index: u32,
}

@group(0) @binding(0) var<uniform> size: Size;
@group(0) @binding(1) var<uniform> stage: Stage;
