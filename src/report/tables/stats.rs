//! Tables of registers and occupancy.

use std::collections::BTreeMap;

use indexmap::{IndexMap, IndexSet};
use serde_json::Value;

use crate::report::{grouped, problems};
use crate::results::{Limiter, Pipeline, Problem, Stats, Target};
use crate::table::{Cell, ColumnRole, Table, TableBuilder, Tone, Weight};
use crate::words::{counted, in_numeric_order, listed};

/// Names longer than this lose the folder that they all share.
const SHORT_NAME: usize = 24;
/// Occupancy below this stands out.
const LOW_OCCUPANCY: f64 = 0.5;

pub fn tables(record: &Stats) -> Vec<Table> {
    let (folder, names) = names(&record.pipelines);
    let mut main = pipelines(&record.pipelines.iter().zip(names).collect::<Vec<_>>());
    main.weight = Weight::Main;
    main.lead = record.targets.iter().map(introduce).collect();
    if !main.rows.is_empty() {
        let robust = if record.robust_buffer_access { "on" } else { "off" };
        main.lead.push(format!(
            "Occupancy is predicted; the rest is the driver's. Robust buffer access is {robust}."
        ));
    }
    main.lead
        .extend((!folder.is_empty()).then(|| format!("Every shader is in {folder}")));
    main.notes.extend(omitted(&record.skipped, &record.includes));
    [main].into_iter().chain(raw(&record.pipelines)).collect()
}

/// Notes on the files of a folder that have no row, through no fault of theirs.
pub fn omitted(skipped: &[Problem], includes: &[String]) -> Vec<String> {
    let skipped = problems::skipped_files(skipped)
        .into_iter()
        .map(|why| format!("Skipped {why}."));
    let taken = format!("Taken for includes, having no entry point: {}.", listed(includes));
    skipped.chain((!includes.is_empty()).then_some(taken)).collect()
}

pub fn introduce(target: &Target) -> String {
    let name = &target.name;
    let device = &target.device;
    let model = target.architecture.as_ref().map_or(String::new(), |name| format!(" ({name})"));
    let how = if target.offline { "compiled without the card by" } else { "driver" };
    let lacking = match (device.statistics, &target.architecture) {
        (false, _) => " It reports no statistics.",
        (true, None) => " It has no occupancy model, so any occupancy is the driver's figure.",
        _ => "",
    };
    format!("{name}{model}: {how} {}.{lacking}", device.driver_and_version())
}

/// The folder that long names share, and each row's name without it.
pub fn names(rows: &[Pipeline]) -> (&str, Vec<String>) {
    let longest = rows
        .iter()
        .map(|row| row.name.as_str())
        .max_by_key(|name| name.len())
        .unwrap_or_default();
    let mut folders = longest.rmatch_indices(['/', '\\']).map(|(at, _)| &longest[..=at]);
    let shared = folders.find(|folder| rows.iter().all(|row| row.name.starts_with(folder)));
    let folder = shared.filter(|_| longest.len() > SHORT_NAME).unwrap_or_default();
    (folder, rows.iter().map(|row| row.name[folder.len()..].to_owned()).collect())
}

type StatsRow<'a> = (&'a Pipeline, String);

fn pipelines(rows: &[StatsRow]) -> Table {
    let mut table = Table::over("Registers and occupancy", rows);
    table.column(ColumnRole::Name, "shader", |(_, name)| name);
    add_identity(&mut table);
    add_answers(&mut table);
    add_settings(&mut table);
    add_details(&mut table, ColumnRole::Detail);
    Table { notes: notes(rows), ..table.finish() }
}

/// What limits each row.
pub fn add_answers<T>(table: &mut TableBuilder<(&Pipeline, T)>) {
    table.column(ColumnRole::Answer, ">occupancy", |(row, _)| {
        occupancy(row).toned(Tone::Poor, row.occupancy.is_some_and(|share| share < LOW_OCCUPANCY))
    });
    table.column(ColumnRole::Answer, "limiter", |(row, _)| {
        row.limiter
            .filter(|&limiter| limiter != Limiter::None)
            .map(|limiter| limiter.to_string())
            .unwrap_or_default()
    });
    table.column(ColumnRole::Answer, ">registers", |(row, _)| Cell::count(row.registers));
    table.column(ColumnRole::Answer, "spilled", |(row, _)| spilled(row));
}

