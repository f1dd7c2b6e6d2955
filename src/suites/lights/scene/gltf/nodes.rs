//! Where a file's nodes are, and which of them are hidden.

use glam::{DMat3, DMat4, DQuat, DVec3, Vec3};

use super::schema::{GltfNode, GltfRoot};

/// A node's place in the world.
#[derive(Clone, Copy)]
pub struct Pose {
    world: DMat4,
    /// The same axes with every scale of 0 taken as 1, so that a flattened node still faces somewhere.
    axes: DMat3,
    /// Whether it or an ancestor is marked invisible.
    is_invisible: bool,
}

impl Pose {
    const ROOT: Self = Self { world: DMat4::IDENTITY, axes: DMat3::IDENTITY, is_invisible: false };

    fn of_child(self, node: &GltfNode) -> Self {
        let vector = |given: [f32; 3]| DVec3::from(given.map(f64::from));
        let rotation = node
            .rotation
            .map_or(DQuat::IDENTITY, |q| DQuat::from_array(q.map(f64::from)).normalize());
        let local = |scale| {
            let composed =
                DMat4::from_scale_rotation_translation(vector(scale), rotation, vector(node.translation));
            node.matrix
                .map_or(composed, |matrix| DMat4::from_cols_array(&matrix.map(f64::from)))
        };
        let scale = node.scale.unwrap_or([1.0; 3]);
        let is_marked = node
            .extensions
            .visibility
            .as_ref()
            .is_some_and(|own| own.visible == Some(false));
        Self {
            world: self.world * local(scale),
            axes: self.axes * DMat3::from_mat4(local(scale.map(|side| if side == 0.0 { 1.0 } else { side }))),
            is_invisible: self.is_invisible || is_marked,
        }
    }

    /// Animations hide a node by scaling it to nothing.
    pub fn is_hidden(self) -> bool {
        self.is_invisible || DMat3::from_mat4(self.world) == DMat3::ZERO
    }

    pub fn position(self) -> Vec3 {
        self.world.w_axis.truncate().as_vec3()
    }

    /// Lights and cameras face along their node's −z.
    pub fn facing(self) -> Vec3 {
        -self.axes.z_axis.as_vec3()
    }

    pub fn up(self) -> Vec3 {
        self.axes.y_axis.as_vec3()
    }
}

/// The default scene's top nodes, or else the first's. With no scenes, every node that has no parent.
fn tops(root: &GltfRoot) -> Result<Vec<usize>, String> {
    if root.scenes.is_empty() && root.scene.is_none() {
        let children = root.nodes.iter().flat_map(|node| &node.children);
        let children: std::collections::HashSet<_> = children.map(|child| child.0).collect();
        return Ok((0..root.nodes.len()).filter(|index| !children.contains(index)).collect());
    }
    let chosen = root.scene.map_or(0, |index| index.0);
    let scene = root
        .scenes
        .get(chosen)
        .ok_or_else(|| format!("there is no scene {chosen}; export one"))?;
    Ok(scene.nodes.iter().map(|index| index.0).collect())
}

/// The nodes under those, depth first and each with its index.
pub fn placed(root: &GltfRoot) -> Result<Vec<(usize, &GltfNode, Pose)>, String> {
    let mut pending: Vec<_> = tops(root)?.into_iter().rev().map(|index| (index, Pose::ROOT)).collect();
    let mut placed = Vec::new();
    let mut seen = vec![false; root.nodes.len()];
    while let Some((index, parent)) = pending.pop() {
        let node = root
            .nodes
            .get(index)
            .ok_or_else(|| format!("there is no node {index}; export it again"))?;
        if std::mem::replace(&mut seen[index], true) {
            return Err(format!("nodes[{index}] has two parents or is its own ancestor; export it again"));
        }
        let pose = parent.of_child(node);
        pending.extend(node.children.iter().rev().map(|child| (child.0, pose)));
        placed.push((index, node, pose));
    }
    Ok(placed)
}
