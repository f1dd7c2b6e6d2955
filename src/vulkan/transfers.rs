//! Records fills and copies of buffers and images. An image's texels pass through its buffer of rows.

use ash::vk;

use super::commands::{CommandRecorder, EVERYTHING};
use super::image::{DeviceImage, RESTING};
use super::memory::{DeviceBuffer, DeviceObject};
use crate::plan::{Numeric, ResourceId, ResourceShape, ResourceView};

/// A mask that keeps the bits of a float within 0 to 1, as a depth value must be.
const DEPTH_BITS: u32 = 0x3EFF_FFFF;

impl<'a> CommandRecorder<'a> {
    /// Records a fill of a buffer or an image with a repeated word.
    pub fn fill(&self, object: &'a DeviceObject, word: u32) {
        let Some(buffer) = object.buffer() else { return };
        let word = match object.for_passes() {
            DeviceObject::Image(image)
                if image.shape.format.is_depth() && image.shape.format.numeric == Numeric::Float =>
            {
                word & DEPTH_BITS
            }
            _ => word,
        };
        // SAFETY: every buffer can be a transfer's target, and its size is a multiple of 4.
        unsafe {
            self.context
                .device
                .cmd_fill_buffer(self.raw, buffer.handle.raw, 0, vk::WHOLE_SIZE, word);
        };
        self.update_image(object);
    }

    /// Records a copy between two buffers or images, of as many bytes as the smaller has.
    pub fn transfer(&self, from: &'a DeviceObject, to: &'a DeviceObject) {
        if let Some(bytes) = self.current_contents(from) {
            self.store(bytes, to);
        }
    }

    /// Records a copy from a buffer into a buffer or an image, of as many bytes as the smaller has.
    pub fn store(&self, from: &'a DeviceBuffer, to: &'a DeviceObject) {
        let Some(target) = to.buffer() else { return };
        self.copy(from, 0, target, from.bytes.min(target.bytes));
        self.update_image(to);
    }

    /// Records a copy of `size` bytes from an offset in one buffer to the start of another.
    pub fn copy(&self, from: &'a DeviceBuffer, src_offset: u64, to: &'a DeviceBuffer, size: u64) {
        assert!(src_offset + size <= from.bytes && size <= to.bytes, "a copy must stay inside its buffers");
        let region = vk::BufferCopy { src_offset, dst_offset: 0, size };
        // SAFETY: the range was just checked, and every buffer allows transfers.
        unsafe {
            self.context
                .device
                .cmd_copy_buffer(self.raw, from.handle.raw, to.handle.raw, &[region]);
        };
    }

    /// Returns a buffer that will hold the object's current contents. For an image, it records a copy into its
    /// rows.
    pub fn current_contents(&self, object: &'a DeviceObject) -> Option<&'a DeviceBuffer> {
        match object {
            DeviceObject::Image(image @ DeviceImage { rows: Some(rows), .. }) => {
                let device = &self.context.device;
                let regions = image.regions();
                // SAFETY: `rows` is as large as the image, which `update_image` left in this layout.
                unsafe {
                    device.cmd_copy_image_to_buffer(
                        self.raw,
                        image.handle.raw,
                        RESTING,
                        rows.handle.raw,
                        &regions,
                    );
                };
                self.full_barrier();
            }
            DeviceObject::Multisampled(image) => {
                self.run_untimed(&image.copies, &image.copies.inspect);
                self.full_barrier();
                self.current_contents(image.layers());
            }
            _ => {}
        }
        object.buffer()
    }

    /// If the object is an image, records a copy of its rows into it. Every image goes through this before its
    /// first use.
    fn update_image(&self, object: &'a DeviceObject) {
        if let DeviceObject::Image(image) = object.for_passes() {
            let whole = ResourceView::whole(ResourceId(0), &ResourceShape::Image(image.shape));
            self.scoped_barrier(
                EVERYTHING,
                vec![image.transition(&whole, [vk::ImageLayout::UNDEFINED, RESTING])],
            );
        }
        match object {
            DeviceObject::Image(image @ DeviceImage { rows: Some(rows), .. }) => {
                let device = &self.context.device;
                let regions = image.regions();
                // SAFETY: the old texels are not needed, and `rows` is as large as the image.
                unsafe {
                    device.cmd_copy_buffer_to_image(
                        self.raw,
                        rows.handle.raw,
                        image.handle.raw,
                        RESTING,
                        &regions,
                    );
                };
            }
            DeviceObject::Multisampled(image) => {
                self.update_image(image.layers());
                self.run_untimed(&image.copies, &image.copies.reset);
            }
            _ => {}
        }
    }
}
