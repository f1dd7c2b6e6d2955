//! What there is to say of one explained shader, whether on a terminal or on a page.

use std::collections::HashMap;

use super::grouped;
use super::tables::stats::spilled;
use crate::results::{Explained, Explanation, Limiter, Line, Peak, Pipeline, Place};
use crate::table::Cell;
use crate::table::diagnostic::shown;
use crate::words::counted;

/// Stands for the source of values that have no line.
pub const NO_LINE: &str = "the stage's inputs, and the driver's own values";

pub struct ShaderPressure<'a> {
    pub explained: &'a Explained,
    pub peak: &'a Peak,
    /// The lines of each file.
    pub files: HashMap<&'a str, Vec<&'a str>>,
}

impl<'a> ShaderPressure<'a> {
    /// Unless its registers are not known by line.
    pub fn new(record: &'a Explanation, found: &'a Explained) -> Option<Self> {
        let lines =
            |(file, key): (&'a String, _)| Some((file.as_str(), record.sources.get(key)?.lines().collect()));
        Some(Self {
            explained: found,
            peak: found.pressure.peak.as_ref()?,
            files: found.files.iter().filter_map(lines).collect(),
        })
    }

    pub fn all(record: &'a Explanation) -> impl Iterator<Item = Self> {
        record.pipelines.iter().filter_map(|found| Self::new(record, found))
    }

    pub fn title(&self) -> String {
        format!("{} on {}", name(&self.explained.row), self.explained.row.target)
    }

    /// A place's line as it is written.
    pub fn text(&self, place: &Place) -> Option<&'a str> {
        self.files
            .get(place.file.as_deref()?)?
            .get((place.line? as usize).checked_sub(1)?)
            .copied()
    }

    /// The same for a cell.
    pub fn quote(&self, place: &Place) -> String {
        if *place == Place::default() {
            NO_LINE.into()
        } else {
            shown(self.text(place).unwrap_or_default().trim())
        }
    }

    pub fn passes(&self, line: &Line) -> bool {
        self.explained.register_limit.is_some_and(|limit| u64::from(line.live) > limit)
    }

    /// Whether anything about it is worth a change.
    pub fn is_held_back(&self) -> bool {
        let row = &self.explained.row;
        self.explained.register_limit.is_some() || row.spills() > Some(0) || row.uses_scratch()
    }

    /// How the peak stands to what the driver did, in sentences without their capital and full stop.
    pub fn remarks(&self) -> Vec<String> {
        let Explained { row, register_limit, registers_with_lines, driver_peak, pressure, .. } =
            self.explained;
        let registers = row.registers.unwrap_or(0);
        let live = u64::from(self.peak.live);
        let occupancy = row
            .occupancy
            .map(|_| format!(", for {} occupancy", Cell::percent(row.occupancy).text));
        let step = match (row.limiter.filter(|&limiter| limiter != Limiter::None), register_limit) {
            (Some(limiter), None) if limiter != Limiter::Registers => {
                format!("; the limit is {limiter}, not registers")
            }
            _ => String::new(),
        } + &row.next_step.as_ref().map(|step| format!("; {step}")).unwrap_or_default();
        let mut remarks =
            vec![format!("the driver allocates {registers}{}{step}", occupancy.unwrap_or_default())];
        if let Some(limit) = register_limit.filter(|&limit| live <= limit) {
            remarks.push(format!(
                "no line needs more than {limit}: ACO takes more to start loads sooner, or where shared memory \
                 leaves them free anyway"
            ));
        }
        if let Some(lined) = registers_with_lines.filter(|&lined| lined != registers) {
            remarks.push(format!(
                "the compile that has lines, and that these figures are from, was allocated {lined}"
            ));
        }
        if row.spills() > Some(0) {
            let before = driver_peak
                .filter(|&before| before > live)
                .map(|before| format!(", of the {before} that it wanted"));
            remarks.push(format!(
                "it spills {}, and the peak is what is left{}",
                spilled(row).text,
                before.unwrap_or_default()
            ));
        }
        if pressure.lines.iter().all(|line| line.place.line.is_none()) && self.peak.place.function.is_some() {
            remarks
                .push(format!("it has no lines, so it is explained by function; {}", how_to_get_lines(row)));
        }
        if self.peak.place == Place::default() {
            remarks.push("the driver wrote all of this code anew, so none of it has a line".into());
        }
        remarks
    }
}

fn how_to_get_lines(row: &Pipeline) -> &'static str {
    match row.relative_path {
        Some(_) => "build it with `glslc -g`, `dxc -Zi` or `slangc -g1`, and do not strip it",
        None => "build vkarms with `--features glsl`, or add `--compiler naga` for its WGSL twin",
    }
}

/// A shader, with whatever usually tells it from others.
pub fn name(row: &Pipeline) -> String {
    let entry = Some(row.entry.as_str()).filter(|entry| *entry != "main");
    let is_usual = ["shaderc", "spirv", "dxc", "slangc"].contains(&&*row.compiler)
        || (row.compiler == "naga" && row.relative_path.is_some());
    let compiler = (!is_usual).then(|| format!("({})", row.compiler));
    let parts = [Some(row.name.as_str()), entry, row.variant.as_deref(), compiler.as_deref()];
    parts.into_iter().flatten().collect::<Vec<_>>().join(" ")
}

/// What a line does with private memory, such as `2 spills or reloads`.
pub fn memory(line: &Line) -> String {
    let kinds = [(line.spills, "spill"), (line.scalar_spills, "SGPR spill"), (line.scratch, "scratch")];
    let used = kinds.into_iter().filter(|(count, _)| *count > 0);
    used.map(|(count, kind)| counted(count as usize, &format!("{kind} instruction")))
        .collect::<Vec<_>>()
        .join(", ")
}

/// Those of a shader's lines that are `wanted`, as `a.glsl:3-9, 14; b.glsl:2`. A range has no other line with code.
pub fn ranges(lines: &[Line], wanted: impl Fn(&Line) -> bool) -> String {
    let of_file = |(file, lines): (Option<&str>, Vec<&Line>)| {
        let runs = lines
            .chunk_by(|a, b| a.place.line.is_some() && wanted(a) == wanted(b))
            .filter(|run| wanted(run[0]));
        let run = |run: &[&Line]| match (run[0].place.line, run[run.len() - 1].place.line) {
            (Some(first), Some(last)) if first < last => format!("{first}-{last}"),
            (Some(only), _) => only.to_string(),
            _ => format!(" {}", run[0].place),
        };
        Some(format!(
            "{}:{}",
            file?,
            Some(runs.map(run).collect::<Vec<_>>().join(", ")).filter(|runs| !runs.is_empty())?
        ))
    };
    grouped(lines, |&line| line.place.file.as_deref())
        .into_iter()
        .filter_map(of_file)
        .collect::<Vec<_>>()
        .join("; ")
}
