//! Gives a module a [`LineTable`], so that a driver's listing or a hazard can be traced to the source.
//!
//! The places come from the module's debug information, from markers in its WGSL, or else from its functions' names.
//! Whichever it is, the module is rewritten so that each `OpLine` holds the number of a place in the table.

mod debug_info;
mod embedded;
mod markers;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use indexmap::IndexSet;
use spirv::Op;

use self::debug_info::{DebugInfo, LineDirective};
pub use self::embedded::EmbeddedSource;
pub use self::markers::{MarkerPlaces, expand_with_markers};
use super::compile;
use super::reflect::{self, BOUND, HEADER_WORDS};
use crate::plan::{LineTable, Module, Place};
use crate::{Result, files, paths};

/// The instructions that must stand before a module's `OpString`s.
const PREAMBLE: [Op; 7] = [
    Op::Capability,
    Op::Extension,
    Op::ExtInstImport,
    Op::MemoryModel,
    Op::EntryPoint,
    Op::ExecutionMode,
    Op::ExecutionModeId,
];

/// Replaces a module's own lines, or the `markers` of its WGSL, with the numbers of a new line table.
pub fn add_line_table(module: &mut Module, markers: Option<&MarkerPlaces>) -> Result<()> {
    let instructions = reflect::instructions(&module.words)?;
    let debug_info = DebugInfo::new(&instructions);
    let has_only_functions = markers.is_none() && !debug_info.has_lines;
    let kernel_name = module.kernel.to_string();
    let table_name = module.hash();

    let is_in_preamble =
        |instruction: &[u32]| reflect::opcode(instruction).is_some_and(|op| PREAMBLE.contains(&op));
    let preamble_length = instructions
        .iter()
        .take_while(|instruction| is_in_preamble(instruction))
        .count();
    let (preamble, rest) = instructions.split_at(preamble_length);
    let mut writer = LineWriter::new(&module.words[..HEADER_WORDS], preamble, &table_name);

    // The place of each loop's head, by the label of its continue target.
    let mut loop_heads = HashMap::new();
    for &instruction in rest {
        if let Some(markers) = markers {
            if let Some(number) = debug_info.marker_number(instruction) {
                writer.move_to(markers.place(number).cloned());
                continue;
            }
        } else if let Some(directive) = debug_info.line_directive(instruction) {
            match directive {
                LineDirective::At(place) => writer.move_to(Some(place)),
                LineDirective::Unknown => writer.move_to(None),
            }
            continue;
        }

        match (reflect::opcode(instruction), instruction) {
            (Some(Op::Function), &[_, _, id, ..]) if has_only_functions => {
                let function = Some(debug_info.function_name(id));
                writer.move_to(Some(Place { file: Some(kernel_name.clone()), line: None, function }));
            }
            (Some(Op::Function), [_, _, _, ..]) => writer.move_to(None),
            // A loop's step comes after the markers of its body, but belongs to its head.
            (Some(Op::LoopMerge), &[_, _, continue_target, ..]) if markers.is_some() => {
                loop_heads.insert(continue_target, writer.current);
            }
            (Some(Op::Label), [_, label]) if let Some(head) = loop_heads.remove(label) => {
                writer.current = head;
            }
            _ => {}
        }
        writer.copy(instruction);
    }

    let places = writer.places.into_iter().collect();
    let mut table = LineTable { name: table_name, places, ..LineTable::default() };
    if let Some(markers) = markers {
        table.sources.clone_from(&markers.sources);
    } else {
        table.sources = source_texts(&table.places, debug_info.texts);
        table
            .rename_files(|file| paths::like(Path::new(&kernel_name), Path::new(file)).display().to_string());
    }
    module.words = writer.words;
    module.line_table = Some(table);
    Ok(())
}

/// The text of each file that the places have lines in: what the module has `embedded`, or else the file on disk.
fn source_texts(places: &[Place], mut embedded: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let with_lines = places.iter().filter(|place| place.line.is_some());
    let files: IndexSet<&String> = with_lines.filter_map(|place| place.file.as_ref()).collect();

    let mut texts = BTreeMap::new();
    for file in files {
        if let Some(text) = embedded.remove(file).or_else(|| read_if_shader(Path::new(file))) {
            texts.insert(file.clone(), text);
        }
    }
    texts
}

/// Reads a file only if it has a shader's extension, since a module may name any file at all.
fn read_if_shader(path: &Path) -> Option<String> {
    let is_shader = compile::language_of_path(path).is_some() && path.is_file();
    if is_shader { files::read_text(path, compile::TEXT_LIMIT).ok() } else { None }
}

/// Copies instructions, with an `OpLine` wherever a block starts or the place changes.
#[derive(Default)]
struct LineWriter {
    words: Vec<u32>,
    /// The id of the `OpString` that every `OpLine` names as its file.
    file_id: u32,
    /// The places met so far. A place's number is its index plus 1.
    places: IndexSet<Place>,
    /// The number of the place in force, if there is one.
    current: Option<u32>,
    /// The value of `current` that was last written in this block, or `None` at the block's start.
    written: Option<Option<u32>>,
    /// Whether an `OpLine` may stand here: in a block, and not between a merge instruction and its branch.
    may_write_line: bool,
}

impl LineWriter {
    /// Starts a module with its header and preamble, and then an `OpString` of `file_name`. That name must fill whole
    /// words, as a hash does.
    fn new(header: &[u32], preamble: &[&[u32]], file_name: &str) -> Self {
        let mut writer = Self { words: header.to_vec(), file_id: header[BOUND], ..Self::default() };
        writer.words[BOUND] += 1;
        writer.words.extend(preamble.concat());

        let mut operands = vec![writer.file_id];
        operands.extend(bytemuck::pod_collect_to_vec::<u8, u32>(file_name.as_bytes()));
        operands.push(0);
        writer.push(Op::String, &operands);
        writer
    }

    /// Sets the place of the instructions that follow.
    fn move_to(&mut self, place: Option<Place>) {
        self.current = None;
        if let Some(place) = place {
            let (index, _) = self.places.insert_full(place);
            self.current = Some(index as u32 + 1);
        }
    }

    fn push(&mut self, op: Op, operands: &[u32]) {
        self.words.push(((operands.len() as u32 + 1) << 16) | op as u32);
        self.words.extend(operands);
    }

    /// Copies an instruction, after an `OpLine` or `OpNoLine` if one is needed and allowed.
    fn copy(&mut self, instruction: &[u32]) {
        match reflect::opcode(instruction) {
            Some(Op::Label) => {
                self.may_write_line = true;
                self.written = None;
            }
            Some(Op::FunctionEnd) => self.may_write_line = false,
            Some(Op::Phi | Op::Variable) => {}
            op => {
                if self.may_write_line && self.written != Some(self.current) {
                    match self.current {
                        Some(number) => self.push(Op::Line, &[self.file_id, number, 0]),
                        None => self.push(Op::NoLine, &[]),
                    }
                    self.written = Some(self.current);
                }
                if matches!(op, Some(Op::LoopMerge | Op::SelectionMerge)) {
                    self.may_write_line = false;
                }
            }
        }
        self.words.extend(instruction);
    }
}
