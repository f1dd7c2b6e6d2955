//! Writes the SVG plots that go beside a page.
//!
//! The plots are published with the page, so their folder gets no receipt. Instead each plot's first line has a
//! digest, which shows that vkarms wrote it and that nobody has changed it.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::staged::StagedFile;
use crate::{Error, Result, files};

/// How the first line of a plot starts.
const CREDIT: &str = "<!-- Drawn by vkarms report.";
const PLOT_LIMIT: u64 = 64 * files::MIB;

/// A folder of plots, which need not exist yet.
pub struct PlotFolder {
    folder: PathBuf,
    /// The names of the current page's plots.
    written: HashSet<String>,
}

impl PlotFolder {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), written: HashSet::new() }
    }

    /// Writes a plot as `STEM.svg`, or as `STEM.2.svg` and so on if a file of the user's is in the way. Returns the
    /// name.
    pub fn write(&mut self, stem: &str, svg: &str) -> Result<String> {
        let mut names = super::numbered(stem).map(|stem| format!("{stem}.svg"));
        let name = names.find(|name| self.can_take(name, svg)).unwrap_or_default();
        let text = format!("{}\n{svg}", first_line(&name, svg));
        StagedFile::new(&self.folder.join(&name), text.as_bytes())?.replace()?;
        self.written.insert(name.clone());
        Ok(name)
    }

    /// Deletes the unchanged plots of earlier pages that this page has not written again.
    pub fn remove_stale(self) -> Result<()> {
        let Ok(entries) = self.folder.read_dir() else { return Ok(()) };
        for entry in entries.flatten() {
            let name = entry.file_name().to_string_lossy().into_owned();
            if self.written.contains(&name) {
                continue;
            }
            if self.read(&name).is_some_and(|(first, svg)| first == first_line(&name, &svg)) {
                std::fs::remove_file(entry.path()).map_err(Error::io(&entry.path()))?;
            }
        }
        Ok(())
    }

    /// Whether a plot can be written under this name: there is no such file, or it is unchanged, or it shows the
    /// same plot.
    fn can_take(&self, name: &str, new_svg: &str) -> bool {
        if self.folder.join(name).symlink_metadata().is_err() {
            return true;
        }
        self.read(name)
            .is_some_and(|(first, svg)| svg == new_svg || first == first_line(name, &svg))
    }

    /// The first line and the rest of a file that starts as a plot does.
    fn read(&self, name: &str) -> Option<(String, String)> {
        let path = self.folder.join(name);
        if !path.symlink_metadata().ok()?.is_file() {
            return None;
        }
        let text = files::read_text(&path, PLOT_LIMIT).ok()?;
        let (first, svg) = text.split_once('\n')?;
        first.starts_with(CREDIT).then(|| (first.into(), svg.into()))
    }
}

/// The first line of a plot. Its digest covers the file's name too, so a copy under another name counts as the
/// user's.
fn first_line(name: &str, svg: &str) -> String {
    format!("{CREDIT} {:.16} -->", files::digest(format!("{name}\n{svg}")))
}
