//! Remedies: changes to WGSL that keep its meaning, and make Tint add fewer guards.
//!
//! A remedy edits the author's own files, before their imports and definitions are expanded. So what is checked and
//! timed is exactly what a patch would hold. The edits work on tokens, which keeps the files' comments and layout.
//!
//! A file may have several *variants*, which `#if` chooses among. An edit must suit every variant, and not only the one
//! that is being compiled.

// `program` reads a kernel's files, and `tokens` finds things in one file and edits it. `globals`, `locals`, `words`
// and `for_loop` work out what names mean and what code can change. The remedies themselves are in `loops`, with
// `trip_count`, and in `bounded_thread`. Each returns a `rewrite`.
mod bounded_thread;
mod for_loop;
mod globals;
mod locals;
mod loops;
mod program;
mod rewrite;
#[cfg(test)]
mod tests;
mod tokens;
mod trip_count;
mod words;

pub use self::program::WgslProgram;
pub use self::rewrite::Rewrite;

/// One remedy: how the record describes it, and how it is applied.
pub struct RemedyRule {
    pub name: &'static str,
    /// Tells an author how to make the change by hand.
    pub advice: &'static str,
    /// Works out the edits for every place in a program that the remedy fits.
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
        rewrite: |program| bounded_thread::rewrite(program).unwrap_or_default(),
    },
];
