//! Plans that the harness runs for its own purposes: to warm the device up, to flush its caches, and to
//! measure the device itself.

use crate::files::MIB;
use crate::plan::{Device, DeviceKind, Draft, Step};

/// The word that fills the source buffer of the bandwidth probe.
pub const STREAM_WORD: u32 = 0x1234_5678;

/// The *ballast*: passes of fixed arithmetic that warm the device up and reveal clock drift. Each pass takes
/// tens of microseconds to a millisecond on its kind of device.
pub fn ballast(device: &Device, passes: usize) -> Draft {
    let groups = match device.kind {
        DeviceKind::Cpu => 8,
        DeviceKind::Integrated => 256,
        _ => 2048,
    };
    let mut plan = Draft::default();
    let sink = plan.scratch::<u32>("sink", 1);
    for _ in 0..passes {
        plan.pass("harness/ballast").write("sink", sink).groups([groups, 1, 1]);
    }
    plan
}

/// A plan whose kernel writes the subgroup size that it sees to the plan's only resource.
pub fn subgroup_size() -> Draft {
    let mut plan = Draft::default();
    let lanes = plan.output::<u32>("lanes", 1);
    plan.pass("harness/lanes").write("lanes", lanes).groups([1; 3]);
    plan
}

/// A chain of tiny dispatches, each of which waits for the one before. They leave their count in `counter`.
pub fn dispatch_chain(dispatches: usize) -> Draft {
    let mut plan = Draft::default();
    let counter = plan.output::<u32>("counter", 1);
    plan.setup.push(Step::Fill { target: counter, word: 0 });
    for _ in 0..dispatches {
        plan.pass("harness/touch").write("counter", counter).groups([1; 3]);
    }
    plan
}

/// A plan that flushes the device's caches, by reading a buffer that is larger than they are.
pub fn evict(device: &Device) -> Draft {
    stream(device, "harness/stream.evict", false)
}

/// The bandwidth probe, which copies a buffer that is larger than the caches. It reads and writes
/// [`Draft::bytes`] in all.
pub fn copy(device: &Device) -> Draft {
    stream(device, "harness/stream", true)
}

/// One pass of `kernel` over a large buffer. Unless it `copies`, its output has only one element.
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
