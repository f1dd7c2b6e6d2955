//! The work that `explain` does for one job on one target: compiling it with and without source lines, and reading the
//! register pressure out of the driver's IR.

use std::collections::{BTreeMap, HashMap};
use std::sync::Mutex;

use crate::commands::stats::{JobResult, StatsJob};
use crate::files;
use crate::hardware::pressure::{self, AcoError};
use crate::hardware::{self, ASSEMBLY_NAME, RADV};
use crate::plan::{LineTable, Stage, StageFamily};
use crate::results::{Device, Explained, Pipeline, Pressure, Problem};
use crate::shader::Purpose;
use crate::worker::pool::{InspectedRow, PoolThread};

/// If the computed peak differs from the driver's by more registers than this, the IR is taken to have been misread.
const PEAK_TOLERANCE: u64 = 1;

/// Why a row's IR gave no register pressure. Each message follows "cannot read the IR of DRIVER:".
#[derive(Debug, thiserror::Error)]
enum UnreadableIr {
    #[error("there is none")]
    Missing,
    #[error("it has no source lines")]
    NoSourceLines,
    #[error(transparent)]
    NotUnderstood(#[from] AcoError),
    #[error("{shader} has {computed} live registers by it, and {reported} by the driver's count")]
    PeakDiffers { shader: String, computed: u64, reported: u64 },
}

/// The text of each source file that an explanation refers to, by the text's digest. All threads add to it.
#[derive(Default)]
pub struct SourceTexts(Mutex<BTreeMap<String, String>>);

impl SourceTexts {
    /// Keeps a text unless it is there already, and returns its digest.
    fn add(&self, text: &str) -> String {
        let digest = files::digest(text);
        let mut texts = self.0.lock().expect("no holder panics");
        texts.entry(digest.clone()).or_insert_with(|| text.into());
        digest
    }

    pub fn into_map(self) -> BTreeMap<String, String> {
        self.0.into_inner().expect("no holder panics")
    }
}

/// Compiles a job for the thread's target, and returns an explanation for each row of the job's result.
///
/// The explanations' own `row` fields are left for the caller to fill in. On a driver other than RADV, the
/// explanations hold at most the machine code.
pub fn explain_job(
    thread: &mut PoolThread,
    job: &StatsJob,
    sources: &SourceTexts,
) -> (Vec<Explained>, JobResult) {
    let device = thread.target().map(|target| target.device.clone()).unwrap_or_default();
    let is_radv = device.driver_id == Some(RADV);
    let (modules_with_lines, mut plain) = thread.with_background_compile(
        |compiler| is_radv.then(|| job.build(compiler, Purpose::Lines)),
        |thread| job.run(thread, true),
    );
    let mut explanations = vec![Explained::default(); plain.rows.len()];
    for (inspected, explained) in plain.rows.iter().zip(&mut explanations) {
        if is_radv || hardware::is_nvidias_own_driver(&device) {
            explained.machine_code = representation(inspected, ASSEMBLY_NAME).map(Into::into);
        }
    }
    let Some(modules_with_lines) = modules_with_lines.filter(|_| !plain.rows.is_empty()) else {
        return (explanations, plain);
    };

    let mut with_lines = job.inspect(thread, modules_with_lines, true);
    add_new_errors(&mut plain.errors, with_lines.errors);

    // An executable that the driver adds, such as a copy shader, never has lines. So the driver is too old to keep
    // lines only if every row lacks them.
    let is_driver_too_old = with_lines.rows.iter().all(lacks_lines);
    let texts_by_file: HashMap<&String, &String> =
        with_lines.line_tables.iter().flat_map(|table| &table.sources).collect();

    for (inspected, explained) in plain.rows.iter().zip(&mut explanations) {
        let (row, _) = inspected;
        explained.register_limit = hardware::register_limit(&device, row);

        let Some(inspected_with_lines) = take_matching_row(&mut with_lines.rows, row) else { continue };
        if row.registers.is_none() {
            continue;
        }
        let (row_with_lines, _) = &inspected_with_lines;
        explained.registers_with_lines = row_with_lines.registers;
        explained.driver_peak = driver_peak(row_with_lines);

        let pressure = if is_driver_too_old {
            Err(UnreadableIr::NoSourceLines)
        } else {
            read_pressure(&inspected_with_lines, &with_lines.line_tables)
        };
        match pressure {
            Ok(pressure) => explained.pressure = pressure,
            Err(why) => plain.errors.push(unreadable_problem(row, &device, &why)),
        }
        keep_source_files(explained, &texts_by_file, sources);
    }
    (explanations, plain)
}

/// Adds the errors of the compile with lines, except for entry points that failed without lines too.
fn add_new_errors(errors: &mut Vec<Problem>, errors_with_lines: Vec<Problem>) {
    let plain_count = errors.len();
    for error in errors_with_lines {
        if !errors[..plain_count].iter().any(|plain| plain.entry == error.entry) {
            errors.push(Problem { message: format!("with lines: {}", error.message), ..error });
        }
    }
}

/// Removes and returns the first of `rows` that is for the same shader, entry point and executable as `wanted`.
fn take_matching_row(rows: &mut Vec<InspectedRow>, wanted: &Pipeline) -> Option<InspectedRow> {
    let index = rows.iter().position(|(row, _)| {
        row.name == wanted.name && row.entry == wanted.entry && row.executable == wanted.executable
    })?;
    Some(rows.remove(index))
}

/// Keeps the text of each file that an explanation's pressure refers to, and notes its digest in the explanation.
fn keep_source_files(
    explained: &mut Explained,
    texts_by_file: &HashMap<&String, &String>,
    sources: &SourceTexts,
) {
    let line_places = explained.pressure.lines.iter().map(|line| &line.place);
    let holder_places = explained.pressure.held.iter().map(|holder| &holder.place);
    for file in line_places.chain(holder_places).filter_map(|place| place.file.as_ref()) {
        if let Some(text) = texts_by_file.get(file)
            && !explained.files.contains_key(file)
        {
            explained.files.insert(file.clone(), sources.add(text));
        }
    }
}

/// The text of the driver's internal representation that has this name.
fn representation<'a>((_, representations): &'a InspectedRow, name: &str) -> Option<&'a str> {
    representations
        .iter()
        .find(|(kind, _)| kind == name)
        .map(|(_, text)| text.as_str())
}

