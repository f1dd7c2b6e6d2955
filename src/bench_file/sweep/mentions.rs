//! The parameters that a bench file mentions as text: in paths, and in defines.

use std::collections::BTreeSet;

use crate::bench_file::schema::BenchToml;
use crate::toml_file::file::{SpannedValue, leaves};
use crate::toml_file::scope::placeholders;

pub type ParameterNames = BTreeSet<String>;

/// The names whose values go into a path or a define as text.
pub fn spelt_out(file: &BenchToml) -> ParameterNames {
    let passes = || file.schema.arm.iter().flat_map(|arm| &arm.pass);
    let shaders = passes().flat_map(|pass| pass.vertex_shader.iter().chain([&pass.shader]));
    let files = file.data().flat_map(|(_, data)| data.file.iter().chain(&data.expect));
    let defines = texts(passes().flat_map(|pass| pass.defines.values())).map(|text| text.trim().to_owned());
    paths(shaders.chain(files)).into_iter().chain(defines).collect()
}

pub fn texts<'v>(values: impl IntoIterator<Item = &'v SpannedValue>) -> impl Iterator<Item = &'v str> {
    values
        .into_iter()
        .flat_map(|value| leaves(value.get_ref()))
        .filter_map(toml::Value::as_str)
}

pub fn paths<'v>(values: impl IntoIterator<Item = &'v SpannedValue>) -> ParameterNames {
    texts(values)
        .flat_map(placeholders)
        .filter_map(|variable| variable.split('.').next())
        .map(String::from)
        .collect()
}
