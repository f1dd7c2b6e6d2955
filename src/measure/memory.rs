//! Works out from a case's drafts whether it fits in memory, before any of its data is made.

use std::collections::HashSet;

use super::shared::MAX_RELOCATED_BYTES;
use crate::files::MIB;
use crate::plan::{Device, Draft};
use crate::{Error, Result};

/// The bytes that a case takes on a device.
#[derive(Default)]
pub struct Footprint {
    /// The shared resources that have been counted.
    seen: HashSet<SharedResourceKey>,
    /// The bytes of the resources that arms share.
    shared: u64,
    /// The bytes that the arms which wait to be timed keep for themselves, and room to relocate the shared
    /// resources.
    resident: u64,
    /// Room for one more arm, while it is checked or relocated.
    spare: u64,
}

/// What tells one shared resource from another, as far as a draft shows.
#[derive(PartialEq, Eq, Hash)]
struct SharedResourceKey {
    name: String,
    bytes: u64,
    is_written: bool,
}

impl Footprint {
    /// Counts one arm. An arm that `stays_loaded` waits on the device to be timed.
    pub fn add(&mut self, draft: &Draft, stays_loaded: bool) {
        let mut own_bytes = 0;
        for (id, resource) in draft.resources_with_ids() {
            let bytes = resource.shape.bytes();
            if !draft.can_share(id) {
                own_bytes += bytes;
                continue;
            }
            let key = SharedResourceKey { name: resource.name.clone(), bytes, is_written: draft.writes(id) };
            if self.seen.insert(key) {
                self.shared += bytes;
                if stays_loaded && bytes <= MAX_RELOCATED_BYTES {
                    self.resident += bytes;
                }
            }
        }
        if stays_loaded {
            self.resident += own_bytes;
        }
        self.spare = self.spare.max(own_bytes);
    }

    /// Refuses the case unless `copies` of it, one for each back end, fit on the device and on the host at
    /// once.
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

    // A driver's code, stacks and heaps take about 1 GiB of the address space before any buffer does.
    let left_for_buffers = |limit: u64| limit - (1024 * MIB).min(limit / 2);
    let address_space = getrlimit(Resource::As).current.map(left_for_buffers);
    let data_segment = getrlimit(Resource::Data).current;
    [address_space, data_segment, cgroup_limit()].into_iter().flatten().min()
}

/// The least `memory.max` of this process's control group and of the groups above it.
#[cfg(target_os = "linux")]
fn cgroup_limit() -> Option<u64> {
    use std::path::Path;

    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    let own_group = groups.lines().find_map(|line| line.strip_prefix("0::/")).unwrap_or_default();
    let read_limit = |group: &Path| {
        let path = Path::new("/sys/fs/cgroup").join(group).join("memory.max");
        std::fs::read_to_string(path).ok()?.trim().parse().ok()
    };
    Path::new(own_group).ancestors().filter_map(read_limit).min()
}

#[cfg(not(target_os = "linux"))]
fn host_limit() -> Option<u64> {
    None
}
