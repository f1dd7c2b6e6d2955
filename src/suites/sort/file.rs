//! Reads the binary input files of the sort and lbvh suites: NumPy's `.npy`, and raw little-endian elements.

use std::path::Path;

use super::ItemKind;
use crate::data::ElementType;
use crate::data::files::read_list;
use crate::files::MIB;
use crate::{Error, Result};

/// The end of the message about a file that could not be read as JSON, in case it was meant to be binary.
pub const BINARY_FORMATS_HINT: &str = "A NumPy file's name ends in .npy, and a raw one's in .bin or .raw";

/// Reads the items of a binary file, or returns `None` if the file's name says that it is JSON.
///
/// Each item is a `T` made of `element`s. A NumPy file may give an item the shape `item_shape`, or one flat row.
pub fn read_binary<T: bytemuck::Pod>(
    path: &Path,
    element: ElementType,
    item_shape: &[u64],
    items: ItemKind,
) -> Result<Option<Vec<T>>> {
    let extension = path.extension().unwrap_or_default().to_ascii_lowercase();
    let binary_extensions = ["npy", "bin", "raw", &element.to_string()];
    if !binary_extensions.iter().any(|known| extension == *known) {
        return Ok(None);
    }

    let item_width = element.count(size_of::<T>());
    // NumPy's own element types have up to 8 bytes.
    let byte_limit = u64::from(items.max_count) * item_width as u64 * 8 + MIB;
    let stored = read_list(path, element, byte_limit)?;

    let file = path.display();
    let name = items.name;
    if let [_, row_shape @ ..] = &stored.shape[..]
        && !row_shape.is_empty()
        && row_shape != [item_width as u64]
        && row_shape != item_shape
    {
        return Err(Error::Input(format!(
            "{file}: has the shape {:?}; give a row of {item_width} for each of the {name}",
            stored.shape
        )));
    }
    let element_count = element.count(stored.bytes.len());
    if !element_count.is_multiple_of(item_width) {
        return Err(Error::Input(format!(
            "{file}: has {element_count} numbers; give {item_width} for each of the {name}"
        )));
    }
    check_count(path, element_count / item_width, items)?;
    Ok(Some(bytemuck::pod_collect_to_vec(&stored.bytes)))
}

/// Refuses a file that holds more items than its suite takes.
pub fn check_count(path: &Path, count: usize, items: ItemKind) -> Result<()> {
    let ItemKind { name, max_count } = items;
    if count > max_count as usize {
        return Err(Error::Input(format!(
            "{}: has {count} {name}; give at most {max_count}",
            path.display()
        )));
    }
    Ok(())
}
