//! What a lifted draw has and a dispatch lacks: its targets, its fixed-function state and its geometry.

pub mod geometry;
mod state;
pub mod targets;

use toml::Table;

use self::geometry::LiftedGeometry;
use self::targets::DrawTargets;
use super::images::ImageUse;
use super::refusal::{DrawObstacle, LiftRefusal};
use crate::layer::lifting::DrawDescription;

/// The parts of a bench file's pass that make it a draw.
pub struct LiftedDraw {
    /// The keys for its targets and its state.
    pub keys: Table,
    pub geometry: LiftedGeometry,
}

/// The keys for a draw's targets and state. `references` holds the text that refers to each of `uses`.
///
/// Adds a notice for each setting that a bench file can only approximate.
pub fn keys(
    draw: &DrawDescription,
    targets: &DrawTargets,
    uses: &[ImageUse],
    references: &[String],
    notices: &mut Vec<String>,
) -> Result<Table, LiftRefusal> {
    let mut indices = targets.colours.iter().flatten().map(|(index, _)| *index).chain(targets.depth);
    let first = &uses[indices.next().expect("a draw with no target is refused")].view;
    let is_attached = |usage: &ImageUse| draw.colours.iter().flatten().any(|view| view.overlaps(&usage.view));
    let attached_count = uses.iter().filter(|usage| is_attached(usage)).count();
    let written_count = targets.colours.iter().flatten().count();
    if written_count > 0 && attached_count > written_count {
        return Err(DrawObstacle::FeedbackLoop.into());
    }

    let mut keys = state::target_keys(draw, targets, references)?;
    keys.extend(state::raster_keys(draw, first)?);
    for setting in state::approximated(draw) {
        notices.push(format!("a bench file's draw has no {setting}, so the output may differ"));
    }
    Ok(keys)
}
