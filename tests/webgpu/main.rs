//! The WebGPU path: `generate`, `--compiler`, `cross` and `lowering`.

#[path = "../common/mod.rs"]
mod common;
mod compilers;
mod cross;
mod guard_counts;
mod lowering;
mod patch;
#[cfg(unix)]
mod runner;

use std::path::{Path, PathBuf};

use serde_json::Value;

/// A case of the lights suite that is quick on a CPU.
const SMALL_LIGHTS: &str = "lights --resolution 160x96 --lights 48";

fn checkout(path: &str) -> PathBuf {
    Path::new(env!("CARGO_MANIFEST_DIR")).join(path)
}

fn write(path: PathBuf, text: impl AsRef<[u8]>) -> PathBuf {
    std::fs::create_dir_all(path.parent().unwrap()).unwrap();
    std::fs::write(&path, text).unwrap();
    path
}

/// A bench file in `folder` whose one arm runs `shader.wgsl` over `values` into `sums`.
fn bench_file(folder: &Path, wgsl: &str) -> PathBuf {
    write(folder.join("shader.wgsl"), wgsl);
    let file = r#"
        [buffers]
        values = { type = "u32", count = 16384, fill = "random" }
        sums = { type = "u32", count = 64, output = true }
        [[arm]]
        name = "only"
        pass = [{ shader = "shader.wgsl", bind = ["values", "sums"], threads = 64 }]"#;
    write(folder.join("bench.toml"), file)
}

/// WGSL that fits [`bench_file`].
fn serial_sum() -> String {
    std::fs::read_to_string(common::input("block_sum/serial.wgsl")).unwrap()
}

fn list(value: &Value) -> &[Value] {
    value.as_array().unwrap_or_else(|| panic!("not a list: {value}"))
}

/// One field of each entry of a list, as text.
fn column<'a>(entries: &'a Value, field: &str) -> Vec<&'a str> {
    list(entries).iter().map(|entry| entry[field].as_str().unwrap()).collect()
}
