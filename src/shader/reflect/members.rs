//! Lists a block's members, and undoes what compilers do to them to meet a layout's rules.

use rspirv::spirv::Op;

use super::parse::{ParsedModule, operand};
use super::types::{Type, TypeShape};
use super::{Member, Scalar};
use crate::plan::Access;

/// How many members and scalars of one block are listed. A uniform block has at most 16,384.
const LIST_LIMIT: usize = 1 << 16;

#[derive(Clone, Copy, PartialEq)]
pub enum Naming {
    /// Members have the source's names, and matrices the source's columns.
    Source,
    Compiled,
    /// As [`Naming::Source`] would give if the module's names had been stripped.
    Numbers,
}

pub fn list(parsed: &ParsedModule, block: &Type, naming: Naming) -> Vec<Member> {
    let mut walk = MemberWalk { parsed, naming, members: Vec::new(), repeats: Vec::new(), room: LIST_LIMIT };
    walk.visit(block, "", 0, [0, 0]);
    walk.members
}

struct MemberWalk<'a> {
    parsed: &'a ParsedModule,
    naming: Naming,
    members: Vec<Member>,
    /// The arrays of structs that the walk is inside.
    repeats: Vec<[u32; 2]>,
    room: usize,
}

impl MemberWalk<'_> {
    fn visit(&mut self, ty: &Type, name: &str, at: u64, steps: [u64; 2]) {
        self.room = self.room.saturating_sub(1);
        if let Some(scalar) = self.scalar(ty.innermost()) {
            let components = self.components(ty, steps);
            // A large array must leave room for the members after it.
            self.room = self.room.saturating_sub(components.len() / 16);
            let name = name.into();
            let offset = at as u32;
            let repeats = self.repeats.clone();
            let pointer = self.pointer(ty.innermost());
            self.members.push(Member { name, offset, scalar, components, repeats, pointer });
            return;
        }
        match &ty.shape {
            TypeShape::Struct(fields) => {
                for (index, field) in (0..).zip(fields) {
                    if self.room == 0 {
                        return;
                    }
                    let name = self.name(ty, index, name);
                    self.visit(&field.ty, &name, at + field.offset, field.matrix_steps);
                    self.join_column(ty);
                }
            }
            TypeShape::Array { element, length, stride } => {
                self.repeats
                    .push([length.unwrap_or(1), *stride].map(|n| n.try_into().unwrap_or(u32::MAX)));
                self.visit(element, &format!("{name}[]"), at, steps);
                self.repeats.pop();
            }
            _ => {}
        }
    }

    /// The name of a field of a struct that is itself called `outer`.
    fn name(&self, parent: &Type, index: u32, outer: &str) -> String {
        let TypeShape::Struct(fields) = &parent.shape else { return outer.into() };
        let is_only = fields.len() == 1;
        let kind = self.kind(parent);
        // Slang wraps an array, and its older versions a matrix, to give it a layout.
        let is_slangs =
            kind.starts_with("_Array_") || kind.starts_with("_MatrixStorage_") && kind.contains("ColMajor");
        let may_be_tints = self.naming == Naming::Compiled || kind.contains("_block");
        match self
            .parsed
            .name(parent.id, Some(index))
            .filter(|_| self.naming != Naming::Numbers)
        {
            // naga wraps a variable in a struct with no names, and Tint in one that calls it `inner`.
            None if is_only => outer.into(),
            Some("inner") if is_only && outer.is_empty() && fields[0].ty.is_struct() && may_be_tints => {
                outer.into()
            }
            _ if is_only && is_slangs => outer.into(),
            own => {
                let own = own.map_or_else(|| index.to_string(), Into::into);
                if outer.is_empty() { own } else { format!("{outer}.{own}") }
            }
        }
    }

    fn is_hlsl(&self) -> bool {
        self.naming != Naming::Compiled && self.parsed.is_like_hlsl
    }

    /// The name of a type, if the compiler's types are to be seen through.
    fn kind(&self, ty: &Type) -> &str {
        self.parsed
            .name(ty.id, None)
            .filter(|_| self.naming == Naming::Source)
            .unwrap_or_default()
    }

    /// In a uniform, naga and Tint split a matrix `m` of two rows into `m_col0` and so on. This joins the last member to the one before.
    fn join_column(&mut self, parent: &Type) {
        if !self.kind(parent).contains("std140") || self.is_hlsl() {
            return;
        }
        let Some(mut column) = self.members.pop() else { return };
        let is_pair = matches!(column.scalar, Scalar::Float(_)) && column.components.len() == 2;
        let split = column.name.rsplit_once("_col").filter(|_| is_pair);
        match (split, self.members.last_mut()) {
            (Some((name, "0")), _) => column.name = name.into(),
            (Some((name, "1" | "2" | "3")), Some(matrix)) if matrix.name == name => {
                let step = column.offset.wrapping_sub(matrix.offset);
                return matrix
                    .components
                    .extend(column.components.iter().map(|at| at.wrapping_add(step)));
            }
            _ => {}
        }
        self.members.push(column);
    }

    /// What a scalar, vector or matrix is made of.
    fn scalar(&self, ty: &Type) -> Option<Scalar> {
        match &ty.shape {
            &(TypeShape::Scalar(scalar)
            | TypeShape::Vector(scalar, _)
            | TypeShape::Matrix { scalar, .. }) => Some(scalar),
            // Such a matrix of naga's that is no member becomes a struct of its columns.
            TypeShape::Struct(columns)
                if self.parsed.name(ty.id, Some(0)) == Some("col0")
                    && self.kind(ty).starts_with("std140_mat") =>
            {
                self.scalar(&columns.first()?.ty)
            }
            _ => None,
        }
    }

    fn pointer(&self, ty: &Type) -> Option<Access> {
        let pointer = self.parsed.global(ty.id).ok()?;
        let is_read_only = operand(pointer, 1).is_ok_and(|pointee| self.parsed.is_read_only(pointee));
        let access = if is_read_only { Access::Read } else { Access::Write };
        matches!(pointer.class.opcode, Op::TypePointer | Op::TypeUntypedPointerKHR).then_some(access)
    }

    /// The offsets of as many of its scalars as there is room for.
    fn components(&self, ty: &Type, steps: [u64; 2]) -> Vec<u32> {
        let repeat = |inner: Vec<u32>, count: u64, step: u64| {
            let copy = |index: u64| inner.iter().map(move |&at| at.wrapping_add((index * step) as u32));
            (0..count.min(self.room as u64)).flat_map(copy).take(self.room).collect()
        };
        match &ty.shape {
            &TypeShape::Vector(scalar, count) => repeat(vec![0], count.into(), scalar.bytes()),
            &TypeShape::Matrix { rows, columns, .. } if self.is_hlsl() => {
                repeat(repeat(vec![0], columns.into(), steps[0]), rows.into(), steps[1])
            }
            &TypeShape::Matrix { rows, columns, .. } => {
                repeat(repeat(vec![0], rows.into(), steps[1]), columns.into(), steps[0])
            }
            TypeShape::Array { element, length, stride } => {
                repeat(self.components(element, steps), length.unwrap_or(1), *stride)
            }
            TypeShape::Struct(columns) => {
                let step = columns.get(1).map_or(0, |second| second.offset);
                repeat(self.components(&columns[0].ty, steps), columns.len() as u64, step)
            }
            _ => vec![0],
        }
    }
}
