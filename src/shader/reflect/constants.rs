//! Works out the values of a module's constants, once the user's specialization constants are applied.
//!
//! Reflection needs them for workgroup sizes, array lengths and the shapes of cooperative matrices.

use std::collections::{HashMap, HashSet};

use rspirv::dr::{Instruction, Operand};
use rspirv::spirv::{Decoration, Op};

use super::SpecConstant;
use super::literals::{self, format_scalar, parse_scalar, sign_extend, truncate};
use super::parse::{ParsedModule, operand, operand_ids};
use crate::plan::Constants;
use crate::plan::reflection::Scalar;
use crate::{Error, Result};

/// The width in which Vulkan takes a boolean specialization constant.
const BOOL_BITS: u32 = 32;

/// The values of a module's scalar and vector constants.
#[derive(Default)]
pub struct ConstantValues {
    /// The bits of each component of each constant that could be worked out, by its id. A scalar has one component.
    components: HashMap<u32, Vec<u64>>,
    /// The ids whose values depend on a specialization constant that was not set.
    pub defaulted: HashSet<u32>,
    /// The names of the constants that have each `SpecId`.
    names_by_spec_id: HashMap<u32, Vec<String>>,
    /// The specialization constants, in order of their `SpecId`.
    pub declared: Vec<SpecConstant>,
    /// The `SpecId` and bytes of each constant that was set, as a pipeline takes them.
    pub specialization: Vec<(u32, Vec<u8>)>,
}

/// What evaluating one global instruction gave.
#[derive(Default)]
struct EvaluatedConstant {
    /// The bits of each component, or `None` if the instruction is no constant or could not be worked out.
    components: Option<Vec<u64>>,
    /// The ids of the constants that the value depends on.
    inputs: Vec<u32>,
}

impl ConstantValues {
    /// Evaluates a module's constants. Each `given` one must be declared, and must suit its type.
    pub fn new(parsed: &ParsedModule, given: &Constants) -> Result<Self> {
        let mut values = Self::default();
        for &id in parsed.globals.keys() {
            if let Some(spec_id) = parsed.decoration(id, None, Decoration::SpecId)
                && let Some(name) = parsed.name(id, None)
            {
                values.names_by_spec_id.entry(spec_id).or_default().push(name.into());
            }
        }

        // A constant is defined after those that it depends on, so one pass is enough.
        for (&id, instruction) in &parsed.globals {
            let evaluated = match parsed.spec_constant_ops.get(&id) {
                Some(operation) => values.evaluate_operation(parsed, instruction, operation),
                None => values.evaluate_literal(instruction),
            };
            if evaluated.inputs.iter().any(|input| values.defaulted.contains(input)) {
                values.defaulted.insert(id);
            }
            let Some(mut components) = evaluated.components else { continue };
            if let [bits] = &mut components[..]
                && let Some(spec_id) = parsed.decoration(id, None, Decoration::SpecId)
            {
                *bits = values.specialize(parsed, instruction, spec_id, *bits, given)?;
            }
            values.components.insert(id, components);
        }

        values.declared.sort_by_key(|constant| constant.id);
        values.declared.dedup_by(|a, b| a.id == b.id && a.name == b.name);
        // A pipeline must give each id once.
        values.specialization.sort();
        values.specialization.dedup_by_key(|(id, _)| *id);
        SpecConstant::check_known(given, &values.declared)?;
        Ok(values)
    }

    /// The bits of each component of a constant.
    pub fn components(&self, id: u32) -> Option<&[u64]> {
        self.components.get(&id).map(Vec::as_slice)
    }

    /// The bits of a scalar constant.
    pub fn scalar(&self, id: u32) -> Option<u64> {
        if let &[bits] = self.components(id)? { Some(bits) } else { None }
    }

    /// Records a specialization constant, and returns its bits: those of its `given` value, or else `default`.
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

        // Several constants may share a `SpecId`, as `local_size_x_id` and a named one do. A name then sets them all.
        let shared_names = self.names_by_spec_id.get(&spec_id).map(Vec::as_slice).unwrap_or_default();
        let given_name = shared_names.iter().find(|name| given.contains_key(*name));
        let own_name = parsed.name(id, None).map(String::from);
        let constant = SpecConstant {
            id: Some(spec_id),
            name: given_name.cloned().or(own_name).or_else(|| shared_names.first().cloned()),
            linked_name: None,
            default: Some(format_scalar(default, scalar)),
        };

