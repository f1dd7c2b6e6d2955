//! What a sort of many workgroups is asked to do.

use crate::plan::{Draft, PassBuilder, ResourceId};

/// A buffer of keys, and perhaps one of their values.
#[derive(Clone, Copy)]
pub struct SortBuffers {
    pub keys: ResourceId,
    pub values: Option<ResourceId>,
}

/// A stable sort of `from` into `to`. It leaves `from` as it was, and `to` too past the count.
#[derive(Clone, Copy)]
pub struct SortJob {
    /// Its keys are padded with the sentinel to a whole number of quads.
    pub from: SortBuffers,
    pub to: SortBuffers,
    /// It goes into a buffer and decides nothing else.
    pub count: u32,
    /// The greatest count, which decides the method, the scratch and the dispatches.
    pub capacity: u32,
    /// How many of a key's low bits can be set.
    pub bits: u32,
}

impl SortJob {
    pub fn has_values(&self) -> bool {
        self.from.values.is_some()
    }

    /// The variant of a kernel that carries values, if this job has them.
    pub fn variant(&self, kernel: &str) -> String {
        match (self.has_values(), kernel.contains('.')) {
            (false, _) => kernel.into(),
            (true, false) => format!("{kernel}.pairs"),
            (true, true) => format!("{kernel}_pairs"),
        }
    }

    /// Lists of this length, for what lies between dispatches.
    pub fn scratch(&self, plan: &mut Draft, name: &str, length: u32) -> SortBuffers {
        let mut list = |name: &str| plan.scratch::<u32>(name, length.into());
        SortBuffers { keys: list(name), values: self.has_values().then(|| list(&format!("{name}_values"))) }
    }
}

impl SortBuffers {
    /// Binds these as what a pass reads, under `names`, and `to` as the `keys` and `values` that it writes.
    pub fn moved<'p>(self, pass: PassBuilder<'p>, names: [&str; 2], to: Self) -> PassBuilder<'p> {
        let pass = pass.read(names[0], self.keys).write("keys", to.keys);
        match self.values.zip(to.values) {
            Some((from, to)) => pass.read(names[1], from).write("values", to),
            None => pass,
        }
    }
}

/// What most kernels call the lists that they read.
pub const UNSORTED: [&str; 2] = ["unsorted", "unsorted_values"];
