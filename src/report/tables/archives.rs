//! What the tables of `stats` say about Fossilize archives.

use crate::results::{ApplicationSummary, ArchiveSummary, Pipeline, Stats};
use crate::table::{Cell, ColumnRole, Table, TableBuilder, Weight};
use crate::words::{counted, joined, listed};

/// Says how many pipelines the run's archives have, and with which robustness they were compiled.
pub fn lead(record: &Stats) -> Option<String> {
    let archives = &record.archives;
    let pipelines: usize = archives.iter().map(|archive| archive.pipelines).sum();
    let duplicates: usize = archives.iter().map(|archive| archive.duplicates).sum();

    let mut text = match archives.len() {
        0 => return None,
        1 => format!("The archive has {}", counted(pipelines, "pipeline")),
        count => format!("The {count} archives have {}", counted(pipelines, "pipeline")),
    };
    if duplicates > 0 {
        text += &format!(", or {} when identical ones count once", pipelines - duplicates);
    }

    let applications: Vec<_> = archives.iter().flat_map(|archive| &archive.applications).collect();
    let is_robust = |application: &&ApplicationSummary| {
        application.features.iter().any(|name| name == "robustBufferAccess")
    };
    let robust = if !record.robust_buffer_access {
        "off"
    } else if applications.is_empty() {
        "on"
    } else if applications.iter().all(is_robust) {
        "on, as it was recorded"
    } else if applications.iter().any(is_robust) {
        "as each program had it"
    } else {
        "off, as it was recorded"
    };
    Some(format!("{text}. Robust buffer access for recorded pipelines is {robust}."))
}

/// A note on the archives that end within an entry.
pub fn cut_off_note(archives: &[ArchiveSummary]) -> Option<String> {
    let paths = listed(archives.iter().filter(|archive| archive.cut_off).map(|archive| &archive.path));
    (!paths.is_empty()).then(|| {
        format!("{paths}: the last entry is cut off, as when a program is killed, and was left out.")
    })
}

/// Adds a column with the other archives that have each row's pipeline, if any row has some.
pub fn add_duplicates<T>(table: &mut TableBuilder<(&Pipeline, T)>) {
    if table.items().iter().any(|(row, _)| !row.duplicates.is_empty()) {
        table.column(ColumnRole::Detail, ">copies", |(row, _)| {
            Cell::count(Some(row.duplicates.len() as u64 + 1))
        });
        table.column(ColumnRole::Extra, "also in", |(row, _)| {
            listed(row.duplicates.iter().map(|other| &other.relative_path))
        });
    }
}

/// A row for each archive, if there are several.
pub fn table(archives: &[ArchiveSummary]) -> Option<Table> {
    if archives.len() < 2 {
        return None;
    }
    let of_applications = |archive: &ArchiveSummary, field: fn(&ApplicationSummary) -> Option<String>| {
        listed(archive.applications.iter().filter_map(field))
    };
    let mut table = Table::over("Archives", archives);
    table.column(ColumnRole::Name, "archive", |archive| &archive.relative_path);
    table.column(ColumnRole::Answer, ">pipelines", |archive| Cell::count(Some(archive.pipelines as u64)));
    table.column(ColumnRole::Answer, ">duplicates", |archive| Cell::count(Some(archive.duplicates as u64)));
    table.column(ColumnRole::Detail, "program", |archive| {
        of_applications(archive, |application| application.name.clone())
    });
    table.column(ColumnRole::Detail, "engine", |archive| {
        of_applications(archive, |application| application.engine.clone())
    });
    table.column(ColumnRole::Detail, "features", |archive| {
        of_applications(archive, |application| Some(joined(&application.features, " ")))
    });
    Some(Table { weight: Weight::Reference, ..table.finish() })
}
