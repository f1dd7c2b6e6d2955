//! Follows the contents of each descriptor set through writes, copies and update templates.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::ffi::c_void;
use std::sync::Arc;

use ash::vk::{self, DescriptorType};

use super::super::chain;
use super::super::support::slice;

/// A device's descriptor sets, and the objects that describe them.
#[derive(Default)]
pub struct Descriptors {
    pub layouts: HashMap<vk::DescriptorSetLayout, Arc<SetLayout>>,
    pub pipeline_layouts: HashMap<vk::PipelineLayout, Vec<Arc<SetLayout>>>,
    pub templates: HashMap<vk::DescriptorUpdateTemplate, UpdateTemplate>,
    pub sets: HashMap<vk::DescriptorSet, DescriptorSet>,
    /// The sets that were allocated from each pool.
    pools: HashMap<vk::DescriptorPool, HashSet<vk::DescriptorSet>>,
}

/// The bindings of a descriptor set layout, by binding number.
pub type SetLayout = BTreeMap<u32, LayoutBinding>;

pub struct LayoutBinding {
    pub kind: DescriptorType,
    /// The number of descriptors, or of bytes for an inline uniform block.
    pub count: u32,
    pub flags: vk::DescriptorBindingFlags,
    pub immutable_samplers: Vec<vk::Sampler>,
}

pub struct UpdateTemplate {
    entries: Vec<vk::DescriptorUpdateTemplateEntry>,
    pub bind_point: vk::PipelineBindPoint,
}

pub struct DescriptorSet {
    pub layout: Arc<SetLayout>,
    /// What was last written to each binding and array element, and the descriptor type of that write.
    pub written: BTreeMap<(u32, u32), (DescriptorType, DescriptorWrite)>,
}

/// One descriptor as the program wrote it. Only the fields that its descriptor type uses are meaningful.
#[derive(Clone, Copy)]
pub enum DescriptorWrite {
    Buffer(vk::DescriptorBufferInfo),
    Image(vk::DescriptorImageInfo),
    Texels(vk::BufferView),
    /// One byte of an inline uniform block.
    Byte(u8),
    /// A descriptor that the layer does not read.
    Other,
}

/// Reads one descriptor, which has the same form in a write as in a template's data.
unsafe fn read(kind: DescriptorType, pointer: *const c_void) -> DescriptorWrite {
    match kind {
        DescriptorType::UNIFORM_BUFFER
        | DescriptorType::STORAGE_BUFFER
        | DescriptorType::UNIFORM_BUFFER_DYNAMIC
        | DescriptorType::STORAGE_BUFFER_DYNAMIC => {
            DescriptorWrite::Buffer(pointer.cast::<vk::DescriptorBufferInfo>().read_unaligned())
        }
        DescriptorType::SAMPLER
        | DescriptorType::COMBINED_IMAGE_SAMPLER
        | DescriptorType::SAMPLED_IMAGE
        | DescriptorType::STORAGE_IMAGE => {
            DescriptorWrite::Image(pointer.cast::<vk::DescriptorImageInfo>().read_unaligned())
        }
        DescriptorType::UNIFORM_TEXEL_BUFFER | DescriptorType::STORAGE_TEXEL_BUFFER => {
            DescriptorWrite::Texels(pointer.cast::<vk::BufferView>().read_unaligned())
        }
        DescriptorType::INLINE_UNIFORM_BLOCK => DescriptorWrite::Byte(*pointer.cast()),
        _ => DescriptorWrite::Other,
    }
}

impl DescriptorSet {
    pub fn new(layout: Arc<SetLayout>) -> Self {
        Self { layout, written: BTreeMap::new() }
    }

    /// The binding and array element of each descriptor in an update.
    ///
    /// An update that runs past the end of a binding carries on in the next binding.
    fn slots(&self, first_binding: u32, first_element: u32, count: u32) -> Vec<(u32, u32)> {
        let mut slots = Vec::new();
        let mut to_skip = first_element;
        for (&number, binding) in self.layout.range(first_binding..) {
            let missing = count as usize - slots.len();
            if missing == 0 {
                break;
            }
            let first = to_skip.min(binding.count);
            to_skip -= first;
            slots.extend((first..binding.count).take(missing).map(|element| (number, element)));
        }
        slots
    }

    /// Writes the descriptors of one update. The entry's offset and stride say where they are in `data`.
    unsafe fn update(&mut self, entry: &vk::DescriptorUpdateTemplateEntry, data: *const c_void) {
        let kind = entry.descriptor_type;
        let stride = if kind == DescriptorType::INLINE_UNIFORM_BLOCK { 1 } else { entry.stride };
        let slots = self.slots(entry.dst_binding, entry.dst_array_element, entry.descriptor_count);
        for (index, (binding, element)) in slots.into_iter().enumerate() {
            // A write to an immutable sampler may point nowhere.
            let is_immutable =
                kind == DescriptorType::SAMPLER && !self.layout[&binding].immutable_samplers.is_empty();
            let written = if is_immutable {
                DescriptorWrite::Other
            } else {
                read(kind, data.wrapping_byte_add(entry.offset + index * stride))
            };
            self.written.insert((binding, element), (kind, written));
        }
    }

