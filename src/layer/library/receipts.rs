//! What a run of a command buffer leaves in the layer's memory.

use std::sync::Arc;

use super::holds::KeepAlive;
use super::memory::Lease;
use crate::layer::protocol::{DispatchDescription, RowAssignment};

/// Memory that a run of the command buffer fills, and what it will hold.
#[derive(Clone)]
pub struct Readback {
    pub lease: Arc<Lease>,
    pub holds: ReadbackKind,
}

#[derive(Clone)]
pub enum ReadbackKind {
    /// Two timestamps for each of these, unless it has no row.
    Times(Arc<[Option<TimedCall>]>),
    /// The data around a dispatch, and the calls of its row that are wanted.
    Data {
        dispatch: Arc<DispatchDescription>,
        row: Arc<RowAssignment>,
        /// The buffers and memory that its copies read.
        _kept_alive: Vec<Arc<KeepAlive>>,
    },
}

/// One dispatch or render pass.
#[derive(Clone, Copy)]
pub struct TimedCall {
    pub row: u32,
    pub draws: u64,
}
