//! Lets the binary find a shared libshaderc, notices new files among the embedded ones, hashes the sources of a
//! worker, and builds the capture layer.

use std::env;
use std::path::{Path, PathBuf};
use std::process::Command;

use sha2::{Digest, Sha256};

/// The modules that decide what a worker is told about a device, and what it does then.
const WORKER_SOURCES: [&str; 5] = ["src/counters", "src/message.rs", "src/plan", "src/vulkan", "src/worker"];

/// What `src/layer/root.rs` is made of.
const SOURCES: [&str; 6] = [
    "src/layer",
    "src/message.rs",
    "src/plan/device.rs",
    "src/plan/limits.rs",
    "src/vulkan/driver_variables.rs",
    "src/vulkan/queries.rs",
];

/// Its dependencies are among the program's own, so they have been downloaded.
const MANIFEST: &str = r#"
[package]
name = "vkarms-layer"
edition = "2024"

[lib]
path = ROOT
crate-type = ["cdylib"]

[dependencies]
ash = { version = "0.38", default-features = false, features = ["std"] }
serde = { version = "1", features = ["derive"] }
serde_json = "1"

[lints.rust]
unexpected_cfgs = "allow"

[profile.release]
panic = "unwind"
strip = true

[workspace]
"#;

fn main() -> std::io::Result<()> {
    println!("cargo::rerun-if-env-changed=SHADERC_LIB_DIR");
    // shaderc-sys links a shared library from that folder but sets no run-time search path.
    if let Ok(folder) = env::var("SHADERC_LIB_DIR")
        && env::var_os("CARGO_FEATURE_GLSL").is_some()
        && env::var_os("CARGO_CFG_UNIX").is_some()
    {
        println!("cargo::rustc-link-arg=-Wl,-rpath,{folder}");
    }
    // With debug assertions on, rust-embed reads these folders at run time instead.
    if env::var_os("CARGO_CFG_DEBUG_ASSERTIONS").is_none() {
        println!("cargo::rerun-if-changed=glsl");
        println!("cargo::rerun-if-changed=spirv");
        println!("cargo::rerun-if-changed=tools/webgpu");
    }
    hash_worker_sources()?;
    layer()
}

/// Sets `VKARMS_WORKER_HASH`. Many builds share one version number, and a worker on another machine must be the same.
fn hash_worker_sources() -> std::io::Result<()> {
    let mut hash = Sha256::new();
    for source in WORKER_SOURCES {
        println!("cargo::rerun-if-changed={source}");
        for entry in walkdir::WalkDir::new(source).sort_by_file_name() {
            let path = entry?.into_path();
            if path.extension().is_some_and(|ending| ending == "rs" || ending == "json") {
                // A checkout on Windows may have other line endings.
                hash.update(std::fs::read_to_string(path)?.replace('\r', ""));
            }
        }
    }
    let digits: String = hash.finalize()[..4].iter().map(|byte| format!("{byte:02x}")).collect();
    println!("cargo::rustc-env=VKARMS_WORKER_HASH={digits}");
    Ok(())
}

/// The layer is a shared library that the program carries. Cargo installs none, and leaves a nested package out of a
/// crate, so its manifest is written here.
fn layer() -> std::io::Result<()> {
    println!("cargo::rustc-check-cfg=cfg(capture, layer)");
    for path in SOURCES {
        println!("cargo::rerun-if-changed={path}");
    }
    // A program that is linked statically, as on musl, gets no shared library from Cargo.
    if variable("CARGO_CFG_TARGET_OS") != "linux" || variable("CARGO_CFG_TARGET_ENV") != "gnu" {
        return Ok(());
    }
    let [source, out] = ["CARGO_MANIFEST_DIR", "OUT_DIR"].map(|name| PathBuf::from(variable(name)));
    let root = toml_string(&source.join("src/layer/root.rs").to_string_lossy());
    std::fs::write(out.join("Cargo.toml"), MANIFEST.replace("ROOT", &root))?;
    // Builds of vkarms from several paths may name one folder, to share the layer's dependencies.
    let folder = env::var_os("VKARMS_LAYER_BUILD").map_or(out.join("target"), PathBuf::from);

    // Without `--locked`, Cargo has downloaded the newest versions, which may not be those of the lock file.
    let is_locked = std::fs::read(source.join("Cargo.lock"))
        .and_then(|lock| std::fs::write(out.join("Cargo.lock"), lock));
    if is_locked.is_err() || !build(&out, &folder)? {
        _ = std::fs::remove_file(out.join("Cargo.lock"));
        if !build(&out, &folder)? {
            return Err(std::io::Error::other("the capture layer did not build; Cargo's messages are above"));
        }
    }
    std::fs::copy(folder.join(variable("TARGET")).join("release/libvkarms_layer.so"), out.join("layer.so"))?;
    println!("cargo::rustc-cfg=capture");
    Ok(())
}

fn variable(name: &str) -> String {
    env::var(name).unwrap_or_default()
}

fn toml_string(text: &str) -> String {
    format!("\"{}\"", text.replace('\\', "\\\\").replace('"', "\\\""))
}

fn build(out: &Path, folder: &Path) -> std::io::Result<bool> {
    let mut cargo = Command::new(variable("CARGO"));
    cargo.args(["rustc", "--quiet", "--offline", "--release", "--target", &variable("TARGET")]);
    cargo
        .arg("--manifest-path")
        .arg(out.join("Cargo.toml"))
        .arg("--target-dir")
        .arg(folder);
    // The loader unloads a layer with each instance, and its state would go too.
    cargo.args(["--", "--cfg", "layer", "-C", "link-arg=-Wl,-z,nodelete"]);
    // Clippy lints these files as part of the program's tests. A build folder that both builds shared would be locked.
    cargo.env_remove("RUSTC_WORKSPACE_WRAPPER").env("CARGO_BUILD_BUILD_DIR", folder);
    Ok(cargo.status()?.success())
}
