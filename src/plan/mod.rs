//! An arm as data: resources, pipelines, and passes that say what they read and write.
//!
//! Suites and bench files make drafts, whose pipelines are recipes. Once those are built, an executor runs the plan.

mod builder;
mod case;
mod contents;
mod deviation;
mod device;
pub mod draw;
mod executor;
mod format;
mod hazard;
mod image;
mod kernel;
mod limits;
mod lineup;
mod pass;
mod pipeline;
pub mod reflection;
mod rules;
mod stage;
mod trace;
mod view;
mod workload;

use std::ops::Range;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

pub use self::builder::PassBuilder;
pub use self::case::{Case, Metrics};
pub use self::contents::Contents;
pub use self::deviation::Deviation;
pub use self::device::{Device, DeviceKind, Queue};
pub use self::executor::{Executor, InitialFill, Outputs, PlanId, Sample, Words};
pub use self::format::{Channel, Numeric, TexelFormat};
pub use self::hazard::HazardKind;
pub use self::image::{CompareOp, Coordinates, Filter, Image, Reduction, Sampler, Wrap};
pub use self::kernel::{
    Constants, KernelSource, Language, PipelineRecipe, PipelineState, ShaderFile, SubgroupRequest,
};
pub use self::limits::Limits;
pub use self::lineup::{ArmId, CaseArms};
pub use self::pass::{Access, AddressPatch, Binding, BindingSlot, DispatchSize, Pass, PassKind};
pub use self::pipeline::{Executable, Inspection, Module, PipelineKey, PipelineSpec, Placement};
pub use self::stage::{Stage, StageFamily};
pub use self::trace::{LineTable, Place};
pub use self::view::ResourceView;
pub use self::workload::{CheckBasis, DecodedOutput, Mismatch, PlanContext, Reference, WorkAmount, Workload};
use crate::Result;

/// The seed of generated inputs when none is given.
pub const DEFAULT_SEED: u64 = 1;

/// Fills every poisoned resource before an arm's first checked run. It is a NaN as an f32 and as two f16s.
pub const POISON: u32 = 0xFFC5_FEA5;
/// That, and what later runs start from: a huge positive number in every type, and zero. So no bit is the same in
/// all, and neither a `min` nor a `max` can hide them all.
pub const POISONS: [u32; 3] = [POISON, 0x7A3A_795A, 0];

/// The most that devices allow a block of uniforms.
const BLOCK_BYTES: u64 = 1 << 16;

/// Everything that one arm does for one case.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Plan<P = Arc<PipelineSpec>> {
    pub resources: Vec<Resource>,
    /// Each distinct pipeline that its passes run.
    pub pipelines: Vec<P>,
    /// Runs after poisoning, before the first sample.
    pub setup: Vec<Step>,
    /// Runs before every sample, outside its time.
    pub reset: Vec<Step>,
    /// The arm itself. Passes only, because WebGPU cannot time a fill or a copy.
    pub timed: Vec<Pass>,
    /// Runs after a checked run, to produce evidence for the oracle. Never timed.
    pub inspect: Vec<Step>,
    pub capacities: Vec<Capacity>,
}

/// A plan whose pipelines are still to be built.
pub type Draft = Plan<PipelineRecipe>;

/// An index into [`Plan::resources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize, Deserialize)]
pub struct ResourceId(pub usize);

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Resource {
    pub name: String,
    pub shape: ResourceShape,
    pub init: Init,
    /// Whether a checked run reads it back for the oracle.
    pub output: bool,
    /// The loaded plan whose only resource stands in for this one.
    pub borrowed: Option<PlanId>,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum ResourceShape {
    /// `bytes` is a multiple of 4, and not 0.
    Buffer {
        bytes: u64,
    },
    Image(Image),
    Sampler(Sampler),
}

#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    /// Poison before every checked run: the arm may not rely on the contents.
    Poison,
    /// Zero when the plan is loaded. What the arm leaves there carries into its next frame.
    Zero,
    /// Whatever its memory held. For the harness's own buffers, which it writes before it reads.
    Undefined,
    /// These bytes when the plan is loaded, and zero after them. They travel beside the JSON.
    Data(#[serde(skip)] Contents),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Sets every word of a buffer or image.
    Fill {
        target: ResourceId,
        word: u32,
    },
    /// Copies as many bytes as the smaller holds. Either may be an image, but not both.
    Copy {
        from: ResourceId,
        to: ResourceId,
    },
    Pass(Box<Pass>),
}

/// A buffer whose right size only a run can tell. On overflow the harness plans again.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Capacity {
    pub name: String,
    /// How many entries this plan has room for.
    pub available: u32,
    /// The buffer, and the word in it, where the arm leaves how many it needed.
    pub buffer: ResourceId,
    pub word: u64,
}

