//! A module's types, with their array lengths worked out, and their layouts in memory.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rspirv::dr::Instruction;
use rspirv::spirv::{Decoration, Op};

use super::binary::invalid_spirv;
use super::constants::{ConstantValues, scalar_type};
use super::members::{Naming, list_members};
use super::parse::{ParsedModule, operand};
use crate::plan::reflection::{BlockLayout, Scalar};
use crate::{Error, Result};

/// SPIR-V allows structs to nest 255 deep.
const DEPTH_LIMIT: u32 = 255;

/// The scalar that a pointer counts as.
const POINTER: Scalar = Scalar::Unsigned(64);

/// One of a module's types.
pub struct Type {
    pub id: u32,
    pub shape: TypeShape,
    /// The type's size under std430, which Vulkan uses to bound workgroup memory.
    pub bytes: u64,
    /// The type's alignment under std430.
    pub align: u64,
    /// The end of the type's last scalar. For a struct, this follows its own `Offset` and stride decorations.
    end: u64,
    /// How deep arrays and structs nest in the type.
    depth: u32,
}

/// What a type is made of. Booleans and pointers count as unsigned scalars.
pub enum TypeShape {
    Scalar(Scalar),
    /// A vector, and its number of components.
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

/// A member of a struct.
pub struct Field {
    pub ty: Rc<Type>,
    pub offset: u64,
    /// If the member is a matrix or an array of them, the bytes from one column to the next, and from one row to the
    /// next.
    pub matrix_steps: [u64; 2],
}

/// All the types of a module.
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
                return Err(invalid_spirv(format!("its types nest more than {DEPTH_LIMIT} deep")));
            }
            types.by_id.insert(id, ty.into());
        }
        Ok(types)
    }

    pub fn into_map(self) -> HashMap<u32, Rc<Type>> {
        self.by_id
    }

    /// The type with this id. It must have been defined already, unless it is a pointer.
    pub fn get(&self, id: u32) -> Result<Rc<Type>> {
        match self.by_id.get(&id) {
            Some(ty) => Ok(ty.clone()),
            // An instruction that could not be read may have defined it.
            None if !self.parsed.globals.contains_key(&id) && self.parsed.unknown_words.contains(&id) => {
                Ok(Type::new(id, TypeShape::Opaque).into())
            }
            // Only a pointer may be used before it is defined.
            None if self.parsed.global(id)?.class.opcode == Op::TypePointer => {
                Ok(Type::new(id, TypeShape::Scalar(POINTER)).into())
            }
            None => Err(invalid_spirv(format!("id {id} is used as a type before it is one"))),
        }
    }

    /// The shape of the type that `instruction` defines.
    fn shape(&self, id: u32, instruction: &Instruction, values: &ConstantValues) -> Result<TypeShape> {
        let operand_type = |index| self.get(operand(instruction, index)?);
        // The clamp keeps a damaged module from asking for a huge vector or matrix.
        let count = || Ok::<_, Error>(operand(instruction, 1)?.clamp(1, 16));
        let stride = self.parsed.decoration(id, None, Decoration::ArrayStride).unwrap_or(0).into();
        Ok(match instruction.class.opcode {
            Op::TypeBool => TypeShape::Scalar(Scalar::Unsigned(32)),
            Op::TypePointer | Op::TypeUntypedPointerKHR => TypeShape::Scalar(POINTER),
            Op::TypeInt | Op::TypeFloat => {
                scalar_type(self.parsed, id).map_or(TypeShape::Opaque, TypeShape::Scalar)
            }
            Op::TypeVector | Op::TypeMatrix => match operand_type(0)?.shape {
                TypeShape::Scalar(scalar) => TypeShape::Vector(scalar, count()?),
                TypeShape::Vector(scalar, rows) => TypeShape::Matrix { scalar, rows, columns: count()? },
                _ => TypeShape::Opaque,
            },
            Op::TypeArray => {
                // The length of a cooperative matrix, for one, is known only to the driver.
                let length = values.scalar(operand(instruction, 1)?).unwrap_or(1);
                TypeShape::Array { element: operand_type(0)?, length: Some(length), stride }
            }
            Op::TypeRuntimeArray => TypeShape::Array { element: operand_type(0)?, length: None, stride },
            Op::TypeStruct => {
                let field = |index| Ok(self.field(id, index as u32, operand_type(index)?));
                TypeShape::Struct((0..instruction.operands.len()).map(field).collect::<Result<_>>()?)
            }
            _ => TypeShape::Opaque,
        })
    }

    /// The member at `index` of the struct with the id `parent`.
    fn field(&self, parent: u32, index: u32, ty: Rc<Type>) -> Field {
        let decoration = |decoration| self.parsed.decoration(parent, Some(index), decoration).map(u64::from);
        let scalar_bytes = match ty.innermost().shape {
            TypeShape::Matrix { scalar, .. } => scalar.bytes(),
            _ => 0,
        };
        let matrix_stride = decoration(Decoration::MatrixStride).unwrap_or(0);
        let is_row_major = decoration(Decoration::RowMajor).is_some();
        let matrix_steps =
            if is_row_major { [scalar_bytes, matrix_stride] } else { [matrix_stride, scalar_bytes] };
        Field { ty, offset: decoration(Decoration::Offset).unwrap_or(0), matrix_steps }
    }

    /// The layout of a buffer or of push constants of this type.
    pub fn block_layout(&self, ty: &Type) -> BlockLayout {
        let members = list_members(self.parsed, ty, Naming::Source);
        let mut names: HashSet<_> = members.iter().map(|member| member.name.clone()).collect();

        let mut compiled = Vec::new();
        for naming in [Naming::Compiled, Naming::Numbers] {
            for member in list_members(self.parsed, ty, naming) {
                if names.insert(member.name.clone()) {
                    compiled.push(member);
                }
            }
        }
        BlockLayout { min_bytes: ty.end, members, compiled, tail: ty.tail() }
    }
}

