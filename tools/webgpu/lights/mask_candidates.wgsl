// M1: the lights that a block has to consider in each slice, in order.
//
// These *candidates* are in some column of the block, some row of it and the slice. They are sparse
// in the masks, so they are listed in *rounds*: 32 at most, all of one kind and one slice.
#import "mask_block.wgsl"

// The rounds that the pool holds.
const ROUNDS = POOL / 32;

// By slice: its candidates, the rounds that they need, and the first of those.
var<workgroup> slice_candidates: array<PerKind, OWN_SLICES>;
var<workgroup> slice_rounds: array<u32, OWN_SLICES>;
var<workgroup> first_rounds: array<u32, OWN_SLICES>;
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

// The least power that holds them, but no less than leaves a member for each column.
fn label_for(own: u32, kind: u32, count: u32) -> u32 {
    let halvings = u32(count <= team_size() / 2) + u32(count <= team_size() / BAND);
    return own | (kind << 8) | (count << 16) | ((countOneBits(team_size() - 1) - halvings) << 24);
}

fn rounds_for(candidates: PerKind) -> PerKind {
    return (candidates + 31) / 32;
}

fn squad_size() -> u32 {
    return min(team_size(), WIDEST_SQUAD);
}

// This thread's squad, which is the number of its slice among the workgroup's, and its place in that squad.
fn squad() -> u32 {
    if squad_size() == team_size() { return team(); }
    return (team() * team_size() + member()) / WIDEST_SQUAD;
}

fn squad_member() -> u32 {
    return select(member() % WIDEST_SQUAD, member(), squad_size() == team_size());
}

fn squad_sum(value: u32) -> u32 {
    return sum_in_run(value, squad_member(), squad_size());
}

// The members of a squad take this many neighbouring words each.
fn words_each() -> u32 {
    return trips(0, grid.mask_words, squad_size());
}

// Those of this squad's slice.
fn candidate_bits(word: u32) -> PerKind {
    let at = own_bands() * grid.mask_words + word;
    return coarse[at.x] & coarse[at.y] & slice_bits(slice_of(squad()), word);
}

// The places of a member's candidates among those of their slice and kind.
struct Places {
    first: PerKind,
    end: PerKind,
}

// Each squad counts the candidates of one slice.
fn count_candidates() -> Places {
    let has_slice = squad() < OWN_SLICES;
    var counts = PerKind();
    if has_slice & (slice_of(squad()) < grid.size.z) {
        // Past the pool's size more tell nothing. That exit also keeps NVIDIA from unrolling a loop of one or two trips.
        let end = min((squad_member() + 1) * words_each(), grid.mask_words);
        for (var word = squad_member() * words_each(); (word < end) & (counts[POINT] <= POOL); word++) {
            counts += countOneBits(candidate_bits(word));
        }
    }
    var through = counts;
    var rounds = 0u;
    if team_ballot(any(counts != PerKind())) != 0 {
        let lights = squad_sum(counts[POINT] | (counts[SPOT] << 16));
        through = per_kind(lights & 0xFFFF, lights >> 16, 0);
        if KINDS > DECAL { through[KINDS - 1] = squad_sum(counts[KINDS - 1]); }
        rounds = sum_of(rounds_for(through));
    }
    if has_slice & (squad_member() == squad_size() - 1) {
        slice_candidates[squad()] = through;
        slice_rounds[squad()] = rounds;
    }
    return Places(through - counts, through);
}

// Lists the candidates of this squad's slice, from round `first` on.
fn list_candidates(first: u32, places: Places) {
    let own = squad();
    let candidates = slice_candidates[own];
    let rounds = rounds_for(candidates);
    let firsts = per_kind(0, rounds[POINT], rounds[POINT] + rounds[SPOT]);
    if squad_member() == 0 { first_rounds[own] = first; }
    for (var turns = ROUNDS / squad_size(); turns > 0; turns--) {
        let round = squad_member() + (turns - 1) * squad_size();
        let kind = select(u32(round >= firsts[SPOT]), DECAL, (KINDS > DECAL) & (round >= firsts[KINDS - 1]));
        let left = candidates - (round - firsts) * 32;
        let count = select(select(left[KINDS - 1], left[SPOT], kind == SPOT), left[POINT], kind == POINT);
        if round < sum_of(rounds) { round_labels[first + round] = label_for(own, kind, min(count, 32)); }
    }
    var at = (first + firsts) * 32 + places.first;
    let end = (first + firsts) * 32 + places.end;
    for (var word = squad_member() * words_each(); any(at != end); word++) {
        // The kinds fill each other's waits.
        for (var bits = candidate_bits(word); any(bits != PerKind()); bits &= bits - 1) {
            // Tint makes twenty instructions of firstTrailingBit.
            let lowest = countOneBits((bits - 1) & ~bits);
            for (var kind = 0u; kind < KINDS; kind++) {
                if bits[kind] != 0 {
                    pool[at[kind]] = word * 32 + lowest[kind];
                    at[kind]++;
                }
            }
        }
    }
}