impl<P> Plan<P> {
    /// The same plan with something else in each pipeline's place.
    pub fn build<Q>(&self, build: impl FnMut(&P) -> Result<Q>) -> Result<Plan<Q>> {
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

    pub fn pipeline(&self, pass: &Pass) -> &P {
        &self.pipelines[pass.pipeline]
    }

    pub fn resource(&self, id: ResourceId) -> &Resource {
        &self.resources[id.0]
    }

    pub fn whole(&self, id: ResourceId) -> ResourceView {
        ResourceView::whole(id, &self.resource(id).shape)
    }

    /// Every resource with its id.
    pub fn entries(&self) -> impl Iterator<Item = (ResourceId, &Resource)> {
        self.resources
            .iter()
            .enumerate()
            .map(|(index, resource)| (ResourceId(index), resource))
    }

    /// The bytes that each resource is given when it is loaded. Most get none.
    pub fn contents(&self) -> Vec<Contents> {
        let contents = |resource: &Resource| {
            if let Init::Data(data) = &resource.init { data.clone() } else { Contents::default() }
        };
        self.resources.iter().map(contents).collect()
    }

    /// Lets go of those bytes, for the resources that already hold them on the device.
    pub fn drop_contents(&mut self, is_loaded: impl Fn(&Resource) -> bool) {
        for resource in self
            .resources
            .iter_mut()
            .filter(|resource| matches!(resource.init, Init::Data(_)) && is_loaded(resource))
        {
            resource.init = Init::Zero;
        }
    }

    /// The resources that are filled with poison before a checked run.
    pub fn poisoned(&self, start: InitialFill) -> Vec<ResourceId> {
        let poisoned = self.entries().filter(|(_, resource)| matches!(resource.init, Init::Poison));
        poisoned
            .filter(|(_, resource)| resource.output || start != InitialFill::Carried)
            .map(|(id, _)| id)
            .collect()
    }

    /// Every pass: the timed ones, and then the rest.
    pub fn passes(&self) -> impl Iterator<Item = &Pass> {
        let untimed = self.setup.iter().chain(&self.reset).chain(&self.inspect);
        self.timed.iter().chain(untimed.filter_map(|step| match step {
            Step::Pass(pass) => Some(&**pass),
            _ => None,
        }))
    }

    /// Whether any step writes a resource.
    pub fn writes(&self, id: ResourceId) -> bool {
        let untimed = self.setup.iter().chain(&self.reset).chain(&self.inspect).flat_map(Step::writes);
        untimed
            .chain(self.timed.iter().flat_map(Pass::writes))
            .any(|written| written == id)
    }

    /// Whether a resource can carry nothing from one run to the next that the arm may rely on, so that other arms
    /// can use it in between: an input, an output, or what is restored before every run.
    pub fn can_share(&self, id: ResourceId) -> bool {
        let Resource { shape, init, output, .. } = self.resource(id);
        let restored = self.reset.iter().any(|step| step.writes().contains(&id));
        let is_output = *output && matches!(init, Init::Poison);
        let holds_addresses = self.passes().flat_map(|pass| &pass.addresses).any(|one| one.block == Some(id));
        !matches!(shape, ResourceShape::Sampler(_))
            && !holds_addresses
            && (is_output || restored || !self.writes(id))
    }

    /// The runs of timed passes that share a phase, or nothing if there is only one.
    pub fn phases(&self) -> Vec<(String, Range<usize>)> {
        let mut start = 0;
        let runs = self.timed.chunk_by(|a, b| a.phase == b.phase).map(|run| {
            start += run.len();
            (run[0].phase.clone().unwrap_or_default(), start - run.len()..start)
        });
        Some(runs.collect::<Vec<_>>()).filter(|runs| runs.len() > 1).unwrap_or_default()
    }

    /// The device memory that the resources take, before alignment.
    pub fn bytes(&self) -> u64 {
        self.resources.iter().map(|resource| resource.shape.bytes()).sum()
    }
}

impl Plan {
    /// A digest of its code, its passes and the contents of its blocks. No path or name of a file is in it.
    pub fn digest(&self) -> String {
        let bare = self.build(|pipeline| Ok(pipeline.identity())).ok();
        let is_small = |resource: &Resource| resource.shape.bytes() <= BLOCK_BYTES;
        let blocks = self
            .resources
            .iter()
            .zip(self.contents())
            .filter(|(resource, _)| is_small(resource));
        let blocks: Vec<_> = blocks.map(|(_, contents)| crate::files::digest(contents)).collect();
        crate::files::digest(serde_json::json!([bare, blocks]).to_string())
    }

    /// Its timed kernels, for messages.
    pub fn name(&self) -> String {
        let names = self.timed.iter().map(|pass| self.pipeline(pass).to_string());
        indexmap::IndexSet::<String>::from_iter(names)
            .into_iter()
            .collect::<Vec<_>>()
            .join(", ")
    }
}

impl ResourceShape {
    /// A multiple of 4.
    pub fn bytes(self) -> u64 {
        match self {
            Self::Buffer { bytes } => bytes,
            Self::Image(image) => {
                image
                    .texels_before(image.mips)
                    .saturating_mul(image.format.texel_bytes)
                    .saturating_add(3)
                    & !3
            }
            Self::Sampler(_) => 0,
        }
    }

    pub fn image(self) -> Option<Image> {
        if let Self::Image(image) = self { Some(image) } else { None }
    }
}

impl Step {
    pub fn writes(&self) -> Vec<ResourceId> {
        match self {
            Self::Fill { target, .. } => vec![*target],
            Self::Copy { to, .. } => vec![*to],
            Self::Pass(pass) => pass.writes(),
        }
    }
}
