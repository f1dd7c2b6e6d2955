//! The tables of `stats`: registers and occupancy. Other commands that show a driver's statistics share its cells.

use std::collections::BTreeMap;
use std::hash::Hash;

use indexmap::IndexMap;
use serde_json::{Map, Value};

use super::{archives, next_step};
use crate::report::{distinct, grouped, problems};
use crate::results::{Pipeline, Problem, Stats, Target};
use crate::table::{Cell, ColumnRole, Table, TableBuilder, Tone, Weight};
use crate::words::{counted, in_numeric_order, joined, listed};

/// If any shader's name is longer than this, all names lose the folder that they share.
const MAX_FULL_NAME: usize = 24;
/// Occupancy below this is highlighted.
const LOW_OCCUPANCY: f64 = 0.5;
/// A terminal shows every row of up to this many.
const MAX_SHADER_ROWS: usize = 1000;
/// The same for a run with archives, in which nobody looks for a row by its name.
const MAX_ARCHIVE_ROWS: usize = 60;
/// How many rows a terminal shows of more than that.
const SHORT_TABLE_ROWS: usize = 20;
const PREDICTION_CAVEAT: &str = "Occupancy is predicted; the rest is the driver's.";

/// A shader stage's statistics, and the name that the table shows for it.
pub type StatsRow<'a> = (&'a Pipeline, String);

/// The tables, with every row.
pub fn tables(record: &Stats) -> Vec<Table> {
    tables_of_rows(record, &rows_with_short_names(&record.pipelines))
}

/// The tables for a terminal. Of very many rows they have only the worst, or the first if the user has sorted them.
pub fn short_tables(record: &Stats, is_sorted: bool) -> Vec<Table> {
    let limit = if record.archives.is_empty() { MAX_SHADER_ROWS } else { MAX_ARCHIVE_ROWS };
    let mut rows = rows_with_short_names(&record.pipelines);
    if rows.len() <= limit {
        return tables_of_rows(record, &rows);
    }

    if !is_sorted {
        rows.sort_by(|(left, _), (right, _)| left.worst_first(right));
    }
    let mut tables = tables_of_rows(record, &rows[..SHORT_TABLE_ROWS]);
    let has_figures = rows.iter().any(|(row, _)| row.registers.is_some());
    let which = if is_sorted || !has_figures { "first" } else { "worst" };
    let count = rows.len();
    tables[0].notes.insert(0, format!("These are the {which} {SHORT_TABLE_ROWS} of {count} rows. --wide prints them all, and -o saves them."));
    tables
}

/// The tables for these of the record's rows. The notes are about all its rows.
fn tables_of_rows(record: &Stats, rows: &[StatsRow]) -> Vec<Table> {
    let mut main = statistics_table(rows, record.targets.len() > 1 && rows.len() < record.pipelines.len());
    main.notes = shader_notes(&rows_with_short_names(&record.pipelines));
    main.weight = Weight::Main;
    main.lead = record.targets.iter().map(describe_target).collect();
    if record.pipelines.iter().any(|row| !row.is_from_archive()) {
        let robust = if record.robust_buffer_access { "on" } else { "off" };
        main.lead.push(format!("{PREDICTION_CAVEAT} Robust buffer access is {robust}."));
    } else if !rows.is_empty() {
        main.lead.push(PREDICTION_CAVEAT.into());
    }
    main.lead.extend(archives::lead(record));
    let folder = shared_folder(&record.pipelines);
    if !folder.is_empty() {
        main.lead.push(format!("Every shader is in {folder}"));
    }
    main.notes.extend(omitted_file_notes(&record.skipped, &record.includes));
    main.notes.extend(problems::warnings(&record.warnings));

    let mut tables = vec![main];
    tables.extend(super::machine_code::tables(rows.iter().map(|&(row, _)| row)));
    tables.extend(raw_statistics_table(rows));
    tables.extend(archives::table(&record.archives));
    tables
}

