//! The library, as a Rust test of a kernel uses it.

mod common;

use std::collections::BTreeMap;

use common::{Expect, Folder, input, vkarms};
use vkarms::experiment::{Arm, Array, Data, Results};
use vkarms::results::{Document, Verdict};
use vkarms::{Error, Experiment, Kernel};

const COUNT: usize = 256;

/// A kernel that runs `body` for each `i`, with buffers `x` and `y` of this type.
fn kernel(element: &str, body: &str) -> Kernel {
    let source = format!(
        "@group(0) @binding(0) var<storage, read> x: array<{element}>;
        @group(0) @binding(1) var<storage, read_write> y: array<{element}>;
        @compute @workgroup_size(64) fn main(@builtin(global_invocation_id) id: vec3u) {{
            let i = id.x;
            {body}
        }}"
    );
    Kernel::wgsl(source).bind(["x", "y"]).threads(COUNT)
}

fn doubling() -> Kernel {
    kernel("u32", "y[i] = 2 * x[i];")
}

fn broken() -> Kernel {
    kernel("u32", "y[i] = 2 * x[i] + u32(i == 70);")
}

fn numbers(factor: u32) -> Vec<u32> {
    (1..=COUNT as u32).map(|number| factor * number).collect()
}

/// With an input and an output, and nothing that checks it.
fn experiment() -> Experiment {
    Experiment::new("double").input("x", numbers(1)).output::<u32>("y", COUNT)
}

fn verdicts(results: &Results) -> Vec<Verdict> {
    results.runs().map(|run| run.verdict).collect()
}

/// Asserts that `assert_verified` panics, with each of these in its message.
#[track_caller]
fn assert_fails(results: &Results, phrases: &[&str]) {
    let panic = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| results.assert_verified()));
    let message = *panic.expect_err("the assertion passed").downcast::<String>().unwrap();
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
}

#[track_caller]
fn assert_refused<T: std::fmt::Debug>(outcome: vkarms::Result<T>, phrases: &[&str]) {
    let Err(Error::Input(message)) = outcome else { panic!("{outcome:?}") };
    assert!(phrases.iter().all(|phrase| message.contains(phrase)), "{message}");
}

#[test]
fn expected_values_give_verdicts_times_and_typed_outputs() {
    let mut experiment = experiment()
        .expect("y", numbers(2))
        .arm("right", doubling())
        .arm("off", broken());
    experiment.timing.iterations = Some(6);
    let results = experiment.bench().unwrap();
    let right = results.arm("right").unwrap();
    assert_eq!((right.verdict, right.checked_against.as_deref()), (Verdict::Verified, Some("expect")));
    assert!(right.time.p10_us > Some(0.0) && right.samples_us.len() == 6);
    assert_eq!(right.output::<u32>("y").unwrap(), numbers(2));

    let off = results.arm("off").unwrap();
    assert_eq!((off.verdict, off.time.p10_us, &off.reproduce), (Verdict::Wrong, None, &None));
    assert_eq!(off.output::<u32>("y").unwrap()[70], 143);
    assert_fails(&results, &["arm off", "y[70] is 143, but the given array has 142"]);
    assert!(!results.record.all_verified() && results.to_string().contains("WRONG"));

    experiment.arms.pop();
    let results = experiment.verify().unwrap();
    results.assert_verified();
    assert!(results.record.all_verified() && results.arm("right").unwrap().samples_us.is_empty());
}

#[test]
fn a_closure_may_return_a_bool_or_a_result_or_assert() {
    let both = || experiment().arm("off", broken()).arm("right", doubling());
    let odd = |y: &[u32]| y.iter().position(|number| number % 2 == 1 || *number == 0);
    for (experiment, failure) in [
        (both().check("y", move |y| odd(y).is_none()), "the closure returned false"),
        (both().check("y", move |y| odd(y).map_or(Ok(()), |at| Err(format!("{at} is odd")))), "70 is odd"),
        (both().check("y", move |y| assert_eq!(odd(y), None, "an odd one")), "an odd one"),
    ] {
        let results = experiment.verify().unwrap();
        // The first arm is no reference here, so its fault costs the other nothing.
        assert_eq!(verdicts(&results), [Verdict::Wrong, Verdict::Verified]);
        assert_eq!(results.arm("right").unwrap().checked_against.as_deref(), Some("oracle"));
        assert_fails(&results, &["arm off", "`y` fails its check", failure]);
    }
}

