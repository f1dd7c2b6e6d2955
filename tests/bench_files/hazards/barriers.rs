//! Barriers that only some threads reach, and branches that only look as if they led to one.

use super::{GLSL, HLSL, WGSL};

#[test]
fn every_way_to_miss_a_barrier_is_found() {
    GLSL.finds(&[
        "y[i] = 0;\n if (t < 8) barrier(); // barrier",
        "y[i] = 0; if (t >= 8) return;\n barrier(); // barrier",
        "y[i] = 0;\n if (t < 32) barrier(); // barrier\n else barrier();",
        "y[i] = 0;\n for (uint k = t; k < 100; k += 64) barrier(); // barrier",
        "y[i] = 0; for (uint k = 0; k < 4; k++) { if (k == t) break;\n barrier(); } // barrier",
        "y[i] = 0; for (uint k = 0; k < 4; k++) { if (k == t) continue;\n barrier(); } // barrier",
        "y[i] = 0; switch (t / 16) { case 0: case 1: case 3: break;\n case 2: barrier(); } // barrier",
        "void wait() {\n barrier(); // barrier\n } --- y[i] = 0; if (x[i] % 2 == 0) wait();",
        "y[i] = 0; if (t < 32) { if (t == 3) return; }\n barrier(); // barrier",
        "y[i] = 0; for (uint k = t; k < 100; k += 64) { if (k == 70) return; }\n barrier(); // barrier",
        // With the barrier skipped, this would never end.
        "y[i] = 0; s[0] = 0; barrier();\n if (t < 8) { while (s[0] == 0) barrier(); } // barrier",
    ]);
    WGSL.finds(&["y[i] = 0; if t >= 8 { return; }\n workgroupBarrier(); // barrier"]);
    HLSL.finds(&["y[i] = 0; if (t >= 8) return;\n GroupMemoryBarrierWithGroupSync(); // barrier"]);
}

#[test]
fn threads_that_part_and_meet_again_are_right() {
    GLSL.finds(&[
        "y[i] = 0; if (w == 1) return; barrier();",
        "y[i] = 0; if (t < 8) { if (x.length() == 1) barrier(); } barrier();",
        "y[i] = 0; if (t >= 8) return; if (x.length() == 1) barrier();",
        "y[i] = 0; if (t < 32) { if (x.length() == 1) return; } barrier(); barrier();",
        "y[i] = 0; for (uint k = t; k < 100; k += 64) { if (k == 1000) return; } barrier();",
        "y[i] = 0; for (uint k = 0; k < 4; k++) { if (k == t) break; if (k == 9) return; } barrier();",
        "y[i] = 0; for (uint k = 0; k < 4; k++) { barrier(); if (k == t) continue; y[i] = 0; }",
        "y[i] = 0; switch (w) { case 0: barrier(); break; case 1: barrier(); default: barrier(); }",
        "uint f(uint t) { barrier(); if (t < 8) return 1; return 2; } --- y[i] = f(t); y[i] = f(t + 1);",
        "if (t == 0) s[0] = x[i] % 5; barrier(); y[i] = 0; for (uint k = 0; k < s[0]; k++) barrier();",
    ]);
}

#[test]
fn a_kernel_that_fills_workgroup_memory_is_checked_too() {
    let full = "shared uint all[8192]; --- all[t] = t; y[i] = 0;";
    GLSL.finds(&[
        &format!("{full} for (uint k = 0; k < w; k++) barrier();"),
        &format!("{full}\n for (uint k = 0; k < t; k++) barrier(); // barrier"),
    ]);
}
