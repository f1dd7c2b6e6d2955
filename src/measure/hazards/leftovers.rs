//! What an arm could take from its earlier runs. That is wiped before each sample, so that it gains nothing by it.

use super::guarded::InstrumentedStage;
use super::runner::{InstrumentedRunner, RunReport, RunSettings};
use crate::Result;
use crate::plan::{Init, InitialFill, POISON, ResourceId};
use crate::results::Location;
use crate::shader::instrument::SiteRole;

#[derive(Clone, Default)]
pub struct Leftovers {
    /// The resources to fill before each sample, each with the word that it starts with.
    pub fills: Vec<(ResourceId, u32)>,
    /// Why.
    pub cause: Option<Location>,
}

impl Leftovers {
    /// Scratch that starts as zero is the arm's to keep, if the run that has just ended left it so.
    pub(super) fn in_zeroed_scratch(runner: &mut InstrumentedRunner) -> Result<Self> {
        let plan = &runner.guarded.plan;
        let mut leftovers = Self::default();
        for (id, resource) in plan.entries().take(runner.guarded.own_resources) {
            let is_kept = resource.init == Init::Zero && resource.borrowed.is_none() && plan.writes(id);
            if !is_kept || plan.reset.iter().any(|step| step.writes().contains(&id)) {
                continue;
            }
            let words = runner.executor.read(runner.loaded, id, 0..resource.shape.bytes() / 4)?;
            if words.iter().any(|&word| word != 0) {
                leftovers.fills.push((id, 0));
                let label = format!("`{}` is not left as zero", resource.name);
                leftovers.cause.get_or_insert(Location { label, ..Location::default() });
            }
        }
        Ok(leftovers)
    }

    /// An arm that reads poison has read what it has not written in this run. Many kernels load a little too much and
    /// discard it, and data may equal the poison by chance. So this counts only if the arm finds less of it after a run of
    /// its own, which shows that it writes there later. `first` is the report of a run on fresh buffers.
    pub(super) fn add_poisoned(&mut self, runner: &mut InstrumentedRunner, first: &RunReport) -> Result<()> {
        let guarded = runner.guarded;
        let reads_texels = |stage: &InstrumentedStage| first.totals(stage).texels_read != 0;
        if !first.faults.iter().any(|seen| seen.site.role == SiteRole::Leftover)
            && !guarded.timed_stages().any(reads_texels)
        {
            return Ok(());
        }
        runner.run(&RunSettings::natural(Vec::new()))?;
        let carried = runner.run(&RunSettings { is_carried: true, ..RunSettings::natural(Vec::new()) })?;
        let in_buffer = first.faults.iter().find(|seen| {
            seen.site.role == SiteRole::Leftover
                && carried.totals(seen.stage).poison_reads < first.totals(seen.stage).poison_reads
        });
        let in_image = || {
            let differs = |stage: &&InstrumentedStage| {
                carried.totals(stage).texels_read != first.totals(stage).texels_read
            };
            let stage = guarded.timed_stages().find(differs)?;
            let site = stage
                .code(guarded)
                .sites
                .iter()
                .find(|site| site.role == SiteRole::PoisonedTexel)?;
            Some(
                first
                    .describer(stage)
                    .location(&site.place, "it reads other texels in its second run".into()),
            )
        };
        let cause = in_buffer
            .map(|seen| first.describer(seen.stage).leftover(seen.site, &seen.fault))
            .or_else(in_image);
        if cause.is_some() {
            self.fills
                .extend(guarded.plan.poisoned(InitialFill::FIRST).into_iter().map(|id| (id, POISON)));
            self.cause = cause;
        }
        Ok(())
    }
}
