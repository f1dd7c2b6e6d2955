//! The shaders of a pipeline whose calls are to be lifted.

use std::collections::BTreeSet;

use spirv::Capability;

use super::super::modules::{CapturedShader, stage_of};
use super::super::observations::Observations;
use super::refusal::LiftRefusal;
use crate::layer::protocol::StageDescription;
use crate::plan::Stage;
use crate::plan::reflection::Descriptor;

/// One stage of a pipeline, as the program gave it and as it is reflected.
pub struct LiftedStage<'a> {
    pub given: &'a StageDescription,
    pub shader: CapturedShader,
}

/// A compute shader, or a vertex shader and any fragment shader after it.
pub struct LiftedStages<'a>(pub Vec<LiftedStage<'a>>);

impl LiftedStage<'_> {
    pub fn kind(&self) -> Stage {
        self.shader.module.reflection.stage
    }

    /// The name of its module's file in a lift.
    pub fn file_name(&self) -> &'static str {
        match self.kind() {
            Stage::Vertex => "vertex.spv",
            Stage::Fragment => "fragment.spv",
            _ => super::folder::MODULE,
        }
    }
}

impl<'a> LiftedStages<'a> {
    /// Reflects the shaders of a pipeline's row.
    pub fn of_row(observed: &'a Observations, row: u32) -> Result<Self, LiftRefusal> {
        let (name, description) = observed.rows.get(row).ok_or(LiftRefusal::Renamed)?;
        if !description.uses_sets {
            return Err(LiftRefusal::NoDescriptorSets);
        }
        if description.stages.is_empty() {
            return Err(LiftRefusal::OtherStage("unknown"));
        }

        let mut stages = Vec::new();
        for given in &description.stages {
            let kind = stage_of(given);
            if !matches!(kind, Some(Stage::Compute | Stage::Vertex | Stage::Fragment)) {
                return Err(LiftRefusal::OtherStage(kind.map_or("unknown", Stage::name)));
            }
            let shader = observed.modules.shader(name, given).map_err(LiftRefusal::Shader)?;
            stages.push(LiftedStage { given, shader });
        }
        Ok(Self(stages))
    }

    pub fn get(&self, kind: Stage) -> Option<&LiftedStage<'a>> {
        self.0.iter().find(|stage| stage.kind() == kind)
    }

    /// The descriptors that the stages use. A binding appears once for each of the variables that are declared at it.
    pub fn descriptors(&self) -> impl Iterator<Item = &Descriptor> {
        let declared = self
            .0
            .iter()
            .rev()
            .flat_map(|stage| &stage.shader.module.reflection.descriptors);
        declared.filter(|descriptor| descriptor.used)
    }

    /// The set and binding number of each used descriptor, in order.
    pub fn bindings(&self) -> Vec<[u32; 2]> {
        let distinct: BTreeSet<_> = self.descriptors().map(Descriptor::set_and_binding).collect();
        distinct.into_iter().collect()
    }

    pub fn use_addresses(&self) -> bool {
        let mut capabilities = self.0.iter().flat_map(|stage| &stage.shader.module.reflection.capabilities);
        capabilities.any(|&capability| capability == Capability::PhysicalStorageBufferAddresses)
    }

    /// Whether the pipeline ran with robust buffer access.
    pub fn are_robust(&self) -> bool {
        self.0.iter().any(|stage| stage.given.is_robust)
    }
}
