//! Strips the raw samples from results, so that many results can be kept in a repository.
//!
//! Ties between arms are decided from the samples, so each arm's standing is recorded in their place. Tables and
//! answers then read the same as they did with the samples.

use super::grouped;
use crate::measure::ties::{RankedArm, standings};
use crate::results::{Bench, Cross, Document, Measurement};

/// Removes the samples of a `bench`, `profile`, `cross` or `lowering` record, and the keys by which a `stats`
/// record can be a base. Other records are left as they are.
pub fn drop_samples(document: &mut Document) {
    match document {
        Document::Bench(record) | Document::Profile(record) => drop_bench_samples(record),
        Document::Cross(record) => drop_cross_samples(record),
        Document::Lowering(record) => {
            for build in record.kernels.iter_mut().flat_map(|kernel| &mut kernel.builds) {
                if let Some(measurement) = &mut build.measurement {
                    measurement.samples_us.clear();
                }
            }
        }
        Document::Stats(record) => record.reuse_keys = None,
        _ => {}
    }
}

fn drop_bench_samples(record: &mut Bench) {
    let cases = grouped(&mut record.results, |result| (result.suite.clone(), result.case.to_string()));
    for case in cases.into_values() {
        replace_samples_with_standings(case, record.conditions.timer_step_ns);
    }
}

fn drop_cross_samples(record: &mut Cross) {
    let timer_step_ns = record.conditions.timer_step_ns;
    for case in record.results.chunk_by_mut(|a, b| a.suite == b.suite && a.case == b.case) {
        let native = case.iter_mut().map(|result| &mut result.native);
        replace_samples_with_standings(native.collect(), timer_step_ns);
        let dawn = case.iter_mut().filter_map(|result| result.dawn.as_mut());
        replace_samples_with_standings(dawn.collect(), timer_step_ns);
    }
}

/// Ranks the arms of one case on one back end. An arm that has no samples is left as it is.
fn replace_samples_with_standings(mut arms: Vec<&mut Measurement>, timer_step_ns: Option<f64>) {
    arms.retain(|arm| !arm.samples_us.is_empty());
    let ranked: Vec<_> = arms.iter().map(|arm| RankedArm::of(arm)).collect();
    let standings = standings(&ranked, timer_step_ns);
    for (arm, standing) in arms.into_iter().zip(standings) {
        arm.standing = Some(standing);
        arm.samples_us.clear();
    }
}
