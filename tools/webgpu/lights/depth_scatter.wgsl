// Z1: fills Format B's `bins` and `tiles` from the depth-sorted lights in `ranked`. Each workgroup takes one
// light. With atomics, its threads add the light's rank to the range of every bin that the light touches, and
// set the light's bit in every tile that the light reaches. Needs no optional feature.
//
// BINS_ONLY fills only the bins, and leaves the tiles to Z2's depth_ballot. FIRST_TILE=1 is wrong on purpose:
// it skips each light's first tile.
#import "ranked.wgsl"

#ifndef FIRST_TILE
#define FIRST_TILE 0
#endif

const THREADS = 64u;

struct Bin {
    least: atomic<u32>,
    greatest: atomic<u32>,
}

@group(0) @binding(9) var<storage, read_write> bins: array<Bin, BINS>;
#ifndef BINS_ONLY
@group(0) @binding(10) var<storage, read_write> tiles: array<atomic<u32>>;
#endif
@group(0) @binding(11) var<storage> ranked: array<Ranked>;

@compute @workgroup_size(THREADS)
fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) thread: u32) {
    let rank = group.x;
    if rank >= sorted.count { return; }
    let light = ranked[rank];
    for (var bin = (light.bins & 0xFFFF) + thread; bin < (light.bins >> 16); bin += THREADS) {
        atomicMin(&bins[bin].least, rank);
        atomicMax(&bins[bin].greatest, rank);
    }
#ifndef BINS_ONLY
    let words = (sorted.count + 31) / 32;
    let size = box_size(light.box).xy;
    for (var place = FIRST_TILE + thread; place < size.x * size.y; place += THREADS) {
        let tile = unpack_corner(light.box.x).xy + vec2u(place % size.x, place / size.x);
        if reaches_tile(light, tile) {
            atomicOr(&tiles[cell_index(vec3u(tile, 0)) * words + rank / 32], 1u << (rank % 32));
        }
    }
#endif
}
