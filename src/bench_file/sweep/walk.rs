//! Lists the combinations of some axes that the `where` conditions allow. There may be millions, so this is a hot path.

use super::parameters::{Parameters, SweepAxis, WhereCondition};
use crate::Result;
use crate::search::Subspace;
use crate::toml_file::formula::{Formula, FormulaError, ParameterValues};

/// The steps of a walk between two reports of progress, which take a few milliseconds.
const STEPS_PER_REPORT: usize = 8192;

/// The number of combinations of these axes, before any condition prunes them.
pub fn combination_count(axes: &[&SweepAxis]) -> usize {
    axes.iter().fold(1, |count, axis| count.saturating_mul(axis.values.len()))
}

/// The value of each axis at its level.
pub fn values_at(axes: &[&SweepAxis], levels: &[u32]) -> ParameterValues {
    let mut params = ParameterValues::new();
    for (axis, &level) in axes.iter().zip(levels) {
        params.insert(axis.name().into(), axis.values[level as usize].clone());
    }
    params
}

/// A depth-first walk through the combinations of some axes. It prunes a branch as soon as a condition fails there.
pub struct CombinationWalk<'a> {
    /// The axes, and the allowed combinations found so far.
    allowed: Subspace,
    conditions: Vec<CachedCondition<'a>>,
    steps: usize,
}

impl<'a> CombinationWalk<'a> {
    /// A walk under the conditions that apply to `arm`, or with `None` to a whole case. `case` fixes the values of
    /// other axes. The caller must have checked that the axes' [`combination_count`] fits in 32 bits.
    pub fn new(
        parameters: &'a Parameters,
        axes: &[&'a SweepAxis],
        arm: Option<usize>,
        case: &ParameterValues,
    ) -> Self {
        let mut numbered_axes = Vec::new();
        for axis in axes {
            let number = parameters.axes.iter().position(|other| other.name() == axis.name());
            numbered_axes.push((number.unwrap_or_default(), axis.values.len() as u32));
        }

        let mut fixed = parameters.constants();
        fixed.extend(case.clone());
        let conditions = parameters
            .conditions
            .iter()
            .filter(|condition| condition.applies_to(arm))
            .filter_map(|condition| CachedCondition::new(parameters, condition, axes, &fixed))
            .collect();
        Self { allowed: Subspace { axes: numbered_axes, codes: Vec::new() }, conditions, steps: 0 }
    }

    /// The first `most` allowed combinations.
    pub fn first(mut self, most: usize) -> Subspace {
        // Only the callback can make a walk fail.
        _ = self.descend(&mut Vec::new(), most, &|_| Ok(()));
        self.allowed
    }

    /// All the allowed combinations. `on_progress` is called regularly with the number of combinations passed so
    /// far, allowed or not, and can stop the walk with an error.
    pub fn all(mut self, on_progress: &dyn Fn(usize) -> Result<()>) -> Result<Subspace> {
        self.descend(&mut Vec::new(), usize::MAX, on_progress)?;
        Ok(self.allowed)
    }

    /// Walks the combinations that start with `levels`, until there are `most` in all.
    fn descend(
        &mut self,
        levels: &mut Vec<u32>,
        most: usize,
        on_progress: &dyn Fn(usize) -> Result<()>,
    ) -> Result<()> {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_PER_REPORT) {
            on_progress(self.combinations_before(levels))?;
        }
        if self.allowed.codes.len() >= most {
            return Ok(());
        }
        for condition in &mut self.conditions {
            if condition.depth == levels.len() && !condition.allows(levels) {
                return Ok(());
            }
        }

        let Some(&(_, level_count)) = self.allowed.axes.get(levels.len()) else {
            self.allowed.codes.push(self.allowed.code(levels));
            return Ok(());
        };
        for level in 0..level_count {
            levels.push(level);
            self.descend(levels, most, on_progress)?;
            levels.pop();
        }
        Ok(())
    }

