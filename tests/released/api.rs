//! Every public path, with its types. It is checked by being compiled.
#![allow(dead_code, clippy::type_complexity, reason = "it spells out types, and has only to compile")]

use std::collections::BTreeMap;
use std::fmt::{Debug, Display};
use std::hash::Hash;
use std::path::{Path, PathBuf};
use std::process::ExitCode;
use std::str::FromStr;

use clap::{Args, ValueEnum};
use indexmap::IndexMap;
use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Map, Value};
use vkarms::results::*;
use vkarms::*;

macro_rules! fields {
    ($record:ty { $($field:ident: $kind:ty),* $(,)? }) => {
        $(let _: fn(&mut $record) -> &mut $kind = |record| &mut record.$field;)*
    };
}

macro_rules! variants {
    ($choice:ty { $($variant:ident $(($holds:ty))?),* $(,)? }) => {
        $(let _: variants!(@made $choice $(, $holds)?) = <$choice>::$variant;)*
    };
    (@made $choice:ty) => { $choice };
    (@made $choice:ty, $holds:ty) => { fn($holds) -> $choice };
}

macro_rules! implement {
    ({ $($bounds:tt)* } for $($kind:ty),* $(,)?) => {{
        fn implements<T: $($bounds)*>() {}
        $(implements::<$kind>();)*
    }};
}

fn functions() {
    let _: fn() -> ExitCode = cli::main;
    let _: fn(&bench::Selection) -> Result<bench::Output> = bench::run;
    let _: fn(&bench::Selection, &bench::Timing, &dyn Progress) -> Result<Bench> = bench::bench;
    let _: fn(&bench::Selection, &dyn Progress) -> Result<Bench> = bench::verify;
    let _: fn(&calibrate::Options, &dyn Progress) -> Result<Calibration> = calibrate::calibrate;
    let _: fn(&cross::Options, &dyn Progress) -> Result<Cross> = cross::cross;
    let _: fn(&diff::Diff) -> usize = diff::Diff::regressions;
    let _: fn(&diff::Diff) -> String = diff::Diff::to_json;
    let _: fn(&diff::Diff) -> String = diff::Diff::to_text;
    let _: fn(&diff::Diff) -> String = diff::Diff::to_markdown;
    let _: fn(&Document, &Document, &diff::Thresholds) -> Result<diff::Diff> = diff::diff;
    let _: fn(&lowering::Options, &dyn Progress) -> Result<Lowering> = lowering::lowering;
    let _: fn(&[Document], &Path) -> Result<()> = report::write;
    let _: u64 = FORMAT;
    let _: fn(&Document) -> String = Document::to_json;
    let _: fn(&Bench) -> bool = Bench::all_verified;
    let _: for<'a> fn(&'a Case, &str) -> Option<&'a Value> = Case::get;
    let _: fn(&Ratio) -> bool = Ratio::shows_difference;
    let _: fn(&Calibration) -> bool = Calibration::agrees;
    let _: fn(&Cross) -> bool = Cross::all_agree;
    let _: fn(&Device) -> bool = Device::is_cpu;
    let _: for<'a> fn(&'a LoweredKernel, &str) -> Option<&'a Build> = LoweredKernel::build;
    let _: fn(&Pipeline) -> Option<u64> = Pipeline::spills;
    let _: fn(&Tightness) -> bool = Tightness::nothing_missed;
    let _: fn(&stats::Targets, &dyn Progress) -> Result<stats::Devices> = stats::devices;
    let _: fn(&stats::Options, &dyn Progress) -> Result<Stats> = stats::stats;
    let _: fn(&suites::lights::TightnessOptions, &dyn Progress) -> Result<Tightness> =
        suites::lights::tightness;
    let _: fn(Option<&str>) -> Result<Vec<suites::Arm>> = suites::arms;
    let _: fn() -> Result<Vec<Device>> = devices;
    let _: fn(PathBuf) -> Result<PathBuf> = bench_file::init;
    let _: fn(&[PathBuf], &[String]) -> Result<()> = report::from_files;
    let _: fn(PathBuf) -> Result<Document> = Document::load;
    let _: fn(&Document, PathBuf) -> Result<()> = Document::save;
    let _: fn(&Case) -> Vec<(&str, &Value)> = |case| case.iter().collect();
}

