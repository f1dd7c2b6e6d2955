//! Whether a case fits, told from its drafts before any of its data is made.

use std::collections::HashSet;

use super::shared::MOST_MOVED_BYTES;
use crate::files::MIB;
use crate::plan::{Device, Draft};
use crate::{Error, Result};

/// The bytes that a case takes on a device.
#[derive(Default)]
pub struct Footprint {
    seen: HashSet<(String, u64, bool)>,
    shared: u64,
    /// What the arms that wait to be timed keep for themselves, and room for the shared resources that move.
    resident: u64,
    /// Room for one more arm, as it is checked or moved.
    spare: u64,
}

impl Footprint {
    pub fn add(&mut self, draft: &Draft, stays: bool) {
        let mut own = 0;
        for (id, resource) in draft.entries() {
            let bytes = resource.shape.bytes();
            if !draft.can_share(id) {
                own += bytes;
            } else if self.seen.insert((resource.name.clone(), bytes, draft.writes(id))) {
                self.shared += bytes;
                self.resident += if stays && bytes <= MOST_MOVED_BYTES { bytes } else { 0 };
            }
        }
        self.resident += if stays { own } else { 0 };
        self.spare = self.spare.max(own);
    }

    /// Refuses a case of which this many `copies` cannot be held at once.
    pub fn check(&self, device: &Device, copies: u64) -> Result<()> {
        let on_device = copies * (self.shared + self.resident + self.spare);
        device.limits.check_memory(on_device)?;
        // The host holds the inputs and what it reads back, and a CPU driver's buffers besides.
        let on_host = 2 * self.shared + if device.is_cpu() { on_device } else { 0 };
        match host_limit().filter(|&limit| on_host > limit) {
            None => Ok(()),
            Some(limit) => Err(Error::Input(format!(
                "the case needs {} MiB, but the limit on this process leaves it {} MiB of memory; use a smaller case or fewer arms",
                on_host.div_ceil(MIB),
                limit / MIB
            ))),
        }
    }
}

/// The tightest cap on this process's memory, from `ulimit` or from its container.
#[cfg(target_os = "linux")]
fn host_limit() -> Option<u64> {
    use rustix::process::{Resource, getrlimit};
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let of_group = |group: &std::path::Path| {
        std::fs::read_to_string(std::path::Path::new("/sys/fs/cgroup").join(group).join("memory.max"))
            .ok()?
            .trim()
            .parse()
            .ok()
    };
    // A driver's code, stacks and heaps take about this much of the address space before any buffer does.
    let for_buffers = |limit: u64| limit - (1024 * MIB).min(limit / 2);
    let limits = [getrlimit(Resource::As).current.map(for_buffers), getrlimit(Resource::Data).current];
    limits
        .into_iter()
        .flatten()
        .chain(std::path::Path::new(own).ancestors().filter_map(of_group))
        .min()
}

#[cfg(not(target_os = "linux"))]
fn host_limit() -> Option<u64> {
    None
}
