//! Describes a call and all that its shaders use, for the command.

use ash::vk;

use super::super::launch::Launch;
use super::super::properties::QueueFamily;
use super::super::state::DeviceState;
use super::super::support::lock;
use super::bindings::Bindings;
use crate::layer::lifting::{CallDescription, CallWork, DescriptorContents, GroupCount, LiftOrder};
use crate::layer::refusal::{LayerRefusal, LiftObstacle};

/// The size of a `VkDispatchIndirectCommand`.
const INDIRECT_BYTES: u64 = 12;

/// Describes the size of a dispatch.
pub fn dispatch(state: &DeviceState, launch: Launch) -> Result<CallWork, LayerRefusal> {
    let resources = lock(&state.resources);
    let indirect = |span: Result<_, _>| span.map(GroupCount::Indirect).map_err(LayerRefusal::IndirectBuffer);
    let size = match launch {
        Launch::Groups { base: [0, 0, 0], counts } => GroupCount::Groups(counts),
        Launch::Indirect { buffer, offset } => indirect(resources.span(buffer, offset, INDIRECT_BYTES))?,
        Launch::IndirectAt { address } => indirect(resources.span_at(address, INDIRECT_BYTES))?,
        _ => return Err(LayerRefusal::BaseWorkgroup),
    };
    Ok(CallWork::Dispatch(size))
}

/// Describes a call of a row that does this `work`, with what is bound and pushed for it.
pub fn call(
    state: &DeviceState,
    family: QueueFamily,
    bindings: &Bindings,
    row: u32,
    order: &LiftOrder,
    work: CallWork,
) -> Result<CallDescription, LayerRefusal> {
    let descriptors = lock(&state.descriptors);
    let resources = lock(&state.resources);
    let mut bound = Vec::new();
    for &slot in &order.bindings {
        let [set, binding] = slot;
        let refusal = |obstacle| LayerRefusal::Binding { set, binding, obstacle };
        let contents = bindings.resolve(&descriptors, &resources, slot).map_err(refusal)?;
        check_layouts(state, family, &contents).map_err(refusal)?;
        bound.push((slot, contents));
    }
    Ok(CallDescription {
        row,
        work,
        push_constants: bindings.push_constants.clone(),
        bound,
        addressed: if order.uses_addresses { resources.addressed() } else { Vec::new() },
        on_compute_queue: !family.draws,
    })
}

/// Refuses an image that another queue may be reading, unless it is in the general layout. Copying an image from
/// any other layout takes a layout transition, which would spoil what the other queue reads.
fn check_layouts(
    state: &DeviceState,
    family: QueueFamily,
    descriptors: &[DescriptorContents],
) -> Result<(), LiftObstacle> {
    for descriptor in descriptors {
        if let DescriptorContents::Image(view, _) = descriptor
            && vk::ImageLayout::from_raw(view.layout) != vk::ImageLayout::GENERAL
            && state.properties.has_other_readers(family.index, view.is_concurrent)
        {
            return Err(LiftObstacle::ImageReadByOtherQueue);
        }
    }
    Ok(())
}
