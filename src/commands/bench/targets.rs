//! `bench --target`: compiles the pipelines that were timed for offline targets too, and records their statistics.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::record::ArmExtras;
use super::timing::Timing;
use crate::commands::recorder::Warnings;
use crate::commands::selection::Selection;
use crate::plan::PipelineSpec;
use crate::results::Bench;
use crate::worker::{Targets, pool};
use crate::{DeviceOptions, Error, Progress, Result};

/// Returns the offline targets that were asked for, if there are any. Each is opened once here, so that a missing
/// driver is reported before any time is spent on the run.
pub fn check_offline_targets(
    selection: &Selection,
    timing: &Timing,
    progress: &dyn Progress,
) -> Result<Option<Targets>> {
    // The record has the live device's statistics in any case.
    let is_offline = |name: &str| !name.is_empty() && !name.eq_ignore_ascii_case("live");
    let names: Vec<String> = timing.targets.iter().filter(|name| is_offline(name.trim())).cloned().collect();
    if names.is_empty() {
        return Ok(None);
    }

    let targets = Targets {
        names,
        icd: timing.icd.clone(),
        shim: timing.shim.clone(),
        timeout: selection.timeout,
        device: DeviceOptions { device: None, ..selection.device.clone() },
        worker: selection.worker.clone(),
        ..Targets::default()
    };
    let no_jobs: [&str; 0] = [];
    for finished in pool::run(&no_jobs, &targets, progress, |_, _| ())?.targets {
        finished.target?;
    }
    Ok(Some(targets))
}

/// Compiles each distinct pipeline for each target, adds the rows to the record, and points each result at its rows.
/// `extras` has an entry for each of the record's results.
pub fn add_statistics(
    record: &mut Bench,
    extras: &[ArmExtras],
    targets: &Targets,
    progress: &dyn Progress,
) -> Result<()> {
    // Arms that share a pipeline share its `Arc`, so a pipeline is known by its address.
    let pipelines_by_address: IndexMap<*const PipelineSpec, &Arc<PipelineSpec>> = extras
        .iter()
        .flat_map(|arm| &arm.pipelines)
        .map(|pipeline| (Arc::as_ptr(pipeline), pipeline))
        .collect();
    let pipelines: Vec<&Arc<PipelineSpec>> = pipelines_by_address.values().copied().collect();
    let compiled = pool::run(&pipelines, targets, progress, |thread, pipeline| {
        thread.inspect(pipeline.stages.clone(), pipeline.subgroups, pipeline.state.clone(), false)
    })?;

    // For each distinct pipeline, the indices of its rows in the record.
    let mut rows_by_pipeline: Vec<Vec<usize>> = vec![Vec::new(); pipelines.len()];
    let mut warnings = Warnings::default();
    for finished in compiled.targets {
        for (row_indices, answer) in rows_by_pipeline.iter_mut().zip(finished.answers) {
            match answer {
                Some(Ok(rows)) => {
                    for (row, _representations) in rows {
                        row_indices.push(record.pipelines.len());
                        record.pipelines.push(row);
                    }
                }
                None | Some(Err(Error::Interrupted)) => {}
                Some(Err(error)) => warnings.add_at(&finished.name, &format!("no row for {error}")),
            }
        }
        if let Ok(target) = finished.target {
            record.targets.push(target);
        }
    }
    record.warnings.extend(warnings.lines());

    for (result, arm) in record.results.iter_mut().zip(extras) {
        let used: IndexSet<usize> = arm
            .pipelines
            .iter()
            .filter_map(|pipeline| pipelines_by_address.get_index_of(&Arc::as_ptr(pipeline)))
            .collect();
        result.target_pipelines =
            used.into_iter().flat_map(|index| rows_by_pipeline[index].clone()).collect();
    }
    if progress.cancelled() {
        record.stopped.get_or_insert_with(|| Error::Interrupted.to_string());
    }
    Ok(())
}
