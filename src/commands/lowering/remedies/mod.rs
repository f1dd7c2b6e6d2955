//! Changes that a WGSL author can make so that Tint adds less. Each is made in the author's own files, before they are
//! expanded, so what is verified and timed is what a patch holds.

mod globals;
mod heads;
mod loops;
mod program;
#[cfg(test)]
mod tests;
mod text;
mod thread;
mod types;

use std::collections::BTreeMap;
use std::ops::Range;
use std::path::{Path, PathBuf};

pub use self::program::WgslProgram;
use crate::paths::absolute;

pub struct RemedyRule {
    pub name: &'static str,
    pub advice: &'static str,
    pub rewrite: fn(&WgslProgram) -> Rewrite,
}

pub const REMEDIES: [RemedyRule; 3] = [
    RemedyRule {
        name: "count-down",
        advice: "work out a loop's trips before it, and count them down to zero, which needs no guard and \
                 leaves one exit: `for (var left = n; left > 0; left--) { let i = next; next++; … }`",
        rewrite: |program| program.rewrite_loops(loops::count_down),
    },
    RemedyRule {
        name: "constant-bounds",
        advice: "let an index that steps by one run to the end of its type, and leave with `break`: \
             `for (var i = 0u; i < 0xffffffffu; i++) { if i >= n { break; } … }`",
        rewrite: |program| program.rewrite_loops(loops::constant_bounds),
    },
    RemedyRule {
        name: "bounded-thread",
        advice: "where a function takes the thread's index as a parameter, start it with \
             `let thread = min(thread_in, THREADS - 1);`, so that Tint can prove indices in range",
        rewrite: |program| thread::bound(program).unwrap_or_default(),
    },
];

/// The bytes to replace, and what with.
type Edits = Vec<(Range<usize>, String)>;

/// Edits by file, and by the byte at which their loop or function starts.
#[derive(Clone, Debug, Default)]
pub struct Rewrite(BTreeMap<PathBuf, BTreeMap<usize, Edits>>);

impl Rewrite {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    fn add(&mut self, path: &Path, site: usize, edits: Edits) {
        self.0.entry(absolute(path)).or_default().insert(site, edits);
    }

    /// Takes another's edits for each loop and function that it has none for yet. Says whether there were any.
    pub fn merge(&mut self, other: &Self) -> bool {
        let mut any = false;
        for (path, sites) in &other.0 {
            let own = self.0.entry(path.clone()).or_default();
            for (site, edits) in sites {
                any |= !own.contains_key(site);
                own.entry(*site).or_insert_with(|| edits.clone());
            }
        }
        any
    }

    /// A file's text with its edits made.
    pub fn apply(&self, path: &Path, text: &str) -> String {
        let sites = self.0.get(&absolute(path)).into_iter().flat_map(BTreeMap::values);
        let mut edits: Vec<_> = sites.flatten().collect();
        edits.sort_by_key(|(bytes, _)| (bytes.start, bytes.end));
        let mut edited = String::new();
        let mut end = 0;
        for (bytes, new) in edits {
            edited.extend([text.get(end..bytes.start).unwrap_or_default(), new]);
            end = bytes.end;
        }
        edited + text.get(end..).unwrap_or_default()
    }
}
