//! Predicts the wave size that AMD's own driver picks, since the driver does not report it.
//!
//! The rules are those of the driver's compiler, LLPC, in `PipelineState.cpp`.

use crate::plan::reflection::Reflection;
use crate::plan::{Inspection, Stage};

/// The wave size of a shader on an RDNA GPU, where `generation` is 2 for RDNA2. Older GPUs have only waves of 64.
///
/// `has_geometry` says whether the shader's pipeline has a geometry stage.
pub fn rdna_wave_size(
    generation: u32,
    shader: &Reflection,
    has_geometry: bool,
    inspection: &Inspection,
) -> u32 {
    if let Some(required) = inspection.required_subgroup_size {
        return required;
    }
    // A shader that asks for full subgroups, and uses them, gets the size that the device advertises.
    if let Some(advertised) = inspection.subgroup_size
        && inspection.full_subgroups
        && shader.uses_subgroups()
    {
        return advertised;
    }

    let threads: u32 = shader.workgroup_size.iter().product();
    if shader.stage.has_workgroups() && threads <= 32 {
        return 32;
    }
    let prefers_wave32 = match shader.stage {
        Stage::Compute => generation == 1,
        Stage::Vertex
        | Stage::TessellationControl
        | Stage::TessellationEvaluation
        | Stage::Task
        | Stage::Mesh => generation <= 2 && !has_geometry,
        _ => false,
    };
    if prefers_wave32 { 32 } else { 64 }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    /// The reflection of a shader that has this stage and workgroup size, and uses nothing.
    pub fn reflection(stage: Stage, threads: u32) -> Reflection {
        let plain = serde_json::json!({
            "entry": "main", "stage": stage, "workgroup_size": [threads, 1, 1], "shared_bytes": 0, "descriptors": [],
            "specialization": [], "capabilities": [], "extensions": [], "version": [1, 3], "default_workgroup_size": false,
            "zeroes_shared_memory": false, "compares_depth": false, "has_unknown_parts": false, "matrices": [], "modes": [],
            "payload_bytes": 0, "inputs": [], "outputs": [],
        });
        serde_json::from_value(plain).unwrap()
    }

    #[test]
    fn the_size_follows_the_generation_the_stage_and_the_workgroup() {
        let usual = Inspection { subgroup_size: Some(64), ..Inspection::default() };
        for (stage, threads, has_geometry, sizes) in [
            (Stage::Compute, 64, false, [32, 64, 64]),
            (Stage::Compute, 32, false, [32, 32, 32]),
            (Stage::Vertex, 1, false, [32, 32, 64]),
            (Stage::Vertex, 1, true, [64, 64, 64]),
            (Stage::Fragment, 1, false, [64, 64, 64]),
        ] {
            let found = [1, 2, 3].map(|generation| {
                rdna_wave_size(generation, &reflection(stage, threads), has_geometry, &usual)
            });
            assert_eq!(found, sizes, "{stage:?} of {threads}");
        }
        let required = Inspection { required_subgroup_size: Some(64), ..usual.clone() };
        assert_eq!(rdna_wave_size(1, &reflection(Stage::Compute, 32), false, &required), 64);
        let full = Inspection { full_subgroups: true, ..usual };
        let with_ballots = Reflection {
            capabilities: vec![spirv::Capability::GroupNonUniformBallot],
            ..reflection(Stage::Compute, 64)
        };
        assert_eq!(rdna_wave_size(1, &with_ballots, false, &full), 64);
    }
}
