//! The copies that lift one call: its inputs before it runs, and its outputs afterwards.

use std::sync::Arc;

use ash::vk;

use super::super::link;
use super::super::memory::Lease;
use super::super::readback::{Readback, ReadbackKind};
use super::super::state::DeviceState;
use super::super::support::lock;
use super::bindings::Bindings;
use super::candidates::{Candidate, SizeClaim};
use super::keep_alive::KeepAlive;
use super::samples::{ComputeBinds, SampleReader};
use super::transfers::record_transfers;
use crate::layer::lifting::{CallDescription, CopyPlan, LiftOrder, LiftRequest, Transfer};
use crate::layer::protocol::{Counter, LayerRequest};
use crate::layer::refusal::LayerRefusal;

/// The copies around one call, from when they are planned until all have been recorded.
pub struct Snapshot {
    call: CopiedCall,
    position: u64,
    plan: CopyPlan,
    lease: Lease,
    compute_binds: ComputeBinds,
}

/// A call that has copies around it.
pub struct CopiedCall {
    description: CallDescription,
    /// The numbers of its row's wanted calls.
    wanted: Vec<u64>,
    claim: Option<SizeClaim>,
    readers: Vec<SampleReader>,
    /// The program's objects that must outlive the copies.
    _kept_alive: Vec<Arc<KeepAlive>>,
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
        candidate: Candidate,
        description: Result<CallDescription, LayerRefusal>,
    ) -> Option<Self> {
        let Candidate { position, claim } = candidate;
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
            return Err(LayerRefusal::ComputeDescriptorsInUse);
        }
        readers.push(SampleReader::new(state, samples, lease).ok_or(LayerRefusal::SamplesUnreadable)?);
    }
    Ok(readers)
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
