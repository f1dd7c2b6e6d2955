//! Races, stray accesses, bad barriers and uninitialised memory: each is found on its line, and right kernels have none.

mod barriers;
mod memory;
mod mutants;
mod planted;
mod races;
mod reporting;

use std::collections::BTreeSet;

use serde_json::Value;

use super::Project;

const KINDS: [&str; 5] = ["race", "bounds", "barrier", "uninitialised", "note"];

/// What stands before and after the body of `main`. `t` is the thread, `w` the workgroup, and `i` counts through both.
pub struct Language {
    ending: &'static str,
    head: &'static str,
    main: &'static str,
}

pub const GLSL: Language = Language {
    ending: "comp",
    head: "#version 450
        #extension GL_KHR_shader_subgroup_ballot : require
        #extension GL_KHR_memory_scope_semantics : require
        #extension GL_EXT_shader_explicit_arithmetic_types : require
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer X { uint x[]; };
        layout(binding = 1) buffer Y { uint y[]; };
        layout(binding = 2) coherent buffer Z { uint z[]; };
        shared uint s[64];",
    main: "void main() { uint t = gl_LocalInvocationIndex, w = gl_WorkGroupID.x, i = w * 64 + t;",
};

pub const WGSL: Language = Language {
    ending: "wgsl",
    head: "@group(0) @binding(0) var<storage> x: array<u32>;
        @group(0) @binding(1) var<storage, read_write> y: array<u32>;
        @group(0) @binding(2) var<storage, read_write> z: array<u32>;
        var<workgroup> s: array<u32, 64>;",
    main: "@compute @workgroup_size(64)
        fn main(@builtin(local_invocation_index) t: u32, @builtin(workgroup_id) id: vec3u) { let w = id.x; let i = w * 64 + t;",
};

pub const HLSL: Language = Language {
    ending: "hlsl",
    head: "[[vk::binding(0)]] StructuredBuffer<uint> x;
        [[vk::binding(1)]] RWStructuredBuffer<uint> y;
        [[vk::binding(2)]] RWStructuredBuffer<uint> z;
        groupshared uint s[64];",
    main: "[numthreads(64, 1, 1)] void main(uint t : SV_GroupIndex, uint3 id : SV_GroupID) { uint w = id.x, i = w * 64 + t;",
};

impl Language {
    /// A kernel is the body of `main`. Declarations may come first, and end in `---`.
    pub fn source(&self, kernel: &str) -> String {
        let (declarations, body) = kernel.split_once("---").unwrap_or(("", kernel));
        format!("{}\n{declarations}\n{}\n{body}\n}}\n", self.head, self.main)
    }

    /// A bench file with an arm for each kernel. `x` is random, `y` is the output and `z` starts as zero.
    pub(super) fn project(&self, kernels: &[&str], groups: u32) -> Project {
        let count = 64 * groups;
        let mut bench = format!(
            "[buffers]\nx = {{ type = 'u32', count = {count}, fill = 'random' }}\n\
             y = {{ type = 'u32', count = {count}, output = true, expect = 0 }}\n\
             z = {{ type = 'u32', count = {count}, fill = 'zero' }}\n"
        );
        let project = Project::new(&[]);
        for (index, kernel) in kernels.iter().enumerate() {
            let file = format!("k{index}.{}", self.ending);
            project.write(&file, self.source(kernel));
            bench += &format!(
                "[[arm]]\nname = 'k{index}'\npass = [{{ shader = '{file}', bind = ['x', 'y', 'z'], groups = {groups} }}]\n"
            );
        }
        project.write("bench.toml", bench);
        project
    }

    /// Each kernel must have just the hazards that its lines name in comments, such as `// race`.
    #[track_caller]
    fn finds(&self, kernels: &[&str]) {
        self.finds_with("", 4, kernels);
    }

    #[track_caller]
    fn finds_with(&self, flags: &str, groups: u32, kernels: &[&str]) {
        let results = results(&self.project(kernels, groups), flags);
        assert_eq!(results.len(), kernels.len());
        for (kernel, result) in kernels.iter().zip(&results) {
            assert_as_marked(&self.source(kernel), result);
        }
    }
}

/// Those of a run that had no errors, whatever its verdicts are.
#[track_caller]
fn results(project: &Project, flags: &str) -> Vec<Value> {
    let output = project.run(&format!("verify bench.toml --json {flags}")).output().unwrap();
    assert!(matches!(output.status.code(), Some(0 | 1)), "{}", String::from_utf8_lossy(&output.stderr));
    let record: Value = serde_json::from_slice(&output.stdout).unwrap();
    record["results"].as_array().unwrap().clone()
}

/// The kind and line of each of a result's hazards and notes. A race has two lines.
fn found(result: &Value) -> BTreeSet<(String, u64)> {
    let mut found = BTreeSet::new();
    for hazard in result["hazards"].as_array().unwrap() {
        let kind = hazard["kind"].as_str().unwrap();
        found.insert((kind.into(), hazard["line"].as_u64().unwrap()));
        found.extend((kind == "race").then(|| (kind.into(), hazard["other"]["line"].as_u64().unwrap())));
    }
    let notes = result["hazard_notes"].as_array().unwrap().iter();
    found.extend(notes.map(|note| ("note".into(), note["line"].as_u64().unwrap())));
    found
}

#[track_caller]
fn assert_as_marked(source: &str, result: &Value) {
    let mut marked = BTreeSet::new();
    for (number, line) in (1..).zip(source.lines()) {
        let words = line.split_once("//").map_or("", |(_, comment)| comment).split_whitespace();
        marked.extend(words.filter(|word| KINDS.contains(word)).map(|word| (word.to_owned(), number)));
    }
    assert_eq!(found(result), marked, "{source}\n{}", result["hazards"]);
    if marked.iter().any(|(kind, _)| kind != "note") {
        assert_eq!(result["verdict"], "wrong", "{source}");
    } else {
        assert_eq!(result["coverage"]["unchecked"], serde_json::json!([]), "{source}");
    }
}
