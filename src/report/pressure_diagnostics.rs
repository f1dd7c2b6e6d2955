//! Shows the results of `explain` on a terminal, in the form of a compiler's diagnostics. Pages use `source` instead.

use std::cmp::Reverse;

use annotate_snippets::{Annotation, AnnotationKind, Group, Level, Message, Snippet};

use super::grouped;
use super::pressure::{NO_LINE, ShaderPressure, describe_private_memory, line_ranges};
use crate::results::{Document, Line, Place};
use crate::table::diagnostic::{MARGIN, append_line, indent_of, printable_source, truncate};
use crate::table::printable;
use crate::table::terminal::Screen;
use crate::words::counted;

/// How many lines each diagnostic quotes without `--wide`.
const MAX_QUOTED_LINES: usize = 5;

/// Renders the diagnostics that stand above a document's tables. Only `explain` has any.
pub fn render(document: &Document, screen: Screen) -> String {
    let Document::Explain(record) = document else { return String::new() };
    let mut text = String::new();
    for shader in ShaderPressure::shown(record) {
        let diagnostics = PressureDiagnostics { shader: &shader, screen };
        text += &screen.renderer().render(&diagnostics.groups());
        text += "\n\n";
    }
    text
}

/// Builds the diagnostics of one shader.
struct PressureDiagnostics<'a> {
    shader: &'a ShaderPressure<'a>,
    screen: Screen,
}

/// A place in the source, and its label.
type LabelledPlace<'a> = (&'a Place, String);

