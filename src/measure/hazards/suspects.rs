//! Whether a read out of bounds, or of memory that nobody wrote, reaches an output: it does if the output changes when
//! the value does.

use super::examination::HazardReport;
use super::runner::{FaultSite, InstrumentedRunner, RunReport, RunSettings};
use crate::Result;
use crate::plan::{Outputs, Workload};
use crate::results::Location;
use crate::shader::instrument::SiteRole;

/// What the suspects give in turn, in place of zero: as floats of 32 or 16 bits a NaN, a huge number and a hugely
/// negative one, since `min` and `max` ignore a NaN. Each differs from the poison of buffers, which a kernel may copy.
const FILLS: [u32; 3] = [0xFFD3_FE6B, 0x7A1C_7A2D, 0xFA1C_FA2D];
/// Outputs that vary by chance pass this many pairs of runs for an effect of the fill in at most 1 of 65,536 cases.
const CONFIRMATIONS: usize = 8;
/// After so many, the search for suspects that reach an output ends.
const MOST_CULPRITS: usize = 4;

/// Runs one arm with different fills, and compares its outputs.
struct FillSearch<'t, 'r, 'g> {
    runner: &'t mut InstrumentedRunner<'r, 'g>,
    workload: &'t dyn Workload,
    arm: &'t str,
    most_iterations: u32,
    /// The outputs when every suspect gives zero.
    baseline: Outputs,
    /// Whether its floats differ from run to run even so.
    floats_vary: bool,
}

/// Adds the hazards and notes of both kinds.
pub fn try_all(
    runner: &mut InstrumentedRunner,
    first: &RunReport,
    workload: &dyn Workload,
    arm: &str,
    found: &mut HazardReport,
) -> Result<()> {
    let has_strays = first.faults.iter().any(|seen| seen.site.role == SiteRole::StrayRead);
    let suspects = suspects(runner, has_strays);
    if suspects.is_empty() {
        return Ok(());
    }
    let most_iterations = most_iterations(runner, first);
    let mut search = FillSearch {
        runner,
        workload,
        arm,
        most_iterations,
        baseline: Outputs::default(),
        floats_vary: false,
    };
    let filled = search.run(FILLS[0], &suspects)?;
    if has_strays || has_sightings(&filled) {
        search.judge(first, &suspects, found)?;
    }
    Ok(())
}

