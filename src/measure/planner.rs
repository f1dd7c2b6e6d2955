//! Turns arms into plans: asks the workload for each arm's draft, and has its shaders compiled on every core.

use std::sync::Arc;

use super::ArmBuild;
use crate::Result;
use crate::plan::{PipelineRecipe, Plan, PlanContext, Workload};
use crate::shader::{self, Compile, CompileRequest, Purpose, Toolchain};
use crate::worker::{PipelineOrder, ShaderCompiler};

/// Builds the plans of one workload's arms.
#[derive(Clone, Copy)]
pub struct Planner<'a> {
    pub workload: &'a dyn Workload,
    /// What an arm may know as it drafts its plan.
    pub context: &'a PlanContext,
    /// The subgroup size to require of a pipeline that requires none.
    pub forced_subgroup_size: Option<u32>,
}

/// Which of an arm's pipelines are wanted, and so which compiler builds them.
#[derive(Clone, Copy)]
enum PipelineUse {
    /// The pipelines that are checked and timed, from the build's own toolchain.
    Run,
    /// The pipelines that are instrumented, from the toolchain's preferred compiler for hazards.
    Instrument(Instrumenting),
    /// The same from its fallback compiler, for a shader that the preferred one rejects: Tint, where naga
    /// cannot read the WGSL. A toolchain with no fallback uses the preferred compiler again.
    InstrumentFallback(Instrumenting),
}

/// What a pipeline is instrumented for.
#[derive(Clone, Copy, PartialEq)]
enum Instrumenting {
    Hazards,
    Counting,
}

impl PipelineUse {
    /// The request that compiles one stage for this use.
    fn request(self, stage: &PipelineRecipe, toolchain: Toolchain) -> CompileRequest {
        let request = CompileRequest::new(stage, toolchain);
        let (Self::Instrument(goal) | Self::InstrumentFallback(goal)) = self else {
            return CompileRequest { purpose: Purpose::Driver, ..request };
        };
        let mut choices = request.toolchain.for_hazards().into_iter();
        let preferred = choices.next().expect("every toolchain has a compiler for hazards");
        let fallback = choices.next().unwrap_or(preferred);
        let mut toolchain = if matches!(self, Self::InstrumentFallback(_)) { fallback } else { preferred };
        // A counting kernel checks no bounds of its own, and the arm's guards are part of its work.
        if goal == Instrumenting::Counting {
            toolchain.guards = request.toolchain.guards;
        }
        CompileRequest { purpose: Purpose::Hazards, toolchain, ..request }
    }
}

impl Planner<'_> {
    /// Compiles, all at once, the shaders that `builds` run, and those that are instrumented for `hazard_builds` and for
    /// `counted_builds`.
    pub fn compile(
        self,
        shaders: &mut ShaderCompiler,
        builds: &[&ArmBuild],
        hazard_builds: &[&ArmBuild],
        counted_builds: &[&ArmBuild],
    ) {
        let uses = [
            (builds, PipelineUse::Run),
            (hazard_builds, PipelineUse::Instrument(Instrumenting::Hazards)),
            (counted_builds, PipelineUse::Instrument(Instrumenting::Counting)),
        ];
        let mut orders = Vec::new();
        for (builds, usage) in uses {
            for build in builds {
                let draft = self.workload.plan(&build.id.arm, self.context).unwrap_or_default();
                let unswapped = draft.pipelines.iter().filter(|recipe| !has_swap(build, recipe));
                orders.extend(unswapped.map(|recipe| self.order(build, recipe, usage)));
            }
        }
        shaders.prepare(orders);
    }

    /// Builds an arm's plan with the modules that are to be instrumented to look for hazards.
    pub fn plan_for_hazards(self, shaders: &mut ShaderCompiler, build: &ArmBuild) -> Result<Plan> {
        self.plan_to_instrument(shaders, build, Instrumenting::Hazards)
    }

    /// Builds an arm's plan with the modules that are to be instrumented to count their work.
    pub fn plan_for_counting(self, shaders: &mut ShaderCompiler, build: &ArmBuild) -> Result<Plan> {
        self.plan_to_instrument(shaders, build, Instrumenting::Counting)
    }

    fn plan_to_instrument(
        self,
        shaders: &mut ShaderCompiler,
        build: &ArmBuild,
        goal: Instrumenting,
    ) -> Result<Plan> {
        let draft = self.workload.plan(&build.id.arm, self.context)?;
        draft.map_pipelines(|recipe| {
            let preferred = self.order(build, recipe, PipelineUse::Instrument(goal));
            let fallback = self.order(build, recipe, PipelineUse::InstrumentFallback(goal));
            shaders.pipeline(preferred).or_else(|_| shaders.pipeline(fallback))
        })
    }

    /// Builds the plan that an arm runs, with any swapped modules in their places.
    pub fn plan(self, shaders: &mut ShaderCompiler, build: &ArmBuild) -> Result<Plan> {
        let draft = self.workload.plan(&build.id.arm, self.context)?;
        draft.map_pipelines(|recipe| {
            let order = self.order(build, recipe, PipelineUse::Run);
            if !has_swap(build, recipe) {
                return shaders.pipeline(order);
            }
            let mut modules = Vec::new();
            for (stage, request) in recipe.stages().zip(&order.stages) {
                modules.push(match build.swapped_module(stage) {
                    Some(module) => module.clone(),
                    None => shaders.module(request)?,
                });
            }
            shader::pipeline(modules, order.subgroups, order.state).map(Arc::new)
        })
    }

    /// What to ask of the shader compiler for one of an arm's pipelines.
    fn order(self, build: &ArmBuild, recipe: &PipelineRecipe, usage: PipelineUse) -> PipelineOrder {
        PipelineOrder {
            stages: recipe.stages().map(|stage| usage.request(stage, build.toolchain)).collect(),
            subgroups: recipe.subgroups.or_size(self.forced_subgroup_size),
            state: recipe.state.clone(),
        }
    }
}

/// Whether a build replaces the module of any stage of this pipeline.
fn has_swap(build: &ArmBuild, recipe: &PipelineRecipe) -> bool {
    recipe.stages().any(|stage| build.swapped_module(stage).is_some())
}
