//! Why a run of `stats` has no row for a shader.

use std::collections::HashMap;
use std::path::Path;

use crate::results::{Pipeline, Problem, Stats};

/// A run's errors and skipped shaders, by what they are about.
pub struct Omissions<'a> {
    by_subject: HashMap<&'a str, Vec<&'a Problem>>,
    /// A folder or list that could not be read, and so may have held any shader.
    unread: Option<&'a Problem>,
}

/// A shader, a target that did not open, or the last part of a path that could not be read: the same in any checkout.
pub fn subject(omission: &Problem) -> &str {
    let path = omission.path.as_deref().unwrap_or_default();
    let last = || Path::new(path).file_name()?.to_str().filter(|_| omission.target.is_none());
    omission.relative_path.as_deref().or_else(last).unwrap_or(path)
}

impl<'a> Omissions<'a> {
    pub fn of(record: &'a Stats) -> Self {
        let mut by_subject = HashMap::<_, Vec<_>>::new();
        for omission in record.errors.iter().chain(&record.skipped) {
            by_subject.entry(subject(omission)).or_default().push(omission);
        }
        let unread = record
            .errors
            .iter()
            .find(|error| error.relative_path.is_none() && error.target.is_none());
        Self { by_subject, unread }
    }

    fn about(&self, subject: &str) -> impl Iterator<Item = &'a Problem> {
        self.by_subject.get(subject).into_iter().flatten().copied()
    }

    /// What took the place of the other run's row. `opened_as` is the name by which its target was asked for.
    pub fn in_place_of(&self, row: &Pipeline, opened_as: &str) -> Option<&'a Problem> {
        let concerns = |omission: &&Problem| {
            omission.entry.as_ref().is_none_or(|entry| *entry == row.entry)
                && (omission.variant.is_none() || omission.variant == row.variant)
                && omission.target.as_ref().is_none_or(|target| *target == row.target)
        };
        let own = self.about(row.relative_path.as_ref().unwrap_or(&row.name)).find(concerns);
        own.or_else(|| self.about(opened_as).find(|omission| omission.is_of_target()))
            .or(self.unread)
    }

    /// Whether this run had the other's error too. One for a whole file or for every target covers the narrower ones.
    pub fn had(&self, error: &Problem) -> bool {
        let overlap = |a: &Option<String>, b: &Option<String>| a.is_none() || b.is_none() || a == b;
        let is_same = |own: &Problem| {
            own.variant == error.variant
                && overlap(&own.entry, &error.entry)
                && overlap(&own.target, &error.target)
        };
        self.about(subject(error)).any(is_same)
    }
}
