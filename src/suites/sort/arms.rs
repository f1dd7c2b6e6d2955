//! The arms of the sort suite, and the plan of each. The arms of many workgroups get their dispatches from
//! [`fast`] and [`radix`].

use super::input::SortInput;
use super::job::{SortBuffers, SortJob};
use super::layout::{GROUP_CAPACITY, GROUP_THREADS, SortParams};
use super::oracle::ExpectedTail;
use super::radix::SweepKernel;
use super::trace::{BUCKETS, KeyMove};
use super::{ALL_PASSES, SENTINEL, SUITE, fast, radix};
use crate::plan::{Draft, Limits, ResourceId};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// How many poisoned words follow the output of an arm of many workgroups, to show a write past the end.
const GUARD_WORDS: u32 = 128;

/// How an arm sorts. The first six methods run in one workgroup. [`ARMS`] describes each.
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

/// A row of the table of arms.
struct SortArm {
    name: &'static str,
    method: SortMethod,
    set: ArmSet,
    summary: &'static str,
}

const ARMS: [SortArm; 10] = [
    SortArm {
        name: "bitonic",
        method: SortMethod::Bitonic,
        set: ArmSet::Default,
        summary: "one workgroup, a bitonic network over 16,384 keys",
    },
    SortArm {
        name: "radix",
        method: SortMethod::Radix,
        set: ArmSet::Default,
        summary: "one workgroup, 4-bit LSD radix, Hillis-Steele scan",
    },
    SortArm {
        name: "radix-blelloch",
        method: SortMethod::Blelloch,
        set: ArmSet::Default,
        summary: "radix with an up-sweep and down-sweep scan",
    },
    SortArm {
        name: "radix-subgroup",
        method: SortMethod::Subgroup,
        set: ArmSet::Default,
        summary: "radix with a scan made of subgroup sums",
    },
    SortArm {
        name: "radix-serial",
        method: SortMethod::Serial,
        set: ArmSet::Default,
        summary: "radix in which one thread scatters every key",
    },
    SortArm {
        name: "radix-unstable",
        method: SortMethod::Unstable,
        set: ArmSet::Control,
        summary: "radix with keys owned at a stride, so that its scatter is not stable",
    },
    SortArm {
        name: "radix-tiled",
        method: SortMethod::Tiled,
        set: ArmSet::Default,
        summary: "many workgroups, 4-bit LSD radix: count, scan and scatter for each digit",
    },
    SortArm {
        name: "fast",
        method: SortMethod::Fast,
        set: ArmSet::Default,
        summary: "many workgroups: ranking by counting up to 65,536 keys, and then Onesweep",
    },
    SortArm {
        name: "onesweep",
        method: SortMethod::Onesweep,
        set: ArmSet::All,
        summary: "Onesweep with decoupled fallback, at any count",
    },
    SortArm {
        name: "onesweep-withheld",
        method: SortMethod::Withheld,
        set: ArmSet::All,
        summary: "Onesweep of pairs in which some tiles publish nothing, to force its fallback",
    },
];

/// Lists the arms for the registry.
pub fn list() -> Vec<Arm> {
    ARMS.iter()
        .map(|arm| Arm { suite: SUITE.name, name: arm.name, summary: arm.summary, set: arm.set })
        .collect()
}

/// Finds the method of the arm with this name.
pub fn find(name: &str) -> Result<SortMethod> {
    match ARMS.iter().find(|arm| arm.name == name) {
        Some(arm) => Ok(arm.method),
        None => Err(Error::Input(format!("the sort suite has no arm `{name}`; see `vkarms arms sort`"))),
    }
}

/// Skips a one-workgroup arm that cannot take `count` items or cannot run on this device. `items` is what the
/// message calls them, such as "keys".
pub fn require_one_group(count: u32, items: &str, limits: &Limits) -> Result<()> {
    if count > GROUP_CAPACITY {
        return Err(Error::Unsupported(format!(
            "one workgroup holds at most {GROUP_CAPACITY} {items}, and there are {count}; use the arm `fast`"
        )));
    }
    limits.require_threads(GROUP_THREADS)
}

impl SortMethod {
    /// The kernel of a radix arm of one workgroup, or `None` for any other arm.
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

    /// Whether the arm records a trace. The negative control exists for its trace, so it always records one.
    pub fn records_trace(self, wants_trace: bool) -> bool {
        self == Self::Unstable || (wants_trace && self.radix_kernel().is_some())
    }

    /// Whether the arm's trace includes scan values. The serial scatter has no scan.
    pub fn traces_scans(self) -> bool {
        self != Self::Serial
    }

