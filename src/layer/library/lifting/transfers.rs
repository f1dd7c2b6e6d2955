//! Records the copies of a [`CopyPlan`](crate::layer::lifting::CopyPlan).

use ash::vk::{self, Handle};

use super::super::memory::{Lease, barrier};
use super::super::state::DeviceState;
use crate::layer::lifting::{ImageViewDescription, Transfer};

/// Records `transfers` into the lease's buffer, between two full barriers.
pub unsafe fn record_transfers(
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
