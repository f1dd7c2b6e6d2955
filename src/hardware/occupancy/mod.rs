//! How much of a GPU's thread slots a shader can fill, what stops it, and what would help.

use crate::results::Limiter;

/// What a shader takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourceUsage {
    pub registers: u64,
    pub scalar_registers: u64,
    pub shared_bytes: u64,
    /// `None` for a stage with no workgroups.
    pub threads: Option<u64>,
    pub subgroup_size: u64,
}

/// An NVIDIA streaming multiprocessor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NvidiaSm {
    pub warps: u64,
    pub blocks: u64,
    pub shared_kib: u64,
    pub shared_granule: u64,
    /// The shared bytes that the system takes from each block.
    pub shared_reserve: u64,
}

/// An AMD SIMD. The register figures are for wave64; wave32 doubles both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AmdSimd {
    pub slots: u64,
    pub registers: u64,
    pub register_granule: u64,
    pub lds_granule: u64,
    pub rdna: bool,
    pub pairing: Pairing,
}

/// When a workgroup is spread over two of RDNA's compute units, which AMD calls WGP mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Pairing {
    Never,
    Always,
    WithoutLds,
}

impl AmdSimd {
    /// How many compute units a workgroup is spread over, and the SIMDs in them.
    fn span(&self, usage: &ResourceUsage) -> (u64, u64) {
        let is_paired = match self.pairing {
            _ if usage.threads.is_none() => false,
            Pairing::WithoutLds => usage.shared_bytes == 0,
            other => other == Pairing::Always,
        };
        let units = if is_paired { 2 } else { 1 };
        (units, units * if self.rdna { 2 } else { 4 })
    }

    /// The waves on the fullest SIMD if one resource were the only limit, after ACO's `max_suitable_waves`.
    fn allowed_by(&self, limiter: Limiter, usage: &ResourceUsage) -> Option<u64> {
        let group = usage.subgroups();
        let (units, simds) = self.span(usage);
        let scale = if usage.subgroup_size == 32 { 2 } else { 1 };
        let whole = |waves: u64| waves * simds / group;
        let groups = match limiter {
            Limiter::Registers => {
                whole(fit(self.registers * scale, usage.registers, self.register_granule * scale)?)
            }
            Limiter::ScalarRegisters if !self.rdna => {
                whole(fit(GCN_SCALAR_REGISTERS, usage.scalar_registers, GCN_SCALAR_GRANULE)?)
            }
            _ if usage.threads.is_none() => return None,
            Limiter::SharedMemory => fit(units * CU_LDS_BYTES, usage.shared_bytes, self.lds_granule)?,
            Limiter::Workgroups if group > 1 => units * CU_BARRIERS,
            Limiter::WorkgroupSize => whole(self.slots),
            _ => return None,
        };
        Some((groups * group).div_ceil(simds))
    }
}

impl NvidiaSm {
    /// The warps if one resource were the only limit.
    fn allowed_by(&self, limiter: Limiter, usage: &ResourceUsage) -> Option<u64> {
        let group = usage.subgroups();
        let groups = match limiter {
            Limiter::Registers => {
                let each = usage.registers.saturating_mul(32);
                SM_PARTITIONS * fit(PARTITION_REGISTERS, each, WARP_REGISTER_GRANULE)? / group
            }
            _ if usage.threads.is_none() => return None,
            Limiter::SharedMemory => {
                let each = usage.shared_bytes.saturating_add(self.shared_reserve);
                fit(self.shared_kib << 10, each, self.shared_granule)?
            }
            Limiter::Workgroups => self.blocks,
            Limiter::WorkgroupSize => self.warps / group,
            _ => return None,
        };
        Some(groups * group)
    }
}

/// How many fit into the room, unless they take none.
fn fit(room: u64, each: u64, granule: u64) -> Option<u64> {
    room.checked_div(each.checked_next_multiple_of(granule)?)
}

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum OccupancyModel {
    Nvidia(NvidiaSm),
    Amd(AmdSimd),
}

/// Each of an SM's four partitions has its own registers, which a warp takes in granules.
const SM_PARTITIONS: u64 = 4;
const PARTITION_REGISTERS: u64 = 16_384;
const WARP_REGISTER_GRANULE: u64 = 256;
const GCN_SCALAR_REGISTERS: u64 = 800;
const GCN_SCALAR_GRANULE: u64 = 16;
const CU_LDS_BYTES: u64 = 65_536;
/// Each workgroup of more than one wave takes one.
const CU_BARRIERS: u64 = 16;
/// The workgroup sizes that are suggested.
const USUAL_SIZES: [u64; 5] = [64, 128, 256, 512, 1024];

#[derive(Clone, Debug, PartialEq)]
pub struct Occupancy {
    /// Subgroups on one SM or SIMD.
    pub resident: u64,
    pub fraction: f64,
    pub limiter: Limiter,
    pub next_step: Option<String>,
}

impl ResourceUsage {
    pub fn subgroups(&self) -> u64 {
        self.threads
            .map_or(1, |threads| threads.div_ceil(self.subgroup_size.max(1)).max(1))
    }
}

