//! Finds the mistakes in a bench file that show without parameters, data or shaders.

use std::collections::HashSet;

use super::schema::{BenchToml, Pass};
use crate::plan::{Coordinates, Reduction, Sampler};
use crate::{Error, Result};

/// Reports the first mistake in the file's names, samplers and combinations of keys.
pub fn validate(file: &BenchToml) -> Result<()> {
    let whole_file_error = |problem| Error::Input(format!("{}: {problem}", file.path.display()));
    if file.schema.arm.is_empty() {
        return Err(whole_file_error(
            "no arms; add an [[arm]] with a `name` and a `pass`, as `vkarms init` shows",
        ));
    }
    check_resource_names(file)?;
    check_samplers(file)?;
    check_arms(file)?;
    if !file.data().any(|(_, data)| data.output) {
        let problem = "nothing to check; give `output = true` to a buffer or image that the arms write";
        return Err(whole_file_error(problem));
    }
    Ok(())
}

fn check_resource_names(file: &BenchToml) -> Result<()> {
    let mut seen = HashSet::new();
    for name in file.resources() {
        if !seen.insert(name.get_ref()) {
            return Err(file.error(name, format!("`{name}` is declared twice; rename one")));
        }
    }
    Ok(())
}

fn check_samplers(file: &BenchToml) -> Result<()> {
    for (name, sampler) in &file.schema.samplers {
        if let Some(remedy) = sampler_remedy(*sampler) {
            return Err(file
                .error(name, format!("sampler `{name}` has settings that Vulkan does not allow; {remedy}")));
        }
        if sampler.coordinates == Coordinates::Texels && !sampler.can_take_texels() {
            let remedy = "give it an `address` that clamps or has a border, and no `min_filter`, `mip_filter`, \
                          `min_lod`, `anisotropy` or `compare`";
            return Err(file.error(name, format!("`{name}` takes its coordinates in texels; {remedy}")));
        }
    }
    Ok(())
}

/// The remedy for a sampler whose settings do not go together.
fn sampler_remedy(sampler: Sampler) -> Option<&'static str> {
    let compares_and_reduces = sampler.compare.is_some() && sampler.reduction != Reduction::Average;
    if sampler.anisotropy == 0 || compares_and_reduces {
        return Some("give it an `anisotropy` of 1 or more, and only one of `compare` and `reduction`");
    }
    if sampler
        .address
        .0
        .into_iter()
        .any(|mode| mode.is_border() && Some(mode) != sampler.border())
    {
        return Some("give all its axes the same kind of border");
    }
    let max_lod = sampler.max_lod.unwrap_or(f32::MAX);
    let is_finite = [sampler.lod_bias, sampler.min_lod, max_lod].into_iter().all(f32::is_finite);
    if !is_finite || sampler.min_lod > max_lod {
        return Some(
            "give it a finite `lod_bias`, `min_lod` and `max_lod`, with `min_lod` at most `max_lod`",
        );
    }
    None
}

fn check_arms(file: &BenchToml) -> Result<()> {
    let mut seen = HashSet::new();
    for arm in &file.schema.arm {
        for pass in &arm.pass {
            if let Some(problem) = key_conflict(pass).or_else(|| geometry_conflict(pass)) {
                return Err(file.error(&pass.shader, problem));
            }
        }

        let name = arm.name.get_ref();
        let refuse = |problem: &str| Err(file.error(&arm.name, format!("arm `{name}` {problem}")));
        if name.trim().is_empty() || name.contains([',', ':']) {
            return refuse("needs a name without `,` or `:`, which --arms and sweeps use");
        }
        if !seen.insert(name.to_lowercase()) {
            return refuse("has the name of an earlier arm; rename it");
        }
        if arm.pass.is_empty() {
            return refuse("has no passes; add one");
        }
    }
    Ok(())
}

