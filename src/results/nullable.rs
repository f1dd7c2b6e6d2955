//! Serde's `with` functions for a flattened `Option` of a struct. `None` is written as all the struct's fields set to
//! `null`, so that every element of a list has the same keys.

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

/// The struct's fields as JSON, or its keys with `null` values for `None`.
pub fn fields<T: Serialize + Default>(value: Option<&T>) -> serde_json::Result<Map<String, Value>> {
    let blank = T::default();
    let mut fields: Map<String, Value> =
        serde_json::from_value(serde_json::to_value(value.unwrap_or(&blank))?)?;
    if value.is_none() {
        for field in fields.values_mut() {
            *field = Value::Null;
        }
    }
    Ok(fields)
}

pub fn serialize<T: Serialize + Default, S: Serializer>(
    value: &Option<T>,
    serializer: S,
) -> Result<S::Ok, S::Error> {
    fields(value.as_ref()).map_err(S::Error::custom)?.serialize(serializer)
}

/// Gives `None` if all the struct's fields are `null` or missing.
pub fn deserialize<'de, T, D>(deserializer: D) -> Result<Option<T>, D::Error>
where
    T: Serialize + Default + DeserializeOwned,
    D: Deserializer<'de>,
{
    let own_fields = fields::<T>(None).map_err(D::Error::custom)?;
    let given = Map::deserialize(deserializer)?;
    if given
        .iter()
        .all(|(key, value)| value.is_null() || !own_fields.contains_key(key))
    {
        return Ok(None);
    }
    serde_json::from_value(given.into()).map(Some).map_err(D::Error::custom)
}
