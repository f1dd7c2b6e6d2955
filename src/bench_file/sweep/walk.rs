//! The combinations of some axes that the conditions allow.

use super::parameters::{Parameters, SweepAxis, WhereCondition};
use crate::Result;
use crate::search::Subspace;
use crate::toml_file::formula::{Formula, ParameterValues};

/// A few milliseconds' worth.
const STEPS_BETWEEN_ASKING: usize = 8192;

pub fn has_all(point: &ParameterValues, formula: &Formula) -> bool {
    formula.names().all(|name| point.contains_key(name))
}

/// The parameters that have one value.
pub fn constants(parameters: &Parameters) -> ParameterValues {
    let single = parameters.axes.iter().filter(|axis| axis.values.len() == 1);
    single
        .map(|axis| (axis.name.get_ref().clone(), axis.values[0].clone()))
        .collect()
}

/// How many combinations there are before any condition.
pub fn size(axes: &[&SweepAxis]) -> usize {
    axes.iter().fold(1, |size, axis| size.saturating_mul(axis.values.len()))
}

/// The value of each axis at its level.
pub fn point<'a>(axes: impl IntoIterator<Item = &'a &'a SweepAxis>, levels: &[u32]) -> ParameterValues {
    let value = |(axis, &level): (&&SweepAxis, &u32)| {
        (axis.name.get_ref().clone(), axis.values[level as usize].clone())
    };
    axes.into_iter().zip(levels).map(value).collect()
}

/// A walk through the combinations of some axes, which leaves a branch as soon as a rule fails on it.
pub struct CombinationWalk<'a> {
    part: Subspace,
    rules: Vec<CachedCondition<'a>>,
    steps: usize,
}

impl<'a> CombinationWalk<'a> {
    /// Through those that no condition on that arm rules out, given the values of a `case`. The caller has seen that
    /// their [`size`] fits in 32 bits.
    pub fn new(
        parameters: &'a Parameters,
        axes: &[&'a SweepAxis],
        arm: Option<usize>,
        case: &ParameterValues,
    ) -> Self {
        let number = |axis: &SweepAxis| parameters.axes.iter().position(|other| other.name == axis.name);
        let numbered = axes
            .iter()
            .map(|axis| (number(axis).unwrap_or_default(), axis.values.len() as u32));
        let mut fixed = constants(parameters);
        fixed.extend(case.clone());
        let conditions = parameters.conditions.iter().filter(|condition| condition.is_for(arm));
        let rules = conditions
            .filter_map(|condition| CachedCondition::new(parameters, condition, axes, &fixed))
            .collect();
        Self { part: Subspace { axes: numbered.collect(), codes: Vec::new() }, rules, steps: 0 }
    }

    pub fn first(mut self, most: usize) -> Subspace {
        _ = self.descend(&mut Vec::new(), most, &|_| Ok(()));
        self.part
    }

    /// `go_on` is asked now and then, with how many combinations have been passed, allowed or not.
    pub fn all(mut self, go_on: &dyn Fn(usize) -> Result<()>) -> Result<Subspace> {
        self.descend(&mut Vec::new(), usize::MAX, go_on)?;
        Ok(self.part)
    }

    fn descend(
        &mut self,
        levels: &mut Vec<u32>,
        most: usize,
        go_on: &dyn Fn(usize) -> Result<()>,
    ) -> Result<()> {
        self.steps += 1;
        if self.steps.is_multiple_of(STEPS_BETWEEN_ASKING) {
            let axes = self.part.axes.iter().enumerate();
            let level = |axis: usize| levels.get(axis).map_or(0, |&level| level as usize);
            go_on(axes.fold(0, |passed, (axis, &(_, length))| passed * length as usize + level(axis)))?;
        }
        let mut due = self.rules.iter_mut().filter(|rule| rule.depth == levels.len());
        if self.part.codes.len() >= most || !due.all(|rule| rule.allows(levels)) {
            return Ok(());
        }
        let Some(&(_, count)) = self.part.axes.get(levels.len()) else {
            self.part.codes.push(self.part.code(levels));
            return Ok(());
        };
        for level in 0..count {
            levels.push(level);
            self.descend(levels, most, go_on)?;
            levels.pop();
        }
        Ok(())
    }
}

/// A condition, which is worked out once for each combination of the axes that it uses.
struct CachedCondition<'a> {
    formula: &'a Formula,
    /// Those axes, each with its place in the walk, and how many levels must be known to have them all.
    axes: Vec<(usize, &'a SweepAxis)>,
    depth: usize,
    /// What it needs: those axes, and then what is fixed and what is computed.
    point: ParameterValues,
    computed: Vec<(&'a String, &'a Formula)>,
    answers: Vec<Option<bool>>,
}

impl<'a> CachedCondition<'a> {
    /// `None` if it uses an axis that is neither walked nor fixed.
    fn new(
        parameters: &'a Parameters,
        condition: &'a WhereCondition,
        axes: &[&'a SweepAxis],
        fixed: &ParameterValues,
    ) -> Option<Self> {
        let sources = parameters.sources(condition.names());
        let is_used = |axis: &SweepAxis| {
            sources.contains(axis.name.get_ref()) && !fixed.contains_key(axis.name.get_ref())
        };
        let (places, used): (Vec<_>, Vec<_>) =
            axes.iter().copied().enumerate().filter(|(_, axis)| is_used(axis)).unzip();
        if used.len() < parameters.axes.iter().filter(|axis| is_used(axis)).count() {
            return None;
        }
        let mut point = point(&used, &vec![0; used.len()]);
        point.extend(fixed.clone().into_iter().filter(|(name, _)| sources.contains(name)));
        let computed = parameters.computed.iter().map(|(name, formula)| (name.get_ref(), formula));
        let computed: Vec<_> = computed.filter(|(name, _)| sources.contains(*name)).collect();
        point.extend(computed.iter().map(|(name, _)| ((*name).clone(), 0.into())));
        let depth = places.last().map_or(0, |last| last + 1);
        // One that uses every axis so far is never asked the same thing twice.
        let answers = vec![None; if size(&used) < size(&axes[..depth]) { size(&used) } else { 0 }];
        let axes = places.into_iter().zip(used).collect();
        Some(Self { formula: &condition.formula, axes, depth, point, computed, answers })
    }

    fn allows(&mut self, levels: &[u32]) -> bool {
        let key = self
            .axes
            .iter()
            .fold(0, |key, &(place, axis)| key * axis.values.len() + levels[place] as usize);
        if let Some(&Some(answer)) = self.answers.get(key) {
            return answer;
        }
        // A formula that fails is reported when its combination is built.
        let answer = self.evaluate(levels).unwrap_or(true);
        self.answers.get_mut(key).into_iter().for_each(|known| *known = Some(answer));
        answer
    }

    fn evaluate(&mut self, levels: &[u32]) -> Result<bool, String> {
        for (index, &(place, axis)) in self.axes.iter().enumerate() {
            self.point[index] = axis.values[levels[place] as usize].clone();
        }
        for &(name, formula) in &self.computed {
            self.point[name] = formula.evaluate(&self.point)?.into();
        }
        Ok(self.formula.number(&self.point)?.real() != 0.0)
    }
}
