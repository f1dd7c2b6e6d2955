//! Finds which stages a recorded pipeline has, once its libraries are linked in.

use std::collections::{HashMap, HashSet};

use ash::vk;

use super::builder::find;
use super::common::{library_hashes, recorded_flags};
use super::fields::{RecordedFields, invalid};
use super::stages::{PreparedStage, StagesByPipeline};
use crate::plan::{RecordedId, RecordedKind, RecordedPipeline};
use crate::{Error, Result};

/// The most stages and libraries in one pipeline. A library counts each time that it is linked.
const PART_LIMIT: usize = 1 << 16;

/// The stages of a pipeline and of its libraries.
pub struct LinkedStages<'a, 'b> {
    /// The pipeline's own stages, and then those of each library in turn. There is at least one.
    pub stages: Vec<&'b PreparedStage<'a>>,
    /// What its rows must say of its libraries, or of its being one.
    pub note: Option<&'static str>,
}

/// Lists the stages of the pipeline `id`, and checks that its libraries can be linked.
pub fn link<'a, 'b>(
    pipeline: &RecordedPipeline,
    id: RecordedId,
    stages_by_pipeline: &'b StagesByPipeline<'a>,
) -> Result<LinkedStages<'a, 'b>> {
    let pipelines = pipeline.objects.iter().filter(|(other, _)| other.kind == id.kind);
    let infos: HashMap<u64, _> = pipelines.map(|(other, info)| (other.hash, RecordedFields(info))).collect();

    let mut stages = Vec::new();
    let mut library_count = 0;
    let mut pending = vec![id];
    while let Some(next) = pending.pop() {
        let fields = *find(&infos, next)?;
        if next != id && !recorded_flags(fields)?.contains(vk::PipelineCreateFlags2KHR::LIBRARY) {
            return Err(invalid(format!("it links {next}, which is no library")));
        }
        stages.extend(find(stages_by_pipeline, next)?);
        for hash in library_hashes(id.kind, fields)?.into_iter().rev() {
            pending.push(RecordedId { hash, ..id });
            library_count += 1;
        }
        if stages.len() + library_count > PART_LIMIT {
            return Err(Error::Unsupported(format!(
                "it is past the limit of {PART_LIMIT} stages and libraries"
            )));
        }
    }

    let flags = recorded_flags(*find(&infos, id)?)?;
    let is_library = flags.contains(vk::PipelineCreateFlags2KHR::LIBRARY);
    let is_graphics = id.kind == RecordedKind::GraphicsPipeline;
    let distinct: HashSet<_> = stages.iter().map(|stage| stage.stage()).collect();
    if stages.is_empty() && is_library {
        return Err(Error::Unsupported(
            "it is a library with state and no shaders, so it has no statistics".into(),
        ));
    } else if stages.is_empty() {
        return Err(invalid("it has no stages"));
    } else if is_graphics && distinct.len() < stages.len() {
        return Err(invalid("it has two shaders for one stage"));
    }

    let is_optimised = flags.contains(vk::PipelineCreateFlags2KHR::LINK_TIME_OPTIMIZATION_EXT);
    let note = if is_library {
        Some("it is a library, which is compiled without the rest of its pipeline")
    } else if library_count > 0 && !is_optimised {
        Some("it links libraries without optimising across them, so its code may repeat theirs")
    } else {
        None
    };
    Ok(LinkedStages { stages, note })
}
