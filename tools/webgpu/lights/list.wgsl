// Format A's list, for kernels that write it.
#import "format_a.wgsl"

struct List {
    // The allocation counter. It keeps counting past the end of the list, so that the host can tell how much
    // room was needed.
    allocated: atomic<u32>,
    entries: array<u32>,
}

@group(0) @binding(7) var<storage, read_write> list: List;

fn store_entry(index: u32, id: u32) {
    if index < arrayLength(&list.entries) { list.entries[index] = id; }
}
