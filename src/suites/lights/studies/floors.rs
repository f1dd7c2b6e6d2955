//! The mask arms beside their rivals, and each time beside the least that the hardware allows.

use std::collections::BTreeMap;

use super::contest::{RivalComparison, find};
use crate::results::{Bench, Cache, Calibration, Case, CrossResult, Document, Measurement};
use crate::table::{Cell, Table, figure};

const CASE_COLUMNS: [&str; 3] = ["scene", "resolution", ">lights"];

pub fn tables(documents: &[Document]) -> Vec<Table> {
    let calibrations = documents.iter().filter_map(|document| match document {
        Document::Calibrate(calibration) if !calibration.device.is_cpu() => Some(calibration),
        _ => None,
    });
    let studies = calibrations.flat_map(|calibration| {
        let study = FloorStudy::gather(documents, calibration);
        let contests = [("M1", &["A2", "A3", "L1", "UE"][..]), ("Z3", &["Z1", "Z2"])];
        let contests = contests.map(|(arm, rivals)| RivalComparison::new(arm, rivals, &study.cases));
        let summaries = contests.iter().map(|contest| contest.summary(&calibration.device));
        summaries
            .chain([study.bounds(&contests[0])])
            .chain(contests.iter().map(|contest| study.details(contest)))
            .chain([study.paths()])
            .collect::<Vec<_>>()
    });
    studies.filter(|table| !table.rows.is_empty()).collect()
}

/// What one device measured with the visible set as a mask.
struct FloorStudy<'a> {
    calibration: &'a Calibration,
    /// The timed results of each case of each run.
    cases: Vec<Vec<&'a Measurement>>,
    crossed: Vec<&'a CrossResult>,
}

impl<'a> FloorStudy<'a> {
    fn gather(documents: &'a [Document], calibration: &'a Calibration) -> Self {
        let mut study = Self { calibration, cases: Vec::new(), crossed: Vec::new() };
        let wanted = |result: &&Measurement| {
            let plain = result.case.text("visible") == "bits" && result.case.get("shade").is_none();
            plain
                && super::has_the_proposals_job(&result.case)
                && result.suite == "lights"
                && result.time.p10_us.is_some()
        };
        for document in documents {
            match document {
                Document::Bench(Bench { device, results, conditions, .. })
                    if device.is_like(&calibration.device) && conditions.cache == Cache::Warm =>
                {
                    let cases = results.chunk_by(|a, b| a.case == b.case);
                    study.cases.extend(cases.map(|case| case.iter().filter(wanted).collect()));
                }
                Document::Cross(cross) if cross.device.is_like(&calibration.device) => {
                    study.crossed.extend(&cross.results);
                }
                _ => {}
            }
        }
        study
            .cases
            .sort_by_key(|case| case.first().is_none_or(|each| each.case.text("scene") != "proposal"));
        study
    }

    fn floor(&self, result: &Measurement) -> Option<f64> {
        let Calibration { dispatch_us, further_dispatch_us, bandwidth_gb_per_s, .. } = *self.calibration;
        let writing = result.metrics.get("output_bytes")? / bandwidth_gb_per_s? / 1e3;
        Some(dispatch_us? + result.dispatches.saturating_sub(1) as f64 * further_dispatch_us? + writing)
    }

    fn method(&self) -> String {
        let Calibration { device, dispatch_us, further_dispatch_us, bandwidth_gb_per_s, .. } =
            self.calibration;
        let [first, further, bandwidth] =
            [dispatch_us, further_dispatch_us, bandwidth_gb_per_s].map(|value| Cell::figure(*value).text);
        format!(
            "Measured on {device}, with --visible bits. Times are the p10 in µs. A floor is predicted: {first} µs \
             for one dispatch, {further} for each further one, and the output's bytes at {bandwidth} GB/s."
        )
    }

    /// The worst and the mean over every scene and screen, which is what an engine budgets for.
    fn bounds(&self, contest: &RivalComparison) -> Table {
        let mut by_lights = BTreeMap::<u64, Vec<(f64, f64)>>::new();
        for bout in &contest.bouts {
            let multiple = bout.own.time.p10_us.zip(self.floor(bout.own)).map(|(time, floor)| time / floor);
            let lights = bout.own.case.number("lights").unwrap_or_default();
            by_lights
                .entry(lights)
                .or_default()
                .extend(multiple.map(|multiple| (bout.speed_up, multiple)));
        }
        let columns = [">lights", ">cases", ">least speed-up", ">× floor, geometric mean", ">× floor, worst"];
        let mut table = Table::new(format!("{} at its worst", contest.arm), &columns);
        for (lights, cases) in by_lights.into_iter().filter(|(_, cases)| !cases.is_empty()) {
            let (speed_ups, multiples): (Vec<f64>, Vec<f64>) = cases.iter().copied().unzip();
            let mean =
                (multiples.iter().map(|multiple| multiple.ln()).sum::<f64>() / cases.len() as f64).exp();
            let figures =
                [speed_ups.into_iter().reduce(f64::min), Some(mean), multiples.into_iter().reduce(f64::max)];
            let counts = [lights, cases.len() as u64].map(|count| Cell::count(Some(count)));
            table.rows.push(counts.into_iter().chain(figures.map(Cell::figure)).collect());
        }
        table.notes.push(self.method());
        table
    }

