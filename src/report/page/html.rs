//! Renders an outline through the templates `page.html` and `source.html`, as one file with its style, script and
//! plots inside it.

use std::path::Path;

use minijinja::value::Serde;
use minijinja::{Environment, context};

use crate::report::outline::Outline;
use crate::saving::OutputKind;
use crate::{Result, files};

pub const KIND: OutputKind = OutputKind { name: "a page from vkarms", recognises: is_page };

/// Whether a file is a page from vkarms, which may be replaced. Every such page has these two lines of `page.html` in
/// its head.
fn is_page(bytes: &[u8]) -> bool {
    let text = files::decode(bytes);
    let Some((head, _)) = text.split_once("</head>") else { return false };
    head.contains("<link rel=\"icon\" href=\"data:,\">")
        && head.contains("<noscript><style>.filter { display: none; }")
}

pub fn write(outline: &Outline, path: &Path) -> Result<()> {
    let values = context! {
        page => Serde(outline),
        style => concat!(include_str!("page.css"), "\n", include_str!("source.css")),
        script => concat!(include_str!("page.js"), "\n", include_str!("source.js")),
    };
    // minijinja escapes the values for HTML because the templates' names end in `.html`.
    let mut templates = Environment::new();
    templates
        .add_template("source.html", include_str!("source.html"))
        .expect("the template is valid");
    let page = templates.render_named_str("page.html", include_str!("page.html"), values);
    KIND.write(path, page.expect("the template is valid") + "\n")
}
