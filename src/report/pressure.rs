//! The register pressure of one shader from `explain`, and the words for it that the terminal and pages share.

use std::cmp::Ordering;
use std::collections::{HashMap, HashSet};

use super::grouped;
use super::tables::stats::spills_cell;
use crate::results::{Explained, Explanation, Limiter, Line, Peak, Pipeline, Place};
use crate::table::Cell;
use crate::table::diagnostic::printable_source;
use crate::words::counted;

/// What is shown in place of source text, for values that no source line made.
pub const NO_LINE: &str = "the stage's inputs, and the driver's own values";

/// The pairs of a comparison whose old and new machine code are the same. Reports count them, and do not show them.
///
/// A comparison of only one pair is always shown, so it gives an empty set.
pub fn unchanged_pairs(record: &Explanation) -> HashSet<[usize; 2]> {
    let code = |index: usize| record.pipelines.get(index)?.machine_code.as_deref();
    if record.compared.len() < 2 {
        return HashSet::new();
    }
    let pairs = record.compared.iter().copied();
    pairs
        .filter(|&[old, new]| code(old).is_some() && code(old) == code(new))
        .collect()
}

/// Every shader of a record, but for those of its [`unchanged_pairs`].
pub fn shown_shaders(record: &Explanation) -> Vec<&Explained> {
    let unchanged: HashSet<usize> = unchanged_pairs(record).into_iter().flatten().collect();
    let shown = (0..record.pipelines.len()).filter(|index| !unchanged.contains(index));
    shown.map(|index| &record.pipelines[index]).collect()
}

/// A shader whose live registers are known, with its source text.
pub struct ShaderPressure<'a> {
    pub explained: &'a Explained,
    pub peak: &'a Peak,
    /// The lines of each source file, by the file's name.
    pub files: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> ShaderPressure<'a> {
    /// Returns `None` if the shader's driver gave no live registers.
    pub fn new(record: &'a Explanation, explained: &'a Explained) -> Option<Self> {
        let peak = explained.pressure.peak.as_ref()?;
        let mut files = HashMap::new();
        for (name, hash) in &explained.files {
            if let Some(text) = record.sources.get(hash) {
                files.insert(name.as_str(), text.lines().collect());
            }
        }
        Some(Self { explained, peak, files })
    }

    /// Those of a record's [`shown_shaders`] whose live registers are known.
    pub fn shown(record: &'a Explanation) -> impl Iterator<Item = Self> {
        shown_shaders(record)
            .into_iter()
            .filter_map(|explained| Self::new(record, explained))
    }

    /// The shader's name and target.
    pub fn title(&self) -> String {
        shader_title(&self.explained.row)
    }

    /// The source line at a place, as it is written.
    pub fn source_line(&self, place: &Place) -> Option<&'a str> {
        let lines = self.files.get(place.file.as_deref()?)?;
        let index = (place.line? as usize).checked_sub(1)?;
        lines.get(index).copied()
    }

    /// The source line at a place, trimmed and printable, for a table's cell.
    pub fn source_excerpt(&self, place: &Place) -> String {
        if *place == Place::default() {
            NO_LINE.into()
        } else {
            printable_source(self.source_line(place).unwrap_or_default().trim())
        }
    }

    /// Whether a line needs more registers than the next step of occupancy allows.
    pub fn exceeds_limit(&self, line: &Line) -> bool {
        self.explained.register_limit.is_some_and(|limit| u64::from(line.live) > limit)
    }

    /// Whether the shader is worth changing: fewer registers would raise its occupancy, or it spills or uses scratch.
    pub fn is_held_back(&self) -> bool {
        let row = &self.explained.row;
        self.explained.register_limit.is_some() || row.spills() > Some(0) || row.uses_scratch()
    }

    /// Orders the shader that is most worth changing first. One that its registers hold back comes before any other,
    /// since registers are what the source lines explain.
    pub fn worst_first(&self, other: &Self) -> Ordering {
        let held_back_first = other.is_held_back().cmp(&self.is_held_back());
        held_back_first
            .then(self.explained.row.worst_first(&other.explained.row))
            .then(other.peak.live.cmp(&self.peak.live))
    }

    /// Relates the peak to what the driver did. Each remark is a sentence without its capital and its full stop.
    pub fn remarks(&self) -> Vec<String> {
        let Explained { row, register_limit, registers_with_lines, driver_peak, pressure, .. } =
            self.explained;
        let live = u64::from(self.peak.live);
        let mut remarks = vec![self.describe_allocation()];

        if let Some(limit) = register_limit.filter(|&limit| live <= limit) {
            remarks.push(format!(
                "no line needs more than {limit}: ACO takes more to start loads sooner, or where shared memory \
                 leaves them free anyway"
            ));
        }
        if let Some(with_lines) = registers_with_lines.filter(|&count| count != row.registers.unwrap_or(0)) {
            remarks.push(format!(
                "the compile that has lines, and that these figures are from, was allocated {with_lines}"
            ));
        }
        if row.spills() > Some(0) {
            let mut remark = format!("it spills {}, and the peak is what is left", spills_cell(row).text);
            if let Some(before_spilling) = driver_peak.filter(|&peak| peak > live) {
                remark += &format!(", of the {before_spilling} that it wanted");
            }
            remarks.push(remark);
        }

        let has_no_lines = pressure.lines.iter().all(|line| line.place.line.is_none());
        if has_no_lines && self.peak.place.function.is_some() {
            remarks
                .push(format!("it has no lines, so it is explained by function; {}", how_to_get_lines(row)));
        }
        if self.peak.place == Place::default() {
            remarks.push("the driver wrote all of this code anew, so none of it has a line".into());
        }
        remarks
    }

    /// Gives the registers that the driver allocated, the occupancy that follows, and what would raise it.
    fn describe_allocation(&self) -> String {
        let row = &self.explained.row;
        let mut remark = format!("the driver allocates {}", row.registers.unwrap_or(0));
        if row.occupancy.is_some() {
            remark += &format!(", for {} occupancy", Cell::percent(row.occupancy).text);
        }
        if let Some(limiter) = row.limiting_resource()
            && limiter != Limiter::Registers
            && self.explained.register_limit.is_none()
        {
            remark += &format!("; the limit is {limiter}, not registers");
        }
        if let Some(next_step) = &row.next_step {
            remark += &format!("; {next_step}");
        }
        remark
    }
}

