//! Tests that no remedy changes what a loop computes.
//!
//! Random loops are run on a Vulkan device before and after each remedy, with indices from the whole range of `u32` and
//! `i32`. The results are compared with a model of the loops in Rust.

use rand::seq::IndexedRandom;
use rand::{RngExt, SeedableRng};
use rand_chacha::ChaCha8Rng;

use super::super::REMEDIES;
use super::apply;
use crate::plan::{
    Draft, Executor, InitialFill, KernelSource, PipelineRecipe, PipelineSpec, PlanId, ShaderFile,
};
use crate::shader::{CompileRequest, Memo, Toolchain, build};
use crate::vulkan::{DeviceOptions, VulkanExecutor};

const LOOPS: usize = 48;
const THREADS: usize = 64;
/// How many random inputs are drawn for each loop. Those with which the loop runs too long are dropped.
const TRIES_FOR_EACH_LOOP: usize = 400;
/// lavapipe gives up on a long loop, so an input is run only if the loop ends within this many trips.
const MAX_TRIPS: u32 = 80;
/// The trip on which a body that leaves early does so.
const LAST_TRIP: u32 = 40;

/// How a loop changes its index on each trip.
#[derive(Clone, Copy, PartialEq)]
enum LoopStep {
    Add(u32),
    /// Adds the constant `WIDE`.
    AddNamed,
    /// Adds a stride that only the running kernel knows.
    AddUnknown,
    Double,
    Halve,
    ClearLowestBit,
}

/// What a loop's body does, besides adding the index to a hash.
#[derive(Clone, Copy, PartialEq)]
enum LoopBody {
    Plain,
    Continues,
    Breaks,
    Returns,
    LowersTheBound,
}

/// A generated loop. Its two inputs are `a`, the index's first value, and `b`, the bound.
#[derive(Clone, Copy)]
struct Loop {
    is_signed: bool,
    /// Whether the condition is `i <= n` and not `i < n`.
    is_inclusive: bool,
    /// Whether the loop's head declares the index.
    declares_index: bool,
    /// A literal for the index to start at, in place of the input.
    start: Option<u32>,
    step: LoopStep,
    body: LoopBody,
}

/// A stride so large that an index soon wraps.
const WIDE: u32 = 1 << 28;

/// The stride of [`LoopStep::AddUnknown`], as the shader works it out.
fn stride_of(bound: u32) -> u32 {
    bound % 5 + 1
}

impl Loop {
    fn random(random: &mut ChaCha8Rng) -> Self {
        use LoopStep::{Add, AddNamed, AddUnknown, ClearLowestBit, Double, Halve};
        let steps = [
            Add(1),
            Add(1),
            Add(1),
            Add(4),
            Add(3),
            Add(1 << 30),
            Add(0x3000_0001),
            AddNamed,
            AddUnknown,
            Double,
            Double,
            Halve,
            ClearLowestBit,
        ];
        let step = *steps.choose(random).unwrap();
        let bodies = [
            LoopBody::Plain,
            LoopBody::Plain,
            LoopBody::Plain,
            LoopBody::Continues,
            LoopBody::Breaks,
            LoopBody::Returns,
            LoopBody::LowersTheBound,
        ];
        Self {
            is_signed: random.random(),
            is_inclusive: random.random_ratio(1, 3),
            declares_index: random.random_ratio(3, 4),
            start: [None, Some(1), Some(2), Some(11)]
                .choose(random)
                .unwrap()
                .filter(|_| step == Double),
            step,
            body: *bodies.choose(random).unwrap(),
        }
    }

