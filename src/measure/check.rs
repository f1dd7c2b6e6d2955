//! Reading what a checked run wrote.

use crate::Result;
use crate::plan::{Executor, Loaded, Mismatch, Outputs, POISON, Plan};

/// The capacities that were too small, with what each needed.
pub fn overflows(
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
