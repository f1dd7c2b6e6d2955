#version 450
// Clears the list's allocator, for arms that have no prepass to do it.
layout(local_size_x = 1) in;

layout(binding = 0) writeonly buffer Counter { uint counter; };

void main() {
    counter = 0;
}
