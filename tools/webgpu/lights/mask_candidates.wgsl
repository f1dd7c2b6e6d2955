// Part of M1's mask_cells: counts and lists the candidates of each of the workgroup's slices.
//
// A *candidate* is a light or decal whose bit is set in the slice, in at least one of the block's columns and
// in at least one of its rows. Such bits are sparse in the masks, so they are compacted into the pool, in
// order. The pool is divided into *rounds* of 32 entries. A round holds up to 32 candidates, all of one kind
// and one slice.
#import "mask_block.wgsl"

// The number of rounds that the pool holds.
const POOL_ROUNDS = POOL_SIZE / 32;

// For each of the workgroup's slices: its number of candidates of each kind, the number of rounds that they
// need, and the index of its first round in the pool.
var<workgroup> slice_candidates: array<PerKind, OWN_SLICES>;
var<workgroup> slice_rounds: array<u32, OWN_SLICES>;
var<workgroup> first_rounds: array<u32, OWN_SLICES>;
// For each round: a `Round`, packed with one byte per field.
var<workgroup> round_labels: array<u32, POOL_ROUNDS>;

struct Round {
    // The round's slice, as an index among the workgroup's slices.
    own: u32,
    kind: u32,
    // The number of candidates, from 1 to 32.
    count: u32,
    // The team works on the round in groups of 2^power members, with one candidate per member. Each group takes
    // different columns of the block, so a short round does not leave most of the team idle.
    power: u32,
}

fn round_at(index: u32) -> Round {
    let label = round_labels[index];
    return Round(label & 255, (label >> 8) & 255, (label >> 16) & 255, label >> 24);
}

// Packs a `Round`. Its groups are a quarter or a half of the team if the candidates fit in that, and otherwise
// the whole team. There are never more groups than the block has columns.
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

// The index of this thread's squad. Squad i takes the workgroup's slice i.
fn squad() -> u32 {
    if squad_size() == team_size() { return team(); }
    return (team() * team_size() + member()) / WIDEST_SQUAD;
}

// This thread's index in its squad.
fn squad_member() -> u32 {
    return select(member() % WIDEST_SQUAD, member(), squad_size() == team_size());
}

// An inclusive prefix sum over the squad.
fn squad_sum(value: u32) -> u32 {
    return sum_in_run(value, squad_member(), squad_size());
}

// How many consecutive words of the masks each member of a squad takes.
fn words_each() -> u32 {
    return trips(0, grid.mask_words, squad_size());
}

// One word of the mask of candidates in this squad's slice, for every kind.
fn candidate_bits(word: u32) -> PerKind {
    let at = own_bands() * grid.mask_words + word;
    return coarse[at.x] & coarse[at.y] & slice_bits(slice_of(squad()), word);
}

// For each kind, the range of positions that this thread's candidates have among all the candidates of the
// slice.
struct Places {
    first: PerKind,
    end: PerKind,
}

// Each squad counts the candidates of its slice, and fills in `slice_candidates` and `slice_rounds`.
fn count_candidates() -> Places {
    let has_slice = squad() < OWN_SLICES;
    var counts = PerKind();
    if has_slice & (slice_of(squad()) < grid.size.z) {
        // Once the count exceeds the pool, the slice is crowded and its exact count does not matter. This
        // second exit also stops NVIDIA's compiler from unrolling a loop that usually runs only once or twice.
        let end = min((squad_member() + 1) * words_each(), grid.mask_words);
        for (var word = squad_member() * words_each(); (word < end) & (counts[POINT] <= POOL_SIZE); word++) {
            counts += countOneBits(candidate_bits(word));
        }
    }
    var through = counts;
    var rounds = 0u;
    if team_ballot(any(counts != PerKind())) != 0 {
        // One prefix sum serves both points and spots, with 16 bits for each.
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

// Puts the candidates of this squad's slice in the pool, starting at round `first`, and labels those rounds.
// The rounds of points come first, then those of spots, and then those of decals.
fn list_candidates(first: u32, places: Places) {
    let own = squad();
    let candidates = slice_candidates[own];
    let rounds = rounds_for(candidates);
    let firsts = per_kind(0, rounds[POINT], rounds[POINT] + rounds[SPOT]);
    if squad_member() == 0 { first_rounds[own] = first; }
    for (var turns = POOL_ROUNDS / squad_size(); turns > 0; turns--) {
        let round = squad_member() + (turns - 1) * squad_size();
        let kind = select(u32(round >= firsts[SPOT]), DECAL, (KINDS > DECAL) & (round >= firsts[KINDS - 1]));
        let left = candidates - (round - firsts) * 32;
        let count = select(select(left[KINDS - 1], left[SPOT], kind == SPOT), left[POINT], kind == POINT);
        if round < sum_of(rounds) {
            round_labels[first + round] = label_for(own, kind, min(count, 32));
        }
    }
    var at = (first + firsts) * 32 + places.first;
    let end = (first + firsts) * 32 + places.end;
    for (var word = squad_member() * words_each(); any(at != end); word++) {
        // Each iteration takes the lowest set bit of every kind. The kinds are independent, so their latencies
        // overlap.
        for (var bits = candidate_bits(word); any(bits != PerKind()); bits &= bits - 1) {
            // This is firstTrailingBit(bits), for which Tint would emit about twenty instructions.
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
