//! Records the copies of a [`CopyPlan`](crate::layer::lifting::CopyPlan).

use ash::vk::{self, Handle};

use super::super::memory::{Lease, barrier};
use super::super::state::DeviceState;
use super::samples::{SampleReader, reading_layout};
use crate::layer::lifting::{ImageViewDescription, Transfer};

/// Records `transfers` into the lease's buffer, between two full barriers. `readers` has one for each that reads samples.
pub unsafe fn record_transfers(
    state: &DeviceState,
    commands: vk::CommandBuffer,
    transfers: &[Transfer],
    lease: &Lease,
    readers: &[SampleReader],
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
                let image = Handle::from_raw(view.image);
                let regions = level_regions(view, destinations);
                while_readable(state, commands, view, *format_aspects, || {
                    device.cmd_copy_image_to_buffer(commands, image, reading_layout(view), target, &regions);
                });
            }
            Transfer::Samples(samples) => {
                let reader = readers.iter().find(|reader| reader.destination == samples.destination);
                let reader = reader.expect("the snapshot has made one for each");
                while_readable(state, commands, &samples.view, samples.format_aspects, || {
                    reader.record(commands, &samples.view);
                });
            }
        }
    }
    barrier(device, commands, &[]);
}

/// The copy of each mip level of a view to its offset in `destinations`.
fn level_regions(view: &ImageViewDescription, destinations: &[u64]) -> Vec<vk::BufferImageCopy> {
    let regions = view.mips.clone().zip(destinations).map(|(mip_level, &offset)| {
        let [width, height, depth] = view.size.map(|side| (side >> mip_level).max(1));
        let level = vk::ImageSubresourceLayers {
            aspect_mask: vk::ImageAspectFlags::from_raw(view.aspects),
            mip_level,
            base_array_layer: view.layers.start,
            layer_count: view.layers.len() as u32,
        };
        vk::BufferImageCopy::default()
            .buffer_offset(offset)
            .image_subresource(level)
            .image_extent(vk::Extent3D { width, height, depth })
    });
    regions.collect()
}

/// Runs `read` while a view is in its [`reading_layout`], and then gives it back the layout that it had.
///
/// `format_aspects` are all the aspects of the image's format.
unsafe fn while_readable(
    state: &DeviceState,
    commands: vk::CommandBuffer,
    view: &ImageViewDescription,
    format_aspects: u32,
    read: impl FnOnce(),
) {
    // A stencil aspect that may have a layout of its own is left alone. Otherwise it has to change its layout together
    // with the depth aspect.
    let aspects = if state.properties.has_separate_stencil { view.aspects } else { format_aspects };
    let range = vk::ImageSubresourceRange {
        aspect_mask: vk::ImageAspectFlags::from_raw(aspects),
        base_mip_level: view.mips.start,
        level_count: view.mips.len() as u32,
        base_array_layer: view.layers.start,
        layer_count: view.layers.len() as u32,
    };
    let transition = vk::ImageMemoryBarrier::default()
        .image(Handle::from_raw(view.image))
        .subresource_range(range)
        .src_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .dst_queue_family_index(vk::QUEUE_FAMILY_IGNORED)
        .src_access_mask(vk::AccessFlags::MEMORY_WRITE)
        .dst_access_mask(vk::AccessFlags::MEMORY_READ | vk::AccessFlags::MEMORY_WRITE);

    let own_layout = vk::ImageLayout::from_raw(view.layout);
    barrier(&state.raw, commands, &[transition.old_layout(own_layout).new_layout(reading_layout(view))]);
    read();
    barrier(&state.raw, commands, &[transition.old_layout(reading_layout(view)).new_layout(own_layout)]);
}
