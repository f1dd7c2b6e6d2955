//! Typed arrays, which carry a library user's data to a kernel and its outputs back.

use bytemuck::Pod;

use crate::data::{self, ConversionError, ElementType, TypedValues};
use crate::plan::Numeric;
use crate::{Error, Result};

/// What a buffer or image holds: a number, or a short array of them such as `[f32; 4]`.
///
/// The numbers are the integers of 8 to 64 bits, `f32`, `f64`, and the `half` crate's `f16` and `bf16`.
pub trait Element: Pod + sealed::Described {}

mod sealed {
    pub trait Described {
        /// The type of the scalars, as a bench file names it.
        const TYPE: &'static str;
        /// The number of scalars in one element.
        const WIDTH: usize = 1;
    }
}

macro_rules! elements {
    ($($rust:ty => $name:literal),*) => {$(
        impl Element for $rust {}

        impl sealed::Described for $rust {
            const TYPE: &'static str = $name;
        }
    )*};
}

elements!(u8 => "u8", i8 => "i8", u16 => "u16", i16 => "i16", u32 => "u32", i32 => "i32", u64 => "u64", i64 => "i64");
elements!(half::f16 => "f16", half::bf16 => "bf16", f32 => "f32", f64 => "f64");

impl<T: Element, const N: usize> Element for [T; N] where [T; N]: Pod {}

impl<T: Element, const N: usize> sealed::Described for [T; N] {
    const TYPE: &'static str = T::TYPE;
    const WIDTH: usize = N * T::WIDTH;
}

/// The type of the scalars of `T`.
pub(super) fn element_of<T: Element>() -> ElementType {
    T::TYPE.to_owned().try_into().expect("a bench file has each of these types")
}

/// The number of scalars in one `T`.
pub(super) fn width_of<T: Element>() -> usize {
    T::WIDTH
}

/// Numbers of one type, with a shape. It is made from a slice, a `Vec` or an array, and is cheap to clone.
#[derive(Clone, PartialEq)]
pub struct Array(pub(super) TypedValues);

impl Array {
    /// Copies these elements into an array. An element such as `[f32; 4]` adds a dimension.
    pub fn new<T: Element>(elements: &[T]) -> Self {
        let mut shape = vec![elements.len() as u64];
        if T::WIDTH > 1 {
            shape.push(T::WIDTH as u64);
        }
        let bytes = bytemuck::cast_slice(elements).to_vec();
        Self(TypedValues { element: element_of::<T>(), shape, bytes: bytes.into() })
    }

    /// The same numbers in these dimensions, of which the last varies fastest. Messages then give an element's
    /// coordinates, and an image takes its size from `[height, width, channels]`.
    pub fn with_shape(mut self, shape: &[usize]) -> Result<Self> {
        let count = self.0.element.count(self.0.bytes.len());
        let shape_count = shape.iter().try_fold(1, |product: usize, &side| product.checked_mul(side));
        if shape_count != Some(count) {
            let problem = format!("an array of {count} numbers cannot have the shape {shape:?}");
            return Err(Error::Input(format!("{problem}; give dimensions whose product is {count}")));
        }
        self.0.shape = shape.iter().map(|&side| side as u64).collect();
        Ok(self)
    }

    /// The array's dimensions, of which the last varies fastest.
    pub fn shape(&self) -> Vec<usize> {
        self.0.shape.iter().map(|&side| side as usize).collect()
    }

    /// Copies the elements out, as their own type. Floats and colours can also be read as any type of float,
    /// colours as integers of their own width, and `bytes` as anything.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        decode(self.0.element, &self.0.bytes).map_err(|error| Error::Input(error.to_string()))
    }
}

/// Why an array cannot be read as a Rust type. Each message is written to follow the array's name.
#[derive(Debug, thiserror::Error)]
pub(super) enum ArrayReadError {
    #[error("it holds {stored}, and was read as {wanted}; read it as its own type")]
    WrongType { stored: ElementType, wanted: ElementType },
    #[error(
        "its {bytes} bytes are no whole number of {rust_type}; read it as a type whose size divides that"
    )]
    PartialElement { bytes: usize, rust_type: &'static str },
    #[error(transparent)]
    Conversion(#[from] ConversionError),
}

/// Reads bytes that hold elements of the type `stored` as elements of a Rust type, by the rules of [`Array::to_vec`].
pub(super) fn decode<T: Element>(stored: ElementType, bytes: &[u8]) -> Result<Vec<T>, ArrayReadError> {
    let wanted = element_of::<T>();
    let unnormalised = match stored {
        ElementType::Plain(Numeric::Unorm, bits) => ElementType::Plain(Numeric::Uint, bits),
        ElementType::Plain(Numeric::Snorm, bits) => ElementType::Plain(Numeric::Sint, bits),
        other => other,
    };
    let has_same_bits = unnormalised == wanted || stored == ElementType::Bytes;
    let is_convertible =
        (wanted.is_float() && !stored.is_integer()) || matches!(stored, ElementType::Packed(_));

    let bytes = if has_same_bits {
        bytes
    } else if is_convertible {
        let values = || (0..stored.count(bytes.len())).map(|index| stored.get_exact(bytes, index));
        &data::convert(values, wanted)?
    } else {
        return Err(ArrayReadError::WrongType { stored, wanted });
    };
    if !bytes.len().is_multiple_of(size_of::<T>()) {
        return Err(ArrayReadError::PartialElement {
            bytes: bytes.len(),
            rust_type: std::any::type_name::<T>(),
        });
    }
    Ok(bytemuck::pod_collect_to_vec(bytes))
}

/// Shows only the type and the shape, since an array may hold millions of numbers.
impl std::fmt::Debug for Array {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "Array({} {:?})", self.0.element, self.0.shape)
    }
}

impl<T: Element> From<&[T]> for Array {
    fn from(elements: &[T]) -> Self {
        Self::new(elements)
    }
}

impl<T: Element> From<&Vec<T>> for Array {
    fn from(elements: &Vec<T>) -> Self {
        Self::new(elements)
    }
}

impl<T: Element> From<Vec<T>> for Array {
    fn from(elements: Vec<T>) -> Self {
        Self::new(&elements)
    }
}

impl<T: Element, const N: usize> From<[T; N]> for Array {
    fn from(elements: [T; N]) -> Self {
        Self::new(&elements)
    }
}

impl<T: Element, const N: usize> From<&[T; N]> for Array {
    fn from(elements: &[T; N]) -> Self {
        Self::new(elements)
    }
}
