//! The resources that a shader takes, and the arithmetic that both vendors' models share.

/// The resources that one shader takes.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ResourceUsage {
    /// 32-bit registers for each thread.
    pub registers: u64,
    /// AMD's SGPRs, for each wave.
    pub scalar_registers: u64,
    /// Shared memory for each workgroup.
    pub shared_bytes: u64,
    /// The threads in a workgroup, or `None` for a stage with no workgroups.
    pub threads: Option<u64>,
    pub subgroup_size: u64,
}

impl ResourceUsage {
    /// The subgroups in a workgroup. In a stage with no workgroups each subgroup is scheduled alone, so this is 1.
    pub fn subgroups_per_workgroup(&self) -> u64 {
        match self.threads {
            Some(threads) => threads.div_ceil(self.subgroup_size.max(1)).max(1),
            None => 1,
        }
    }

    /// The same usage with another workgroup size, if the stage has workgroups.
    pub(super) fn with_workgroup_size(self, size: u64) -> Self {
        Self { threads: self.threads.map(|_| size), ..self }
    }
}

/// How many allocations of `size`, each rounded up to a multiple of `granule`, fit into `capacity`.
/// Returns `None` for a size of 0, which sets no limit.
pub fn allocations_that_fit(capacity: u64, size: u64, granule: u64) -> Option<u64> {
    capacity.checked_div(size.checked_next_multiple_of(granule)?)
}
