//! What `stats` records: the statistics that drivers give for compiled pipelines. Other records share these types.

use std::cmp::Ordering;
use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};

use super::{
    ArchiveSummary, Device, DuplicatePipeline, Envelope, InstructionMix, RawStatistics, ReuseKeys, Reused,
};

/// One run of `stats`.
#[derive(Clone, Debug, Default, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Stats {
    /// The run's date, devices and problems.
    #[serde(flatten)]
    pub envelope: Envelope,
    /// What the shaders were compiled for.
    pub targets: Vec<Target>,
    /// Whether the drivers were asked to check buffer accesses, which can take registers.
    pub robust_buffer_access: bool,
    /// The subgroup size that `--wave` required.
    pub subgroup_size: Option<u32>,
    /// One row for each entry point, variant, compiler and target, or several where the driver made several executables.
    pub pipelines: Vec<Pipeline>,
    /// Files in a folder that have a shader's ending but no entry point, and were taken for includes.
    pub includes: Vec<String>,
    /// The files of `includes`, each named as in [`Pipeline::relative_path`].
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub relative_includes: Vec<String>,
    /// The Fossilize archives that were read.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub archives: Vec<ArchiveSummary>,
    /// How long the run took.
    pub effort: Effort,
    /// What was copied from the base, if the run had one.
    pub reused: Option<Reused>,
    /// What lets a later run take this one as its base.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub reuse_keys: Option<ReuseKeys>,
}

super::reads_as!(Stats, envelope: Envelope);

/// A live device, or a GPU that Mesa compiles for without the card.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Target {
    /// As in [`Pipeline::target`].
    pub name: String,
    /// As in [`Pipeline::on`].
    pub on: Option<String>,
    /// Whether the card is absent, so that nothing can run on it.
    pub offline: bool,
    /// The generation whose occupancy model applies.
    pub architecture: Option<String>,
    /// The device and its driver.
    pub device: Device,
    /// The notable shader features that it does not have.
    pub lacks: Vec<String>,
}

/// Where the time of a `stats` run went.
#[derive(Clone, Copy, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Effort {
    /// The number of processes that compiled in parallel.
    pub workers: usize,
    /// Wall time until the workers had their devices, over all targets.
    pub startup_ms: f64,
    /// The rest of the wall time, with that for finding the shaders and reading archives.
    pub wall_ms: f64,
    /// Time inside drivers' calls, over all workers.
    pub driver_ms: f64,
}

/// The resource that holds a shader's occupancy down.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
#[non_exhaustive]
pub enum Limiter {
    /// Nothing: every slot is filled.
    None,
    /// Vector registers.
    Registers,
    /// Scalar registers, on AMD's GCN.
    ScalarRegisters,
    /// Shared memory, which AMD calls LDS.
    SharedMemory,
    /// The number of workgroups that an SM can hold, however small they are.
    Workgroups,
    /// Slots that are left over because another whole workgroup does not fit.
    WorkgroupSize,
}

impl Limiter {
    /// Every limiter but `None`. If several limit occupancy equally, the first in this order is named.
    pub(crate) const ALL: [Self; 5] =
        [Self::Registers, Self::ScalarRegisters, Self::SharedMemory, Self::Workgroups, Self::WorkgroupSize];
}

impl std::fmt::Display for Limiter {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.write_str(match self {
            Self::None => "none",
            Self::Registers => "registers",
            Self::ScalarRegisters => "SGPRs",
            Self::SharedMemory => "shared memory",
            Self::Workgroups => "workgroup count",
            Self::WorkgroupSize => "workgroup size",
        })
    }
}

