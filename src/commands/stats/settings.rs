//! Parses the `NAME=VALUE` arguments of flags such as `-D` and `--spec`.

use std::collections::BTreeMap;

use crate::{Error, Result};

/// Parses the arguments of `flag` into values by name. If a name is given twice, its last value counts.
///
/// `default_value` is the value of a name that stands alone. With `None`, every name needs a value.
pub fn parse_settings(
    arguments: &[String],
    flag: &str,
    default_value: Option<&str>,
) -> Result<BTreeMap<String, String>> {
    let mut settings = BTreeMap::new();
    for argument in arguments {
        let (name, value) = match argument.split_once('=') {
            Some((name, value)) => (name.trim(), Some(value)),
            None => (argument.trim(), default_value),
        };
        let Some(value) = value.filter(|_| !name.is_empty()) else {
            return Err(Error::Input(format!("{flag} `{argument}`: write it as {flag} NAME=VALUE")));
        };
        settings.insert(name.into(), value.trim().into());
    }
    Ok(settings)
}
