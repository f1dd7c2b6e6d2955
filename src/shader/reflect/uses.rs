//! What a module's functions do with its images, samplers and buffers, traced back to their variables.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::Op;

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleUse {
    /// Of a storage image, and so is the next.
    Read,
    Write,
    Sample,
    /// Asking for the length of a buffer's last array.
    Measure,
}

/// A handle is an image or a sampler, an array of them, or a pointer to either.
#[derive(Debug, Default)]
pub struct HandleTracker {
    handle_types: HashSet<u32>,
    /// The ids from which each handle was made.
    sources: HashMap<u32, Vec<u32>>,
    parameters: HashMap<u32, Vec<u32>>,
    /// The callee and the arguments of each call.
    calls: Vec<Vec<u32>>,
    /// The function in which each action stands, and the id that it acts on.
    actions: Vec<(u32, HandleUse, u32)>,
}

impl HandleTracker {
    /// Takes an instruction from outside the functions.
    pub fn declare(&mut self, instruction: &Instruction) {
        let is_handle = match instruction.class.opcode {
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => true,
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypePointer => {
                ids(instruction).any(|part| self.handle_types.contains(&part))
            }
            _ => false,
        };
        if is_handle {
            self.handle_types.extend(instruction.result_id);
        }
    }

    pub fn step(&mut self, function: u32, instruction: &Instruction) {
        let op = instruction.class.opcode;
        let gives_handle = instruction.result_type.is_some_and(|ty| self.handle_types.contains(&ty));
        match (op, instruction.result_id) {
            (Op::FunctionParameter, Some(id)) => self.parameters.entry(function).or_default().push(id),
            (Op::FunctionCall, _) => self.calls.push(ids(instruction).collect()),
            (_, Some(id)) if gives_handle => _ = self.sources.insert(id, ids(instruction).collect()),
            _ => {}
        }
        if let Some(action) = action(instruction)
            && let Some(subject) = ids(instruction).next()
        {
            self.actions.push((function, action, subject));
        }
    }

    /// Ties each parameter to its arguments, once every function has been seen.
    pub fn finish(&mut self) {
        for call in std::mem::take(&mut self.calls) {
            let Some((callee, arguments)) = call.split_first() else { continue };
            let parameters = self.parameters.get(callee).into_iter().flatten();
            for (&parameter, &argument) in parameters.zip(arguments) {
                self.sources.entry(parameter).or_default().push(argument);
            }
        }
    }

    /// Each action in these functions, with the variables that it may reach. Sampling reaches an image and a sampler.
    pub fn actions(
        &self,
        functions: &HashSet<u32>,
        is_variable: impl Fn(u32) -> bool,
    ) -> Vec<(HandleUse, BTreeSet<u32>)> {
        let mut found = Vec::new();
        for &(_, action, subject) in self.actions.iter().filter(|(function, ..)| functions.contains(function))
        {
            let mut seen = BTreeSet::from([subject]);
            let mut pending = vec![subject];
            while let Some(id) = pending.pop() {
                let sources = self.sources.get(&id).into_iter().flatten();
                pending.extend(sources.filter(|&&source| seen.insert(source)));
            }
            seen.retain(|&id| is_variable(id));
            found.push((action, seen));
        }
        found
    }
}

fn ids(instruction: &Instruction) -> impl Iterator<Item = u32> {
    instruction.operands.iter().filter_map(Operand::id_ref_any)
}

fn action(instruction: &Instruction) -> Option<HandleUse> {
    match instruction.class.opcode {
        Op::ImageRead | Op::ImageSparseRead => Some(HandleUse::Read),
        Op::ImageWrite => Some(HandleUse::Write),
        Op::ArrayLength => Some(HandleUse::Measure),
        _ => {
            let name = instruction.class.opname.strip_prefix("Image")?;
            let name = name.trim_start_matches("Sparse");
            (name.starts_with("Sample") || name.ends_with("Gather")).then_some(HandleUse::Sample)
        }
    }
}

#[cfg(test)]
mod tests {
    use crate::plan::Constants;
    use crate::shader::Toolchain;
    use crate::shader::compile::{Expanded, Wgsl};

    #[test]
    fn reads_and_writes_are_traced_through_calls_to_their_own_images() {
        let text = "alias Picture = texture_storage_2d<r32float, read_write>;
            @group(0) @binding(0) var source: Picture;
            @group(0) @binding(1) var result: Picture;
            fn corner(picture: Picture) -> vec4f { return textureLoad(picture, vec2(0)); }
            @compute @workgroup_size(1) fn main() { textureStore(result, vec2(0), corner(source)); }";
        let expanded = Expanded::linked(text.into(), vec!["a.wgsl".into()]);
        let module = Wgsl::parse(&expanded)
            .unwrap()
            .compile(None, &Constants::new(), &Toolchain::default());
        let descriptors = module.unwrap().reflection.descriptors;
        let uses: Vec<_> = descriptors.iter().map(|one| [one.uses.reads, one.uses.writes]).collect();
        assert_eq!(uses, [[true, false], [false, true]]);
    }
}