/// The driver's own count of the most registers that are live at once.
fn driver_peak(row: &Pipeline) -> Option<u64> {
    row.raw.get(pressure::DRIVER_PEAK_STATISTIC)?.as_u64()
}

/// Whether a row's IR should have source lines, and has none.
fn lacks_lines(inspected: &InspectedRow) -> bool {
    let (row, _) = inspected;
    // RADV rebuilds these stages as functions, which drops their lines.
    let never_has_lines = [Stage::AnyHit, Stage::Intersection]
        .iter()
        .any(|stage| stage.name() == row.stage);
    !never_has_lines && representation(inspected, pressure::IR_NAME).is_some_and(pressure::lacks_lines)
}

/// Reads the register pressure out of a row's IR, and checks its peak against the driver's own count.
fn read_pressure(inspected: &InspectedRow, line_tables: &[LineTable]) -> Result<Pressure, UnreadableIr> {
    let ir = representation(inspected, pressure::IR_NAME).ok_or(UnreadableIr::Missing)?;
    let pressure = pressure::analyse(ir, line_tables)?;

    // The driver counts before spilling, and the IR is from after it. So the two differ for a shader that spills, and
    // for ray tracing, where that pass also adds the registers in which others are saved.
    let (row, _) = inspected;
    let is_ray_tracing = Stage::ALL
        .iter()
        .any(|stage| stage.family() == StageFamily::RayTracing && stage.name() == row.stage);
    let is_comparable = row.spills().unwrap_or(0) == 0 && !is_ray_tracing;

    let computed = pressure.peak.as_ref().map_or(0, |peak| peak.live.into());
    if let Some(reported) = driver_peak(row)
        && is_comparable
        && reported.abs_diff(computed) > PEAK_TOLERANCE
    {
        return Err(UnreadableIr::PeakDiffers { shader: row.name.clone(), computed, reported });
    }
    Ok(pressure)
}

/// The record's entry for a row whose IR could not be read.
fn unreadable_problem(row: &Pipeline, device: &Device, why: &UnreadableIr) -> Problem {
    Problem {
        path: Some(row.name.clone()),
        relative_path: row.relative_path.clone(),
        target: Some(row.target.clone()),
        message: format!(
            "cannot read the IR of {}: {why}; Mesa 26.1's is known, so run `vkarms drivers install`, and name an \
             offline target with no --icd or VKARMS_RADV_ICD",
            device.driver_and_version()
        ),
        ..Problem::default()
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_that_the_driver_does_not_bear_out_is_refused() {
        let ir = "After Spilling:\nstage\nBB0\n/* logical preds: / linear preds: / kind: */\n\t v4: (kill)%1 = p_startpgm";
        let read_with_driver_peak = |peak: u64| {
            let raw = [(pressure::DRIVER_PEAK_STATISTIC.into(), peak.into())].into();
            let representations = vec![(pressure::IR_NAME.into(), ir.into())];
            read_pressure(&(Pipeline { raw, ..Pipeline::default() }, representations), &[])
        };
        assert_eq!(read_with_driver_peak(5).unwrap().peak.unwrap().live, 4);
        let message = read_with_driver_peak(6).unwrap_err().to_string();
        assert!(message.contains("4 live registers by it, and 6 by the driver's count"));
    }
}
