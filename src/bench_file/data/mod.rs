//! Buffers and images: their elements, their shapes, and what they hold before an arm runs.

mod array;
mod element;
pub mod files;
mod fill;
mod members;
mod npy;
mod reader;
mod texels;

pub use self::array::{Array, Check, Tolerance};
pub use self::element::Element;
pub use self::fill::Fill;
pub use self::members::{Members, Run};
pub use self::reader::Reader;
