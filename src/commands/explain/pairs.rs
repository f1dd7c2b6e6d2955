//! Pairs the shaders under two paths, so that `explain OLD NEW` can show what changed.

use std::path::Path;

use indexmap::IndexMap;

use crate::results::Explained;

/// What an old and a new row must have in common to be a pair.
#[derive(PartialEq, Eq, Hash)]
struct PairingKey<'a> {
    /// The shader's path from the old or the new root.
    relative_path: &'a Path,
    variant: Option<&'a str>,
    target: &'a str,
    stage: &'a str,
    /// The compiler's name, if it is Tint. Rows of the other compilers may pair with each other.
    tint: Option<&'a str>,
}

/// The indices of the rows that share one [`PairingKey`].
#[derive(Default)]
struct PairingGroup {
    old: Vec<usize>,
    new: Vec<usize>,
}

/// Pairs each explained row under `old_root` with its match under `new_root`. Returns the indices of the old and the
/// new row of each pair.
///
/// The rows of a pair have the same entry point and compiler, unless each side has only one row that could match.
pub fn pair_rows(pipelines: &[Explained], old_root: &Path, new_root: &Path) -> Vec<[usize; 2]> {
    let mut groups = IndexMap::<PairingKey, PairingGroup>::new();
    for (index, Explained { row, pressure, .. }) in pipelines.iter().enumerate() {
        if pressure.peak.is_none() && row.instruction_mix.is_none() {
            continue;
        }
        let path = Path::new(&row.name);
        let (relative_path, is_old) = match (path.strip_prefix(old_root), path.strip_prefix(new_root)) {
            // One root lies inside the other, and the row belongs to the deeper root.
            (Ok(in_old), Ok(in_new)) if in_new.as_os_str().len() < in_old.as_os_str().len() => {
                (in_new, false)
            }
            (Ok(in_old), _) => (in_old, true),
            (Err(_), Ok(in_new)) => (in_new, false),
            (Err(_), Err(_)) => continue,
        };

        let key = PairingKey {
            relative_path,
            variant: row.variant.as_deref(),
            target: &row.target,
            stage: &row.stage,
            tint: row.compiler.starts_with("tint").then_some(&row.compiler),
        };
        let group = groups.entry(key).or_default();
        if is_old {
            group.old.push(index);
        } else {
            group.new.push(index);
        }
    }

    let entry_and_compiler = |index: usize| (&pipelines[index].row.entry, &pipelines[index].row.compiler);
    let mut pairs = Vec::new();
    for group in groups.into_values() {
        let has_no_choice = group.old.len() == 1 && group.new.len() == 1;
        for &old in &group.old {
            let is_match = |new: usize| has_no_choice || entry_and_compiler(new) == entry_and_compiler(old);
            if let Some(&new) = group.new.iter().find(|&&new| is_match(new)) {
                pairs.push([old, new]);
            }
        }
    }
    pairs
}
