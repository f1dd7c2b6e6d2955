//! What lifting follows in one command buffer.

use super::super::readback::{Readback, ReadbackKind};
use super::bindings::Bindings;
use super::candidates::LiftCandidates;
use super::drawing::DrawingState;
use super::samples::ComputeBinds;

/// All that a command buffer has bound and set, and its count of the calls that may be lifted.
#[derive(Default)]
pub struct LiftRecording {
    pub compute: Bindings,
    pub compute_binds: ComputeBinds,
    pub graphics: Bindings,
    pub drawing: DrawingState,
    pub(super) candidates: LiftCandidates,
}

impl LiftRecording {
    /// Takes over the calls of a secondary command buffer, whose `readbacks` are about to become this one's.
    pub fn after_secondary(&mut self, secondary: &mut Self, readbacks: &mut [Readback]) {
        for readback in readbacks {
            if let ReadbackKind::Data { call, position } = &mut readback.kind {
                *position += self.candidates.count(call.row());
            }
        }
        self.candidates.take_from(&mut secondary.candidates);
    }

    pub fn submitted(&mut self) {
        self.candidates.release();
    }
}
