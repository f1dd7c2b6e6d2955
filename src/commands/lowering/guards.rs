//! Finds the source lines at which Tint adds its guards: loop counters, clamps on indices, and checks on divisions.
//! Also adds up each kind for a kernel.

use std::collections::BTreeMap;

use crate::Result;
use crate::plan::{Module, Place};
use crate::results::{Counts, Guard, GuardKind, GuardTotal, LoweredKernel};
use crate::shader::added::{self, GuardSite, ModuleIndex};
use crate::shader::{Compile, CompileRequest, Guards, Purpose, Toolchain};
use crate::worker::ShaderCompiler;

/// The most characters of a source line that the record quotes.
const MAX_QUOTED_CHARACTERS: usize = 60;

/// The number of guards of each kind at each place.
type GuardCounts = BTreeMap<(Place, GuardKind), u64>;
/// What may be guards, of each kind at each place.
pub type SitesByPlace = BTreeMap<(Place, GuardKind), Vec<GuardSite>>;

/// Lists a kernel's guards in the order of the source. `plain` is the request for its plain Tint build, whose SPIR-V
/// holds `totals`.
///
/// The kernel is compiled again with source lines, and that module is returned too. If the compile fails, or gives
/// other guards, there is no such module, and the guards get no places.
pub fn find_guards(
    compiler: &mut ShaderCompiler,
    plain: &CompileRequest,
    totals: &Counts,
) -> (Vec<Guard>, Option<Module>) {
    if totals.loop_guards == 0 && totals.division_guards == 0 && totals.clamps == 0 {
        return (Vec::new(), None);
    }
    let Some((counts, module)) = locate(compiler, plain, totals) else {
        return (list_guards(without_places(totals), &BTreeMap::new()), None);
    };
    let sources = module.line_table.as_ref().map(|table| table.sources.clone());
    (list_guards(counts, &sources.unwrap_or_default()), Some(module))
}

/// `sources` has the text of each source file, by its name.
fn list_guards(counts: GuardCounts, sources: &BTreeMap<String, String>) -> Vec<Guard> {
    let lines_by_file: BTreeMap<&String, Vec<&str>> =
        sources.iter().map(|(file, text)| (file, text.lines().collect())).collect();
    let quote_line = |place: &Place| {
        let lines = lines_by_file.get(place.file.as_ref()?)?;
        let line = lines.get(place.line? as usize - 1)?;
        Some(format!("{:.MAX_QUOTED_CHARACTERS$}", line.trim()))
    };

    let mut guards = Vec::new();
    for ((place, kind), count) in counts {
        if count > 0 {
            guards.push(Guard { kind, source: quote_line(&place), place, count, executions: None });
        }
    }
    guards
}

/// Compiles the kernel with source lines and counts its guards at each. Returns `None` if a compile fails, or if the
/// guards of loops or divisions do not add up to `totals`.
fn locate(
    compiler: &mut ShaderCompiler,
    plain: &CompileRequest,
    totals: &Counts,
) -> Option<(GuardCounts, Module)> {
    let request = CompileRequest { purpose: Purpose::Lines, ..plain.clone() };
    let module = compiler.module(&request).ok()?;
    let mut counts = count_by_place(&module).ok()?;
    if total_of(&counts, GuardKind::Loop) != totals.loop_guards
        || total_of(&counts, GuardKind::Division) != totals.division_guards
    {
        return None;
    }

    // A clamp looks the same as the author's own `min`. Those are what remains with Tint's guards off, so subtract
    // them.
    if total_of(&counts, GuardKind::Clamp) > 0 {
        let toolchain = Toolchain { guards: Guards::NONE, ..request.toolchain };
        let unguarded = compiler.module(&CompileRequest { toolchain, ..request }).ok()?;
        for (key, authors_count) in count_by_place(&unguarded).ok()? {
            if let Some(count) = counts.get_mut(&key) {
                *count = count.saturating_sub(authors_count);
            }
        }
    }
    Some((counts, module))
}

/// The totals as guards at an unknown place.
fn without_places(totals: &Counts) -> GuardCounts {
    GuardCounts::from([
        ((Place::default(), GuardKind::Loop), totals.loop_guards),
        ((Place::default(), GuardKind::Division), totals.division_guards),
        ((Place::default(), GuardKind::Clamp), totals.clamps),
    ])
}

fn total_of(counts: &GuardCounts, wanted: GuardKind) -> u64 {
    counts
        .iter()
        .filter(|((_, kind), _)| *kind == wanted)
        .map(|(_, count)| count)
        .sum()
}

/// The loop counters, checked divisions and unsigned minima at each place of a module that has source lines.
pub fn sites_by_place(module: &Module) -> Result<SitesByPlace> {
    let parsed = added::load(&module.words)?;
    let mut sites = SitesByPlace::new();
    for site in ModuleIndex::new(&parsed).guard_sites() {
        let place = site.line.and_then(|line| module.line_table.as_ref()?.place(line));
        sites
            .entry((place.cloned().unwrap_or_default(), site.kind))
            .or_default()
            .push(site);
    }
    Ok(sites)
}

fn count_by_place(module: &Module) -> Result<GuardCounts> {
    let sites = sites_by_place(module)?;
    Ok(sites.into_iter().map(|(key, sites)| (key, sites.len() as u64)).collect())
}

/// Adds up each kind of guard that Tint gave a finished kernel.
pub fn totals(kernel: &LoweredKernel) -> Vec<GuardTotal> {
    let Some(tint) = kernel.build("tint") else { return Vec::new() };
    let mut totals = Vec::new();
    for kind in GuardKind::ALL {
        let guards = || kernel.guards.iter().filter(|guard| guard.kind == kind);
        let mut total = GuardTotal {
            kind,
            count: guards().map(|guard| guard.count).sum(),
            executions: guards().map(|guard| guard.executions).sum(),
            added_instructions: BTreeMap::new(),
        };
        if kind == GuardKind::Zeroing {
            total.count = u64::from(tint.counts.zeroed_shared_bytes > 0);
            total.executions = kernel.threads;
        }

        for row in &tint.pipelines {
            let row_without = kernel
                .build(kind.build_without())
                .and_then(|build| build.pipeline_on(&row.target));
            if let Some((with, without)) = row.instructions.zip(row_without.and_then(|row| row.instructions))
            {
                total
                    .added_instructions
                    .insert(row.target.clone(), with as i64 - without as i64);
            }
        }
        if total.count > 0 {
            totals.push(total);
        }
    }
    totals
}
