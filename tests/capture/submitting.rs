//! Calls are counted and timed however they are recorded and submitted.
#![allow(unsafe_code, clippy::undocumented_unsafe_blocks, reason = "the validation layer checks these calls")]

use std::process::Command;
use std::time::{Duration, Instant};

use ash::vk::{self, CommandBufferLevel as Level, CommandBufferUsageFlags as Usage};

use crate::gpu::{Gpu, Recipe, STORAGE, binding};
use crate::{Captured, capture, capture_long_run, program, validated};

/// Asserts that these calls of an adder of 1 were lifted, each with the words as they then were.
#[track_caller]
fn lifted_calls(captured: &Captured, calls: &[u32]) {
    for (lifted, &call) in captured.list("lifted").iter().zip(calls) {
        let folder = lifted["path"]
            .as_str()
            .unwrap_or_else(|| panic!("{lifted}"))
            .replace("bench.toml", "");
        assert_eq!(
            ["words", "words.expect"].map(|name| captured.words(&format!("{folder}{name}.bin"))),
            [[call - 1; 64], [call; 64]]
        );
    }
    assert_eq!(captured.list("lifted").len(), calls.len());
}

#[test]
fn commands_that_are_pending_many_times_behind_a_timeline_lose_nothing() {
    let program = validated(program(|| unsafe {
        let gpu = Gpu::open();
        let kernel = gpu.adder("add", 1);
        let words = gpu.buffer([0; 64]);
        let secondary = gpu.record(gpu.commands(Level::SECONDARY), Usage::SIMULTANEOUS_USE, |commands| {
            gpu.bind(commands, &kernel, &[words.whole()]);
            gpu.dispatch(commands);
        });
        let twice = |commands| gpu.device.cmd_execute_commands(commands, &[secondary; 2]);
        let primary = gpu.record(gpu.commands(Level::PRIMARY), Usage::SIMULTANEOUS_USE, twice);
        let mut timeline = vk::SemaphoreTypeCreateInfo::default().semaphore_type(vk::SemaphoreType::TIMELINE);
        let made = gpu
            .device
            .create_semaphore(&vk::SemaphoreCreateInfo::default().push_next(&mut timeline), None);
        let gate = gpu.keep(made, ash::Device::destroy_semaphore);
        // A layer that waited for this submit would wait for ever.
        let waits = [vk::SemaphoreSubmitInfo::default()
            .semaphore(gate)
            .value(1)
            .stage_mask(vk::PipelineStageFlags2::ALL_COMMANDS)];
        let buffers = [vk::CommandBufferSubmitInfo::default().command_buffer(primary); 2];
        let batch = vk::SubmitInfo2::default()
            .wait_semaphore_infos(&waits)
            .command_buffer_infos(&buffers);
        gpu.device
            .queue_submit2(*gpu.queue.lock().unwrap(), &[batch], vk::Fence::default())
            .unwrap();
        (0..3).for_each(|_| gpu.submit(&[primary]));
        gpu.device
            .signal_semaphore(&vk::SemaphoreSignalInfo::default().semaphore(gate).value(1))
            .unwrap();
        gpu.wait();
        assert_eq!(words.words(), [10; 64]);
    }));
    capture("", &program, 0).ran("add", 10);
    let captured = capture("--lift add --lift add#2 --lift add#3 --lift add#8 --lift add#9", &program, 0);
    captured.ran("add", 10);
    lifted_calls(&captured, &[1, 2, 3, 8, 9]);
}

#[test]
fn calls_are_numbered_as_they_are_submitted() {
    let program = validated(program(|| {
        let gpu = Gpu::open();
        let kernel = gpu.adder("add", 1);
        let words = gpu.buffer([0; 64]);
        let record = |level, usage, times| {
            gpu.record(gpu.commands(level), usage, |commands| {
                gpu.bind(commands, &kernel, &[words.whole()]);
                (0..times).for_each(|_| gpu.dispatch(commands));
            })
        };
        let [_never, late, early] =
            [5, 2, 1].map(|times| record(Level::PRIMARY, Usage::ONE_TIME_SUBMIT, times));
        gpu.submit(&[early, late]);
        let again = record(Level::PRIMARY, Usage::empty(), 2);
        for _ in 0..4 {
            gpu.submit(&[again]);
            gpu.wait();
        }
        let long = record(Level::SECONDARY, Usage::empty(), 100);
        gpu.run(|commands| unsafe { gpu.device.cmd_execute_commands(commands, &[long]) });
    }));
    let captured = capture("--lift add --lift add#3 --lift add#10 --lift add#90", &program, 0);
    captured.ran("add", 111);
    lifted_calls(&captured, &[1, 3, 10, 90]);
}

#[test]
fn threads_devices_and_processes_add_up() {
    let once = validated(program(|| {
        let [first, second] = [Gpu::open(), Gpu::open()];
        std::thread::scope(|scope| {
            for (step, gpu) in (1..).zip([&first, &first, &second, &second]) {
                scope.spawn(move || {
                    (0..3).for_each(|_| {
                        assert_eq!(gpu.add(&format!("by {step}"), step, 40).words()[0], 40 * step);
                    });
                });
            }
        });
        // The loader unloads a layer with its last instance.
        drop([first, second]);
        Gpu::open().add("by 1", 1, 1);
    }));
    // The shell ends before the second has begun to run anything.
    let mut twice = Command::new("sh");
    twice.args([
        "-c",
        r#""$@"; "$@" >started & until grep -q layer.so /proc/$!/maps; do sleep 0.01; done; sleep 0.05"#,
        "sh",
    ]);
    twice
        .arg(once.get_program())
        .args(once.get_args())
        .envs(once.get_envs().map(|(name, value)| (name, value.unwrap())));
    let captured = capture("--lift all", &twice, 0);
    for (name, calls) in [("by 1", 242), ("by 2", 240), ("by 3", 240), ("by 4", 240)] {
        captured.ran(name, calls);
    }
    assert_eq!(captured.list("pipelines").len(), 4);
    captured.list("lifted").iter().for_each(|lifted| captured.verifies(lifted));
}

