//! Checks that a plan is valid and fits a device's limits, before an executor sees it.

use super::pass::INDIRECT_DISPATCH_BYTES;
use super::{Access, Limits, Pass, PassKind, Plan, Resource, ResourceId, ResourceShape};
use crate::files::MIB;
use crate::{Error, Result};

impl<P: std::fmt::Display> Plan<P> {
    /// Checks that the plan's passes are valid, and that its resources fit within `limits`.
    pub fn validate(&self, limits: &Limits) -> Result<()> {
        for pass in self.passes() {
            self.validate_pass(pass)?;
        }
        for resource in &self.resources {
            check_size(resource, limits)?;
        }
        limits.check_memory(self.bytes())
    }

    fn validate_pass(&self, pass: &Pass) -> Result<()> {
        let kernel = self.pipeline(pass);
        if let Some(id) = conflicting_resource(pass) {
            return Err(Error::Input(format!(
                "{kernel} writes `{}` in the pass that reads it, or has it twice; bind another level, part or image for one of them",
                self.resource(id).name
            )));
        }

        if let PassKind::IndirectDispatch { buffer, offset } = pass.kind {
            let Resource { name, shape, .. } = self.resource(buffer);
            let end = offset.saturating_add(INDIRECT_DISPATCH_BYTES);
            let holds_arguments = matches!(*shape, ResourceShape::Buffer { bytes } if end <= bytes);
            if !offset.is_multiple_of(4) || !holds_arguments {
                return Err(Error::Input(format!(
                    "{kernel}: `{name}` must be a buffer with three words at byte {offset}, to hold the dispatch's size"
                )));
            }
        }
        Ok(())
    }
}

/// Refuses a buffer or image that is larger than the device allows.
fn check_size(resource: &Resource, limits: &Limits) -> Result<()> {
    let name = &resource.name;
    match resource.shape {
        ResourceShape::Buffer { bytes } if bytes > limits.storage_bytes => Err(Error::Input(format!(
            "buffer `{name}` needs {} MiB, but this device binds at most {} MiB; use a smaller case",
            bytes.div_ceil(MIB),
            limits.storage_bytes / MIB
        ))),
        ResourceShape::Image(image) if image.size.iter().any(|&side| side > limits.image_size) => {
            Err(Error::Input(format!(
                "image `{name}` is {}, but this device allows {} on a side; use a smaller case",
                image.size_text(),
                limits.image_size
            )))
        }
        _ => Ok(()),
    }
}

/// A resource of which a pass uses one part twice, where one use is a write and one is fixed-function. An example is an
/// image that a draw both samples and renders into.
fn conflicting_resource(pass: &Pass) -> Option<ResourceId> {
    let fixed_function_uses = pass.fixed_function_uses();
    let shader_uses: Vec<_> = pass.shader_uses().collect();
    for (index, (view, access)) in fixed_function_uses.iter().enumerate() {
        for (other_view, other_access) in fixed_function_uses[..index].iter().chain(&shader_uses) {
            let either_writes = *access == Access::Write || *other_access == Access::Write;
            if either_writes && view.overlaps(other_view) {
                return Some(view.resource);
            }
        }
    }
    None
}

impl Limits {
    /// The most threads in a workgroup that lies wholly along x.
    pub(crate) fn row_threads(&self) -> u32 {
        self.threads.min(self.workgroup_size[0])
    }

    /// Skips an arm that expects its threads to fill each subgroup in order, unless the device can promise that. With
    /// no promise, a driver may run fewer lanes than `gl_SubgroupSize` says.
    pub(crate) fn require_full_subgroups(&self) -> Result<()> {
        if self.full_subgroups == Some(false) {
            return Err(Error::Unsupported("needs full subgroups, which this device cannot promise".into()));
        }
        Ok(())
    }

    /// Skips an arm that needs more threads along x in a workgroup than the device allows.
    pub(crate) fn require_threads(&self, needed: u32) -> Result<()> {
        let allowed = self.row_threads();
        if allowed >= needed {
            return Ok(());
        }
        Err(Error::Unsupported(format!(
            "needs {needed} threads in a workgroup, and this device allows {allowed}"
        )))
    }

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
