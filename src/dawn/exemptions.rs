//! Finds the features of a plan that WebGPU cannot express, and that therefore exempt an arm from running on Dawn.

use crate::plan::draw::{
    Attachment, BlendFactor, ColourTarget, Cull, Draw, Multisampling, PolygonMode, RasterState, Topology,
    VertexStream,
};
use crate::plan::{
    Access, Binding, Coordinates, Draft, Filter, Image, Init, KernelSource, Language, Numeric, Pass,
    PipelineRecipe, Plan, Reduction, ResourceId, ResourceShape, ResourceView, Sampler, Step, TexelFormat,
    Wrap,
};
use crate::shader::{builtin, compile};

/// The first reason why WebGPU can never run an arm, or `None` if it can.
pub fn exemption(draft: &Draft) -> Option<String> {
    for stage in draft.pipelines.iter().flat_map(PipelineRecipe::stages) {
        if let Some(reason) = shader_exemption(stage) {
            return Some(reason);
        }
    }
    for pass in draft.passes() {
        if let Some(reason) = pass_exemption(draft, pass) {
            return Some(format!("{} {reason}, which WebGPU does not allow", draft.pipeline(pass)));
        }
    }
    for (id, resource) in draft.resources_with_ids() {
        if let Some(reason) = resource_exemption(draft, id) {
            return Some(format!("`{}` {reason}", resource.name));
        }
    }
    None
}

/// Why WebGPU cannot run one shader stage, as a whole sentence.
fn shader_exemption(stage: &PipelineRecipe) -> Option<String> {
    let PipelineRecipe { kernel, subgroups, .. } = stage;
    if subgroups.size.is_some() {
        return Some(format!("{kernel} requires a subgroup size, which a WebGPU pipeline cannot"));
    }
    if subgroups.full == Some(true) {
        return Some(format!("{kernel} asks for full subgroups, which a WebGPU pipeline cannot"));
    }
    match kernel {
        KernelSource::Builtin(name) => builtin::manifest(name).ok()?.exemption(name),
        KernelSource::File(source) if compile::language(source) == Some(Language::Wgsl) => None,
        KernelSource::File(_) => Some(format!("{kernel} is not WGSL, which is all that WebGPU runs")),
    }
}

/// What a pass does that WebGPU forbids. The text follows the name of the pass's pipeline.
fn pass_exemption(draft: &Draft, pass: &Pass) -> Option<String> {
    let pipeline = draft.pipeline(pass);
    if !pass.addresses.is_empty() {
        return Some("takes a buffer's address".into());
    }

    if pass.bindings.windows(2).any(|pair| pair[0].slot == pair[1].slot) {
        return Some("binds an array of descriptors".into());
    }

    if let Some(binding) = pass.bindings.iter().find(|binding| ends_inside_a_word(draft, binding))
        && pipeline.stages().any(uses_array_length)
    {
        let name = &draft.resource(binding.view.resource).name;
        return Some(format!("takes a length while `{name}` ends inside a word"));
    }

    if let Some(view) = read_only_but_written(draft, pass) {
        let name = &draft.resource(view.resource).name;
        return Some(format!("has `{name}` both as writable and as read-only"));
    }

    let raster = pipeline.state.raster.as_ref()?;
    let draw = pass.draw()?;
    draw_exemption(draft, draw, raster)
        .map(String::from)
        .or_else(|| raster_exemption(raster))
}

/// What a draw does with its attachments and primitives that WebGPU forbids.
fn draw_exemption(draft: &Draft, draw: &Draw, raster: &RasterState) -> Option<&'static str> {
    let mut sizes = Vec::new();
    for view in draw.attachments().flat_map(Attachment::views) {
        let image = draft.resource(view.resource).shape.image()?;
        sizes.push(image.size_of(view.mips().start));
    }
    sizes.dedup();
    let [near, far] = draw.viewport.depths;
    let restart_differs = draw.indices.is_some() && raster.primitive_restart != raster.topology.is_strip();
    let can_bias = raster.depth.is_some() && raster.topology.has_triangles();
    let Multisampling { samples, alpha_to_coverage, shading, .. } = raster.multisampling;
    let has_alpha = matches!(raster.targets.first(), Some(Some(target)) if target.format.channels.len() == 4);
    let forbidden = [
        (raster.has_two_stencil_references(), "has a stencil reference or mask for each face"),
        (shading.is_some(), "sets `sample_shading`"),
        (
            alpha_to_coverage && (samples == 1 || !has_alpha),
            "has `alpha_to_coverage` without samples and alpha",
        ),
        (!raster.covers && !draw.y_up, "draws with y down"),
        (sizes.is_empty(), "draws into no image"),
        (sizes.len() > 1, "draws into images of different sizes"),
        (raster.negative_z, "has z from -1"),
        (raster.flat_from_last, "takes flat values from the last vertex"),
        (near > far, "has a viewport whose depths are reversed"),
        (raster.topology == Topology::TriangleFan, "draws a fan"),
        (restart_differs, "sets `primitive_restart` against its topology"),
        (raster.polygon != PolygonMode::Fill, "draws triangles as lines or points"),
        (raster.line_width.is_some(), "sets the width of lines"),
        (raster.cull == Cull::Both, "culls both faces"),
        (raster.depth_bias.is_some() && !can_bias, "has a depth bias without triangles and depth"),
        (raster.depth_bias.is_some_and(|bias| bias.constant.0.fract() != 0.0), "has a fractional depth bias"),
        (raster.blend_factors().any(BlendFactor::reads_constant_alpha), "blends with the constant's alpha"),
        (raster.streams.iter().any(VertexStream::reads_beyond_stride), "has an attribute beyond its stride"),
    ];
    forbidden.into_iter().find(|(applies, _)| *applies).map(|(_, reason)| reason)
}

