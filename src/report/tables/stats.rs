//! Tables of registers and occupancy, and of what can be compiled for.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::report::table::{Cell, Table};
use crate::results::{Limiter, Omission, Pipeline, Stats, Target};

/// How many shaders a note names before it only counts them.
const NAMED_IN_NOTE: usize = 4;

pub fn tables(record: &Stats) -> Vec<Table> {
    let rows: Vec<_> = record.pipelines.iter().collect();
    let mut main = pipelines("Registers and occupancy", &rows);
    main.lead = record.targets.iter().map(introduce).collect();
    let robust = if record.robust_buffer_access { "on" } else { "off" };
    main.lead.push(match rows.len() {
        0 => "No shader was compiled.".into(),
        _ => format!("Occupancy is predicted; the rest is the driver's. Robust buffer access is {robust}, and caches are off."),
    });
    main.notes.extend(record.skipped.iter().map(|skipped| format!("Skipped {skipped}.")));
    main.notes.extend(record.stopped.iter().map(|why| format!("Stopped early: {why}.")));
    let mut errors = Table::new("Errors", &[""; 0]);
    errors.lead = record.complaints().iter().flat_map(|error| error.lines()).map(Into::into).collect();
    let errors = (!errors.lead.is_empty()).then_some(errors);
    [main].into_iter().chain(raw(&rows)).chain(errors).collect()
}

fn introduce(target: &Target) -> String {
    let (name, device) = (&target.name, &target.device);
    let model = target.architecture.as_ref().map_or(String::new(), |name| format!(" ({name})"));
    let how = if target.offline { "compiled without the card by" } else { "driver" };
    let lacking = match (device.statistics, &target.architecture) {
        (false, _) => " It reports no statistics; for AMD's, add --target gfx1036.",
        (true, None) => " It has no occupancy model.",
        _ => "",
    };
    format!("{name}{model}: {how} {} {}.{lacking}", device.driver, device.driver_version)
}

/// A row for each pipeline, without the columns that say nothing.
pub fn pipelines(title: &str, rows: &[&Pipeline]) -> Table {
    let columns = [
        "shader",
        "entry",
        "variant",
        "constants",
        "compiler",
        "target",
        "stage",
        ">threads",
        ">subgroup",
        ">registers",
        ">SGPRs",
        ">spills",
        ">scratch B",
        ">shared B",
        ">code B",
        ">compile ms",
        ">occupancy",
        "limiter",
        "next step",
    ];
    let mut table = Table::new(title, &columns);
    let varies = |field: fn(&Pipeline) -> &str, usual: Option<&str>| {
        let usual = usual.or(rows.first().map(|row| field(row)));
        let shown = rows.iter().any(|row| Some(field(row)) != usual);
        move |row: &Pipeline| Cell::from(if shown { field(row) } else { "" })
    };
    let (entry, stage) = (varies(|row| &row.entry, Some("main")), varies(|row| &row.stage, Some("compute")));
    let (compiler, target) = (varies(|row| &row.compiler, None), varies(|row| &row.target, None));
    for row in rows {
        let mut threads = Cell::count(row.threads);
        if row.default_workgroup_size {
            threads.text += " (default)";
        }
        table.rows.push(vec![
            row.name.as_str().into(),
            entry(row),
            row.variant.as_deref().unwrap_or_default().into(),
            if row.variant.is_none() { settings(&row.constants).into() } else { Cell::default() },
            compiler(row),
            target(row),
            stage(row),
            threads,
            Cell::count(row.subgroup_size),
            Cell::count(row.registers),
            Cell::count(row.scalar_registers),
            Cell::count(row.spills()),
            Cell::count(row.scratch_bytes),
            Cell::count(row.shared_bytes.or(row.declared_shared_bytes)),
            Cell::count(row.code_bytes),
            Cell::figure(row.compile_ms),
            occupancy(row),
            row.limiter
                .filter(|&limiter| limiter != Limiter::None)
                .map(|limiter| limiter.to_string())
                .unwrap_or_default()
                .into(),
            row.next_step.as_deref().unwrap_or_default().into(),
        ]);
    }
    table.drop_empty_columns(&["shader"]);
    table.notes = notes(rows);
    table
}

/// The model's figure, and the driver's beside it where that differs.
pub fn occupancy(row: &Pipeline) -> Cell {
    let (mut cell, driver) = (Cell::percent(row.occupancy), Cell::percent(row.driver_occupancy));
    if driver.value.is_some() && driver.text != cell.text {
        cell.text += &format!(" (driver {})", driver.text);
    }
    cell
}

fn settings(settings: &BTreeMap<String, String>) -> String {
    settings.iter().map(|(name, value)| format!("{name}={value}")).collect::<Vec<_>>().join(" ")
}

/// Each distinct remark once, with the shaders that it concerns.
fn notes(rows: &[&Pipeline]) -> Vec<String> {
    let mut remarks = IndexMap::<&str, IndexSet<&str>>::new();
    for row in rows {
        let default =
            "the workgroup size follows a constant that was left at its default; set it with --spec";
        let declared = "shared bytes are as the module declares them, since the driver does not say";
        let declared =
            (row.shared_bytes.is_none() && row.declared_shared_bytes > Some(0)).then_some(declared);
        for remark in row
            .notes
            .iter()
            .map(String::as_str)
            .chain(row.default_workgroup_size.then_some(default))
            .chain(declared)
        {
            remarks.entry(remark).or_default().insert(&row.name);
        }
    }
    let note = |(remark, names): (&str, IndexSet<&str>)| {
        let more = names.len().checked_sub(NAMED_IN_NOTE).filter(|&more| more > 0);
        let named = names.into_iter().take(NAMED_IN_NOTE).collect::<Vec<_>>().join(", ");
        format!("{named}{}: {remark}.", more.map_or(String::new(), |more| format!(" and {more} more")))
    };
    remarks.into_iter().map(note).collect()
}

