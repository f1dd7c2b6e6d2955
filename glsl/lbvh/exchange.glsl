// Passes boxes between the threads of a workgroup through shared memory. The kernel must declare THREADS, and
// SLOTS, which is the number of boxes that `corners` holds, at 24 bytes each.

shared float corners[6][SLOTS];

void publish(uint slot, Box box) {
    [[unroll]] for (uint axis = 0; axis < 3; axis++) {
        corners[axis][slot] = box.low[axis];
        corners[axis + 3][slot] = box.high[axis];
    }
}

Box published(uint slot) {
    vec3 low = vec3(corners[0][slot], corners[1][slot], corners[2][slot]);
    vec3 high = vec3(corners[3][slot], corners[4][slot], corners[5][slot]);
    return Box(low, NONE, high);
}

// Returns the union of all the threads' boxes. Each step unites four boxes, so THREADS must be a power of 4.
Box unite_group(Box box) {
    uint thread = gl_LocalInvocationIndex;
    publish(thread, box);
    barrier();
    [[unroll]] for (uint width = THREADS / 4; width > 0; width /= 4) {
        if (thread < width) {
            [[unroll]] for (uint way = 1; way < 4; way++) {
                box = unite(box, published(thread + way * width));
            }
            publish(thread, box);
        }
        barrier();
    }
    return published(0);
}
