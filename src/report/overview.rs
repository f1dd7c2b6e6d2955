//! What a page says about its results as a whole: its title, its glossary, a line on each run, and tables that
//! compare devices.

use indexmap::{IndexMap, IndexSet};

use super::suite_records::recording;
use crate::results::{Bench, Cache, Capture, Document, Explanation, Lowering, Stats, Tune};
use crate::suites;
use crate::table::{Cell, Table};
use crate::words::{counted, listed, short_name};

/// Whether a line of a page is a [`summary`]. This is how a Markdown page from vkarms is recognised.
pub fn is_summary(line: &str) -> bool {
    const OPENINGS: [&str; 7] = [
        "registers and occupancy on",
        "live registers by line on",
        "capture of ",
        "a device's timer, dispatch cost",
        "the same arms natively and through Dawn",
        "what shaderc, Tint and naga make of",
        "another library's times for",
    ];
    let names_a_run = ["bench ", "verify ", "profile ", "tune "]
        .iter()
        .any(|command| line.starts_with(command));
    let counts_cases = line.contains(" case, ") || line.contains(" cases, ");
    let suite_openings = suites::recording_commands().map(|(_, recording)| recording.summary);
    let has_known_opening = OPENINGS
        .into_iter()
        .chain(suite_openings)
        .any(|opening| line.starts_with(opening));
    (names_a_run && counts_cases) || has_known_opening
}

/// One line that says what was run. [`is_summary`] must recognise every form of it.
///
/// `{:.10}` keeps the day of an RFC 3339 date.
pub fn summary(document: &Document) -> String {
    match document {
        Document::Bench(record) | Document::Verify(record) | Document::Profile(record) => {
            let suites = listed(record.results.iter().map(|result| &result.suite));
            let arms: IndexSet<_> =
                record.results.iter().map(|result| (&result.suite, &result.arm)).collect();
            let cases: IndexSet<_> = record.results.iter().map(|result| result.case.to_string()).collect();
            format!(
                "{} {suites}: {} in {}, through {}, {:.10}",
                document.command(),
                counted(arms.len(), "arm"),
                counted(cases.len(), "case"),
                listed(record.results.iter().map(|result| &result.compiler)),
                record.date
            )
        }
        Document::Stats(record) => {
            format!("registers and occupancy on {}", listed(record.pipelines.iter().map(|row| &row.target)))
        }
        Document::Explain(record) => {
            format!("live registers by line on {}", listed(record.targets.iter().map(|target| &target.name)))
        }
        Document::Capture(record) => format!("capture of {}, {:.10}", record.program_title(), record.date),
        Document::Calibrate(_) => "a device's timer, dispatch cost, bandwidth and occupancy".into(),
        Document::Cross(_) => "the same arms natively and through Dawn".into(),
        Document::Lowering(_) => "what shaderc, Tint and naga make of the same kernels".into(),
        Document::Suite(record) => recording(record).map_or("", |recording| recording.summary).into(),
        Document::Peer(_) => "another library's times for the same job".into(),
        Document::Tune(Tune { bench, search }) => {
            let space = counted(search.space as usize, "combination");
            let cases = counted(search.cases.len(), "case");
            format!("tune {}: {} of {space} in {cases}, {:.10}", search.suite, search.tried, bench.date)
        }
    }
}

/// The title of a page of these results, such as `blur on NVIDIA H200`.
pub fn title(documents: &[Document]) -> String {
    let subjects = listed(documents.iter().map(subject));
    let devices: Vec<&str> = documents.iter().flat_map(device_names).map(short_name).collect();
    if devices.is_empty() { subjects } else { format!("{subjects} on {}", listed(devices)) }
}

/// What a document is about, for the page's title.
fn subject(document: &Document) -> String {
    match document {
        Document::Bench(record) | Document::Verify(record) | Document::Profile(record) => {
            let suites_that_ran = record.results.iter().map(|result| &result.suite);
            listed(suites_that_ran.chain(record.failed_arms().map(|arm| &arm.suite)))
        }
        Document::Stats(_) => "Registers and occupancy".into(),
        Document::Explain(_) => "Live registers by line".into(),
        Document::Capture(record) => {
            let subject = if record.leading_frames().is_some() { "A frame" } else { "The pipelines" };
            format!("{subject} of {}", record.program_title())
        }
        Document::Calibrate(_) => "Fixed costs".into(),
        Document::Cross(_) => "Native against Dawn".into(),
        Document::Lowering(_) => "The cost of lowering WGSL".into(),
        Document::Suite(record) => recording(record).map_or("", |recording| recording.title).into(),
        Document::Peer(record) => record.library.clone(),
        Document::Tune(record) => format!("Tuning {}", record.search.suite),
    }
}

