//! What a module's global variables ask of a pipeline.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Dim, Op, StorageClass};

use super::constants::scalar_type;
use super::parse::{ParsedModule, invalid, operand};
use super::types::{Type, TypeShape, Types};
use super::uses::HandleUse;
use super::{Descriptor, DescriptorAccess, DescriptorKind, ImageType, Scalar, Varying, VaryingRate};
use crate::plan::Stage;
use crate::{Error, Result};

/// More locations than any device has.
const LOCATION_LIMIT: u32 = 256;

pub struct Variable {
    pub id: u32,
    pub class: StorageClass,
    pub ty: Rc<Type>,
    pub is_initialised: bool,
}

pub fn all(parsed: &ParsedModule, types: &Types) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for (&id, global) in &parsed.globals {
        // After its storage class, an untyped variable names its type. Then either may have an initialiser.
        let (ty, operands) = match global.class.opcode {
            Op::Variable => (operand(parsed.global(global.result_type.unwrap_or_default())?, 1)?, 1),
            Op::UntypedVariableKHR if global.operands.len() > 1 => (operand(global, 1)?, 2),
            _ => continue,
        };
        let class = StorageClass::from_u32(operand(global, 0)?).ok_or_else(|| invalid("no storage class"))?;
        variables.push(Variable {
            id,
            class,
            ty: types.get(ty)?,
            is_initialised: global.operands.len() > operands,
        });
    }
    Ok(variables)
}

impl Variable {
    pub fn descriptor(&self, parsed: &ParsedModule, types: &Types, used: bool) -> Result<Option<Descriptor>> {
        let element = self.ty.innermost();
        if !parsed.globals.contains_key(&element.id) {
            if used && self.class == StorageClass::UniformConstant {
                return Err(Error::Unsupported(
                    "it binds a type of resource that is newer than vkarms".into(),
                ));
            }
            return Ok(None);
        }
        let Some(kind) = self.kind(parsed, element)? else { return Ok(None) };
        let decoration = |which| parsed.decoration(self.id, None, which);
        let members = match &element.shape {
            TypeShape::Struct(fields) => fields.len() as u32,
            _ => 0,
        };
        let read_only = decoration(Decoration::NonWritable).is_some() || parsed.is_read_only(element.id);
        let only_member = parsed.name(element.id, Some(0)).filter(|_| members == 1);
        let mut names = [parsed.name(self.id, None), only_member, parsed.name(element.id, None)];
        // A `cbuffer` has no name but the block's.
        if parsed.is_like_hlsl {
            names.swap(1, 2);
        }
        let mut names = names.into_iter().flatten().map(String::from);
        use DescriptorKind::{StorageBuffer, StorageImage, StorageTexelBuffer};
        Ok(Some(Descriptor {
            name: names.next(),
            aliases: names.collect(),
            set: decoration(Decoration::DescriptorSet).unwrap_or(0),
            binding: decoration(Decoration::Binding).unwrap_or(0),
            kind,
            count: count(&self.ty),
            used,
            writable: matches!(kind, StorageBuffer | StorageImage | StorageTexelBuffer) && !read_only,
            block: element.is_struct().then(|| types.block(element)),
            image: image_type(parsed, element.id),
            attachment: decoration(Decoration::InputAttachmentIndex),
            id: self.id,
            uses: DescriptorAccess::default(),
        }))
    }

    fn kind(&self, parsed: &ParsedModule, element: &Type) -> Result<Option<DescriptorKind>> {
        use DescriptorKind as Kind;
        let buffer_block = parsed.decoration(element.id, None, Decoration::BufferBlock).is_some();
        let ty = parsed.global(element.id)?;
        Ok(Some(match (self.class, ty.class.opcode) {
            (StorageClass::StorageBuffer, _) => Kind::StorageBuffer,
            (StorageClass::Uniform, _) if buffer_block => Kind::StorageBuffer,
            (StorageClass::Uniform, _) => Kind::UniformBuffer,
            (StorageClass::UniformConstant, Op::TypeSampler) => Kind::Sampler,
            (StorageClass::UniformConstant, Op::TypeAccelerationStructureKHR) => Kind::AccelerationStructure,
            (StorageClass::UniformConstant, op @ (Op::TypeImage | Op::TypeSampledImage)) => {
                let image = if op == Op::TypeImage { ty } else { parsed.global(operand(ty, 0)?)? };
                let storage = operand(image, 5)? == 2;
                match Dim::from_u32(operand(image, 1)?) {
                    Some(Dim::DimSubpassData) => Kind::InputAttachment,
                    Some(Dim::DimBuffer) if storage => Kind::StorageTexelBuffer,
                    Some(Dim::DimBuffer) => Kind::UniformTexelBuffer,
                    _ if storage => Kind::StorageImage,
                    _ if op == Op::TypeImage => Kind::SampledImage,
                    _ => Kind::CombinedImageSampler,
                }
            }
            _ => return Ok(None),
        }))
    }

