//! The results that a run of a command buffer leaves in the layer's memory, for the host to read.

use std::sync::Arc;

use super::lifting::copied::CopiedCall;
use super::memory::Lease;

/// Host-visible memory that each run of a command buffer fills, and what the contents mean.
#[derive(Clone)]
pub struct Readback {
    pub lease: Arc<Lease>,
    pub kind: ReadbackKind,
}

#[derive(Clone)]
pub enum ReadbackKind {
    /// Timestamps, to which the command buffer's steps refer.
    Times,
    /// The same, where a secondary command buffer writes them inside its primary's render pass.
    ContinuedTimes,
    /// The copies made before and after a call that may be lifted.
    Data {
        call: Arc<CopiedCall>,
        /// Its position among its row's calls in the command buffer, from 1.
        position: u64,
    },
}
