//! Parses ACO's IR, as Mesa's `aco_print_ir.cpp` prints it, and keeps what bears on vector registers.
//!
//! The IR is in SSA form, and is printed after spilling and before scheduling. A block looks like this:
//!
//! ```text
//! BB1
//! /* logical preds: BB0, BB1, / linear preds: BB0, BB1, / kind: loop-header, */
//!     // 0x20 FILE:3:0
//!      v4: %6 = scratch_load_dwordx4 (kill)%2 storage:scratch
//! ```
//!
//! Here `%6` is a value of four vector registers, and the comment says that the instruction comes from line 3.

use std::collections::HashMap;

use super::error::AcoError;

/// The line with which the IR starts.
const HEADING: &str = "After Spilling:";
/// The line at which the code ends.
const END_OF_CODE: &str = "/* constant data */";
/// A limit on the size in a register class. A larger value would fit in no register file, so ACO has no such class.
const MAX_CLASS_SIZE: u32 = 1024;
/// How the opcodes start whose result takes the registers of the third operand.
const ACCUMULATING_PREFIXES: [&str; 8] =
    ["v_mac_", "v_fmac_", "v_pk_fmac_", "v_writelane_", "v_dot4c_", "v_dot2c_", "v_interp_p2_f32", "image_"];

/// An index into [`AcoProgram::values`].
pub type ValueId = usize;

/// The source position that a comment in the IR gives to the instructions after it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Hash)]
pub struct SourceMark<'a> {
    pub file: &'a str,
    pub line: u32,
}

/// One shader's IR, which borrows from the printed text.
#[derive(Debug, Default)]
pub struct AcoProgram<'a> {
    pub blocks: Vec<AcoBlock<'a>>,
    /// The values in vector registers, in the order of their definitions. Scalar values are left out.
    pub values: Vec<AcoValue>,
}

/// A basic block. ACO has two control-flow graphs: the logical one of a single thread, and the linear one of a whole
/// subgroup, which runs both sides of a divergent branch.
#[derive(Debug, Default)]
pub struct AcoBlock<'a> {
    /// The indices of the blocks from which a thread comes here.
    pub logical_predecessors: Vec<usize>,
    /// The indices of the blocks from which a whole subgroup comes here.
    pub linear_predecessors: Vec<usize>,
    pub instructions: Vec<AcoInstruction<'a>>,
}

/// An SSA value in vector registers.
#[derive(Clone, Copy, Debug)]
pub struct AcoValue {
    pub registers: u32,
    /// Whether the value belongs to the subgroup and not to a thread, as spilled scalar registers do. Such a value is
    /// live along the linear graph.
    pub is_linear: bool,
    /// The index of the block that defines the value.
    pub block: usize,
}

/// An instruction, with only those results and operands that are in vector registers.
#[derive(Debug, Default)]
pub struct AcoInstruction<'a> {
    /// The instruction as it is printed, without its indentation.
    pub text: &'a str,
    pub opcode: &'a str,
    /// All the text that follows the opcode.
    pub arguments: &'a str,
    /// The instruction's source position, or `None` for code that the driver made or rewrote.
    pub mark: Option<SourceMark<'a>>,
    pub results: Vec<ValueId>,
    pub operands: Vec<Operand>,
    /// Whether ACO says that the first result is never used.
    pub is_dead: bool,
}

/// One use of a value by an instruction.
#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub value: ValueId,
    /// The operand's index among all the instruction's operands, scalars and constants included.
    pub position: usize,
    /// Whether the operand stays live until the results are written, so that no result may take its registers even at
    /// its last use.
    pub is_late_kill: bool,
    /// Whether the operand is one of several that must be in consecutive registers.
    pub is_vector_aligned: bool,
}

impl<'a> AcoInstruction<'a> {
    pub fn is_phi(&self) -> bool {
        ["p_phi", "p_linear_phi"].contains(&self.opcode)
    }

    /// Whether a result overwrites this operand's registers, as in ACO's `get_tied_defs`.
    pub fn overwrites(&self, operand: &Operand) -> bool {
        if self.results.is_empty() {
            return false;
        }
        match operand.position {
            2 => ACCUMULATING_PREFIXES.iter().any(|prefix| self.opcode.starts_with(prefix)),
            3 => self.opcode.starts_with("buffer_"),
            _ => false,
        }
    }

