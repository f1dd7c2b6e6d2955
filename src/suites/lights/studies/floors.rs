//! The tables of the study "Light assignment against its floor": the mask arms beside their rivals, and each time
//! beside its *floor*. A floor is the least time that the hardware allows for an arm's dispatches and output, as the
//! device's calibration predicts it.

use std::collections::BTreeMap;

use super::rivals::{RivalComparison, find_timed};
use crate::measure::estimate::geometric_mean;
use crate::results::{Bench, Cache, Calibration, Case, CrossResult, Document, Measurement};
use crate::table::{Cell, Table, figure};

/// The columns that [`case_cells`] fills.
const CASE_COLUMNS: [&str; 3] = ["scene", "resolution", ">lights"];

/// Makes the study's tables for each calibration of a GPU among the documents.
pub fn tables(documents: &[Document]) -> Vec<Table> {
    let mut tables = Vec::new();
    for document in documents {
        if let Document::Calibrate(calibration) = document
            && !calibration.device.is_cpu()
        {
            tables.extend(FloorStudy::gather(documents, calibration).tables());
        }
    }
    tables.retain(|table| !table.rows.is_empty());
    tables
}

/// The results of one calibrated device.
struct FloorStudy<'a> {
    calibration: &'a Calibration,
    /// For each case of each run, the results that [`is_studied`] accepts. The proposal's scene comes first.
    cases: Vec<Vec<&'a Measurement>>,
    /// The results of `vkarms cross`, which have the times in Dawn.
    cross_results: Vec<&'a CrossResult>,
}

/// Whether a result is a time of this suite on the proposal's grid, with the visible set as a mask and no shading.
fn is_studied(result: &Measurement) -> bool {
    result.suite == "lights"
        && result.time.p10_us.is_some()
        && result.case.text("visible") == "bits"
        && result.case.get("shade").is_none()
        && super::has_proposal_grid_and_no_decals(&result.case)
}

impl<'a> FloorStudy<'a> {
    /// Collects the results of the calibration's device. Of `bench` runs, it takes those with warm caches.
    fn gather(documents: &'a [Document], calibration: &'a Calibration) -> Self {
        let mut cases: Vec<Vec<&Measurement>> = Vec::new();
        let mut cross_results = Vec::new();
        for document in documents {
            match document {
                Document::Bench(run @ Bench { device, results, conditions, .. })
                    if device.is_like(&calibration.device)
                        && !run.has_several_places()
                        && conditions.cache == Cache::Warm =>
                {
                    for case_results in results.chunk_by(|left, right| left.case == right.case) {
                        cases.push(case_results.iter().filter(|result| is_studied(result)).collect());
                    }
                }
                Document::Cross(cross) if cross.device.is_like(&calibration.device) => {
                    cross_results.extend(&cross.results);
                }
                _ => {}
            }
        }
        cases.sort_by_key(|results| {
            results.first().is_none_or(|result| result.case.text("scene") != "proposal")
        });
        Self { calibration, cases, cross_results }
    }

    fn tables(&self) -> Vec<Table> {
        let format_a = RivalComparison::new("M1", &["A2", "A3", "L1", "UE"], &self.cases);
        let format_b = RivalComparison::new("Z3", &["Z1", "Z2"], &self.cases);
        let device = &self.calibration.device;
        vec![
            format_a.summary(device),
            format_b.summary(device),
            self.worst_case_table(&format_a),
            self.every_run_table(&format_a),
            self.every_run_table(&format_b),
            self.compiler_table(),
        ]
    }

    /// The floor of a result in µs: the fixed cost of its dispatches, and the time to write its output.
    fn floor_us(&self, result: &Measurement) -> Option<f64> {
        let Calibration { dispatch_us, further_dispatch_us, bandwidth_gb_per_s, .. } = *self.calibration;
        let writing_us = result.metrics.get("output_bytes")? / bandwidth_gb_per_s? / 1e3;
        let further_dispatches = result.dispatches.saturating_sub(1) as f64;
        Some(dispatch_us? + further_dispatches * further_dispatch_us? + writing_us)
    }

    /// A result's p10 as a multiple of its floor.
    fn times_floor(&self, result: &Measurement) -> Option<f64> {
        Some(result.time.p10_us? / self.floor_us(result)?)
    }

    /// The note that says how the times were measured and the floors predicted.
    fn method_note(&self) -> String {
        let Calibration { device, dispatch_us, further_dispatch_us, bandwidth_gb_per_s, .. } =
            self.calibration;
        let [first, further, bandwidth] =
            [dispatch_us, further_dispatch_us, bandwidth_gb_per_s].map(|value| Cell::figure(*value).text);
        format!(
            "Measured on {device}, with --visible bits. Times are the p10 in µs. A floor is predicted: {first} µs \
             for one dispatch, {further} for each further one, and the output's bytes at {bandwidth} GB/s."
        )
    }

