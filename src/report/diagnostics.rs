//! `explain` on a terminal, in the form of a compiler's diagnostics.

use std::cmp::Reverse;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Message, Snippet};

use super::grouped;
use super::pressure::{NO_LINE, ShaderPressure, memory, ranges};
use crate::results::{Document, Line, Place};
use crate::table::diagnostic::{MARGIN, cut, shown};
use crate::table::printable;
use crate::table::terminal::Screen;
use crate::words::counted;

/// How many lines of each kind are quoted without `--wide`.
const QUOTED: usize = 5;

/// What stands above a document's tables.
pub fn of(document: &Document, screen: Screen) -> String {
    let Document::Explain(record) = document else { return String::new() };
    let renderer = screen.renderer();
    let render = |shader: ShaderPressure| {
        renderer.render(&HazardDiagnostic { shader: &shader, screen }.groups()) + "\n\n"
    };
    ShaderPressure::all(record).map(render).collect()
}

struct HazardDiagnostic<'a> {
    shader: &'a ShaderPressure<'a>,
    screen: Screen,
}

/// A place, and what to say of it.
type Label<'a> = (&'a Place, String);

impl<'a> HazardDiagnostic<'a> {
    fn groups(&self) -> Vec<Group<'a>> {
        let over = |line: &Line| if self.shader.passes(line) { line.live } else { 0 };
        let limit = self.shader.explained.register_limit.unwrap_or(0);
        let over = self.lines(Level::HELP, &format!("over the limit of {limit}"), over, |line| {
            format!("{} live", line.live)
        });
        let uses = |line: &Line| line.spills.saturating_add(line.scalar_spills).saturating_add(line.scratch);
        let uses = self.lines(Level::WARNING, "with spills or scratch", uses, memory);
        [Some(self.peak()), self.held(), over, uses].into_iter().flatten().collect()
    }

    fn peak(&self) -> Group<'a> {
        let ShaderPressure { peak, .. } = self.shader;
        let level = if self.shader.is_held_back() { Level::WARNING } else { Level::NOTE };
        let title = format!(
            "{} peaks at {}",
            self.shader.title(),
            counted(peak.live as usize, "live vector register")
        );
        let label = (&peak.place, format!("{} live here", peak.live));
        let group = self.quote(self.group(level, &title), vec![label], AnnotationKind::Primary);
        group.elements(self.shader.remarks().iter().map(|remark| self.note(remark)))
    }

    fn held(&self) -> Option<Group<'a>> {
        let held = Some(&self.shader.explained.pressure.held).filter(|held| !held.is_empty())?;
        let (quoted, rest) = held.split_at(self.most().min(held.len()));
        let mut group = self.group(Level::NOTE, "what is live there, by the line that made it");
        let (lined, unlined): (Vec<_>, Vec<_>) =
            quoted.iter().partition(|it| self.shader.text(&it.place).is_some());
        for holder in lined.into_iter().chain(unlined) {
            let label = (&holder.place, counted(holder.registers as usize, "register"));
            group = self.quote(group, vec![label], AnnotationKind::Context);
        }
        let registers: u64 = rest.iter().map(|holder| u64::from(holder.registers)).sum();
        let others =
            format!("{registers} more from {}, which --wide shows", counted(rest.len(), "other line"));
        Some(group.elements((!rest.is_empty()).then(|| self.note(&others))))
    }

    /// The lines that have any weight. The heaviest are quoted, in the order of the source.
    fn lines(
        &self,
        level: Level<'a>,
        what: &str,
        weight: impl Fn(&Line) -> u32,
        label: impl Fn(&Line) -> String,
    ) -> Option<Group<'a>> {
        let all = &self.shader.explained.pressure.lines;
        let mut lines: Vec<_> = all.iter().filter(|line| weight(line) > 0).collect();
        let count = Some(lines.len()).filter(|&count| count > 0)?;
        lines.sort_by_key(|line| Reverse(weight(line)));
        lines.truncate(self.most());
        lines.sort_by_key(|line| &line.place);
        let noun = if lines.iter().all(|line| line.place.line.is_none()) { "function" } else { "line" };
        let mut group = self.group(level, &format!("{} {what}", counted(count, noun)));
        for lines in grouped(lines, |&line| &line.place.file).into_values() {
            let labels = lines.into_iter().map(|line| (&line.place, label(line))).collect();
            group = self.quote(group, labels, AnnotationKind::Context);
        }
        let every = || self.note(&format!("all of them: {}", ranges(all, |line| weight(line) > 0)));
        Some(group.elements((count > self.most()).then(every)))
    }

    /// Adds places of one file, in ascending order. Those whose text is not known are only named.
    fn quote(&self, group: Group<'a>, labels: Vec<Label<'a>>, kind: AnnotationKind) -> Group<'a> {
        let (known, unknown): (Vec<_>, Vec<_>) =
            labels.into_iter().partition(|(place, _)| self.shader.text(place).is_some());
        let named = |(place, label): &Label| match **place == Place::default() {
            true if kind == AnnotationKind::Primary => {
                self.note(&format!("{label}, in the driver's own code"))
            }
            true => self.note(&format!("{label}: {NO_LINE}")),
            false => self.note(&format!("{place}: {label}")),
        };
        group.elements(self.snippet(&known, kind)).elements(unknown.iter().map(named))
    }

    fn snippet(&self, labels: &[Label<'a>], kind: AnnotationKind) -> Option<Snippet<'a, Annotation<'a>>> {
        let file = labels.first()?.0.file.as_deref()?;
        let first = labels[0].0.line? as usize;
        let mut source = String::new();
        let mut annotations = Vec::new();
        let mut next = first;
        let mut span = 0..0;
        for (place, label) in labels {
            let within = place.function.as_ref().map(|function| format!(", in {}", printable(function)));
            let number = place.line? as usize;
            let label = label.clone() + &within.unwrap_or_default();
            // The renderer lets a long line pass the width, and writes the label after the underline.
            let room = self.screen.width() - MARGIN;
            for text in self.shader.files[file]
                .get(next - 1..number)?
                .iter()
                .map(|text| cut(&shown(text), room))
            {
                let indent = text.len() - text.trim_start().len();
                let underlined = room.saturating_sub(label.chars().count()).max(indent + 1);
                let end = text.char_indices().nth(underlined).map_or(text.len(), |(at, _)| at);
                span = source.len() + indent..source.len() + end;
                source.extend([&text, "\n"]);
            }
            annotations.push(kind.span(span.clone()).label(label));
            next = number + 1;
        }
        Some(
            Snippet::source(source)
                .path(printable(file))
                .line_start(first)
                .annotations(annotations),
        )
    }

    fn most(&self) -> usize {
        if self.screen.wide { usize::MAX } else { QUOTED }
    }

    fn group(&self, level: Level<'a>, title: &str) -> Group<'a> {
        Group::with_title(level.secondary_title(self.screen.beside_margin(title)))
    }

    fn note(&self, text: &str) -> Message<'a> {
        Level::NOTE.message(self.screen.beside_margin(text))
    }
}
