#version 450
// Measures how many workgroups an SM can hold at once. Each workgroup increments its SM's counter in `alive`
// when it starts and decrements it when it ends, and `peak` keeps the highest count. In between, the workgroup
// computes for long enough that the SM fills up, while holding VALUES live registers per thread and SHARED
// bytes of shared memory. Needs VK_NV_shader_sm_builtins.
// @no-twin WebGPU cannot tell which SM a workgroup runs on
// @variant threads32 THREADS=32
// @variant threads768 THREADS=768
// @variant values32 VALUES=32
// @variant values56 VALUES=56
// @variant values120 VALUES=120
// @variant values40_threads256 VALUES=40 THREADS=256
// @variant shared1600 SHARED=1600
// @variant shared2080 SHARED=2080
// @variant shared2k SHARED=2048
// @variant shared3200 SHARED=3200
// @variant shared7k SHARED=7168
// @variant shared8k SHARED=8192
// @variant shared48k SHARED=49152
// @variant shared16k_threads256 SHARED=16384 THREADS=256
// @variant shared28k_threads1024 SHARED=28672 THREADS=1024
#extension GL_NV_shader_sm_builtins : require
#extension GL_EXT_control_flow_attributes : require

#ifndef THREADS
#define THREADS 64
#endif
#ifndef VALUES
#define VALUES 2
#endif

layout(local_size_x = THREADS) in;
layout(binding = 0) buffer Alive { uint alive[]; };
layout(binding = 1) buffer Peak { uint peak[]; };
layout(binding = 2) writeonly buffer Sink { uint sink[]; };

// About a hundred microseconds of dependent arithmetic, whatever the number of values.
const uint ROUNDS = 32768 / VALUES;

#ifdef SHARED
const uint WORDS = SHARED / 4;
shared uint held[WORDS];
#endif

void main() {
    uint thread = gl_LocalInvocationIndex;
    uint sm = gl_SMIDNV;
    if (thread == 0) atomicMax(peak[sm], atomicAdd(alive[sm], 1) + 1);
#ifdef SHARED
    for (uint i = thread; i < WORDS; i += THREADS) {
        held[i] = i ^ sm;
    }
#endif
    barrier();

    // Every value feeds another in each round, so all of them stay in registers.
    uint values[VALUES];
    [[unroll]] for (uint i = 0; i < VALUES; i++) {
        values[i] = thread + i;
    }
    [[dont_unroll]] for (uint pass = 0; pass < ROUNDS; pass++) {
        [[unroll]] for (uint i = 0; i < VALUES; i++) {
            values[i] = values[i] * values[(i + 1) % VALUES] + pass;
        }
    }
    uint result = 0;
    [[unroll]] for (uint i = 0; i < VALUES; i++) {
        result ^= values[i];
    }
#ifdef SHARED
    result ^= held[result % WORDS];
#endif

    // Using the result of the decrement makes thread 0 wait for it. The last barrier keeps the other warps
    // alive until then. Otherwise the next workgroup could start while this workgroup is still counted.
    barrier();
    if (thread == 0) result += atomicAdd(alive[sm], ~0u);
    if (result == 0x5EED) sink[0] = result;
    barrier();
}
