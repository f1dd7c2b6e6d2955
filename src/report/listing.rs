//! Shows the results of `explain` on a page: a shader's source, with the live registers and the instructions of each
//! line. `page.html` reads these types' fields by name.

use std::collections::HashMap;
use std::ops::Range;

use serde::Serialize;

use super::grouped;
use super::pressure::{ShaderPressure, describe_private_memory, line_ranges};
use crate::results::{Document, Line, Place};
use crate::table::diagnostic::printable_source;
use crate::table::{Cell, ColumnRole, Table};

/// A longer stretch of lines without code, such as the unused part of an include, is shortened.
const MAX_GAP_LINES: usize = 40;
/// The lines that are kept at each end of a shortened stretch.
const CONTEXT_LINES: usize = 6;
/// The characters of a full bar in plain text.
const BAR_WIDTH: usize = 16;

/// The annotated source of one shader.
#[derive(Serialize)]
pub struct Listing {
    pub title: String,
    /// A table of the values that are live at the peak. Its lead has the sentences on the shader.
    pub held: Table,
    /// The source files. The one with the peak comes first.
    pub files: Vec<ListingFile>,
    pub machine_code: Option<String>,
}

/// The annotated lines of one source file.
#[derive(Serialize)]
pub struct ListingFile {
    pub name: String,
    rows: Vec<ListingRow>,
}

/// One source line.
#[derive(Default, Serialize)]
struct ListingRow {
    /// The line's number, or nothing if it has none.
    number: String,
    text: String,
    /// The most registers that are live on the line, or `None` for a line with no code.
    live: Option<u32>,
    /// `live` as a percentage of the peak.
    share: u32,
    instructions: u32,
    mark: Option<ListingMark>,
    remark: String,
}

/// Why a line is highlighted.
#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum ListingMark {
    /// The shader's peak is on this line.
    Peak,
    /// The line needs more registers than the next step of occupancy allows.
    Over,
}

/// A listing for each shader of an `explain` record. Other records have none.
pub fn of(document: &Document) -> Vec<Listing> {
    let Document::Explain(record) = document else { return Vec::new() };
    ShaderPressure::shown(record).map(|shader| listing(&shader)).collect()
}

fn listing(shader: &ShaderPressure) -> Listing {
    // The peak's file comes first, and code that has no file comes last.
    let peak_file = shader.peak.place.file.as_deref();
    let mut lines_by_file = grouped(&shader.explained.pressure.lines, |&line| line.place.file.as_deref());
    lines_by_file.sort_by_cached_key(|file, _| (*file != peak_file, file.is_none()));

    let mut files = Vec::new();
    for (name, lines) in lines_by_file {
        let source = name.and_then(|name| shader.files.get(name)).map_or(&[][..], Vec::as_slice);
        let name = name.unwrap_or("The driver's own code").into();
        files.push(ListingFile { name, rows: file_rows(shader, &lines, source) });
    }

    let machine_code = shader.explained.machine_code.as_ref().map(|code| code.replace('\t', "    "));
    Listing { title: shader.title(), held: holders_table(shader), files, machine_code }
}

fn holders_table(shader: &ShaderPressure) -> Table {
    let pressure = &shader.explained.pressure;
    let mut table = Table::over("", &pressure.held);
    table.column(ColumnRole::Name, "made at", |holder| holder.place.to_string());
    table.column(ColumnRole::Answer, ">live at the peak", |holder| Cell::count(Some(holder.registers)));
    table.column(ColumnRole::Answer, "source", |holder| shader.source_excerpt(&holder.place));

    let mut table = table.finish();
    let peak = shader.peak;
    table
        .lead
        .push(format!("The peak is {} live vector registers, at {}.", peak.live, peak.place));
    for remark in shader.remarks() {
        let (initial, rest) = remark.split_at(1);
        table.lead.push(format!("{}{rest}.", initial.to_uppercase()));
    }
    let over_limit = line_ranges(&pressure.lines, |line| shader.exceeds_limit(line));
    if !over_limit.is_empty() {
        table.lead.push(format!("Over that limit: {over_limit}."));
    }
    table
}

