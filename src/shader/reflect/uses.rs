//! Finds what a module's functions do with its images, samplers and buffers, and traces each use back to variables.

use std::collections::{BTreeSet, HashMap, HashSet};

use rspirv::dr::Instruction;
use rspirv::spirv::Op;

use super::parse::operand_ids;

/// What an instruction does with a descriptor.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum HandleUse {
    /// Loads a texel from a storage image.
    Read,
    /// Stores a texel to a storage image.
    Write,
    Sample,
    /// Asks for the length of a buffer's runtime array.
    QueryLength,
}

/// One instruction that uses a descriptor.
#[derive(Debug)]
struct HandleUseSite {
    /// The id of the function that the instruction is in.
    function: u32,
    kind: HandleUse,
    /// The id that the instruction acts on.
    handle: u32,
}

/// Follows handles through a module, as it is given the instructions in order. A *handle* is an image or a sampler, an
/// array of them, or a pointer to either.
#[derive(Debug, Default)]
pub struct HandleTracker {
    handle_types: HashSet<u32>,
    /// The ids from which each handle was made.
    sources: HashMap<u32, Vec<u32>>,
    /// The ids of each function's parameters.
    parameters: HashMap<u32, Vec<u32>>,
    /// The callee and then the arguments of each call.
    calls: Vec<Vec<u32>>,
    sites: Vec<HandleUseSite>,
}

impl HandleTracker {
    /// Takes an instruction from outside the functions.
    pub fn add_declaration(&mut self, instruction: &Instruction) {
        let is_handle_type = match instruction.class.opcode {
            Op::TypeImage | Op::TypeSampler | Op::TypeSampledImage => true,
            Op::TypeArray | Op::TypeRuntimeArray | Op::TypePointer => {
                operand_ids(instruction).any(|part| self.handle_types.contains(&part))
            }
            _ => false,
        };
        if is_handle_type && let Some(id) = instruction.result_id {
            self.handle_types.insert(id);
        }
    }

    /// Takes an instruction from inside `function`.
    pub fn add_code(&mut self, function: u32, instruction: &Instruction) {
        let gives_handle = instruction.result_type.is_some_and(|ty| self.handle_types.contains(&ty));
        match (instruction.class.opcode, instruction.result_id) {
            (Op::FunctionParameter, Some(id)) => self.parameters.entry(function).or_default().push(id),
            (Op::FunctionCall, _) => self.calls.push(operand_ids(instruction).collect()),
            (_, Some(id)) if gives_handle => {
                self.sources.insert(id, operand_ids(instruction).collect());
            }
            _ => {}
        }
        if let Some(kind) = handle_use(instruction)
            && let Some(handle) = operand_ids(instruction).next()
        {
            self.sites.push(HandleUseSite { function, kind, handle });
        }
    }

    /// Ties each parameter to its arguments, once every function has been seen.
    pub fn finish(&mut self) {
        for call in std::mem::take(&mut self.calls) {
            let Some((callee, arguments)) = call.split_first() else { continue };
            let Some(parameters) = self.parameters.get(callee) else { continue };
            for (&parameter, &argument) in parameters.iter().zip(arguments) {
                self.sources.entry(parameter).or_default().push(argument);
            }
        }
    }

    /// Each use in these functions, with the variables that it may reach. Sampling reaches an image and a sampler.
    pub fn uses_in(
        &self,
        functions: &HashSet<u32>,
        is_variable: impl Fn(u32) -> bool,
    ) -> Vec<(HandleUse, BTreeSet<u32>)> {
        let mut uses = Vec::new();
        for site in self.sites.iter().filter(|site| functions.contains(&site.function)) {
            let mut variables = self.all_sources(site.handle);
            variables.retain(|&id| is_variable(id));
            uses.push((site.kind, variables));
        }
        uses
    }

    /// A handle's id, and every id from which the handle was made, directly or not.
    fn all_sources(&self, handle: u32) -> BTreeSet<u32> {
        let mut seen = BTreeSet::from([handle]);
        let mut pending = vec![handle];
        while let Some(id) = pending.pop() {
            let Some(sources) = self.sources.get(&id) else { continue };
            for &source in sources {
                if seen.insert(source) {
                    pending.push(source);
                }
            }
        }
        seen
    }
}

/// What an instruction does with its first operand, if that is a use of a descriptor.
fn handle_use(instruction: &Instruction) -> Option<HandleUse> {
    match instruction.class.opcode {
        Op::ImageRead | Op::ImageSparseRead => Some(HandleUse::Read),
        Op::ImageWrite => Some(HandleUse::Write),
        Op::ArrayLength => Some(HandleUse::QueryLength),
        _ => {
            let name = instruction.class.opname.strip_prefix("Image")?.trim_start_matches("Sparse");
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
        let uses: Vec<_> = descriptors
            .iter()
            .map(|descriptor| [descriptor.uses.reads, descriptor.uses.writes])
            .collect();
        assert_eq!(uses, [[true, false], [false, true]]);
    }
}