    /// The WGSL function `loop{number}`, which runs this loop and returns a hash of every index that the loop saw.
    fn wgsl(self, number: usize) -> String {
        let ty = if self.is_signed { "i32" } else { "u32" };
        let below = if self.is_inclusive { "i <= n" } else { "i < n" };
        let (condition, step) = match self.step {
            LoopStep::Add(1) => (below, "i++".into()),
            LoopStep::Add(stride) => (below, format!("i += {stride}")),
            LoopStep::AddNamed => (below, "i += WIDE".into()),
            LoopStep::AddUnknown => (below, "i += stride".into()),
            LoopStep::Double => (below, "i *= 2".into()),
            LoopStep::Halve => ("i > 0", "i /= 2".into()),
            LoopStep::ClearLowestBit => ("i != 0", "i &= i - 1".into()),
        };
        let last = match self.body {
            LoopBody::Plain => String::new(),
            LoopBody::Continues => "if trips % 2 == 0 { continue; } sum += 7;".into(),
            LoopBody::Breaks => format!("if trips == {LAST_TRIP} {{ break; }}"),
            LoopBody::Returns => format!("if trips == {LAST_TRIP} {{ return sum; }}"),
            LoopBody::LowersTheBound => "n--;".into(),
        };
        let start = self.start.map_or(format!("{ty}(a)"), |start| start.to_string());
        let declaration = format!("var i: {ty} = {start};");
        let before = if self.declares_index { "" } else { &declaration };
        let initialiser = if self.declares_index { &declaration } else { ";" };
        // An index that outlives the loop must end with the right value too.
        let result = if self.declares_index { "sum" } else { "sum + u32(i)" };
        format!(
            "fn loop{number}(a: u32, b: u32) -> u32 {{
                var sum = 1u; var trips = 0u; var n = {ty}(b); let stride = {ty}(b % 5 + 1); {before}
                for ({initialiser} {condition}; {step}) {{ sum = sum * 31 + u32(i); trips++; {last} }}
                return {result};
            }}\n"
        )
    }

    /// What the WGSL function should return, or `None` if the loop does not end within [`MAX_TRIPS`].
    fn expected_hash(self, a: u32, b: u32) -> Option<u32> {
        let value = |bits: u32| if self.is_signed { i64::from(bits as i32) } else { i64::from(bits) };
        let mut index = self.start.unwrap_or(a);
        let mut bound = b;
        let mut sum = 1u32;
        for trip in 1..=MAX_TRIPS {
            let goes_on = match self.step {
                LoopStep::Halve => value(index) > 0,
                LoopStep::ClearLowestBit => index != 0,
                _ => value(index) < value(bound) + i64::from(self.is_inclusive),
            };
            let at_the_end = |sum: u32| sum.wrapping_add(if self.declares_index { 0 } else { index });
            if !goes_on {
                return Some(at_the_end(sum));
            }
            sum = sum.wrapping_mul(31).wrapping_add(index);
            match self.body {
                LoopBody::Continues if trip % 2 == 1 => sum = sum.wrapping_add(7),
                LoopBody::Breaks if trip == LAST_TRIP => return Some(at_the_end(sum)),
                LoopBody::Returns if trip == LAST_TRIP => return Some(sum),
                LoopBody::LowersTheBound => bound = bound.wrapping_sub(1),
                _ => {}
            }
            index = match self.step {
                LoopStep::Add(stride) => index.wrapping_add(stride),
                LoopStep::AddNamed => index.wrapping_add(WIDE),
                LoopStep::AddUnknown => index.wrapping_add(stride_of(b)),
                LoopStep::Double => index.wrapping_mul(2),
                LoopStep::Halve => (value(index) / 2) as u32,
                LoopStep::ClearLowestBit => index & index.wrapping_sub(1),
            };
        }
        None
    }
}

/// A random input, which is usually close to a value at which `u32` or `i32` wraps.
fn random_input(random: &mut ChaCha8Rng) -> u32 {
    let centre: u32 = *[0, 1 << 31, 0, 1 << 31, random.random()].choose(random).unwrap();
    centre.wrapping_add_signed(random.random_range(-6..6))
}

/// A kernel in which each thread reads a loop's number and its two inputs, runs that loop, and writes the hash.
fn shader(loops: &[Loop]) -> String {
    let functions: String = loops
        .iter()
        .enumerate()
        .map(|(number, generated)| generated.wgsl(number))
        .collect();
    let case = |number| format!("case {number}u: {{ sum = loop{number}(given.y, given.z); }}\n");
    let cases: String = (0..loops.len()).map(case).collect();
    format!(
        "const WIDE = {WIDE};
        @group(0) @binding(0) var<storage, read> inputs: array<vec4u>;
        @group(0) @binding(1) var<storage, read_write> sums: array<u32>;
        {functions}
        fn f(first: u32, t: u32) {{
            let given = inputs[first + t];
            var sum = 0u;
            switch given.x {{ {cases} default: {{ }} }}
            sums[first + t] = sum;
        }}
        @compute @workgroup_size({THREADS})
        fn main(@builtin(workgroup_id) group: vec3u, @builtin(local_invocation_index) t: u32) {{ f(group.x * {THREADS}, t); }}"
    )
}

