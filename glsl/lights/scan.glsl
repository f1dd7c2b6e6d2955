// A prefix sum over a workgroup of 256, in the order of the invocation index. It uses shared
// memory alone, because a subgroup's lanes need not follow that order.
#ifndef SCAN_GLSL
#define SCAN_GLSL

const uint SCAN_THREADS = 256;
// The sum has two levels: the threads form 16 runs of 16 threads.
const uint SCAN_RUN = 16;

shared uint scan_values[SCAN_THREADS];
shared uint scan_runs[SCAN_RUN];

// Returns the sum of the earlier threads' values in x, and the sum of all the values in y. Every thread must
// call this function, and only once.
uvec2 workgroup_scan(uint value) {
    uint thread = gl_LocalInvocationIndex;
    uint run = thread / SCAN_RUN;
    uint place = thread % SCAN_RUN;
    scan_values[thread] = value;
    barrier();
    uint before = 0;
    for (uint i = 0; i < SCAN_RUN; i++) {
        before += i < place ? scan_values[run * SCAN_RUN + i] : 0;
    }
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
