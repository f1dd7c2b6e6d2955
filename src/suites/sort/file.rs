//! The files of keys and boxes that are not JSON: NumPy's, and raw little-endian elements.

use std::path::Path;

use super::ItemKind;
use crate::data::ElementType;
use crate::data::files::read_list;
use crate::files::MIB;
use crate::{Error, Result};

/// For a message about a file that is no JSON either.
pub const OTHER_FORMS: &str = "A NumPy file's name ends in .npy, and a raw one's in .bin or .raw";

/// The items of a file, each of which has this `shape` or is one flat row. `None` if the file's name says that it is JSON.
pub fn read<T: bytemuck::Pod>(
    path: &Path,
    element: ElementType,
    shape: &[u64],
    items: ItemKind,
) -> Result<Option<Vec<T>>> {
    let ending = path.extension().unwrap_or_default().to_ascii_lowercase();
    if !["npy", "bin", "raw", &element.to_string()].iter().any(|known| ending == *known) {
        return Ok(None);
    }
    let width = element.count(size_of::<T>());
    // NumPy's own types have up to 8 bytes.
    let limit = u64::from(items.most) * width as u64 * 8 + MIB;
    let stored = read_list(path, element, limit)?;
    let elements = element.count(stored.bytes.len());
    let name = items.name;
    let refuse = |why: String| Err(Error::Input(format!("{}: {why}", path.display())));
    match stored.shape[..] {
        [_, ref row @ ..] if ![&[], &[width as u64][..], shape].contains(&row) => {
            refuse(format!("has the shape {:?}; give a row of {width} for each of the {name}", stored.shape))
        }
        _ if !elements.is_multiple_of(width) => {
            refuse(format!("has {elements} numbers; give {width} for each of the {name}"))
        }
        _ => {
            check_count(path, elements / width, items)?;
            Ok(Some(bytemuck::pod_collect_to_vec(&stored.bytes)))
        }
    }
}

/// Refuses a file that holds too many.
pub fn check_count(path: &Path, count: usize, ItemKind { name, most }: ItemKind) -> Result<()> {
    if count <= most as usize {
        return Ok(());
    }
    Err(Error::Input(format!("{}: has {count} {name}; give at most {most}", path.display())))
}
