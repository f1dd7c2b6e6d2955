//! The arms of the sort suite.

use super::input::SortInput;
use super::job::{SortBuffers, SortJob};
use super::layout::{GROUP_CAPACITY, GROUP_THREADS, SortParams};
use super::oracle::Tail;
use super::radix::SweepKernel;
use super::trace::{BUCKETS, KeyMove};
use super::{ALL_PASSES, SENTINEL, SUITE, fast, radix};
use crate::plan::{Draft, Limits, ResourceId};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// Poisoned words after the lists of an arm of many workgroups, which show a write past the end.
const GUARD_WORDS: u32 = 128;

#[derive(Clone, Copy, PartialEq)]
pub enum SortMethod {
    Bitonic,
    Radix,
    Blelloch,
    Subgroup,
    Serial,
    Unstable,
    Tiled,
    Fast,
    Onesweep,
    Withheld,
}

const ARMS: [(&str, SortMethod, &str); 10] = [
    ("bitonic", SortMethod::Bitonic, "one workgroup, a bitonic network over 16,384 keys"),
    ("radix", SortMethod::Radix, "one workgroup, 4-bit LSD radix, Hillis-Steele scan"),
    ("radix-blelloch", SortMethod::Blelloch, "radix with an up-sweep and down-sweep scan"),
    ("radix-subgroup", SortMethod::Subgroup, "radix with a scan made of subgroup sums"),
    ("radix-serial", SortMethod::Serial, "radix in which one thread scatters every key"),
    (
        "radix-unstable",
        SortMethod::Unstable,
        "radix with keys owned at a stride, so that its scatter is not stable",
    ),
    (
        "radix-tiled",
        SortMethod::Tiled,
        "many workgroups, 4-bit LSD radix: count, scan and scatter for each digit",
    ),
    ("fast", SortMethod::Fast, "many workgroups: ranking by counting up to 65,536 keys, and then Onesweep"),
    ("onesweep", SortMethod::Onesweep, "Onesweep with decoupled fallback, at any count"),
    (
        "onesweep-withheld",
        SortMethod::Withheld,
        "Onesweep of pairs in which some tiles publish nothing, to force its fallback",
    ),
];

pub fn list() -> Vec<Arm> {
    let arm = |(name, method, summary)| {
        let set = match method {
            SortMethod::Unstable => ArmSet::Control,
            SortMethod::Onesweep | SortMethod::Withheld => ArmSet::All,
            _ => ArmSet::Default,
        };
        Arm { suite: SUITE.name, name, summary, set }
    };
    ARMS.map(arm).into()
}

pub fn find(arm: &str) -> Result<SortMethod> {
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
    limits.require_threads(GROUP_THREADS)
}

impl SortMethod {
    fn radix_kernel(self) -> Option<&'static str> {
        match self {
            Self::Radix => Some("sort/radix"),
            Self::Blelloch => Some("sort/radix.blelloch"),
            Self::Subgroup => Some("sort/radix.subgroup"),
            Self::Serial => Some("sort/radix.serial"),
            Self::Unstable => Some("sort/radix.unstable"),
            _ => None,
        }
    }

    fn is_one_group(self) -> bool {
        self == Self::Bitonic || self.radix_kernel().is_some()
    }

    /// Whether it records a trace. The negative control exists for its trace, and always does.
    pub fn traces(self, asked: bool) -> bool {
        self == Self::Unstable || (asked && self.radix_kernel().is_some())
    }

    /// Whether its trace has scan values.
    pub fn scans(self) -> bool {
        self != Self::Serial
    }

    /// What must follow the sorted input in its output.
    pub fn tail(self, input: &SortInput, poison: u32) -> Tail {
        let (word, end) = if self.is_one_group() {
            (SENTINEL, GROUP_CAPACITY)
        } else {
            (poison, input.capacity + GUARD_WORDS)
        };
        Tail { word, length: end.saturating_sub(input.count) as usize }
    }

    pub fn plan(self, input: &SortInput, passes: u32, trace: bool, limits: &Limits) -> Result<Draft> {
        if passes != ALL_PASSES && self.radix_kernel().is_none() {
            return Err(Error::Unsupported(
                "only the radix arms of one workgroup have passes to stop after".into(),
            ));
        }
        let mut plan = Draft::default();
        let from = input.add_to(&mut plan);
        if !self.is_one_group() {
            return self.in_many_groups(plan, from, input, limits);
        }
        require_one_group(input.capacity, "keys", limits)?;
        if input.has_values() {
            return Err(Error::Unsupported("sorts keys alone; for --values, use the arm `fast`".into()));
        }
        let params = SortParams { count: input.count, passes, trace: self.traces(trace).into(), run: 0 };
        self.in_one_group(plan, from.keys, params, limits)
    }

    fn in_many_groups(
        self,
        mut plan: Draft,
        from: SortBuffers,
        input: &SortInput,
        limits: &Limits,
    ) -> Result<Draft> {
        let mut list = |name| plan.output::<u32>(name, (input.capacity + GUARD_WORDS).into());
        let to = SortBuffers { keys: list("keys"), values: input.has_values().then(|| list("values")) };
        let job = SortJob { from, to, count: input.count, capacity: input.capacity, bits: u32::BITS };
        match self {
            Self::Fast => fast::sort(&mut plan, &job, limits),
            Self::Tiled => radix::tiled(&mut plan, &job),
            Self::Withheld if !job.has_values() => {
                return Err(Error::Unsupported("sorts pairs only; add --values".into()));
            }
            _ => {
                radix::require_onesweep(limits)?;
                let sweep = if self == Self::Withheld {
                    SweepKernel::withheld()
                } else {
                    SweepKernel::fastest(&job, limits)
                };
                radix::onesweep(&mut plan, &job, &sweep);
            }
        }
        Ok(plan)
    }

    fn in_one_group(
        self,
        mut plan: Draft,
        unsorted: ResourceId,
        params: SortParams,
        limits: &Limits,
    ) -> Result<Draft> {
        if self == Self::Subgroup && !limits.subgroup_operations {
            return Err(Error::Unsupported("needs subgroup arithmetic, which this device lacks".into()));
        }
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
        let traced = u64::from(params.trace * params.passes);
        let scans = plan.output::<u32>("scans", traced * BUCKETS as u64 * u64::from(GROUP_THREADS));
        let moves = plan.output::<KeyMove>("moves", traced * u64::from(GROUP_CAPACITY));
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
    use crate::suites::sort::offsets;

    #[test]
    fn host_structs_match_the_kernels() {
        let params = [
            offset_of!(SortParams, count),
            offset_of!(SortParams, run),
            offset_of!(SortParams, passes),
            offset_of!(SortParams, trace),
        ];
        assert_eq!(offsets("sort/radix", "params"), params);
        let moves = [
            offset_of!(KeyMove, key),
            offset_of!(KeyMove, thread),
            offset_of!(KeyMove, start),
            offset_of!(KeyMove, destination),
        ];
        assert_eq!(offsets("sort/radix", "moves"), moves);
    }

    #[test]
    fn the_least_device_skips_the_arms_that_need_more() {
        let limits = Limits { subgroup_operations: true, subgroup_size: 4, ..Limits::default() };
        for method in [SortMethod::Radix, SortMethod::Onesweep] {
            let plan = method.plan(&SortInput::new(&[2, 1], false, None), ALL_PASSES, false, &limits);
            assert!(matches!(plan, Err(Error::Unsupported(why)) if why.contains("allows 128")));
        }
    }
}
