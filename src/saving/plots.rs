//! The SVG files beside a page. They are published with it, so each carries its own proof in place of a receipt.

use std::collections::HashSet;
use std::path::{Path, PathBuf};

use super::staged::StagedFile;
use crate::{Error, Result, files};

const CREDIT: &str = "<!-- Drawn by vkarms report.";
const PLOT_LIMIT: u64 = 64 * files::MIB;

/// A folder of plots, which need not exist yet.
pub struct PlotFolder {
    folder: PathBuf,
    written: HashSet<String>,
}

impl PlotFolder {
    pub fn new(folder: &Path) -> Self {
        Self { folder: folder.into(), written: HashSet::new() }
    }

    /// Writes `STEM.svg`, or where that is the user's, `STEM.2.svg` and so on. Returns the name.
    pub fn write(&mut self, stem: &str, svg: &str) -> Result<String> {
        let mut names = super::numbered(stem).map(|stem| format!("{stem}.svg"));
        let name = names.find(|name| self.can_take(name, svg)).unwrap_or_default();
        let text = format!("{}\n{svg}", first_line(&name, svg));
        StagedFile::new(&self.folder.join(&name), text.as_bytes())?.replace()?;
        self.written.insert(name.clone());
        Ok(name)
    }

    /// Deletes the plots of earlier pages.
    pub fn remove_stale(self) -> Result<()> {
        for entry in self.folder.read_dir().into_iter().flatten().flatten() {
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

    /// Whether there is no such file, or it is ours, or it shows this very plot.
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

/// Its digest covers the file's name too, so a copy under another name is the user's.
fn first_line(name: &str, svg: &str) -> String {
    format!("{CREDIT} {:.16} -->", files::digest(format!("{name}\n{svg}")))
}
