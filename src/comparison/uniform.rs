//! Finds the figures that moved alike in every row of a target, as when a new driver counts registers in another way.

use indexmap::IndexMap;

use super::changes::ComparedFigure;
use super::statistics::ComparedStatistic;
use crate::results::UniformChange;

/// A figure in common units, or one of the driver's statistics by its id.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum FigureKey {
    Common(&'static str),
    Statistic(usize),
}

/// How one figure has moved in the rows so far.
struct Movement {
    name: String,
    /// For a statistic, the figure in common units that is made from it.
    source_of: Option<&'static str>,
    rows: usize,
    /// The new value less the old, while that is the same in every row.
    difference: Option<f64>,
    /// The old value, while that is the same in every row.
    old: Option<f64>,
}

/// Follows the figures of one target's rows.
#[derive(Default)]
pub struct UniformChanges {
    movements: IndexMap<FigureKey, Movement>,
    /// Whether something other than an edit may be the cause. If every module changed and the driver did not, then each
    /// row's change is its own, however alike they are.
    has_shared_cause: bool,
}

impl UniformChanges {
    /// Notes one row. `is_only_edited` says that its module changed, and its driver did not.
    pub fn observe(
        &mut self,
        figures: &[ComparedFigure],
        statistics: &[ComparedStatistic],
        is_only_edited: bool,
    ) {
        self.has_shared_cause |= !is_only_edited && !figures.is_empty();
        for ComparedStatistic { statistic, old, new, .. } in statistics {
            let key = FigureKey::Statistic(statistic.id);
            self.observe_one(key, &statistic.name, statistic.kind.figure, *old, *new);
        }
        for ComparedFigure { figure, .. } in figures {
            self.observe_one(FigureKey::Common(figure.name), figure.name, None, figure.old, figure.new);
        }
    }

    fn observe_one(
        &mut self,
        key: FigureKey,
        name: &str,
        source_of: Option<&'static str>,
        old: f64,
        new: f64,
    ) {
        let movement = self.movements.entry(key).or_insert_with(|| Movement {
            name: name.into(),
            source_of,
            rows: 0,
            difference: Some(new - old),
            old: Some(old),
        });
        movement.rows += 1;
        movement.difference = movement.difference.filter(|&difference| difference == new - old);
        movement.old = movement.old.filter(|&earlier| earlier == old);
    }

    /// The amount by which a figure moved in every row, if it did.
    fn difference(&self, movement: &Movement) -> Option<f64> {
        let is_uniform = |difference: &f64| *difference != 0.0 && movement.rows > 1 && self.has_shared_cause;
        movement.difference.filter(is_uniform)
    }

    fn is_uniform(&self, key: FigureKey) -> bool {
        self.movements
            .get(&key)
            .is_some_and(|movement| self.difference(movement).is_some())
    }

    /// Marks the figures of one row that moved alike in every row. Call this after all rows have been observed.
    pub fn mark(&self, figures: &mut [ComparedFigure], statistics: &mut [ComparedStatistic]) {
        for compared in figures {
            compared.is_uniform = self.is_uniform(FigureKey::Common(compared.figure.name));
        }
        for compared in statistics {
            compared.is_uniform = self.is_uniform(FigureKey::Statistic(compared.statistic.id));
        }
    }

    /// Lists the changes. One that shows in a statistic and in the figure made from it goes by the statistic's name.
    pub fn list(&self, target: &str) -> Vec<UniformChange> {
        let uniform = || self.movements.iter().filter(|(key, _)| self.is_uniform(**key));
        let mut changes = Vec::new();
        for (&key, movement) in uniform() {
            let is_repeat = uniform().any(|(_, other)| other.source_of.map(FigureKey::Common) == Some(key));
            if let Some(difference) = movement.difference.filter(|_| !is_repeat) {
                let name = movement.name.clone();
                changes.push(UniformChange { target: target.into(), name, difference, old: movement.old });
            }
        }
        changes
    }
}
