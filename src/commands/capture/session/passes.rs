//! Names the render passes, and lists those that drew with several pipelines or none.
//!
//! A pass with one pipeline is not listed, since that pipeline has its time.

use super::rows::CaptureRows;
use super::timing::{NamesOfRows, TimeLedger, TimeOwner};
use crate::layer::events::{PASS_TIMESTAMP_LIMIT, Undivided};
use crate::layer::protocol::PassKey;
use crate::results::{Capture, Cost, PassPart, RenderPass};

/// The name of each pipeline and render pass. A pass with no label is named after its oldest pipeline.
pub fn names_of_rows(rows: &CaptureRows) -> NamesOfRows {
    let mut names: NamesOfRows = rows.pipelines().map(|row| (row.number, row.name.into())).collect();
    for (number, pass) in rows.passes() {
        let name = match &pass.key {
            PassKey::Label(label) | PassKey::Alone(Some(label), _) => label.clone(),
            PassKey::OldestPipeline(Some(pipeline)) | PassKey::Alone(None, pipeline) => {
                format!("pass of {}", names.get(pipeline).map_or("", |name| name))
            }
            PassKey::OldestPipeline(None) => "pass with no draws".into(),
        };
        names.insert(number, name.into());
    }
    names
}

/// Fills in the record's `passes` and `split_passes`. A pass is in both if only some of its runs could be divided.
pub fn add_passes(record: &mut Capture, rows: &CaptureRows, names: &NamesOfRows, ledger: &TimeLedger) {
    let name_of = |row: &u32| names.get(row).map(ToString::to_string);
    for (number, pass) in rows.passes() {
        let listed = |owner: TimeOwner| RenderPass {
            name: name_of(&number).unwrap_or_default(),
            pipelines: pass.pipelines.iter().filter_map(name_of).collect(),
            cost: ledger.cost(owner),
            ..RenderPass::default()
        };
        let whole = TimeOwner::WholePass(number);
        if let Some(account) = ledger.accounts.get(&whole) {
            record
                .passes
                .push(RenderPass { undivided: account.undivided.map(explain), ..listed(whole) });
        }

        let mut parts = Vec::new();
        for pipeline in &pass.pipelines {
            let cost = ledger.cost(TimeOwner::Part { pass: number, pipeline: *pipeline });
            if cost.timed_calls > 0 {
                parts.push(PassPart { pipeline: name_of(pipeline).unwrap_or_default(), cost });
            }
        }
        if !parts.is_empty() {
            let parts = with_shares(parts);
            record
                .split_passes
                .push(RenderPass { parts, ..listed(TimeOwner::SplitPass(number)) });
        }
    }
}

/// Gives each part its share of the pass, and puts the costliest first.
fn with_shares(mut parts: Vec<PassPart>) -> Vec<PassPart> {
    let pass_us: f64 = parts.iter().filter_map(|part| part.cost.steady_us).sum();
    for PassPart { cost, .. } in &mut parts {
        cost.share = cost.steady_us.filter(|_| pass_us > 0.0).map(|time| time / pass_us);
    }
    parts.sort_by(|a, b| Cost::costliest_first(&a.cost, &b.cost));
    parts
}

/// Completes the sentence "The pass was timed as a whole, since …".
fn explain(reason: Undivided) -> String {
    match reason {
        Undivided::Asked => "--whole-passes was given".into(),
        Undivided::Tiles => "the device may run all its draws tile by tile".into(),
        Undivided::NoHostReset => "the feature hostQueryReset could not be turned on".into(),
        Undivided::Multiview => "it draws several views".into(),
        Undivided::Simultaneous => "its command buffer is for simultaneous use".into(),
        Undivided::TooManyChanges => {
            format!("it needs over {PASS_TIMESTAMP_LIMIT} timestamps, or more than there was memory for")
        }
    }
}
