//! Turns the disassembly that Dawn logs back into words, by rspirv's grammar, so that Tint needs
//! no tool but Dawn. It gives what `spirv-as --preserve-numeric-ids` does, for what Tint emits.

use std::collections::{HashMap, HashSet};

use rspirv::grammar::{GLSL_STD_450_INSTRUCTION_TABLE, INSTRUCTION_TABLE, OperandKind};
use rspirv::spirv::{self, Op};

/// Khronos' registered number for Tint, and the version that Tint writes beside it.
const GENERATOR: u32 = 23 << 16 | 1;

/// The module that `text` spells, or the line that could not be read.
pub fn assemble(text: &str) -> Result<Vec<u32>, String> {
    let version = text
        .lines()
        .find_map(|line| line.strip_prefix("; Version: 1.")?.trim().parse::<u32>().ok());
    let lines: Vec<_> = text.lines().map(tokens).filter(|tokens| !tokens.is_empty()).collect();
    let mut assembler = Assembler { ids: number_ids(&lines), scalars: HashMap::new() };
    let bound = assembler.ids.values().max().map_or(1, |last| last + 1);
    let mut words =
        vec![spirv::MAGIC_NUMBER, 1 << 16 | version.ok_or("no version")? << 8, GENERATOR, bound, 0];
    for line in &lines {
        words.extend(assembler.instruction(line).ok_or_else(|| line.join(" "))?);
    }
    Ok(words)
}

/// Tint's strings are identifiers and extension names, so none holds a space or a quote.
fn tokens(line: &str) -> Vec<&str> {
    line.split_whitespace().take_while(|token| !token.starts_with(';')).collect()
}

/// A numeric id keeps its number, and named ones take the free numbers in order of appearance.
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
    ids: HashMap<&'a str, u32>,
    /// The opcode and width of each number type.
    scalars: HashMap<&'a str, (Op, u32)>,
}

impl<'a> Assembler<'a> {
    fn instruction(&mut self, line: &[&'a str]) -> Option<Vec<u32>> {
        let (result, name, operands) = match line {
            [result, "=", name, operands @ ..] => (Some(*result), name, operands),
            [name, operands @ ..] => (None, name, operands),
            [] => return None,
        };
        let name = name.strip_prefix("Op")?;
        let grammar = INSTRUCTION_TABLE.iter().find(|grammar| grammar.opname == name)?;
        let kinds = || grammar.operands.iter().map(|operand| operand.kind);
        let mut tokens = operands.to_vec();
        let typed = kinds().any(|kind| kind == OperandKind::IdResultType);
        tokens.splice(usize::from(typed).min(tokens.len())..usize::from(typed).min(tokens.len()), result);
        if matches!(grammar.opcode, Op::TypeInt | Op::TypeFloat) {
            self.scalars.insert(result?, (grammar.opcode, operands.first()?.parse().ok()?));
        }

        // Only words need the grammar: each is of the next kind that has such a name. The last
        // three kinds are those that a decoration can take as its parameter.
        let mut kinds =
            kinds().chain([OperandKind::BuiltIn, OperandKind::FPRoundingMode, OperandKind::FPFastMathMode]);
        let mut words = vec![0];
        for token in tokens {
            if token.starts_with('%') {
                words.push(self.ids[token]);
            } else if let Some(text) = token.strip_prefix('"') {
                let mut bytes = text.strip_suffix('"')?.as_bytes().to_vec();
                bytes.resize((bytes.len() + 1).next_multiple_of(4), 0);
                words.extend(bytes.as_chunks().0.iter().copied().map(u32::from_le_bytes));
            } else if grammar.opcode == Op::Constant {
                words.extend(constant(*self.scalars.get(operands.first()?)?, token)?);
            } else if let Ok(number) = token.parse::<i64>() {
                words.push(number as u32);
            } else {
                words.push(kinds.find_map(|kind| enumerant(kind, token))?);
            }
        }
        words[0] = (words.len() as u32) << 16 | grammar.opcode as u32;
        Some(words)
    }
}

fn constant(scalar: (Op, u32), token: &str) -> Option<Vec<u32>> {
    let float = || if token.contains("0x") { hexadecimal_float(token) } else { token.parse().ok() };
    Some(match scalar {
        (Op::TypeInt, 64) => token
            .parse::<i128>()
            .ok()
            .map(|value| vec![value as u32, (value >> 32) as u32])?,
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
    let value = f64::from(mantissa) * 2_f64.powi(exponent.parse::<i32>().ok()? - 4 * fraction.len() as i32);
    Some(if sign == "-" { -value } else { value } as f32)
}

/// The value of a name, or of several joined by `|`, if it is one of this kind's.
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

fn mask(token: &str, flags: impl Iterator<Item = (&'static str, u32)>) -> Option<u32> {
    let flags: Vec<_> = flags
        .map(|(name, bit)| (name.replace('_', ""), bit))
        .chain([("None".into(), 0)])
        .collect();
    token.split('|').try_fold(0, |bits, name| {
        Some(bits | flags.iter().find(|(known, _)| known.eq_ignore_ascii_case(name))?.1)
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_keep_every_bit() {
        let bits = |width, token| constant((Op::TypeFloat, width), token).unwrap()[0];
        assert_eq!(bits(32, "0x1.16c2p-133"), 1e-40_f32.to_bits());
        assert_eq!(bits(32, "3.39999995e+38"), 3.4e38_f32.to_bits());
        assert_eq!(bits(32, "-0"), 0x8000_0000);
        assert_eq!(bits(16, "-0x1.8p+0"), 0xBE00);
        assert_eq!(bits(16, "0x1p-24"), 1);
    }

    #[test]
    fn an_unknown_word_is_an_error_that_quotes_its_line() {
        let wrong = "OpCapability Telepathy";
        assert_eq!(assemble(&format!("; Version: 1.4\n{wrong}\n")), Err(wrong.into()));
    }
}
