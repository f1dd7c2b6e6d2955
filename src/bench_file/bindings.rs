//! Matches a pass's `bind` with the bindings that its shader declares.

use std::collections::BTreeMap;

use rspirv::spirv::ImageFormat;

use super::file::suggest;
use super::schema::{Pass, Scope};
use crate::Result;
use crate::plan::Format;
use crate::plan::reflection::{Descriptor, DescriptorKind, ImageType, Reflection, Scalar};

/// A binding that the shader uses, and the names that the file gives for it.
pub struct Bound<'a> {
    /// More than one where variables alias a binding.
    pub descriptors: Vec<&'a Descriptor>,
    pub resource: &'a str,
    /// From `"image + sampler"`.
    pub sampler: Option<&'a str>,
}

pub fn of<'a>(scope: Scope, pass: &'a Pass, reflection: &'a Reflection) -> Result<Vec<Bound<'a>>> {
    let place = pass.bind.as_ref().unwrap_or(&pass.shader);
    let refuse = |problem: String| scope.error(place, problem);
    let entries: Vec<_> = match pass.bind.as_ref().map(toml::Spanned::get_ref) {
        None => Vec::new(),
        Some(toml::Value::Array(list)) => (0..).map(|binding| [0, binding]).zip(list).collect(),
        Some(toml::Value::Table(table)) => by_key(table, reflection).map_err(refuse)?,
        Some(_) => return Err(refuse("give `bind` a list of names, or a table of them".into())),
    };
    let mut given = BTreeMap::new();
    for (slot @ [set, binding], value) in entries {
        let text =
            value.as_str().ok_or_else(|| refuse(format!("cannot bind {value}; give a name in quotes")))?;
        if text.is_empty() {
            continue;
        }
        let (resource, sampler) =
            text.split_once('+').map_or((text, None), |(a, b)| (a.trim(), Some(b.trim())));
        let known = || scope.file.resources().map(|name| name.get_ref().as_str());
        if let Some(name) = sampler.into_iter().chain([resource]).find(|name| known().all(|k| k != *name)) {
            return Err(refuse(format!(
                "unknown buffer, image, sampler or uniform `{name}`; {}",
                suggest(name, known())
            )));
        }
        if given.insert(slot, (resource, sampler)).is_some() {
            return Err(refuse(format!("set {set} binding {binding} is bound twice; keep one")));
        }
    }
    let used: Vec<_> = reflection.descriptors.iter().filter(|descriptor| descriptor.used).collect();
    let bound = used.chunk_by(|a, b| (a.set, a.binding) == (b.set, b.binding)).map(|aliases| {
        let &(resource, sampler) = given.get(&[aliases[0].set, aliases[0].binding]).ok_or_else(|| {
            refuse(format!(
                "{} uses {}, which is not bound; add it to `bind`",
                pass.shader,
                label(aliases[0])
            ))
        })?;
        Ok(Bound { descriptors: aliases.to_vec(), resource, sampler })
    });
    bound.collect()
}

/// Keys are the shader's names, binding numbers in set 0, or `set.binding`.
fn by_key<'a>(
    table: &'a toml::Table,
    reflection: &Reflection,
) -> Result<Vec<([u32; 2], &'a toml::Value)>, String> {
    let mut entries = Vec::new();
    for (key, value) in table {
        // Without quotes, TOML reads `1.0 = "name"` as a table in a table.
        let keyed = match value.as_table() {
            Some(inner) => inner.iter().map(|(binding, value)| (format!("{key}.{binding}"), value)).collect(),
            None => vec![(key.clone(), value)],
        };
        for (key, value) in keyed {
            let (set, binding) = key.split_once('.').unwrap_or(("0", &key));
            let named =
                reflection.descriptors.iter().find(|descriptor| descriptor.name.as_ref() == Some(&key));
            let slot = match (named, set.parse(), binding.parse()) {
                (Some(descriptor), ..) => [descriptor.set, descriptor.binding],
                (None, Ok(set), Ok(binding)) => [set, binding],
                _ => {
                    let names = reflection.descriptors.iter().filter_map(|d| d.name.as_deref());
                    let known = suggest(&key, names);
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

/// Whether the image `name`, of this format, suits the type that the shader declares.
pub fn takes(image: &ImageType, kind: DescriptorKind, name: &str, format: Format) -> Result<(), String> {
    let qualifier = match format {
        Format::Rgba8Unorm => ImageFormat::Rgba8,
        Format::Rgba16Float => ImageFormat::Rgba16f,
        Format::Rgba32Float => ImageFormat::Rgba32f,
        Format::R32Float => ImageFormat::R32f,
        Format::R32Uint => ImageFormat::R32ui,
    };
    let scalar_fits = match image.scalar {
        Scalar::Float(_) => format != Format::R32Uint,
        Scalar::Unsigned(_) => format == Format::R32Uint,
        Scalar::Signed(_) => false,
    };
    let declared = if !image.plain_2d {
        return Err("is not a plain 2D image; declare it as one".into());
    } else if kind == DescriptorKind::StorageImage
        && ![qualifier, ImageFormat::Unknown].contains(&image.format)
    {
        format!("{:?}", image.format)
    } else if !scalar_fits {
        format!("{:?}", image.scalar)
    } else {
        return Ok(());
    };
    let (declared, format) = (declared.to_lowercase(), format!("{format:?}").to_lowercase());
    Err(format!("is declared as {declared}, but `{name}` is {format}; change one to match"))
}

/// What messages call a binding.
pub fn label(descriptor: &Descriptor) -> String {
    let numbers = format!("set {} binding {}", descriptor.set, descriptor.binding);
    descriptor.name.as_ref().map_or(numbers.clone(), |name| format!("`{name}` ({numbers})"))
}
