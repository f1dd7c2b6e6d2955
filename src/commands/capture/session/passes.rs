//! Decides which row gets the time of each render pass.
//!
//! A pipeline that always has its passes to itself gets their time. A pipeline that ever shares a pass gets no
//! time, because its row would otherwise show all its calls with the time of only some. Such passes get rows of
//! their own.

use std::collections::{HashMap, HashSet};

use indexmap::{IndexMap, IndexSet};

use super::counters::{cost, count};
use super::rows::CaptureRows;
use crate::layer::protocol::{Counter, PassKey};
use crate::results::{Cost, RenderPass};

/// The time of every render pass, divided between pipelines' rows and the passes' own rows.
#[derive(Default)]
pub struct AttributedTimes {
    /// The timed draws and the time of each pipeline that had its passes to itself, by row. `calls` is always 0.
    pub of_pipelines: HashMap<u32, Cost>,
    /// The passes that get rows of their own.
    pub passes: Vec<RenderPass>,
}

pub fn add_cost(total: &mut Cost, more: Cost) {
    total.calls += more.calls;
    total.timed_calls += more.timed_calls;
    if let Some(time) = more.total_us {
        *total.total_us.get_or_insert(0.0) += time;
    }
}

/// Attributes the time of every render pass that ran.
pub fn attribute_times(rows: &CaptureRows, counters: &[u64]) -> AttributedTimes {
    let ran = || rows.passes().filter(|(number, _)| count(counters, *number, Counter::Calls) > 0);

    // The pipelines that shared a pass with another pipeline.
    let mut sharing = HashSet::new();
    // For each of those, the first unlabelled pass that it shared.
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
        let cost = cost(counters, number);
        let key = match &pass.key {
            PassKey::Alone(_, pipeline) if !sharing.contains(pipeline) => {
                let timed_calls = count(counters, number, Counter::TimedDraws);
                add_cost(
                    times.of_pipelines.entry(*pipeline).or_default(),
                    Cost { calls: 0, timed_calls, ..cost },
                );
                continue;
            }
            // A pipeline that shares other passes gets no time, so this pass joins the row of a similar one.
            PassKey::Alone(Some(label), _) => PassKey::Label(label.clone()),
            PassKey::Alone(None, pipeline) => match unlabelled.get(pipeline) {
                Some(&key) => key.clone(),
                None => PassKey::OldestPipeline(Some(*pipeline)),
            },
            key => key.clone(),
        };
        let (pipelines, total) = passes.entry(key).or_default();
        pipelines.extend(&pass.pipelines);
        add_cost(total, cost);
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