/// The optional features of WebGPU that a plan needs.
pub fn needed_features(plan: &Plan) -> Vec<&'static str> {
    let mut features = Vec::new();
    for raster in plan.pipelines.iter().filter_map(|pipeline| pipeline.state.raster.as_ref()) {
        if raster.depth_clamp {
            features.push("depth-clip-control");
        }
        if raster.blend_factors().any(BlendFactor::reads_second_source) {
            features.push("dual-source-blending");
        }
    }
    for image in plan.resources.iter().filter_map(|resource| resource.shape.image()) {
        if image.usage.sampled && !image.swizzle.is_identity() {
            features.push("texture-component-swizzle");
        }
        if image.format.has_stencil {
            features.push("depth32float-stencil8");
        }
        match (image.format.name.split('-').next(), image.dimensions) {
            _ if !image.format.is_compressed() => {}
            (Some("etc2" | "eac"), _) => features.push("texture-compression-etc2"),
            (Some("astc"), 3) => features.push("texture-compression-astc-sliced-3d"),
            (Some("astc"), _) => features.push("texture-compression-astc"),
            (_, 3) => features.push("texture-compression-bc-sliced-3d"),
            _ => features.push("texture-compression-bc"),
        }
    }
    features
}

/// Finds a view that a pass has as read-only although it also writes the resource.
///
/// Any write to the same buffer counts, but a write to an image counts only if the parts overlap.
fn read_only_but_written(draft: &Draft, pass: &Pass) -> Option<ResourceView> {
    let writes = pass.writes();
    let uses = pass.uses();
    for (view, access) in &uses {
        if *access != Access::Read || !writes.contains(&view.resource) {
            continue;
        }
        let is_buffer = draft.resource(view.resource).shape.image().is_none();
        if is_buffer
            || uses
                .iter()
                .any(|(other, access)| *access == Access::Write && other.overlaps(view))
        {
            return Some(view.clone());
        }
    }
    None
}

/// Whether a binding is a range of a buffer whose length is not a multiple of 4 bytes.
fn ends_inside_a_word(draft: &Draft, binding: &Binding) -> bool {
    let is_buffer = matches!(draft.resource(binding.view.resource).shape, ResourceShape::Buffer { .. });
    is_buffer && !binding.view.length().is_multiple_of(4)
}

/// Whether a stage's WGSL calls `arrayLength`.
fn uses_array_length(recipe: &PipelineRecipe) -> bool {
    let wgsl = recipe
        .kernel
        .source()
        .and_then(|source| compile::expand(source, compile::AS_WRITTEN).ok());
    wgsl.is_some_and(|wgsl| compile::tokens(&wgsl.text).contains(&"arrayLength"))
}

/// What a draw's fixed-function state has that WebGPU forbids. The text follows the name of the pipeline.
fn raster_exemption(raster: &RasterState) -> Option<String> {
    let is_partial = |target: &&ColourTarget| {
        target.outputs != 0 && (target.outputs.trailing_ones() as usize) < target.format.channels.len()
    };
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

/// Why WebGPU cannot have a resource. The text follows the resource's name.
fn resource_exemption(draft: &Draft, id: ResourceId) -> Option<String> {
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
        ResourceShape::Image(image) if image.samples > 1 && (image.samples != 4 || image.layers > 1) => {
            "has samples, which WebGPU allows only as 4 samples of one layer".into()
        }
        ResourceShape::Image(image) if image.samples > 1 && !can_be_resolved(image.format) => {
            format!("has samples of {}, which WebGPU does not allow or cannot resolve", image.format)
        }
        ResourceShape::Image(image) if ends_inside_a_block(image) => {
            "is no whole number of compressed blocks, which WebGPU requires".into()
        }
        ResourceShape::Image(image) if image.dimensions == 1 && image.mips + image.layers > 2 => {
            "is a 1D image with mips or layers, which WebGPU lacks".into()
        }
        ResourceShape::Sampler(sampler) => sampler_exemption(sampler)?.into(),
        _ => return None,
    })
}

/// Whether WebGPU can multisample a format and, if it holds colours, resolve it.
fn can_be_resolved(format: TexelFormat) -> bool {
    let is_narrow_real =
        format.channels[0].bits < 32 && !matches!(format.numeric, Numeric::Uint | Numeric::Sint);
    format.is_depth() || is_narrow_real
}

/// Whether the first level of a compressed image has only a part of its last block, across or down.
fn ends_inside_a_block(image: Image) -> bool {
    let block = image.format.block.unwrap_or([1, 1]);
    block
        .into_iter()
        .zip(image.size)
        .any(|(texels, side)| !side.is_multiple_of(texels))
}

/// Why WebGPU cannot have a sampler. The text follows the sampler's name.
fn sampler_exemption(sampler: Sampler) -> Option<&'static str> {
    if sampler.reduction != Reduction::Average || sampler.border().is_some() {
        Some("has a reduction or a border, which WebGPU's samplers lack")
    } else if sampler.coordinates == Coordinates::Texels {
        Some("counts its coordinates in texels, which WebGPU's samplers cannot")
    } else if sampler.anisotropy > 1 && sampler.filters().contains(&Filter::Nearest) {
        Some("is anisotropic with a nearest filter, which WebGPU does not allow")
    } else if sampler.address.0.contains(&Wrap::MirrorOnce) {
        Some("mirrors once, which WebGPU's samplers cannot")
    } else if sampler.lod_bias != 0.0 || sampler.min_lod < 0.0 {
        Some("has a `lod_bias` or a negative `min_lod`, which WebGPU's samplers lack")
    } else {
        None
    }
}
