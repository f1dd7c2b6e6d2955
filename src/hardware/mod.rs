//! Drivers' statistics in common units, and occupancy models. Needs no device.

mod generations;
pub mod occupancy;
mod parts;
mod units;

pub use self::generations::{NVIDIA, chip, of};
use self::occupancy::{Occupancy, Usage};
pub use self::parts::parts;
pub use self::units::RADV;
use crate::plan::{self, Executable, Inspection, Module, Stage};
use crate::results::{Device, Limiter, Pipeline};

/// The rows of a pipeline that `device` has compiled: one for each of its [`parts`].
pub fn describe(device: &Device, pipeline: &plan::Pipeline, inspection: &Inspection) -> Vec<Pipeline> {
    let rows = parts(pipeline, &inspection.executables).into_iter().map(|(module, executable)| {
        let mut row = declared(device, module, inspection);
        match executable {
            Some(executable) => {
                row.notes.extend(sharing(pipeline, module, executable));
                add_statistics(&mut row, device, executable);
            }
            None if device.statistics => {
                row.notes.push("the driver reports no machine code of its own for it".into())
            }
            None => {}
        }
        row
    });
    rows.collect()
}

/// Says with which other stages a module shares its machine code.
fn sharing(pipeline: &plan::Pipeline, module: &Module, executable: &Executable) -> Option<String> {
    let describe = |other: &Module| {
        let stage = other.reflection.stage;
        let is_given = pipeline.stages.iter().any(|given| given.reflection.stage == stage);
        (stage != module.reflection.stage && executable.stages.contains(&stage))
            .then(|| format!("{} {} shader", if is_given { "the" } else { "a generated" }, stage.words()))
    };
    let others = Vec::from_iter(indexmap::IndexSet::<_>::from_iter(pipeline.modules().filter_map(describe)));
    (!others.is_empty())
        .then(|| format!("the driver merged it with {}, and the figures are for both", others.join(" and ")))
}

/// A row with all but the driver's statistics.
fn declared(device: &Device, module: &Module, inspection: &Inspection) -> Pipeline {
    let reflection = &module.reflection;
    let (compute, has_workgroups) = (reflection.stage == Stage::Compute, reflection.stage.has_workgroups());
    Pipeline {
        name: module.kernel.to_string(),
        entry: module.entry.clone(),
        target: device.name.clone(),
        driver: Some(device.driver_and_version()),
        compiler: module.compiler.clone(),
        compiler_options: module.options.clone(),
        stage: reflection.stage.name(),
        defines: module.defines.clone(),
        constants: module.constants.clone(),
        default_constants: module.default_constants.clone(),
        threads: has_workgroups.then(|| reflection.workgroup_size.iter().product()),
        default_workgroup_size: reflection.default_workgroup_size,
        subgroup_size: inspection.subgroup_size,
        full_subgroups: compute.then_some(inspection.full_subgroups),
        module_hash: Some(module.hash()),
        declared_shared_bytes: has_workgroups.then_some(reflection.shared_bytes),
        compile_ms: Some(inspection.compile_ms),
        notes: [&module.notes[..], &inspection.notes].concat(),
        ..Pipeline::default()
    }
}

fn add_statistics(row: &mut Pipeline, device: &Device, executable: &Executable) {
    let model = of(device).map(|hardware| hardware.model);
    row.executable = Some(executable.name.clone());
    row.raw.clone_from(&executable.statistics);
    units::convert(row, device, executable, model);
    let Some((model, usage)) = model.zip(usage(row)) else {
        row.occupancy = row.driver_occupancy;
        return;
    };
    let mut occupancy = model.occupancy(&usage);
    // Before the rasteriser AMD groups threads and gives them LDS in ways that only the driver knows.
    if let Some(fraction) =
        row.driver_occupancy.filter(|&own| usage.threads.is_none() && own < occupancy.fraction)
    {
        let resident = (fraction * model.slots() as f64).round() as u64;
        occupancy = Occupancy { resident, fraction, limiter: Limiter::SharedMemory, next_step: None };
    }
    row.occupancy = Some(occupancy.fraction);
    row.resident_subgroups = Some(occupancy.resident);
    row.limiter = Some(occupancy.limiter);
    row.next_step = occupancy.next_step;
}

/// What a row's shader takes, if its registers are known.
pub fn usage(row: &Pipeline) -> Option<Usage> {
    Some(Usage {
        registers: row.registers?,
        scalar_registers: row.scalar_registers.unwrap_or(0),
        shared_bytes: row.shared_bytes.or(row.declared_shared_bytes).unwrap_or(0),
        // A driver runs a mesh shader in workgroups of its own choosing, to fit the vertices.
        threads: row.threads.filter(|_| row.stage != Stage::Mesh.name()).map(Into::into),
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
