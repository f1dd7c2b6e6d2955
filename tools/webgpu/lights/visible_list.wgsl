// The visible set as a cull pass appends it: entries in no order.

struct Visible {
    count: u32,
    entries: array<u32>,
}

@group(0) @binding(3) var<storage> visible: Visible;
