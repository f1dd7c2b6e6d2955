//! Matches the executables of `VK_KHR_pipeline_executable_properties` to the modules of a pipeline.
//!
//! The match is not one to one. A driver may merge two stages into one executable, compile one stage to several, inline
//! a stage into another, or add an executable of its own.

use crate::plan::{Executable, Module, PipelineSpec};

/// Pairs each module that the user gave with each of its executables, or with `None` if the module has none.
///
/// The only executables that are left out are those of the partner stages that vkarms generated.
pub fn match_executables<'a>(
    pipeline: &'a PipelineSpec,
    executables: &'a [Executable],
) -> Vec<(&'a Module, Option<&'a Executable>)> {
    let mut parts = Vec::new();
    for (index, module) in pipeline.stages.iter().enumerate() {
        let own = executables_of(&pipeline.stages, index, executables);
        if own.is_empty() {
            parts.push((module, None));
        }
        for executable in own {
            parts.push((module, Some(executable)));
        }

        // An executable that the driver added, such as a traversal shader, goes with the first module.
        if index == 0 {
            for executable in executables {
                if !pipeline.modules().any(|module| holds_stage_of(executable, module)) {
                    parts.push((module, Some(executable)));
                }
            }
        }
    }
    parts
}

/// The executables that hold the code of `modules[index]`.
///
/// A ray-tracing pipeline may have several modules of one stage, and drivers list their executables in the same order.
/// So each such module gets one executable, and the last module gets all that remain.
fn executables_of<'a>(
    modules: &[Module],
    index: usize,
    executables: &'a [Executable],
) -> Vec<&'a Executable> {
    let module = &modules[index];
    let has_same_stage = |other: &Module| other.reflection.stage == module.reflection.stage;
    let earlier_count = modules[..index].iter().filter(|other| has_same_stage(other)).count();
    let has_later = modules[index + 1..].iter().any(has_same_stage);

    let remaining = executables
        .iter()
        .filter(|executable| holds_stage_of(executable, module))
        .skip(earlier_count);
    if has_later { remaining.take(1).collect() } else { remaining.collect() }
}

fn holds_stage_of(executable: &Executable, module: &Module) -> bool {
    executable.stages.contains(&module.reflection.stage)
}
