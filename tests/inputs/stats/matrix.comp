#version 460
// One product of cooperative matrices, in the shape that RDNA3, RDNA4 and NVIDIA all have.
#extension GL_KHR_cooperative_matrix : require
#extension GL_KHR_memory_scope_semantics : require
#extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
layout(local_size_x = 64) in;
layout(binding = 0) readonly buffer Factors { float16_t factors[]; };
layout(binding = 1) writeonly buffer Product { float product[]; };

void main() {
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseA> a;
    coopmat<float16_t, gl_ScopeSubgroup, 16, 16, gl_MatrixUseB> b;
    coopMatLoad(a, factors, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopMatLoad(b, factors, 256, 16, gl_CooperativeMatrixLayoutRowMajor);
    coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator> sum =
        coopmat<float, gl_ScopeSubgroup, 16, 16, gl_MatrixUseAccumulator>(0.0);
    coopMatStore(coopMatMulAdd(a, b, sum), product, 0, 16, gl_CooperativeMatrixLayoutRowMajor);
}
