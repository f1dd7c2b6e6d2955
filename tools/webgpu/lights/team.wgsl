// A *team* is a subgroup, or 32 neighbouring lanes of a wider one, so that its ballot fits a word.
// Needs full subgroups, of any size.
//
// WGSL cannot ask for a loop to be unrolled, so short runs of subgroup operations are written out.

const WIDEST_TEAM = 32u;

struct Thread {
    @builtin(workgroup_id) group: vec3u,
    @builtin(num_workgroups) groups: vec3u,
    @builtin(local_invocation_index) index: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(subgroup_size) lanes: u32,
    @builtin(subgroup_invocation_id) lane: u32,
}

// The entry point sets it.
var<private> thread: Thread;

fn is_whole_subgroup() -> bool {
    return thread.lanes <= WIDEST_TEAM;
}

fn team_size() -> u32 {
    return min(thread.lanes, WIDEST_TEAM);
}

// This thread's place in its team, and that team's first lane in the subgroup.
fn member() -> u32 {
    return select(thread.lane % WIDEST_TEAM, thread.lane, is_whole_subgroup());
}

fn first_lane() -> u32 {
    return select(thread.lane - member(), 0, is_whole_subgroup());
}

// This team's place in the workgroup. It need not follow the invocation index.
fn team() -> u32 {
    if is_whole_subgroup() { return thread.subgroup; }
    return (thread.subgroup * thread.lanes + thread.lane) / WIDEST_TEAM;
}

fn team_ballot(vote: bool) -> u32 {
    let votes = subgroupBallot(vote);
    if is_whole_subgroup() { return votes.x; }
    return extractBits(votes[first_lane() / 32], first_lane() % 32, WIDEST_TEAM);
}

fn team_ballots(votes: vec4<bool>) -> vec4u {
    return vec4u(team_ballot(votes.x), team_ballot(votes.y), team_ballot(votes.z), team_ballot(votes.w));
}

// For a condition that is the same in the whole team. A vote shows that to NVIDIA's compiler, which
// may otherwise guard every subgroup operation of the kernel, and double its time.
fn team_agrees(condition: bool) -> bool {
    return team_ballot(condition) != 0;
}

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

// The sum over this member and those before it in a run of `size`, where it has this `place`. NVIDIA's
// subgroupInclusiveAdd allows for idle lanes, and takes twice the shuffles of this.
fn sum_in_run(value: u32, place: u32, size: u32) -> u32 {
    var sum = add_earlier(value, 1, place, size);
    sum = add_earlier(sum, 2, place, size);
    sum = add_earlier(sum, 4, place, size);
    sum = add_earlier(sum, 8, place, size);
    return add_earlier(sum, 16, place, size);
}

fn running_sum(value: u32) -> u32 {
    return sum_in_run(value, member(), team_size());
}

// The trips of a loop that goes from `first` up to `end` in steps. Counting them down spares it Tint's guard.
fn trips(first: u32, end: u32, step: u32) -> u32 {
    return (end + step - 1 - first) / step;
}
