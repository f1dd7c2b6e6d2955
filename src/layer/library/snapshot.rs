//! Records the copies that lift a dispatch: its inputs before it runs, and its outputs afterwards.
//!
//! A call gets its number only when it is submitted, but the copies must be recorded before that. So every dispatch
//! that may turn out to be a wanted call gets copies.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::{self, Handle};

use super::bindings::Bindings;
use super::keep_alive::KeepAlive;
use super::link;
use super::memory::{Lease, barrier};
use super::readback::{Readback, ReadbackKind};

use super::properties::QueueFamily;
use super::state::DeviceState;
use super::support::lock;
use crate::layer::protocol::{
    CopyPlan, Counter, DescriptorContents, DispatchDescription, GroupCount, ImageViewDescription,
    LayerRequest, RowAssignment, Transfer,
};
use crate::layer::refusal::{LayerRefusal, LiftObstacle};

/// How many of a row's dispatches in one command buffer may get copies when they are only [`Likelihood::Possible`].
const SPECULATIVE_COPIES: u64 = 16;
/// The size of a `VkDispatchIndirectCommand`.
const INDIRECT_BYTES: u64 = 12;

/// A command that runs a pipeline without drawing, and how it gives its size.
#[derive(Clone, Copy)]
pub enum Launch {
    /// A direct dispatch, with its first workgroup and its workgroup counts.
    Groups {
        base: [u32; 3],
        counts: [u32; 3],
    },
    /// An indirect dispatch whose counts are in a buffer.
    Indirect {
        buffer: vk::Buffer,
        offset: u64,
    },
    /// An indirect dispatch whose counts are at a device address.
    IndirectAt {
        address: u64,
    },
    /// A dispatch of one workgroup for each part of a render pass's tile.
    Tile,
    Rays,
}

impl Launch {
    pub fn bind_point(self) -> vk::PipelineBindPoint {
        if matches!(self, Self::Rays) {
            vk::PipelineBindPoint::RAY_TRACING_KHR
        } else {
            vk::PipelineBindPoint::COMPUTE
        }
    }
}

/// Counts a command buffer's dispatches of each row that still has a call to be lifted.
///
/// They are also counted in the rows' [`Counter::Waiting`], until the command buffer is first submitted or is
/// reset.
#[derive(Default)]
pub struct LiftCandidates(HashMap<u32, u64>);

impl LiftCandidates {
    /// Counts one more dispatch of a row, and returns its position among that row's, from 1.
    fn add(&mut self, row: u32) -> u64 {
        let count = self.0.entry(row).or_default();
        *count += 1;
        *count
    }

    /// Moves the counts of a secondary command buffer into these.
    pub fn take_from(&mut self, other: &mut Self) {
        for (row, count) in other.0.drain() {
            *self.0.entry(row).or_default() += count;
        }
    }

    /// Stops counting the dispatches as waiting.
    pub fn release(&mut self) {
        for (row, count) in self.0.drain() {
            link::counter(row, Counter::Waiting).fetch_sub(count, Ordering::Relaxed);
        }
    }
}

impl Drop for LiftCandidates {
    fn drop(&mut self) {
        self.release();
    }
}

/// How likely a dispatch is to become a certain call of its row.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    None,
    /// It becomes that call only if command buffers are submitted more than once, or out of the order of recording.
    Possible,
    /// It becomes that call if its command buffer is submitted next, or if all are submitted in the order of
    /// recording.
    Likely,
}

/// Judges whether the dispatch that is being recorded will become call number `call` of its row.
///
/// - `submitted` is the number of the row's calls that have been submitted.
/// - `position` is the dispatch's position among the row's dispatches in its command buffer, from 1.
/// - `waiting` is the number of the row's dispatches that are recorded but not submitted, including this one.
fn likelihood(call: u64, submitted: u64, position: u64, waiting: u64, is_reusable: bool) -> Likelihood {
    let Some(ahead) = call.checked_sub(submitted).filter(|&ahead| ahead >= position) else {
        return Likelihood::None;
    };
    if ahead == position || ahead == waiting {
        Likelihood::Likely
    } else if position <= SPECULATIVE_COPIES && (is_reusable || ahead < waiting) {
        Likelihood::Possible
    } else {
        Likelihood::None
    }
}

/// The command buffer in which a dispatch is being recorded.
pub struct RecordingContext<'a> {
    pub commands: vk::CommandBuffer,
    pub family: QueueFamily,
    pub bindings: &'a Bindings,
    /// Whether it may be submitted more than once.
    pub is_reusable: bool,
}

/// The copies around one dispatch, when those before it have been recorded and those after it have not.
pub struct Snapshot {
    dispatch: DispatchDescription,
    after: Vec<Transfer>,
    /// The buffers and allocations that must outlive the copies.
    kept_alive: Vec<Arc<KeepAlive>>,
    lease: Lease,
}

