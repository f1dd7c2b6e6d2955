//! The rules for a parameter's list of values, whether it comes from `[params]` or from `--param`.

use std::collections::BTreeSet;

use crate::toml_file::formula::value_label;

/// Why a list cannot be a parameter's values. Each message is written to follow the parameter's name.
#[derive(Debug, thiserror::Error)]
pub enum ValueListError {
    #[error(
        "needs a number, a word or a table of them; a list of those; or {{ cases = [...] }} or {{ arms = [...] }}"
    )]
    InvalidValue,
    #[error("has tables that differ in their keys; give each the same")]
    DifferentKeys,
    #[error("lists a value twice; remove one")]
    Duplicate,
}

/// Checks that there are values, that they are alike, and that their labels tell them apart.
pub fn check_values(values: &[toml::Value]) -> Result<(), ValueListError> {
    if values.is_empty() || !values.iter().all(is_valid) {
        return Err(ValueListError::InvalidValue);
    }
    let first_keys = table_keys(&values[0]);
    if values.iter().any(|value| table_keys(value) != first_keys) {
        return Err(ValueListError::DifferentKeys);
    }
    let labels: BTreeSet<String> = values.iter().map(value_label).collect();
    if labels.len() < values.len() {
        return Err(ValueListError::Duplicate);
    }
    Ok(())
}

fn is_valid(value: &toml::Value) -> bool {
    match value {
        toml::Value::Table(table) => !table.is_empty() && table.values().all(is_valid_scalar),
        _ => is_valid_scalar(value),
    }
}

fn is_valid_scalar(value: &toml::Value) -> bool {
    match value {
        toml::Value::Integer(_) | toml::Value::Boolean(_) => true,
        toml::Value::Float(number) => number.is_finite(),
        // On the command line, commas separate values.
        toml::Value::String(text) => !text.is_empty() && !text.contains(','),
        _ => false,
    }
}

fn table_keys(value: &toml::Value) -> Option<BTreeSet<&String>> {
    Some(value.as_table()?.keys().collect())
}
