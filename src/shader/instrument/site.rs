//! The places in a shader that events and faults refer to.

use crate::plan::Place;

#[derive(Clone, Debug, Default)]
pub struct Site {
    pub place: Place,
    pub role: SiteRole,
    pub target: AccessTarget,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SiteRole {
    /// Logs an access.
    #[default]
    Read,
    Write,
    Atomic(Atomic),
    /// Logs a control barrier. Its fault is that only some threads of a workgroup came to it.
    Barrier(MemoryScope, Fence),
    /// Logs that a thread has skipped such a barrier. What follows in the log is no longer the shader's own doing.
    Skip,
    /// Logs a memory barrier.
    Fence(Fence),
    /// A branch that decides whether a barrier is reached.
    Parting,
    /// A variable that may be read before it is written, or an undefined value. It is a suspect.
    Variable,
    /// Its fault is a write out of bounds.
    StrayWrite,
    /// Its fault is a read out of bounds. It is a suspect.
    StrayRead,
    /// Its fault is a read that gave a variable's fill. Unless it `is_sure`, written data may look the same.
    Unwritten {
        is_sure: bool,
    },
    /// Its fault is a read from a buffer that gave the poison.
    Leftover,
    /// Adds what it reads from a poisoned image to a total.
    PoisonedTexel,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    pub writes: bool,
    /// Whether the thread uses what it read, and so can learn something from it.
    pub is_heeded: bool,
    pub fence: Fence,
}

/// Which threads something holds for.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub enum MemoryScope {
    Subgroup,
    Workgroup,
    Device,
}

/// The kinds of memory that a barrier can name.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum MemoryClass {
    Workgroup,
    Buffer,
    Image,
}

/// For each [`MemoryClass`], the scope within which earlier accesses are released, if they are.
pub type Fence = [Option<MemoryScope>; 3];

/// What a site reads or writes.
#[derive(Clone, Debug, Default)]
pub struct AccessTarget {
    pub memory: MemoryKind,
    /// The variable's name in the source. It is empty if the module has none.
    pub name: String,
    pub path: Vec<PathStep>,
    /// An image counts its texels as one byte each.
    pub bytes: u32,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// One thread's own, or push constants.
    #[default]
    Private,
    /// A variable, by its id. Blocks that lie over one another all have 0.
    Workgroup(u32),
    /// With its set and binding in the module.
    Buffer([u32; 2]),
    Image([u32; 2]),
    /// Whichever buffer an address is in.
    Pointer,
}

impl MemoryKind {
    pub fn class(self) -> Option<MemoryClass> {
        match self {
            Self::Private => None,
            Self::Workgroup(_) => Some(MemoryClass::Workgroup),
            Self::Buffer(_) | Self::Pointer => Some(MemoryClass::Buffer),
            Self::Image(_) => Some(MemoryClass::Image),
        }
    }
}

/// One step from a variable towards the part of it that is accessed.
#[derive(Clone, Debug)]
pub enum PathStep {
    /// An index into an array of descriptors.
    Descriptor,
    /// It has no name if a compiler only wrapped the variable in it.
    Member {
        name: Option<String>,
        offset: u32,
    },
    Index {
        stride: u32,
    },
}

/// Something that the instrumenter could not follow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UncheckedPart {
    pub place: Place,
    /// Such as `OpCooperativeMatrixLoadKHR`.
    pub what: String,
}
