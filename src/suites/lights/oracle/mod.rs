//! What a right output is.
//!
//! 1. Nothing is lost: a cell lists every light that reaches it, unless the cap dropped it ([`reach`]).
//!    The same goes for decals, here and below ([`decals`]).
//! 2. The set is that of the arm's test, evaluated in f64 ([`criteria`]).
//! 3. Ids ascend, where the arm promises that.
//! 4. A pair within a small margin of a test's boundary may go either way. Such pairs are counted.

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
use reference::CellLists;

/// What an arm promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// Format A.
    Lists(CullingTest, ListOrder),
    /// Format A by a test of its own, which may list anything visible as long as it loses nothing.
    AnyLists(ListOrder),
    /// Format B.
    Tiles,
}

/// How an arm fills a cell of Format A.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ListOrder {
    /// The smallest ids, ascending.
    Ascending,
    /// The smallest ids, in any order.
    Any,
    /// In any order, and over the cap any of the ids.
    Racy,
}

/// A scene on a grid, and what has been worked out about it so far. Arms share that work.
pub struct LightsOracle {
    pub scene: Scene,
    pub grid: Grid,
    /// The visible lights, by slot.
    pub lights: Vec<ViewLight>,
    /// The visible decals, by slot.
    pub decals: Vec<ViewDecal>,
    references: [OnceLock<CellLists>; CullingTest::ALL.len()],
    reached: OnceLock<CellLists>,
    /// The decals that each cell admits, and those that reach it.
    of_decals: OnceLock<[CellLists; 2]>,
}

/// An output whose structure is sound, so that it can be read.
pub enum Decoded<'a> {
    Lists(lists::DecodedLists<'a>),
    Tiles(tiles::DecodedTiles<'a>),
}

impl LightsOracle {
    pub fn new(scene: Scene, tiling: Tiling) -> Self {
        let grid = Grid::new(scene.camera(), tiling);
        let lights = scene
            .visible()
            .map(|(slot, light)| ViewLight::new(&grid, slot, light))
            .collect();
        let decals = scene
            .visible_decals()
            .map(|(slot, decal)| ViewDecal::new(&grid, slot, decal))
            .collect();
        let (references, reached, of_decals) = Default::default();
        Self { scene, grid, lights, decals, references, reached, of_decals }
    }

    /// The visible light in a slot.
    pub fn light(&self, slot: usize) -> Option<&ViewLight> {
        self.lights
            .binary_search_by_key(&slot, |light| light.slot)
            .ok()
            .map(|index| &self.lights[index])
    }

    /// What each cell's lights are held against: those that a test admits, and those that reach it.
    /// With no test, both are the latter.
    fn standards(&self, test: Option<CullingTest>) -> [&CellLists; 2] {
        let reached = self.reached.get_or_init(|| reference::reached(self));
        let admitted = |test| self.references[test as usize].get_or_init(|| reference::admitted(self, test));
        [test.map_or(reached, admitted), reached]
    }

    /// The same for its decals, if the scene has any.
    fn decal_standards(&self) -> Option<&[CellLists; 2]> {
        let work_out = || [decals::admitted(self), decals::reached(self)];
        (!self.scene.decals().is_empty()).then(|| self.of_decals.get_or_init(work_out))
    }

    pub fn decode<'a>(&self, promise: Promise, outputs: &'a Outputs) -> Result<Decoded<'a>, Mismatch> {
        Ok(match promise {
            Promise::Lists(..) | Promise::AnyLists(_) => {
                Decoded::Lists(lists::DecodedLists::decode(self, outputs)?)
            }
            Promise::Tiles => Decoded::Tiles(tiles::DecodedTiles::decode(self, outputs)?),
        })
    }

    pub fn check(&self, promise: Promise, outputs: &Outputs) -> Result<Metrics, Mismatch> {
        match promise {
            Promise::Lists(test, order) => {
                lists::DecodedLists::decode(self, outputs)?.check(self, Some(test), order)
            }
            Promise::AnyLists(order) => lists::DecodedLists::decode(self, outputs)?.check(self, None, order),
            Promise::Tiles => tiles::DecodedTiles::decode(self, outputs)?.check(self),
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
