//! Names what a site accesses as the shader's source would, such as `tile[2][5]`.

use crate::shader::instrument::{AccessTarget, PathStep};

/// The name of the memory that one access touches.
pub struct AccessName {
    /// The name up to its first index, such as `state.starts`. `None` if nothing has a name.
    pub variable: Option<String>,
    /// The whole name for a message, in backquotes.
    pub text: String,
    /// The last index that is known.
    pub index: Option<i64>,
}

/// Names the part of a variable that starts at byte `offset`, in one `element` of an array of descriptors.
/// The name of the `resource` stands in if the module has lost the variable's name.
pub fn at_byte(target: &AccessTarget, resource: Option<&str>, mut offset: u32, element: u16) -> AccessName {
    // Without the members' offsets, what remains is the sum of each index times its stride.
    for step in &target.path {
        if let PathStep::Member { offset: member_offset, .. } = *step {
            offset = offset.wrapping_sub(member_offset);
        }
    }

    let mut indices = Vec::new();
    for step in &target.path {
        indices.push(match *step {
            PathStep::Descriptor => Some(element.into()),
            PathStep::Member { .. } => None,
            PathStep::Index { stride } => {
                let index = offset.checked_div(stride);
                offset = offset.checked_rem(stride).unwrap_or(offset);
                index.map(i64::from)
            }
        });
    }
    format_path(target, resource, &indices)
}

/// Names a variable up to the step of its path whose index is out of bounds. An index that has wrapped below
/// zero is shown as negative.
pub fn at_step(target: &AccessTarget, resource: Option<&str>, step: u16, index: u32) -> AccessName {
    let mut indices = vec![None; step.into()];
    indices.push(Some((index as i32).into()));
    format_path(target, resource, &indices)
}

/// Writes a target's path. `indices` has an entry for each step that is to be shown, and an index that is not
/// known is shown as `[…]`.
fn format_path(target: &AccessTarget, resource: Option<&str>, indices: &[Option<i64>]) -> AccessName {
    let mut text = target.name.clone();
    let mut variable = None;
    for (step, index) in target.path.iter().zip(indices) {
        match step {
            // A GLSL block with no name of its own goes by its members'.
            PathStep::Member { name: Some(name), .. } if text.is_empty() && !name.starts_with('_') => {
                text.clone_from(name);
            }
            PathStep::Member { name: None, .. } => {}
            _ => {
                if text.is_empty() {
                    text = resource.unwrap_or_default().into();
                }
                if let PathStep::Member { name: Some(name), .. } = step {
                    text += &format!(".{name}");
                } else {
                    variable.get_or_insert(text.clone());
                    text += &index.map_or("[…]".into(), |index| format!("[{index}]"));
                }
            }
        }
    }
    if text.is_empty() {
        text = resource.unwrap_or_default().into();
    }

    let variable = Some(variable.unwrap_or(text.clone())).filter(|name| !name.is_empty());
    let text = if variable.is_some() {
        format!("`{text}`")
    } else if text.is_empty() {
        "a variable with no name".into()
    } else {
        format!("`{text}` of a variable with no name")
    };
    AccessName { variable, text, index: indices.iter().flatten().last().copied() }
}