/// One shader stage as a driver compiled it, in units common to all drivers.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct Pipeline {
    /// The built-in kernel, or the user's file.
    pub name: String,
    /// The file's path from the folder or list that named it, by which `diff` matches rows.
    pub relative_path: Option<String>,
    /// The entry point.
    pub entry: String,
    /// The variant's name in a list of variants, or the pipeline's hash in an archive.
    pub variant: Option<String>,
    /// The identical pipelines in the run's archives, which have no rows of their own.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub duplicates: Vec<DuplicatePipeline>,
    /// The device, or the offline target.
    pub target: String,
    /// The name of the [`WorkerPlace`](crate::WorkerPlace) where it was compiled, if the run names its places.
    pub on: Option<String>,
    /// The driver that compiled it for that target, and its version.
    pub driver: Option<String>,
    /// The driver's name for this piece of machine code.
    pub executable: Option<String>,
    /// The compiler that made its SPIR-V.
    pub compiler: String,
    /// That compiler's version and options.
    pub compiler_options: String,
    /// The SHA-256 of that SPIR-V as a little-endian file, in hexadecimal.
    pub module_hash: Option<String>,
    /// Such as `compute`, `fragment`, `tessellation_control` or `closest_hit`.
    pub stage: String,
    /// The preprocessor definitions that it was compiled with.
    pub defines: BTreeMap<String, String>,
    /// The specialization constants or overrides that were set.
    pub constants: BTreeMap<String, String>,
    /// The specialization constants or overrides that were not set, with their defaults.
    pub default_constants: BTreeMap<String, String>,
    /// Threads in a workgroup.
    pub threads: Option<u32>,
    /// Whether the workgroup size follows a constant that was left at its default.
    pub default_workgroup_size: bool,
    /// Threads in a subgroup.
    pub subgroup_size: Option<u32>,
    /// Whether a compute pipeline asked for every subgroup to be full.
    pub full_subgroups: Option<bool>,
    /// 32-bit vector registers for each thread.
    pub registers: Option<u64>,
    /// AMD's SGPRs for each subgroup.
    pub scalar_registers: Option<u64>,
    /// Vector registers that were spilled to memory.
    pub spilled_registers: Option<u64>,
    /// Scalar registers that were spilled.
    pub spilled_scalar_registers: Option<u64>,
    /// Private memory for each thread.
    pub scratch_bytes: Option<u64>,
    /// The instructions that store to private memory, on Adreno, whose driver does not say how much there is.
    pub scratch_stores: Option<u64>,
    /// Shared memory for each workgroup, as the driver allots it.
    pub shared_bytes: Option<u64>,
    /// Shared memory for each workgroup, as the SPIR-V declares it.
    pub declared_shared_bytes: Option<u64>,
    /// The size of the machine code.
    pub code_bytes: Option<u64>,
    /// The instructions in the machine code.
    pub instructions: Option<u64>,
    /// What those instructions are. It is known on NVIDIA's own driver, where a command has listed the machine code.
    pub instruction_mix: Option<InstructionMix>,
    /// Why NVIDIA's machine code could not be listed, if that failed. A missing `nvdisasm` is only a note.
    pub listing_error: Option<String>,
    /// The driver's estimate of the cycles that one subgroup takes.
    pub cycles: Option<u64>,
    /// The driver's estimate of the cycles for each subgroup when enough are resident to hide latency.
    pub throughput_cycles: Option<u64>,
    /// The driver's estimate of the cycles for which one subgroup stalls.
    pub stall_cycles: Option<u64>,
    /// The predicted share of the hardware's thread slots that it can fill, from 0 to 1. With no model, the driver's figure.
    pub occupancy: Option<f64>,
    /// Occupancy as a count: warps on an NVIDIA SM, or waves on an AMD SIMD.
    pub resident_subgroups: Option<u64>,
    /// The resource that limits occupancy.
    pub limiter: Option<Limiter>,
    /// The least change that would raise occupancy, such as `64 registers would give 50%`.
    pub next_step: Option<String>,
    /// The driver's own figure for occupancy, where it gives one.
    pub driver_occupancy: Option<f64>,
    /// The time inside the driver's compiler.
    pub compile_ms: Option<f64>,
    /// What was changed or assumed to get this row.
    pub notes: Vec<String>,
    /// Every statistic as the driver gave it.
    pub raw: RawStatistics,
    /// The listings of its code that `--isa` saved, which `diff --show` reads.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub listings: Vec<SavedListing>,
}

/// A file with a listing of one row's code.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(default)]
#[non_exhaustive]
pub struct SavedListing {
    /// The driver's name for this kind of listing, such as `Assembly` or `ACO IR`.
    pub kind: String,
    /// The file's path, which starts with the folder as `--isa` was given it.
    pub file: String,
    /// The SHA-256 of the file, in hexadecimal.
    pub sha256: String,
}

/// The source file of a built-in kernel: its name without the variant.
pub(crate) fn source_of(kernel: &str) -> &str {
    kernel.split_once('.').map_or(kernel, |(file, _)| file)
}

/// A target's name, followed by its place if it has one, as in `navi21 (old)`.
pub(crate) fn target_with_place(target: &str, on: Option<&str>) -> String {
    match on {
        Some(place) => format!("{target} ({place})"),
        None => target.into(),
    }
}

impl Target {
    /// Whether a row was compiled for this target, at this target's place.
    pub(crate) fn has(&self, row: &Pipeline) -> bool {
        self.name == row.target && self.on == row.on
    }
}

impl Pipeline {
    /// The row's target, followed by its place if it has one.
    pub(crate) fn target_and_place(&self) -> String {
        target_with_place(&self.target, self.on.as_deref())
    }

    /// The vector and scalar registers that were spilled, where the driver says.
    pub fn spills(&self) -> Option<u64> {
        [self.spilled_registers, self.spilled_scalar_registers]
            .into_iter()
            .flatten()
            .reduce(u64::saturating_add)
    }

    /// The resource that keeps occupancy below 100%, if one is known to.
    pub(crate) fn limiting_resource(&self) -> Option<Limiter> {
        self.limiter.filter(|&limiter| limiter != Limiter::None)
    }

    /// Whether the shader is a user's file, and not a built-in kernel. Only a user's file has a path.
    pub(crate) fn is_users_file(&self) -> bool {
        self.relative_path.is_some()
    }

    /// Whether the row is for a pipeline from a Fossilize archive.
    pub(crate) fn is_from_archive(&self) -> bool {
        self.compiler == crate::plan::ARCHIVE_COMPILER
    }

    /// The row's name. That of an archive is followed by the pipeline's hash and the stage, since it has many shaders.
    pub(crate) fn name_with_pipeline(&self) -> String {
        match &self.variant {
            Some(hash) if self.is_from_archive() => format!("{} {hash} {}", self.name, self.stage),
            _ => self.name.clone(),
        }
    }

    /// Whether the shader keeps any data in private memory.
    pub(crate) fn uses_scratch(&self) -> bool {
        self.scratch_use() > 0
    }

    /// The bytes of scratch, or the stores to it where the driver gives only those.
    fn scratch_use(&self) -> u64 {
        self.scratch_bytes.or(self.scratch_stores).unwrap_or(0)
    }

    /// Orders the worse row first: by most spills, then most scratch, then lowest occupancy, then most registers.
    pub(crate) fn worst_first(&self, other: &Self) -> Ordering {
        let spills = |row: &Self| row.spills().unwrap_or(0);
        let occupancy = |row: &Self| row.occupancy.unwrap_or(f64::MAX);
        spills(other)
            .cmp(&spills(self))
            .then(other.scratch_use().cmp(&self.scratch_use()))
            .then(occupancy(self).total_cmp(&occupancy(other)))
            .then(other.registers.cmp(&self.registers))
    }
}
