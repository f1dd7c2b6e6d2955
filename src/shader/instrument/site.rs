//! Sites: the places in a shader that events and faults refer to. The shader reports only a site's number,
//! and the host looks up the rest here.

use crate::plan::Place;

/// One thing that the instrumented code does at one place in the source. An instruction may have several
/// sites.
#[derive(Clone, Debug, Default)]
pub struct Site {
    pub place: Place,
    pub role: SiteRole,
    pub target: AccessTarget,
}

/// What a site logs, or what its fault means.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub enum SiteRole {
    /// Logs a plain read.
    #[default]
    Read,
    /// Logs a plain write.
    Write,
    /// Logs an atomic.
    Atomic(Atomic),
    /// Logs a control barrier of this execution scope. Its fault is that only some threads of a workgroup
    /// came to it.
    Barrier(MemoryScope, Fence),
    /// Logs that a thread has skipped such a barrier. What follows in the log is no longer the shader's own doing.
    Skip,
    /// Logs a memory barrier.
    Fence(Fence),
    /// A branch that decides whether a barrier is reached.
    DivergentBranch,
    /// A variable that may be read before it is written, or an undefined value. It is a suspect.
    Variable,
    /// Its fault is a write out of bounds.
    StrayWrite,
    /// Its fault is a read out of bounds. It is a suspect.
    StrayRead,
    /// Its fault is a read that gave a variable's fill.
    Unwritten {
        /// Whether the value is wide enough that written data is unlikely to look the same.
        is_sure: bool,
    },
    /// Its fault is a read from a buffer that gave the poison.
    Leftover,
    /// Adds what it reads from a poisoned image to a total.
    PoisonedTexel,
    /// Counts and logs the executions of a block, in a module that counts its work.
    Block,
}

/// What an atomic instruction does, as far as that can order other accesses.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Atomic {
    /// Whether it changes memory, as all but a load do.
    pub writes: bool,
    /// Whether the thread uses what it read, and so can learn something from another thread.
    pub is_result_used: bool,
    /// What its memory semantics release.
    pub fence: Fence,
}

/// The threads that a barrier or a fence applies to, from the narrowest scope to the widest.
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

/// For each [`MemoryClass`] in order, the scope within which earlier accesses are released, if they are.
pub type Fence = [Option<MemoryScope>; 3];

/// What a site reads or writes.
#[derive(Clone, Debug, Default)]
pub struct AccessTarget {
    pub memory: MemoryKind,
    /// The variable's name in the source. It is empty if the module has none.
    pub name: String,
    /// The steps from the variable to the part that is accessed.
    pub path: Vec<PathStep>,
    /// The size of the access. An image counts its texels as one byte each.
    pub bytes: u32,
}

/// Which memory an access goes to.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Hash)]
pub enum MemoryKind {
    /// One thread's own memory, or push constants. This also stands for memory that could not be identified.
    #[default]
    Private,
    /// A workgroup variable, by its id. Blocks with an explicit layout alias each other, and so all have 0.
    Workgroup(u32),
    /// A buffer, by its set and binding in the module.
    Buffer([u32; 2]),
    /// A storage image or a texel buffer, by its set and binding in the module.
    Image([u32; 2]),
    /// Whichever buffer a device address points into.
    Pointer,
}

impl MemoryKind {
    /// The class that a barrier must name to order this memory. Private memory needs no barrier.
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
    /// A member of a struct, at a byte offset. It has no name if a compiler only wrapped the variable in the
    /// struct.
    Member { name: Option<String>, offset: u32 },
    /// An index into an array, a matrix or a vector, whose elements are `stride` bytes apart.
    Index { stride: u32 },
}

/// Something that the instrumenter could not follow.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct UncheckedPart {
    pub place: Place,
    /// The instruction, such as `OpCooperativeMatrixLoadKHR`, and what about it could not be followed.
    pub what: String,
}
