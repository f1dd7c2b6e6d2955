//! What a trial of `profile` does once its arms are timed: it times their passes, reads their counters and models their
//! costs. Whatever of that fails costs only its own figures.

use super::Trial;
use super::timing::time_split;
use crate::measure::planner::Planner;
use crate::measure::profile::{ArmEvidence, ModelledArm, peaks};
use crate::measure::{Schedule, TimestampSplit};
use crate::plan::Counters;
use crate::results::{ArmProfile, add_new};
use crate::worker::ShaderCompiler;
use crate::{Error, Result};

impl Trial<'_, '_> {
    /// Gives each arm that ran its profile, if the session profiles. An arm that was not timed gets an empty one.
    pub fn profile(
        &mut self,
        shaders: &mut ShaderCompiler,
        schedule: &Schedule,
        status: &dyn Fn(&str),
    ) -> Result<()> {
        if self.session.profiler.is_none() {
            return Ok(());
        }
        for run in self.arms.iter_mut().filter_map(|result| result.ran_mut()) {
            run.measurement.profile = Some(ArmProfile::default());
        }
        let indices: Vec<usize> = self.waiting.keys().copied().collect();
        if indices.is_empty() {
            return Ok(());
        }

        status("measuring the device's peaks");
        self.measure_peaks()?;
        self.time_passes(&indices, schedule)?;
        for index in indices {
            if self.session.progress.cancelled() {
                return Err(Error::Interrupted);
            }
            status(&format!("profiling {}", self.arms[index].identity.arm));
            self.profile_arm(shaders, index)?;
        }
        Ok(())
    }

    /// Measures the device's peaks, unless an earlier trial has.
    fn measure_peaks(&mut self) -> Result<()> {
        if self.session.profiler.as_ref().is_some_and(|profiler| profiler.peaks.is_some()) {
            return Ok(());
        }
        let measured = peaks::measure(self.session);
        let peaks = self.or_warn(measured, "there is no roofline")?;
        if let Some(profiler) = &mut self.session.profiler {
            profiler.peaks = peaks;
        }
        Ok(())
    }

    /// Times each pass of the arms that have several, unless the schedule has done so.
    fn time_passes(&mut self, indices: &[usize], schedule: &Schedule) -> Result<()> {
        let mut indices = indices.to_vec();
        indices.retain(|&index| self.arms[index].ran().is_some_and(|run| run.plan.timed.len() > 1));
        if !schedule.splits.contains(&TimestampSplit::Passes) {
            time_split(std::slice::from_mut(self), &[indices.clone()], TimestampSplit::Passes, schedule)
                .map_err(|failure| failure.error)?;
        }
        Ok(())
    }

    fn profile_arm(&mut self, shaders: &mut ShaderCompiler, index: usize) -> Result<()> {
        self.warn_of_other_subgroups(index);
        let counters = self.read_counters(index)?;
        // The counting plan has scratch of its own, which may need the arm's room.
        self.unload(index);
        let model = self.model(shaders, index)?;

        let peaks = self.session.profiler.as_ref().and_then(|profiler| profiler.peaks);
        let is_on_gpu = !self.session.device().is_cpu();
        if let Some(run) = self.arms[index].ran_mut() {
            let profile = ArmEvidence { run, model, counters, peaks, is_on_gpu }.into_profile();
            run.measurement.profile = Some(profile);
        }
        Ok(())
    }

    /// Warns if an arm's kernels can tell that their subgroups are not as wide as the model's. They then take other
    /// branches and indices than they would on a GPU of that width.
    fn warn_of_other_subgroups(&mut self, index: usize) {
        let Some(profiler) = &self.session.profiler else { return };
        let Some(run) = self.arms[index].ran() else { return };
        let pipelines = run.plan.timed.iter().map(|pass| run.plan.pipeline(pass));
        let mut sizes = pipelines
            .filter(|pipeline| pipeline.module().reflection.uses_subgroups())
            .map(|pipeline| pipeline.subgroups.size.unwrap_or(profiler.device_lanes));
        if let Some(size) = sizes.find(|&size| size != profiler.lanes) {
            let warning = format!(
                "arm {} uses subgroup operations and ran with subgroups of {size}, so it may take other paths on a GPU with {} lanes",
                run.measurement.name, profiler.lanes
            );
            add_new(&mut self.warnings, [warning]);
        }
    }

    /// The counters of each of an arm's timed passes, if the device gives them.
    fn read_counters(&mut self, index: usize) -> Result<Option<Vec<Counters>>> {
        let fills = self.arms[index].ran().map_or(&[][..], |run| &run.fills);
        match self.session.read_counters(self.waiting[&index], fills) {
            Err(Error::Unsupported(why)) => {
                if let Some(profiler) = &mut self.session.profiler {
                    profiler.why_no_counters.get_or_insert(why);
                }
                Ok(None)
            }
            read => self.or_warn(read, &format!("arm {} has no counters", self.arms[index].identity.arm)),
        }
    }

    /// The model of an arm, if its counting kernels can run.
    fn model(&mut self, shaders: &mut ShaderCompiler, index: usize) -> Result<Option<ModelledArm>> {
        let result = &self.arms[index];
        let context = result.ran().map_or(self.context, |run| &run.context);
        let plan = Planner { context, ..self.planner() }.plan_for_counting(shaders, &result.build);

        let session = &mut *self.session;
        let Some(profiler) = &mut session.profiler else { return Ok(None) };
        let modelled =
            plan.and_then(|plan| profiler.model(&mut *session.executor, &mut session.shared, &plan));
        self.or_warn(modelled, &format!("arm {} has no figures by line", self.arms[index].identity.arm))
    }

    /// Turns an error into a warning that starts with `loss`, unless the error ends the run.
    fn or_warn<T>(&mut self, result: Result<T>, loss: &str) -> Result<Option<T>> {
        match result {
            Err(error) if self.session.executor.is_usable() && !matches!(error, Error::Interrupted) => {
                add_new(&mut self.warnings, [format!("{loss}: {error}")]);
                Ok(None)
            }
            other => other.map(Some),
        }
    }
}
