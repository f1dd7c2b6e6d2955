//! The source of each shader of `explain`, with the live registers and the instructions of each line.

use std::cmp::Reverse;

use super::annotated::{AnnotatedSource, FindingPlace, LineFigures, SourceFinding, sentence};
use crate::report::pressure::{ShaderPressure, describe_private_memory, shader_title, shown_shaders};
use crate::report::tables::stats::spills_cell;
use crate::results::{Explained, Explanation, Line, Place};
use crate::table::{Cell, Severity};
use crate::words::counted;

/// The shaders that are most worth changing come first, except in a comparison, whose pairs stay together. After them
/// come the shaders that have only their machine code.
pub fn sources(record: &Explanation) -> Vec<AnnotatedSource<'_>> {
    let is_comparison = !record.compared.is_empty();
    let mut shaders: Vec<_> = ShaderPressure::shown(record).collect();
    if !is_comparison {
        shaders.sort_by(ShaderPressure::worst_first);
    }

    let mut sources = Vec::new();
    for shader in shaders {
        let needs_attention = is_comparison || shader.is_held_back();
        sources.push(AnnotatedSource { needs_attention, ..with_pressure(shader) });
    }
    for explained in shown_shaders(record) {
        if explained.pressure.peak.is_none() && explained.machine_code.is_some() {
            sources.push(without_pressure(explained));
        }
    }
    sources
}

fn without_pressure(explained: &Explained) -> AnnotatedSource<'_> {
    AnnotatedSource {
        title: shader_title(&explained.row),
        link_names: vec![shader_title(&explained.row)],
        machine_code: explained.machine_code.as_deref(),
        ..AnnotatedSource::default()
    }
}

fn with_pressure(shader: ShaderPressure<'_>) -> AnnotatedSource<'_> {
    let mut findings = vec![peak(&shader), holders(&shader), over_limit(&shader), private_memory(&shader)];
    findings.retain(|finding| !finding.places.is_empty());

    let mut lines = Vec::new();
    for line in &shader.explained.pressure.lines {
        lines.push(LineFigures {
            place: line.place.clone(),
            figures: vec![line.live.to_string(), line.instructions.to_string()],
            bar: f64::from(line.live) / f64::from(shader.peak.live.max(1)),
            instructions: &line.ir,
        });
    }

    AnnotatedSource {
        summary: summary(&shader),
        lead: shader.remarks().iter().map(|remark| sentence(remark)).collect(),
        findings,
        columns: vec!["live".into(), "instr.".into()],
        lines,
        files: shader.files,
        ..without_pressure(shader.explained)
    }
}

/// Such as `peak 64, 50% occupancy, uses scratch`.
fn summary(shader: &ShaderPressure) -> String {
    let row = &shader.explained.row;
    let mut facts = vec![format!("peak {}", shader.peak.live)];
    if row.occupancy.is_some() {
        facts.push(format!("{} occupancy", Cell::percent(row.occupancy).text));
    }
    if row.spills() > Some(0) {
        facts.push(format!("spills {}", spills_cell(row).text));
    } else if row.uses_scratch() {
        facts.push("uses scratch".into());
    }
    facts.join(", ")
}

fn finding_place(place: &Place, label: String, remark: String) -> FindingPlace<'static> {
    FindingPlace { place: place.clone(), label, remark, ..FindingPlace::default() }
}

fn finding(severity: Severity, title: String, places: Vec<FindingPlace>) -> SourceFinding {
    SourceFinding { severity, title, places, help: String::new() }
}

fn peak(shader: &ShaderPressure) -> SourceFinding<'static> {
    let live = shader.peak.live;
    let severity = if shader.is_held_back() { Severity::Error } else { Severity::Warning };
    let place = finding_place(&shader.peak.place, format!("{live} live"), "the peak".into());
    finding(severity, format!("The peak is {}", counted(live as usize, "live vector register")), vec![place])
}

fn holders(shader: &ShaderPressure) -> SourceFinding<'static> {
    let mut places = Vec::new();
    for holder in &shader.explained.pressure.held {
        let label = counted(holder.registers as usize, "register");
        places.push(finding_place(&holder.place, label, format!("holds {} at the peak", holder.registers)));
    }
    finding(Severity::Note, "What is live there, by the line that made it".into(), places)
}

fn over_limit(shader: &ShaderPressure) -> SourceFinding<'static> {
    let lines = heaviest_lines(shader, |line| if shader.exceeds_limit(line) { line.live } else { 0 });
    let limit = shader.explained.register_limit.unwrap_or(0);
    let title = format!("{} over the limit of {limit}", count_lines(&lines));
    let place = |line: &&Line| finding_place(&line.place, format!("{} live", line.live), String::new());
    finding(Severity::Warning, title, lines.iter().map(place).collect())
}

fn private_memory(shader: &ShaderPressure) -> SourceFinding<'static> {
    let accesses = |line: &Line| line.spills.saturating_add(line.scalar_spills).saturating_add(line.scratch);
    let lines = heaviest_lines(shader, accesses);
    let title = format!("{} with spills or scratch", count_lines(&lines));
    let place = |line: &&Line| {
        let description = describe_private_memory(line);
        finding_place(&line.place, description.clone(), description)
    };
    finding(Severity::Warning, title, lines.iter().map(place).collect())
}

/// The lines whose `weight` is above 0, with the heaviest first.
fn heaviest_lines<'a>(shader: &ShaderPressure<'a>, weight: impl Fn(&Line) -> u32) -> Vec<&'a Line> {
    let mut lines: Vec<&Line> = shader.explained.pressure.lines.iter().collect();
    lines.retain(|line| weight(line) > 0);
    lines.sort_by_key(|line| Reverse(weight(line)));
    lines
}

/// Such as `4 lines`, or `2 functions` for a module that has no lines.
fn count_lines(lines: &[&Line]) -> String {
    let noun = if lines.iter().all(|line| line.place.line.is_none()) { "function" } else { "line" };
    counted(lines.len(), noun)
}