    /// For each number of lights, the arm's worst and mean figures over every scene and screen. Those are what an
    /// engine budgets for.
    fn worst_case_table(&self, comparison: &RivalComparison) -> Table {
        // Each case's speed-up, with its time as a multiple of its floor.
        let mut by_lights: BTreeMap<u64, Vec<(f64, f64)>> = BTreeMap::new();
        for case in &comparison.cases {
            if let Some(multiple) = self.times_floor(case.own) {
                let lights = case.own.case.number("lights").unwrap_or_default();
                by_lights.entry(lights).or_default().push((case.speed_up, multiple));
            }
        }

        let columns = [">lights", ">cases", ">least speed-up", ">× floor, geometric mean", ">× floor, worst"];
        let mut table = Table::new(format!("{} at its worst", comparison.arm), &columns);
        for (lights, cases) in by_lights {
            let (speed_ups, multiples): (Vec<f64>, Vec<f64>) = cases.iter().copied().unzip();
            table.rows.push(vec![
                Cell::count(Some(lights)),
                Cell::count(Some(cases.len() as u64)),
                Cell::figure(speed_ups.into_iter().reduce(f64::min)),
                Cell::figure(Some(geometric_mean(&multiples))),
                Cell::figure(multiples.into_iter().reduce(f64::max)),
            ]);
        }
        table.notes.push(self.method_note());
        table
    }

    /// The arm beside its floor and its best rival, with a row for each case of each run.
    fn every_run_table(&self, comparison: &RivalComparison) -> Table {
        let arm = comparison.arm;
        let time_column = format!(">{arm} µs");
        let mut columns = CASE_COLUMNS.to_vec();
        columns.extend([&time_column, ">floor µs", "best rival", ">its µs", ">speed-up"]);
        let mut table = Table::new(format!("{arm} beside its floor, in every run"), &columns);

        for case in &comparison.cases {
            let mut row = case_cells(&case.own.case);
            row.extend([
                Cell::figure(case.own.time.p10_us),
                Cell::figure(self.floor_us(case.own)),
                Cell::from(&case.rival.arm),
                Cell::figure(case.rival.time.p10_us),
                Cell::figure(Some(case.speed_up)),
            ]);
            table.rows.push(row);
        }
        table.notes.push(self.method_note());
        table
    }

    /// Every arm that ran from both shaderc's and Tint's code, beside its floor and its time in Dawn.
    fn compiler_table(&self) -> Table {
        let mut columns = CASE_COLUMNS.to_vec();
        columns.extend([
            "arm",
            ">dispatches",
            ">output MB",
            ">floor µs",
            ">shaderc µs",
            ">× floor",
            ">Tint µs",
            ">Dawn µs",
        ]);
        let mut table = Table::new("Each arm beside its floor, and through Tint and Dawn", &columns);

        let mut dawn_floor_us = None;
        for results in &self.cases {
            for result in results.iter().filter(|result| result.compiler == "shaderc") {
                let Some((_, tint_us)) = find_timed(results, &result.arm, "tint") else { continue };
                let in_dawn = self
                    .cross_results
                    .iter()
                    .find(|cross| cross.arm == result.arm && cross.case == result.case)
                    .and_then(|cross| cross.dawn.as_ref());
                if dawn_floor_us.is_none() {
                    dawn_floor_us = in_dawn.and_then(|dawn| dawn.floor_us);
                }

                let mut row = case_cells(&result.case);
                row.extend([
                    Cell::from(&result.arm),
                    Cell::count(Some(result.dispatches as u64)),
                    Cell::figure(result.metrics.get("output_bytes").map(|bytes| bytes / 1e6)),
                    Cell::figure(self.floor_us(result)),
                    Cell::figure(result.time.p10_us),
                    Cell::figure(self.times_floor(result)),
                    Cell::figure(Some(tint_us)),
                    Cell::figure(in_dawn.and_then(|dawn| dawn.time.p10_us)),
                ]);
                table.rows.push(row);
            }
        }

        table.notes.push(self.method_note());
        table
            .notes
            .push("shaderc's and Tint's code ran natively, in one run. Dawn ran in a run of its own.".into());
        if let Some(floor) = dawn_floor_us {
            table
                .notes
                .push(format!("One tiny dispatch takes {} µs in Dawn.", figure(floor)));
        }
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
