//! What a run of a command buffer leaves in the layer's memory.

use std::sync::Arc;

use super::holds::Hold;
use super::memory::Lease;
use crate::layer::protocol::{Dispatch, Row};

/// Memory that a run of the command buffer fills, and what it will hold.
#[derive(Clone)]
pub struct Receipt {
    pub lease: Arc<Lease>,
    pub holds: Holds,
}

#[derive(Clone)]
pub enum Holds {
    /// Two timestamps for each of these, unless it has no row.
    Times(Arc<[Option<Timed>]>),
    /// The data around a dispatch, and the calls of its row that are wanted.
    Data {
        dispatch: Arc<Dispatch>,
        row: Arc<Row>,
        /// The buffers and memory that its copies read.
        _kept_alive: Vec<Arc<Hold>>,
    },
}

/// One dispatch or render pass.
#[derive(Clone, Copy)]
pub struct Timed {
    pub row: u32,
    pub draws: u64,
}
