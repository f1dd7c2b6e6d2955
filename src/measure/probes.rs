//! The harness's own plans.

use crate::files::MIB;
use crate::plan::{Device, DeviceKind, Draft, Step};

/// What the bandwidth probe copies.
pub const STREAM_WORD: u32 = 0x1234_5678;

/// Fixed arithmetic that takes tens of microseconds to a millisecond on its kind of device, in each pass.
pub fn ballast(device: &Device, passes: usize) -> Draft {
    let groups = match device.kind {
        DeviceKind::Cpu => 8,
        DeviceKind::Integrated => 256,
        _ => 2048,
    };
    let mut plan = Draft::default();
    let sink = plan.scratch::<u32>("sink", 1);
    (0..passes).for_each(|_| plan.pass("harness/ballast").write("sink", sink).groups([groups, 1, 1]));
    plan
}

/// Leaves the subgroup size that it is told of in its only resource.
pub fn lanes() -> Draft {
    let mut plan = Draft::default();
    let lanes = plan.output::<u32>("lanes", 1);
    plan.pass("harness/lanes").write("lanes", lanes).groups([1; 3]);
    plan
}

/// This many tiny dispatches, each waiting for the last. They leave their count in `counter`.
pub fn chain(dispatches: usize) -> Draft {
    let mut plan = Draft::default();
    let counter = plan.output::<u32>("counter", 1);
    plan.setup.push(Step::Fill { target: counter, word: 0 });
    for _ in 0..dispatches {
        plan.pass("harness/touch").write("counter", counter).groups([1; 3]);
    }
    plan
}

/// Reads a buffer that is larger than the device's caches.
pub fn evict(device: &Device) -> Draft {
    stream(device, "harness/stream.evict", false)
}

/// Copies such a buffer. It moves [`Draft::bytes`] in all.
pub fn copy(device: &Device) -> Draft {
    stream(device, "harness/stream", true)
}

fn stream(device: &Device, kernel: &str, copies: bool) -> Draft {
    // The largest GPU caches hold 128 MiB. A software driver is spared most of the wait.
    let wanted = if device.is_cpu() { 64 * MIB } else { 512 * MIB };
    let elements = wanted.min(device.limits.storage_bytes).min(device.limits.memory_bytes / 8) / 16;
    let mut plan = Draft::default();
    let source = plan.scratch::<[u32; 4]>("source", elements);
    let copy = plan.output::<[u32; 4]>("copy", if copies { elements } else { 1 });
    plan.setup.push(Step::Fill { target: source, word: STREAM_WORD });
    plan.pass(kernel).read("source", source).write("copy", copy).folded(elements);
    plan
}
