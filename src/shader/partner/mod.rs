//! Makes a pipeline from the stages that were given, and from generated *partner* stages where it cannot do without them.
//!
//! A lone fragment shader, for example, needs a vertex shader before a driver will compile it.

mod stages;
mod writer;

use indexmap::IndexMap;
use rspirv::spirv::Capability;

use self::stages::Neighbours;
use super::adapt;
use super::reflect::reflect;
use crate::plan::reflection::{Reflection, VaryingRate};
use crate::plan::{Constants, Module, PipelineSpec, PipelineState, Stage, StageFamily, SubgroupRequest};
use crate::{Error, Result};

const SUBGROUP_SIZE_NOTE: &str =
    "the driver chose the subgroup size: one is required only of compute shaders";

/// The pipeline of these modules, of which there must be at least one. Errors do not name their files.
pub fn pipeline(
    mut modules: Vec<Module>,
    mut subgroups: SubgroupRequest,
    state: PipelineState,
) -> Result<PipelineSpec> {
    let restores_bindings = modules.len() > 1 && state.raster.is_some();
    for module in &mut modules {
        if restores_bindings {
            adapt::restore_bindings(module)?;
        }
        set_descriptor_array_lengths(module, &state);
    }

    let given: Vec<_> = modules.iter().map(|module| &module.reflection).collect();
    check_stages_fit_together(&given)?;
    let partners = match &state.raster {
        Some(raster) if raster.covers => vec![partner_module(stages::covering_triangle(given[0]))?],
        None if given[0].stage.family() == StageFamily::Graphics => generate_missing_stages(&given)?,
        _ => Vec::new(),
    };

    if given[0].stage != Stage::Compute {
        if subgroups.size.is_some() {
            for module in &mut modules {
                module.notes.push(SUBGROUP_SIZE_NOTE.into());
            }
        }
        subgroups = SubgroupRequest::default();
    }
    Ok(PipelineSpec { stages: modules, partners, subgroups, state })
}

/// Gives each of a module's runtime arrays of descriptors the length that the pipeline's state has for it.
fn set_descriptor_array_lengths(module: &mut Module, state: &PipelineState) {
    for (declared, length) in &state.lengths {
        let placement = module.placements.iter().find(|placement| placement.declared == *declared);
        let Some(actual) = placement.and_then(|placement| placement.actual) else { continue };
        for descriptor in &mut module.reflection.descriptors {
            if descriptor.set_and_binding() == actual && descriptor.count.is_none() {
                descriptor.count = Some(*length);
            }
        }
    }
}

/// The module of a stage that has just been generated.
fn partner_module(generated: Result<Vec<u32>, rspirv::dr::Error>) -> Result<Module> {
    let words = generated.map_err(|error| Error::Environment(format!("cannot generate a missing stage of the pipeline: {error}; list its real stages in a variant's `files`")))?;
    let reflection = reflect(&words, None, &Constants::new())?;
    Ok(Module::new(words, reflection, "vkarms".into(), String::new()))
}

/// Generates each stage that these graphics stages cannot do without.
fn generate_missing_stages(given: &[&Reflection]) -> Result<Vec<Module>> {
    let all_stages = smallest_graphics_pipeline(given)?;
    let find_given = |stage: &Stage| given.iter().copied().find(|reflection| reflection.stage == *stage);

    let mut partners = Vec::new();
    for (index, stage) in all_stages.iter().enumerate() {
        if find_given(stage).is_none() {
            let neighbours = Neighbours {
                before: all_stages[..index].last().and_then(find_given),
                after: all_stages.get(index + 1).and_then(find_given),
            };
            partners.push(partner_module(stages::generate(*stage, &neighbours))?);
        }
    }
    Ok(partners)
}

/// Refuses stages that cannot share a pipeline.
fn check_stages_fit_together(given: &[&Reflection]) -> Result<()> {
    let mut entry_by_stage = IndexMap::<Stage, &str>::new();
    for reflection in given {
        let conflict = entry_by_stage
            .iter()
            .find(|(stage, _)| !can_share_pipeline(**stage, reflection.stage));
        if let Some((stage, entry)) = conflict {
            return Err(Error::Input(format!(
                "the {} shader `{entry}` and the {} shader `{}` cannot share a pipeline; choose with `entries`, or list them apart",
                stage.prose_name(),
                reflection.stage.prose_name(),
                reflection.entry
            )));
        }
        entry_by_stage.insert(reflection.stage, &reflection.entry);
    }
    Ok(())
}

fn can_share_pipeline(first: Stage, second: Stage) -> bool {
    let is_mesh_shading = |stage| matches!(stage, Stage::Task | Stage::Mesh);
    match (first.family(), second.family()) {
        (StageFamily::RayTracing, StageFamily::RayTracing) => true,
        (StageFamily::Graphics, StageFamily::Graphics) => {
            let either_is_fragment = first == Stage::Fragment || second == Stage::Fragment;
            first != second && (either_is_fragment || is_mesh_shading(first) == is_mesh_shading(second))
        }
        _ => false,
    }
}

/// The stages of the smallest graphics pipeline that holds the given ones, in order.
fn smallest_graphics_pipeline(given: &[&Reflection]) -> Result<Vec<Stage>> {
    let find = |stage| given.iter().find(|reflection| reflection.stage == stage);
    let has = |stage| find(stage).is_some();
    if !has(Stage::Mesh)
        && find(Stage::Task).is_some_and(|task| task.capabilities.contains(&Capability::MeshShadingNV))
    {
        let remedy = "list it with its mesh shader in a variant's `files`";
        return Err(Error::Input(format!(
            "a task shader for NV_mesh_shader gets no generated partner; {remedy}"
        )));
    }

    // Only a mesh shader can feed a fragment shader's per-primitive inputs.
    let has_per_primitive_input =
        |reflection: &&Reflection| reflection.inputs.iter().any(|input| input.rate == VaryingRate::Primitive);
    let is_mesh_pipeline = has(Stage::Task) || has(Stage::Mesh) || given.iter().all(has_per_primitive_input);
    let is_needed = |stage| match stage {
        Stage::Vertex => !is_mesh_pipeline,
        Stage::TessellationControl => has(Stage::TessellationEvaluation),
        Stage::TessellationEvaluation => has(Stage::TessellationControl),
        Stage::Task => find(Stage::Mesh).is_some_and(|mesh| mesh.payload_bytes > 0),
        Stage::Mesh => is_mesh_pipeline,
        Stage::Fragment => true,
        _ => false,
    };
    Ok(Stage::GRAPHICS
        .into_iter()
        .filter(|&stage| has(stage) || is_needed(stage))
        .collect())
}
