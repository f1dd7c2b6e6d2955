//! Lets reflection read SPIR-V that is newer than rspirv's grammar, by hiding the unknown parts from rspirv. The driver
//! still gets the module as it is.

use std::collections::HashSet;

use rspirv::binary::{Consumer, DecodeError, ParseAction, ParseState};
use rspirv::dr::{Instruction, ModuleHeader};
use rspirv::spirv::{MAGIC_NUMBER, Op};

use super::binary::opcode;

/// A header for an instruction that is parsed alone. Any will do.
const DUMMY_HEADER: [u32; 5] = [MAGIC_NUMBER, 0x1_0000, 0, 1, 0];
/// The most words of an instruction that are kept when its end is unknown. No instruction has more required operands.
const LONGEST_PREFIX: usize = 16;
/// The index of the word in which `OpFunction` has its hints to the compiler.
const FUNCTION_CONTROL: usize = 3;

/// Takes a module's instructions in order, and gives the part of each that rspirv can parse.
#[derive(Default)]
pub struct InstructionFilter {
    /// The number types whose constants rspirv cannot read, such as floats of 8 bits.
    unreadable_types: HashSet<u32>,
}

impl InstructionFilter {
    /// The instruction without its unknown operands, or `None` if its opcode or a required operand is unknown.
    pub fn known_part(&mut self, instruction: &[u32]) -> Option<Vec<u32>> {
        let mut words = instruction.to_vec();
        match (opcode(instruction)?, instruction) {
            (Op::TypeInt, &[_, id, bits, ..]) if ![8, 16, 32, 64].contains(&bits) => {
                self.unreadable_types.insert(id);
            }
            (Op::TypeFloat, &[_, id, bits, ..]) if ![16, 32, 64].contains(&bits) => {
                self.unreadable_types.insert(id);
            }
            (Op::Constant | Op::SpecConstant, [_, ty, ..]) if self.unreadable_types.contains(ty) => {
                return None;
            }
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
        let longest = LONGEST_PREFIX.min(words.len() - 1);
        let mut prefixes = (1..=longest).rev().map(|length| shortened(&words, length));
        prefixes.find(|prefix| parse_alone(prefix).is_ok())
    }
}

/// The first `length` words of an instruction, with its word count corrected.
fn shortened(instruction: &[u32], length: usize) -> Vec<u32> {
    let mut prefix = instruction[..length].to_vec();
    prefix[0] = ((length as u32) << 16) | (prefix[0] & 0xffff);
    prefix
}

/// Whether a parse error may come from something that a later grammar has, and not from damage.
fn is_unknown(error: &ParseState) -> bool {
    use DecodeError::{DecodeStringFailed, LimitReached, StreamExpected};
    match error {
        ParseState::OperandError(StreamExpected(_) | LimitReached(_) | DecodeStringFailed(..)) => false,
        ParseState::OperandError(_) | ParseState::OperandExceeded(..) => true,
        _ => false,
    }
}

fn parse_alone(instruction: &[u32]) -> Result<(), ParseState> {
    rspirv::binary::parse_words([&DUMMY_HEADER, instruction].concat(), &mut DiscardingConsumer)
}

/// A consumer for parsing only to see whether that succeeds.
struct DiscardingConsumer;

impl Consumer for DiscardingConsumer {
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
