//! Decides whose row the time of a render pass goes to.
//!
//! A pipeline that always has a pass to itself gets that pass's time. One that ever shares a pass gets none, or its
//! row would have all its calls and the time of only some.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::rows::CaptureRows;
use super::tallies::{cost, count};
use crate::layer::protocol::{Counter, PassKey};
use crate::results::{Cost, RenderPass};

#[derive(Default)]
pub struct AttributedTimes {
    /// The timed draws and the time of each pipeline that had its passes to itself. `calls` is not used.
    pub of_pipelines: HashMap<u32, Cost>,
    pub passes: Vec<RenderPass>,
}

pub fn add(total: &mut Cost, more: Cost) {
    total.calls += more.calls;
    total.timed_calls += more.timed_calls;
    if let Some(time) = more.total_us {
        *total.total_us.get_or_insert(0.0) += time;
    }
}

pub fn share_out(rows: &CaptureRows, tallies: &[u64]) -> AttributedTimes {
    let ran = || rows.passes().filter(|(number, _)| count(tallies, *number, Counter::Calls) > 0);
    let mut sharing = HashSet::new();
    // The first pass with no label that each of those was seen in.
    let mut unlabelled = HashMap::new();
    for (_, pass) in ran().filter(|(_, pass)| !matches!(pass.key, PassKey::Alone(..))) {
        for &pipeline in &pass.pipelines {
            sharing.insert(pipeline);
            if matches!(pass.key, PassKey::OldestPipeline(_)) {
                unlabelled.entry(pipeline).or_insert(&pass.key);
            }
        }
    }

    let mut times = AttributedTimes::default();
    let mut passes = IndexMap::<PassKey, (IndexSet<u32>, Cost)>::new();
    for (number, pass) in ran() {
        let cost = cost(tallies, number);
        let key = match &pass.key {
            PassKey::Alone(_, pipeline) if !sharing.contains(pipeline) => {
                let timed_calls = count(tallies, number, Counter::TimedDraws);
                add(times.of_pipelines.entry(*pipeline).or_default(), Cost { calls: 0, timed_calls, ..cost });
                continue;
            }
            PassKey::Alone(Some(label), _) => PassKey::Label(label.clone()),
            PassKey::Alone(None, pipeline) => match unlabelled.get(pipeline) {
                Some(&key) => key.clone(),
                None => PassKey::OldestPipeline(Some(*pipeline)),
            },
            key => key.clone(),
        };
        let (pipelines, total) = passes.entry(key).or_default();
        pipelines.extend(&pass.pipelines);
        add(total, cost);
    }

    let name_of = |number: u32| rows.get(number).map(|(name, _)| name.to_owned());
    for (key, (pipelines, cost)) in passes {
        let pipelines: Vec<_> = pipelines.into_iter().filter_map(name_of).collect();
        let name = match key {
            PassKey::Label(label) => label,
            PassKey::OldestPipeline(Some(oldest)) => {
                format!("pass of {}", name_of(oldest).unwrap_or_default())
            }
            _ => "pass with no draws".into(),
        };
        times.passes.push(RenderPass { name, pipelines, cost });
    }
    times
}
