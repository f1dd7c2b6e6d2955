//! What a plan may say and WebGPU cannot.

use crate::plan::draw::{ColourTarget, RasterState};
use crate::plan::{
    Access, Binding, Coordinates, Draft, Filter, Init, KernelSource, Language, Numeric, Pass, PipelineRecipe,
    Reduction, ResourceId, ResourceShape, Sampler, Step, TexelFormat,
};
use crate::shader::{builtin, compile};

/// Why WebGPU can never run an arm, if it cannot.
pub fn exemption(draft: &Draft) -> Option<String> {
    let of_code = draft.pipelines.iter().flat_map(PipelineRecipe::stages).filter_map(code);
    let of_passes = draft
        .passes()
        .filter_map(|pass| Some(format!("{} {}", draft.pipeline(pass), use_of(draft, pass)?)));
    let of_resources = draft
        .entries()
        .filter_map(|(id, one)| Some(format!("`{}` {}", one.name, resource(draft, id)?)));
    of_code.chain(of_passes).chain(of_resources).next()
}

fn code(PipelineRecipe { kernel, subgroups, .. }: &PipelineRecipe) -> Option<String> {
    match kernel {
        _ if subgroups.size.is_some() => {
            Some(format!("{kernel} requires a subgroup size, which a WebGPU pipeline cannot"))
        }
        _ if subgroups.full == Some(true) => {
            Some(format!("{kernel} asks for full subgroups, which a WebGPU pipeline cannot"))
        }
        KernelSource::Builtin(name) => builtin::manifest(name).ok()?.exemption(name),
        KernelSource::File(source) if compile::language(source) == Some(Language::Wgsl) => None,
        KernelSource::File(_) => Some(format!("{kernel} is not WGSL, which is all that WebGPU runs")),
    }
}

fn use_of(draft: &Draft, pass: &Pass) -> Option<String> {
    let writes = pass.writes();
    let raster = &draft.pipeline(pass).state.raster;
    let is_written_too = |(view, access): &(crate::plan::ResourceView, Access)| {
        let is_buffer = draft.resource(view.resource).shape.image().is_none();
        let meets_a_write = || {
            pass.uses()
                .iter()
                .any(|(other, its)| *its == Access::Write && other.overlaps(view))
        };
        *access == Access::Read && writes.contains(&view.resource) && (is_buffer || meets_a_write())
    };
    let what = if !pass.addresses.is_empty() {
        "takes a buffer's address".into()
    } else if pass.bindings.windows(2).any(|pair| pair[0].slot == pair[1].slot) {
        "binds an array of descriptors".into()
    } else if let Some(binding) = pass.bindings.iter().find(|binding| ends_inside_a_word(draft, binding))
        && draft.pipeline(pass).stages().any(asks_for_a_length)
    {
        format!("takes a length while `{}` ends inside a word", draft.resource(binding.view.resource).name)
    } else if let Some((view, _)) = pass.uses().into_iter().find(is_written_too) {
        format!("has `{}` both as writable and as read-only", draft.resource(view.resource).name)
    } else if raster.as_ref().is_some_and(|raster| !raster.covers)
        && pass.draw().is_some_and(|draw| !draw.y_up)
    {
        "draws with y down".into()
    } else {
        raster.as_ref().and_then(state)?
    };
    Some(format!("{what}, which WebGPU does not allow"))
}

fn ends_inside_a_word(draft: &Draft, binding: &Binding) -> bool {
    let is_buffer = matches!(draft.resource(binding.view.resource).shape, ResourceShape::Buffer { .. });
    is_buffer && !binding.view.length().is_multiple_of(4)
}

fn asks_for_a_length(recipe: &PipelineRecipe) -> bool {
    let wgsl = recipe
        .kernel
        .source()
        .and_then(|source| compile::expand(source, compile::AS_WRITTEN).ok());
    wgsl.is_some_and(|wgsl| compile::tokens(&wgsl.text).contains(&"arrayLength"))
}

fn state(raster: &RasterState) -> Option<String> {
    let is_partial =
        |target: &&ColourTarget| (target.written.trailing_ones() as usize) < target.format.channels.len();
    if let Some(target) = raster.targets.iter().flatten().find(is_partial) {
        return Some(format!("writes only some channels of {}", target.format));
    } else if let Some(stream) = raster.streams.iter().find(|stream| !stream.stride.is_multiple_of(4)) {
        return Some(format!("has vertices with a stride of {}", stream.stride));
    }
    let is_known = |format: &TexelFormat| match format.channels[0].bits {
        32 => format.is_plain(),
        _ => format.is_in_webgpu() && format.numeric != Numeric::Ufloat,
    };
    let attributes = raster.streams.iter().flat_map(|stream| &stream.attributes);
    attributes
        .map(|attribute| attribute.format)
        .find(|format| !is_known(format))
        .map(|format| format!("has vertices of {format}"))
}

fn resource(draft: &Draft, id: ResourceId) -> Option<String> {
    let is_restored = draft
        .reset
        .iter()
        .any(|step| matches!(step, Step::Copy { to, .. } if *to == id));
    let has_contents = is_restored || matches!(draft.resource(id).init, Init::Data(_));
    Some(match draft.resource(id).shape {
        ResourceShape::Image(image) if !image.format.is_in_webgpu() => {
            format!("is {}, which WebGPU lacks or cannot copy", image.format)
        }
        ResourceShape::Image(image) if image.format.is_depth() && has_contents => {
            "is depth with contents, which WebGPU cannot upload".into()
        }
        ResourceShape::Image(image) if image.dimensions == 1 && image.mips + image.layers > 2 => {
            "is a 1D image with mips or layers, which WebGPU lacks".into()
        }
        ResourceShape::Sampler(sampler)
            if sampler.reduction != Reduction::Average || sampler.has_border() =>
        {
            "has a reduction or a border, which WebGPU's samplers lack".into()
        }
        ResourceShape::Sampler(Sampler { coordinates: Coordinates::Texels, .. }) => {
            "counts its coordinates in texels, which WebGPU's samplers cannot".into()
        }
        ResourceShape::Sampler(Sampler { anisotropy: 2.., filter, mip_filter, .. })
            if [filter, mip_filter] != [Filter::Linear; 2] =>
        {
            "is anisotropic with a nearest filter, which WebGPU does not allow".into()
        }
        _ => return None,
    })
}
