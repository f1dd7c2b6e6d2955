//! What `lowering` records.
//!
//! A guard is a check that WGSL requires a compiler to add, such as a clamp on an index. A switch, as in
//! `tint-no-loops`, turns a kind of guard off. A remedy is a change to the source that makes a guard unnecessary.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize, Serializer};

use super::{Case, Device, Envelope, Measurement, Pipeline, Place, Ratio, Time, nullable};

/// The guards that a WGSL compiler adds, as its switches name them.
pub(crate) const GUARDS: [&str; 4] = ["bounds", "loops", "zeroing", "division"];
/// The remedy's name in the build that has every change that `--patch` writes.
pub(crate) const PATCH: &str = "patch";

/// Code is clearly smaller only below this share of another build's size. It can shrink that far by the luck of
/// scheduling and register allocation.
const CLEARLY_SMALLER: f64 = 0.9;

/// The same kernels as shaderc, Tint and naga compile them, with each guard switched in turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lowering {
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The device that the times were measured on, with warm caches.
    pub device: Option<Device>,
    /// Whether the driver checked buffer accesses, for every build alike.
    pub robust_buffer_access: bool,
    /// One entry for each kernel, or each entry point of a file.
    pub kernels: Vec<LoweredKernel>,
    /// The outcome of `--patch`, if it was given.
    #[serde(default)]
    pub patch: Option<Patch>,
}

super::reads_as!(Lowering, envelope: Envelope);

/// One kernel under every compiler.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct LoweredKernel {
    /// The built-in kernel, or the file with its entry point if it has several.
    pub name: String,
    /// Where its dispatches were timed.
    pub timed_in: Option<TimedIn>,
    /// Its builds. A switch or remedy that changes nothing in its SPIR-V has none.
    pub builds: Vec<Build>,
    /// Where Tint guards it, in the order of the source.
    #[serde(default)]
    pub guards: Vec<Guard>,
    /// How often each kind of Tint's guards runs, and what it adds to the machine code.
    #[serde(default)]
    pub guard_totals: Vec<GuardTotal>,
    /// The threads of all its dispatches in one run of the arm `timed_in`, if its guards were counted there.
    pub threads: Option<u64>,
}

impl LoweredKernel {
    /// The build of the unchanged source by this compiler, such as `tint` or `naga-no-loops`.
    pub fn build(&self, compiler: &str) -> Option<&Build> {
        self.builds
            .iter()
            .find(|build| build.compiler == compiler && build.remedy.is_none())
    }

    /// Whether one of its builds is smaller on a target only because the driver did not unroll a loop.
    ///
    /// A guard or a second exit adds code. So a build with one can be clearly smaller than the same kernel without it
    /// only if the driver has stopped copying some loop's body, which is a cost.
    pub(crate) fn stops_unrolling(&self, build: &Build, target: &str) -> bool {
        let size_with_switch =
            |switch: &str| self.build(&format!("{}{switch}", build.compiler))?.code_bytes_on(target);
        let unrolled_size = if build.remedy.is_some() {
            // A remedy cannot take away more code than switching off all the guards does.
            [size_with_switch(""), size_with_switch("-unguarded")]
                .into_iter()
                .flatten()
                .min()
        } else {
            size_with_switch("-no-loops")
        };

        let (Some(size), Some(unrolled_size)) = (build.code_bytes_on(target), unrolled_size) else {
            return false;
        };
        (size as f64) < CLEARLY_SMALLER * unrolled_size as f64
    }

    /// Whether [`stops_unrolling`](Self::stops_unrolling) holds on any of the build's targets.
    pub(crate) fn stops_unrolling_anywhere(&self, build: &Build) -> bool {
        build.pipelines.iter().any(|row| self.stops_unrolling(build, &row.target))
    }

    /// Its build from the files as `--patch` would leave them, if that changes it.
    pub fn patched(&self) -> Option<&Build> {
        self.builds
            .iter()
            .find(|build| build.remedy.as_ref().is_some_and(|remedy| remedy.name == PATCH))
    }
}

/// The guards of one kind that Tint adds to one statement.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Guard {
    /// The kind of guard.
    pub kind: GuardKind,
    /// The line on which the statement starts, if that can be told.
    #[serde(flatten)]
    pub place: Place,
    /// The number of guards.
    pub count: u64,
    /// How often they run, over all threads, in one run of the arm that the kernel was timed in.
    pub executions: Option<u64>,
    /// The start of that line.
    pub source: Option<String>,
}

/// All the guards of one kind that Tint adds to a kernel.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct GuardTotal {
    /// The kind of guard.
    pub kind: GuardKind,
    /// The number of guards. The zeroing of all workgroup memory is one guard, which each thread runs once.
    pub count: u64,
    /// How often they run, as in [`Guard::executions`].
    pub executions: Option<u64>,
    /// For each target that counts instructions: those in Tint's machine code, less those with this kind switched off.
    /// It is negative if the guards make the code shorter, as when they stop a loop from unrolling.
    pub added_instructions: BTreeMap<String, i64>,
}

/// A check that Tint adds.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
#[non_exhaustive]
pub enum GuardKind {
    /// A 64-bit counter that makes a loop end.
    Loop,
    /// A minimum that keeps an index in range.
    Clamp,
    /// A check of an integer divisor.
    Division,
    /// The zeroing of workgroup memory. It belongs to no statement, so only a [`GuardTotal`] has this kind.
    Zeroing,
}

