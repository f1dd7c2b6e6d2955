//! A module's types with their array lengths worked out, and how they lie in memory.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rspirv::dr::Instruction;
use rspirv::spirv::{Decoration, Op};

use super::constants::{ConstantValues, scalar_type};
use super::members::{self, Naming};
use super::parse::{ParsedModule, invalid, operand};
use super::{BlockLayout, Scalar};
use crate::{Error, Result};

/// SPIR-V allows structs to nest 255 deep.
const DEPTH_LIMIT: u32 = 255;

pub struct Type {
    pub id: u32,
    pub shape: TypeShape,
    /// Its size and alignment under std430, which Vulkan uses to bound workgroup memory.
    pub bytes: u64,
    pub align: u64,
    /// The end of its last scalar under its own offsets and strides.
    end: u64,
    depth: u32,
}

pub enum TypeShape {
    Scalar(Scalar),
    Vector(Scalar, u32),
    Matrix {
        scalar: Scalar,
        rows: u32,
        columns: u32,
    },
    /// `length` is `None` for a runtime array.
    Array {
        element: Rc<Type>,
        length: Option<u64>,
        stride: u64,
    },
    Struct(Vec<Field>),
    /// An image, a sampler, or anything else with no layout.
    Opaque,
}

pub struct Field {
    pub ty: Rc<Type>,
    pub offset: u64,
    /// The bytes between the columns and between the rows of its matrices.
    pub matrix_steps: [u64; 2],
}

pub struct Types<'a> {
    parsed: &'a ParsedModule,
    by_id: HashMap<u32, Rc<Type>>,
}

impl<'a> Types<'a> {
    pub fn new(parsed: &'a ParsedModule, values: &ConstantValues) -> Result<Self> {
        let mut types = Self { parsed, by_id: HashMap::new() };
        for (&id, instruction) in parsed.globals.iter().filter(|(_, global)| global.result_type.is_none()) {
            let ty = Type::new(id, types.shape(id, instruction, values)?);
            if ty.depth > DEPTH_LIMIT {
                return Err(invalid(format!("its types nest more than {DEPTH_LIMIT} deep")));
            }
            types.by_id.insert(id, ty.into());
        }
        Ok(types)
    }

    pub fn into_map(self) -> HashMap<u32, Rc<Type>> {
        self.by_id
    }

    pub fn get(&self, id: u32) -> Result<Rc<Type>> {
        match self.by_id.get(&id) {
            Some(ty) => Ok(ty.clone()),
            // An instruction that could not be read may have defined it.
            None if !self.parsed.globals.contains_key(&id) && self.parsed.unknown_words.contains(&id) => {
                Ok(Type::new(id, TypeShape::Opaque).into())
            }
            // Only a pointer may be used before it is defined.
            None if self.parsed.global(id)?.class.opcode == Op::TypePointer => {
                Ok(Type::new(id, TypeShape::Scalar(Scalar::Unsigned(64))).into())
            }
            None => Err(invalid(format!("id {id} is used as a type before it is one"))),
        }
    }

    fn shape(&self, id: u32, instruction: &Instruction, values: &ConstantValues) -> Result<TypeShape> {
        let part = |index| self.get(operand(instruction, index)?);
        let count = || Ok::<_, Error>(operand(instruction, 1)?.clamp(1, 16));
        let stride = self.parsed.decoration(id, None, Decoration::ArrayStride).unwrap_or(0).into();
        Ok(match instruction.class.opcode {
            Op::TypeBool => TypeShape::Scalar(Scalar::Unsigned(32)),
            Op::TypePointer | Op::TypeUntypedPointerKHR => TypeShape::Scalar(Scalar::Unsigned(64)),
            Op::TypeInt | Op::TypeFloat => {
                scalar_type(self.parsed, id).map_or(TypeShape::Opaque, TypeShape::Scalar)
            }
            Op::TypeVector | Op::TypeMatrix => match part(0)?.shape {
                TypeShape::Scalar(scalar) => TypeShape::Vector(scalar, count()?),
                TypeShape::Vector(scalar, rows) => TypeShape::Matrix { scalar, rows, columns: count()? },
                _ => TypeShape::Opaque,
            },
            Op::TypeArray => {
                // The length of a cooperative matrix, for one, is known only to the driver.
                let length = values.scalar(operand(instruction, 1)?).unwrap_or(1);
                TypeShape::Array { element: part(0)?, length: Some(length), stride }
            }
            Op::TypeRuntimeArray => TypeShape::Array { element: part(0)?, length: None, stride },
            Op::TypeStruct => {
                let field = |index| Ok(self.field(id, index as u32, part(index)?));
                TypeShape::Struct((0..instruction.operands.len()).map(field).collect::<Result<_>>()?)
            }
            _ => TypeShape::Opaque,
        })
    }

