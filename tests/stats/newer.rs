//! Modules that ask for more than vkarms, or the device, knows.

use serde_json::json;

use crate::common::Expect;
use crate::{Folder, only};

#[test]
fn what_is_newer_than_the_grammar_goes_to_the_driver() {
    let source = r#"#version 450
        #extension GL_EXT_shader_explicit_arithmetic_types_float16 : require
        #extension GL_EXT_spirv_intrinsics : require
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer Given { f16vec2 given[]; };
        layout(binding = 1) buffer Sums { float sums[]; };
        spirv_instruction(extensions = ["SPV_VALVE_mixed_float_dot_product"], capabilities = [6912], id = 6916)
        float dot_and_add(f16vec2 a, f16vec2 b, float sum);
        void main() { uint i = gl_GlobalInvocationID.x; sums[i] = dot_and_add(given[i], given[i + 1], sums[i]); }"#;
    let folder = Folder::with(&[("dot.comp", source)]);
    let record = folder.vkarms("stats dot.comp --target gfx1100 --json").exits(0).json();
    let row = only(&record, "pipelines", &[]);
    assert!(
        row["registers"].as_u64() > Some(0) && row["notes"].to_string().contains("newer than vkarms"),
        "{row}"
    );
}

#[test]
fn a_matrix_shape_that_the_device_lacks_is_named_with_its_constants() {
    let source = "#version 450
        #extension GL_KHR_cooperative_matrix : require
        #extension GL_KHR_memory_scope_semantics : require
        layout(local_size_x = 64) in;
        layout(constant_id = 0) const uint ROWS = 4;
        layout(binding = 0) buffer Sums { float sums[]; };
        #define MATRIX coopmat<float, gl_ScopeSubgroup, ROWS, 16, gl_MatrixUseAccumulator>
        void main() { MATRIX ones = MATRIX(1); coopMatStore(ones, sums, 0, 16, gl_CooperativeMatrixLayoutRowMajor); }";
    let folder = Folder::with(&[("tile.comp", source)]);
    let stats = "stats tile.comp --target gfx1100 --json";
    let record = folder.vkarms(stats).exits(2).json();
    only(&record, "errors", &[("message", "matrix of 4x16"), ("message", "16x16x16"), ("message", "ROWS=4")]);
    assert_eq!(folder.vkarms(stats).args(["--spec", "ROWS=16"]).exits(0).json()["errors"], json!([]));
}
