//! A cache that lets go of what has not been asked for lately.

use std::collections::HashMap;
use std::hash::Hash;

/// Up to this many entries are kept, however old. The built-in suites need fewer, and so compile each kernel once.
const ALWAYS_KEPT: usize = 512;

pub struct Recent<K, V> {
    /// What has been asked for since [`Self::age`] was last called, and what only in the period before.
    fresh: HashMap<K, V>,
    stale: HashMap<K, V>,
}

impl<K, V> Default for Recent<K, V> {
    fn default() -> Self {
        Self { fresh: HashMap::new(), stale: HashMap::new() }
    }
}

impl<K: Eq + Hash, V> Recent<K, V> {
    pub fn get(&mut self, key: &K) -> Option<&V> {
        self.fresh.extend(self.stale.remove_entry(key));
        self.fresh.get(key)
    }

    pub fn insert(&mut self, key: K, value: V) {
        self.fresh.insert(key, value);
    }

    /// Drops what has not been asked for since the last call, if there is much.
    pub fn age(&mut self) {
        if self.fresh.len() + self.stale.len() > ALWAYS_KEPT {
            self.stale.clear();
        }
        self.stale.extend(self.fresh.drain());
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn in_a_full_cache_only_what_is_asked_for_outlives_two_periods() {
        for (count, keeps_all) in [(ALWAYS_KEPT, true), (ALWAYS_KEPT + 1, false)] {
            let mut recent = Recent::default();
            (0..count).for_each(|key| recent.insert(key, ()));
            recent.age();
            assert!(recent.get(&0).is_some());
            recent.age();
            assert!(recent.get(&0).is_some());
            assert_eq!(recent.get(&1).is_some(), keeps_all);
        }
    }
}
