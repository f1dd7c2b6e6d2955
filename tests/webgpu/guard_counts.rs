//! How often `lowering` says that Tint's guards run, against figures that follow from the source.

use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::{bench_file, list};

/// One workgroup of 64 threads. Thread t makes t iterations, so there are 0 + 1 + … + 63 = 2,016 in all.
const TRIANGLE: &str = "@group(0) @binding(0) var<storage, read> values: array<u32>;
@group(0) @binding(1) var<storage, read_write> sums: array<u32>;
var<workgroup> tile: array<u32, 64>;

fn pick(index: u32) -> u32 {
    return tile[index];
}

@compute @workgroup_size(64)
fn main(@builtin(local_invocation_index) thread: u32) {
    tile[thread] = values[thread] & 63u;
    workgroupBarrier();
    var sum = 0u;
    for (var i = 0u; i < thread; i++) {
        sum += pick(i);
    }
    if thread < 10u {
        sum += pick(thread) / (values[0] | 1u);
    }
    if min(sum, thread) < 100u && thread < 5u && tile[tile[thread]] > 7u {
        sum++;
    }
    if thread > 64u + (values[1] & 1u) {
        sum += tile[tile[0]];
    }
    sums[thread] = sum;
}";

/// Each guard's line, kind and executions.
fn guards(kernel: &Value) -> Value {
    let facts = |guard: &Value| json!([guard["line"], guard["kind"], guard["executions"]]);
    list(&kernel["guards"]).iter().map(facts).collect()
}

fn total<'a>(kernel: &'a Value, kind: &str) -> &'a Value {
    list(&kernel["guard_totals"])
        .iter()
        .find(|total| total["kind"] == kind)
        .expect(kind)
}

#[test]
fn each_guard_runs_as_often_as_the_source_says() {
    let folder = tempfile::tempdir().unwrap();
    let page = folder.path().join("page.md");
    let mut command = vkarms("lowering --iterations 1 --target live,gfx1036 --json -o");
    let record = command.arg(&page).arg(bench_file(folder.path(), TRIANGLE)).exits(0).json();
    let kernel = &record["kernels"][0];

    assert_eq!(kernel["threads"], 64);
    let expected = json!([
        // `pick` is called in each iteration, and by ten more threads.
        [6, "clamp", 2016 + 10],
        // Each thread tests its counter once more than it iterates.
        [14, "loop", 2016 + 64],
        [18, "division", 10],
        // All threads run the author's `min`, and only five get as far as the clamp.
        [20, "clamp", 5],
        [24, "clamp", 0],
    ]);
    assert_eq!(guards(kernel), expected);

    for (kind, switch, executions) in [
        ("clamp", "bounds", 2031),
        ("loop", "loops", 2080),
        ("zeroing", "zeroing", 64),
        ("division", "division", 10),
    ] {
        let instructions = |compiler: &str| {
            let build = list(&kernel["builds"])
                .iter()
                .find(|build| build["compiler"] == compiler)
                .unwrap();
            build["pipelines"][1]["instructions"].as_i64().unwrap()
        };
        let added = instructions("tint") - instructions(&format!("tint-no-{switch}"));
        assert_eq!(total(kernel, kind)["executions"], executions, "{kind}");
        assert_eq!(total(kernel, kind)["added_instructions"], json!({ "gfx1036": added }), "{kind}");
    }

    let page = std::fs::read_to_string(page).unwrap();
    for phrase in ["what they add on gfx1036", "| loop | 1 | 2080 | 32.5 |", "| 1 loop guard | 2080 |"] {
        assert!(page.contains(phrase), "{phrase}\n{page}");
    }
}

#[test]
fn a_kernel_is_counted_over_all_its_passes() {
    let folder = tempfile::tempdir().unwrap();
    let file = bench_file(folder.path(), TRIANGLE);
    let text = std::fs::read_to_string(&file).unwrap();
    let (head, pass) = text.split_once("pass = [").unwrap();
    std::fs::write(&file, format!("{head}pass = [{}, {pass}", pass.trim_end_matches(']'))).unwrap();

    let record = vkarms("lowering --iterations 1 --json").arg(file).exits(0).json();
    let kernel = &record["kernels"][0];
    assert_eq!(kernel["threads"], 2 * 64);
    assert_eq!(total(kernel, "loop")["executions"], 2 * 2080);
}

#[test]
fn a_kernel_that_does_not_run_has_no_counts() {
    let folder = tempfile::tempdir().unwrap();
    let record = vkarms("lowering --json")
        .arg(bench_file(folder.path(), TRIANGLE))
        .exits(0)
        .json();
    let kernel = &record["kernels"][0];
    assert_eq!(total(kernel, "clamp")["count"], 3);
    assert!(kernel["threads"].is_null() && total(kernel, "clamp")["executions"].is_null());
}
