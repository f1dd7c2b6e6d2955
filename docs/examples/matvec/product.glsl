// y = weights × x, where the weights are 8-bit integers in blocks of 32, and each block has a 16-bit float
// scale. A workgroup computes ROWS rows. Each row has LANES threads, which take every LANES-th block, and the
// row's first thread adds up their sums. Needs 8-bit integers and 16-bit floats.

const uint BLOCK = 32;
const uint QUADS = BLOCK / 4;

layout(local_size_x_id = 0, local_size_y_id = 1) in;
layout(constant_id = 0) const uint LANES = 32;
layout(constant_id = 1) const uint ROWS = 1;
layout(constant_id = 2) const uint COLUMNS = 1024;

shared float sums[ROWS * LANES];

void main() {
    uint lane = gl_LocalInvocationID.x;
    uint row = gl_WorkGroupID.x * ROWS + gl_LocalInvocationID.y;
    float sum = 0;
    for (uint column = lane; column < COLUMNS / BLOCK; column += LANES) {
        uint block = row * (COLUMNS / BLOCK) + column;
        float product = 0;
        for (uint quad = 0; quad < QUADS; quad++) {
            product += dot(vec4(weights.at[block * QUADS + quad]), x.at[column * QUADS + quad]);
        }
        sum += float(scales.at[block]) * product;
    }
    sums[gl_LocalInvocationIndex] = sum;
    barrier();
    if (lane == 0) {
        for (uint other = 1; other < LANES; other++) {
            sum += sums[gl_LocalInvocationIndex + other];
        }
        y.at[row] = sum;
    }
}