impl Type {
    fn new(id: u32, shape: TypeShape) -> Self {
        let vector_align = |scalar: Scalar, count: u32| scalar.bytes() * u64::from(count.next_power_of_two());
        let align = match &shape {
            TypeShape::Scalar(scalar) => scalar.bytes(),
            &TypeShape::Vector(scalar, count) => vector_align(scalar, count),
            &TypeShape::Matrix { scalar, rows, .. } => vector_align(scalar, rows),
            TypeShape::Array { element, .. } => element.align,
            TypeShape::Struct(fields) => fields.iter().map(|field| field.ty.align).max().unwrap_or(1),
            TypeShape::Opaque => 1,
        };
        let bytes = match &shape {
            TypeShape::Scalar(scalar) => scalar.bytes(),
            &TypeShape::Vector(scalar, count) => scalar.bytes() * u64::from(count),
            &TypeShape::Matrix { columns, .. } => align * u64::from(columns),
            TypeShape::Array { element, length, .. } => {
                round_up(element.bytes, align).saturating_mul(length.unwrap_or(1))
            }
            TypeShape::Struct(fields) => round_up(packed_bytes(fields.iter().map(|field| &*field.ty)), align),
            TypeShape::Opaque => 0,
        };
        let depth = match &shape {
            TypeShape::Array { element, .. } => element.depth + 1,
            TypeShape::Struct(fields) => fields.iter().map(|field| field.ty.depth).max().unwrap_or(0) + 1,
            _ => 0,
        };

        let field_end = |field: &Field| field.offset.saturating_add(field.ty.end_with(field.matrix_steps));
        let end = match &shape {
            TypeShape::Struct(fields) => fields.iter().map(field_end).max().unwrap_or(0),
            _ => bytes,
        };
        Self { id, shape, bytes, align, end, depth }
    }

    pub fn is_struct(&self) -> bool {
        matches!(self.shape, TypeShape::Struct(_))
    }

    /// The type itself, or the element type inside all its array dimensions.
    pub fn innermost(&self) -> &Self {
        match &self.shape {
            TypeShape::Array { element, .. } => element.innermost(),
            _ => self,
        }
    }

    /// The offset and stride of the runtime array that the type is, or ends in.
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

    /// The end of the type's last scalar in a buffer. `matrix_steps` is as in [`Field::matrix_steps`].
    pub fn end_with(&self, matrix_steps: [u64; 2]) -> u64 {
        match &self.shape {
            &TypeShape::Matrix { scalar, rows, columns } => {
                let [column_step, row_step] = matrix_steps;
                u64::from(columns - 1) * column_step + u64::from(rows - 1) * row_step + scalar.bytes()
            }
            TypeShape::Array { element, length, stride } => {
                let last_index = length.unwrap_or(1).saturating_sub(1);
                stride.saturating_mul(last_index).saturating_add(element.end_with(matrix_steps))
            }
            _ => self.end,
        }
    }
}

/// The bytes that values of these types take one after another, each at its alignment.
pub fn packed_bytes<'a>(types: impl Iterator<Item = &'a Type>) -> u64 {
    types.fold(0, |end, ty| round_up(end, ty.align).saturating_add(ty.bytes))
}

fn round_up(bytes: u64, align: u64) -> u64 {
    bytes.checked_next_multiple_of(align).unwrap_or(u64::MAX)
}
