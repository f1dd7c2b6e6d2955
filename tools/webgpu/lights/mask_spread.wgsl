// M1-spread, dispatch 2 of 2. It replaces mask_cells, with the same buffers, and treats every slice as crowded:
// a workgroup takes one block in one slice, and fills it cell by cell.
//
// Needs subgroup ballot and shuffles, and full subgroups, of any size from 4.
enable subgroups;
// Every branch around a subgroup operation is uniform within a team, but the compiler cannot prove that.
diagnostic(off, subgroup_uniformity);
#import "mask_crowd.wgsl"

@compute @workgroup_size(THREADS)
fn main(builtins: Thread) {
    thread = builtins;
    fill_crowded(thread.group.z);
}
