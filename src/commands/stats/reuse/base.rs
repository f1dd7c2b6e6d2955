//! Looks up rows in the record of an earlier run, and says why a target finds none there.

use std::collections::HashMap;

use super::keys;
use crate::results::{JobKeys, Pipeline, PipelineKeys, ReuseKeys, Stats, Target, target_with_place};

/// An earlier run's results, by their keys.
#[derive(Default)]
pub struct BaseRun<'a> {
    jobs: HashMap<&'a str, &'a JobKeys>,
    pipelines: HashMap<&'a str, &'a PipelineKeys>,
    rows: HashMap<String, &'a Pipeline>,
}

impl<'a> BaseRun<'a> {
    /// Leaves out what timed out with a limit below `timeout_ms`, since it may finish now.
    pub fn new(record: &'a Stats, timeout_ms: u64) -> Self {
        let may_finish = |pipeline: &PipelineKeys| {
            let limit_ms = pipeline.refusal.as_ref().and_then(|refusal| refusal.timeout_ms);
            limit_ms.is_some_and(|limit_ms| limit_ms < timeout_ms)
        };

        let mut base = Self::default();
        let Some(reuse_keys) = &record.reuse_keys else { return base };
        for job in &reuse_keys.jobs {
            if let Some(source) = &job.source
                && !job.pipelines.iter().any(may_finish)
            {
                base.jobs.insert(source, job);
            }
            for pipeline in job.pipelines.iter().filter(|pipeline| !may_finish(pipeline)) {
                base.pipelines.insert(&pipeline.key, pipeline);
            }
        }
        base.rows = record.pipelines.iter().map(|row| (keys::of_row(row), row)).collect();
        base
    }

    pub fn job(&self, source_key: &str) -> Option<&'a JobKeys> {
        self.jobs.get(source_key).copied()
    }

    pub fn pipeline(&self, key: &str) -> Option<&'a PipelineKeys> {
        self.pipelines.get(key).copied()
    }

    /// Copies of a pipeline's rows, each with the index of its module. It is `None` if the record no longer has them all.
    pub fn rows_of(&self, pipeline: &PipelineKeys) -> Option<Vec<(Pipeline, usize)>> {
        if pipeline.rows.is_empty() && pipeline.refusal.is_none() {
            return None;
        }
        let copy =
            |(digest, module): &(String, usize)| Some((Pipeline::clone(self.rows.get(digest)?), *module));
        pipeline.rows.iter().map(copy).collect()
    }
}

/// A warning for each reason why a run could take nothing from `base`, at all or for one of its targets. `drivers` has
/// the run's targets, each with its key.
pub fn warnings(base: &Stats, new_keys: &ReuseKeys, drivers: &[(&Target, Option<&String>)]) -> Vec<String> {
    let remedy = "save a new base to reuse its rows";
    let Some(base_keys) = &base.reuse_keys else {
        return vec![format!(
            "No rows were reused, since the base was made by an earlier release or with --isa; {remedy}"
        )];
    };
    if base_keys.program != new_keys.program {
        return vec![format!(
            "No rows were reused, since the base was made by another build of vkarms; {remedy}"
        )];
    }

    let mut warnings = Vec::new();
    for (target, key) in drivers {
        let why = match keys::why_no_driver_key(target) {
            Some(why) => why,
            None if key.is_none_or(|key| base_keys.drivers.contains(key)) => continue,
            None => format!("{}; {remedy}", difference(base, target)),
        };
        let name = target_with_place(&target.name, target.on.as_deref());
        warnings.push(format!("No rows were reused for {name}, since {why}"));
    }
    warnings
}

/// How a target differs from the nearest one in the base.
fn difference(base: &Stats, target: &Target) -> &'static str {
    let mut alike: Vec<_> = base.targets.iter().filter(|old| old.name == target.name).collect();
    if alike.is_empty() {
        return "the base does not have that target";
    }
    alike.retain(|old| old.device.pipeline_cache_uuid == target.device.pipeline_cache_uuid);
    if alike.is_empty() {
        return "the base has another build of its driver";
    }
    alike.retain(|old| old.device.variables == target.device.variables);
    if alike.is_empty() {
        return "the driver's variables were different in the base";
    }
    "the base has other settings for it, such as --wave, --queue, --no-robust or drirc"
}