fn fields() {
    fields!(bench::Selection {
        suite: Option<String>, arms: Vec<String>, compilers: Vec<Toolchain>, cases: suites::Options,
        file: bench_file::Options, device: DeviceOptions,
    });
    fields!(bench::Output {
        device: Device, suite: String, arm: String, case: Case, verified: bool, failure: Option<String>,
        warnings: Vec<String>, fields: Map<String, Value>, text: String,
    });
    fields!(bench::Timing { iterations: Option<u32>, cache: Cache, steps: bool });
    fields!(bench_file::Options { params: Vec<String>, save_outputs: Option<PathBuf> });
    fields!(calibrate::Options { device: DeviceOptions });
    fields!(cross::Options {
        selection: bench::Selection, iterations: Option<u32>, cache: Cache, untimed: bool,
        twins: Option<PathBuf>, enable_toggles: Vec<String>, disable_toggles: Vec<String>,
    });
    fields!(diff::Thresholds {
        max_register_growth: Option<f64>, max_code_growth: Option<f64>, max_scratch_growth: u64,
        max_spill_growth: u64, max_occupancy_drop: f64, max_slowdown: f64,
    });
    fields!(diff::Diff {
        compared: usize, changes: Vec<diff::Change>, totals: Vec<diff::Total>, added: Vec<String>,
        removed: Vec<String>, warnings: Vec<String>,
    });
    fields!(diff::Change {
        name: String, regression: bool, figures: Vec<diff::Figure>, error: Option<String>,
    });
    fields!(diff::Figure { name: &'static str, old: f64, new: f64, hurt: bool, regression: bool });
    fields!(diff::Total {
        name: &'static str, rows: usize, old: f64, new: f64, helped: usize, hurt: usize,
    });
    fields!(lowering::Options {
        paths: Vec<PathBuf>, entry: Option<String>, defines: Vec<String>, includes: Vec<PathBuf>,
        constants: Vec<String>, arms: Vec<String>, iterations: Option<u32>, untimed: bool,
        cases: suites::Options, file: bench_file::Options, targets: stats::Targets,
    });
    fields!(Limits {
        threads: u32, workgroup_size: [u32; 3], groups: [u32; 3], shared_bytes: u32, storage_bytes: u64,
        uniform_bytes: u64, push_constant_bytes: u32, storage_buffers: u32, image_size: u32,
        memory_bytes: u64, subgroup_size: u32, subgroup_sizes: Option<[u32; 2]>, subgroup_operations: bool,
    });
    fields!(Bench {
        date: String, device: Device, conditions: Conditions, results: Vec<ArmResult>,
        skipped: Vec<SkippedArm>, pipelines: Vec<Pipeline>, warnings: Vec<String>, stopped: Option<String>,
    });
    fields!(Conditions {
        robust_buffer_access: bool, cache: Cache, subgroup_size: Option<u32>,
        bandwidth_gb_per_s: Option<f64>,
    });
    fields!(ArmResult {
        suite: String, arm: String, compiler: String, case: Case, verified: bool, failure: Option<String>,
        reproduce: Option<String>, time: Time, ratio: Option<Ratio>, samples_us: Vec<f64>, metrics: Metrics,
        dispatches: usize, bytes: Option<f64>, items: Option<f64>, pipelines: Vec<usize>, phases: Vec<Part>,
        steps: Vec<Part>,
    });
    fields!(Time { p10_us: Option<f64>, p50_us: Option<f64>, p90_us: Option<f64>, mean_us: Option<f64> });
    fields!(Ratio { baseline: String, value: f64, interval: Option<[f64; 2]> });
    fields!(Part { name: String, time: Time });
    fields!(SkippedArm { suite: String, arm: String, compiler: String, case: Case, message: String });
    fields!(Calibration {
        date: String, device: Device, architecture: Option<String>, timer_step_ns: Option<f64>,
        dispatch_us: Option<f64>, further_dispatch_us: Option<f64>, bandwidth_gb_per_s: Option<f64>,
        sms: Option<u32>, residency: Vec<Residency>, skipped: Vec<String>,
    });
    fields!(Residency {
        pipeline: Pipeline, limiter: Option<Limiter>, predicted: Option<u32>, measured: u32,
    });
    fields!(Cross {
        date: String, device: Device, dawn: Option<Adapter>, conditions: Conditions,
        results: Vec<CrossResult>, skipped: Vec<SkippedArm>, warnings: Vec<String>, errors: Vec<String>,
        stopped: Option<String>,
    });
    fields!(Adapter { version: String, device: Device, same_device: Option<bool>, toggles: Vec<String> });
    fields!(CrossResult {
        suite: String, arm: String, compiler: String, case: Case, agree: Option<bool>,
        difference: Option<String>, reproduce: Option<String>, native: PathResult, dawn: Option<PathResult>,
    });
    fields!(PathResult {
        verified: bool, failure: Option<String>, time: Time, floor_us: Option<f64>, ratio: Option<Ratio>,
        samples_us: Vec<f64>,
    });
    fields!(Device {
        name: String, kind: DeviceKind, vendor_id: u32, device_id: u32, driver: String,
        driver_id: Option<i32>, driver_version: String, api_version: String,
        timestamp_period_ns: Option<f64>, timestamp_bits: Option<u32>, statistics: bool, limits: Limits,
    });
    fields!(Lowering {
        date: String, device: Option<Device>, robust_buffer_access: bool, kernels: Vec<LoweredKernel>,
        warnings: Vec<String>, errors: Vec<String>, stopped: Option<String>,
    });
    fields!(LoweredKernel { name: String, timed_in: Option<TimedIn>, builds: Vec<Build> });
    fields!(TimedIn { suite: String, arm: String, case: Case });
    fields!(Build {
        compiler: String, compiler_options: String, remedy: Option<Remedy>, counts: Counts,
        pipelines: Vec<Pipeline>, verified: Option<bool>, failure: Option<String>, time: Time,
        to_shaderc: Option<Ratio>, to_default: Option<Ratio>, samples_us: Vec<f64>,
    });
    fields!(Remedy { name: String, advice: String });
    fields!(Counts {
        instructions: u64,
        clamps: u64,
        loops: u64,
        loop_guards: u64,
        zeroed_shared_bytes: u64,
        zeroed_private_arrays: u64,
        division_guards: u64,
        atomics: u64,
    });
    fields!(Peer {
        date: String, library: String, device: String, toolchain: String, methods: Vec<PeerMethod>,
        results: Vec<PeerResult>,
    });
    fields!(PeerMethod { name: String, description: String, floor: Time });
    fields!(PeerResult {
        suite: String,
        arm: String,
        case: Case,
        method: String,
        verified: bool,
        time: Time,
    });
    fields!(Stats {
        date: String, targets: Vec<Target>, robust_buffer_access: bool, pipelines: Vec<Pipeline>,
        errors: Vec<Omission>, skipped: Vec<Omission>, stopped: Option<String>, effort: Effort,
    });
    fields!(Target {
        name: String, offline: bool, architecture: Option<String>, device: Device, lacks: Vec<String>,
    });
    fields!(Omission {
        path: String, relative_path: Option<String>, entry: Option<String>, variant: Option<String>,
        target: Option<String>, message: String,
    });
    fields!(Effort { workers: usize, startup_ms: f64, wall_ms: f64, driver_ms: f64 });
    fields!(Pipeline {
        name: String, relative_path: Option<String>, entry: String, variant: Option<String>, target: String,
        compiler: String, compiler_options: String, stage: String, defines: BTreeMap<String, String>,
        constants: BTreeMap<String, String>, default_constants: BTreeMap<String, String>,
        threads: Option<u32>, default_workgroup_size: bool, subgroup_size: Option<u32>,
        registers: Option<u64>, scalar_registers: Option<u64>, spilled_registers: Option<u64>,
        spilled_scalar_registers: Option<u64>, scratch_bytes: Option<u64>, shared_bytes: Option<u64>,
        declared_shared_bytes: Option<u64>, code_bytes: Option<u64>, instructions: Option<u64>,
        occupancy: Option<f64>, resident_subgroups: Option<u64>, limiter: Option<Limiter>,
        next_step: Option<String>, driver_occupancy: Option<f64>, compile_ms: Option<f64>,
        notes: Vec<String>, raw: IndexMap<String, Value>,
    });
    fields!(Tightness { date: String, results: Vec<Admitted> });
    fields!(Admitted {
        case: Case, test: String, description: String, point_pairs: f64, spot_pairs: f64, pairs: f64,
        pairs_range: [f64; 2], times_exact: Option<f64>, lights_per_pixel: Option<f64>, missed_pairs: u64,
    });
    fields!(stats::Devices { devices: Vec<Device>, targets: Vec<Target>, unavailable: Vec<Omission> });
    fields!(stats::Targets {
        names: Vec<String>, icd: Option<PathBuf>, timeout: Option<f64>, jobs: Option<u16>,
        device: DeviceOptions, worker: Option<PathBuf>,
    });
    fields!(stats::Options {
        paths: Vec<PathBuf>, exclude: Vec<String>, includes: Vec<PathBuf>, defines: Vec<String>,
        constants: Vec<String>, stage: Option<Stage>, entry: Option<String>, language: Option<Language>,
        preprocess: Option<String>, compilers: Vec<Toolchain>, sort: Option<stats::Order>,
        isa: Option<PathBuf>, targets: stats::Targets,
    });
    fields!(suites::lights::TightnessOptions {
        resolution: Vec<suites::lights::Resolution>, lights: Vec<u32>,
        scene: Vec<suites::lights::SceneKind>, input: Option<PathBuf>, seed: Option<u64>, seeds: Option<u32>,
    });
    fields!(suites::lights::Options {
        resolution: Vec<suites::lights::Resolution>, lights: Vec<u32>,
        scene: Vec<suites::lights::SceneKind>, visible: Vec<suites::lights::Visible>, shade: bool,
        light_budget: Option<u32>, image: Option<PathBuf>, heat_map: Option<PathBuf>,
    });
    fields!(suites::sort::Options {
        count: Vec<u32>, distribution: Vec<suites::sort::Distribution>, frames: Option<u32>,
        first_frame: Option<u32>, passes: Option<u32>, trace: bool,
    });
    fields!(suites::Arm {
        suite: &'static str, name: &'static str, summary: &'static str, set: suites::ArmSet,
    });
    fields!(suites::Options {
        input: Option<PathBuf>, seed: Option<u64>, all: bool, lights: suites::lights::Options,
        sort: suites::sort::Options,
    });
    fields!(Guards { bounds: bool, loops: bool, zeroing: bool, division: bool });
    fields!(Toolchain { compiler: Compiler, guards: Guards, clamped: bool });
    fields!(DeviceOptions { device: Option<String>, wave: Option<u32>, no_robust: bool, validate: bool });
}

fn variants() {
    variants!(Document {
        Bench(Bench), Verify(Bench), Stats(Stats), Calibrate(Calibration), Cross(Cross), Lowering(Lowering),
        Tightness(Tightness), Peer(Peer),
    });
    variants!(Cache { Warm, Cold });
    variants!(DeviceKind { Discrete, Integrated, Virtual, Other, Cpu });
    variants!(Limiter { None, Registers, ScalarRegisters, SharedMemory, Workgroups, WorkgroupSize });
    variants!(stats::Order { Worst, Occupancy, Registers, Scratch, Shared, Code, CompileTime, Name });
    variants!(suites::lights::SceneKind { Proposal, Clump, Huge, Street });
    variants!(suites::lights::Visible { List, Bits });
    variants!(suites::sort::Distribution {
        Random,
        Uniform,
        OneBucket,
        OutlierLow,
        OutlierHigh,
        Sorted,
        Reversed,
        Flat,
        Empty,
        Moving,
    });
    variants!(suites::ArmSet { Default, All, Control });
    variants!(Error {
        Input(String), Environment(String), Unsupported(String), DeviceLost(String), Interrupted,
    });
    variants!(Language { Glsl, Hlsl, Wgsl, Spirv });
    variants!(Stage { Compute, Vertex, Fragment });
    variants!(Compiler { Shaderc, Tint, Naga });
    let _ = |path: PathBuf, source: std::io::Error| Error::Io { path, source };
    let _: Metrics = IndexMap::<String, f64>::new();
}

fn traits() {
    implement!({ Clone + Debug + Default + Args + Send + Sync } for
        bench::Selection, bench::Timing, bench_file::Options, calibrate::Options, cross::Options,
        diff::Thresholds, lowering::Options, stats::Targets, stats::Options,
        suites::lights::TightnessOptions, suites::lights::Options, suites::sort::Options, suites::Options,
        DeviceOptions);
    implement!({ Clone + Debug + Serialize + Send + Sync } for
        bench::Output, diff::Change, diff::Figure, suites::Arm);
    implement!({ Clone + Debug + Default + Serialize + Send + Sync } for
        diff::Diff, diff::Total, stats::Devices);
    implement!({ Clone + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync } for
        Limits, Conditions, Ratio, Target, Pipeline);
    implement!({ Clone + Debug + Serialize + DeserializeOwned + Send + Sync } for Document);
    implement!({ Clone + Debug + Default + Serialize + DeserializeOwned + Send + Sync } for
        Bench, ArmResult, Part, SkippedArm, Calibration, Residency, Cross, Adapter, CrossResult,
        PathResult, Lowering, LoweredKernel, TimedIn, Build, Remedy, Peer, PeerMethod, PeerResult, Stats,
        Tightness, Admitted);
    implement!({ Clone + Copy + Debug + Default + PartialEq + Eq + Serialize + DeserializeOwned + ValueEnum + Send + Sync } for
        Cache);
    implement!({ Clone + Debug + Default + Display + PartialEq + Serialize + DeserializeOwned + Send + Sync } for
        Case, Device, Omission);
    implement!({ Clone + Copy + Debug + Default + PartialEq + Serialize + DeserializeOwned + Send + Sync } for
        Time, Effort);
    implement!({ Clone + Copy + Debug + Default + PartialEq + Eq + Ord + Serialize + DeserializeOwned + Send + Sync } for
        DeviceKind);
    implement!({ Clone + Copy + Debug + Default + PartialEq + Eq + Serialize + DeserializeOwned + Send + Sync } for
        Counts);
    implement!({ Clone + Copy + Debug + Display + PartialEq + Eq + Serialize + DeserializeOwned + Send + Sync } for
        Limiter);
    implement!({ Clone + Copy + Debug + PartialEq + Eq + ValueEnum + Send + Sync } for
        stats::Order, suites::sort::Distribution);
    implement!({ Clone + Copy + Debug + Display + PartialEq + Eq + FromStr + Send + Sync } for
        suites::lights::Resolution);
    implement!({ Clone + Copy + Debug + Default + PartialEq + Eq + ValueEnum + Send + Sync } for
        suites::lights::SceneKind, suites::lights::Visible);
    implement!({ Clone + Copy + Debug + PartialEq + Eq + Serialize + Send + Sync } for suites::ArmSet);
    implement!({ Debug + Display + std::error::Error + Send + Sync } for Error);
    implement!({ Clone + Copy + Debug + PartialEq + Eq + Hash + Serialize + DeserializeOwned + ValueEnum + Send + Sync } for
        Language, Stage);
    implement!({ Clone + Copy + Debug + Default + PartialEq + Eq + Hash + Send + Sync } for Compiler, Guards);
    implement!({ Clone + Copy + Debug + Default + Display + PartialEq + Eq + Hash + FromStr + Serialize + DeserializeOwned + Send + Sync } for
        Toolchain);
    implement!({ From<Compiler> + Into<String> + TryFrom<String> } for Toolchain);
    implement!({ TryFrom<[u32; 2]> } for suites::lights::Resolution);
    implement!({ Progress } for (), Watcher);
}

struct Watcher;

impl Progress for Watcher {
    fn advance(&self, _done: u64, _total: u64, _doing: &str) {}
    fn notice(&self, _message: &str) {}
    fn cancelled(&self) -> bool {
        false
    }
}
