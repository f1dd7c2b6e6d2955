//! Matches the entries of a pass's `bind` with the slots that its shaders declare. A slot is `[set, binding]`.

use std::collections::BTreeMap;
use std::rc::Rc;

use indexmap::IndexSet;

use super::interfaces::ShaderInterface;
use crate::Result;
use crate::bench_file::resource_ref::ResourceRef;
use crate::bench_file::schema::{BenchScope, BenchToml, Pass};
use crate::plan::reflection::{Descriptor, DescriptorKind};
use crate::shader::compile::{source_name, usual_name};
use crate::suggestion::suggest;
use crate::toml_file::file::SpannedValue;

/// A slot that the shaders use, and what the file binds to it.
pub struct ResolvedBinding<'a> {
    /// The variables at the slot. There are several if variables alias it, or if two stages declare it.
    pub descriptors: Vec<&'a Descriptor>,
    /// There are several only for an array of descriptors.
    pub resources: Vec<ResourceRef<'a>>,
}

/// A mistake in a pass's `bind`.
#[derive(Debug, thiserror::Error)]
enum BindKeyError {
    #[error("give `bind` a list of names, or a table of them")]
    NotListOrTable,
    #[error("cannot bind {0}; give a name in quotes")]
    NotAName(toml::Value),
    #[error(
        "unknown buffer, image, sampler or uniform `{name}`; {}",
        suggest(name, known.iter().map(String::as_str))
    )]
    UnknownResource { name: String, known: Vec<String> },
    #[error(
        "the shader has no binding named `{key}`; {} (\"SET.BINDING\" also works)",
        suggest(key, known.iter().map(String::as_str))
    )]
    UnknownKey { key: String, known: Vec<String> },
    #[error("set {set} binding {binding} is bound twice; keep one")]
    BoundTwice { set: u32, binding: u32 },
}

/// What `bind` gives for each slot that the pass's shaders use, in order of slot.
pub fn resolve<'a>(
    scope: BenchScope,
    pass: &'a Pass,
    stages: &'a [Rc<ShaderInterface>],
) -> Result<Vec<ResolvedBinding<'a>>> {
    let place = pass.bind_place();
    let mut given = match &pass.bind {
        Some(bind) => {
            read_bind(scope.file, bind.get_ref(), stages).map_err(|problem| scope.error(place, problem))?
        }
        None => BTreeMap::new(),
    };

    let declared = stages.iter().flat_map(|stage| &stage.reflection.descriptors);
    let mut used: Vec<&Descriptor> = declared.filter(|descriptor| descriptor.used).collect();
    used.sort_by_key(|descriptor| slot_of(descriptor));

    let mut resolved = Vec::new();
    for aliases in used.chunk_by(|left, right| slot_of(left) == slot_of(right)) {
        let first = aliases[0];
        let Some(resources) = given.remove(&slot_of(first)) else {
            let shader = declaring_file(pass, stages, first);
            let problem = format!("{shader} uses {}, which is not bound", descriptor_label(first));
            let key = match &first.name {
                Some(name) => source_name(name).to_owned(),
                None => format!("\"{}.{}\"", first.set, first.binding),
            };
            let mut remedy = format!("add it to `bind`, as in {{ {key} = \"NAME\" }}");
            if first.kind == DescriptorKind::Sampler {
                remedy +=
                    ". This sampler has a binding of its own, so it cannot be joined to an image with `+`";
            }
            return Err(scope.error(place, format!("{problem}; {remedy}")));
        };
        resolved.push(ResolvedBinding { descriptors: aliases.to_vec(), resources });
    }
    Ok(resolved)
}

fn slot_of(descriptor: &Descriptor) -> [u32; 2] {
    [descriptor.set, descriptor.binding]
}

/// The resources that `bind` gives for each slot.
fn read_bind<'a>(
    file: &BenchToml,
    bind: &'a toml::Value,
    stages: &[Rc<ShaderInterface>],
) -> Result<BTreeMap<[u32; 2], Vec<ResourceRef<'a>>>, BindKeyError> {
    let entries = match bind {
        toml::Value::Array(list) => (0..).map(|binding| [0, binding]).zip(list).collect(),
        toml::Value::Table(table) => table_entries(table, stages)?,
        _ => return Err(BindKeyError::NotListOrTable),
    };

    let mut values = BTreeMap::new();
    let mut resources = BTreeMap::new();
    for (slot @ [set, binding], value) in entries {
        let is_gap = value.as_str() == Some("");
        if is_gap {
            continue;
        }
        resources.insert(slot, parse_resources(file, value)?);
        // Two stages may have two names for one slot, and both may be bound to the same thing.
        if let Some(earlier) = values.insert(slot, value)
            && (earlier != value || stages.len() == 1)
        {
            return Err(BindKeyError::BoundTwice { set, binding });
        }
    }
    Ok(resources)
}

