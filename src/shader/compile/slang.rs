//! Compiles Slang to SPIR-V through `slangc`.

use std::process::Command;

use super::{Spirv, run_compiler};
use crate::plan::ShaderFile;
use crate::{Error, Result};

/// The flags of every compile. Without `-fvk-use-entrypoint-name`, every entry point would be called `main`.
const FLAGS: [&str; 3] = ["-target", "spirv", "-fvk-use-entrypoint-name"];

/// Compiles a file to one module, which holds every entry point that has a `[shader]` attribute.
pub fn compile(file: &ShaderFile, with_lines: bool) -> Result<Spirv> {
    let program = which::which("slangc").map_err(|_| {
        let why = "Slang needs slangc on PATH; it comes with the Vulkan SDK";
        Error::Unsupported(why.into()).about(file.path.display())
    })?;
    let output = Command::new(&program).arg("-version").output().map_err(Error::io(&program))?;
    let printed = [output.stdout, output.stderr].concat();
    let version = String::from_utf8_lossy(&printed);

    let run = |extra_flags: &[&str]| -> Result<Spirv> {
        let flags = [&FLAGS, extra_flags].concat();
        let mut command = Command::new(&program);
        // slangc recognises the extension only in lower case.
        command.args(["-lang", "slang"]).args(&flags);
        if with_lines {
            command.arg("-g1");
        }
        let spirv = run_compiler(command, "-o", file)?;
        let options = format!("slangc {} {}", version.trim(), flags.join(" "));
        Ok(Spirv { compiler: "slangc", options, ..spirv })
    };
    if let Ok(optimised) = run(&[]) {
        return Ok(optimised);
    }

    // slangc's optimiser is a separate library, which some packages leave out.
    let note = "slangc's optimiser failed or is missing, so the driver was given it unoptimised";
    Ok(Spirv { notes: vec![note.into()], ..run(&["-O0"])? })
}
