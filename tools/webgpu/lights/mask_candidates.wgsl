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
// By round: its slice, its kind and its number of candidates, a byte each.
var<workgroup> round_labels: array<u32, ROUNDS>;

struct Round {
    own: u32,
    kind: u32,
    count: u32,
}

fn round_at(index: u32) -> Round {
    let label = round_labels[index];
    return Round(label & 255, (label >> 8) & 255, label >> 16);
}

fn rounds_for(candidates: PerKind) -> PerKind {
    return (candidates + 31) / 32;
}

// The members of a team take this many neighbouring words each.
fn words_each() -> u32 {
    return trips(0, mask_words(), team_size());
}

// Each team counts the candidates of one slice. Returns those in this member's words and in earlier ones.
fn count_candidates() -> PerKind {
    let own = team();
    var through = PerKind();
    if own >= SLICES_PER_GROUP { return through; }
    if slice_of(own) < grid.size.z {
        let lines = lines_of(UNION, UNION, slice_of(own));
        for (var left = words_each(); left > 0; left--) { through += countOneBits(common_bits(lines, member() * words_each() + left - 1)); }
        let lights = running_sum(through[POINT] | (through[SPOT] << 16));
        through = per_kind(lights & 0xFFFF, lights >> 16, through[KINDS - 1]);
        if KINDS > DECAL { through[KINDS - 1] = running_sum(through[KINDS - 1]); }
    }
    if member() == team_size() - 1 {
        slice_candidates[own] = through;
        slice_rounds[own] = sum_of(rounds_for(through));
    }
    return through;
}

// Lists the candidates of this team's slice, after those of the slices from `begin` on. `through` is what counting returned.
fn list_candidates(begin: u32, through: PerKind) {
    let own = team();
    var first = 0u;
    for (var other = 0u; other < SLICES_PER_GROUP; other++) { first += select(0, slice_rounds[other], other - begin < own - begin); }
    let candidates = slice_candidates[own];
    let rounds = rounds_for(candidates);
    let firsts = first + per_kind(0, rounds[POINT], rounds[POINT] + rounds[SPOT]);
    if member() == 0 { first_rounds[own] = first; }
    for (var kind = 0u; kind < KINDS; kind++) {
        for (var left = trips(member(), rounds[kind], team_size()); left > 0; left--) {
            let round = member() + (left - 1) * team_size();
            round_labels[firsts[kind] + round] = own | (kind << 8) | (min(candidates[kind] - round * 32, 32) << 16);
        }
    }
    // From the top down, since the highest bit is the quicker to find. The kinds fill each other's waits.
    var places = firsts * 32 + through;
    let lines = lines_of(UNION, UNION, slice_of(own));
    for (var left = words_each(); left > 0; left--) {
        let word = member() * words_each() + left - 1;
        var bits = common_bits(lines, word);
        let counts = countOneBits(bits);
        for (var bits_left = max(max(counts[POINT], counts[SPOT]), counts[KINDS - 1]); bits_left > 0; bits_left--) {
            let highest = firstLeadingBit(bits);
            for (var kind = 0u; kind < KINDS; kind++) {
                if bits[kind] != 0 {
                    places[kind]--;
                    pool[places[kind]] = word * 32 + highest[kind];
                }
            }
            bits &= ~(PerKind(1) << highest);
        }
    }
}
