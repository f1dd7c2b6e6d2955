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

// The neighbouring words that this member takes: the first, and the one after the last.
fn own_words() -> vec2u {
    let each = trips(0, mask_words(), team_size());
    return min(member() * each + vec2u(0, each), vec2u(mask_words()));
}

// Those of this team's slice.
fn candidate_bits(word: u32) -> PerKind {
    let at = own_bands() * mask_words() + word;
    return coarse[at.x] & coarse[at.y] & slice_bits(slice_of(team()), word);
}

// Each team counts the candidates of one slice. Returns those in this member's words and in earlier ones.
fn count_candidates() -> PerKind {
    let has_slice = team() < SLICES_PER_GROUP;
    let words = select(vec2u(), own_words(), has_slice & (slice_of(team()) < grid.size.z));
    var counts = PerKind();
    for (var left = words.y - words.x; left > 0; left--) { counts += countOneBits(candidate_bits(words.y - left)); }
    let lights = running_sum(counts[POINT] | (counts[SPOT] << 16));
    var through = per_kind(lights & 0xFFFF, lights >> 16, 0);
    if KINDS > DECAL { through[KINDS - 1] = running_sum(counts[KINDS - 1]); }
    if has_slice & (member() == team_size() - 1) {
        slice_candidates[team()] = through;
        slice_rounds[team()] = sum_of(rounds_for(through));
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
    let words = own_words();
    for (var left = words.y - words.x; left > 0; left--) {
        let word = words.x + left - 1;
        var bits = candidate_bits(word);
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