impl Snapshot {
    /// Records the copies before a dispatch, if it may become a wanted call.
    ///
    /// If the dispatch cannot be lifted, the command is told why.
    pub unsafe fn begin(
        state: &DeviceState,
        context: &RecordingContext,
        candidates: &mut LiftCandidates,
        row: &RowAssignment,
        launch: Launch,
    ) -> Option<Self> {
        let last_wanted = *row.wanted.iter().max()?;
        let submitted = link::read(row.number, Counter::Calls);
        if submitted >= last_wanted {
            return None;
        }

        let position = candidates.add(row.number);
        let waiting = link::add(row.number, Counter::Waiting, 1);
        let likelihood_of = |&call: &u64| likelihood(call, submitted, position, waiting, context.is_reusable);
        let is_worth_copying = match row.wanted.iter().map(likelihood_of).max()? {
            Likelihood::None => false,
            Likelihood::Possible => state.memory_pool.has_spare_room(),
            Likelihood::Likely => true,
        };
        if !is_worth_copying {
            return None;
        }

        Self::record_inputs(state, context, row, launch).unwrap_or_else(|reason| {
            link::tell(&LayerRequest::Refusal { row: row.number, reason }, &[]);
            None
        })
    }

    /// Asks the command what to copy, and records the copies that come before the dispatch.
    ///
    /// Returns `Ok(None)` if the command gives no plan. It has then noted its own reason, or has gone.
    unsafe fn record_inputs(
        state: &DeviceState,
        context: &RecordingContext,
        row: &RowAssignment,
        launch: Launch,
    ) -> Result<Option<Self>, LayerRefusal> {
        let dispatch = describe(state, context, row, launch)?;
        let request = LayerRequest::Plan(dispatch.clone().into());
        let Some(CopyPlan { before, after, bytes }) = link::ask(&request, &[]) else { return Ok(None) };

        let kept_alive = keep_buffers_alive(state, context, row, &before)?;
        let lease = state.memory_pool.lease_data(bytes).ok_or(LayerRefusal::NoRoom)?;
        record_transfers(state, context.commands, &before, &lease);
        Ok(Some(Self { dispatch, after, kept_alive, lease }))
    }

    /// Records the copies after the dispatch, and returns the readback that will hold all the copies.
    pub unsafe fn end(
        self,
        state: &DeviceState,
        commands: vk::CommandBuffer,
        row: Arc<RowAssignment>,
    ) -> Readback {
        record_transfers(state, commands, &self.after, &self.lease);
        let kind = ReadbackKind::Data { dispatch: self.dispatch.into(), row, _kept_alive: self.kept_alive };
        Readback { lease: self.lease.into(), kind }
    }
}

/// Keeps the copied buffers alive, if the program might destroy one that its shader turns out not to use.
fn keep_buffers_alive(
    state: &DeviceState,
    context: &RecordingContext,
    row: &RowAssignment,
    copies: &[Transfer],
) -> Result<Vec<Arc<KeepAlive>>, LayerRefusal> {
    let descriptors = lock(&state.descriptors);
    let is_partly_bound = |slot: &[u32; 2]| context.bindings.is_partly_bound(&descriptors, *slot);
    let mut kept_alive = Vec::new();
    if row.uses_addresses || row.bindings.iter().any(is_partly_bound) {
        let mut resources = lock(&state.resources);
        for transfer in copies {
            if let Transfer::Buffer { span, .. } = transfer {
                kept_alive.extend(resources.hold(span)?);
            }
        }
    }
    Ok(kept_alive)
}

/// Describes a dispatch and all that its shader uses, for the command.
fn describe(
    state: &DeviceState,
    context: &RecordingContext,
    row: &RowAssignment,
    launch: Launch,
) -> Result<DispatchDescription, LayerRefusal> {
    let descriptors = lock(&state.descriptors);
    let resources = lock(&state.resources);
    let indirect = |span: Result<_, _>| span.map(GroupCount::Indirect).map_err(LayerRefusal::IndirectBuffer);
    let size = match launch {
        Launch::Groups { base: [0, 0, 0], counts } => GroupCount::Groups(counts),
        Launch::Indirect { buffer, offset } => indirect(resources.span(buffer, offset, INDIRECT_BYTES))?,
        Launch::IndirectAt { address } => indirect(resources.span_at(address, INDIRECT_BYTES))?,
        _ => return Err(LayerRefusal::BaseWorkgroup),
    };

    let mut bound = Vec::new();
    for &slot in &row.bindings {
        let [set, binding] = slot;
        let refusal = |obstacle| LayerRefusal::Binding { set, binding, obstacle };
        let contents = context.bindings.resolve(&descriptors, &resources, slot).map_err(refusal)?;
        check_layouts(state, context, &contents).map_err(refusal)?;
        bound.push((slot, contents));
    }
    Ok(DispatchDescription {
        row: row.number,
        size,
        push_constants: context.bindings.push_constants.clone(),
        bound,
        addressed: if row.uses_addresses { resources.addressed() } else { Vec::new() },
        on_compute_queue: !context.family.draws,
    })
}

