//! Caches the SPIR-V of the file that was compiled last, which a sweep of constants asks for again and again.

use std::collections::hash_map::{Entry, HashMap};

use super::compile::{Optimise, ResolvedSource, Spirv, slang};
use crate::Result;
use crate::plan::ShaderFile;

/// Which build of a file some SPIR-V is.
#[derive(PartialEq, Eq, Hash)]
enum MemoKey {
    /// One entry point of GLSL or HLSL.
    EntryPoint { name: String, optimise: Optimise, with_lines: bool },
    /// A Slang file, whose entry points are all compiled at once.
    Slang { with_lines: bool },
}

/// The successful builds of one file, with one set of definitions. Compiling another file empties it.
#[derive(Default)]
pub struct Memo {
    file: ShaderFile,
    builds: HashMap<MemoKey, Spirv>,
}

impl Memo {
    /// [`ResolvedSource::compile`], through the cache.
    pub(super) fn compile_entry_point(
        &mut self,
        source: &ResolvedSource,
        optimise: Optimise,
    ) -> Result<Option<Spirv>> {
        let key =
            MemoKey::EntryPoint { name: source.entry.to_owned(), optimise, with_lines: source.with_lines };
        match self.builds_of(source.file).entry(key) {
            Entry::Occupied(cached) => Ok(Some(cached.get().clone())),
            Entry::Vacant(slot) => {
                let Some(spirv) = source.compile(optimise)? else { return Ok(None) };
                Ok(Some(slot.insert(spirv).clone()))
            }
        }
    }

    /// [`slang::compile`], through the cache.
    pub(super) fn compile_slang(&mut self, file: &ShaderFile, with_lines: bool) -> Result<Spirv> {
        match self.builds_of(file).entry(MemoKey::Slang { with_lines }) {
            Entry::Occupied(cached) => Ok(cached.get().clone()),
            Entry::Vacant(slot) => Ok(slot.insert(slang::compile(file, with_lines)?).clone()),
        }
    }

    /// The cached builds of `file`. Those of any other file are dropped.
    fn builds_of(&mut self, file: &ShaderFile) -> &mut HashMap<MemoKey, Spirv> {
        if self.file != *file {
            *self = Self { file: file.clone(), builds: HashMap::new() };
        }
        &mut self.builds
    }
}
