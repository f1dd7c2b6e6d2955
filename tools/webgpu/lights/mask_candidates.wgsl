// M1: the lights that a block has to consider in each slice, in order.
//
// These *candidates* are in some column of the block, some row of it and the slice. They are sparse
// in the masks, so they are listed in *rounds*: 32 at most, all of one kind and one slice.
#import "mask_block.wgsl"

// The rounds that the pool holds.
const ROUNDS = POOL / 32;

// By slice: its candidates, the rounds that they need, and the first of those.
var<workgroup> slice_candidates: array<PerKind, SLICES_PER_GROUP>;
var<workgroup> slice_rounds: array<u32, SLICES_PER_GROUP>;
var<workgroup> first_rounds: array<u32, SLICES_PER_GROUP>;
// By round: the members of a `Round`, a byte each.
var<workgroup> round_labels: array<u32, ROUNDS>;

struct Round {
    own: u32,
    kind: u32,
    count: u32,
    // Two to this power of a team's members take a candidate each. If there are more, they take other columns.
    power: u32,
}

fn round_at(index: u32) -> Round {
    let label = round_labels[index];
    return Round(label & 255, (label >> 8) & 255, (label >> 16) & 255, label >> 24);
}

fn label_for(own: u32, kind: u32, count: u32) -> u32 {
    let power = firstLeadingBit(clamp(2 * count - 1, max(team_size() / BAND, 1), team_size()));
    return own | (kind << 8) | (count << 16) | (power << 24);
}

fn rounds_for(candidates: PerKind) -> PerKind {
    return (candidates + 31) / 32;
}

// The bits that this member takes, which are whole words: the first, and the one after the last.
// Loops step through them by 32, since NVIDIA unrolls any that steps by 1, and these have few trips.
fn own_bits() -> vec2u {
    let each = trips(0, grid.mask_words, team_size());
    return 32 * min(member() * each + vec2u(0, each), vec2u(grid.mask_words));
}

// Those of this team's slice.
fn candidate_bits(word: u32) -> PerKind {
    let at = own_bands() * grid.mask_words + word;
    return coarse[at.x] & coarse[at.y] & slice_bits(slice_of(team()), word);
}

// Each team counts the candidates of one slice. Returns those in this member's words and in earlier ones.
fn count_candidates() -> PerKind {
    let has_slice = team() < SLICES_PER_GROUP;
    let bits = own_bits();
    var through = PerKind();
    if has_slice & (slice_of(team()) < grid.size.z) {
        for (var bit = bits.x; bit < bits.y; bit += 32) { through += countOneBits(candidate_bits(bit / 32)); }
    }
    var rounds = 0u;
    if team_ballot(any(through != PerKind())) != 0 {
        let lights = running_sum(through[POINT] | (through[SPOT] << 16));
        through = per_kind(lights & 0xFFFF, lights >> 16, through[KINDS - 1]);
        if KINDS > DECAL { through[KINDS - 1] = running_sum(through[KINDS - 1]); }
        rounds = sum_of(rounds_for(through));
    }
    if has_slice & (member() == team_size() - 1) {
        slice_candidates[team()] = through;
        slice_rounds[team()] = rounds;
    }
    return through;
}

// Lists the candidates of this team's slice, from round `first` on. `through` is what counting returned.
fn list_candidates(first: u32, through: PerKind) {
    let own = team();
    let candidates = slice_candidates[own];
    let rounds = rounds_for(candidates);
    let firsts = per_kind(0, rounds[POINT], rounds[POINT] + rounds[SPOT]);
    if member() == 0 { first_rounds[own] = first; }
    for (var turns = ROUNDS / team_size(); turns > 0; turns--) {
        let round = member() + (turns - 1) * team_size();
        let kind = select(u32(round >= firsts[SPOT]), DECAL, (KINDS > DECAL) & (round >= firsts[KINDS - 1]));
        let left = candidates - (round - firsts) * 32;
        let count = select(select(left[KINDS - 1], left[SPOT], kind == SPOT), left[POINT], kind == POINT);
        if round < sum_of(rounds) { round_labels[first + round] = label_for(own, kind, min(count, 32)); }
    }
    // From the top down, since the highest bit is the quicker to find. The kinds fill each other's waits.
    var places = (first + firsts) * 32 + through;
    let range = own_bits();
    for (var end = range.y; end > range.x; end -= 32) {
        var bits = candidate_bits(end / 32 - 1);
        while any(bits != PerKind()) {
            let highest = firstLeadingBit(bits);
            for (var kind = 0u; kind < KINDS; kind++) {
                if bits[kind] != 0 {
                    places[kind]--;
                    pool[places[kind]] = end - 32 + highest[kind];
                }
            }
            bits &= ~(PerKind(1) << highest);
        }
    }
}
