//! Holds what a pass binds against the types that its shaders declare.

use spirv::Dim;

use super::PassAssembler;
use super::slots::{self, ResolvedBinding, label, owner};
use crate::bench_file::reference::ResourceRef;
use crate::data::BenchArray;
use crate::plan::reflection::{Descriptor, DescriptorKind as Kind, ImageType};
use crate::plan::{Access, Binding, BindingSlot, ResourceShape, ResourceView, TexelFormat};
use crate::toml_file::file::SpannedValue;
use crate::{Error, Result};

/// The longest array of descriptors that is filled.
const ARRAY_LIMIT: u32 = 1 << 16;
const CUBE_FACES: usize = 6;

impl<'p> PassAssembler<'p, '_, '_> {
    pub fn bindings(&mut self) -> Result<Vec<Binding>> {
        let mut bindings = Vec::new();
        for bound in slots::of(self.scope, self.pass, self.stages)? {
            bindings.extend(self.elements(&bound)?);
        }
        Ok(bindings)
    }

    fn place(&self) -> &'p SpannedValue {
        self.pass.bind.as_ref().unwrap_or(&self.pass.shader)
    }

    fn about(&self, descriptor: &Descriptor, problem: &str) -> String {
        format!("{} of {} {problem}", label(descriptor), owner(self.pass, self.stages, descriptor))
    }

    fn refuse<T>(&self, descriptor: &Descriptor, problem: &str) -> Result<T> {
        Err(self.scope.error(self.place(), self.about(descriptor, problem)))
    }

    /// The same, where other values of the parameters might do.
    fn unfit(&self, descriptor: &Descriptor, problem: &str) -> Error {
        self.scope.unfit(self.place(), self.about(descriptor, problem))
    }

    /// One for each descriptor at a binding. The last that is given fills the rest of an array.
    fn elements(
        &mut self,
        ResolvedBinding { descriptors, references }: &ResolvedBinding,
    ) -> Result<Vec<Binding>> {
        let first = descriptors[0];
        let mut elements = Vec::new();
        let Some(kind) = descriptors.iter().try_fold(first.kind, |kind, other| kind.common(other.kind))
        else {
            return self.refuse(
                first,
                "shares its binding with a variable of another type; give one of them another number",
            );
        };
        let declared = descriptors.iter().filter_map(|descriptor| descriptor.count).max();
        for reference in references {
            let binding = self.binding(descriptors, kind, reference)?;
            // A storage image has one level, so a chain of them takes an array.
            let levels = if kind == Kind::StorageImage && references.len() == 1 {
                declared.unwrap_or(u32::MAX)
            } else {
                1
            };
            let level = |mip: u64| Binding {
                view: ResourceView { span: mip..mip + 1, ..binding.view.clone() },
                ..binding.clone()
            };
            match kind {
                Kind::StorageImage => {
                    elements.extend(binding.view.span.clone().take(levels as usize).map(level));
                }
                _ => elements.push(binding),
            }
        }
        let length = declared.unwrap_or(elements.len() as u32);
        if elements.len() > length as usize {
            return self
                .refuse(first, &format!("has room for {length}, not {}; give it fewer", elements.len()));
        } else if length > ARRAY_LIMIT {
            return self.refuse(first, &format!("has over {ARRAY_LIMIT} descriptors; make it shorter"));
        } else if descriptors.iter().any(|descriptor| descriptor.count.is_none()) {
            self.recipe.state.lengths.push(([first.set, first.binding], length));
        }
        elements.resize(length as usize, elements[elements.len() - 1].clone());
        // An array may have room for what later passes write.
        let read = elements
            .iter()
            .filter(|one| one.access == Access::Read)
            .min_by_key(|one| self.store.is_blank(&one.view));
        read.map_or(Ok(()), |one| {
            self.check_written(self.place(), &one.view, self.about(first, "").trim_end())
        })?;
        Ok(elements)
    }

    fn binding(
        &mut self,
        descriptors: &[&Descriptor],
        kind: Kind,
        reference: &ResourceRef,
    ) -> Result<Binding> {
        let schema = &self.scope.file.schema;
        let first = descriptors[0];
        let name = reference.name;
        let access = if descriptors.iter().any(|one| one.writable) { Access::Write } else { Access::Read };
        let is_buffer = schema.buffers.contains_key(name);
        let is_image = schema.images.contains_key(name);
        let is_whole = reference.slices.is_empty();
        let is_block = schema.uniforms.contains_key(name) && is_whole && access == Access::Read;
        let (fits, needs) = match kind {
            Kind::CombinedImageSampler => (
                is_image && reference.sampler.is_some_and(|name| schema.samplers.contains_key(name)),
                "\"IMAGE + SAMPLER\"",
            ),
            _ if reference.sampler.is_some() => (false, "one name, without `+`"),
            Kind::StorageBuffer => (is_buffer || is_block, "one of [buffers]"),
            Kind::UniformBuffer => (is_buffer || is_block, "one of [uniforms]"),
            Kind::UniformTexelBuffer | Kind::StorageTexelBuffer => (is_buffer, "one of [buffers]"),
            Kind::SampledImage | Kind::StorageImage => (is_image, "one of [images]"),
            Kind::Sampler => (schema.samplers.contains_key(name) && is_whole, "one of [samplers]"),
            Kind::InputAttachment | Kind::AccelerationStructure => {
                (false, "`vkarms stats`, since such a binding cannot be timed")
            }
        };
        if !fits {
            return self.refuse(first, &format!("cannot take `{name}`; use {needs}"));
        }
        let mut texels = None;
        let sampler = reference.sampler.map(|name| self.store.sampler(name));
        let view = if kind == Kind::Sampler {
            let id = self.store.sampler(name);
            self.store.plan.whole(id)
        } else if is_block {
            let blocks: Vec<_> =
                descriptors.iter().filter_map(|descriptor| descriptor.block.as_ref()).collect();
            self.check_uniform(first, blocks.iter().map(|block| block.min_bytes).max().unwrap_or(0))?;
            self.block(
                name,
                &blocks,
                &format!("{} in {}", label(first), owner(self.pass, self.stages, first)),
            )?
        } else {
            let (mut view, array) = self.store.view(self.scope, self.place(), reference, is_image)?;
            if first.block.is_some() && view.span.end == array.element.bytes(array.count) as u64 {
                let padded = array.shape.bytes() - view.span.start;
                view.span.end = view.span.start + bound_bytes(descriptors, view.length(), padded);
            }
            for descriptor in descriptors {
                texels = self.suit(descriptor, &view, &array, reference.sampler)?;
            }
            view
        };
        Ok(Binding {
            slot: BindingSlot::Number { set: first.set, binding: first.binding },
            view,
            sampler,
            texels,
            access,
        })
    }

    /// Refuses a view that does not suit one variable. Returns the format of a texel buffer.
    fn suit(
        &mut self,
        descriptor: &Descriptor,
        view: &ResourceView,
        array: &BenchArray,
        sampler: Option<&str>,
    ) -> Result<Option<TexelFormat>> {
        let name = &array.name;
        let bytes = view.length();
        if let Some(needed) = descriptor
            .block
            .as_ref()
            .map(|block| block.min_bytes)
            .filter(|&needed| needed > bytes)
        {
            let part = if bytes < array.shape.bytes() { "that part of " } else { "" };
            return Err(self.unfit(
                descriptor,
                &format!(
                    "is declared as {needed} bytes, but {part}`{name}` has only {bytes}; raise its `count`"
                ),
            ));
        }
        let Some(declared) = descriptor.image else {
            return if descriptor.kind == Kind::UniformBuffer {
                self.check_uniform(descriptor, bytes)
            } else {
                Ok(())
            }
            .map(|()| None);
        };
        let (numeric, bits) = array.element.kind();
        let qualifier = TexelFormat::declared(declared.format);
        let format = array
            .format
            .or(qualifier)
            .or(TexelFormat::plain(numeric, bits, 1))
            .unwrap_or_default();
        let is_storage = matches!(descriptor.kind, Kind::StorageImage | Kind::StorageTexelBuffer);
        if let Some(wanted) = qualifier.filter(|&wanted| is_storage && wanted != format) {
            let short = format!("{:?}", declared.format).to_lowercase();
            return self.refuse(
                descriptor,
                &format!("is declared as {short}, but `{name}` is {format}; give it `format = \"{wanted}\"`"),
            );
        } else if !format.numeric.suits(declared.scalar) {
            return self.refuse(
                descriptor,
                &format!(
                    "has texels of {}, but `{name}` is {format}; give it a `format` of that kind",
                    declared.scalar
                ),
            );
        } else if declared.dimension == Dim::DimBuffer {
            return Ok(Some(format));
        }
        let compares = sampler.map(|sampler| self.scope.file.schema.samplers[sampler].compare.is_some());
        if descriptor.kind == Kind::CombinedImageSampler
            && declared.is_depth
            && (compares == Some(false) || !format.is_depth())
        {
            return self.refuse(
                descriptor,
                "is a shadow sampler; give its image a depth format, and its sampler a `compare`",
            );
        }
        self.suit_image(descriptor, declared, view, name).map(|()| None)
    }

    fn suit_image(
        &mut self,
        descriptor: &Descriptor,
        declared: ImageType,
        view: &ResourceView,
        name: &str,
    ) -> Result<()> {
        let image = self.store.image(view);
        let layers = view.layers.len();
        let is_cube = declared.dimension == Dim::DimCube;
        image.usage.storage |= descriptor.kind == Kind::StorageImage;
        image.usage.sampled |= descriptor.kind != Kind::StorageImage;
        image.usage.cube |= is_cube;
        let dimensions = match declared.dimension {
            Dim::Dim1D => 1,
            Dim::Dim3D => 3,
            _ => 2,
        };
        let sides = image.sides();
        let each = if is_cube { CUBE_FACES } else { 1 };
        let problem = if declared.multisampled {
            "has several samples, which no image here has; use `vkarms stats` for it".into()
        } else if dimensions != image.dimensions {
            format!("has {dimensions} dimensions, but `{name}` is {sides}; give its `size` as many numbers")
        } else if is_cube && (image.size[0] != image.size[1] || !layers.is_multiple_of(CUBE_FACES)) {
            format!(
                "is a cube, but `{name}` is {sides} with {layers} layer(s); make it square, with `layers = 6`"
            )
        } else if !declared.arrayed && layers > each {
            format!("is not layered, but `{name}` has {layers} layers; bind \"{name}[:, 0:{each}]\"")
        } else {
            return Ok(());
        };
        self.refuse(descriptor, &problem)
    }

    /// Only a shader's code says which image goes with which sampler, so a pass is refused if no pair would do.
    pub fn check_comparisons(&self, bindings: &[Binding]) -> Result<()> {
        let ids = bindings
            .iter()
            .flat_map(|binding| binding.sampler.into_iter().chain([binding.view.resource]));
        let shapes = ids.map(|id| self.store.plan.resource(id).shape);
        let has_sampler = shapes
            .clone()
            .any(|shape| matches!(shape, ResourceShape::Sampler(sampler) if sampler.compare.is_some()));
        let has_depth = shapes.filter_map(ResourceShape::image).any(|image| image.format.is_depth());
        let problem = match self.stages.iter().any(|stage| stage.reflection.compares) {
            true if !has_sampler || !has_depth => {
                "compares as it samples; give its image a depth format, and its sampler a `compare`"
            }
            false if has_sampler => "compares nothing as it samples; give it a sampler without `compare`",
            _ => return Ok(()),
        };
        Err(self.scope.error(self.place(), format!("{} {problem}", self.pass.shader)))
    }

    fn check_uniform(&self, descriptor: &Descriptor, bytes: u64) -> Result<()> {
        let most = self.store.limits().uniform_bytes;
        if bytes <= most {
            return Ok(());
        }
        Err(self.unfit(
            descriptor,
            &format!(
                "would be a uniform of {bytes} bytes, but this device allows {most}; bind a part of a buffer"
            ),
        ))
    }
}

/// How much of a buffer to bind, whose `bytes` are `padded` to a whole word in memory.
///
/// Three bytes that are read as `uint[]` need the padding, to make one element. Three `float16_t` must not get it,
/// or their array's length would be 4.
fn bound_bytes(aliases: &[&Descriptor], bytes: u64, padded: u64) -> u64 {
    let whole_elements =
        |descriptor: &&Descriptor| match descriptor.block.as_ref().and_then(|block| block.tail) {
            Some([offset, stride]) if stride > 0 && offset < bytes => {
                padded.min(offset + (bytes - offset).next_multiple_of(stride))
            }
            _ => padded,
        };
    let measured = aliases.iter().filter(|alias| alias.uses.measures).map(whole_elements).min();
    measured.or(aliases.iter().map(whole_elements).max()).unwrap_or(padded)
}
