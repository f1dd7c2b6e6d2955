//! Renders a page's outline as HTML or as Markdown, and saves it.

pub mod html;
pub mod markdown;
