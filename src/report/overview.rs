//! What a report says about its results as a whole.

use indexmap::{IndexMap, IndexSet};

use super::suite_records::recording;
use crate::results::{Bench, Cache, Document, Tune};
use crate::suites;
use crate::table::{Cell, Table};
use crate::words::{counted, listed, short_name};

/// Whether a line of a page is a [`summary`].
pub fn is_summary(line: &str) -> bool {
    const STARTS: [&str; 7] = [
        "registers and occupancy on",
        "live registers by line on",
        "capture of ",
        "a device's timer, dispatch cost",
        "the same arms natively and through Dawn",
        "what shaderc, Tint and naga make of",
        "another library's times for",
    ];
    let names_a_run = ["bench ", "verify ", "tune "].iter().any(|command| line.starts_with(command));
    let counts_cases = line.contains(" case, ") || line.contains(" cases, ");
    let of_suites = suites::recordings().map(|(_, recording)| recording.summary);
    names_a_run && counts_cases || STARTS.into_iter().chain(of_suites).any(|start| line.starts_with(start))
}

/// One line that tells a document from the others.
pub fn summary(document: &Document) -> String {
    match document {
        Document::Bench(record) | Document::Verify(record) => {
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
        Document::Capture(record) => format!("capture of {}, {:.10}", record.program_name(), record.date),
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

/// What a page of these results is called.
pub fn title(documents: &[Document]) -> String {
    let mut subjects = Vec::new();
    let mut places = Vec::new();
    for document in documents {
        let (subject, device) = match document {
            Document::Bench(record) | Document::Verify(record) => {
                let ran = record.results.iter().map(|result| &result.suite);
                (listed(ran.chain(record.failed_arms().map(|arm| &arm.suite))), Some(&record.device))
            }
            Document::Stats(record) => {
                places.extend(record.targets.iter().map(|target| short_name(&target.name)));
                ("Registers and occupancy".into(), None)
            }
            Document::Explain(record) => {
                places.extend(record.targets.iter().map(|target| short_name(&target.name)));
                ("Live registers by line".into(), None)
            }
            Document::Capture(record) => {
                places.extend(record.targets.iter().map(|target| short_name(&target.name)));
                (format!("The pipelines of {}", record.program_name()), None)
            }
            Document::Calibrate(record) => ("Fixed costs".into(), Some(&record.device)),
            Document::Cross(record) => ("Native against Dawn".into(), Some(&record.device)),
            Document::Lowering(record) => ("The cost of lowering WGSL".into(), record.device.as_ref()),
            Document::Suite(record) => {
                (recording(record).map_or("", |recording| recording.title).into(), None)
            }
            Document::Peer(record) => (record.library.clone(), None),
            Document::Tune(record) => (format!("Tuning {}", record.search.suite), Some(&record.bench.device)),
        };
        subjects.push(subject);
        places.extend(device.map(|device| short_name(&device.name)));
    }
    let on = if places.is_empty() { "" } else { " on " };
    format!("{}{on}{}", listed(subjects), listed(places))
}

/// The words that a newcomer needs for these results.
pub fn glossary(documents: &[Document]) -> Option<&'static str> {
    let has_arms = |document: &Document| {
        matches!(
            document,
            Document::Bench(_)
                | Document::Verify(_)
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

/// For each suite, the arms and cases that more than one device ran, with a column for each device.
pub fn devices(documents: &[Document]) -> Vec<Table> {
    // By suite; by case, arm and compiler; by device.
    type Times = IndexMap<[String; 3], IndexMap<String, f64>>;
    let mut suites: IndexMap<&str, Times> = IndexMap::new();
    for document in documents {
        let Document::Bench(record) = document else { continue };
        for result in record.results.iter() {
            let Some(time) = result.time.p10_us else { continue };
            let case = format!("{}{}", result.case, unusual(record));
            let key = [case, result.arm.clone(), result.compiler.clone()];
            let device = format!("{}{}", record.device, if record.device.is_cpu() { " (CPU)" } else { "" });
            suites
                .entry(&result.suite)
                .or_default()
                .entry(key)
                .or_default()
                .entry(device)
                .or_insert(time);
        }
    }
    let table = |(suite, mut times): (&str, Times)| {
        times.retain(|_, devices| devices.len() > 1);
        let devices: IndexSet<_> = times.values().flat_map(IndexMap::keys).collect();
        let columns = ["case", "arm", "compiler"].map(String::from).into_iter();
        let mut table = Table::new(
            suite,
            &columns.chain(devices.iter().map(|name| format!(">{name}"))).collect::<Vec<_>>(),
        );
        table.lead.push(
            "Measured p10 in µs, from each device's own run. A CPU driver's times say nothing about GPUs."
                .into(),
        );
        for (key, row) in &times {
            let figures = devices.iter().map(|device| Cell::figure(row.get(*device).copied()));
            table.rows.push(key.iter().map(Cell::from).chain(figures).collect());
        }
        table
    };
    suites.into_iter().map(table).filter(|table| !table.rows.is_empty()).collect()
}

/// The conditions that keep a run from being set beside a default one.
fn unusual(record: &Bench) -> String {
    let conditions = &record.conditions;
    let cold = (conditions.cache == Cache::Cold).then(|| ", cold caches".to_owned());
    let subgroup = conditions.subgroup_size.map(|size| format!(", subgroup size {size}"));
    let robust = (!conditions.robust_buffer_access).then(|| ", not robust".to_owned());
    [cold, subgroup, robust].into_iter().flatten().collect()
}
