//! Allocates and writes the descriptor sets of one pass, after checking that the device allows what the pass binds.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, ImageLayout};
use spirv::{Dim, ImageFormat};

use super::context::{Context, Owned};
use super::image::{DeviceImage, ViewSettings};
use super::layout::{PipelineLayout, descriptor_type};
use super::loaded_plan::PassResources;
use super::memory::{DeviceBuffer, DeviceObject};
use super::{failed, image, lacking};
use crate::plan::reflection::{Descriptor, DescriptorKind, ImageType, Scalar};
use crate::plan::{
    Access, Binding, Module, Pass, Resource, ResourceId, ResourceShape, ResourceView, TexelFormat,
};
use crate::{Error, Result};

/// The descriptor sets of one pass, with their pool and the views that they refer to.
#[derive(Default)]
pub struct DescriptorSets {
    pub raw: Vec<vk::DescriptorSet>,
    /// The parts of images that the sets refer to, each with the layout that it must be in.
    pub layouts: Vec<(ResourceView, ImageLayout)>,
    /// The parts of buffers that the sets refer to as uniform blocks.
    pub uniforms: Vec<ResourceView>,
    image_views: Vec<Owned<vk::ImageView>>,
    buffer_views: Vec<Owned<vk::BufferView>>,
    _pool: Option<Owned<vk::DescriptorPool>>,
}

/// One binding of the pipeline's layout, and what the pass binds to each of its array elements.
struct PassBinding<'a> {
    descriptor: &'a Descriptor,
    /// The descriptor type. A sampler and an image that share a binding make a combined image sampler.
    kind: DescriptorKind,
    elements: Vec<&'a Binding>,
    /// The shaders' variables at this binding, from every stage.
    aliases: Vec<&'a Descriptor>,
}

impl<'a> PassBinding<'a> {
    /// The images that the shaders sample with the sampler at one element of this binding.
    fn sampled_images(&self, element: u32, all: &[PassBinding<'a>]) -> Vec<(ImageType, &'a ResourceView)> {
        let slot = |bound: &PassBinding| [bound.descriptor.set, bound.descriptor.binding];
        let mut images = Vec::new();
        for &(image_slot, ty) in self.aliases.iter().flat_map(|alias| &alias.uses.samples) {
            if image_slot == slot(self) {
                images.push((ty, &self.elements[element as usize].view));
            } else if let Some(other) = all.iter().find(|other| slot(other) == image_slot) {
                images.extend(other.elements.iter().map(|binding| (ty, &binding.view)));
            }
        }
        images
    }

    /// Creates the view for an image at this binding. Only a sampled image has a swizzle, and one that is read as
    /// integers shows its stencil.
    fn image_view(
        &self,
        PassResources { context, plan, .. }: PassResources,
        image: &DeviceImage,
        view: &ResourceView,
        declared: ImageType,
    ) -> Result<Owned<vk::ImageView>> {
        let mut settings = ViewSettings::plain(view_type(declared));
        if self.kind == DescriptorKind::StorageImage {
            self.check_format(context, image.shape.format)?;
        } else if let Some(shape) = plan.resource(view.resource).shape.image() {
            settings.swizzle = shape.swizzle;
            settings.shows_stencil = shape.usage.stencil && matches!(declared.scalar, Scalar::Unsigned(_));
        }
        image.view(context, view, settings)
    }

    /// Refuses a storage image that a shader declares with no format, if the device cannot use `format` in that
    /// way.
    fn check_format(&self, context: &Context, format: TexelFormat) -> Result<()> {
        for alias in &self.aliases {
            if alias.image.is_some_and(|declared| declared.format == ImageFormat::Unknown) {
                image::check_formatless(image::wide_support(context, format), format, &alias.uses)?;
            }
        }
        Ok(())
    }
}

impl DescriptorSets {
    pub fn new(resources: PassResources, pass: &Pass, layout: &PipelineLayout) -> Result<Self> {
        let context = resources.context;
        let bound = used_bindings(resources, pass)?;
        let layouts: Vec<_> = layout.sets.iter().map(|set| set.raw).collect();
        if layouts.is_empty() {
            return Ok(Self::default());
        }
        check_counts(context, &bound)?;
        check_filtering(resources, &bound)?;

        let size = |pass_binding: &PassBinding| vk::DescriptorPoolSize {
            ty: descriptor_type(pass_binding.kind),
            descriptor_count: pass_binding.elements.len() as u32,
        };
        let sizes: Vec<_> = bound.iter().map(size).collect();
        let info = vk::DescriptorPoolCreateInfo::default()
            .max_sets(layouts.len() as u32)
            .pool_sizes(&sizes);
        // SAFETY: the pool is sized for exactly these layouts, which are alive.
        let mut sets = unsafe {
            let pool = context.device.create_descriptor_pool(&info, None);
            let pool = context.own("a descriptor pool", pool, ash::Device::destroy_descriptor_pool)?;
            let info = vk::DescriptorSetAllocateInfo::default()
                .descriptor_pool(pool.raw)
                .set_layouts(&layouts);
            let raw = context
                .device
                .allocate_descriptor_sets(&info)
                .map_err(failed("descriptor sets"))?;
            Self { raw, _pool: Some(pool), ..Self::default() }
        };
        let general = images_in_general_layout(&bound);
        for pass_binding in &bound {
            for (element, binding) in (0..).zip(&pass_binding.elements) {
                let Resource { name, shape, .. } = resources.plan.resource(binding.view.resource);
                let is_depth_attachment = shape
                    .image()
                    .is_some_and(|image| image.format.is_depth() && image.usage.attachment);
                let layout = if pass_binding.kind == DescriptorKind::StorageImage
                    || general.contains(&binding.view.resource)
                {
                    ImageLayout::GENERAL
                } else if is_depth_attachment {
                    ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
                } else {
                    ImageLayout::SHADER_READ_ONLY_OPTIMAL
                };
                sets.write(resources, pass_binding, element, layout, &bound)
                    .map_err(|error| error.about(format!("`{name}` at {}", binding.slot)))?;
            }
        }
        Ok(sets)
    }

