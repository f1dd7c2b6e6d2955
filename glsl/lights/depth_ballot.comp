#version 450
// Z2: a thread per tile and light, 64 lights to a workgroup. Where subgroups are full and at least
// a word wide, their ballot is the word. Elsewhere the threads gather it in shared memory.
// Needs subgroup ballot, at any subgroup size.
#extension GL_GOOGLE_include_directive : require
#extension GL_KHR_shader_subgroup_ballot : require
#include "ranked.glsl"

const uint THREADS = 64;

layout(local_size_x = THREADS) in;

layout(binding = 10) writeonly buffer Tiles { uint tiles[]; };
layout(binding = 11) readonly buffer Ranks { Ranked ranked[]; };

shared uint gathered[THREADS / 32];

bool sets_bit(uint rank, uvec2 tile) {
    if (rank >= sorted.count) return false;
    Ranked light = ranked[rank];
    bool in_box = all(greaterThanEqual(tile, unpack_corner(light.box.x).xy)) &&
                  all(lessThanEqual(tile, unpack_corner(light.box.y).xy));
    return in_box && reaches_tile(light, tile);
}

void main() {
    uvec2 tile = gl_WorkGroupID.yz;
    bool whole_words = gl_SubgroupSize >= 32 && gl_NumSubgroups * gl_SubgroupSize == THREADS;
    // Lanes need not follow the invocation index, so for a ballot the lane chooses the light.
    uint thread = whole_words ? gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID : gl_LocalInvocationIndex;
    uint rank = gl_WorkGroupID.x * THREADS + thread;
    bool set = sets_bit(rank, tile);

    uint word;
    if (whole_words) {
        uvec4 ballot = subgroupBallot(set);
        word = gl_SubgroupInvocationID < 32 ? ballot.x : ballot.y;
    } else {
        if (thread % 32 == 0) gathered[thread / 32] = 0;
        barrier();
        if (set) atomicOr(gathered[thread / 32], 1u << thread % 32);
        barrier();
        word = gathered[thread / 32];
    }
    uint words = (sorted.count + 31) / 32;
    if (thread % 32 == 0 && rank < sorted.count) tiles[cell_index(uvec3(tile, 0)) * words + rank / 32] = word;
}
