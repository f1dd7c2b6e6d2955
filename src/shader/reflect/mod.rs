//! Reads from SPIR-V what an entry point needs from a pipeline: its descriptors, workgroup size, varyings and so on.
//!
//! [`ParsedModule`] indexes a binary. [`ParsedModule::reflect`] then works out its constants and types, and describes
//! one entry point as a [`Reflection`].

mod binary;
mod constants;
mod declarations;
mod entry_point;
mod literals;
mod members;
mod newer;
mod parse;
mod repeatability;
mod spec_constant;
mod types;
mod uses;
mod variables;
mod varyings;

pub use self::binary::{
    BOUND, HEADER_WORDS, instructions, literal_string, opcode, retain_instructions, words,
};
pub use self::declarations::Declarations;
pub use self::literals::{bits_from_bytes, format_scalar, parse_number};
pub use self::parse::{EntryPoint, ParsedModule};
pub use self::spec_constant::SpecConstant;
pub use self::types::{Type, TypeShape};
use crate::plan::Constants;
use crate::plan::reflection::Reflection;
use crate::{Error, Result};

/// Reflects the named entry point, or the module's only one. Errors do not name the file.
pub fn reflect(words: &[u32], entry: Option<&str>, constants: &Constants) -> Result<Reflection> {
    let parsed = ParsedModule::new(words)?;
    let names: Vec<_> = parsed.entry_points.iter().map(|entry| entry.name.as_str()).collect();
    let index = choose_entry(&names, entry)?;
    parsed.reflect(&parsed.entry_points[index], constants)
}

/// The index of the wanted entry point, or of the only one.
pub fn choose_entry(names: &[&str], wanted: Option<&str>) -> Result<usize> {
    if names.is_empty() {
        return Err(Error::Input("it has no entry point".into()));
    }
    let list = names.join(", ");
    match wanted {
        None if names.len() == 1 => Ok(0),
        None => Err(Error::Input(format!("it has several entry points; name one of {list}"))),
        Some(wanted) => names
            .iter()
            .position(|name| *name == wanted)
            .ok_or_else(|| Error::Input(format!("no entry point is `{wanted}`; it has {list}"))),
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;
    use crate::shader::builtin;

    #[test]
    fn every_truncation_is_refused() {
        let words = builtin::module("harness/stream").unwrap().words;
        for length in 0..words.len() {
            assert!(reflect(&words[..length], None, &Constants::new()).is_err(), "{length} words");
        }
    }

    proptest! {
        #![proptest_config(ProptestConfig { cases: 2000, rng_seed: prop::test_runner::RngSeed::Fixed(1), ..Default::default() })]
        #[test]
        fn a_damaged_module_gives_an_error_or_a_usable_size(
            changes in prop::collection::vec((any::<prop::sample::Index>(), prop_oneof![0..64u32, any::<u32>()]), 1..4),
        ) {
            let mut words = builtin::module("calibrate/residency.shared8k").unwrap().words;
            for (index, word) in changes {
                *index.get_mut(&mut words) = word;
            }
            if let Ok(reflection) = reflect(&words, None, &Constants::new()) {
                prop_assert!(reflection.workgroup_size.iter().product::<u32>() > 0);
            }
        }
    }
}
