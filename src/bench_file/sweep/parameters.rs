//! Reads `[params]`, `--param` and `where` into axes, computed parameters and conditions.

use std::collections::BTreeSet;

use super::mentions::{ParameterNames, pasted_names};
use super::overrides;
use super::values::check_values;
use crate::bench_file::schema::BenchToml;
use crate::suggestion::suggest;
use crate::toml_file::file::{SpannedName, SpannedValue, items, optional_items};
use crate::toml_file::formula::{Formula, ParameterValues, fold_constants, is_variable};
use crate::{Error, Result};

/// The most parameters that a file may have.
const PARAMETER_LIMIT: usize = 1000;

/// What the values of a parameter give.
#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterRole {
    /// Each value is a different job.
    Cases,
    /// Each value is a variant of the arms that use the parameter.
    Arms,
    /// Nothing uses the parameter, so it is not swept.
    Unused,
}

/// A parameter whose values are given, as opposed to computed. It has at least one value.
pub struct SweepAxis {
    /// The parameter's name, with its place in the file.
    pub key: SpannedName,
    pub values: Vec<toml::Value>,
    /// The role that the file states with `{ cases = [...] }` or `{ arms = [...] }`.
    pub stated_role: Option<ParameterRole>,
    /// Whether the value is part of the names of the variants. It is if the file gives a list, or `--param` sets it.
    pub is_labelled: bool,
    /// The `--param` that gave the values, if one did.
    pub setting: Option<String>,
}

impl SweepAxis {
    pub fn name(&self) -> &str {
        self.key.get_ref()
    }

    /// Level 0, if the axis has only one value.
    pub fn only_level(&self) -> Option<u32> {
        (self.values.len() == 1).then_some(0)
    }
}

/// One condition of a `where`. A combination for which it is false is dropped.
pub struct WhereCondition {
    pub place: SpannedValue,
    pub formula: Formula,
    /// The index of the arm whose `where` it is in. `None` for a condition of the whole file.
    pub arm: Option<usize>,
}

impl WhereCondition {
    /// Whether the condition applies to an arm of the file, or with `None` to a whole case.
    pub fn applies_to(&self, arm: Option<usize>) -> bool {
        self.arm.is_none() || self.arm == arm
    }

    /// The parameters that the condition mentions.
    pub fn names(&self) -> ParameterNames {
        self.formula.names().map(String::from).collect()
    }
}

/// All the parameters and conditions of a bench file.
pub struct Parameters {
    pub axes: Vec<SweepAxis>,
    /// The parameters that are expressions of others. Each uses only axes and the computed parameters before it.
    pub computed: Vec<(SpannedName, Formula)>,
    pub conditions: Vec<WhereCondition>,
    /// The first value in the file of every parameter. It serves only to tell which names and members exist.
    pub sample: ParameterValues,
}

impl Parameters {
    /// `settings` are the values of `--param`.
    pub fn new(file: &BenchToml, settings: &[String]) -> Result<Self> {
        if let Some((name, _)) = file.schema.params.get_index(PARAMETER_LIMIT) {
            return Err(file.error(name, format!("there are over {PARAMETER_LIMIT} parameters; use fewer")));
        }

        let mut declared = Vec::new();
        let mut file_conditions = optional_items(file.schema.conditions.as_ref());
        for (name, value) in &file.schema.params {
            if is_condition_list(name, value) {
                file_conditions.extend(items(value));
            } else {
                declared.push(read_axis(file, name, value)?);
            }
        }
        let sample: ParameterValues = declared
            .iter()
            .map(|axis| (axis.name().to_owned(), axis.values[0].clone()))
            .collect();
        for setting in settings {
            apply_setting(file, &mut declared, setting)?;
        }

        let pasted = pasted_names(file);
        let mut axes = Vec::new();
        let mut computed = Vec::new();
        for axis in declared {
            match computing_formula(&axis, &sample, &pasted) {
                Some(formula) => computed.push((axis.key, formula)),
                None => axes.push(axis),
            }
        }

        let mut conditions = Vec::new();
        for place in file_conditions {
            conditions.push(read_condition(file, &sample, None, place)?);
        }
        for (index, arm) in file.schema.arm.iter().enumerate() {
            for place in optional_items(arm.conditions.as_ref()) {
                conditions.push(read_condition(file, &sample, Some(index), place)?);
            }
        }

        let computed = sort_by_dependency(file, computed, &sample)?;
        Ok(Self { axes, computed, conditions, sample })
    }

    /// The parameters that have only one value.
    pub fn constants(&self) -> ParameterValues {
        let single = self.axes.iter().filter(|axis| axis.values.len() == 1);
        single.map(|axis| (axis.name().to_owned(), axis.values[0].clone())).collect()
    }

    /// These names, together with every parameter that they are computed from, directly or not.
    pub fn with_dependencies(&self, mut names: ParameterNames) -> ParameterNames {
        for (name, formula) in self.computed.iter().rev() {
            if names.contains(name.get_ref()) {
                names.extend(formula.names().map(String::from));
            }
        }
        names
    }
}

