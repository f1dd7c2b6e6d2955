// One workgroup sums a row: its threads read side by side, then add their shares in a tree.

// A power of two.
override GROUP: u32 = 64;

struct Shape { rows: u32, columns: u32 }

@group(0) @binding(0) var<storage, read> matrix: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
@group(0) @binding(2) var<uniform> shape: Shape;

var<workgroup> partial: array<f32, GROUP>;

@compute @workgroup_size(GROUP)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) lane: u32) {
    let row = group.x;
    var sum = 0.0;
    for (var column = lane; column < shape.columns; column += GROUP) {
        sum += matrix[row * shape.columns + column];
    }
    partial[lane] = sum;
    for (var stride = GROUP / 2; stride > 0; stride /= 2) {
        workgroupBarrier();
        if lane < stride { partial[lane] += partial[lane + stride]; }
    }
    if lane == 0 { sums[row] = partial[0]; }
}
