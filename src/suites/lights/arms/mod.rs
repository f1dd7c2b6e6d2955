//! The arms: what each promises, and the dispatches that it runs.

mod cells;
mod frame;
mod masks;
mod pairs;
mod tiles;

pub use frame::Frame;

use super::oracle::{Order, Promise, Test};
use crate::Result;
use crate::suites::{Arm, ArmSet};

/// An arm. The oracle knows it only by its `promise`.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub name: &'static str,
    pub summary: &'static str,
    pub set: ArmSet,
    pub promise: Promise,
    /// Adds its dispatches to a frame.
    pub build: fn(&mut Frame) -> Result<()>,
}

/// Format A in ascending order, from the bound's planes test and the cone test.
const SORTED_LISTS: Promise = Promise::Lists(Test::PlanesAndCone, Order::Ascending);

pub fn declared() -> impl Iterator<Item = &'static Declaration> {
    [cells::ARMS, pairs::ARMS, tiles::ARMS, masks::ARMS].into_iter().flatten()
}

pub fn listed() -> Vec<Arm> {
    declared()
        .map(|&Declaration { name, summary, set, .. }| Arm { suite: "lights", name, summary, set })
        .collect()
}
