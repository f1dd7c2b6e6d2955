//! Expressions of parameters.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use minijinja::value::ValueKind;
use minijinja::{Environment, Expression};

use crate::data::Number;
use crate::plan::Case;
use crate::suggestion::suggest;

const LENGTH_LIMIT: usize = 500;

/// One value for each parameter.
pub type ParameterValues = IndexMap<String, toml::Value>;

static ARITHMETIC: LazyLock<Environment<'static>> = LazyLock::new(|| {
    let mut environment = Environment::empty();
    environment.add_function("ceil", f64::ceil);
    environment.add_function("floor", f64::floor);
    environment.add_function("sqrt", f64::sqrt);
    environment.add_function("log2", f64::log2);
    environment.add_function("min", f64::min);
    environment.add_function("max", f64::max);
    environment
});

pub struct Formula {
    pub text: String,
    compiled: Expression<'static, 'static>,
    /// Each as it is written, such as `n` or `tile.BM`.
    variables: BTreeSet<String>,
}

/// What a formula comes to.
pub enum FormulaValue {
    Number(Number),
    Truth(bool),
    Word(String),
}

impl Formula {
    /// Or else how to write one.
    pub fn parse(text: &str) -> Result<Self, String> {
        let compiled =
            (text.len() <= LENGTH_LIMIT).then(|| ARITHMETIC.compile_expression_owned(text.to_owned()));
        let compiled = compiled.and_then(Result::ok).ok_or_else(|| {
            format!(
                "\"{text:.60}\" is not an expression; use numbers, parameters, + - * / // % **, == != < <= > >=, \
                 and, or, not, and ceil, floor, min, max, sqrt, log2, in at most {LENGTH_LIMIT} characters"
            )
        })?;
        let variables = compiled.undeclared_variables(true).into_iter();
        let variables = variables.filter(|name| ARITHMETIC.globals().all(|(function, _)| function != name));
        Ok(Self { text: text.into(), variables: variables.collect(), compiled })
    }

    /// The parameters that it would use.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| root(variable))
    }

    /// Whether it takes a member of anything but a table, as the text `colour.rgb` does, and so is none after all.
    pub fn is_foreign(&self, point: &ParameterValues) -> bool {
        let mut owners = self.variables.iter().filter_map(|variable| Some(variable.split_once('.')?.0));
        owners.any(|owner| !point.get(owner).is_some_and(toml::Value::is_table))
    }

    /// Says what is wrong with the first variable that `point` lacks.
    pub fn check_names(&self, point: &ParameterValues) -> Result<(), String> {
        let Some(variable) = self.variables.iter().find(|variable| lookup(point, variable).is_none()) else {
            return Ok(());
        };
        Err(match (variable.split_once('.'), point.get(root(variable))) {
            (Some((name, member)), Some(value)) => {
                let members = value.as_table().into_iter().flat_map(|table| table.keys().map(String::as_str));
                format!("parameter `{name}` has no member `{member}`; {}", suggest(member, members))
            }
            _ => {
                let name = root(variable);
                format!("`{name}` is not under [params]; {}", suggest(name, point.keys().map(String::as_str)))
            }
        })
    }

    pub fn evaluate(&self, point: &ParameterValues) -> Result<FormulaValue, String> {
        self.check_names(point)?;
        let context = minijinja::Value::from_pairs(self.names().map(|name| (name, operand(&point[name]))));
        let text = &self.text;
        let value = self.compiled.eval(context).map_err(|error| {
            let why = error.detail().unwrap_or("invalid operation");
            self.misuse(point)
                .unwrap_or_else(|| format!("cannot work out \"{text}\": {why}; correct it"))
        })?;
        let answer = match value.kind() {
            ValueKind::Bool => Some(FormulaValue::Truth(value.is_true())),
            ValueKind::String => Some(FormulaValue::Word(value.to_string())),
            _ if value.is_integer() => {
                i128::try_from(value.clone()).ok().map(Number::Whole).map(FormulaValue::Number)
            }
            _ => f64::try_from(value.clone())
                .ok()
                .filter(|real| real.is_finite())
                .map(|real| FormulaValue::Number(real.into())),
        };
        answer.ok_or_else(|| self.no_number(point, &value.to_string()))
    }

    /// True is 1.
    pub fn number(&self, point: &ParameterValues) -> Result<Number, String> {
        match self.evaluate(point)? {
            FormulaValue::Number(number) => Ok(number),
            FormulaValue::Truth(truth) => Ok(Number::Whole(truth.into())),
            FormulaValue::Word(word) => Err(self.no_number(point, &word)),
        }
    }

    fn no_number(&self, point: &ParameterValues, result: &str) -> String {
        self.misuse(point)
            .unwrap_or_else(|| format!("\"{}\" comes to `{result:.60}`; make it a finite number", self.text))
    }

    /// Names a variable that is no number, as the likely cause of a failure.
    fn misuse(&self, point: &ParameterValues) -> Option<String> {
        self.variables.iter().find_map(|name| match lookup(point, name)? {
            word @ toml::Value::String(_) => Some(format!(
                "parameter `{name}` is the word {word}; give it a number, or under [params] make it one expression of other parameters, such as \"1 * n\""
            )),
            toml::Value::Table(table) => Some(format!("parameter `{name}` is a table; use a member, as in {name}.{}", table.keys().next()?)),
            _ => None,
        })
    }
}

