//! Reads the vector registers out of ACO's IR, as Mesa's `aco_print_ir.cpp` prints it: in SSA form, after spilling
//! and before scheduling.

use std::collections::HashMap;

const HEADING: &str = "After Spilling:";
const END: &str = "/* constant data */";
/// More than a register file holds, and so no class of ACO's.
const SIZE_LIMIT: u32 = 1024;
/// The instructions whose result takes the place of their third operand.
const ACCUMULATING: [&str; 8] =
    ["v_mac_", "v_fmac_", "v_pk_fmac_", "v_writelane_", "v_dot4c_", "v_dot2c_", "v_interp_p2_f32", "image_"];

/// An index into [`AcoProgram::values`].
pub type ValueId = usize;
/// The file and line that a comment gave.
pub type SourceMark<'a> = (&'a str, u32);

#[derive(Debug, Default)]
pub struct AcoProgram<'a> {
    pub blocks: Vec<AcoBlock<'a>>,
    pub values: Vec<AcoValue>,
}

#[derive(Debug, Default)]
pub struct AcoBlock<'a> {
    /// The blocks from which a thread comes here.
    pub logical: Vec<usize>,
    /// Those from which a whole subgroup does.
    pub linear: Vec<usize>,
    pub instructions: Vec<AcoInstruction<'a>>,
}

/// What one definition puts into vector registers.
#[derive(Clone, Copy, Debug)]
pub struct AcoValue {
    pub registers: u32,
    /// Whether it belongs to the subgroup and not to a thread, as spilled scalar registers do.
    pub is_linear: bool,
    pub block: usize,
}

#[derive(Debug, Default)]
pub struct AcoInstruction<'a> {
    pub opcode: &'a str,
    /// All that follows the opcode.
    pub rest: &'a str,
    /// `None` for code that the driver made or rewrote.
    pub mark: Option<SourceMark<'a>>,
    pub results: Vec<ValueId>,
    pub operands: Vec<Operand>,
    /// Whether ACO says that its first result is never used.
    pub is_dead: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
pub struct Operand {
    pub value: ValueId,
    /// Its place among all the operands, scalars and constants included.
    pub place: usize,
    /// Whether no result may take its registers, though this is its last use.
    pub dies_late: bool,
    /// Whether it is one of several that must lie side by side.
    pub is_aligned: bool,
}

impl AcoInstruction<'_> {
    pub fn is_phi(&self) -> bool {
        ["p_phi", "p_linear_phi"].contains(&self.opcode)
    }

    /// Whether a result overwrites this operand, as in ACO's `get_tied_defs`.
    pub fn overwrites(&self, operand: &Operand) -> bool {
        match operand.place {
            _ if self.results.is_empty() => false,
            2 => ACCUMULATING.iter().any(|start| self.opcode.starts_with(start)),
            3 => self.opcode.starts_with("buffer_"),
            _ => false,
        }
    }
}

/// Whether it has vector code, and not one comment on where any comes from.
pub fn lacks_lines(text: &str) -> bool {
    text.contains(" = v_") && !text.contains("\n\t// ")
}

/// The error says what was not understood.
pub fn parse(text: &str) -> Result<AcoProgram<'_>, String> {
    let code = text.strip_prefix(HEADING).ok_or("it is not from before scheduling")?;
    let mut reader = AcoParser::default();
    // The line after the heading names the stage.
    for line in code
        .lines()
        .skip(2)
        .take_while(|line| *line != END)
        .filter(|line| !line.is_empty())
    {
        reader
            .line(line)
            .ok_or_else(|| format!("it has the line `{:.120}`", line.trim()))?;
    }
    reader.finish()
}

#[derive(Default)]
struct AcoParser<'a> {
    program: AcoProgram<'a>,
    /// By ACO's number. Scalars have no id. Until the end, operands hold ACO's numbers too.
    ids: HashMap<usize, Option<ValueId>>,
    /// Each block's place by ACO's number, since it leaves out some empty ones.
    blocks: HashMap<usize, usize>,
    mark: Option<SourceMark<'a>>,
}

