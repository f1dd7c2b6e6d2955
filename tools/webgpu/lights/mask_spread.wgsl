// M1-spread, second of two: every block goes cell by cell, as a crowded one does in `mask_cells`.
// A workgroup takes one block of one slice. Needs full subgroups, of any size from 4.
enable subgroups;
// Every branch around a subgroup operation is the same for a whole team, which the compiler cannot prove.
diagnostic(off, subgroup_uniformity);
#import "mask_crowd.wgsl"

@compute @workgroup_size(THREADS)
fn main(builtins: Thread) {
    thread = builtins;
    fill_crowded(thread.group.z);
}
