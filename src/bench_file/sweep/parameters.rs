//! What `[params]` and `--param` say: the axes, the parameters that are computed, and the conditions on them.

use std::collections::BTreeSet;

use crate::bench_file::schema::BenchToml;
use crate::suggestion::suggest;
use crate::toml_file::file::{SpannedName, SpannedValue, items};
use crate::toml_file::formula::{Formula, ParameterValues, is_variable, simplified, spell};
use crate::{Error, Result};

/// The most parameters that a file may have.
const PARAMETER_LIMIT: usize = 1000;

#[derive(Clone, Copy, Debug, PartialEq)]
pub enum ParameterRole {
    Cases,
    Arms,
    Unused,
}

pub struct SweepAxis {
    pub name: SpannedName,
    pub values: Vec<toml::Value>,
    /// What the file says that its values are.
    pub stated: Option<ParameterRole>,
    /// Whether its value is part of the names of the arms that it tunes.
    pub labelled: bool,
    /// The `--param` that gave its values.
    pub setting: Option<String>,
}

pub struct WhereCondition {
    pub place: SpannedValue,
    pub formula: Formula,
    /// The index of the only arm that it is for.
    pub arm: Option<usize>,
}

impl WhereCondition {
    /// Whether it bears on that arm of the file, or with `None` on a whole case.
    pub fn is_for(&self, arm: Option<usize>) -> bool {
        self.arm.is_none() || self.arm == arm
    }

    /// The parameters that it uses.
    pub fn names(&self) -> BTreeSet<String> {
        self.formula.names().map(String::from).collect()
    }
}

pub struct Parameters {
    pub axes: Vec<SweepAxis>,
    /// Each uses only axes and those before it.
    pub computed: Vec<(SpannedName, Formula)>,
    pub conditions: Vec<WhereCondition>,
    /// A value for every name, which tells only whether it is a table.
    pub sample: ParameterValues,
}

impl Parameters {
    pub fn new(file: &BenchToml, settings: &[String]) -> Result<Self> {
        let mut declared: Vec<_> = file.schema.params.iter().collect();
        if let Some((name, _)) = declared.get(PARAMETER_LIMIT) {
            return Err(file.error(name, format!("there are over {PARAMETER_LIMIT} parameters; use fewer")));
        }
        // Written after the parameters, as it reads best, `where` is one of them to TOML.
        let is_rule = |value: &SpannedValue| value.get_ref().as_str().is_some_and(|text| !is_variable(text));
        let below: Vec<_> = declared
            .extract_if(.., |(name, value)| name.get_ref() == "where" && items(value).iter().any(is_rule))
            .collect();
        let mut axes = declared
            .into_iter()
            .map(|(name, value)| axis(file, name, value))
            .collect::<Result<Vec<_>>>()?;
        let sample: ParameterValues = axes
            .iter()
            .map(|axis| (axis.name.get_ref().clone(), axis.values[0].clone()))
            .collect();
        let spelt = super::mentions::spelt_out(file);
        let formula = |axis: &SweepAxis| {
            let formula =
                Formula::parse(axis.values[0].as_str().filter(|_| !axis.labelled && axis.stated.is_none())?)
                    .ok()?;
            // A word that names a file or is a define's text stays a word, though a parameter be called the same.
            let is_word = formula.text == *axis.name.get_ref()
                || is_variable(&formula.text) && spelt.contains(axis.name.get_ref());
            let uses_others =
                formula.names().count() > 0 && formula.names().all(|name| sample.contains_key(name));
            (uses_others && !is_word && !formula.is_foreign(&sample)).then_some(formula)
        };
        for setting in settings {
            apply(file, &mut axes, setting)?;
        }
        let mut computed = Vec::new();
        axes.retain(|axis| {
            formula(axis)
                .map(|formula| computed.push((axis.name.clone(), formula)))
                .is_none()
        });

        let general = file
            .schema
            .conditions
            .iter()
            .chain(below.into_iter().map(|(_, list)| list))
            .map(|list| (None, list));
        let own = file
            .schema
            .arm
            .iter()
            .enumerate()
            .filter_map(|(index, arm)| Some((Some(index), arm.conditions.as_ref()?)));
        let lists = general
            .chain(own)
            .flat_map(|(arm, list)| items(list).into_iter().map(move |place| (arm, place)));
        let conditions = lists
            .map(|(arm, place)| condition(file, &sample, arm, place))
            .collect::<Result<_>>()?;
        Ok(Self { computed: in_order(file, computed, &sample)?, axes, conditions, sample })
    }

    /// These names, with all that they are computed from.
    pub fn sources(&self, mut names: BTreeSet<String>) -> BTreeSet<String> {
        for (name, formula) in self.computed.iter().rev() {
            if names.contains(name.get_ref()) {
                names.extend(formula.names().map(String::from));
            }
        }
        names
    }
}

