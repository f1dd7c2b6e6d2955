//! What a right output is.
//!
//! 1. Nothing is lost: a cell lists every light that reaches it, unless the cap dropped it ([`reach`]).
//! 2. The set is that of the arm's test, evaluated in f64 ([`criteria`]).
//! 3. Ids ascend, where the arm promises that.
//! 4. A pair within a small margin of a test's boundary may go either way. Such pairs are counted.

pub mod criteria;
pub mod image;
pub mod lists;
pub mod reach;
pub mod reference;
#[cfg(test)]
mod tests;
pub mod tiles;

use std::sync::OnceLock;

pub use criteria::Test;

use super::grid::Grid;
use super::scene::Scene;
use crate::plan::{Mismatch, Outputs};
use crate::results::Metrics;
use criteria::ViewLight;
use reference::CellLists;

/// What an arm promises.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Promise {
    /// Format A.
    Lists(Test, Order),
    /// Format B.
    Tiles,
}

/// How an arm fills a cell of Format A.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Order {
    /// The smallest ids, ascending.
    Ascending,
    /// The smallest ids, in any order.
    Any,
    /// In any order, and over the cap any of the ids.
    Racy,
}

/// A scene on a grid, and what has been worked out about it so far. Arms share that work.
pub struct Oracle {
    pub scene: Scene,
    pub grid: Grid,
    /// The visible lights, by slot.
    pub lights: Vec<ViewLight>,
    references: [OnceLock<CellLists>; Test::ALL.len()],
    reached: OnceLock<CellLists>,
}

/// An output whose structure is sound, so that it can be read.
pub enum Decoded<'a> {
    Lists(lists::Lists<'a>),
    Tiles(tiles::Tiles<'a>),
}

impl Oracle {
    pub fn new(scene: Scene, resolution: super::Resolution) -> Self {
        let grid = Grid::new(scene.camera(), resolution);
        let lights = scene.visible().map(|(slot, light)| ViewLight::new(&grid, slot, light)).collect();
        Self { scene, grid, lights, references: Default::default(), reached: OnceLock::new() }
    }

    /// The visible light in a slot.
    pub fn light(&self, slot: usize) -> Option<&ViewLight> {
        self.lights.binary_search_by_key(&slot, |light| light.slot).ok().map(|index| &self.lights[index])
    }

    pub fn decode<'a>(&self, promise: Promise, outputs: &'a Outputs) -> Result<Decoded<'a>, Mismatch> {
        Ok(match promise {
            Promise::Lists(..) => Decoded::Lists(lists::Lists::decode(self, outputs)?),
            Promise::Tiles => Decoded::Tiles(tiles::Tiles::decode(self, outputs)?),
        })
    }

    pub fn check(&self, promise: Promise, outputs: &Outputs) -> Result<Metrics, Mismatch> {
        match promise {
            Promise::Lists(test, order) => {
                let lists = lists::Lists::decode(self, outputs)?;
                let reference =
                    self.references[test as usize].get_or_init(|| reference::admitted(self, test));
                lists.check(
                    self,
                    test,
                    order,
                    reference,
                    self.reached.get_or_init(|| reference::reached(self)),
                )
            }
            Promise::Tiles => tiles::Tiles::decode(self, outputs)?.check(self),
        }
    }
}

impl Decoded<'_> {
    /// A cell's lights as slots, in stored order.
    pub fn slots(&self, cell: usize) -> Vec<usize> {
        match self {
            Self::Lists(lists) => lists.slots(cell).collect(),
            Self::Tiles(tiles) => tiles.slots(cell).collect(),
        }
    }
}