    fn details(&self, contest: &RivalComparison) -> Table {
        let (arm, own) = (contest.arm, format!(">{} µs", contest.arm));
        let rest = [&own, ">floor µs", "best rival", ">its µs", ">speed-up"];
        let mut table =
            Table::new(format!("{arm} beside its floor, in every run"), &[&CASE_COLUMNS[..], &rest].concat());
        for bout in &contest.bouts {
            let mut row = case_cells(&bout.own.case);
            row.extend([bout.own.time.p10_us, self.floor(bout.own)].map(Cell::figure));
            row.push(Cell::from(&bout.rival.arm));
            row.extend([bout.rival.time.p10_us, Some(bout.speed_up)].map(Cell::figure));
            table.rows.push(row);
        }
        table.notes.push(self.method());
        table
    }

    /// Every arm that ran from both shaderc's and Tint's code.
    fn paths(&self) -> Table {
        let rest = [
            "arm",
            ">dispatches",
            ">output MB",
            ">floor µs",
            ">shaderc µs",
            ">× floor",
            ">Tint µs",
            ">Dawn µs",
        ];
        let mut table = Table::new(
            "Each arm beside its floor, and through Tint and Dawn",
            &[&CASE_COLUMNS[..], &rest].concat(),
        );
        let mut dawn_floor = None;
        for case in &self.cases {
            for result in case.iter().filter(|result| result.compiler == "shaderc") {
                let Some((_, tint)) = find(case, &result.arm, "tint") else { continue };
                let crossed = self
                    .crossed
                    .iter()
                    .find(|each| each.arm == result.arm && each.case == result.case);
                let dawn = crossed.and_then(|crossed| crossed.dawn.as_ref());
                dawn_floor = dawn_floor.or(dawn.and_then(|dawn| dawn.floor_us));
                let time = result.time.p10_us;
                let floor = self.floor(result);
                let megabytes = result.metrics.get("output_bytes").map(|bytes| bytes / 1e6);
                let multiple = time.zip(floor).map(|(time, floor)| time / floor);
                let mut row = case_cells(&result.case);
                row.extend([Cell::from(&result.arm), Cell::count(Some(result.dispatches as u64))]);
                let dawn = dawn.and_then(|dawn| dawn.time.p10_us);
                row.extend([megabytes, floor, time, multiple, Some(tint), dawn].map(Cell::figure));
                table.rows.push(row);
            }
        }
        table.notes.push(self.method());
        table
            .notes
            .push("shaderc's and Tint's code ran natively, in one run. Dawn ran in a run of its own.".into());
        table
            .notes
            .extend(dawn_floor.map(|floor| format!("One tiny dispatch takes {} µs in Dawn.", figure(floor))));
        table
    }
}

fn case_cells(case: &Case) -> Vec<Cell> {
    vec![case.text("scene").into(), case.text("resolution").into(), Cell::count(case.number("lights"))]
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Identity, Metrics, Time};

    #[test]
    fn a_floor_comes_from_the_calibration_of_the_same_queue() {
        let case = Case::default().with("resolution", "1898x982").with("lights", 1024);
        let result = |(arm, p10): (&str, f64)| Measurement {
            identity: Identity {
                suite: "lights".into(),
                arm: arm.into(),
                compiler: "shaderc".into(),
                case: case.clone().with("scene", "proposal").with("visible", "bits"),
                ..Identity::default()
            },
            time: Time { p10_us: Some(p10), ..Time::default() },
            dispatches: 2,
            metrics: Metrics::from([("output_bytes".into(), 2e6)]),
            ..Measurement::default()
        };
        let results = [("A2", 900.0), ("A3", 900.0), ("L1", 45.0), ("UE", 900.0), ("M1", 9.0)]
            .map(result)
            .into();
        let calibration = Calibration {
            dispatch_us: Some(3.0),
            further_dispatch_us: Some(2.0),
            bandwidth_gb_per_s: Some(4000.0),
            ..Calibration::default()
        };
        let mut other_queue = Calibration { dispatch_us: Some(30.0), ..calibration.clone() };
        other_queue.device.queue = Some(crate::plan::Queue::Compute);
        let tables = tables(&[
            Document::Calibrate(other_queue),
            Document::Bench(Bench { results, ..Bench::default() }),
            Document::Calibrate(calibration),
        ]);
        let row =
            |table: usize| tables[table].rows[0].iter().map(|cell| cell.text.as_str()).collect::<Vec<_>>();
        assert_eq!(row(1)[1..], ["1", "5.00", "1.64", "1.64"]);
        assert_eq!(row(2)[3..], ["9.00", "5.50", "L1", "45.0", "5.00"]);
    }
}
