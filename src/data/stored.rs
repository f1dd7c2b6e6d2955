//! Elements as a file or a library user gives them, and their conversion to the type of a buffer or image.

use super::{ElementType, Number};
use crate::files;
use crate::plan::{Contents, Numeric};

/// The most bytes that a data file may hold, both on the disk and unpacked.
pub const FILE_LIMIT: u64 = 2048 * files::MIB;

/// Why data cannot be stored as elements of some type.
#[derive(Debug, thiserror::Error)]
pub enum ConversionError {
    #[error("{bytes} bytes is not a whole number of {element} elements; check the type")]
    PartialElement { bytes: usize, element: ElementType },
    #[error("element {index} is {value}, which {element} cannot hold; change the type")]
    OutOfRange { index: usize, value: Number, element: ElementType },
}

/// Elements in their own type, which may differ from the type of the buffer or image that they are for.
#[derive(Clone, Debug, PartialEq)]
pub struct TypedValues {
    pub element: ElementType,
    /// The dimensions, in NumPy's order.
    pub shape: Vec<u64>,
    pub bytes: Contents,
}

impl TypedValues {
    /// Converts the values to elements of the type `wanted`, which must be able to store them all.
    pub fn convert_to(self, wanted: ElementType) -> Result<FileContents, ConversionError> {
        if wanted == ElementType::Bytes {
            return FileContents::raw(self.bytes.to_vec(), wanted);
        }

        // Narrow integers that are given for a normalised type are themselves normalised: a u8 of 255 means 1.
        let bits = self.element.bits();
        let is_normalised = wanted.is_normalised() && (bits == 8 || (bits == 16 && wanted.bits() > 8));
        let source = match self.element {
            ElementType::Plain(Numeric::Uint, _) if is_normalised => ElementType::Plain(Numeric::Unorm, bits),
            ElementType::Plain(Numeric::Sint, _) if is_normalised && wanted.numeric() == Numeric::Snorm => {
                ElementType::Plain(Numeric::Snorm, bits)
            }
            other => other,
        };

        let values = || (0..source.count(self.bytes.len())).map(|index| source.get_exact(&self.bytes, index));
        let bytes = if source == wanted { self.bytes.clone() } else { convert(values, wanted)?.into() };
        let is_widened = bits < wanted.bits() && !wanted.is_normalised();
        Ok(FileContents { bytes, shape: self.shape, widened_from: is_widened.then_some(source) })
    }
}

/// The elements of a file, in the type of the buffer or image that they are for.
#[derive(Clone)]
pub struct FileContents {
    pub bytes: Contents,
    /// The dimensions, in NumPy's order. Empty if the file gives none.
    pub shape: Vec<u64>,
    /// The type that the file holds, if it is narrower than the type that the elements were converted to.
    pub widened_from: Option<ElementType>,
}

impl FileContents {
    /// Takes bytes as elements of a type, with no conversion.
    pub fn raw(bytes: Vec<u8>, element: ElementType) -> Result<Self, ConversionError> {
        if !bytes.len().is_multiple_of(element.unit_bytes()) {
            return Err(ConversionError::PartialElement { bytes: bytes.len(), element });
        }
        Ok(Self { bytes: bytes.into(), shape: Vec::new(), widened_from: None })
    }
}

/// Encodes values as elements of a type, which must be able to store them all. `values` is called twice: to check
/// the values, and to encode them.
pub fn convert<I: Iterator<Item = Number>>(
    values: impl Fn() -> I,
    element: ElementType,
) -> Result<Vec<u8>, ConversionError> {
    match element.first_out_of_range(values()) {
        Some((index, value)) => Err(ConversionError::OutOfRange { index, value, element }),
        None => Ok(element.encode(values())),
    }
}
