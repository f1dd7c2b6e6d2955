//! The parts of a result of `stats` that are compared. An archive can give 100,000 rows, so the view borrows them.

use std::borrow::Cow;
use std::ops::Deref;

use crate::results::{Envelope, Pipeline, Stats, Target};

/// The fields of a [`Stats`] that have the same names. A row is copied only if it has to be renamed.
#[derive(Clone, Default)]
pub struct StatsView<'a> {
    pub envelope: Envelope,
    pub targets: Vec<Target>,
    pub pipelines: Vec<Cow<'a, Pipeline>>,
    pub robust_buffer_access: bool,
    pub subgroup_size: Option<u32>,
    pub includes: &'a [String],
    pub relative_includes: &'a [String],
}

impl<'a> StatsView<'a> {
    pub fn of(record: &'a Stats) -> Self {
        Self {
            envelope: record.envelope.clone(),
            targets: record.targets.clone(),
            pipelines: record.pipelines.iter().map(Cow::Borrowed).collect(),
            robust_buffer_access: record.robust_buffer_access,
            subgroup_size: record.subgroup_size,
            includes: &record.includes,
            relative_includes: &record.relative_includes,
        }
    }
}

impl Deref for StatsView<'_> {
    type Target = Envelope;

    fn deref(&self) -> &Envelope {
        &self.envelope
    }
}
