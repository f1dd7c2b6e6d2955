//! The descriptor sets of one pass.

use std::collections::BTreeMap;
use std::sync::Arc;

use ash::vk::{self, ImageLayout};
use spirv::{Dim, ImageFormat};

use super::context::{Context, Owned};
use super::layout::{PipelineLayout, descriptor_type};
use super::memory::{DeviceBuffer, DeviceObject};
use super::program::PassResources;
use super::{failed, image, lacking};
use crate::plan::reflection::{Descriptor, DescriptorKind as Kind, ImageType};
use crate::plan::{Access, Binding, Module, Pass, Resource, ResourceShape, ResourceView, TexelFormat};
use crate::{Error, Result};

#[derive(Default)]
pub struct DescriptorSets {
    pub raw: Vec<vk::DescriptorSet>,
    /// The parts of images that they hold, each with the layout that it must be in.
    pub layouts: Vec<(ResourceView, ImageLayout)>,
    /// The parts of buffers that they hold as uniform blocks.
    pub uniforms: Vec<ResourceView>,
    image_views: Vec<Owned<vk::ImageView>>,
    buffer_views: Vec<Owned<vk::BufferView>>,
    _pool: Option<Owned<vk::DescriptorPool>>,
}

/// One binding of the pipeline's layout, and what the pass has for each of its elements.
struct PassBinding<'a> {
    descriptor: &'a Descriptor,
    /// A sampler and an image that share a binding make one descriptor of both.
    kind: Kind,
    elements: Vec<&'a Binding>,
    /// The variables at this binding, in every stage.
    aliases: Vec<&'a Descriptor>,
}

