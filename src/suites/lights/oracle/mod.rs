//! The lights suite's oracle, which decides on the CPU whether an arm's output is right. It applies four rules, to
//! lights and to [`decals`] alike:
//!
//! 1. Nothing is lost: a cell lists every light that reaches it, unless the cap dropped that light ([`reach`]).
//! 2. A cell lists exactly the lights that the arm's culling test admits, evaluated in f64 ([`criteria`]).
//! 3. Ids ascend, where the arm promises that.
//! 4. A pair within a small margin of a test's boundary may go either way. Such pairs are counted.
//!
//! [`mod@reference`] works out what each cell should hold. [`lists`] checks Format A against that, [`tiles`] checks
//! Format B, and [`image`] checks a shaded image.

pub mod criteria;
pub mod decals;
pub mod image;
pub mod lists;
pub mod reach;
pub mod reference;
#[cfg(test)]
mod tests;
pub mod tiles;

use std::sync::OnceLock;

pub use criteria::CullingTest;

use super::grid::Grid;
use super::scene::Scene;
use super::tiling::Tiling;
use crate::plan::{Mismatch, Outputs};
use crate::results::Metrics;
use criteria::ViewLight;
use decals::ViewDecal;
use lists::DecodedLists;
use reference::{Candidate, CellLists};
use tiles::DecodedTiles;

/// What an arm promises about its output.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// Format A, with the pairs that this test admits.
    Lists(CullingTest, ListOrder),
    /// Format A by a test of the arm's own. A cell may list anything visible, as long as it loses nothing.
    AnyLists(ListOrder),
    /// Format B.
    Tiles,
}

/// Which ids an arm keeps in a cell of Format A that is over the cap, and the order in which it lists them.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListOrder {
    /// The smallest ids, ascending.
    Ascending,
    /// The smallest ids, in any order.
    Any,
    /// Any of the ids, in any order.
    Racy,
}

/// A scene on a grid, with the expected lists that have been computed for it so far. The arms of a case share them.
pub struct LightsOracle {
    pub scene: Scene,
    pub grid: Grid,
    /// The visible lights, in order of slot.
    pub lights: Vec<ViewLight>,
    /// The visible decals, in order of slot.
    pub decals: Vec<ViewDecal>,
    /// For each culling test, the lights that it admits to each cell.
    admitted_lights: [OnceLock<CellLists>; CullingTest::ALL.len()],
    /// The lights that are known to reach each cell.
    reaching_lights: OnceLock<CellLists>,
    /// The decals that the planes test admits to each cell.
    admitted_decals: OnceLock<CellLists>,
    /// The decals that are known to reach each cell.
    reaching_decals: OnceLock<CellLists>,
}

/// What the lights, or the decals, of every cell are checked against.
#[derive(Clone, Copy)]
struct ExpectedLists<'a> {
    /// What the arm's test admits, or may admit by rounding.
    admitted: &'a [Vec<Candidate>],
    /// What is known to reach each cell, whatever the test.
    reaching: &'a [Vec<Candidate>],
}

/// An arm's output whose structure has been checked, so that it can be read safely.
pub enum Decoded<'a> {
    Lists(DecodedLists<'a>),
    Tiles(DecodedTiles<'a>),
}

impl LightsOracle {
    pub fn new(scene: Scene, tiling: Tiling) -> Self {
        let grid = Grid::new(scene.camera(), tiling);
        let lights = scene
            .visible_lights()
            .map(|(slot, light)| ViewLight::new(&grid, slot, light))
            .collect();
        let decals = scene
            .visible_decals()
            .map(|(slot, decal)| ViewDecal::new(&grid, slot, decal))
            .collect();
        Self {
            scene,
            grid,
            lights,
            decals,
            admitted_lights: std::array::from_fn(|_| OnceLock::new()),
            reaching_lights: OnceLock::new(),
            admitted_decals: OnceLock::new(),
            reaching_decals: OnceLock::new(),
        }
    }

    /// The light in a slot, if there is one and it is visible.
    pub fn visible_light(&self, slot: usize) -> Option<&ViewLight> {
        let index = self.lights.binary_search_by_key(&slot, |light| light.slot).ok()?;
        Some(&self.lights[index])
    }

    /// Whether a slot holds a visible light or a visible decal.
    fn is_visible(&self, slot: usize) -> bool {
        self.visible_light(slot).is_some()
            || self.decals.binary_search_by_key(&slot, |decal| decal.bound.slot).is_ok()
    }

    /// What each cell's lights are checked against. With no test, the reaching lights stand in for the admitted ones.
    fn expected_lights(&self, test: Option<CullingTest>) -> ExpectedLists<'_> {
        let reaching = self.reaching_lights.get_or_init(|| reference::reaching(self));
        let admitted = match test {
            Some(test) => self.admitted_lights[test as usize].get_or_init(|| reference::admitted(self, test)),
            None => reaching,
        };
        ExpectedLists { admitted, reaching }
    }

    /// What each cell's decals are checked against, if the scene has any.
    fn expected_decals(&self) -> Option<ExpectedLists<'_>> {
        if self.scene.decals().is_empty() {
            return None;
        }
        Some(ExpectedLists {
            admitted: self.admitted_decals.get_or_init(|| decals::admitted(self)),
            reaching: self.reaching_decals.get_or_init(|| decals::reaching(self)),
        })
    }

    /// Checks only the structure of an output, in the format that the arm promises.
    pub fn decode<'a>(&self, promise: Promise, outputs: &'a Outputs) -> Result<Decoded<'a>, Mismatch> {
        Ok(match promise {
            Promise::Lists(..) | Promise::AnyLists(_) => Decoded::Lists(DecodedLists::decode(self, outputs)?),
            Promise::Tiles => Decoded::Tiles(DecodedTiles::decode(self, outputs)?),
        })
    }

    /// Checks that an output keeps the arm's promise, and returns counts of what it holds.
    pub fn check(&self, promise: Promise, outputs: &Outputs) -> Result<Metrics, Mismatch> {
        match promise {
            Promise::Lists(test, order) => {
                DecodedLists::decode(self, outputs)?.check(self, Some(test), order)
            }
            Promise::AnyLists(order) => DecodedLists::decode(self, outputs)?.check(self, None, order),
            Promise::Tiles => DecodedTiles::decode(self, outputs)?.check(self),
        }
    }
}

impl Decoded<'_> {
    /// A cell's lights and decals as slots, in stored order.
    pub fn slots(&self, cell: usize) -> Vec<usize> {
        match self {
            Self::Lists(lists) => lists.slots(cell).collect(),
            Self::Tiles(tiles) => tiles.slots(cell).collect(),
        }
    }
}
