// Passes boxes between the THREADS threads of a workgroup, through SLOTS slots of 24 bytes.

var<workgroup> corners: array<array<f32, SLOTS>, 6>;

fn publish(slot: u32, box: Box) {
    for (var axis = 0; axis < 3; axis++) {
        corners[axis][slot] = box.low[axis];
        corners[axis + 3][slot] = box.high[axis];
    }
}

fn published(slot: u32) -> Box {
    let low = vec3(corners[0][slot], corners[1][slot], corners[2][slot]);
    let high = vec3(corners[3][slot], corners[4][slot], corners[5][slot]);
    return Box(low, NONE, high);
}

// Returns the union of all the threads' boxes. Each step unites four boxes, so THREADS must be a power of 4.
fn unite_group(thread: u32, own: Box) -> Box {
    var box = own;
    publish(thread, box);
    workgroupBarrier();
    for (var width = THREADS / 4; width > 0; width /= 4) {
        if thread < width {
            for (var way = 1u; way < 4; way++) {
                box = unite(box, published(thread + way * width));
            }
            publish(thread, box);
        }
        workgroupBarrier();
    }
    return published(0);
}
