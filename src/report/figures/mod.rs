//! Chooses which plots a page shows of saved results, and prepares their data. The `plot` module draws them.

mod bench;
mod capture;
mod lowering;
mod occupancy;
mod tune;

use serde::Serialize;

pub use self::occupancy::galleries as occupancy;
use super::plot::PlotMarks;
use crate::results::{Device, Document};

/// Plots of one kind, under one heading.
#[derive(Serialize)]
pub struct Gallery {
    pub title: String,
    /// A paragraph on how to read the plots.
    pub lead: String,
    pub figures: Vec<Plot>,
}

/// One drawn plot.
#[derive(Serialize)]
pub struct Plot {
    /// The basis of the plot's file name. It says what is plotted, and holds no measured value, so that it is stable.
    pub name: String,
    /// The alternative text, for readers who cannot see the plot.
    pub description: String,
    pub svg: String,
    /// What each numbered label in the plot stands for, from number 1. It is empty if no label is numbered.
    pub key: Vec<String>,
}

/// The plots of one document. Their names all start with `name`.
pub fn of(document: &Document, name: &str, marks: &mut PlotMarks) -> Vec<Gallery> {
    match document {
        Document::Bench(record) => bench::galleries(record, name, marks),
        Document::Capture(record) => capture::gallery(record, name).into_iter().collect(),
        Document::Lowering(record) => vec![lowering::gallery(record, name)],
        Document::Tune(record) => tune::galleries(record, name, marks),
        _ => Vec::new(),
    }
}

/// The note under a plot that names its device.
fn measured_on(device: &Device) -> String {
    let caveat = if device.is_cpu() { " A CPU driver says nothing about GPUs." } else { "" };
    format!("Measured on {device}.{caveat}")
}
