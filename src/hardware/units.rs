//! Converts each driver's statistics, with their own names and units, into the fields of a row.
//!
//! In a row, registers are 32-bit and per thread, scratch is in bytes per thread, and shared memory is in bytes per
//! workgroup. `docs/statistics.md` has the table of what each driver reports.

use super::occupancy::OccupancyModel;
use crate::plan::Executable;
use crate::results::{Device, Limiter, Pipeline};

// The `VkDriverId` of each driver whose statistics are understood.
const AMD_PROPRIETARY: i32 = 1;
const AMD_OPEN_SOURCE: i32 = 2;
/// The `VkDriverId` of RADV, Mesa's driver for AMD.
pub const RADV: i32 = 3;
const NVIDIA: i32 = 4;
const INTEL_MESA: i32 = 6;
const TURNIP: i32 = 18;
const NVK: i32 = 24;
const HONEYKRISP: i32 = 26;

/// The most waves that an Adreno core can hold, from Mesa's `freedreno_devices.py`.
const ADRENO_WAVES: u64 = 16;
/// The most threads that a core of an Apple GPU can hold, from Mesa's `agx_performance.c`.
const APPLE_THREADS: u64 = 1024;

/// Whether the device runs on one of the two drivers that AMD makes, and not on RADV.
pub fn is_amds_own_driver(device: &Device) -> bool {
    matches!(device.driver_id, Some(AMD_PROPRIETARY | AMD_OPEN_SOURCE))
}

/// Whether the device runs on the driver that NVIDIA makes, and not on NVK.
pub fn is_nvidias_own_driver(device: &Device) -> bool {
    device.driver_id == Some(NVIDIA)
}

/// Fills in a row from an executable's statistics. For an unknown driver, only the subgroup size is filled in.
pub fn convert(row: &mut Pipeline, device: &Device, executable: &Executable, model: Option<OccupancyModel>) {
    // AMD's own driver reports the workgroup size in place of the subgroup size.
    if executable.subgroup_size > 0 && !is_amds_own_driver(device) {
        row.subgroup_size = Some(executable.subgroup_size);
    }

    let statistics = DriverStatistics(executable);
    match device.driver_id {
        Some(NVIDIA) => convert_nvidia(row, statistics),
        Some(RADV) => convert_radv(row, statistics, model),
        Some(AMD_PROPRIETARY | AMD_OPEN_SOURCE) => convert_amd(row, statistics),
        Some(NVK) => convert_nvk(row, statistics, model),
        Some(INTEL_MESA) => convert_intel(row, statistics),
        Some(TURNIP) => convert_turnip(row, statistics),
        Some(HONEYKRISP) => convert_honeykrisp(row, statistics),
        _ => {}
    }
}

/// Looks up an executable's integer statistics by name.
#[derive(Clone, Copy)]
struct DriverStatistics<'a>(&'a Executable);

impl DriverStatistics<'_> {
    /// The statistic with this name in any case, since Mesa has changed the case of some names between releases.
    fn get(self, name: &str) -> Option<u64> {
        let (_, value) = self.0.statistics.iter().find(|(key, _)| key.eq_ignore_ascii_case(name))?;
        value.as_u64()
    }
}

/// Divides an amount by the row's subgroup size, if both are known.
fn divide_by_subgroup_size(amount: Option<u64>, row: &Pipeline) -> Option<u64> {
    amount?.checked_div(row.subgroup_size?.into())
}

/// The fraction of the slots that are filled, if both counts are known.
fn filled_fraction(resident: Option<u64>, slots: Option<u64>) -> Option<f64> {
    Some((resident? as f64 / slots? as f64).min(1.0))
}

fn convert_nvidia(row: &mut Pipeline, statistics: DriverStatistics) {
    row.registers = statistics.get("Register Count");
    // The bits above 31 are junk.
    row.scratch_bytes = statistics.get("Local Memory Size").map(|bytes| bytes & u64::from(u32::MAX));
    row.shared_bytes = statistics.get("Shared Memory Size");
    row.code_bytes = statistics.get("Binary Size");
}

fn convert_radv(row: &mut Pipeline, statistics: DriverStatistics, model: Option<OccupancyModel>) {
    row.registers = statistics.get("VGPRs");
    row.scalar_registers = statistics.get("SGPRs");
    row.spilled_registers = statistics.get("Spilled VGPRs");
    row.spilled_scalar_registers = statistics.get("Spilled SGPRs");
    row.scratch_bytes = divide_by_subgroup_size(statistics.get("Scratch size"), row);
    row.shared_bytes = statistics.get("LDS size");
    row.code_bytes = statistics.get("Code size");
    row.instructions = statistics.get("Instructions");
    row.cycles = statistics.get("Latency");
    row.throughput_cycles = statistics.get("Inverse Throughput");

    // On RDNA, RADV counts resident subgroups in units of 32 lanes, so a wave of 64 counts as two.
    let is_rdna = matches!(model, Some(OccupancyModel::Amd(simd)) if simd.is_rdna);
    let lanes = row.subgroup_size.map_or(0, u64::from);
    let units_per_wave = if is_rdna { (lanes / 32).max(1) } else { 1 };
    let slots = model.map(|model| model.slots() * units_per_wave);
    row.driver_occupancy = filled_fraction(statistics.get("Subgroups per SIMD"), slots);
}

