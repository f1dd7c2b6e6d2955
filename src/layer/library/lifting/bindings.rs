//! The descriptor sets and push constants that a command buffer has bound.

use std::collections::{BTreeMap, HashMap};
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, DescriptorBindingFlags, DescriptorType};

use super::descriptors::{DescriptorSet, DescriptorWrite, Descriptors, LayoutBinding};
use super::resources::TrackedResources;
use crate::layer::lifting::DescriptorContents;
use crate::layer::refusal::LiftObstacle;

/// What is bound at one bind point of one command buffer.
#[derive(Default)]
pub struct Bindings {
    /// The descriptor sets, by set number.
    sets: HashMap<u32, BoundSet>,
    pub push_constants: Vec<u8>,
}

enum BoundSet {
    /// An allocated set, with the offsets of its dynamic buffers in the order of their bindings.
    Set(vk::DescriptorSet, Vec<u32>),
    /// A set of push descriptors.
    Pushed(DescriptorSet),
}

/// How many dynamic offsets a binding takes.
fn dynamic_count(binding: &LayoutBinding) -> usize {
    let is_dynamic = matches!(
        binding.kind,
        DescriptorType::UNIFORM_BUFFER_DYNAMIC | DescriptorType::STORAGE_BUFFER_DYNAMIC
    );
    if is_dynamic { binding.count as usize } else { 0 }
}

impl Bindings {
    /// Follows `vkCmdBindDescriptorSets`. `offsets` holds the dynamic offsets of all the sets, in order.
    pub fn bind(
        &mut self,
        descriptors: &Descriptors,
        first: u32,
        sets: &[vk::DescriptorSet],
        offsets: &[u32],
    ) {
        let mut offsets = offsets.iter().copied();
        for (number, set) in (first..).zip(sets) {
            let count = descriptors
                .sets
                .get(set)
                .map_or(0, |set| set.layout.values().map(dynamic_count).sum());
            self.sets
                .insert(number, BoundSet::Set(*set, offsets.by_ref().take(count).collect()));
        }
    }

    /// Returns the set into which descriptors are to be pushed. Descriptors that were pushed there before stay.
    fn pushed_set(
        &mut self,
        descriptors: &Descriptors,
        layout: vk::PipelineLayout,
        number: u32,
    ) -> Option<&mut DescriptorSet> {
        let layout = Arc::clone(descriptors.pipeline_layouts.get(&layout)?.get(number as usize)?);
        let written = match self.sets.remove(&number) {
            Some(BoundSet::Pushed(set)) => set.written,
            _ => BTreeMap::new(),
        };
        let set = BoundSet::Pushed(DescriptorSet { layout, written });
        match self.sets.entry(number).or_insert(set) {
            BoundSet::Pushed(set) => Some(set),
            BoundSet::Set(..) => None,
        }
    }

    pub unsafe fn push(
        &mut self,
        descriptors: &Descriptors,
        layout: vk::PipelineLayout,
        set: u32,
        writes: &[vk::WriteDescriptorSet],
    ) {
        if let Some(set) = self.pushed_set(descriptors, layout, set) {
            for write in writes {
                set.write(write);
            }
        }
    }

    pub unsafe fn push_template(
        &mut self,
        descriptors: &Descriptors,
        template: vk::DescriptorUpdateTemplate,
        layout: vk::PipelineLayout,
        set: u32,
        data: *const c_void,
    ) {
        if let Some(template) = descriptors.templates.get(&template)
            && let Some(set) = self.pushed_set(descriptors, layout, set)
        {
            set.update_with_template(template, data);
        }
    }

    pub fn has_pushed_set(&self) -> bool {
        self.sets.values().any(|set| matches!(set, BoundSet::Pushed(_)))
    }

    pub fn set_push_constants(&mut self, offset: u32, bytes: &[u8]) {
        let range = offset as usize..offset as usize + bytes.len();
        self.push_constants.resize(self.push_constants.len().max(range.end), 0);
        self.push_constants[range].copy_from_slice(bytes);
    }

