//! One use of a pipeline: what it binds, and how much of it runs.

use serde::{Deserialize, Serialize};

use super::Id;

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Pass {
    /// An index into [`super::Plan::pipelines`].
    pub pipeline: usize,
    pub kind: PassKind,
    pub bindings: Vec<Binding>,
    pub push_constants: Vec<u8>,
    /// When a plan has several phases, each run of passes with one name is also timed alone.
    pub phase: Option<String>,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum PassKind {
    Dispatch(Size),
    /// A dispatch whose size is the three words at this byte offset of a buffer.
    IndirectDispatch {
        buffer: Id,
        offset: u64,
    },
}

#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Binding {
    pub slot: Slot,
    pub resource: Id,
    /// The sampler of a combined image and sampler.
    pub sampler: Option<Id>,
    pub access: Access,
}

/// A binding as the kernel's source declares it. Compilers may move or drop it.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(untagged)]
pub enum Slot {
    Name(String),
    Number { set: u32, binding: u32 },
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Access {
    Read,
    /// Writes, and perhaps reads.
    Write,
}

/// How many workgroups a dispatch starts.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub enum Size {
    /// Enough groups to cover this many threads on each axis.
    Threads([u32; 3]),
    Groups([u32; 3]),
    /// Enough groups for this many threads, folded into y past 65,535. The kernel flattens its
    /// group id and checks its bounds.
    Folded(u64),
}

impl Pass {
    fn with_access(&self, access: Access) -> impl Iterator<Item = Id> {
        self.bindings.iter().filter(move |b| b.access == access).map(|b| b.resource)
    }

    /// What it reads without writing, its indirect arguments included.
    pub fn reads(&self) -> Vec<Id> {
        let arguments = match self.kind {
            PassKind::IndirectDispatch { buffer, .. } => Some(buffer),
            PassKind::Dispatch(_) => None,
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

impl std::fmt::Display for Slot {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Name(name) => write!(f, "`{name}`"),
            Self::Number { set, binding } => write!(f, "set {set} binding {binding}"),
        }
    }
}
