//! An arm's output as `vkarms run lights` prints it.

use glam::UVec3;
use serde_json::json;

use super::oracle::{Decoded, LightsOracle};
use super::picture;
use super::scene::LightKind;
use crate::plan::DecodedOutput;

/// Lists the ids in each cell that holds any, as text and as JSON fields.
pub fn list_cells(oracle: &LightsOracle, decoded: &Decoded) -> DecodedOutput {
    let grid = &oracle.grid;
    let scene = &oracle.scene;
    let has_decals = !scene.decals().is_empty();
    let kinds: &[LightKind] = if has_decals { &LightKind::ALL } else { &[LightKind::Point, LightKind::Spot] };

    let mut cells = Vec::new();
    let mut lines = String::new();
    let mut pairs = 0;
    for index in 0..grid.cell_count() {
        let slots = decoded.slots(index);
        if slots.is_empty() {
            continue;
        }
        pairs += slots.len();
        let UVec3 { x, y, z } = grid.cell_position(index);
        lines += &format!("{index:>7} {x:>6} {y:>4} {z:>5} ");
        let mut cell = json!({ "index": index });
        for &kind in kinds {
            let ids: Vec<usize> = slots
                .iter()
                .map(|&slot| scene.identify(slot))
                .filter(|light| light.kind == kind)
                .map(|light| light.id)
                .collect();
            lines += &format!(" {kind}s {ids:?}");
            cell[format!("{kind}s")] = ids.into();
        }
        lines.push('\n');
        cells.push(cell);
    }

    let contents = if has_decals { "lights or decals" } else { "lights" };
    let most_in_a_tile = picture::lights_per_tile(grid, decoded).into_iter().max().unwrap_or(0);
    let UVec3 { x, y, z } = grid.size;
    let mut text = format!(
        "Grid of {x}x{y}x{z} cells: {} hold {contents}, {pairs} pairs in all. \
         The fullest tile has {most_in_a_tile} {contents}.\n",
        cells.len()
    );
    if !cells.is_empty() {
        text += &format!("\n   cell column  row slice  ids\n{lines}");
    }

    let mut fields = serde_json::Map::new();
    fields.insert("grid".into(), json!([x, y, z]));
    fields.insert("most_lights_in_a_tile".into(), most_in_a_tile.into());
    fields.insert("cells".into(), cells.into());
    DecodedOutput { fields, text }
}
