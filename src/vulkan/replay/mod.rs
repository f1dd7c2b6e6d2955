//! Compiles a pipeline from an archive, with the layout, state and features that its program gave it.
//!
//! A recorded create info is a stranger's data. Every count is taken from its array or checked against it, every index
//! is checked, and a struct or a value that is unknown here refuses the pipeline. That does not make the state valid,
//! so this runs in a worker, where a driver's crash costs one pipeline.
//!
//! | File | Job |
//! |---|---|
//! | `fields`, `builder` | read a create info's JSON, and check its values against the device |
//! | `stages`, `linking` | reflect the shaders, and find those of the libraries |
//! | `creation` | creates each object in turn |
//! | the others | build one kind of create info each |

mod builder;
mod common;
mod creation;
mod fields;
mod fragment_state;
mod geometry_state;
mod graphics;
mod layouts;
mod linking;
mod ray_tracing;
mod render_passes;
mod stages;

use std::collections::HashMap;
use std::sync::Arc;
use std::time::{Duration, Instant};

use ash::vk;
use bumpalo::Bump;

use self::builder::{InfoBuilder, find};
use self::creation::{CreatedPipelines, CreationSettings};
use self::stages::PreparedStage;
use super::context::Context;
use super::pipeline::POINTS_NEED_SIZES;
use super::{DeviceOptions, pipeline_cache, statistics};
use crate::Result;
use crate::plan::reflection::Reflection;
use crate::plan::{
    Inspection, Module, RecordedApplication, RecordedKind, RecordedPipeline, ReplayOptions, Replayed,
    ReplayedStage, Stage,
};
use crate::shader::recorded::{StageReflector, archive_kernel};

/// The features that are on for an archive which does not say what its program had. Other shaders get them too.
const USUAL_ROBUSTNESS: [&str; 4] =
    ["robustBufferAccess", "robustBufferAccess2", "robustImageAccess2", "nullDescriptor"];
/// The most devices that stay open, for archives in which several programs' pipelines alternate.
const MAX_OPEN_DEVICES: usize = 4;

/// Replays pipelines, each on a device that was opened as its program opened its own.
#[derive(Default)]
pub struct Replayer {
    /// The open devices, with the latest to be used last.
    devices: Vec<ReplayDevice>,
    reflector: StageReflector,
}

struct ReplayDevice {
    application: Option<Arc<RecordedApplication>>,
    context: Arc<Context>,
    /// How this device differs from the program's, which each row must say.
    note: Option<String>,
    /// Keeps one pipeline alive, for the reason that the executor keeps the last that it inspected.
    last_created: Option<CreatedPipelines>,
}

impl ReplayDevice {
    fn open(
        application: Option<Arc<RecordedApplication>>,
        options: &DeviceOptions,
        timeout: Duration,
    ) -> Result<Self> {
        let features = USUAL_ROBUSTNESS.map(|name| (name.to_owned(), true)).into();
        let usual = RecordedApplication { features, ..RecordedApplication::default() };
        let context = Context::open_as(Some(application.as_deref().unwrap_or(&usual)), options, timeout)?;

        let note = if let Some(application) = &application {
            let is_lost = |name: &&str| name.starts_with("robust") && !context.features.has_member(name);
            let lost: Vec<&str> = application.enabled_features().filter(is_lost).collect();
            (!lost.is_empty())
                .then(|| format!("its program had {}, which is off or absent here", lost.join(" and ")))
        } else {
            let robust = if options.no_robust { "off" } else { "on" };
            Some(format!(
                "the archive does not say which features its program had, so robust buffer access is {robust}"
            ))
        };
        Ok(Self { application, context, note, last_created: None })
    }

