//! A row's statistics as the driver gave them.

use std::cell::RefCell;
use std::sync::Arc;

use indexmap::{Equivalent, IndexMap, IndexSet};
use serde::{Deserialize, Deserializer, Serialize, Serializer};
use serde_json::Value;

/// How many statistics a thread remembers before it starts afresh.
const MAX_REMEMBERED: usize = 1 << 15;

/// A statistic's name and value.
type SharedStatistic = Arc<(String, Value)>;

thread_local! {
    /// The statistics that this thread has put into rows lately.
    static REMEMBERED: RefCell<IndexSet<SharedStatistic>> = RefCell::default();
}

/// A driver's statistics by name, in the driver's order. It reads like a map, and is one in JSON.
///
/// Rows that have the same value for a statistic share it. A game's archive has a hundred thousand rows, whose own maps
/// would take several times the memory of all their other fields.
#[derive(Clone, Debug, Default)]
pub struct RawStatistics(Box<[SharedStatistic]>);

impl RawStatistics {
    /// The value of the statistic with this name.
    pub fn get(&self, name: &str) -> Option<&Value> {
        self.iter().find(|(own, _)| *own == name).map(|(_, value)| value)
    }

    /// Whether there is a statistic with this name.
    pub fn contains_key(&self, name: &str) -> bool {
        self.get(name).is_some()
    }

    /// Each name with its value.
    pub fn iter(&self) -> impl Iterator<Item = (&String, &Value)> {
        self.0.iter().map(|statistic| (&statistic.0, &statistic.1))
    }

    /// The names.
    pub fn keys(&self) -> impl Iterator<Item = &String> {
        self.iter().map(|(name, _)| name)
    }

    /// The number of statistics.
    pub fn len(&self) -> usize {
        self.0.len()
    }

    /// Whether the driver gave none.
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }
}

/// A name and a value by which a [`SharedStatistic`] is looked up. It has the same hash.
#[derive(Hash)]
struct StatisticQuery<'a>(&'a String, &'a Value);

impl Equivalent<SharedStatistic> for StatisticQuery<'_> {
    fn equivalent(&self, statistic: &SharedStatistic) -> bool {
        *self.0 == statistic.0 && *self.1 == statistic.1
    }
}

impl From<&IndexMap<String, Value>> for RawStatistics {
    fn from(statistics: &IndexMap<String, Value>) -> Self {
        REMEMBERED.with_borrow_mut(|remembered| {
            if remembered.len() > MAX_REMEMBERED {
                remembered.clear();
            }
            let share = |(name, value): (&String, &Value)| {
                remembered.get(&StatisticQuery(name, value)).cloned().unwrap_or_else(|| {
                    let statistic = Arc::new((name.clone(), value.clone()));
                    remembered.insert(Arc::clone(&statistic));
                    statistic
                })
            };
            Self(statistics.iter().map(share).collect())
        })
    }
}

impl From<IndexMap<String, Value>> for RawStatistics {
    fn from(statistics: IndexMap<String, Value>) -> Self {
        Self::from(&statistics)
    }
}

impl<const N: usize> From<[(String, Value); N]> for RawStatistics {
    fn from(statistics: [(String, Value); N]) -> Self {
        IndexMap::from(statistics).into()
    }
}

/// The order of the statistics does not matter, as in any map.
impl PartialEq for RawStatistics {
    fn eq(&self, other: &Self) -> bool {
        self.len() == other.len() && self.iter().all(|(name, value)| other.get(name) == Some(value))
    }
}

/// Panics if there is no statistic with the name, as a map does.
impl std::ops::Index<&str> for RawStatistics {
    type Output = Value;

    fn index(&self, name: &str) -> &Value {
        self.get(name)
            .unwrap_or_else(|| panic!("the driver gave no statistic `{name}`"))
    }
}

impl Serialize for RawStatistics {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map(self.iter())
    }
}

impl<'de> Deserialize<'de> for RawStatistics {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        Ok(Self::from(&IndexMap::deserialize(deserializer)?))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn rows_share_equal_statistics_and_keep_their_order() {
        let texts = [r#"{"VGPRs":8,"Code size":40}"#, r#"{"VGPRs":8,"Code size":44}"#];
        let [first, second] = texts.map(|text| serde_json::from_str::<RawStatistics>(text).unwrap());
        assert!(Arc::ptr_eq(&first.0[0], &second.0[0]));
        assert_ne!(first, second);
        assert_eq!([first, second].map(|statistics| serde_json::to_string(&statistics).unwrap()), texts);
    }
}
