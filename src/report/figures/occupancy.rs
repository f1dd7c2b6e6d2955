//! The plots of occupancy against registers, for every pipeline in any of a page's results.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use indexmap::IndexMap;

use super::{Gallery, Plot};
use crate::report::plot::scatter::{self, ScatterPoint};
use crate::report::plot::{Caption, PlotMarks};
use crate::report::{distinct, grouped};
use crate::results::{Document, Pipeline};
use crate::words::joined;

/// A target with more kernels than this gets a plot for each folder and compiler.
const MAX_KERNELS_IN_ONE_PLOT: usize = 24;
/// Folders with fewer kernels than this share one plot.
const MIN_KERNELS_FOR_OWN_PLOT: usize = 5;

/// A gallery for each target. A kernel that several results have, with the same registers, is shown once.
pub fn galleries(documents: &[Document], marks: &mut PlotMarks) -> Vec<Gallery> {
    let rows = documents.iter().flat_map(|document| match document {
        Document::Bench(record) | Document::Verify(record) | Document::Profile(record) => {
            record.pipelines.as_slice()
        }
        Document::Stats(record) => &record.pipelines,
        _ => &[],
    });
    let mut targets: IndexMap<String, IndexMap<_, &Pipeline>> = IndexMap::new();
    for row in rows.filter(|row| row.registers.is_some() && row.occupancy.is_some()) {
        let identity = (kernel_name(row), &row.compiler, row.subgroup_size, row.registers);
        targets
            .entry(row.target_and_place())
            .or_default()
            .entry(identity)
            .or_insert(row);
    }

    let mut galleries = Vec::new();
    for (target, rows) in targets {
        let rows: Vec<&Pipeline> = rows.into_values().collect();
        galleries.push(target_gallery(&target, &rows, marks));
    }
    galleries
}

fn target_gallery(target: &str, rows: &[&Pipeline], marks: &mut PlotMarks) -> Gallery {
    let by_folder = grouped(rows, |row| folder_and_compiler(row));
    let plot_name = |row: &Pipeline| {
        let folder = folder_and_compiler(row);
        if rows.len() <= MAX_KERNELS_IN_ONE_PLOT {
            String::new()
        } else if by_folder[&folder].len() >= MIN_KERNELS_FOR_OWN_PLOT {
            folder
        } else {
            "others".into()
        }
    };
    let mut by_plot = grouped(rows.iter().copied(), |row| plot_name(row));
    by_plot.sort_by_key(|_, rows| Reverse(rows.len()));

    let mut figures = Vec::new();
    for (name, rows) in by_plot {
        figures.push(plot(format!("{target} {name}").trim(), &rows, marks));
    }
    let lead = "Registers are the driver's; occupancy is predicted from them, the workgroup size and shared memory. \
                A mark's shape shows what limits it, and its number is in the key.";
    Gallery { title: target.into(), lead: lead.into(), figures }
}

fn folder_and_compiler(row: &Pipeline) -> String {
    let folder = row.name.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder);
    format!("{folder} {}", row.compiler)
}

/// Kernels with the same registers and occupancy share a point, and a line of the key.
fn plot(title: &str, rows: &[&Pipeline], marks: &mut PlotMarks) -> Plot {
    let mut by_point: BTreeMap<(u64, u64), Vec<&Pipeline>> = BTreeMap::new();
    for row in rows {
        let registers = row.registers.unwrap_or_default();
        let permille = (row.occupancy.unwrap_or_default() * 1000.0).round() as u64;
        by_point.entry((registers, permille)).or_default().push(row);
    }

    let compilers = distinct(rows.iter().map(|row| row.compiler.as_str()));
    let name = |row: &&Pipeline| match compilers.len() {
        1 => kernel_name(row),
        _ => format!("{} ({})", kernel_name(row), row.compiler),
    };
    let mut points = Vec::new();
    let mut key = Vec::new();
    for ((registers, permille), rows) in by_point {
        let percent = permille as f64 / 10.0;
        key.push(format!("{}: {registers} registers, {percent:.0}%", joined(rows.iter().map(name), ", ")));
        let limiter = match rows[0].limiter {
            Some(limiter) if rows.iter().all(|row| row.limiter == Some(limiter)) => limiter.to_string(),
            _ => "several".into(),
        };
        points.push(ScatterPoint { registers: registers as f64, percent, limiter });
    }

    let notes = vec![format!("Predicted. Compiled by {}.", joined(compilers, ", "))];
    Plot {
        name: format!("occupancy {title}"),
        description: format!("Plot of occupancy against registers: {title}"),
        svg: scatter::draw(&Caption { title: title.into(), notes }, &points, marks),
        key,
    }
}

/// A kernel's name with its constants. A user's file also gets its entry point and its defines.
fn kernel_name(row: &Pipeline) -> String {
    let is_built_in = !row.is_users_file() && crate::shader::builtin::has_builtin_folder(&row.name);
    let mut name = row.name.clone();
    if !is_built_in {
        if !matches!(row.entry.as_str(), "" | "main") {
            name += &format!(" {}", row.entry);
        }
        for (define, value) in &row.defines {
            name += &format!(" {define}={value}");
        }
    }
    for (constant, value) in &row.constants {
        name += &format!(" {constant}={value}");
    }
    name
}
