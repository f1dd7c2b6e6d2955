//! The wave size that AMD's own driver picks, which it does not report. The rules are those of its compiler, LLPC
//! (`PipelineState.cpp`).

use crate::plan::reflection::Reflection;
use crate::plan::{Inspection, Stage};

/// On RDNA of this generation. Older GPUs have only waves of 64.
pub fn on_rdna(generation: u32, module: &Reflection, has_geometry: bool, inspection: &Inspection) -> u32 {
    let promised = inspection
        .subgroup_size
        .filter(|_| inspection.full_subgroups && module.uses_subgroups());
    if let Some(size) = inspection.required_subgroup_size.or(promised) {
        return size;
    }
    let threads: u32 = module.workgroup_size.iter().product();
    match module.stage {
        stage if stage.has_workgroups() && threads <= 32 => 32,
        Stage::Compute if generation == 1 => 32,
        Stage::Vertex
        | Stage::TessellationControl
        | Stage::TessellationEvaluation
        | Stage::Task
        | Stage::Mesh
            if generation <= 2 && !has_geometry =>
        {
            32
        }
        _ => 64,
    }
}

#[cfg(test)]
pub mod tests {
    use super::*;

    pub fn module(stage: Stage, threads: u32) -> Reflection {
        let plain = serde_json::json!({
            "entry": "main", "stage": stage, "workgroup_size": [threads, 1, 1], "shared_bytes": 0, "descriptors": [],
            "specialization": [], "capabilities": [], "extensions": [], "version": [1, 3], "default_workgroup_size": false,
            "zeroes_shared_memory": false, "compares": false, "has_unknown_parts": false, "matrices": [], "modes": [],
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
            let found = [1, 2, 3]
                .map(|generation| on_rdna(generation, &module(stage, threads), has_geometry, &usual));
            assert_eq!(found, sizes, "{stage:?} of {threads}");
        }
        let required = Inspection { required_subgroup_size: Some(64), ..usual.clone() };
        assert_eq!(on_rdna(1, &module(Stage::Compute, 32), false, &required), 64);
        let full = Inspection { full_subgroups: true, ..usual };
        let with_ballots = Reflection {
            capabilities: vec![spirv::Capability::GroupNonUniformBallot],
            ..module(Stage::Compute, 64)
        };
        assert_eq!(on_rdna(1, &with_ballots, false, &full), 64);
    }
}
