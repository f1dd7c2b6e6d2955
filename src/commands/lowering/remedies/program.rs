//! Reads the source files of one kernel, and applies a remedy for loops to each loop in them that Tint guards.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::{Path, PathBuf};

use indexmap::IndexMap;

use super::for_loop::LoopContext;
use super::globals::Globals;
use super::locals::{Locals, locals_by_function};
use super::rewrite::{Rewrite, TextEdit};
use super::tokens::Tokens;
use crate::Result;
use crate::results::{Guard, GuardKind};
use crate::shader::compile::{Expanded, SourceEditor};

/// A remedy for one loop, which is given by its first token. It returns `None` if it does not fit that loop.
type LoopRemedy = fn(&LoopContext, usize) -> Option<Vec<TextEdit>>;

/// A file, and a line in it counting from 1.
type FileLine<'a> = (&'a Path, usize);

/// The WGSL of one kernel, both as its author wrote it and as the compiler sees it.
pub struct WgslProgram {
    /// The kernel's own file, and then the files that it imports.
    pub files: Vec<WgslFile>,
    /// The one text that the compiler gets, with imports and definitions expanded.
    expanded: Expanded,
    /// The guards that Tint adds to the kernel.
    guards: Vec<Guard>,
}

/// One source file in three forms. Text is blanked out with spaces, so a byte has the same offset in all three.
pub struct WgslFile {
    pub path: PathBuf,
    /// The text as the author wrote it.
    pub written: String,
    /// The text without its directives, such as `#if`. It has the code of all the variants.
    any_variant: String,
    /// The text without its directives, and without the lines that they leave out of this kernel.
    this_variant: String,
}

impl WgslFile {
    pub(super) fn tokens(&self) -> Tokens<'_> {
        Tokens::new(&self.written, &self.any_variant, &self.this_variant)
    }
}

impl WgslProgram {
    /// Reads a kernel's files. `expand` must expand the kernel's WGSL, and pass each file that it reads through the
    /// editor that it is given. `guards` are those that Tint adds to the kernel.
    pub fn read(expand: impl Fn(SourceEditor) -> Result<Expanded>, guards: &[Guard]) -> Result<Self> {
        // This editor changes nothing, and only notes what is read.
        let texts_by_path = RefCell::new(IndexMap::new());
        let expanded = expand(&|path, text| {
            texts_by_path.borrow_mut().insert(path.to_owned(), text.clone());
            text
        })?;

        let compiled_lines: HashSet<FileLine> = (1..).map_while(|line| expanded.place(line)).collect();
        let mut files = Vec::new();
        for (path, written) in texts_by_path.into_inner() {
            let any_variant = blank_lines(&written, |_, line| is_directive(line));
            // If the expanded text does not tell where its lines came from, every line counts as compiled.
            let this_variant = blank_lines(&any_variant, |number, _| {
                expanded.has_lines() && !compiled_lines.contains(&(&*path, number))
            });
            files.push(WgslFile { path, written, any_variant, this_variant });
        }
        Ok(Self { files, expanded, guards: guards.into() })
    }

    /// Tint's guards of one kind, as far as their lines are known.
    pub(super) fn located_guards(&self, kind: GuardKind) -> impl Iterator<Item = &Guard> {
        self.guards
            .iter()
            .filter(move |guard| guard.kind == kind && guard.place.line.is_some())
    }

    /// Applies a remedy to each loop that Tint guards, and that the remedy fits.
    pub(super) fn rewrite_loops(&self, remedy: LoopRemedy) -> Rewrite {
        let guarded_lines: HashSet<FileLine> = self
            .located_guards(GuardKind::Loop)
            .filter_map(|guard| Some((Path::new(guard.place.file.as_ref()?), guard.place.line? as usize)))
            .collect();
        // If there are loop guards but none has a line, any loop may have one.
        let may_any_be_guarded =
            guarded_lines.is_empty() && self.guards.iter().any(|guard| guard.kind == GuardKind::Loop);

        let functions = locals_by_function(&self.expanded);
        let fits_by_line = self.expanded.has_lines().then(|| self.try_on_expanded_text(remedy, &functions));
        let all_tokens: Vec<Tokens> = self.files.iter().map(WgslFile::tokens).collect();
        let globals = Globals::of(&all_tokens);

        let mut rewrite = Rewrite::default();
        for (file, tokens) in self.files.iter().zip(&all_tokens) {
            let context = LoopContext {
                tokens,
                globals: &globals,
                functions: &functions,
                fits_when_expanded: fits_by_line.is_some(),
            };
            let loops: Vec<usize> = tokens.loops().collect();
            for loops_on_line in loops.chunk_by(|left, right| tokens.line(*left) == tokens.line(*right)) {
                let line: FileLine = (&file.path, tokens.line(loops_on_line[0]));
                if !may_any_be_guarded && !guarded_lines.contains(&line) {
                    continue;
                }
                let fits = match &fits_by_line {
                    Some(fits_by_line) => fits_by_line.get(&line).cloned().unwrap_or_default(),
                    None => vec![true; loops_on_line.len()],
                };
                // A definition may add a loop to the expanded line, and then the two lists do not pair up.
                if fits.len() != loops_on_line.len() {
                    continue;
                }

                for (&first_token, fits) in loops_on_line.iter().zip(fits) {
                    if fits && let Some(edits) = remedy(&context, first_token) {
                        rewrite.add(&file.path, tokens.start(first_token), edits);
                    }
                }
            }
        }
        rewrite
    }

    /// For each line of the source that has loops, whether the remedy fits each of those loops in the expanded text.
    ///
    /// The author's text is not enough to decide, since a definition such as `#define LIMIT n` can hide what a loop's
    /// bound depends on.
    fn try_on_expanded_text(
        &self,
        remedy: LoopRemedy,
        functions: &HashMap<String, Locals>,
    ) -> HashMap<FileLine<'_>, Vec<bool>> {
        let text = &self.expanded.text;
        let tokens = Tokens::new(text, text, text);
        let globals = Globals::of([&tokens]);
        let context =
            LoopContext { tokens: &tokens, globals: &globals, functions, fits_when_expanded: false };

        let mut fits_by_line = HashMap::<FileLine, Vec<bool>>::new();
        for first_token in tokens.loops() {
            if let Some(line) = self.expanded.place(tokens.line(first_token)) {
                let fits = remedy(&context, first_token).is_some();
                fits_by_line.entry(line).or_default().push(fits);
            }
        }
        fits_by_line
    }
}

/// Whether a line is a directive of the preprocessor, such as `#ifdef A`.
fn is_directive(line: &str) -> bool {
    let Some(after_hash) = line.trim_start().strip_prefix('#') else { return false };
    after_hash.trim_start().starts_with(char::is_lowercase)
}

/// Replaces each byte of some lines with a space, and keeps the newlines. `should_blank` gets each line's number and
/// text.
fn blank_lines(text: &str, should_blank: impl Fn(usize, &str) -> bool) -> String {
    let mut blanked = String::with_capacity(text.len());
    for (number, line) in (1..).zip(text.split_inclusive('\n')) {
        if should_blank(number, line) {
            blanked.extend(line.bytes().map(|byte| if byte == b'\n' { '\n' } else { ' ' }));
        } else {
            blanked += line;
        }
    }
    blanked
}
