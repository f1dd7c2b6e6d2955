//! The mask arms beside their rivals, and each time beside the least that the hardware allows.

use crate::report::table::{Cell, Table, figure};
use crate::results::{ArmResult, Bench, Calibration, Case, CrossResult, Document};

/// M1's goals in the proposal's scene: microseconds in four cases, and a speed-up over its best rival there.
const GOAL_US: [(&str, u64, f64); 4] = [
    ("1898x982", 1024, 10.0),
    ("1898x982", 4096, 18.0),
    ("3840x2160", 1024, 18.0),
    ("3840x2160", 4096, 45.0),
];
const M1_SPEED_UP: f64 = 3.0;
/// Anywhere else it may take this multiple of that rival's time.
const M1_ALLOWANCE: f64 = 1.1;
/// Z3's goal in those four cases.
const Z3_SPEED_UP: f64 = 2.0;

const CASE_COLUMNS: [&str; 3] = ["scene", "resolution", ">lights"];

pub fn tables(documents: &[Document]) -> Vec<Table> {
    let calibrations = documents.iter().filter_map(|document| match document {
        Document::Calibrate(calibration) if !calibration.device.is_cpu() => Some(calibration),
        _ => None,
    });
    let studies = calibrations.flat_map(|calibration| {
        let study = Study::gather(documents, calibration);
        [study.m1(), study.z3(), study.paths()]
    });
    studies.filter(|table| !table.rows.is_empty()).collect()
}

/// What one device measured with the visible set as a mask.
struct Study<'a> {
    calibration: &'a Calibration,
    /// The timed results of each case of each run.
    cases: Vec<Vec<&'a ArmResult>>,
    crossed: Vec<&'a CrossResult>,
}

impl<'a> Study<'a> {
    fn gather(documents: &'a [Document], calibration: &'a Calibration) -> Self {
        let mut study = Self { calibration, cases: Vec::new(), crossed: Vec::new() };
        let wanted = |result: &&ArmResult| {
            let plain = result.case.text("visible") == "bits" && result.case.get("shade").is_none();
            plain && result.suite == "lights" && result.time.p10_us.is_some()
        };
        for document in documents {
            match document {
                Document::Bench(Bench { device, results, .. }) if device.is_like(&calibration.device) => {
                    let cases = results.chunk_by(|a, b| a.case == b.case);
                    study.cases.extend(cases.map(|case| case.iter().filter(wanted).collect()));
                }
                Document::Cross(cross) if cross.device.is_like(&calibration.device) => {
                    study.crossed.extend(&cross.results);
                }
                _ => {}
            }
        }
        study.cases.sort_by_key(|case| case.first().is_none_or(|each| each.case.text("scene") != "proposal"));
        study
    }