#[test]
fn a_closure_does_not_excuse_what_was_never_written() {
    let half = kernel("u32", "if i < 128 { y[i] = 2 * x[i]; }");
    let results = experiment()
        .check("y", |y: &[u32]| y[0] == 2)
        .arm("half", half)
        .verify()
        .unwrap();
    assert_fails(&results, &["y[128] was never written"]);
}

#[test]
fn the_assertion_fails_unless_something_checked_the_output() {
    let alone = || experiment().arm("only", doubling());
    let zeros = || kernel("u32", "y[i] = 0 * x[i];");
    let mut approximate = alone();
    let rough = approximate.arms.push_mut(Arm::new("rough", broken()));
    rough.keys.insert("approximate".into(), true.into());
    let unfit = alone()
        .expect("y", numbers(2))
        .arm("wide", doubling().set("subgroup_size", 128));
    for (experiment, reason, is_all_verified) in [
        (alone(), "nothing checked it", false),
        (alone().check("y", |_: &[u32]| true), "zeros would pass the check of `y`", false),
        (alone().expect("y", numbers(2)).tolerance("y", 1e9, 0.0), "zeros would pass the tolerance", false),
        (experiment().arm("one", zeros()).arm("other", zeros()), "only zeros", false),
        (approximate, "arm rough: it is approximate", false),
        // A record takes a skipped arm for no failure, but a test of that arm has shown nothing.
        (unfit, "arm wide", true),
    ] {
        let results = experiment.verify().unwrap();
        assert_fails(&results, &[reason]);
        assert_eq!(results.record.all_verified(), is_all_verified, "{reason}");
    }
    let pair = alone().arm("sum", kernel("u32", "y[i] = x[i] + x[i];")).verify().unwrap();
    assert_eq!(verdicts(&pair), [Verdict::Reference, Verdict::Verified]);
    pair.assert_verified();
}

#[test]
fn outliers_excuse_as_many_elements_as_are_allowed() {
    let mut expected = numbers(2);
    expected[3] += 100;
    expected[9] += 100;
    let allowing = |count| {
        experiment()
            .expect("y", &expected)
            .outliers("y", count)
            .arm("double", doubling())
    };
    assert_fails(&allowing(1).verify().unwrap(), &["2 outliers where the limit is 1"]);
    allowing(2).verify().unwrap().assert_verified();
}

#[test]
fn each_output_needs_its_own_check() {
    let source = "@group(0) @binding(0) var<storage, read_write> y: array<u32>;
        @group(0) @binding(1) var<storage, read_write> z: array<u32>;
        @compute @workgroup_size(1) fn main() { y[0] = 1; z[0] = 2; }";
    let arm = Kernel::wgsl(source).bind(["y", "z"]).groups(1);
    let half = Experiment::new("two")
        .expect("y", [1u32])
        .output::<u32>("z", 1)
        .arm("both", arm);
    assert_fails(&half.verify().unwrap(), &["nothing checked it"]);
    half.check("z", |z: &[u32]| z == [2]).verify().unwrap().assert_verified();
}

#[test]
fn floats_take_a_tolerance_and_records_keep_their_shape() {
    let x: Vec<[f32; 4]> = (0..COUNT).map(|i| [i as f32, 1.0, 2.0, 3.0]).collect();
    // In f64, as a reference often is.
    let roots: Vec<[f64; 4]> = x.iter().map(|row| row.map(|value| f64::from(value).sqrt() + 1e-4)).collect();
    let exact = Experiment::new("roots")
        .input("x", &x)
        .output::<[f32; 4]>("y", COUNT)
        .expect("y", &roots)
        .arm("sqrt", kernel("vec4f", "y[i] = sqrt(x[i]);"));
    assert_fails(&exact.verify().unwrap(), &["y[0, 0] is 0.0"]);
    let results = exact.tolerance("y", 1e-3, 0.0).verify().unwrap();
    results.assert_verified();
    let run = results.arm("sqrt").unwrap();
    assert_eq!(run.outputs["y"].shape(), [COUNT, 4]);
    assert_eq!(run.output::<[f32; 4]>("y").unwrap()[4][..2], [2.0, 1.0]);
    assert_eq!(run.output::<f64>("y").unwrap()[16], 2.0);
    assert_refused(run.output::<u32>("y"), &["output `y`", "holds f32"]);
    assert_refused(run.output::<[f32; 3]>("y"), &["no whole number of"]);
    assert_refused(run.output::<f32>("z"), &["unknown output `z`", "`y`"]);
}

