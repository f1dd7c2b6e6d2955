//! The finding of `explain` on NVIDIA's own driver, which gives machine code but no registers by line.

use crate::report::pressure::{ShaderPressure, shader_name, shown_shaders};
use crate::results::{Explained, Explanation, InstructionClass, InstructionMix};
use crate::words::{counted, listed};

/// Returns `None` if the record shows no shader of NVIDIA's, or shows live registers, which say more.
pub fn finding(record: &Explanation) -> Option<String> {
    if ShaderPressure::shown(record).next().is_some() {
        return None;
    }
    describe_pairs(record).or_else(|| describe_worst(record))
}

/// A shader with the counts of its instructions, if it has them.
fn with_mix(shader: &Explained) -> Option<(&Explained, &InstructionMix)> {
    Some((shader, shader.row.instruction_mix.as_ref()?))
}

/// Says how the pair changed whose number of instructions changed most.
fn describe_pairs(record: &Explanation) -> Option<String> {
    let shader = |index: usize| with_mix(record.pipelines.get(index)?);
    let mut pairs: Vec<_> = record
        .compared
        .iter()
        .filter_map(|&[old, new]| Some([shader(old)?, shader(new)?]))
        .collect();
    let total = pairs.len();
    pairs.retain(|[(old, _), (new, _)]| old.machine_code != new.machine_code);
    if total == 1 && pairs.is_empty() {
        return Some("Both shaders have the same machine code.".into());
    }

    let [(old, old_mix), (new, new_mix)] = pairs
        .iter()
        .max_by_key(|[(_, old), (_, new)]| old.total().abs_diff(new.total()))?;
    let mut change = format!(
        "{} to {} on {}, the instructions go from {} to {}",
        shader_name(&old.row),
        shader_name(&new.row),
        new.row.target,
        old_mix.total(),
        new_mix.total()
    );
    if old_mix.spills != new_mix.spills {
        change += &format!(", and those that spill from {} to {}", old_mix.spills, new_mix.spills);
    }
    Some(match total {
        1 => format!("From {change}."),
        _ => format!("Of {total} pairs, {} changed. From {change}.", pairs.len()),
    })
}

/// Describes the shader that spills most, or else that uses local memory most, or else the longest.
fn describe_worst(record: &Explanation) -> Option<String> {
    let shaders: Vec<_> = shown_shaders(record).into_iter().filter_map(with_mix).collect();
    let (worst, mix) = shaders.iter().max_by_key(|(_, mix)| {
        (mix.spills, mix.registers_in_shared, mix.count(InstructionClass::Local), mix.total())
    })?;

    let mut costs = Vec::new();
    if mix.spills > 0 {
        costs.push(format!("{} that seem to spill", mix.spills));
    }
    let on_arrays = mix.count(InstructionClass::Local).saturating_sub(mix.spills);
    if on_arrays > 0 {
        costs.push(format!("{on_arrays} on arrays in local memory"));
    }
    if mix.registers_in_shared > 0 {
        costs
            .push(format!("{} kept in shared memory", counted(mix.registers_in_shared as usize, "register")));
    }

    let rank = if costs.is_empty() { "longest" } else { "worst" };
    let costs = if costs.is_empty() { "no sign of spills".into() } else { listed(costs) };
    let facts = format!("has {}, with {costs}", counted(mix.total() as usize, "instruction"));
    let title = format!("{} on {}", shader_name(&worst.row), worst.row.target);
    Some(match shaders.len() {
        1 => format!("{title} {facts}."),
        count => format!("The {rank} of {count} is {title}, which {facts}."),
    })
}
