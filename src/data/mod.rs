//! The contents of buffers and images: their element types, their shapes, and the files that hold them.
//!
//! Bench files, experiments and suites all read and compare their data through these types. Nothing here
//! needs a device.

mod array;
mod element;
pub mod files;
mod fill;
mod members;
mod npy;
mod number;
mod png_file;
mod stored;
mod texels;

pub use self::array::{BenchArray, ExpectedContents, OutputCheck, OutputOracle, Tolerance};
pub use self::element::ElementType;
pub use self::fill::Fill;
pub use self::members::{MemberGroup, Members};
pub use self::number::Number;
pub use self::stored::{ConversionError, FILE_LIMIT, FileContents, TypedValues, convert};
