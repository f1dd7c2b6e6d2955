//! The statistics of the timed pipelines on GPUs that are not here.

use std::sync::Arc;

use indexmap::{IndexMap, IndexSet};

use super::record::ArmExtras;
use super::timing::Timing;
use crate::commands::recorder::Warnings;
use crate::commands::selection::Selection;
use crate::results::Bench;
use crate::worker::{Targets, pool};
use crate::{DeviceOptions, Error, Progress, Result};

/// The offline targets that were asked for, if any. Each is opened once, so that a missing driver costs no run.
pub fn open(selection: &Selection, timing: &Timing, progress: &dyn Progress) -> Result<Option<Targets>> {
    let mut names = timing.targets.clone();
    // The live device's statistics are always there.
    names.retain(|name| !["live", ""].contains(&&*name.trim().to_ascii_lowercase()));
    if names.is_empty() {
        return Ok(None);
    }
    let targets = Targets {
        lines: false,
        names,
        icd: timing.icd.clone(),
        shim: timing.shim.clone(),
        timeout: selection.timeout,
        jobs: None,
        device: DeviceOptions { device: None, ..selection.device.clone() },
        worker: selection.worker.clone(),
    };
    let opened = pool::run(&[""; 0], &targets, progress, |_, _| ())?.targets;
    opened
        .into_iter()
        .try_for_each(|finished| finished.target.map(drop))
        .map_err(Error::Environment)?;
    Ok(Some(targets))
}

pub fn add(record: &mut Bench, kept: &[ArmExtras], targets: &Targets, progress: &dyn Progress) -> Result<()> {
    let distinct = IndexMap::<_, _>::from_iter(
        kept.iter()
            .flat_map(|kept| &kept.pipelines)
            .map(|pipeline| (Arc::as_ptr(pipeline), pipeline)),
    );
    let run = pool::run(&distinct.values().collect::<Vec<_>>(), targets, progress, |station, pipeline| {
        station.inspect(pipeline.stages.clone(), pipeline.subgroups, pipeline.state.clone(), false)
    })?;
    // For each distinct pipeline, its rows in the record.
    let mut rows = vec![Vec::new(); distinct.len()];
    let mut warnings = Warnings::default();
    for pool::FinishedTarget { name, target, answers } in run.targets {
        for (indices, answer) in rows.iter_mut().zip(answers) {
            match answer {
                Some(Ok(found)) => found.into_iter().for_each(|(row, _)| {
                    indices.push(record.pipelines.len());
                    record.pipelines.push(row);
                }),
                None | Some(Err(Error::Interrupted)) => {}
                Some(Err(error)) => warnings.add_at(&name, &format!("no row for {error}")),
            }
        }
        record.targets.extend(target.ok());
    }
    record.warnings.extend(warnings.lines());
    for (result, ArmExtras { pipelines, .. }) in record.results.iter_mut().zip(kept) {
        let places = IndexSet::<_>::from_iter(
            pipelines.iter().filter_map(|one| distinct.get_index_of(&Arc::as_ptr(one))),
        );
        result.target_pipelines = places.into_iter().flat_map(|place| rows[place].clone()).collect();
    }
    record.stopped = record
        .stopped
        .take()
        .or(progress.cancelled().then(|| Error::Interrupted.to_string()));
    Ok(())
}
