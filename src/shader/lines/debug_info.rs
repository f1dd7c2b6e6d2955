//! Reads what a module says about its source, in either of SPIR-V's two forms: the core instructions such as `OpLine`,
//! or those of `NonSemantic.Shader.DebugInfo`.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use spirv::Op;

use super::markers::MARKER_VARIABLE;
use crate::paths::tidy;
use crate::plan::Place;
use crate::shader::reflect;

/// The start of the name of the extended instruction set. The next four constants are instructions in that set.
const DEBUG_INFO_SET: &[u8] = b"NonSemantic.Shader.DebugInfo.";
const DEBUG_SOURCE: u32 = 35;
const DEBUG_SOURCE_CONTINUED: u32 = 102;
const DEBUG_LINE: u32 = 103;
const DEBUG_NO_LINE: u32 = 104;
/// Before SPIR-V 1.1, glslang puts its options ahead of the embedded text, between these two strings.
const OPTIONS_START: &str = "// OpModuleProcessed";
const OPTIONS_END: &str = "#line 1\n";

/// An instruction that only says where the instructions after it come from.
pub enum LineDirective {
    /// They come from this place.
    At(Place),
    /// They come from no known place.
    Unknown,
}

/// A module's debug information.
#[derive(Default)]
pub struct DebugInfo<'a> {
    /// Whether any instruction has a source line.
    pub has_lines: bool,
    /// The embedded source text, by file.
    pub texts: BTreeMap<String, String>,
    /// The steps that glslang wrote as comments ahead of a text, such as `define-macro TILE=16`.
    pub commented_steps: Vec<String>,
    /// The id of the imported [`DEBUG_INFO_SET`].
    pub debug_set: Option<u32>,
    /// The text of each `OpString`, and the file name of each `DebugSource`.
    strings: HashMap<u32, &'a [u8]>,
    /// The text of each `OpName`.
    names: HashMap<u32, &'a [u8]>,
    /// The value of each constant of one word.
    pub constants: HashMap<u32, u32>,
}

impl<'a> DebugInfo<'a> {
    pub fn new(instructions: &[&'a [u32]]) -> Self {
        let mut info = Self::default();
        // Each embedded text, with the id of its file's name.
        let mut texts = Vec::new();
        for instruction in instructions {
            info.read_instruction(instruction, &mut texts);
        }

        for (file_id, bytes) in texts {
            if !bytes.is_empty()
                && let Some(file) = info.file_name(file_id)
            {
                let (text, ..) = encoding_rs::UTF_8.decode(&bytes);
                let (options, source) = split_glslang_options(&text);
                let steps = options.lines().filter_map(|line| line.strip_prefix(OPTIONS_START));
                info.commented_steps.extend(steps.map(|step| step.trim().into()));
                info.texts.insert(file, source.into());
            }
        }
        info.has_lines = instructions
            .iter()
            .any(|instruction| matches!(info.line_directive(instruction), Some(LineDirective::At(_))));
        info
    }

    /// Indexes one instruction, and adds any source text in it to `texts`.
    fn read_instruction(&mut self, instruction: &'a [u32], texts: &mut Vec<(u32, Vec<u8>)>) {
        let continue_text = |texts: &mut Vec<(u32, Vec<u8>)>, more: &[u8]| {
            if let Some((_, text)) = texts.last_mut() {
                text.extend(more);
            }
        };
        match (reflect::opcode(instruction), instruction) {
            (Some(Op::ExtInstImport), [_, id, name @ ..])
                if reflect::literal_string(name).starts_with(DEBUG_INFO_SET) =>
            {
                self.debug_set = Some(*id);
            }
            (Some(Op::String), [_, id, text @ ..]) => {
                self.strings.insert(*id, reflect::literal_string(text));
            }
            (Some(Op::Name), [_, id, name @ ..]) => {
                self.names.insert(*id, reflect::literal_string(name));
            }
            (Some(Op::Constant), &[_, _, id, value]) => {
                self.constants.insert(id, value);
            }
            (Some(Op::Source), [_, _, _, file, text @ ..]) => {
                texts.push((*file, reflect::literal_string(text).into()));
            }
            (Some(Op::SourceContinued), [_, text @ ..]) => {
                continue_text(texts, reflect::literal_string(text));
            }
            (Some(Op::ExtInst), [_, _, id, set, rest @ ..]) if self.debug_set == Some(*set) => match rest {
                [DEBUG_SOURCE, file, optional_text @ ..] => {
                    if let Some(&text) = optional_text.first() {
                        texts.push((*file, self.string(text).into()));
                    }
                    self.strings.insert(*id, self.string(*file));
                }
                [DEBUG_SOURCE_CONTINUED, text] => continue_text(texts, self.string(*text)),
                _ => {}
            },
            _ => {}
        }
    }

    /// The string with this id, or an empty one.
    pub fn string(&self, id: u32) -> &'a [u8] {
        self.strings.get(&id).copied().unwrap_or_default()
    }

    /// The tidied path that an `OpString` or a `DebugSource` names.
    pub fn file_name(&self, id: u32) -> Option<String> {
        let name = String::from_utf8_lossy(self.strings.get(&id)?);
        Some(tidy(Path::new(&*name)).display().to_string())
    }

    /// What an instruction says about source lines, if it is an `OpLine`, an `OpNoLine`, or their extended form.
    pub fn line_directive(&self, instruction: &[u32]) -> Option<LineDirective> {
        let directive = |file_id: u32, line: Option<&u32>| match (self.file_name(file_id), line) {
            (Some(file), Some(&line)) if line > 0 => {
                LineDirective::At(Place { file: Some(file), line: Some(line), function: None })
            }
            _ => LineDirective::Unknown,
        };
        match (reflect::opcode(instruction)?, instruction) {
            (Op::Line, [_, file, line, _]) => Some(directive(*file, Some(line))),
            (Op::NoLine, _) => Some(LineDirective::Unknown),
            (Op::ExtInst, [_, _, _, set, rest @ ..]) if self.debug_set == Some(*set) => match rest {
                [DEBUG_LINE, source, line, ..] => Some(directive(*source, self.constants.get(line))),
                [DEBUG_NO_LINE] => Some(LineDirective::Unknown),
                _ => None,
            },
            _ => None,
        }
    }

    /// The number that an instruction stores, if the instruction is a marker.
    pub fn marker_number(&self, instruction: &[u32]) -> Option<u32> {
        let (Op::Store, [_, variable, value, ..]) = (reflect::opcode(instruction)?, instruction) else {
            return None;
        };
        // A linker may have added a suffix to the variable's name.
        let is_marker = self.names.get(variable)?.starts_with(MARKER_VARIABLE.as_bytes());
        if is_marker { self.constants.get(value).copied() } else { None }
    }

    /// A function's name without the parameter types that glslang adds to it, or else its id.
    pub fn function_name(&self, id: u32) -> String {
        let mangled = String::from_utf8_lossy(self.names.get(&id).copied().unwrap_or_default());
        let name = mangled.split('(').next().unwrap_or_default();
        if name.is_empty() { format!("%{id}") } else { name.into() }
    }
}

/// Splits an embedded text into the options that glslang put ahead of it, if any, and the source itself.
fn split_glslang_options(text: &str) -> (&str, &str) {
    match text.split_once(OPTIONS_END) {
        Some(parts) if text.starts_with(OPTIONS_START) => parts,
        _ => ("", text),
    }
}