/// The rest of its figures. Scratch has the role `of_scratch`.
pub fn add_details<T>(table: &mut TableBuilder<(&Pipeline, T)>, of_scratch: ColumnRole) {
    table.column(of_scratch, ">scratch B", |(row, _)| scratch(row));
    table.column(ColumnRole::Detail, "next step", |(row, _)| {
        row.next_step.as_deref().unwrap_or_default().replace(" would give ", " → ")
    });
    table.column(ColumnRole::Detail, ">shared B", |(row, _)| {
        Cell::count(row.shared_bytes.or(row.declared_shared_bytes))
    });
    table.column(ColumnRole::Detail, ">threads", |(row, _)| {
        Cell::number(row.threads.map(f64::from), |threads| {
            format!("{threads}{}", if row.default_workgroup_size { " (default)" } else { "" })
        })
    });
    table.column(ColumnRole::Detail, ">subgroup", |(row, _)| Cell::count(row.subgroup_size));
    table.column(ColumnRole::Detail, ">code B", |(row, _)| Cell::count(row.code_bytes));
    table.column(ColumnRole::Detail, ">cycles", |(row, _)| Cell::count(row.cycles));
    table.column(ColumnRole::Extra, ">throughput cycles", |(row, _)| Cell::count(row.throughput_cycles));
    table.column(ColumnRole::Extra, ">stall cycles", |(row, _)| Cell::count(row.stall_cycles));
    table.column(ColumnRole::Extra, ">SGPRs", |(row, _)| Cell::count(row.scalar_registers));
    table.column(ColumnRole::Extra, ">compile ms", |(row, _)| Cell::figure(row.compile_ms));
}

/// The columns that tell a shader's rows apart. One that has its usual value throughout is left out.
fn add_identity(table: &mut TableBuilder<StatsRow>) {
    let rows = table.items();
    let mut add = |name, usual: Option<&str>, field: fn(&Pipeline) -> &str| {
        let usual = usual.or(rows.first().map(|(row, _)| field(row)));
        let mut of_shader = IndexMap::<&str, IndexSet<&str>>::new();
        rows.iter()
            .for_each(|(row, _)| _ = of_shader.entry(&row.name).or_default().insert(field(row)));
        // The lines above the table name each target's driver.
        let role = if name != "driver" && of_shader.values().any(|values| values.len() > 1) {
            ColumnRole::Key
        } else {
            ColumnRole::Extra
        };
        if rows.iter().any(|(row, _)| Some(field(row)) != usual) {
            table.column(role, name, |(row, _)| field(row));
        }
    };
    add("entry", Some("main"), |row| &row.entry);
    add("variant", Some(""), own_name);
    add("compiler", None, |row| &row.compiler);
    add("target", None, |row| &row.target);
    add("stage", Some("compute"), |row| &row.stage);
    add("driver", None, |row| row.driver.as_deref().unwrap_or_default());
    fn source(row: &Pipeline) -> impl Eq + std::hash::Hash {
        (&row.name, &row.entry, &row.variant, &row.compiler, &row.target, &row.stage)
    }
    let executables = grouped(rows, |&(row, _)| source(row));
    if executables.values().any(|alike| alike.len() > 1) {
        table.column(ColumnRole::Key, "executable", |(row, _)| {
            row.executable
                .clone()
                .filter(|_| executables[&source(row)].len() > 1)
                .unwrap_or_default()
        });
    }
}

/// Its variant's name, without the defines and constants with which a made-up name starts.
fn own_name(row: &Pipeline) -> &str {
    let mut name = row.variant.as_deref().unwrap_or_default();
    for (key, value) in row.defines.iter().chain(&row.constants) {
        name = name.strip_prefix(&format!("{key}={value}")).map_or(name, str::trim_start);
    }
    name
}

/// Whether its settings are what tell it from other variants, as in a bench file's sweep.
fn is_swept(row: &Pipeline) -> bool {
    row.variant.as_ref().is_none_or(|name| name != own_name(row))
}

