//! The values of a module's constants once the user's are applied.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op};

use super::parse::{ParsedModule, operand};
use super::{Scalar, SpecConstant};
use crate::plan::Constants;
use crate::{Error, Result};

#[derive(Default)]
pub struct ConstantValues {
    /// The bits of each scalar, or of each component of a vector, that could be worked out.
    bits: HashMap<u32, Vec<u64>>,
    /// The ids that follow from a specialization constant that was not set.
    pub defaulted: HashSet<u32>,
    /// The names of the constants that have each id.
    names: HashMap<u32, Vec<String>>,
    pub declared: Vec<SpecConstant>,
    pub specialization: Vec<(u32, Vec<u8>)>,
}

impl ConstantValues {
    pub fn new(parsed: &ParsedModule, given: &Constants) -> Result<Self> {
        let mut values = Self::default();
        for &id in parsed.globals.keys() {
            if let Some((spec_id, name)) =
                parsed.decoration(id, None, Decoration::SpecId).zip(parsed.name(id, None))
            {
                values.names.entry(spec_id).or_default().push(name.into());
            }
        }
        for (&id, instruction) in &parsed.globals {
            let (bits, inputs) = match parsed.operations.get(&id) {
                Some(operation) => values.operate(parsed, instruction, operation),
                None => values.literal(instruction),
            };
            if inputs.iter().any(|input| values.defaulted.contains(input)) {
                values.defaulted.insert(id);
            }
            let Some(mut bits) = bits else { continue };
            if let (Some(spec_id), [bits]) = (parsed.decoration(id, None, Decoration::SpecId), &mut bits[..])
            {
                *bits = values.specialize(parsed, instruction, spec_id, *bits, given)?;
            }
            values.bits.insert(id, bits);
        }
        values.declared.sort_by_key(|constant| constant.id);
        values.declared.dedup_by(|a, b| (a.id, &a.name) == (b.id, &b.name));
        // A pipeline must give each id once.
        values.specialization.sort();
        values.specialization.dedup_by_key(|(id, _)| *id);
        SpecConstant::check_known(given, &values.declared).map(|()| values)
    }

    pub fn get(&self, id: u32) -> Option<&[u64]> {
        self.bits.get(&id).map(Vec::as_slice)
    }

    pub fn scalar(&self, id: u32) -> Option<u64> {
        self.get(id).filter(|bits| bits.len() == 1).map(|bits| bits[0])
    }

    fn specialize(
        &mut self,
        parsed: &ParsedModule,
        instruction: &Instruction,
        spec_id: u32,
        default: u64,
        given: &Constants,
    ) -> Result<u64> {
        let id = instruction.result_id.unwrap_or_default();
        // `None` is a boolean.
        let scalar = instruction.result_type.and_then(|ty| scalar_type(parsed, ty));
        // Several constants may share an id, as `local_size_x_id` and a named one do. A name then sets them all.
        let sharing = || self.names.get(&spec_id).into_iter().flatten();
        let set = sharing().find(|name| given.contains_key(*name));
        let name = set
            .map(String::as_str)
            .or(parsed.name(id, None))
            .or(sharing().next().map(String::as_str))
            .map(Into::into);
        let constant = SpecConstant {
            id: Some(spec_id),
            name,
            linked_name: None,
            default: Some(spell(default, scalar)),
        };
        let text = constant.given(given)?;
        let bits = match text {
            None => default,
            Some(text) => read(text, scalar).ok_or_else(|| {
                let wanted =
                    scalar.map_or("true or false".into(), |scalar| format!("a value of type {scalar}"));
                Error::Input(format!("constant {constant} cannot be `{text}`; give {wanted}"))
            })?,
        };
        match (text, scalar.map_or(32, Scalar::bits)) {
            (None, _) => _ = self.defaulted.insert(id),
            (_, 8) => self.specialization.push((spec_id, vec![bits as u8])),
            (_, 16) => self.specialization.push((spec_id, (bits as u16).to_ne_bytes().into())),
            (_, 64) => self.specialization.push((spec_id, bits.to_ne_bytes().into())),
            _ => self.specialization.push((spec_id, (bits as u32).to_ne_bytes().into())),
        }
        self.declared.push(constant);
        Ok(bits)
    }