    /// The number of combinations that come before those that start with `levels`.
    fn combinations_before(&self, levels: &[u32]) -> usize {
        let mut count = 0;
        for (axis, &(_, level_count)) in self.allowed.axes.iter().enumerate() {
            let level = levels.get(axis).copied().unwrap_or(0);
            count = count * level_count as usize + level as usize;
        }
        count
    }
}

/// A condition that is evaluated only once for each combination of the axes that it uses.
struct CachedCondition<'a> {
    formula: &'a Formula,
    /// The walked axes that the condition uses, each with its index in the walk.
    axes: Vec<(usize, &'a SweepAxis)>,
    /// The number of levels that the walk must have chosen before all those axes have values.
    depth: usize,
    /// The inputs of the formula, which each evaluation updates in place. The used axes come first, in order, and
    /// then the fixed and the computed parameters.
    params: ParameterValues,
    /// The computed parameters that the condition needs, each after those that it uses.
    computed: Vec<(&'a String, &'a Formula)>,
    /// The known result for each combination of `axes`. Empty if no combination comes up twice.
    cache: Vec<Option<bool>>,
}

impl<'a> CachedCondition<'a> {
    /// `None` if the condition uses an axis that is neither walked nor fixed, and so cannot be decided in this walk.
    fn new(
        parameters: &'a Parameters,
        condition: &'a WhereCondition,
        walked: &[&'a SweepAxis],
        fixed: &ParameterValues,
    ) -> Option<Self> {
        let inputs = parameters.with_dependencies(condition.names());
        let is_varying_input =
            |axis: &SweepAxis| inputs.contains(axis.name()) && !fixed.contains_key(axis.name());
        let axes: Vec<(usize, &SweepAxis)> = walked
            .iter()
            .copied()
            .enumerate()
            .filter(|(_, axis)| is_varying_input(axis))
            .collect();
        if axes.len() < parameters.axes.iter().filter(|axis| is_varying_input(axis)).count() {
            return None;
        }

        let used: Vec<&SweepAxis> = axes.iter().map(|&(_, axis)| axis).collect();
        let mut params = values_at(&used, &vec![0; used.len()]);
        params.extend(fixed.clone().into_iter().filter(|(name, _)| inputs.contains(name)));
        let mut computed = Vec::new();
        for (name, formula) in &parameters.computed {
            let name = name.get_ref();
            if inputs.contains(name) {
                // The value is a placeholder until the first evaluation.
                params.insert(name.clone(), 0.into());
                computed.push((name, formula));
            }
        }

        let depth = axes.last().map_or(0, |(index, _)| index + 1);
        // A condition that uses every axis down to its depth is never asked the same thing twice.
        let distinct_queries = combination_count(&used);
        let has_repeats = distinct_queries < combination_count(&walked[..depth]);
        let cache = if has_repeats { vec![None; distinct_queries] } else { Vec::new() };
        Some(Self { formula: &condition.formula, axes, depth, params, computed, cache })
    }

    fn allows(&mut self, levels: &[u32]) -> bool {
        let mut key = 0;
        for &(index, axis) in &self.axes {
            key = key * axis.values.len() + levels[index] as usize;
        }
        if let Some(&Some(is_allowed)) = self.cache.get(key) {
            return is_allowed;
        }

        // A combination whose formula fails is kept, so that the failure is reported when it is built.
        let is_allowed = self.evaluate(levels).unwrap_or(true);
        if let Some(cached) = self.cache.get_mut(key) {
            *cached = Some(is_allowed);
        }
        is_allowed
    }

    fn evaluate(&mut self, levels: &[u32]) -> Result<bool, FormulaError> {
        for (param_index, &(walk_index, axis)) in self.axes.iter().enumerate() {
            self.params[param_index] = axis.values[levels[walk_index] as usize].clone();
        }
        for &(name, formula) in &self.computed {
            self.params[name] = formula.evaluate(&self.params)?.into();
        }
        Ok(self.formula.number(&self.params)?.real() != 0.0)
    }
}
