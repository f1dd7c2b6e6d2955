//! Checks that each bound buffer, image and sampler suits the type that the shader declares for it.

use spirv::Dim;

use super::PassAssembler;
use crate::Result;
use crate::data::BenchArray;
use crate::plan::reflection::{Descriptor, DescriptorKind, ImageType};
use crate::plan::{Binding, ResourceShape, ResourceView, TexelFormat};

const CUBE_FACES: usize = 6;

impl PassAssembler<'_, '_, '_> {
    /// Refuses a view of `array` that does not suit a descriptor, and adds to an image the usage that the descriptor
    /// needs. For a texel buffer, this returns the format to read it in.
    pub fn check_view(
        &mut self,
        descriptor: &Descriptor,
        view: &ResourceView,
        array: &BenchArray,
        sampler: Option<&str>,
    ) -> Result<Option<TexelFormat>> {
        let name = &array.name;
        let bytes = view.length();
        if let Some(block) = &descriptor.block
            && block.min_bytes > bytes
        {
            let needed = block.min_bytes;
            let part = if bytes < array.shape.bytes() { "that part of " } else { "" };
            let problem = format!(
                "is declared as {needed} bytes, but {part}`{name}` has only {bytes}; raise its `count`"
            );
            return Err(self.binding_misfit(descriptor, &problem));
        }
        if descriptor.kind == DescriptorKind::UniformBuffer {
            self.check_uniform_size(descriptor, bytes)?;
        }

        let Some(declared) = descriptor.image else { return Ok(None) };
        let format = self.checked_format(descriptor, declared, array)?;
        if declared.dimension == Dim::DimBuffer {
            return Ok(Some(format));
        }

        let samplers = &self.scope.file.schema.samplers;
        let lacks_compare = sampler.is_some_and(|name| samplers[name].compare.is_none());
        let is_shadow_sampler = descriptor.kind == DescriptorKind::CombinedImageSampler && declared.is_depth;
        if is_shadow_sampler && (lacks_compare || !format.is_depth()) {
            let problem = "is a shadow sampler; give its image a depth format, and its sampler a `compare`";
            return Err(self.binding_error(descriptor, problem));
        }

        let usage = &mut self.store.image(view).usage;
        usage.storage |= descriptor.kind == DescriptorKind::StorageImage;
        usage.sampled |= descriptor.kind != DescriptorKind::StorageImage;
        usage.cube |= declared.dimension == Dim::DimCube;
        self.check_image_shape(descriptor, declared, view, name)?;
        Ok(None)
    }

    /// The format of an image or texel buffer, checked against the shader's format qualifier and sampled type.
    fn checked_format(
        &self,
        descriptor: &Descriptor,
        declared: ImageType,
        array: &BenchArray,
    ) -> Result<TexelFormat> {
        let name = &array.name;
        let qualifier = TexelFormat::from_qualifier(declared.format);
        // A buffer with no `format` takes the shader's, or else has one channel of its own type.
        let one_channel = TexelFormat::plain(array.element.numeric(), array.element.bits(), 1);
        let format = array.format.or(qualifier).or(one_channel).unwrap_or_default();

        let is_storage =
            matches!(descriptor.kind, DescriptorKind::StorageImage | DescriptorKind::StorageTexelBuffer);
        if is_storage && format.is_compressed() {
            let problem =
                format!("is a storage image, but `{name}` is {format}; give it an uncompressed `format`");
            return Err(self.binding_error(descriptor, &problem));
        }
        if let Some(wanted) = qualifier
            && is_storage
            && wanted != format
        {
            let spirv_name = format!("{:?}", declared.format).to_lowercase();
            let problem = format!("is declared as {spirv_name}, but `{name}` is {format}");
            return Err(
                self.binding_error(descriptor, &format!("{problem}; give it `format = \"{wanted}\"`"))
            );
        }
        if !format.numeric.suits(declared.scalar) {
            let problem = format!("has texels of {}, but `{name}` is {format}", declared.scalar);
            return Err(
                self.binding_error(descriptor, &format!("{problem}; give it a `format` of that kind"))
            );
        }
        Ok(format)
    }

    /// Refuses an image whose samples, dimensions or layers differ from those of the declared type.
    fn check_image_shape(
        &mut self,
        descriptor: &Descriptor,
        declared: ImageType,
        view: &ResourceView,
        name: &str,
    ) -> Result<()> {
        let image = *self.store.image(view);
        let sides = image.size_text();
        let layers = view.layers.len();
        let is_cube = declared.dimension == Dim::DimCube;
        let unarrayed_layers = if is_cube { CUBE_FACES } else { 1 };
        let dimensions = match declared.dimension {
            Dim::Dim1D => 1,
            Dim::Dim3D => 3,
            _ => 2,
        };

        let problem = if declared.multisampled && descriptor.kind == DescriptorKind::StorageImage {
            "is a storage image of several samples, which cannot be timed; use `vkarms stats` for it".into()
        } else if declared.multisampled && image.samples == 1 {
            format!("has several samples, but `{name}` has one; give it `samples`")
        } else if !declared.multisampled && image.samples > 1 {
            format!(
                "has one sample, but `{name}` has {}; bind an image that it is resolved to",
                image.samples
            )
        } else if dimensions != image.dimensions {
            format!("has {dimensions} dimensions, but `{name}` is {sides}; give its `size` as many numbers")
        } else if is_cube && (image.size[0] != image.size[1] || !layers.is_multiple_of(CUBE_FACES)) {
            format!(
                "is a cube, but `{name}` is {sides} with {layers} layer(s); make it square, with `layers = 6`"
            )
        } else if !declared.arrayed && layers > unarrayed_layers {
            format!(
                "is not layered, but `{name}` has {layers} layers; bind \"{name}[:, 0:{unarrayed_layers}]\""
            )
        } else {
            return Ok(());
        };
        Err(self.binding_error(descriptor, &problem))
    }

    /// Checks that the pass binds a comparison sampler and a depth image if its shaders sample with a depth
    /// comparison, and no comparison sampler otherwise.
    ///
    /// Only a shader's code says which image goes with which sampler, so the pass is refused only if no pair would do.
    pub fn check_depth_comparison(&self, bindings: &[Binding]) -> Result<()> {
        let mut has_comparison_sampler = false;
        let mut has_depth_image = false;
        let ids = bindings
            .iter()
            .flat_map(|binding| [binding.sampler, Some(binding.view.resource)]);
        for id in ids.flatten() {
            match self.store.plan.resource(id).shape {
                ResourceShape::Sampler(sampler) => has_comparison_sampler |= sampler.compare.is_some(),
                ResourceShape::Image(image) => has_depth_image |= image.format.is_depth(),
                ResourceShape::Buffer { .. } => {}
            }
        }

        let compares = self.stages.iter().any(|stage| stage.reflection.compares_depth);
        let problem = if compares && !(has_comparison_sampler && has_depth_image) {
            "compares as it samples; give its image a depth format, and its sampler a `compare`"
        } else if !compares && has_comparison_sampler {
            "compares nothing as it samples; give it a sampler without `compare`"
        } else {
            return Ok(());
        };
        Err(self
            .scope
            .error(self.pass.bind_place(), format!("{} {problem}", self.pass.shader)))
    }

    /// Refuses a uniform buffer that is larger than the device allows.
    pub fn check_uniform_size(&self, descriptor: &Descriptor, bytes: u64) -> Result<()> {
        let most = self.store.limits().uniform_bytes;
        if bytes > most {
            let problem = format!("would be a uniform of {bytes} bytes, but this device allows {most}");
            return Err(self.binding_misfit(descriptor, &format!("{problem}; bind a part of a buffer")));
        }
        Ok(())
    }
}
