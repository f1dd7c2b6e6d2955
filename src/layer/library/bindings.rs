//! What a command buffer has bound for its dispatches.

use std::collections::HashMap;
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, DescriptorBindingFlags as Flags, DescriptorType as Kind};

use super::descriptors::{DescriptorSet, DescriptorWrite, Descriptors, LayoutBinding};
use super::resources::{LiftObstacle, TrackedResources};
use crate::layer::protocol::DescriptorContents;

const UNWRITTEN: LiftObstacle = "has nothing in it that a bench file can declare";

#[derive(Default)]
pub struct Bindings {
    sets: HashMap<u32, BoundSet>,
    pub push_constants: Vec<u8>,
}

enum BoundSet {
    /// With the offsets of its dynamic buffers, in the order of their bindings.
    Set(vk::DescriptorSet, Vec<u32>),
    Pushed(DescriptorSet),
}

fn dynamic_count(binding: &LayoutBinding) -> usize {
    let is_dynamic = matches!(binding.kind, Kind::UNIFORM_BUFFER_DYNAMIC | Kind::STORAGE_BUFFER_DYNAMIC);
    if is_dynamic { binding.count as usize } else { 0 }
}

impl Bindings {
    pub fn bind(&mut self, known: &Descriptors, first: u32, sets: &[vk::DescriptorSet], offsets: &[u32]) {
        let mut offsets = offsets.iter().copied();
        for (number, set) in (first..).zip(sets) {
            let count = known
                .sets
                .get(set)
                .map_or(0, |set| set.layout.values().map(dynamic_count).sum());
            self.sets
                .insert(number, BoundSet::Set(*set, offsets.by_ref().take(count).collect()));
        }
    }

    /// The set to push descriptors into. Those that were pushed before stay.
    fn pushed(
        &mut self,
        known: &Descriptors,
        layout: vk::PipelineLayout,
        number: u32,
    ) -> Option<&mut DescriptorSet> {
        let layout = Arc::clone(known.pipeline_layouts.get(&layout)?.get(number as usize)?);
        let written = match self.sets.remove(&number) {
            Some(BoundSet::Pushed(set)) => set.written,
            _ => Default::default(),
        };
        match self
            .sets
            .entry(number)
            .or_insert(BoundSet::Pushed(DescriptorSet { layout, written }))
        {
            BoundSet::Pushed(set) => Some(set),
            BoundSet::Set(..) => None,
        }
    }

    pub unsafe fn push(
        &mut self,
        known: &Descriptors,
        layout: vk::PipelineLayout,
        set: u32,
        writes: &[vk::WriteDescriptorSet],
    ) {
        if let Some(set) = self.pushed(known, layout, set) {
            writes.iter().for_each(|write| set.write(write));
        }
    }

    pub unsafe fn push_template(
        &mut self,
        known: &Descriptors,
        template: vk::DescriptorUpdateTemplate,
        (layout, set): (vk::PipelineLayout, u32),
        data: *const c_void,
    ) {
        let template = known
            .templates
            .get(&template)
            .filter(|template| template.point == vk::PipelineBindPoint::COMPUTE);
        if let Some((template, set)) =
            template.and_then(|template| Some((template, self.pushed(known, layout, set)?)))
        {
            set.apply(template, data);
        }
    }

    pub fn set_push_constants(&mut self, offset: u32, bytes: &[u8]) {
        let place = offset as usize..offset as usize + bytes.len();
        self.push_constants.resize(self.push_constants.len().max(place.end), 0);
        self.push_constants[place].copy_from_slice(bytes);
    }

