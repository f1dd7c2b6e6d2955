//! The built-in arms: what each promises about its output, and the dispatches that it runs. Each submodule
//! declares one family of arms, and [`FramePlanner`] has the steps that the families share.

mod cells;
mod frame;
mod masks;
mod pairs;
mod tiles;

pub use frame::FramePlanner;

use super::oracle::{CullingTest, ListOrder, Promise};
use crate::suites::{Arm, ArmSet};
use crate::{Error, Result};

/// The declaration of a built-in arm.
#[derive(Clone, Copy)]
pub struct Declaration {
    pub name: &'static str,
    pub summary: &'static str,
    pub set: ArmSet,
    /// What the arm promises about its output, which is all that the oracle knows of it.
    pub promise: Promise,
    /// Adds the arm's buffers and dispatches to a frame.
    build: fn(&mut FramePlanner) -> Result<()>,
}

/// The arms that assign decals as well as lights.
const ARMS_WITH_DECALS: [&str; 5] = ["A0", "A0fix", "M1", "M1-blocks", "M1-cone"];

impl Declaration {
    /// Adds the arm's dispatches to a frame, or gives the reason to skip it.
    pub fn add_to(&self, frame: &mut FramePlanner) -> Result<()> {
        if frame.has_decals() && !ARMS_WITH_DECALS.contains(&self.name) {
            return Err(Error::Unsupported(format!(
                "it does not assign decals; {} do",
                ARMS_WITH_DECALS.join(", ")
            )));
        }
        (self.build)(frame)
    }
}

/// The promise of most arms: Format A in ascending order, by the planes test on a light's bound and the cone
/// test.
const SORTED_LISTS: Promise = Promise::Lists(CullingTest::PlanesAndCone, ListOrder::Ascending);

/// Every built-in arm, with the baseline first.
pub fn declared() -> impl Iterator<Item = &'static Declaration> {
    [cells::ARMS, pairs::ARMS, tiles::ARMS, masks::ARMS].into_iter().flatten()
}

/// Lists the arms for the registry.
pub fn list() -> Vec<Arm> {
    declared()
        .map(|&Declaration { name, summary, set, .. }| Arm { suite: "lights", name, summary, set })
        .collect()
}