fn axis(file: &BenchToml, name: &SpannedName, value: &SpannedValue) -> Result<SweepAxis> {
    let refuse = |problem: &str| Err(file.error(name, format!("parameter `{name}` {problem}")));
    if !is_variable(name.get_ref()) {
        return refuse("cannot be used in expressions; rename it with letters, digits and `_`");
    }
    let only = value
        .get_ref()
        .as_table()
        .filter(|table| table.len() == 1)
        .and_then(|table| table.iter().next());
    let (stated, list) = match only {
        Some((key, list)) if key == "cases" => (Some(ParameterRole::Cases), list),
        Some((key, list)) if key == "arms" => (Some(ParameterRole::Arms), list),
        _ => (None, value.get_ref()),
    };
    let values = list.as_array().cloned().unwrap_or_else(|| vec![list.clone()]);
    let values: Vec<_> = values.into_iter().map(simplified).collect();
    // An expression may have a comma, as in `min(a, b)`.
    let is_expression = stated.is_none() && list.as_str().is_some_and(|text| Formula::parse(text).is_ok());
    if let Some(problem) = problem_with(&values).filter(|_| !is_expression) {
        return refuse(problem);
    }
    Ok(SweepAxis { name: name.clone(), values, stated, labelled: list.is_array(), setting: None })
}

fn problem_with(values: &[toml::Value]) -> Option<&'static str> {
    let plain = |value: &toml::Value| match value {
        toml::Value::Integer(_) | toml::Value::Boolean(_) => true,
        toml::Value::Float(number) => number.is_finite(),
        toml::Value::String(text) => !text.is_empty() && !text.contains(','),
        _ => false,
    };
    let is_valid = |value: &toml::Value| {
        value
            .as_table()
            .map_or(plain(value), |table| !table.is_empty() && table.values().all(plain))
    };
    let keys =
        |value: &toml::Value| value.as_table().map(|table| table.keys().cloned().collect::<BTreeSet<_>>());
    if values.is_empty() || !values.iter().all(is_valid) {
        Some(
            "needs a number, a word or a table of them; a list of those; or { cases = [...] } or { arms = [...] }",
        )
    } else if values.iter().any(|value| keys(value) != keys(&values[0])) {
        Some("has tables that differ in their keys; give each the same")
    } else {
        (values.iter().map(spell).collect::<BTreeSet<_>>().len() < values.len())
            .then_some("lists a value twice; remove one")
    }
}

/// Applies one `--param NAME=A,B`.
fn apply(file: &BenchToml, axes: &mut [SweepAxis], setting: &str) -> Result<()> {
    let refuse = |problem: String| Error::Input(format!("--param {setting}: {problem}"));
    let (name, list) = setting
        .split_once('=')
        .ok_or_else(|| refuse("write it as NAME=VALUE,VALUE".into()))?;
    let name = name.trim();
    let known = suggest(name, axes.iter().map(|axis| axis.name.get_ref().as_str()));
    let axis = axes.iter_mut().find(|axis| axis.name.get_ref() == name);
    let axis =
        axis.ok_or_else(|| refuse(format!("{} has no parameter `{name}`; {known}", file.path.display())))?;
    let first = &axis.values[0];
    let listed = |text: &str| {
        axis.values
            .iter()
            .find(|value| value.is_table() && spell(value) == text)
            .cloned()
    };
    let value = |text: &str| listed(text).or(text.parse().ok()).unwrap_or_else(|| simplified(text.into()));
    let values: Vec<toml::Value> = match format!("[{list}]").parse() {
        Ok(toml::Value::Array(tables)) if list.contains('{') => tables,
        _ => list.split(',').map(str::trim).map(value).collect(),
    };
    if first.is_table() && !values.iter().all(toml::Value::is_table) {
        let labels = axis.values.iter().map(spell).collect::<Vec<_>>().join(", ");
        return Err(refuse(format!("choose among {labels}, or write a table like {first}")));
    }
    let is_word = |value: &toml::Value| value.as_str().is_some_and(|text| text.parse::<u64>().is_err());
    if let Some(odd) = values
        .iter()
        .find(|value| is_word(value) && !first.is_str() || value.is_table() && !first.is_table())
    {
        return Err(refuse(format!("{odd} is not a value like {first}; write it in full")));
    }
    if let Some(problem) = problem_with(&values) {
        return Err(refuse(format!("`{name}` {problem}")));
    }
    (axis.values, axis.labelled, axis.setting) = (values, true, Some(setting.into()));
    Ok(())
}

fn condition(
    file: &BenchToml,
    sample: &ParameterValues,
    arm: Option<usize>,
    place: SpannedValue,
) -> Result<WhereCondition> {
    let text = place
        .get_ref()
        .as_str()
        .ok_or_else(|| "give `where` a list of conditions in quotes".to_owned());
    let formula = text
        .and_then(Formula::parse)
        .and_then(|formula| formula.check_names(sample).map(|()| formula));
    Ok(WhereCondition { formula: formula.map_err(|problem| file.error(&place, problem))?, place, arm })
}

/// Each after those that it uses.
fn in_order(
    file: &BenchToml,
    mut waiting: Vec<(SpannedName, Formula)>,
    sample: &ParameterValues,
) -> Result<Vec<(SpannedName, Formula)>> {
    for (name, formula) in &waiting {
        formula.check_names(sample).map_err(|problem| file.error(name, problem))?;
    }
    let mut ordered = Vec::new();
    while let Some(first) = waiting.first().map(|(name, _)| name.clone()) {
        let unknown: BTreeSet<_> = waiting.iter().map(|(name, _)| name.get_ref().clone()).collect();
        let before = ordered.len();
        ordered.extend(
            waiting.extract_if(.., |(_, formula)| formula.names().all(|name| !unknown.contains(name))),
        );
        if ordered.len() == before {
            let circle = unknown.into_iter().collect::<Vec<_>>().join("`, `");
            return Err(file
                .error(&first, format!("the parameters `{circle}` wait on one another; give one a value")));
        }
    }
    Ok(ordered)
}
