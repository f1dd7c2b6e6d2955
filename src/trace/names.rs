//! Writes what a site accesses as its source would, such as `tile[2][5]`.

use crate::shader::instrument::{AccessTarget, PathStep};

pub struct AccessName {
    /// Up to its first index, such as `state.starts`. `None` if nothing has a name.
    pub variable: Option<String>,
    /// All of it, in backquotes.
    pub text: String,
    /// The last index that is known.
    pub index: Option<i64>,
}

/// The part of a variable that starts at a byte, in one element of an array of descriptors. `resource` stands in if the
/// module has lost the variable's name.
pub fn at_byte(target: &AccessTarget, resource: Option<&str>, mut offset: u32, element: u16) -> AccessName {
    let members = target
        .path
        .iter()
        .map(|link| if let PathStep::Member { offset, .. } = link { *offset } else { 0 });
    offset = members.fold(offset, u32::wrapping_sub);
    let mut indices = Vec::new();
    for link in &target.path {
        indices.push(match *link {
            PathStep::Descriptor => Some(element.into()),
            PathStep::Member { .. } => None,
            PathStep::Index { stride } => {
                let index = offset.checked_div(stride);
                offset = offset.checked_rem(stride).unwrap_or(offset);
                index.map(i64::from)
            }
        });
    }
    named(target, resource, &indices)
}

/// A variable up to the link whose index is out of bounds. One that has wrapped below zero is shown so.
pub fn at_link(target: &AccessTarget, resource: Option<&str>, link: u16, index: u32) -> AccessName {
    let mut indices = vec![None; link.into()];
    indices.push(Some((index as i32).into()));
    named(target, resource, &indices)
}

/// `indices` has an entry for each link that is to be shown.
fn named(target: &AccessTarget, resource: Option<&str>, indices: &[Option<i64>]) -> AccessName {
    let mut text = target.name.clone();
    let mut variable = None;
    for (link, index) in target.path.iter().zip(indices) {
        match link {
            // A GLSL block with no name of its own goes by its members'.
            PathStep::Member { name: Some(name), .. } if text.is_empty() && !name.starts_with('_') => {
                text.clone_from(name);
            }
            PathStep::Member { name: None, .. } => {}
            _ => {
                if text.is_empty() {
                    text = resource.unwrap_or_default().into();
                }
                if let PathStep::Member { name: Some(name), .. } = link {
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
    let text = match (&variable, text.is_empty()) {
        (Some(_), _) => format!("`{text}`"),
        (None, true) => "a variable with no name".into(),
        (None, false) => format!("`{text}` of a variable with no name"),
    };
    AccessName { variable, text, index: indices.iter().flatten().last().copied() }
}