impl<'a> PassBinding<'a> {
    /// The images that the shaders sample with one of its elements, if it holds samplers.
    fn sampled(&self, element: u32, all: &[PassBinding<'a>]) -> Vec<(ImageType, &'a ResourceView)> {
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

    /// Refuses a storage image that a shader declares with no format, if the device cannot use this format so.
    fn check_format(&self, context: &Context, format: TexelFormat) -> Result<()> {
        let has_none = |alias: &&&Descriptor| alias.image.is_some_and(|ty| ty.format == ImageFormat::Unknown);
        let mut formatless = self.aliases.iter().filter(has_none);
        formatless.try_for_each(|alias| {
            image::check_formatless(image::wide_support(context, format), format, &alias.uses)
        })
    }
}

impl DescriptorSets {
    pub fn new(resources: PassResources, pass: &Pass, layout: &PipelineLayout) -> Result<Self> {
        let context = resources.context;
        let bound = bound(resources, pass)?;
        let layouts: Vec<_> = layout.sets.iter().map(|set| set.raw).collect();
        if layouts.is_empty() {
            return Ok(Self::default());
        }
        check_counts(context, &bound)?;
        check_filtering(resources, &bound)?;
        let size = |one: &PassBinding| vk::DescriptorPoolSize {
            ty: descriptor_type(one.kind),
            descriptor_count: one.elements.len() as u32,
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
        let general = in_general_layout(&bound);
        for one in &bound {
            for (element, binding) in (0..).zip(&one.elements) {
                let Resource { name, shape, .. } = resources.plan.resource(binding.view.resource);
                let layout = match shape.image() {
                    _ if one.kind == Kind::StorageImage || general.contains(&binding.view.resource) => {
                        ImageLayout::GENERAL
                    }
                    Some(image) if image.format.is_depth() && image.usage.attachment => {
                        ImageLayout::DEPTH_STENCIL_READ_ONLY_OPTIMAL
                    }
                    _ => ImageLayout::SHADER_READ_ONLY_OPTIMAL,
                };
                sets.write(resources, one, element, layout, &bound)
                    .map_err(|error| error.about(format!("`{name}` at {}", binding.slot)))?;
            }
        }
        Ok(sets)
    }

    /// Points one descriptor at its resource. `layout` is for an image.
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
                "it is declared as read, but the kernel does not mark it read-only".into(),
            ));
        }
        let mut buffer_info = [vk::DescriptorBufferInfo::default()];
        let mut texels = [vk::BufferView::null()];
        let mut image_info = [vk::DescriptorImageInfo::default().image_layout(layout)];
        if let Some(DeviceObject::Sampler(sampler)) = binding.sampler.map(|id| resources.object(id)) {
            image_info[0].sampler = sampler.suiting(&bound.sampled(element, all))?;
        }
        match (kind, resources.object(view.resource), descriptor.image) {
            (Kind::StorageBuffer | Kind::UniformBuffer, DeviceObject::Buffer(buffer), _) => {
                buffer_info[0] = buffer_range(context, descriptor, buffer, view)?;
                self.uniforms.extend((kind == Kind::UniformBuffer).then(|| view.clone()));
            }
            (Kind::UniformTexelBuffer | Kind::StorageTexelBuffer, DeviceObject::Buffer(buffer), _) => {
                texels[0] = self.buffer_views.push_mut(texel_view(context, kind, buffer, binding)?).raw;
            }
            (
                Kind::SampledImage | Kind::StorageImage | Kind::CombinedImageSampler,
                DeviceObject::Image(image),
                Some(declared),
            ) => {
                if kind == Kind::StorageImage {
                    bound.check_format(context, image.shape.format)?;
                }
                image_info[0].image_view =
                    self.image_views.push_mut(image.view(context, view, view_type(declared))?).raw;
                self.layouts.push((view.clone(), layout));
            }
            (Kind::Sampler, DeviceObject::Sampler(sampler), _) => {
                image_info[0].sampler = sampler.suiting(&bound.sampled(element, all))?;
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

/// Every binding that some stage uses.
fn bound<'a>(resources: PassResources<'a>, pass: &'a Pass) -> Result<Vec<PassBinding<'a>>> {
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
            known.descriptor =
                if known.descriptor.kind == Kind::Sampler { descriptor } else { known.descriptor };
            known.elements = std::cmp::max_by_key(std::mem::take(&mut known.elements), elements, Vec::len);
        }
    }
    Ok(all.into_values().collect())
}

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

/// The images that a pass both samples and stores to in one part, which only the general layout allows.
fn in_general_layout(bound: &[PassBinding]) -> Vec<crate::plan::ResourceId> {
    let views = |is_storage: bool| {
        let images = bound.iter().filter(move |one| {
            one.descriptor.image.is_some() && (one.kind == Kind::StorageImage) == is_storage
        });
        images.flat_map(|one| &one.elements).map(|binding| &binding.view)
    };
    views(true)
        .filter(|stored| views(false).any(|sampled| sampled.overlaps(stored)))
        .map(|view| view.resource)
        .collect()
}

fn check_counts(context: &Context, bound: &[PassBinding]) -> Result<()> {
    let limits = &context.physical.limits;
    let sampled = [Kind::SampledImage, Kind::CombinedImageSampler, Kind::UniformTexelBuffer];
    let classes: [(&str, &[Kind], u32); 5] = [
        ("samplers", &[Kind::Sampler, Kind::CombinedImageSampler], limits.max_per_stage_descriptor_samplers),
        ("sampled images", &sampled, limits.max_per_stage_descriptor_sampled_images),
        (
            "storage images",
            &[Kind::StorageImage, Kind::StorageTexelBuffer],
            limits.max_per_stage_descriptor_storage_images,
        ),
        ("uniform buffers", &[Kind::UniformBuffer], limits.max_per_stage_descriptor_uniform_buffers),
        ("storage buffers", &[Kind::StorageBuffer], limits.max_per_stage_descriptor_storage_buffers),
    ];
    super::check_needs(classes.map(|(what, kinds, most)| {
        let counts = bound
            .iter()
            .filter(|one| kinds.contains(&one.kind))
            .map(|one| one.elements.len() as u64);
        (what, counts.sum(), most)
    }))
}

/// Only the shader knows which image a lone sampler is for, so it is refused if it suits none.
fn check_filtering(resources: PassResources, bound: &[PassBinding]) -> Result<()> {
    let shape = |id| resources.plan.resource(id).shape;
    let sampled = bound
        .iter()
        .filter(|one| one.kind == Kind::SampledImage)
        .flat_map(|one| &one.elements);
    for binding in bound.iter().flat_map(|one| &one.elements) {
        let ResourceShape::Sampler(sampler) = shape(binding.sampler.unwrap_or(binding.view.resource)) else {
            continue;
        };
        let images = if binding.sampler.is_some() { vec![binding] } else { sampled.clone().collect() };
        let formats = images.iter().filter_map(|one| Some(shape(one.view.resource).image()?.format));
        formats
            .map(|format| super::sampler::check_filtering(resources.context, sampler, format))
            .reduce(Result::or)
            .transpose()?;
    }
    Ok(())
}

fn buffer_range(
    context: &Context,
    descriptor: &Descriptor,
    buffer: &DeviceBuffer,
    view: &ResourceView,
) -> Result<vk::DescriptorBufferInfo> {
    let limits = &context.physical.limits;
    let (alignment, most) = match descriptor.kind {
        Kind::UniformBuffer => (limits.min_uniform_buffer_offset_alignment, limits.max_uniform_buffer_range),
        _ => (limits.min_storage_buffer_offset_alignment, limits.max_storage_buffer_range),
    };
    let range = view.length().min(most.into());
    let least = descriptor.block.as_ref().map_or(0, |block| block.min_bytes);
    if range < least {
        return Err(Error::Input(format!("it gives {range} bytes, but its declared type takes {least}")));
    }
    Ok(vk::DescriptorBufferInfo { buffer: buffer.handle.raw, offset: aligned(view, alignment)?, range })
}

fn texel_view(
    context: &Arc<Context>,
    kind: Kind,
    buffer: &DeviceBuffer,
    binding: &Binding,
) -> Result<Owned<vk::BufferView>> {
    let format = binding.texels.unwrap_or_default();
    let limits = &context.physical.limits;
    let feature = match kind {
        Kind::UniformTexelBuffer => vk::FormatFeatureFlags::UNIFORM_TEXEL_BUFFER,
        _ => vk::FormatFeatureFlags::STORAGE_TEXEL_BUFFER,
    };
    if !image::support(context, format).buffer_features.contains(feature) {
        return Err(lacking(&format!("such a texel buffer of {format}")));
    }
    let texels = binding.view.length() / format.texel_bytes;
    super::check_needs([("texels in a buffer", texels, limits.max_texel_buffer_elements)])?;
    let info = vk::BufferViewCreateInfo::default()
        .buffer(buffer.handle.raw)
        .format(image::number(format))
        .offset(aligned(&binding.view, limits.min_texel_buffer_offset_alignment)?)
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

/// Where a view starts, if the device can bind it there.
fn aligned(view: &ResourceView, alignment: u64) -> Result<u64> {
    match view.span.start {
        start if start.is_multiple_of(alignment) => Ok(start),
        start => Err(Error::Unsupported(format!(
            "it starts at byte {start}, but this device binds only at multiples of {alignment}"
        ))),
    }
}

fn view_type(declared: ImageType) -> vk::ImageViewType {
    use vk::ImageViewType as Type;
    let [single, arrayed] = match declared.dimension {
        Dim::Dim1D => [Type::TYPE_1D, Type::TYPE_1D_ARRAY],
        Dim::Dim3D => [Type::TYPE_3D; 2],
        Dim::DimCube => [Type::CUBE, Type::CUBE_ARRAY],
        _ => [Type::TYPE_2D, Type::TYPE_2D_ARRAY],
    };
    if declared.arrayed { arrayed } else { single }
}
