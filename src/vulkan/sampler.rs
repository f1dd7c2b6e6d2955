//! Samplers, and what the device lets them do.

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags};

use super::context::{Context, Owned};
use super::image::require;
use super::lacking;
use crate::plan::reflection::{ImageType, Scalar};
use crate::plan::{Coordinates, Filter, Reduction, ResourceView, Sampler, TexelFormat, Wrap};
use crate::{Error, Result};

/// One sampler of a plan. It may take two Vulkan samplers, because a border colour must be an integer or a float,
/// as the sampled image's texels are.
pub struct DeviceSampler {
    wanted: Sampler,
    for_floats: Owned<vk::Sampler>,
    /// Present only if the sampler has a border.
    for_integers: Option<Owned<vk::Sampler>>,
}

impl DeviceSampler {
    pub fn new(context: &Arc<Context>, what: &str, wanted: Sampler) -> Result<Self> {
        let for_floats = create(context, what, wanted, false)?;
        let for_integers = wanted.border().map(|_| create(context, what, wanted, true)).transpose()?;
        Ok(Self { wanted, for_floats, for_integers })
    }

    /// The Vulkan sampler that suits all the `images` that a shader samples with this one.
    pub fn handle_for(&self, images: &[(ImageType, &ResourceView)]) -> Result<vk::Sampler> {
        if self.wanted.coordinates == Coordinates::Texels && !images.iter().all(can_count_texels) {
            return Err(Error::Input(
                "coordinates in texels are for one level and layer of a 1D or 2D image; bind such a part"
                    .into(),
            ));
        }
        let floats = images
            .iter()
            .filter(|(image, _)| matches!(image.scalar, Scalar::Float(_)))
            .count();
        match &self.for_integers {
            Some(for_integers) if floats == 0 => Ok(for_integers.raw),
            Some(_) if floats < images.len() && self.wanted.border() != Some(Wrap::Border) => {
                Err(Error::Unsupported(
                    "one opaque border cannot suit both integer and float images; give each kind a binding"
                        .into(),
                ))
            }
            _ => Ok(self.for_floats.raw),
        }
    }
}

/// Whether Vulkan allows unnormalised coordinates for an image view.
fn can_count_texels((image, view): &(ImageType, &ResourceView)) -> bool {
    let is_flat = matches!(image.dimension, spirv::Dim::Dim1D | spirv::Dim::Dim2D) && !image.arrayed;
    is_flat && view.mips().len() == 1
}

/// Refuses a sampler with settings that the device lacks.
fn check_settings(context: &Context, wanted: Sampler) -> Result<()> {
    let features = &context.features;
    let limits = &context.physical.limits;
    let has_anisotropy = features.core().sampler_anisotropy == vk::TRUE;
    let max_anisotropy = if has_anisotropy { limits.max_sampler_anisotropy } else { 1.0 };
    let max_bias = if features.has_portable("samplerMipLodBias") { limits.max_sampler_lod_bias } else { 0.0 };
    if f32::from(wanted.anisotropy) > max_anisotropy {
        return Err(lacking(&format!("an anisotropy of {}", wanted.anisotropy)));
    }
    if wanted.lod_bias.abs() > max_bias {
        return Err(lacking(&format!("a `lod_bias` of {}", wanted.lod_bias)));
    }
    if wanted.reduction != Reduction::Average && !features.has("VK_EXT_sampler_filter_minmax") {
        return Err(lacking("min and max reduction"));
    }
    if wanted.address.0.contains(&Wrap::MirrorOnce) && !features.has("VK_KHR_sampler_mirror_clamp_to_edge") {
        return Err(lacking("the address mode `mirror-once`"));
    }
    Ok(())
}

/// Creates a Vulkan sampler, if the device supports its settings. `for_integers` chooses the type of its border.
fn create(
    context: &Arc<Context>,
    what: &str,
    wanted: Sampler,
    for_integers: bool,
) -> Result<Owned<vk::Sampler>> {
    check_settings(context, wanted).map_err(|error| error.about(what))?;
    let [along_u, along_v, along_w] = wanted.address.0.map(|mode| match mode {
        Wrap::Clamp => vk::SamplerAddressMode::CLAMP_TO_EDGE,
        Wrap::Repeat => vk::SamplerAddressMode::REPEAT,
        Wrap::Mirror => vk::SamplerAddressMode::MIRRORED_REPEAT,
        Wrap::MirrorOnce => vk::SamplerAddressMode::MIRROR_CLAMP_TO_EDGE,
        Wrap::Border | Wrap::WhiteBorder | Wrap::BlackBorder => vk::SamplerAddressMode::CLAMP_TO_BORDER,
    });
    let border = match (wanted.border(), for_integers) {
        (Some(Wrap::WhiteBorder), true) => vk::BorderColor::INT_OPAQUE_WHITE,
        (Some(Wrap::WhiteBorder), false) => vk::BorderColor::FLOAT_OPAQUE_WHITE,
        (Some(Wrap::BlackBorder), true) => vk::BorderColor::INT_OPAQUE_BLACK,
        (Some(Wrap::BlackBorder), false) => vk::BorderColor::FLOAT_OPAQUE_BLACK,
        (_, true) => vk::BorderColor::INT_TRANSPARENT_BLACK,
        (_, false) => vk::BorderColor::FLOAT_TRANSPARENT_BLACK,
    };

    // The plan's enumerations have the same numbers as Vulkan's.
    let counts_texels = wanted.coordinates == Coordinates::Texels;
    let max_lod = wanted.max_lod.unwrap_or(vk::LOD_CLAMP_NONE.max(wanted.min_lod));
    let mut reduction = vk::SamplerReductionModeCreateInfo::default()
        .reduction_mode(vk::SamplerReductionMode::from_raw(wanted.reduction as i32));
    let mut info = vk::SamplerCreateInfo::default()
        .mag_filter(vk::Filter::from_raw(wanted.filter as i32))
        .min_filter(vk::Filter::from_raw(wanted.minifying_filter() as i32))
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(wanted.mip_filter as i32))
        .unnormalized_coordinates(counts_texels)
        .mip_lod_bias(wanted.lod_bias)
        .min_lod(wanted.min_lod)
        .max_lod(if counts_texels { 0.0 } else { max_lod })
        .address_mode_u(along_u)
        .address_mode_v(along_v)
        .address_mode_w(along_w)
        .border_color(border)
        .anisotropy_enable(wanted.anisotropy > 1)
        .max_anisotropy(wanted.anisotropy.into())
        .compare_enable(wanted.compare.is_some())
        .compare_op(vk::CompareOp::from_raw(wanted.compare.unwrap_or_default() as i32));
    if wanted.reduction != Reduction::Average {
        info = info.push_next(&mut reduction);
    }

    // SAFETY: the optional features that it uses were just checked, and it is new.
    unsafe { context.own(what, context.device.create_sampler(&info, None), ash::Device::destroy_sampler) }
}

/// Refuses a sampler that would filter a format in a way that the device cannot.
pub fn check_filtering(context: &Context, sampler: Sampler, format: TexelFormat) -> Result<()> {
    if !sampler.filters().contains(&Filter::Linear) || sampler.compare.is_some() {
        Ok(())
    } else if sampler.reduction == Reduction::Average {
        require(context, format, FormatFeatureFlags::SAMPLED_IMAGE_FILTER_LINEAR, "filter")
    } else {
        require(
            context,
            format,
            FormatFeatureFlags::SAMPLED_IMAGE_FILTER_MINMAX,
            "take the least or greatest of",
        )
    }
}
