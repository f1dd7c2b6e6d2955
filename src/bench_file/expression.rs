//! Numbers, names and paths that depend on parameters.

use std::collections::BTreeSet;
use std::fmt::Display;
use std::path::PathBuf;
use std::sync::LazyLock;

use indexmap::IndexMap;
use minijinja::Environment;
use toml::Spanned;

use super::file::{File, Value, leaves, suggest};
use crate::{Error, Result};

const LENGTH_LIMIT: usize = 500;

/// One value for each parameter.
pub type Point = IndexMap<String, toml::Value>;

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

/// The variables of an expression, or `None` if the text is not one.
fn variables(text: &str) -> Option<BTreeSet<String>> {
    let expression = (text.len() <= LENGTH_LIMIT).then(|| ARITHMETIC.compile_expression(text))?.ok()?;
    let names = expression.undeclared_variables(false).into_iter();
    Some(names.filter(|name| ARITHMETIC.globals().all(|(function, _)| function != name)).collect())
}

/// Whether expressions can refer to a parameter of this name.
pub fn is_variable(name: &str) -> bool {
    variables(name).is_some_and(|names| names.contains(name))
}

/// A parameter's value, with an expression of plain numbers such as `2 ** 20` worked out.
pub fn simplified(value: toml::Value) -> toml::Value {
    let text = value.as_str().filter(|text| variables(text).is_some_and(|names| names.is_empty()));
    let result = text.and_then(|text| ARITHMETIC.compile_expression(text).ok()?.eval(()).ok());
    match result.filter(minijinja::Value::is_number) {
        Some(number) if number.is_integer() => number.as_i64().map_or(value, Into::into),
        Some(number) => f64::try_from(number).map_or(value, Into::into),
        None => value,
    }
}

/// Every name that these values use, in an expression or as `{name}` in a path.
pub fn mentions<'a>(values: impl IntoIterator<Item = &'a Value>) -> BTreeSet<String> {
    let texts = values.into_iter().flat_map(|value| leaves(value.get_ref())).filter_map(toml::Value::as_str);
    let mut names = BTreeSet::new();
    for text in texts {
        names.extend(text.split('{').skip(1).filter_map(|rest| Some(rest.split_once('}')?.0.to_owned())));
        names.extend(variables(text).filter(|_| !is_path(text)).unwrap_or_default());
    }
    names
}

/// `tile.wgsl` would parse as a member of `tile`, but no parameter has members.
fn is_path(text: &str) -> bool {
    text.split('.').skip(1).any(|rest| rest.starts_with(char::is_alphabetic))
}

/// A scalar as a shader, a file name or the command line would have it.
pub fn spell(value: &toml::Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// A bench file at one point of its sweep.
pub struct Scope<'a, S> {
    pub file: &'a File<S>,
    pub point: &'a Point,
}

impl<S> Clone for Scope<'_, S> {
    fn clone(&self) -> Self {
        *self
    }
}

impl<S> Copy for Scope<'_, S> {}

