//! Expressions of parameters, such as `ceil(n / tile.BM)`, and the forms in which a parameter's value is written.
//!
//! `minijinja` parses and evaluates the expressions.

use std::collections::BTreeSet;
use std::sync::LazyLock;

use indexmap::IndexMap;
use minijinja::value::ValueKind;
use minijinja::{Environment, Expression};

use crate::data::Number;
use crate::plan::Case;
use crate::suggestion::suggest;

/// The longest expression, in bytes.
const LENGTH_LIMIT: usize = 500;

/// One value for each parameter, by name.
pub type ParameterValues = IndexMap<String, toml::Value>;

/// The functions that an expression may call.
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

/// Why an expression cannot be parsed or evaluated.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum FormulaError {
    #[error(
        "\"{text:.60}\" is not an expression; use numbers, parameters, + - * / // % **, == != < <= > >=, \
         and, or, not, and ceil, floor, min, max, sqrt, log2, in at most {LENGTH_LIMIT} characters"
    )]
    Syntax { text: String },
    #[error("`{name}` is not under [params]; {}", suggest(name, known.iter().map(String::as_str)))]
    UnknownParameter { name: String, known: Vec<String> },
    #[error(
        "parameter `{name}` has no member `{member}`; {}",
        suggest(member, known.iter().map(String::as_str))
    )]
    UnknownMember { name: String, member: String, known: Vec<String> },
    #[error(
        "parameter `{name}` is the word {word}; give it a number, or under [params] make it one expression of \
         other parameters, such as \"1 * n\""
    )]
    WordAsNumber { name: String, word: toml::Value },
    #[error("parameter `{name}` is a table; use a member, as in {name}.{first_member}")]
    TableAsNumber { name: String, first_member: String },
    /// `detail` is the evaluator's own wording.
    #[error("cannot work out \"{text}\": {detail}; correct it")]
    Evaluation { text: String, detail: String },
    #[error("\"{text}\" comes to `{result:.60}`; make it a finite number")]
    NotFinite { text: String, result: String },
}

/// A parsed expression.
pub struct Formula {
    pub text: String,
    compiled: Expression<'static, 'static>,
    /// The variables that the expression reads, as they are written: `n`, or `tile.BM`.
    variables: BTreeSet<String>,
}

/// The result of evaluating a [`Formula`].
pub enum FormulaValue {
    Number(Number),
    Bool(bool),
    Word(String),
}

impl Formula {
    pub fn parse(text: &str) -> Result<Self, FormulaError> {
        let syntax_error = || FormulaError::Syntax { text: text.into() };
        if text.len() > LENGTH_LIMIT {
            return Err(syntax_error());
        }
        let compiled = ARITHMETIC
            .compile_expression_owned(text.to_owned())
            .map_err(|_| syntax_error())?;

        let is_function = |name: &str| ARITHMETIC.globals().any(|(function, _)| function == name);
        let undeclared = compiled.undeclared_variables(true);
        let variables = undeclared.into_iter().filter(|name| !is_function(name)).collect();
        Ok(Self { text: text.into(), variables, compiled })
    }

    /// The names of the parameters that the expression reads. For `tile.BM`, the name is `tile`.
    pub fn names(&self) -> impl Iterator<Item = &str> {
        self.variables.iter().map(|variable| parameter_of(variable))
    }

    /// Whether the expression reads a member of something that is not a table among `params`. Such text, like the
    /// define `colour.rgb`, is shader code that only looks like an expression.
    pub fn has_member_of_non_table(&self, params: &ParameterValues) -> bool {
        let mut member_accesses = self.variables.iter().filter_map(|variable| variable.split_once('.'));
        member_accesses.any(|(owner, _)| !params.get(owner).is_some_and(toml::Value::is_table))
    }

