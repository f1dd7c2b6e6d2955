#version 450
// The least that a dispatch can do: one thread adds 1 to one word. Its time is the fixed cost of a dispatch.
// Needs no optional feature.

layout(local_size_x = 1) in;
layout(binding = 0) buffer Counter { uint counter; };

void main() {
    counter += 1;
}
