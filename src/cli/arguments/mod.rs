//! The flags of the commands that make records, each with its conversion to the library's options.

pub mod capture;
pub mod device;
pub mod running;
pub mod shaders;
mod values;
