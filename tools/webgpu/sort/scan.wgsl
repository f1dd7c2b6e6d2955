// An exclusive prefix sum over the workgroup, by one of three methods: subgroup arithmetic, Blelloch or
// Hillis-Steele. Every thread first calls `claim_slot`, once, to get its position in the order of the sum.

var<workgroup> sums: array<u32, THREADS>;

#ifdef SUBGROUP

// Lanes need not follow the invocation index, and subgroups need not be full. So each subgroup reserves as many
// consecutive slots as it has lanes, with one atomic addition to `tickets`.
const ONE_SUBGROUP = 1u << 16;
var<workgroup> tickets: atomic<u32>; // subgroups in the high half, lanes in the low half
var<private> ordinal: u32;
var<private> lane: u32;
var<private> lanes: u32;

fn claim_slot(thread: u32) -> u32 {
    if thread == 0 {
        atomicStore(&tickets, 0u);
    }
    workgroupBarrier();
    lane = subgroupExclusiveAdd(1u);
    lanes = subgroupAdd(1u);
    var ticket = 0u;
    if lane == 0 {
        ticket = atomicAdd(&tickets, ONE_SUBGROUP + lanes);
    }
    ticket = subgroupAdd(ticket);
    ordinal = ticket / ONE_SUBGROUP;
    return ticket % ONE_SUBGROUP + lane;
}

fn exclusive_scan(slot: u32, value: u32) -> u32 {
    let within = subgroupExclusiveAdd(value);
    if lane == lanes - 1 {
        sums[ordinal] = within + value;
    }
    workgroupBarrier();
    var earlier = 0u;
    for (var other = lane; other < ordinal; other += lanes) {
        earlier += sums[other];
    }
    workgroupBarrier();
    return subgroupAdd(earlier) + within;
}

#else

fn claim_slot(thread: u32) -> u32 {
    return thread;
}

#ifdef BLELLOCH

// Blelloch: the up-sweep sums a binary tree, and the down-sweep gives each subtree the total to its left.
fn exclusive_scan(slot: u32, value: u32) -> u32 {
    sums[slot] = value;
    for (var gap = 1u; gap < THREADS; gap *= 2) {
        workgroupBarrier();
        let right = (slot + 1) * 2 * gap - 1;
        if right < THREADS {
            sums[right] += sums[right - gap];
        }
    }
    if slot == 0 {
        sums[THREADS - 1] = 0;
    }
    for (var gap = THREADS / 2; gap > 0; gap /= 2) {
        workgroupBarrier();
        let right = (slot + 1) * 2 * gap - 1;
        if right < THREADS {
            let left = sums[right - gap];
            sums[right - gap] = sums[right];
            sums[right] += left;
        }
    }
    workgroupBarrier();
    return sums[slot];
}

#else

// Hillis-Steele. There is only one array, so each step needs a barrier after its writes and after its reads.
fn exclusive_scan(slot: u32, value: u32) -> u32 {
    var sum = value;
    for (var gap = 1u; gap < THREADS; gap *= 2) {
        sums[slot] = sum;
        workgroupBarrier();
        if slot >= gap {
            sum += sums[slot - gap];
        }
        workgroupBarrier();
    }
    return sum - value;
}

#endif
#endif