    fn replay(
        &mut self,
        pipeline: &RecordedPipeline,
        options: ReplayOptions,
        reflector: &mut StageReflector,
    ) -> Result<Replayed> {
        let context = &self.context;
        let &(id, _) = pipeline.objects.last().ok_or_else(|| fields::invalid("it is empty"))?;
        let mut stages = stages::prepare(context, pipeline, reflector, options.lines)?;
        if id.kind == RecordedKind::ComputePipeline {
            for stage in stages
                .values_mut()
                .flatten()
                .filter(|stage| stage.required_subgroup_size.is_none())
            {
                if options.subgroup_size.is_some() {
                    stage.required_subgroup_size = options.subgroup_size;
                    stage.flags &= !vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE;
                }
            }
        }
        let linked = linking::link(pipeline, id, &stages)?;

        let start = Instant::now();
        let cache = if options.representations { pipeline_cache::create_on_nvidia(context)? } else { None };
        let settings = CreationSettings {
            capture_flags: statistics::flags(context, options.representations),
            cache: cache.as_ref().map_or(vk::PipelineCache::null(), |cache| cache.raw),
        };
        let arena = Bump::new();
        let created = InfoBuilder { context, arena: &arena }.create_all(pipeline, &stages, settings)?;
        let created = self.last_created.insert(created);
        let handle = find(&created.pipelines, id)?.raw;
        // SAFETY: `created` keeps it alive, and its flags came from `statistics::flags` for these representations.
        let executables = unsafe { statistics::read(context, handle, options.representations) }?;

        let mut inspection = Inspection {
            executables,
            compile_ms: created.compile_time.as_secs_f64() * 1e3,
            driver_ms: start.elapsed().as_secs_f64() * 1e3,
            pipeline_cache: cache.map(|cache| pipeline_cache::read(context, &cache)).transpose()?,
            ..subgroups_of(context, &linked.stages)
        };
        inspection.notes.extend(self.note.clone());
        inspection.notes.extend(linked.note.map(String::from));
        if options.representations {
            inspection
                .notes
                .extend(statistics::note_on_missing_representations(&inspection));
        }
        let mut stages: Vec<_> = linked
            .stages
            .iter()
            .map(|stage| describe_stage(stage, &pipeline.archive))
            .collect();
        tell_entries_apart(&mut stages);
        Ok(Replayed { stages, inspection })
    }
}

impl Replayer {
    /// Compiles a pipeline, on the device that `device_options` choose. The errors do not name the pipeline.
    pub fn replay(
        &mut self,
        pipeline: &RecordedPipeline,
        options: ReplayOptions,
        device_options: &DeviceOptions,
        timeout: Duration,
    ) -> Result<Replayed> {
        let open = self
            .devices
            .iter()
            .position(|device| device.application == pipeline.application);
        let mut device = match open {
            Some(index) => self.devices.remove(index),
            None => ReplayDevice::open(pipeline.application.clone(), device_options, timeout)?,
        };
        let replayed = device.replay(pipeline, options, &mut self.reflector);

        // The log is emptied after a failure too, so that the next pipeline is not blamed for its messages.
        device.context.instance.forget(&POINTS_NEED_SIZES);
        let validated = device.context.instance.check_log();
        if self.devices.len() == MAX_OPEN_DEVICES {
            self.devices.remove(0);
        }
        self.devices.push(device);
        let replayed = replayed?;
        validated.map(|()| replayed)
    }
}

/// An inspection that has only what follows from the stages' flags and required sizes.
fn subgroups_of(context: &Context, stages: &[&PreparedStage]) -> Inspection {
    let usual = context.physical.info.limits.subgroup_size;
    let has_choice = context.physical.subgroup_range.is_some_and(|[least, most]| least != most);
    let size_of = |stage: &&PreparedStage| {
        let may_vary = stage
            .flags
            .contains(vk::PipelineShaderStageCreateFlags::ALLOW_VARYING_SUBGROUP_SIZE);
        stage.required_subgroup_size.or((!may_vary || !has_choice).then_some(usual))
    };

    let first = &stages[0];
    let is_compute = first.stage() == Stage::Compute;
    Inspection {
        subgroup_size: size_of(first).filter(|&size| stages.iter().all(|stage| size_of(stage) == Some(size))),
        required_subgroup_size: first.required_subgroup_size.filter(|_| is_compute && has_choice),
        full_subgroups: first.flags.contains(vk::PipelineShaderStageCreateFlags::REQUIRE_FULL_SUBGROUPS),
        ..Inspection::default()
    }
}

/// Renames the second and later stages that have the same kind and entry point, as ray tracing pipelines do. The second
/// `main` becomes `main#2`, so that each row has a name of its own.
fn tell_entries_apart(stages: &mut [ReplayedStage]) {
    let mut counts = HashMap::new();
    for ReplayedStage { module, .. } in stages {
        let count = counts.entry((module.reflection.stage, module.entry.clone())).or_insert(0);
        *count += 1;
        if *count > 1 {
            module.entry += &format!("#{count}");
        }
    }
}

/// What a row needs of a stage, without the bulk of its module.
fn describe_stage(stage: &PreparedStage, archive: &str) -> ReplayedStage {
    let module = &*stage.module;
    let reflection = Reflection {
        descriptors: Vec::new(),
        push_constants: None,
        inputs: Vec::new(),
        outputs: Vec::new(),
        specialization: Vec::new(),
        ..module.reflection.clone()
    };
    let module = Module {
        kernel: archive_kernel(archive),
        entry: module.entry.clone(),
        constants: module.constants.clone(),
        default_constants: module.default_constants.clone(),
        line_table: module.line_table.clone(),
        ..Module::new(Vec::new(), reflection, module.compiler.clone(), String::new())
    };
    ReplayedStage { module, digest: stage.digest.into() }
}
