//! What a report says about its results as a whole.

use indexmap::{IndexMap, IndexSet};

use super::table::{Cell, Table};
use crate::results::{Bench, Cache, Document};

/// The command that saved a document.
pub fn command(document: &Document) -> &'static str {
    match document {
        Document::Bench(_) => "bench",
        Document::Verify(_) => "verify",
        Document::Stats(_) => "stats",
        Document::Calibrate(_) => "calibrate",
        Document::Cross(_) => "cross",
        Document::Lowering(_) => "lowering",
        Document::Tightness(_) => "tightness",
        Document::Peer(_) => "peer",
    }
}

/// One line that tells a document from the others.
pub fn summary(document: &Document) -> String {
    match document {
        Document::Bench(record) | Document::Verify(record) => {
            let suites = listed(record.results.iter().map(|result| &result.suite));
            let arms: IndexSet<_> =
                record.results.iter().map(|result| (&result.suite, &result.arm)).collect();
            let cases: IndexSet<_> = record.results.iter().map(|result| result.case.to_string()).collect();
            let mut line = format!(
                "{} {suites}: {} in {}, through {}, on {}, {:.10}",
                command(document),
                counted(arms.len(), "arm"),
                counted(cases.len(), "case"),
                listed(record.results.iter().map(|result| &result.compiler)),
                record.device.name,
                record.date
            );
            match record.results.iter().filter(|result| !result.verified).count() {
                0 => {}
                wrong => line += &format!("; {wrong} of {} outputs WRONG", record.results.len()),
            }
            if !record.errors.is_empty() {
                line += &format!("; {}", counted(record.errors.len(), "error"));
            }
            line + if record.stopped.is_some() { "; stopped early" } else { "" }
        }
        Document::Stats(record) => {
            format!("registers and occupancy on {}", listed(record.pipelines.iter().map(|row| &row.target)))
        }
        Document::Calibrate(_) => "a device's timer, dispatch cost, bandwidth and occupancy".into(),
        Document::Cross(_) => "the same arms natively and through Dawn".into(),
        Document::Lowering(_) => "what shaderc, Tint and naga make of the same kernels".into(),
        Document::Tightness(_) => "the pairs that each light test admits".into(),
        Document::Peer(_) => "another library's times for the same job".into(),
    }
}

fn counted(count: usize, noun: &str) -> String {
    format!("{count} {noun}{}", if count == 1 { "" } else { "s" })
}

pub fn listed<'a>(names: impl Iterator<Item = &'a String>) -> String {
    Vec::from_iter(names.map(String::as_str).collect::<IndexSet<_>>()).join(", ")
}

/// For each suite, the arms and cases that more than one device ran, with a column for each device.
pub fn devices(documents: &[Document]) -> Vec<Table> {
    // By suite; by case, arm and compiler; by device.
    type Times = IndexMap<[String; 3], IndexMap<String, f64>>;
    let mut suites: IndexMap<&str, Times> = IndexMap::new();
    for document in documents {
        let Document::Bench(record) = document else { continue };
        for result in record.results.iter().filter(|result| result.verified) {
            let Some(time) = result.time.p10_us else { continue };
            let case = format!("{}{}", result.case, unusual(record));
            let key = [case, result.arm.clone(), result.compiler.clone()];
            let device = format!("{}{}", record.device, if record.device.is_cpu() { " (CPU)" } else { "" });
            suites.entry(&result.suite).or_default().entry(key).or_default().entry(device).or_insert(time);
        }
    }
    let table = |(suite, mut times): (&str, Times)| {
        times.retain(|_, devices| devices.len() > 1);
        let devices: IndexSet<_> = times.values().flat_map(IndexMap::keys).collect();
        let columns = ["case", "arm", "compiler"].map(String::from).into_iter();
        let mut table =
            Table::new(suite, &Vec::from_iter(columns.chain(devices.iter().map(|name| format!(">{name}")))));
        table.lead.push(
            "Measured p10 in µs, from each device's own run. A CPU driver's times say nothing about GPUs."
                .into(),
        );
        for (key, row) in &times {
            let figures = devices.iter().map(|device| Cell::figure(row.get(*device).copied()));
            table.rows.push(key.iter().map(Cell::from).chain(figures).collect());
        }
        table
    };
    suites.into_iter().map(table).filter(|table| !table.rows.is_empty()).collect()
}

/// The conditions that keep a run from being set beside a default one.
fn unusual(record: &Bench) -> String {
    let conditions = &record.conditions;
    let cold = (conditions.cache == Cache::Cold).then(|| ", cold caches".to_owned());
    let subgroup = conditions.subgroup_size.map(|size| format!(", subgroup size {size}"));
    let robust = (!conditions.robust_buffer_access).then(|| ", not robust".to_owned());
    [cold, subgroup, robust].into_iter().flatten().collect()
}