    /// Points one descriptor at its resource. `layout` applies only to an image, and `all` are all the pass's
    /// bindings.
    fn write(
        &mut self,
        resources: PassResources,
        bound: &PassBinding,
        element: u32,
        layout: ImageLayout,
        all: &[PassBinding],
    ) -> Result<()> {
        let context = resources.context;
        let &PassBinding { descriptor, kind, .. } = bound;
        let binding @ Binding { view, .. } = bound.elements[element as usize];
        if descriptor.writable && binding.access == Access::Read {
            return Err(Error::Input(
                "it is declared as read, but the kernel does not mark it read-only; mark it so in the shader"
                    .into(),
            ));
        }

        let mut buffer_info = [vk::DescriptorBufferInfo::default()];
        let mut texels = [vk::BufferView::null()];
        let mut image_info = [vk::DescriptorImageInfo::default().image_layout(layout)];
        if let Some(DeviceObject::Sampler(sampler)) = binding.sampler.map(|id| resources.object(id)) {
            image_info[0].sampler = sampler.handle_for(&bound.sampled_images(element, all))?;
        }

        match (kind, resources.object(view.resource), descriptor.image) {
            (
                DescriptorKind::StorageBuffer | DescriptorKind::UniformBuffer,
                DeviceObject::Buffer(buffer),
                _,
            ) => {
                buffer_info[0] = buffer_range(context, descriptor, buffer, view)?;
                if kind == DescriptorKind::UniformBuffer {
                    self.uniforms.push(view.clone());
                }
            }
            (
                DescriptorKind::UniformTexelBuffer | DescriptorKind::StorageTexelBuffer,
                DeviceObject::Buffer(buffer),
                _,
            ) => {
                let buffer_view = texel_view(context, kind, buffer, binding)?;
                texels[0] = buffer_view.raw;
                self.buffer_views.push(buffer_view);
            }
            (
                DescriptorKind::SampledImage
                | DescriptorKind::StorageImage
                | DescriptorKind::CombinedImageSampler,
                DeviceObject::Image(image),
                Some(declared),
            ) => {
                let image_view = bound.image_view(resources, image, view, declared)?;
                image_info[0].image_view = image_view.raw;
                self.image_views.push(image_view);
                self.layouts.push((view.clone(), layout));
            }
            (DescriptorKind::Sampler, DeviceObject::Sampler(sampler), _) => {
                image_info[0].sampler = sampler.handle_for(&bound.sampled_images(element, all))?;
            }
            _ => return Err(Error::Input(format!("it is not the {kind:?} that the kernel declares"))),
        }

        let write = vk::WriteDescriptorSet::default()
            .dst_set(self.raw[descriptor.set as usize])
            .dst_binding(descriptor.binding)
            .dst_array_element(element)
            .descriptor_type(descriptor_type(kind))
            .buffer_info(&buffer_info)
            .texel_buffer_view(&texels)
            .image_info(&image_info);
        // SAFETY: the set is new, and the driver reads only the info that suits the descriptor's type.
        unsafe { context.device.update_descriptor_sets(&[write], &[]) };
        Ok(())
    }
}

/// Every binding that some stage of the pass uses, in the order of set and binding numbers.
fn used_bindings<'a>(resources: PassResources<'a>, pass: &'a Pass) -> Result<Vec<PassBinding<'a>>> {
    let mut all = BTreeMap::<_, PassBinding>::new();
    for module in &resources.plan.pipeline(pass).stages {
        for descriptor in module.reflection.descriptors.iter().filter(|descriptor| descriptor.used) {
            let kind = descriptor.kind;
            let elements = elements(module, descriptor, pass)?;
            let known = all.entry([descriptor.set, descriptor.binding]).or_insert(PassBinding {
                descriptor,
                kind,
                elements: Vec::new(),
                aliases: Vec::new(),
            });
            known.aliases.push(descriptor);
            known.kind = known.kind.common(kind).unwrap_or(known.kind);
            // An image's variable says more about a shared binding than a sampler's does.
            if known.descriptor.kind == DescriptorKind::Sampler {
                known.descriptor = descriptor;
            }
            if elements.len() >= known.elements.len() {
                known.elements = elements;
            }
        }
    }
    Ok(all.into_values().collect())
}

/// What the pass binds to each array element of a shader's descriptor. It is an error if there are too few.
fn elements<'a>(module: &Module, descriptor: &Descriptor, pass: &'a Pass) -> Result<Vec<&'a Binding>> {
    let actual = [descriptor.set, descriptor.binding];
    let placements = module.placements.iter().filter(|placement| placement.actual == Some(actual));
    let is_here =
        |binding: &&Binding| placements.clone().any(|placement| placement.answers_to(&binding.slot));
    let wanted = descriptor.count.unwrap_or(1) as usize;
    let elements: Vec<_> = pass.bindings.iter().filter(is_here).take(wanted).collect();
    if elements.len() < wanted {
        let name = placements
            .clone()
            .find_map(|placement| placement.name.clone())
            .unwrap_or_default();
        return Err(Error::Input(format!("nothing is bound to `{name}` (set, binding {actual:?}); bind it")));
    }
    Ok(elements)
}