#[test]
fn passes_share_scratch_and_take_uniforms_and_push_constants() {
    let add = "#version 450
        layout(local_size_x = 64) in;
        layout(binding = 0) readonly buffer From { uint from[]; };
        layout(binding = 1) buffer To { uint to[]; };
        layout(binding = 2) uniform Scale { uint factor; };
        layout(push_constant) uniform Push { uint offset; };
        void main() { uint i = gl_GlobalInvocationID.x; to[i] = from[i] * factor + offset + EXTRA; }";
    let pass = |from, to| Kernel::glsl(add).bind([from, to, "scale"]).define("EXTRA", 0).threads(COUNT);
    let expected: Vec<u32> = numbers(9).iter().map(|number| number + 4).collect();
    let results = experiment()
        .scratch::<u32>("between", COUNT)
        .uniforms("scale", BTreeMap::from([("factor", 3)]))
        .expect("y", expected)
        .arm("twice", [pass("x", "between").push("offset", 1), pass("between", "y").push("offset", 1)])
        .verify()
        .unwrap();
    results.assert_verified();
    assert_eq!((results.runs().count(), results.arm("twice").unwrap().dispatches), (1, 2));
}

#[test]
fn an_image_takes_bytes_and_gives_them_back() {
    let source = "@group(0) @binding(0) var source: texture_2d<f32>;
        @group(0) @binding(1) var flipped: texture_storage_2d<rgba8unorm, write>;
        @compute @workgroup_size(1) fn main(@builtin(global_invocation_id) id: vec3u) {
            textureStore(flipped, id.xy, textureLoad(source, id.xy, 0).abgr);
        }";
    let texels: Vec<[u8; 4]> = (0..6).map(|i| [i, 50, 100, 255]).collect();
    let flipped: Vec<[u8; 4]> = texels.iter().map(|&[r, g, b, a]| [a, b, g, r]).collect();
    let picture = |texels: &Vec<[u8; 4]>| Array::from(texels).with_shape(&[2, 3, 4]).unwrap();
    let results = Experiment::new("flip")
        .image("source", Data::new().set("format", "rgba8unorm"))
        .image("flipped", Data::new().set("format", "rgba8unorm"))
        .input("source", picture(&texels))
        .expect("flipped", picture(&flipped))
        .arm("flip", Kernel::wgsl(source).bind(["source", "flipped"]).threads("flipped"))
        .verify()
        .unwrap();
    results.assert_verified();
    assert_eq!(results.arm("flip").unwrap().output::<[u8; 4]>("flipped").unwrap(), flipped);
    assert_refused(Array::from(&texels).with_shape(&[5, 5]), &["24 numbers", "[5, 5]"]);
}

#[test]
fn a_bench_file_is_an_experiment() {
    let path = input("tune/spin/bench.toml");
    let typed = vkarms("verify --json").arg(&path).exits(1).json();
    let results = Experiment::load(&path).unwrap().verify().unwrap();
    let loaded: serde_json::Value =
        serde_json::from_str(&Document::Verify(results.record.clone()).to_json()).unwrap();
    assert_eq!(loaded["results"].as_array().unwrap().len(), 13);
    for (index, result) in typed["results"].as_array().unwrap().iter().enumerate() {
        for field in ["suite", "case", "arm", "name", "params", "verdict", "failure", "pipelines"] {
            assert_eq!(loaded["results"][index][field], result[field], "{field}");
        }
    }
    assert_refused(results.arm("spin"), &["ran 12 times"]);
    assert_refused(results.arm("plian"), &["did you mean `plain`?"]);

    // Data from Rust replaces what the file generates.
    let sums = Experiment::load(input("block_sum/bench.toml")).unwrap().param("n", 16384);
    let results = sums
        .input("values", vec![3u32; 16384])
        .expect("sums", [768u32; 64])
        .verify()
        .unwrap();
    assert_eq!(verdicts(&results), [Verdict::Verified; 2]);
}

