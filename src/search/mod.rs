//! Which candidates of a large space to try next. It knows nothing of kernels, so it is judged on recorded spaces.

mod forest;
mod grid;
#[cfg(test)]
mod replay;
mod strategy;

pub use self::grid::{SearchGrid, Subspace};
pub use self::strategy::{Strategy, batch_size};
