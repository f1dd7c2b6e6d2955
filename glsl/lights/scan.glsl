// A prefix sum over a workgroup of 256, in the order of the invocation index. It uses shared
// memory alone, because a subgroup's lanes need not follow that order.
#ifndef SCAN_GLSL
#define SCAN_GLSL

const uint SCAN_THREADS = 256;
// The threads form this many runs of this length.
const uint SCAN_RUN = 16;

shared uint scan_values[SCAN_THREADS];
shared uint scan_runs[SCAN_RUN];

// The sum of the values of earlier threads, and the sum of all. Call it once, from every thread.
uvec2 workgroup_scan(uint value) {
    uint thread = gl_LocalInvocationIndex;
    uint run = thread / SCAN_RUN;
    uint place = thread % SCAN_RUN;
    scan_values[thread] = value;
    barrier();
    uint before = 0;
    for (uint i = 0; i < SCAN_RUN; i++) before += i < place ? scan_values[run * SCAN_RUN + i] : 0;
    if (place == SCAN_RUN - 1) scan_runs[run] = before + value;
    barrier();
    uint total = 0;
    for (uint i = 0; i < SCAN_RUN; i++) {
        before += i < run ? scan_runs[i] : 0;
        total += scan_runs[i];
    }
    return uvec2(before, total);
}

#endif