/// The rows of one file: its `lines` that have code, and the rest of its `source` between them.
fn file_rows(shader: &ShaderPressure, lines: &[&Line], source: &[&str]) -> Vec<ListingRow> {
    let holders = &shader.explained.pressure.held;
    let held_at_peak: HashMap<&Place, u32> =
        holders.iter().map(|holder| (&holder.place, holder.registers)).collect();

    let mut rows = Vec::new();
    let mut lines_listed = 0;
    for line in lines {
        let number = line.place.line.map_or(0, |number| number as usize);
        rows.extend(rows_without_code(source, lines_listed..number.saturating_sub(1)));
        rows.push(row_with_code(shader, line, held_at_peak.get(&line.place).copied()));
        lines_listed = lines_listed.max(number);
    }
    rows.extend(rows_without_code(source, lines_listed..source.len()));
    rows
}

/// `held_at_peak` is the number of registers that the line's values take at the peak, if they take any.
fn row_with_code(shader: &ShaderPressure, line: &Line, held_at_peak: Option<u32>) -> ListingRow {
    let mut remarks = Vec::new();
    let mut mark = None;
    if line.place == shader.peak.place {
        remarks.push("the peak".to_owned());
        mark = Some(ListingMark::Peak);
    } else if shader.exceeds_limit(line) {
        mark = Some(ListingMark::Over);
    }
    if let Some(registers) = held_at_peak {
        remarks.push(format!("holds {registers} at the peak"));
    }
    let private_memory = describe_private_memory(line);
    if !private_memory.is_empty() {
        remarks.push(private_memory);
    }

    let percent_of_peak = 100 * u64::from(line.live) / u64::from(shader.peak.live.max(1));
    ListingRow {
        number: line.place.line.map(|number| number.to_string()).unwrap_or_default(),
        text: shader
            .source_line(&line.place)
            .map_or_else(|| line.place.to_string(), printable_source),
        live: Some(line.live),
        share: percent_of_peak.min(100) as u32,
        instructions: line.instructions,
        mark,
        remark: remarks.join("; "),
    }
}

/// The rows for a stretch of lines that have no code, given by their indices in `source`.
fn rows_without_code(source: &[&str], indices: Range<usize>) -> Vec<ListingRow> {
    let row = |index: usize| ListingRow {
        number: (index + 1).to_string(),
        text: printable_source(source[index]),
        ..ListingRow::default()
    };
    let start = indices.start;
    let end = indices.end.min(source.len());
    if end.saturating_sub(start) <= MAX_GAP_LINES {
        return (start..end).map(row).collect();
    }

    let omitted = end - start - 2 * CONTEXT_LINES;
    let mut rows: Vec<_> = (start..start + CONTEXT_LINES).map(row).collect();
    rows.push(ListingRow { text: format!("… {omitted} lines with no code …"), ..ListingRow::default() });
    rows.extend((end - CONTEXT_LINES..end).map(row));
    rows
}

impl ListingFile {
    /// The listing as plain text, with a bar for the live registers of each line.
    pub fn to_text(&self) -> String {
        let mut lines = vec![format!(" line live {:BAR_WIDTH$} instr. |", "")];
        lines.extend(self.rows.iter().map(ListingRow::to_text));
        lines.join("\n")
    }
}

impl ListingRow {
    fn to_text(&self) -> String {
        let bar_character = if self.mark.is_some() { "#" } else { "=" };
        let bar = bar_character.repeat((self.share as usize * BAR_WIDTH).div_ceil(100));
        let live = Cell::count(self.live).text;
        let instructions = if self.live.is_some() { self.instructions.to_string() } else { String::new() };

        let mut line =
            format!("{:>5} {live:>4} {bar:BAR_WIDTH$} {instructions:>6} | {}", self.number, self.text);
        if !self.remark.is_empty() {
            line += &format!("    <- {}", self.remark);
        }
        line.trim_end().into()
    }
}
