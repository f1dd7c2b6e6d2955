//! The keys of one table of a bench file.

use serde::Serialize;

/// Keys and values as a bench file has them. They are checked when the experiment runs.
pub type Keys = toml::Table;

pub(super) fn set(keys: &mut Keys, key: &str, value: impl Serialize) {
    keys.insert(key.into(), to_toml(value));
}

/// Sets a key of the table that `table` names, which is made if it is not there.
pub(super) fn set_within(keys: &mut Keys, table: &str, key: &str, value: impl Serialize) {
    let mut inner = match keys.remove(table) {
        Some(toml::Value::Table(inner)) => inner,
        _ => Keys::new(),
    };
    set(&mut inner, key, value);
    keys.insert(table.into(), inner.into());
}

/// What TOML cannot hold becomes its JSON text. That is how a bench file writes a `u64` above `i64::MAX`, and anything
/// else is refused with the rest of the keys, by name.
fn to_toml(value: impl Serialize) -> toml::Value {
    match toml::Value::try_from(&value) {
        Ok(converted) => converted,
        Err(_) => serde_json::to_string(&value).unwrap_or_default().into(),
    }
}
