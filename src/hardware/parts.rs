//! Which of a driver's executables belong to which of a pipeline's modules.

use crate::plan::{Executable, Module, PipelineSpec};

/// Each given module with each of its executables, or with none. Only those of generated stages are left out.
pub fn parts<'a>(
    pipeline: &'a PipelineSpec,
    executables: &'a [Executable],
) -> Vec<(&'a Module, Option<&'a Executable>)> {
    let holds =
        |executable: &Executable, module: &Module| executable.stages.contains(&module.reflection.stage);
    let mut parts = Vec::new();
    for (place, module) in pipeline.stages.iter().enumerate() {
        let mut own: Vec<_> = executables.iter().filter(|executable| holds(executable, module)).collect();
        // Ray tracing may have several modules of one stage. Drivers list their executables in the same order.
        let alike = |others: &[Module]| {
            others
                .iter()
                .filter(|it| it.reflection.stage == module.reflection.stage)
                .count()
        };
        let before = alike(&pipeline.stages[..place]);
        let after = alike(&pipeline.stages[place + 1..]);
        own = own
            .into_iter()
            .skip(before)
            .take(if after > 0 { 1 } else { usize::MAX })
            .collect();
        // What the driver added of its own, such as a traversal shader, goes with the first module.
        let is_added =
            |executable: &&Executable| place == 0 && !pipeline.modules().any(|any| holds(executable, any));
        parts.extend(own.is_empty().then_some((module, None)));
        parts.extend(
            own.into_iter()
                .chain(executables.iter().filter(is_added))
                .map(|one| (module, Some(one))),
        );
    }
    parts
}
