//! Assembles the disassembly that Dawn logs back into SPIR-V, by rspirv's grammar, so that Tint needs no tool but Dawn.
//!
//! For the instructions that Tint emits, it gives what `spirv-as --preserve-numeric-ids` gives.

use std::collections::{HashMap, HashSet};

use rspirv::grammar::{GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{self, Op};

/// Khronos' registered number for Tint, and the version that Tint writes beside it.
const GENERATOR: u32 = 23 << 16 | 1;

/// Why Dawn's log does not give a module.
#[derive(Debug, PartialEq, thiserror::Error)]
pub enum DisassemblyError {
    #[error("there is none")]
    Missing,
    #[error("it states no version")]
    NoVersion,
    #[error("the line `{line}` is not understood")]
    UnreadableLine { line: String },
}

/// The module of which `text` is the disassembly.
pub fn assemble(text: &str) -> Result<Vec<u32>, DisassemblyError> {
    let minor_version = text
        .lines()
        .find_map(|line| line.strip_prefix("; Version: 1.")?.trim().parse::<u32>().ok())
        .ok_or(DisassemblyError::NoVersion)?;
    let lines: Vec<_> = text.lines().map(tokens).filter(|tokens| !tokens.is_empty()).collect();
    let mut assembler = Assembler { ids: number_ids(&lines), scalar_types: HashMap::new() };

    let version = (1 << 16) | (minor_version << 8);
    let bound = assembler.ids.values().max().map_or(1, |last| last + 1);
    let mut words = vec![spirv::MAGIC_NUMBER, version, GENERATOR, bound, 0];
    for line in &lines {
        let Some(instruction) = assembler.assemble_line(line) else {
            return Err(DisassemblyError::UnreadableLine { line: line.join(" ") });
        };
        words.extend(instruction);
    }
    Ok(words)
}

/// The tokens of a line, without its comment. Tint's strings are identifiers and extension names, so none holds a space
/// or a quote.
fn tokens(line: &str) -> Vec<&str> {
    line.split_whitespace().take_while(|token| !token.starts_with(';')).collect()
}

/// The number of each `%id`. A numeric id keeps its number, and named ones take the free numbers in order of
/// appearance.
fn number_ids<'a>(lines: &[Vec<&'a str>]) -> HashMap<&'a str, u32> {
    let names = || lines.iter().flatten().copied().filter(|token| token.starts_with('%'));
    let mut ids: HashMap<_, _> = names().filter_map(|name| Some((name, name[1..].parse().ok()?))).collect();
    let taken: HashSet<u32> = ids.values().copied().collect();
    let mut free = (1..).filter(|id| !taken.contains(id));
    for name in names() {
        ids.entry(name).or_insert_with(|| free.next().expect("the numbers never end"));
    }
    ids
}

struct Assembler<'a> {
    /// The number of each `%id`.
    ids: HashMap<&'a str, u32>,
    /// The opcode and width of each integer or float type, by its `%id`.
    scalar_types: HashMap<&'a str, (Op, u32)>,
}

