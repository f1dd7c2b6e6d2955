//! What a plan must satisfy before an executor sees it.

use super::{Access, Limits, Pass, PassKind, Plan, Resource, ResourceId, ResourceShape};
use crate::files::MIB;
use crate::{Error, Result};

impl<P: std::fmt::Display> Plan<P> {
    /// Checks the rules that keep a plan valid, and that it fits.
    pub fn validate(&self, limits: &Limits) -> Result<()> {
        for pass in self.passes() {
            let kernel = self.pipeline(pass);
            if let Some(id) = clash(pass) {
                return Err(Error::Input(format!(
                    "{kernel} writes `{}` in the pass that reads it, or has it twice; bind another level, part or image for one of them",
                    self.resource(id).name
                )));
            }
            let PassKind::IndirectDispatch { buffer, offset } = pass.kind else { continue };
            let Resource { name, shape, .. } = self.resource(buffer);
            if offset % 4 != 0
                || !matches!(shape, ResourceShape::Buffer { bytes } if offset.saturating_add(12) <= *bytes)
            {
                return Err(Error::Input(format!(
                    "{kernel}: `{name}` must be a buffer with three words at byte {offset}, to hold the dispatch's size"
                )));
            }
        }
        for resource in &self.resources {
            let name = &resource.name;
            match resource.shape {
                ResourceShape::Buffer { bytes } if bytes > limits.storage_bytes => {
                    return Err(Error::Input(format!(
                        "buffer `{name}` needs {} MiB, but this device binds at most {} MiB; use a smaller case",
                        bytes.div_ceil(MIB),
                        limits.storage_bytes / MIB
                    )));
                }
                ResourceShape::Image(image) if image.size.iter().any(|&side| side > limits.image_size) => {
                    return Err(Error::Input(format!(
                        "image `{name}` is {}, but this device allows {} on a side; use a smaller case",
                        image.sides(),
                        limits.image_size
                    )));
                }
                _ => {}
            }
        }
        limits.check_memory(self.bytes())
    }
}

/// A resource that the device itself uses in a pass, while something else there uses the same part and one of them writes.
fn clash(pass: &Pass) -> Option<ResourceId> {
    let fixed = pass.fixed_uses();
    let by_shaders: Vec<_> = pass.shader_uses().collect();
    fixed.iter().enumerate().find_map(|(index, (view, access))| {
        let mut others = fixed[..index].iter().chain(&by_shaders);
        let clashes =
            others.any(|(other, its)| view.overlaps(other) && [access, its].contains(&&Access::Write));
        clashes.then_some(view.resource)
    })
}

impl Limits {
    /// The most threads of a workgroup that lies along x.
    pub(crate) fn row_threads(&self) -> u32 {
        self.threads.min(self.workgroup_size[0])
    }

    /// Skips an arm that takes its threads to fill each subgroup in order. With no promise, a driver may run fewer
    /// lanes than `gl_SubgroupSize` says.
    pub(crate) fn require_full_subgroups(&self) -> Result<()> {
        if self.full_subgroups == Some(false) {
            return Err(Error::Unsupported("needs full subgroups, which this device cannot promise".into()));
        }
        Ok(())
    }

    /// Skips an arm whose workgroups would be longer than that.
    pub(crate) fn require_threads(&self, needed: u32) -> Result<()> {
        match self.row_threads() {
            threads if threads >= needed => Ok(()),
            threads => Err(Error::Unsupported(format!(
                "needs {needed} threads in a workgroup, and this device allows {threads}"
            ))),
        }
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
