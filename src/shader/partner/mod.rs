//! Makes a pipeline of the stages that were given, and of generated ones where it cannot do without them.

mod stages;
mod writer;

use rspirv::spirv::Capability;

use self::stages::Neighbours;
use super::reflect::reflect;
use crate::plan::reflection::{Per, Reflection};
use crate::plan::{Constants, Family, Module, Pipeline, Stage, Subgroups};
use crate::{Error, Result};

/// There must be at least one module. Its errors name none of them.
pub fn pipeline(mut modules: Vec<Module>, mut subgroups: Subgroups) -> Result<Pipeline> {
    let given = Vec::from_iter(modules.iter().map(|module| &module.reflection));
    check(&given)?;
    let mut partners = Vec::new();
    let chain = if given[0].stage.family() == Family::Graphics { chain(&given)? } else { Vec::new() };
    let at = |index: Option<usize>| {
        given.iter().copied().find(|one| Some(&one.stage) == index.and_then(|index| chain.get(index)))
    };
    for (index, &stage) in chain.iter().enumerate().filter(|(index, _)| at(Some(*index)).is_none()) {
        let neighbours = Neighbours { before: at(index.checked_sub(1)), after: at(Some(index + 1)) };
        let words = stages::generate(stage, &neighbours)
            .map_err(|error| Error::Environment(format!("no partner stage: {error}")))?;
        let reflection = reflect(&words, None, &Constants::new())?;
        partners.push(Module::new(words, reflection, "vkarms".into(), String::new()));
    }
    if given[0].stage != Stage::Compute && std::mem::take(&mut subgroups).size.is_some() {
        let note = "the driver chose the subgroup size: one is required only of compute shaders";
        modules.iter_mut().for_each(|module| module.notes.push(note.into()));
    }
    Ok(Pipeline { stages: modules, partners, subgroups })
}

/// Refuses stages that cannot share a pipeline.
fn check(given: &[&Reflection]) -> Result<()> {
    let takes_vertices = |stage| !matches!(stage, Stage::Task | Stage::Mesh);
    let go_together = |a: Stage, b: Stage| match (a.family(), b.family()) {
        (Family::RayTracing, Family::RayTracing) => true,
        (Family::Graphics, Family::Graphics) => {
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
    let per_primitive = |one: &&Reflection| one.inputs.iter().any(|input| input.per == Per::Primitive);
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
    Ok(Stage::GRAPHICS.into_iter().filter(|&stage| has(stage) || is_needed(stage)).collect())
}
