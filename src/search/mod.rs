//! Decides which candidates of a large parameter space `tune` tries next.
//!
//! `grid` numbers the candidates, `forest` is a model that predicts their cost, and `strategy` uses the model to
//! choose each batch. The module knows nothing of kernels or devices, so `replay` can test it on recorded spaces.

mod forest;
mod grid;
#[cfg(test)]
mod replay;
mod strategy;

pub use self::grid::{SearchGrid, Subspace};
pub use self::strategy::{Strategy, batch_size};
