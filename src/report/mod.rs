//! Saved results as tables and pages. Needs no device.

pub(crate) mod answer;
pub(crate) mod diagnostics;
mod figures;
mod hazards;
mod listing;
mod outline;
mod overview;
mod page;
mod plot;
mod pressure;
pub(crate) mod problems;
mod ranking;
mod registers;
pub(crate) mod suite_records;
mod suite_results;
pub(crate) mod summary;
pub(crate) mod tables;

use std::hash::Hash;
use std::path::Path;

use indexmap::IndexMap;

use self::outline::Outline;
use crate::results::Document;
use crate::saving::{self, Inputs, OutputKind};
use crate::{Error, Result};

/// Writes one page for these results, by the ending of `path`: self-contained HTML, or Markdown
/// with its plots as SVG files in a folder beside it. The same results always give the same bytes.
/// A file that is there is replaced only if it is empty or such a page too.
pub fn write(documents: &[Document], path: &Path) -> Result<()> {
    documents.iter().try_for_each(suite_records::check)?;
    let names: Vec<_> = documents.iter().map(|document| document.command().to_owned()).collect();
    (format(path)?.write)(&Outline::of(documents, &names), path)
}

/// Reads saved results and writes each of `pages` as [`write()`] does. Chapters and plots are named
/// after the files.
pub fn from_files(results: &[impl AsRef<Path>], pages: &[impl AsRef<Path>]) -> Result<()> {
    let inputs = Inputs::new(results);
    pages.iter().try_for_each(|page| check(page.as_ref(), &inputs))?;
    let mut documents = Vec::new();
    for path in results {
        let document = documents.push_mut(Document::load(path)?);
        suite_records::check(document).map_err(|error| error.about(path.as_ref().display()))?;
    }
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let names: Vec<_> = results.iter().map(|path| stem(path.as_ref())).collect();
    let outline = Outline::of(&documents, &names);
    saving::all(pages.iter().map(|page| (format(page.as_ref())?.write)(&outline, page.as_ref())))
}

/// Refuses a path at which no page may be written.
pub(crate) fn check(page: &Path, inputs: &Inputs) -> Result<()> {
    format(page)?.kind.check(page, inputs)
}

struct Format {
    kind: OutputKind,
    write: fn(&Outline, &Path) -> Result<()>,
}

fn format(path: &Path) -> Result<Format> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html") => Ok(Format { kind: page::html::KIND, write: page::html::write }),
        Some("md") => Ok(Format { kind: page::markdown::KIND, write: page::markdown::write }),
        _ => Err(Error::Input(format!(
            "{}: cannot tell the format; end the name in .html or .md",
            path.display()
        ))),
    }
}

/// The items under each key, with keys and items in the order in which they come.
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
