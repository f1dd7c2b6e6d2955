//! The arms of the sort suite.

use super::layout::{GROUP_CAPACITY, GROUP_THREADS, Params};
use super::oracle::Tail;
use super::trace::{BUCKETS, Move};
use super::{ALL_PASSES, SENTINEL, SUITE, fast};
use crate::plan::{Draft, Limits};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// Poisoned words after the keys of `fast`, which show a write past the end.
const GUARD_WORDS: usize = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum Method {
    Bitonic,
    Radix,
    Blelloch,
    Subgroup,
    Serial,
    Unstable,
    Fast,
}

const ARMS: [(&str, Method, &str); 7] = [
    ("bitonic", Method::Bitonic, "one workgroup, a bitonic network over 16,384 keys"),
    ("radix", Method::Radix, "one workgroup, 4-bit LSD radix, Hillis-Steele scan"),
    ("radix-blelloch", Method::Blelloch, "radix with an up-sweep and down-sweep scan"),
    ("radix-subgroup", Method::Subgroup, "radix with a scan made of subgroup sums"),
    ("radix-serial", Method::Serial, "radix in which one thread scatters every key"),
    (
        "radix-unstable",
        Method::Unstable,
        "radix with keys owned at a stride, so that its scatter is not stable",
    ),
    ("fast", Method::Fast, "many workgroups, counting the keys before their own"),
];

pub fn list() -> Vec<Arm> {
    let arm = |(name, method, summary)| {
        let set = if method == Method::Unstable { ArmSet::Control } else { ArmSet::Default };
        Arm { suite: SUITE.name, name, summary, set }
    };
    ARMS.map(arm).into()
}

pub fn find(arm: &str) -> Result<Method> {
    let found = ARMS.into_iter().find(|(name, ..)| *name == arm);
    found
        .map(|(_, method, _)| method)
        .ok_or_else(|| Error::Input(format!("the sort suite has no arm `{arm}`")))
}

/// Skips a one-workgroup arm that cannot take this many `things` or run on this device.
pub fn require_one_group(count: u32, things: &str, limits: &Limits) -> Result<()> {
    if count > GROUP_CAPACITY {
        return Err(Error::Unsupported(format!(
            "one workgroup holds at most {GROUP_CAPACITY} {things}, and there are {count}; use the arm `fast`"
        )));
    }
    let threads = limits.threads.min(limits.workgroup_size[0]);
    if threads < GROUP_THREADS {
        return Err(Error::Unsupported(format!(
            "needs {GROUP_THREADS} threads in a workgroup, and this device allows {threads}"
        )));
    }
    Ok(())
}