/// Notes on the files that have no row although they had no error: those that were skipped, and the includes.
pub fn omitted_file_notes(skipped: &[Problem], includes: &[String]) -> Vec<String> {
    let reasons = problems::skipped_files(skipped);
    let mut notes: Vec<_> = reasons.iter().map(|reason| format!("Skipped {reason}.")).collect();
    if !includes.is_empty() {
        notes.push(format!(
            "These files have no entry point, so they count as includes: {}.",
            listed(includes)
        ));
    }
    notes
}

/// Names a target's architecture and driver, and says if it lacks statistics or an occupancy model.
pub fn describe_target(target: &Target) -> String {
    let device = &target.device;
    let architecture = target.architecture.as_ref().map_or(String::new(), |name| format!(" ({name})"));
    let how = if target.offline { "compiled without the card by" } else { "driver" };
    let caveat = if !device.statistics {
        " It reports no statistics."
    } else if target.architecture.is_none() {
        " It has no occupancy model, so any occupancy is the driver's figure."
    } else {
        ""
    };
    let place = target.on.as_ref().map_or(String::new(), |name| format!("{name}: "));
    let driver = device.driver_and_version() + &device.variables_phrase();
    format!("{place}{}{architecture}: {how} {driver}.{caveat}", target.name)
}

/// The deepest folder that all the names share, with its final slash. It is empty if the names are short anyway.
fn shared_folder(rows: &[Pipeline]) -> &str {
    let longest = rows
        .iter()
        .map(|row| row.name.as_str())
        .max_by_key(|name| name.len())
        .unwrap_or_default();
    if longest.len() <= MAX_FULL_NAME {
        return "";
    }
    let mut folders = longest.rmatch_indices(['/', '\\']).map(|(slash, _)| &longest[..=slash]);
    folders
        .find(|folder| rows.iter().all(|row| row.name.starts_with(folder)))
        .unwrap_or_default()
}

/// Pairs each row with its name, less the folder that all the names share.
pub fn rows_with_short_names(rows: &[Pipeline]) -> Vec<StatsRow<'_>> {
    let folder = shared_folder(rows);
    rows.iter().map(|row| (row, row.name[folder.len()..].to_owned())).collect()
}

/// `names_targets` says that the rows are a choice from several targets, so that each must name its own.
fn statistics_table(rows: &[StatsRow], names_targets: bool) -> Table {
    let mut table = Table::over("Registers and occupancy", rows);
    table.column(ColumnRole::Name, "shader", |(_, name)| name);
    add_identity(&mut table, names_targets);
    add_limits(&mut table);
    add_settings(&mut table);
    add_details(&mut table, ColumnRole::Detail);
    archives::add_duplicates(&mut table);
    table.finish()
}

/// Adds the columns that say what limits each row: occupancy, its limiter, registers and spills.
pub fn add_limits<T>(table: &mut TableBuilder<(&Pipeline, T)>) {
    table.column(ColumnRole::Answer, ">occupancy", |(row, _)| {
        occupancy_cell(row).toned(Tone::Poor, row.occupancy.is_some_and(|share| share < LOW_OCCUPANCY))
    });
    table.column(ColumnRole::Answer, "limiter", |(row, _)| {
        row.limiting_resource().map(|limiter| limiter.to_string()).unwrap_or_default()
    });
    table.column(ColumnRole::Answer, ">registers", |(row, _)| Cell::count(row.registers));
    table.column(ColumnRole::Answer, "spilled", |(row, _)| spills_cell(row));
}

