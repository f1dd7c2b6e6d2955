//! What a module says of its source, in either of SPIR-V's two forms: `OpLine`, or `NonSemantic.Shader.DebugInfo`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use spirv::Op;

use super::markers::VARIABLE;
use crate::paths::tidy;
use crate::plan::Place;
use crate::shader::reflect;

/// The extended instructions, and their numbers there.
const SET: &[u8] = b"NonSemantic.Shader.DebugInfo.";
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;
/// Before SPIR-V 1.1, glslang puts its options between these, ahead of the text.
const OPTIONS: (&str, &str) = ("// OpModuleProcessed", "#line 1\n");

#[derive(Default)]
pub struct DebugInfo<'a> {
    pub has_lines: bool,
    /// The embedded source, by file.
    pub texts: BTreeMap<String, String>,
    set: Option<u32>,
    /// Each `OpString`, and the file of each `DebugSource`.
    strings: HashMap<u32, &'a [u8]>,
    names: HashMap<u32, &'a [u8]>,
    constants: HashMap<u32, u32>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(instructions: &[&'a [u32]]) -> Self {
        let mut found = Self::default();
        let mut texts = Vec::<(u32, Vec<u8>)>::new();
        for &instruction in instructions {
            let string = |id| found.strings.get(id).copied().unwrap_or_default();
            let mut more = None;
            match (reflect::opcode(instruction), instruction) {
                (Some(Op::ExtInstImport), [_, id, name @ ..]) if reflect::text(name).starts_with(SET) => {
                    found.set = Some(*id);
                }
                (Some(Op::String), [_, id, text @ ..]) => _ = found.strings.insert(*id, reflect::text(text)),
                (Some(Op::Name), [_, id, name @ ..]) => _ = found.names.insert(*id, reflect::text(name)),
                (Some(Op::Constant), &[_, _, id, value]) => _ = found.constants.insert(id, value),
                (Some(Op::Source), [_, _, _, file, text @ ..]) => {
                    texts.push((*file, reflect::text(text).into()));
                }
                (Some(Op::SourceContinued), [_, text @ ..]) => more = Some(reflect::text(text)),
                (Some(Op::ExtInst), [_, _, id, set, rest @ ..]) if found.set == Some(*set) => match rest {
                    [DEBUG_SOURCE, file, text @ ..] => {
                        texts.extend(text.first().map(|text| (*file, string(text).into())));
                        found.strings.insert(*id, string(file));
                    }
                    [DEBUG_SOURCE_CONTINUED, text] => more = Some(string(text)),
                    _ => {}
                },
                _ => {}
            }
            texts
                .last_mut()
                .zip(more)
                .into_iter()
                .for_each(|((_, text), more)| text.extend(more));
        }
        for (file, text) in texts.into_iter().filter(|(_, text)| !text.is_empty()) {
            let text = encoding_rs::UTF_8.decode(&text).0;
            let own = text.split_once(OPTIONS.1).filter(|_| text.starts_with(OPTIONS.0));
            found
                .texts
                .extend(found.file(file).map(|file| (file, own.map_or(&*text, |(_, own)| own).into())));
        }
        found.has_lines = instructions.iter().any(|one| found.line(one).flatten().is_some());
        found
    }

    fn file(&self, id: u32) -> Option<String> {
        Some(
            tidy(Path::new(&*String::from_utf8_lossy(self.strings.get(&id)?)))
                .display()
                .to_string(),
        )
    }

    /// If the instruction only says where the next ones come from: that place, unless it says that they have none.
    pub fn line(&self, instruction: &[u32]) -> Option<Option<Place>> {
        let place = |file, line: Option<&u32>| {
            Some(Place {
                file: Some(self.file(file)?),
                line: Some(*line.filter(|line| **line > 0)?),
                function: None,
            })
        };
        match (reflect::opcode(instruction)?, instruction) {
            (Op::Line, [_, file, line, _]) => Some(place(*file, Some(line))),
            (Op::NoLine, _) => Some(None),
            (Op::ExtInst, [_, _, _, set, rest @ ..]) if self.set == Some(*set) => match rest {
                [DEBUG_LINE, source, line, ..] => Some(place(*source, self.constants.get(line))),
                [DEBUG_NO_LINE] => Some(None),
                _ => None,
            },
            _ => None,
        }
    }

    /// The number of the marker that this instruction is, if it is one. A linker may have added to the variable's name.
    pub fn marker(&self, instruction: &[u32]) -> Option<u32> {
        let (Op::Store, [_, variable, value, ..]) = (reflect::opcode(instruction)?, instruction) else {
            return None;
        };
        self.names.get(variable).filter(|name| name.starts_with(VARIABLE.as_bytes()))?;
        self.constants.get(value).copied()
    }

    /// A function's name without the types that glslang adds to it, or else its id.
    pub fn function(&self, id: u32) -> String {
        let name = String::from_utf8_lossy(self.names.get(&id).copied().unwrap_or_default());
        name.split('(')
            .next()
            .filter(|name| !name.is_empty())
            .map_or(format!("%{id}"), Into::into)
    }
}