#[test]
fn each_dispatch_has_its_own_time_even_with_no_barrier_between() {
    let program = program(|| {
        let source = "layout(constant_id = 0) const uint TURNS = 0;
            layout(binding = 0) buffer Words { uint words[]; };
            void main() {
                uint word = words[gl_GlobalInvocationID.x];
                for (uint turn = 0; turn < TURNS; turn++) word = word * word + turn;
                words[gl_GlobalInvocationID.x] = word;
            }";
        let gpu = Gpu::open();
        let sets = [binding(0, STORAGE, 1)];
        let kernel = |(name, turns)| {
            (
                gpu.kernel(name, source, Recipe { sets: &[&sets], constants: &[turns], ..Recipe::default() }),
                gpu.buffer(0..1 << 14),
            )
        };
        let kernels = [("idle", 0), ("busy", 50_000), ("idle too", 0)].map(kernel);
        let start = Instant::now();
        gpu.run(|commands| {
            for (kernel, words) in &kernels {
                gpu.bind(commands, kernel, &[words.whole()]);
                unsafe { gpu.device.cmd_dispatch(commands, 256, 1, 1) };
            }
        });
        println!("took {}", start.elapsed().as_micros());
    });
    let captured = capture("", &program, 0);
    let took: f64 = captured
        .said
        .stdout
        .split("took ")
        .nth(1)
        .unwrap()
        .lines()
        .next()
        .unwrap()
        .parse()
        .unwrap();
    let times: Vec<_> = captured
        .list("pipelines")
        .iter()
        .map(|row| row["total_us"].as_f64().unwrap())
        .collect();
    // Spans that overlapped, or were in the wrong unit, would not fit into the time that the program saw.
    assert!((took / 100.0..took).contains(&times.iter().sum()), "{times:?} in {took}");
    assert!(
        captured.list("pipelines")[0]["name"] == "busy"
            && captured.said.stdout.contains("the costliest is busy")
    );
}

/// The submits of a long run, and the dispatches in each.
fn long_run_counts() -> (u32, u32) {
    let count = |name, default| std::env::var(name).map_or(default, |count: String| count.parse().unwrap());
    let batch = count("DISPATCHES_A_SUBMIT", 100);
    (count("DISPATCHES", 50_000) / batch, batch)
}

/// Prints the host's time for each dispatch, and the process's memory after a tenth of them and after all.
fn long_run() {
    let (submits, batch) = long_run_counts();
    let gpu = Gpu::open();
    let mut resident = Vec::new();
    let kernel = gpu.adder("add", 1);
    let words = gpu.buffer([0; 64]);
    let commands = gpu.commands(Level::PRIMARY);
    let [mut recording, mut submitting, mut collecting] = [Duration::ZERO; 3];
    for done in 1..=submits {
        let start = Instant::now();
        let recorded = gpu.record(commands, Usage::ONE_TIME_SUBMIT, |commands| {
            gpu.bind(commands, &kernel, &[words.whole()]);
            (0..batch).for_each(|_| gpu.dispatch(commands));
        });
        let ready = Instant::now();
        gpu.submit(&[recorded]);
        submitting += ready.elapsed();
        recording += ready - start;
        // The layer reads its results inside the wait, so the device's share of that is spent here.
        while words.words()[0] < done * batch {
            std::thread::sleep(Duration::from_micros(50));
        }
        std::thread::sleep(Duration::from_micros(50));
        let start = Instant::now();
        gpu.wait();
        collecting += start.elapsed();
        if [submits / 10, submits].contains(&done) {
            let status = std::fs::read_to_string("/proc/self/status").unwrap();
            resident.push(
                status
                    .split("VmRSS:")
                    .nth(1)
                    .unwrap()
                    .split_whitespace()
                    .next()
                    .unwrap()
                    .to_owned(),
            );
        }
    }
    let [record, submit, collect] =
        [recording, submitting, collecting].map(|time| time.as_secs_f64() * 1e6 / f64::from(submits * batch));
    println!(
        "{:.3} µs a dispatch ({record:.3} to record, {submit:.3} to submit, {collect:.3} to collect); KiB resident: {}",
        record + submit + collect,
        resident.join(" ")
    );
}

/// With `--nocapture` it prints the layer's cost, by the counts that the environment gives.
#[test]
fn memory_is_flat_over_a_long_run() {
    let (captured, line) = capture_long_run("", program(long_run), "DISPATCHES");
    let (submits, batch) = long_run_counts();
    let sizes: Vec<_> = line
        .split_whitespace()
        .rev()
        .take(2)
        .map(|size| size.parse::<u64>().unwrap())
        .collect();
    // One block of timestamps that is lost for each submit would take 2 MiB.
    assert!(sizes[0] < sizes[1] + 512, "{line}");
    captured.ran("add", (submits * batch).into());
}
