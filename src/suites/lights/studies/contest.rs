//! One light arm against the best of its rivals, in every case where they met.

use std::collections::BTreeSet;

use indexmap::IndexMap;

use crate::measure::ties::{RankedArm, leaders};
use crate::results::{Device, Measurement};
use crate::table::{Cell, ColumnRole, Table, Tone, Weight, figure};
use crate::words::{counted, factor, span};

pub struct RivalComparison<'a> {
    pub arm: &'a str,
    rivals: &'a [&'a str],
    pub bouts: Vec<CaseComparison<'a>>,
}

/// One case of one run.
pub struct CaseComparison<'a> {
    pub own: &'a Measurement,
    pub rival: &'a Measurement,
    pub speed_up: f64,
    is_tie: bool,
    has_every_rival: bool,
}

impl<'a> RivalComparison<'a> {
    /// `cases` holds the timed results of each case of each run.
    pub fn new(arm: &'a str, rivals: &'a [&'a str], cases: &[Vec<&'a Measurement>]) -> Self {
        let bout = |case: &Vec<&'a Measurement>| {
            let timed: Vec<_> = rivals.iter().filter_map(|rival| find(case, rival, "shaderc")).collect();
            let (own, time) = find(case, arm, "shaderc")?;
            let &(rival, rival_time) = timed.iter().min_by(|a, b| a.1.total_cmp(&b.1))?;
            let is_tie = leaders(&[own, rival].map(RankedArm::of), None) == [true; 2];
            let has_every_rival = timed.len() == rivals.len();
            Some(CaseComparison { own, rival, speed_up: rival_time / time, is_tie, has_every_rival })
        };
        Self { arm, rivals, bouts: cases.iter().filter_map(bout).collect() }
    }

    /// Every case in a few rows, with a column for each number of lights.
    pub fn summary(&self, device: &Device) -> Table {
        let mut places: IndexMap<[&str; 2], IndexMap<u64, &CaseComparison>> = IndexMap::new();
        for bout in &self.bouts {
            let case = &bout.own.case;
            let counts = places.entry(["scene", "resolution"].map(|axis| case.text(axis))).or_default();
            let worst = counts.entry(case.number("lights").unwrap_or_default()).or_insert(bout);
            if bout.speed_up < worst.speed_up {
                *worst = bout;
            }
        }
        places.sort_by_key(|&[scene, resolution], _| {
            (scene != "proposal", scene, resolution.len(), resolution)
        });
        let rows: Vec<_> = places.iter().collect();
        let mut table =
            Table::over(format!("{} against the best of {}", self.arm, self.rivals.join(", ")), &rows);
        table.column(ColumnRole::Name, "scene", |(place, _)| place.join(" "));
        for lights in places.values().flat_map(IndexMap::keys).collect::<BTreeSet<_>>() {
            table.column(ColumnRole::Answer, &format!(">{lights} lights"), |(_, counts)| {
                counts.get(lights).map(|bout| bout.cell()).unwrap_or_default()
            });
        }
        let bouts: Vec<_> = places.values().flat_map(IndexMap::values).copied().collect();
        let mut method = format!(
            "Each cell has {}'s p10 in µs and its speed-up, on {} with --visible bits and no shading. A case that \
             several runs measured shows its worst.",
            self.arm, device.name
        );
        let partial = bouts.iter().filter(|bout| !bout.has_every_rival).count();
        method
            .extend((partial > 0).then(|| format!(" Not every rival ran in {}.", counted(partial, "case"))));
        Table {
            lead: vec![self.outcome(&bouts)],
            notes: vec![method],
            weight: Weight::Main,
            ..table.finish()
        }
    }

    fn outcome(&self, bouts: &[&CaseComparison]) -> String {
        let (ties, decided): (Vec<&CaseComparison>, _) = bouts.iter().partition(|bout| bout.is_tie);
        let (wins, losses): (Vec<&CaseComparison>, _) = decided.iter().partition(|bout| bout.speed_up > 1.0);
        let mut parts =
            vec![format!("{} is faster in {} of {}", self.arm, wins.len(), counted(bouts.len(), "case"))];
        parts.extend(
            (!wins.is_empty())
                .then(|| format!("by {}×", span(wins.iter().map(|bout| bout.speed_up), factor))),
        );
        let mut text = parts.join(", ") + ".";
        for (verb, bouts) in [("ties", ties), ("is slower", losses)] {
            let places = bouts.iter().map(|bout| bout.place()).collect::<Vec<_>>().join("; ");
            text.extend((!bouts.is_empty()).then(|| format!(" It {verb} in {}: {places}.", bouts.len())));
        }
        text
    }
}

impl CaseComparison<'_> {
    fn cell(&self) -> Cell {
        let against = if self.is_tie { "tie".into() } else { format!("{}×", factor(self.speed_up)) };
        let text = format!("{} ({against})", figure(self.own.time.p10_us.unwrap_or_default()));
        Cell::ordered(text, self.speed_up).toned(Tone::Poor, !self.is_tie && self.speed_up < 1.0)
    }

    fn place(&self) -> String {
        let [scene, resolution, lights] =
            ["scene", "resolution", "lights"].map(|axis| self.own.case.spelt(axis).unwrap_or_default());
        format!("{scene} at {resolution} with {lights} lights, against {}", self.rival.arm)
    }
}

/// An arm of one case, with its p10.
pub fn find<'a>(case: &[&'a Measurement], arm: &str, compiler: &str) -> Option<(&'a Measurement, f64)> {
    let result = case.iter().find(|result| result.arm == arm && result.compiler == compiler)?;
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
        let cases: Vec<_> = runs.iter().map(Vec::from_iter).collect();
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
