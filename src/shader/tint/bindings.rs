//! Follows the bindings of WGSL into Tint's SPIR-V. Dawn renumbers them, so each is found by its name.

use std::collections::HashMap;

use super::declarations::WgslDeclarations;
use crate::plan::Placement;
use crate::plan::reflection::Reflection;
use crate::shader::added::{self, ModuleIndex};
use crate::{Error, Result};

/// Tint splits a `texture_external` into bindings that have its name and these suffixes.
const EXTERNAL_TEXTURE_SUFFIXES: [&str; 3] = ["plane0", "plane1", "params"];

/// Where each declared binding is in the SPIR-V `words`, whose reflection is given.
pub fn placements(
    declared: &WgslDeclarations,
    words: &[u32],
    reflection: &Reflection,
) -> Result<Vec<Placement>> {
    let module = added::load(words)?;
    let index = ModuleIndex::new(&module);
    // The SPIR-V's bindings that have not been matched with the source's yet, by name.
    let mut unmatched: HashMap<Option<&str>, [u32; 2]> = reflection
        .descriptors
        .iter()
        .map(|descriptor| (variable_name(&index, descriptor.id), descriptor.set_and_binding()))
        .collect();

    let mut placements = Vec::new();
    for (name, numbers) in &declared.bindings {
        let Some(numbers) = *numbers else {
            return Err(Error::Input(format!(
                "the @group or @binding of `{name}` is computed; write it as a number"
            )));
        };
        let actual = unmatched.remove(&Some(name.as_str()));
        placements.push(Placement { name: Some(name.clone()), declared: numbers, actual });
    }

    // The parts of external textures come second, so that a binding that the source itself calls `NAME_params` is
    // not taken for one.
    let mut parts = Vec::new();
    for texture in placements.iter().filter(|placement| placement.actual.is_none()) {
        for suffix in EXTERNAL_TEXTURE_SUFFIXES {
            let prefix = format!("{}_{suffix}", texture.name.as_deref().unwrap_or_default());
            for (name, actual) in
                unmatched.extract_if(|name, _| name.is_some_and(|name| name.starts_with(&prefix)))
            {
                parts.push(Placement {
                    name: name.map(Into::into),
                    declared: texture.declared,
                    actual: Some(actual),
                });
            }
        }
    }
    placements.extend(parts);

    if let Some([set, binding]) = unmatched.into_values().min() {
        return Err(Error::Unsupported(format!(
            "Tint made a binding (set {set}, number {binding}) that matches none in the source; try --compiler naga"
        )));
    }
    Ok(Placement::sorted_with_used_first(placements))
}

/// A variable's name in the source. A buffer that Tint has wrapped in a struct loses its name to that struct, which is
/// called `NAME_block` with a suffix.
fn variable_name<'a>(index: &ModuleIndex<'a>, variable: u32) -> Option<&'a str> {
    if let Some(name) = index.name(variable) {
        return Some(name);
    }
    let wrapper = index.pointee(index.definition(variable)?)?;
    let (name, _) = index.name(wrapper.result_id?)?.rsplit_once("_block")?;
    Some(name)
}