/// A column for each define and constant of the user's shaders.
fn add_settings(table: &mut TableBuilder<StatsRow>) {
    fn given(row: &Pipeline) -> impl Iterator<Item = (&String, &String)> {
        row.defines
            .iter()
            .filter(|_| row.relative_path.is_some())
            .chain(in_numeric_order(&row.constants))
    }
    let rows = table.items();
    let role = if rows.iter().all(|(row, _)| is_swept(row)) { ColumnRole::Key } else { ColumnRole::Extra };
    for name in rows
        .iter()
        .flat_map(|(row, _)| given(row))
        .map(|(name, _)| name)
        .collect::<IndexSet<_>>()
    {
        let is_id = name.chars().all(|c| c.is_ascii_digit());
        table.parameter(role, &if is_id { format!("constant {name}") } else { name.clone() }, |(row, _)| {
            let value = given(row).find(|(other, _)| *other == name)?.1;
            Some(if value.is_empty() { "defined".into() } else { value.clone() })
        });
    }
}

pub fn scratch(row: &Pipeline) -> Cell {
    let cell = match (row.scratch_bytes, row.scratch_stores) {
        (None, Some(stores)) => Cell::ordered("some", stores as f64),
        (bytes, _) => Cell::count(bytes),
    };
    cell.toned(Tone::Poor, row.uses_scratch())
}

/// Which registers spilled, and how many. Only AMD has two kinds.
pub fn spilled(row: &Pipeline) -> Cell {
    let vector = if row.scalar_registers.is_some() { "VGPR" } else { "register" };
    let kinds = [(row.spilled_registers, vector), (row.spilled_scalar_registers, "SGPR")];
    let some =
        |(count, kind): (Option<u64>, _)| Some(counted(count.filter(|&count| count > 0)? as usize, kind));
    let text = kinds.into_iter().filter_map(some).collect::<Vec<_>>().join(" + ");
    let total = row.spills().filter(|&total| total > 0);
    total
        .map(|total| Cell::ordered(text, total as f64).toned(Tone::Poor, true))
        .unwrap_or_default()
}

/// The model's figure, and the driver's beside it where that differs.
pub fn occupancy(row: &Pipeline) -> Cell {
    let mut cell = Cell::percent(row.occupancy);
    let driver = Cell::percent(row.driver_occupancy);
    if driver.value.is_some() && driver.text != cell.text {
        cell.text += &format!(" (driver {})", driver.text);
    }
    cell
}

fn settings(settings: &BTreeMap<String, String>) -> String {
    let words = in_numeric_order(settings)
        .into_iter()
        .map(|(name, value)| format!("{name}={value}"));
    words.collect::<Vec<_>>().join(" ")
}

/// Each distinct remark once, with the shaders that it concerns.
pub fn notes(rows: &[StatsRow]) -> Vec<String> {
    let mut remarks = IndexMap::<&str, Vec<&str>>::new();
    for (row, name) in rows {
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
            remarks.entry(remark).or_default().push(name);
        }
    }
    remarks
        .into_iter()
        .map(|(remark, names)| format!("{}: {remark}.", listed(names)))
        .collect()
}

fn raw_cell(value: Option<&Value>) -> Cell {
    match value {
        None | Some(Value::Null) => Cell::default(),
        Some(Value::String(text)) => text.as_str().into(),
        // A hash has more digits than a float keeps.
        Some(whole) if whole.as_u64() > Some(1 << f64::MANTISSA_DIGITS) => whole.to_string().into(),
        Some(other) => Cell::parsed(other.to_string()),
    }
}

/// The driver's own table, for the rows whose statistics have no common names.
fn raw(rows: &[Pipeline]) -> Option<Table> {
    let unknown: Vec<_> = rows
        .iter()
        .filter(|row| row.registers.is_none() && !row.raw.is_empty())
        .collect();
    let names: IndexSet<_> = unknown.iter().flat_map(|row| row.raw.keys()).collect();
    let columns = ["shader".into(), "entry".into()]
        .into_iter()
        .chain(names.iter().map(|name| format!(">{name}")));
    let mut table =
        Table::new("Statistics in the driver's own names and units", &columns.collect::<Vec<String>>());
    for row in unknown {
        let own = [&row.name, &row.entry].map(|text| text.as_str().into());
        table.rows.push(
            own.into_iter()
                .chain(names.iter().map(|&name| raw_cell(row.raw.get(name))))
                .collect(),
        );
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
    let mut table = Table::new(
        "",
        &names
            .chain(raw_names.iter().map(|name| format!("raw {name}")))
            .collect::<Vec<_>>(),
    );
    for row in &record.pipelines {
        let raw = raw_names.iter().map(|&name| raw_cell(row.raw.get(name)));
        table
            .rows
            .push(fields(row).values().map(|value| raw_cell(Some(value))).chain(raw).collect());
    }
    table
}
