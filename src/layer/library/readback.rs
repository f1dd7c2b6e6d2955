//! The results that a run of a command buffer leaves in the layer's memory, for the host to read.

use std::sync::Arc;

use super::lifting::CopiedCall;
use super::memory::Lease;

/// Host-visible memory that each run of a command buffer fills, and what the contents mean.
#[derive(Clone)]
pub struct Readback {
    pub lease: Arc<Lease>,
    pub kind: ReadbackKind,
}

#[derive(Clone)]
pub enum ReadbackKind {
    /// A start and an end timestamp for each entry. `None` stands for a render pass that got no row.
    Times(Arc<[Option<TimedCall>]>),
    /// The copies made before and after a call that may be lifted.
    Data {
        call: Arc<CopiedCall>,
        /// Its position among its row's calls in the command buffer, from 1.
        position: u64,
    },
}

/// A dispatch or a render pass that lies between two timestamps.
#[derive(Clone, Copy)]
pub struct TimedCall {
    pub row: u32,
    /// The draws in the render pass, or 0 for a dispatch.
    pub draws: u64,
}