    /// What must follow the sorted list in the arm's output: the padding that a one-workgroup arm sorts with the
    /// keys, or else untouched poison.
    pub fn expected_tail(self, input: &SortInput, poison: u32) -> ExpectedTail {
        let (word, end) = if self.is_one_group() {
            (SENTINEL, GROUP_CAPACITY)
        } else {
            (poison, input.capacity + GUARD_WORDS)
        };
        ExpectedTail { word, length: end.saturating_sub(input.count) as usize }
    }

    /// Plans the sort of `input`. `passes` and `wants_trace` are the values of `--passes` and `--trace`.
    pub fn plan(self, input: &SortInput, passes: u32, wants_trace: bool, limits: &Limits) -> Result<Draft> {
        if passes != ALL_PASSES && self.radix_kernel().is_none() {
            return Err(Error::Unsupported(
                "only the radix arms of one workgroup have passes to stop after; leave out --passes".into(),
            ));
        }
        if self.is_one_group() {
            self.plan_one_group(input, passes, wants_trace, limits)
        } else {
            self.plan_many_groups(input, limits)
        }
    }

    fn plan_many_groups(self, input: &SortInput, limits: &Limits) -> Result<Draft> {
        let mut plan = Draft::default();
        let unsorted = input.add_to(&mut plan);
        let output_length = u64::from(input.capacity + GUARD_WORDS);
        let keys = plan.output::<u32>("keys", output_length);
        let mut values = None;
        if input.has_values() {
            values = Some(plan.output::<u32>("values", output_length));
        }
        let job = SortJob {
            input: unsorted,
            output: SortBuffers { keys, values },
            count: input.count,
            capacity: input.capacity,
            key_bits: u32::BITS,
        };

        match self {
            Self::Fast => fast::add_sort(&mut plan, &job, limits),
            Self::Tiled => radix::add_tiled(&mut plan, &job),
            Self::Withheld => {
                if !job.has_values() {
                    return Err(Error::Unsupported("sorts pairs only; add --values".into()));
                }
                radix::require_onesweep(limits)?;
                radix::add_onesweep(&mut plan, &job, &SweepKernel::withheld());
            }
            // `Onesweep` is the only other method of many workgroups.
            _ => {
                radix::require_onesweep(limits)?;
                radix::add_onesweep(&mut plan, &job, &SweepKernel::fastest(&job, limits));
            }
        }
        Ok(plan)
    }

    fn plan_one_group(
        self,
        input: &SortInput,
        passes: u32,
        wants_trace: bool,
        limits: &Limits,
    ) -> Result<Draft> {
        require_one_group(input.capacity, "keys", limits)?;
        if input.has_values() {
            return Err(Error::Unsupported("sorts keys alone; for --values, use the arm `fast`".into()));
        }
        if self == Self::Subgroup && !limits.subgroup_operations {
            return Err(Error::Unsupported("needs subgroup arithmetic, which this device lacks".into()));
        }

        let mut plan = Draft::default();
        let unsorted = input.add_to(&mut plan).keys;
        let trace = self.records_trace(wants_trace).into();
        let params = SortParams { count: input.count, passes, trace, run: 0 };
        match self.radix_kernel() {
            Some(kernel) => add_one_group_radix(&mut plan, kernel, unsorted, params),
            None => add_bitonic(&mut plan, unsorted, params),
        }
        Ok(plan)
    }
}

fn add_bitonic(plan: &mut Draft, unsorted: ResourceId, params: SortParams) {
    let sorted = plan.output::<u32>("keys", GROUP_CAPACITY.into());
    plan.pass("sort/bitonic")
        .uniform("params", &params)
        .read("unsorted", unsorted)
        .write("keys", sorted)
        .groups([1; 3]);
}

fn add_one_group_radix(plan: &mut Draft, kernel: &str, unsorted: ResourceId, params: SortParams) {
    // The passes alternate between the two halves of this buffer, and the result is in the first.
    let halves = plan.output::<u32>("keys", (2 * GROUP_CAPACITY).into());
    let traced_passes = u64::from(params.trace * params.passes);
    let scans = plan.output::<u32>("scans", traced_passes * BUCKETS as u64 * u64::from(GROUP_THREADS));
    let moves = plan.output::<KeyMove>("moves", traced_passes * u64::from(GROUP_CAPACITY));
    plan.pass(kernel)
        .uniform("params", &params)
        .read("unsorted", unsorted)
        .write("keys", halves)
        .write("scans", scans)
        .write("moves", moves)
        .groups([1; 3]);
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
