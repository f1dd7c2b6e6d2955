//! Predicts occupancy: the share of an NVIDIA SM's warp slots, or of an AMD SIMD's wave slots, that a shader can fill.
//!
//! Each resource, such as registers or shared memory, allows a certain number of resident subgroups. The resource that
//! allows the fewest is the *limiter*, and the *next step* is the smallest change to the shader that raises occupancy.
//! `docs/statistics.md` has the formulas.

mod amd;
mod nvidia;
mod usage;

pub use self::amd::{AmdSimd, WgpMode};
pub use self::nvidia::NvidiaSm;
pub use self::usage::ResourceUsage;
use crate::results::Limiter;

/// The workgroup sizes that a next step may suggest.
const SUGGESTED_WORKGROUP_SIZES: [u64; 5] = [64, 128, 256, 512, 1024];

/// The resources of one GPU generation, with its vendor's rules for sharing them out.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccupancyModel {
    Nvidia(NvidiaSm),
    Amd(AmdSimd),
}

/// What a model predicts for one shader.
#[derive(Clone, Debug, PartialEq)]
pub struct Occupancy {
    /// The subgroups that are resident on one SM or SIMD.
    pub resident: u64,
    /// The share of the slots that those subgroups fill.
    pub fraction: f64,
    /// The resource that keeps more subgroups out. If several tie, this is the first in [`Limiter::ALL`].
    pub limiter: Limiter,
    /// Advice such as `64 registers would give 50%`.
    pub next_step: Option<String>,
}

impl OccupancyModel {
    /// The most subgroups that one SM or SIMD can hold.
    pub fn slots(&self) -> u64 {
        match self {
            Self::Nvidia(sm) => sm.warps,
            Self::Amd(simd) => simd.slots,
        }
    }

    /// The resident subgroups that one resource alone would allow, or `None` if the resource sets no limit.
    fn allowed_by(&self, limiter: Limiter, usage: &ResourceUsage) -> Option<u64> {
        match self {
            Self::Nvidia(sm) => sm.allowed_by(limiter, usage),
            Self::Amd(simd) => simd.allowed_by(limiter, usage),
        }
    }

    /// The resident subgroups that all the resources together allow.
    fn resident(&self, usage: &ResourceUsage) -> u64 {
        Limiter::ALL
            .into_iter()
            .filter_map(|limiter| self.allowed_by(limiter, usage))
            .fold(self.slots(), u64::min)
    }

    /// The resource that allows the fewest subgroups, even if that is enough to fill every slot.
    pub fn tightest_resource(&self, usage: &ResourceUsage) -> Option<Limiter> {
        Limiter::ALL
            .into_iter()
            .min_by_key(|&limiter| self.allowed_by(limiter, usage).unwrap_or(u64::MAX))
    }

    /// Every resource that allows no more subgroups than are resident. There is none if all the slots are filled.
    fn limiters(&self, usage: &ResourceUsage) -> Vec<Limiter> {
        let resident = self.resident(usage);
        if resident >= self.slots() {
            return Vec::new();
        }
        Limiter::ALL
            .into_iter()
            .filter(|&limiter| self.allowed_by(limiter, usage) == Some(resident))
            .collect()
    }

    /// Predicts the occupancy of a shader that takes these resources.
    pub fn occupancy(&self, usage: &ResourceUsage) -> Occupancy {
        let resident = self.resident(usage);
        Occupancy {
            resident,
            fraction: resident as f64 / self.slots() as f64,
            limiter: self.limiters(usage).first().copied().unwrap_or(Limiter::None),
            next_step: self.next_step(usage).map(|better| self.describe_step(usage, &better)),
        }
    }

    /// The usage nearest to `usage` that has a higher occupancy. If several limiters tie, the step lifts them all.
    ///
    /// Using fewer registers or less shared memory is tried first, then another workgroup size, and then both.
    pub fn next_step(&self, usage: &ResourceUsage) -> Option<ResourceUsage> {
        let resident = self.resident(usage);
        let mut reduced = *usage;
        for limiter in self.limiters(usage) {
            self.reduce(&mut reduced, limiter, resident);
        }

        let mut sizes = SUGGESTED_WORKGROUP_SIZES;
        sizes.sort_by_key(|size| size.abs_diff(usage.threads.unwrap_or(0)));
        let resized = sizes.map(|size| usage.with_workgroup_size(size));
        let reduced_and_resized = sizes.map(|size| reduced.with_workgroup_size(size));

        let mut candidates = [reduced].into_iter().chain(resized).chain(reduced_and_resized);
        candidates.find(|candidate| self.resident(candidate) > resident)
    }

