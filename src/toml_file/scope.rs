//! Evaluates a file's values, such as sizes, defines and paths, for one combination of its parameters.

use std::fmt::Display;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use toml::Spanned;

use super::file::{SpannedValue, TomlFile, leaves};
use super::formula::{Formula, FormulaValue, ParameterValues, lookup, value_label};
use crate::data::Number;
use crate::{Error, Result};

/// The problem of a list or table where one value is needed.
const ONE_VALUE: &str = "give one value here; to sweep several, name a parameter";

/// The name in each `{name}` of a path.
pub fn placeholders(path: &str) -> impl Iterator<Item = &str> {
    let after_braces = path.split('{').skip(1);
    after_braces.filter_map(|rest| rest.split_once('}')).map(|(name, _)| name)
}

/// A file together with a value for each of its parameters. Its methods evaluate the file's values, and their
/// errors quote the file's lines.
pub struct ParameterScope<'a, S> {
    pub file: &'a TomlFile<S>,
    pub params: &'a ParameterValues,
}

impl<S> Clone for ParameterScope<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for ParameterScope<'_, S> {}

impl<S> ParameterScope<'_, S> {
    /// An error for a mistake in the file, whatever the parameters are.
    pub fn error<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.file.error(place, problem)
    }

    /// An error that other values of the parameters might not give, so that a sweep can skip this combination.
    pub fn misfit<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.file.misfit(place, problem)
    }

    /// Evaluates every number in a value, however deeply it is nested in lists and tables.
    pub fn exact_numbers(&self, value: &SpannedValue) -> Result<Vec<Number>> {
        leaves(value.get_ref())
            .into_iter()
            .map(|leaf| self.evaluate_number(value, leaf))
            .collect()
    }

    /// Like [`Self::exact_numbers`], but rounded to f64.
    pub fn numbers(&self, value: &SpannedValue) -> Result<Vec<f64>> {
        Ok(self.exact_numbers(value)?.into_iter().map(Number::real).collect())
    }

    /// Evaluates a value that must be one number.
    pub fn number(&self, value: &SpannedValue) -> Result<f64> {
        self.evaluate_number(value, value.get_ref()).map(Number::real)
    }

    /// Evaluates every number in a value. Each must be an integer of at least `least`. Very large ones saturate.
    pub fn integers(&self, value: &SpannedValue, least: i64) -> Result<Vec<i64>> {
        let numbers = self.numbers(value)?;
        let mut integers = Vec::new();
        for (leaf, number) in leaves(value.get_ref()).into_iter().zip(numbers) {
            let refuse = |remedy: &str| {
                let inputs = self.describe_inputs(leaf);
                self.misfit(value, format!("{leaf} comes to {number}{inputs}; {remedy}"))
            };
            if number.fract() != 0.0 {
                return Err(refuse("a whole number is needed, so round it with ceil() or floor()"));
            }
            if number < least as f64 {
                return Err(refuse(&format!("make it at least {least}")));
            }
            integers.push(number as i64);
        }
        Ok(integers)
    }

    /// The parameters that an expression reads, for a message: `, with n = 1000`.
    fn describe_inputs(&self, expression: &toml::Value) -> String {
        let mut text = String::new();
        let Ok(formula) = Formula::parse(expression.as_str().unwrap_or_default()) else { return text };
        for (name, value) in self.params {
            if formula.names().any(|used| used == name) {
                text += &format!(", with {name} = {value}");
            }
        }
        text
    }

    /// Like [`Self::integers`], for sizes and counts.
    pub fn u64_list(&self, value: &SpannedValue, least: u32) -> Result<Vec<u64>> {
        let integers = self.integers(value, least.into())?;
        Ok(integers.into_iter().map(i64::unsigned_abs).collect())
    }

    /// Evaluates a value that must be one integer of at least `least`.
    pub fn u64_at_least(&self, value: &SpannedValue, least: u32) -> Result<u64> {
        // This refuses a list or a table.
        self.number(value)?;
        Ok(self.u64_list(value, least)?[0])
    }

    /// Like [`Self::u64_at_least`], for a number that Vulkan takes in 32 bits.
    pub fn u32_at_least(&self, value: &SpannedValue, least: u32) -> Result<u32> {
        let integer = self.u64_at_least(value, least)?;
        u32::try_from(integer).map_err(|_| {
            self.misfit(value, format!("{integer} does not fit in 32 bits; use a smaller number"))
        })
    }

    /// Evaluates a value that must be true or false, or 1 or 0.
    pub fn boolean(&self, value: &SpannedValue) -> Result<bool> {
        match self.number(value) {
            Ok(number @ (0.0 | 1.0)) => Ok(number == 1.0),
            _ => Err(self.error(value, "give true or false, or a parameter that is one of them")),
        }
    }

    /// Deserializes a value as a `T`. This is for keys that take several forms, which the schema leaves
    /// untyped.
    pub fn deserialize<T: DeserializeOwned>(&self, value: &SpannedValue) -> Result<T> {
        value
            .get_ref()
            .clone()
            .try_into()
            .map_err(|error: toml::de::Error| self.error(value, error.message()))
    }

    /// The text of a define or constant. Text that is not an expression of parameters stays as it is.
    pub fn text(&self, value: &SpannedValue) -> Result<String> {
        let text = match value.get_ref() {
            toml::Value::String(text) => text,
            toml::Value::Array(_) | toml::Value::Table(_) => {
                return Err(self.error(value, ONE_VALUE));
            }
            scalar => return Ok(scalar.to_string()),
        };
        if let Some(parameter) = lookup(self.params, text.trim()) {
            return Ok(value_label(parameter));
        }

        let Ok(formula) = Formula::parse(text) else { return Ok(text.clone()) };
        let uses_parameters = formula.names().any(|name| self.params.contains_key(name));
        if !uses_parameters || formula.has_member_of_non_table(self.params) {
            return Ok(text.clone());
        }
        if let Ok(FormulaValue::Word(word)) = formula.evaluate(self.params) {
            return Ok(word);
        }
        Ok(self.evaluate_number(value, value.get_ref())?.to_string())
    }

    /// Resolves a path relative to the file, with each `{name}` replaced by the value of that parameter.
    pub fn path(&self, value: &SpannedValue) -> Result<PathBuf> {
        let Some(template) = value.get_ref().as_str() else {
            return Err(self.error(value, "give a file name in quotes"));
        };
        Ok(self.file.resolve(&self.fill_placeholders(template)))
    }

    /// Evaluates a value that names something, such as a compiler. The name of a parameter stands for that
    /// parameter's value, and so does each `{name}` in any other text.
    pub fn word(&self, value: &SpannedValue) -> Result<String> {
        match value.get_ref() {
            toml::Value::String(text) => {
                Ok(lookup(self.params, text).map_or_else(|| self.fill_placeholders(text), value_label))
            }
            toml::Value::Array(_) => Err(self.error(value, ONE_VALUE)),
            _ => Err(self.error(value, "give a name in quotes")),
        }
    }

    /// The text with each `{name}` replaced by the value of that parameter.
    fn fill_placeholders(&self, template: &str) -> String {
        let mut text = template.to_owned();
        for name in placeholders(template) {
            if let Some(parameter) = lookup(self.params, name) {
                text = text.replace(&format!("{{{name}}}"), &value_label(parameter));
            }
        }
        text
    }

    /// Evaluates `leaf`, which is a part of the value at `place`.
    fn evaluate_number(&self, place: &SpannedValue, leaf: &toml::Value) -> Result<Number> {
        let text = match leaf {
            toml::Value::Integer(number) => return Ok(Number::Whole((*number).into())),
            toml::Value::Float(number) => return Ok(Number::Real(*number)),
            toml::Value::Boolean(is_true) => return Ok(Number::Whole((*is_true).into())),
            toml::Value::String(text) => text,
            _ => {
                let problem =
                    format!("found this {}, but a number or an expression is needed", leaf.type_str());
                return Err(self.error(place, problem));
            }
        };
        // Bad syntax or an unknown name is a mistake, but a failure to evaluate may depend on the parameters.
        let formula = Formula::parse(text).map_err(|problem| self.error(place, problem))?;
        formula.check_names(self.params).map_err(|problem| self.error(place, problem))?;
        formula.number(self.params).map_err(|problem| self.misfit(place, problem))
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    fn with_scope<T>(
        n: i64,
        text: &str,
        ask: impl Fn(ParameterScope<toml::Table>, &SpannedValue) -> Result<T>,
    ) -> Result<T> {
        let file = TomlFile::parse("f.toml".as_ref(), String::new()).unwrap();
        let params = ParameterValues::from([("n".into(), n.into()), ("kind".into(), "float".into())]);
        ask(ParameterScope { file: &file, params: &params }, &Spanned::new(0..0, text.into()))
    }

    #[test]
    fn sizes_are_never_rounded_silently() {
        let whole = |text| with_scope(1000, text, |scope, value| scope.u64_at_least(value, 1));
        assert_eq!(
            ["ceil(n / 256)", "n // 256", "min(n, 2 ** 4)"].map(|text| whole(text).unwrap()),
            [4, 3, 16]
        );
        for (text, problem) in [
            ("n / 256", "3.90625, with n = 1000"),
            ("n - n", "at least 1"),
            ("n / 0", "n / 0"),
            ("m", "`m` is not under [params]"),
            ("kind", "is the word \"float\""),
            ("n +", "not an expression"),
        ] {
            let error = whole(text).unwrap_err().to_string();
            assert!(error.contains(problem), "{error}");
        }
    }

    #[test]
    fn defines_are_computed_only_from_parameters() {
        let text = |text| with_scope(8, text, |scope, value| scope.text(value)).unwrap();
        assert_eq!(
            ["n * n / 2", "kind", "vec4", "1.0", "a + b"].map(text),
            ["32", "float", "vec4", "1.0", "a + b"]
        );
    }

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn ceil_is_division_rounded_up(n in 1..1u64 << 40, d in 1..5000u64) {
            let groups = with_scope(n as i64, &format!("ceil(n / {d})"), |scope, value| scope.u64_at_least(value, 1));
            prop_assert_eq!(groups.unwrap(), n.div_ceil(d));
        }

        #[test]
        fn any_text_gives_a_finite_number_or_a_located_error(text in "[-n0-9+*/%(). ]{0,12}") {
            match with_scope(7, &text, |scope, value| scope.number(value)) {
                Ok(number) => prop_assert!(number.is_finite()),
                Err(error) => prop_assert!(error.to_string().starts_with("f.toml:1: ")),
            }
        }
    }
}