        let Some(text) = constant.given(given)? else {
            self.defaulted.insert(id);
            self.declared.push(constant);
            return Ok(default);
        };
        let Some(bits) = parse_scalar(text, scalar) else {
            let wanted = scalar.map_or("true or false".into(), |scalar| format!("a value of type {scalar}"));
            return Err(Error::Input(format!("constant {constant} cannot be `{text}`; give {wanted}")));
        };
        let bytes = match scalar.map_or(BOOL_BITS, Scalar::bits) {
            8 => vec![bits as u8],
            16 => (bits as u16).to_ne_bytes().into(),
            64 => bits.to_ne_bytes().into(),
            _ => (bits as u32).to_ne_bytes().into(),
        };
        self.specialization.push((spec_id, bytes));
        self.declared.push(constant);
        Ok(bits)
    }

    /// Evaluates a constant that is written out, or that is a composite of others.
    fn evaluate_literal(&self, instruction: &Instruction) -> EvaluatedConstant {
        let bits = match (instruction.class.opcode, &instruction.operands[..]) {
            (Op::ConstantTrue | Op::SpecConstantTrue, _) => 1,
            (Op::ConstantFalse | Op::SpecConstantFalse | Op::ConstantNull, _) => 0,
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit32(bits)]) => u64::from(*bits),
            (Op::Constant | Op::SpecConstant, [Operand::LiteralBit64(bits)]) => *bits,
            (Op::ConstantComposite | Op::SpecConstantComposite, _) => {
                let inputs: Vec<u32> = operand_ids(instruction).collect();
                let components = inputs.iter().map(|&input| self.scalar(input)).collect();
                return EvaluatedConstant { components, inputs };
            }
            _ => return EvaluatedConstant::default(),
        };
        EvaluatedConstant { components: Some(vec![bits]), inputs: Vec::new() }
    }

    /// Evaluates an `OpSpecConstantOp`. `operation` is its opcode and then its operands, and `result` gives its type.
    fn evaluate_operation(
        &self,
        parsed: &ParsedModule,
        result: &Instruction,
        operation: &[u32],
    ) -> EvaluatedConstant {
        let Some((&opcode, operands)) = operation.split_first() else { return EvaluatedConstant::default() };
        let Some(op) = Op::from_u32(opcode) else { return EvaluatedConstant::default() };
        match (op, operands) {
            (Op::CompositeExtract, &[composite, index]) => {
                let component =
                    self.components(composite).and_then(|components| components.get(index as usize));
                EvaluatedConstant { components: component.map(|&bits| vec![bits]), inputs: vec![composite] }
            }
            (Op::VectorShuffle, [left, right, indices @ ..]) => {
                let joined = self.joined_components(*left, *right);
                let pick = |&index: &u32| joined.as_ref()?.get(index as usize).copied();
                EvaluatedConstant {
                    components: indices.iter().map(pick).collect(),
                    inputs: vec![*left, *right],
                }
            }
            _ => {
                let lengths = operands.iter().filter_map(|&id| self.components(id)).map(<[u64]>::len);
                let component = |index: usize| {
                    let input =
                        |position: usize| self.integer_component(parsed, *operands.get(position)?, index);
                    Some(truncate(arithmetic(op, input)?, component_width(parsed, result)?))
                };
                let components = (0..lengths.max().unwrap_or(1)).map(component).collect();
                EvaluatedConstant { components, inputs: operands.to_vec() }
            }
        }
    }

    /// The components of one vector, followed by those of another.
    fn joined_components(&self, left: u32, right: u32) -> Option<Vec<u64>> {
        Some([self.components(left)?, self.components(right)?].concat())
    }

    /// One component of a constant, as unsigned and as signed. A scalar has the same value in every component.
    fn integer_component(&self, parsed: &ParsedModule, id: u32, index: usize) -> Option<(u64, i64)> {
        let components = self.components(id)?;
        let width = component_width(parsed, parsed.global(id).ok()?)?;
        let bits = *components.get(index).or(components.first())?;
        Some((truncate(bits, width), sign_extend(bits, width)))
    }
}

impl ParsedModule {
    /// The specialization constants that the module declares, in order of their ids. `given` must suit them.
    pub fn constants(&self, given: &Constants) -> Result<Vec<SpecConstant>> {
        Ok(ConstantValues::new(self, given)?.declared)
    }

    /// Turns the ids and bytes with which a pipeline was specialized into text, by id. Constants that the module lacks
    /// are left out.
    pub fn spell_constants(&self, specialization: &[(u32, Vec<u8>)]) -> Constants {
        let mut constants = Constants::new();
        for (&id, constant) in &self.globals {
            if let Some(spec_id) = self.decoration(id, None, Decoration::SpecId)
                && let Some((_, bytes)) = specialization.iter().find(|(given_id, _)| *given_id == spec_id)
            {
                let scalar = constant.result_type.and_then(|ty| scalar_type(self, ty));
                let bits = truncate(literals::bits_from_bytes(bytes), scalar.map_or(BOOL_BITS, Scalar::bits));
                constants.insert(spec_id.to_string(), format_scalar(bits, scalar));
            }
        }
        constants
    }
}

/// Evaluates one operation on integers or booleans. `input` gives the operand at a position, as unsigned and as signed.
/// Returns `None` for an unsupported operation or an undefined result.
fn arithmetic(op: Op, input: impl Fn(usize) -> Option<(u64, i64)>) -> Option<u64> {
    let (a, signed_a) = input(0)?;
    match op {
        Op::UConvert => return Some(a),
        Op::SConvert => return Some(signed_a as u64),
        Op::SNegate => return Some(a.wrapping_neg()),
        Op::Not | Op::LogicalNot => return Some(!a),
        Op::Select => {
            let (chosen, _) = if a == 0 { input(2)? } else { input(1)? };
            return Some(chosen);
        }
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

/// The scalar that a type is, if it is an integer or float of 8, 16, 32 or 64 bits.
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

/// The width in bits of a constant that is a scalar, or of each component of a vector. A boolean's is 1.
fn component_width(parsed: &ParsedModule, constant: &Instruction) -> Option<u32> {
    let type_id = constant.result_type?;
    let ty = parsed.global(type_id).ok()?;
    let component_type = if ty.class.opcode == Op::TypeVector { operand(ty, 0).ok()? } else { type_id };
    Some(scalar_type(parsed, component_type).map_or(1, Scalar::bits))
}
