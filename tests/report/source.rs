//! The views of source on a page, in headless Chromium, and the page of `stats`.

use std::collections::BTreeSet;

use serde_json::{Value, json};

use crate::browser::probe;
use crate::common::{Expect, Folder};
use crate::formats::saved;
use crate::report;

/// Text that would end an element or an attribute, start a script, or be part of a template. It can be a file's name.
const HOSTILE: &str = "'><img src=x onclick=a>&lt;{{7}}";
const HOSTILE_COMMENT: &str = "// \"></code></pre></details></script><script>alert(1)</script><img src=x>";

/// What `source_probe.js` finds in `page.html` on a phone and on a laptop, after the checks that every page must pass.
fn inspect(folder: &Folder) -> Vec<Value> {
    let widths = probe(folder.path(), include_str!("source_probe.js"));
    for found in &widths {
        assert_eq!(found["overflow"], 0, "{found}");
        for nothing in ["repeatedIds", "brokenLinks", "foreignElements"] {
            assert_eq!(found[nothing], json!([]), "{nothing}");
        }
        for arrival in arrivals(found) {
            assert_eq!([&arrival["isOnScreen"], &arrival["hasHeadings"]], [true, true], "{arrival}");
        }
    }
    widths
}

/// The line to which each link of a finding leads.
fn arrivals(found: &Value) -> &[Value] {
    found["arrivals"].as_array().unwrap()
}

/// Asserts that a link such as `a.comp:12` leads to that line of that file, and returns the line's number.
#[track_caller]
fn assert_arrives(arrival: &Value, file: &str, source: &str) -> usize {
    let number: usize = arrival["number"].as_str().unwrap().parse().unwrap();
    assert_eq!(arrival["link"], format!("{file}:{number}"));
    assert_eq!(arrival["file"], file);
    assert_eq!(arrival["text"], source.lines().nth(number - 1).unwrap());
    number
}

/// Asserts that a page of a [`long_kernel`] starts with under a quarter of its full height.
#[track_caller]
fn assert_mostly_folded(found: &Value) {
    let [height, unfolded] = ["height", "unfoldedHeight"].map(|name| found[name].as_u64().unwrap());
    assert!(4 * height < unfolded, "{height} pixels of {unfolded}");
}

/// A kernel in which 300 lines of arithmetic stand on each side of `middle`.
fn long_kernel(middle: &str) -> String {
    let arithmetic = "x = x * 3u + (x >> 7);\n".repeat(300);
    format!(
        "#version 450\nlayout(local_size_x = 64) in;\nlayout(binding = 0) buffer Y {{ uint y[]; }};\n\
         shared uint s[64];\nvoid main() {{\nuint t = gl_LocalInvocationIndex, x = t;\n\
         {arithmetic}{middle}\n{arithmetic}y[t] = x;\n}}\n"
    )
}

/// A folder with a bench file whose one arm has a race between lines 307 and 308. Returns the kernel's text too.
fn racy_project(file: &str, arm: &str) -> (Folder, String) {
    let source = long_kernel(&format!("s[t] = x; {HOSTILE_COMMENT}\nx += s[63 - t];"));
    let bench = format!(
        "[buffers]\ny = {{ type = 'u32', count = 64, output = true }}\n\
         [[arm]]\nname = {arm:?}\npass = [{{ shader = {file:?}, bind = ['y'], groups = 1 }}]\n"
    );
    (Folder::with(&[(file, &source), ("bench.toml", &bench)]), source)
}

