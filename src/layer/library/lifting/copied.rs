//! A recorded call that has copies around it, which are sent to the command after a run in which it is wanted.

use std::sync::Arc;

use super::super::link;
use super::candidates::SizeClaim;
use super::keep_alive::KeepAlive;
use super::samples::SampleReader;
use crate::layer::lifting::{CallDescription, LiftRequest};
use crate::layer::protocol::{Counter, LayerRequest};

/// What a command buffer keeps of the call.
pub struct CopiedCall {
    pub(super) description: CallDescription,
    /// The numbers of its row's wanted calls.
    pub(super) wanted: Vec<u64>,
    pub(super) claim: Option<SizeClaim>,
    pub(super) readers: Vec<SampleReader>,
    /// The program's objects that must outlive the copies.
    pub(super) _kept_alive: Vec<Arc<KeepAlive>>,
}

impl CopiedCall {
    pub fn row(&self) -> u32 {
        self.description.row
    }

    /// The number that the call gets in the run of its command buffer that is about to be counted, if the command
    /// wants the copies of that run. `position` is its position among its row's calls in the command buffer.
    pub fn number_if_wanted(&self, position: u64) -> Option<u64> {
        let number = link::read(self.row(), Counter::Calls) + position;
        let is_first_of_its_size = self.claim.as_ref().is_some_and(SizeClaim::spend);
        (is_first_of_its_size || self.wanted.contains(&number)).then_some(number)
    }

    /// Sends the command the bytes that were copied when the call ran with this number.
    pub fn send(&self, number: u64, bytes: &[u8]) {
        let request = LiftRequest::Copied { description: self.description.clone().into(), call: number };
        link::tell(&LayerRequest::Lift(request), bytes);
    }
}