    /// The value of a constant that is written out, and the ids that it is made of.
    fn literal(&self, instruction: &Instruction) -> (Option<Vec<u64>>, Vec<u32>) {
        let bits = match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => 1,
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => 0,
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit32(bits)]) => u64::from(*bits),
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit64(bits)]) => *bits,
            (Op::ConstantComposite | Op::SpecConstantComposite, parts) => {
                let parts: Vec<_> = parts.iter().filter_map(Operand::id_ref_any).collect();
                return (parts.iter().map(|&part| self.scalar(part)).collect(), parts);
            }
            _ => return (None, Vec::new()),
        };
        (Some(vec![bits]), Vec::new())
    }

    /// The same for an `OpSpecConstantOp`.
    fn operate(
        &self,
        parsed: &ParsedModule,
        result: &Instruction,
        words: &[u32],
    ) -> (Option<Vec<u64>>, Vec<u32>) {
        let Some((Some(op), inputs)) = words.split_first().map(|(&op, rest)| (Op::from_u32(op), rest)) else {
            return (None, Vec::new());
        };
        match (op, inputs) {
            (Op::CompositeExtract, &[whole, index]) => {
                let part = self.get(whole).and_then(|parts| parts.get(index as usize));
                (part.map(|&part| vec![part]), vec![whole])
            }
            (Op::VectorShuffle, [left, right, indices @ ..]) => {
                let both = self
                    .get(*left)
                    .zip(self.get(*right))
                    .map(|(left, right)| [left, right].concat());
                let parts = indices.iter().map(|&index| both.as_ref()?.get(index as usize).copied());
                (parts.collect(), vec![*left, *right])
            }
            _ => {
                let width = |value: &Instruction| width(parsed, value.result_type?);
                let lanes = inputs.iter().filter_map(|&id| self.get(id)).map(<[_]>::len).max().unwrap_or(1);
                let lane = |lane: usize| {
                    let input = |index: usize| {
                        let bits = self.get(*inputs.get(index)?)?;
                        let width = width(parsed.global(inputs[index]).ok()?)?;
                        let bits = *bits.get(lane).or(bits.first())?;
                        Some((truncate(bits, width), extend(bits, width)))
                    };
                    Some(truncate(arithmetic(op, input)?, width(result)?))
                };
                ((0..lanes).map(lane).collect(), inputs.to_vec())
            }
        }
    }
}

impl ParsedModule {
    /// The bytes that a pipeline was given for its constants, as text, by id. Those that the module lacks are left out.
    pub fn spell_constants(&self, given: &[(u32, Vec<u8>)]) -> Constants {
        let spell = |(&id, constant): (&u32, &Instruction)| {
            let spec_id = self.decoration(id, None, Decoration::SpecId)?;
            let (_, bytes) = given.iter().find(|(other, _)| *other == spec_id)?;
            let scalar = constant.result_type.and_then(|ty| scalar_type(self, ty));
            Some((spec_id.to_string(), spell(truncate(bits(bytes), scalar.map_or(32, Scalar::bits)), scalar)))
        };
        self.globals.iter().filter_map(spell).collect()
    }
}

/// The number in up to eight little-endian bytes.
pub fn bits(bytes: &[u8]) -> u64 {
    bytes.iter().rev().fold(0, |bits, &byte| (bits << 8) | u64::from(byte))
}

/// One scalar operation. `input` gives an operand as unsigned and as signed.
fn arithmetic(op: Op, input: impl Fn(usize) -> Option<(u64, i64)>) -> Option<u64> {
    let (a, signed_a) = input(0)?;
    match op {
        Op::UConvert => return Some(a),
        Op::SConvert => return Some(signed_a as u64),
        Op::SNegate => return Some(a.wrapping_neg()),
        Op::Not | Op::LogicalNot => return Some(!a),
        Op::Select => return Some(input(if a != 0 { 1 } else { 2 })?.0),
        _ => {}
    }
    let (b, signed_b) = input(1)?;
    Some(match op {
        Op::IAdd => a.wrapping_add(b),
        Op::ISub => a.wrapping_sub(b),
        Op::IMul => a.wrapping_mul(b),
        Op::UDiv => a.checked_div(b)?,
        Op::UMod => a.checked_rem(b)?,
        Op::SDiv => signed_a.checked_div(signed_b)? as u64,
        Op::SRem => signed_a.checked_rem(signed_b)? as u64,
        Op::SMod => signed_a.checked_rem(signed_b)?.checked_add(signed_b)?.checked_rem(signed_b)? as u64,
        Op::ShiftLeftLogical => a.checked_shl(b.try_into().ok()?)?,
        Op::ShiftRightLogical => a.checked_shr(b.try_into().ok()?)?,
        Op::ShiftRightArithmetic => signed_a.checked_shr(b.try_into().ok()?)? as u64,
        Op::BitwiseOr | Op::LogicalOr => a | b,
        Op::BitwiseAnd | Op::LogicalAnd => a & b,
        Op::BitwiseXor => a ^ b,
        Op::IEqual | Op::LogicalEqual => (a == b).into(),
        Op::INotEqual | Op::LogicalNotEqual => (a != b).into(),
        Op::ULessThan => (a < b).into(),
        Op::UGreaterThan => (a > b).into(),
        Op::ULessThanEqual => (a <= b).into(),
        Op::UGreaterThanEqual => (a >= b).into(),
        Op::SLessThan => (signed_a < signed_b).into(),
        Op::SGreaterThan => (signed_a > signed_b).into(),
        Op::SLessThanEqual => (signed_a <= signed_b).into(),
        Op::SGreaterThanEqual => (signed_a >= signed_b).into(),
        _ => return None,
    })
}

