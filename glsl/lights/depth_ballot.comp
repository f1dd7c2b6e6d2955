#version 450
// Z2: writes Format B's tile masks, `tiles`, from the depth-sorted lights in `ranked`. A workgroup takes one
// tile and 64 lights, and each thread tests one light. If subgroups are full and have at least 32 lanes, a
// ballot gives the mask's words directly. Otherwise the threads assemble the words in shared memory.
//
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
    // A ballot's bits are in lane order, which need not follow the invocation index. So when the ballot is
    // used, the lane chooses the light.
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
        if (set) atomicOr(gathered[thread / 32], 1u << (thread % 32));
        barrier();
        word = gathered[thread / 32];
    }
    uint words = (sorted.count + 31) / 32;
    if (thread % 32 == 0 && rank < sorted.count) {
        tiles[cell_index(uvec3(tile, 0)) * words + rank / 32] = word;
    }
}
