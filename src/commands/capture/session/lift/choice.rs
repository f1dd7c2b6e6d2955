//! Holds the calls from which a bare `--lift NAME` chooses, until the program has ended.
//!
//! Which dispatch is the costliest is known only then, so the first call of each shape is kept. Draws are not timed one
//! by one, so of those the one that changes the most of its targets is kept.

use std::collections::HashMap;
use std::fs::File;
use std::io::Write;
use std::os::unix::fs::FileExt;

use super::refusal::LiftRefusal;
use crate::layer::lifting::{CallDescription, CallWork, GroupCount};
use crate::results::CallShape;

/// The most shapes of a compute pipeline whose first calls are copied.
pub const DISPATCH_SIZES: usize = 64;
/// The most sizes of a graphics pipeline's draws whose first calls are copied.
pub const DRAW_SIZES: usize = 16;
/// How many of a graphics pipeline's first calls are copied too, since one mesh may be drawn in and out of view.
pub const FIRST_DRAWS: u64 = 8;

/// A call whose copies are in a temporary file with no name.
pub struct HeldCall {
    pub number: u64,
    pub description: CallDescription,
    /// How many bytes of its outputs it changed.
    changed: usize,
    file: File,
    bytes: u64,
}

/// The held calls of each row.
pub struct HeldCalls {
    /// The most bytes to hold.
    limit: u64,
    calls: HashMap<u32, Vec<HeldCall>>,
}

impl HeldCall {
    pub fn copied(&self) -> Result<Vec<u8>, LiftRefusal> {
        let mut copied = vec![0; self.bytes as usize];
        self.file.read_exact_at(&mut copied, 0).map_err(LiftRefusal::NotHeld)?;
        Ok(copied)
    }

    fn has_shape(&self, shape: &CallShape) -> bool {
        match self.description.work {
            CallWork::Dispatch(GroupCount::Groups(groups)) => shape.groups == Some(groups),
            _ => shape.groups.is_none(),
        }
    }
}

impl HeldCalls {
    pub fn new(limit: u64) -> Self {
        Self { limit, calls: HashMap::new() }
    }

    /// Holds a call that can be lifted, if it may turn out to be the choice.
    pub fn offer(
        &mut self,
        number: u64,
        description: &CallDescription,
        changed: usize,
        copied: &[u8],
    ) -> Result<(), LiftRefusal> {
        let row = description.row;
        let rivals = self.calls.entry(row).or_default();
        let is_draw = matches!(description.work, CallWork::Draw(_));
        if rivals
            .iter()
            .any(|rival| rival.number == number || (is_draw && rival.changed >= changed))
        {
            return Ok(());
        }
        if is_draw {
            rivals.clear();
        }

        let bytes = copied.len() as u64;
        if self.calls.values().flatten().map(|call| call.bytes).sum::<u64>() + bytes > self.limit {
            return Err(LiftRefusal::OverLimit { bytes, limit: self.limit });
        }
        let mut file = tempfile::tempfile().map_err(LiftRefusal::NotHeld)?;
        file.write_all(copied).map_err(LiftRefusal::NotHeld)?;
        let held = HeldCall { number, description: description.clone(), changed, file, bytes };
        self.calls.entry(row).or_default().push(held);
        Ok(())
    }

    /// Takes the row's held call whose shape is the earliest in `shapes`, which has the costliest first.
    ///
    /// If that is not the costliest shape, a notice comes with it.
    pub fn choose(
        &mut self,
        row: u32,
        name: &str,
        shapes: &[CallShape],
    ) -> Option<(HeldCall, Option<String>)> {
        let rank =
            |call: &HeldCall| shapes.iter().position(|shape| call.has_shape(shape)).unwrap_or(shapes.len());
        let chosen = self
            .calls
            .remove(&row)?
            .into_iter()
            .min_by_key(|call| (rank(call), call.number))?;
        let missed = shapes.first().filter(|costliest| !chosen.has_shape(costliest));
        let notice = missed.map(|costliest| {
            format!(
                "calls of another shape cost more, but none was copied; try `--lift {name}#{}`",
                costliest.first_call
            )
        });
        Some((chosen, notice))
    }
}
