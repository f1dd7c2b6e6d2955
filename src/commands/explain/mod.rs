//! Which source lines hold a shader's vector registers, by the IR of Mesa's compiler for AMD.
//!
//! Each shader is compiled twice: as [`stats`](stats::stats) does, for its row, and then with source lines.

use std::collections::{BTreeMap, HashMap};
use std::path::Path;
use std::sync::Mutex;

use super::stats::{self, JobResult, StatsJob};
use crate::hardware::{self, RADV, pressure};
use crate::paths::tidy;
use crate::plan::{LineTable, Stage, StageFamily};
use crate::results::{Device, Explained, Explanation, Pipeline, Pressure, Problem, Stats};
use crate::shader::Purpose;
use crate::worker::pool::{InspectedRow, PoolThread};
use crate::{Progress, Result, files};

/// What is compiled for unless another target is named.
const USUAL_TARGET: &str = "gfx1201";
/// RADV's name for the machine code.
const ASSEMBLY: &str = "Assembly";
/// By how many registers our count of the peak may differ from the driver's, before the IR is taken to be misread.
const TOLERANCE: u64 = 1;

/// Which shaders to explain.
#[derive(Clone, Debug, Default)]
#[non_exhaustive]
pub struct Options {
    /// As for `stats`. With no target or device named, they are compiled for RDNA4.
    pub shaders: stats::Options,
}

/// Explains every shader on every AMD target. What fails is listed in the record's `errors`, and the rest goes on.
pub fn explain(options: &Options, progress: &dyn Progress) -> Result<Explanation> {
    let mut options = options.shaders.clone();
    if options.targets.names.is_empty() && options.targets.device.device.is_none() {
        options.targets.names.push(USUAL_TARGET.into());
    }
    let sources = Mutex::default();
    let (stats, found) = stats::survey(&options, progress, |station, job| work(station, job, &sources))?;
    let Stats { mut envelope, targets, robust_buffer_access, subgroup_size, includes, .. } = stats;
    if !targets.iter().any(|target| target.device.driver_id == Some(RADV)) {
        let why =
            format!("only Mesa's driver for AMD tells which registers are live; add --target {USUAL_TARGET}");
        envelope.errors.extend(
            targets
                .iter()
                .map(|target| Problem::of_target(target.name.clone(), why.clone())),
        );
    }
    let rows = stats.pipelines.into_iter().zip(found);
    let pipelines: Vec<_> = rows.map(|(row, found)| Explained { row, ..found }).collect();
    let compared = match &options.paths[..] {
        [old, new] => pairs(&pipelines, [old, new].map(|path| tidy(path)).each_ref().map(|path| &**path)),
        _ => Vec::new(),
    };
    let sources = sources.into_inner().expect("no holder panics");
    Ok(Explanation {
        envelope,
        targets,
        robust_buffer_access,
        subgroup_size,
        pipelines,
        compared,
        sources,
        includes,
    })
}

/// One job's rows, and all else that is to be said of each.
fn work(
    station: &mut PoolThread,
    job: &StatsJob,
    sources: &Mutex<BTreeMap<String, String>>,
) -> (Vec<Explained>, JobResult) {
    let device = station.target().map(|target| target.device.clone()).unwrap_or_default();
    let is_radv = device.driver_id == Some(RADV);
    let (built, mut answer) = station.beside(
        |shaders| is_radv.then(|| job.build(shaders, Purpose::Lines)),
        |station| job.answer(station, true),
    );
    let mut found = vec![Explained::default(); answer.rows.len()];
    let Some(built) = built.filter(|_| !found.is_empty()) else { return (found, answer) };
    let mut lined = job.inspect(station, built, true);
    let is_new = |error: &Problem| !answer.errors.iter().any(|known| known.entry == error.entry);
    let with_lines = |error: Problem| Problem { message: format!("with lines: {}", error.message), ..error };
    answer
        .errors
        .extend(lined.errors.into_iter().filter(is_new).map(with_lines).collect::<Vec<_>>());

    // What a driver adds of its own, such as a copy shader, has no lines even where the rest has.
    let is_too_old = lined.rows.iter().all(lacks_lines);
    let texts = HashMap::<_, _>::from_iter(lined.traces.iter().flat_map(|trace| &trace.sources));
    for (plain, found) in answer.rows.iter().zip(&mut found) {
        let row = &plain.0;
        found.machine_code = representation(plain, ASSEMBLY).map(Into::into);
        found.register_limit = hardware::register_limit(&device, row);
        let is_twin = |(other, _): &InspectedRow| {
            (&other.name, &other.entry, &other.executable) == (&row.name, &row.entry, &row.executable)
        };
        let Some(twin) = lined
            .rows
            .extract_if(.., |other| is_twin(other))
            .next()
            .filter(|_| row.registers.is_some())
        else {
            continue;
        };
        (found.registers_with_lines, found.driver_peak) = (twin.0.registers, driver_peak(&twin.0));
        match if is_too_old { Err("it has no source lines".into()) } else { read(&twin, &lined.traces) } {
            Ok(pressure) => found.pressure = pressure,
            Err(why) => answer.errors.push(unreadable(row, &device, &why)),
        }
        let places = found.pressure.lines.iter().map(|line| &line.place);
        for file in places
            .chain(found.pressure.held.iter().map(|held| &held.place))
            .filter_map(|it| it.file.as_ref())
        {
            if let Some(&text) = texts.get(file).filter(|_| !found.files.contains_key(file)) {
                let key = files::digest(text);
                sources
                    .lock()
                    .expect("no holder panics")
                    .entry(key.clone())
                    .or_insert_with(|| text.clone());
                found.files.insert(file.clone(), key);
            }
        }
    }
    (found, answer)
}

