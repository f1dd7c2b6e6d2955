//! Saved results as tables and pages. Needs no device.

pub(crate) mod answer;
pub(crate) mod diagnostics;
mod figures;
mod listing;
mod outline;
mod overview;
mod page;
mod plot;
mod pressure;
mod races;
pub(crate) mod ranking;
mod studies;
pub(crate) mod table;
pub(crate) mod tables;
pub(crate) mod troubles;
pub(crate) mod words;

use std::hash::Hash;
use std::path::Path;

use indexmap::IndexMap;

use self::outline::Outline;
use crate::results::Document;
use crate::{Error, Result, files};

/// Writes one page for these results, by the ending of `path`: self-contained HTML, or Markdown
/// with its plots as SVG files in a folder beside it. The same results always give the same bytes.
pub fn write(documents: &[Document], path: &Path) -> Result<()> {
    let names: Vec<_> = documents.iter().map(|document| overview::command(document).to_owned()).collect();
    writer(path)?(&Outline::of(documents, &names), path)
}

/// Reads saved results and writes each of `pages` as [`write()`] does. Chapters and plots are named
/// after the files.
pub fn from_files(results: &[impl AsRef<Path>], pages: &[impl AsRef<Path>]) -> Result<()> {
    let writers = pages.iter().map(|page| writer(page.as_ref())).collect::<Result<Vec<_>>>()?;
    pages.iter().try_for_each(|page| files::check_is_no_input(page.as_ref(), results))?;
    let documents = results.iter().map(Document::load).collect::<Result<Vec<_>>>()?;
    let stem = |path: &Path| path.file_stem().unwrap_or_default().to_string_lossy().into_owned();
    let names: Vec<_> = results.iter().map(|path| stem(path.as_ref())).collect();
    let outline = Outline::of(&documents, &names);
    files::all(writers.iter().zip(pages).map(|(write, page)| write(&outline, page.as_ref())))
}

fn writer(path: &Path) -> Result<fn(&Outline, &Path) -> Result<()>> {
    match path.extension().unwrap_or_default().to_ascii_lowercase().to_str() {
        Some("html") => Ok(page::html::write),
        Some("md") => Ok(page::markdown::write),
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
