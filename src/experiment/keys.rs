//! The untyped keys of one table of a bench file, which an experiment sets from any `Serialize` value.

use serde::Serialize;

/// Keys and values as a bench file has them. They are checked when the experiment runs.
pub type Keys = toml::Table;

pub(super) fn set(keys: &mut Keys, key: &str, value: impl Serialize) {
    keys.insert(key.into(), to_toml(value));
}

/// Sets a key of the nested table called `table`, which is added if it is missing.
pub(super) fn set_within(keys: &mut Keys, table: &str, key: &str, value: impl Serialize) {
    let mut inner = match keys.remove(table) {
        Some(toml::Value::Table(inner)) => inner,
        _ => Keys::new(),
    };
    set(&mut inner, key, value);
    keys.insert(table.into(), inner.into());
}

/// Converts a value to TOML, or to its JSON text if TOML cannot hold it. A bench file writes a `u64` above
/// `i64::MAX` as such text. Any other such value is refused later, by the name of its key, when the keys are
/// checked.
fn to_toml(value: impl Serialize) -> toml::Value {
    match toml::Value::try_from(&value) {
        Ok(converted) => converted,
        Err(_) => serde_json::to_string(&value).unwrap_or_default().into(),
    }
}
