// An exclusive prefix sum over the workgroup, three ways. `claim_slot` gives a thread its place in
// the order of the sum; call it once, first.

shared uint sums[THREADS];

#if defined(SUBGROUP)

// Lanes need not follow the invocation index, and subgroups need not be full. So each subgroup
// draws a ticket for as many consecutive slots as it has lanes.
const uint ONE_SUBGROUP = 1u << 16;
shared uint tickets; // subgroups in the high half, lanes in the low half
uint ordinal, lane, lanes;

uint claim_slot() {
    if (gl_LocalInvocationIndex == 0) tickets = 0;
    barrier();
    lane = subgroupExclusiveAdd(1u);
    lanes = subgroupAdd(1u);
    uint ticket = 0;
    if (lane == 0) ticket = atomicAdd(tickets, ONE_SUBGROUP + lanes);
    ticket = subgroupAdd(ticket);
    ordinal = ticket / ONE_SUBGROUP;
    return ticket % ONE_SUBGROUP + lane;
}

uint exclusive_scan(uint slot, uint value) {
    uint within = subgroupExclusiveAdd(value);
    if (lane == lanes - 1) sums[ordinal] = within + value;
    barrier();
    uint earlier = 0;
    for (uint other = lane; other < ordinal; other += lanes) earlier += sums[other];
    barrier();
    return subgroupAdd(earlier) + within;
}

#else

uint claim_slot() {
    return gl_LocalInvocationIndex;
}

#if defined(BLELLOCH)

// Sums up a binary tree, then hands each subtree the total to its left.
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

// Hillis-Steele in one array: write, barrier, read, barrier.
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
