//! Where each of the layer's hooks passes its call on to.

use std::collections::HashMap;

use super::abi::VoidFunction;

/// A function may have a hook at each level. Lifting's hook then runs first, and passes the call on to timing's. So
/// the copies around a dispatch are not part of its time.
#[derive(Clone, Copy, PartialEq)]
pub enum HookLevel {
    Lifting,
    Timing,
}

/// The function that each hook calls, by the hook's level and name.
#[derive(Default)]
pub struct NextFunctions([HashMap<&'static str, VoidFunction>; 2]);

impl NextFunctions {
    pub fn insert(&mut self, level: HookLevel, name: &'static str, function: VoidFunction) {
        self.0[level as usize].insert(name, function);
    }

    pub fn get(&self, level: HookLevel, name: &str) -> Option<VoidFunction> {
        self.0[level as usize].get(name).copied()
    }
}
