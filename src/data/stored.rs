//! Elements as a file or a caller gives them, before they are fitted to a buffer or image.

use super::{ElementType, Number};
use crate::files;
use crate::plan::{Contents, Numeric};

pub const FILE_LIMIT: u64 = 2048 * files::MIB;

/// Elements in their own type, which may not be that of the buffer or image that they are for.
#[derive(Clone, Debug, PartialEq)]
pub struct TypedValues {
    pub element: ElementType,
    /// The dimensions, as NumPy orders them.
    pub shape: Vec<u64>,
    pub bytes: Contents,
}

impl TypedValues {
    /// The same values as elements of another type, if it holds them all.
    pub fn stored_as(self, wanted: ElementType) -> Result<FileContents, String> {
        // A colour is given as its steps: 255 for 1.
        let bits = self.element.kind().1;
        let is_steps = wanted.is_normalised() && (bits == 8 || bits == 16 && wanted.kind().1 > 8);
        let own = match self.element {
            _ if wanted == ElementType::Bytes => return FileContents::raw(self.bytes.to_vec(), wanted),
            ElementType::Plain(Numeric::Uint, _) if is_steps => ElementType::Plain(Numeric::Unorm, bits),
            ElementType::Plain(Numeric::Sint, _) if is_steps && wanted.kind().0 == Numeric::Snorm => {
                ElementType::Plain(Numeric::Snorm, bits)
            }
            other => other,
        };
        let values = || (0..own.count(self.bytes.len())).map(|index| own.exact(&self.bytes, index));
        let bytes = if own == wanted { self.bytes.clone() } else { convert(values, wanted)?.into() };
        let is_widened = bits < wanted.kind().1 && !wanted.is_normalised();
        Ok(FileContents { bytes, shape: self.shape, widened_from: is_widened.then_some(own) })
    }
}

/// The elements of a file, in the type of the buffer or image that they are for.
#[derive(Clone)]
pub struct FileContents {
    pub bytes: Contents,
    /// Its dimensions as NumPy orders them, if it has any.
    pub shape: Vec<u64>,
    /// The narrower type that the file has them in.
    pub widened_from: Option<ElementType>,
}

impl FileContents {
    pub fn raw(bytes: Vec<u8>, element: ElementType) -> Result<Self, String> {
        if !bytes.len().is_multiple_of(element.unit().0) {
            return Err(format!(
                "{} bytes is not a whole number of {element} elements; check the type",
                bytes.len()
            ));
        }
        Ok(Self { bytes: bytes.into(), shape: Vec::new(), widened_from: None })
    }
}

/// The values as elements of this type, if it holds them all.
pub fn convert<I: Iterator<Item = Number>>(
    values: impl Fn() -> I,
    element: ElementType,
) -> Result<Vec<u8>, String> {
    match element.first_misfit(values()) {
        Some((index, value)) => {
            Err(format!("element {index} is {value}, which {element} cannot hold; change the type"))
        }
        None => Ok(element.encode(values())),
    }
}