#[test]
fn parameters_keep_their_order_whatever_their_values() {
    let shapes = [BTreeMap::from([("factor", 2)])];
    let arm = kernel("u32", "y[i] = FACTOR * x[i] + EXTRA;")
        .define("FACTOR", "shape.factor")
        .define("EXTRA", "extra");
    let swept = experiment()
        .param("shape", shapes)
        .param("extra", [0])
        .expect("y", numbers(2))
        .arm("a", arm);
    let results = swept.verify().unwrap();
    results.assert_verified();
    assert_eq!(results.record.results[0].arm, "a:shape=2:extra=0");
}

#[test]
fn a_mistake_is_an_error_that_names_it() {
    let unnamed = Kernel::wgsl("\n\nfn main() { let a = ; }").groups(1);
    for (experiment, phrases) in [
        (experiment(), &["double: no arms"][..]),
        (experiment().arm("a", []), &["arm `a` has no passes"]),
        (experiment().arm("a", doubling().bind(["x", "why"])), &["double: unknown buffer", "`why`"]),
        (experiment().arm("a", doubling().set("thread", 4)), &["double: unknown key `thread`"]),
        (experiment().arm("a", doubling().threads(None::<u32>)), &["`null`"]),
        (experiment().arm("a", unnamed), &["a.inline.wgsl:3"]),
        (experiment().arm("a", Kernel::file("absent.wgsl").groups(1)), &["absent.wgsl"]),
        (experiment().expect("y", [1u32]).arm("a", doubling()), &["the given array holds 1 elements", "256"]),
        (experiment().expect("y", [-1; COUNT]).arm("a", doubling()), &["element 0 is -1"]),
        (experiment().input("x", [0u32; 0]).arm("a", doubling()), &["`x` needs a `count`"]),
    ] {
        assert_refused(experiment.verify(), phrases);
    }
    let folder = Folder::with(&[("bench.toml", "name = 'a'\nbufers = 1\n")]);
    assert_refused(Experiment::load(folder.path().join("bench.toml")), &["bench.toml:2", "`bufers`"]);
}

/// The endless kernel is safe only because the tests run on a CPU driver.
#[test]
fn with_a_worker_a_crash_or_a_hang_costs_one_arm() {
    let mut experiment = Experiment::load(input("verdicts/loop.toml")).unwrap();
    let crashing = Experiment::load(input("verdicts/spec_threads.toml"))
        .unwrap()
        .arms
        .pop()
        .unwrap();
    let mut passes = crashing.passes;
    passes[0]
        .keys
        .insert("bind".into(), experiment.arms[0].passes[0].keys["bind"].clone());
    experiment.arms.push(Arm::new("crashing", passes));
    experiment.worker = Some(env!("CARGO_BIN_EXE_vkarms").into());
    experiment.timeout = Some(5.0);
    let results = experiment.verify().unwrap();
    assert_eq!(results.runs().count(), 1);
    assert_fails(&results, &["timed out", "crashed"]);
    assert_refused(results.arm("crashing"), &["spec_threads.hlsl", "crashed"]);
}

#[test]
fn a_lone_arm_is_checked_against_itself_at_another_place() {
    let mut experiment = experiment().arm("double", doubling());
    experiment.worker = Some(env!("CARGO_BIN_EXE_vkarms").into());
    experiment.places = vec!["usual=".parse().unwrap(), "narrow=LP_NATIVE_VECTOR_WIDTH=128".parse().unwrap()];
    let results = experiment.verify().unwrap();
    assert_eq!(verdicts(&results), [Verdict::Reference, Verdict::Verified]);
    assert_eq!(results.record.devices[1].limits.subgroup_size, 4);
    assert_refused(results.arm("double"), &["places"]);
}

#[test]
fn the_front_page_is_at_most_20_lines() {
    let front_page = include_str!("../src/lib.rs").split("//! ```\n").nth(1).unwrap();
    assert!(front_page.contains(".check(") && front_page.lines().count() <= 20, "{front_page}");
}
