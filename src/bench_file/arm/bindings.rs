//! Turns what a pass binds into the plan's bindings, one for each descriptor.

use super::PassAssembler;
use super::slots::{self, ResolvedBinding, declaring_file, descriptor_label};
use super::store::DataKind;
use crate::bench_file::resource_ref::ResourceRef;
use crate::plan::reflection::{BlockLayout, Descriptor, DescriptorKind};
use crate::plan::{Access, Binding, BindingSlot, ResourceView, TexelFormat};
use crate::{Error, Result};

/// The longest array of descriptors that is filled.
const ARRAY_LIMIT: u32 = 1 << 16;

impl PassAssembler<'_, '_, '_> {
    /// The bindings of every descriptor that the pass's shaders use, in order of set, binding and array element.
    pub fn bindings(&mut self) -> Result<Vec<Binding>> {
        let mut bindings = Vec::new();
        for resolved in slots::resolve(self.scope, self.pass, self.stages)? {
            bindings.extend(self.array_elements(&resolved)?);
        }
        Ok(bindings)
    }

    /// What messages call a descriptor, with the file that declares it.
    fn describe(&self, descriptor: &Descriptor) -> String {
        format!("{} of {}", descriptor_label(descriptor), declaring_file(self.pass, self.stages, descriptor))
    }

    /// An error for a mistake in what is bound to a descriptor. `problem` follows the descriptor's name.
    pub fn binding_error(&self, descriptor: &Descriptor, problem: &str) -> Error {
        self.scope
            .error(self.pass.bind_place(), format!("{} {problem}", self.describe(descriptor)))
    }

    /// Like [`Self::binding_error`], for a problem that other values of the parameters might not have.
    pub fn binding_misfit(&self, descriptor: &Descriptor, problem: &str) -> Error {
        self.scope
            .misfit(self.pass.bind_place(), format!("{} {problem}", self.describe(descriptor)))
    }

    /// A binding for each element of the array of descriptors at one slot, where a plain descriptor is an array of
    /// one. The last resource that the file gives fills the rest of the array.
    fn array_elements(&mut self, resolved: &ResolvedBinding) -> Result<Vec<Binding>> {
        let ResolvedBinding { descriptors, resources } = resolved;
        let first = descriptors[0];
        let Some(kind) = descriptors.iter().try_fold(first.kind, |kind, other| kind.common(other.kind))
        else {
            let problem =
                "shares its binding with a variable of another type; give one of them another number";
            return Err(self.binding_error(first, problem));
        };
        let declared_length = descriptors.iter().filter_map(|descriptor| descriptor.count).max();

        let mut elements = Vec::new();
        for resource in resources {
            let binding = self.bind_resource(descriptors, kind, resource)?;
            if kind != DescriptorKind::StorageImage {
                elements.push(binding);
                continue;
            }
            // A storage image has one mip level, so a lone image spreads its levels over the array.
            let most_levels = if resources.len() == 1 { declared_length.unwrap_or(u32::MAX) } else { 1 };
            for mip in binding.view.span.clone().take(most_levels as usize) {
                let view = ResourceView { span: mip..mip + 1, ..binding.view.clone() };
                elements.push(Binding { view, ..binding.clone() });
            }
        }

        let length = declared_length.unwrap_or(elements.len() as u32);
        if elements.len() > length as usize {
            let problem = format!("has room for {length}, not {}; give it fewer", elements.len());
            return Err(self.binding_error(first, &problem));
        }
        if length > ARRAY_LIMIT {
            return Err(
                self.binding_error(first, &format!("has over {ARRAY_LIMIT} descriptors; make it shorter"))
            );
        }
        let is_runtime_array = descriptors.iter().any(|descriptor| descriptor.count.is_none());
        if is_runtime_array {
            self.recipe.state.lengths.push(([first.set, first.binding], length));
        }
        elements.resize(length as usize, elements[elements.len() - 1].clone());

        // An array may have elements that only later passes write, so one initialised element is enough.
        let is_initialised = |element: &Binding| !self.store.is_uninitialised(&element.view);
        if elements[0].access == Access::Read && !elements.iter().any(is_initialised) {
            self.check_initialised(self.pass.bind_place(), &elements[0].view, &self.describe(first))?;
        }
        Ok(elements)
    }

    /// Binds one resource to the `descriptors` that share a slot, whose common kind is `kind`.
    fn bind_resource(
        &mut self,
        descriptors: &[&Descriptor],
        kind: DescriptorKind,
        resource: &ResourceRef,
    ) -> Result<Binding> {
        let schema = &self.scope.file.schema;
        let first = descriptors[0];
        let name = resource.name;
        let is_writable = descriptors.iter().any(|descriptor| descriptor.writable);
        let is_uniform_block =
            schema.uniforms.contains_key(name) && resource.slices.is_empty() && !is_writable;
        self.check_resource_kind(first, kind, resource, is_uniform_block)?;

        let sampler = resource.sampler.map(|name| self.store.sampler(name));
        let (view, texels) = if kind == DescriptorKind::Sampler {
            let id = self.store.sampler(name);
            (self.store.plan.whole_view(id), None)
        } else if is_uniform_block {
            (self.uniform_block_view(descriptors, name)?, None)
        } else {
            self.data_view(descriptors, resource)?
        };

        let slot = BindingSlot::Number { set: first.set, binding: first.binding };
        let access = if is_writable { Access::Write } else { Access::Read };
        Ok(Binding { slot, view, sampler, texels, access })
    }

    /// Refuses a resource from the wrong table for this kind of descriptor.
    fn check_resource_kind(
        &self,
        descriptor: &Descriptor,
        kind: DescriptorKind,
        resource: &ResourceRef,
        is_uniform_block: bool,
    ) -> Result<()> {
        let schema = &self.scope.file.schema;
        let name = resource.name;
        let is_buffer = schema.buffers.contains_key(name);
        let is_image = schema.images.contains_key(name);
        let is_sampler = schema.samplers.contains_key(name) && resource.slices.is_empty();
        let has_sampler = resource.sampler.is_some_and(|name| schema.samplers.contains_key(name));

        let (fits, needed) = match kind {
            DescriptorKind::CombinedImageSampler => (is_image && has_sampler, "\"IMAGE + SAMPLER\""),
            _ if resource.sampler.is_some() => (false, "one name, without `+`"),
            DescriptorKind::StorageBuffer => (is_buffer || is_uniform_block, "one of [buffers]"),
            DescriptorKind::UniformBuffer => (is_buffer || is_uniform_block, "one of [uniforms]"),
            DescriptorKind::UniformTexelBuffer | DescriptorKind::StorageTexelBuffer => {
                (is_buffer, "one of [buffers]")
            }
            DescriptorKind::SampledImage | DescriptorKind::StorageImage => (is_image, "one of [images]"),
            DescriptorKind::Sampler => (is_sampler, "one of [samplers]"),
            DescriptorKind::InputAttachment | DescriptorKind::AccelerationStructure => {
                (false, "`vkarms stats`, since such a binding cannot be timed")
            }
        };
        if !fits {
            return Err(self.binding_error(descriptor, &format!("cannot take `{name}`; use {needed}")));
        }
        Ok(())
    }

    /// Adds the entry `name` of `[uniforms]` to the plan, laid out as these descriptors declare it.
    fn uniform_block_view(&mut self, descriptors: &[&Descriptor], name: &str) -> Result<ResourceView> {
        let first = descriptors[0];
        let layouts: Vec<&BlockLayout> =
            descriptors.iter().filter_map(|descriptor| descriptor.block.as_ref()).collect();
        let bytes = layouts.iter().map(|layout| layout.min_bytes).max().unwrap_or(0);
        self.check_uniform_size(first, bytes)?;

        let label =
            format!("{} in {}", descriptor_label(first), declaring_file(self.pass, self.stages, first));
        self.add_uniform_block(name, &layouts, &label)
    }

    /// The view of a buffer or image, checked against each descriptor, and for a texel buffer its format.
    fn data_view(
        &mut self,
        descriptors: &[&Descriptor],
        resource: &ResourceRef,
    ) -> Result<(ResourceView, Option<TexelFormat>)> {
        let is_image = self.scope.file.schema.images.contains_key(resource.name);
        let kind = if is_image { DataKind::Image } else { DataKind::Buffer };
        let (mut view, array) = self.store.view(self.scope, self.pass.bind_place(), resource, kind)?;

        if descriptors[0].block.is_some() && view.span.end == array.element.bytes(array.count) as u64 {
            let padded_bytes = array.shape.bytes() - view.span.start;
            view.span.end = view.span.start + bound_bytes(descriptors, view.length(), padded_bytes);
        }

        let mut texels = None;
        for descriptor in descriptors {
            texels = self.check_view(descriptor, &view, &array, resource.sampler)?;
        }
        Ok((view, texels))
    }
}

/// How many bytes to bind of a view that reaches the end of a buffer. The view has `bytes` of data, or `padded_bytes`
/// with the padding of its last word.
///
/// Three bytes that are read as `uint[]` need the padding, to make one element. Three `float16_t` must not get it,
/// or their array's length would be 4. Where aliases disagree, those that query the array's length decide.
fn bound_bytes(aliases: &[&Descriptor], bytes: u64, padded_bytes: u64) -> u64 {
    let in_whole_elements = |descriptor: &&Descriptor| {
        let runtime_array = descriptor.block.as_ref().and_then(|block| block.tail);
        match runtime_array {
            Some([offset, stride]) if stride > 0 && offset < bytes => {
                padded_bytes.min(offset + (bytes - offset).next_multiple_of(stride))
            }
            _ => padded_bytes,
        }
    };
    let for_length_queries = aliases
        .iter()
        .filter(|alias| alias.uses.queries_length)
        .map(in_whole_elements)
        .min();
    let for_any_access = aliases.iter().map(in_whole_elements).max();
    for_length_queries.or(for_any_access).unwrap_or(padded_bytes)
}