/// The devices or targets of a document, for the page's title.
fn device_names(document: &Document) -> Vec<&str> {
    match document {
        Document::Bench(record) | Document::Verify(record) | Document::Profile(record) => {
            let of_results = record.results.iter().map(|result| record.device_of(result));
            std::iter::once(&record.device)
                .chain(of_results)
                .map(|device| device.name.as_str())
                .collect()
        }
        Document::Stats(Stats { targets, .. })
        | Document::Explain(Explanation { targets, .. })
        | Document::Capture(Capture { targets, .. }) => {
            targets.iter().map(|target| target.name.as_str()).collect()
        }
        Document::Calibrate(record) => vec![&record.device.name],
        Document::Cross(record) => vec![&record.device.name],
        Document::Lowering(Lowering { device: Some(device), .. }) => vec![&device.name],
        Document::Tune(record) => vec![&record.bench.device.name],
        Document::Lowering(_) | Document::Suite(_) | Document::Peer(_) => Vec::new(),
    }
}

/// Defines the terms that a newcomer needs, if any of these results has arms.
pub fn glossary(documents: &[Document]) -> Option<&'static str> {
    let has_arms = |document: &Document| {
        matches!(
            document,
            Document::Bench(_)
                | Document::Verify(_)
                | Document::Profile(_)
                | Document::Cross(_)
                | Document::Lowering(_)
                | Document::Tune(_)
        )
    };
    documents.iter().any(has_arms).then_some(
        "An arm is one way to do the job. p10 is the time that its fastest tenth of runs beat. \
         The reference is the arm whose output the others must match, and the baseline is the one they are timed against.",
    )
}

/// What must be the same for two devices' times to share a row.
#[derive(PartialEq, Eq, Hash)]
struct ComparedArm<'a> {
    /// The case, with any unusual conditions of its run.
    case: String,
    arm: &'a str,
    compiler: &'a str,
}

/// The p10 times in µs of one suite: for each arm, by the device's label.
type TimesByDevice<'a> = IndexMap<ComparedArm<'a>, IndexMap<String, f64>>;

/// A table for each suite, of the arms and cases that more than one device ran, with a column for each device.
pub fn devices(documents: &[Document]) -> Vec<Table> {
    let mut suites: IndexMap<&str, TimesByDevice> = IndexMap::new();
    for document in documents {
        let Document::Bench(record) = document else { continue };
        // A run with several places compares them itself, and with intervals.
        if record.has_several_places() {
            continue;
        }
        let device = format!("{}{}", record.device, if record.device.is_cpu() { " (CPU)" } else { "" });
        for result in &record.results {
            let Some(time) = result.time.p10_us else { continue };
            let case = format!("{}{}", result.case, unusual_conditions(record));
            let arm = ComparedArm { case, arm: &result.arm, compiler: &result.compiler };
            let times = suites.entry(&result.suite).or_default().entry(arm).or_default();
            times.entry(device.clone()).or_insert(time);
        }
    }

    let mut tables = Vec::new();
    for (suite, mut arms) in suites {
        arms.retain(|_, times| times.len() > 1);
        if !arms.is_empty() {
            tables.push(devices_table(suite, &arms));
        }
    }
    tables
}

fn devices_table(suite: &str, arms: &TimesByDevice) -> Table {
    let devices: IndexSet<&String> = arms.values().flat_map(IndexMap::keys).collect();
    let mut columns = vec!["case".to_owned(), "arm".into(), "compiler".into()];
    columns.extend(devices.iter().map(|device| format!(">{device}")));

    let mut table = Table::new(suite, &columns);
    table.lead.push(
        "Measured p10 in µs, from each device's own run. A CPU driver's times say nothing about GPUs.".into(),
    );
    for (arm, times) in arms {
        let mut row = vec![Cell::from(&arm.case), arm.arm.into(), arm.compiler.into()];
        row.extend(devices.iter().map(|&device| Cell::figure(times.get(device).copied())));
        table.rows.push(row);
    }
    table
}

/// Lists the conditions in which a run differs from a default run, each after a comma.
fn unusual_conditions(record: &Bench) -> String {
    let conditions = &record.conditions;
    let mut text = String::new();
    if conditions.cache == Cache::Cold {
        text += ", cold caches";
    }
    if let Some(size) = conditions.subgroup_size {
        text += &format!(", subgroup size {size}");
    }
    if !conditions.robust_buffer_access {
        text += ", not robust";
    }
    text
}
