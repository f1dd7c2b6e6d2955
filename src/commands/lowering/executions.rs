//! Counts how often each of Tint's guards runs.
//!
//! The arm runs once more, with the modules in which the guards were found, and the harness counts how often each of
//! their blocks runs. A guard runs as often as its block.

use super::builds::{CompiledKernel, KernelBuilds};
use super::config::BuildConfig;
use super::guards::sites_by_place;
use crate::Result;
use crate::measure::{ArmBuild, BlockExecutions, Harness};
use crate::plan::{ArmId, Capacity, Draft, Module, PipelineRecipe, Workload};
use crate::shader::added::{self, GuardSite, ModuleIndex};
use crate::shader::{Compiler, Toolchain};

/// An arm that has given the right output with Tint's plain builds.
pub struct VerifiedArm<'a> {
    pub workload: &'a dyn Workload,
    pub id: &'a ArmId,
    pub draft: &'a Draft,
    /// The room that its buffers turned out to need.
    pub capacities: &'a [Capacity],
}

/// Counts the threads of these kernels in one run of an arm, and the executions of their guards.
pub fn count(harness: &mut Harness, arm: &VerifiedArm, kernels: &mut [&mut KernelBuilds]) -> Result<()> {
    let tint = BuildConfig::plain(Compiler::Tint);
    let mut build = ArmBuild::new(arm.id, Toolchain::default());
    for kernel in kernels.iter() {
        if let Some(compiled) = kernel.build(tint) {
            build
                .swaps
                .push((kernel.kernel.recipe.clone(), counted_module(compiled).clone()));
        }
    }
    let plan = harness.plan_with_room(arm.workload, &build, arm.capacities)?;
    let by_pipeline = harness.count_blocks(&plan)?;

    for kernel in kernels {
        let Some(blocks) = blocks_of(&kernel.kernel.recipe, arm.draft, &by_pipeline) else { continue };
        let Some(compiled) = kernel.builds.iter_mut().find(|build| build.config == tint) else { continue };
        let parsed = added::load(&counted_module(compiled).words)?;
        kernel.threads = ModuleIndex::new(&parsed)
            .entry_block()
            .and_then(|entry| blocks.get(&entry).copied());

        let Some(module) = &compiled.module_with_lines else { continue };
        let sites = sites_by_place(module)?;
        for guard in &mut compiled.guards {
            let Some(sites) = sites.get(&(guard.place.clone(), guard.kind)) else { continue };
            guard.executions = executions_of(guard.count, sites, &blocks);
        }
    }
    Ok(())
}

/// The module of a build whose blocks are counted.
fn counted_module(build: &CompiledKernel) -> &Module {
    build.module_with_lines.as_ref().unwrap_or(&build.module)
}

/// How often a kernel's blocks ran, in all the pipelines that have it. Returns `None` if it is a later stage of any of
/// them, as a fragment shader is, since only first stages are counted.
fn blocks_of(
    kernel: &PipelineRecipe,
    draft: &Draft,
    by_pipeline: &[BlockExecutions],
) -> Option<BlockExecutions> {
    let mut total = BlockExecutions::new();
    for (recipe, blocks) in draft.pipelines.iter().zip(by_pipeline) {
        if !recipe.runs(kernel) {
            continue;
        }
        if !recipe.stages().next()?.has_same_module(kernel) {
            return None;
        }
        for (&label, &executions) in blocks {
            *total.entry(label).or_default() += executions;
        }
    }
    Some(total)
}

/// How often a statement's `count` guards of one kind ran. `sites` has them, and also any `min` of the author's own.
///
/// Returns `None` if the two cannot be told apart, and did not run equally often.
fn executions_of(count: u64, sites: &[GuardSite], blocks: &BlockExecutions) -> Option<u64> {
    // A block that has no count is in a function that is never called.
    let executions = |site: &GuardSite| blocks.get(&site.block).copied().unwrap_or(0);
    let all: Vec<u64> = sites.iter().map(executions).collect();
    let of_indices: Vec<u64> = sites.iter().filter(|site| site.is_index).map(executions).collect();
    let count_of = |candidates: &[u64]| candidates.len() as u64;

    let candidates = if count_of(&all) > count && count_of(&of_indices) >= count { of_indices } else { all };
    if count_of(&candidates) == count {
        return Some(candidates.iter().sum());
    }
    let first = *candidates.first()?;
    candidates.iter().all(|&other| other == first).then_some(count * first)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::results::GuardKind;

    #[test]
    fn a_clamp_is_told_from_the_authors_own_minimum_or_left_unknown() {
        let blocks = BlockExecutions::from([(1, 100), (2, 7)]);
        let site = |block, is_index| GuardSite { kind: GuardKind::Clamp, line: None, block, is_index };
        assert_eq!(executions_of(2, &[site(1, true), site(2, false)], &blocks), Some(107));
        assert_eq!(executions_of(1, &[site(1, false), site(2, true)], &blocks), Some(7));
        assert_eq!(executions_of(1, &[site(1, true), site(1, true)], &blocks), Some(100));
        assert_eq!(executions_of(1, &[site(1, true), site(2, true)], &blocks), None);
    }
}
