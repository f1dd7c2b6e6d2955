//! Drivers' statistics in common units, and occupancy models. Needs no device.

mod generations;
pub mod occupancy;
mod units;

pub use self::generations::{NVIDIA, chip, of};
use self::occupancy::Usage;
use crate::plan::{self, Executable, Inspection, Stage};
use crate::results::{Device, Pipeline};

/// The row of a pipeline that `device` has compiled.
pub fn describe(device: &Device, pipeline: &plan::Pipeline, inspection: &Inspection) -> Pipeline {
    let module = pipeline.module();
    let reflection = &module.reflection;
    let compute = reflection.stage == Stage::Compute;
    let mut row = Pipeline {
        name: module.kernel.to_string(),
        entry: module.entry.clone(),
        target: device.name.clone(),
        compiler: module.compiler.clone(),
        compiler_options: module.options.clone(),
        stage: format!("{:?}", reflection.stage).to_lowercase(),
        defines: module.defines.clone(),
        constants: module.constants.clone(),
        default_constants: module.default_constants.clone(),
        threads: compute.then(|| reflection.workgroup_size.iter().product()),
        default_workgroup_size: reflection.default_workgroup_size,
        subgroup_size: inspection.subgroup_size,
        full_subgroups: compute.then_some(inspection.full_subgroups),
        module_hash: Some(module.hash()),
        declared_shared_bytes: compute.then_some(reflection.shared_bytes),
        compile_ms: Some(inspection.compile_ms),
        notes: [&module.notes[..], &inspection.notes].concat(),
        ..Pipeline::default()
    };
    if let Some(executable) = &inspection.executable {
        add_statistics(&mut row, device, executable);
    }
    row
}

fn add_statistics(row: &mut Pipeline, device: &Device, executable: &Executable) {
    let model = of(device).map(|hardware| hardware.model);
    row.raw.clone_from(&executable.statistics);
    units::convert(row, device, executable, model);
    if let Some((model, usage)) = model.zip(usage(row)) {
        let occupancy = model.occupancy(&usage);
        row.occupancy = Some(occupancy.fraction);
        row.resident_subgroups = Some(occupancy.resident);
        row.limiter = Some(occupancy.limiter);
        row.next_step = occupancy.next_step;
    }
}

/// What a row's shader takes, if its registers are known.
pub fn usage(row: &Pipeline) -> Option<Usage> {
    Some(Usage {
        registers: row.registers?,
        scalar_registers: row.scalar_registers.unwrap_or(0),
        shared_bytes: row.shared_bytes.or(row.declared_shared_bytes).unwrap_or(0),
        threads: row.threads.map(Into::into),
        subgroup_size: row.subgroup_size?.into(),
    })
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// The row of a 64-thread kernel on a driver that gives these statistics.
    fn row(driver: i32, [vendor_id, device_id]: [u32; 2], subgroup_size: u32, statistics: Value) -> Pipeline {
        let device = Device { driver_id: Some(driver), vendor_id, device_id, ..Device::default() };
        let statistics = serde_json::from_value(statistics).unwrap();
        let mut row = Pipeline { threads: Some(64), subgroup_size: Some(64), ..Pipeline::default() };
        add_statistics(&mut row, &device, &Executable { subgroup_size, statistics, ..Executable::default() });
        row
    }

    #[test]
    fn nvidia_scratch_loses_its_junk_and_keeps_it_raw() {
        let row = row(
            4,
            [0x10DE, 0x2330],
            32,
            json!({"Register Count": 72, "Local Memory Size": 0x10_0000_0400u64}),
        );
        assert_eq!((row.scratch_bytes, row.occupancy), (Some(1024), Some(0.4375)));
        assert_eq!(row.raw["Local Memory Size"], 0x10_0000_0400u64);
    }

    #[test]
    fn radv_counts_by_the_subgroup() {
        let row = row(
            3,
            [0x1002, 0x73BF],
            64,
            json!({"VGPRs": 64, "Scratch size": 65_536, "Subgroups per SIMD": 16}),
        );
        assert_eq!(
            (row.scratch_bytes, row.occupancy, row.driver_occupancy),
            (Some(1024), Some(0.5), Some(0.5))
        );
    }

    #[test]
    fn amds_own_driver_has_two_misleading_fields() {
        let statistics =
            json!({"numUsedVgprs": 41, "ldsSizePerLocalWorkGroup": 65_536, "ldsUsageSizeInBytes": 512});
        let row = row(1, [0x1002, 0x73BF], 256, statistics);
        assert_eq!(
            (row.subgroup_size, row.shared_bytes, row.resident_subgroups),
            (Some(64), Some(512), Some(10))
        );
    }

    #[test]
    fn the_other_mesa_drivers_reach_common_units() {
        let nvk =
            row(24, [0x10DE, 0x2684], 32, json!({"Number of GPRs": 80, "SLM size": 16, "Max warps/SM": 24}));
        assert_eq!((nvk.scratch_bytes, nvk.shared_bytes), (Some(16), None));
        assert_eq!((nvk.occupancy, nvk.driver_occupancy), (Some(0.5), Some(0.5)));
        let intel = row(6, [0x8086, 1], 16, json!({"Max live registers": 40, "Scratch Memory Size": 2048}));
        assert_eq!((intel.registers, intel.scratch_bytes, intel.occupancy), (Some(40), Some(128), None));
        let turnip =
            row(18, [0x5143, 1], 128, json!({"Registers used": 5, "Code size": 100, "Early preamble": true}));
        assert_eq!((turnip.registers, turnip.code_bytes), (Some(20), Some(400)));
    }

    #[test]
    fn what_is_unknown_is_not_guessed() {
        let driver = row(999, [0x10DE, 0x2330], 32, json!({"Register Count": 72}));
        assert_eq!((driver.registers, driver.occupancy, driver.raw.len()), (None, None, 1));
        let gpu = row(4, [0x10DE, 0x9900], 32, json!({"Register Count": 72}));
        assert_eq!((gpu.registers, gpu.occupancy), (Some(72), None));
    }
}
