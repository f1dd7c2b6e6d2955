//! Lists the members of a buffer or push-constant block, with nested structs flattened.
//!
//! Compilers wrap and split members to meet a layout's rules. This module can undo that, so that users can set members
//! by the names in their source.

use rspirv::spirv::Op;

use super::parse::{ParsedModule, operand};
use super::types::{Field, Type, TypeShape};
use crate::plan::Access;
use crate::plan::reflection::{Member, Scalar};

/// How many members and scalars of one block are listed. A uniform block has at most 16,384.
const LIST_LIMIT: usize = 1 << 16;

/// Which names the listed members have.
#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// Members have the source's names, and matrices the source's columns.
    Source,
    /// Members are as the compiler split, wrapped and named them.
    Compiled,
    /// Members are numbered, as under [`Naming::Source`] they would be if the module's names had been stripped.
    Numbers,
}

/// The scalars, vectors and matrices of a block, and the arrays of those.
pub fn list_members(parsed: &ParsedModule, block: &Type, naming: Naming) -> Vec<Member> {
    let mut walk =
        MemberWalk { parsed, naming, members: Vec::new(), repeats: Vec::new(), budget: LIST_LIMIT };
    walk.visit(block, "", 0, [0, 0]);
    walk.members
}

/// A depth-first walk through a block's type.
struct MemberWalk<'a> {
    parsed: &'a ParsedModule,
    naming: Naming,
    members: Vec<Member>,
    /// The length and stride of each array of structs that the walk is inside.
    repeats: Vec<[u32; 2]>,
    /// How much of [`LIST_LIMIT`] is left.
    budget: usize,
}

