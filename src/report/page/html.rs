//! One HTML file with its style, script and plots inside it.

use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, context};

use crate::report::outline::Outline;
use crate::{Result, files};

pub fn write(outline: &Outline, path: &Path) -> Result<()> {
    let values = context! {
        page => Serde(outline),
        style => include_str!("page.css"),
        script => include_str!("page.js"),
    };
    // The name's ending is what turns escaping on.
    let page = Environment::new().render_named_str("page.html", include_str!("page.html"), values);
    files::write(path, page.expect("the template is valid") + "\n")
}
