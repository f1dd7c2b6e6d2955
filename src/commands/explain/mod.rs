//! Finds the source lines that hold a shader's vector registers, from the IR of ACO, which is Mesa's compiler for AMD.
//!
//! Each shader is compiled twice. The first compile is that of [`stats`](stats::stats), and gives the shader's row. The
//! second keeps the source lines, and gives the IR that is analysed. `docs/explain.md` describes the command.
//!
//! NVIDIA's own driver keeps no lines, so there the first compile is the only one, and it gives the machine code.

mod analysis;
mod pairs;

use self::analysis::SourceTexts;
use super::stats;
use crate::hardware::{self, RADV};
use crate::nvdisasm::DisassemblerError;
use crate::paths::tidy;
use crate::results::{Explained, Explanation, Pipeline, Problem, Stats, Target};
use crate::{Progress, Result, WorkerPlace};

/// The target that is used if neither a target nor a device is named.
const DEFAULT_TARGET: &str = "gfx1201";

/// Which shaders to explain.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// The shaders and targets, as for `stats`. If no target or device is named, the shaders are compiled for RDNA4.
    pub shaders: stats::Options,
}

/// Explains every shader on every AMD target, and lists its machine code on NVIDIA's own driver.
/// A failure is listed in the record's `errors`, and the rest goes on.
///
/// If exactly two paths are given, the record also pairs each shader under the first with its match under the second.
pub fn explain(options: &Options, progress: &dyn Progress) -> Result<Explanation> {
    let mut options = options.shaders.clone();
    WorkerPlace::only_one(&options.targets.places, "explain")?;
    if options.targets.names.is_empty() && !options.targets.names_a_device() {
        options.targets.names.push(DEFAULT_TARGET.into());
    }

    let sources = SourceTexts::default();
    let (stats, explanations) =
        stats::run_jobs(&options, progress, |thread, job| analysis::explain_job(thread, job, &sources))?;
    let Stats {
        mut envelope, targets, robust_buffer_access, subgroup_size, includes, pipelines: rows, ..
    } = stats;

    // A listing that failed has its own entry among the errors.
    let was_listed = |row: &Pipeline| row.instruction_mix.is_some() || row.listing_error.is_some();
    if !targets.iter().any(|target| target.device.driver_id == Some(RADV)) && !rows.iter().any(was_listed) {
        envelope
            .errors
            .extend(targets.iter().filter_map(|target| nothing_to_explain(target, &rows)));
    }

    let pipelines: Vec<Explained> = rows
        .into_iter()
        .zip(explanations)
        .map(|(row, explained)| Explained { row, ..explained })
        .collect();
    let compared = match &options.paths[..] {
        [old, new] => pairs::pair_rows(&pipelines, &tidy(old), &tidy(new)),
        _ => Vec::new(),
    };
    Ok(Explanation {
        envelope,
        targets,
        robust_buffer_access,
        subgroup_size,
        pipelines,
        compared,
        sources: sources.into_map(),
        includes,
    })
}

/// Says why a target gave neither live registers nor machine code, unless that is only because no shader compiled.
fn nothing_to_explain(target: &Target, rows: &[Pipeline]) -> Option<Problem> {
    let message = if !hardware::is_nvidias_own_driver(&target.device) {
        format!("only Mesa's driver for AMD tells which registers are live; add --target {DEFAULT_TARGET}")
    } else if rows.iter().any(|row| row.target == target.name) {
        DisassemblerError::NotInstalled.to_string()
    } else {
        return None;
    };
    Some(Problem::of_target(target.name.clone(), message))
}