/// Runs a kernel from [`shader`], and returns the hash for each input.
fn run_on_device(device: &mut VulkanExecutor, wgsl: &str, inputs: &[[u32; 4]]) -> Vec<u32> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("loops.wgsl");
    std::fs::write(&path, wgsl).unwrap();
    let mut draft = Draft::default();
    let given = draft.input("inputs", inputs);
    let sums = draft.output::<u32>("sums", inputs.len() as u64);
    let recipe = PipelineRecipe::from(KernelSource::File(ShaderFile { path, ..ShaderFile::default() }));
    draft.pass_of(recipe).read("inputs", given).write("sums", sums).groups([
        (inputs.len() / THREADS) as u32,
        1,
        1,
    ]);
    let plan = draft.map_pipelines(|recipe| {
        let built = build(&CompileRequest::new(recipe, Toolchain::default()), &mut Memo::default(), &());
        let stages = vec![built.into_only_module(&recipe.kernel)?];
        Ok(PipelineSpec {
            stages,
            partners: Vec::new(),
            subgroups: recipe.subgroups,
            state: recipe.state.clone(),
        }
        .into())
    });
    let loaded = PlanId::new_unique();
    device
        .load(loaded, &plan.unwrap_or_else(|error| panic!("{error}\n{wgsl}")))
        .unwrap();
    device.execute(loaded, InitialFill::FIRST).unwrap();
    let words = device.read(loaded, sums, 0..inputs.len() as u64).unwrap();
    device.unload(loaded);
    words.to_vec()
}

#[test]
fn every_remedy_keeps_what_every_loop_computes_over_the_whole_range_of_its_index() {
    let mut device = VulkanExecutor::open(&DeviceOptions::default(), std::time::Duration::MAX).unwrap();
    let mut counted_down = 0;
    let mut given_constant_bounds = 0;
    let mut is_mistake_caught = false;
    for seed in 0..4 {
        let mut random = ChaCha8Rng::seed_from_u64(seed);
        let loops: Vec<_> = (0..LOOPS).map(|_| Loop::random(&mut random)).collect();
        let mut inputs = Vec::new();
        let mut wanted = Vec::new();
        for (number, generated) in (0..).zip(&loops) {
            for _ in 0..TRIES_FOR_EACH_LOOP {
                let a = random_input(&mut random);
                let b = if random.random() {
                    random_input(&mut random)
                } else {
                    a.wrapping_add(random.random_range(0..60))
                };
                if let Some(sum) = generated.expected_hash(a, b) {
                    inputs.push([number, a, b, 0]);
                    wanted.push(sum);
                }
            }
        }
        // The kernel runs whole workgroups.
        inputs.truncate(inputs.len() / THREADS * THREADS);
        let mut first_difference = |wgsl: &str| {
            let found = run_on_device(&mut device, wgsl, &inputs);
            let place = (0..inputs.len()).find(|&place| found[place] != wanted[place])?;
            let [number, a, b, _] = inputs[place];
            Some(format!("with a = {a:#x} and b = {b:#x}:\n{}", loops[number as usize].wgsl(number as usize)))
        };

        let original = shader(&loops);
        assert_eq!(first_difference(&original), None, "the original");
        for remedy in &REMEDIES {
            let changed = apply(remedy.name, &original).expect(remedy.name);
            assert_eq!(first_difference(&changed), None, "{}", remedy.name);
            counted_down += changed.matches("left--").count();
            given_constant_bounds += changed.matches("if !(").count();
            // The inputs must be able to show a mistake, such as the wrong constant bound.
            if changed.contains("0xffffffffu") {
                is_mistake_caught |=
                    first_difference(&changed.replace("0xffffffffu", "0x7fffffffu")).is_some();
            }
        }
    }
    assert!(counted_down >= 50 && given_constant_bounds >= 15, "{counted_down} and {given_constant_bounds}");
    assert!(is_mistake_caught);
}
