//! How an NVIDIA streaming multiprocessor (SM) shares its resources among workgroups.

use super::usage::{ResourceUsage, allocations_that_fit};
use crate::results::Limiter;

const WARP_SIZE: u64 = 32;
/// An SM has this many partitions, each with a register file of its own.
const SM_PARTITIONS: u64 = 4;
const PARTITION_REGISTERS: u64 = 16_384;
/// A warp takes its registers in multiples of this.
const WARP_REGISTER_GRANULE: u64 = 256;

/// The resources of one SM.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct NvidiaSm {
    /// The most resident warps.
    pub warps: u64,
    /// The most resident workgroups.
    pub workgroups: u64,
    /// The shared memory that the resident workgroups can divide among them.
    pub shared_kib: u64,
    /// A workgroup takes shared memory in multiples of this many bytes.
    pub shared_granule: u64,
    /// The bytes of shared memory that the system adds to what each workgroup takes.
    pub shared_reserve: u64,
}

impl NvidiaSm {
    /// The resident warps that one resource alone would allow, or `None` if the resource sets no limit.
    pub(super) fn allowed_by(&self, limiter: Limiter, usage: &ResourceUsage) -> Option<u64> {
        let warps_per_workgroup = usage.subgroups_per_workgroup();
        let workgroups = match limiter {
            Limiter::Registers => {
                let warp_registers = usage.registers.saturating_mul(WARP_SIZE);
                let warps_per_partition =
                    allocations_that_fit(PARTITION_REGISTERS, warp_registers, WARP_REGISTER_GRANULE)?;
                SM_PARTITIONS * warps_per_partition / warps_per_workgroup
            }
            // The other limits apply only to stages with workgroups.
            _ if usage.threads.is_none() => return None,
            Limiter::SharedMemory => {
                let workgroup_bytes = usage.shared_bytes.saturating_add(self.shared_reserve);
                allocations_that_fit(self.shared_kib * 1024, workgroup_bytes, self.shared_granule)?
            }
            Limiter::Workgroups => self.workgroups,
            Limiter::WorkgroupSize => self.warps / warps_per_workgroup,
            _ => return None,
        };
        Some(workgroups * warps_per_workgroup)
    }
}
