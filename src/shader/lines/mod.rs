//! Gives a module a [`LineTable`], from its debug information, from markers in its WGSL, or else from its functions.

mod debugging;
mod markers;

use std::collections::{BTreeMap, HashMap};
use std::path::Path;

use indexmap::IndexSet;
use spirv::Op;

use self::debugging::DebugInfo;
pub use self::markers::{MarkerPlaces, marked};
use super::compile;
use super::reflect::{self, BOUND};
use crate::plan::{LineTable, Module, Place, ShaderFile};
use crate::{Result, files, paths};

/// What stands before a module's strings.
const PREAMBLE: [Op; 7] = [
    Op::Capability,
    Op::Extension,
    Op::ExtInstImport,
    Op::MemoryModel,
    Op::EntryPoint,
    Op::ExecutionMode,
    Op::ExecutionModeId,
];

/// Replaces a module's lines, or the markers of its WGSL, with the numbers of a trace.
pub fn trace(module: &mut Module, marks: Option<&MarkerPlaces>) -> Result<()> {
    let instructions = reflect::instructions(&module.words)?;
    let debugging = DebugInfo::new(&instructions);
    let name = module.hash();
    let mut writer = LineWriter {
        words: module.words[..reflect::HEADER_WORDS].to_vec(),
        file: module.words[BOUND],
        ..LineWriter::default()
    };
    writer.words[BOUND] += 1;
    let start = instructions
        .iter()
        .take_while(|one| reflect::opcode(one).is_some_and(|op| PREAMBLE.contains(&op)));
    let (preamble, rest) = instructions.split_at(start.count());
    writer.words.extend(preamble.concat());
    writer.push(
        Op::String,
        &[&[writer.file], bytemuck::pod_collect_to_vec(name.as_bytes()).as_slice(), &[0]].concat(),
    );

    let mut loops = HashMap::new();
    for &instruction in rest {
        let moved = match marks {
            Some(marks) => debugging.marker(instruction).map(|number| marks.place(number).cloned()),
            None => debugging.line(instruction),
        };
        if let Some(place) = moved {
            writer.move_to(place);
            continue;
        }
        match (reflect::opcode(instruction), instruction) {
            (Some(Op::Function), &[_, _, id, ..]) => {
                let is_all_there_is = marks.is_none() && !debugging.has_lines;
                let file = Some(module.kernel.to_string());
                let function = Some(debugging.function(id));
                writer.move_to(is_all_there_is.then_some(Place { file, line: None, function }));
            }
            // A loop's step comes after its body's markers, but belongs to its head.
            (Some(Op::LoopMerge), &[_, _, step, ..]) if marks.is_some() => {
                _ = loops.insert(step, writer.current);
            }
            (Some(Op::Label), [_, label]) => writer.current = loops.remove(label).unwrap_or(writer.current),
            _ => {}
        }
        writer.copy(instruction);
    }
    let mut trace = LineTable { name, places: writer.places.into_iter().collect(), ..LineTable::default() };
    if let Some(marks) = marks {
        trace.sources.clone_from(&marks.sources);
    } else {
        trace.sources = sources(&trace.places, debugging.texts);
        let given = module.kernel.to_string();
        trace.rename_files(|file| paths::like(Path::new(&given), Path::new(file)).display().to_string());
    }
    (module.words, module.trace) = (writer.words, Some(trace));
    Ok(())
}

/// The text that the module holds, or else the file as it is now. A module may name any file, so only shaders are read.
fn sources(places: &[Place], mut embedded: BTreeMap<String, String>) -> BTreeMap<String, String> {
    let on_disk = |path: &Path| {
        compile::language(&ShaderFile { path: path.into(), ..ShaderFile::default() })
            .filter(|_| path.is_file())?;
        files::read_text(path, compile::TEXT_LIMIT).ok()
    };
    let files = places
        .iter()
        .filter(|place| place.line.is_some())
        .filter_map(|place| place.file.as_ref());
    let with_text =
        |file: &String| Some((file.clone(), embedded.remove(file).or_else(|| on_disk(Path::new(file)))?));
    IndexSet::<_>::from_iter(files).into_iter().filter_map(with_text).collect()
}

/// Copies instructions, with an `OpLine` wherever a block starts or the place changes.
#[derive(Default)]
struct LineWriter {
    words: Vec<u32>,
    /// The id of the made-up file's name.
    file: u32,
    places: IndexSet<Place>,
    /// The number of the place in force.
    current: Option<u32>,
    /// The same, as it was last written in this block.
    written: Option<Option<u32>>,
    /// Whether an `OpLine` may stand here: in a block, and not between a merge and its branch.
    is_open: bool,
}

impl LineWriter {
    fn move_to(&mut self, place: Option<Place>) {
        self.current = place.map(|place| self.places.insert_full(place).0 as u32 + 1);
    }

    fn push(&mut self, op: Op, operands: &[u32]) {
        self.words.push(((operands.len() as u32 + 1) << 16) | op as u32);
        self.words.extend(operands);
    }

    fn copy(&mut self, instruction: &[u32]) {
        match reflect::opcode(instruction) {
            Some(Op::Label) => (self.is_open, self.written) = (true, None),
            Some(Op::FunctionEnd) => self.is_open = false,
            Some(Op::Phi | Op::Variable) => {}
            op => {
                if self.is_open && self.written.replace(self.current) != Some(self.current) {
                    match self.current {
                        Some(number) => self.push(Op::Line, &[self.file, number, 0]),
                        None => self.push(Op::NoLine, &[]),
                    }
                }
                self.is_open &= !matches!(op, Some(Op::LoopMerge | Op::SelectionMerge));
            }
        }
        self.words.extend(instruction);
    }
}
