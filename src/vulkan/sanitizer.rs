//! Puts the validation layer's report of an access out of bounds in a plan's own words.

use ash::vk::Handle;

use super::instance::Message;
use super::program::Program;

/// The access that is nearest to its buffer, of the few that the layer keeps for a dispatch. The layer gives its
/// figures only as text, so one that is worded otherwise is quoted.
pub fn describe(program: &Program, messages: &[Message]) -> Option<String> {
    let nearest = messages.iter().filter_map(|message| overrun(program, message)).min();
    let quoted =
        || Some(format!("the validation layer says: {}", messages.first()?.text.lines().next()?.trim()));
    nearest.map(|(_, description)| description).or_else(quoted)
}

fn overrun(program: &Program, Message { text, objects, .. }: &Message) -> Option<(u64, String)> {
    let between = |start, end| Some(text.split_once(start)?.1.split_once(end)?.0);
    let byte: u64 = between("out of bounds access was at [", "]")?.parse().ok()?;
    let handle = u64::from_str_radix(between("(VkBuffer 0x", ")")?, 16).ok()?;
    let mut buffers = program.plan.resources.iter().zip(&program.objects);
    let (resource, _) = buffers
        .find(|(_, object)| object.bytes().is_some_and(|buffer| buffer.handle.raw.as_raw() == handle))?;
    let culprit =
        program.compiled.iter().position(|compiled| objects.contains(&compiled.handle.raw.as_raw()));
    let kernel =
        culprit.map_or_else(|| program.plan.name(), |index| program.plan.pipelines[index].to_string());
    let access = match between("SPIR-V Instruction:", "\n").unwrap_or_default() {
        instruction if instruction.contains("OpLoad") => "reads",
        instruction if instruction.contains("OpStore") => "writes",
        _ => "reaches",
    };
    let thread = between("invocation ID (x, y, z) = (", ")")
        .map(|id| format!(", in thread ({id})"))
        .unwrap_or_default();
    let (name, bytes) = (&resource.name, resource.shape.bytes());
    Some((
        byte,
        format!("{kernel} {access} out of bounds: byte {byte} of `{name}`, which has {bytes} bytes{thread}"),
    ))
}
