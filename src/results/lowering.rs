//! What `lowering` records.

use serde::{Deserialize, Serialize, Serializer};

use super::{Case, Device, Envelope, Measurement, Pipeline, Place, Ratio, Time, nullable};

/// The guards that a WGSL compiler adds, as its switches name them.
pub(crate) const GUARDS: [&str; 4] = ["bounds", "loops", "zeroing", "division"];
/// The name of the remedy of a build that has all that `--patch` writes.
pub(crate) const PATCH: &str = "patch";

/// Code can shrink to this share of its size by the luck of scheduling and register allocation.
const CLEARLY_SMALLER: f64 = 0.9;

/// The same kernels as shaderc, Tint and naga compile them, with each guard switched in turn.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[non_exhaustive]
pub struct Lowering {
    /// Its date and its problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// The device that the times were measured on, with warm caches.
    pub device: Option<Device>,
    /// Whether the driver checked buffer accesses, for every build alike.
    pub robust_buffer_access: bool,
    /// One entry for each kernel, or each entry point of a file.
    pub kernels: Vec<LoweredKernel>,
    /// What `--patch` came to.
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
}

impl LoweredKernel {
    /// The build of the unchanged source by this compiler, such as `tint` or `naga-no-loops`.
    pub fn build(&self, compiler: &str) -> Option<&Build> {
        self.builds
            .iter()
            .find(|build| build.compiler == compiler && build.remedy.is_none())
    }

    /// Whether one of its builds is smaller on a target only because a loop is no longer unrolled.
    ///
    /// A guard or a second exit adds code. So a build with one can be clearly smaller than the same kernel without it
    /// only if the driver has stopped copying some loop's body, which is a cost.
    pub(crate) fn stops_unrolling(&self, build: &Build, target: &str) -> bool {
        let code = |build: &Build| build.pipelines.iter().find(|row| row.target == target)?.code_bytes;
        let without = |switch: &str| self.build(&format!("{}{switch}", build.compiler)).and_then(code);
        let unrolled = match build.remedy {
            // A remedy cannot take away more than all the guards.
            Some(_) => without("").into_iter().chain(without("-unguarded")).min(),
            None => without("-no-loops"),
        };
        code(build)
            .zip(unrolled)
            .is_some_and(|(own, unrolled)| (own as f64) < CLEARLY_SMALLER * unrolled as f64)
    }

    /// The same on any of the build's targets.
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
    /// What they guard.
    pub kind: GuardKind,
    /// The line on which the statement starts, if that can be told.
    #[serde(flatten)]
    pub place: Place,
    /// How many there are.
    pub count: u64,
    /// The start of that line.
    pub source: Option<String>,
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
}

/// The remedies that helped, as a diff. What it does to each kernel is in [`LoweredKernel::patched`].
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Patch {
    /// Where it was written. One that makes an output wrong is not.
    pub path: Option<String>,
    /// By what a remedy was taken to help.
    pub basis: PatchBasis,
    /// The names of those in it, from the one that helped most.
    pub remedies: Vec<String>,
    /// The files that it changes.
    pub files: Vec<String>,
    /// A command that applies it from the working folder. Those files are named from the folder that it gives.
    pub command: Option<String>,
}

/// The best measure that a run has of a remedy.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum PatchBasis {
    /// Its time on a GPU.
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
    /// The workload.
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
    #[serde(flatten, serialize_with = "beside_build", deserialize_with = "nullable::deserialize")]
    pub measurement: Option<Measurement>,
    /// Its time as a multiple of shaderc's.
    pub to_shaderc: Option<Ratio>,
    /// For a switch or a remedy, its time as a multiple of the same compiler's without it.
    pub to_default: Option<Ratio>,
}

fn beside_build<S: Serializer>(measurement: &Option<Measurement>, to: S) -> Result<S::Ok, S::Error> {
    let mut fields = nullable::fields(measurement.as_ref()).map_err(serde::ser::Error::custom)?;
    fields.shift_remove("compiler");
    fields.shift_remove("pipelines");
    fields.serialize(to)
}

impl Build {
    /// Whether it ran, and a check failed.
    pub fn is_wrong(&self) -> bool {
        self.measurement.as_ref().is_some_and(Measurement::is_wrong)
    }

    /// The size of the build's machine code on a target.
    pub(crate) fn code_bytes_on(&self, target: &str) -> Option<u64> {
        self.pipelines.iter().find(|pipeline| pipeline.target == target)?.code_bytes
    }

    /// Its time, which is all `None` unless it was timed.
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
    /// Its name.
    pub name: String,
    /// What to write.
    pub advice: String,
}

/// What a module's SPIR-V holds, counted where it stands in the code and not each time it runs.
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
