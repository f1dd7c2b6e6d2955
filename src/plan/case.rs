//! The values that identify a workload, and the figures that its oracle reports.

use indexmap::IndexMap;
use serde::{Deserialize, Serialize};
use serde_json::Value;

/// The values that identify one workload, such as `rows` and `columns`. Each key is an *axis*. An arm's parameters have
/// this form too.
#[derive(Clone, Debug, Default, PartialEq, Serialize, Deserialize)]
#[serde(transparent)]
pub struct Case(IndexMap<String, Value>);

impl Case {
    /// This case, with one axis set to `value`.
    pub(crate) fn with(mut self, key: &str, value: impl Into<Value>) -> Self {
        self.0.insert(key.into(), value.into());
        self
    }

    /// Whether the case has no axes.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The value on one axis.
    pub fn get(&self, key: &str) -> Option<&Value> {
        self.0.get(key)
    }

    /// The string on one axis. It is empty if the axis is missing or holds no string.
    pub(crate) fn text(&self, key: &str) -> &str {
        self.get(key).and_then(Value::as_str).unwrap_or_default()
    }

    /// The value on one axis as a person writes it, so with no quotes around a string.
    pub(crate) fn display_value(&self, key: &str) -> Option<String> {
        self.get(key).map(spell)
    }

    /// The case with only the axes that `is_wanted` accepts.
    pub(crate) fn only(&self, is_wanted: impl Fn(&str) -> bool) -> Self {
        Self(self.0.clone().into_iter().filter(|(key, _)| is_wanted(key)).collect())
    }

    /// The whole number on one axis.
    pub(crate) fn number(&self, key: &str) -> Option<u64> {
        self.get(key)?.as_u64()
    }

    /// Every axis and its value, in the suite's order.
    pub fn iter(&self) -> impl Iterator<Item = (&str, &Value)> {
        self.0.iter().map(|(key, value)| (key.as_str(), value))
    }
}

impl std::fmt::Display for Case {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        let pairs: Vec<String> = self.iter().map(|(key, value)| format!("{key}={}", spell(value))).collect();
        f.write_str(&pairs.join(" "))
    }
}

/// A value as JSON, except that a string has no quotes.
fn spell(value: &Value) -> String {
    value.as_str().map_or_else(|| value.to_string(), Into::into)
}

/// Named figures that an oracle found, such as the pairs listed or the nodes visited per ray.
pub type Metrics = IndexMap<String, f64>;