    /// The kind of memory that the instruction accesses, such as `scratch` for `storage:scratch`.
    pub fn storage_class(&self) -> Option<&'a str> {
        let (_, rest) = self.arguments.split_once("storage:")?;
        rest.split(' ').next()
    }
}

/// Whether the IR has vector instructions, but not one comment with a source position.
pub fn lacks_lines(text: &str) -> bool {
    text.contains(" = v_") && !text.contains("\n\t// ")
}

pub fn parse(text: &str) -> Result<AcoProgram<'_>, AcoError> {
    let code = text.strip_prefix(HEADING).ok_or(AcoError::WrongPass)?;
    // This skips the end of the heading's line, and the line that names the stage.
    let lines = code.lines().skip(2).take_while(|line| *line != END_OF_CODE);

    let mut parser = AcoParser::default();
    for line in lines.filter(|line| !line.is_empty()) {
        parser
            .parse_line(line)
            .ok_or_else(|| AcoError::UnknownSyntax { text: line.trim().into() })?;
    }
    parser.finish()
}

/// Builds a program line by line. A method that returns an `Option` returns `None` for text that it does not
/// understand.
///
/// Operands and predecessors may refer to what is defined later. So they hold ACO's own numbers, until
/// [`Self::finish`] replaces those by indices.
#[derive(Default)]
struct AcoParser<'a> {
    program: AcoProgram<'a>,
    /// Each value's id by ACO's number for the value. A scalar value has no id.
    value_ids: HashMap<usize, Option<ValueId>>,
    /// Each block's index by ACO's number for the block. The two differ because ACO leaves out some empty blocks.
    block_indices: HashMap<usize, usize>,
    /// The position that the block's last comment gave.
    mark: Option<SourceMark<'a>>,
}

impl<'a> AcoParser<'a> {
    fn parse_line(&mut self, line: &'a str) -> Option<()> {
        if let Some(number) = line.strip_prefix("BB") {
            self.start_block(number.parse().ok()?);
            Some(())
        } else if let Some(predecessors) = line.strip_prefix("/* logical preds: ") {
            self.parse_predecessors(predecessors)
        } else if let Some(comment) = line.strip_prefix("\t// ") {
            self.parse_mark(comment)
        } else if let Some(assignment) = line.strip_prefix("\t   ") {
            self.parse_copy(assignment)
        } else {
            self.parse_instruction(line.strip_prefix('\t')?)
        }
    }

    fn start_block(&mut self, number: usize) {
        self.block_indices.insert(number, self.program.blocks.len());
        self.program.blocks.push(AcoBlock::default());
        self.mark = None;
    }

    /// Parses `BB0, / linear preds: BB0, BB1, / kind: …`, which starts with the logical predecessors.
    fn parse_predecessors(&mut self, text: &str) -> Option<()> {
        let (lists, _kind) = text.split_once("/ kind: ")?;
        let (logical, linear) = lists.split_once("/ linear preds: ")?;
        let block = self.program.blocks.last_mut()?;
        block.logical_predecessors = parse_block_numbers(logical)?;
        block.linear_predecessors = parse_block_numbers(linear)?;
        Some(())
    }

    /// Parses `0xOFFSET FILE:LINE:COLUMN`, in which the offset may be missing. Line 0 means that there is no position.
    fn parse_mark(&mut self, comment: &'a str) -> Option<()> {
        let position = comment.rsplit(' ').next()?;
        let (file_and_line, _column) = position.rsplit_once(':')?;
        let (file, line) = file_and_line.rsplit_once(':')?;
        let line = line.parse().ok()?;
        self.mark = (line > 0).then_some(SourceMark { file, line });
        Some(())
    }

    /// Adds `v1: %3 = %1` to the last instruction. A parallel copy of many values has such a line for each.
    fn parse_copy(&mut self, assignment: &str) -> Option<()> {
        let (result, operand) = assignment.split_once(" = ")?;
        let mut copy = self.program.blocks.last_mut()?.instructions.pop()?;
        self.parse_result(result, &mut copy)?;
        copy.operands.extend(parse_operands(operand)?);
        self.program.blocks.last_mut()?.instructions.push(copy);
        Some(())
    }

    /// Parses `RESULTS = OPCODE ARGUMENTS`, of which only the opcode is always there.
    fn parse_instruction(&mut self, text: &'a str) -> Option<()> {
        let (results, operation) = text.split_once(" = ").unwrap_or(("", text));
        let (opcode, arguments) = operation.split_once(' ').unwrap_or((operation, ""));
        if opcode.is_empty() || !opcode.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return None;
        }