impl Method {
    fn radix_kernel(self) -> Option<&'static str> {
        match self {
            Self::Radix => Some("sort/radix"),
            Self::Blelloch => Some("sort/radix.blelloch"),
            Self::Subgroup => Some("sort/radix.subgroup"),
            Self::Serial => Some("sort/radix.serial"),
            Self::Unstable => Some("sort/radix.unstable"),
            Self::Bitonic | Self::Fast => None,
        }
    }

    /// Whether it records a trace. The negative control exists for its trace, and always does.
    pub fn traces(self, asked: bool) -> bool {
        self == Self::Unstable || (asked && self.radix_kernel().is_some())
    }

    /// Whether its trace has scan values.
    pub fn scans(self) -> bool {
        self != Self::Serial
    }

    /// What must follow these keys in its output.
    pub fn tail(self, keys: &[u32], poison: u32) -> Tail {
        match self {
            Self::Fast => Tail { word: poison, length: GUARD_WORDS },
            _ => Tail { word: SENTINEL, length: (GROUP_CAPACITY as usize).saturating_sub(keys.len()) },
        }
    }

    pub fn plan(self, keys: &[u32], passes: u32, trace: bool, limits: &Limits) -> Result<Draft> {
        if passes != ALL_PASSES && self.radix_kernel().is_none() {
            return Err(Error::Unsupported("only the radix arms have passes to stop after".into()));
        }
        let count = keys.len() as u32;
        let mut plan = Draft::default();
        let unsorted = plan.input("unsorted", &fast::padded(keys));
        if self == Self::Fast {
            let sorted = plan.output::<u32>("keys", (keys.len() + GUARD_WORDS) as u64);
            fast::sort(&mut plan, unsorted, sorted, count, limits);
            return Ok(plan);
        }

        require_one_group(count, "keys", limits)?;
        if self == Self::Subgroup && !limits.subgroup_operations {
            return Err(Error::Unsupported("needs subgroup arithmetic, which this device lacks".into()));
        }
        let trace = self.traces(trace);
        let params = Params { count, passes, trace: trace.into(), run: 0 };
        let Some(kernel) = self.radix_kernel() else {
            let sorted = plan.output::<u32>("keys", GROUP_CAPACITY.into());
            plan.pass("sort/bitonic")
                .uniform("params", &params)
                .read("unsorted", unsorted)
                .write("keys", sorted)
                .groups([1; 3]);
            return Ok(plan);
        };

        let halves = plan.output::<u32>("keys", (2 * GROUP_CAPACITY).into());
        let traced = u64::from(if trace { passes } else { 0 });
        let scans = plan.output::<u32>("scans", traced * BUCKETS as u64 * u64::from(GROUP_THREADS));
        let moves = plan.output::<Move>("moves", traced * u64::from(GROUP_CAPACITY));
        plan.pass(kernel)
            .uniform("params", &params)
            .read("unsorted", unsorted)
            .write("keys", halves)
            .write("scans", scans)
            .write("moves", moves)
            .groups([1; 3]);
        Ok(plan)
    }
}

#[cfg(test)]
mod tests {
    use std::mem::offset_of;

    use super::*;
    use crate::plan::{Executor, Loaded, POISON, Start};
    use crate::shader::builtin;
    use crate::suites::sort::{offsets, oracle};

    #[test]
    fn host_structs_match_the_kernels() {
        let params = [
            offset_of!(Params, count),
            offset_of!(Params, run),
            offset_of!(Params, passes),
            offset_of!(Params, trace),
        ];
        assert_eq!(offsets("sort/radix", "params"), params);
        let moves = [
            offset_of!(Move, key),
            offset_of!(Move, thread),
            offset_of!(Move, start),
            offset_of!(Move, destination),
        ];
        assert_eq!(offsets("sort/radix", "moves"), moves);
    }

    #[test]
    fn the_least_device_skips_the_one_workgroup_arms() {
        let plan = Method::Radix.plan(&[2, 1], ALL_PASSES, false, &Limits::default());
        assert!(matches!(plan, Err(Error::Unsupported(why)) if why.contains("allows 128")));
    }

    /// No flag makes a device report smaller limits, so this runs the plans itself.
    #[test]
    fn fast_sorts_within_smaller_workgroup_limits() {
        let mut device = crate::vulkan::Native::open(&Default::default(), std::time::Duration::MAX).unwrap();
        for (threads, count) in [(128, 8191), (128, 8193), (512, 5000)] {
            let keys = Vec::from_iter((0..count).map(|index: u32| index.wrapping_mul(0x9E37_79B9) % 3000));
            let limits = Limits { threads, workgroup_size: [threads; 3], ..Limits::default() };
            let plan = Method::Fast.plan(&keys, ALL_PASSES, false, &limits).unwrap();
            let (plan, loaded) = (builtin::plan(&plan).unwrap(), Loaded::unused());
            for pipeline in &plan.pipelines {
                assert!(pipeline.module().reflection.workgroup_size[0] <= threads, "{pipeline}");
            }

            device.load(loaded, &plan).unwrap();
            device.execute(loaded, Start::FIRST).unwrap();
            let (id, sorted) = plan.entries().find(|(_, resource)| resource.output).unwrap();
            let output = device.read(loaded, id, 0..sorted.shape.bytes() / 4).unwrap();
            assert_eq!(oracle::check(&keys, ALL_PASSES, Method::Fast.tail(&keys, POISON), &output), Ok(()));
        }
    }
}
