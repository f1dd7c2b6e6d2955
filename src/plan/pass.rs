//! A pass is one use of a pipeline: what it binds, and how much of it runs.

use serde::{Deserialize, Serialize};

use super::draw::{Draw, DrawCount};
use super::{ResourceId, ResourceView, TexelFormat};

/// The size of an indirect dispatch's arguments, which are three words.
pub(super) const INDIRECT_DISPATCH_BYTES: u64 = 12;

/// One dispatch or draw.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    /// An index into [`super::Plan::pipelines`].
    pub pipeline: usize,
    pub kind: PassKind,
    /// What the pass binds. An array of descriptors has one entry for each element, in order, all with the same slot.
    pub bindings: Vec<Binding>,
    pub push_constants: Vec<u8>,
    /// The buffer addresses that the shader is given.
    pub addresses: Vec<AddressPatch>,
    /// The name of the pass's phase. When a plan has several phases, each run of passes with one name is also timed
    /// alone.
    pub phase: Option<String>,
}

/// Whether a pass dispatches or draws, and how much.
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

/// One descriptor of a pass: the shader's variable, and the part of a resource that is bound to it.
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

/// Eight bytes that the executor sets to a buffer's device address, and sets again whenever the buffer moves.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct AddressPatch {
    /// The buffer that holds the eight bytes, or `None` if they are among the push constants.
    pub block: Option<ResourceId>,
    /// The offset of the eight bytes there.
    pub offset: u32,
    /// What the address points to.
    pub target: ResourceView,
    /// What the shader does through the address.
    pub access: Access,
}

/// A binding as the kernel's source declares it. Compilers may move or drop it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum BindingSlot {
    Name(String),
    Number { set: u32, binding: u32 },
}

/// What a pass does with a resource.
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
    /// This many groups on each axis.
    Groups([u32; 3]),
    /// Enough groups for this many threads, folded into y past 65,535. The kernel flattens its
    /// group id and checks its bounds.
    Folded(u64),
}

impl Pass {
    pub fn draw(&self) -> Option<&Draw> {
        if let PassKind::Draw(draw) = &self.kind { Some(draw) } else { None }
    }

    /// The views that the pass's shaders reach, through descriptors and through addresses.
    pub fn shader_uses(&self) -> impl Iterator<Item = (ResourceView, Access)> {
        // Most of a long array of descriptors may be one view.
        let distinct = self.bindings.chunk_by(|a, b| a.view == b.view && a.access == b.access);
        let bound = distinct.map(|run| (run[0].view.clone(), run[0].access));
        bound.chain(self.addresses.iter().map(|address| (address.target.clone(), address.access)))
    }

    /// The views that the device's fixed-function parts use for the pass: vertices, indices, arguments and attachments.
    pub fn fixed_function_uses(&self) -> Vec<(ResourceView, Access)> {
        match &self.kind {
            PassKind::Dispatch(_) => Vec::new(),
            &PassKind::IndirectDispatch { buffer, offset } => {
                let arguments = offset..offset.saturating_add(INDIRECT_DISPATCH_BYTES);
                vec![(ResourceView::bytes(buffer, arguments), Access::Read)]
            }
            PassKind::Draw(draw) => {
                let mut uses: Vec<_> =
                    draw.vertex_buffers.iter().map(|view| (view.clone(), Access::Read)).collect();
                if let Some((indices, _)) = &draw.indices {
                    uses.push((indices.clone(), Access::Read));
                }
                if let DrawCount::Indirect(arguments) = &draw.count {
                    uses.push((arguments.clone(), Access::Read));
                }
                for attachment in draw.attachments() {
                    uses.extend(attachment.views().map(|view| (view.clone(), attachment.access)));
                }
                uses
            }
        }
    }

    /// Every view that the pass uses, through its shaders or otherwise.
    pub fn uses(&self) -> Vec<(ResourceView, Access)> {
        self.shader_uses().chain(self.fixed_function_uses()).collect()
    }

    /// The resources that the pass writes.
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
            Self::Threads(threads) => [0, 1, 2].map(|axis| threads[axis].div_ceil(workgroup[axis])),
            Self::Groups(groups) => groups,
            Self::Folded(threads) => {
                let threads_per_group = workgroup.into_iter().map(u64::from).product();
                let groups = threads.div_ceil(threads_per_group);
                let rows = groups.div_ceil(Self::FOLD.into()).max(1);
                [groups.div_ceil(rows), rows, 1].map(|count| count.try_into().unwrap_or(u32::MAX))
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
