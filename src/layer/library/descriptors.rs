//! What each descriptor set holds, however it was written.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, DescriptorType as Kind};

use super::chain;
use super::support::slice;

#[derive(Default)]
pub struct Descriptors {
    pub layouts: HashMap<vk::DescriptorSetLayout, Arc<SetLayout>>,
    pub pipeline_layouts: HashMap<vk::PipelineLayout, Vec<Arc<SetLayout>>>,
    pub templates: HashMap<vk::DescriptorUpdateTemplate, UpdateTemplate>,
    pub sets: HashMap<vk::DescriptorSet, DescriptorSet>,
    pools: HashMap<vk::DescriptorPool, HashSet<vk::DescriptorSet>>,
}

pub type SetLayout = BTreeMap<u32, LayoutBinding>;

pub struct LayoutBinding {
    pub kind: Kind,
    /// Its descriptors, or the bytes of an inline uniform block.
    pub count: u32,
    pub flags: vk::DescriptorBindingFlags,
    pub samplers: Vec<vk::Sampler>,
}

pub struct UpdateTemplate {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    pub point: vk::PipelineBindPoint,
}

pub struct DescriptorSet {
    pub layout: Arc<SetLayout>,
    /// By binding and element, with the type that it was written as.
    pub written: BTreeMap<(u32, u32), (Kind, DescriptorWrite)>,
}

/// Only the fields that its type uses mean anything.
#[derive(Clone, Copy)]
pub enum DescriptorWrite {
    Buffer(vk::DescriptorBufferInfo),
    Image(vk::DescriptorImageInfo),
    Texels(vk::BufferView),
    Byte(u8),
    Other,
}

/// Reads one descriptor, in the form that a write and a template share.
unsafe fn read(kind: Kind, pointer: *const c_void) -> DescriptorWrite {
    match kind {
        Kind::UNIFORM_BUFFER
        | Kind::STORAGE_BUFFER
        | Kind::UNIFORM_BUFFER_DYNAMIC
        | Kind::STORAGE_BUFFER_DYNAMIC => {
            DescriptorWrite::Buffer(pointer.cast::<vk::DescriptorBufferInfo>().read_unaligned())
        }
        Kind::SAMPLER | Kind::COMBINED_IMAGE_SAMPLER | Kind::SAMPLED_IMAGE | Kind::STORAGE_IMAGE => {
            DescriptorWrite::Image(pointer.cast::<vk::DescriptorImageInfo>().read_unaligned())
        }
        Kind::UNIFORM_TEXEL_BUFFER | Kind::STORAGE_TEXEL_BUFFER => {
            DescriptorWrite::Texels(pointer.cast::<vk::BufferView>().read_unaligned())
        }
        Kind::INLINE_UNIFORM_BLOCK => DescriptorWrite::Byte(*pointer.cast()),
        _ => DescriptorWrite::Other,
    }
}

impl DescriptorSet {
    pub fn new(layout: Arc<SetLayout>) -> Self {
        Self { layout, written: BTreeMap::new() }
    }

    /// Where an update goes. One that runs past the end of a binding carries on in the next.
    fn places(&self, binding: u32, element: u32, count: u32) -> Vec<(u32, u32)> {
        let all = self.layout.range(binding..).scan(element, |skipped, (&number, binding)| {
            let first = (*skipped).min(binding.count);
            *skipped -= first;
            Some((first..binding.count).map(move |element| (number, element)))
        });
        all.flatten().take(count as usize).collect()
    }

    /// The entry's offset and stride say where in `data` its descriptors are.
    unsafe fn update(&mut self, entry: &vk::DescriptorUpdateTemplateEntry, data: *const c_void) {
        let kind = entry.descriptor_type;
        let stride = if kind == Kind::INLINE_UNIFORM_BLOCK { 1 } else { entry.stride };
        for (index, place) in self
            .places(entry.dst_binding, entry.dst_array_element, entry.descriptor_count)
            .into_iter()
            .enumerate()
        {
            // A write to a sampler that is immutable may point nowhere.
            let is_fixed = kind == Kind::SAMPLER && !self.layout[&place.0].samplers.is_empty();
            let written = if is_fixed {
                DescriptorWrite::Other
            } else {
                read(kind, data.wrapping_byte_add(entry.offset + index * stride))
            };
            self.written.insert(place, (kind, written));
        }
    }

    pub unsafe fn write(&mut self, write: &vk::WriteDescriptorSet) {
        let inline = chain::find::<vk::WriteDescriptorSetInlineUniformBlock>(write.p_next);
        let (data, stride) = match write.descriptor_type {
            Kind::INLINE_UNIFORM_BLOCK => (inline.map_or(std::ptr::null(), |block| block.p_data), 1),
            Kind::UNIFORM_TEXEL_BUFFER | Kind::STORAGE_TEXEL_BUFFER => {
                (write.p_texel_buffer_view.cast(), size_of::<vk::BufferView>())
            }
            Kind::SAMPLER | Kind::COMBINED_IMAGE_SAMPLER | Kind::SAMPLED_IMAGE | Kind::STORAGE_IMAGE => {
                (write.p_image_info.cast(), size_of::<vk::DescriptorImageInfo>())
            }
            _ => (write.p_buffer_info.cast(), size_of::<vk::DescriptorBufferInfo>()),
        };
        let vk::WriteDescriptorSet {
            dst_binding, dst_array_element, descriptor_count, descriptor_type, ..
        } = *write;
        let entry = vk::DescriptorUpdateTemplateEntry {
            dst_binding,
            dst_array_element,
            descriptor_count,
            descriptor_type,
            offset: 0,
            stride,
        };
        self.update(&entry, data);
    }

