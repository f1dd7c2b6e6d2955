//! Gives the buffers and images of one lifted call their names, and their offsets in the readback buffer.

use std::collections::HashSet;
use std::ops::Range;

use crate::layer::lifting::{BufferSpan, CopyPlan, Transfer};

/// A copy of an image must start at a multiple of 4 and of the size of its texels or blocks, and a shader's buffer at a
/// multiple of up to 256. All of those divide this.
const ALIGNMENT: u64 = 768;

/// The most characters of a shader's name that go into a bench file's name.
const NAME_LENGTH: usize = 64;

/// Builds the [`CopyPlan`] of a call, and keeps the names in its bench file distinct.
#[derive(Default)]
pub struct CopyPlanner {
    pub copies: CopyPlan,
    /// Whether the copies run on lavapipe, whose reading of samples needs a correction.
    pub is_for_lavapipe: bool,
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

    /// Plans a copy of a buffer's range before the call, and returns its place in the readback buffer.
    pub fn copy_before(&mut self, span: BufferSpan) -> Range<usize> {
        let destination = self.reserve(span.bytes);
        self.copies.before.push(Transfer::Buffer { span, destination });
        destination as usize..(destination + span.bytes) as usize
    }

    /// Reserves `bytes` more of the readback buffer, and returns their offset.
    pub fn reserve(&mut self, bytes: u64) -> u64 {
        let offset = self.copies.bytes.next_multiple_of(ALIGNMENT);
        self.copies.bytes = offset + bytes;
        offset
    }
}