/// Adds the statistics that [`add_limits`] leaves out.
pub fn add_details<T>(table: &mut TableBuilder<(&Pipeline, T)>, scratch_role: ColumnRole) {
    table.column(scratch_role, ">scratch B", |(row, _)| scratch_cell(row));
    table.column(ColumnRole::Detail, next_step::COLUMN, |(row, _)| {
        row.next_step.as_deref().unwrap_or_default().replace(" would give ", " → ")
    });
    table.column(ColumnRole::Detail, ">shared B", |(row, _)| {
        Cell::count(row.shared_bytes.or(row.declared_shared_bytes))
    });
    table.column(ColumnRole::Detail, ">threads", |(row, _)| {
        let suffix = if row.default_workgroup_size { " (default)" } else { "" };
        Cell::number(row.threads.map(f64::from), |threads| format!("{threads}{suffix}"))
    });
    table.column(ColumnRole::Detail, ">subgroup", |(row, _)| Cell::count(row.subgroup_size));
    table.column(ColumnRole::Detail, ">code B", |(row, _)| Cell::count(row.code_bytes));
    table.column(ColumnRole::Detail, ">cycles", |(row, _)| Cell::count(row.cycles));
    table.column(ColumnRole::Extra, ">throughput cycles", |(row, _)| Cell::count(row.throughput_cycles));
    table.column(ColumnRole::Extra, ">stall cycles", |(row, _)| Cell::count(row.stall_cycles));
    table.column(ColumnRole::Extra, ">SGPRs", |(row, _)| Cell::count(row.scalar_registers));
    table.column(ColumnRole::Extra, ">compile ms", |(row, _)| Cell::figure(row.compile_ms));
}

/// Adds the columns that tell apart the rows of one shader.
fn add_identity(table: &mut TableBuilder<StatsRow>, names_targets: bool) {
    add_identity_column(table, "entry", Some("main"), |row| &row.entry);
    let is_all_archives =
        !table.items().is_empty() && table.items().iter().all(|(row, _)| row.is_from_archive());
    if is_all_archives {
        table.column(ColumnRole::Key, "pipeline", |(row, _)| row.variant.clone().unwrap_or_default());
    } else {
        add_identity_column(table, "variant", Some(""), variant_without_settings);
    }
    add_identity_column(table, "compiler", None, |row| &row.compiler);
    if names_targets {
        table.column(ColumnRole::Key, "target", |(row, _)| row.target_and_place());
    } else {
        add_identity_column(table, "target", None, |row| &row.target);
        add_identity_column(table, "on", None, |row| row.on.as_deref().unwrap_or_default());
    }
    if is_all_archives {
        // An archive's name and a hash are long, and leave little room.
        table.column(ColumnRole::Key, "stage", |(row, _)| row.stage.replace("tessellation_", "tess_"));
    } else {
        add_identity_column(table, "stage", Some("compute"), |row| &row.stage);
    }
    add_identity_column(table, "driver", None, |row| row.driver.as_deref().unwrap_or_default());

    // A driver can make several executables of one stage, which only their names tell apart.
    let executables = grouped(table.items(), |&(row, _)| stage_key(row));
    if executables.values().any(|rows| rows.len() > 1) {
        table.column(ColumnRole::Key, "executable", |(row, _)| match &row.executable {
            Some(name) if executables[&stage_key(row)].len() > 1 => name.as_str(),
            _ => "",
        });
    }
}

/// What is the same for all the executables of one compiled stage.
fn stage_key(row: &Pipeline) -> impl Eq + Hash {
    (&row.name, &row.entry, &row.variant, &row.compiler, &row.target, &row.on, &row.stage)
}

/// Adds a column for a field, unless every row has its `usual` value, which defaults to the first row's.
fn add_identity_column(
    table: &mut TableBuilder<StatsRow>,
    name: &str,
    usual: Option<&str>,
    field: fn(&Pipeline) -> &str,
) {
    let rows = table.items();
    let Some((first, _)) = rows.first() else { return };
    let usual = usual.unwrap_or(field(first));
    if rows.iter().all(|(row, _)| field(row) == usual) {
        return;
    }

    let by_shader = grouped(rows.iter().map(|&(row, _)| row), |&row| &row.name);
    let varies_within_a_shader = by_shader
        .values()
        .any(|rows| rows.iter().any(|row| field(row) != field(rows[0])));
    // The driver is never a key, since the lines above the table name each target's driver.
    let role = if varies_within_a_shader && name != "driver" { ColumnRole::Key } else { ColumnRole::Extra };
    table.column(role, name, |(row, _)| field(row));
}

