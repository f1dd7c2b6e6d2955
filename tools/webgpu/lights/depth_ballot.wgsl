// Z2: writes Format B's tile masks, `tiles`, from the depth-sorted lights in `ranked`. A workgroup takes one
// tile and 64 lights, and each thread tests one light. If subgroups are full and have at least 32 lanes, a
// ballot gives the mask's words directly. Otherwise the threads assemble the words in workgroup memory.
//
// Needs subgroup ballot, at any subgroup size.
enable subgroups;
#import "ranked.wgsl"

const THREADS = 64u;

@group(0) @binding(10) var<storage, read_write> tiles: array<u32>;
@group(0) @binding(11) var<storage> ranked: array<Ranked>;

var<workgroup> gathered: array<atomic<u32>, THREADS / 32>;

fn sets_bit(rank: u32, tile: vec2u) -> bool {
    if rank >= sorted.count { return false; }
    let light = ranked[rank];
    let in_box = all(tile >= unpack_corner(light.box.x).xy) && all(tile <= unpack_corner(light.box.y).xy);
    return in_box && reaches_tile(light, tile);
}

@compute @workgroup_size(THREADS)
fn main(
    @builtin(workgroup_id) group: vec3u,
    @builtin(local_invocation_index) local_index: u32,
    @builtin(subgroup_id) subgroup: u32,
    @builtin(num_subgroups) subgroup_count: u32,
    @builtin(subgroup_size) width: u32,
    @builtin(subgroup_invocation_id) lane: u32,
) {
    let tile = group.yz;
    let whole_words = width >= 32 && subgroup_count * width == THREADS;
    // A ballot's bits are in lane order, which need not follow the invocation index. So when the ballot is
    // used, the lane chooses the light.
    let thread = select(local_index, subgroup * width + lane, whole_words);
    let rank = group.x * THREADS + thread;
    let is_set = sets_bit(rank, tile);

    var word: u32;
    if whole_words {
        let ballot = subgroupBallot(is_set);
        word = select(ballot.y, ballot.x, lane < 32);
    } else {
        if thread % 32 == 0 { atomicStore(&gathered[thread / 32], 0); }
        workgroupBarrier();
        if is_set { atomicOr(&gathered[thread / 32], 1u << (thread % 32)); }
        workgroupBarrier();
        word = atomicLoad(&gathered[thread / 32]);
    }
    let words = (sorted.count + 31) / 32;
    if thread % 32 == 0 && rank < sorted.count {
        tiles[cell_index(vec3u(tile, 0)) * words + rank / 32] = word;
    }
}
