//! How AMD's compute units (CUs), and the SIMDs in them, share their resources among workgroups.
//!
//! The rules are those of `max_suitable_waves` in ACO, which is Mesa's compiler for AMD.

use super::usage::{ResourceUsage, allocations_that_fit};
use crate::results::Limiter;

/// The SGPRs of one SIMD on GCN. On RDNA, SGPRs set no limit.
const GCN_SCALAR_REGISTERS: u64 = 800;
/// A wave takes its SGPRs in multiples of this.
const GCN_SCALAR_GRANULE: u64 = 16;
/// The shared memory (LDS) of one CU.
const CU_LDS_BYTES: u64 = 65_536;
/// The hardware barriers of one CU. Each workgroup of more than one wave takes one barrier.
const CU_BARRIERS: u64 = 16;

/// The resources of one SIMD. The figures for registers are for wave64, and wave32 doubles both.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct AmdSimd {
    /// The most resident waves.
    pub slots: u64,
    /// The VGPRs in the register file.
    pub registers: u64,
    /// A wave takes its VGPRs in multiples of this.
    pub register_granule: u64,
    /// A workgroup takes LDS in multiples of this many bytes.
    pub lds_granule: u64,
    /// True for RDNA, and false for GCN.
    pub is_rdna: bool,
    pub wgp_mode: WgpMode,
}

/// When the driver spreads a workgroup over a pair of RDNA's CUs, which AMD calls WGP mode.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum WgpMode {
    Never,
    Always,
    /// Only for a workgroup that uses no LDS.
    WithoutLds,
}

impl AmdSimd {
    /// How many CUs a workgroup is spread over.
    fn compute_units(&self, usage: &ResourceUsage) -> u64 {
        let uses_wgp_mode = match self.wgp_mode {
            WgpMode::Never => false,
            WgpMode::Always => true,
            WgpMode::WithoutLds => usage.shared_bytes == 0,
        };
        if uses_wgp_mode && usage.threads.is_some() { 2 } else { 1 }
    }

    /// The waves on the fullest SIMD that one resource alone would allow, or `None` if the resource sets no limit.
    pub(super) fn allowed_by(&self, limiter: Limiter, usage: &ResourceUsage) -> Option<u64> {
        let waves_per_workgroup = usage.subgroups_per_workgroup();
        let compute_units = self.compute_units(usage);
        let simds_per_compute_unit = if self.is_rdna { 2 } else { 4 };
        let simds = compute_units * simds_per_compute_unit;
        let whole_workgroups = |waves_per_simd: u64| waves_per_simd * simds / waves_per_workgroup;

        let workgroups = match limiter {
            Limiter::Registers => {
                let scale = if usage.subgroup_size == 32 { 2 } else { 1 };
                let register_file = self.registers * scale;
                let granule = self.register_granule * scale;
                whole_workgroups(allocations_that_fit(register_file, usage.registers, granule)?)
            }
            Limiter::ScalarRegisters if !self.is_rdna => {
                let waves =
                    allocations_that_fit(GCN_SCALAR_REGISTERS, usage.scalar_registers, GCN_SCALAR_GRANULE)?;
                whole_workgroups(waves)
            }
            // The other limits apply only to stages with workgroups.
            _ if usage.threads.is_none() => return None,
            Limiter::SharedMemory => {
                allocations_that_fit(compute_units * CU_LDS_BYTES, usage.shared_bytes, self.lds_granule)?
            }
            Limiter::Workgroups if waves_per_workgroup > 1 => compute_units * CU_BARRIERS,
            Limiter::WorkgroupSize => whole_workgroups(self.slots),
            _ => return None,
        };
        Some((workgroups * waves_per_workgroup).div_ceil(simds))
    }
}