impl GuardKind {
    pub(crate) const ALL: [Self; 4] = [Self::Clamp, Self::Loop, Self::Zeroing, Self::Division];

    /// The build that has this kind switched off.
    pub(crate) fn build_without(self) -> &'static str {
        match self {
            Self::Loop => "tint-no-loops",
            Self::Clamp => "tint-no-bounds",
            Self::Division => "tint-no-division",
            Self::Zeroing => "tint-no-zeroing",
        }
    }

    /// Its name in JSON and in tables.
    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Loop => "loop",
            Self::Clamp => "clamp",
            Self::Division => "division",
            Self::Zeroing => "zeroing",
        }
    }

    /// What a sentence calls the guards of this kind.
    pub(crate) fn prose_name(self) -> &'static str {
        match self {
            Self::Loop => "loop guards",
            Self::Clamp => "index clamps",
            Self::Division => "division guards",
            Self::Zeroing => "zeroing of workgroup memory",
        }
    }
}

/// The remedies that helped, as a diff. What it does to each kernel is in [`LoweredKernel::patched`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Patch {
    /// The file to which the patch was written. A patch that makes an output wrong is not written.
    pub path: Option<String>,
    /// The measure by which the remedies were judged.
    pub basis: PatchBasis,
    /// The names of the remedies in the patch, starting with the one that helped most.
    pub remedies: Vec<String>,
    /// The files that it changes.
    pub files: Vec<String>,
    /// A command that applies it from the working folder. The paths in `files` are relative to the folder
    /// that the command names.
    pub command: Option<String>,
}

/// The best measure that a run has of a remedy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PatchBasis {
    /// The kernel's time on a GPU.
    Time,
    /// The size of its machine code, over all targets.
    CodeSize,
    /// Its SPIR-V's instructions.
    #[default]
    Instructions,
}

/// The arm and case in which a kernel ran.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct TimedIn {
    /// The suite, or the bench file's name.
    pub suite: String,
    /// The arm.
    pub arm: String,
    /// The case: the value of each axis of the workload, such as its size.
    pub case: Case,
}

/// One kernel from one compiler, with one set of switches.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Build {
    /// The compiler and its switches, as `--compiler` takes them.
    pub compiler: String,
    /// The compiler's version and options.
    pub compiler_options: String,
    /// The change that was made to the WGSL first.
    pub remedy: Option<Remedy>,
    /// What its SPIR-V holds.
    pub counts: Counts,
    /// What each target's driver made of it.
    pub pipelines: Vec<Pipeline>,
    /// The arm that ran with this build, if one did. Its time is that of this kernel's dispatches alone. The build's
    /// own `compiler` and `pipelines` stand for the measurement's.
    #[serde(
        flatten,
        serialize_with = "serialize_build_measurement",
        deserialize_with = "nullable::deserialize"
    )]
    pub measurement: Option<Measurement>,
    /// Its time as a multiple of shaderc's.
    pub to_shaderc: Option<Ratio>,
    /// For a switch or a remedy, its time as a multiple of the same compiler's without it.
    pub to_default: Option<Ratio>,
}

/// Flattens a measurement into its build, without the two fields that the build has of its own.
fn serialize_build_measurement<S: Serializer>(
    measurement: &Option<Measurement>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    let mut fields = nullable::fields(measurement.as_ref()).map_err(serde::ser::Error::custom)?;
    fields.shift_remove("compiler");
    fields.shift_remove("pipelines");
    fields.serialize(serializer)
}

impl Build {
    /// Whether the build ran, and a check failed.
    pub fn is_wrong(&self) -> bool {
        self.measurement.as_ref().is_some_and(Measurement::is_wrong)
    }

    /// The build's statistics on a target.
    pub(crate) fn pipeline_on(&self, target: &str) -> Option<&Pipeline> {
        self.pipelines.iter().find(|pipeline| pipeline.target == target)
    }

    /// The size of the build's machine code on a target.
    pub(crate) fn code_bytes_on(&self, target: &str) -> Option<u64> {
        self.pipeline_on(target)?.code_bytes
    }

    /// The build's time. Every field is `None` unless it was timed.
    pub fn time(&self) -> Time {
        self.measurement
            .as_ref()
            .map(|measurement| measurement.time)
            .unwrap_or_default()
    }
}

/// A change to WGSL that keeps its meaning, and that an author for the browser can make.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Remedy {
    /// The remedy's name.
    pub name: String,
    /// A sentence that tells the author what to write.
    pub advice: String,
}

/// What a module's SPIR-V holds, counted statically: once for each place in the code, and not each time it runs.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Counts {
    /// Instructions inside functions.
    pub instructions: u64,
    /// Indices that are clamped, the author's own clamps included.
    pub clamps: u64,
    /// Loops.
    pub loops: u64,
    /// Loops with a 64-bit counter that makes them end.
    pub loop_guards: u64,
    /// Workgroup memory that is zeroed before the kernel starts.
    pub zeroed_shared_bytes: u64,
    /// Arrays that each thread zeroes. WGSL requires it, and no switch removes it.
    pub zeroed_private_arrays: u64,
    /// Integer divisions and remainders that check their divisor.
    pub division_guards: u64,
    /// Atomic instructions. WGSL needs one even to load or store an `atomic<T>`.
    pub atomics: u64,
}
