//! The tables and sentences on NVIDIA's machine code.

use serde_json::{Value, json};

use crate::common::Expect;
use crate::report;

/// A shader with 40 integer instructions, 5 loads from buffers, and this many spills.
fn shader(name: &str, spills: u64) -> Value {
    let mut accesses = vec![
        json!({ "memory": "global", "direction": "load", "bytes": 4, "count": 3 }),
        json!({ "memory": "global", "direction": "load", "bytes": 16, "count": 2 }),
    ];
    let mut classes = json!({ "integer": 40, "global": 5 });
    if spills > 0 {
        accesses.push(json!({ "memory": "local", "direction": "store", "bytes": 4, "count": spills + 1 }));
        classes["local"] = json!(spills + 1);
    }
    json!({
        "name": name, "entry": "main", "compiler": "shaderc", "target": "H100", "stage": "compute",
        "registers": 64, "scratch_bytes": 4 * spills, "machine_code": format!("STL [{spills:#x}], R9 ;"),
        "instruction_mix": { "architecture": "SM90", "classes": classes, "accesses": accesses, "spills": spills },
    })
}

fn page(command: &str, shaders: &[Value], compared: Value) -> String {
    let record = json!({
        "format": 2, "command": command, "date": "2026-01-01T00:00:00Z", "pipelines": shaders, "compared": compared,
    });
    let folder = tempfile::tempdir().unwrap();
    report(folder.path(), &[("run.json", record)], "page.md").exits(0);
    std::fs::read_to_string(folder.path().join("page.md")).unwrap()
}

#[test]
fn the_mix_the_widths_and_the_spills_are_shown() {
    let shaders = [shader("lean.comp", 0), shader("heavy.comp", 7)];
    for command in ["stats", "explain"] {
        let page = page(command, &shaders, json!([]));
        for row in [
            "| heavy.comp | 53 | 40 | 5 | 8 |",
            "| heavy.comp | 3 × 4 B, 2 × 16 B | 8 × 4 B |",
            "| heavy.comp | 7 | 1 | 28 | 0 |",
        ] {
            assert!(page.contains(row), "{row}\n{page}");
        }
    }

    let page = page("explain", &shaders, json!([]));
    let finding =
        "The worst of 2 is heavy.comp on H100, which has 53 instructions, with 7 that seem to spill and 1 on";
    assert!(page.contains(finding), "{page}");
}

#[test]
fn two_versions_are_compared_by_their_code() {
    let changed = page("explain", &[shader("old.comp", 7), shader("new.comp", 0)], json!([[0, 1]]));
    assert!(changed.contains("go from 53 to 45, and those that spill from 7 to 0."), "{changed}");
    let same = page("explain", &[shader("old.comp", 7), shader("new.comp", 7)], json!([[0, 1]]));
    assert!(same.contains("Both shaders have the same machine code."), "{same}");
}

#[test]
fn lowering_says_which_instructions_a_guard_adds() {
    let build = |compiler: &str, classes: Value, instructions: u64| {
        let mut row = shader("blur.wgsl", 0);
        row["instructions"] = json!(instructions);
        row["instruction_mix"]["classes"] = classes;
        let counts = json!({
            "instructions": 90, "clamps": 0, "loops": 1, "loop_guards": 1, "zeroed_shared_bytes": 0,
            "zeroed_private_arrays": 0, "division_guards": 0, "atomics": 0,
        });
        json!({ "compiler": compiler, "compiler_options": "", "counts": counts, "pipelines": [row] })
    };
    let kernel = json!({
        "name": "blur.wgsl",
        "threads": 64,
        "builds": [
            build("tint", json!({ "integer": 46, "global": 5, "control": 3 }), 54),
            build("tint-no-loops", json!({ "integer": 40, "global": 5, "move": 1, "control": 1 }), 47),
        ],
        "guard_totals": [{ "kind": "loop", "count": 1, "executions": 640, "added_instructions": { "H100": 7 } }],
    });
    let record = json!({
        "format": 2, "command": "lowering", "date": "2026-01-01T00:00:00Z", "robust_buffer_access": true,
        "kernels": [kernel],
    });
    let folder = tempfile::tempdir().unwrap();
    report(folder.path(), &[("run.json", record)], "page.md").exits(0);
    let page = std::fs::read_to_string(folder.path().join("page.md")).unwrap();
    let row = r"| blur.wgsl | loop | 1 | 640 | 10.0 | \+7 | \+6 integer, +2 control, -1 move | 54 |";
    assert!(page.contains(row), "{page}");
}
