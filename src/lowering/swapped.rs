//! An arm's plan with other builds in some kernels' places. Its other kernels stay as they are.

use std::path::Path;

use super::builds::Compiled;
use super::subjects::Subject;
use crate::executor::Outputs;
use crate::plan::{Binding, Dispatch, Kernel, Plan, Slot, Source};
use crate::results::{Case, Metrics};
use crate::shader::builtin::digest;
use crate::shader::{Compiler, Placement};
use crate::suites::{Mismatch, Planning, Workload};
use crate::{Result, files};

/// It only plans: the workload itself judges outputs.
pub struct Swapped<'a> {
    workload: &'a dyn Workload,
    folder: &'a Path,
    /// What runs in each subject's place, and for a SPIR-V file where its bindings went.
    swaps: Vec<(&'a Subject, Kernel, Option<&'a [Placement]>)>,
}

impl<'a> Swapped<'a> {
    pub fn new(workload: &'a dyn Workload, folder: &'a Path) -> Self {
        Self { workload, folder, swaps: Vec::new() }
    }

    pub fn swap(&mut self, subject: &'a Subject, built: &'a Compiled) -> Result<()> {
        if let (Compiler::Shaderc, Some(glsl)) = (built.way.toolchain.compiler, &subject.glsl) {
            self.swaps.push((subject, glsl.clone(), None));
            return Ok(());
        }
        let bytes = bytemuck::cast_slice(&built.module.words);
        let path = self.folder.join(format!("{}.spv", digest(bytes)));
        files::write(&path, bytes)?;
        self.swaps.push((
            subject,
            Kernel::File(Source { path, ..Source::default() }),
            Some(&built.module.placements),
        ));
        Ok(())
    }

    fn apply(&self, step: &mut Dispatch) {
        let Some((_, kernel, placements)) = self.swaps.iter().find(|(subject, ..)| subject.runs_in(step))
        else {
            return;
        };
        step.kernel = kernel.clone();
        let Some(placements) = placements else { return };
        let renumber = |bound: Binding| {
            let [set, binding] =
                placements.iter().find(|placement| placement.answers_to(&bound.slot))?.actual?;
            Some(Binding { slot: Slot::Number { set, binding }, ..bound })
        };
        step.bindings = step.bindings.drain(..).filter_map(renumber).collect();
        // Overrides are baked in.
        step.constants.clear();
    }
}

impl Workload for Swapped<'_> {
    fn plan(&self, arm: &str, planning: &Planning) -> Result<Plan> {
        let mut plan = self.workload.plan(arm, planning)?;
        plan.timed.iter_mut().for_each(|step| self.apply(step));
        Ok(plan)
    }

    fn suite(&self) -> &str {
        self.workload.suite()
    }

    fn case(&self) -> Case {
        self.workload.case()
    }

    fn check(&mut self, _arm: &str, _outputs: &Outputs) -> Result<Result<Metrics, Mismatch>> {
        unreachable!("the workload itself judges outputs")
    }

    fn compare(&self, arm: &str, left: &Outputs, right: &Outputs) -> Result<(), Mismatch> {
        self.workload.compare(arm, left, right)
    }

    fn arguments(&self) -> Vec<String> {
        self.workload.arguments()
    }
}
