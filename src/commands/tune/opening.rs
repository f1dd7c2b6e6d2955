//! What a case does before it searches, however little time there is: it runs its reference and its baseline.

use super::hunt::{Hunt, MOST_IN_VAIN};
use crate::bench_file::Tuned;
use crate::measure::Role;
use crate::plan::Workload;
use crate::{Error, Result, results};

impl Hunt<'_, '_> {
    pub fn open(&mut self) -> Result<()> {
        let (file, space) = (self.tuner.file, self.space);
        self.record().inputs = Some(self.stage.workload.digest());
        results::add_new(&mut self.tuner.record.bench.warnings, self.stage.notices());
        self.tuner.warn(self.case, space.absent().map(|arm| format!("`where` rules out all of arm `{arm}`")));
        for attempt in self.record().trials.clone() {
            file.named(&attempt.arm).into_iter().for_each(|tuned| self.learn(tuned, attempt.time_us));
        }
        self.show();

        let saved = |name: &Option<String>| file.named(name.as_ref()?).ok();
        let named = self.tuner.baseline.clone().or(saved(&self.record().baseline));
        self.baseline = named.clone().filter(|named| space.allows(named));
        let ruled_out = named.filter(|_| self.baseline.is_none());
        let warning =
            |named: Tuned| format!("`where` rules out the baseline {}, so another stands in", named.name);
        self.tuner.warn(self.case, ruled_out.map(warning));
        // What was called right before was called so by the saved reference.
        match saved(&self.record().reference) {
            Some(reference) => self.lead(&[reference])?,
            None => self.lead(&space.references(self.baseline.as_ref(), MOST_IN_VAIN)?)?,
        }
        self.record().unchecked_because = self.blindness()?;
        self.baseline = self.baseline.take().or(self.reference.clone());
        self.record().baseline = self.baseline.as_ref().map(|baseline| baseline.name.clone());

        self.show();
        let baseline = self.baseline.as_ref().and_then(|baseline| space.find(baseline));
        match baseline.or(self.best.is_none().then_some(0)).filter(|&first| !self.strategy.has_seen(first)) {
            Some(first) => self.try_all(&[first]),
            None => Ok(()),
        }
    }

    /// Why comparing the candidates' outputs shows nothing, if it does not.
    fn blindness(&mut self) -> Result<Option<String>> {
        let workload = self.stage.cast(self.reference.as_slice(), &mut self.tuner.shaders)?;
        Ok(workload.blindness(self.legacy.reference.as_ref()))
    }

    /// Makes the reference of the first of these that is right.
    fn lead(&mut self, references: &[Tuned]) -> Result<()> {
        let mut first_problem = None;
        for reference in references {
            let (tuned, attempt) = self.attempt(std::slice::from_ref(reference), Role::Candidate)?.remove(0);
            self.reference = attempt.time_us.map(|_| tuned.clone());
            first_problem =
                first_problem.or(attempt.message.as_ref().map(|why| format!("; {}: {why}", tuned.name)));
            self.enter(tuned, attempt);
            if self.reference.is_some() || self.pace.is_over() {
                break;
            }
        }
        match self.reference.clone() {
            _ if !self.tuner.file.needs_reference() => Ok(()),
            Some(reference) => {
                self.record().reference_is_candidate = self.space.kin(&reference) > 1;
                self.record().reference = Some(reference.name);
                Ok(())
            }
            None => Err(Error::Input(format!(
                "{}: no reference is right and can run, so nothing can check the candidates{}\n\
                 Name one that works with `reference = \"ARM\"` or --baseline, or give the outputs `expect`",
                self.tuner.name(self.case),
                first_problem.unwrap_or_default()
            ))),
        }
    }
}
