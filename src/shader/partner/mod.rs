//! Makes a pipeline of the stages that were given, and of generated ones where it cannot do without them.

mod stages;
mod writer;

use rspirv::spirv::Capability;

use self::stages::Neighbours;
use super::adapt;
use super::reflect::reflect;
use crate::plan::reflection::{Reflection, VaryingRate};
use crate::plan::{Constants, Module, PipelineSpec, PipelineState, Stage, StageFamily, SubgroupRequest};
use crate::{Error, Result};

/// There must be at least one module. Its errors name none of them.
pub fn pipeline(
    mut modules: Vec<Module>,
    mut subgroups: SubgroupRequest,
    state: PipelineState,
) -> Result<PipelineSpec> {
    if modules.len() > 1 && state.raster.is_some() {
        modules.iter_mut().try_for_each(adapt::restore_bindings)?;
    }
    modules.iter_mut().for_each(|module| set_lengths(module, &state));
    let given: Vec<_> = modules.iter().map(|module| &module.reflection).collect();
    check(&given)?;
    let generated = match &state.raster {
        Some(raster) => raster.covers.then(|| stages::cover(given[0])).into_iter().collect::<Vec<_>>(),
        None if given[0].stage.family() == StageFamily::Graphics => missing(&given)?,
        None => Vec::new(),
    };
    let mut partners = Vec::new();
    for words in generated {
        let words = words.map_err(|error| Error::Environment(format!("no partner stage: {error}")))?;
        let reflection = reflect(&words, None, &Constants::new())?;
        partners.push(Module::new(words, reflection, "vkarms".into(), String::new()));
    }
    if given[0].stage != Stage::Compute && std::mem::take(&mut subgroups).size.is_some() {
        let note = "the driver chose the subgroup size: one is required only of compute shaders";
        modules.iter_mut().for_each(|module| module.notes.push(note.into()));
    }
    Ok(PipelineSpec { stages: modules, partners, subgroups, state })
}

fn set_lengths(module: &mut Module, state: &PipelineState) {
    for (declared, length) in &state.lengths {
        let placement = module.placements.iter().find(|placement| placement.declared == *declared);
        let actual = placement.and_then(|placement| placement.actual);
        for descriptor in module
            .reflection
            .descriptors
            .iter_mut()
            .filter(|one| actual == Some([one.set, one.binding]))
        {
            descriptor.count.get_or_insert(*length);
        }
    }
}

/// The SPIR-V of each stage that these graphics stages cannot do without.
fn missing(given: &[&Reflection]) -> Result<Vec<Result<Vec<u32>, rspirv::dr::Error>>> {
    let chain = chain(given)?;
    let at = |index: Option<usize>| {
        given
            .iter()
            .copied()
            .find(|one| Some(&one.stage) == index.and_then(|index| chain.get(index)))
    };
    let generate = |index: usize| {
        stages::generate(
            chain[index],
            &Neighbours { before: at(index.checked_sub(1)), after: at(Some(index + 1)) },
        )
    };
    Ok((0..chain.len())
        .filter(|&index| at(Some(index)).is_none())
        .map(generate)
        .collect())
}

/// Refuses stages that cannot share a pipeline.
fn check(given: &[&Reflection]) -> Result<()> {
    let takes_vertices = |stage| !matches!(stage, Stage::Task | Stage::Mesh);
    let go_together = |a: Stage, b: Stage| match (a.family(), b.family()) {
        (StageFamily::RayTracing, StageFamily::RayTracing) => true,
        (StageFamily::Graphics, StageFamily::Graphics) => {
            a != b && ([a, b].contains(&Stage::Fragment) || takes_vertices(a) == takes_vertices(b))
        }
        _ => false,
    };
    let mut seen = indexmap::IndexMap::<Stage, &str>::new();
    for one in given {
        if let Some((stage, entry)) = seen.iter().find(|(stage, _)| !go_together(**stage, one.stage)) {
            return Err(Error::Input(format!(
                "the {} shader `{entry}` and the {} shader `{}` cannot share a pipeline; choose with `entries`, or list them apart",
                stage.words(),
                one.stage.words(),
                one.entry
            )));
        }
        seen.insert(one.stage, &one.entry);
    }
    Ok(())
}

/// The stages of the least graphics pipeline that holds these, in order.
fn chain(given: &[&Reflection]) -> Result<Vec<Stage>> {
    let find = |stage| given.iter().find(|one| one.stage == stage);
    let has = |stage| find(stage).is_some();
    let per_primitive =
        |one: &&Reflection| one.inputs.iter().any(|input| input.per == VaryingRate::Primitive);
    let meshes = has(Stage::Task) || has(Stage::Mesh) || given.iter().all(per_primitive);
    if !has(Stage::Mesh)
        && find(Stage::Task).is_some_and(|task| task.capabilities.contains(&Capability::MeshShadingNV))
    {
        let remedy = "list it with its mesh shader in a variant's `files`";
        return Err(Error::Input(format!(
            "a task shader for NV_mesh_shader gets no generated partner; {remedy}"
        )));
    }
    let is_needed = |stage| match stage {
        Stage::Vertex => !meshes,
        Stage::TessellationControl => has(Stage::TessellationEvaluation),
        Stage::TessellationEvaluation => has(Stage::TessellationControl),
        Stage::Task => find(Stage::Mesh).is_some_and(|mesh| mesh.payload_bytes > 0),
        Stage::Mesh => meshes,
        other => other == Stage::Fragment,
    };
    Ok(Stage::GRAPHICS
        .into_iter()
        .filter(|&stage| has(stage) || is_needed(stage))
        .collect())
}
