// Subgroup operations that work at any subgroup size. A *team* is a subgroup, or 32 consecutive lanes of a
// wider subgroup, so a team's ballot always fits in one word. A team's threads are its *members*. Needs
// subgroup ballot and shuffles, and full subgroups.
#ifndef TEAM_GLSL
#define TEAM_GLSL

#extension GL_EXT_control_flow_attributes : require
#extension GL_KHR_shader_subgroup_ballot : require
#extension GL_KHR_shader_subgroup_shuffle : require
#extension GL_KHR_shader_subgroup_shuffle_relative : require

// A team shuffles after branches that only some of its members take. Vulkan promises that the members have
// reconverged by then only if `main` is marked with RECONVERGES. Define NO_RECONVERGENCE for a device that
// lacks the extension.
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

// This thread's index in its team.
uint member() {
    return is_whole_subgroup() ? gl_SubgroupInvocationID : gl_SubgroupInvocationID % WIDEST_TEAM;
}

// The subgroup lane of the team's first member.
uint first_lane() {
    return gl_SubgroupInvocationID - member();
}

// This team's index in the workgroup. Teams need not follow the order of the local invocation index.
uint team() {
    return is_whole_subgroup() ? gl_SubgroupID
                               : (gl_SubgroupID * gl_SubgroupSize + gl_SubgroupInvocationID) / WIDEST_TEAM;
}

// A mask in which bit i is the vote of member i.
uint team_ballot(bool vote) {
    uvec4 votes = subgroupBallot(vote);
    return is_whole_subgroup() ? votes.x
                               : bitfieldExtract(votes[first_lane() / 32], int(first_lane() % 32), int(WIDEST_TEAM));
}

uvec4 team_ballots(bvec4 votes) {
    return uvec4(team_ballot(votes.x), team_ballot(votes.y), team_ballot(votes.z), team_ballot(votes.w));
}

// Returns `condition`, which must be the same for the whole team. Passing it through a ballot proves to
// NVIDIA's compiler that the team does not diverge on it. Without that proof the compiler may guard every
// subgroup operation in the kernel, which can double the kernel's time.
bool team_agrees(bool condition) {
    return team_ballot(condition) != 0;
}

// Returns the `value` that member `other` of this team passed in.
uint of_member(uint value, uint other) {
    return subgroupShuffle(value, first_lane() + other);
}

uint of_last_member(uint value) {
    return of_member(value, team_size() - 1);
}

// An inclusive prefix sum within runs of `size` consecutive members. `place` is this member's index in its run.
// NVIDIA's subgroupInclusiveAdd allows for inactive lanes, and so takes twice as many shuffles as this
// function.
uint sum_in_run(uint value, uint place, uint size) {
    [[unroll]] for (uint step = 1; step < WIDEST_TEAM; step *= 2) {
        if (step < size) value += mix(0u, subgroupShuffleUp(value, step), place >= step);
    }
    return value;
}

// An inclusive prefix sum over the team.
uint running_sum(uint value) {
    return sum_in_run(value, member(), team_size());
}

#endif
