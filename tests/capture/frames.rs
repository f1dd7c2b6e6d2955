//! Frames, calls by shape and the timeline.
//!
//! Where a test compares times, the work differs a hundredfold or more, so a busy machine does not change the order.

use std::path::Path;
use std::process::Command;

use ash::vk::{CommandBufferLevel as Level, CommandBufferUsageFlags as Usage, RenderingFlags};
use serde_json::{Value, json};

use crate::common::{Expect, vkarms};
use crate::gpu::Gpu;
use crate::work::{Canvas, Labeller, Spinner};
use crate::{Captured, capture, program, validated};

fn figure(row: &Value, key: &str) -> f64 {
    row[key].as_f64().unwrap_or_else(|| panic!("no {key} in {row}"))
}

/// The texts that Perfetto's trace processor returns for a query of the capture's `run.pftrace`.
fn query(captured: &Captured, sql: &str) -> Vec<String> {
    let script = Path::new(env!("CARGO_MANIFEST_DIR")).join("tests/capture/programs/query_trace.js");
    let viewer = std::env::var_os("PERFETTO_VIEWER").expect("tools/test sets PERFETTO_VIEWER");
    let said = Command::new("node")
        .arg(script)
        .arg(viewer)
        .arg(captured.path("run.pftrace"))
        .arg(sql)
        .exits(0);
    said.stdout.lines().map(String::from).collect()
}

#[test]
fn a_slow_first_frame_moves_the_totals_and_not_the_shares() {
    let program = program(|| {
        let gpu = Gpu::open();
        let [setup, light, heavy] = ["setup", "light", "heavy"].map(|name| Spinner::new(&gpu, name));
        gpu.run(|commands| setup.run(&gpu, commands, 1, 10_000_000));
        for frame in 0..15 {
            gpu.run(|commands| {
                light.run(&gpu, commands, 1, if frame == 0 { 50_000_000 } else { 1 });
                heavy.run(&gpu, commands, 1, 200_000);
            });
        }
    });
    let captured = capture("--frame-ends-at heavy", &program, 0);
    let frames = &captured.record["frames"];
    assert_eq!([&frames["count"], &frames["timed"], &frames["slowest"]], [15, 15, 1]);
    assert!(figure(frames, "max_us") > 10.0 * figure(frames, "median_us"), "{frames}");
    assert_ne!(frames["typical"]["number"], 1);
    let [setup, light, heavy] = ["setup", "light", "heavy"].map(|name| captured.named("pipelines", name));
    assert!(figure(light, "total_us") > figure(heavy, "total_us"), "{}", captured.said.stdout);
    assert!(figure(heavy, "share") > 0.5 && setup["share"] == 0.0, "{}", captured.said.stdout);
    let answer = captured.said.stdout.lines().last().unwrap();
    assert!(answer.starts_with("A frame takes") && answer.contains("the costliest is heavy"), "{answer}");

    // With no frames, the medians are of calls.
    let captured = capture("", &program, 0);
    let [light, heavy] = ["light", "heavy"].map(|name| figure(captured.named("pipelines", name), "share"));
    assert!(captured.record["frames"].is_null() && light < heavy, "{}", captured.said.stdout);
}

#[test]
fn frames_outlive_a_crash_and_a_log_that_fills_many_times() {
    let program = program(|| {
        let gpu = Gpu::open();
        gpu.add("add", 1, 12_000);
        std::process::abort();
    });
    let captured = capture("--frame-ends-at add", &program, 2);
    captured.ran("add", 12_000);
    assert_eq!(captured.record["frames"]["timed"], 12_000);
}

