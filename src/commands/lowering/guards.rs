//! The lines at which Tint adds its guards.

use std::collections::BTreeMap;

use crate::Result;
use crate::plan::{Module, Place};
use crate::results::{Counts, Guard, GuardKind};
use crate::shader::added::{self, ModuleIndex};
use crate::shader::{Compile, CompileRequest, Guards, Purpose, Toolchain};
use crate::worker::ShaderCompiler;

/// The most characters of a line that a record keeps.
const QUOTED: usize = 60;

type GuardCounts = BTreeMap<(Place, GuardKind), u64>;

/// The guards of a kernel whose plain Tint build holds `counts`, in the order of the source.
/// They are found in a build with lines, and have none if that fails or is guarded otherwise.
pub fn find(shaders: &mut ShaderCompiler, plain: &CompileRequest, counts: &Counts) -> Vec<Guard> {
    let request = CompileRequest { purpose: Purpose::Lines, ..plain.clone() };
    let totals = [(GuardKind::Loop, counts.loop_guards), (GuardKind::Division, counts.division_guards)];
    let mut located = || {
        let module = shaders.module(&request).ok()?;
        let mut found = tally(&module).ok()?;
        let total = |kind| {
            found
                .iter()
                .filter(|((_, own), _)| *own == kind)
                .map(|(_, count)| count)
                .sum::<u64>()
        };
        if totals.iter().any(|&(kind, count)| total(kind) != count) {
            return None;
        }
        // A minimum is Tint's clamp unless it is still there with the clamps off.
        if found.keys().any(|(_, kind)| *kind == GuardKind::Clamp) {
            let toolchain = Toolchain { guards: Guards::NONE, ..request.toolchain };
            for (key, own) in
                tally(&shaders.module(&CompileRequest { toolchain, ..request.clone() }).ok()?).ok()?
            {
                found.entry(key).and_modify(|count| *count = count.saturating_sub(own));
            }
        }
        Some((found, module.trace?.sources))
    };
    let unlocated = || totals.into_iter().chain([(GuardKind::Clamp, counts.clamps)]);
    let (found, sources) = (unlocated().any(|(_, count)| count > 0).then(&mut located).flatten())
        .unwrap_or_else(|| {
            (unlocated().map(|(kind, count)| ((Place::default(), kind), count)).collect(), BTreeMap::new())
        });
    let sources: BTreeMap<_, _> = sources
        .iter()
        .map(|(file, text)| (file, text.lines().collect::<Vec<_>>()))
        .collect();
    let quote = |place: &Place| {
        let line = sources.get(place.file.as_ref()?)?.get(place.line? as usize - 1)?;
        Some(format!("{:.QUOTED$}", line.trim()))
    };
    let guard = |((place, kind), count)| Guard { kind, source: quote(&place), place, count };
    found.into_iter().filter(|(_, count)| *count > 0).map(guard).collect()
}

/// The loop counters, checked divisions and unsigned minima of a module with lines.
fn tally(module: &Module) -> Result<GuardCounts> {
    let parsed = added::load(&module.words)?;
    let mut tally = GuardCounts::new();
    for (number, kind) in ModuleIndex::new(&parsed).guards_by_line() {
        let place = number
            .zip(module.trace.as_ref())
            .and_then(|(number, trace)| trace.place(number));
        *tally.entry((place.cloned().unwrap_or_default(), kind)).or_default() += 1;
    }
    Ok(tally)
}
