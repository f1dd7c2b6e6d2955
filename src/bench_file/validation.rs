//! Finds the mistakes in a bench file that show without parameters, data or shaders.

use std::collections::HashSet;

use super::schema::{BenchToml, Pass};
use crate::plan::{Coordinates, Reduction};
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
        let compares_and_reduces = sampler.compare.is_some() && sampler.reduction != Reduction::Average;
        if sampler.anisotropy == 0 || compares_and_reduces {
            let remedy = "give it an `anisotropy` of 1 or more, and only one of `compare` and `reduction`";
            return Err(file
                .error(name, format!("sampler `{name}` has settings that Vulkan does not allow; {remedy}")));
        }
    }
    for (name, sampler) in &file.schema.samplers {
        if sampler.coordinates == Coordinates::Texels && !sampler.can_take_texels() {
            let remedy = "give it an `address` that clamps or has a border, and no `mip_filter`, `anisotropy` \
                          or `compare`";
            return Err(file.error(name, format!("`{name}` takes its coordinates in texels; {remedy}")));
        }
    }
    Ok(())
}

fn check_arms(file: &BenchToml) -> Result<()> {
    let mut seen = HashSet::new();
    for arm in &file.schema.arm {
        for pass in &arm.pass {
            if let Some(problem) = key_conflict(pass) {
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
    let has_target_keys = pass.clear.is_some() || pass.blend.is_some() || pass.blend_constant.is_some();
    if has_target_keys && pass.target.is_none() {
        return Some("`clear` and `blend` need a `target`; add one");
    }

    let has_depth_keys =
        pass.depth_compare.is_some() || pass.depth_write.is_some() || pass.depth_clear.is_some();
    if has_depth_keys && pass.depth.is_none() {
        return Some("the keys for depth need `depth`; name a depth image there");
    }

    let has_primitive_keys = pass.topology.is_some()
        || pass.cull.is_some()
        || pass.front_face.is_some()
        || pass.y_up.is_some()
        || pass.instances.is_some();
    if has_primitive_keys && !pass.has_geometry() {
        return Some("these keys are for a draw of your own vertices; add `vertex_shader` and `vertices`");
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
    if pass.indirect.is_some() && (pass.vertices.is_some() || pass.instances.is_some()) {
        return Some("`indirect` gives the counts; remove `vertices` and `instances`");
    }
    None
}