fn representation<'a>((_, texts): &'a InspectedRow, name: &str) -> Option<&'a str> {
    texts.iter().find(|(kind, _)| kind == name).map(|(_, text)| text.as_str())
}

fn driver_peak(row: &Pipeline) -> Option<u64> {
    row.raw.get(pressure::DRIVER_PEAK)?.as_u64()
}

fn lacks_lines(inspected: &InspectedRow) -> bool {
    // RADV rebuilds these stages as functions, without their lines.
    let never_has = [Stage::AnyHit, Stage::Intersection]
        .iter()
        .any(|stage| stage.name() == inspected.0.stage);
    !never_has && representation(inspected, pressure::IR).is_some_and(pressure::lacks_lines)
}

/// The pressure in a row's IR, if the driver's own count bears it out.
fn read(inspected: &InspectedRow, traces: &[LineTable]) -> Result<Pressure, String> {
    let pressure = pressure::of(representation(inspected, pressure::IR).ok_or("there is none")?, traces)?;
    let row = &inspected.0;
    let ours = pressure.peak.as_ref().map_or(0, |peak| peak.live.into());
    // That count is from before spilling, which also gives ray tracing the registers that it saves others in.
    let mut ray_stages = Stage::ALL.iter().filter(|stage| stage.family() == StageFamily::RayTracing);
    let is_comparable = row.spills().unwrap_or(0) == 0 && !ray_stages.any(|stage| stage.name() == row.stage);
    match driver_peak(row).filter(|own| is_comparable && own.abs_diff(ours) > TOLERANCE) {
        Some(own) => {
            Err(format!("{} has {ours} live registers by it, and {own} by the driver's count", row.name))
        }
        None => Ok(pressure),
    }
}

fn unreadable(row: &Pipeline, device: &Device, why: &str) -> Problem {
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

/// Each explained row under the first path, with the one under the second that is the same in all else.
/// Entry points may differ in name where there is no choice.
fn pairs(pipelines: &[Explained], paths: [&Path; 2]) -> Vec<[usize; 2]> {
    let mut groups = indexmap::IndexMap::<_, [Vec<usize>; 2]>::new();
    for (index, Explained { row, .. }) in
        pipelines.iter().enumerate().filter(|(_, it)| it.pressure.peak.is_some())
    {
        // One path may lie in the other, and then the longer has the row.
        let sides =
            (0..2).filter_map(|side| Some((side, Path::new(&row.name).strip_prefix(paths[side]).ok()?)));
        let Some((side, within)) = sides.min_by_key(|(_, within)| within.as_os_str().len()) else { continue };
        let compiler = Some(&row.compiler).filter(|name| name.starts_with("tint"));
        groups
            .entry((within, &row.variant, &row.target, &row.stage, compiler))
            .or_default()[side]
            .push(index);
    }
    let mut pairs = Vec::new();
    for [old, new] in groups.into_values() {
        let name = |index: usize| (&pipelines[index].row.entry, &pipelines[index].row.compiler);
        let is_like = |a, b| name(a) == name(b) || (old.len(), new.len()) == (1, 1);
        pairs.extend(old.iter().filter_map(|&a| Some([a, *new.iter().find(|&&b| is_like(a, b))?])));
    }
    pairs
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_peak_that_the_driver_does_not_bear_out_is_refused() {
        let ir = "After Spilling:\nstage\nBB0\n/* logical preds: / linear preds: / kind: */\n\t v4: (kill)%1 = p_startpgm";
        let with_count = |own: u64| {
            let raw = [(pressure::DRIVER_PEAK.into(), own.into())].into();
            read(&(Pipeline { raw, ..Pipeline::default() }, vec![(pressure::IR.into(), ir.into())]), &[])
        };
        assert_eq!(with_count(5).unwrap().peak.unwrap().live, 4);
        assert!(
            with_count(6)
                .unwrap_err()
                .contains("4 live registers by it, and 6 by the driver's count")
        );
    }
}
