//! Gives the buffers and images of one lifted dispatch their names, and their offsets in the readback buffer.

use std::collections::HashSet;

use crate::layer::lifting::CopyPlan;

/// A copy of an image must start at a multiple of 4 and of its texel's size, which divides this.
const ALIGNMENT: u64 = 96;

/// The most characters of a shader's name that go into a bench file's name.
const NAME_LENGTH: usize = 64;

/// Builds the [`CopyPlan`] of a dispatch, and keeps the names in its bench file distinct.
#[derive(Default)]
pub struct CopyPlanner {
    pub copies: CopyPlan,
    names: HashSet<String>,
}

impl CopyPlanner {
    /// Takes a free name that resembles `wanted`, and that suits both a bench file and a file system.
    pub fn take_name(&mut self, wanted: &str) -> String {
        let base: String = wanted
            .chars()
            .take(NAME_LENGTH)
            .map(|c| if c.is_ascii_alphanumeric() { c } else { '_' })
            .collect();
        let base = if base.starts_with(char::is_alphabetic) { base } else { format!("data{base}") };
        let mut name = base.clone();
        let mut suffix = self.names.len();
        while !self.names.insert(name.to_lowercase()) {
            suffix += 1;
            name = format!("{base}_{suffix}");
        }
        name
    }

    /// Reserves `bytes` more of the readback buffer, and returns their offset.
    pub fn reserve(&mut self, bytes: u64) -> u64 {
        let offset = self.copies.bytes.next_multiple_of(ALIGNMENT);
        self.copies.bytes = offset + bytes;
        offset
    }
}
