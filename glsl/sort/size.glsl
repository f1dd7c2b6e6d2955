// What the radix sorts of many workgroups are told. The count has a block to itself, so that an
// earlier dispatch can write it once for all of theirs.
layout(binding = 0) uniform Size { uint count; } size;
// Which digit a dispatch sorts by, from 0 for the lowest.
layout(binding = 1) uniform Stage { uint index; } stage;