impl<S> Scope<'_, S> {
    pub fn error<T>(&self, place: &Spanned<T>, problem: impl Display) -> Error {
        self.file.error(place, problem)
    }

    /// Every number in a value, however it is nested.
    pub fn numbers(&self, value: &Value) -> Result<Vec<f64>> {
        let numbers = leaves(value.get_ref()).into_iter().map(|leaf| self.scalar(leaf));
        numbers.collect::<Result<_, _>>().map_err(|problem| self.error(value, problem))
    }

    pub fn number(&self, value: &Value) -> Result<f64> {
        self.scalar(value.get_ref()).map_err(|problem| self.error(value, problem))
    }

    /// The whole numbers in a value, each at least `least`. Very large ones saturate.
    pub fn wholes(&self, value: &Value, least: u64) -> Result<Vec<u64>> {
        let whole = |(leaf, number): (&toml::Value, f64)| {
            let remedy = if number.fract() != 0.0 {
                "a whole number is needed, so round it with ceil() or floor()".into()
            } else if number < least as f64 {
                format!("make it at least {least}")
            } else {
                return Ok(number as u64);
            };
            let named = mentions([value]);
            let point = self.point.iter().filter(|(name, _)| named.contains(*name));
            let point: String = point.map(|(name, value)| format!(", with {name} = {value}")).collect();
            Err(self.error(value, format!("{leaf} comes to {number}{point}; {remedy}")))
        };
        leaves(value.get_ref()).into_iter().zip(self.numbers(value)?).map(whole).collect()
    }

    pub fn whole(&self, value: &Value, least: u64) -> Result<u64> {
        self.number(value)?;
        Ok(self.wholes(value, least)?[0])
    }

    /// The text of a define or constant. Text that is not an expression of parameters stays as it is.
    pub fn text(&self, value: &Value) -> Result<String> {
        let text = match value.get_ref() {
            toml::Value::String(text) => text,
            toml::Value::Array(_) | toml::Value::Table(_) => {
                return Err(self.error(value, "give one value here; to sweep several, name a parameter"));
            }
            scalar => return Ok(scalar.to_string()),
        };
        if let Some(parameter) = self.point.get(text.trim()) {
            return Ok(spell(parameter));
        }
        let computed = variables(text).is_some_and(|names| names.iter().any(|n| self.point.contains_key(n)));
        if computed { Ok(self.number(value)?.to_string()) } else { Ok(text.clone()) }
    }

    /// A path relative to the bench file, with each `{name}` replaced by that parameter.
    pub fn path(&self, value: &Value) -> Result<PathBuf> {
        let path = value.get_ref().as_str().ok_or_else(|| self.error(value, "give a file name in quotes"))?;
        let fill = |path: String, (name, value)| path.replace(&format!("{{{name}}}"), &spell(value));
        Ok(self.file.beside(&self.point.iter().fold(path.into(), fill)))
    }

    fn scalar(&self, value: &toml::Value) -> Result<f64, String> {
        match value {
            toml::Value::Integer(number) => Ok(*number as f64),
            toml::Value::Float(number) => Ok(*number),
            toml::Value::Boolean(flag) => Ok(f64::from(*flag)),
            toml::Value::String(text) => self.evaluate(text),
            other => Err(format!("found this {}, but a number or an expression is needed", other.type_str())),
        }
    }

    fn evaluate(&self, text: &str) -> Result<f64, String> {
        let unreadable = || {
            format!(
                "\"{text:.60}\" is not an expression; use numbers, parameters, + - * / // % ** and \
                 ceil, floor, min, max, sqrt, log2, in at most {LENGTH_LIMIT} characters"
            )
        };
        let mut context = Vec::new();
        for name in variables(text).ok_or_else(unreadable)? {
            let value: minijinja::Value = match self.point.get(&name) {
                Some(toml::Value::Integer(number)) => (*number).into(),
                Some(toml::Value::Float(number)) => (*number).into(),
                Some(toml::Value::Boolean(flag)) => (*flag).into(),
                Some(word) => {
                    let remedy = "give it a number, which cannot depend on other parameters";
                    return Err(format!("parameter `{name}` is the word {word}; {remedy}"));
                }
                None => {
                    let known = suggest(&name, self.point.keys().map(String::as_str));
                    return Err(format!("`{name}` is not under [params]; {known}"));
                }
            };
            context.push((name, value));
        }
        let expression = ARITHMETIC.compile_expression(text).map_err(|_| unreadable())?;
        let value = expression.eval(minijinja::Value::from_pairs(context)).map_err(|error| {
            format!(
                "cannot work out \"{text}\": {}; correct it",
                error.detail().unwrap_or("invalid operation")
            )
        })?;
        let number = match value.kind() {
            minijinja::value::ValueKind::Bool => Some(f64::from(value.is_true())),
            _ => f64::try_from(value.clone()).ok().filter(|number| number.is_finite()),
        };
        number.ok_or_else(|| {
            format!("\"{text}\" comes to `{:.60}`; make it a finite number", value.to_string())
        })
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
        ask: impl Fn(Scope<toml::Table>, &Value) -> Result<T>,
    ) -> Result<T, String> {
        let file = File::parse("f.toml".as_ref(), String::new()).unwrap();
        let point = Point::from([("n".into(), n.into()), ("kind".into(), "float".into())]);
        ask(Scope { file: &file, point: &point }, &Spanned::new(0..0, text.into())).map_err(|e| e.to_string())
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

    #[test]
    fn parameters_may_be_arithmetic() {
        let values = ["2 ** 10", "0.5", "vec4"].map(|text| simplified(text.into()));
        assert_eq!(values, [1024.into(), 0.5.into(), "vec4".into()]);
    }

    #[test]
    fn a_file_name_mentions_only_what_it_has_in_braces() {
        let values = ["tile.wgsl", "in-{n}.npy", "ceil(w / 2.5)"].map(|text| Spanned::new(0..0, text.into()));
        assert_eq!(Vec::from_iter(mentions(&values)), ["n", "w"]);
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