/// The images of which a pass samples and stores to the same part, which only the general layout allows.
fn images_in_general_layout(bound: &[PassBinding]) -> Vec<ResourceId> {
    let mut stored = Vec::new();
    let mut sampled = Vec::new();
    for pass_binding in bound.iter().filter(|pass_binding| pass_binding.descriptor.image.is_some()) {
        let views = pass_binding.elements.iter().map(|binding| &binding.view);
        if pass_binding.kind == DescriptorKind::StorageImage {
            stored.extend(views);
        } else {
            sampled.extend(views);
        }
    }
    stored.retain(|stored| sampled.iter().any(|sampled| sampled.overlaps(stored)));
    stored.iter().map(|view| view.resource).collect()
}

/// Refuses a pass with more descriptors of some class than the device allows in one stage.
fn check_counts(context: &Context, bound: &[PassBinding]) -> Result<()> {
    let count = |kinds: &[DescriptorKind]| -> u64 {
        let of_kinds = bound.iter().filter(|pass_binding| kinds.contains(&pass_binding.kind));
        of_kinds.map(|pass_binding| pass_binding.elements.len() as u64).sum()
    };
    let samplers = count(&[DescriptorKind::Sampler, DescriptorKind::CombinedImageSampler]);
    let sampled_images = count(&[
        DescriptorKind::SampledImage,
        DescriptorKind::CombinedImageSampler,
        DescriptorKind::UniformTexelBuffer,
    ]);
    let storage_images = count(&[DescriptorKind::StorageImage, DescriptorKind::StorageTexelBuffer]);
    let uniform_buffers = count(&[DescriptorKind::UniformBuffer]);
    let storage_buffers = count(&[DescriptorKind::StorageBuffer]);

    let limits = &context.physical.limits;
    super::check_needs([
        ("samplers", samplers, limits.max_per_stage_descriptor_samplers),
        ("sampled images", sampled_images, limits.max_per_stage_descriptor_sampled_images),
        ("storage images", storage_images, limits.max_per_stage_descriptor_storage_images),
        ("uniform buffers", uniform_buffers, limits.max_per_stage_descriptor_uniform_buffers),
        ("storage buffers", storage_buffers, limits.max_per_stage_descriptor_storage_buffers),
    ])
}

