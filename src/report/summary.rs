//! Results without their raw samples, for keeping many of them in a repository. They read as they did with them.

use super::grouped;
use crate::measure::ties::{RankedArm, standings};
use crate::results::{Bench, Cross, CrossResult, Document, Measurement};

pub fn drop_samples(document: &mut Document) {
    match document {
        Document::Bench(bench) => of_bench(bench),
        Document::Cross(cross) => {
            of_cross(cross, |result| Some(&mut result.native));
            of_cross(cross, |result| result.dawn.as_mut());
        }
        Document::Lowering(lowering) => {
            for build in lowering.kernels.iter_mut().flat_map(|kernel| &mut kernel.builds) {
                if let Some(measurement) = &mut build.measurement {
                    measurement.samples_us.clear();
                }
            }
        }
        _ => {}
    }
}

fn of_bench(bench: &mut Bench) {
    let sampled = bench.results.iter_mut().filter(|result| !result.samples_us.is_empty());
    for case in grouped(sampled, |result| (result.suite.clone(), result.case.to_string())).into_values() {
        let runners: Vec<_> = case.iter().map(|result| RankedArm::of(result)).collect();
        let standings = standings(&runners, bench.conditions.timer_step_ns);
        for (result, standing) in case.into_iter().zip(standings) {
            result.standing = Some(standing);
            result.samples_us.clear();
        }
    }
}

fn of_cross(cross: &mut Cross, path: fn(&mut CrossResult) -> Option<&mut Measurement>) {
    for case in cross.results.chunk_by_mut(|a, b| a.suite == b.suite && a.case == b.case) {
        let sampled: Vec<_> = case
            .iter_mut()
            .filter_map(path)
            .filter(|path| !path.samples_us.is_empty())
            .collect();
        let runners: Vec<_> = sampled.iter().map(|path| RankedArm::of(path)).collect();
        let standings = standings(&runners, cross.conditions.timer_step_ns);
        for (path, standing) in sampled.into_iter().zip(standings) {
            path.standing = Some(standing);
            path.samples_us.clear();
        }
    }
}
