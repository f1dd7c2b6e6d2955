//! What a list of variants and a lifted bench file both need: TOML's spellings, and names for files.

use std::collections::HashSet;

use toml::{Table, Value};

use super::modules::CapturedShader;
use crate::layer::protocol;
use crate::paths::file_name;
use crate::plan::Constants;
use crate::saving;
use crate::shader::reflect::SpecConstant;

/// The most characters of a pipeline's name that go into a file's, which may have 255 bytes.
const NAME_LIMIT: usize = 200;

/// A number or boolean as text, as the value that reads back the same.
pub fn scalar(text: &str) -> Value {
    match (text.parse::<bool>(), text.parse::<i64>(), text.parse::<f64>()) {
        (Ok(truth), ..) => truth.into(),
        (_, Ok(whole), _) if text != "-0" => whole.into(),
        (.., Ok(real)) if text.parse::<u64>().is_err() => real.into(),
        _ => text.into(),
    }
}

pub fn constants(constants: &Constants) -> Value {
    let mut ordered: Vec<_> = constants.iter().collect();
    ordered.sort_by_key(|(key, _)| key.parse::<u32>().ok());
    ordered
        .into_iter()
        .map(|(key, value)| (key.clone(), scalar(value)))
        .collect::<Table>()
        .into()
}

/// A shader's constants, by name where it has one that is theirs alone.
pub fn named_constants(CapturedShader { module, parsed, .. }: &CapturedShader) -> Constants {
    let declared = parsed.constants(&Constants::new()).unwrap_or_default();
    let name = |id: &String| {
        let own = declared.iter().find(|constant| constant.answers_to(id))?;
        let is_shared = |other: &SpecConstant| other.name == own.name && other.id != own.id;
        own.name
            .clone()
            .filter(|name| name.parse::<u32>().is_err() && !declared.iter().any(is_shared))
    };
    module
        .constants
        .iter()
        .map(|(id, value)| (name(id).unwrap_or(id.clone()), value.clone()))
        .collect()
}

/// The keys that make a compute pipeline ask what the program's did.
pub fn subgroups(stage: &protocol::StageDescription) -> Table {
    let size = stage.subgroup_size.map(|size| ("subgroup_size", size.into()));
    let flags = [
        ("full_subgroups", stage.full_subgroups.into()),
        ("varying_subgroups", stage.varying_subgroups.into()),
    ];
    size.into_iter().chain(flags).map(|(key, value)| (key.into(), value)).collect()
}

/// A line for each key, with tables inline. An empty one is left out.
pub fn lines(table: &Table) -> String {
    let filled = table
        .iter()
        .filter(|(_, value)| value.as_table().is_none_or(|table| !table.is_empty()));
    let line = |(key, value): (&String, &Value)| {
        let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        format!("{} = {value}\n", if is_bare { key.clone() } else { Value::from(key.as_str()).to_string() })
    };
    filled.map(line).collect()
}

/// Gives out names for files, no two of them the same even where case is ignored.
#[derive(Default)]
pub struct FileNames(HashSet<String>);

impl FileNames {
    pub fn take(&mut self, name: &str) -> String {
        let mut base = file_name(&name.replace(' ', "_"));
        base.truncate(base.floor_char_boundary(NAME_LIMIT));
        saving::numbered(&base)
            .find(|name| self.0.insert(name.to_lowercase()))
            .unwrap_or_default()
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;
    use proptest::test_runner::RngSeed;

    use super::*;

    proptest! {
        #![proptest_config(ProptestConfig { rng_seed: RngSeed::Fixed(1), ..Default::default() })]

        #[test]
        fn a_float_keeps_its_bits_through_toml(real in any::<f32>()) {
            let table: Table = lines(&Table::from_iter([("a b".into(), scalar(&real.to_string()))])).parse().unwrap();
            let read = table["a b"].to_string().trim_matches('"').parse::<f64>().unwrap() as f32;
            prop_assert_eq!(read.to_bits(), real.to_bits());
        }

        #[test]
        fn any_name_is_one_file_of_its_own(name in "[aA./ é\\\\{}\n]{1,300}") {
            let mut names = FileNames::default();
            let [first, second] = [names.take(&name), names.take(&name.to_uppercase())];
            prop_assert!(first.to_lowercase() != second.to_lowercase() && second.len() < 250);
            prop_assert!(!first.contains(['/', '{', '\n']) && !first.starts_with('.'), "{}", first);
        }
    }
}
