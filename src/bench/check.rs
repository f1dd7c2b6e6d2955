//! One arm's checked run: plan it, run it on poisoned buffers, and read what it wrote.

use crate::executor::{Executor, Loaded, Outputs};
use crate::plan::{POISON, Plan};
use crate::shader::Toolchain;
use crate::suites::{Mismatch, Planning, Workload};
use crate::{Error, Result};

/// An arm has at most a few capacities, and each may hide the next one's need.
const ATTEMPTS: usize = 6;

/// An arm that is loaded and has run. The caller unloads it.
pub struct Executed {
    pub plan: Plan,
    pub loaded: Loaded,
    /// Its outputs, unless it would not fit any capacity that it asked for.
    pub outputs: Result<Outputs, Mismatch>,
}

/// Runs an arm once, planning again until nothing overflows. `planning` keeps what it needed.
pub fn execute(
    executor: &mut dyn Executor,
    workload: &dyn Workload,
    arm: &str,
    toolchain: &Toolchain,
    planning: &mut Planning,
) -> Result<Executed> {
    let mut attempts = 0;
    loop {
        let plan = workload.plan(arm, planning)?;
        let loaded = executor.load(&plan, toolchain)?;
        for _ in 0..1 + usize::from(plan.carries_state()) {
            executor.execute(loaded).map_err(|error| match error {
                Error::DeviceLost(kernels) => Error::DeviceLost(format!("arm {arm} ({kernels})")),
                other => other,
            })?;
        }
        attempts += 1;
        let outputs = match overflows(executor, &plan, loaded)? {
            Ok(needs) if needs.is_empty() => Ok(read_outputs(executor, &plan, loaded)?),
            Ok(needs) if attempts < ATTEMPTS => {
                planning.needed.extend(needs);
                executor.unload(loaded);
                continue;
            }
            Ok(needs) => Err(Mismatch(format!("`{}` overflowed every size that it asked for", needs[0].0))),
            Err(mismatch) => Err(mismatch),
        };
        return Ok(Executed { plan, loaded, outputs });
    }
}

/// The capacities that were too small, with what each needed.
fn overflows(
    executor: &mut dyn Executor,
    plan: &Plan,
    loaded: Loaded,
) -> Result<Result<Vec<(String, u32)>, Mismatch>> {
    let mut needs = Vec::new();
    for capacity in &plan.capacities {
        let needed = executor.read(loaded, capacity.buffer, capacity.word..capacity.word + 1)?[0];
        // A counter that was never reset has counted on from the poison, and soon wraps.
        if needed >= POISON {
            return Ok(Err(Mismatch(format!("the counter of `{}` still holds poison", capacity.name))));
        }
        if needed > capacity.available {
            needs.push((capacity.name.clone(), needed));
        }
    }
    Ok(Ok(needs))
}

pub fn read_outputs(executor: &mut dyn Executor, plan: &Plan, loaded: Loaded) -> Result<Outputs> {
    let outputs = plan.entries().filter(|(_, resource)| resource.output).map(|(id, resource)| {
        Ok((resource.name.clone(), executor.read(loaded, id, 0..resource.shape.bytes() / 4)?))
    });
    outputs.collect::<Result<_>>().map(Outputs)
}
