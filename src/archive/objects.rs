//! Finds the create info in an entry's JSON, and the places in it that refer to other objects.

use serde_json::{Map, Value};

use super::error::EntryFault;
use super::index::VERSIONS;
use super::payload;
use crate::plan::{RecordedApplication, RecordedId, RecordedKind};

/// The `sType` of `VkPipelineCreateFlags2CreateInfo`.
const WIDE_FLAGS_STRUCT: u64 = 1_000_470_005;
/// The flags of a pipeline that say how to go about creating it, and not what to create: `ALLOW_DERIVATIVES`,
/// `DERIVATIVE`, `CAPTURE_STATISTICS`, `CAPTURE_INTERNAL_REPRESENTATIONS`, `FAIL_ON_PIPELINE_COMPILE_REQUIRED`,
/// `EARLY_RETURN_ON_FAILURE` and `CAPTURE_DATA`.
const PROCEDURAL_FLAGS: u64 = 0x2 | 0x4 | 0x40 | 0x80 | 0x100 | 0x200 | 0x8000_0000;

/// The create info of the object that an entry holds.
///
/// A render pass gets a field `version`, which is 2 if it is for `vkCreateRenderPass2`. A pipeline loses what is only a
/// hint for its creation, such as the pipeline that it derives from.
pub fn parse(id: RecordedId, entry: &[u8]) -> Result<Value, EntryFault> {
    let (json, _) = payload::split(entry);
    let mut document: Map<String, Value> = serde_json::from_slice(json)
        .map_err(|error| EntryFault::BadJson(format!("{:.100}", error.to_string())))?;
    let version = document
        .get("version")
        .and_then(Value::as_u64)
        .ok_or(EntryFault::BadField("version"))?;
    if !VERSIONS.contains(&version) {
        return Err(EntryFault::UnknownVersion(version));
    }

    let section = match id.kind {
        RecordedKind::Application | RecordedKind::ApplicationLink => return Ok(document.into()),
        RecordedKind::Sampler => "samplers",
        RecordedKind::SetLayout => "setLayouts",
        RecordedKind::PipelineLayout => "pipelineLayouts",
        RecordedKind::Module => "shaderModules",
        RecordedKind::RenderPass if document.contains_key("renderPasses2") => "renderPasses2",
        RecordedKind::RenderPass => "renderPasses",
        RecordedKind::GraphicsPipeline => "graphicsPipelines",
        RecordedKind::ComputePipeline => "computePipelines",
        RecordedKind::RayTracingPipeline => "raytracingPipelines",
    };
    let by_hash = document.get_mut(section).ok_or(EntryFault::BadField(section))?;
    let Some(Value::Object(mut info)) = by_hash.get_mut(id.hash_text()).map(Value::take) else {
        return Err(EntryFault::BadField("hash"));
    };

    if id.kind == RecordedKind::RenderPass {
        info.insert("version".into(), if section == "renderPasses2" { 2 } else { 1 }.into());
    } else if id.kind.is_pipeline() {
        remove_hints(&mut info);
    }
    Ok(info.into())
}

fn remove_hints(pipeline: &mut Map<String, Value>) {
    let clear_flags = |flags: Option<&mut Value>| {
        if let Some(flags) = flags
            && let Some(bits) = flags.as_u64()
        {
            *flags = (bits & !PROCEDURAL_FLAGS).into();
        }
    };
    pipeline.swap_remove("basePipelineHandle");
    pipeline.swap_remove("basePipelineIndex");
    clear_flags(pipeline.get_mut("flags"));
    for next in pipeline.get_mut("pNext").and_then(Value::as_array_mut).into_iter().flatten() {
        if next["sType"] == WIDE_FLAGS_STRUCT {
            clear_flags(next.get_mut("flags"));
        }
    }
}

/// Stands in a path for every element of an array.
const EACH: &str = "[]";

/// The paths in a create info at which it names other objects, each with the kind of those objects.
fn reference_paths(kind: RecordedKind) -> &'static [(&'static [&'static str], RecordedKind)] {
    use RecordedKind as Kind;
    match kind {
        Kind::SetLayout => &[(&["bindings", EACH, "immutableSamplers", EACH], Kind::Sampler)],
        Kind::PipelineLayout => &[(&["setLayouts", EACH], Kind::SetLayout)],
        Kind::ComputePipeline => &[(&["layout"], Kind::PipelineLayout), (&["stage", "module"], Kind::Module)],
        Kind::GraphicsPipeline => &[
            (&["layout"], Kind::PipelineLayout),
            (&["renderPass"], Kind::RenderPass),
            (&["stages", EACH, "module"], Kind::Module),
            (&["pNext", EACH, "libraries", EACH], Kind::GraphicsPipeline),
        ],
        Kind::RayTracingPipeline => &[
            (&["layout"], Kind::PipelineLayout),
            (&["stages", EACH, "module"], Kind::Module),
            (&["libraryInfo", "libraries", EACH], Kind::RayTracingPipeline),
        ],
        _ => &[],
    }
}

/// Calls `visit` with each object that a create info refers to, and with the place where it does. Null handles are left
/// out. So is what is no hash at all, which replaying reports.
pub fn visit_references(kind: RecordedKind, info: &mut Value, mut visit: impl FnMut(RecordedId, &mut Value)) {
    for &(path, referred_kind) in reference_paths(kind) {
        visit_path(info, path, &mut |reference| {
            if let Some(id) = RecordedId::from_json(referred_kind, reference)
                && id.hash != 0
            {
                visit(id, reference);
            }
        });
    }
}

fn visit_path(value: &mut Value, path: &[&str], visit: &mut dyn FnMut(&mut Value)) {
    match (path.split_first(), value) {
        (None, value) => visit(value),
        (Some((&EACH, rest)), Value::Array(elements)) => {
            for element in elements {
                visit_path(element, rest, visit);
            }
        }
        (Some((&field, rest)), Value::Object(fields)) => {
            if let Some(value) = fields.get_mut(field) {
                visit_path(value, rest, visit);
            }
        }
        _ => {}
    }
}

/// Reads an application's entry. Fossilize writes one with no fields if it was told nothing, which gives `None`.
pub fn application(document: &Value) -> Option<RecordedApplication> {
    let info = &document["applicationInfo"];
    let version = |field: &str| info[field].as_u64().unwrap_or(0) as u32;
    let mut application = RecordedApplication {
        name: info["applicationName"].as_str().map(Into::into),
        version: version("applicationVersion"),
        engine: info["engineName"].as_str().map(Into::into),
        engine_version: version("engineVersion"),
        ..RecordedApplication::default()
    };

    let core = &document["physicalDeviceFeatures"];
    core.get("robustBufferAccess")?;
    let chained = core["pNext"].as_array().into_iter().flatten();
    for features in std::iter::once(core).chain(chained).filter_map(Value::as_object) {
        for (name, value) in features {
            if name != "sType"
                && let Some(value) = value.as_u64()
            {
                // A vendor's struct may repeat a name, as both structs for mesh shaders do.
                *application.features.entry(name.clone()).or_default() |= value != 0;
            }
        }
    }
    Some(application)
}

/// The object that a link concerns, and the hash of the application that created it.
pub fn link(document: &Value) -> Option<(RecordedId, u64)> {
    let link = &document["link"];
    let kind = *super::index::KINDS_BY_TAG.get(usize::try_from(link["tag"].as_u64()?).ok()?)?;
    let application = RecordedId::from_json(RecordedKind::Application, &link["application"])?;
    Some((RecordedId::from_json(kind, &link["hash"])?, application.hash))
}