impl MemberWalk<'_> {
    /// Lists the members of a value called `name`, which starts at byte `offset` of the block. `matrix_steps` is as in
    /// [`Field::matrix_steps`].
    fn visit(&mut self, ty: &Type, name: &str, offset: u64, matrix_steps: [u64; 2]) {
        self.budget = self.budget.saturating_sub(1);
        if let Some(scalar) = self.component_type(ty.innermost()) {
            let components = self.component_offsets(ty, matrix_steps);
            // A large array must leave some of the budget for the members after it.
            self.budget = self.budget.saturating_sub(components.len() / 16);
            self.members.push(Member {
                name: name.into(),
                offset: offset as u32,
                scalar,
                components,
                repeats: self.repeats.clone(),
                pointer: self.pointer_access(ty.innermost()),
            });
            return;
        }

        match &ty.shape {
            TypeShape::Struct(fields) => {
                for (index, field) in (0..).zip(fields) {
                    if self.budget == 0 {
                        return;
                    }
                    let field_name = self.field_name(ty, fields, index, name);
                    self.visit(&field.ty, &field_name, offset + field.offset, field.matrix_steps);
                    self.rejoin_split_column(ty);
                }
            }
            TypeShape::Array { element, length, stride } => {
                let narrow = |number: u64| u32::try_from(number).unwrap_or(u32::MAX);
                self.repeats.push([narrow(length.unwrap_or(1)), narrow(*stride)]);
                self.visit(element, &format!("{name}[]"), offset, matrix_steps);
                self.repeats.pop();
            }
            _ => {}
        }
    }

    /// The full name of one of the `fields` of the struct `parent`, whose own full name is `outer`. The only field of a
    /// wrapper that a compiler added has the wrapper's name.
    fn field_name(&self, parent: &Type, fields: &[Field], index: u32, outer: &str) -> String {
        let own_name =
            if self.naming == Naming::Numbers { None } else { self.parsed.name(parent.id, Some(index)) };
        if let [only_field] = fields {
            let type_name = self.type_name(parent);
            // naga wraps a variable in a struct with no names.
            let is_naga_wrapper = own_name.is_none();
            // Tint wraps a variable in a struct that calls it `inner`.
            let is_tint_wrapper = own_name == Some("inner")
                && outer.is_empty()
                && only_field.ty.is_struct()
                && (self.naming == Naming::Compiled || type_name.contains("_block"));
            // Slang wraps an array, and its older versions a matrix, to give it a layout.
            let is_slang_wrapper = type_name.starts_with("_Array_")
                || (type_name.starts_with("_MatrixStorage_") && type_name.contains("ColMajor"));
            if is_naga_wrapper || is_tint_wrapper || is_slang_wrapper {
                return outer.into();
            }
        }

        let own_name = own_name.map_or_else(|| index.to_string(), String::from);
        if outer.is_empty() { own_name } else { format!("{outer}.{own_name}") }
    }

    /// Whether matrices are listed as HLSL has them, with SPIR-V's columns as their rows.
    fn uses_hlsl_matrices(&self) -> bool {
        self.naming != Naming::Compiled && self.parsed.is_like_hlsl
    }

    /// A type's debug name, by which a compiler's own types are recognised. It is empty unless the walk is to see
    /// through those types.
    fn type_name(&self, ty: &Type) -> &str {
        if self.naming == Naming::Source { self.parsed.name(ty.id, None).unwrap_or_default() } else { "" }
    }

    /// If the member that was listed last is a column of a split matrix, makes it part of that matrix.
    /// In a uniform block, naga and Tint split a matrix `m` of two rows into `m_col0`, `m_col1` and so on.
    fn rejoin_split_column(&mut self, parent: &Type) {
        if !self.type_name(parent).contains("std140") || self.uses_hlsl_matrices() {
            return;
        }
        let Some(mut column) = self.members.pop() else { return };

        let has_two_floats = matches!(column.scalar, Scalar::Float(_)) && column.components.len() == 2;
        if has_two_floats && let Some((matrix_name, column_number)) = column.name.rsplit_once("_col") {
            if column_number == "0" {
                column.name = matrix_name.into();
            } else if matches!(column_number, "1" | "2" | "3")
                && let Some(matrix) = self.members.last_mut()
                && matrix.name == matrix_name
            {
                let column_offset = column.offset.wrapping_sub(matrix.offset);
                matrix
                    .components
                    .extend(column.components.iter().map(|offset| offset.wrapping_add(column_offset)));
                return;
            }
        }
        self.members.push(column);
    }

    /// The scalar that a scalar, vector or matrix is made of. `None` for any other type.
    fn component_type(&self, ty: &Type) -> Option<Scalar> {
        match &ty.shape {
            &(TypeShape::Scalar(scalar)
            | TypeShape::Vector(scalar, _)
            | TypeShape::Matrix { scalar, .. }) => Some(scalar),
            // Where a matrix of two rows is not a member of a struct, naga makes it a struct of its columns.
            TypeShape::Struct(columns)
                if self.parsed.name(ty.id, Some(0)) == Some("col0")
                    && self.type_name(ty).starts_with("std140_mat") =>
            {
                self.component_type(&columns.first()?.ty)
            }
            _ => None,
        }
    }

    /// If `ty` is a pointer, what may be done through it.
    fn pointer_access(&self, ty: &Type) -> Option<Access> {
        let pointer = self.parsed.global(ty.id).ok()?;
        if !matches!(pointer.class.opcode, Op::TypePointer | Op::TypeUntypedPointerKHR) {
            return None;
        }
        let is_read_only = operand(pointer, 1).is_ok_and(|pointee| self.parsed.is_read_only(pointee));
        Some(if is_read_only { Access::Read } else { Access::Write })
    }

    /// The offsets of a member's scalars from its start, as many as the budget allows.
    fn component_offsets(&self, ty: &Type, matrix_steps: [u64; 2]) -> Vec<u32> {
        let [column_step, row_step] = matrix_steps;
        match &ty.shape {
            &TypeShape::Vector(scalar, count) => self.repeat(&[0], count.into(), scalar.bytes()),
            &TypeShape::Matrix { rows, columns, .. } if self.uses_hlsl_matrices() => {
                let row = self.repeat(&[0], columns.into(), column_step);
                self.repeat(&row, rows.into(), row_step)
            }
            &TypeShape::Matrix { rows, columns, .. } => {
                let column = self.repeat(&[0], rows.into(), row_step);
                self.repeat(&column, columns.into(), column_step)
            }
            TypeShape::Array { element, length, stride } => {
                self.repeat(&self.component_offsets(element, matrix_steps), length.unwrap_or(1), *stride)
            }
            TypeShape::Struct(columns) => {
                let column = self.component_offsets(&columns[0].ty, matrix_steps);
                let step = columns.get(1).map_or(0, |second| second.offset);
                self.repeat(&column, columns.len() as u64, step)
            }
            _ => vec![0],
        }
    }

    /// `count` copies of some offsets, each `step` bytes after the one before, cut short at the budget.
    fn repeat(&self, offsets: &[u32], count: u64, step: u64) -> Vec<u32> {
        let copy = |index: u64| offsets.iter().map(move |&offset| offset.wrapping_add((index * step) as u32));
        (0..count.min(self.budget as u64)).flat_map(copy).take(self.budget).collect()
    }
}
