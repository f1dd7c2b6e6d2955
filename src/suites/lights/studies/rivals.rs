//! Compares one arm with the best of its rivals, in every case in which they were timed together.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::measure::ties::{RankedArm, leaders};
use crate::results::{Device, Measurement};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight, figure};
use crate::words::{counted, factor, span};

/// One arm against its rivals, case by case.
pub struct RivalComparison<'a> {
    pub arm: &'a str,
    rivals: &'a [&'a str],
    pub cases: Vec<CaseComparison<'a>>,
}

/// The arm against its fastest rival, in one case of one run.
pub struct CaseComparison<'a> {
    /// The arm's own result.
    pub own: &'a Measurement,
    pub rival: &'a Measurement,
    /// The rival's p10 divided by the arm's.
    pub speed_up: f64,
    is_tie: bool,
    /// Whether all of the rivals were timed in this case.
    has_every_rival: bool,
}

/// What a row of the summary table stands for.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
struct SceneAtResolution<'a> {
    scene: &'a str,
    resolution: &'a str,
}

impl<'a> RivalComparison<'a> {
    /// `cases` holds the timed results of each case of each run. A case that lacks the arm, or every rival, is skipped.
    pub fn new(arm: &'a str, rivals: &'a [&'a str], cases: &[Vec<&'a Measurement>]) -> Self {
        let cases = cases
            .iter()
            .filter_map(|results| CaseComparison::new(arm, rivals, results))
            .collect();
        Self { arm, rivals, cases }
    }

    /// A table of every case, with a row for each scene and resolution, and a column for each number of lights.
    pub fn summary(&self, device: &Device) -> Table {
        let worst_cases = self.worst_cases();
        let rows: Vec<_> = worst_cases.iter().collect();
        let light_counts: BTreeSet<&u64> = worst_cases.values().flat_map(IndexMap::keys).collect();

        let mut table =
            Table::over(format!("{} against the best of {}", self.arm, self.rivals.join(", ")), &rows);
        table.column(ColumnRole::Name, "scene", |(row, _)| format!("{} {}", row.scene, row.resolution));
        for lights in light_counts {
            table.column(ColumnRole::Answer, &format!(">{lights} lights"), |(_, by_lights)| {
                by_lights.get(lights).map(|comparison| comparison.cell()).unwrap_or_default()
            });
        }

        let shown: Vec<&CaseComparison> = worst_cases.values().flat_map(IndexMap::values).copied().collect();
        let mut method = format!(
            "Each cell has {}'s p10 in µs and its speed-up, on {} with --visible bits and no shading. A case that \
             several runs measured shows its worst.",
            self.arm, device.name
        );
        let incomplete = shown.iter().filter(|comparison| !comparison.has_every_rival).count();
        if incomplete > 0 {
            method += &format!(" Not every rival ran in {}.", counted(incomplete, "case"));
        }
        Table {
            lead: vec![self.describe_outcome(&shown)],
            notes: vec![method],
            weight: Weight::Main,
            ..table.finish()
        }
    }

    /// For each scene and resolution, and each number of lights, the run in which the arm did worst.
    fn worst_cases(&self) -> IndexMap<SceneAtResolution<'a>, IndexMap<u64, &CaseComparison<'a>>> {
        let mut rows: IndexMap<SceneAtResolution, IndexMap<u64, &CaseComparison>> = IndexMap::new();
        for comparison in &self.cases {
            let case = &comparison.own.case;
            let row = SceneAtResolution { scene: case.text("scene"), resolution: case.text("resolution") };
            let lights = case.number("lights").unwrap_or_default();
            let worst = rows.entry(row).or_default().entry(lights).or_insert(comparison);
            if comparison.speed_up < worst.speed_up {
                *worst = comparison;
            }
        }
        // The proposal's scene comes first. Sorting resolutions by their length puts 640x360 before 1898x982.
        rows.sort_by_key(|&SceneAtResolution { scene, resolution }, _| {
            (scene != "proposal", scene, resolution.len(), resolution)
        });
        rows
    }

