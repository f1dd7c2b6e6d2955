//! Each pipeline's part of a render pass, and what timing draws costs.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use std::time::{Duration, Instant};

use ash::vk::{CommandBufferLevel as Level, CommandBufferUsageFlags as Usage, RenderingFlags};
use serde_json::Value;

use crate::gpu::Gpu;
use crate::work::{Canvas, Labeller};
use crate::{Captured, capture, capture_long_run, program, validated};

const SECONDARIES: RenderingFlags = RenderingFlags::CONTENTS_SECONDARY_COMMAND_BUFFERS;

/// A count that the environment may give, for measuring on a GPU.
fn setting(name: &str, default: u32) -> u32 {
    std::env::var(name).map_or(default, |count| count.parse().unwrap())
}

/// Asserts that the pipeline `heavy`, which has thousands of times the work of the others, has most of a pass.
#[track_caller]
fn heavy_has_most_of(captured: &Captured, pass: &str) {
    let pass = captured.named("split_passes", pass);
    let parts = pass["parts"].as_array().unwrap();
    assert!(parts[0]["pipeline"] == "heavy" && parts[0]["share"].as_f64().unwrap() > 0.5, "{pass}");
    let total = |row: &Value| row["total_us"].as_f64().unwrap();
    assert!((parts.iter().map(total).sum::<f64>() / total(pass) - 1.0).abs() < 1e-9, "{pass}");
}

#[test]
fn a_heavy_pipeline_gets_its_part_wherever_it_stands_in_the_pass() {
    let program = validated(program(|| {
        let gpu = Gpu::open();
        let labels = Labeller::new(&gpu);
        let canvas = Canvas::new(&gpu, 192, 0);
        let [light, heavy] = [c"light", c"heavy"].map(|name| canvas.pipeline(name));
        let turns = |pipeline| if pipeline == heavy { 5000 } else { 0 };
        let commands = gpu.record(gpu.commands(Level::PRIMARY), Usage::SIMULTANEOUS_USE, |commands| {
            for (label, order) in [
                ("first", [heavy, light, light]),
                ("middle", [light, heavy, light]),
                ("last", [light, light, heavy]),
            ] {
                labels.open(commands, label);
                canvas.pass(commands, RenderingFlags::empty(), || {
                    for pipeline in order {
                        canvas.draw(commands, pipeline, 1, turns(pipeline));
                    }
                });
                labels.close(commands);
            }
        });
        gpu.submit(&[commands; 5]);
        gpu.wait();
    }));
    let captured = capture("-o rows.csv", &program, 0);
    for pass in ["first", "middle", "last"] {
        heavy_has_most_of(&captured, pass);
    }
    captured.ran("heavy", 15);
    captured.ran("light", 30);
    assert!(captured.list("passes").is_empty() && captured.said.stdout.contains("Draws overlap"));

    // The time stands on the pipeline, and on none of its stages.
    let mut rows = csv::Reader::from_path(captured.path("rows.csv")).unwrap();
    let stage = rows.headers().unwrap().iter().position(|name| name == "stage").unwrap();
    let rows: Vec<_> = rows
        .records()
        .flatten()
        .map(|row| format!("{} {} {}", &row[0], &row[stage], &row[1]))
        .collect();
    assert_eq!(rows[..3], ["heavy graphics 15", "heavy vertex ", "heavy fragment "]);

    let captured = capture("--whole-passes", &program, 0);
    assert!(
        captured.list("split_passes").is_empty() && captured.said.stdout.contains("--whole-passes was given")
    );
    assert_eq!(captured.named("passes", "middle")["timed_calls"], 5);
}

#[test]
fn a_pass_is_divided_across_secondary_command_buffers_and_blocks_of_queries() {
    let program = validated(program(|| {
        let gpu = Gpu::open();
        let canvas = Canvas::new(&gpu, 32, 0);
        let [light, heavy, other] = [c"light", c"heavy", c"other"].map(|name| canvas.pipeline(name));
        let alternate = |commands| {
            for _ in 0..20 {
                canvas.draw(commands, light, 1, 0);
                canvas.draw(commands, other, 1, 0);
            }
        };
        let secondaries = [
            canvas.secondary(Usage::empty(), alternate),
            canvas.secondary(Usage::empty(), |commands| canvas.draw(commands, heavy, 1, 2_000_000)),
            canvas.secondary(Usage::empty(), alternate),
        ];
        let record = |commands| {
            canvas.pass(commands, SECONDARIES, || unsafe {
                gpu.device.cmd_execute_commands(commands, &secondaries);
            });
        };
        // Each run writes the queries that the last one used.
        gpu.run(record);
        let commands = gpu.record(gpu.commands(Level::PRIMARY), Usage::empty(), record);
        for _ in 0..2 {
            gpu.submit(&[commands]);
            gpu.wait();
        }
    }));
    let captured = capture("", &program, 0);
    heavy_has_most_of(&captured, "pass of light");
    captured.ran("other", 120);
}

