//! Typed data, on its way to a kernel or back.

use bytemuck::Pod;

use crate::data::{self, TypedValues};
use crate::plan::Numeric;
use crate::{Error, Result};

/// What a buffer or image holds: a number, or a short array of them such as `[f32; 4]`.
///
/// The numbers are the integers of 8 to 64 bits, `f32`, `f64`, and the `half` crate's `f16` and `bf16`.
pub trait Element: Pod + sealed::Described {}

mod sealed {
    pub trait Described {
        /// The type of its numbers, as a bench file names it.
        const TYPE: &'static str;
        /// How many numbers it has.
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

pub(super) fn element_of<T: Element>() -> data::ElementType {
    T::TYPE.to_owned().try_into().expect("a bench file has each of these types")
}

pub(super) fn width_of<T: Element>() -> usize {
    T::WIDTH
}

/// Numbers of one type, with a shape. It is made from a slice, a `Vec` or an array, and is cheap to clone.
#[derive(Clone, PartialEq)]
pub struct Array(pub(super) TypedValues);

impl Array {
    /// A copy of these elements.
    pub fn new<T: Element>(elements: &[T]) -> Self {
        let mut shape = vec![elements.len() as u64];
        shape.extend((T::WIDTH > 1).then_some(T::WIDTH as u64));
        let bytes = bytemuck::cast_slice(elements).to_vec();
        Self(TypedValues { element: element_of::<T>(), shape, bytes: bytes.into() })
    }

    /// The same numbers in these dimensions, of which the last varies fastest. Messages then give an element's
    /// coordinates, and an image takes its size from `[height, width, channels]`.
    pub fn with_shape(mut self, shape: &[usize]) -> Result<Self> {
        let count = self.0.element.count(self.0.bytes.len());
        if shape.iter().try_fold(1, |all: usize, &side| all.checked_mul(side)) != Some(count) {
            return Err(Error::Input(format!("an array of {count} numbers cannot have the shape {shape:?}")));
        }
        self.0.shape = shape.iter().map(|&side| side as u64).collect();
        Ok(self)
    }

    /// Its dimensions, of which the last varies fastest.
    pub fn shape(&self) -> Vec<usize> {
        self.0.shape.iter().map(|&side| side as usize).collect()
    }

    /// Its elements, in their own type. Floats and colours can also be read as any type of float, colours as integers
    /// of their own width, and `bytes` as anything.
    pub fn to_vec<T: Element>(&self) -> Result<Vec<T>> {
        read(self.0.element, &self.0.bytes).map_err(Error::Input)
    }
}

/// Bytes that hold `own`, as elements of a Rust type.
pub(super) fn read<T: Element>(own: data::ElementType, bytes: &[u8]) -> Result<Vec<T>, String> {
    let wanted = element_of::<T>();
    let as_steps = match own {
        data::ElementType::Plain(Numeric::Unorm, bits) => data::ElementType::Plain(Numeric::Uint, bits),
        data::ElementType::Plain(Numeric::Snorm, bits) => data::ElementType::Plain(Numeric::Sint, bits),
        other => other,
    };
    let converted;
    let bytes = if as_steps == wanted || own == data::ElementType::Bytes {
        bytes
    } else if wanted.is_float() && !own.is_integer() || matches!(own, data::ElementType::Packed(_)) {
        converted =
            data::convert(|| (0..own.count(bytes.len())).map(|index| own.exact(bytes, index)), wanted)?;
        &converted
    } else {
        return Err(format!("it holds {own}, and was read as {wanted}; read it as its own type"));
    };
    if !bytes.len().is_multiple_of(size_of::<T>()) {
        return Err(format!(
            "its {} bytes are no whole number of {}",
            bytes.len(),
            std::any::type_name::<T>()
        ));
    }
    Ok(bytemuck::pod_collect_to_vec(bytes))
}

/// Its type and shape, since it may hold millions of numbers.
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