    /// The sentences that count the arm's wins, and name each of its ties and losses.
    fn describe_outcome(&self, comparisons: &[&CaseComparison]) -> String {
        let mut winning_speed_ups = Vec::new();
        let mut ties = Vec::new();
        let mut losses = Vec::new();
        for comparison in comparisons {
            if comparison.is_tie {
                ties.push(comparison.describe());
            } else if comparison.speed_up > 1.0 {
                winning_speed_ups.push(comparison.speed_up);
            } else {
                losses.push(comparison.describe());
            }
        }

        let wins = winning_speed_ups.len();
        let mut text = format!("{} is faster in {wins} of {}", self.arm, counted(comparisons.len(), "case"));
        if wins > 0 {
            text += &format!(", by {}×", span(winning_speed_ups, factor));
        }
        text.push('.');
        if !ties.is_empty() {
            text += &format!(" It ties in {}: {}.", ties.len(), ties.join("; "));
        }
        if !losses.is_empty() {
            text += &format!(" It is slower in {}: {}.", losses.len(), losses.join("; "));
        }
        text
    }
}

impl<'a> CaseComparison<'a> {
    /// Compares `arm` with the fastest of `rivals` among the results of one case, all as shaderc compiled them.
    fn new(arm: &str, rivals: &[&str], results: &[&'a Measurement]) -> Option<Self> {
        let (own, own_time) = find_timed(results, arm, "shaderc")?;
        let timed_rivals: Vec<_> = rivals
            .iter()
            .filter_map(|rival| find_timed(results, rival, "shaderc"))
            .collect();
        let &(rival, rival_time) =
            timed_rivals.iter().min_by(|(_, left), (_, right)| left.total_cmp(right))?;
        let is_leader = leaders(&[own, rival].map(RankedArm::of), None);
        Some(Self {
            own,
            rival,
            speed_up: rival_time / own_time,
            is_tie: is_leader == [true; 2],
            has_every_rival: timed_rivals.len() == rivals.len(),
        })
    }

    /// The arm's time with its speed-up, such as `10.0 (4.0×)`.
    fn cell(&self) -> Cell {
        let outcome = if self.is_tie { "tie".into() } else { format!("{}×", factor(self.speed_up)) };
        let text = format!("{} ({outcome})", figure(self.own.time.p10_us.unwrap_or_default()));
        Cell::ordered(text, self.speed_up).toned(Tone::Poor, !self.is_tie && self.speed_up < 1.0)
    }

    /// Names the case and the rival in a sentence.
    fn describe(&self) -> String {
        let [scene, resolution, lights] = ["scene", "resolution", "lights"]
            .map(|axis| self.own.case.display_value(axis).unwrap_or_default());
        format!("{scene} at {resolution} with {lights} lights, against {}", self.rival.arm)
    }
}

/// Finds one arm from one compiler among the results of a case, and returns it with its p10 in µs.
pub fn find_timed<'a>(
    results: &[&'a Measurement],
    arm: &str,
    compiler: &str,
) -> Option<(&'a Measurement, f64)> {
    let result = results.iter().find(|result| result.arm == arm && result.compiler == compiler)?;
    Some((result, result.time.p10_us?))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::{Case, Identity, Ratio, Time};

    /// One case of a run that has only one of the rivals.
    fn run(lights: u64, own: f64, rival: f64) -> [Measurement; 2] {
        let case = Case::default()
            .with("scene", "clump")
            .with("resolution", "8x8")
            .with("lights", lights);
        let ratio = Ratio {
            value: own / rival,
            interval: Some([0.99, 1.01].map(|end| end * own / rival)),
            ..Ratio::default()
        };
        [("L1", rival, None), ("M1", own, Some(ratio))].map(|(arm, p10, ratio)| Measurement {
            identity: Identity {
                arm: arm.into(),
                compiler: "shaderc".into(),
                case: case.clone(),
                ..Identity::default()
            },
            time: Time { p10_us: Some(p10), ..Time::default() },
            ratio,
            ..Measurement::default()
        })
    }

    #[test]
    fn a_loss_in_any_run_is_counted_and_named() {
        let runs = [run(1, 10.0, 40.0), run(2, 10.0, 10.05), run(3, 10.0, 20.0), run(3, 10.0, 9.5)];
        let cases: Vec<Vec<&Measurement>> = runs.iter().map(|results| results.iter().collect()).collect();
        let table = RivalComparison::new("M1", &["A2", "L1"], &cases).summary(&Device::default());
        assert_eq!(
            table.lead,
            ["M1 is faster in 1 of 3 cases, by 4.0×. It ties in 1: clump at 8x8 with 2 lights, against L1. \
              It is slower in 1: clump at 8x8 with 3 lights, against L1."]
        );
        let cells: Vec<_> = table.rows[0].iter().map(|cell| cell.text.as_str()).collect();
        assert_eq!(cells, ["clump 8x8", "10.0 (4.0×)", "10.0 (tie)", "10.0 (0.95×)"]);
        assert!(table.notes[0].ends_with("Not every rival ran in 3 cases."));
    }
}
