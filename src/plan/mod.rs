//! An arm as data: resources, pipelines, and passes that say what they read and write.
//!
//! Suites and bench files make a [`Draft`], whose pipelines are only recipes. Compiling each recipe turns the draft
//! into a [`Plan`], which an [`Executor`] runs. This module also has the types that those stages share, such as
//! [`Device`], [`Module`] and [`Workload`].

mod arms;
mod builder;
mod case;
mod compiler_choice;
mod contents;
mod counters;
mod deviation;
mod device;
pub mod draw;
mod executor;
mod format;
mod hazard;
mod image;
mod kernel;
mod limits;
mod line_table;
mod pass;
mod pipeline;
mod recorded;
pub mod reflection;
mod sampler;
mod stage;
mod stencil;
mod validate;
mod view;
mod workload;

use std::ops::Range;
use std::sync::Arc;

use indexmap::IndexSet;
use serde::{Deserialize, Serialize};

pub use self::arms::{ArmId, CaseArms};
pub use self::builder::PassBuilder;
pub use self::case::{Case, Metrics};
pub use self::compiler_choice::{CompilerChoice, CompilerKind, NamedCompiler, TargetEnv};
pub use self::contents::Contents;
pub use self::counters::{Bound, Counters, HardwareUnit};
pub use self::deviation::Deviation;
pub use self::device::{Device, DeviceKind, Queue};
pub use self::executor::{Executor, InitialFill, Outputs, PlanId, Sample, Words};
pub use self::format::{Channel, Numeric, TexelFormat};
pub use self::hazard::HazardKind;
pub use self::image::{Image, ImageUsage, Swizzle};
pub use self::kernel::{
    Constants, KernelSource, Language, PipelineRecipe, PipelineState, ShaderFile, SubgroupRequest,
};
pub use self::limits::Limits;
pub use self::line_table::{LineTable, Place};
pub use self::pass::{Access, AddressPatch, Binding, BindingSlot, DispatchSize, Pass, PassKind};
pub use self::pipeline::{Executable, Inspection, Module, PipelineKey, PipelineSpec, Placement};
pub use self::recorded::{
    ARCHIVE_COMPILER, RecordedApplication, RecordedId, RecordedKind, RecordedModule, RecordedObject,
    RecordedPipeline, ReplayOptions, Replayed, ReplayedStage,
};
pub use self::sampler::{Addressing, CompareOp, Coordinates, Filter, Reduction, Sampler, Wrap};
pub use self::stage::{Stage, StageFamily};
pub use self::stencil::{StencilOperation, StencilTest};
pub use self::view::ResourceView;
pub use self::workload::{CheckBasis, DecodedOutput, Mismatch, PlanContext, Reference, WorkAmount, Workload};
use crate::Result;

/// The seed of generated inputs when none is given.
pub const DEFAULT_SEED: u64 = 1;

/// The word that fills every poisoned resource before an arm's first checked run. It is a NaN as an f32 and as two
/// f16s.
pub const POISON: u32 = 0xFFC5_FEA5;
/// The fill words of an arm's checked runs, in order: [`POISON`], a huge positive number in every type, and zero. No
/// bit is the same in all three, and neither a `min` nor a `max` can hide them all.
pub const POISONS: [u32; 3] = [POISON, 0x7A3A_795A, 0];

/// The most bytes that devices allow in a uniform block.
const UNIFORM_BLOCK_LIMIT: u64 = 1 << 16;

/// Everything that one arm does for one case. `P` is what stands for a pipeline.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan<P = Arc<PipelineSpec>> {
    pub resources: Vec<Resource>,
    /// Each distinct pipeline that the passes run.
    pub pipelines: Vec<P>,
    /// The steps that run after poisoning, before the first sample.
    pub setup: Vec<Step>,
    /// The steps that run before every sample, outside its time.
    pub reset: Vec<Step>,
    /// The arm's own work. It has only passes, because WebGPU cannot time a fill or a copy.
    pub timed: Vec<Pass>,
    /// The steps that run after a checked run, to produce evidence for the oracle. They are never timed.
    pub inspect: Vec<Step>,
    /// The buffers that may turn out too small.
    pub capacities: Vec<Capacity>,
}