    /// Applies a `VkWriteDescriptorSet`, by treating it as a template with one entry.
    pub unsafe fn write(&mut self, write: &vk::WriteDescriptorSet) {
        let inline = chain::find::<vk::WriteDescriptorSetInlineUniformBlock>(write.p_next);
        let (data, stride) = match write.descriptor_type {
            DescriptorType::INLINE_UNIFORM_BLOCK => {
                (inline.map_or(std::ptr::null(), |block| block.p_data), 1)
            }
            DescriptorType::UNIFORM_TEXEL_BUFFER | DescriptorType::STORAGE_TEXEL_BUFFER => {
                (write.p_texel_buffer_view.cast(), size_of::<vk::BufferView>())
            }
            DescriptorType::SAMPLER
            | DescriptorType::COMBINED_IMAGE_SAMPLER
            | DescriptorType::SAMPLED_IMAGE
            | DescriptorType::STORAGE_IMAGE => {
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

    pub unsafe fn update_with_template(&mut self, template: &UpdateTemplate, data: *const c_void) {
        for entry in &template.entries {
            self.update(entry, data);
        }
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
        let mut layout = SetLayout::new();
        for (index, given) in slice(info.p_bindings, info.binding_count).iter().enumerate() {
            let kind = given.descriptor_type;
            let count = given.descriptor_count;
            let flags = flags.get(index).copied().unwrap_or_default();
            let has_samplers =
                matches!(kind, DescriptorType::SAMPLER | DescriptorType::COMBINED_IMAGE_SAMPLER);
            let immutable_samplers =
                slice(given.p_immutable_samplers, if has_samplers { count } else { 0 }).to_vec();
            layout.insert(given.binding, LayoutBinding { kind, count, flags, immutable_samplers });
        }
        self.layouts.insert(handle, Arc::new(layout));
    }

    /// The set layout of a handle, or an empty one if the handle is null or unknown.
    fn layout_or_empty(&self, handle: vk::DescriptorSetLayout) -> Arc<SetLayout> {
        self.layouts.get(&handle).cloned().unwrap_or_default()
    }

    pub unsafe fn add_pipeline_layout(
        &mut self,
        handle: vk::PipelineLayout,
        info: &vk::PipelineLayoutCreateInfo,
    ) {
        let handles = slice(info.p_set_layouts, info.set_layout_count);
        let layouts = handles.iter().map(|&layout| self.layout_or_empty(layout)).collect();
        self.pipeline_layouts.insert(handle, layouts);
    }

    pub unsafe fn add_template(
        &mut self,
        handle: vk::DescriptorUpdateTemplate,
        info: &vk::DescriptorUpdateTemplateCreateInfo,
    ) {
        let entries = slice(info.p_descriptor_update_entries, info.descriptor_update_entry_count).to_vec();
        self.templates
            .insert(handle, UpdateTemplate { entries, bind_point: info.pipeline_bind_point });
    }

    pub unsafe fn add_sets(
        &mut self,
        info: &vk::DescriptorSetAllocateInfo,
        created: *const vk::DescriptorSet,
    ) {
        let sets = slice(created, info.descriptor_set_count);
        let layouts = slice(info.p_set_layouts, info.descriptor_set_count);
        for (&set, &layout) in sets.iter().zip(layouts) {
            self.sets.insert(set, DescriptorSet::new(self.layout_or_empty(layout)));
            self.pools.entry(info.descriptor_pool).or_default().insert(set);
        }
    }

    pub fn free_sets(&mut self, pool: vk::DescriptorPool, sets: &[vk::DescriptorSet]) {
        for set in sets {
            self.sets.remove(set);
            self.pools.entry(pool).or_default().remove(set);
        }
    }

    /// Forgets all the sets of a pool that is being reset or destroyed.
    pub fn empty_pool(&mut self, pool: vk::DescriptorPool) {
        let Some(sets) = self.pools.remove(&pool) else { return };
        for set in sets {
            self.sets.remove(&set);
        }
    }

    /// Follows `vkUpdateDescriptorSets`.
    pub unsafe fn update(&mut self, writes: &[vk::WriteDescriptorSet], copies: &[vk::CopyDescriptorSet]) {
        for write in writes {
            if let Some(set) = self.sets.get_mut(&write.dst_set) {
                set.write(write);
            }
        }
        for copy in copies {
            self.copy(copy);
        }
    }

    fn copy(&mut self, copy: &vk::CopyDescriptorSet) {
        let Some(source) = self.sets.get(&copy.src_set) else { return };
        let source_slots = source.slots(copy.src_binding, copy.src_array_element, copy.descriptor_count);
        let copied: Vec<_> = source_slots.iter().map(|slot| source.written.get(slot).copied()).collect();

        let Some(target) = self.sets.get_mut(&copy.dst_set) else { return };
        let target_slots = target.slots(copy.dst_binding, copy.dst_array_element, copy.descriptor_count);
        let unwritten = (DescriptorType::MUTABLE_EXT, DescriptorWrite::Other);
        for (slot, written) in target_slots.into_iter().zip(copied) {
            target.written.insert(slot, written.unwrap_or(unwritten));
        }
    }

    pub unsafe fn update_with_template(
        &mut self,
        set: vk::DescriptorSet,
        template: vk::DescriptorUpdateTemplate,
        data: *const c_void,
    ) {
        if let Some(set) = self.sets.get_mut(&set)
            && let Some(template) = self.templates.get(&template)
        {
            set.update_with_template(template, data);
        }
    }
}