/// Refuses an image that another queue may be reading, unless it is in the general layout. Copying an image from
/// any other layout takes a layout transition, which would spoil what the other queue reads.
fn check_layouts(
    state: &DeviceState,
    context: &RecordingContext,
    descriptors: &[DescriptorContents],
) -> Result<(), LiftObstacle> {
    for descriptor in descriptors {
        if let DescriptorContents::Image(view, _) = descriptor
            && vk::ImageLayout::from_raw(view.layout) != vk::ImageLayout::GENERAL
            && state.properties.has_other_readers(context.family.index, view.is_concurrent)
        {
            return Err(LiftObstacle::ImageReadByOtherQueue);
        }
    }
    Ok(())
}

/// Records `transfers` into the lease's buffer, between two full barriers.
unsafe fn record_transfers(
    state: &DeviceState,
    commands: vk::CommandBuffer,
    transfers: &[Transfer],
    lease: &Lease,
) {
    let device = &state.raw;
    let (target, _) = lease.buffer();
    barrier(device, commands, &[]);
    for transfer in transfers {
        match transfer {
            Transfer::Buffer { span, destination } => {
                let region =
                    vk::BufferCopy { src_offset: span.offset, dst_offset: *destination, size: span.bytes };
                device.cmd_copy_buffer(commands, Handle::from_raw(span.buffer), target, &[region]);
            }
            Transfer::Image { view, destinations, format_aspects } => {
                // A stencil aspect that may have a layout of its own is left alone. Otherwise it has to change its
                // layout together with the depth aspect.
                let aspects =
                    if state.properties.has_separate_stencil { view.aspects } else { *format_aspects };
                record_image_copy(device, commands, view, aspects, target, destinations);
            }
        }
    }
    barrier(device, commands, &[]);
}

/// Records a copy of each mip level of a view, and leaves the image in the layout that it had.
///
/// `aspects` are those whose layout changes for the copy.
unsafe fn record_image_copy(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    view: &ImageViewDescription,
    aspects: u32,
    target: vk::Buffer,
    destinations: &[u64],
) {
    let image = Handle::from_raw(view.image);
    let bound_layout = vk::ImageLayout::from_raw(view.layout);
    let copy_layout = if bound_layout == vk::ImageLayout::GENERAL {
        bound_layout
    } else {
        vk::ImageLayout::TRANSFER_SRC_OPTIMAL
    };
    let base_array_layer = view.layers.start;
    let layer_count = view.layers.len() as u32;
    let range = vk::ImageSubresourceRange {
        aspect_mask: vk::ImageAspectFlags::from_raw(aspects),
        base_mip_level: view.mips.start,
        level_count: view.mips.len() as u32,
        base_array_layer,
        layer_count,
    };

    let transition = vk::ImageMemoryBarrier::default()
        .image(image)
        .subresource_range(range)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
    let regions = view.mips.clone().zip(destinations).map(|(mip_level, &offset)| {
        let [width, height, depth] = view.size.map(|side| (side >> mip_level).max(1));
        let aspect_mask = vk::ImageAspectFlags::from_raw(view.aspects);
        vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level,
                base_array_layer,
                layer_count,
            })
            .image_extent(vk::Extent3D { width, height, depth })
    });
    let regions: Vec<_> = regions.collect();

    barrier(device, commands, &[transition.old_layout(bound_layout).new_layout(copy_layout)]);
    device.cmd_copy_image_to_buffer(commands, image, copy_layout, target, &regions);
    barrier(device, commands, &[transition.old_layout(copy_layout).new_layout(bound_layout)]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dispatch_that_can_be_the_call_is_copied() {
        for (call, submitted, position, waiting, is_reusable, wanted) in [
            (1, 0, 1, 9, false, Likelihood::Likely),
            (1, 0, 2, 2, true, Likelihood::None),
            (1, 1, 1, 1, true, Likelihood::None),
            (900, 800, 40, 100, false, Likelihood::Likely),
            (900, 800, 1, 1, false, Likelihood::None),
            (900, 800, 1, 1, true, Likelihood::Possible),
            (3, 0, 1, 5, false, Likelihood::Possible),
        ] {
            assert_eq!(
                likelihood(call, submitted, position, waiting, is_reusable),
                wanted,
                "{call} {submitted} {position}"
            );
        }
    }
}
