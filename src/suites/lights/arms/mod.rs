//! The arms: what each promises, and the dispatches that it runs.

mod cells;
mod frame;
mod masks;
mod pairs;
mod tiles;

pub use frame::FramePlanner;

use super::oracle::{CullingTest, ListOrder, Promise};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// An arm. The oracle knows it only by its `promise`.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub name: &'static str,
    pub summary: &'static str,
    pub set: ArmSet,
    pub promise: Promise,
    build: fn(&mut FramePlanner) -> Result<()>,
}

/// The arms that assign decals too.
const WITH_DECALS: [&str; 5] = ["A0", "A0fix", "M1", "M1-blocks", "M1-cone"];

impl Declaration {
    /// Adds its dispatches to a frame.
    pub fn add_to(&self, frame: &mut FramePlanner) -> Result<()> {
        if frame.has_decals() && !WITH_DECALS.contains(&self.name) {
            return Err(Error::Unsupported(format!(
                "it does not assign decals; {} do",
                WITH_DECALS.join(", ")
            )));
        }
        (self.build)(frame)
    }
}

/// Format A in ascending order, from the bound's planes test and the cone test.
const SORTED_LISTS: Promise = Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Ascending);

pub fn declared() -> impl Iterator<Item = &'static Declaration> {
    [cells::ARMS, pairs::ARMS, tiles::ARMS, masks::ARMS].into_iter().flatten()
}

pub fn listed() -> Vec<Arm> {
    declared()
        .map(|&Declaration { name, summary, set, .. }| Arm { suite: "lights", name, summary, set })
        .collect()
}
