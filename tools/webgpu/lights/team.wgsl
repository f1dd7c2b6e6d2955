// Subgroup operations that work at any subgroup size. A *team* is a subgroup, or 32 consecutive lanes of a
// wider subgroup, so a team's ballot always fits in one word. A team's threads are its *members*. Needs
// subgroup ballot and shuffles, and full subgroups.
//
// WGSL cannot ask for a loop to be unrolled, so short sequences of subgroup operations are written out.

const WIDEST_TEAM = 32u;

struct Thread {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) lanes: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// The entry point must set this before it calls any function below.
var<private> thread: Thread;

fn is_whole_subgroup() -> bool {
    return thread.lanes <= WIDEST_TEAM;
}

fn team_size() -> u32 {
    return min(thread.lanes, WIDEST_TEAM);
}

// This thread's index in its team.
fn member() -> u32 {
    return select(thread.lane % WIDEST_TEAM, thread.lane, is_whole_subgroup());
}

// The subgroup lane of the team's first member.
fn first_lane() -> u32 {
    return select(thread.lane - member(), 0, is_whole_subgroup());
}

// This team's index in the workgroup. Teams need not follow the order of the local invocation index.
fn team() -> u32 {
    if is_whole_subgroup() { return thread.subgroup; }
    return (thread.subgroup * thread.lanes + thread.lane) / WIDEST_TEAM;
}

// A mask in which bit i is the vote of member i.
fn team_ballot(vote: bool) -> u32 {
    let votes = subgroupBallot(vote);
    if is_whole_subgroup() { return votes.x; }
    return extractBits(votes[first_lane() / 32], first_lane() % 32, WIDEST_TEAM);
}

fn team_ballots(votes: vec4<bool>) -> vec4u {
    return vec4u(team_ballot(votes.x), team_ballot(votes.y), team_ballot(votes.z), team_ballot(votes.w));
}

// Returns `condition`, which must be the same for the whole team. Passing it through a ballot proves to
// NVIDIA's compiler that the team does not diverge on it. Without that proof the compiler may guard every
// subgroup operation in the kernel, which can double the kernel's time.
fn team_agrees(condition: bool) -> bool {
    return team_ballot(condition) != 0;
}

// Returns the `value` that member `other` of this team passed in.
fn of_member(value: u32, other: u32) -> u32 {
    return subgroupShuffle(value, first_lane() + other);
}

fn of_last_member(value: u32) -> u32 {
    return of_member(value, team_size() - 1);
}

fn add_earlier(sum: u32, step: u32, place: u32, size: u32) -> u32 {
    if step >= size { return sum; }
    return sum + select(0, subgroupShuffleUp(sum, step), place >= step);
}

// An inclusive prefix sum within runs of `size` consecutive members. `place` is this member's index in its run.
// NVIDIA's subgroupInclusiveAdd allows for inactive lanes, and so takes twice as many shuffles as this
// function.
fn sum_in_run(value: u32, place: u32, size: u32) -> u32 {
    var sum = add_earlier(value, 1, place, size);
    sum = add_earlier(sum, 2, place, size);
    sum = add_earlier(sum, 4, place, size);
    sum = add_earlier(sum, 8, place, size);
    return add_earlier(sum, 16, place, size);
}

// An inclusive prefix sum over the team.
fn running_sum(value: u32) -> u32 {
    return sum_in_run(value, member(), team_size());
}

// The number of iterations of a loop from `first` up to `end` in steps of `step`. A loop that counts this
// number down by one gets no termination guard from Tint.
fn trips(first: u32, end: u32, step: u32) -> u32 {
    return (end + step - 1 - first) / step;
}