fn how_to_get_lines(row: &Pipeline) -> &'static str {
    if row.is_users_file() {
        "build it with `glslc -g`, `dxc -Zi` or `slangc -g1`, and do not strip it"
    } else {
        "build vkarms with `--features glsl`, or add `--compiler naga` for its WGSL twin"
    }
}

/// A shader's name and target, such as `blur.comp on gfx1201`.
pub fn shader_title(row: &Pipeline) -> String {
    format!("{} on {}", shader_name(row), row.target)
}

/// A shader's name, with its variant, and with its entry point and compiler unless they are the usual ones.
pub fn shader_name(row: &Pipeline) -> String {
    let mut name = row.name.clone();
    if row.entry != "main" {
        name += &format!(" {}", row.entry);
    }
    if let Some(variant) = &row.variant {
        name += &format!(" {variant}");
    }
    if row.is_from_archive() {
        return format!("{name} {}", row.stage);
    }

    let is_usual_compiler = match row.compiler.as_str() {
        "shaderc" | "spirv" | "dxc" | "slangc" => true,
        "naga" => row.is_users_file(),
        _ => false,
    };
    if !is_usual_compiler {
        name += &format!(" ({})", row.compiler);
    }
    name
}

/// Counts a line's accesses to private memory, such as `2 spill instructions, 1 scratch instruction`.
pub fn describe_private_memory(line: &Line) -> String {
    let mut parts = Vec::new();
    for (count, noun) in [
        (line.spills, "spill instruction"),
        (line.scalar_spills, "SGPR spill instruction"),
        (line.scratch, "scratch instruction"),
    ] {
        if count > 0 {
            parts.push(counted(count as usize, noun));
        }
    }
    parts.join(", ")
}

/// Lists the lines for which `is_wanted` holds, as in `a.glsl:3-9, 14; b.glsl:2`. A range may include lines without
/// code, but no unwanted line that has code.
pub fn line_ranges(lines: &[Line], is_wanted: impl Fn(&Line) -> bool) -> String {
    let mut files = Vec::new();
    for (file, lines) in grouped(lines, |&line| line.place.file.as_deref()) {
        let Some(file) = file else { continue };
        let runs = lines.chunk_by(|a, b| a.place.line.is_some() && is_wanted(a) == is_wanted(b));
        let ranges: Vec<String> = runs.filter(|run| is_wanted(run[0])).map(format_range).collect();
        if !ranges.is_empty() {
            files.push(format!("{file}:{}", ranges.join(", ")));
        }
    }
    files.join("; ")
}

/// Names consecutive lines as `3-9`, or one line as `14`. Code with no line number is named by its place.
fn format_range(run: &[&Line]) -> String {
    match (run[0].place.line, run[run.len() - 1].place.line) {
        (Some(first), Some(last)) if first < last => format!("{first}-{last}"),
        (Some(only), _) => only.to_string(),
        (None, _) => format!(" {}", run[0].place),
    }
}
