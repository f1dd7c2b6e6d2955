//! Occupancy against registers, for every pipeline in any of the results.

use std::collections::{BTreeMap, HashMap};

use indexmap::{IndexMap, IndexSet};

use super::{Gallery, Plot};
use crate::report::plot::{Caption, PlotMarks, scatter};
use crate::results::{Document, Pipeline};

/// A target with more kernels than this gets a plot for each folder and compiler.
const KERNELS: usize = 24;
/// Folders with fewer kernels than this share one plot.
const OWN_PLOT: usize = 5;

pub fn galleries(documents: &[Document], marks: &mut PlotMarks) -> Vec<Gallery> {
    let rows = documents.iter().flat_map(|document| match document {
        Document::Bench(record) | Document::Verify(record) => record.pipelines.as_slice(),
        Document::Stats(record) => &record.pipelines,
        _ => &[],
    });
    let mut targets: IndexMap<&str, IndexMap<_, &Pipeline>> = IndexMap::new();
    for row in rows.filter(|row| row.registers.is_some() && row.occupancy.is_some()) {
        let identity = (variant(row), &row.compiler, row.subgroup_size, row.registers);
        targets.entry(&row.target).or_default().entry(identity).or_insert(row);
    }
    targets
        .into_iter()
        .map(|(target, rows)| gallery(target, rows.into_values().collect(), marks))
        .collect()
}

fn gallery(target: &str, rows: Vec<&Pipeline>, marks: &mut PlotMarks) -> Gallery {
    let folder = |row: &Pipeline| {
        format!("{} {}", row.name.rsplit_once(['/', '\\']).map_or("", |(folder, _)| folder), row.compiler)
    };
    let mut sizes: HashMap<String, usize> = HashMap::new();
    rows.iter().for_each(|row| *sizes.entry(folder(row)).or_default() += 1);
    let mut groups: IndexMap<String, Vec<&Pipeline>> = IndexMap::new();
    for row in &rows {
        let group = match folder(row) {
            _ if rows.len() <= KERNELS => String::new(),
            folder if sizes[&folder] >= OWN_PLOT => folder,
            _ => "others".into(),
        };
        groups.entry(group).or_default().push(row);
    }
    groups.sort_by_key(|_, rows| std::cmp::Reverse(rows.len()));
    Gallery {
        title: target.into(),
        lead: "Registers are the driver's; occupancy is predicted from them, the workgroup size and shared memory. \
               A mark's shape shows what limits it, and its number is in the key."
            .into(),
        figures: groups.iter().map(|(group, rows)| figure(format!("{target} {group}").trim(), rows, marks)).collect(),
    }
}

fn figure(title: &str, rows: &[&Pipeline], marks: &mut PlotMarks) -> Plot {
    let compilers: IndexSet<_> = rows.iter().map(|row| row.compiler.as_str()).collect();
    let mut places: BTreeMap<_, Vec<&Pipeline>> = BTreeMap::new();
    for row in rows {
        let permille = (row.occupancy.unwrap_or_default() * 1000.0).round() as u64;
        places
            .entry((row.registers.unwrap_or_default(), permille))
            .or_default()
            .push(row);
    }
    let mut points = Vec::new();
    let mut key = Vec::new();
    for ((registers, permille), rows) in places {
        let percent = permille as f64 / 10.0;
        let name = |row: &&Pipeline| match compilers.len() {
            1 => variant(row),
            _ => format!("{} ({})", variant(row), row.compiler),
        };
        let names: Vec<_> = rows.iter().map(name).collect();
        key.push(format!("{}: {registers} registers, {percent:.0}%", names.join(", ")));
        let alike = rows.iter().all(|row| row.limiter == rows[0].limiter);
        let limiter = rows[0]
            .limiter
            .as_ref()
            .filter(|_| alike)
            .map_or("several".into(), ToString::to_string);
        points.push(scatter::ScatterPoint { registers: registers as f64, percent, limiter });
    }
    let notes =
        vec![format!("Predicted. Compiled by {}.", compilers.into_iter().collect::<Vec<_>>().join(", "))];
    Plot {
        name: format!("occupancy {title}"),
        description: format!("Plot of occupancy against registers: {title}"),
        svg: scatter::draw(&Caption { title: title.into(), notes }, &points, marks),
        key,
    }
}

/// A kernel's name, with the settings that a user's file was compiled under.
fn variant(row: &Pipeline) -> String {
    let built_in = row.relative_path.is_none() && crate::shader::builtin::is_in_a_folder(&row.name);
    let settings = row.defines.iter().filter(|_| !built_in).chain(&row.constants);
    let name = match row.entry.as_str() {
        "" | "main" => row.name.clone(),
        _ if built_in => row.name.clone(),
        entry => format!("{} {entry}", row.name),
    };
    settings.fold(name, |name, (key, value)| format!("{name} {key}={value}"))
}