/// The numbers of the sites whose values can be changed, in order.
fn suspects(runner: &InstrumentedRunner, has_strays: bool) -> Vec<u32> {
    let mut numbers = Vec::new();
    for stage in runner.guarded.timed_stages() {
        let sites = (stage.first_site..).zip(&stage.code(runner.guarded).sites);
        let is_suspect = |role| role == SiteRole::Variable || (role == SiteRole::StrayRead && has_strays);
        numbers.extend(sites.filter(|(_, site)| is_suspect(site.role)).map(|(number, _)| number));
    }
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// Enough iterations for any thread that no fill misleads. One that waits on an atomic may need far more than last time.
fn most_iterations(runner: &InstrumentedRunner, first: &RunReport) -> u32 {
    let guarded = runner.guarded;
    let most = guarded
        .stages
        .iter()
        .map(|stage| first.totals(stage).iterations)
        .max()
        .unwrap_or(0);
    let mut sites = guarded.stages.iter().flat_map(|stage| &stage.code(guarded).sites);
    let may_wait = sites.any(|site| matches!(site.role, SiteRole::Atomic(atomic) if atomic.is_heeded));
    let (factor, spare) = if may_wait { (64, 1 << 16) } else { (4, 1 << 10) };
    most.saturating_mul(factor).saturating_add(spare)
}

fn is_sighting(seen: &FaultSite) -> bool {
    matches!(seen.site.role, SiteRole::StrayRead | SiteRole::Unwritten { .. })
}

fn has_sightings(report: &RunReport) -> bool {
    report.faults.iter().any(is_sighting)
}

impl<'g> FillSearch<'_, '_, 'g> {
    /// A run in which these suspects, and any between them, give the fill.
    fn run(&mut self, fill: u32, suspects: &[u32]) -> Result<RunReport<'g>> {
        let suspects = suspects
            .first()
            .zip(suspects.last())
            .map_or(0..0, |(first, last)| *first..last + 1);
        let run = RunSettings {
            fill,
            suspects,
            most_iterations: self.most_iterations,
            ..RunSettings::natural(Vec::new())
        };
        self.runner.run(&run)
    }

    /// Whether the last run's outputs mean something else than the baseline.
    fn differs(&mut self) -> Result<bool> {
        let outputs = self.runner.outputs()?;
        Ok(outputs.by_name != self.baseline.by_name
            && self.workload.compare(self.arm, &outputs, &self.baseline).is_err()
            && !(self.floats_vary && self.workload.only_floats_differ(&outputs, &self.baseline)))
    }

    /// The report of a run with this fill, and whether that changed an output.
    fn try_fill(&mut self, fill: u32, suspects: &[u32]) -> Result<(RunReport<'g>, bool)> {
        let report = self.run(fill, suspects)?;
        let has_changed = has_sightings(&report) && self.differs()?;
        Ok((report, has_changed))
    }

    /// Whether a fill that has changed an output did so as its cause: it does so every time, and runs with no fill
    /// never differ, at least once their floats are allowed to vary. `None` if they do.
    fn is_cause(&mut self, fill: u32, suspects: &[u32]) -> Result<Option<bool>> {
        for _ in 0..CONFIRMATIONS {
            self.run(0, &[])?;
            if self.differs()? && (std::mem::replace(&mut self.floats_vary, true) || self.differs()?) {
                return Ok(None);
            }
            if !self.try_fill(fill, suspects)?.1 {
                return Ok(Some(false));
            }
        }
        Ok(Some(true))
    }

    fn judge(&mut self, first: &RunReport, suspects: &[u32], found: &mut HazardReport) -> Result<()> {
        self.run(0, &[])?;
        self.baseline = self.runner.outputs()?;
        let mut reports = Vec::new();
        for fill in FILLS {
            let (report, has_changed) = self.try_fill(fill, suspects)?;
            let is_cause = if has_changed { self.is_cause(fill, suspects)? } else { Some(false) };
            if is_cause.is_none() {
                let label = "whether this read reaches an output, since the outputs change from run to run";
                let seen = report.faults.iter().find(|seen| is_sighting(seen));
                let location =
                    seen.map(|seen| report.describer(seen.stage).location(&seen.site.place, label.into()));
                found.leave_unchecked(location.unwrap_or_else(Location::default));
                return Ok(());
            }
            if is_cause == Some(true) {
                let mut room = MOST_CULPRITS;
                return self.blame(fill, suspects, &report, &mut room, found);
            }
            reports.push(report);
        }
        add_notes(first, &reports, found);
        Ok(())
    }

    /// Halves suspects that together change an output, as `report` shows, until it finds those that do so alone.
    fn blame(
        &mut self,
        fill: u32,
        suspects: &[u32],
        report: &RunReport,
        room: &mut usize,
        found: &mut HazardReport,
    ) -> Result<()> {
        let before = *room;
        let (left, right) = suspects.split_at(suspects.len() / 2);
        for half in [left, right].into_iter().filter(|_| suspects.len() > 1) {
            if *room > 0
                && let (report, true) = self.try_fill(fill, half)?
            {
                self.blame(fill, half, &report, room, found)?;
            }
        }
        if *room == before {
            *room -= 1;
            let sightings = report.faults.iter().filter(|seen| is_sighting(seen));
            let is_sure = |seen: &FaultSite| seen.site.role != SiteRole::Unwritten { is_sure: false };
            // A thread that copies the fill passes it on, so the earliest sighting is the one nearest to its source.
            if let Some(seen) = sightings.min_by_key(|seen| (!is_sure(seen), seen.stage.pass, seen.number)) {
                let describer = report.describer(seen.stage);
                found.add(match seen.site.role {
                    SiteRole::StrayRead => describer.stray(seen.site, &seen.fault, true),
                    _ => describer.unwritten(seen.site, &seen.fault, true),
                });
            }
        }
        Ok(())
    }
}

/// `filled` has a report for each fill, none of which changed an output.
fn add_notes(first: &RunReport, filled: &[RunReport], found: &mut HazardReport) {
    for seen in first.faults.iter().filter(|seen| seen.site.role == SiteRole::StrayRead) {
        found.note(first.describer(seen.stage).stray(seen.site, &seen.fault, false));
    }
    // Data may equal one fill by chance, but not all of them.
    let is_in_all = |number| {
        filled
            .iter()
            .all(|report| report.faults.iter().any(|seen| seen.number == number))
    };
    for seen in &filled[0].faults {
        if seen.site.role == (SiteRole::Unwritten { is_sure: true }) && is_in_all(seen.number) {
            found.note(filled[0].describer(seen.stage).unwritten(seen.site, &seen.fault, false));
        }
    }
}