pub fn scalar_type(parsed: &ParsedModule, ty: u32) -> Option<Scalar> {
    let ty = parsed.global(ty).ok()?;
    let bits = operand(ty, 0).ok().filter(|bits| matches!(bits, 8 | 16 | 32 | 64))?;
    match ty.class.opcode {
        Op::TypeFloat => Some(Scalar::Float(bits)),
        Op::TypeInt if operand(ty, 1).ok()? == 0 => Some(Scalar::Unsigned(bits)),
        Op::TypeInt => Some(Scalar::Signed(bits)),
        _ => None,
    }
}

/// The bits in a scalar or in a vector's component; 1 for a boolean.
fn width(parsed: &ParsedModule, id: u32) -> Option<u32> {
    let ty = parsed.global(id).ok()?;
    let component = if ty.class.opcode == Op::TypeVector { operand(ty, 0).ok()? } else { id };
    Some(scalar_type(parsed, component).map_or(1, Scalar::bits))
}

fn truncate(bits: u64, width: u32) -> u64 {
    bits & (u64::MAX >> (64 - width))
}

fn extend(bits: u64, width: u32) -> i64 {
    ((bits << (64 - width)) as i64) >> (64 - width)
}

/// A whole number as shader languages write it: decimal or hexadecimal, perhaps with a suffix.
fn integer(text: &str) -> Option<i128> {
    let text = text.trim().to_ascii_lowercase();
    let digits = text.trim_end_matches(['u', 'i', 'l']);
    match digits.strip_prefix("0x") {
        Some(hexadecimal) => i128::from_str_radix(hexadecimal, 16).ok(),
        None => digits.parse().ok(),
    }
}

/// Any number or boolean as shader languages write it.
pub fn number(text: &str) -> Option<f64> {
    match text.trim().to_ascii_lowercase().as_str() {
        "true" => Some(1.0),
        "false" => Some(0.0),
        text => {
            let float = || text.trim_end_matches(['f', 'h']).parse().ok();
            integer(text)
                .map(|value| value as f64)
                .or_else(float)
                .filter(|value| value.is_finite())
        }
    }
}

fn read(text: &str, scalar: Option<Scalar>) -> Option<u64> {
    // Programs pass infinities, as the bounds of a clamp that is to do nothing.
    let real = || {
        number(text).or_else(|| {
            text.trim_start_matches(['+', '-'])
                .starts_with(char::is_alphabetic)
                .then(|| text.parse().ok())?
        })
    };
    match scalar {
        None => number(text)
            .filter(|value| [0.0, 1.0].contains(value))
            .map(|value| value as u64),
        Some(Scalar::Unsigned(bits)) => integer(text)
            .filter(|value| (0..1 << bits).contains(value))
            .map(|value| value as u64),
        Some(Scalar::Signed(bits)) => {
            let range = -(1 << (bits - 1))..1 << (bits - 1);
            integer(text)
                .filter(|value| range.contains(value))
                .map(|value| truncate(value as u64, bits))
        }
        Some(Scalar::Float(16)) => Some(half::f16::from_f64(real()?).to_bits().into()),
        Some(Scalar::Float(32)) => Some((real()? as f32).to_bits().into()),
        Some(Scalar::Float(_)) => Some(real()?.to_bits()),
    }
}

/// `scalar` is `None` for a boolean.
pub fn spell(bits: u64, scalar: Option<Scalar>) -> String {
    match scalar {
        None => (bits != 0).to_string(),
        Some(Scalar::Unsigned(_)) => bits.to_string(),
        Some(Scalar::Signed(width)) => extend(bits, width).to_string(),
        Some(Scalar::Float(16)) => half::f16::from_bits(bits as u16).to_string(),
        Some(Scalar::Float(32)) => f32::from_bits(bits as u32).to_string(),
        Some(Scalar::Float(_)) => f64::from_bits(bits).to_string(),
    }
}