    /// Checks that `params` has every variable that the expression reads.
    pub fn check_names(&self, params: &ParameterValues) -> Result<(), FormulaError> {
        let Some(missing) = self.variables.iter().find(|variable| lookup(params, variable).is_none()) else {
            return Ok(());
        };
        if let Some((name, member)) = missing.split_once('.')
            && let Some(value) = params.get(name)
        {
            let known = value
                .as_table()
                .map(|table| table.keys().cloned().collect())
                .unwrap_or_default();
            return Err(FormulaError::UnknownMember { name: name.into(), member: member.into(), known });
        }
        let known = params.keys().cloned().collect();
        Err(FormulaError::UnknownParameter { name: parameter_of(missing).into(), known })
    }

    pub fn evaluate(&self, params: &ParameterValues) -> Result<FormulaValue, FormulaError> {
        self.check_names(params)?;
        let context =
            minijinja::Value::from_pairs(self.names().map(|name| (name, to_operand(&params[name]))));
        let value = self.compiled.eval(context).map_err(|error| {
            self.find_non_number(params).unwrap_or_else(|| FormulaError::Evaluation {
                text: self.text.clone(),
                detail: error.detail().unwrap_or("invalid operation").into(),
            })
        })?;

        let number = match value.kind() {
            ValueKind::Bool => return Ok(FormulaValue::Bool(value.is_true())),
            ValueKind::String => return Ok(FormulaValue::Word(value.to_string())),
            _ if value.is_integer() => i128::try_from(value.clone()).ok().map(Number::Whole),
            _ => f64::try_from(value.clone())
                .ok()
                .filter(|real| real.is_finite())
                .map(Number::Real),
        };
        match number {
            Some(number) => Ok(FormulaValue::Number(number)),
            None => Err(self.not_a_number(params, value.to_string())),
        }
    }

    /// Evaluates the expression to a number. True counts as 1, and false as 0.
    pub fn number(&self, params: &ParameterValues) -> Result<Number, FormulaError> {
        match self.evaluate(params)? {
            FormulaValue::Number(number) => Ok(number),
            FormulaValue::Bool(is_true) => Ok(Number::Whole(is_true.into())),
            FormulaValue::Word(word) => Err(self.not_a_number(params, word)),
        }
    }

    /// The error for a `result` that is not a finite number.
    fn not_a_number(&self, params: &ParameterValues, result: String) -> FormulaError {
        self.find_non_number(params)
            .unwrap_or_else(|| FormulaError::NotFinite { text: self.text.clone(), result })
    }

    /// An error about the first variable that is a word or a table, which is the likely cause of a failure.
    fn find_non_number(&self, params: &ParameterValues) -> Option<FormulaError> {
        self.variables.iter().find_map(|name| match lookup(params, name)? {
            word @ toml::Value::String(_) => {
                Some(FormulaError::WordAsNumber { name: name.clone(), word: word.clone() })
            }
            toml::Value::Table(table) => {
                let first_member = table.keys().next()?.clone();
                Some(FormulaError::TableAsNumber { name: name.clone(), first_member })
            }
            _ => None,
        })
    }
}

impl From<FormulaValue> for toml::Value {
    fn from(value: FormulaValue) -> Self {
        match value {
            FormulaValue::Bool(is_true) => is_true.into(),
            FormulaValue::Word(word) => word.into(),
            FormulaValue::Number(number) => {
                let Some(whole) = number.whole() else { return number.real().into() };
                match i64::try_from(whole) {
                    Ok(integer) => integer.into(),
                    // TOML's integers are i64, so a larger integer is kept as text.
                    Err(_) => whole.to_string().into(),
                }
            }
        }
    }
}

/// The parameter that a variable belongs to: `tile` for `tile.BM`.
pub fn parameter_of(variable: &str) -> &str {
    variable.split('.').next().unwrap_or_default()
}

/// The value of a variable such as `n` or `tile.BM`.
pub fn lookup<'a>(params: &'a ParameterValues, variable: &str) -> Option<&'a toml::Value> {
    let mut value = params.get(parameter_of(variable))?;
    for member in variable.split('.').skip(1) {
        value = value.get(member)?;
    }
    Some(value)
}