impl<'a> AcoParser<'a> {
    fn line(&mut self, line: &'a str) -> Option<()> {
        if let Some(number) = line.strip_prefix("BB") {
            self.blocks.insert(number.parse().ok()?, self.program.blocks.len());
            self.program.blocks.push(AcoBlock::default());
            self.mark = None;
        } else if let Some(edges) = line.strip_prefix("/* logical preds: ") {
            let (logical, linear) = edges.split_once("/ kind: ")?.0.split_once("/ linear preds: ")?;
            let block = self.program.blocks.last_mut()?;
            (block.logical, block.linear) = (block_numbers(logical)?, block_numbers(linear)?);
        } else if let Some(comment) = line.strip_prefix("\t// ") {
            // `0xOFFSET FILE:LINE:COLUMN`, of which the offset may be missing.
            let mut parts = comment.rsplit(' ').next()?.rsplitn(3, ':').skip(1);
            let line = parts.next()?.parse().ok()?;
            self.mark = Some((parts.next()?, line)).filter(|_| line > 0);
        } else if let Some(pair) = line.strip_prefix("\t   ") {
            // A copy of many values has a line for each.
            let (result, operand) = pair.split_once(" = ")?;
            let mut copy = self.program.blocks.last_mut()?.instructions.pop()?;
            copy.results.extend(self.define(result)?);
            copy.operands.extend(operands(operand)?);
            self.program.blocks.last_mut()?.instructions.push(copy);
        } else {
            let instruction = self.instruction(line.strip_prefix('\t')?)?;
            self.program.blocks.last_mut()?.instructions.push(instruction);
        }
        Some(())
    }

    fn instruction(&mut self, text: &'a str) -> Option<AcoInstruction<'a>> {
        let (results, operation) = text.split_once(" = ").unwrap_or(("", text));
        let (opcode, rest) = operation.split_once(' ').unwrap_or((operation, ""));
        if opcode.is_empty() || !opcode.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_') {
            return None;
        }
        let mut instruction = AcoInstruction {
            opcode,
            rest,
            mark: self.mark,
            operands: operands(rest)?,
            ..AcoInstruction::default()
        };
        for (place, result) in results.split_terminator(", ").enumerate() {
            instruction.is_dead |= place == 0 && result.contains("(kill)");
            instruction.results.extend(self.define(result)?);
        }
        Some(instruction)
    }

    /// Reads one such as ` v4: (precise)%649`, whose class may also be `v2b` in bytes, `lv1` or `s2`.
    fn define(&mut self, result: &str) -> Option<Option<ValueId>> {
        let (class, name) = result.trim_start().split_once(": ")?;
        let number = number(name)??;
        let (kind, size) = class.split_at(class.find(|c: char| c.is_ascii_digit())?);
        let count = size
            .trim_end_matches('b')
            .parse()
            .ok()
            .filter(|&count: &u32| count <= SIZE_LIMIT)?;
        let registers = if size.ends_with('b') { count.div_ceil(4) } else { count };
        let id = match kind {
            // Number 0 is a fixed register such as `exec`, and no value.
            _ if number == 0 => return Some(None),
            "s" => None,
            "v" | "lv" => {
                let block = self.program.blocks.len().checked_sub(1)?;
                self.program.values.push(AcoValue { registers, is_linear: kind == "lv", block });
                Some(self.program.values.len() - 1)
            }
            _ => return None,
        };
        self.ids.insert(number, id).is_none().then_some(id)
    }

    fn finish(mut self) -> Result<AcoProgram<'a>, String> {
        for block in &mut self.program.blocks {
            for edge in block.logical.iter_mut().chain(&mut block.linear) {
                *edge = *self.blocks.get(edge).ok_or_else(|| format!("it has no block BB{edge}"))?;
            }
            for instruction in &mut block.instructions {
                for operand in std::mem::take(&mut instruction.operands) {
                    let id = self
                        .ids
                        .get(&operand.value)
                        .ok_or_else(|| format!("it never defines %{}", operand.value))?;
                    instruction.operands.extend(id.map(|value| Operand { value, ..operand }));
                }
            }
        }
        if self.program.blocks.is_empty() { Err("it has no code".into()) } else { Ok(self.program) }
    }
}

fn block_numbers(list: &str) -> Option<Vec<usize>> {
    list.split_terminator(", ")
        .map(|name| name.strip_prefix("BB")?.parse().ok())
        .collect()
}

/// The number after the `%` in this text, if it has one.
fn number(text: &str) -> Option<Option<usize>> {
    let Some((_, digits)) = text.split_once('%') else { return Some(None) };
    digits.split(|c: char| !c.is_ascii_digit()).next()?.parse().ok().map(Some)
}

fn operands(text: &str) -> Option<Vec<Operand>> {
    let mut operands = Vec::new();
    let mut open = 0;
    for (place, operand) in text.split(", ").enumerate() {
        // Flags close their own brackets, so one that stays open starts a vector.
        let was_open = open > 0;
        open += operand.matches('(').count() as isize - operand.matches(')').count() as isize;
        let dies_late = operand.contains("(lateKill)");
        let is_aligned = was_open || open > 0;
        let value = number(operand)?.filter(|&number| number > 0);
        operands.extend(value.map(|value| Operand { value, place, dies_late, is_aligned }));
    }
    Some(operands)
}
