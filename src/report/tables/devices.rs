//! What `vkarms devices` shows.

use crate::report::grouped;
use crate::results::{Problem, Target};
use crate::table::{Cell, ColumnRole, Table};

pub fn tables(targets: &[Target], unavailable: &[Problem]) -> Vec<Table> {
    let (offline, live): (Vec<_>, Vec<_>) = targets.iter().partition(|target| target.offline);
    let mut tables = vec![live_table(&(0..).zip(live).collect::<Vec<_>>())];
    tables.extend(offline_tables(&offline));
    for ((is_live, message), group) in
        grouped(unavailable, |omission| (omission.path.as_deref() == Some("live"), omission.message.clone()))
    {
        let names = group
            .iter()
            .filter_map(|omission| omission.path.as_deref())
            .collect::<Vec<_>>()
            .join(", ");
        let place = if is_live { 0 } else { tables.len() - 1 };
        tables[place].notes.push(format!("Not available ({names}): {message}."));
    }
    tables
}

fn live_table(devices: &[(u64, &Target)]) -> Table {
    let yes = |has: bool| if has { "yes" } else { "no" };
    let mut table = Table::over("Devices (--device)", devices);
    table.column(ColumnRole::Name, "name", |(_, target)| &target.name);
    table.column(ColumnRole::Answer, ">index", |(index, _)| Cell::count(Some(*index)));
    table
        .column(ColumnRole::Answer, "kind", |(_, target)| format!("{:?}", target.device.kind).to_lowercase());
    table.column(ColumnRole::Answer, "timestamps", |(_, target)| {
        yes(target.device.timestamp_period_ns.is_some())
    });
    table.column(ColumnRole::Answer, "statistics", |(_, target)| yes(target.device.statistics));
    table.column(ColumnRole::Detail, "subgroup", |(_, target)| subgroup(target));
    table.column(ColumnRole::Detail, ">threads", |(_, target)| {
        Cell::count(Some(target.device.limits.threads))
    });
    table.column(ColumnRole::Detail, ">shared KiB", |(_, target)| {
        Cell::count(Some(target.device.limits.shared_bytes >> 10))
    });
    let mut table = table.finish();
    for (index, target) in devices {
        let lacks = Some(target.lacks.join(", ")).filter(|lacks| !lacks.is_empty());
        let lacks = lacks.map(|lacks| format!("; lacks {lacks}")).unwrap_or_default();
        table.notes.push(format!(
            "{index}: Vulkan {}, driver {}{lacks}.",
            target.device.api_version,
            target.device.driver_and_version()
        ));
    }
    table
}

/// One for each driver.
fn offline_tables(targets: &[&Target]) -> Vec<Table> {
    let table = |(driver, targets): (String, Vec<&&Target>)| {
        let mut table = Table::over(format!("Offline targets (--target) of {driver}"), &targets);
        table.column(ColumnRole::Name, "name", |target| &target.name);
        table.column(ColumnRole::Answer, "GPU", |target| {
            target.architecture.as_ref().unwrap_or(&target.device.name)
        });
        table.column(ColumnRole::Answer, "subgroup", |target| subgroup(target));
        table.column(ColumnRole::Answer, "lacks", |target| target.lacks.join(", "));
        table.finish()
    };
    grouped(targets, |target| target.device.driver_and_version())
        .into_iter()
        .map(table)
        .collect()
}

fn subgroup(target: &Target) -> String {
    let limits = &target.device.limits;
    match limits.subgroup_sizes {
        Some([least, most]) if least < most => format!("{} ({least} to {most})", limits.subgroup_size),
        _ => limits.subgroup_size.to_string(),
    }
}