    /// A bound set, and the offsets of its dynamic buffers.
    fn set<'a>(
        &'a self,
        descriptors: &'a Descriptors,
        number: u32,
    ) -> Option<(&'a DescriptorSet, &'a [u32])> {
        Some(match self.sets.get(&number)? {
            BoundSet::Set(handle, offsets) => (descriptors.sets.get(handle)?, offsets),
            BoundSet::Pushed(set) => (set, &[]),
        })
    }

    pub fn is_partly_bound(&self, descriptors: &Descriptors, [set, number]: [u32; 2]) -> bool {
        let binding = self.set(descriptors, set).and_then(|(set, _)| set.layout.get(&number));
        binding.is_some_and(|binding| binding.flags.contains(DescriptorBindingFlags::PARTIALLY_BOUND))
    }

    /// Finds what each descriptor at one set and binding refers to.
    pub fn resolve(
        &self,
        descriptors: &Descriptors,
        resources: &TrackedResources,
        [set, number]: [u32; 2],
    ) -> Result<Vec<DescriptorContents>, LiftObstacle> {
        let (set, offsets) = self.set(descriptors, set).ok_or(LiftObstacle::Unwritten)?;
        let binding = set.layout.get(&number).ok_or(LiftObstacle::Unwritten)?;
        let is_partly_bound = binding.flags.contains(DescriptorBindingFlags::PARTIALLY_BOUND);
        // The program may change or destroy such descriptors while the layer's copies still name their resources.
        if binding.flags.contains(DescriptorBindingFlags::UPDATE_AFTER_BIND) {
            return Err(LiftObstacle::UpdateAfterBind);
        } else if is_partly_bound && binding.count > 1 {
            return Err(LiftObstacle::PartlyBoundArray);
        }

        let written = |element| set.written.get(&(number, element)).copied();
        if binding.kind == DescriptorType::INLINE_UNIFORM_BLOCK {
            let byte = |element| match written(element) {
                Some((_, DescriptorWrite::Byte(byte))) => byte,
                _ => 0,
            };
            return Ok(vec![DescriptorContents::Inline((0..binding.count).map(byte).collect())]);
        }

        let first_offset: usize = set.layout.range(..number).map(|(_, earlier)| dynamic_count(earlier)).sum();
        let offsets = offsets
            .get(first_offset..first_offset + dynamic_count(binding))
            .unwrap_or_default();
        let has_variable_count = binding.flags.contains(DescriptorBindingFlags::VARIABLE_DESCRIPTOR_COUNT);
        let mut contents = Vec::new();
        for element in 0..binding.count {
            let write = written(element);
            // With a variable count, a set may have fewer descriptors than its layout allows.
            if has_variable_count && element > 0 && write.is_none() {
                break;
            }
            let immutable_sampler = binding.immutable_samplers.get(element as usize).copied();
            if binding.kind == DescriptorType::SAMPLER
                && let Some(sampler) = immutable_sampler
            {
                contents.push(DescriptorContents::Sampler(resources.sampler(sampler)?));
                continue;
            }
            let (kind, write) = write.ok_or(LiftObstacle::Unwritten)?;
            let dynamic_offset = offsets.get(element as usize).copied().unwrap_or(0);
            contents.push(resolve_write(resources, kind, write, immutable_sampler, dynamic_offset)?);
        }

        let has_image = contents
            .iter()
            .any(|descriptor| matches!(descriptor, DescriptorContents::Image(..)));
        if has_image && is_partly_bound {
            return Err(LiftObstacle::PartlyBoundImage);
        }
        Ok(contents)
    }
}

/// Looks up the resources that one written descriptor names.
fn resolve_write(
    resources: &TrackedResources,
    kind: DescriptorType,
    write: DescriptorWrite,
    immutable_sampler: Option<vk::Sampler>,
    dynamic_offset: u32,
) -> Result<DescriptorContents, LiftObstacle> {
    match write {
        DescriptorWrite::Buffer(info) => {
            let span = resources.span(info.buffer, info.offset + u64::from(dynamic_offset), info.range)?;
            Ok(DescriptorContents::Buffer(span))
        }
        DescriptorWrite::Texels(view) => {
            let (span, format) = resources.texels(view)?;
            Ok(DescriptorContents::Texels(span, format))
        }
        DescriptorWrite::Image(info) if kind == DescriptorType::SAMPLER => {
            Ok(DescriptorContents::Sampler(resources.sampler(info.sampler)?))
        }
        DescriptorWrite::Image(info) => {
            let view = resources.view(info.image_view, info.image_layout)?;
            let sampler = if kind == DescriptorType::COMBINED_IMAGE_SAMPLER {
                Some(resources.sampler(immutable_sampler.unwrap_or(info.sampler))?)
            } else {
                None
            };
            Ok(DescriptorContents::Image(view, sampler))
        }
        DescriptorWrite::Byte(_) | DescriptorWrite::Other => Err(LiftObstacle::Unwritten),
    }
}
