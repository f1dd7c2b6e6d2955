//! `explain` on a page: a shader's source, with the live registers and the instructions of each line.

use std::collections::HashMap;

use serde::Serialize;

use super::grouped;
use super::pressure::{ShaderPressure, memory, ranges};
use crate::results::{Document, Line};
use crate::table::diagnostic::shown;
use crate::table::{Cell, ColumnRole, Table};

/// More lines than this without code, such as the unused part of an include, are cut to some at each end.
const LONGEST_GAP: usize = 40;
const CONTEXT: usize = 6;
/// The characters of a full bar in plain text.
const BAR: usize = 16;

#[derive(Serialize)]
pub struct Listing {
    pub title: String,
    /// What is live at the peak, under the sentences on the shader.
    pub held: Table,
    /// That of the peak comes first.
    pub files: Vec<ListingFile>,
    pub machine_code: Option<String>,
}

#[derive(Serialize)]
pub struct ListingFile {
    pub name: String,
    rows: Vec<ListingRow>,
}

#[derive(Default, Serialize)]
struct ListingRow {
    number: String,
    text: String,
    /// `None` for a line with no code.
    live: Option<u32>,
    /// The same in percent of the peak.
    share: u32,
    instructions: u32,
    mark: Option<ListingMark>,
    remark: String,
}

#[derive(Clone, Copy, Serialize)]
#[serde(rename_all = "lowercase")]
enum ListingMark {
    Peak,
    /// It passes the limit of the next step.
    Over,
}

pub fn of(document: &Document) -> Vec<Listing> {
    let Document::Explain(record) = document else { return Vec::new() };
    ShaderPressure::all(record).map(|shader| listing(&shader)).collect()
}

fn listing(shader: &ShaderPressure) -> Listing {
    let pressure = &shader.explained.pressure;
    let peak = shader.peak;
    let mut held = Table::over("", &pressure.held);
    held.column(ColumnRole::Name, "made at", |holder| holder.place.to_string());
    held.column(ColumnRole::Answer, ">live at the peak", |holder| Cell::count(Some(holder.registers)));
    held.column(ColumnRole::Answer, "source", |holder| shader.quote(&holder.place));
    let mut held = held.finish();
    let sentence = |remark: String| format!("{}{}.", remark[..1].to_uppercase(), &remark[1..]);
    let over = Some(ranges(&pressure.lines, |line| shader.passes(line))).filter(|ranges| !ranges.is_empty());
    held.lead
        .push(format!("The peak is {} live vector registers, at {}.", peak.live, peak.place));
    held.lead.extend(shader.remarks().into_iter().map(sentence));
    held.lead.extend(over.map(|ranges| format!("Over that limit: {ranges}.")));

    let mut files = grouped(&pressure.lines, |&line| line.place.file.as_deref());
    files.sort_by_cached_key(|file, _| (*file != peak.place.file.as_deref(), file.is_none()));
    let file = |(name, lines): (Option<&str>, Vec<&Line>)| ListingFile {
        name: name.unwrap_or("The driver's own code").into(),
        rows: rows(shader, &lines, name.and_then(|name| shader.files.get(name)).map_or(&[], Vec::as_slice)),
    };
    let machine_code = shader.explained.machine_code.as_ref().map(|code| code.replace('\t', "    "));
    Listing { title: shader.title(), held, files: files.into_iter().map(file).collect(), machine_code }
}

/// The lines of one file that have code, with the text between them.
fn rows(shader: &ShaderPressure, lines: &[&Line], text: &[&str]) -> Vec<ListingRow> {
    let held =
        HashMap::<_, _>::from_iter(shader.explained.pressure.held.iter().map(|it| (&it.place, it.registers)));
    let mut rows = Vec::new();
    let mut done = 0;
    for line in lines {
        let number = line.place.line.map_or(0, |number| number as usize);
        rows.extend(gap(text, done, number.saturating_sub(1)));
        done = done.max(number);
        let is_peak = line.place == shader.peak.place;
        let holds = held.get(&line.place).map(|registers| format!("holds {registers} at the peak"));
        let remarks =
            [is_peak.then(|| "the peak".into()), holds, Some(memory(line)).filter(|it| !it.is_empty())];
        rows.push(ListingRow {
            number: line.place.line.map(|number| number.to_string()).unwrap_or_default(),
            text: shader.text(&line.place).map_or_else(|| line.place.to_string(), shown),
            live: Some(line.live),
            share: (100 * u64::from(line.live) / u64::from(shader.peak.live.max(1))).min(100) as u32,
            instructions: line.instructions,
            mark: is_peak
                .then_some(ListingMark::Peak)
                .or(shader.passes(line).then_some(ListingMark::Over)),
            remark: remarks.into_iter().flatten().collect::<Vec<_>>().join("; "),
        });
    }
    rows.extend(gap(text, done, text.len()));
    rows
}

/// The rows for lines that have no code, by their indices.
fn gap(text: &[&str], start: usize, end: usize) -> Vec<ListingRow> {
    let plain = |index: usize| ListingRow {
        number: (index + 1).to_string(),
        text: shown(text[index]),
        ..ListingRow::default()
    };
    let end = end.min(text.len());
    if end.saturating_sub(start) <= LONGEST_GAP {
        return (start..end).map(plain).collect();
    }
    let cut = ListingRow {
        text: format!("… {} lines with no code …", end - start - 2 * CONTEXT),
        ..ListingRow::default()
    };
    (start..start + CONTEXT)
        .map(plain)
        .chain([cut])
        .chain((end - CONTEXT..end).map(plain))
        .collect()
}

impl ListingFile {
    pub fn to_text(&self) -> String {
        let line = |row: &ListingRow| {
            let bar =
                if row.mark.is_some() { "#" } else { "=" }.repeat((row.share as usize * BAR).div_ceil(100));
            let [live, instructions] =
                [row.live, row.live.and(Some(row.instructions))].map(|it| Cell::count(it).text);
            let remark = if row.remark.is_empty() { String::new() } else { format!("    <- {}", row.remark) };
            let line =
                format!("{:>5} {live:>4} {bar:BAR$} {instructions:>6} | {}{remark}", row.number, row.text);
            format!("\n{}", line.trim_end())
        };
        format!(" line live {:BAR$} instr. |{}", "", self.rows.iter().map(line).collect::<String>())
    }
}
