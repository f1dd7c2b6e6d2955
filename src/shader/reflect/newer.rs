//! SPIR-V that is newer than rspirv's grammar. Reflection reads around it, and the driver gets it as it is.

use std::collections::HashSet;

use rspirv::binary::{Consumer, DecodeError, ParseAction, ParseState};
use rspirv::dr::{Instruction, ModuleHeader};
use rspirv::spirv::{MAGIC_NUMBER, Op};

use super::parse::opcode;

/// Any header will do for an instruction that is parsed alone.
const HEADER: [u32; 5] = [MAGIC_NUMBER, 0x1_0000, 0, 1, 0];
/// No instruction has more operands that it cannot do without.
const LONGEST_REQUIRED: usize = 16;
/// Where `OpFunction` has its hints to the compiler.
const FUNCTION_CONTROL: usize = 3;

/// Reads a module's instructions in order, and gives what rspirv can take of each.
#[derive(Default)]
pub struct InstructionFilter {
    /// The number types whose constants rspirv cannot read, such as floats of 8 bits.
    odd_types: HashSet<u32>,
}

impl InstructionFilter {
    /// The instruction without the operands that are unknown, or `None` if it cannot do without them.
    pub fn known_part(&mut self, instruction: &[u32]) -> Option<Vec<u32>> {
        let mut words = instruction.to_vec();
        match (opcode(instruction)?, instruction) {
            (Op::TypeInt, &[_, id, bits, ..]) if ![8, 16, 32, 64].contains(&bits) => {
                self.odd_types.insert(id);
            }
            (Op::TypeFloat, &[_, id, bits, ..]) if ![16, 32, 64].contains(&bits) => {
                self.odd_types.insert(id);
            }
            (Op::Constant | Op::SpecConstant, [_, ty, ..]) if self.odd_types.contains(ty) => return None,
            // The width of their literals follows from a type, so they cannot be judged alone.
            (Op::Constant | Op::SpecConstant | Op::Switch, _) => return Some(words),
            (Op::Function, [_, _, _, _, _]) => words[FUNCTION_CONTROL] = 0,
            _ => {}
        }
        if !parse_alone(&words).is_err_and(|error| is_unknown(&error)) {
            // Any damage that it has is reported when the whole module is parsed.
            return Some(words);
        }
        // New flags and operands are added at the end, as an image's operands are.
        let longest = LONGEST_REQUIRED.min(words.len() - 1);
        let mut starts = (1..=longest).rev().map(|length| shortened(&words, length));
        starts.find(|start| parse_alone(start).is_ok())
    }
}

fn shortened(instruction: &[u32], length: usize) -> Vec<u32> {
    let mut start = instruction[..length].to_vec();
    start[0] = (length as u32) << 16 | start[0] & 0xffff;
    start
}

/// Whether a later grammar may explain the error.
fn is_unknown(error: &ParseState) -> bool {
    use DecodeError::{DecodeStringFailed, LimitReached, StreamExpected};
    match error {
        ParseState::OperandError(StreamExpected(_) | LimitReached(_) | DecodeStringFailed(..)) => false,
        ParseState::OperandError(_) | ParseState::OperandExceeded(..) => true,
        _ => false,
    }
}

fn parse_alone(instruction: &[u32]) -> Result<(), ParseState> {
    rspirv::binary::parse_words([&HEADER, instruction].concat(), &mut Discard)
}

struct Discard;

impl Consumer for Discard {
    fn initialize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn finalize(&mut self) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_header(&mut self, _: ModuleHeader) -> ParseAction {
        ParseAction::Continue
    }

    fn consume_instruction(&mut self, _: Instruction) -> ParseAction {
        ParseAction::Continue
    }
}

#[cfg(test)]
mod tests {
    use super::super::{HEADER_WORDS, instructions, reflect};
    use super::*;
    use crate::plan::Constants;
    use crate::shader::builtin;

    const UNKNOWN: u32 = 60_000;

    #[test]
    fn unknown_instructions_and_enumerants_change_nothing_that_is_reflected() {
        let known = builtin::module("harness/stream").unwrap();
        let mut words = known.words[..HEADER_WORDS].to_vec();
        words.extend([2 << 16 | Op::Capability as u32, UNKNOWN]);
        for instruction in instructions(&known.words).unwrap() {
            let mut instruction = instruction.to_vec();
            match opcode(&instruction).unwrap() {
                // The buffers are now reached only through an instruction that nobody knows.
                Op::AccessChain => instruction[0] = instruction[0] & 0xffff_0000 | UNKNOWN,
                Op::Function => instruction[FUNCTION_CONTROL] = 1 << 30,
                Op::Decorate => words.extend([4 << 16 | Op::Decorate as u32, instruction[1], UNKNOWN, 1]),
                Op::Load => {
                    instruction.push(1 << 30);
                    instruction[0] += 1 << 16;
                }
                _ => {}
            }
            words.extend(instruction);
        }
        let mut found = reflect(&words, None, &Constants::new()).unwrap();
        assert!(std::mem::take(&mut found.has_unknown_parts));
        assert_eq!(serde_json::json!(found), serde_json::json!(known.reflection));
    }
}