/// Parses one name or a list of names, all of which the file must declare.
fn parse_resources<'a>(
    file: &BenchToml,
    value: &'a toml::Value,
) -> Result<Vec<ResourceRef<'a>>, BindKeyError> {
    let items = match value {
        toml::Value::Array(list) if !list.is_empty() => list.as_slice(),
        _ => std::slice::from_ref(value),
    };
    let check_declared = |name: &str| {
        if file.declares(name) {
            return Ok(());
        }
        let known = file.resources().map(ToString::to_string).collect();
        Err(BindKeyError::UnknownResource { name: name.into(), known })
    };

    let mut resources = Vec::new();
    for item in items {
        let text = item.as_str().ok_or_else(|| BindKeyError::NotAName(item.clone()))?;
        let resource = file.parse_ref(text);
        if let Some(sampler) = resource.sampler {
            check_declared(sampler)?;
        }
        check_declared(resource.name)?;
        resources.push(resource);
    }
    Ok(resources)
}

/// The slot and the value of each entry of a `bind` table.
fn table_entries<'a>(
    table: &'a toml::Table,
    stages: &[Rc<ShaderInterface>],
) -> Result<Vec<([u32; 2], &'a toml::Value)>, BindKeyError> {
    let names = SlotNames::of(stages);
    let mut entries = Vec::new();
    for (key, value) in table {
        // Without quotes, TOML reads `1.0 = "name"` as a table in a table.
        if let toml::Value::Table(set) = value {
            for (binding, value) in set {
                entries.push((names.find_slot(&format!("{key}.{binding}"))?, value));
            }
        } else {
            entries.push((names.find_slot(key)?, value));
        }
    }
    Ok(entries)
}

/// The names by which a `bind` table may refer to slots.
struct SlotNames<'s> {
    /// The name that each variable usually goes by. These are tried first, and are suggested in messages.
    usual: Vec<(&'s str, [u32; 2])>,
    /// Each variable's full name after linking, and then its aliases, such as the name of its block.
    others: Vec<(&'s str, [u32; 2])>,
}

impl<'s> SlotNames<'s> {
    fn of(stages: &'s [Rc<ShaderInterface>]) -> Self {
        let mut linked = Vec::new();
        for placement in stages.iter().flat_map(|stage| &stage.placements) {
            if let Some(name) = &placement.name {
                linked.push((name.as_str(), placement.declared));
            }
        }
        let linked_names = || linked.iter().map(|&(name, _)| name);
        let usual = linked
            .iter()
            .map(|&(name, slot)| (usual_name(name, linked_names()), slot))
            .collect();

        let mut others = linked;
        for descriptor in stages.iter().flat_map(|stage| &stage.reflection.descriptors) {
            others.extend(descriptor.aliases.iter().map(|alias| (alias.as_str(), slot_of(descriptor))));
        }
        Self { usual, others }
    }

    /// The slot of a key, which is a name in a shader, `SET.BINDING`, or a binding number in set 0.
    fn find_slot(&self, key: &str) -> Result<[u32; 2], BindKeyError> {
        if let Some(&(_, slot)) = self.usual.iter().chain(&self.others).find(|(name, _)| *name == key) {
            return Ok(slot);
        }
        let (set, binding) = key.split_once('.').unwrap_or(("0", key));
        if let (Ok(set), Ok(binding)) = (set.parse(), binding.parse()) {
            return Ok([set, binding]);
        }
        let distinct: IndexSet<&str> = self.usual.iter().map(|&(name, _)| name).collect();
        Err(BindKeyError::UnknownKey {
            key: key.into(),
            known: distinct.into_iter().map(String::from).collect(),
        })
    }
}

/// What messages call a descriptor: its name, if it has one, and its slot.
pub fn descriptor_label(descriptor: &Descriptor) -> String {
    let slot = format!("set {} binding {}", descriptor.set, descriptor.binding);
    match &descriptor.name {
        Some(name) => format!("`{}` ({slot})", source_name(name)),
        None => slot,
    }
}

/// The file of the stage that declares a descriptor.
pub fn declaring_file<'a>(
    pass: &'a Pass,
    stages: &[Rc<ShaderInterface>],
    descriptor: &Descriptor,
) -> &'a SpannedValue {
    let is_in_first_stage = stages[0].reflection.descriptors.iter().any(|own| std::ptr::eq(own, descriptor));
    if is_in_first_stage { &pass.shader } else { pass.vertex_file() }
}