/// The message for a pass whose keys do not go together.
fn key_conflict(pass: &Pass) -> Option<&'static str> {
    let has_target_keys = pass.clear.is_some()
        || pass.blend.is_some()
        || pass.blend_constant.is_some()
        || pass.write_mask.is_some()
        || pass.resolve.is_some();
    if has_target_keys && pass.target.is_none() {
        return Some("`clear`, `blend`, `write_mask` and `resolve` need a `target`; add one");
    }

    let has_depth_keys = pass.depth_compare.is_some()
        || pass.depth_write.is_some()
        || pass.depth_clear.is_some()
        || pass.stencil.is_some();
    if has_depth_keys && pass.depth.is_none() {
        return Some("the keys for depth and stencil need `depth`; name a depth image there");
    }

    if pass.stencil_back.is_some() && pass.stencil.is_none() {
        return Some("`stencil_back` needs `stencil`, for the front faces; add `stencil = {}`");
    }

    let has_raster_keys = pass.viewport.is_some()
        || pass.scissor.is_some()
        || pass.depth_bias.is_some()
        || pass.depth_clamp.is_some()
        || pass.negative_z.is_some()
        || pass.alpha_to_coverage.is_some()
        || pass.sample_mask.is_some()
        || pass.sample_shading.is_some();
    if has_raster_keys && !pass.is_draw() {
        return Some("these keys are for a draw; add a `target` or `depth`");
    }

    if pass.indirect_offset.is_some() && pass.indirect.is_none() {
        return Some("`indirect_offset` needs `indirect`; add it");
    }

    let size_keys = [pass.threads.is_some(), pass.groups.is_some(), pass.indirect.is_some()];
    let has_one_size = size_keys.iter().filter(|&&is_given| is_given).count() == 1;
    if !pass.is_draw() && (pass.has_geometry() || !has_one_size) {
        return Some(
            "give the pass exactly one of `threads`, `groups` and `indirect`, or to draw a `target`",
        );
    }
    if pass.is_draw() && (pass.threads.is_some() || pass.groups.is_some()) {
        return Some("a draw takes its size from its target; remove `threads` and `groups`, or `target`");
    }
    None
}

/// The message for a pass whose keys for vertices do not go together.
fn geometry_conflict(pass: &Pass) -> Option<&'static str> {
    let has_offsets =
        pass.first_vertex.is_some() || pass.base_vertex.is_some() || pass.first_instance.is_some();
    let has_primitive_keys = pass.topology.is_some()
        || pass.primitive_restart.is_some()
        || pass.flat_from_last.is_some()
        || pass.polygon.is_some()
        || pass.line_width.is_some()
        || pass.cull.is_some()
        || pass.front_face.is_some()
        || pass.y_up.is_some()
        || pass.instances.is_some()
        || pass.vertex_constants.is_some()
        || pass.vertex_push.is_some();
    if (has_offsets || has_primitive_keys) && !pass.has_geometry() {
        return Some("these keys are for a draw of your own vertices; add `vertex_shader` and `vertices`");
    }

    if pass.indirect.is_some() && (pass.vertices.is_some() || pass.instances.is_some()) {
        return Some("`indirect` gives the counts; remove `vertices` and `instances`");
    }
    if pass.indirect.is_some() && has_offsets {
        return Some(
            "`indirect` says where to start; remove `first_vertex`, `base_vertex` and `first_instance`",
        );
    }
    if pass.first_vertex.is_some() && pass.indices.is_some() {
        return Some(
            "`first_vertex` is for a draw without `indices`; use `base_vertex`, or a part of the indices",
        );
    }
    if pass.base_vertex.is_some() && pass.indices.is_none() {
        return Some("`base_vertex` is added to `indices`; without them, use `first_vertex`");
    }

    let has_fragment_values = (pass.vertex_constants.is_some() && !pass.constants.is_empty())
        || (pass.vertex_push.is_some() && !pass.push.is_empty());
    if has_fragment_values && pass.is_vertex_only() {
        return Some(
            "this draw has no fragment shader; remove its `constants` and `push`, or add `vertex_shader`",
        );
    }
    None
}
