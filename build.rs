//! Lets the binary find a shared libshaderc, and notices new files among the embedded ones.

use std::env;

fn main() {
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
}