/// Converts a parameter's value for the evaluator.
fn to_operand(value: &toml::Value) -> minijinja::Value {
    match value {
        toml::Value::Integer(number) => (*number).into(),
        toml::Value::Float(number) => (*number).into(),
        toml::Value::Boolean(is_true) => (*is_true).into(),
        toml::Value::Table(table) => {
            minijinja::Value::from_pairs(table.iter().map(|(key, value)| (key.as_str(), to_operand(value))))
        }
        other => {
            // The text may be an integer that is too large for TOML.
            let text = value_label(other);
            match text.parse::<i128>() {
                Ok(integer) => integer.into(),
                Err(_) => text.into(),
            }
        }
    }
}

/// Whether expressions can refer to a parameter of this name.
pub fn is_variable(name: &str) -> bool {
    Formula::parse(name).is_ok_and(|formula| formula.names().any(|used| used == name))
}

/// Replaces an expression of plain numbers, such as `2 ** 20`, by its value. Members of a table are replaced too.
pub fn fold_constants(value: toml::Value) -> toml::Value {
    if let toml::Value::Table(table) = value {
        return toml::Value::Table(
            table.into_iter().map(|(key, value)| (key, fold_constants(value))).collect(),
        );
    }
    let Some(Ok(formula)) = value.as_str().map(Formula::parse) else { return value };
    match formula.evaluate(&ParameterValues::new()) {
        Ok(FormulaValue::Number(Number::Real(real))) => real.into(),
        Ok(whole @ FormulaValue::Number(_)) => whole.into(),
        _ => value,
    }
}

/// A parameter's value as it is written in a define, a file name or an arm's name. A table is written as its
/// `name`, or else as its values, as in `64x32`.
pub fn value_label(value: &toml::Value) -> String {
    match value {
        toml::Value::String(word) => word.clone(),
        toml::Value::Table(table) => {
            if let Some(name) = table.get("name") {
                return value_label(name);
            }
            let members: Vec<String> = table.values().map(value_label).collect();
            members.join("x")
        }
        other => other.to_string(),
    }
}

/// A parameter's value as an argument of `--param`. A table is written out in full, so that the argument works
/// whether or not the file lists that table.
pub fn value_argument(value: &toml::Value) -> String {
    if value.is_table() { value.to_string() } else { value_label(value) }
}

/// A parameter's value as it is stored in a record of results.
pub fn to_json(value: &toml::Value) -> serde_json::Value {
    if value.is_table() { value_label(value).into() } else { serde_json::json!(value) }
}

/// The parameters' values as they are stored in a record of results.
pub fn case_of(params: &ParameterValues) -> Case {
    let mut case = Case::default();
    for (name, value) in params {
        case = case.with(name, to_json(value));
    }
    case
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn parameters_may_be_arithmetic() {
        let values = ["2 ** 10", "0.5", "vec4", "2 ** 63"].map(|text| fold_constants(text.into()));
        assert_eq!(values, [1024.into(), 0.5.into(), "vec4".into(), "9223372036854775808".into()]);
    }

    #[test]
    fn the_manuals_operators_all_work() {
        let params: ParameterValues =
            toml::from_str("n = 6\nkind = 'f16'\nfast = true\ntile = { BM = 64 }").unwrap();
        for (text, wanted) in [
            ("tile.BM % n == 4 and not (n > 6 or n != 6)", 1),
            ("1 < n <= 5", 0),
            ("kind == 'f16' and n in [4, 6]", 1),
            ("2 * n if fast else n", 12),
            ("0xFFFFFFFFFFFFFFFF - n", u64::MAX - 6),
        ] {
            assert_eq!(
                Formula::parse(text).unwrap().number(&params),
                Ok(Number::Whole(wanted.into())),
                "{text}"
            );
        }
    }
}
