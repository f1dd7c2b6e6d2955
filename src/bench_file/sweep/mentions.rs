//! Finds the parameters whose values a bench file pastes as text, into paths and defines.

use std::collections::BTreeSet;

use crate::bench_file::schema::BenchToml;
use crate::toml_file::file::{SpannedValue, leaves};
use crate::toml_file::formula::parameter_of;
use crate::toml_file::scope::placeholders;

pub type ParameterNames = BTreeSet<String>;

/// Every name that is a placeholder in a path, the whole text of a define, or part of a compiler's name or target.
pub fn pasted_names(file: &BenchToml) -> ParameterNames {
    let mut names = ParameterNames::new();
    for pass in file.passes() {
        names.extend(names_in_paths([&pass.shader, pass.vertex_file()]));
        names.extend(strings(pass.defines.values()).map(|text| text.trim().to_owned()));
        names.extend(names_in_words([&pass.compiler, &pass.target_env].into_iter().flatten()));
    }
    for (_, data) in file.data() {
        names.extend(names_in_paths([&data.file, &data.stencil_file, &data.expect].into_iter().flatten()));
    }
    names
}

/// Every string in these values, however deeply it is nested.
pub fn strings<'v>(values: impl IntoIterator<Item = &'v SpannedValue>) -> impl Iterator<Item = &'v str> {
    values
        .into_iter()
        .flat_map(|value| leaves(value.get_ref()))
        .filter_map(toml::Value::as_str)
}

/// The parameters that the placeholders of these paths use: `tile` for `{tile.BM}`.
pub fn names_in_paths<'v>(paths: impl IntoIterator<Item = &'v SpannedValue>) -> ParameterNames {
    strings(paths)
        .flat_map(placeholders)
        .map(|variable| parameter_of(variable).to_owned())
        .collect()
}

/// The parameters that values such as a compiler's name may use, as their whole text or in placeholders.
pub fn names_in_words<'v>(words: impl IntoIterator<Item = &'v SpannedValue>) -> ParameterNames {
    let mut names = ParameterNames::new();
    for text in strings(words) {
        names.extend(
            placeholders(text)
                .chain([text])
                .map(|variable| parameter_of(variable).to_owned()),
        );
    }
    names
}
