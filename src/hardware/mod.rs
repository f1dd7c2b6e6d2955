//! Drivers' statistics in common units, occupancy models and register pressure. Needs no device.

mod generations;
pub mod occupancy;
mod parts;
pub mod pressure;
mod units;
mod waves;

pub use self::generations::{NVIDIA, chip, of};
use self::occupancy::{Occupancy, ResourceUsage};
pub use self::parts::parts;
pub use self::units::RADV;
use crate::plan::{self, Executable, Inspection, Module, Stage};
use crate::results::{Device, Limiter, Pipeline};

/// How the note starts on a row whose machine code is another stage's too.
pub const MERGED: &str = "the driver merged it with";

/// The rows of a pipeline that `device` has compiled: one for each of its [`parts`].
pub fn describe(device: &Device, pipeline: &plan::PipelineSpec, inspection: &Inspection) -> Vec<Pipeline> {
    let rows = parts(pipeline, &inspection.executables)
        .into_iter()
        .map(|(module, executable)| {
            let mut row = declared(device, module, inspection);
            match executable {
                Some(executable) => {
                    row.notes.extend(sharing(pipeline, module, executable));
                    if units::is_amds_own(device)
                        && let Some(generation) = of(device).and_then(|hardware| hardware.rdna_generation())
                    {
                        let has_geometry = pipeline.stage(Stage::Geometry).is_some();
                        row.subgroup_size =
                            Some(waves::on_rdna(generation, &module.reflection, has_geometry, inspection));
                    }
                    add_statistics(&mut row, device, executable);
                }
                None if !device.statistics => {}
                None if inspection.executables.is_empty() => {
                    row.notes.push("the driver gives no statistics for such a pipeline".into());
                }
                None => row.notes.push(
                    "the driver inlined it into another stage, and reports no machine code for it".into(),
                ),
            }
            row
        });
    rows.collect()
}

/// Whether a device is a Hopper GPU, of whose many cores only a few run vertex and fragment shaders.
pub fn draws_slowly(device: &Device) -> bool {
    of(device).is_some_and(|hardware| hardware.name == generations::HOPPER.name)
}

/// Says with which other stages a module shares its machine code.
fn sharing(pipeline: &plan::PipelineSpec, module: &Module, executable: &Executable) -> Option<String> {
    let describe = |other: &Module| {
        let stage = other.reflection.stage;
        let is_given = pipeline.stages.iter().any(|given| given.reflection.stage == stage);
        (stage != module.reflection.stage && executable.stages.contains(&stage))
            .then(|| format!("{} {} shader", if is_given { "the" } else { "a generated" }, stage.words()))
    };
    let others: Vec<_> = indexmap::IndexSet::<_>::from_iter(pipeline.modules().filter_map(describe))
        .into_iter()
        .collect();
    (!others.is_empty()).then(|| format!("{MERGED} {}, and the figures are for both", others.join(" and ")))
}

