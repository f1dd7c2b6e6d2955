//! The example that `vkarms init` writes.

use std::path::{Path, PathBuf};

use crate::{Result, saving};

/// The name and text of each file. The shaders are WGSL, so that they run in a build without the `glsl`
/// feature.
const FILES: [(&str, &str); 3] = [
    ("bench.toml", include_str!("starter/bench.toml")),
    ("serial.wgsl", include_str!("starter/serial.wgsl")),
    ("tree.wgsl", include_str!("starter/tree.wgsl")),
];

/// Writes a working bench file and its shaders into `folder`, and returns the bench file's path.
/// If any of those files exists, nothing is written.
pub fn init(folder: impl AsRef<Path>) -> Result<PathBuf> {
    let written = FILES.map(|(name, text)| (folder.as_ref().join(name), text));
    saving::create_all(&written, "vkarms init my-kernels")?;
    let [(bench_file, _), ..] = written;
    Ok(bench_file)
}