    /// Lowers the usage of one resource to the largest amount at which the resource allows more than `resident`
    /// subgroups. A limiter that is not an amount, such as the number of workgroups, changes nothing.
    fn reduce(&self, usage: &mut ResourceUsage, limiter: Limiter, resident: u64) {
        let amount: fn(&mut ResourceUsage) -> &mut u64 = match limiter {
            Limiter::Registers => |usage| &mut usage.registers,
            Limiter::ScalarRegisters => |usage| &mut usage.scalar_registers,
            Limiter::SharedMemory => |usage| &mut usage.shared_bytes,
            _ => return,
        };

        // Using less never allows fewer subgroups, so a binary search finds the amount.
        let mut low_enough = 0;
        let mut too_high = *amount(usage);
        while too_high - low_enough > 1 {
            let middle = low_enough.midpoint(too_high);
            *amount(usage) = middle;
            if self.allowed_by(limiter, usage).is_none_or(|allowed| allowed > resident) {
                low_enough = middle;
            } else {
                too_high = middle;
            }
        }
        *amount(usage) = low_enough;
    }

    /// Puts a next step into words, such as `56 registers and 3072 shared bytes would give 56%`.
    fn describe_step(&self, usage: &ResourceUsage, better: &ResourceUsage) -> String {
        let mut changes = Vec::new();
        if better.registers != usage.registers {
            changes.push(format!("{} registers", better.registers));
        }
        if better.scalar_registers != usage.scalar_registers {
            changes.push(format!("{} SGPRs", better.scalar_registers));
        }
        if better.shared_bytes != usage.shared_bytes {
            changes.push(format!("{} shared bytes", better.shared_bytes));
        }
        if better.threads != usage.threads {
            changes.push(format!("{} threads", better.threads.unwrap_or(0)));
        }
        let percent = 100.0 * self.resident(better) as f64 / self.slots() as f64;
        format!("{} would give {percent:.0}%", changes.join(" and "))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::super::generations::*;
    use super::*;

    fn usage(registers: u64, threads: u64, shared_bytes: u64, subgroup_size: u64) -> ResourceUsage {
        ResourceUsage { registers, scalar_registers: 16, shared_bytes, threads: Some(threads), subgroup_size }
    }

    /// The workgroups that `calibrate` counted on an H200, with driver 580.178.
    #[test]
    fn hopper_matches_the_residency_measured_by_shared_memory() {
        for (threads, shared, measured) in
            [(64, 1600, 27), (64, 2048, 24), (64, 2080, 21), (64, 7168, 6), (256, 16_384, 3), (64, 49_152, 1)]
        {
            assert_eq!(HOPPER.model.resident(&usage(16, threads, shared, 32)), measured * threads / 32);
        }
        let compute = HOPPER_COMPUTE_QUEUE.model;
        for (shared, measured) in [(2080, 32), (3200, 30), (7168, 14), (49_152, 2)] {
            assert_eq!(compute.resident(&usage(16, 64, shared, 32)), measured * 2);
        }
    }

    /// The Ada column is that of meep-engine's cluster proposal.
    #[test]
    fn nvidia_matches_the_published_figures() {
        for (registers, threads, shared, wanted) in [
            (72, 64, 1792, ["58.3", "58.3", "43.8"]),
            (80, 64, 0, ["50.0", "50.0", "37.5"]),
            (48, 64, 520, ["83.3", "66.7", "62.5"]),
            (25, 256, 16_384, ["83.3", "83.3", "37.5"]),
            (36, 256, 0, ["100.0", "100.0", "75.0"]),
        ] {
            let percent = |hardware: GpuGeneration| {
                format!(
                    "{:.1}",
                    100.0 * hardware.model.occupancy(&usage(registers, threads, shared, 32)).fraction
                )
            };
            assert_eq!([ADA, AMPERE, HOPPER].map(percent), wanted);
        }
    }

    /// The peaks of 64-thread workgroups that were counted on a Hopper GPU's SMs.
    #[test]
    fn hopper_matches_the_residency_measured_by_registers() {
        let groups = |registers| HOPPER.model.resident(&usage(registers, 64, 0, 32)) / 2;
        assert_eq!([18, 48, 72].map(groups), [32, 20, 14]);
    }

    #[test]
    fn amd_matches_the_published_figures() {
        let waves =
            |registers, threads, shared, size| RDNA2.model.resident(&usage(registers, threads, shared, size));
        assert_eq!([72, 34, 41].map(|registers| waves(registers, 64, 0, 64)), [7, 12, 10]);
        assert_eq!(waves(72, 64, 0, 32), 12);
        assert_eq!(waves(8, 256, 24 << 10, 64), 4);
        let scalar_heavy = ResourceUsage { scalar_registers: 100, ..usage(8, 64, 0, 64) };
        assert_eq!([GCN, POLARIS, RDNA1].map(|hardware| hardware.model.resident(&scalar_heavy)), [7, 7, 20]);
        assert_eq!(RDNA3_LARGE.model.resident(&usage(61, 64, 0, 64)), 10);
    }

    #[test]
    fn amd_holds_whole_workgroups_in_one_unit_or_two() {
        let predict = |hardware: GpuGeneration, wgp_mode, usage: ResourceUsage| {
            let OccupancyModel::Amd(simd) = hardware.model else { unreachable!() };
            OccupancyModel::Amd(AmdSimd { wgp_mode, ..simd }).occupancy(&usage)
        };

        let big = predict(RDNA2, WgpMode::Always, usage(96, 1024, 0, 64));
        assert_eq!(big.resident, 4);
        assert_eq!(big.limiter, Limiter::Registers);
        assert_eq!(big.next_step.as_deref(), Some("64 registers would give 50%"));

        assert_eq!(predict(GCN, WgpMode::Never, usage(16, 1024, 0, 64)).resident, 8);
        assert_eq!(predict(GCN, WgpMode::Never, usage(16, 128, 0, 64)).limiter, Limiter::Workgroups);
        assert_eq!(predict(GCN, WgpMode::Never, usage(16, 64, 0, 64)).resident, 10);

        let tiled = usage(8, 256, 24 << 10, 64);
        assert_eq!(predict(RDNA2, WgpMode::Always, tiled).resident, 5);
        assert_eq!(predict(RDNA2, WgpMode::WithoutLds, tiled).resident, 4);
    }

    #[test]
    fn names_the_limiter_and_the_next_step() {
        for (hardware, usage, limiter, step) in [
            (HOPPER, usage(72, 64, 0, 32), Limiter::Registers, Some("64 registers would give 50%")),
            (HOPPER, usage(16, 32, 0, 32), Limiter::Workgroups, Some("64 threads would give 100%")),
            (ADA, usage(16, 1024, 0, 32), Limiter::WorkgroupSize, Some("512 threads would give 100%")),
            (
                ADA,
                usage(25, 256, 16_384, 32),
                Limiter::SharedMemory,
                Some("16000 shared bytes would give 100%"),
            ),
            (
                RDNA2,
                usage(64, 64, 4096, 64),
                Limiter::Registers,
                Some("56 registers and 3072 shared bytes would give 56%"),
            ),
            (RDNA2, usage(32, 64, 0, 64), Limiter::None, None),
        ] {
            let occupancy = hardware.model.occupancy(&usage);
            assert_eq!((occupancy.limiter, occupancy.next_step.as_deref()), (limiter, step));
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn whatever_is_not_full_has_a_step_that_helps(
            hardware in prop::sample::select(&[TURING, AMPERE, ADA, HOPPER, POLARIS, GCN, RDNA1, RDNA2, RDNA3_LARGE]),
            registers in 1..256u64, threads in 1..=1024u64, shared in 0..49_152u64,
        ) {
            let size = if matches!(hardware.model, OccupancyModel::Amd(_)) { 64 } else { 32 };
            let occupancy = hardware.model.occupancy(&usage(registers, threads, shared, size));
            prop_assert!(occupancy.fraction <= 1.0);
            prop_assert_eq!(occupancy.fraction < 1.0, occupancy.next_step.is_some());
            prop_assert_eq!(occupancy.fraction < 1.0, occupancy.limiter != Limiter::None);
        }
    }
}
