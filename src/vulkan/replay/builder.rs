//! What every create info of one replay is built with: memory for its parts, the objects made so far, and the checks
//! of what the device supports.

use std::collections::HashMap;
use std::sync::Arc;

use ash::vk;
use bumpalo::Bump;

use super::fields::{RecordedFields, invalid};
use crate::plan::RecordedId;
use crate::vulkan::context::{Context, Owned};
use crate::vulkan::lacking;
use crate::vulkan::registry::REGISTRY;
use crate::{Error, Result};

/// The objects that a pipeline refers to, other than libraries, by their hashes. The fields are dropped in order, so
/// each object goes before those that it was made from.
#[derive(Default)]
pub struct CreatedObjects {
    pub render_passes: HashMap<u64, CreatedRenderPass>,
    pub layouts: HashMap<u64, CreatedLayout>,
    pub set_layouts: HashMap<u64, CreatedSetLayout>,
    pub samplers: HashMap<u64, Owned<vk::Sampler>>,
    pub conversions: Vec<Owned<vk::SamplerYcbcrConversion>>,
}

pub struct CreatedSetLayout {
    pub handle: Owned<vk::DescriptorSetLayout>,
    /// The numbers of its bindings, in order.
    pub bindings: Arc<[u32]>,
}

pub struct CreatedLayout {
    pub handle: Owned<vk::PipelineLayout>,
    /// The numbers of each set's bindings, in order. A set that a library leaves out has none.
    pub sets: Vec<Arc<[u32]>>,
}

pub struct CreatedRenderPass {
    pub handle: Owned<vk::RenderPass>,
    pub subpasses: Vec<AttachmentUse>,
}

/// What a subpass, or a pipeline with dynamic rendering, draws into.
#[derive(Clone, Copy, Default)]
pub struct AttachmentUse {
    /// The number of colour attachments, with those that are unused.
    pub colour_count: usize,
    pub has_colour: bool,
    pub has_depth_or_stencil: bool,
}

/// Looks up an object that a create info refers to.
pub fn find<T>(objects: &HashMap<u64, T>, id: RecordedId) -> Result<&T> {
    objects
        .get(&id.hash)
        .ok_or_else(|| invalid(format!("it needs a {}, and names none", id.kind.noun())))
}

/// Builds create infos that live for `'a`.
///
/// An array reaches Vulkan through ash's setters, which take its count and its pointer from one slice. Where Vulkan has
/// one count for several arrays, or a count with no array, the code that builds the struct checks the lengths.
#[derive(Clone, Copy)]
pub struct InfoBuilder<'a> {
    pub context: &'a Arc<Context>,
    pub arena: &'a Bump,
}

impl<'a> InfoBuilder<'a> {
    /// Moves a struct to where it stays until the replay ends.
    pub fn keep<T: Copy>(self, value: T) -> &'a mut T {
        self.arena.alloc(value)
    }

    pub fn keep_all<T: Copy>(self, values: Vec<T>) -> &'a [T] {
        self.arena.alloc_slice_copy(&values)
    }

    /// Refuses a device that has none of these versions, extensions or features, which go by the registry's names.
    pub fn need(self, enablers: &[&str]) -> Result<()> {
        let Context { features, physical, .. } = &**self.context;
        if enablers.iter().any(|name| features.has(name)) {
            return Ok(());
        }
        if let Some(extension) = enablers.iter().find(|&&name| physical.extensions.contains(name)) {
            return Err(Error::Unsupported(format!("it needs {extension}, which vkarms does not replay")));
        }
        let name = enablers[0];
        Err(lacking(name.split_once('.').map_or(name, |(_, feature)| feature)))
    }

    /// One struct of the device's properties. The caller has checked that the device has the struct's extension.
    pub fn properties<T: Default + vk::ExtendsPhysicalDeviceProperties2>(self) -> T {
        let Context { instance, physical, .. } = &**self.context;
        let mut properties = T::default();
        let mut chain = vk::PhysicalDeviceProperties2::default().push_next(&mut properties);
        // SAFETY: the chain has one struct, which a driver fills in or passes over.
        unsafe { instance.raw.get_physical_device_properties2(physical.handle, &mut chain) };
        properties
    }

    /// Reads a boolean that needs a feature if it is true.
    pub fn switch(self, fields: RecordedFields, name: &str, feature: &str) -> Result<bool> {
        let is_on = fields.boolean(name)?;
        if is_on {
            self.need(&[feature])?;
        }
        Ok(is_on)
    }

    /// Checks that the device knows a value of an enum, or a bit position of flags, of the registry's type `ty`.
    pub fn check_value(self, ty: &str, value: u32) -> Result<i32> {
        let group = REGISTRY.values[ty]
            .iter()
            .find(|(_, values)| values.binary_search(&value).is_ok());
        let Some((enablers, _)) = group else {
            return Err(Error::Unsupported(format!("it has the {ty} {value}, which vkarms does not know")));
        };
        self.need(enablers)?;
        Ok(value.cast_signed())
    }

    /// Reads a field that is an enum of the registry's type `ty`.
    pub fn enumerant(self, fields: RecordedFields, name: &str, ty: &str) -> Result<i32> {
        self.check_value(ty, fields.unsigned(name)?)
    }

    pub fn format(self, fields: RecordedFields, name: &str) -> Result<vk::Format> {
        self.enumerant(fields, name, "VkFormat").map(vk::Format::from_raw)
    }

    /// Reads the field `flags`, whose bits are of the registry's type `ty`.
    pub fn flags(self, fields: RecordedFields, ty: &str) -> Result<u32> {
        let flags = fields.unsigned("flags")?;
        for bit in (0..u32::BITS).filter(|bit| flags & (1 << bit) != 0) {
            self.check_value(ty, bit)?;
        }
        Ok(flags)
    }
}