/// Refuses a sampler that would filter an image in a way that the device cannot.
///
/// Only the shader knows which image a separate sampler is for, so that is refused only if it suits none of them.
fn check_filtering(resources: PassResources, bound: &[PassBinding]) -> Result<()> {
    let shape = |id| resources.plan.resource(id).shape;
    let sampled = bound
        .iter()
        .filter(|pass_binding| pass_binding.kind == DescriptorKind::SampledImage)
        .flat_map(|pass_binding| &pass_binding.elements);
    for binding in bound.iter().flat_map(|pass_binding| &pass_binding.elements) {
        let ResourceShape::Sampler(sampler) = shape(binding.sampler.unwrap_or(binding.view.resource)) else {
            continue;
        };
        let images = if binding.sampler.is_some() { vec![binding] } else { sampled.clone().collect() };
        let formats = images
            .iter()
            .filter_map(|image| Some(shape(image.view.resource).image()?.format));
        let checks =
            formats.map(|format| super::sampler::check_filtering(resources.context, sampler, format));
        // This is an error, that of the last image, only if every image gives one.
        if let Some(outcome) = checks.reduce(Result::or) {
            outcome?;
        }
    }
    Ok(())
}

/// The range to bind for a uniform or storage buffer. A view is cut off at the longest range that the device
/// allows.
fn buffer_range(
    context: &Context,
    descriptor: &Descriptor,
    buffer: &DeviceBuffer,
    view: &ResourceView,
) -> Result<vk::DescriptorBufferInfo> {
    let limits = &context.physical.limits;
    let (alignment, max_range) = match descriptor.kind {
        DescriptorKind::UniformBuffer => {
            (limits.min_uniform_buffer_offset_alignment, limits.max_uniform_buffer_range)
        }
        _ => (limits.min_storage_buffer_offset_alignment, limits.max_storage_buffer_range),
    };
    let range = view.length().min(max_range.into());
    let declared_bytes = descriptor.block.as_ref().map_or(0, |block| block.min_bytes);
    if range < declared_bytes {
        return Err(Error::Input(format!(
            "it gives {range} bytes, but its declared type takes {declared_bytes}"
        )));
    }
    Ok(vk::DescriptorBufferInfo {
        buffer: buffer.handle.raw,
        offset: aligned_offset(view, alignment)?,
        range,
    })
}

/// Creates the view for a texel buffer, if the device supports its format, length and offset.
fn texel_view(
    context: &Arc<Context>,
    kind: DescriptorKind,
    buffer: &DeviceBuffer,
    binding: &Binding,
) -> Result<Owned<vk::BufferView>> {
    let format = binding.texels.unwrap_or_default();
    let limits = &context.physical.limits;
    let feature = match kind {
        DescriptorKind::UniformTexelBuffer => vk::FormatFeatureFlags::UNIFORM_TEXEL_BUFFER,
        _ => vk::FormatFeatureFlags::STORAGE_TEXEL_BUFFER,
    };
    if !image::support(context, format).buffer_features.contains(feature) {
        return Err(lacking(&format!("such a texel buffer of {format}")));
    }

    let texels = binding.view.length() / format.texel_bytes;
    super::check_needs([("texels in a buffer", texels, limits.max_texel_buffer_elements)])?;
    let info = vk::BufferViewCreateInfo::default()
        .buffer(buffer.handle.raw)
        .format(image::vk_format(format))
        .offset(aligned_offset(&binding.view, limits.min_texel_buffer_offset_alignment)?)
        .range(texels * format.texel_bytes);
    // SAFETY: the format, the alignment and the length were just checked, and views lie inside their buffers.
    unsafe {
        context.own(
            "a view",
            context.device.create_buffer_view(&info, None),
            ash::Device::destroy_buffer_view,
        )
    }
}

/// A view's byte offset, if the device can bind a buffer there.
fn aligned_offset(view: &ResourceView, alignment: u64) -> Result<u64> {
    let start = view.span.start;
    if !start.is_multiple_of(alignment) {
        return Err(Error::Unsupported(format!(
            "it starts at byte {start}, but this device binds only at multiples of {alignment}"
        )));
    }
    Ok(start)
}

/// The type of view that matches a shader's declaration of an image.
fn view_type(declared: ImageType) -> vk::ImageViewType {
    match declared.dimension {
        Dim::Dim1D if declared.arrayed => vk::ImageViewType::TYPE_1D_ARRAY,
        Dim::Dim1D => vk::ImageViewType::TYPE_1D,
        Dim::Dim3D => vk::ImageViewType::TYPE_3D,
        Dim::DimCube if declared.arrayed => vk::ImageViewType::CUBE_ARRAY,
        Dim::DimCube => vk::ImageViewType::CUBE,
        _ if declared.arrayed => vk::ImageViewType::TYPE_2D_ARRAY,
        _ => vk::ImageViewType::TYPE_2D,
    }
}