    fn floor(&self, result: &ArmResult) -> Option<f64> {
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

    fn m1(&self) -> Table {
        self.contest("M1", &["A2", "A3", "L1", "UE"], |case, time, rival| match goal_us(case) {
            Some(goal) => {
                (format!("{goal} µs, and {M1_SPEED_UP}× faster"), time <= goal && rival >= M1_SPEED_UP * time)
                    .into()
            }
            None => (format!("at most {M1_ALLOWANCE}× its time"), time <= M1_ALLOWANCE * rival).into(),
        })
    }

    fn z3(&self) -> Table {
        self.contest("Z3", &["Z1", "Z2"], |case, time, rival| {
            goal_us(case).map(|_| (format!("{Z3_SPEED_UP}× faster"), rival >= Z3_SPEED_UP * time))
        })
    }

    /// One row for each case in which an arm ran beside all its rivals. `judge` names a case's goal,
    /// and says whether the arm's time and the best rival's meet it.
    fn contest(
        &self,
        arm: &str,
        rivals: &[&str],
        judge: fn(&Case, f64, f64) -> Option<(String, bool)>,
    ) -> Table {
        let own = format!(">{arm} µs");
        let rest = [&own, ">floor µs", "best rival", ">its µs", ">speed-up", "goal", "verdict"];
        let title = format!("{arm} against the best of {}", rivals.join(", "));
        let mut table = Table::new(title, &[&CASE_COLUMNS[..], &rest].concat());
        let (mut goals, mut missed) = (0, Vec::new());
        // A run that compares compilers repeats cases of the main one.
        for case in self.cases.iter().filter(|case| case.iter().all(|each| each.compiler == "shaderc")) {
            let others: Option<Vec<_>> = rivals.iter().map(|rival| find(case, rival, "shaderc")).collect();
            let best = others.and_then(|others| others.into_iter().min_by(|a, b| a.1.total_cmp(&b.1)));
            let Some(((result, time), (rival, rival_time))) = find(case, arm, "shaderc").zip(best) else {
                continue;
            };
            let mut row = case_cells(&result.case);
            let verdict = judge(&result.case, time, rival_time);
            goals += usize::from(verdict.is_some());
            if matches!(verdict, Some((_, false))) {
                missed.push(format!("{} at {} with {} lights", row[0].text, row[1].text, row[2].text));
            }
            row.extend([Cell::figure(Some(time)), Cell::figure(self.floor(result)), Cell::from(&rival.arm)]);
            row.extend([rival_time, rival_time / time].map(|value| Cell::figure(Some(value))));
            let verdict = verdict.map(|(goal, met)| [goal, if met { "met" } else { "missed" }.into()]);
            row.extend(verdict.unwrap_or_default().map(Cell::from));
            table.rows.push(row);
        }
        table.lead.push(format!("{arm} meets its goal in {} of {goals} cases.", goals - missed.len()));
        table.lead.extend((!missed.is_empty()).then(|| format!("It misses: {}.", missed.join("; "))));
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
                let crossed =
                    self.crossed.iter().find(|each| each.arm == result.arm && each.case == result.case);
                let dawn = crossed.and_then(|crossed| crossed.dawn.as_ref());
                dawn_floor = dawn_floor.or(dawn.and_then(|dawn| dawn.floor_us));
                let (time, floor) = (result.time.p10_us, self.floor(result));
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

fn find<'a>(case: &[&'a ArmResult], arm: &str, compiler: &str) -> Option<(&'a ArmResult, f64)> {
    let result = case.iter().find(|result| result.arm == arm && result.compiler == compiler)?;
    Some((result, result.time.p10_us?))
}

fn case_cells(case: &Case) -> Vec<Cell> {
    vec![case.text("scene").into(), case.text("resolution").into(), Cell::count(case.number("lights"))]
}

fn goal_us(case: &Case) -> Option<f64> {
    let matching =
        |goal: &&(&str, u64, f64)| goal.0 == case.text("resolution") && Some(goal.1) == case.number("lights");
    GOAL_US.iter().find(matching).filter(|_| case.text("scene") == "proposal").map(|goal| goal.2)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Metrics, Time};

    /// M1's row, from made-up times for it and for its best rival.
    fn row(scene: &str, m1: f64, rival: f64) -> String {
        let case = Case::default().with("resolution", "1898x982").with("lights", 1024);
        let result = |(arm, p10): (&str, f64)| ArmResult {
            suite: "lights".into(),
            arm: arm.into(),
            compiler: "shaderc".into(),
            case: case.clone().with("scene", scene).with("visible", "bits"),
            time: Time { p10_us: Some(p10), ..Time::default() },
            dispatches: 2,
            metrics: Metrics::from([("output_bytes".into(), 2e6)]),
            ..ArmResult::default()
        };
        let results =
            [("A2", 900.0), ("A3", 900.0), ("L1", rival), ("UE", 900.0), ("M1", m1)].map(result).into();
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
        Vec::from_iter(tables[0].rows[0][3..].iter().map(|cell| cell.text.as_str())).join(" | ")
    }

    #[test]
    fn floors_and_verdicts_follow_the_figures() {
        assert_eq!(row("proposal", 9.0, 45.0), "9.00 | 5.50 | L1 | 45.0 | 5.00 | 10 µs, and 3× faster | met");
        assert!(row("proposal", 10.5, 45.0).ends_with("missed"));
        assert!(row("proposal", 9.0, 26.0).ends_with("missed"));
        assert!(row("clump", 48.0, 45.0).ends_with("met"));
        assert!(row("clump", 50.0, 45.0).ends_with("missed"));
    }
}