#[test]
fn each_shape_names_a_call_that_can_be_lifted() {
    let program = validated(program(|| {
        let gpu = Gpu::open();
        let spin = Spinner::new(&gpu, "spin");
        let commands = gpu.record(gpu.commands(Level::PRIMARY), Usage::SIMULTANEOUS_USE, |commands| {
            for (groups, turns) in [(1, 1), (1, 1), (2, 1), (64, 20_000), (1, 1)] {
                spin.run(&gpu, commands, groups, turns);
            }
        });
        gpu.submit(&[commands; 5]);
        gpu.wait();
    }));
    let captured = capture("--lift spin#4", &program, 0);
    let shapes = captured.named("pipelines", "spin")["shapes"].as_array().unwrap();
    let mut shapes: Vec<_> = shapes
        .iter()
        .map(|shape| json!([shape["groups"], shape["first_call"], shape["calls"]]))
        .collect();
    shapes[1..].sort_by_key(Value::to_string);
    assert_eq!(json!(shapes), json!([[[64, 1, 1], 4, 5], [[1, 1, 1], 1, 15], [[2, 1, 1], 3, 5]]));
    let row = captured.said.stdout.lines().find(|line| line.contains("64×1×1"));
    assert!(row.is_some_and(|row| row.contains("spin#4")), "{}", captured.said.stdout);
    let lifted = std::fs::read_to_string(captured.path("captured/spin/bench.toml")).unwrap();
    assert!(lifted.contains("groups = [64, 1, 1]"), "{lifted}");
}

/// A label that would be markup or a command, if it did not stay text.
const HOSTILE: &str = "<b>&\"é\x1b";

/// Three frames, each of two command buffers inside a label on the queue. One label spans both command buffers.
fn labelled_frames() {
    let gpu = Gpu::open();
    let labels = Labeller::new(&gpu);
    let canvas = Canvas::new(&gpu, 16, 0);
    let [sky, water] = [c"sky", c"water"].map(|name| canvas.pipeline(name));
    let [cull, post] = ["cull", "post"].map(|name| Spinner::new(&gpu, name));
    for _ in 0..3 {
        let first = gpu.record(gpu.commands(Level::PRIMARY), Usage::empty(), |commands| {
            labels.open(commands, "scene");
            cull.run(&gpu, commands, 2, 1);
        });
        let second = gpu.record(gpu.commands(Level::PRIMARY), Usage::empty(), |commands| {
            canvas.pass(commands, RenderingFlags::empty(), || {
                canvas.draw(commands, sky, 1, 1);
                labels.open(commands, HOSTILE);
                canvas.draw(commands, water, 2, 1);
                labels.close(commands);
            });
            labels.close(commands);
            post.run(&gpu, commands, 1, 1);
        });
        labels.around(&gpu, "render", || {
            gpu.submit(&[first]);
            gpu.submit(&[second]);
        });
    }
    gpu.wait();
}

#[test]
fn perfetto_reads_the_trace_with_its_labels_nested() {
    let program = validated(program(labelled_frames));
    let captured = capture("--frame-ends-at render -o run.pftrace -o page.html -o page.md", &program, 0);
    assert_eq!(captured.record["frames"]["timed"], 3);

    let complaints = "select name from stats where severity != 'info' and value > 0 union select name from slice where dur < 0";
    assert_eq!(query(&captured, complaints), [""; 0]);
    let nesting = "select child.category || ' ' || child.name || ' in ' || ifnull(parent.name, 'nothing')
        from slice child left join slice parent on child.parent_id = parent.id order by child.id";
    let frame = |number: u32| {
        [
            format!("frame frame {number} in nothing"),
            format!("label render in frame {number}"),
            "label scene in render".into(),
            "dispatch cull in scene".into(),
            "pass pass of sky in scene".into(),
            "draws sky in pass of sky".into(),
            format!("label {HOSTILE} in pass of sky"),
            format!("draws water in {HOSTILE}"),
            "dispatch post in render".into(),
        ]
    };
    assert_eq!(query(&captured, nesting), [1, 2, 3].map(frame).concat());
    let calls =
        "select extract_arg(arg_set_id, 'debug.call') || ' ' || extract_arg(arg_set_id, 'debug.groups')
        from slice where name = 'cull'";
    assert_eq!(query(&captured, calls), ["1 2×1×1", "2 2×1×1", "3 2×1×1"]);
    let nanoseconds: f64 = query(&captured, "select '' || sum(dur) from slice where name = 'cull'")[0]
        .parse()
        .unwrap();
    assert!((nanoseconds - 1e3 * figure(captured.named("pipelines", "cull"), "total_us")).abs() <= 3.0);

    let page = std::fs::read_to_string(captured.path("page.html")).unwrap();
    assert!(page.contains("<title>A frame of capture-") && page.contains("water ×2"));
    assert!(page.contains("&lt;b&gt;&amp;") && !page.contains("<b>&") && !page.contains('\x1b'));
    assert!(page.find("A typical frame") < page.find("Pipelines, costliest first"));
    // A saved record gives the same page.
    captured.then("report record.json -o again.html").exits(0);
    assert!(
        std::fs::read_to_string(captured.path("again.html"))
            .unwrap()
            .contains("water ×2")
    );
}

