//! Finds the source lines at which Tint adds its guards: loop counters, clamps on indices, and checks on divisions.

use std::collections::BTreeMap;

use crate::Result;
use crate::plan::{Module, Place};
use crate::results::{Counts, Guard, GuardKind};
use crate::shader::added::{self, ModuleIndex};
use crate::shader::{Compile, CompileRequest, Guards, Purpose, Toolchain};
use crate::worker::ShaderCompiler;

/// The most characters of a source line that the record quotes.
const MAX_QUOTED_CHARACTERS: usize = 60;

/// The number of guards of each kind at each place.
type GuardCounts = BTreeMap<(Place, GuardKind), u64>;

/// A kernel's guards, with the source that their places refer to.
#[derive(Default)]
struct LocatedGuards {
    counts: GuardCounts,
    /// The text of each source file, by its name.
    sources: BTreeMap<String, String>,
}

/// Lists a kernel's guards in the order of the source. `plain` is the request for its plain Tint build, whose SPIR-V
/// holds `totals`.
///
/// The kernel is compiled again with source lines. If that fails, or gives other guards, the guards get no places.
pub fn find_guards(compiler: &mut ShaderCompiler, plain: &CompileRequest, totals: &Counts) -> Vec<Guard> {
    if totals.loop_guards == 0 && totals.division_guards == 0 && totals.clamps == 0 {
        return Vec::new();
    }
    let LocatedGuards { counts, sources } =
        locate(compiler, plain, totals).unwrap_or_else(|| without_places(totals));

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
            guards.push(Guard { kind, source: quote_line(&place), place, count });
        }
    }
    guards
}

/// Compiles the kernel with source lines and counts its guards at each. Returns `None` if a compile fails, or if the
/// guards of loops or divisions do not add up to `totals`.
fn locate(compiler: &mut ShaderCompiler, plain: &CompileRequest, totals: &Counts) -> Option<LocatedGuards> {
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
    Some(LocatedGuards { counts, sources: module.line_table?.sources })
}

/// The totals as guards at an unknown place.
fn without_places(totals: &Counts) -> LocatedGuards {
    let counts = GuardCounts::from([
        ((Place::default(), GuardKind::Loop), totals.loop_guards),
        ((Place::default(), GuardKind::Division), totals.division_guards),
        ((Place::default(), GuardKind::Clamp), totals.clamps),
    ]);
    LocatedGuards { counts, ..LocatedGuards::default() }
}

fn total_of(counts: &GuardCounts, wanted: GuardKind) -> u64 {
    counts
        .iter()
        .filter(|((_, kind), _)| *kind == wanted)
        .map(|(_, count)| count)
        .sum()
}

/// Counts the loop counters, checked divisions and unsigned minima at each place of a module that has source lines.
fn count_by_place(module: &Module) -> Result<GuardCounts> {
    let parsed = added::load(&module.words)?;
    let mut counts = GuardCounts::new();
    for (line, kind) in ModuleIndex::new(&parsed).guards_by_line() {
        let place = line.and_then(|line| module.line_table.as_ref()?.place(line));
        *counts.entry((place.cloned().unwrap_or_default(), kind)).or_default() += 1;
    }
    Ok(counts)
}
