//! Helpers for writing both a list of variants and a lifted bench file: TOML values, and names for files.

use std::collections::HashSet;

use toml::{Table, Value};

use super::modules::CapturedShader;
use crate::layer::protocol;
use crate::paths::file_name;
use crate::plan::Constants;
use crate::saving;

/// The most bytes of a pipeline's name that go into a file name, which may have only 255 in all.
const NAME_LIMIT: usize = 200;

/// Converts the text of a number or a boolean to the TOML value that reads back as the same.
///
/// An integer above `i64::MAX` stays a string, since TOML cannot hold it. `-0` becomes a float, which keeps its
/// sign.
pub fn scalar(text: &str) -> Value {
    if let Ok(boolean) = text.parse::<bool>() {
        boolean.into()
    } else if let Ok(integer) = text.parse::<i64>()
        && text != "-0"
    {
        integer.into()
    } else if let Ok(float) = text.parse::<f64>()
        && text.parse::<u64>().is_err()
    {
        float.into()
    } else {
        text.into()
    }
}

/// A table with these keys and values.
pub fn table<const N: usize>(entries: [(&str, Value); N]) -> Table {
    entries.into_iter().map(|(key, value)| (key.into(), value)).collect()
}

/// A table of specialization constants. Those with names come first, and then the others in the order of their ids.
pub fn constants(constants: &Constants) -> Value {
    let mut ordered: Vec<_> = constants.iter().collect();
    ordered.sort_by_key(|(key, _)| key.parse::<u32>().ok());
    ordered
        .into_iter()
        .map(|(key, value)| (key.clone(), scalar(value)))
        .collect::<Table>()
        .into()
}

/// A shader's specialization constants, each keyed by its name if that is unambiguous, and otherwise by its id.
pub fn named_constants(shader: &CapturedShader) -> Constants {
    let declared = shader.parsed.constants(&Constants::new()).unwrap_or_default();
    let unique_name = |id: &String| {
        let own = declared.iter().find(|constant| constant.answers_to(id))?;
        let name = own.name.clone()?;
        let looks_like_id = name.parse::<u32>().is_ok();
        let is_shared = declared.iter().any(|other| other.name == own.name && other.id != own.id);
        (!looks_like_id && !is_shared).then_some(name)
    };
    let constants = shader.module.constants.iter();
    constants
        .map(|(id, value)| (unique_name(id).unwrap_or(id.clone()), value.clone()))
        .collect()
}

/// The keys that give a compute pipeline the subgroup settings that the program asked for.
pub fn subgroups(stage: &protocol::StageDescription) -> Table {
    let mut keys = Table::new();
    if let Some(size) = stage.subgroup_size {
        keys.insert("subgroup_size".into(), size.into());
    }
    keys.insert("full_subgroups".into(), stage.full_subgroups.into());
    keys.insert("varying_subgroups".into(), stage.varying_subgroups.into());
    keys
}

/// Writes a table as one `key = value` line for each key. A nested table is inline, or left out if it is empty.
pub fn lines(table: &Table) -> String {
    let mut text = String::new();
    for (key, value) in table {
        if value.as_table().is_some_and(Table::is_empty) {
            continue;
        }
        let is_bare = !key.is_empty() && key.chars().all(|c| c.is_ascii_alphanumeric() || "_-".contains(c));
        let key = if is_bare { key.clone() } else { Value::from(key.as_str()).to_string() };
        text += &format!("{key} = {value}\n");
    }
    text
}

/// Gives out names for files, no two of them the same even where case is ignored.
#[derive(Default)]
pub struct FileNames(HashSet<String>);

impl FileNames {
    /// Takes a free file name that is as close to `name` as possible.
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
            let table: Table = lines(&table([("a b", scalar(&real.to_string()))])).parse().unwrap();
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
