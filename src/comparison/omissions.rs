//! Finds out why a run of `stats` has no row for a shader, from the run's errors and skipped shaders.

use std::collections::HashMap;
use std::path::Path;

use super::stats_view::StatsView;
use crate::results::{Pipeline, Problem};

/// The errors and the skipped shaders of one run.
pub struct Omissions<'a> {
    /// The problems by their [`subject`] and variant. One archive can have very many.
    by_subject: HashMap<(&'a str, Option<&'a str>), Vec<&'a Problem>>,
    /// The first error about a folder or a list that could not be read, and so may have held any shader.
    unreadable_path: Option<&'a Problem>,
}

/// What a problem is about, by a name that is the same in any checkout: a shader's relative path, a target that did not
/// open, or the last component of a path that could not be read.
pub fn subject(problem: &Problem) -> &str {
    if let Some(relative_path) = &problem.relative_path {
        return relative_path;
    }
    let path = problem.path.as_deref().unwrap_or_default();
    if problem.target.is_some() {
        return path;
    }
    Path::new(path).file_name().and_then(|name| name.to_str()).unwrap_or(path)
}

impl<'a> Omissions<'a> {
    pub fn of(record: &'a StatsView) -> Self {
        let mut by_subject = HashMap::<_, Vec<&Problem>>::new();
        for problem in record.errors.iter().chain(&record.skipped) {
            by_subject
                .entry((subject(problem), problem.variant.as_deref()))
                .or_default()
                .push(problem);
        }
        let unreadable_path = record
            .errors
            .iter()
            .find(|error| error.relative_path.is_none() && error.target.is_none());
        Self { by_subject, unreadable_path }
    }

    fn about(&self, subject: &'a str, variant: Option<&'a str>) -> impl Iterator<Item = &'a Problem> {
        self.by_subject.get(&(subject, variant)).into_iter().flatten().copied()
    }

    /// The problem that explains why this run lacks a row of the other run. That is a problem with the row's shader, or
    /// else with its target, or else with a path that could not be read.
    ///
    /// `requested_target` is the name by which the row's target was asked for, such as `live`.
    pub fn explain_missing(&self, row: &'a Pipeline, requested_target: &'a str) -> Option<&'a Problem> {
        let concerns_row = |problem: &&Problem| {
            problem.entry.as_ref().is_none_or(|entry| *entry == row.entry)
                && problem.target.as_ref().is_none_or(|target| *target == row.target)
        };
        let path = row.relative_path.as_ref().unwrap_or(&row.name);
        let of_shader = self
            .about(path, row.variant.as_deref())
            .chain(self.about(path, None))
            .find(concerns_row);
        let of_target = || self.about(requested_target, None).find(|problem| problem.is_of_target());
        of_shader.or_else(of_target).or(self.unreadable_path)
    }

    /// Whether this run has a problem with the same shader as the other run's `error`. A problem with a whole file, or
    /// on every target, counts for each entry point and each target.
    pub fn covers(&self, error: &'a Problem) -> bool {
        let overlap = |left: &Option<String>, right: &Option<String>| {
            left.is_none() || right.is_none() || left == right
        };
        self.about(subject(error), error.variant.as_deref())
            .any(|own| overlap(&own.entry, &error.entry) && overlap(&own.target, &error.target))
    }
}
