#version 450
// Streams through a large buffer, 16 bytes per thread. The plain kernel copies `source` to `copy`, to measure
// bandwidth. With EVICT it only reads `source`, which fills the caches with lines that need no write-back.
// Needs no optional feature.
// @variant evict EVICT=1
#extension GL_GOOGLE_include_directive : require
#include "include/fold.glsl"

const uint THREADS = 128;

layout(local_size_x = THREADS) in;
layout(binding = 0) readonly buffer Source { uvec4 source[]; };
layout(binding = 1) writeonly buffer Copy { uvec4 copy[]; };

void main() {
    uint i = folded_group() * THREADS + gl_LocalInvocationIndex;
    if (i >= source.length()) return;
    uvec4 value = source[i];
#ifdef EVICT
    // This store never happens, since the source has no zeros. It stops the compiler from removing the load.
    if (value == uvec4(0)) copy[0] = value;
#else
    copy[i] = value;
#endif
}
