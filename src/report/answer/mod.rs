//! The sentence that answers a command's question. It ends the terminal's output, and opens a page.

mod bench;
mod capture;
mod cross;
mod explain;
mod lowering;
mod stats;
mod tune;

use super::suite_records;
use crate::results::{Calibration, Device, Document, Peer};
use crate::table::Cell;
use crate::words::{counted, sentence, short_name, times};

/// One sentence, or one for each suite or tuned case.
pub fn of(document: &Document) -> Vec<String> {
    match document {
        Document::Bench(record) | Document::Verify(record) => bench::answers(record),
        Document::Stats(record) => vec![stats::answer(record)],
        Document::Calibrate(record) => vec![calibration(record)],
        Document::Cross(record) => vec![cross::answer(record)],
        Document::Lowering(record) => vec![lowering::answer(record)],
        Document::Suite(record) => vec![suite_records::present(record).answer],
        Document::Peer(record) => vec![peer(record)],
        Document::Tune(record) => tune::answers(record),
        Document::Explain(record) => vec![explain::answer(record)],
        Document::Capture(record) => vec![capture::answer(record)],
    }
}

/// Such as `on NVIDIA H200`.
fn on(device: &Device) -> String {
    match device.is_cpu() {
        true => format!("on {}, a CPU driver", short_name(&device.name)),
        false => format!("on {}", device.name),
    }
}

fn calibration(record: &Calibration) -> String {
    let [dispatch, bandwidth] = [record.dispatch_us, record.bandwidth_gb_per_s].map(Cell::figure);
    let costs = match dispatch.value.and(bandwidth.value) {
        Some(_) => format!("A dispatch takes {} µs and memory moves {} GB/s", dispatch.text, bandwidth.text),
        None => "Not every cost was measured".into(),
    };
    let predicted: Vec<_> = record.residency.iter().filter(|case| case.predicted.is_some()).collect();
    let right = predicted.iter().filter(|case| case.predicted == Some(case.measured)).count();
    let model = format!("the occupancy model is right in {right} of {}", counted(predicted.len(), "case"));
    let clauses = [format!("{costs} {}", on(&record.device))].into_iter();
    sentence(clauses.chain((!predicted.is_empty()).then_some(model)), &record.stopped)
}

fn peer(record: &Peer) -> String {
    let (right, wrong): (Vec<_>, Vec<_>) = record.results.iter().partition(|result| !result.is_wrong());
    let timed: Vec<_> = right.iter().filter_map(|result| result.time.p10_us).collect();
    let took = if timed.is_empty() { "has no times".into() } else { format!("takes {}", times(&timed)) };
    let wrong = (!wrong.is_empty()).then(|| format!("{} came out WRONG", counted(wrong.len(), "result")));
    sentence(
        [format!("{} {took} on {}", record.library, record.device)]
            .into_iter()
            .chain(wrong),
        &None,
    )
}
