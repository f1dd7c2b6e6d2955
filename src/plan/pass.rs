//! One use of a pipeline: what it binds, and how much of it runs.

use serde::{Deserialize, Serialize};

use super::draw::{Draw, DrawCount};
use super::{ResourceId, ResourceView, TexelFormat};

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    /// An index into [`super::Plan::pipelines`].
    pub pipeline: usize,
    pub kind: PassKind,
    /// The elements of an array of descriptors stand in order, with one slot.
    pub bindings: Vec<Binding>,
    pub push_constants: Vec<u8>,
    pub addresses: Vec<AddressPatch>,
    /// When a plan has several phases, each run of passes with one name is also timed alone.
    pub phase: Option<String>,
}

#[derive(Clone, Debug, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassKind {
    Dispatch(DispatchSize),
    /// A dispatch whose size is the three words at this byte offset of a buffer.
    IndirectDispatch {
        buffer: ResourceId,
        offset: u64,
    },
    Draw(Box<Draw>),
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub slot: BindingSlot,
    pub view: ResourceView,
    /// The sampler of a combined image and sampler.
    pub sampler: Option<ResourceId>,
    /// The format of a texel buffer.
    pub texels: Option<TexelFormat>,
    pub access: Access,
}

/// Eight bytes that the executor sets to where a buffer lies, again whenever that moves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddressPatch {
    /// The buffer that has them, unless they are among the push constants.
    pub block: Option<ResourceId>,
    pub offset: u32,
    pub target: ResourceView,
    pub access: Access,
}

/// A binding as the kernel's source declares it. Compilers may move or drop it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum BindingSlot {
    Name(String),
    Number { set: u32, binding: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    /// Writes, and perhaps reads.
    Write,
}

/// How many workgroups a dispatch starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum DispatchSize {
    /// Enough groups to cover this many threads on each axis.
    Threads([u32; 3]),
    Groups([u32; 3]),
    /// Enough groups for this many threads, folded into y past 65,535. The kernel flattens its
    /// group id and checks its bounds.
    Folded(u64),
}

impl Pass {
    pub fn draw(&self) -> Option<&Draw> {
        if let PassKind::Draw(draw) = &self.kind { Some(draw) } else { None }
    }

    /// What its shaders reach.
    pub fn shader_uses(&self) -> impl Iterator<Item = (ResourceView, Access)> {
        // Most of a long array of descriptors may be one view.
        let distinct = self.bindings.chunk_by(|a, b| (&a.view, a.access) == (&b.view, b.access));
        let bound = distinct.map(|run| (run[0].view.clone(), run[0].access));
        bound.chain(self.addresses.iter().map(|address| (address.target.clone(), address.access)))
    }

    /// What the device itself reads and writes for it: arguments, vertices, indices and attachments.
    pub fn fixed_uses(&self) -> Vec<(ResourceView, Access)> {
        match &self.kind {
            PassKind::Dispatch(_) => Vec::new(),
            &PassKind::IndirectDispatch { buffer, offset } => {
                vec![(ResourceView::bytes(buffer, offset..offset.saturating_add(12)), Access::Read)]
            }
            PassKind::Draw(draw) => {
                let arguments = if let DrawCount::Indirect(view) = &draw.count { Some(view) } else { None };
                let indices = draw.indices.iter().map(|(view, _)| view);
                let read = draw.vertex_buffers.iter().chain(indices).chain(arguments);
                let attached = draw.targets.iter().flatten().chain(&draw.depth);
                let attached = attached.map(|attachment| (attachment.view.clone(), attachment.access));
                read.map(|view| (view.clone(), Access::Read)).chain(attached).collect()
            }
        }
    }

    pub fn uses(&self) -> Vec<(ResourceView, Access)> {
        self.shader_uses().chain(self.fixed_uses()).collect()
    }

    pub fn writes(&self) -> Vec<ResourceId> {
        let written = self.uses().into_iter().filter(|(_, access)| *access == Access::Write);
        written.map(|(view, _)| view.resource).collect()
    }
}

impl DispatchSize {
    /// The most groups on one axis that every device allows.
    pub const FOLD: u32 = 65_535;

    /// The groups to start, for a kernel with this workgroup size.
    pub fn groups(self, workgroup: [u32; 3]) -> [u32; 3] {
        match self {
            Self::Threads(threads) => [0, 1, 2].map(|i| threads[i].div_ceil(workgroup[i])),
            Self::Groups(groups) => groups,
            Self::Folded(threads) => {
                let groups = threads.div_ceil(workgroup.into_iter().map(u64::from).product());
                let rows = groups.div_ceil(Self::FOLD.into()).max(1);
                [groups.div_ceil(rows), rows, 1].map(|n| n.try_into().unwrap_or(u32::MAX))
            }
        }
    }
}

impl std::fmt::Display for BindingSlot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(name) => write!(f, "`{name}`"),
            Self::Number { set, binding } => write!(f, "set {set} binding {binding}"),
        }
    }
}