/// A row's variant name, without the `NAME=value` settings with which a generated name starts. Those have columns of
/// their own.
fn variant_without_settings(row: &Pipeline) -> &str {
    let mut name = row.variant.as_deref().unwrap_or_default();
    for (key, value) in row.defines.iter().chain(&row.constants) {
        if let Some(rest) = name.strip_prefix(&format!("{key}={value}")) {
            name = rest.trim_start();
        }
    }
    name
}

/// Whether only its settings tell a row from other variants, as in a bench file's sweep, and no name that a user gave.
fn is_told_by_settings(row: &Pipeline) -> bool {
    row.variant.as_ref().is_none_or(|name| name != variant_without_settings(row))
}

/// A row's defines and specialization constants. The defines of a built-in kernel are left out.
fn shown_settings(row: &Pipeline) -> Vec<(&String, &String)> {
    let mut settings = Vec::new();
    if row.is_users_file() {
        settings.extend(&row.defines);
    }
    settings.extend(in_numeric_order(&row.constants));
    settings
}

/// Adds a column for each define and specialization constant.
fn add_settings(table: &mut TableBuilder<StatsRow>) {
    let rows = table.items();
    let role = if rows.iter().all(|(row, _)| is_told_by_settings(row)) {
        ColumnRole::Key
    } else {
        ColumnRole::Extra
    };

    let all_settings = rows.iter().flat_map(|(row, _)| shown_settings(row));
    for name in distinct(all_settings.map(|(name, _)| name)) {
        let is_constant_id = name.chars().all(|c| c.is_ascii_digit());
        let heading = if is_constant_id { format!("constant {name}") } else { name.clone() };
        table.parameter(role, &heading, |(row, _)| {
            let (_, value) = shown_settings(row).into_iter().find(|(other, _)| *other == name)?;
            Some(if value.is_empty() { "defined".into() } else { value.clone() })
        });
    }
}

/// The bytes of scratch, or `some` where the driver counts only the stores to it.
pub fn scratch_cell(row: &Pipeline) -> Cell {
    let cell = match row.scratch_stores {
        Some(stores) if row.scratch_bytes.is_none() => Cell::ordered("some", stores as f64),
        _ => Cell::count(row.scratch_bytes),
    };
    cell.toned(Tone::Poor, row.uses_scratch())
}

/// The spilled registers, such as `12 VGPRs + 3 SGPRs`, or nothing. Only AMD has two kinds of register.
pub fn spills_cell(row: &Pipeline) -> Cell {
    let Some(total @ 1..) = row.spills() else { return Cell::default() };
    let vector_kind = if row.scalar_registers.is_some() { "VGPR" } else { "register" };

    let mut parts = Vec::new();
    for (count, kind) in [(row.spilled_registers, vector_kind), (row.spilled_scalar_registers, "SGPR")] {
        if let Some(count @ 1..) = count {
            parts.push(counted(count as usize, kind));
        }
    }
    Cell::ordered(parts.join(" + "), total as f64).toned(Tone::Poor, true)
}

/// The predicted occupancy, with the driver's own figure beside it where that differs.
pub fn occupancy_cell(row: &Pipeline) -> Cell {
    let mut cell = Cell::percent(row.occupancy);
    let driver = Cell::percent(row.driver_occupancy);
    if driver.value.is_some() && driver.text != cell.text {
        cell.text += &format!(" (driver {})", driver.text);
    }
    cell
}

