//! Chooses which plots to draw from saved results. `plot` draws them.

mod bench;
mod lowering;
mod occupancy;
mod tune;

use serde::Serialize;

pub use self::occupancy::galleries as occupancy;
use super::plot::PlotMarks;
use crate::results::{Device, Document};

/// Plots of one kind.
#[derive(Serialize)]
pub struct Gallery {
    pub title: String,
    /// How to read them.
    pub lead: String,
    pub figures: Vec<Plot>,
}

#[derive(Serialize)]
pub struct Plot {
    /// Becomes its file's name, so it depends on what is plotted and not on any figure.
    pub name: String,
    /// For readers who cannot see it.
    pub description: String,
    pub svg: String,
    /// What its numbers stand for, from 1.
    pub key: Vec<String>,
}

/// The plots of one document, whose names all start with `name`.
pub fn of(document: &Document, name: &str, marks: &mut PlotMarks) -> Vec<Gallery> {
    match document {
        Document::Bench(record) => bench::galleries(record, name, marks),
        Document::Lowering(record) => vec![lowering::gallery(record, name)],
        Document::Tune(record) => tune::galleries(record, name, marks),
        _ => Vec::new(),
    }
}

fn measured_on(device: &Device) -> String {
    let caveat = if device.is_cpu() { " A CPU driver says nothing about GPUs." } else { "" };
    format!("Measured on {device}.{caveat}")
}
