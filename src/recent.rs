//! A cache that lets go of what has not been asked for lately.

use std::collections::HashMap;
use std::hash::Hash;

/// A map whose entries are dropped once they go unused for a whole period. Each call of [`Self::age`] ends a period.
pub struct RecentCache<K, V> {
    /// The entries that have been used in this period.
    fresh: HashMap<K, V>,
    /// The entries that have not.
    stale: HashMap<K, V>,
}

impl<K, V> Default for RecentCache<K, V> {
    fn default() -> Self {
        Self { fresh: HashMap::new(), stale: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> RecentCache<K, V> {
    pub fn get(&mut self, key: &K) -> Option<&V> {
        if let Some((key, value)) = self.stale.remove_entry(key) {
            self.fresh.insert(key, value);
        }
        self.fresh.get(key)
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.fresh.insert(key, value);
    }

    /// Ends a period, and drops the entries that were not used in it, except those for which `stays` is true.
    pub fn age(&mut self, stays: impl Fn(&K, &V) -> bool) {
        self.stale.retain(|key, value| stays(key, value));
        self.stale.extend(self.fresh.drain());
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_what_is_asked_for_outlives_two_periods() {
        let mut recent = super::RecentCache::default();
        for key in ["kept", "dropped", "lasting"] {
            recent.insert(key, ());
        }
        recent.age(|key, ()| *key == "lasting");
        assert!(recent.get(&"kept").is_some());
        recent.age(|key, ()| *key == "lasting");
        assert!(recent.get(&"kept").is_some() && recent.get(&"dropped").is_none());
        assert!(recent.get(&"lasting").is_some());
    }
}
