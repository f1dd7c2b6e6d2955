//! Slang to SPIR-V through `slangc`.

use std::process::Command;

use super::{Spirv, run_compiler};
use crate::plan::ShaderFile;
use crate::{Error, Result};

/// Without the last, every entry point would be called `main`.
const FLAGS: [&str; 3] = ["-target", "spirv", "-fvk-use-entrypoint-name"];

/// One module with every entry point that has a `[shader]` attribute.
pub fn compile(source: &ShaderFile, lines: bool) -> Result<Spirv> {
    let program = which::which("slangc").map_err(|_| {
        let why = "Slang needs slangc on PATH; it comes with the Vulkan SDK";
        Error::Unsupported(why.into()).about(source.path.display())
    })?;
    let version = Command::new(&program).arg("-version").output().map_err(Error::io(&program))?;
    let version = String::from_utf8_lossy(&[version.stdout, version.stderr].concat())
        .trim()
        .to_owned();
    let run = |flags: &[&str]| {
        let mut command = Command::new(&program);
        // slangc knows the ending only in lower case.
        command.args(["-lang", "slang"]);
        command.args(FLAGS).args(flags).args(lines.then_some("-g1"));
        let options = format!("slangc {version} {}", [&FLAGS, flags].concat().join(" "));
        Ok(Spirv { compiler: "slangc", options, ..run_compiler(command, "-o", source)? })
    };
    // Its optimiser is a library of its own, which some packages leave out.
    run(&[]).or_else(|_: Error| {
        let note = "slangc's optimiser failed or is missing, so the driver was given it unoptimised";
        run(&["-O0"]).map(|spirv| Spirv { notes: vec![note.into()], ..spirv })
    })
}
