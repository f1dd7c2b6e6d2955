//! What an arm could take from its earlier runs. That is wiped before each sample, so that it gains nothing by it.

use super::guarded::Guarded;
use super::instrumenter::bound;
use super::runner::{Report, Run, Runner, Seen};
use crate::Result;
use crate::plan::{Access, Id, Init, POISON, Shape, Start};
use crate::results::Location;
use crate::shader::instrument::Role;

#[derive(Clone, Default)]
pub struct Leftovers {
    /// The resources to fill before each sample, each with the word that it starts with.
    pub fills: Vec<(Id, u32)>,
    /// Why.
    pub cause: Option<Location>,
}

impl Leftovers {
    /// Scratch that starts as zero is the arm's to keep, if the run that has just ended left it so.
    pub(super) fn in_zeroed_scratch(runner: &mut Runner) -> Result<Self> {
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
    pub(super) fn add_poisoned(&mut self, runner: &mut Runner, first: &Report) -> Result<()> {
        let guarded = runner.guarded;
        let mut cause = image_read_first(guarded);
        if first.faults.iter().any(|seen| seen.site.role == Role::Leftover) {
            runner.run(&Run::natural(Vec::new()))?;
            let carried = runner.run(&Run { is_carried: true, ..Run::natural(Vec::new()) })?;
            let finds_less = |seen: &&Seen| {
                seen.site.role == Role::Leftover
                    && carried.totals(seen.stage).poison_reads < first.totals(seen.stage).poison_reads
            };
            let read = first.faults.iter().find(finds_less);
            cause = read.map(|seen| first.describer(seen.stage).leftover(seen.site, &seen.fault)).or(cause);
        }
        if cause.is_some() {
            self.fills.extend(guarded.plan.poisoned(Start::FIRST).into_iter().map(|id| (id, POISON)));
            self.cause = cause;
        }
        Ok(())
    }
}

/// Formats change the poison as it is read from an image. So a pass that may read an image which no earlier pass has
/// written is taken to do so.
fn image_read_first(guarded: &Guarded) -> Option<Location> {
    let plan = &guarded.plan;
    for stage in guarded.timed_stages() {
        let place = stage.pass?;
        let module = stage.module(guarded);
        for (slot, binding) in bound(&plan.timed[place], module) {
            let resource = plan.resource(binding.view.resource);
            let has_texels = matches!(resource.shape, Shape::Image(_)) || binding.texels.is_some();
            if !has_texels || resource.init != Init::Poison {
                continue;
            }
            let mut descriptors = module.reflection.descriptors.iter();
            let is_read = descriptors
                .any(|one| [one.set, one.binding] == slot && one.used && (one.uses.reads || !one.writable));
            let mut earlier = plan.timed[..place].iter().flat_map(|pass| pass.uses());
            if is_read
                && !earlier.any(|(view, access)| access == Access::Write && view.overlaps(&binding.view))
            {
                let label =
                    format!("{} reads `{}`, which no earlier pass writes", module.kernel, resource.name);
                return Some(Location { label, ..Location::default() });
            }
        }
    }
    None
}