/// A plan whose pipelines are still to be built.
pub type Draft = Plan<PipelineRecipe>;

/// An index into [`Plan::resources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResourceId(pub usize);

/// A buffer, image or sampler of a plan.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resource {
    pub name: String,
    pub shape: ResourceShape,
    pub init: Init,
    /// Whether a checked run reads it back for the oracle.
    pub output: bool,
    /// The loaded plan whose only resource is used in place of this one, if arms share it.
    pub borrowed: Option<PlanId>,
}

/// What kind of resource something is, and how large.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ResourceShape {
    /// A buffer. `bytes` is a multiple of 4, and not 0.
    Buffer {
        bytes: u64,
    },
    Image(Image),
    Sampler(Sampler),
}

/// What a resource holds at the start.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    /// Poison, written before every checked run. The arm may not rely on the contents.
    Poison,
    /// Zero when the plan is loaded. What the arm leaves there carries into its next frame.
    Zero,
    /// Whatever the memory held. This is for the harness's own buffers, which it writes before it reads.
    Undefined,
    /// These bytes when the plan is loaded, and zero after them. Between processes, they travel beside the plan's JSON.
    Data(#[serde(skip)] Contents),
}

/// One untimed piece of work.
#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Sets every word of a buffer or image.
    Fill {
        target: ResourceId,
        word: u32,
    },
    /// Copies as many bytes as the smaller resource holds. Either may be an image, but not both.
    Copy {
        from: ResourceId,
        to: ResourceId,
    },
    Pass(Box<Pass>),
}

/// A buffer whose right size only a run can tell. If it overflows, the harness plans the arm again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capacity {
    pub name: String,
    /// How many entries this plan has room for.
    pub available: u32,
    /// The buffer in which the arm leaves how many entries it needed.
    pub buffer: ResourceId,
    /// The index of that count's word in `buffer`.
    pub word: u64,
}

impl<P> Plan<P> {
    /// The same plan, with `build` applied to each of its pipelines.
    pub fn map_pipelines<Q>(&self, build: impl FnMut(&P) -> Result<Q>) -> Result<Plan<Q>> {
        Ok(Plan {
            pipelines: self.pipelines.iter().map(build).collect::<Result<_>>()?,
            resources: self.resources.clone(),
            setup: self.setup.clone(),
            reset: self.reset.clone(),
            timed: self.timed.clone(),
            inspect: self.inspect.clone(),
            capacities: self.capacities.clone(),
        })
    }

    /// The pipeline that a pass runs.
    pub fn pipeline(&self, pass: &Pass) -> &P {
        &self.pipelines[pass.pipeline]
    }

    pub fn resource(&self, id: ResourceId) -> &Resource {
        &self.resources[id.0]
    }

    /// A view of the whole of a resource.
    pub fn whole_view(&self, id: ResourceId) -> ResourceView {
        ResourceView::whole(id, &self.resource(id).shape)
    }

    /// Every resource with its id.
    pub fn resources_with_ids(&self) -> impl Iterator<Item = (ResourceId, &Resource)> {
        self.resources
            .iter()
            .enumerate()
            .map(|(index, resource)| (ResourceId(index), resource))
    }

    /// The bytes that each resource is given when it is loaded. They are empty for all but those with [`Init::Data`].
    pub fn contents(&self) -> Vec<Contents> {
        let contents = |resource: &Resource| match &resource.init {
            Init::Data(data) => data.clone(),
            _ => Contents::default(),
        };
        self.resources.iter().map(contents).collect()
    }

    /// Frees the host's copy of the initial bytes of each resource that already holds them on the device.
    pub fn drop_contents(&mut self, is_loaded: impl Fn(&Resource) -> bool) {
        for resource in &mut self.resources {
            if matches!(resource.init, Init::Data(_)) && is_loaded(resource) {
                resource.init = Init::Zero;
            }
        }
    }

