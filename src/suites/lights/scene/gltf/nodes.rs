//! Walks a glTF file's node hierarchy, to find where each node is in the world and whether it is hidden.

use std::collections::HashSet;

use glam::{DMat3, DMat4, DQuat, DVec3, Vec3};

use super::error::GltfError;
use super::schema::{GltfIndex, GltfNode, GltfRoot};

/// A node of the scene, with its index in the file and its place in the world.
pub struct PlacedNode<'a> {
    pub index: usize,
    pub node: &'a GltfNode,
    pub pose: Pose,
}

/// A node's place in the world.
#[derive(Clone, Copy)]
pub struct Pose {
    /// The transform from the node's space to the world.
    world: DMat4,
    /// The axes of that transform with every scale of 0 taken as 1, so that a flattened node still faces somewhere.
    axes: DMat3,
    /// Whether the node or an ancestor is marked invisible.
    is_invisible: bool,
}

impl Pose {
    const ROOT: Self = Self { world: DMat4::IDENTITY, axes: DMat3::IDENTITY, is_invisible: false };

    /// The pose of `node`, given that this is the pose of its parent.
    fn of_child(self, node: &GltfNode) -> Self {
        let scale = node.scale.unwrap_or([1.0; 3]);
        let nonzero_scale = scale.map(|factor| if factor == 0.0 { 1.0 } else { factor });
        let visibility = node.extensions.visibility.as_ref();
        let is_marked_invisible = visibility.is_some_and(|extension| extension.visible == Some(false));
        Self {
            world: self.world * local_transform(node, scale),
            axes: self.axes * DMat3::from_mat4(local_transform(node, nonzero_scale)),
            is_invisible: self.is_invisible || is_marked_invisible,
        }
    }

    /// Whether the node is invisible or scaled to nothing, which is how animations hide a node.
    pub fn is_hidden(self) -> bool {
        self.is_invisible || DMat3::from_mat4(self.world) == DMat3::ZERO
    }

    pub fn position(self) -> Vec3 {
        self.world.w_axis.truncate().as_vec3()
    }

    /// The direction in which a light or a camera on the node faces, which is the node's −z.
    pub fn facing(self) -> Vec3 {
        -self.axes.z_axis.as_vec3()
    }

    pub fn up(self) -> Vec3 {
        self.axes.y_axis.as_vec3()
    }
}

/// The transform from a node's space to its parent's: its matrix, or else `scale`, its rotation and its translation.
fn local_transform(node: &GltfNode, scale: [f32; 3]) -> DMat4 {
    if let Some(matrix) = node.matrix {
        return DMat4::from_cols_array(&matrix.map(f64::from));
    }
    let rotation = match node.rotation {
        Some(quaternion) => DQuat::from_array(quaternion.map(f64::from)).normalize(),
        None => DQuat::IDENTITY,
    };
    let scale = DVec3::from(scale.map(f64::from));
    let translation = DVec3::from(node.translation.map(f64::from));
    DMat4::from_scale_rotation_translation(scale, rotation, translation)
}

/// The indices of the top nodes of the default scene, or else of the first scene. In a file with no scenes, every
/// node without a parent is a top node.
fn top_nodes(root: &GltfRoot) -> Result<Vec<usize>, GltfError> {
    if root.scenes.is_empty() && root.scene.is_none() {
        let children: HashSet<GltfIndex> =
            root.nodes.iter().flat_map(|node| &node.children).copied().collect();
        return Ok((0..root.nodes.len())
            .filter(|&index| !children.contains(&GltfIndex(index)))
            .collect());
    }
    let GltfIndex(scene_index) = root.scene.unwrap_or(GltfIndex(0));
    let scene = root.scenes.get(scene_index).ok_or(GltfError::MissingScene(scene_index))?;
    Ok(scene.nodes.iter().map(|&GltfIndex(index)| index).collect())
}

/// Places the top nodes and all their descendants, in depth-first order.
pub fn place_all(root: &GltfRoot) -> Result<Vec<PlacedNode<'_>>, GltfError> {
    // A stack of nodes to visit, each with its parent's pose. Siblings are pushed in reverse, to be popped in order.
    let mut pending: Vec<(usize, Pose)> =
        top_nodes(root)?.into_iter().rev().map(|index| (index, Pose::ROOT)).collect();
    let mut is_visited = vec![false; root.nodes.len()];
    let mut placed = Vec::new();
    while let Some((index, parent_pose)) = pending.pop() {
        let node = root.nodes.get(index).ok_or(GltfError::MissingNode(index))?;
        if is_visited[index] {
            return Err(GltfError::NodeReachedTwice(index));
        }
        is_visited[index] = true;

        let pose = parent_pose.of_child(node);
        pending.extend(node.children.iter().rev().map(|&GltfIndex(child)| (child, pose)));
        placed.push(PlacedNode { index, node, pose });
    }
    Ok(placed)
}
