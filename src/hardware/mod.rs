//! Turns what a driver reports about a compiled pipeline into rows of statistics. Nothing here needs a device.
//!
//! [`describe`] is the main entry point. `parts` matches the driver's executables to the pipeline's modules, `units`
//! converts each driver's statistics to common units, `generations` recognises the GPU, and [`occupancy`] predicts how
//! much of that GPU a shader can fill. Separately, [`pressure`] finds the live registers at each source line,
//! and [`machine_code`] reads NVIDIA's pipeline caches and the listings of the code in them.

mod generations;
pub mod machine_code;
pub mod occupancy;
mod parts;
pub mod pressure;
mod units;
mod waves;

use indexmap::IndexSet;

pub use self::generations::{NVIDIA, generation_of, generation_of_chip};
use self::occupancy::{Occupancy, ResourceUsage};
pub use self::parts::match_executables;
pub use self::units::{RADV, is_nvidias_own_driver};
use crate::plan::{Executable, Inspection, Module, PipelineSpec, Stage};
use crate::results::{Device, Limiter, Pipeline};

/// The name of the internal representation that lists the machine code.
pub const ASSEMBLY_NAME: &str = "Assembly";
/// The start of the note on a row whose machine code also holds another stage.
pub const MERGED_NOTE_PREFIX: &str = "the driver merged it with";

/// Makes the rows of statistics for a pipeline that `device` has compiled. Each module gets a row for each of its
/// executables, or one row without statistics if it has none.
pub fn describe(device: &Device, pipeline: &PipelineSpec, inspection: &Inspection) -> Vec<Pipeline> {
    let mut rows = Vec::new();
    for (module, executable) in match_executables(pipeline, &inspection.executables) {
        let mut row = row_without_statistics(device, module, inspection);
        if let Some(executable) = executable {
            if let Some(note) = merged_stages_note(pipeline, module, executable) {
                row.notes.push(note);
            }
            if let Some(size) = predicted_wave_size(device, pipeline, module, inspection) {
                row.subgroup_size = Some(size);
            }
            add_statistics(&mut row, device, executable);
        } else if device.statistics {
            let note = if inspection.executables.is_empty() {
                "the driver gives no statistics for such a pipeline"
            } else {
                "the driver inlined it into another stage, and reports no machine code for it"
            };
            row.notes.push(note.into());
        }
        rows.push(row);
    }
    rows
}

/// Whether a device is a Hopper GPU, on which only a few of the many SMs run vertex and fragment shaders.
pub fn draws_slowly(device: &Device) -> bool {
    generation_of(device).is_some_and(|generation| generation.name == generations::HOPPER.name)
}

/// The wave size that AMD's own driver picks on RDNA, but does not report. `None` for any other driver or GPU.
fn predicted_wave_size(
    device: &Device,
    pipeline: &PipelineSpec,
    module: &Module,
    inspection: &Inspection,
) -> Option<u32> {
    if !units::is_amds_own_driver(device) {
        return None;
    }
    let generation = generation_of(device)?.rdna_generation()?;
    let has_geometry = pipeline.stage(Stage::Geometry).is_some();
    Some(waves::rdna_wave_size(generation, &module.reflection, has_geometry, inspection))
}

/// A note that names the other stages whose machine code is in the same executable as `module`'s, if there are any.
fn merged_stages_note(pipeline: &PipelineSpec, module: &Module, executable: &Executable) -> Option<String> {
    let mut others = IndexSet::new();
    for other in pipeline.modules() {
        let stage = other.reflection.stage;
        if stage != module.reflection.stage && executable.stages.contains(&stage) {
            let is_given = pipeline.stages.iter().any(|given| given.reflection.stage == stage);
            let article = if is_given { "the" } else { "a generated" };
            others.insert(format!("{article} {} shader", stage.prose_name()));
        }
    }
    if others.is_empty() {
        return None;
    }
    let others: Vec<String> = others.into_iter().collect();
    Some(format!("{MERGED_NOTE_PREFIX} {}, and the figures are for both", others.join(" and ")))
}

/// A row with what is known from the module itself and from how it was compiled.
fn row_without_statistics(device: &Device, module: &Module, inspection: &Inspection) -> Pipeline {
    let reflection = &module.reflection;
    let is_compute = reflection.stage == Stage::Compute;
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
        full_subgroups: is_compute.then_some(inspection.full_subgroups),
        module_hash: Some(module.hash()),
        declared_shared_bytes: has_workgroups.then_some(reflection.shared_bytes),
        compile_ms: Some(inspection.compile_ms),
        notes,
        ..Pipeline::default()
    }
}

/// Adds the driver's statistics to a row, and then the occupancy. Without a model of the GPU, the occupancy is the
/// driver's own figure.
fn add_statistics(row: &mut Pipeline, device: &Device, executable: &Executable) {
    let model = generation_of(device).map(|generation| generation.model);
    row.executable = Some(executable.name.clone());
    row.raw = executable.statistics.clone().into();
    units::convert(row, device, executable, model);

    let Some((model, usage)) = model.zip(resource_usage(row)) else {
        row.occupancy = row.driver_occupancy;
        return;
    };
    let mut occupancy = model.occupancy(&usage);
    // In the stages before the rasteriser, AMD groups threads and gives them LDS in ways that only the driver knows.
    // So for a stage without workgroups, a lower figure from the driver overrules the model.
    if let Some(fraction) = row.driver_occupancy
        && usage.threads.is_none()
        && fraction < occupancy.fraction
    {
        let resident = (fraction * model.slots() as f64).round() as u64;
        occupancy = Occupancy { resident, fraction, limiter: Limiter::SharedMemory, next_step: None };
    }

    row.occupancy = Some(occupancy.fraction);
    row.resident_subgroups = Some(occupancy.resident);
    row.limiter = Some(occupancy.limiter);
    row.next_step = occupancy.next_step;
}

/// The register count that a row's shader must get down to for its next step of occupancy. Returns `None` if there is
/// no next step, or if the step needs no fewer registers.
pub fn register_limit(device: &Device, row: &Pipeline) -> Option<u64> {
    let model = generation_of(device)?.model;
    let usage = resource_usage(row).filter(|_| row.next_step.is_some())?;
    let limit = model.next_step(&usage)?.registers;
    (limit < usage.registers).then_some(limit)
}

/// The resources that a row's shader takes, if its registers and subgroup size are known.
pub fn resource_usage(row: &Pipeline) -> Option<ResourceUsage> {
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
    use crate::plan::{PipelineState, SubgroupRequest};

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
        let module = Module::new(
            Vec::new(),
            waves::tests::reflection(Stage::Compute, 256),
            String::new(),
            String::new(),
        );
        let pipeline = PipelineSpec {
            stages: vec![module],
            partners: Vec::new(),
            subgroups: SubgroupRequest::default(),
            state: PipelineState::default(),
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
            generation_of(&Device { vendor_id, device_id, name: name.into(), ..Device::default() })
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
