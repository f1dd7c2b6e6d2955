//! Lists a module's global variables, and describes those that are descriptors.

use std::collections::{HashMap, HashSet};
use std::rc::Rc;

use rspirv::dr::Operand;
use rspirv::spirv::{Decoration, Dim, Op, StorageClass};

use super::binary::invalid_spirv;
use super::constants::scalar_type;
use super::parse::{ParsedModule, operand};
use super::types::{Type, TypeShape, Types};
use super::uses::HandleUse;
use crate::plan::reflection::{Descriptor, DescriptorAccess, DescriptorKind, ImageType};
use crate::{Error, Result};

/// The `Sampled` operand of an image type that is read and written without a sampler.
const STORAGE_IMAGE: u32 = 2;

/// A global variable.
pub struct Variable {
    pub id: u32,
    pub class: StorageClass,
    /// The type of its contents, not of the pointer to them.
    pub ty: Rc<Type>,
    pub is_initialised: bool,
}

/// Every global variable of a module, in order of definition.
pub fn global_variables(parsed: &ParsedModule, types: &Types) -> Result<Vec<Variable>> {
    let mut variables = Vec::new();
    for (&id, global) in &parsed.globals {
        // After its storage class, an untyped variable names its type. Then either kind may have an initialiser.
        let (ty, initialiser_index) = match global.class.opcode {
            Op::Variable => {
                let pointer_type = parsed.global(global.result_type.unwrap_or_default())?;
                (operand(pointer_type, 1)?, 1)
            }
            Op::UntypedVariableKHR if global.operands.len() > 1 => (operand(global, 1)?, 2),
            _ => continue,
        };
        let class =
            StorageClass::from_u32(operand(global, 0)?).ok_or_else(|| invalid_spirv("no storage class"))?;
        let is_initialised = global.operands.len() > initialiser_index;
        variables.push(Variable { id, class, ty: types.get(ty)?, is_initialised });
    }
    Ok(variables)
}

impl Variable {
    /// The descriptor that this variable is, if it is one. Its `uses` are left for [`add_uses`] to fill in.
    pub fn descriptor(&self, parsed: &ParsedModule, types: &Types, used: bool) -> Result<Option<Descriptor>> {
        let element = self.ty.innermost();
        if !parsed.globals.contains_key(&element.id) {
            if used && self.class == StorageClass::UniformConstant {
                return Err(Error::Unsupported(
                    "it binds a type of resource that is newer than vkarms; try a later vkarms".into(),
                ));
            }
            return Ok(None);
        }
        let Some(kind) = self.descriptor_kind(parsed, element)? else { return Ok(None) };

        let decoration = |decoration| parsed.decoration(self.id, None, decoration);
        let is_storage = matches!(
            kind,
            DescriptorKind::StorageBuffer | DescriptorKind::StorageImage | DescriptorKind::StorageTexelBuffer
        );
        let is_read_only = decoration(Decoration::NonWritable).is_some() || parsed.is_read_only(element.id);
        let mut names = self.names(parsed, element).map(String::from);
        Ok(Some(Descriptor {
            name: names.next(),
            aliases: names.collect(),
            set: decoration(Decoration::DescriptorSet).unwrap_or(0),
            binding: decoration(Decoration::Binding).unwrap_or(0),
            kind,
            count: descriptor_count(&self.ty),
            used,
            writable: is_storage && !is_read_only,
            block: element.is_struct().then(|| types.block_layout(element)),
            image: image_type(parsed, element.id),
            attachment: decoration(Decoration::InputAttachmentIndex),
            id: self.id,
            uses: DescriptorAccess::default(),
        }))
    }

