//! The run that is reported. The least of many rough times is flattered, so the best few are timed anew, together.

use indexmap::IndexMap;

use super::batch::describe;
use super::clock::Phase;
use super::hunt::Hunt;
use crate::bench_file::Tuned;
use crate::commands::bench::record::{add_case, add_conditions};
use crate::measure::{Entrant, Findings, Lineup, Role, Trial};
use crate::plan::Workload;
use crate::results::Fate;
use crate::{Error, Progress, Result};

pub const FINALISTS: usize = 8;
/// Even on a busy machine, rough times do not err by more than this factor.
const NEAR: f64 = 3.0;

impl Hunt<'_, '_> {
    pub fn finals(&mut self) -> Result<()> {
        self.tuner.save();
        self.tuner.clock.enter(Phase::Finals(None));
        if self.tuner.clock.is_interrupted() && self.best.is_some() {
            let saved = self
                .tuner
                .checkpoint
                .path
                .iter()
                .map(|path| format!("The search is saved in {}. ", path.display()));
            self.tuner
                .clock
                .notice(&(String::from_iter(saved) + "Timing the best so far against the baseline."));
        }
        let mut count = FINALISTS;
        while self.best.is_some() {
            match self.race(count) {
                Ok(true) => break,
                // Every finalist turned out wrong, so the next best take their places.
                Ok(false) => {}
                // They do not fit in memory together.
                Err(Error::Input(_)) if count > 1 => count /= 2,
                Err(error) => return Err(error),
            }
        }
        // Dropping a trial frees the case's buffers.
        drop(Trial::after(&mut self.tuner.rig, &self.stage.workload, None, std::mem::take(&mut self.legacy)));
        Ok(())
    }

    /// The baseline, and then up to so many of the fastest candidates, by name.
    fn field(&mut self, count: usize) -> IndexMap<String, Tuned> {
        let (file, baseline) = (self.tuner.file, self.baseline.clone());
        let bar = NEAR * self.best.as_ref().map_or(0.0, |best| best.time_us);
        let near = self.record().ranked().into_iter().take(count).filter(|(_, time_us)| *time_us <= bar);
        let finalists = near.filter_map(|(attempt, _)| file.named(&attempt.arm).ok());
        baseline.into_iter().chain(finalists).map(|tuned| (tuned.name.clone(), tuned)).collect()
    }

    /// Times the field and records that, unless no finalist is right after all.
    fn race(&mut self, count: usize) -> Result<bool> {
        let (field, best) = (self.field(count), self.best.as_ref().map(|best| best.tuned.name.clone()));
        let reference = self.reference.clone().filter(|_| self.tuner.file.needs_reference());
        let rivals = field.values().filter(|&tuned| Some(tuned) != reference.as_ref());
        let arms = Vec::from_iter(reference.iter().chain(rivals).cloned());
        let entrant = |tuned: &Tuned| {
            let role = if Some(tuned) == reference.as_ref() { Role::Candidate } else { Role::Rival };
            Entrant { untimed: !field.contains_key(&tuned.name), ..self.tuner.entrant(tuned, role) }
        };
        let entrants = Vec::from_iter(arms.iter().map(entrant));
        let (tried, name) = (self.record().trials.len() as u64, self.tuner.name(self.case));
        self.tuner.clock.show(tried, tried, &format!("{name}: timing the finalists"));
        let workload = self.stage.cast(&arms, &mut self.tuner.shaders)?;
        let mut findings = self.time(&workload, entrants)?;

        // A finalist that fails only now, as one with a race may, has no place among the right ones.
        let mut has_finalist = false;
        // Without their reference, nothing new is known of the others.
        let is_vouched = reference.is_none() || findings.arms[0].1.is_right();
        for (tuned, (_, outcome)) in
            arms.iter().zip(&findings.arms).take(if is_vouched { arms.len() } else { 1 })
        {
            match outcome.is_right() {
                true => {
                    has_finalist |= field.contains_key(&tuned.name) && Some(tuned) != self.baseline.as_ref()
                }
                false => self.enter(tuned.clone(), describe(&tuned.name, outcome, Fate::Timed, None)?),
            }
        }
        let has_changed = self.best.as_ref().is_some_and(|now| Some(&now.tuned.name) != best.as_ref());
        if !has_finalist && has_changed && is_vouched {
            return Ok(false);
        }
        // Ratios are to the first that was timed. A reference that only vouched for the rest needs no row.
        findings.arms.retain(|(entrant, outcome)| !entrant.untimed || !outcome.is_right());
        findings.arms.sort_by_key(|(entrant, _)| field.get_index_of(&entrant.arm));
        let lineup = Lineup { workload: Box::new(workload), arms: Vec::new(), references: Vec::new() };
        let first = self.tuner.record.bench.results.len();
        add_case(&mut self.tuner.record.bench, self.tuner.selection, &lineup, findings);
        for place in first..self.tuner.record.bench.results.len() {
            let result = &self.tuner.record.bench.results[place];
            let wrong = arms.iter().find(|tuned| !result.verified && tuned.name == result.arm);
            self.tuner.record.bench.results[place].reproduce = wrong.map(|wrong| self.reproduce(wrong));
        }
        add_conditions(&mut self.tuner.record.bench, &mut self.tuner.rig).map(|()| true)
    }

    fn time(&mut self, workload: &dyn Workload, entrants: Vec<Entrant>) -> Result<Findings> {
        // The reference runs again, so that this trial stands on its own.
        self.legacy.reference = None;
        let (schedule, shaders) = (&self.tuner.schedule, &mut self.tuner.shaders);
        let mut trial =
            Trial::after(&mut self.tuner.rig, workload, Some(schedule), std::mem::take(&mut self.legacy));
        trial.prepare(shaders, &entrants, 1)?;
        entrants.into_iter().try_for_each(|entrant| trial.add(shaders, entrant).map(drop))?;
        trial.finish()
    }
}
