//! Samplers, and what the device lets them do.

use std::sync::Arc;

use ash::vk::{self, FormatFeatureFlags as Feature};

use super::context::{Context, Owned};
use super::image::require;
use super::lacking;
use crate::Result;
use crate::plan::{Filter, Format, Reduction, Sampler, Wrap};

pub fn create(context: &Arc<Context>, what: &str, wanted: Sampler) -> Result<Owned<vk::Sampler>> {
    let most = if context.features.core().sampler_anisotropy == vk::TRUE {
        context.physical.limits.max_sampler_anisotropy
    } else {
        1.0
    };
    if f32::from(wanted.anisotropy) > most {
        return Err(lacking(&format!("an anisotropy of {}", wanted.anisotropy)).about(what));
    } else if wanted.reduction != Reduction::Average && !context.features.has("VK_EXT_sampler_filter_minmax")
    {
        return Err(lacking("min and max reduction").about(what));
    }
    let (address, border) = match wanted.address {
        Wrap::Clamp => (vk::SamplerAddressMode::CLAMP_TO_EDGE, Default::default()),
        Wrap::Repeat => (vk::SamplerAddressMode::REPEAT, Default::default()),
        Wrap::Mirror => (vk::SamplerAddressMode::MIRRORED_REPEAT, Default::default()),
        Wrap::Border => (vk::SamplerAddressMode::CLAMP_TO_BORDER, vk::BorderColor::FLOAT_TRANSPARENT_BLACK),
        Wrap::WhiteBorder => (vk::SamplerAddressMode::CLAMP_TO_BORDER, vk::BorderColor::FLOAT_OPAQUE_WHITE),
    };
    let filter = vk::Filter::from_raw(wanted.filter as i32);
    let mut reduction = vk::SamplerReductionModeCreateInfo::default()
        .reduction_mode(vk::SamplerReductionMode::from_raw(wanted.reduction as i32));
    let mut info = vk::SamplerCreateInfo::default()
        .mag_filter(filter)
        .min_filter(filter)
        .mipmap_mode(vk::SamplerMipmapMode::from_raw(wanted.mip_filter as i32))
        .max_lod(vk::LOD_CLAMP_NONE)
        .address_mode_u(address)
        .address_mode_v(address)
        .address_mode_w(address)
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
pub fn check_filtering(context: &Context, sampler: Sampler, format: Format) -> Result<()> {
    if ![sampler.filter, sampler.mip_filter].contains(&Filter::Linear) || sampler.compare.is_some() {
        Ok(())
    } else if sampler.reduction == Reduction::Average {
        require(context, format, Feature::SAMPLED_IMAGE_FILTER_LINEAR, "filter")
    } else {
        require(context, format, Feature::SAMPLED_IMAGE_FILTER_MINMAX, "take the least or greatest of")
    }
}
