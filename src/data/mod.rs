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

pub use self::array::{BenchArray, OutputCheck, OutputOracle, Tolerance};
pub use self::element::ElementType;
pub use self::fill::Fill;
pub use self::members::{MemberGroup, Members};
pub use self::number::Number;
pub use self::stored::{FILE_LIMIT, FileContents, TypedValues, convert};
