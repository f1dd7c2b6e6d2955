// The parameters of the radix sorts that use many workgroups. The count has a uniform block to itself, so that
// an earlier dispatch can write it once for all the dispatches of a sort.
layout(binding = 0) uniform Size { uint count; } size;
// Which digit a dispatch sorts by, from 0 for the lowest.
layout(binding = 1) uniform Stage { uint index; } stage;