    /// A bound set, and the offsets of its dynamic buffers.
    fn set<'a>(&'a self, known: &'a Descriptors, number: u32) -> Option<(&'a DescriptorSet, &'a [u32])> {
        Some(match self.sets.get(&number)? {
            BoundSet::Set(handle, offsets) => (known.sets.get(handle)?, offsets),
            BoundSet::Pushed(set) => (set, &[]),
        })
    }

    pub fn is_partly_bound(&self, known: &Descriptors, [set, number]: [u32; 2]) -> bool {
        let binding = self.set(known, set).and_then(|(set, _)| set.layout.get(&number));
        binding.is_some_and(|binding| binding.flags.contains(Flags::PARTIALLY_BOUND))
    }

    /// The descriptors at one binding.
    pub fn resolve(
        &self,
        known: &Descriptors,
        resources: &TrackedResources,
        [set, number]: [u32; 2],
    ) -> Result<Vec<DescriptorContents>, LiftObstacle> {
        let (set, offsets) = self.set(known, set).ok_or(UNWRITTEN)?;
        let binding = set.layout.get(&number).ok_or(UNWRITTEN)?;
        // The program may change or destroy these while the layer's copies still name them.
        if binding.flags.contains(Flags::UPDATE_AFTER_BIND) {
            return Err("may be updated after it is bound, so what it will hold is not known");
        } else if binding.flags.contains(Flags::PARTIALLY_BOUND) && binding.count > 1 {
            return Err("is a partly bound array, of which only the shader knows what it uses");
        }
        let written = |element| set.written.get(&(number, element)).copied();
        if binding.kind == Kind::INLINE_UNIFORM_BLOCK {
            let byte = |element| {
                if let Some((_, DescriptorWrite::Byte(byte))) = written(element) { byte } else { 0 }
            };
            return Ok(vec![DescriptorContents::Inline((0..binding.count).map(byte).collect())]);
        }
        let earlier: usize = set.layout.range(..number).map(|(_, binding)| dynamic_count(binding)).sum();
        let offsets = offsets.get(earlier..earlier + dynamic_count(binding)).unwrap_or_default();
        // A set may have fewer than its layout allows.
        let varies = binding.flags.contains(Flags::VARIABLE_DESCRIPTOR_COUNT);
        let elements =
            (0..binding.count).take_while(|&element| element == 0 || !varies || written(element).is_some());
        let resolve = |element: u32| {
            let fixed = binding.samplers.get(element as usize).copied();
            if let (Kind::SAMPLER, Some(sampler)) = (binding.kind, fixed) {
                return Ok(DescriptorContents::Sampler(resources.sampler(sampler)?));
            }
            let offset = offsets.get(element as usize).copied().unwrap_or(0);
            descriptor(resources, written(element).ok_or(UNWRITTEN)?, fixed, offset)
        };
        let descriptors: Vec<_> = elements.map(resolve).collect::<Result<_, _>>()?;
        let has_image = descriptors
            .iter()
            .any(|descriptor| matches!(descriptor, DescriptorContents::Image(..)));
        if has_image && binding.flags.contains(Flags::PARTIALLY_BOUND) {
            return Err("is a partly bound image, which may be in any layout if the shader does not use it");
        }
        Ok(descriptors)
    }
}

fn descriptor(
    resources: &TrackedResources,
    written: (Kind, DescriptorWrite),
    fixed: Option<vk::Sampler>,
    moved: u32,
) -> Result<DescriptorContents, LiftObstacle> {
    Ok(match written {
        (_, DescriptorWrite::Buffer(vk::DescriptorBufferInfo { buffer, offset, range })) => {
            DescriptorContents::Buffer(resources.span(buffer, offset + u64::from(moved), range)?)
        }
        (_, DescriptorWrite::Texels(view)) => resources
            .texels(view)
            .map(|(span, format)| DescriptorContents::Texels(span, format))?,
        (Kind::SAMPLER, DescriptorWrite::Image(info)) => {
            DescriptorContents::Sampler(resources.sampler(info.sampler)?)
        }
        (kind, DescriptorWrite::Image(info)) => {
            let sampler = (kind == Kind::COMBINED_IMAGE_SAMPLER)
                .then(|| resources.sampler(fixed.unwrap_or(info.sampler)));
            DescriptorContents::Image(
                resources.view(info.image_view, info.image_layout)?,
                sampler.transpose()?,
            )
        }
        _ => return Err(UNWRITTEN),
    })
}
