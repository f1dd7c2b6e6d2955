#version 450
// One thread zeroes the allocation counter of Format A's list, for the arms that have no prepass to do that.
layout(local_size_x = 1) in;

layout(binding = 0) writeonly buffer Counter { uint counter; };

void main() {
    counter = 0;
}
