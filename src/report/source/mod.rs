//! Shows shaders' source on a page, with figures beside the lines and findings that link to them.
//!
//! `explain`, `profile` and `hazards` each turn a record into [`AnnotatedSource`]s, which say what is known of which
//! line, and nothing about a page. `view` lays one out as a [`SourceView`], `rows` and `folds` arrange its files,
//! and `page/source.html` renders it. `text` writes a file as plain text, for Markdown.

mod annotated;
mod explain;
mod folds;
mod hazards;
mod profile;
mod rows;
mod text;
mod view;

use std::collections::BTreeMap;

use serde::Serialize;

use self::annotated::AnnotatedSource;
pub use self::view::{LinkedFinding, SourceView};
use crate::results::Document;

/// If a run has more views than this, those that need no attention share one fold.
const MAX_LISTED_VIEWS: usize = 4;

/// The views of one run. `source.html` reads the fields of this type, and of those within it, by name.
#[derive(Default, Serialize)]
pub struct SourceViews {
    /// The views whose titles stand on the page.
    pub listed: Vec<SourceView>,
    /// The views that are folded away together.
    pub others: Vec<SourceView>,
    /// The anchor to which each link name leads. If several views have a name, it leads to the first.
    #[serde(skip)]
    pub anchors: BTreeMap<String, String>,
}

/// A document's views of source. The first are open, until they show `open_lines` lines between them.
pub fn of(document: &Document, open_lines: usize) -> SourceViews {
    let sources = annotated_sources(document);
    let lists_all = sources.len() <= MAX_LISTED_VIEWS;
    let any_needs_attention = sources.iter().any(|source| source.needs_attention);

    let mut views = SourceViews::default();
    let mut lines_left = open_lines;
    for (index, source) in sources.iter().enumerate() {
        let mut view = SourceView::new(source, format!("source{}", index + 1));
        views.add_anchors(source, &view);

        // If nothing needs attention, the first view stands for the rest.
        let is_wanted = source.needs_attention || (index == 0 && !any_needs_attention);
        if is_wanted && lines_left > 0 {
            view.is_open = true;
            lines_left = lines_left.saturating_sub(view.lines_in_view());
        }
        if is_wanted || lists_all {
            views.listed.push(view);
        } else {
            views.others.push(view);
        }
    }
    views
}

impl SourceViews {
    /// Notes where the link names of a source, and those of its lines, lead.
    fn add_anchors(&mut self, source: &AnnotatedSource, view: &SourceView) {
        let to_view = source.link_names.iter().map(|name| (name, &view.anchor));
        let links = view
            .findings
            .iter()
            .flat_map(|finding| finding.links.iter().chain(&finding.more_links));
        let to_lines = links.filter_map(|link| Some((link.link_name.as_ref()?, &link.anchor)));
        for (name, anchor) in to_view.chain(to_lines) {
            self.anchors.entry(name.clone()).or_insert_with(|| anchor.clone());
        }
    }
}

/// What a document says about source lines, with the most important source first.
fn annotated_sources(document: &Document) -> Vec<AnnotatedSource<'_>> {
    match document {
        Document::Explain(record) => explain::sources(record),
        Document::Bench(record) | Document::Verify(record) => hazards::of_bench(record),
        Document::Profile(record) => {
            let mut sources = hazards::of_bench(record);
            sources.extend(profile::sources(record));
            sources
        }
        Document::Tune(record) => hazards::of_tune(record),
        Document::Cross(record) => hazards::of_cross(record),
        _ => Vec::new(),
    }
}