#[test]
fn a_name_that_ends_no_frame_is_an_error_that_lists_the_names() {
    let program = program(labelled_frames);
    let captured = capture("--frame-ends-at rendre -o run.pftrace", &program, 2);
    captured
        .said
        .complains_of(&["--frame-ends-at rendre", "cull", "water", "Labels: render, scene"]);
    assert!(!captured.said.stderr.contains('\x1b'));
    captured.ran("post", 3);
    assert_eq!(query(&captured, "select name from slice where depth = 0"), ["render"; 3]);

    // A trace replaces a trace and nothing else, and only `capture` has one.
    let folder = captured.folder.path();
    std::fs::write(folder.join("mine.pftrace"), "mine").unwrap();
    for (arguments, phrase) in [
        ("capture -o run.pftrace -- true", "never used Vulkan"),
        ("capture -o mine.pftrace -- true", "does not look like a trace"),
        ("calibrate -o other.pftrace", "only `capture` has a timeline"),
    ] {
        vkarms(arguments)
            .current_dir(folder)
            .env("COLUMNS", "400")
            .exits(2)
            .complains_of(&[phrase]);
    }
}

#[test]
fn a_record_from_before_there_were_frames_has_shares_by_its_totals() {
    let captured = capture("", &program(labelled_frames), 0);
    let mut record = captured.record.clone();
    for key in ["frames", "split_passes"] {
        record.as_object_mut().unwrap().remove(key);
    }
    for row in record["pipelines"].as_array_mut().unwrap() {
        row["total_us"] = json!(if row["name"] == "water" { 700 } else { 100 });
        for key in ["steady_us", "frame_us", "frames", "share", "shapes"] {
            row.as_object_mut().unwrap().remove(key);
        }
    }
    std::fs::write(captured.path("old.json"), record.to_string()).unwrap();
    captured.then("report old.json -o old.md").exits(0);
    let page = std::fs::read_to_string(captured.path("old.md")).unwrap();
    assert!(page.contains("the costliest is water, at 70% of"), "{page}");
    assert!(page.lines().any(|line| line.contains("graphics") && line.contains("70%")), "{page}");
}

#[test]
fn devices_pool_their_frames_and_one_with_none_decides_the_shares_if_it_does_most() {
    let program = program(|| {
        for frames in [3, 4] {
            Gpu::open().add("show", 1, frames);
        }
        let gpu = Gpu::open();
        let simulate = Spinner::new(&gpu, "simulate");
        gpu.run(|commands| simulate.run(&gpu, commands, 1, 50_000_000));
    });
    let captured = capture("--frame-ends-at show", &program, 0);
    let frames = &captured.record["frames"];
    assert!(frames["count"] == 7 && frames["sets_shares"] == false, "{frames}");
    let simulate = captured.named("pipelines", "simulate");
    assert!(figure(simulate, "share") > 0.5 && simulate["total_us"] == frames["outside_us"], "{simulate}");
    assert!(captured.said.stdout.contains("is in no frame"));
}
