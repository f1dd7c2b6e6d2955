//! The copies that lift one call: its inputs before it runs, and its outputs afterwards.

use std::sync::Arc;

use ash::vk;

use super::super::link;
use super::super::memory::Lease;
use super::super::readback::{Readback, ReadbackKind};
use super::super::state::DeviceState;
use super::super::support::lock;
use super::bindings::Bindings;
use super::candidates::CandidateCall;
use super::copied::CopiedCall;
use super::keep_alive::KeepAlive;
use super::samples::{ComputeBinds, SampleReader};
use super::transfers::record_transfers;
use crate::layer::lifting::{CallDescription, CopyPlan, LiftOrder, LiftRequest, Transfer};
use crate::layer::protocol::LayerRequest;
use crate::layer::refusal::LayerRefusal;

/// The copies around one call, from when they are planned until all have been recorded.
pub struct Snapshot {
    call: CopiedCall,
    position: u64,
    plan: CopyPlan,
    lease: Lease,
    compute_binds: ComputeBinds,
}

impl Snapshot {
    /// Asks the command what to copy around a call, and gets memory for that.
    ///
    /// Returns `None` if the call cannot be lifted. The command then knows why, unless it has gone.
    pub unsafe fn plan(
        state: &DeviceState,
        bindings: &Bindings,
        compute_binds: &ComputeBinds,
        row: u32,
        order: &LiftOrder,
        candidate: CandidateCall,
        description: Result<CallDescription, LayerRefusal>,
    ) -> Option<Self> {
        let CandidateCall { position, claim } = candidate;
        let prepare = |description: CallDescription| {
            let request = LayerRequest::Lift(LiftRequest::Plan(description.clone().into()));
            let Some(plan) = link::ask::<CopyPlan>(&request, &[]) else { return Ok(None) };
            let kept_alive = keep_buffers_alive(state, bindings, order, &plan.before)?;
            let lease = state.memory_pool.lease_data(plan.bytes).ok_or(LayerRefusal::NoRoom)?;
            let readers = sample_readers(state, compute_binds, &plan, &lease)?;
            let call = CopiedCall {
                description,
                wanted: order.wanted.clone(),
                claim: None,
                readers,
                _kept_alive: kept_alive,
            };
            Ok(Some(Self { call, position, plan, lease, compute_binds: compute_binds.clone() }))
        };
        let snapshot = description.and_then(prepare).unwrap_or_else(|reason| {
            link::tell(&LayerRequest::Lift(LiftRequest::Refusal { row, reason }), &[]);
            None
        });
        let Some(mut snapshot) = snapshot else {
            // Later calls of this size would only be refused again.
            claim?.spend();
            return None;
        };
        snapshot.call.claim = claim;
        Some(snapshot)
    }

    unsafe fn record(&self, state: &DeviceState, commands: vk::CommandBuffer, transfers: &[Transfer]) {
        record_transfers(state, commands, transfers, &self.lease, &self.call.readers);
        if !self.call.readers.is_empty() {
            self.compute_binds.restore(&state.raw, commands);
        }
    }

    pub unsafe fn record_inputs(&self, state: &DeviceState, commands: vk::CommandBuffer) {
        self.record(state, commands, &self.plan.before);
    }

    /// Records the copies after the call, and returns the readback that will hold all the copies.
    pub unsafe fn record_outputs(self, state: &DeviceState, commands: vk::CommandBuffer) -> Readback {
        self.record(state, commands, &self.plan.after);
        let kind = ReadbackKind::Data { call: self.call.into(), position: self.position };
        Readback { lease: self.lease.into(), kind }
    }
}

/// Creates a reader for each of a plan's transfers of samples.
unsafe fn sample_readers(
    state: &DeviceState,
    compute_binds: &ComputeBinds,
    plan: &CopyPlan,
    lease: &Lease,
) -> Result<Vec<SampleReader>, LayerRefusal> {
    let mut readers = Vec::new();
    for transfer in plan.before.iter().chain(&plan.after) {
        let Transfer::Samples(samples) = transfer else { continue };
        if !compute_binds.can_restore(&lock(&state.descriptors)) {
            return Err(LayerRefusal::ComputeStateInUse);
        }
        readers.push(SampleReader::new(state, samples, lease).ok_or(LayerRefusal::SamplesUnreadable)?);
    }
    Ok(readers)
}

/// Keeps the copied buffers alive, if the program might destroy one that its shader turns out not to use.
fn keep_buffers_alive(
    state: &DeviceState,
    bindings: &Bindings,
    order: &LiftOrder,
    copies: &[Transfer],
) -> Result<Vec<Arc<KeepAlive>>, LayerRefusal> {
    let descriptors = lock(&state.descriptors);
    let is_partly_bound = |slot: &[u32; 2]| bindings.is_partly_bound(&descriptors, *slot);
    let mut kept_alive = Vec::new();
    if order.uses_addresses || order.bindings.iter().any(is_partly_bound) {
        let mut resources = lock(&state.resources);
        for transfer in copies {
            if let Transfer::Buffer { span, .. } = transfer {
                kept_alive.extend(resources.hold(span)?);
            }
        }
    }
    Ok(kept_alive)
}
