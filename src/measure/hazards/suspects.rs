//! Finds out whether a read out of bounds, or of memory that nobody wrote, reaches an output. It does if the
//! output changes when the value that is read does.
//!
//! A *suspect* is a site whose undefined value the host can choose. In most runs every suspect gives zero.
//! Here the suspects give a *fill* instead, and if that changes an output, bisection finds the suspects that
//! do so alone. A *sighting* is a fault which shows that a thread read such a value.

use super::report::HazardReport;
use super::runner::{FaultSite, InstrumentedRunner, RunReport, RunSettings};
use crate::Result;
use crate::plan::{Outputs, Workload};
use crate::results::Location;
use crate::shader::instrument::SiteRole;

/// The words that the suspects give in turn, in place of zero. As floats of 32 or 16 bits they are a NaN, a
/// huge number and a hugely negative one, since `min` and `max` ignore a NaN. Each differs from the poison of
/// buffers, which a kernel may copy.
const FILLS: [u32; 3] = [0xFFD3_FE6B, 0x7A1C_7A2D, 0xFA1C_FA2D];
/// How many pairs of runs, without and with a fill, must confirm that the fill changes an output. Outputs
/// that vary by chance pass them all in at most 1 of 65,536 cases.
const CONFIRMATIONS: usize = 8;
/// The search ends once it has found this many suspects that reach an output.
const MAX_CULPRITS: usize = 4;

/// What a fill does to an arm's outputs.
enum FillEffect {
    /// The outputs do not change, or not every time.
    None,
    /// The outputs change every time, while runs without the fill agree.
    ChangesOutputs,
    /// Runs without the fill differ from each other, so nothing can be told.
    Unknown,
}

/// Runs one arm with different fills, and compares its outputs.
struct FillSearch<'t, 'r, 'g> {
    runner: &'t mut InstrumentedRunner<'r, 'g>,
    workload: &'t dyn Workload,
    arm: &'t str,
    /// The loop iterations after which a thread gives up, since a fill may be taken for a loop's count.
    max_iterations: u32,
    /// The outputs when every suspect gives zero.
    baseline: Outputs,
    /// Whether the arm's floats differ from run to run even with no fill.
    floats_vary: bool,
}

/// Adds a hazard for each stray or uninitialised read that reaches an output, or else a note for each such
/// read. `first` is the report of a run in which every suspect gave zero.
pub fn check_suspects(
    runner: &mut InstrumentedRunner,
    first: &RunReport,
    workload: &dyn Workload,
    arm: &str,
    findings: &mut HazardReport,
) -> Result<()> {
    let has_stray_reads = first.faults.iter().any(|read| read.site.role == SiteRole::StrayRead);
    let suspects = find_suspects(runner, has_stray_reads);
    if suspects.is_empty() {
        return Ok(());
    }

    let max_iterations = iteration_limit(runner, first);
    let mut fill_search = FillSearch {
        runner,
        workload,
        arm,
        max_iterations,
        baseline: Outputs::default(),
        floats_vary: false,
    };
    let filled = fill_search.run(FILLS[0], &suspects)?;
    if has_stray_reads || has_sightings(&filled) {
        fill_search.search(first, &suspects, findings)?;
    }
    Ok(())
}

/// The plan-wide numbers of the suspects' sites, in order. Stray reads count only if any has happened.
fn find_suspects(runner: &InstrumentedRunner, has_stray_reads: bool) -> Vec<u32> {
    let mut numbers = Vec::new();
    for stage in runner.instrumented.timed_stages() {
        let sites = (stage.first_site..).zip(&stage.instrumentation(runner.instrumented).sites);
        let is_suspect =
            |role| role == SiteRole::Variable || (role == SiteRole::StrayRead && has_stray_reads);
        numbers.extend(sites.filter(|(_, site)| is_suspect(site.role)).map(|(number, _)| number));
    }
    numbers.sort_unstable();
    numbers.dedup();
    numbers
}

/// Enough loop iterations for any thread that no fill misleads. A thread that waits on an atomic may need far
/// more than it did in the `first` run.
fn iteration_limit(runner: &InstrumentedRunner, first: &RunReport) -> u32 {
    let instrumented = runner.instrumented;
    let most_made = instrumented
        .stages
        .iter()
        .map(|stage| first.totals(stage).iterations)
        .max()
        .unwrap_or(0);
    let mut sites = instrumented
        .stages
        .iter()
        .flat_map(|stage| &stage.instrumentation(instrumented).sites);
    let may_wait = sites.any(|site| matches!(site.role, SiteRole::Atomic(atomic) if atomic.is_result_used));
    let (factor, spare) = if may_wait { (64, 1 << 16) } else { (4, 1 << 10) };
    most_made.saturating_mul(factor).saturating_add(spare)
}

/// Whether a fault shows that a thread read an undefined value.
fn is_sighting(read: &FaultSite) -> bool {
    matches!(read.site.role, SiteRole::StrayRead | SiteRole::Unwritten { .. })
}

fn has_sightings(report: &RunReport) -> bool {
    report.faults.iter().any(is_sighting)
}