#[test]
fn a_pass_that_cannot_be_divided_keeps_its_time_and_says_why() {
    let program = validated(program(|| {
        let gpu = Gpu::open();
        let stereo = [
            (Canvas::new(&gpu, 8, 3), [c"left", c"right"]),
            (Canvas::new(&gpu, 8, 3).with_render_pass(), [c"older", c"newer"]),
        ];
        let canvas = Canvas::new(&gpu, 8, 0);
        let [sky, water, many, more] = [c"sky", c"water", c"many", c"more"].map(|name| canvas.pipeline(name));
        let shared = canvas.secondary(Usage::SIMULTANEOUS_USE, |commands| {
            canvas.draw(commands, sky, 1, 0);
            canvas.draw(commands, water, 1, 0);
        });
        gpu.run(|commands| {
            for (canvas, names) in &stereo {
                let pipelines = names.map(|name| canvas.pipeline(name));
                canvas.pass(commands, RenderingFlags::empty(), || {
                    for pipeline in pipelines {
                        canvas.draw(commands, pipeline, 1, 0);
                    }
                });
            }
            canvas.pass(commands, SECONDARIES, || unsafe {
                gpu.device.cmd_execute_commands(commands, &[shared; 2]);
            });
            canvas.pass(commands, RenderingFlags::empty(), || {
                for pipeline in [many, more].repeat(2050) {
                    canvas.draw(commands, pipeline, 1, 0);
                }
            });
        });
    }));
    let captured = capture("", &program, 0);
    assert!(captured.list("split_passes").is_empty());
    for (pipeline, reason) in [
        ("left", "several views"),
        ("older", "several views"),
        ("sky", "simultaneous use"),
        ("many", "4096 timestamps"),
    ] {
        let pass = captured.named("passes", &format!("pass of {pipeline}"));
        assert!(pass["timed_calls"] == 1 && pass["undivided"].as_str().unwrap().contains(reason), "{pass}");
        assert!(captured.named("pipelines", pipeline)["total_us"].is_null());
        assert!(captured.said.stdout.contains(reason));
    }
}

/// Draws three pipelines of 1, 4 and 16 parts of work: each in a pass of its own, and in both orders in one pass.
///
/// With `--nocapture` it prints the tables, which show how far a device's timestamps inside a pass can be trusted.
#[test]
fn draws_are_timed_alone_and_in_a_shared_pass() {
    let program = program(|| {
        let gpu = Gpu::open();
        let labels = Labeller::new(&gpu);
        let canvas = Canvas::new(&gpu, setting("SIDE", 8), 0);
        let turns = setting("TURNS", 1);
        let with_work =
            |names: [_; 3]| [0, 1, 2].map(|index| (canvas.pipeline(names[index]), turns << (2 * index)));
        let alone = with_work([c"1 alone", c"4 alone", c"16 alone"]);
        let [small, medium, large] = with_work([c"1", c"4", c"16"]);
        let commands = gpu.record(gpu.commands(Level::PRIMARY), Usage::empty(), |commands| {
            let pass = |label, draws: &[_]| {
                labels.open(commands, label);
                canvas.pass(commands, RenderingFlags::empty(), || {
                    for &(pipeline, turns) in draws {
                        canvas.draw(commands, pipeline, 1, turns);
                    }
                });
                labels.close(commands);
            };
            for draws in alone.chunks(1) {
                pass("alone", draws);
            }
            pass("rising", &[small, medium, large]);
            pass("falling", &[large, medium, small]);
        });
        for _ in 0..101 {
            gpu.submit(&[commands]);
            gpu.wait();
        }
    });
    let captured = capture("--frame-ends-at falling", &program, 0);
    println!("{}", captured.said.stdout);
    captured.ran("4 alone", 101);
    captured.ran("4", 202);
    assert_eq!(captured.list("split_passes").len(), 2);
}

fn resident_kib(process: u32) -> u64 {
    let status = std::fs::read_to_string(format!("/proc/{process}/status")).unwrap();
    status
        .split("VmRSS:")
        .nth(1)
        .unwrap()
        .split_whitespace()
        .next()
        .unwrap()
        .parse()
        .unwrap()
}

/// Draws frames of one pass. Prints the host's time for each draw, and the memory of this process and of its parent
/// after half of the frames and after all.
fn many_frames() {
    let frames = setting("FRAMES", 6000);
    let draws = setting("DRAWS_A_FRAME", 4);
    let run = setting("DRAWS_A_PIPELINE", 1);
    let gpu = Gpu::open();
    let canvas = Canvas::new(&gpu, 8, 0);
    let pipelines = [c"even", c"odd"].map(|name| canvas.pipeline(name));
    let commands = gpu.commands(Level::PRIMARY);
    let mut busy = Duration::ZERO;
    let mut resident = Vec::new();
    for done in 1..=frames {
        let start = Instant::now();
        gpu.submit(&[gpu.record(commands, Usage::ONE_TIME_SUBMIT, |commands| {
            canvas.pass(commands, RenderingFlags::empty(), || {
                for &pipeline in pipelines.iter().cycle().take((draws / run) as usize) {
                    canvas.draw(commands, pipeline, run, 0);
                }
            });
        })]);
        busy += start.elapsed();
        // The layer reads its results inside the wait. After a long enough pause, that is all that the wait does.
        std::thread::sleep(Duration::from_micros(setting("PAUSE_US", 0).into()));
        let start = Instant::now();
        gpu.wait();
        busy += start.elapsed();
        if [frames / 2, frames].contains(&done) {
            resident.push([std::process::id(), std::os::unix::process::parent_id()].map(resident_kib));
        }
    }
    let each = busy.as_secs_f64() * 1e6 / f64::from(frames * draws);
    println!("{each:.3} µs a draw; KiB resident in the program and its parent: {resident:?}");
}

/// With `--nocapture` it prints the layer's cost, by the counts that the environment gives.
#[test]
fn memory_is_flat_over_many_frames() {
    let (captured, line) = capture_long_run("--frame-ends-at even", program(many_frames), "FRAMES");
    let [halfway, end]: [[u64; 2]; 2] = serde_json::from_str(line.rsplit(": ").next().unwrap()).unwrap();
    // A block of timestamps that is lost for each frame would take 1.7 MiB, and keeping each frame's spans 1 MiB.
    assert!(end[0] < halfway[0] + 768 && end[1] < halfway[1] + 768, "{line}");
    assert_eq!(captured.record["frames"]["timed"], setting("FRAMES", 6000));
}
