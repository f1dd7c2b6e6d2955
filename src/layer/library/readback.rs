//! The results that a run of a command buffer leaves in the layer's memory, for the host to read.

use std::sync::Arc;

use super::keep_alive::KeepAlive;
use super::memory::Lease;
use crate::layer::protocol::{DispatchDescription, RowAssignment};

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
    /// The copies made before and after a dispatch that may be lifted.
    Data {
        dispatch: Arc<DispatchDescription>,
        /// The dispatch's row, which says which calls are wanted.
        row: Arc<RowAssignment>,
        /// The buffers and memory that its copies read.
        _kept_alive: Vec<Arc<KeepAlive>>,
    },
}

/// A dispatch or a render pass that lies between two timestamps.
#[derive(Clone, Copy)]
pub struct TimedCall {
    pub row: u32,
    /// The draws in the render pass, or 0 for a dispatch.
    pub draws: u64,
}