impl From<FormulaValue> for toml::Value {
    fn from(answer: FormulaValue) -> Self {
        match answer {
            FormulaValue::Truth(truth) => truth.into(),
            FormulaValue::Word(word) => word.into(),
            // TOML's integers end at 63 bits, so a greater one stays text.
            FormulaValue::Number(number) => match number.whole() {
                Some(whole) => i64::try_from(whole).map_or_else(|_| whole.to_string().into(), Into::into),
                None => number.real().into(),
            },
        }
    }
}

fn root(variable: &str) -> &str {
    variable.split('.').next().unwrap_or_default()
}

/// The value of `n`, or of `tile.BM`.
pub fn lookup<'a>(point: &'a ParameterValues, variable: &str) -> Option<&'a toml::Value> {
    variable
        .split('.')
        .skip(1)
        .try_fold(point.get(root(variable))?, |value, member| value.get(member))
}

fn operand(value: &toml::Value) -> minijinja::Value {
    match value {
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(truth) => (*truth).into(),
        toml::Value::Table(table) => {
            minijinja::Value::from_pairs(table.iter().map(|(key, value)| (key.as_str(), operand(value))))
        }
        word => spell(word).parse::<i128>().map_or_else(|_| spell(word).into(), Into::into),
    }
}

/// Whether expressions can refer to a parameter of this name.
pub fn is_variable(name: &str) -> bool {
    Formula::parse(name).is_ok_and(|formula| formula.names().any(|own| own == name))
}

/// A parameter's value, with an expression of plain numbers such as `2 ** 20` worked out.
pub fn simplified(value: toml::Value) -> toml::Value {
    if let toml::Value::Table(table) = value {
        return toml::Value::Table(table.into_iter().map(|(key, value)| (key, simplified(value))).collect());
    }
    match value
        .as_str()
        .and_then(|text| Formula::parse(text).ok()?.evaluate(&ParameterValues::new()).ok())
    {
        Some(FormulaValue::Number(Number::Real(real))) => real.into(),
        Some(whole @ FormulaValue::Number(_)) => whole.into(),
        _ => value,
    }
}

/// A parameter's value as a shader, a file name or the command line would have it. A table goes by its `name`, or
/// else by its values, as `64x32`.
pub fn spell(value: &toml::Value) -> String {
    match value {
        toml::Value::String(word) => word.clone(),
        toml::Value::Table(table) => table
            .get("name")
            .map_or_else(|| table.values().map(spell).collect::<Vec<_>>().join("x"), spell),
        other => other.to_string(),
    }
}

/// A value as `--param` takes it, whether or not the file lists it.
pub fn argument(value: &toml::Value) -> String {
    if value.is_table() { value.to_string() } else { spell(value) }
}

/// A value as records have it.
pub fn to_json(value: &toml::Value) -> serde_json::Value {
    if value.is_table() { spell(value).into() } else { serde_json::json!(value) }
}

/// Values of parameters as records have them.
pub fn case_of(point: &ParameterValues) -> Case {
    point
        .iter()
        .fold(Case::default(), |case, (name, value)| case.with(name, to_json(value)))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_may_be_arithmetic() {
        let values = ["2 ** 10", "0.5", "vec4", "2 ** 63"].map(|text| simplified(text.into()));
        assert_eq!(values, [1024.into(), 0.5.into(), "vec4".into(), "9223372036854775808".into()]);
    }

    #[test]
    fn the_manuals_operators_all_work() {
        let point: ParameterValues =
            toml::from_str("n = 6\nkind = 'f16'\nfast = true\ntile = { BM = 64 }").unwrap();
        for (text, wanted) in [
            ("tile.BM % n == 4 and not (n > 6 or n != 6)", 1),
            ("1 < n <= 5", 0),
            ("kind == 'f16' and n in [4, 6]", 1),
            ("2 * n if fast else n", 12),
            ("0xFFFFFFFFFFFFFFFF - n", u64::MAX - 6),
        ] {
            assert_eq!(
                Formula::parse(text).unwrap().number(&point),
                Ok(Number::Whole(wanted.into())),
                "{text}"
            );
        }
    }
}
