//! What the buffers and images of one lifted dispatch share out: names, and places among the copies.

use std::collections::HashSet;

use crate::layer::protocol::CopyPlan;

/// A copy of an image must start at a multiple of 4 and of its texel's size, which divides this.
const ALIGNMENT: u64 = 96;

/// Why a dispatch cannot be lifted, as it would follow "since".
pub type LiftRefusal = String;

#[derive(Default)]
pub struct CopyPlanner {
    pub copies: CopyPlan,
    names: HashSet<String>,
}

impl CopyPlanner {
    /// A name like this one that is free, and is a plain word for a bench file and for a file's name.
    pub fn name(&mut self, wanted: &str) -> String {
        let base: String = wanted
            .chars()
            .take(64)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let base = if base.starts_with(char::is_alphabetic) { base } else { format!("data{base}") };
        let mut names = [base.clone()]
            .into_iter()
            .chain((self.names.len() + 1..).map(|count| format!("{base}_{count}")));
        names.find(|name| self.names.insert(name.to_lowercase())).unwrap_or_default()
    }

    /// The place of so many more bytes among the copies.
    pub fn reserve(&mut self, bytes: u64) -> u64 {
        let place = self.copies.bytes.next_multiple_of(ALIGNMENT);
        self.copies.bytes = place + bytes;
        place
    }
}
