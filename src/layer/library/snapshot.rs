//! Copying what a dispatch is given, and then what it wrote.
//!
//! Calls are counted as they are submitted, but the copies must be recorded before that. So each dispatch that may
//! turn out to be a wanted call gets them.

use std::collections::HashMap;
use std::sync::Arc;
use std::sync::atomic::Ordering;

use ash::vk::{self, Handle};

use super::bindings::Bindings;
use super::holds::KeepAlive;
use super::link;
use super::memory::{Lease, barrier};
use super::receipts::{Readback, ReadbackKind};
use super::resources::LiftObstacle;
use super::support::lock;
use super::traits::QueueFamily;
use super::watch::DeviceState;
use crate::layer::protocol::{
    CopyPlan, Counter, DescriptorContents, DispatchDescription, GroupCount, ImageViewDescription,
    LayerRequest, RowAssignment, Transfer,
};

/// How many of a pipeline's dispatches in one command buffer get copies on the mere chance of being wanted.
const CHANCES: u64 = 16;
const INDIRECT_BYTES: u64 = 12;

#[derive(Clone, Copy)]
pub enum Launch {
    /// The first workgroup, and how many there are.
    Groups([u32; 3], [u32; 3]),
    Indirect(vk::Buffer, u64),
    /// With the address of its counts.
    IndirectAt(u64),
    /// One workgroup for each part of a render pass's tile.
    Tile,
    Rays,
}

impl Launch {
    pub fn point(self) -> vk::PipelineBindPoint {
        if matches!(self, Self::Rays) {
            vk::PipelineBindPoint::RAY_TRACING_KHR
        } else {
            vk::PipelineBindPoint::COMPUTE
        }
    }
}

/// A command buffer's dispatches of each row that has a call yet to be lifted, until it is first submitted.
#[derive(Default)]
pub struct LiftCandidates(HashMap<u32, u64>);

impl LiftCandidates {
    pub fn absorb(&mut self, other: &mut Self) {
        other
            .0
            .drain()
            .for_each(|(row, count)| *self.0.entry(row).or_default() += count);
    }

    pub fn release(&mut self) {
        self.0.drain().for_each(|(row, count)| {
            _ = link::counter(row, Counter::Waiting).fetch_sub(count, Ordering::Relaxed);
        });
    }
}

