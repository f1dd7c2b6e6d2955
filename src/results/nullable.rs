//! An optional struct whose fields stand among its owner's in JSON. When it is absent they are all `null`, so that every
//! element of a list has the same keys.

use serde::de::{DeserializeOwned, Error as _};
use serde::ser::Error as _;
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::{Map, Value};

pub fn fields<T: Serialize + Default>(value: Option<&T>) -> serde_json::Result<Map<String, Value>> {
    let blank = T::default();
    let mut fields: Map<String, Value> =
        serde_json::from_value(serde_json::to_value(value.unwrap_or(&blank))?)?;
    if value.is_none() {
        fields.values_mut().for_each(|field| *field = Value::Null);
    }
    Ok(fields)
}

pub fn serialize<T: Serialize + Default, S: Serializer>(value: &Option<T>, to: S) -> Result<S::Ok, S::Error> {
    fields(value.as_ref()).map_err(S::Error::custom)?.serialize(to)
}

pub fn deserialize<'de, T, D>(from: D) -> Result<Option<T>, D::Error>
where
    T: Serialize + Default + DeserializeOwned,
    D: Deserializer<'de>,
{
    let own = fields::<T>(None).map_err(D::Error::custom)?;
    let given = Map::deserialize(from)?;
    if given.iter().all(|(key, value)| value.is_null() || !own.contains_key(key)) {
        return Ok(None);
    }
    serde_json::from_value(given.into()).map(Some).map_err(D::Error::custom)
}