/// A row with all but the driver's statistics.
fn declared(device: &Device, module: &Module, inspection: &Inspection) -> Pipeline {
    let reflection = &module.reflection;
    let compute = reflection.stage == Stage::Compute;
    let has_workgroups = reflection.stage.has_workgroups();
    let mut notes = [&module.notes[..], &inspection.notes].concat();
    if reflection.has_unknown_parts {
        notes.push("some of its SPIR-V is newer than vkarms, and went to the driver unchecked".into());
    }
    Pipeline {
        name: module.kernel.to_string(),
        entry: module.entry.clone(),
        target: device.name.clone(),
        driver: Some(device.driver_and_version()),
        compiler: module.compiler.clone(),
        compiler_options: module.options.clone(),
        stage: reflection.stage.name().into(),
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
        notes,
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
    if let Some(fraction) = row
        .driver_occupancy
        .filter(|&own| usage.threads.is_none() && own < occupancy.fraction)
    {
        let resident = (fraction * model.slots() as f64).round() as u64;
        occupancy = Occupancy { resident, fraction, limiter: Limiter::SharedMemory, next_step: None };
    }
    row.occupancy = Some(occupancy.fraction);
    row.resident_subgroups = Some(occupancy.resident);
    row.limiter = Some(occupancy.limiter);
    row.next_step = occupancy.next_step;
}

/// The most registers with which a row would take its next step of occupancy, if it now has more.
pub fn register_limit(device: &Device, row: &Pipeline) -> Option<u64> {
    let model = of(device)?.model;
    let usage = usage(row).filter(|_| row.next_step.is_some())?;
    Some(model.next_step(&usage)?.registers).filter(|&limit| limit < usage.registers)
}

/// What a row's shader takes, if its registers are known.
pub fn usage(row: &Pipeline) -> Option<ResourceUsage> {
    Some(ResourceUsage {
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
    fn amds_own_driver_gets_the_wave_size_that_its_compiler_picks() {
        let module =
            Module::new(Vec::new(), waves::tests::module(Stage::Compute, 256), String::new(), String::new());
        let pipeline = plan::PipelineSpec {
            stages: vec![module],
            partners: Vec::new(),
            subgroups: Default::default(),
            state: Default::default(),
        };
        let statistics = serde_json::from_value(json!({"numUsedVgprs": 41})).unwrap();
        let executable = Executable {
            stages: vec![Stage::Compute],
            subgroup_size: 256,
            statistics,
            ..Executable::default()
        };
        let inspection =
            Inspection { executables: vec![executable], subgroup_size: Some(64), ..Inspection::default() };
        // Navi 10, Navi 21 and Polaris.
        let sizes = [0x731F, 0x73BF, 0x67DF].map(|device_id| {
            let device = Device { driver_id: Some(1), vendor_id: 0x1002, device_id, ..Device::default() };
            describe(&device, &pipeline, &inspection)[0].subgroup_size
        });
        assert_eq!(sizes, [32, 64, 64].map(Some));
    }

    /// What ANV 26.1.6 printed for an Arc GPU. The other Mesa drivers are tested through their shims.
    #[test]
    fn intel_has_spills_and_no_figure_for_their_scratch() {
        let statistics = json!({
            "Instructions": 5102, "Code size": 115_488, "SENDs": 402, "Loops": 1, "Cycles": 195_662, "Spills": 369,
            "Fills": 569, "Scratch Memory Size": 0, "GRF registers": 0, "Max dispatch width": 8,
            "Max live registers": 405, "Workgroup Memory Size": 0, "Non SSA regs after NIR": 210,
        });
        let row = row(6, [0x8086, 0x5690], 8, statistics);
        assert_eq!(
            [row.registers, row.spills(), row.instructions, row.cycles],
            [405, 369, 5102, 195_662].map(Some)
        );
        assert_eq!((row.scratch_bytes, row.occupancy), (None, None));
    }

    #[test]
    fn recent_chips_have_models() {
        let name = |vendor_id, device_id, name: &str| {
            of(&Device { vendor_id, device_id, name: name.into(), ..Device::default() })
                .unwrap()
                .name
        };
        assert_eq!(
            [0x1586, 0x1114, 0x1902].map(|id| name(0x1002, id, "")),
            ["RDNA3", "RDNA3 (small)", "RDNA3 (small)"]
        );
        assert_eq!(
            [0x1435, 0x1506, 0x6FDF].map(|id| name(0x1002, id, "")),
            ["RDNA2", "RDNA2", "GCN (Polaris)"]
        );
        assert_eq!(
            ["(RADV STRIX_HALO)", "(RADV KRACKAN1)"].map(|chip| name(0x1002, 0, chip)),
            ["RDNA3", "RDNA3 (small)"]
        );
        let nvidia = [0x1B80, 0x2901, 0x3182, 0x2E12].map(|id| name(0x10DE, id, ""));
        assert_eq!(nvidia, ["Pascal or Volta", "Blackwell GB100", "Blackwell GB100", "Blackwell RTX"]);
    }

    #[test]
    fn what_is_unknown_is_not_guessed() {
        let driver = row(999, [0x10DE, 0x2330], 32, json!({"Register Count": 72}));
        assert_eq!((driver.registers, driver.occupancy, driver.raw.len()), (None, None, 1));
        let gpu = row(4, [0x10DE, 0x9900], 32, json!({"Register Count": 72}));
        assert_eq!((gpu.registers, gpu.occupancy), (Some(72), None));
    }
}
