//! Puts an arm's model, counters and times together into its profile. Nothing runs on the device here.

use std::collections::{BTreeMap, HashSet};

use crate::files;
use crate::measure::estimate::summarise;
use crate::measure::instrumented_plan::InstrumentedPlan;
use crate::measure::{ArmRun, TimestampSplit};
use crate::plan::Counters;
use crate::results::{ArmProfile, Limiters, Location, PassProfile, Peaks, add_new};
use crate::trace::costs::bound::{self, PassEvidence};
use crate::trace::costs::{self, StageCosts};

/// The model of one arm.
pub struct ModelledArm {
    /// The costs of each stage of each timed pass.
    passes: Vec<Vec<StageCosts>>,
    /// The accesses that could not be followed.
    uncounted: Vec<Location>,
    /// For each of the arm's source files, the key of its text.
    files: BTreeMap<String, String>,
}

/// All that is known of an arm that was timed.
pub struct ArmEvidence<'a> {
    pub run: &'a ArmRun,
    /// `None` if the arm's counting kernels could not run.
    pub model: Option<ModelledArm>,
    /// The counters of each timed pass, if the device has any.
    pub counters: Option<Vec<Counters>>,
    pub peaks: Option<Peaks>,
    /// Whether the times were taken on a GPU.
    pub is_on_gpu: bool,
}

impl ModelledArm {
    /// `costs` has an entry for each timed stage. The texts of the arm's files are added to `sources`.
    pub fn new(
        instrumented: &InstrumentedPlan,
        costs: Vec<StageCosts>,
        sources: &mut BTreeMap<String, String>,
    ) -> Self {
        let mut arm = Self { passes: Vec::new(), uncounted: Vec::new(), files: BTreeMap::new() };
        arm.passes.resize_with(instrumented.plan.timed.len(), Vec::new);
        let mut seen = HashSet::new();
        for (stage, costs) in instrumented.timed_stages().zip(costs) {
            arm.passes[stage.pass.unwrap_or_default()].push(costs);
            if !seen.insert((stage.pipeline, stage.index)) {
                continue;
            }

            let parts = stage.instrumentation(instrumented).unchecked.iter();
            let locations = parts.map(|part| Location {
                place: part.place.clone(),
                label: part.what.clone(),
                ..Location::default()
            });
            add_new(&mut arm.uncounted, locations);
            for (name, text) in stage.module(instrumented).line_table.iter().flat_map(|table| &table.sources)
            {
                let key = arm.files.entry(name.clone()).or_insert_with(|| files::digest(text));
                sources.entry(key.clone()).or_insert_with(|| text.clone());
            }
        }
        arm
    }

    fn stages(&self) -> Vec<&StageCosts> {
        self.passes.iter().flatten().collect()
    }
}

impl ArmEvidence<'_> {
    pub fn into_profile(self) -> ArmProfile {
        let names = TimestampSplit::Passes.spans(&self.run.plan).into_iter();
        let passes: Vec<PassProfile> =
            names.enumerate().map(|(index, (name, _))| self.pass(index, name)).collect();

        let stages = self.model.as_ref().map(ModelledArm::stages);
        let counters = self.counters.as_deref().map(Counters::of_passes);
        let mut limiters = self.limiters(stages.as_deref(), counters, summarise(self.run.samples()).p10_us);
        let weights: Vec<f64> = passes
            .iter()
            .enumerate()
            .map(|(index, pass)| self.weight(index, pass))
            .collect();
        let bound = bound::of_passes(&passes, &weights);
        limiters.bound = bound.map(|(bound, _)| bound);
        limiters.bound_from = bound.map(|(_, source)| source);

        let stages = stages.unwrap_or_default();
        let mut profile = ArmProfile {
            lines: costs::lines(&stages),
            findings: costs::findings(&stages),
            limiters,
            passes,
            ..ArmProfile::default()
        };
        if let Some(model) = self.model {
            profile.uncounted = model.uncounted;
            profile.files = model.files;
        }
        profile
    }

    /// The profile of the timed pass that has this index.
    fn pass(&self, index: usize, name: String) -> PassProfile {
        let run = self.run;
        let split = if run.plan.timed.len() > 1 { TimestampSplit::Passes } else { TimestampSplit::Whole };
        let p10_us = run.times.get(&split).and_then(|spans| summarise(&spans[index]).p10_us);

        let module_hash = Some(run.plan.pipeline(&run.plan.timed[index]).module().hash());
        let statistics = run.pipeline_statistics.iter().find(|row| row.module_hash == module_hash);

        let stages: Option<Vec<&StageCosts>> =
            self.model.as_ref().map(|model| model.passes[index].iter().collect());
        let counters = self.counters.as_ref().and_then(|counters| counters.get(index));
        PassProfile {
            name,
            p10_us,
            predicted_occupancy: statistics.and_then(|row| row.occupancy),
            limiters: self.limiters(stages.as_deref(), counters.cloned(), p10_us),
        }
    }

    /// The figures of some stages that together take `time_us`.
    fn limiters(
        &self,
        stages: Option<&[&StageCosts]>,
        counters: Option<Counters>,
        time_us: Option<f64>,
    ) -> Limiters {
        let timed = time_us.zip(self.peaks);
        let model = stages.map(costs::totals);
        let cycles = stages.map(|stages| stages.iter().map(|stage| stage.cycles()).sum());
        let evidence = PassEvidence {
            model: cycles.zip(model),
            counters: counters.as_ref(),
            on_gpu: timed.filter(|_| self.is_on_gpu),
        };
        let bound = evidence.bound();
        Limiters {
            bound: bound.map(|(bound, _)| bound),
            bound_from: bound.map(|(_, source)| source),
            roofline: model
                .zip(timed)
                .map(|(totals, (time_us, peaks))| bound::roofline(&totals, time_us, &peaks)),
            counters,
            model,
        }
    }

    /// How much a pass counts towards the arm's bound: its time on a GPU, and elsewhere its cost in the model.
    fn weight(&self, index: usize, pass: &PassProfile) -> f64 {
        match &self.model {
            Some(model) if !self.is_on_gpu => {
                model.passes[index].iter().map(|stage| stage.cycles().total()).sum()
            }
            _ => pass.p10_us.unwrap_or_default(),
        }
    }
}
