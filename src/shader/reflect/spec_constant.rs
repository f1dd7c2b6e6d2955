//! The specialization constants and WGSL overrides that a shader declares, and how a user's values find them.

use std::fmt;

use crate::plan::Constants;
use crate::{Error, Result};

/// A specialization constant or WGSL override that a shader declares.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SpecConstant {
    /// Its `constant_id`, or its `@id` in WGSL, where that is optional.
    pub id: Option<u32>,
    /// Its name in the source, unless names were stripped.
    pub name: Option<String>,
    /// Its name in linked WGSL, which differs from `name` if it was imported.
    pub linked_name: Option<String>,
    /// Its value when it is not set, where that is a plain number.
    pub default: Option<String>,
}

impl SpecConstant {
    /// Whether `key` is this constant's id or one of its names.
    pub fn answers_to(&self, key: &str) -> bool {
        let names = [self.name.as_deref(), self.linked_name.as_deref()];
        names.contains(&Some(key)) || self.id.is_some_and(|id| key.parse() == Ok(id))
    }

    /// The value that `constants` holds for this constant, by id or by name. Two different values are an error.
    pub fn given<'a>(&self, constants: &'a Constants) -> Result<Option<&'a str>> {
        let mut values = constants
            .iter()
            .filter(|(key, _)| self.answers_to(key))
            .map(|(_, value)| value.as_str());
        let first = values.next();
        if values.any(|other| Some(other) != first) {
            return Err(Error::Input(format!("constant {self} is set both by id and by name; keep one")));
        }
        Ok(first)
    }

    /// Refuses any `given` constant that is not among those `declared`.
    pub fn check_known(given: &Constants, declared: &[Self]) -> Result<()> {
        let is_known = |key: &str| declared.iter().any(|constant| constant.answers_to(key));
        let Some(unknown) = given.keys().find(|key| !is_known(key)) else { return Ok(()) };

        let names: Vec<_> = declared.iter().map(Self::to_string).collect();
        let list = if names.is_empty() { "none".into() } else { names.join(", ") };
        Err(Error::Input(format!("no specialization constant or override is `{unknown}`; it has {list}")))
    }
}

impl fmt::Display for SpecConstant {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (&self.name, self.id) {
            (Some(name), Some(id)) => write!(f, "{name} (id {id})"),
            (Some(name), None) => f.write_str(name),
            (None, id) => write!(f, "{}", id.unwrap_or_default()),
        }
    }
}
