// One thread sums a whole row, so neighbouring threads read far apart.

struct Shape { rows: u32, columns: u32 }

@group(0) @binding(0) var<storage, read> matrix: array<f32>;
@group(0) @binding(1) var<storage, read_write> sums: array<f32>;
@group(0) @binding(2) var<uniform> shape: Shape;

@compute @workgroup_size(64)
fn main(@builtin(global_invocation_id) id: vec3u) {
    let row = id.x;
    if row >= shape.rows { return; }
    var sum = 0.0;
    for (var column = 0u; column < shape.columns; column++) {
        sum += matrix[row * shape.columns + column];
    }
    sums[row] = sum;
}
