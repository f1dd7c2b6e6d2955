//! The combinations of some axes that the conditions allow.

use super::parameters::{Axis, Parameters};
use crate::bench_file::formula::{Formula, Point};
use crate::bench_file::schema::File;
use crate::{Error, Result};

/// The most arms times cases in one run.
const PLAN_LIMIT: usize = 10_000;
/// The most combinations that are held against the conditions.
const SPACE_LIMIT: usize = 2_000_000;

pub fn has_all(point: &Point, formula: &Formula) -> bool {
    formula.names().all(|name| point.contains_key(name))
}

/// The parameters that have one value.
pub fn constants(parameters: &Parameters) -> Point {
    let single = parameters.axes.iter().filter(|axis| axis.values.len() == 1);
    single.map(|axis| (axis.name.get_ref().clone(), axis.values[0].clone())).collect()
}

/// Lists combinations, and leaves a branch as soon as a condition fails on it.
pub struct Walk<'a> {
    file: &'a File,
    parameters: &'a Parameters,
    /// How many more it may find, and may try.
    room: usize,
    space: usize,
}

impl<'a> Walk<'a> {
    pub fn new(file: &'a File, parameters: &'a Parameters) -> Self {
        Self { file, parameters, room: PLAN_LIMIT, space: SPACE_LIMIT }
    }

    /// Leaves room only for as many arms as can run in each of so many cases.
    pub fn share_among(&mut self, cases: usize) {
        self.room = PLAN_LIMIT / cases.max(1);
    }

    /// The last axis changes fastest.
    pub fn combinations(&mut self, axes: &[&Axis], arm: Option<usize>) -> Result<Vec<Point>> {
        let size = axes.iter().fold(1, |size: usize, axis| size.saturating_mul(axis.values.len()));
        self.space = self
            .space
            .checked_sub(size)
            .ok_or_else(|| self.too_large(&format!("{SPACE_LIMIT} combinations before `where`")))?;
        let mut found = Vec::new();
        self.descend(axes, 0, arm, &mut constants(self.parameters), 0, &mut found)?;
        Ok(found)
    }

    /// The first `settled` entries of `point` have passed every condition that they could be held against.
    fn descend(
        &mut self,
        axes: &[&Axis],
        depth: usize,
        arm: Option<usize>,
        point: &mut Point,
        settled: usize,
        found: &mut Vec<Point>,
    ) -> Result<()> {
        let is_new = |point: &Point, formula: &Formula| {
            has_all(point, formula)
                && (depth == 0 || formula.names().any(|name| point.get_index_of(name) >= Some(settled)))
        };
        for (name, formula) in &self.parameters.computed {
            if let Some(Ok(answer)) = is_new(point, formula).then(|| formula.evaluate(point)) {
                point.insert(name.get_ref().clone(), answer.into());
            }
        }
        let mut conditions =
            self.parameters.conditions.iter().filter(|one| one.is_for(arm) && is_new(point, &one.formula));
        if conditions.any(|one| one.formula.number(point).is_ok_and(|number| number.real() == 0.0)) {
            return Ok(());
        }
        let Some(axis) = axes.get(depth) else {
            self.room = self
                .room
                .checked_sub(1)
                .ok_or_else(|| self.too_large(&format!("{PLAN_LIMIT} arms times cases")))?;
            found.push(
                axes.iter()
                    .map(|axis| (axis.name.get_ref().clone(), point[axis.name.get_ref()].clone()))
                    .collect(),
            );
            return Ok(());
        };
        let settled = point.len();
        for value in &axis.values {
            point.truncate(settled);
            point.insert(axis.name.get_ref().clone(), value.clone());
            self.descend(axes, depth + 1, arm, point, settled, found)?;
        }
        Ok(())
    }

    fn too_large(&self, limit: &str) -> Error {
        Error::Input(format!(
            "{}: the sweep has more than the limit of {limit}; list fewer values",
            self.file.path.display()
        ))
    }
}