    fn field(&self, parent: u32, index: u32, ty: Rc<Type>) -> Field {
        let decoration = |which| self.parsed.decoration(parent, Some(index), which).map(u64::from);
        let scalar_bytes = match ty.innermost().shape {
            TypeShape::Matrix { scalar, .. } => scalar.bytes(),
            _ => 0,
        };
        let mut matrix_steps = [decoration(Decoration::MatrixStride).unwrap_or(0), scalar_bytes];
        if decoration(Decoration::RowMajor).is_some() {
            matrix_steps.reverse();
        }
        Field { ty, offset: decoration(Decoration::Offset).unwrap_or(0), matrix_steps }
    }

    pub fn block(&self, ty: &Type) -> BlockLayout {
        let members = members::list(self.parsed, ty, Naming::Source);
        let mut compiled = members::list(self.parsed, ty, Naming::Compiled);
        compiled.extend(members::list(self.parsed, ty, Naming::Numbers));
        let mut names: HashSet<_> = members.iter().map(|member| member.name.clone()).collect();
        compiled.retain(|member| names.insert(member.name.clone()));
        BlockLayout { min_bytes: ty.end, members, compiled, tail: ty.tail() }
    }
}

impl Type {
    fn new(id: u32, shape: TypeShape) -> Self {
        let vector_align = |scalar: Scalar, count: u32| scalar.bytes() * u64::from(count.next_power_of_two());
        let (bytes, align, depth) = match &shape {
            TypeShape::Scalar(scalar) => (scalar.bytes(), scalar.bytes(), 0),
            &TypeShape::Vector(scalar, count) => {
                (scalar.bytes() * u64::from(count), vector_align(scalar, count), 0)
            }
            &TypeShape::Matrix { scalar, rows, columns } => {
                (vector_align(scalar, rows) * u64::from(columns), vector_align(scalar, rows), 0)
            }
            TypeShape::Array { element, length, .. } => {
                let bytes = round_up(element.bytes, element.align).saturating_mul(length.unwrap_or(1));
                (bytes, element.align, element.depth + 1)
            }
            TypeShape::Struct(fields) => {
                let align = fields.iter().map(|field| field.ty.align).max().unwrap_or(1);
                let depth = fields.iter().map(|field| field.ty.depth).max().unwrap_or(0);
                (round_up(pack(fields.iter().map(|field| &*field.ty)), align), align, depth + 1)
            }
            TypeShape::Opaque => (0, 1, 0),
        };
        let mut ty = Self { id, shape, bytes, align, end: bytes, depth };
        if let TypeShape::Struct(fields) = &ty.shape {
            let end = |field: &Field| field.offset.saturating_add(field.ty.end_with(field.matrix_steps));
            ty.end = fields.iter().map(end).max().unwrap_or(0);
        }
        ty
    }

    pub fn is_struct(&self) -> bool {
        matches!(self.shape, TypeShape::Struct(_))
    }

    /// Itself, or the element inside all its array dimensions.
    pub fn innermost(&self) -> &Self {
        match &self.shape {
            TypeShape::Array { element, .. } => element.innermost(),
            _ => self,
        }
    }

    /// The offset and stride of the runtime array that it is, or ends in.
    fn tail(&self) -> Option<[u64; 2]> {
        match &self.shape {
            &TypeShape::Array { length: None, stride, .. } => Some([0, stride]),
            TypeShape::Struct(fields) => {
                let last = fields.last()?;
                last.ty.tail().map(|[offset, stride]| [last.offset + offset, stride])
            }
            _ => None,
        }
    }

    /// The end of its last scalar in a buffer, where the columns and rows of its matrices are `steps` apart.
    pub fn end_with(&self, steps: [u64; 2]) -> u64 {
        match &self.shape {
            &TypeShape::Matrix { scalar, rows, columns } => {
                u64::from(columns - 1) * steps[0] + u64::from(rows - 1) * steps[1] + scalar.bytes()
            }
            TypeShape::Array { element, length, stride } => {
                let last = length.unwrap_or(1).saturating_sub(1);
                stride.saturating_mul(last).saturating_add(element.end_with(steps))
            }
            _ => self.end,
        }
    }
}

/// The bytes that these take one after another, each at its alignment.
pub fn pack<'a>(types: impl Iterator<Item = &'a Type>) -> u64 {
    types.fold(0, |end, ty| round_up(end, ty.align).saturating_add(ty.bytes))
}

fn round_up(bytes: u64, align: u64) -> u64 {
    bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}
