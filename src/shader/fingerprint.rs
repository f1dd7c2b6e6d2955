//! A digest of a module's code that survives what programs do to a module between its file and the driver.

use spirv::{Decoration, ExecutionMode, Op};

use super::reflect::{self, HEADER_WORDS};
use crate::{Result, files};

/// The start of the name of every extended instruction set that has no effect on what a module computes.
const NON_SEMANTIC: &[u8] = b"NonSemantic.";

/// The execution modes that a program may add once it knows the device, as llama.cpp does for rounding.
const FLOAT_CONTROLS: [ExecutionMode; 5] = [
    ExecutionMode::DenormPreserve,
    ExecutionMode::DenormFlushToZero,
    ExecutionMode::SignedZeroInfNanPreserve,
    ExecutionMode::RoundingModeRTE,
    ExecutionMode::RoundingModeRTZ,
];

/// A digest of a module without its header, debug information, capabilities, extensions, float controls, and numbers of
/// sets and bindings. Ids count, so two builds of one source with different flags seldom have the same fingerprint.
pub fn fingerprint(words: &[u32]) -> Result<String> {
    let mut non_semantic_sets = Vec::new();
    let kept = reflect::retain_instructions(words, |op, operands| match (op, &*operands) {
        (Op::Source | Op::SourceContinued | Op::SourceExtension | Op::String | Op::ModuleProcessed, _) => {
            false
        }
        (Op::Name | Op::MemberName | Op::Line | Op::NoLine | Op::Capability | Op::Extension, _) => false,
        (Op::ExtInstImport, [id, name @ ..]) if reflect::literal_string(name).starts_with(NON_SEMANTIC) => {
            non_semantic_sets.push(*id);
            false
        }
        (Op::ExtInst | Op::ExtInstWithForwardRefsKHR, [_, _, set, ..]) => !non_semantic_sets.contains(set),
        (Op::ExecutionMode, [_, mode, ..]) => FLOAT_CONTROLS.iter().all(|control| *control as u32 != *mode),
        (Op::Decorate, [_, decoration, ..]) => {
            ![Decoration::Binding as u32, Decoration::DescriptorSet as u32].contains(decoration)
        }
        _ => true,
    })?;
    Ok(files::digest(bytemuck::cast_slice(&kept[HEADER_WORDS..])))
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::shader::builtin;

    #[test]
    fn names_bindings_and_rounding_do_not_count_but_code_does() {
        let words = builtin::module("harness/stream").unwrap().words;
        let mut patched = reflect::retain_instructions(&words, |op, operands| {
            if op == Op::Decorate && operands[1] == Decoration::Binding as u32 {
                operands[2] += 7;
            }
            op != Op::Name
        })
        .unwrap();
        patched.extend([(4 << 16) | Op::ExecutionMode as u32, 4, ExecutionMode::RoundingModeRTE as u32, 16]);
        assert_eq!(fingerprint(&patched).unwrap(), fingerprint(&words).unwrap());

        let changed = reflect::retain_instructions(&words, |op, _| op != Op::Store).unwrap();
        assert_ne!(fingerprint(&changed).unwrap(), fingerprint(&words).unwrap());
    }
}