#[test]
fn a_finding_of_explain_leads_to_its_line_and_opens_its_instructions() {
    let file = format!("{HOSTILE}.comp");
    let source = long_kernel(&format!(
        "uint kept[120];\n[[unroll]] for (uint i = 0; i < 120; i++) kept[i] = y[x + i]; {HOSTILE_COMMENT}\n\
         for (uint turn = 0; turn < y[0]; turn++) {{\n\
         [[unroll]] for (uint i = 0; i < 120; i++) kept[i] *= kept[(i + 1) % 120];\n}}\n\
         [[unroll]] for (uint i = 0; i < 120; i++) x += kept[i];"
    ))
    .replacen('\n', "\n#extension GL_EXT_control_flow_attributes : require\n", 1);
    let folder = Folder::with(&[(&file, &source)]);
    let record = folder.vkarms("explain --json -o page.html").arg(&file).exits(0).json();
    let lines = record["pipelines"][0]["lines"].as_array().unwrap();

    for found in inspect(&folder) {
        assert_eq!(found["titles"], json!([format!("{file} on gfx1201")]));
        assert_mostly_folded(&found);
        assert_eq!(arrivals(&found)[0]["number"], record["pipelines"][0]["peak"]["line"].to_string());

        let mut opened = String::new();
        for arrival in arrivals(&found).iter().filter(|arrival| arrival["number"] != "") {
            let number = assert_arrives(arrival, &file, &source);
            let line = lines.iter().find(|line| line["line"] == number).unwrap();
            let instructions = arrival["instructions"].as_str().unwrap_or_default();
            assert_eq!(json!(instructions.lines().collect::<Vec<_>>()), line["ir"]);
            assert_eq!(
                arrival["figures"],
                json!([line["live"].to_string(), line["instructions"].to_string()])
            );
            opened += instructions;
        }
        assert!(opened.contains("v_mul_lo_u32") && opened.contains("buffer_load"), "{opened}");
    }
}

#[test]
fn a_race_leads_to_both_its_lines_from_the_saved_result_alone() {
    let file = format!("{HOSTILE}.comp");
    let (folder, source) = racy_project(&file, HOSTILE);
    folder.vkarms("verify bench.toml -o run.json").exits(1);
    std::fs::remove_file(folder.path().join(&file)).unwrap();
    folder.vkarms("report run.json -o page.html").exits(0);

    for found in inspect(&folder) {
        assert_eq!(found["titles"], json!([format!("Hazards in {HOSTILE}")]));
        assert_eq!(found["failuresLeadTo"], found["titles"]);
        assert_mostly_folded(&found);
        let lines = arrivals(&found).iter().map(|arrival| assert_arrives(arrival, &file, &source));
        assert_eq!(lines.collect::<Vec<_>>(), [308, 307]);
    }
}

#[test]
fn a_profile_shows_its_figures_and_findings_on_their_lines_after_the_hazards_of_wrong_arms() {
    // With a stride of 32 words, all 32 lanes of a subgroup write to one bank.
    let source = format!(
        "#version 450\nlayout(local_size_x = 64) in;\nlayout(binding = 0) buffer Y {{ uint y[]; }};\n\
         shared uint s[64 * 33];\nvoid main() {{\nuint t = gl_LocalInvocationIndex;\n\
         s[t * STRIDE] = t; {HOSTILE_COMMENT}\nif (WAITS == 1) barrier();\n\
         y[gl_GlobalInvocationID.x] = s[STRIDE];\n}}\n"
    );
    let file = format!("{HOSTILE}.comp");
    let mut bench = String::from(
        "params.n = [1, 4096]\n[buffers]\ny = { type = 'u32', count = '64 * n', output = true, expect = 1 }\n",
    );
    for (arm, stride, waits) in [("padded", 33, 1), (HOSTILE, 32, 1), ("racy", 33, 0)] {
        bench += &format!(
            "[[arm]]\nname = {arm:?}\npass = [{{ shader = {file:?}, bind = ['y'], groups = 'n', \
             defines = {{ STRIDE = {stride}, WAITS = {waits} }} }}]\n"
        );
    }
    let folder = Folder::with(&[(&file, &source), ("bench.toml", &bench)]);
    let mut record = folder
        .vkarms("profile bench.toml --lanes 32 --iterations 2 --json")
        .exits(1)
        .json();
    // The page shows the slowest case, and the test must not depend on a clock.
    for result in record["results"].as_array_mut().unwrap() {
        if result["p10_us"].is_number() {
            result["p10_us"] = result["case"]["n"].clone();
        }
    }
    report(folder.path(), &[("run.json", record.clone())], "page.html").exits(0);

    let conflicted = format!("Modelled costs of {HOSTILE} at n=4096");
    for found in inspect(&folder) {
        assert_eq!(
            found["titles"],
            json!(["Hazards in racy", conflicted, "Modelled costs of padded at n=4096"])
        );
        let mut ways = BTreeSet::new();
        for arrival in arrivals(&found) {
            if assert_arrives(arrival, &file, &source) != 7 || arrival["view"] == "Hazards in racy" {
                continue;
            }
            let figure = |heading: &str| {
                let headings = arrival["headings"].as_array().unwrap();
                arrival["figures"][headings.iter().position(|name| name == heading).unwrap()]
                    .as_str()
                    .unwrap()
            };
            assert_eq!(figure("executions"), (64 * 4096).to_string());
            let has_finding = arrival["remarks"].to_string().contains("32-way bank conflict");
            ways.insert((arrival["view"] == conflicted, figure("bank ways"), has_finding));
        }
        assert_eq!(ways, [(true, "32", true), (false, "1", false)].into());
    }

    // A quicker case is shown too if it has a finding of its own.
    let finding =
        json!({ "kind": "atomics", "file": file, "line": 9, "message": "m", "help": "h", "share": 0.1 });
    record["results"][0]["findings"] = json!([finding]);
    report(folder.path(), &[("run.json", record)], "page.md").exits(0);
    assert!(folder.read("page.md").contains("### Modelled costs of padded at n=1\n"));
}