fn raw_cell(value: Option<&Value>) -> Cell {
    match value {
        None | Some(Value::Null) => Cell::default(),
        Some(Value::String(text)) => text.as_str().into(),
        // A hash has more digits than a float keeps.
        Some(whole) if whole.as_u64() > Some(1 << f64::MANTISSA_DIGITS) => whole.to_string().into(),
        Some(other) => Cell { text: other.to_string(), value: other.as_f64() },
    }
}

/// The driver's own table, for the rows whose statistics have no common names.
fn raw(rows: &[&Pipeline]) -> Option<Table> {
    let unknown: Vec<_> = rows.iter().filter(|row| row.registers.is_none() && !row.raw.is_empty()).collect();
    let names: IndexSet<_> = unknown.iter().flat_map(|row| row.raw.keys()).collect();
    let columns =
        ["shader".into(), "entry".into()].into_iter().chain(names.iter().map(|name| format!(">{name}")));
    let mut table =
        Table::new("Statistics in the driver's own names and units", &columns.collect::<Vec<String>>());
    for row in unknown {
        let own = [&row.name, &row.entry].map(|text| text.as_str().into());
        table
            .rows
            .push(own.into_iter().chain(names.iter().map(|&name| raw_cell(row.raw.get(name)))).collect());
    }
    (!table.rows.is_empty()).then_some(table)
}

/// Every field under its JSON name, and then every raw statistic, for a spreadsheet.
pub fn flat(record: &Stats) -> Table {
    let fields = |row: &Pipeline| {
        let Ok(Value::Object(mut fields)) = serde_json::to_value(row) else { return serde_json::Map::new() };
        fields.shift_remove("raw");
        for (name, given) in [
            ("defines", &row.defines),
            ("constants", &row.constants),
            ("default_constants", &row.default_constants),
        ] {
            fields.insert(name.into(), settings(given).into());
        }
        fields.insert("notes".into(), row.notes.join("; ").into());
        fields
    };
    let raw_names: IndexSet<_> = record.pipelines.iter().flat_map(|row| row.raw.keys()).collect();
    let names = fields(&Pipeline::default()).into_iter().map(|(name, _)| name);
    let mut table =
        Table::new("", &names.chain(raw_names.iter().map(|name| format!("raw {name}"))).collect::<Vec<_>>());
    for row in &record.pipelines {
        let raw = raw_names.iter().map(|&name| raw_cell(row.raw.get(name)));
        table.rows.push(fields(row).values().map(|value| raw_cell(Some(value))).chain(raw).collect());
    }
    table
}

/// What `vkarms devices` shows.
pub fn devices(targets: &[Target], unavailable: &[Omission]) -> Vec<Table> {
    let columns = [
        ">index",
        "name",
        "kind",
        "driver",
        "Vulkan",
        "subgroup",
        ">threads",
        ">shared KiB",
        "timestamps",
        "statistics",
        "lacks",
    ];
    let mut live = Table::new("Devices (--device)", &columns);
    let mut offline =
        Table::new("Offline AMD targets (stats --target)", &["name", "generation", "subgroup", "lacks"]);
    let yes = |has: bool| Cell::from(if has { "yes" } else { "no" });
    for target in targets {
        let (device, limits) = (&target.device, &target.device.limits);
        let subgroup = match limits.subgroup_sizes {
            Some([least, most]) if least < most => format!("{} ({least} to {most})", limits.subgroup_size),
            _ => limits.subgroup_size.to_string(),
        };
        let (name, lacks) = (target.name.as_str().into(), target.lacks.join(", ").into());
        let driver = format!("{} {}", device.driver, device.driver_version);
        if target.offline {
            offline.lead = vec![format!("Compiled for by {driver}. Nothing runs on them.")];
            offline.rows.push(vec![
                name,
                target.architecture.as_deref().unwrap_or_default().into(),
                subgroup.into(),
                lacks,
            ]);
            continue;
        }
        live.rows.push(vec![
            Cell::count(Some(live.rows.len() as u64)),
            name,
            format!("{:?}", device.kind).to_lowercase().into(),
            driver.into(),
            device.api_version.as_str().into(),
            subgroup.into(),
            Cell::count(Some(limits.threads)),
            Cell::count(Some(limits.shared_bytes >> 10)),
            yes(device.timestamp_period_ns.is_some()),
            yes(device.statistics),
            lacks,
        ]);
    }
    let mut reasons = IndexMap::<_, Vec<_>>::new();
    for omission in unavailable {
        reasons.entry((omission.path == "live", &omission.message)).or_default().push(omission.path.as_str());
    }
    for ((is_live, message), names) in reasons {
        let table = if is_live { &mut live } else { &mut offline };
        table.notes.push(format!("Not available ({}): {message}.", names.join(", ")));
    }
    vec![live, offline]
}
