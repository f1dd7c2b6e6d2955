// The prepass for a visible list, dispatch 2 of 3. A single workgroup reads the mask `marks`, and writes to
// `places` how many bits are set before each word. That gives every visible light its position in order of type
// and id. The kernel also zeroes `marks` for the next frame.
#import "scan.wgsl"

@group(0) @binding(8) var<storage, read_write> marks: array<vec2u, SCAN_THREADS>;
// For each word of `marks`: its bits, and the number of visible lights in earlier words.
@group(0) @binding(9) var<storage, read_write> places: array<vec2u, 2 * SCAN_THREADS>;

// Two words per thread cover the limit of 16,384 lights.
@compute @workgroup_size(SCAN_THREADS)
fn main(@builtin(local_invocation_index) thread: u32) {
    let bits = marks[thread];
    marks[thread] = vec2u();
    let counts = countOneBits(bits);
    let before = workgroup_scan(thread, counts.x + counts.y).x;
    places[2 * thread] = vec2u(bits.x, before);
    places[2 * thread + 1] = vec2u(bits.y, before + counts.x);
}
