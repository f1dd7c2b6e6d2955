// An exclusive prefix sum over the workgroup, by one of three methods: subgroup arithmetic, Blelloch or
// Hillis-Steele. Every thread first calls `claim_slot`, once, to get its position in the order of the sum.

shared uint sums[THREADS];

#if defined(SUBGROUP)

// Lanes need not follow the invocation index, and subgroups need not be full. So each subgroup reserves as many
// consecutive slots as it has lanes, with one atomic addition to `tickets`.
const uint ONE_SUBGROUP = 1u << 16;
shared uint tickets; // subgroups in the high half, lanes in the low half
// The subgroup's index in slot order, this thread's index in the subgroup, and the subgroup's size.
uint ordinal;
uint lane;
uint lanes;

uint claim_slot() {
    if (gl_LocalInvocationIndex == 0) tickets = 0;
    barrier();
    lane = subgroupExclusiveAdd(1u);
    lanes = subgroupAdd(1u);
    uint ticket = 0;
    if (lane == 0) ticket = atomicAdd(tickets, ONE_SUBGROUP + lanes);
    // Only lane 0 has a ticket, so this sum broadcasts it.
    ticket = subgroupAdd(ticket);
    ordinal = ticket / ONE_SUBGROUP;
    return ticket % ONE_SUBGROUP + lane;
}

uint exclusive_scan(uint slot, uint value) {
    uint within = subgroupExclusiveAdd(value);
    if (lane == lanes - 1) sums[ordinal] = within + value;
    barrier();
    uint earlier = 0;
    for (uint other = lane; other < ordinal; other += lanes) {
        earlier += sums[other];
    }
    barrier();
    return subgroupAdd(earlier) + within;
}

#else

uint claim_slot() {
    return gl_LocalInvocationIndex;
}

#if defined(BLELLOCH)

// Blelloch: the up-sweep sums a binary tree, and the down-sweep gives each subtree the total to its left.
uint exclusive_scan(uint slot, uint value) {
    sums[slot] = value;
    for (uint gap = 1; gap < THREADS; gap *= 2) {
        barrier();
        uint right = (slot + 1) * 2 * gap - 1;
        if (right < THREADS) sums[right] += sums[right - gap];
    }
    if (slot == 0) sums[THREADS - 1] = 0;
    for (uint gap = THREADS / 2; gap > 0; gap /= 2) {
        barrier();
        uint right = (slot + 1) * 2 * gap - 1;
        if (right < THREADS) {
            uint left = sums[right - gap];
            sums[right - gap] = sums[right];
            sums[right] += left;
        }
    }
    barrier();
    return sums[slot];
}

#else

// Hillis-Steele. There is only one array, so each step needs a barrier after its writes and after its reads.
uint exclusive_scan(uint slot, uint value) {
    uint sum = value;
    for (uint gap = 1; gap < THREADS; gap *= 2) {
        sums[slot] = sum;
        barrier();
        if (slot >= gap) sum += sums[slot - gap];
        barrier();
    }
    return sum - value;
}

#endif
#endif
