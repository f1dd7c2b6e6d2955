//! The SPIR-V of the source that was compiled last. A sweep of constants asks for it again and again.

use std::collections::hash_map::{Entry, HashMap};

use super::compile::{Optimise, ResolvedSource, Spirv, slang};
use crate::Result;
use crate::plan::ShaderFile;

type MemoKey = (Option<(String, Optimise)>, bool);

#[derive(Default)]
pub struct Memo {
    source: ShaderFile,
    /// By entry point, and whether it has lines. Slang compiles all of them at once.
    spirv: HashMap<MemoKey, Spirv>,
}

impl Memo {
    /// As [`ResolvedSource::compile`].
    pub(super) fn text(&mut self, text: &ResolvedSource, optimise: Optimise) -> Result<Option<Spirv>> {
        let known = self.of(text.source);
        let key = (Some((text.entry.to_owned(), optimise)), text.lines);
        if !known.contains_key(&key) {
            known.extend(text.compile(optimise)?.map(|spirv| (key.clone(), spirv)));
        }
        Ok(known.get(&key).cloned())
    }

    pub(super) fn slang(&mut self, source: &ShaderFile, lines: bool) -> Result<Spirv> {
        Ok(match self.of(source).entry((None, lines)) {
            Entry::Occupied(known) => known.get().clone(),
            Entry::Vacant(place) => place.insert(slang::compile(source, lines)?).clone(),
        })
    }

    fn of(&mut self, source: &ShaderFile) -> &mut HashMap<MemoKey, Spirv> {
        if self.source != *source {
            *self = Self { source: source.clone(), ..Self::default() };
        }
        &mut self.spirv
    }
}
