//! The tables of `vkarms devices`: the live devices, and the offline targets of each driver.

use crate::report::grouped;
use crate::results::{Problem, Target};
use crate::table::{Cell, ColumnRole, Table};
use crate::words::joined;

/// `unavailable` has the targets that could not be opened, each with its name as the problem's path.
pub fn tables(targets: &[Target], unavailable: &[Problem]) -> Vec<Table> {
    let (offline, live): (Vec<_>, Vec<_>) = targets.iter().partition(|target| target.offline);
    let mut tables = vec![live_table(live)];
    for (driver, targets) in grouped(offline, |target| target.device.driver_and_version()) {
        tables.push(offline_table(&driver, &targets));
    }

    // A missing live device is noted under the first table, and missing offline targets under the last.
    let is_live = |problem: &Problem| problem.path.as_deref() == Some("live");
    for ((live, message), group) in grouped(unavailable, |&problem| (is_live(problem), &problem.message)) {
        let names = joined(group.iter().filter_map(|problem| problem.path.as_deref()), ", ");
        let index = if live { 0 } else { tables.len() - 1 };
        tables[index].notes.push(format!("Not available ({names}): {message}."));
    }
    tables
}

fn live_table(targets: Vec<&Target>) -> Table {
    let yes_or_no = |has: bool| if has { "yes" } else { "no" };
    let numbered: Vec<(u64, &Target)> = (0..).zip(targets).collect();

    let mut table = Table::over("Devices (--device)", &numbered);
    table.column(ColumnRole::Name, "name", |(_, target)| &target.name);
    table.column(ColumnRole::Answer, ">index", |(index, _)| Cell::count(Some(*index)));
    table
        .column(ColumnRole::Answer, "kind", |(_, target)| format!("{:?}", target.device.kind).to_lowercase());
    table.column(ColumnRole::Answer, "timestamps", |(_, target)| {
        yes_or_no(target.device.timestamp_period_ns.is_some())
    });
    table.column(ColumnRole::Answer, "statistics", |(_, target)| yes_or_no(target.device.statistics));
    table.column(ColumnRole::Detail, "subgroup", |(_, target)| subgroup_sizes(target));
    table.column(ColumnRole::Detail, ">threads", |(_, target)| {
        Cell::count(Some(target.device.limits.threads))
    });
    table.column(ColumnRole::Detail, ">shared KiB", |(_, target)| {
        Cell::count(Some(target.device.limits.shared_bytes / 1024))
    });

    let mut table = table.finish();
    for (index, target) in &numbered {
        let device = &target.device;
        let mut note =
            format!("{index}: Vulkan {}, driver {}", device.api_version, device.driver_and_version());
        if !target.lacks.is_empty() {
            note += &format!("; lacks {}", target.lacks.join(", "));
        }
        table.notes.push(note + ".");
    }
    table
}

fn offline_table(driver: &str, targets: &[&Target]) -> Table {
    let mut table = Table::over(format!("Offline targets (--target) of {driver}"), targets);
    table.column(ColumnRole::Name, "name", |target| &target.name);
    table.column(ColumnRole::Answer, "GPU", |target| {
        target.architecture.as_ref().unwrap_or(&target.device.name)
    });
    table.column(ColumnRole::Answer, "subgroup", |target| subgroup_sizes(target));
    table.column(ColumnRole::Answer, "lacks", |target| target.lacks.join(", "));
    table.finish()
}

/// The default subgroup size, with the range that a pipeline may ask for, such as `64 (32 to 64)`.
fn subgroup_sizes(target: &Target) -> String {
    let limits = &target.device.limits;
    match limits.subgroup_sizes {
        Some([least, most]) if least < most => format!("{} ({least} to {most})", limits.subgroup_size),
        _ => limits.subgroup_size.to_string(),
    }
}
