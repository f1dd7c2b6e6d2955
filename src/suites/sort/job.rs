//! The description of one sort, which the sorts of many workgroups turn into dispatches.

use crate::plan::{Draft, PassBuilder, ResourceId};

/// A buffer of keys, and perhaps a buffer of their values.
#[derive(Clone, Copy)]
pub struct SortBuffers {
    pub keys: ResourceId,
    pub values: Option<ResourceId>,
}

/// A stable sort of `input` into `output`. It leaves `input` unchanged, and also the part of `output` past the count.
#[derive(Clone, Copy)]
pub struct SortJob {
    /// The input keys must be padded with the sentinel to a multiple of four.
    pub input: SortBuffers,
    pub output: SortBuffers,
    /// The number of keys. It reaches the kernels in a buffer, and has no other effect on the plan.
    pub count: u32,
    /// The greatest possible count, which decides the method, the scratch buffers and the dispatches.
    pub capacity: u32,
    /// How many of a key's low bits can be set.
    pub key_bits: u32,
}

impl SortJob {
    pub fn has_values(&self) -> bool {
        self.input.values.is_some()
    }

    /// The name of the variant of `kernel` that suits this job. With values, `sort/sweep` becomes `sort/sweep.pairs`,
    /// and `sort/sweep.wide` becomes `sort/sweep.wide_pairs`.
    pub fn kernel_variant(&self, kernel: &str) -> String {
        if !self.has_values() {
            kernel.into()
        } else if kernel.contains('.') {
            format!("{kernel}_pairs")
        } else {
            format!("{kernel}.pairs")
        }
    }

    /// Adds scratch buffers for `length` keys and any values, to hold a list between two dispatches.
    pub fn add_scratch(&self, plan: &mut Draft, name: &str, length: u32) -> SortBuffers {
        let keys = plan.scratch::<u32>(name, length.into());
        let mut values = None;
        if self.has_values() {
            values = Some(plan.scratch::<u32>(&format!("{name}_values"), length.into()));
        }
        SortBuffers { keys, values }
    }
}

/// The names under which a kernel binds the keys and values that it reads.
#[derive(Clone, Copy)]
pub struct SourceBindings {
    pub keys: &'static str,
    pub values: &'static str,
}

/// The names that most kernels use.
pub const UNSORTED: SourceBindings = SourceBindings { keys: "unsorted", values: "unsorted_values" };

/// Binds `source` as what a pass reads, under `names`, and `destination` as the `keys` and `values` that it writes.
pub fn bind_lists<'p>(
    pass: PassBuilder<'p>,
    names: SourceBindings,
    source: SortBuffers,
    destination: SortBuffers,
) -> PassBuilder<'p> {
    let pass = pass.read(names.keys, source.keys).write("keys", destination.keys);
    match (source.values, destination.values) {
        (Some(source), Some(destination)) => pass.read(names.values, source).write("values", destination),
        _ => pass,
    }
}
