//! An arm as data: resources, and steps that name a kernel and what it reads and writes.
//!
//! Suites and bench files make plans; the native and Dawn executors run them.

mod builder;
mod kernel;
mod limits;
mod rules;

use std::ops::Range;
use std::sync::Arc;

use serde::Serialize;

pub use builder::Pass;
pub use kernel::{Constants, Kernel, Language, Source, Stage};
pub use limits::Limits;

/// Fills every poisoned resource before a checked run. It is a NaN as an f32 and as two f16s.
pub const POISON: u32 = 0xFFC5_FEA5;

/// Everything that one arm does for one case.
#[derive(Clone, Debug, Default, Serialize)]
pub struct Plan {
    pub resources: Vec<Resource>,
    /// Runs after poisoning, before the first sample.
    pub setup: Vec<Step>,
    /// Runs before every sample, outside its time.
    pub reset: Vec<Step>,
    /// The arm itself. Dispatches only, because WebGPU can time only a whole compute pass.
    pub timed: Vec<Dispatch>,
    /// Runs after a checked run, to produce evidence for the oracle. Never timed.
    pub inspect: Vec<Step>,
    pub capacities: Vec<Capacity>,
}

/// An index into [`Plan::resources`].
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, PartialOrd, Ord, Serialize)]
pub struct Id(pub usize);

#[derive(Clone, Debug, Serialize)]
pub struct Resource {
    pub name: String,
    pub shape: Shape,
    pub init: Init,
    /// Whether a checked run reads it back for the oracle.
    pub output: bool,
}

#[derive(Clone, Copy, Debug, PartialEq, Serialize)]
#[serde(tag = "kind", rename_all = "snake_case")]
pub enum Shape {
    /// `bytes` is a multiple of 4, and not 0.
    Buffer {
        bytes: u64,
    },
    /// Its contents, in and out, are tightly packed rows from the top.
    Image {
        width: u32,
        height: u32,
        format: Format,
    },
    Sampler {
        linear: bool,
        repeat: bool,
    },
}

/// Texel formats that both Vulkan and WebGPU can sample and store, under WebGPU's names.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, serde::Deserialize)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    Rgba8Unorm,
    Rgba16Float,
    Rgba32Float,
    R32Float,
    R32Uint,
}

#[derive(Clone, Debug, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Init {
    /// [`POISON`] before every checked run: the arm may not rely on the contents.
    Poison,
    /// Zero when the plan is loaded. What the arm leaves there carries into its next frame.
    Zero,
    /// These bytes when the plan is loaded, and zero after them. They travel beside the JSON.
    Data(#[serde(skip)] Arc<[u8]>),
}

#[derive(Clone, Debug, Serialize)]
#[serde(tag = "step", rename_all = "snake_case")]
pub enum Step {
    /// Sets every word of a buffer or image.
    Fill {
        target: Id,
        word: u32,
    },
    /// Copies as many bytes as the smaller holds. Either may be an image, but not both.
    Copy {
        from: Id,
        to: Id,
    },
    Dispatch(Box<Dispatch>),
}

#[derive(Clone, Debug, Serialize)]
pub struct Dispatch {
    pub kernel: Kernel,
    /// Specialization constants or WGSL overrides. Built-in kernels have none.
    pub constants: Constants,
    pub bindings: Vec<Binding>,
    pub push_constants: Vec<u8>,
    pub size: Size,
    /// The subgroup size that the pipeline requires.
    pub subgroup_size: Option<u32>,
    /// When a plan has several phases, each run of dispatches with one name is also timed alone.
    pub phase: Option<String>,
}

#[derive(Clone, Debug, Serialize)]
pub struct Binding {
    pub slot: Slot,
    pub resource: Id,
    /// The sampler of a combined image and sampler.
    pub sampler: Option<Id>,
    pub access: Access,
}

/// A binding as the kernel's source declares it. Compilers may move or drop it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize)]
#[serde(untagged)]
pub enum Slot {
    Name(String),
    Number { set: u32, binding: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    /// Writes, and perhaps reads.
    Write,
}

/// How many workgroups a dispatch starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    /// Enough groups to cover this many threads on each axis.
    Threads([u32; 3]),
    Groups([u32; 3]),
    /// Enough groups for this many threads, folded into y past 65,535. The kernel flattens its
    /// group id and checks its bounds.
    Folded(u64),
    /// Three words at this byte offset of a buffer.
    Indirect {
        buffer: Id,
        offset: u64,
    },
}