    pub unsafe fn apply(&mut self, template: &UpdateTemplate, data: *const c_void) {
        template.entries.iter().for_each(|entry| self.update(entry, data));
    }
}

impl Descriptors {
    pub unsafe fn add_layout(
        &mut self,
        handle: vk::DescriptorSetLayout,
        info: &vk::DescriptorSetLayoutCreateInfo,
    ) {
        let flags = chain::find::<vk::DescriptorSetLayoutBindingFlagsCreateInfo>(info.p_next);
        let flags = flags.map_or(&[][..], |flags| slice(flags.p_binding_flags, flags.binding_count));
        let binding = |(index, given): (usize, &vk::DescriptorSetLayoutBinding)| {
            let kind = given.descriptor_type;
            let count = given.descriptor_count;
            let has_samplers = matches!(kind, Kind::SAMPLER | Kind::COMBINED_IMAGE_SAMPLER);
            let samplers = slice(given.p_immutable_samplers, if has_samplers { count } else { 0 }).to_vec();
            (
                given.binding,
                LayoutBinding { kind, count, flags: flags.get(index).copied().unwrap_or_default(), samplers },
            )
        };
        self.layouts.insert(
            handle,
            Arc::new(
                slice(info.p_bindings, info.binding_count)
                    .iter()
                    .enumerate()
                    .map(binding)
                    .collect(),
            ),
        );
    }

    pub unsafe fn add_pipeline_layout(
        &mut self,
        handle: vk::PipelineLayout,
        info: &vk::PipelineLayoutCreateInfo,
    ) {
        let sets = slice(info.p_set_layouts, info.set_layout_count).iter();
        self.pipeline_layouts
            .insert(handle, sets.map(|set| self.layouts.get(set).cloned().unwrap_or_default()).collect());
    }

    pub unsafe fn add_template(
        &mut self,
        handle: vk::DescriptorUpdateTemplate,
        info: &vk::DescriptorUpdateTemplateCreateInfo,
    ) {
        let entries = slice(info.p_descriptor_update_entries, info.descriptor_update_entry_count).to_vec();
        self.templates
            .insert(handle, UpdateTemplate { entries, point: info.pipeline_bind_point });
    }

    pub unsafe fn add_sets(&mut self, info: &vk::DescriptorSetAllocateInfo, made: *const vk::DescriptorSet) {
        for (&set, layout) in slice(made, info.descriptor_set_count)
            .iter()
            .zip(slice(info.p_set_layouts, info.descriptor_set_count))
        {
            self.sets
                .insert(set, DescriptorSet::new(self.layouts.get(layout).cloned().unwrap_or_default()));
            self.pools.entry(info.descriptor_pool).or_default().insert(set);
        }
    }

    pub fn free_sets(&mut self, pool: vk::DescriptorPool, sets: &[vk::DescriptorSet]) {
        for set in sets {
            self.sets.remove(set);
            self.pools.entry(pool).or_default().remove(set);
        }
    }

    pub fn empty_pool(&mut self, pool: vk::DescriptorPool) {
        self.pools
            .remove(&pool)
            .into_iter()
            .flatten()
            .for_each(|set| _ = self.sets.remove(&set));
    }

    pub unsafe fn update(&mut self, writes: &[vk::WriteDescriptorSet], copies: &[vk::CopyDescriptorSet]) {
        writes
            .iter()
            .for_each(|write| _ = self.sets.entry(write.dst_set).and_modify(|set| set.write(write)));
        copies.iter().for_each(|copy| _ = self.copy(copy));
    }

    fn copy(&mut self, copy: &vk::CopyDescriptorSet) -> Option<()> {
        let from = self.sets.get(&copy.src_set)?;
        let places = from.places(copy.src_binding, copy.src_array_element, copy.descriptor_count);
        let copied: Vec<_> = places.iter().map(|place| from.written.get(place).copied()).collect();
        let to = self.sets.get_mut(&copy.dst_set)?;
        for (place, written) in to
            .places(copy.dst_binding, copy.dst_array_element, copy.descriptor_count)
            .into_iter()
            .zip(copied)
        {
            to.written
                .insert(place, written.unwrap_or((Kind::MUTABLE_EXT, DescriptorWrite::Other)));
        }
        Some(())
    }

    pub unsafe fn apply(
        &mut self,
        set: vk::DescriptorSet,
        template: vk::DescriptorUpdateTemplate,
        data: *const c_void,
    ) {
        if let Some((set, template)) = self.sets.get_mut(&set).zip(self.templates.get(&template)) {
            set.apply(template, data);
        }
    }
}