fn convert_amd(row: &mut Pipeline, statistics: DriverStatistics) {
    row.registers = statistics.get("numUsedVgprs");
    row.scalar_registers = statistics.get("numUsedSgprs");
    row.scratch_bytes = statistics.get("scratchMemUsageInBytes");
    row.shared_bytes = statistics.get("ldsUsageSizeInBytes");
}

fn convert_nvk(row: &mut Pipeline, statistics: DriverStatistics, model: Option<OccupancyModel>) {
    row.registers = statistics.get("Number of GPRs");
    // Here SLM means "shader local memory", which is scratch, and not shared memory.
    row.scratch_bytes = statistics.get("SLM size");
    row.spilled_registers = statistics.get("Spills to memory");
    row.code_bytes = statistics.get("Code size");
    row.instructions = statistics.get("Instruction count");
    row.cycles = statistics.get("Static cycle count");
    row.driver_occupancy = filled_fraction(statistics.get("Max warps/SM"), model.map(|model| model.slots()));
}

fn convert_intel(row: &mut Pipeline, statistics: DriverStatistics) {
    row.registers = statistics.get("Max live registers").or_else(|| statistics.get("GRF registers"));
    row.spilled_registers = statistics.get("Spills").or_else(|| statistics.get("Spill count"));

    // Mesa 26 reports no scratch even for a shader that spills, and then the true amount is unknown.
    let has_spills = row.spills().is_some_and(|spills| spills > 0);
    let scratch = statistics.get("Scratch memory size").filter(|&bytes| bytes > 0 || !has_spills);
    // The figure is for a hardware thread, which runs a whole subgroup.
    row.scratch_bytes = divide_by_subgroup_size(scratch, row);

    row.shared_bytes = statistics.get("Workgroup memory size");
    row.code_bytes = statistics.get("Code size");
    row.instructions = statistics.get("Instructions").or_else(|| statistics.get("Instruction count"));
    row.cycles = statistics.get("Cycles").or_else(|| statistics.get("Cycle count"));
    row.notes
        .push("Intel's registers are GRFs, each shared by a whole subgroup".into());
}

fn convert_turnip(row: &mut Pipeline, statistics: DriverStatistics) {
    // Adreno's registers have four components, of 32 bits in a full register and 16 bits in a half register.
    let in_half_registers = statistics.get("Half-registers used").unwrap_or(0).saturating_mul(2);
    let in_full_registers = statistics.get("Registers used").map(|count| count.saturating_mul(4));
    row.registers = in_full_registers.map(|count| count.saturating_add(in_half_registers));

    // Turnip counts stores to scratch, but gives no size. The size is known only if there are no stores.
    row.scratch_stores = statistics.get("STP Count");
    row.scratch_bytes = row.scratch_stores.filter(|&stores| stores == 0);

    row.code_bytes = statistics.get("Code size").map(|words| words.saturating_mul(4));
    row.instructions = statistics.get("Instruction count");
    let stalls = ["Estimated cycles stalled on SS", "Estimated cycles stalled on SY"];
    row.stall_cycles = stalls
        .into_iter()
        .filter_map(|name| statistics.get(name))
        .reduce(u64::saturating_add);
    row.resident_subgroups = statistics.get("Max Waves Per Core");
    row.driver_occupancy = filled_fraction(row.resident_subgroups, Some(ADRENO_WAVES));
}

fn convert_honeykrisp(row: &mut Pipeline, statistics: DriverStatistics) {
    // Apple's registers have 16 bits.
    row.registers = statistics.get("GPRs").map(|halves| halves.div_ceil(2));
    row.spilled_registers = statistics.get("Spills");
    row.scratch_bytes = statistics.get("Scratch");
    row.code_bytes = statistics.get("Code size");
    row.instructions = statistics.get("Instructions");
    row.cycles = statistics.get("ALU");

    // The registers alone decide the driver's figure for resident threads, so nothing else can be the limiter.
    let threads = statistics.get("Threads");
    row.resident_subgroups = divide_by_subgroup_size(threads, row);
    row.driver_occupancy = filled_fraction(threads, Some(APPLE_THREADS));
    row.limiter = row
        .driver_occupancy
        .map(|fraction| if fraction < 1.0 { Limiter::Registers } else { Limiter::None });
}
