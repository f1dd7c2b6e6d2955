//! The example that `vkarms init` writes.

use std::path::{Path, PathBuf};

use crate::{Error, Result, files};

/// WGSL alone, so that it runs in a build without the `glsl` feature.
const FILES: [(&str, &str); 3] = [
    ("bench.toml", include_str!("starter/bench.toml")),
    ("serial.wgsl", include_str!("starter/serial.wgsl")),
    ("tree.wgsl", include_str!("starter/tree.wgsl")),
];

/// Writes a working bench file and its shaders into `folder`, and returns the bench file's path.
/// If any of those files exists, nothing is written.
pub fn init(folder: impl AsRef<Path>) -> Result<PathBuf> {
    let paths = FILES.map(|(name, _)| folder.as_ref().join(name));
    if let Some(taken) = paths.iter().find(|path| path.symlink_metadata().is_ok()) {
        return Err(Error::Input(format!(
            "{} exists already; name a new folder, as in `vkarms init my-kernels`",
            taken.display()
        )));
    }
    paths.iter().zip(FILES).try_for_each(|(path, (_, text))| files::write(path, text))?;
    let [bench_file, ..] = paths;
    Ok(bench_file)
}
