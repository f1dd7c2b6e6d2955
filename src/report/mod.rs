//! Presents results as tables, summaries and pages. It works from saved records alone, and needs no device.
//!
//! [`write()`] and [`from_files`] make a page of any number of results.

// The parts, roughly in the order in which data flows through them:
// - `suite_results` and `pressure` arrange a record for presentation.
// - `tables`, `answer`, `problems`, `figures` and `source` turn one record into tables, sentences, plots and views
//   of source. `comparison` does the same for what `diff` finds.
// - `outline` arranges those into chapters, and `page` renders the chapters as HTML or Markdown.
// - `trace` writes a capture's timeline for Perfetto.
pub(crate) mod answer;
pub(crate) mod comparison;
mod figures;
mod hazards;
mod outline;
mod overview;
mod page;
mod places;
mod plot;
mod pressure;
pub(crate) mod pressure_diagnostics;
pub(crate) mod problems;
mod profiles;
mod ratios;
mod registers;
pub(crate) mod samples;
mod source;
pub(crate) mod suite_records;
mod suite_results;
pub(crate) mod tables;
mod trace;

use std::hash::Hash;
use std::path::Path;

use indexmap::{IndexMap, IndexSet};

use self::outline::Outline;
pub(crate) use self::page::html::KIND as HTML_PAGE;
pub(crate) use self::trace::KIND as TRACE;
pub use self::trace::write as write_trace;
use crate::results::Document;
use crate::saving::{self, Inputs, OutputKind};
use crate::{Error, Result};

/// Writes one page of these results. The ending of `path` chooses the format: `.html` for a self-contained page, or
/// `.md` for Markdown with its plots as SVG files in a folder beside it.
///
/// The same results always give the same bytes. An existing file is replaced only if it is empty or is such a page too.
pub fn write(documents: &[Document], path: &Path) -> Result<()> {
    for document in documents {
        suite_records::check(document)?;
    }
    let names: Vec<_> = documents.iter().map(|document| document.command().to_owned()).collect();
    let format = PageFormat::of(path)?;
    (format.write)(&Outline::of(documents, &names), path)
}

/// Reads saved results and writes each of `pages` as [`write()`] does. Chapters and plots are named after the files.
pub fn from_files(results: &[impl AsRef<Path>], pages: &[impl AsRef<Path>]) -> Result<()> {
    let inputs = Inputs::new(results);
    for page in pages {
        check(page.as_ref(), &inputs)?;
    }

    let mut documents = Vec::new();
    let mut names = Vec::new();
    for path in results {
        let path = path.as_ref();
        let document = Document::load(path)?;
        suite_records::check(&document).map_err(|error| error.about(path.display()))?;
        documents.push(document);
        names.push(path.file_stem().unwrap_or_default().to_string_lossy().into_owned());
    }

    let outline = Outline::of(&documents, &names);
    let write_page = |path: &Path| (PageFormat::of(path)?.write)(&outline, path);
    saving::all(pages.iter().map(|page| write_page(page.as_ref())))
}

/// Refuses a path at which no page may be written.
pub(crate) fn check(page: &Path, inputs: &Inputs) -> Result<()> {
    PageFormat::of(page)?.kind.check(page, inputs)
}

/// A format in which a page can be saved.
struct PageFormat {
    kind: OutputKind,
    write: fn(&Outline, &Path) -> Result<()>,
}

impl PageFormat {
    /// The format that a path's ending asks for.
    fn of(path: &Path) -> Result<Self> {
        match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
            Some("html") => Ok(Self { kind: page::html::KIND, write: page::html::write }),
            Some("md") => Ok(Self { kind: page::markdown::KIND, write: page::markdown::write }),
            _ => Err(Error::Input(format!(
                "{}: cannot tell the format; end the name in .html or .md",
                path.display()
            ))),
        }
    }
}

/// Groups items by a key. The keys, and the items under each key, keep the order in which they first appear.
fn grouped<T, K: Hash + Eq>(
    items: impl IntoIterator<Item = T>,
    key: impl Fn(&T) -> K,
) -> IndexMap<K, Vec<T>> {
    let mut groups: IndexMap<_, Vec<_>> = IndexMap::new();
    for item in items {
        groups.entry(key(&item)).or_default().push(item);
    }
    groups
}

/// The items without repeats, in the order in which they first appear.
fn distinct<T: Hash + Eq>(items: impl IntoIterator<Item = T>) -> IndexSet<T> {
    items.into_iter().collect()
}
