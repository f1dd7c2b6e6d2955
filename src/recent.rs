//! A cache that lets go of what has not been asked for lately.

use std::collections::HashMap;
use std::hash::Hash;

pub struct RecentCache<K, V> {
    /// What has been asked for since [`Self::age`] was last called, and what only in the period before.
    fresh: HashMap<K, V>,
    stale: HashMap<K, V>,
}

impl<K, V> Default for RecentCache<K, V> {
    fn default() -> Self {
        Self { fresh: HashMap::new(), stale: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> RecentCache<K, V> {
    pub fn get(&mut self, key: &K) -> Option<&V> {
        self.fresh.extend(self.stale.remove_entry(key));
        self.fresh.get(key)
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.fresh.insert(key, value);
    }

    /// Drops what has not been asked for since the last call, unless it `stays`.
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
        ["kept", "dropped", "lasting"]
            .into_iter()
            .for_each(|key| recent.insert(key, ()));
        recent.age(|key, ()| *key == "lasting");
        assert!(recent.get(&"kept").is_some());
        recent.age(|key, ()| *key == "lasting");
        assert!(recent.get(&"kept").is_some() && recent.get(&"dropped").is_none());
        assert!(recent.get(&"lasting").is_some());
    }
}
