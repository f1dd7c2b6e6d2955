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

/// A cache that holds about [`Self::PERIOD_BYTES`] of what was added last, and as much of what was added before that.
pub struct SizedCache<K, V> {
    entries: RecentCache<K, (V, usize)>,
    /// The size of the entries that have been used in this period.
    fresh_bytes: usize,
}

impl<K, V> Default for SizedCache<K, V> {
    fn default() -> Self {
        Self { entries: RecentCache::default(), fresh_bytes: 0 }
    }
}

impl<K: Eq + Hash, V> SizedCache<K, V> {
    const PERIOD_BYTES: usize = 4 << 20;

    pub fn get(&mut self, key: &K) -> Option<&V> {
        if let Some((_, bytes)) = self.entries.stale.get(key) {
            self.fresh_bytes += bytes;
        }
        self.entries.get(key).map(|(value, _)| value)
    }

    /// Adds a value that takes about `bytes` of memory.
    pub fn insert(&mut self, key: K, value: V, bytes: usize) {
        if self.fresh_bytes >= Self::PERIOD_BYTES {
            self.entries.age(|_, _| false);
            self.fresh_bytes = 0;
        }
        self.fresh_bytes += bytes;
        self.entries.insert(key, (value, bytes));
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn a_sized_cache_lets_go_of_the_old_and_keeps_what_is_used() {
        let mut cache = super::SizedCache::default();
        for key in 0..100 {
            cache.insert(key, (), 1 << 20);
            assert!(cache.get(&0).is_some());
        }
        assert!(cache.entries.fresh.len() + cache.entries.stale.len() <= 10);
    }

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
