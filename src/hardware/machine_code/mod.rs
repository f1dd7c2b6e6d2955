//! NVIDIA's machine code, which its own driver hands out only inside a pipeline cache.
//!
//! `cache` takes a shader's program out of such a cache. NVIDIA's `nvdisasm` turns the program into a listing, which
//! is the caller's job. `listing` then reads that text, and `opcodes` says what each instruction in it does.

mod cache;
mod listing;
mod opcodes;
#[cfg(test)]
pub mod tests;

pub use self::cache::{CacheError, find_program};
pub use self::listing::{ListingError, count_instructions, registers_in_shared};
