//! Each driver's names and units, turned into ours.

use super::occupancy::Model;
use crate::plan::Executable;
use crate::results::{Device, Pipeline};

/// The `VkDriverId` of each driver whose statistics are understood.
const AMD_PROPRIETARY: i32 = 1;
const AMD_OPEN_SOURCE: i32 = 2;
const RADV: i32 = 3;
const NVIDIA: i32 = 4;
const INTEL_MESA: i32 = 6;
const TURNIP: i32 = 18;
const NVK: i32 = 24;

/// Fills in what the driver's statistics say. An unknown driver's say nothing.
pub fn convert(row: &mut Pipeline, device: &Device, executable: &Executable, model: Option<Model>) {
    // Mesa has changed the case of some names between releases.
    let get = |name: &str| {
        let found = executable.statistics.iter().find(|(key, _)| key.eq_ignore_ascii_case(name));
        found.and_then(|(_, value)| value.as_u64())
    };
    let driver = device.driver_id.unwrap_or(0);
    // AMD's own driver puts the workgroup size there.
    if executable.subgroup_size > 0 && !matches!(driver, AMD_PROPRIETARY | AMD_OPEN_SOURCE) {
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
            // RDNA counts them in units of 32 lanes.
            let units =
                if matches!(model, Some(Model::Amd(simd)) if simd.rdna) { (lanes / 32).max(1) } else { 1 };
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
            row.driver_occupancy = share(get("Max warps/SM"), model.map(|model| model.slots()));
        }
        INTEL_MESA => {
            row.registers = get("Max live registers").or_else(|| get("GRF registers"));
            row.spilled_registers = get("Spill count");
            // A hardware thread runs a whole subgroup.
            row.scratch_bytes = get("Scratch memory size").and_then(|bytes| bytes.checked_div(lanes));
            row.shared_bytes = get("Workgroup memory size");
            row.code_bytes = get("Code size");
            row.instructions = get("Instruction count");
            row.notes.push("Intel's registers are GRFs, each shared by a whole subgroup".into());
        }
        TURNIP => {
            // Its registers have four components, and its code is counted in words.
            row.registers = get("Registers used").map(|registers| registers.saturating_mul(4));
            row.code_bytes = get("Code size").map(|words| words.saturating_mul(4));
            row.instructions = get("Instruction count");
        }
        _ => {}
    }
}