    /// The names by which a user may know a descriptor, best first: the variable's, its only member's, and its block's.
    fn names<'a>(&self, parsed: &'a ParsedModule, element: &Type) -> impl Iterator<Item = &'a str> {
        let variable = parsed.name(self.id, None);
        let block = parsed.name(element.id, None);
        let only_member = match &element.shape {
            TypeShape::Struct(fields) if fields.len() == 1 => parsed.name(element.id, Some(0)),
            _ => None,
        };
        // A `cbuffer` has no name but the block's.
        let names =
            if parsed.is_like_hlsl { [variable, block, only_member] } else { [variable, only_member, block] };
        names.into_iter().flatten()
    }

    /// The type of descriptor that this variable needs. `element` is its type without any array around it.
    fn descriptor_kind(&self, parsed: &ParsedModule, element: &Type) -> Result<Option<DescriptorKind>> {
        let is_buffer_block = parsed.decoration(element.id, None, Decoration::BufferBlock).is_some();
        let ty = parsed.global(element.id)?;
        Ok(Some(match (self.class, ty.class.opcode) {
            (StorageClass::StorageBuffer, _) => DescriptorKind::StorageBuffer,
            (StorageClass::Uniform, _) if is_buffer_block => DescriptorKind::StorageBuffer,
            (StorageClass::Uniform, _) => DescriptorKind::UniformBuffer,
            (StorageClass::UniformConstant, Op::TypeSampler) => DescriptorKind::Sampler,
            (StorageClass::UniformConstant, Op::TypeAccelerationStructureKHR) => {
                DescriptorKind::AccelerationStructure
            }
            (StorageClass::UniformConstant, op @ (Op::TypeImage | Op::TypeSampledImage)) => {
                let image = if op == Op::TypeImage { ty } else { parsed.global(operand(ty, 0)?)? };
                let is_storage = operand(image, 5)? == STORAGE_IMAGE;
                match Dim::from_u32(operand(image, 1)?) {
                    Some(Dim::DimSubpassData) => DescriptorKind::InputAttachment,
                    Some(Dim::DimBuffer) if is_storage => DescriptorKind::StorageTexelBuffer,
                    Some(Dim::DimBuffer) => DescriptorKind::UniformTexelBuffer,
                    _ if is_storage => DescriptorKind::StorageImage,
                    _ if op == Op::TypeImage => DescriptorKind::SampledImage,
                    _ => DescriptorKind::CombinedImageSampler,
                }
            }
            _ => return Ok(None),
        }))
    }
}

/// Fills in what the `reachable` functions do with each descriptor.
pub fn add_uses(parsed: &ParsedModule, reachable: &HashSet<u32>, descriptors: &mut [Descriptor]) {
    let index_by_id: HashMap<_, _> = descriptors
        .iter()
        .enumerate()
        .map(|(index, descriptor)| (descriptor.id, index))
        .collect();
    for (handle_use, variables) in parsed.handles.uses_in(reachable, |id| index_by_id.contains_key(&id)) {
        let images: Vec<_> = variables
            .iter()
            .map(|id| &descriptors[index_by_id[id]])
            .filter_map(|descriptor| Some((descriptor.set_and_binding(), descriptor.image?)))
            .collect();

        for id in &variables {
            let Descriptor { uses, kind, .. } = &mut descriptors[index_by_id[id]];
            match handle_use {
                HandleUse::Read => uses.reads = true,
                HandleUse::Write => uses.writes = true,
                HandleUse::QueryLength => uses.queries_length = true,
                // Sampling is recorded on the sampler, not on the image.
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

/// The image type that `id` is, or that it combines with a sampler.
fn image_type(parsed: &ParsedModule, id: u32) -> Option<ImageType> {
    let mut ty = parsed.global(id).ok()?;
    if ty.class.opcode == Op::TypeSampledImage {
        ty = parsed.global(operand(ty, 0).ok()?).ok()?;
    }
    let [
        Operand::IdRef(scalar),
        Operand::Dim(dimension),
        Operand::LiteralBit32(depth),
        Operand::LiteralBit32(arrayed),
        Operand::LiteralBit32(multisampled),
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

/// How many descriptors a variable of this type is, or `None` if it is a runtime array.
fn descriptor_count(ty: &Type) -> Option<u32> {
    let TypeShape::Array { element, length, .. } = &ty.shape else { return Some(1) };
    let length = u32::try_from((*length)?).unwrap_or(u32::MAX);
    Some(length.saturating_mul(descriptor_count(element)?))
}