    /// Appends each location that an input or output takes. A built-in takes none.
    /// If it is an array over vertices or primitives, returns their count.
    pub fn varyings(
        &self,
        parsed: &ParsedModule,
        stage: Stage,
        out: &mut Vec<Varying>,
    ) -> Result<Option<u32>> {
        let decoration = |which| parsed.decoration(self.id, None, which);
        // A block has these on its members.
        let has = |which| {
            decoration(which)
                .or(parsed.decoration(self.ty.innermost().id, Some(0), which))
                .is_some()
        };
        let per = match (has(Decoration::Patch), has(Decoration::PerPrimitiveEXT)) {
            (true, _) => VaryingRate::Patch,
            (_, true) => VaryingRate::Primitive,
            _ => VaryingRate::Vertex,
        };
        let (ty, count) = match &self.ty.shape {
            TypeShape::Array { element, length, .. }
                if per.is_arrayed(stage, self.class) || has(Decoration::PerVertexKHR) =>
            {
                (element, length.and_then(|length| length.try_into().ok()))
            }
            _ => (&self.ty, None),
        };
        let component = decoration(Decoration::Component).unwrap_or(0);
        let second_source = decoration(Decoration::Index) == Some(1);
        let next = decoration(Decoration::Location);
        LocationAssigner { parsed, next, second_source, per, visited: 0, out }
            .place(ty, component)
            .map(|()| count)
    }
}

/// Fills in what the `reachable` functions do with each descriptor.
pub fn add_uses(parsed: &ParsedModule, reachable: &HashSet<u32>, descriptors: &mut [Descriptor]) {
    let places: HashMap<_, _> = descriptors.iter().enumerate().map(|(place, one)| (one.id, place)).collect();
    for (action, variables) in parsed.uses.actions(reachable, |id| places.contains_key(&id)) {
        let reached = variables.iter().map(|id| &descriptors[places[id]]);
        let images: Vec<_> = reached.filter_map(|one| Some(([one.set, one.binding], one.image?))).collect();
        for id in &variables {
            let Descriptor { uses, kind, .. } = &mut descriptors[places[id]];
            match action {
                HandleUse::Read => uses.reads = true,
                HandleUse::Write => uses.writes = true,
                HandleUse::Measure => uses.measures = true,
                HandleUse::Sample if *kind == DescriptorKind::SampledImage => {}
                HandleUse::Sample => {
                    for image in &images {
                        if !uses.samples.contains(image) {
                            uses.samples.push(*image);
                        }
                    }
                }
            }
        }
    }
}

fn image_type(parsed: &ParsedModule, id: u32) -> Option<ImageType> {
    use Operand::{IdRef, LiteralBit32 as Literal};
    let mut ty = parsed.global(id).ok()?;
    if ty.class.opcode == Op::TypeSampledImage {
        ty = parsed.global(operand(ty, 0).ok()?).ok()?;
    }
    let [
        IdRef(scalar),
        Operand::Dim(dimension),
        Literal(depth),
        Literal(arrayed),
        Literal(multisampled),
        _,
        Operand::ImageFormat(format),
        ..,
    ] = ty.operands[..]
    else {
        return None;
    };

    Some(ImageType {
        dimension,
        arrayed: arrayed != 0,
        is_depth: depth == 1,
        multisampled: multisampled != 0,
        format,
        scalar: scalar_type(parsed, scalar)?,
    })
}

fn count(ty: &Type) -> Option<u32> {
    match &ty.shape {
        TypeShape::Array { element, length, .. } => {
            Some(u32::try_from((*length)?).unwrap_or(u32::MAX).saturating_mul(count(element)?))
        }
        _ => Some(1),
    }
}

struct LocationAssigner<'a> {
    parsed: &'a ParsedModule,
    next: Option<u32>,
    second_source: bool,
    per: VaryingRate,
    visited: u32,
    out: &'a mut Vec<Varying>,
}

impl LocationAssigner<'_> {
    fn place(&mut self, ty: &Type, component: u32) -> Result<()> {
        self.visited += 1;
        if self.visited > 16 * LOCATION_LIMIT || self.next.is_some_and(|next| next >= LOCATION_LIMIT) {
            return Err(Error::Input(format!(
                "its inputs or outputs pass location {LOCATION_LIMIT}; use fewer"
            )));
        }
        match &ty.shape {
            &TypeShape::Scalar(scalar) => self.push(scalar, 1, component),
            &TypeShape::Vector(scalar, count) => self.push(scalar, count, component),
            &TypeShape::Matrix { scalar, rows, columns } => {
                (0..columns).for_each(|_| self.push(scalar, rows, 0));
            }
            TypeShape::Array { element, length, .. } => {
                (0..length.unwrap_or(1)).try_for_each(|_| self.place(element, component))?;
            }
            TypeShape::Struct(fields) => {
                for (index, field) in (0..).zip(fields) {
                    let decoration = |which| self.parsed.decoration(ty.id, Some(index), which);
                    let component = decoration(Decoration::Component).unwrap_or(0);
                    self.next = decoration(Decoration::Location).or(self.next);
                    self.place(&field.ty, component)?;
                }
            }
            TypeShape::Opaque => {}
        }
        Ok(())
    }

    fn push(&mut self, scalar: Scalar, count: u32, component: u32) {
        let Some(location) = self.next else { return };
        self.out.push(Varying {
            location,
            component,
            scalar,
            count,
            second_source: self.second_source,
            per: self.per,
        });
        self.next = Some(location + if scalar.bits() == 64 && count > 2 { 2 } else { 1 });
    }
}
