//! What `vkarms devices` shows.

use indexmap::IndexMap;

use crate::report::table::{Cell, Role, Table};
use crate::results::{Omission, Target};

pub fn tables(targets: &[Target], unavailable: &[Omission]) -> Vec<Table> {
    let (offline, live): (Vec<_>, Vec<_>) = targets.iter().partition(|target| target.offline);
    let (mut live, mut offline) = (live_table(&Vec::from_iter((0..).zip(live))), offline_table(&offline));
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

fn live_table(devices: &[(u64, &Target)]) -> Table {
    let yes = |has: bool| if has { "yes" } else { "no" };
    let mut table = Table::over("Devices (--device)", devices);
    table.column(Role::Name, "name", |(_, target)| &target.name);
    table.column(Role::Answer, ">index", |(index, _)| Cell::count(Some(*index)));
    table.column(Role::Answer, "kind", |(_, target)| format!("{:?}", target.device.kind).to_lowercase());
    table.column(Role::Answer, "timestamps", |(_, target)| yes(target.device.timestamp_period_ns.is_some()));
    table.column(Role::Answer, "statistics", |(_, target)| yes(target.device.statistics));
    table.column(Role::Detail, "subgroup", |(_, target)| subgroup(target));
    table.column(Role::Detail, ">threads", |(_, target)| Cell::count(Some(target.device.limits.threads)));
    table.column(Role::Detail, ">shared KiB", |(_, target)| {
        Cell::count(Some(target.device.limits.shared_bytes >> 10))
    });
    let mut table = table.finish();
    for (index, target) in devices {
        let lacks = Some(target.lacks.join(", ")).filter(|lacks| !lacks.is_empty());
        let lacks = lacks.map(|lacks| format!("; lacks {lacks}")).unwrap_or_default();
        table.notes.push(format!(
            "{index}: Vulkan {}, driver {}{lacks}.",
            target.device.api_version,
            driver(target)
        ));
    }
    table
}

fn offline_table(targets: &[&Target]) -> Table {
    let mut table = Table::over("Offline AMD targets (stats --target)", targets);
    table.column(Role::Name, "name", |target| &target.name);
    table.column(Role::Answer, "generation", |target| target.architecture.clone().unwrap_or_default());
    table.column(Role::Answer, "subgroup", |target| subgroup(target));
    table.column(Role::Answer, "lacks", |target| target.lacks.join(", "));
    let mut table = table.finish();
    table.lead.extend(
        targets.first().map(|target| format!("Compiled for by {}. Nothing runs on them.", driver(target))),
    );
    table
}

fn driver(target: &Target) -> String {
    format!("{} {}", target.device.driver, target.device.driver_version)
}

fn subgroup(target: &Target) -> String {
    let limits = &target.device.limits;
    match limits.subgroup_sizes {
        Some([least, most]) if least < most => format!("{} ({least} to {most})", limits.subgroup_size),
        _ => limits.subgroup_size.to_string(),
    }
}