        let operands = parse_operands(arguments)?;
        let mut instruction = AcoInstruction {
            text: text.trim(),
            opcode,
            arguments,
            mark: self.mark,
            operands,
            ..AcoInstruction::default()
        };
        for (index, result) in results.split_terminator(", ").enumerate() {
            if index == 0 {
                instruction.is_dead = result.contains("(kill)");
            }
            self.parse_result(result, &mut instruction)?;
        }
        self.program.blocks.last_mut()?.instructions.push(instruction);
        Some(())
    }

    /// Parses a definition such as ` v4: (precise)%649`, and adds it to the instruction's results if it is in vector
    /// registers.
    ///
    /// The register class comes first: `v4` is four vector registers, `v2b` two bytes of one, `lv1` one linear vector
    /// register, and `s2` two scalar registers.
    fn parse_result(&mut self, result: &str, instruction: &mut AcoInstruction) -> Option<()> {
        let (class, name) = result.trim_start().split_once(": ")?;
        let (_flags, after_percent) = name.split_once('%')?;
        let number = parse_leading_number(after_percent)?;

        let (kind, size) = class.split_at(class.find(|character: char| character.is_ascii_digit())?);
        let count: u32 = size.trim_end_matches('b').parse().ok()?;
        if count > MAX_CLASS_SIZE {
            return None;
        }
        let registers = if size.ends_with('b') { count.div_ceil(4) } else { count };

        // Number 0 stands for a fixed register such as `exec`, which is not a value.
        if number == 0 {
            return Some(());
        }
        // In SSA form, a value has only one definition.
        if self.value_ids.contains_key(&number) {
            return None;
        }
        let id = match kind {
            "s" => None,
            "v" | "lv" => {
                let id = self.program.values.len();
                let block = self.program.blocks.len().checked_sub(1)?;
                self.program.values.push(AcoValue { registers, is_linear: kind == "lv", block });
                instruction.results.push(id);
                Some(id)
            }
            _ => return None,
        };
        self.value_ids.insert(number, id);
        Some(())
    }

    /// Replaces ACO's numbers for blocks and values by indices, and drops the scalar operands.
    fn finish(mut self) -> Result<AcoProgram<'a>, AcoError> {
        if self.program.blocks.is_empty() {
            return Err(AcoError::NoCode);
        }
        for block in &mut self.program.blocks {
            for predecessor in block.logical_predecessors.iter_mut().chain(&mut block.linear_predecessors) {
                let number = *predecessor;
                *predecessor = *self
                    .block_indices
                    .get(&number)
                    .ok_or(AcoError::MissingBlock { block: number })?;
            }
            for instruction in &mut block.instructions {
                for operand in std::mem::take(&mut instruction.operands) {
                    match self.value_ids.get(&operand.value) {
                        Some(&Some(value)) => instruction.operands.push(Operand { value, ..operand }),
                        Some(None) => {}
                        None => return Err(AcoError::UndefinedValue { value: operand.value }),
                    }
                }
            }
        }
        Ok(self.program)
    }
}

/// Parses a list such as `BB0, BB1, `.
fn parse_block_numbers(list: &str) -> Option<Vec<usize>> {
    list.split_terminator(", ")
        .map(|name| name.strip_prefix("BB")?.parse().ok())
        .collect()
}

/// Parses the digits with which `text` starts.
fn parse_leading_number(text: &str) -> Option<usize> {
    text.split(|character: char| !character.is_ascii_digit()).next()?.parse().ok()
}

/// Parses the operands that are values, and leaves out constants and fixed registers.
fn parse_operands(text: &str) -> Option<Vec<Operand>> {
    let mut operands = Vec::new();
    let mut open_brackets = 0;
    for (position, operand) in text.split(", ").enumerate() {
        // A flag such as `(kill)` closes its own bracket, so a bracket that stays open starts a vector: `(%1, %2)`.
        let starts_in_vector = open_brackets > 0;
        open_brackets += operand.matches('(').count() as isize - operand.matches(')').count() as isize;
        let is_vector_aligned = starts_in_vector || open_brackets > 0;

        let Some((_flags, after_percent)) = operand.split_once('%') else { continue };
        let value = parse_leading_number(after_percent)?;
        if value > 0 {
            let is_late_kill = operand.contains("(lateKill)");
            operands.push(Operand { value, position, is_late_kill, is_vector_aligned });
        }
    }
    Some(operands)
}
