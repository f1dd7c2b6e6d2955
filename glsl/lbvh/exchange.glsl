// Passes boxes between the THREADS threads of a workgroup, through SLOTS slots of 24 bytes.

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

// The union of every thread's box. It folds four ways a step, so THREADS is a power of 4.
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
