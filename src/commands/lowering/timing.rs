//! Times every build of a kernel against the others, inside an arm that dispatches it.

use super::builds::{Change, Lowered, Way};
use super::subjects::Subject;
use crate::Result;
use crate::measure::estimate::{paired_ratio, summarise};
use crate::measure::{Entrant, Lineup, Outcome, Ran, Rig, Role, Schedule, Split, Trial};
use crate::plan::{Draft, Planning};
use crate::results::{Lowering, TimedIn};
use crate::shader::{Compiler, Toolchain};
use crate::worker::Shaders;

/// A subject with its builds, and where they were timed.
pub struct Studied {
    pub subject: Subject,
    pub builds: Vec<Lowered>,
    pub timed_in: Option<TimedIn>,
}

impl Studied {
    pub fn build(&self, way: Way) -> Option<&Lowered> {
        self.builds.iter().find(|built| built.way == way)
    }

    /// The ratios of each timed build.
    fn compare(&mut self, step_us: f64) {
        let samples = |way| self.build(way).map(|built| built.record.samples_us.clone()).unwrap_or_default();
        let ratio = |built: &Lowered, base: Way| {
            paired_ratio(&built.record.samples_us, &samples(base), &base.toolchain.to_string(), step_us)
                .filter(|_| built.way != base)
        };
        let shaderc = Way::from(Compiler::Shaderc);
        let ratios: Vec<_> = self
            .builds
            .iter()
            .map(|built| (ratio(built, shaderc), ratio(built, built.way.plain())))
            .collect();
        for (built, ratios) in self.builds.iter_mut().zip(ratios) {
            (built.record.to_shaderc, built.record.to_default) = ratios;
        }
    }

    fn runs_in(&self, draft: &Draft) -> bool {
        draft.timed.iter().any(|pass| draft.pipeline(pass).runs(&self.subject.recipe))
    }

    /// Records a run of `draft` with this kernel built one way. Its time is that of its own passes.
    fn note(&mut self, way: Way, draft: &Draft, ran: &Ran) {
        let Some(Lowered { record, .. }) = self.builds.iter_mut().find(|built| built.way == way) else {
            return;
        };
        (record.verified, record.failure) = (Some(ran.finding.is_ok()), ran.failure());
        (record.verdict, record.checked_against) = (Some(ran.verdict), ran.checked_against.clone());
        let spans = draft.timed.iter().zip(ran.times.get(&Split::Passes).into_iter().flatten());
        for (_, samples) in spans.filter(|(pass, _)| draft.pipeline(pass).runs(&self.subject.recipe)) {
            record.samples_us.resize(samples.len(), 0.0);
            record.samples_us.iter_mut().zip(samples).for_each(|(total, sample)| *total += sample);
        }
        record.time = summarise(&record.samples_us);
    }
}

pub struct Timer<'t, 'a> {
    pub rig: &'t mut Rig<'a>,
    pub shaders: &'t mut Shaders<'a>,
    /// With none, builds are only checked.
    pub schedule: Option<&'t Schedule>,
    pub record: &'t mut Lowering,
}

impl Timer<'_, '_> {
    /// Times each kernel in the first arm that dispatches it, in the last case where one does:
    /// cases grow, and the largest is least hidden by the cost of a dispatch.
    pub fn run(&mut self, lineups: Vec<Lineup>, studied: &mut [Studied]) -> Result<()> {
        for lineup in lineups.into_iter().rev() {
            for arm in &lineup.arms {
                let Ok(draft) = lineup.workload.plan(arm, &Planning::new(self.rig.device())) else {
                    continue;
                };
                let done = studied.iter().filter(|kernel| kernel.timed_in.is_some()).count() as u64;
                self.rig.progress.advance(
                    done,
                    studied.len() as u64,
                    &format!("timing {} {arm}", lineup.workload.suite()),
                );
                let fresh =
                    studied.iter_mut().filter(|kernel| kernel.timed_in.is_none() && kernel.runs_in(&draft));
                let mut kernels: Vec<_> = fresh.collect();
                if !kernels.is_empty() {
                    self.arm(&lineup, arm, &draft, &mut kernels)?;
                }
            }
        }
        Ok(())
    }

    fn arm(&mut self, lineup: &Lineup, arm: &str, draft: &Draft, kernels: &mut [&mut Studied]) -> Result<()> {
        let workload = &*lineup.workload;
        // A bench file's reference, as it is written, is what every build is held against.
        let reserve = |arm: &String| Entrant {
            arm: arm.clone(),
            role: Role::Reserve,
            untimed: true,
            ..Entrant::default()
        };
        let mut entrants = Vec::from_iter(lineup.references.iter().map(|arm| (None, reserve(arm))));
        for way in Way::all().into_iter().chain([Way::after(Change::Patch)]) {
            let swap = |kernel: &&mut Studied| {
                Some((kernel.subject.recipe.clone(), kernel.build(way)?.module.clone()))
            };
            let swaps: Vec<_> = kernels.iter().filter_map(swap).collect();
            if swaps
                .iter()
                .any(|(_, module)| self.record.robust_buffer_access || !module.relies_on_robustness)
            {
                entrants.push((Some(way), Entrant { arm: arm.into(), swaps, ..Entrant::default() }));
            }
        }
        let (mut trial, mut ways) = (Trial::new(self.rig, workload, self.schedule), Vec::new());
        trial.prepare(
            self.shaders,
            &Vec::from_iter(entrants.iter().map(|(_, entrant)| entrant.clone())),
            1,
        )?;
        for (way, entrant) in entrants {
            ways.extend(trial.add(self.shaders, entrant)?.map(|_| way));
        }
        let findings = trial.finish()?;
        self.record.warnings.extend(findings.warnings.iter().map(|warning| format!("{arm}: {warning}")));
        self.record.errors.extend(findings.unsaved.iter().map(|(_, error)| error.to_string()));
        for (way, (entrant, outcome)) in ways.into_iter().zip(&findings.arms) {
            let under = way.map_or(Toolchain::default(), |way| way.toolchain);
            let untimed =
                |why: &dyn std::fmt::Display| format!("{} is not timed under {under}: {why}", entrant.arm);
            match (outcome, way) {
                (Outcome::Ran(ran), Some(way)) => {
                    kernels.iter_mut().for_each(|kernel| kernel.note(way, draft, ran))
                }
                (Outcome::Ran(ran), None) => {
                    self.record.errors.extend(
                        ran.failure().map(|why| format!("the reference {} is wrong: {why}", entrant.arm)),
                    );
                }
                (Outcome::Skipped(why), _) => self.record.warnings.push(untimed(why)),
                (Outcome::Failed(error), _) => self.record.errors.push(untimed(error)),
            }
        }
        for kernel in kernels {
            kernel.compare(findings.timer_step_us);
            kernel.timed_in =
                Some(TimedIn { suite: workload.suite().into(), arm: arm.into(), case: workload.case() });
        }
        Ok(())
    }
}