impl Drop for LiftCandidates {
    fn drop(&mut self) {
        self.release();
    }
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
enum Likelihood {
    None,
    /// If command buffers are submitted more than once, or in another order than they were recorded in.
    Possible,
    Likely,
}

/// Whether a dispatch will be that call. It has this `place` among its row's in its command buffer, and is the last of
/// so many `waiting` to be submitted. Both count from 1.
fn odds(call: u64, submitted: u64, place: u64, waiting: u64, is_reusable: bool) -> Likelihood {
    let Some(ahead) = call.checked_sub(submitted).filter(|&ahead| ahead >= place) else {
        return Likelihood::None;
    };
    if ahead == place || ahead == waiting {
        Likelihood::Likely
    } else if place <= CHANCES && (is_reusable || ahead < waiting) {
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

pub struct Snapshot {
    dispatch: DispatchDescription,
    after: Vec<Transfer>,
    holds: Vec<Arc<KeepAlive>>,
    lease: Lease,
}

impl Snapshot {
    pub unsafe fn begin(
        watch: &DeviceState,
        site: &RecordingContext,
        lookout: &mut LiftCandidates,
        row: &RowAssignment,
        launch: Launch,
    ) -> Option<Self> {
        let last = *row.wanted.iter().max()?;
        let submitted = Some(link::read(row.number, Counter::Calls)).filter(|&submitted| submitted < last)?;
        let place = *lookout.0.entry(row.number).and_modify(|place| *place += 1).or_insert(1);
        let waiting = link::add(row.number, Counter::Waiting, 1);
        let odds = row
            .wanted
            .iter()
            .map(|&call| odds(call, submitted, place, waiting, site.is_reusable))
            .max()?;
        if odds == Likelihood::None || odds == Likelihood::Possible && !watch.stock.is_ample() {
            return None;
        }
        let refuse = |why: String| link::tell(&LayerRequest::Refusal(row.number, why), &[]);
        let dispatch = describe(watch, site, row, launch).map_err(refuse).ok()?;
        let CopyPlan { before, after, bytes } = link::ask(&LayerRequest::Plan(dispatch.clone().into()), &[])?;
        let holds = hold(watch, site, row, &before).map_err(refuse).ok()?;
        let Some(lease) = watch.stock.room(bytes) else {
            refuse(
                "there was no room for its data beside the others'; lift it alone, or raise --lift-limit"
                    .into(),
            );
            return None;
        };
        copy(watch, site.commands, &before, &lease);
        Some(Self { dispatch, after, holds, lease })
    }

    pub unsafe fn end(
        self,
        watch: &DeviceState,
        commands: vk::CommandBuffer,
        row: Arc<RowAssignment>,
    ) -> Readback {
        copy(watch, commands, &self.after, &self.lease);
        let holds = ReadbackKind::Data { dispatch: self.dispatch.into(), row, _kept_alive: self.holds };
        Readback { lease: self.lease.into(), holds }
    }
}

/// Holds the buffers that are copied, if the program might destroy one that its shader turns out not to use.
fn hold(
    watch: &DeviceState,
    site: &RecordingContext,
    row: &RowAssignment,
    copies: &[Transfer],
) -> Result<Vec<Arc<KeepAlive>>, String> {
    let known = lock(&watch.descriptors);
    let is_partly_bound = |slot: &[u32; 2]| site.bindings.is_partly_bound(&known, *slot);
    let mut holds = Vec::new();
    if row.uses_addresses || row.bindings.iter().any(is_partly_bound) {
        let mut resources = lock(&watch.resources);
        for transfer in copies {
            if let Transfer::Buffer(span, _) = transfer {
                holds.extend(resources.hold(span)?);
            }
        }
    }
    Ok(holds)
}

fn describe(
    watch: &DeviceState,
    site: &RecordingContext,
    row: &RowAssignment,
    launch: Launch,
) -> Result<DispatchDescription, String> {
    let known = lock(&watch.descriptors);
    let resources = lock(&watch.resources);
    let indirect = |span: Result<_, _>| {
        span.map(GroupCount::Indirect)
            .map_err(|why| format!("what gives its size {why}"))
    };
    let size = match launch {
        Launch::Groups([0, 0, 0], groups) => GroupCount::Groups(groups),
        Launch::Indirect(buffer, offset) => indirect(resources.span(buffer, offset, INDIRECT_BYTES))?,
        Launch::IndirectAt(address) => indirect(resources.span_at(address, INDIRECT_BYTES))?,
        _ => return Err("its workgroups do not start at 0, as a bench file's do".into()),
    };
    let bound = row.bindings.iter().map(|&slot @ [set, binding]| {
        let descriptors = site.bindings.resolve(&known, &resources, slot);
        descriptors
            .and_then(|descriptors| check_layouts(watch, site, &descriptors).map(|()| (slot, descriptors)))
            .map_err(|why| format!("set {set} binding {binding} {why}"))
    });
    Ok(DispatchDescription {
        row: row.number,
        size,
        push_constants: site.bindings.push_constants.clone(),
        bound: bound.collect::<Result<_, _>>()?,
        addressed: if row.uses_addresses { resources.addressed() } else { Vec::new() },
        on_compute_queue: !site.family.draws,
    })
}

/// A copy takes an image out of any layout but the general one, which would spoil what another queue reads of it.
fn check_layouts(
    watch: &DeviceState,
    site: &RecordingContext,
    descriptors: &[DescriptorContents],
) -> Result<(), LiftObstacle> {
    for descriptor in descriptors {
        if let DescriptorContents::Image(view, _) = descriptor
            && vk::ImageLayout::from_raw(view.layout) != vk::ImageLayout::GENERAL
            && watch.traits.has_other_readers(site.family.index, view.is_concurrent)
        {
            return Err(
                "is an image that another queue may be reading, and copying it would change its layout",
            );
        }
    }
    Ok(())
}

unsafe fn copy(watch: &DeviceState, commands: vk::CommandBuffer, transfers: &[Transfer], lease: &Lease) {
    let device = &watch.raw;
    let (to, _) = lease.buffer();
    barrier(device, commands, &[]);
    for transfer in transfers {
        match transfer {
            Transfer::Buffer(span, place) => {
                let region = vk::BufferCopy { src_offset: span.offset, dst_offset: *place, size: span.bytes };
                device.cmd_copy_buffer(commands, Handle::from_raw(span.buffer), to, &[region]);
            }
            Transfer::Image(view, places, aspects) => {
                // A stencil that may have a layout of its own is left alone. Any other has to go with its depth.
                let aspects = if watch.traits.has_separate_stencil { view.aspects } else { *aspects };
                copy_image(device, commands, view, aspects, to, places);
            }
        }
    }
    barrier(device, commands, &[]);
}

/// Leaves the image in the layout that it had.
unsafe fn copy_image(
    device: &ash::Device,
    commands: vk::CommandBuffer,
    view: &ImageViewDescription,
    aspects: u32,
    to: vk::Buffer,
    places: &[u64],
) {
    let image = Handle::from_raw(view.image);
    let own = vk::ImageLayout::from_raw(view.layout);
    let copied = if own == vk::ImageLayout::GENERAL { own } else { vk::ImageLayout::TRANSFER_SRC_OPTIMAL };
    let base_array_layer = view.layers.start;
    let layer_count = view.layers.len() as u32;
    let range = vk::ImageSubresourceRange {
        aspect_mask: vk::ImageAspectFlags::from_raw(aspects),
        base_mip_level: view.mips.start,
        level_count: view.mips.len() as u32,
        base_array_layer,
        layer_count,
    };
    let change = vk::ImageMemoryBarrier::default()
        .image(image)
        .subresource_range(range)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);
    let regions = view.mips.clone().zip(places).map(|(mip_level, &place)| {
        let [width, height, depth] = view.size.map(|side| (side >> mip_level).max(1));
        let aspect_mask = vk::ImageAspectFlags::from_raw(view.aspects);
        vk::BufferImageCopy::default()
            .buffer_offset(place)
            .image_subresource(vk::ImageSubresourceLayers {
                aspect_mask,
                mip_level,
                base_array_layer,
                layer_count,
            })
            .image_extent(vk::Extent3D { width, height, depth })
    });
    barrier(device, commands, &[change.old_layout(own).new_layout(copied)]);
    device.cmd_copy_image_to_buffer(commands, image, copied, to, &regions.into_iter().collect::<Vec<_>>());
    barrier(device, commands, &[change.old_layout(copied).new_layout(own)]);
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn only_a_dispatch_that_can_be_the_call_is_copied() {
        for (call, submitted, place, waiting, is_reusable, wanted) in [
            (1, 0, 1, 9, false, Likelihood::Likely),
            (1, 0, 2, 2, true, Likelihood::None),
            (1, 1, 1, 1, true, Likelihood::None),
            (900, 800, 40, 100, false, Likelihood::Likely),
            (900, 800, 1, 1, false, Likelihood::None),
            (900, 800, 1, 1, true, Likelihood::Possible),
            (3, 0, 1, 5, false, Likelihood::Possible),
        ] {
            assert_eq!(
                odds(call, submitted, place, waiting, is_reusable),
                wanted,
                "{call} {submitted} {place}"
            );
        }
    }
}
