//! Parses `--param NAME=A,B`, which replaces the values that the file lists for a parameter.

use super::values::{ValueListError, check_values};
use crate::toml_file::formula::{fold_constants, value_label};

/// Why the values of a `--param` cannot replace those of the file.
#[derive(Debug, thiserror::Error)]
pub enum OverrideError {
    #[error("choose among {}, or write a table like {example}", labels.join(", "))]
    NotATable { labels: Vec<String>, example: Box<toml::Value> },
    #[error("{value} is not a value like {example}; write it in full")]
    WrongKind { value: Box<toml::Value>, example: Box<toml::Value> },
    #[error("`{name}` {problem}")]
    InvalidList { name: String, problem: ValueListError },
}

/// Parses the comma-separated `list` for the parameter `name`. The new values must be of the same kind as its
/// `current` ones, which must not be empty.
pub fn parse_values(
    name: &str,
    list: &str,
    current: &[toml::Value],
) -> Result<Vec<toml::Value>, OverrideError> {
    let values: Vec<toml::Value> = match format!("[{list}]").parse() {
        // Tables have commas of their own, so TOML must split the list.
        Ok(toml::Value::Array(tables)) if list.contains('{') => tables,
        _ => list.split(',').map(|text| parse_value(text.trim(), current)).collect(),
    };

    let example = &current[0];
    if example.is_table() && !values.iter().all(toml::Value::is_table) {
        let labels = current.iter().map(value_label).collect();
        return Err(OverrideError::NotATable { labels, example: example.clone().into() });
    }
    for value in &values {
        // An integer that is too large for TOML is text, but is not a word.
        let is_word = value.as_str().is_some_and(|text| text.parse::<u64>().is_err());
        if (is_word && !example.is_str()) || (value.is_table() && !example.is_table()) {
            return Err(OverrideError::WrongKind {
                value: value.clone().into(),
                example: example.clone().into(),
            });
        }
    }
    check_values(&values).map_err(|problem| OverrideError::InvalidList { name: name.into(), problem })?;
    Ok(values)
}

/// Parses one value: the label of a `current` table, or else a TOML value, an expression of numbers, or a word.
fn parse_value(text: &str, current: &[toml::Value]) -> toml::Value {
    if let Some(table) = current.iter().find(|value| value.is_table() && value_label(value) == text) {
        return table.clone();
    }
    text.parse().unwrap_or_else(|_| fold_constants(text.into()))
}
