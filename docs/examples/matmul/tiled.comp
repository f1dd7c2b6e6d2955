// C = A × B for n × n matrices. A workgroup computes a BM × BN tile of C, and each thread keeps TM × TN
// elements of that tile in registers. The workgroup advances along k in steps of BK, and stages each step's
// parts of A and B in shared memory.
//
// Needs THREADS threads and BUFFERS × BK × (BM + 4 PAD + BN) floats of shared memory, and no subgroups. n must
// be a multiple of BM, BN and BK. The conditions in bench.toml say which shapes fit together.
#version 450
#extension GL_EXT_control_flow_attributes : require

// Whether the next step's data is fetched into registers while the current step is multiplied.
#ifndef PREFETCH
#define PREFETCH true
#endif
// A second copy of the tiles saves one of a step's two barriers.
#ifndef BUFFERS
#define BUFFERS 1
#endif

layout(constant_id = 0) const uint THREADS = 256;
layout(constant_id = 1) const uint BM = 128;
layout(constant_id = 2) const uint BN = 128;
layout(constant_id = 3) const uint BK = 8;
layout(constant_id = 4) const uint TM = 8;
layout(constant_id = 5) const uint TN = 8;
// Every PATCH consecutive threads cover a rectangle that is LANES threads wide. That decides how many different
// addresses a subgroup reads at once.
layout(constant_id = 6) const uint LANES = 8;
// Vectors of padding after each row of `a_tile`, against bank conflicts.
layout(constant_id = 7) const uint PAD = 0;

const uint PATCH = 32;
// The threads form a grid of DOWN × ACROSS. In a step, each fetches A_FETCHES vectors of A and B_FETCHES of B.
const uint DOWN = BM / TM;
const uint ACROSS = BN / TN;
const uint A_FETCHES = BM * BK / 4 / THREADS;
const uint B_FETCHES = BN * BK / 4 / THREADS;

layout(local_size_x_id = 0) in;
layout(binding = 0) readonly buffer A { vec4 a[]; };
layout(binding = 1) readonly buffer B { vec4 b[]; };
layout(binding = 2) writeonly buffer C { vec4 c[]; };
layout(push_constant) uniform Shape { uint n; };

// A's tile is stored transposed, so that a thread reads four rows of A as one vector.
shared vec4 a_tile[BUFFERS][BK][BM / 4 + PAD];
shared vec4 b_tile[BUFFERS][BK][BN / 4];

vec4 a_fetched[A_FETCHES];
vec4 b_fetched[B_FETCHES];
vec4 sums[TM][TN / 4];

// Which vector this thread fetches from a part of a matrix that is `width` floats wide: the row in x, and the
// vector's index within that row in y.
uvec2 fetch_place(uint fetch, uint width) {
    uint index = fetch * THREADS + gl_LocalInvocationIndex;
    return uvec2(index / (width / 4), index % (width / 4));
}

void fetch(uint k) {
    uvec2 corner = gl_WorkGroupID.xy * uvec2(BN, BM);
    [[unroll]] for (uint i = 0; i < A_FETCHES; i++) {
        uvec2 at = fetch_place(i, BK);
        a_fetched[i] = a[(corner.y + at.x) * (n / 4) + k / 4 + at.y];
    }
    [[unroll]] for (uint i = 0; i < B_FETCHES; i++) {
        uvec2 at = fetch_place(i, BN);
        b_fetched[i] = b[(k + at.x) * (n / 4) + corner.x / 4 + at.y];
    }
}

void store(uint copy) {
    [[unroll]] for (uint i = 0; i < A_FETCHES; i++) {
        uvec2 at = fetch_place(i, BK);
        [[unroll]] for (uint j = 0; j < 4; j++) {
            a_tile[copy][4 * at.y + j][at.x / 4][at.x % 4] = a_fetched[i][j];
        }
    }
    [[unroll]] for (uint i = 0; i < B_FETCHES; i++) {
        uvec2 at = fetch_place(i, BN);
        b_tile[copy][at.x][at.y] = b_fetched[i];
    }
}

// Adds one step's products to `sums`. The threads' vectors are interleaved, so that adjacent threads read
// adjacent addresses.
void multiply(uint copy, uvec2 thread) {
    [[unroll]] for (uint k = 0; k < BK; k++) {
        vec4 rights[TN / 4];
        [[unroll]] for (uint x = 0; x < TN / 4; x++) {
            rights[x] = b_tile[copy][k][x * ACROSS + thread.x];
        }
        [[unroll]] for (uint y = 0; y < TM / 4; y++) {
            vec4 left = a_tile[copy][k][y * DOWN + thread.y];
            [[unroll]] for (uint j = 0; j < 4; j++) {
                [[unroll]] for (uint x = 0; x < TN / 4; x++) {
                    sums[4 * y + j][x] = fma(vec4(left[j]), rights[x], sums[4 * y + j][x]);
                }
            }
        }
    }
}

void main() {
    uint group = gl_LocalInvocationIndex / PATCH;
    uint lane = gl_LocalInvocationIndex % PATCH;
    uvec2 thread = uvec2(group % (ACROSS / LANES), group / (ACROSS / LANES)) * uvec2(LANES, PATCH / LANES);
    thread += uvec2(lane % LANES, lane / LANES);
    [[unroll]] for (uint y = 0; y < TM; y++) {
        [[unroll]] for (uint x = 0; x < TN / 4; x++) {
            sums[y][x] = vec4(0);
        }
    }

    if (PREFETCH) fetch(0);
    [[dont_unroll]] for (uint k = 0; k < n; k += BK) {
        uint copy = k / BK % BUFFERS;
        if (!PREFETCH) fetch(k);
        store(copy);
        barrier();
        // The last step fetches its own part again, which is cheaper than a branch.
        if (PREFETCH) fetch(min(k + BK, n - BK));
        multiply(copy, thread);
        if (BUFFERS == 1) barrier();
    }

    uvec2 corner = gl_WorkGroupID.xy * uvec2(BN, BM);
    [[unroll]] for (uint y = 0; y < TM; y++) {
        uint row = corner.y + 4 * (y / 4 * DOWN + thread.y) + y % 4;
        [[unroll]] for (uint x = 0; x < TN / 4; x++) {
            c[row * (n / 4) + corner.x / 4 + x * ACROSS + thread.x] = sums[y][x];
        }
    }
}