impl<'g> FillSearch<'_, '_, 'g> {
    /// Makes a run in which these suspects, and any between them, give the fill.
    fn run(&mut self, fill: u32, suspects: &[u32]) -> Result<RunReport<'g>> {
        let suspects = match (suspects.first(), suspects.last()) {
            (Some(&first), Some(&last)) => first..last + 1,
            _ => 0..0,
        };
        let settings = RunSettings {
            fill,
            suspects,
            max_iterations: self.max_iterations,
            ..RunSettings::zero_filled(Vec::new())
        };
        self.runner.run(&settings)
    }

    /// Whether the last run's outputs differ in meaning from the baseline.
    fn outputs_differ(&mut self) -> Result<bool> {
        let outputs = self.runner.outputs()?;
        Ok(outputs.by_name != self.baseline.by_name
            && self.workload.compare(self.arm, &outputs, &self.baseline).is_err()
            && !(self.floats_vary && self.workload.only_floats_differ(&outputs, &self.baseline)))
    }

    /// Makes a run with a fill. Returns its report, and whether an output changed.
    fn try_fill(&mut self, fill: u32, suspects: &[u32]) -> Result<(RunReport<'g>, bool)> {
        let report = self.run(fill, suspects)?;
        let has_changed = has_sightings(&report) && self.outputs_differ()?;
        Ok((report, has_changed))
    }

    /// Tests whether a fill, after which an output has changed, was the cause. It was if the output changes every
    /// time, and runs with no fill never differ once their floats are allowed to vary.
    fn confirm(&mut self, fill: u32, suspects: &[u32]) -> Result<FillEffect> {
        for _ in 0..CONFIRMATIONS {
            self.run(0, &[])?;
            if self.outputs_differ()? {
                if self.floats_vary {
                    return Ok(FillEffect::Unknown);
                }
                // The same outputs are compared again, this time without their floats.
                self.floats_vary = true;
                if self.outputs_differ()? {
                    return Ok(FillEffect::Unknown);
                }
            }
            let (_, has_changed) = self.try_fill(fill, suspects)?;
            if !has_changed {
                return Ok(FillEffect::None);
            }
        }
        Ok(FillEffect::ChangesOutputs)
    }

    /// Tries each fill on all the suspects, until one changes an output.
    fn search(&mut self, first: &RunReport, suspects: &[u32], findings: &mut HazardReport) -> Result<()> {
        self.run(0, &[])?;
        self.baseline = self.runner.outputs()?;

        let mut reports = Vec::new();
        for fill in FILLS {
            let (report, has_changed) = self.try_fill(fill, suspects)?;
            let effect = if has_changed { self.confirm(fill, suspects)? } else { FillEffect::None };
            match effect {
                FillEffect::None => reports.push(report),
                FillEffect::ChangesOutputs => {
                    let mut culprits_left = MAX_CULPRITS;
                    return self.bisect(fill, suspects, &report, &mut culprits_left, findings);
                }
                FillEffect::Unknown => {
                    let label =
                        "whether this read reaches an output, since the outputs change from run to run";
                    let location = match report.faults.iter().find(|read| is_sighting(read)) {
                        Some(read) => report.describer(read.stage).location(&read.site.place, label.into()),
                        None => Location::default(),
                    };
                    findings.leave_unchecked(location);
                    return Ok(());
                }
            }
        }
        add_notes(first, &reports, findings);
        Ok(())
    }

    /// Halves a set of suspects that together change an output, as `report` shows, until it finds the
    /// smallest sets that do. Adds a hazard for each of those.
    fn bisect(
        &mut self,
        fill: u32,
        suspects: &[u32],
        report: &RunReport,
        culprits_left: &mut usize,
        findings: &mut HazardReport,
    ) -> Result<()> {
        let left_before = *culprits_left;
        if suspects.len() > 1 {
            let middle = suspects.len() / 2;
            for half in [&suspects[..middle], &suspects[middle..]] {
                if *culprits_left == 0 {
                    break;
                }
                let (half_report, has_changed) = self.try_fill(fill, half)?;
                if has_changed {
                    self.bisect(fill, half, &half_report, culprits_left, findings)?;
                }
            }
        }

        let has_smaller_culprit = *culprits_left < left_before;
        if !has_smaller_culprit {
            *culprits_left -= 1;
            add_hazard(report, findings);
        }
        Ok(())
    }
}

/// Adds the hazard that a run shows, in which a fill has changed an output.
fn add_hazard(report: &RunReport, findings: &mut HazardReport) {
    let sightings = report.faults.iter().filter(|read| is_sighting(read));
    let is_doubtful = |read: &FaultSite| read.site.role == SiteRole::Unwritten { is_sure: false };
    // A thread that copies the fill passes it on, so the earliest sighting is the one nearest to its source.
    let earliest = sightings.min_by_key(|read| (is_doubtful(read), read.stage.pass, read.number));
    let Some(read) = earliest else { return };
    let describer = report.describer(read.stage);
    findings.add(match read.site.role {
        SiteRole::StrayRead => describer.stray(read.site, &read.fault, true),
        _ => describer.unwritten(read.site, &read.fault, true),
    });
}

/// Adds a note for each undefined value that was read, when none reaches an output. `filled` has the report
/// of a run with each fill.
fn add_notes(first: &RunReport, filled: &[RunReport], findings: &mut HazardReport) {
    for read in first.faults.iter().filter(|read| read.site.role == SiteRole::StrayRead) {
        findings.add_note(first.describer(read.stage).stray(read.site, &read.fault, false));
    }

    // Data may equal one fill by chance, but not all of them.
    let is_in_all = |number| {
        filled
            .iter()
            .all(|report| report.faults.iter().any(|read| read.number == number))
    };
    for read in &filled[0].faults {
        if read.site.role == (SiteRole::Unwritten { is_sure: true }) && is_in_all(read.number) {
            findings.add_note(filled[0].describer(read.stage).unwritten(read.site, &read.fault, false));
        }
    }
}
