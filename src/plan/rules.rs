//! What a plan must satisfy before an executor sees it.

use super::{Limits, PassKind, Plan, Resource, Shape};
use crate::files::MIB;
use crate::{Error, Result};

impl<P: std::fmt::Display> Plan<P> {
    /// Checks the rules that keep a plan valid on both Vulkan and WebGPU, and that it fits.
    pub fn validate(&self, limits: &Limits) -> Result<()> {
        for pass in self.passes() {
            let (kernel, writes) = (self.pipeline(pass), pass.writes());
            if let Some(id) = pass.reads().into_iter().find(|id| writes.contains(id)) {
                return Err(Error::Input(format!(
                    "{kernel} binds `{}` both as writable and as read-only or indirect; bind it once",
                    self.resource(id).name
                )));
            }
            let PassKind::IndirectDispatch { buffer, offset } = pass.kind else { continue };
            let Resource { name, shape, .. } = self.resource(buffer);
            if offset % 4 != 0
                || !matches!(shape, Shape::Buffer { bytes } if offset.saturating_add(12) <= *bytes)
            {
                return Err(Error::Input(format!(
                    "{kernel}: `{name}` must be a buffer with three words at byte {offset}, to hold the dispatch's size"
                )));
            }
        }
        for resource in &self.resources {
            let name = &resource.name;
            match resource.shape {
                Shape::Buffer { bytes } if bytes > limits.storage_bytes => {
                    return Err(Error::Input(format!(
                        "buffer `{name}` needs {} MiB, but this device binds at most {} MiB; use a smaller case",
                        bytes.div_ceil(MIB),
                        limits.storage_bytes / MIB
                    )));
                }
                Shape::Image { width, height, .. } if width.max(height) > limits.image_size => {
                    return Err(Error::Input(format!(
                        "image `{name}` is {width}x{height}, but this device allows {} on a side; use a smaller case",
                        limits.image_size
                    )));
                }
                _ => {}
            }
        }
        limits.check_memory(self.bytes())
    }
}

impl Limits {
    /// Refuses a case of this many bytes if the device's memory cannot hold it.
    pub(crate) fn check_memory(&self, bytes: u64) -> Result<()> {
        if bytes <= self.memory_bytes {
            return Ok(());
        }
        Err(Error::Input(format!(
            "the case needs {} MiB, but the device has {} MiB of memory; use a smaller case or fewer arms",
            bytes.div_ceil(MIB),
            self.memory_bytes / MIB
        )))
    }
}
