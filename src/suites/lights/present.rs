//! An arm's output as `vkarms run lights` prints it.

use glam::UVec3;
use serde_json::json;

use super::oracle::{Decoded, LightsOracle};
use super::picture;
use super::scene::LightKind;
use crate::plan::DecodedOutput;

pub fn cells(oracle: &LightsOracle, decoded: &Decoded) -> DecodedOutput {
    let grid = &oracle.grid;
    let scene = &oracle.scene;
    let kinds = if scene.decals().is_empty() {
        &LightKind::ALL[..LightKind::Decal as usize]
    } else {
        &LightKind::ALL[..]
    };
    let mut cells = Vec::new();
    let mut lines = String::new();
    let mut pairs = 0;
    for index in 0..grid.cell_count() {
        let slots = decoded.slots(index);
        if slots.is_empty() {
            continue;
        }
        pairs += slots.len();
        let UVec3 { x, y, z } = grid.position(index);
        lines += &format!("{index:>7} {x:>6} {y:>4} {z:>5} ");
        let mut cell = json!({ "index": index });
        for &kind in kinds {
            let identified = slots.iter().map(|&slot| scene.identify(slot));
            let ids: Vec<_> = identified.filter_map(|(its, id)| (its == kind).then_some(id)).collect();
            lines += &format!(" {kind}s {ids:?}");
            cell[format!("{kind}s")] = ids.into();
        }
        lines.push('\n');
        cells.push(cell);
    }
    let held = if scene.decals().is_empty() { "lights" } else { "lights or decals" };
    let most = picture::lights_per_tile(grid, decoded).into_iter().max().unwrap_or(0);
    let UVec3 { x, y, z } = grid.size;
    let mut text = format!(
        "Grid of {x}x{y}x{z} cells: {} hold {held}, {pairs} pairs in all. The fullest tile has {most} {held}.\n",
        cells.len()
    );
    if !cells.is_empty() {
        text += &format!("\n   cell column  row slice  ids\n{lines}");
    }
    let fields =
        [("grid", json!([x, y, z])), ("most_lights_in_a_tile", most.into()), ("cells", cells.into())];
    DecodedOutput { fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect(), text }
}
