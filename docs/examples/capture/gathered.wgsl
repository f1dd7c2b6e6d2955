// `measure`, with a histogram for each workgroup. One workgroup takes a whole row, and adds to each global bin once.

@group(0) @binding(0) var<storage, read> picture: array<f32>;
@group(0) @binding(1) var<storage, read_write> bins: array<atomic<u32>, 256>;

const WIDTH = 4096u;

var<workgroup> own: array<atomic<u32>, 256>;

@compute @workgroup_size(256)
fn measure(@builtin(workgroup_id) row: vec3u, @builtin(local_invocation_index) lane: u32) {
    for (var x = lane; x < WIDTH; x += 256u) {
        atomicAdd(&own[u32(picture[row.x * WIDTH + x] * 256.0)], 1u);
    }
    workgroupBarrier();
    atomicAdd(&bins[lane], atomicLoad(&own[lane]));
}
