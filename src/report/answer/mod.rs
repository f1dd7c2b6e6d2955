//! The summary of a run: first its failures, and then the sentences that answer the command's question.
//!
//! The summary ends the terminal's output and opens a page. [`failures`] words the failures of every command, and
//! each other module words the findings of one command.

mod bench;
mod capture;
mod cross;
mod explain;
pub mod failures;
mod lowering;
mod machine_code;
mod profile;
mod speed;
mod stats;
mod tune;

use super::{comparison, suite_records};
use crate::results::{Calibration, Device, Document, Peer};
use crate::table::Cell;
use crate::words::{counted, join_clauses, short_name, times};

/// The summary of one run.
pub struct RunAnswer {
    /// A sentence for each kind of failure, such as `tree is WRONG.`
    failures: Vec<String>,
    /// What the run found: one sentence, or one for each suite or tuned case.
    findings: Vec<String>,
}

impl RunAnswer {
    pub fn of(document: &Document) -> Self {
        Self { failures: failures::of(document), findings: findings(document) }
    }

    pub fn has_failures(&self) -> bool {
        !self.failures.is_empty()
    }

    /// The lines to show: all the failures on the first, if there are any, and then each finding.
    pub fn into_lines(self) -> Vec<String> {
        let mut lines = Vec::new();
        if self.has_failures() {
            lines.push(self.failures.join(" "));
        }
        lines.extend(self.findings);
        lines
    }
}

fn findings(document: &Document) -> Vec<String> {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::findings(record),
        Document::Profile(record) => profile::findings(record),
        Document::Stats(record) => {
            comparison::places::findings(record).unwrap_or_else(|| vec![stats::finding(record)])
        }
        Document::Calibrate(record) => vec![calibration_finding(record)],
        Document::Cross(record) => vec![cross::finding(record)],
        Document::Lowering(record) => vec![lowering::finding(record)],
        Document::Suite(record) => vec![suite_records::present(record).answer],
        Document::Peer(record) => vec![peer_finding(record)],
        Document::Tune(record) => tune::findings(record),
        Document::Explain(record) => {
            vec![machine_code::finding(record).unwrap_or_else(|| explain::finding(record))]
        }
        Document::Capture(record) => vec![capture::finding(record)],
    }
}

/// Says where a run was measured, such as `on NVIDIA H200`.
fn on_device(device: &Device) -> String {
    if device.is_cpu() {
        format!("on {}, a CPU driver", short_name(&device.name))
    } else {
        format!("on {}", device.name)
    }
}

/// Gives the device's fixed costs, and says so if the occupancy model met every measurement.
fn calibration_finding(record: &Calibration) -> String {
    let costs = if record.dispatch_us.is_some() && record.bandwidth_gb_per_s.is_some() {
        let dispatch = Cell::figure(record.dispatch_us).text;
        let bandwidth = Cell::figure(record.bandwidth_gb_per_s).text;
        format!("A dispatch takes {dispatch} µs and memory moves {bandwidth} GB/s")
    } else {
        "Not every cost was measured".into()
    };
    let mut clauses = vec![format!("{costs} {}", on_device(&record.device))];

    let predicted = record.residency.iter().filter(|case| case.predicted.is_some()).count();
    if predicted > 0 && record.agrees() {
        clauses
            .push(format!("the occupancy model is right in {predicted} of {}", counted(predicted, "case")));
    }
    join_clauses(&clauses)
}

/// Gives the range of another library's times, over its correct results.
fn peer_finding(record: &Peer) -> String {
    let correct = record.results.iter().filter(|result| !result.is_wrong());
    let p10s: Vec<f64> = correct.filter_map(|result| result.time.p10_us).collect();
    let timing = if p10s.is_empty() { "has no times".into() } else { format!("takes {}", times(&p10s)) };
    format!("{} {timing} on {}.", record.library, record.device)
}