/// Whether an entry of `[params]` is really the file's `where`. That key reads best after the parameters, where TOML
/// takes it as one of them.
fn is_condition_list(name: &SpannedName, value: &SpannedValue) -> bool {
    let is_condition = |item: &SpannedValue| item.get_ref().as_str().is_some_and(|text| !is_variable(text));
    name.get_ref() == "where" && items(value).iter().any(is_condition)
}

/// Reads one entry of `[params]`. A computed parameter comes out as an axis whose one value is its expression.
fn read_axis(file: &BenchToml, name: &SpannedName, value: &SpannedValue) -> Result<SweepAxis> {
    if !is_variable(name.get_ref()) {
        let problem = "cannot be used in expressions; rename it with letters, digits and `_`";
        return Err(file.error(name, format!("parameter `{name}` {problem}")));
    }

    let only_entry = match value.get_ref() {
        toml::Value::Table(table) if table.len() == 1 => table.iter().next(),
        _ => None,
    };
    let (stated_role, given) = match only_entry {
        Some((key, given)) if key == "cases" => (Some(ParameterRole::Cases), given),
        Some((key, given)) if key == "arms" => (Some(ParameterRole::Arms), given),
        _ => (None, value.get_ref()),
    };
    let values: Vec<toml::Value> = match given {
        toml::Value::Array(list) => list.iter().cloned().map(fold_constants).collect(),
        single => vec![fold_constants(single.clone())],
    };

    // Unlike a word, an expression may have a comma, as in `min(a, b)`.
    let is_expression =
        stated_role.is_none() && given.as_str().is_some_and(|text| Formula::parse(text).is_ok());
    if !is_expression {
        check_values(&values).map_err(|problem| file.error(name, format!("parameter `{name}` {problem}")))?;
    }
    Ok(SweepAxis { key: name.clone(), values, stated_role, is_labelled: given.is_array(), setting: None })
}

/// The formula of a parameter whose one value is an expression of other parameters. `pasted` are the names whose
/// values go into a path or a define as text.
fn computing_formula(axis: &SweepAxis, sample: &ParameterValues, pasted: &ParameterNames) -> Option<Formula> {
    if axis.is_labelled || axis.stated_role.is_some() {
        return None;
    }
    let formula = Formula::parse(axis.values[0].as_str()?).ok()?;

    // Take `kind = "half"`, with the shader "{kind}.wgsl". The value stays the word `half`, even if there is also a
    // parameter of that name.
    let is_pasted_word = is_variable(&formula.text) && pasted.contains(axis.name());
    let is_word = is_pasted_word || formula.text == axis.name();
    let uses_others =
        formula.names().next().is_some() && formula.names().all(|name| sample.contains_key(name));
    let is_computed = uses_others && !is_word && !formula.has_member_of_non_table(sample);
    is_computed.then_some(formula)
}

/// Applies one `--param NAME=A,B` to the axis that it names.
fn apply_setting(file: &BenchToml, axes: &mut [SweepAxis], setting: &str) -> Result<()> {
    let refuse = |problem: &dyn std::fmt::Display| Error::Input(format!("--param {setting}: {problem}"));
    let Some((name, list)) = setting.split_once('=') else {
        return Err(refuse(&"write it as NAME=VALUE,VALUE"));
    };
    let name = name.trim();
    let Some(axis) = axes.iter_mut().find(|axis| axis.name() == name) else {
        let suggestion = suggest(name, axes.iter().map(SweepAxis::name));
        return Err(refuse(&format!("{} has no parameter `{name}`; {suggestion}", file.path.display())));
    };

    axis.values = overrides::parse_values(name, list, &axis.values).map_err(|problem| refuse(&problem))?;
    axis.is_labelled = true;
    axis.setting = Some(setting.into());
    Ok(())
}

fn read_condition(
    file: &BenchToml,
    sample: &ParameterValues,
    arm: Option<usize>,
    place: SpannedValue,
) -> Result<WhereCondition> {
    let Some(text) = place.get_ref().as_str() else {
        return Err(file.error(&place, "give `where` a list of conditions in quotes"));
    };
    let formula = Formula::parse(text).map_err(|problem| file.error(&place, problem))?;
    formula.check_names(sample).map_err(|problem| file.error(&place, problem))?;
    Ok(WhereCondition { place, formula, arm })
}

/// Orders computed parameters so that each comes after those that it uses, and refuses a cycle.
fn sort_by_dependency(
    file: &BenchToml,
    mut pending: Vec<(SpannedName, Formula)>,
    sample: &ParameterValues,
) -> Result<Vec<(SpannedName, Formula)>> {
    for (name, formula) in &pending {
        formula.check_names(sample).map_err(|problem| file.error(name, problem))?;
    }

    let mut sorted = Vec::new();
    while !pending.is_empty() {
        let pending_names: BTreeSet<String> =
            pending.iter().map(|(name, _)| name.get_ref().clone()).collect();
        let is_ready = |formula: &Formula| formula.names().all(|name| !pending_names.contains(name));
        let ready: Vec<_> = pending.extract_if(.., |(_, formula)| is_ready(formula)).collect();
        if ready.is_empty() {
            let (first, _) = &pending[0];
            let names: Vec<String> = pending_names.into_iter().collect();
            let problem =
                format!("the parameters `{}` wait on one another; give one a value", names.join("`, `"));
            return Err(file.error(first, problem));
        }
        sorted.extend(ready);
    }
    Ok(sorted)
}
