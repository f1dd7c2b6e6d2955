//! An outline in each format.

pub mod html;
pub mod markdown;
