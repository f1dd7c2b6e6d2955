//! Finds *leftovers*: data that an arm could take from its earlier runs. Those buffers are wiped before each
//! sample, so that the arm gains no time by them.

use super::runner::{FaultSite, InstrumentedRunner, RunReport, RunSettings};
use crate::Result;
use crate::measure::instrumented_plan::InstrumentedPlan;
use crate::plan::{Init, InitialFill, POISON, ResourceId};
use crate::results::Location;
use crate::shader::instrument::SiteRole;

/// What has to be wiped before each of an arm's samples, and why.
#[derive(Clone, Default)]
pub struct Leftovers {
    /// The resources to fill before each sample, each with the word that it starts with.
    pub fills: Vec<(ResourceId, u32)>,
    /// The first evidence that the arm uses leftovers.
    pub cause: Option<Location>,
}

impl Leftovers {
    /// Finds the scratch buffers that start as zero, and that the run which has just ended left otherwise. An
    /// arm that leaves such a buffer as zero may rely on it.
    pub(super) fn in_zeroed_scratch(runner: &mut InstrumentedRunner) -> Result<Self> {
        let plan = &runner.instrumented.plan;
        let mut leftovers = Self::default();
        for (id, resource) in plan.resources_with_ids().take(runner.instrumented.arm_resource_count) {
            let is_zeroed_scratch =
                resource.init == Init::Zero && resource.borrowed.is_none() && plan.writes(id);
            if !is_zeroed_scratch {
                continue;
            }
            let is_restored = plan.reset.iter().any(|step| step.writes().contains(&id));
            if is_restored {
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

    /// Adds the poisoned resources, if the arm reads something there that it writes later. `first` is the report of
    /// a run on fresh buffers.
    ///
    /// An arm that reads poison has read what it has not written in this run. But many kernels load a little too
    /// much and discard it, and data may equal the poison by chance. So such a read counts only if the arm finds
    /// less poison after a run of its own.
    pub(super) fn add_poisoned(&mut self, runner: &mut InstrumentedRunner, first: &RunReport) -> Result<()> {
        let instrumented = runner.instrumented;
        let reads_poison = first.faults.iter().any(|fault_site| fault_site.site.role == SiteRole::Leftover);
        let reads_texels = instrumented.timed_stages().any(|stage| first.totals(stage).texels_read != 0);
        if !reads_poison && !reads_texels {
            return Ok(());
        }

        runner.run(&RunSettings::zero_filled(Vec::new()))?;
        let carried =
            runner.run(&RunSettings { is_carried: true, ..RunSettings::zero_filled(Vec::new()) })?;
        let cause =
            read_from_buffer(first, &carried).or_else(|| read_from_image(instrumented, first, &carried));
        if cause.is_some() {
            for id in instrumented.plan.poisoned(InitialFill::FIRST) {
                self.fills.push((id, POISON));
            }
            self.cause = cause;
        }
        Ok(())
    }
}

/// A read of poison from a buffer, in a stage that finds less poison in the `carried` run than in the `first`.
fn read_from_buffer(first: &RunReport, carried: &RunReport) -> Option<Location> {
    let read = first.faults.iter().find(|FaultSite { site, stage, .. }| {
        site.role == SiteRole::Leftover
            && carried.totals(stage).poison_reads < first.totals(stage).poison_reads
    })?;
    Some(first.describer(read.stage).leftover(read.site, &read.fault))
}

/// A read from a poisoned image, in a stage that reads other texels in the `carried` run than in the `first`.
fn read_from_image(
    instrumented: &InstrumentedPlan,
    first: &RunReport,
    carried: &RunReport,
) -> Option<Location> {
    let stage = instrumented
        .timed_stages()
        .find(|stage| carried.totals(stage).texels_read != first.totals(stage).texels_read)?;
    let sites = &stage.instrumentation(instrumented).sites;
    let site = sites.iter().find(|site| site.role == SiteRole::PoisonedTexel)?;
    Some(
        first
            .describer(stage)
            .location(&site.place, "it reads other texels in its second run".into()),
    )
}
