//! The files of one kernel, as remedies need to know them.

use std::cell::RefCell;
use std::collections::{HashMap, HashSet};
use std::path::PathBuf;

use indexmap::IndexMap;

use super::globals::Globals;
use super::heads::LoopContext;
use super::text::Tokens;
use super::types::{self, Locals};
use super::{Edits, Rewrite};
use crate::Result;
use crate::results::{Guard, GuardKind};
use crate::shader::compile::{Expanded, SourceEditor};

pub struct WgslProgram {
    /// The kernel's own file is the first.
    pub files: Vec<WgslFile>,
    expanded: Expanded,
    guards: Vec<Guard>,
}

/// Three forms of one text, in which each byte keeps its place.
pub struct WgslFile {
    pub path: PathBuf,
    pub written: String,
    /// With blanks for its directives.
    any_variant: String,
    /// With blanks too for what this variant's conditions leave out.
    this_variant: String,
}

impl WgslFile {
    pub(super) fn text(&self) -> Tokens<'_> {
        Tokens::new(&self.written, &self.any_variant, &self.this_variant)
    }
}

impl WgslProgram {
    /// `expand` makes the kernel's WGSL from its files, and `guards` are what Tint adds to that.
    pub fn read(expand: impl Fn(SourceEditor) -> Result<Expanded>, guards: &[Guard]) -> Result<Self> {
        let read = RefCell::new(IndexMap::new());
        let expanded = expand(&|path, text| {
            read.borrow_mut().insert(path.to_owned(), text.clone());
            text
        })?;
        let active = HashSet::<_>::from_iter((1..).map_while(|line| expanded.place(line)));
        let file = |(path, written): (PathBuf, String)| {
            let any_variant = blanked(&written, |_, line| is_directive(line));
            let is_left_out = |number, _: &str| expanded.has_lines() && !active.contains(&(&*path, number));
            WgslFile { this_variant: blanked(&any_variant, is_left_out), any_variant, written, path }
        };
        let files = read.into_inner().into_iter().map(file).collect();
        Ok(Self { files, expanded, guards: guards.into() })
    }

    /// Tint's guards of one kind whose lines are known.
    pub(super) fn guards(&self, kind: GuardKind) -> impl Iterator<Item = &Guard> {
        self.guards
            .iter()
            .filter(move |guard| guard.kind == kind && guard.place.line.is_some())
    }

    /// Has `rewrite` try each loop that Tint guards, which it is given by its first token.
    pub(super) fn rewrite_loops(&self, rewrite: fn(&LoopContext, usize) -> Option<Edits>) -> Rewrite {
        let line =
            |guard: &'_ Guard| Some((PathBuf::from(guard.place.file.as_ref()?), guard.place.line? as usize));
        let guarded = HashSet::<_>::from_iter(self.guards(GuardKind::Loop).filter_map(line));
        // If there are guards and none has a line, any loop may have one.
        let is_any = guarded.is_empty() && self.guards.iter().any(|guard| guard.kind == GuardKind::Loop);
        let functions = types::of(&self.expanded);
        let fitting = self.expanded.has_lines().then(|| self.fitting(rewrite, &functions));
        let texts: Vec<_> = self.files.iter().map(WgslFile::text).collect();
        let globals = Globals::of(&texts);
        let mut whole = Rewrite::default();
        for (file, text) in self.files.iter().zip(&texts) {
            let scope =
                LoopContext { text, globals: &globals, functions: &functions, is_vetted: fitting.is_some() };
            let loops: Vec<_> = text.loops().collect();
            for on_one_line in loops.chunk_by(|a, b| text.line(*a) == text.line(*b)) {
                let place = (file.path.clone(), text.line(on_one_line[0]));
                let fits = match &fitting {
                    Some(lines) => lines.get(&place).cloned().unwrap_or_default(),
                    None => vec![true; on_one_line.len()],
                };
                // A definition may bring a loop of its own, and then the two lists do not pair up.
                if fits.len() != on_one_line.len() || !(is_any || guarded.contains(&place)) {
                    continue;
                }
                for (&at, _) in on_one_line.iter().zip(fits).filter(|(_, fits)| *fits) {
                    if let Some(edits) = rewrite(&scope, at) {
                        whole.add(&file.path, text.start(at), edits);
                    }
                }
            }
        }
        whole
    }

    /// Whether `rewrite` fits each loop of a line, as the compiler sees it. A definition can hide what a bound depends on.
    fn fitting(
        &self,
        rewrite: fn(&LoopContext, usize) -> Option<Edits>,
        functions: &HashMap<String, Locals>,
    ) -> HashMap<(PathBuf, usize), Vec<bool>> {
        let plain = &self.expanded.text;
        let text = Tokens::new(plain, plain, plain);
        let scope = LoopContext { text: &text, globals: &Globals::of([&text]), functions, is_vetted: false };
        let mut lines = HashMap::<_, Vec<_>>::new();
        for at in text.loops() {
            if let Some((path, line)) = self.expanded.place(text.line(at)) {
                lines
                    .entry((path.into(), line))
                    .or_default()
                    .push(rewrite(&scope, at).is_some());
            }
        }
        lines
    }
}

fn is_directive(line: &str) -> bool {
    line.trim_start()
        .strip_prefix('#')
        .is_some_and(|rest| rest.trim_start().starts_with(char::is_lowercase))
}

/// The text with a space for each byte of some lines, which `is_blank` is given with their numbers.
fn blanked(text: &str, is_blank: impl Fn(usize, &str) -> bool) -> String {
    let line = |(number, line): (usize, &str)| match line.strip_suffix('\n') {
        _ if !is_blank(number, line) => line.to_owned(),
        Some(content) => " ".repeat(content.len()) + "\n",
        None => " ".repeat(line.len()),
    };
    (1..).zip(text.split_inclusive('\n')).map(line).collect()
}