/// A note for each distinct remark on the rows, with the shaders that it concerns.
pub fn shader_notes(rows: &[StatsRow]) -> Vec<String> {
    let mut shaders_by_remark: IndexMap<&str, Vec<&str>> = IndexMap::new();
    for (row, name) in rows {
        let mut remarks: Vec<&str> = row.notes.iter().map(String::as_str).collect();
        if row.default_workgroup_size {
            remarks.push(
                "the workgroup size follows a constant that was left at its default; set it with --spec",
            );
        }
        if row.shared_bytes.is_none() && row.declared_shared_bytes > Some(0) {
            remarks.push("shared bytes are as the module declares them, since the driver does not say");
        }
        for remark in remarks {
            shaders_by_remark.entry(remark).or_default().push(name);
        }
    }
    shaders_by_remark
        .into_iter()
        .map(|(remark, names)| format!("{}: {remark}.", listed(names)))
        .collect()
}

/// A JSON value as a cell.
fn json_cell(value: Option<&Value>) -> Cell {
    match value {
        None | Some(Value::Null) => Cell::default(),
        Some(Value::String(text)) => text.as_str().into(),
        // A hash has more digits than a float keeps, so it stays text.
        Some(integer) if integer.as_u64() > Some(1 << f64::MANTISSA_DIGITS) => integer.to_string().into(),
        Some(other) => Cell::parsed(other.to_string()),
    }
}

/// The statistics as the driver gave them, for the rows whose statistics vkarms cannot interpret.
fn raw_statistics_table(rows: &[StatsRow]) -> Option<Table> {
    let rows: Vec<_> = rows
        .iter()
        .map(|&(row, _)| row)
        .filter(|row| row.registers.is_none() && !row.raw.is_empty())
        .collect();
    if rows.is_empty() {
        return None;
    }

    let statistics = distinct(rows.iter().flat_map(|row| row.raw.keys()));
    let mut columns = vec!["shader".to_owned(), "entry".into()];
    columns.extend(statistics.iter().map(|name| format!(">{name}")));
    let mut table = Table::new("Statistics in the driver's own names and units", &columns);
    for row in rows {
        let mut cells = vec![Cell::from(row.name_with_pipeline()), Cell::from(&row.entry)];
        cells.extend(statistics.iter().map(|&name| json_cell(row.raw.get(name))));
        table.rows.push(cells);
    }
    Some(table)
}

/// Every field under its JSON name, and then every raw statistic.
pub fn csv_table(record: &Stats) -> Table {
    let raw_statistics = distinct(record.pipelines.iter().flat_map(|row| row.raw.keys()));
    let mut columns: Vec<String> = csv_fields(&Pipeline::default()).keys().cloned().collect();
    if !record.archives.is_empty() {
        columns.push("duplicates".into());
    }
    let field_count = columns.len();
    columns.extend(raw_statistics.iter().map(|name| format!("raw {name}")));

    let mut table = Table::new("", &columns);
    for row in &record.pipelines {
        let fields = csv_fields(row);
        let mut cells: Vec<_> =
            columns[..field_count].iter().map(|name| json_cell(fields.get(name))).collect();
        cells.extend(raw_statistics.iter().map(|&name| json_cell(row.raw.get(name))));
        table.rows.push(cells);
    }
    table
}

/// A row's JSON fields without its raw statistics, and with its maps and lists written as text.
fn csv_fields(row: &Pipeline) -> Map<String, Value> {
    let Ok(Value::Object(mut fields)) = serde_json::to_value(row) else { return Map::new() };
    fields.shift_remove("raw");
    fields.insert("defines".into(), settings_text(&row.defines).into());
    fields.insert("constants".into(), settings_text(&row.constants).into());
    fields.insert("default_constants".into(), settings_text(&row.default_constants).into());
    if !row.duplicates.is_empty() {
        let names = row
            .duplicates
            .iter()
            .map(|other| format!("{} {}", other.relative_path, other.variant));
        fields.insert("duplicates".into(), joined(names, "; ").into());
    }
    fields.insert("notes".into(), row.notes.join("; ").into());
    fields
}

/// Such as `TILE=16 UNROLL=2`.
fn settings_text(settings: &BTreeMap<String, String>) -> String {
    joined(
        in_numeric_order(settings)
            .into_iter()
            .map(|(name, value)| format!("{name}={value}")),
        " ",
    )
}
