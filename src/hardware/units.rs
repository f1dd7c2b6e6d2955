//! Each driver's names and units, turned into ours.

use super::occupancy::OccupancyModel;
use crate::plan::Executable;
use crate::results::{Device, Limiter, Pipeline};

/// The `VkDriverId` of each driver whose statistics are understood.
const AMD_PROPRIETARY: i32 = 1;
const AMD_OPEN_SOURCE: i32 = 2;
pub const RADV: i32 = 3;
const NVIDIA: i32 = 4;
const INTEL_MESA: i32 = 6;
const TURNIP: i32 = 18;
const NVK: i32 = 24;
const HONEYKRISP: i32 = 26;

/// What an Adreno core and an Apple one can hold, by Mesa's `freedreno_devices.py` and `agx_performance.c`.
const ADRENO_WAVES: u64 = 16;
const APPLE_THREADS: u64 = 1024;

pub fn is_amds_own(device: &Device) -> bool {
    matches!(device.driver_id, Some(AMD_PROPRIETARY | AMD_OPEN_SOURCE))
}

/// Fills in what the driver's statistics say. An unknown driver's say nothing.
pub fn convert(row: &mut Pipeline, device: &Device, executable: &Executable, model: Option<OccupancyModel>) {
    // Mesa has changed the case of some names between releases.
    let get = |name: &str| {
        let found = executable.statistics.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.and_then(|(_, value)| value.as_u64())
    };
    let driver = device.driver_id.unwrap_or(0);
    // AMD's own driver puts the workgroup size there.
    if executable.subgroup_size > 0 && !is_amds_own(device) {
        row.subgroup_size = Some(executable.subgroup_size);
    }
    let lanes = row.subgroup_size.map_or(0, u64::from);
    let share = |resident: Option<u64>, slots: Option<u64>| Some((resident? as f64 / slots? as f64).min(1.0));
    match driver {
        NVIDIA => {
            row.registers = get("Register Count");
            // The bits above 31 are junk.
            row.scratch_bytes = get("Local Memory Size").map(|bytes| bytes & u64::from(u32::MAX));
            row.shared_bytes = get("Shared Memory Size");
            row.code_bytes = get("Binary Size");
        }
        RADV => {
            row.registers = get("VGPRs");
            row.scalar_registers = get("SGPRs");
            row.spilled_registers = get("Spilled VGPRs");
            row.spilled_scalar_registers = get("Spilled SGPRs");
            row.scratch_bytes = get("Scratch size").and_then(|bytes| bytes.checked_div(lanes));
            row.shared_bytes = get("LDS size");
            row.code_bytes = get("Code size");
            row.instructions = get("Instructions");
            row.cycles = get("Latency");
            row.throughput_cycles = get("Inverse Throughput");
            // RDNA counts them in units of 32 lanes.
            let units = if matches!(model, Some(OccupancyModel::Amd(simd)) if simd.rdna) {
                (lanes / 32).max(1)
            } else {
                1
            };
            row.driver_occupancy = share(get("Subgroups per SIMD"), model.map(|model| model.slots() * units));
        }
        AMD_PROPRIETARY | AMD_OPEN_SOURCE => {
            row.registers = get("numUsedVgprs");
            row.scalar_registers = get("numUsedSgprs");
            row.scratch_bytes = get("scratchMemUsageInBytes");
            row.shared_bytes = get("ldsUsageSizeInBytes");
        }
        NVK => {
            row.registers = get("Number of GPRs");
            // "Shader local memory", not shared.
            row.scratch_bytes = get("SLM size");
            row.spilled_registers = get("Spills to memory");
            row.code_bytes = get("Code size");
            row.instructions = get("Instruction count");
            row.cycles = get("Static cycle count");
            row.driver_occupancy = share(get("Max warps/SM"), model.map(|model| model.slots()));
        }
        INTEL_MESA => {
            row.registers = get("Max live registers").or_else(|| get("GRF registers"));
            row.spilled_registers = get("Spills").or_else(|| get("Spill count"));
            // Mesa 26 gives no scratch even beside spills. A hardware thread runs a whole subgroup.
            let scratch = get("Scratch memory size").filter(|&bytes| bytes > 0 || row.spills() <= Some(0));
            row.scratch_bytes = scratch.and_then(|bytes| bytes.checked_div(lanes));
            row.shared_bytes = get("Workgroup memory size");
            row.code_bytes = get("Code size");
            row.instructions = get("Instructions").or_else(|| get("Instruction count"));
            row.cycles = get("Cycles").or_else(|| get("Cycle count"));
            row.notes
                .push("Intel's registers are GRFs, each shared by a whole subgroup".into());
        }
        TURNIP => {
            // Its registers have four components, and its code is counted in words.
            let halves = get("Half-registers used").unwrap_or(0).saturating_mul(2);
            row.registers = get("Registers used").map(|full| full.saturating_mul(4).saturating_add(halves));
            row.scratch_stores = get("STP Count");
            row.scratch_bytes = row.scratch_stores.filter(|&stores| stores == 0);
            row.code_bytes = get("Code size").map(|words| words.saturating_mul(4));
            row.instructions = get("Instruction count");
            let stalls = ["Estimated cycles stalled on SS", "Estimated cycles stalled on SY"].map(get);
            row.stall_cycles = stalls.into_iter().flatten().reduce(u64::saturating_add);
            row.resident_subgroups = get("Max Waves Per Core");
            row.driver_occupancy = share(row.resident_subgroups, Some(ADRENO_WAVES));
        }
        HONEYKRISP => {
            // Its registers have 16 bits, and they alone decide its figure for threads.
            row.registers = get("GPRs").map(|halves| halves.div_ceil(2));
            row.spilled_registers = get("Spills");
            row.scratch_bytes = get("Scratch");
            row.code_bytes = get("Code size");
            row.instructions = get("Instructions");
            row.cycles = get("ALU");
            row.resident_subgroups = get("Threads").and_then(|threads| threads.checked_div(lanes));
            row.driver_occupancy = share(get("Threads"), Some(APPLE_THREADS));
            row.limiter = row
                .driver_occupancy
                .map(|share| if share < 1.0 { Limiter::Registers } else { Limiter::None });
        }
        _ => {}
    }
}