    /// The resources that are filled with poison before a checked run that starts from `fill`.
    pub fn poisoned(&self, fill: InitialFill) -> Vec<ResourceId> {
        let is_poisoned = |resource: &Resource| {
            matches!(resource.init, Init::Poison) && (resource.output || fill != InitialFill::Carried)
        };
        self.resources_with_ids()
            .filter(|(_, resource)| is_poisoned(resource))
            .map(|(id, _)| id)
            .collect()
    }

    /// The set-up, reset and inspection steps, in that order.
    fn untimed_steps(&self) -> impl Iterator<Item = &Step> {
        self.setup.iter().chain(&self.reset).chain(&self.inspect)
    }

    /// Every pass: the timed ones, and then the rest.
    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        let untimed = self.untimed_steps().filter_map(|step| match step {
            Step::Pass(pass) => Some(&**pass),
            _ => None,
        });
        self.timed.iter().chain(untimed)
    }

    /// Whether any step or pass writes a resource.
    pub fn writes(&self, id: ResourceId) -> bool {
        self.untimed_steps().any(|step| step.writes().contains(&id))
            || self.timed.iter().any(|pass| pass.writes().contains(&id))
    }

    /// Whether other arms can use a resource between this arm's runs, because it carries nothing from one run to the next
    /// that the arm may rely on. That holds for an input, for an output, and for what is restored before every run.
    pub fn can_share(&self, id: ResourceId) -> bool {
        let Resource { shape, init, output, .. } = self.resource(id);
        let holds_addresses = self
            .passes()
            .flat_map(|pass| &pass.addresses)
            .any(|patch| patch.block == Some(id));
        if holds_addresses || matches!(shape, ResourceShape::Sampler(_)) {
            return false;
        }

        let is_output = *output && matches!(init, Init::Poison);
        let is_restored = self.reset.iter().any(|step| step.writes().contains(&id));
        is_output || is_restored || !self.writes(id)
    }

    /// The name and the range of each run of timed passes that share a phase, or nothing if there is only one run.
    pub fn phases(&self) -> Vec<(String, Range<usize>)> {
        let mut phases = Vec::new();
        let mut start = 0;
        for passes in self.timed.chunk_by(|a, b| a.phase == b.phase) {
            let end = start + passes.len();
            phases.push((passes[0].phase.clone().unwrap_or_default(), start..end));
            start = end;
        }
        if phases.len() > 1 { phases } else { Vec::new() }
    }

    /// The device memory that the resources take, before alignment.
    pub fn bytes(&self) -> u64 {
        self.resources.iter().map(|resource| resource.shape.bytes()).sum()
    }
}

impl Plan {
    /// A digest of the plan's code, its passes, and the contents of its resources that are small enough to be uniform
    /// blocks. No file's path or name goes into it.
    pub fn digest(&self) -> String {
        let with_pipeline_keys = self.map_pipelines(|pipeline| Ok(pipeline.key().to_json())).ok();
        let mut block_digests = Vec::new();
        for (resource, contents) in self.resources.iter().zip(self.contents()) {
            if resource.shape.bytes() <= UNIFORM_BLOCK_LIMIT {
                block_digests.push(crate::files::digest(contents));
            }
        }
        crate::files::digest(serde_json::json!([with_pipeline_keys, block_digests]).to_string())
    }

    /// The names of the plan's timed kernels, for messages.
    pub fn name(&self) -> String {
        let distinct: IndexSet<String> =
            self.timed.iter().map(|pass| self.pipeline(pass).to_string()).collect();
        let names: Vec<String> = distinct.into_iter().collect();
        names.join(", ")
    }
}

impl ResourceShape {
    /// The size of the resource's contents, which is a multiple of 4.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Buffer { bytes } => bytes,
            Self::Image(image) => image.bytes(),
            Self::Sampler(_) => 0,
        }
    }

    pub fn image(self) -> Option<Image> {
        if let Self::Image(image) = self { Some(image) } else { None }
    }
}

impl Step {
    /// The resources that the step writes.
    pub fn writes(&self) -> Vec<ResourceId> {
        match self {
            Self::Fill { target, .. } => vec![*target],
            Self::Copy { to, .. } => vec![*to],
            Self::Pass(pass) => pass.writes(),
        }
    }
}