impl<'a> Assembler<'a> {
    /// The words of the instruction on one line, or `None` if the line cannot be read.
    fn assemble_line(&mut self, line: &[&'a str]) -> Option<Vec<u32>> {
        let (result, name, operands) = match line {
            [result, "=", name, operands @ ..] => (Some(*result), name, operands),
            [name, operands @ ..] => (None, name, operands),
            [] => return None,
        };
        let name = name.strip_prefix("Op")?;
        let grammar = INSTRUCTION_TABLE.iter().find(|grammar| grammar.opname == name)?;
        let operand_kinds = || grammar.operands.iter().map(|operand| operand.kind);
        if matches!(grammar.opcode, Op::TypeInt | Op::TypeFloat) {
            let width = operands.first()?.parse().ok()?;
            self.scalar_types.insert(result?, (grammar.opcode, width));
        }

        // In binary, the result's id follows the result's type if there is one, and else comes first.
        let mut tokens = operands.to_vec();
        if let Some(result) = result {
            let has_type =
                operand_kinds().any(|kind| kind == OperandKind::IdResultType) && !tokens.is_empty();
            tokens.insert(if has_type { 1 } else { 0 }, result);
        }

        // Only enumerants need the grammar: each is of the next operand kind that has such a name. The last three kinds
        // are those that a decoration can take as its parameter.
        let mut remaining_kinds = operand_kinds().chain([
            OperandKind::BuiltIn,
            OperandKind::FPRoundingMode,
            OperandKind::FPFastMathMode,
        ]);
        let mut words = vec![0];
        for token in tokens {
            if token.starts_with('%') {
                words.push(self.ids[token]);
            } else if let Some(text) = token.strip_prefix('"') {
                let mut bytes = text.strip_suffix('"')?.as_bytes().to_vec();
                bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
                let (chunks, _) = bytes.as_chunks();
                words.extend(chunks.iter().copied().map(u32::from_le_bytes));
            } else if grammar.opcode == Op::Constant {
                let scalar_type = *self.scalar_types.get(operands.first()?)?;
                words.extend(literal_words(scalar_type, token)?);
            } else if let Ok(number) = token.parse::<i64>() {
                words.push(number as u32);
            } else {
                words.push(remaining_kinds.find_map(|kind| enumerant(kind, token))?);
            }
        }
        words[0] = ((words.len() as u32) << 16) | grammar.opcode as u32;
        Some(words)
    }
}

/// The words of a constant's literal. `scalar_type` is the opcode and width of its type.
fn literal_words(scalar_type: (Op, u32), token: &str) -> Option<Vec<u32>> {
    let float = || if token.contains("0x") { hexadecimal_float(token) } else { token.parse().ok() };
    Some(match scalar_type {
        (Op::TypeInt, 64) => {
            let value: i128 = token.parse().ok()?;
            vec![value as u32, (value >> 32) as u32]
        }
        (Op::TypeInt, _) => vec![token.parse::<i64>().ok()? as u32],
        (_, 16) => vec![half::f16::from_f32(float()?).to_bits().into()],
        (_, 32) => vec![float()?.to_bits()],
        _ => return None,
    })
}

/// Reads `-0x1.8p+3`, which is how halves and subnormal numbers are printed.
fn hexadecimal_float(token: &str) -> Option<f32> {
    let (sign, digits) = token.split_once("0x")?;
    let (digits, exponent) = digits.split_once('p')?;
    let (whole, fraction) = digits.split_once('.').unwrap_or((digits, ""));
    let mantissa = u32::from_str_radix(&format!("{whole}{fraction}"), 16).ok()?;
    let exponent = exponent.parse::<i32>().ok()? - 4 * fraction.len() as i32;
    let value = f64::from(mantissa) * 2_f64.powi(exponent);
    Some(if sign == "-" { -value } else { value } as f32)
}

/// The value of an enumerant's name, or of several flags joined by `|`, if the name belongs to this kind of operand.
fn enumerant(kind: OperandKind, token: &str) -> Option<u32> {
    macro_rules! look_up {
        (values: $($value:ident)*; masks: $($mask:ident)*) => {
            match kind {
                $(OperandKind::$value => token.parse::<spirv::$value>().ok().map(|value| value as u32),)*
                $(OperandKind::$mask => mask(token, spirv::$mask::all().iter_names().map(|(name, bit)| (name, bit.bits()))),)*
                OperandKind::Dim => format!("Dim{token}").parse::<spirv::Dim>().ok().map(|value| value as u32),
                OperandKind::LiteralExtInstInteger => {
                    GLSL_STD_450_INSTRUCTION_TABLE.iter().find(|known| known.opname == token).map(|known| known.opcode.into())
                }
                _ => None,
            }
        };
    }
    look_up!(
        values: AddressingModel BuiltIn Capability Decoration ExecutionMode ExecutionModel FPRoundingMode
            GroupOperation ImageFormat MemoryModel PackedVectorFormat StorageClass;
        masks: CooperativeMatrixOperands FPFastMathMode FunctionControl ImageOperands LoopControl MemoryAccess
            SelectionControl
    )
}

/// The bits of flags such as `Volatile|MakePointerAvailable`. `flags` has rspirv's names for them, such as
/// `MAKE_POINTER_AVAILABLE`.
fn mask(token: &str, flags: impl Iterator<Item = (&'static str, u32)>) -> Option<u32> {
    let mut flags: Vec<_> = flags.map(|(name, bit)| (name.replace('_', ""), bit)).collect();
    flags.push(("None".into(), 0));

    let mut bits = 0;
    for name in token.split('|') {
        let (_, bit) = flags.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?;
        bits |= bit;
    }
    Some(bits)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_every_bit() {
        let bits = |width, token| literal_words((Op::TypeFloat, width), token).unwrap()[0];
        assert_eq!(bits(32, "0x1.16c2p-133"), 1e-40_f32.to_bits());
        assert_eq!(bits(32, "3.39999995e+38"), 3.4e38_f32.to_bits());
        assert_eq!(bits(32, "-0"), 0x8000_0000);
        assert_eq!(bits(16, "-0x1.8p+0"), 0xBE00);
        assert_eq!(bits(16, "0x1p-24"), 1);
    }

    #[test]
    fn an_unknown_word_is_an_error_that_quotes_its_line() {
        let wrong = "OpCapability Telepathy";
        assert_eq!(
            assemble(&format!("; Version: 1.4\n{wrong}\n")),
            Err(DisassemblyError::UnreadableLine { line: wrong.into() })
        );
    }
}
