#version 450
// A stage that is skipped.
layout(points) in;
layout(points, max_vertices = 1) out;

void main() { EmitVertex(); }
