#version 450
// Dual-source blending, shaded for each sample of each view.
#extension GL_EXT_multiview : require
layout(location = 0) sample in vec4 tint;
layout(location = 0, index = 0) out vec4 colour;
layout(location = 0, index = 1) out vec4 coverage;

void main() {
    colour = tint * gl_SampleID;
    coverage = sin(tint + gl_ViewIndex);
}
