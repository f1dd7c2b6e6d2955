//! Matches a pass's `bind` with the bindings that its shaders declare.

use std::collections::BTreeMap;
use std::rc::Rc;

use super::interfaces::ShaderInterface;
use crate::Result;
use crate::bench_file::reference::ResourceRef;
use crate::bench_file::schema::{BenchScope, Pass};
use crate::plan::reflection::Descriptor;
use crate::shader::compile::{source_name, usual_name};
use crate::suggestion::suggest;
use crate::toml_file::file::SpannedValue;

/// A binding that the shaders use, and what the file gives for it.
pub struct ResolvedBinding<'a> {
    /// More than one where variables alias a binding, or two stages have it.
    pub descriptors: Vec<&'a Descriptor>,
    /// More than one only for an array of descriptors.
    pub references: Vec<ResourceRef<'a>>,
}

pub fn of<'a>(
    scope: BenchScope,
    pass: &'a Pass,
    stages: &'a [Rc<ShaderInterface>],
) -> Result<Vec<ResolvedBinding<'a>>> {
    let place = pass.bind.as_ref().unwrap_or(&pass.shader);
    let refuse = |problem: String| scope.error(place, problem);
    let entries: Vec<_> = match pass.bind.as_ref().map(toml::Spanned::get_ref) {
        None => Vec::new(),
        Some(toml::Value::Array(list)) => (0..).map(|binding| [0, binding]).zip(list).collect(),
        Some(toml::Value::Table(table)) => by_key(table, stages).map_err(refuse)?,
        Some(_) => return Err(refuse("give `bind` a list of names, or a table of them".into())),
    };
    let mut given = BTreeMap::new();
    for (slot @ [set, binding], value) in entries.into_iter().filter(|(_, value)| value.as_str() != Some(""))
    {
        // Two stages may have two names for one binding.
        if given
            .insert(slot, (value, references(scope, value).map_err(refuse)?))
            .is_some_and(|(other, _)| other != value || stages.len() == 1)
        {
            return Err(refuse(format!("set {set} binding {binding} is bound twice; keep one")));
        }
    }
    let mut used: Vec<_> = stages
        .iter()
        .flat_map(|stage| &stage.reflection.descriptors)
        .filter(|one| one.used)
        .collect();
    used.sort_by_key(|descriptor| [descriptor.set, descriptor.binding]);
    let bound = used.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding)).map(|aliases| {
        let (_, references) = given.remove(&[aliases[0].set, aliases[0].binding]).ok_or_else(|| {
            let shader = owner(pass, stages, aliases[0]);
            let first = aliases[0];
            let numbers = format!("\"{}.{}\"", first.set, first.binding);
            let key = first.name.as_deref().map_or(numbers.as_str(), source_name);
            refuse(format!(
                "{shader} uses {}, which is not bound; add it to `bind`, as in {{ {key} = \"NAME\" }}",
                label(first)
            ))
        })?;
        Ok(ResolvedBinding { descriptors: aliases.to_vec(), references })
    });
    bound.collect()
}

/// One name or a list of them, all of which the file declares.
fn references<'a>(scope: BenchScope, value: &'a toml::Value) -> Result<Vec<ResourceRef<'a>>, String> {
    let items = value
        .as_array()
        .filter(|list| !list.is_empty())
        .map_or(std::slice::from_ref(value), Vec::as_slice);
    let reference = |item: &'a toml::Value| {
        let text = item
            .as_str()
            .ok_or_else(|| format!("cannot bind {item}; give a name in quotes"))?;
        let reference = scope.file.reference(text);
        let Some(name) = reference
            .sampler
            .into_iter()
            .chain([reference.name])
            .find(|name| !scope.file.declares(name))
        else {
            return Ok(reference);
        };
        let known = suggest(name, scope.file.resources().map(|name| name.get_ref().as_str()));
        Err(format!("unknown buffer, image, sampler or uniform `{name}`; {known}"))
    };
    items.iter().map(reference).collect()
}

/// Keys are the shaders' names, binding numbers in set 0, or `set.binding`.
fn by_key<'a>(
    table: &'a toml::Table,
    stages: &[Rc<ShaderInterface>],
) -> Result<Vec<([u32; 2], &'a toml::Value)>, String> {
    let placements = stages.iter().flat_map(|stage| &stage.placements);
    let linked: Vec<_> = placements
        .filter_map(|one| Some((one.name.as_deref()?, one.declared)))
        .collect();
    let usual = |name| usual_name(name, linked.iter().map(|(other, _)| *other));
    let names: Vec<_> = linked.iter().map(|&(name, slot)| (usual(name), slot)).collect();
    let descriptors = stages.iter().flat_map(|stage| &stage.reflection.descriptors);
    let aliases =
        descriptors.flat_map(|one| one.aliases.iter().map(|alias| (alias.as_str(), [one.set, one.binding])));
    let mut entries = Vec::new();
    for (key, value) in table {
        // Without quotes, TOML reads `1.0 = "name"` as a table in a table.
        let keyed = match value.as_table() {
            Some(inner) => inner
                .iter()
                .map(|(binding, value)| (format!("{key}.{binding}"), value))
                .collect(),
            None => vec![(key.clone(), value)],
        };
        for (key, value) in keyed {
            let (set, binding) = key.split_once('.').unwrap_or(("0", &key));
            let named = names
                .iter()
                .chain(&linked)
                .copied()
                .chain(aliases.clone())
                .find(|(name, _)| *name == key);
            let slot = match (named, set.parse(), binding.parse()) {
                (Some((_, slot)), ..) => slot,
                (None, Ok(set), Ok(binding)) => [set, binding],
                _ => {
                    let known = suggest(
                        &key,
                        indexmap::IndexSet::<_>::from_iter(names.iter().map(|(name, _)| *name)),
                    );
                    return Err(format!(
                        "the shader has no binding named `{key}`; {known} (\"SET.BINDING\" also works)"
                    ));
                }
            };
            entries.push((slot, value));
        }
    }
    Ok(entries)
}

/// What messages call a binding.
pub fn label(descriptor: &Descriptor) -> String {
    let numbers = format!("set {} binding {}", descriptor.set, descriptor.binding);
    descriptor
        .name
        .as_ref()
        .map_or(numbers.clone(), |name| format!("`{}` ({numbers})", source_name(name)))
}

/// The file of the stage that declares a binding.
pub fn owner<'a>(
    pass: &'a Pass,
    stages: &[Rc<ShaderInterface>],
    descriptor: &Descriptor,
) -> &'a SpannedValue {
    let is_first = stages[0].reflection.descriptors.iter().any(|own| std::ptr::eq(own, descriptor));
    pass.vertex_shader.as_ref().filter(|_| !is_first).unwrap_or(&pass.shader)
}