impl OccupancyModel {
    /// The subgroups that one SM or SIMD can hold.
    pub fn slots(&self) -> u64 {
        match self {
            Self::Nvidia(sm) => sm.warps,
            Self::Amd(simd) => simd.slots,
        }
    }

    /// The subgroups that one resource alone would allow, if it is a limit at all.
    fn allowed_by(&self, limiter: Limiter, usage: &ResourceUsage) -> Option<u64> {
        match self {
            Self::Nvidia(sm) => sm.allowed_by(limiter, usage),
            Self::Amd(simd) => simd.allowed_by(limiter, usage),
        }
    }

    fn resident(&self, usage: &ResourceUsage) -> u64 {
        Limiter::ALL
            .into_iter()
            .filter_map(|limiter| self.allowed_by(limiter, usage))
            .fold(self.slots(), u64::min)
    }

    /// The resource that allows least, even where that is enough to fill every slot.
    pub fn tightest(&self, usage: &ResourceUsage) -> Option<Limiter> {
        Limiter::ALL
            .into_iter()
            .min_by_key(|&limiter| self.allowed_by(limiter, usage).unwrap_or(u64::MAX))
    }

    /// The resources that hold a shader where it is.
    fn limiters(&self, usage: &ResourceUsage) -> Vec<Limiter> {
        let resident = self.resident(usage);
        let holds =
            |&limiter: &Limiter| resident < self.slots() && self.allowed_by(limiter, usage) == Some(resident);
        Limiter::ALL.into_iter().filter(holds).collect()
    }

    pub fn occupancy(&self, usage: &ResourceUsage) -> Occupancy {
        let resident = self.resident(usage);
        Occupancy {
            resident,
            fraction: resident as f64 / self.slots() as f64,
            limiter: self.limiters(usage).first().copied().unwrap_or(Limiter::None),
            next_step: self.next_step(usage).map(|better| self.advice(usage, &better)),
        }
    }

    /// The least change that lifts every one of the limiters that tie.
    pub fn next_step(&self, usage: &ResourceUsage) -> Option<ResourceUsage> {
        let now = self.resident(usage);
        let mut better = *usage;
        for limiter in self.limiters(usage) {
            let field: fn(&mut ResourceUsage) -> &mut u64 = match limiter {
                Limiter::Registers => |usage| &mut usage.registers,
                Limiter::ScalarRegisters => |usage| &mut usage.scalar_registers,
                Limiter::SharedMemory => |usage| &mut usage.shared_bytes,
                _ => continue,
            };
            // Using less never allows fewer, so the greatest amount that helps is found by halving.
            let mut helps = 0;
            let mut fails = *field(&mut better);
            while fails - helps > 1 {
                let middle = helps.midpoint(fails);
                *field(&mut better) = middle;
                if self.allowed_by(limiter, &better).is_none_or(|allowed| allowed > now) {
                    helps = middle;
                } else {
                    fails = middle;
                }
            }
            *field(&mut better) = helps;
        }
        let mut sizes = USUAL_SIZES;
        sizes.sort_by_key(|size| size.abs_diff(usage.threads.unwrap_or(0)));
        let resized = |from: ResourceUsage| {
            sizes.map(|size| ResourceUsage { threads: from.threads.and(Some(size)), ..from })
        };
        let mut candidates = [better].into_iter().chain(resized(*usage)).chain(resized(better));
        candidates.find(|candidate| self.resident(candidate) > now)
    }

    fn advice(&self, usage: &ResourceUsage, better: &ResourceUsage) -> String {
        let changes = [
            (usage.registers, better.registers, "registers"),
            (usage.scalar_registers, better.scalar_registers, "SGPRs"),
            (usage.shared_bytes, better.shared_bytes, "shared bytes"),
            (usage.threads.unwrap_or(0), better.threads.unwrap_or(0), "threads"),
        ];
        let changes = changes.into_iter().filter(|(old, new, _)| old != new);
        let changes: Vec<_> = changes.map(|(_, new, what)| format!("{new} {what}")).collect();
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
    fn hopper_matches_the_measured_residency() {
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
            let percent = |hardware: Hardware| {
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
    fn hopper_matches_measured_residency() {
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
        let on = |hardware: Hardware, pairing, usage: ResourceUsage| {
            let OccupancyModel::Amd(simd) = hardware.model else { unreachable!() };
            let found = OccupancyModel::Amd(AmdSimd { pairing, ..simd }).occupancy(&usage);
            (found.resident, found.limiter, found.next_step.unwrap_or_default())
        };
        let big = on(RDNA2, Pairing::Always, usage(96, 1024, 0, 64));
        assert_eq!(big, (4, Limiter::Registers, "64 registers would give 50%".into()));
        assert_eq!(on(GCN, Pairing::Never, usage(16, 1024, 0, 64)).0, 8);
        assert_eq!(on(GCN, Pairing::Never, usage(16, 128, 0, 64)).1, Limiter::Workgroups);
        assert_eq!(on(GCN, Pairing::Never, usage(16, 64, 0, 64)).0, 10);
        let tiled = usage(8, 256, 24 << 10, 64);
        assert_eq!([Pairing::Always, Pairing::WithoutLds].map(|pairing| on(RDNA2, pairing, tiled).0), [5, 4]);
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
