//! The contents of buffers and images: their elements, their shapes, and the files that hold them.

mod array;
mod element;
pub mod files;
mod fill;
mod members;
mod npy;
mod number;
mod stored;
mod texels;

pub use self::array::{Array, Check, Oracle, Tolerance};
pub use self::element::Element;
pub use self::fill::Fill;
pub use self::members::{Members, Run};
pub use self::number::Number;
pub use self::stored::{FILE_LIMIT, Stored, Values, convert};
