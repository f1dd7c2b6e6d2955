//! An arm's output as `vkarms run lights` prints it.

use std::fmt::Write;

use glam::UVec3;
use serde_json::json;

use super::oracle::{Decoded, Oracle};
use super::picture;
use crate::plan::Presented;

pub fn cells(oracle: &Oracle, decoded: &Decoded) -> Presented {
    let (grid, first_spot) = (&oracle.grid, oracle.scene.point_count());
    let (mut cells, mut lines, mut pairs) = (Vec::new(), String::new(), 0);
    for index in 0..grid.cell_count() {
        let slots = decoded.slots(index);
        if slots.is_empty() {
            continue;
        }
        pairs += slots.len();
        let points: Vec<_> = slots.iter().copied().filter(|&slot| slot < first_spot).collect();
        let spots: Vec<_> = slots.iter().filter_map(|slot| slot.checked_sub(first_spot)).collect();
        let UVec3 { x, y, z } = grid.position(index);
        writeln!(lines, "{index:>7} {x:>6} {y:>4} {z:>5}  points {points:?} spots {spots:?}")
            .expect("a string grows");
        cells.push(json!({ "index": index, "points": points, "spots": spots }));
    }
    let most = picture::lights_per_tile(grid, decoded).into_iter().max().unwrap_or(0);
    let UVec3 { x, y, z } = grid.size;
    let mut text = format!(
        "Grid of {x}x{y}x{z} cells: {} hold lights, {pairs} pairs in all. The fullest tile has {most} lights.\n",
        cells.len()
    );
    if !cells.is_empty() {
        text += &format!("\n   cell column  row slice  ids\n{lines}");
    }
    let fields =
        [("grid", json!([x, y, z])), ("most_lights_in_a_tile", most.into()), ("cells", cells.into())];
    Presented { fields: fields.into_iter().map(|(name, value)| (name.into(), value)).collect(), text }
}