/// A buffer whose right size only a run can tell. On overflow the harness plans again.
#[derive(Clone, Debug, Serialize)]
pub struct Capacity {
    pub name: String,
    /// How many entries this plan has room for.
    pub available: u32,
    /// The buffer, and the word in it, where the arm leaves how many it needed.
    pub buffer: Id,
    pub word: u64,
}

impl Plan {
    pub fn resource(&self, id: Id) -> &Resource {
        &self.resources[id.0]
    }

    /// Every resource with its id.
    pub fn entries(&self) -> impl Iterator<Item = (Id, &Resource)> {
        self.resources.iter().enumerate().map(|(index, resource)| (Id(index), resource))
    }

    /// Every dispatch, timed or not.
    pub fn dispatches(&self) -> impl Iterator<Item = &Dispatch> {
        let untimed = self.setup.iter().chain(&self.reset).chain(&self.inspect);
        self.timed.iter().chain(untimed.filter_map(|step| match step {
            Step::Dispatch(dispatch) => Some(&**dispatch),
            _ => None,
        }))
    }

    /// Whether a frame changes something that the next frame starts from, such as a mask that
    /// clears itself. Such a plan is checked on its second frame.
    pub fn carries_state(&self) -> bool {
        let restored = |id| self.reset.iter().any(|step| step.writes().contains(&id));
        (self.timed.iter().flat_map(|dispatch| dispatch.with_access(Access::Write)))
            .any(|id| !matches!(self.resource(id).init, Init::Poison) && !restored(id))
    }

    /// The runs of timed dispatches that share a phase, or nothing if there is only one.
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

impl Shape {
    pub fn bytes(self) -> u64 {
        match self {
            Self::Buffer { bytes } => bytes,
            Self::Image { width, height, format } => {
                u64::from(width) * u64::from(height) * format.texel_bytes()
            }
            Self::Sampler { .. } => 0,
        }
    }
}

impl Format {
    pub fn texel_bytes(self) -> u64 {
        match self {
            Self::Rgba8Unorm | Self::R32Float | Self::R32Uint => 4,
            Self::Rgba16Float => 8,
            Self::Rgba32Float => 16,
        }
    }
}

impl Step {
    pub fn writes(&self) -> Vec<Id> {
        match self {
            Self::Fill { target, .. } => vec![*target],
            Self::Copy { to, .. } => vec![*to],
            Self::Dispatch(dispatch) => dispatch.writes(),
        }
    }
}

impl Dispatch {
    fn with_access(&self, access: Access) -> impl Iterator<Item = Id> {
        self.bindings.iter().filter(move |b| b.access == access).map(|b| b.resource)
    }

    /// What it reads without writing, its indirect arguments included.
    pub fn reads(&self) -> Vec<Id> {
        let arguments = match self.size {
            Size::Indirect { buffer, .. } => Some(buffer),
            _ => None,
        };
        self.with_access(Access::Read).chain(arguments).collect()
    }

    pub fn writes(&self) -> Vec<Id> {
        self.with_access(Access::Write).collect()
    }
}

impl Size {
    /// The most groups on one axis that every device allows.
    pub const FOLD: u32 = 65_535;

    /// The groups of a direct dispatch, for a kernel with this workgroup size.
    pub fn groups(self, workgroup: [u32; 3]) -> Option<[u32; 3]> {
        match self {
            Self::Threads(threads) => Some([0, 1, 2].map(|i| threads[i].div_ceil(workgroup[i]))),
            Self::Groups(groups) => Some(groups),
            Self::Folded(threads) => {
                let groups = threads.div_ceil(workgroup.into_iter().map(u64::from).product());
                let rows = groups.div_ceil(Self::FOLD.into()).max(1);
                Some([groups.div_ceil(rows), rows, 1].map(|n| n.try_into().unwrap_or(u32::MAX)))
            }
            Self::Indirect { .. } => None,
        }
    }
}

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(name) => write!(f, "`{name}`"),
            Self::Number { set, binding } => write!(f, "set {set} binding {binding}"),
        }
    }
}