#[test]
fn results_without_sources_or_instructions_still_link_to_their_lines() {
    let (folder, source) = racy_project("racy.comp", "racy");
    let mut hazards = folder.vkarms("verify bench.toml --json").exits(1).json();
    hazards.as_object_mut().unwrap().remove("sources").unwrap();
    hazards["results"][0]["hazards"][0]
        .as_object_mut()
        .unwrap()
        .remove("files")
        .unwrap();
    report(folder.path(), &[("hazards.json", hazards), ("explain.json", saved("explain"))], "page.html")
        .exits(0);

    for found in inspect(&folder) {
        let (of_hazards, of_explain) = arrivals(&found).split_at(2);
        let lines = of_hazards.iter().map(|arrival| assert_arrives(arrival, "racy.comp", &source));
        assert_eq!(lines.collect::<Vec<_>>(), [308, 307]);
        assert!(!of_explain.is_empty() && of_explain.iter().all(|arrival| arrival["instructions"].is_null()));
    }
}

#[test]
fn the_page_of_stats_folds_its_errors_below_the_table() {
    let folder = Folder::with(&[("good.comp", &long_kernel(""))]);
    for index in 0..30 {
        folder.write(format!("bad{index}.comp"), "#version 450\nvoid main() { missing(); }\n");
    }
    folder.vkarms("stats . --target gfx1201 -o page.html").exits(2);
    assert_eq!(folder.read("page.html").matches("<pre class=\"trouble\">").count(), 30);
    for found in inspect(&folder) {
        assert_eq!(json!([&found["errorsInView"], &found["errorsAreBelowTable"]]), json!([0, true]));
    }

    // With no table to read, the errors are the result.
    folder.vkarms("stats bad0.comp --target gfx1201 -o page.html").exits(2);
    assert_eq!(inspect(&folder)[0]["errorsInView"], 1);
}

#[test]
fn the_page_of_stats_says_why_a_row_has_no_next_step() {
    let rows = [
        (json!({ "registers": 8, "occupancy": 1.0, "limiter": "none" }), "none: occupancy is full"),
        (json!({}), "unknown: the driver gives no statistics"),
        (json!({ "raw": { "Cycles": 9 } }), "unknown: the driver counts no registers"),
        (json!({ "registers": 8 }), "unknown: no occupancy model for this GPU"),
        (
            json!({ "registers": 8, "occupancy": 0.5, "limiter": "shared_memory", "stage": "vertex" }),
            "none: the driver sets this stage's shared memory",
        ),
        (
            json!({ "registers": 72, "occupancy": 0.4, "next_step": "64 registers would give 50%" }),
            "64 registers → 50%",
        ),
    ];
    let mut document = saved("stats");
    document["pipelines"] = rows.iter().map(|(row, _)| row.clone()).collect();
    for index in 0..rows.len() {
        document["pipelines"][index]["name"] = format!("shader{index}").into();
    }
    let folder = Folder::with(&[]);
    report(folder.path(), &[("stats.json", document)], "page.md").exits(0);

    let page = folder.read("page.md");
    for (index, (_, reason)) in rows.iter().enumerate() {
        let row = page
            .lines()
            .find(|line| line.starts_with(&format!("| shader{index} |")))
            .expect(&page);
        assert!(row.contains(&format!("| {reason} |")), "{row}");
    }
}