impl<'a> PressureDiagnostics<'a> {
    /// The peak, what is live there, the lines that exceed the register limit, and the lines that use private memory.
    fn groups(&self) -> Vec<Group<'a>> {
        let limit = self.shader.explained.register_limit.unwrap_or(0);
        let over_limit = self.heaviest_lines(
            Level::HELP,
            &format!("over the limit of {limit}"),
            |line| if self.shader.exceeds_limit(line) { line.live } else { 0 },
            |line| format!("{} live", line.live),
        );
        let private_memory = self.heaviest_lines(
            Level::WARNING,
            "with spills or scratch",
            |line| line.spills.saturating_add(line.scalar_spills).saturating_add(line.scratch),
            describe_private_memory,
        );
        [Some(self.peak()), self.holders(), over_limit, private_memory]
            .into_iter()
            .flatten()
            .collect()
    }

    /// Quotes the line at which most registers are live, with the remarks on the shader.
    fn peak(&self) -> Group<'a> {
        let peak = self.shader.peak;
        let level = if self.shader.is_held_back() { Level::WARNING } else { Level::NOTE };
        let registers = counted(peak.live as usize, "live vector register");
        let group = self.new_group(level, &format!("{} peaks at {registers}", self.shader.title()));

        let label = (&peak.place, format!("{} live here", peak.live));
        let group = self.add_places(group, vec![label], AnnotationKind::Primary);
        group.elements(self.shader.remarks().iter().map(|remark| self.note(remark)))
    }

    /// Quotes the lines that made the values which are live at the peak.
    fn holders(&self) -> Option<Group<'a>> {
        let holders = &self.shader.explained.pressure.held;
        if holders.is_empty() {
            return None;
        }

        let (quoted, others) = holders.split_at(self.max_quoted_lines().min(holders.len()));
        let (with_source, without_source): (Vec<_>, Vec<_>) = quoted
            .iter()
            .partition(|holder| self.shader.source_line(&holder.place).is_some());
        let mut group = self.new_group(Level::NOTE, "what is live there, by the line that made it");
        for holder in with_source.into_iter().chain(without_source) {
            let label = (&holder.place, counted(holder.registers as usize, "register"));
            group = self.add_places(group, vec![label], AnnotationKind::Context);
        }

        if !others.is_empty() {
            let registers: u64 = others.iter().map(|holder| u64::from(holder.registers)).sum();
            let lines = counted(others.len(), "other line");
            group = group.element(self.note(&format!("{registers} more from {lines}, which --wide shows")));
        }
        Some(group)
    }

    /// Counts the lines whose `weight` is above 0, and quotes the heaviest in the order of the source. Returns `None`
    /// if there are no such lines. `description` follows the count in the title.
    fn heaviest_lines(
        &self,
        level: Level<'a>,
        description: &str,
        weight: impl Fn(&Line) -> u32,
        label: impl Fn(&Line) -> String,
    ) -> Option<Group<'a>> {
        let all_lines = &self.shader.explained.pressure.lines;
        let mut lines: Vec<_> = all_lines.iter().filter(|line| weight(line) > 0).collect();
        let count = lines.len();
        if count == 0 {
            return None;
        }
        lines.sort_by_key(|line| Reverse(weight(line)));
        lines.truncate(self.max_quoted_lines());
        lines.sort_by_key(|line| &line.place);

        let noun = if lines.iter().all(|line| line.place.line.is_none()) { "function" } else { "line" };
        let mut group = self.new_group(level, &format!("{} {description}", counted(count, noun)));
        for lines_of_file in grouped(lines, |&line| &line.place.file).into_values() {
            let labels = lines_of_file.into_iter().map(|line| (&line.place, label(line))).collect();
            group = self.add_places(group, labels, AnnotationKind::Context);
        }
        if count > self.max_quoted_lines() {
            let ranges = line_ranges(all_lines, |line| weight(line) > 0);
            group = group.element(self.note(&format!("all of them: {ranges}")));
        }
        Some(group)
    }

    /// Adds places of one file, which must be in ascending order. A place whose source is not known becomes a note.
    fn add_places(
        &self,
        mut group: Group<'a>,
        labels: Vec<LabelledPlace<'a>>,
        kind: AnnotationKind,
    ) -> Group<'a> {
        let (with_source, without_source): (Vec<_>, Vec<_>) = labels
            .into_iter()
            .partition(|(place, _)| self.shader.source_line(place).is_some());
        if let Some(snippet) = self.snippet(&with_source, kind) {
            group = group.element(snippet);
        }

        for (place, label) in without_source {
            let note = if *place != Place::default() {
                format!("{place}: {label}")
            } else if kind == AnnotationKind::Primary {
                format!("{label}, in the driver's own code")
            } else {
                format!("{label}: {NO_LINE}")
            };
            group = group.element(self.note(&note));
        }
        group
    }

    /// Quotes the source from the first of these places to the last, with each place underlined and labelled.
    fn snippet(
        &self,
        labels: &[LabelledPlace<'a>],
        kind: AnnotationKind,
    ) -> Option<Snippet<'a, Annotation<'a>>> {
        let (first_place, _) = labels.first()?;
        let file = first_place.file.as_deref()?;
        let first_number = first_place.line? as usize;
        // The renderer would let a long line exceed the width, and it writes the label after the underline.
        let room = self.screen.width() - MARGIN;

        let mut source = String::new();
        let mut annotations = Vec::new();
        let mut next_number = first_number;
        let mut underline = 0..0;
        for (place, label) in labels {
            let number = place.line? as usize;
            let label = match &place.function {
                Some(function) => format!("{label}, in {}", printable(function)),
                None => label.clone(),
            };
            // The last line that this appends is the labelled one.
            for line in self.shader.files[file].get(next_number - 1..number)? {
                let line = truncate(&printable_source(line), room);
                let underline_end = room.saturating_sub(label.chars().count()).max(indent_of(&line) + 1);
                underline = append_line(&mut source, &line, underline_end);
            }
            annotations.push(kind.span(underline.clone()).label(label));
            next_number = number + 1;
        }
        Some(
            Snippet::source(source)
                .path(printable(file))
                .line_start(first_number)
                .annotations(annotations),
        )
    }

    fn max_quoted_lines(&self) -> usize {
        if self.screen.wide { usize::MAX } else { MAX_QUOTED_LINES }
    }

    fn new_group(&self, level: Level<'a>, title: &str) -> Group<'a> {
        Group::with_title(level.secondary_title(self.screen.wrap_beside_margin(title)))
    }

    fn note(&self, text: &str) -> Message<'a> {
        Level::NOTE.message(self.screen.wrap_beside_margin(text))
    }
}
