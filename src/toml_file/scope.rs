//! Numbers, names and paths that depend on parameters.

use std::fmt::Display;
use std::path::PathBuf;

use serde::de::DeserializeOwned;
use toml::Spanned;

use super::file::{SpannedValue, TomlFile, leaves};
use super::formula::{Formula, FormulaValue, ParameterValues, lookup, spell};
use crate::data::Number;
use crate::{Error, Result};

/// Each `{name}` in a path.
pub fn placeholders(path: &str) -> impl Iterator<Item = &str> {
    path.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0))
}

/// A bench file at one point of its sweep.
pub struct ParameterScope<'a, S> {
    pub file: &'a TomlFile<S>,
    pub point: &'a ParameterValues,
}

impl<S> Clone for ParameterScope<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for ParameterScope<'_, S> {}

impl<S> ParameterScope<'_, S> {
    pub fn error<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.file.error(place, problem)
    }

    /// An error that other values of the parameters might not give, so that a sweep can skip this combination.
    pub fn unfit<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.file.misfit(place, problem)
    }

    /// Every number in a value, however it is nested.
    pub fn exact_numbers(&self, value: &SpannedValue) -> Result<Vec<Number>> {
        leaves(value.get_ref())
            .into_iter()
            .map(|leaf| self.scalar(value, leaf))
            .collect()
    }

    pub fn numbers(&self, value: &SpannedValue) -> Result<Vec<f64>> {
        Ok(self.exact_numbers(value)?.into_iter().map(Number::real).collect())
    }

    pub fn number(&self, value: &SpannedValue) -> Result<f64> {
        self.scalar(value, value.get_ref()).map(Number::real)
    }

    /// The whole numbers in a value, each at least `least`. Very large ones saturate.
    pub fn integers(&self, value: &SpannedValue, least: i64) -> Result<Vec<i64>> {
        let whole = |(leaf, number): (&toml::Value, f64)| {
            let remedy = if number.fract() != 0.0 {
                "a whole number is needed, so round it with ceil() or floor()".into()
            } else if number < least as f64 {
                format!("make it at least {least}")
            } else {
                return Ok(number as i64);
            };
            let formula = Formula::parse(leaf.as_str().unwrap_or_default());
            let named = self
                .point
                .iter()
                .filter(|(name, _)| formula.as_ref().is_ok_and(|it| it.names().any(|own| own == *name)));
            let point: String = named.map(|(name, value)| format!(", with {name} = {value}")).collect();
            Err(self.unfit(value, format!("{leaf} comes to {number}{point}; {remedy}")))
        };
        leaves(value.get_ref())
            .into_iter()
            .zip(self.numbers(value)?)
            .map(whole)
            .collect()
    }

    pub fn wholes(&self, value: &SpannedValue, least: u32) -> Result<Vec<u64>> {
        Ok(self.integers(value, least.into())?.into_iter().map(i64::unsigned_abs).collect())
    }

    pub fn whole(&self, value: &SpannedValue, least: u32) -> Result<u64> {
        self.number(value)?;
        Ok(self.wholes(value, least)?[0])
    }

    /// A whole number that Vulkan takes in 32 bits.
    pub fn small(&self, value: &SpannedValue, least: u32) -> Result<u32> {
        let whole = self.whole(value, least)?;
        whole
            .try_into()
            .map_err(|_| self.unfit(value, format!("{whole} does not fit in 32 bits; use less")))
    }

    pub fn switch(&self, value: &SpannedValue) -> Result<bool> {
        match self.number(value) {
            Ok(number @ (0.0 | 1.0)) => Ok(number == 1.0),
            _ => Err(self.error(value, "give true or false, or a parameter that is one of them")),
        }
    }

    /// A value that has one of several forms, read as this one.
    pub fn typed<T: DeserializeOwned>(&self, value: &SpannedValue) -> Result<T> {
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
                return Err(self.error(value, "give one value here; to sweep several, name a parameter"));
            }
            scalar => return Ok(scalar.to_string()),
        };
        if let Some(parameter) = lookup(self.point, text.trim()) {
            return Ok(spell(parameter));
        }
        let is_computed = |formula: &Formula| {
            !formula.is_foreign(self.point) && formula.names().any(|name| self.point.contains_key(name))
        };
        match Formula::parse(text)
            .ok()
            .filter(is_computed)
            .map(|formula| formula.evaluate(self.point))
        {
            None => Ok(text.clone()),
            Some(Ok(FormulaValue::Word(word))) => Ok(word),
            Some(_) => Ok(self.scalar(value, value.get_ref())?.to_string()),
        }
    }

    /// A path relative to the bench file, with each `{name}` replaced by that parameter.
    pub fn path(&self, value: &SpannedValue) -> Result<PathBuf> {
        let path = value
            .get_ref()
            .as_str()
            .ok_or_else(|| self.error(value, "give a file name in quotes"))?;
        let known = placeholders(path).filter_map(|name| Some((name, lookup(self.point, name)?)));
        let fill = |path: String, (name, value)| path.replace(&format!("{{{name}}}"), &spell(value));
        Ok(self.file.beside(&known.fold(path.into(), fill)))
    }

    fn scalar(&self, place: &SpannedValue, leaf: &toml::Value) -> Result<Number> {
        let text = match *leaf {
            toml::Value::Integer(number) => return Ok(Number::Whole(number.into())),
            toml::Value::Float(number) => return Ok(number.into()),
            toml::Value::Boolean(truth) => return Ok(Number::Whole(truth.into())),
            toml::Value::String(ref text) => text,
            _ => {
                return Err(self.error(
                    place,
                    format!("found this {}, but a number or an expression is needed", leaf.type_str()),
                ));
            }
        };
        let formula =
            Formula::parse(text).and_then(|formula| formula.check_names(self.point).map(|()| formula));
        let formula = formula.map_err(|problem| self.error(place, problem))?;
        formula.number(self.point).map_err(|problem| self.unfit(place, problem))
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
    ) -> Result<T, String> {
        let file = TomlFile::parse("f.toml".as_ref(), String::new()).unwrap();
        let point = ParameterValues::from([("n".into(), n.into()), ("kind".into(), "float".into())]);
        ask(ParameterScope { file: &file, point: &point }, &Spanned::new(0..0, text.into()))
            .map_err(|e| e.to_string())
    }

    #[test]
    fn sizes_are_never_rounded_silently() {
        let whole = |text| with_scope(1000, text, |scope, value| scope.whole(value, 1));
        assert_eq!(["ceil(n / 256)", "n // 256", "min(n, 2 ** 4)"].map(whole), [Ok(4), Ok(3), Ok(16)]);
        for (text, problem) in [
            ("n / 256", "3.90625, with n = 1000"),
            ("n - n", "at least 1"),
            ("n / 0", "n / 0"),
            ("m", "`m` is not under [params]"),
            ("kind", "is the word \"float\""),
            ("n +", "not an expression"),
        ] {
            let error = whole(text).unwrap_err();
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
            let groups = with_scope(n as i64, &format!("ceil(n / {d})"), |scope, value| scope.whole(value, 1));
            prop_assert_eq!(groups, Ok(n.div_ceil(d)));
        }

        #[test]
        fn any_text_gives_a_finite_number_or_a_located_error(text in "[-n0-9+*/%(). ]{0,12}") {
            match with_scope(7, &text, |scope, value| scope.number(value)) {
                Ok(number) => prop_assert!(number.is_finite()),
                Err(error) => prop_assert!(error.starts_with("f.toml:1: ")),
            }
        }
    }
}
