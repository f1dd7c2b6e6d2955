// A *team* is a subgroup, or 32 neighbouring lanes of a wider one, so that its ballot fits a word.
// Needs subgroup ballot and shuffles, and full subgroups, of any size.
#ifndef TEAM_GLSL
#define TEAM_GLSL

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require

// A team shuffles after branches that only some of its members take. Vulkan promises that they are together again by
// then only to a `main` that is marked with this. Define NO_RECONVERGENCE for a device that lacks the extension.
#ifdef NO_RECONVERGENCE
#define RECONVERGES
#else
#extension GL_EXT_maximal_reconvergence : require
#define RECONVERGES [[maximally_reconverges]]
#endif

const uint WIDEST_TEAM = 32;

bool is_whole_subgroup() {
    return gl_SubgroupSize <= WIDEST_TEAM;
}

uint team_size() {
    return min(gl_SubgroupSize, WIDEST_TEAM);
}

// This thread's place in its team, and that team's first lane in the subgroup.
uint member() {
    return is_whole_subgroup() ? gl_SubgroupInvocationID : gl_SubgroupInvocationID % WIDEST_TEAM;
}

uint first_lane() {
    return gl_SubgroupInvocationID - member();
}

// This team's place in the workgroup. It need not follow the invocation index.
uint team() {
    return is_whole_subgroup() ? gl_SubgroupID : (gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID) / WIDEST_TEAM;
}

uint team_ballot(bool vote) {
    uvec4 votes = subgroupBallot(vote);
    return is_whole_subgroup() ? votes.x : bitfieldExtract(votes[first_lane() / 32], int(first_lane() % 32), int(WIDEST_TEAM));
}

uvec4 team_ballots(bvec4 votes) {
    return uvec4(team_ballot(votes.x), team_ballot(votes.y), team_ballot(votes.z), team_ballot(votes.w));
}

// For a condition that is the same in the whole team. A vote shows that to NVIDIA's compiler, which
// may otherwise guard every subgroup operation of the kernel, and double its time.
bool team_agrees(bool condition) {
    return team_ballot(condition) != 0;
}

uint of_member(uint value, uint other) {
    return subgroupShuffle(value, first_lane() + other);
}

uint of_last_member(uint value) {
    return of_member(value, team_size() - 1);
}

// The sum over this member and those before it in a run of `size`, where it has this `place`. NVIDIA's
// subgroupInclusiveAdd allows for idle lanes, and takes twice the shuffles of this.
uint sum_in_run(uint value, uint place, uint size) {
    [[unroll]] for (uint step = 1; step < WIDEST_TEAM; step *= 2) {
        if (step < size) value += mix(0u, subgroupShuffleUp(value, step), place >= step);
    }
    return value;
}

uint running_sum(uint value) {
    return sum_in_run(value, member(), team_size());
}

#endif
